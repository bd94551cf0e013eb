package registry

import (
	"github.com/millrace-cdc/millrace/plugin"
)

// The parameters that mark an enum and a union in every format, under generalized.sum.type.support.
const (
	GeneralEnum  = "org.apache.kafka.connect.data.Enum"
	GeneralUnion = "org.apache.kafka.connect.data.Union"
)

// DeclareGeneralized declares whether enums and unions get those marks.
func DeclareGeneralized(o *plugin.Options) bool {
	return o.Bool("generalized.sum.type.support", false, "Mark enums and unions in a way that the Avro, Protobuf and JSON Schema converters share.")
}

// DeclareDefaultForNull declares whether an optional field's default takes the place of its null.
func DeclareDefaultForNull(o *plugin.Options) bool {
	return !o.Bool("ignore.default.for.nullables", true, "Keep an optional field's null. If false, as is Java's default, the field's default takes its place.")
}
