// Package protobuf is Confluent's ProtobufConverter, and the codec behind it.
//
// The codec needs no registry. A [Mapping] turns Connect schemas into Protobuf
// messages and back, and compiles a [Writer] or [Reader] of bare payloads for them.
package protobuf

import (
	"fmt"
	"net/url"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/registry"
)

// Mapping says how Connect's types and Protobuf's correspond. Its zero value has the converter's
// defaults: an optional field is written with the label optional, and every field is read as optional.
type Mapping struct {
	// Labels writes the label optional, and reads a scalar without it as required.
	Labels bool
	// Wrappers writes an optional scalar as a message such as StringValue, and reads those as scalars.
	Wrappers bool
	// NullAsZero leaves a null out even where it is then read as 0, "" or empty. It implies no label.
	NullAsZero bool
	// NullAsEmpty writes a null array or map as an empty one.
	NullAsEmpty bool
	// DefaultForNull writes an optional field's default in place of null.
	DefaultForNull bool
	// Scrub rewrites names that Protobuf forbids.
	Scrub bool

	// Enhanced reads the names of messages and enums with their packages.
	Enhanced bool
	// Generalized marks enums and oneofs as the Avro and JSON Schema converters do.
	Generalized bool
	// IntEnums reads an enum as its number.
	IntEnums bool
	// Proto2Defaults reads an absent optional scalar of proto2 as its default.
	Proto2Defaults bool
	// KeepRootWrappers reads a record that is a wrapper message as a struct.
	KeepRootWrappers bool
	// ZeroForAbsent reads an absent field as its zero value, even a message.
	ZeroForAbsent bool
	// PlainUnionNames does not add an index to the name of a oneof's field.
	PlainUnionNames bool
	// FlattenUnions reads the members of a oneof as fields of its message.
	FlattenUnions bool
	// SkipUnknown passes over fields that the schema lacks.
	SkipUnknown bool
}

// The names under which Confluent's converter keeps each model's extras in the other.
const (
	namespace         = "io.confluent.connect.protobuf"
	unionPrefix       = namespace + ".Union."
	paramEnum         = namespace + ".Enum"
	paramTag          = namespace + ".Tag"
	paramType         = namespace + ".Type"
	paramWrapper      = namespace + ".Wrapper"
	paramGeneralEnum  = registry.GeneralEnum
	paramGeneralUnion = registry.GeneralUnion
	paramPrecision    = "connect.decimal.precision"
	metaType          = "connect.type"

	decimalType   = "confluent.type.Decimal"
	dateType      = "google.type.Date"
	timeType      = "google.type.TimeOfDay"
	timestampType = "google.protobuf.Timestamp"
)

// maxNodes bounds a schema with each use of a message counted anew, since that count can double at each level.
const maxNodes = 1 << 17

var errTooLarge = fmt.Errorf("the schema has more than %d fields in all, or is nested too deeply", maxNodes)

func isUnion(s *data.Schema) bool {
	_, marked := s.Parameter(paramGeneralUnion)
	return s.Type() == data.TypeStruct && (marked || strings.HasPrefix(s.Name(), unionPrefix))
}

// wrapperOf returns the message that wraps a scalar type.
func wrapperOf(scalar string) string {
	name := map[string]string{
		"double": "Double", "float": "Float", "bool": "Bool", "string": "String", "bytes": "Bytes",
		"int32": "Int32", "sint32": "Int32", "sfixed32": "Int32", "uint32": "UInt32", "fixed32": "UInt32",
		"int64": "Int64", "sint64": "Int64", "sfixed64": "Int64", "uint64": "UInt64", "fixed64": "UInt64",
	}[scalar]
	if name == "" {
		return ""
	}
	return "google.protobuf." + name + "Value"
}

// wrapped returns the one field of a wrapper message, or nil for another message.
func wrapped(m protoreflect.MessageDescriptor) protoreflect.FieldDescriptor {
	if m == nil || m.Fields().Len() != 1 {
		return nil
	}
	if f := m.Fields().Get(0); !f.IsList() && string(m.FullName()) == wrapperOf(f.Kind().String()) {
		return f
	}
	return nil
}

// isEntries reports whether a field is a map, which Confluent's converter tells by its shape and name alone.
func isEntries(f protoreflect.FieldDescriptor) bool {
	m := f.Message()
	if f.Cardinality() != protoreflect.Repeated || m == nil || !strings.HasSuffix(string(m.Name()), "Entry") || m.Fields().Len() != 2 {
		return false
	}
	key, value := m.Fields().Get(0), m.Fields().Get(1)
	return key.Name() == "key" && value.Name() == "value" && m.Oneofs().Len() == syntheticOneofs(m)
}

func syntheticOneofs(m protoreflect.MessageDescriptor) (n int) {
	for i := range m.Oneofs().Len() {
		if m.Oneofs().Get(i).IsSynthetic() {
			n++
		}
	}
	return n
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

// scrub makes a name valid if the mapping says so. What Java's URL encoding escapes keeps its hex digits.
func (m Mapping) scrub(name string) string {
	if !m.Scrub || name == "" {
		return name
	}
	if name[0] == '_' || name[0] >= '0' && name[0] <= '9' {
		name = "x" + name
	}
	return strings.NewReplacer("%2A", "_", "~", "_7E", "%", "_", "+", "_", ".", "_", "-", "_").Replace(url.QueryEscape(name))
}

func inField[S ~string](name S, err error) error { return fmt.Errorf("field %q: %w", name, err) }
