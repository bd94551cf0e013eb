// Package format turns the key or value columns of a stream into a record's bytes
// and back, in ksqlDB's formats and on the converters' codecs.
//
// A [Part] describes one half of a topic's records. [Part.Check] says whether its
// format can hold its columns, [NewDecoder] and [NewEncoder] compile it, and a
// [Registry] infers and registers its schema.
package format

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/plugin"
)

// Name is a format, as KEY_FORMAT and VALUE_FORMAT name it.
type Name string

// The formats.
const (
	Avro         Name = "AVRO"
	Delimited    Name = "DELIMITED"
	JSON         Name = "JSON"
	JSONSchema   Name = "JSON_SR"
	Kafka        Name = "KAFKA"
	None         Name = "NONE"
	Protobuf     Name = "PROTOBUF"
	ProtobufNoSR Name = "PROTOBUF_NOSR"
)

// Lookup finds a format by its name in any letter case.
func Lookup(text string) (Name, error) {
	names := []Name{Avro, Delimited, JSON, JSONSchema, Kafka, None, Protobuf, ProtobufNoSR}
	if name := Name(strings.ToUpper(text)); slices.Contains(names, name) {
		return name, nil
	}
	return "", reason.Errorf(reason.UnknownFormat, "%q is not a format: use one of %v", text, names)
}

// UsesRegistry reports whether the format keeps its schemas in a registry, from which columns can be inferred.
func (n Name) UsesRegistry() bool { return n == Avro || n == JSONSchema || n == Protobuf }

// CanWrap reports whether a single column can be written inside an object.
func (n Name) CanWrap() bool { return n != Delimited && n != Kafka && n != None }

// CanUnwrap reports whether a single column can be written bare. Key columns are, wherever they can be.
func (n Name) CanUnwrap() bool { return n != Protobuf && n != None }

// Spec is a format with its properties. The catalog stores it.
type Spec struct {
	Name Name `json:"name"`
	// Unwrapped writes the only column bare, not inside an object.
	Unwrapped bool `json:"unwrapped,omitempty"`
	// Delimiter is from [ParseDelimiter]. Empty is a comma.
	Delimiter string `json:"delimiter,omitempty"`
	// SchemaName is the full name of the Avro record or Protobuf message.
	SchemaName string `json:"schemaName,omitempty"`
	// SchemaID is the registry's schema that records are written in; with 0 one is made from the columns.
	SchemaID int `json:"schemaId,omitempty"`
	// Nullables is how Protobuf keeps a null: [AsOptional], [AsWrapper], or if empty not at all.
	Nullables string `json:"nullables,omitempty"`
}

// The values of PROTOBUF_NULLABLE_REPRESENTATION.
const (
	AsOptional = "OPTIONAL"
	AsWrapper  = "WRAPPER"
)

// ParseDelimiter reads KEY_DELIMITER or VALUE_DELIMITER.
func ParseDelimiter(text string) (string, error) {
	switch {
	case text == "TAB":
		return "\t", nil
	case text == "SPACE":
		return " ", nil
	case utf8.RuneCountInString(text) != 1 || strings.TrimSpace(text) == "" || text == `"`:
		return "", reason.Errorf(reason.InvalidProperty, "%q is not a delimiter: give one character other than a quote, or the word TAB or SPACE", text)
	default:
		return text, nil
	}
}

// KeySchemaName returns the name that ksqlDB gives to the Avro record of a stream's key.
func KeySchemaName(stream string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(stream, "_") {
		if word != "" {
			name.WriteString(strings.ToUpper(word[:1]) + strings.ToLower(word[1:]))
		}
	}
	return avroNamespace + name.String() + "Key"
}

// Part is the keys or the values of a topic.
type Part struct {
	Spec
	Topic   string
	Key     bool
	Columns []sqltype.Field

	// theirSchema says that schemas come from the registry, and are not made from the columns.
	theirSchema bool
}

func (p Part) side() plugin.Parts {
	if p.Key {
		return plugin.KeyPart
	}
	return plugin.ValuePart
}

