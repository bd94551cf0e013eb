package format

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
)

// language is a schema language, with the converter's mapping that matches ksqlDB's.
type language struct {
	registry.Format
	converter   func(*registry.Client) plugin.Converter
	fromConnect func(*data.Schema) (registry.Parsed, error)
	toConnect   func(registry.Parsed) (*data.Schema, error)
}

// language is nil for a format without schemas.
func (p Part) language() *language {
	var noVersion data.Optional[int32]
	switch p.Name {
	case Avro:
		var m avro.Mapping
		return &language{avroschema.Format{}, m.Converter,
			func(s *data.Schema) (registry.Parsed, error) { return m.FromConnect(s) },
			func(s registry.Parsed) (*data.Schema, error) { return m.ToConnect(s.(*avroschema.Schema), noVersion) }}
	case JSONSchema:
		m := jsonschema.Mapping{NumericDecimals: true, SkipUnknown: true}
		return &language{document.Format{}, m.Converter,
			func(s *data.Schema) (registry.Parsed, error) { return m.FromConnect(s) },
			func(s registry.Parsed) (*data.Schema, error) {
				reader, err := m.NewReader(s.(*document.Document), noVersion)
				if err != nil {
					return nil, err
				}
				return reader.Schema, nil
			}}
	case Protobuf, ProtobufNoSR:
		m := p.protobufMapping()
		return &language{protoschema.Format{}, m.Converter,
			func(s *data.Schema) (registry.Parsed, error) { return m.FromConnect(s) },
			func(s registry.Parsed) (*data.Schema, error) { return p.messageSchema(s.(*protoschema.Schema)) }}
	default:
		return nil
	}
}

func (p Part) protobufMapping() protobuf.Mapping {
	return protobuf.Mapping{
		Labels: p.Nullables == AsOptional, Wrappers: p.Nullables == AsWrapper || p.theirSchema || p.SchemaID != 0, NullAsZero: p.Nullables == "",
		NullAsEmpty: true, Enhanced: true, SkipUnknown: true,
	}
}

func (p Part) messageSchema(file *protoschema.Schema) (*data.Schema, error) {
	p.theirSchema = true
	selected, found := file.Select(protoreflect.FullName(p.SchemaName))
	if selected.Message == nil || !found && p.SchemaName != "" && !strings.HasPrefix(p.SchemaName, "ConnectDefault") {
		return nil, fmt.Errorf("it has no message %q", p.SchemaName)
	}
	reader, err := p.protobufMapping().NewReader(selected.Message, data.Optional[int32]{})
	if err != nil {
		return nil, err
	}
	return reader.Schema, nil
}

// messageNames returns the top-level messages of a Protobuf schema, and nothing for another.
func messageNames(s registry.Parsed) (names []string) {
	if file, ok := s.(*protoschema.Schema); ok && file.Message != nil {
		for _, message := range protoschema.Slice(file.Message.ParentFile().Messages()) {
			names = append(names, string(message.FullName()))
		}
	}
	return names
}

// converter returns the converter of a format other than JSON and DELIMITED.
func (p Part) converter(r *Registry) (plugin.Converter, error) {
	switch p.Name {
	case Kafka:
		suffix := "." + kafkaClasses()[p.Columns[0].Type.Kind] + "Converter"
		types := convert.Types()
		i := slices.IndexFunc(types, func(t plugin.Plugin) bool { return strings.HasSuffix(t.(plugin.ConverterType).Class, suffix) })
		return types[i].(plugin.ConverterType).New(plugin.NewOptions(nil), p.side()), nil
	case ProtobufNoSR:
		return newBareProtobuf(p)
	}
	client, err := r.client(p)
	if err != nil {
		return nil, err
	}
	return p.language().converter(client), nil
}

// kafkaClasses names the converter for each type that the format KAFKA holds.
func kafkaClasses() map[sqltype.Kind]string {
	return map[sqltype.Kind]string{sqltype.Int: "Integer", sqltype.BigInt: "Long", sqltype.Double: "Double", sqltype.String: "String", sqltype.Bytes: "ByteArray"}
}

// bareProtobuf is Protobuf without a registry: both ends make the same message from the columns.
type bareProtobuf struct {
	mapping protobuf.Mapping
	message protoreflect.MessageDescriptor
	reader  *protobuf.Reader
}

func newBareProtobuf(p Part) (*bareProtobuf, error) {
	mapping := p.protobufMapping()
	file, err := mapping.FromConnect(p.connectSchema())
	if err != nil {
		return nil, err
	}
	reader, err := mapping.NewReader(file.Message, data.Optional[int32]{})
	return &bareProtobuf{mapping, file.Message, reader}, err
}

func (c *bareProtobuf) Encoder(_ context.Context, _ string, s *data.Schema) (plugin.Encoder, error) {
	write, err := c.mapping.NewWriter(s, c.message)
	return plugin.Encoder(write), err
}

func (c *bareProtobuf) Decode(_ context.Context, _ *data.Origin, b []byte, slab *data.Slab) (*data.Schema, data.Value, error) {
	if b == nil {
		return nil, data.Value{}, nil
	}
	v, err := c.reader.Read(b, slab)
	return c.reader.Schema, v, err
}
