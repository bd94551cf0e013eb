// Package avro is Confluent's AvroConverter, and the codec behind it.
//
// The codec needs no registry. A [Mapping] turns Connect schemas into Avro schemas
// and back, and compiles a [Writer] or [Reader] of values for them.
package avro

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/registry"
)

// Mapping says how Connect's types and Avro's correspond. Its zero value has the converter's defaults.
type Mapping struct {
	// NoMetadata leaves out the connect.* properties, and ignores most of them on reading.
	NoMetadata bool
	// Enhanced writes enums as enums, and names the members of a union in full.
	Enhanced bool
	// Generalized marks enums and unions as the Protobuf and JSON Schema converters do.
	Generalized bool
	// Scrub rewrites names that Avro forbids.
	Scrub bool
	// DefaultForNull writes an optional field's default in place of null.
	DefaultForNull bool
	// OptionalMapKeys writes a map with optional string keys as an Avro map.
	OptionalMapKeys bool
	// KeepSingletonUnions reads a union of one type as a union.
	KeepSingletonUnions bool
	// DiscardTypeDoc keeps a field's doc as its schema's doc, and not in parameters.
	DiscardTypeDoc bool
	// AllowTrailingData ignores bytes after the value.
	AllowTrailingData bool
}

// The names under which Confluent's converter keeps each model's extras in the other.
const (
	namespace   = "io.confluent.connect.avro"
	defaultName = namespace + ".ConnectDefault"
	entryName   = namespace + ".MapEntry"
	unionName   = namespace + ".Union"

	propName       = "connect.name"
	propDoc        = "connect.doc"
	propVersion    = "connect.version"
	propDefault    = "connect.default"
	propParameters = "connect.parameters"
	propType       = "connect.type"
	propInternal   = "connect.internal.type"

	paramEnum           = namespace + ".Enum"
	paramEnumDoc        = namespace + ".enum.doc."
	paramEnumDefault    = namespace + ".enum.default."
	paramRecordDoc      = namespace + ".record.doc"
	paramFieldDoc       = namespace + ".field.doc."
	paramFieldDefault   = namespace + ".field.default"
	paramPlainRecordDoc = "connect.record.doc"
	paramPlainEnumDoc   = "connect.enum.doc"
	paramGeneralEnum    = registry.GeneralEnum
	paramGeneralUnion   = registry.GeneralUnion
	paramFixedSize      = "connect.fixed.size"
	paramPrecision      = "connect.decimal.precision"

	defaultPrecision = 64
)

// maxNodes bounds a schema with each use of a named type counted anew, since that count can double at each level.
const maxNodes = 1 << 17

func isUnion(s *data.Schema) bool {
	_, marked := s.Parameter(paramGeneralUnion)
	return s.Type() == data.TypeStruct && (marked || s.Name() == unionName)
}

func isEntry(s *avroschema.Schema) bool {
	return s.Kind == avroschema.Record && (s.FullName == entryName || s.Props.Get(propInternal).Text() == "MapEntry")
}

// hasTextKeys reports whether a map is written as an Avro map, not as an array of entries.
func (m Mapping) hasTextKeys(s *data.Schema) bool {
	return s.Key().Type() == data.TypeString && (!s.Key().Optional() || m.OptionalMapKeys)
}

// memberName names the field that stands for the branch at index i of a union.
func (m Mapping) memberName(branch *avroschema.Schema, i int) string {
	switch {
	case m.Generalized:
		return "connect_union_field_" + strconv.Itoa(i)
	case branch.Kind.Named() && !m.Enhanced:
		return branch.ShortName()
	default:
		return branch.Label()
	}
}

// soleMember returns the branch that stands for a whole union, if no struct is needed for it.
func (m Mapping) soleMember(union *avroschema.Schema) *avroschema.Schema {
	switch b := union.Branches; {
	case len(b) == 1 && !m.KeepSingletonUnions, len(b) == 2 && b[1].Kind == avroschema.Null:
		return b[0]
	case len(b) == 2 && b[0].Kind == avroschema.Null:
		return b[1]
	default:
		return nil
	}
}

// scrub makes a name valid if the mapping says so: it is URL-encoded as in Java, and what is still not allowed becomes _.
func (m Mapping) scrub(name string) string {
	if !m.Scrub || name == "" {
		return name
	}
	name = strings.NewReplacer("%2A", "_", "~", "_7E", "%", "_", "+", "_", ".", "_", "-", "_").Replace(url.QueryEscape(name))
	if name[0] >= '0' && name[0] <= '9' {
		return "x" + name
	}
	return name
}

func (m Mapping) scrubFull(full string) string {
	parts := strings.Split(full, ".")
	for i, part := range parts {
		parts[i] = m.scrub(part)
	}
	return strings.Join(parts, ".")
}

func precisionOf(s *data.Schema) (int64, error) {
	return wholeParameter(s, paramPrecision, defaultPrecision)
}

func wholeParameter(s *data.Schema, name string, byDefault int64) (int64, error) {
	text, ok := s.Parameter(name)
	if !ok {
		return byDefault, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("the parameter %s is not a whole number", name)
	}
	return int64(n), nil
}

func inField(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }

// plainKind is the Avro kind of a Connect type, unless parameters or a map's keys ask for another.
func plainKind(t data.Type) avroschema.Kind {
	return [...]avroschema.Kind{
		data.TypeInt8: avroschema.Int, data.TypeInt16: avroschema.Int, data.TypeInt32: avroschema.Int, data.TypeInt64: avroschema.Long,
		data.TypeFloat32: avroschema.Float, data.TypeFloat64: avroschema.Double, data.TypeBoolean: avroschema.Boolean,
		data.TypeString: avroschema.String, data.TypeBytes: avroschema.Bytes,
		data.TypeArray: avroschema.Array, data.TypeMap: avroschema.Map, data.TypeStruct: avroschema.Record,
	}[t]
}
