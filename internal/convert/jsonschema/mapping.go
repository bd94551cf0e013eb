// Package jsonschema is Confluent's JsonSchemaConverter, and the codec behind it.
//
// The codec needs no registry. A [Mapping] turns Connect schemas into JSON Schema
// and back, and compiles a [Writer] or [Reader] of bare payloads for them.
package jsonschema

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/registry"
)

// Mapping says how Connect's types and JSON Schema's correspond. Its zero value has the converter's defaults.
type Mapping struct {
	// NumericDecimals writes a Decimal as a number instead of base64. Both are always read.
	NumericDecimals bool
	// Closed forbids additional properties in the schemas that are written.
	Closed bool
	// DefaultForNull puts an optional field's default in place of null.
	DefaultForNull bool
	// Generalized marks enums and unions as the Avro and Protobuf converters do.
	Generalized bool
	// KeepSingletonUnions reads a union of one type as a union.
	KeepSingletonUnions bool
	// NonRequired says whether a property that is not required is read as optional. Left
	// unset it is, unless it has a default or has the connect.index of a Connect field.
	NonRequired data.Optional[bool]
	// KeepUnknown gathers an open object's undeclared properties in a map.
	KeepUnknown bool
	// SkipUnknown passes over undeclared properties.
	SkipUnknown bool
}

// The names under which Confluent's converter keeps each model's extras in the other.
const (
	namespace         = "io.confluent.connect.json"
	unionName         = namespace + ".OneOf"
	paramEnum         = namespace + ".Enum"
	paramGeneralEnum  = registry.GeneralEnum
	paramGeneralUnion = registry.GeneralUnion
	nullSymbol        = "<NULL>"
	unknownField      = "__connect_additional_properties__"

	keyType       = "connect.type"
	keyIndex      = "connect.index"
	keyVersion    = "connect.version"
	keyParameters = "connect.parameters"
)

// maxNodes bounds a schema with each use of a definition counted anew, since that count can double at each level.
const maxNodes = 1 << 17

var errTooLarge = fmt.Errorf("the schema has more than %d parts in all, or is nested more than %d deep", maxNodes, document.MaxDepth)

func isUnion(s *data.Schema) bool {
	_, marked := s.Parameter(paramGeneralUnion)
	return s.Type() == data.TypeStruct && (marked || s.Name() == unionName)
}

// hasNames reports whether a map is an object, not an array of entries.
func hasNames(s *data.Schema) bool { return s.Key().Type() == data.TypeString && !s.Key().Optional() }

func entryFields(s *data.Schema) []data.Field {
	return []data.Field{{Name: "key", Schema: s.Key()}, {Name: "value", Schema: s.Elem()}}
}

func (m Mapping) holdsUnknown(f data.Field) bool {
	return m.KeepUnknown && f.Name == unknownField && f.Schema.Type() == data.TypeMap && f.Schema.Elem().Name() == jsonconv.TextName
}

// label is a member's name as it is written, with its colon.
func label(name string) string { return string(append(jsonconv.AppendString(nil, name), ':')) }

func inField(name string, err error) error { return fmt.Errorf("field %q: %w", name, err) }