func (p Part) sideName() string {
	if p.Key {
		return "key"
	}
	return "value"
}

func (p Part) subject() string { return p.Topic + "-" + p.sideName() }

// root is the type of the whole key or value.
func (p Part) root() *sqltype.Type {
	if p.bare() {
		return p.Columns[0].Type
	}
	return &sqltype.Type{Kind: sqltype.Struct, Fields: p.Columns}
}

// Check says why the format cannot hold the columns, or lacks a property. It does no I/O.
func (p Part) Check() error {
	switch {
	case p.Delimiter != "" && p.Name != Delimited:
		return reason.Errorf(reason.InvalidProperty, "a delimiter is for the format DELIMITED, not %s: remove it", p.Name)
	case p.SchemaName != "" && !p.Name.UsesRegistry() && p.Name != ProtobufNoSR:
		return reason.Errorf(reason.InvalidProperty, "the format %s has no schema to name: remove the schema name", p.Name)
	case p.SchemaID != 0 && !p.Name.UsesRegistry():
		return reason.Errorf(reason.InvalidProperty, "a schema id is for AVRO, JSON_SR or PROTOBUF, not %s: remove it", p.Name)
	case p.Nullables != "" && p.Name != Protobuf && p.Name != ProtobufNoSR:
		return reason.Errorf(reason.InvalidProperty, "a nullable representation is for Protobuf, not %s: remove it", p.Name)
	case p.Nullables != "" && p.Nullables != AsOptional && p.Nullables != AsWrapper:
		return reason.Errorf(reason.InvalidProperty, "%q is not a nullable representation: use OPTIONAL or WRAPPER", p.Nullables)
	case len(p.Columns) == 0:
		return nil
	case p.Name == None:
		return reason.Errorf(reason.FormatColumns, "the format NONE holds no columns, and %s is one: choose another format", p.Columns[0].Name)
	case len(p.Columns) > 1 && (p.Name == Kafka || p.Unwrapped):
		return reason.Errorf(reason.FormatColumns, "a bare %s key or value holds one column, not %d: use a format with objects, such as JSON", p.Name, len(p.Columns))
	}
	for _, column := range p.Columns {
		if err := p.checkColumn(column); err != nil {
			return err
		}
	}
	if language := p.language(); language != nil && p.SchemaID == 0 {
		_, err := language.fromConnect(p.connectSchema())
		switch t := p.Columns[0].Type; {
		case err == nil:
		case p.Name == ProtobufNoSR && p.Unwrapped && t.Kind != sqltype.Struct:
			return reason.Errorf(reason.FormatType, "the format %s cannot hold a bare %s: put it in a STRUCT, or use PROTOBUF", p.Name, t)
		default:
			return reason.Errorf(reason.FormatName, "the columns make no valid %s schema: %v", p.Name, err)
		}
	}
	return nil
}

func (p Part) checkColumn(c sqltype.Field) error {
	_, primitive := kafkaClasses()[c.Type.Kind]
	switch {
	case p.Name == Kafka && !primitive:
		return reason.Errorf(reason.FormatType, "the format KAFKA cannot hold column %s of type %s: it takes INT, BIGINT, DOUBLE, STRING or BYTES", c.Name, c.Type)
	case p.Name == Delimited && c.Type.Kind.IsContainer():
		return reason.Errorf(reason.FormatType, "the format DELIMITED cannot hold column %s of type %s: it has no nested values, so use JSON or AVRO", c.Name, c.Type)
	case !hasTextKeys(c.Type):
		return reason.Errorf(reason.FormatType, "the format %s cannot hold column %s of type %s: the keys of a map must be STRING", p.Name, c.Name, c.Type)
	default:
		return nil
	}
}

func hasTextKeys(t *sqltype.Type) bool {
	return t == nil || (t.Kind != sqltype.Map || t.Key.Kind == sqltype.String) && hasTextKeys(t.Elem) &&
		!slices.ContainsFunc(t.Fields, func(f sqltype.Field) bool { return !hasTextKeys(f.Type) })
}

func inField(name string, err error) error { return fmt.Errorf("%s: %w", name, err) }
