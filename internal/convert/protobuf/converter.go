package protobuf

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the Protobuf converter.
func Type() plugin.ConverterType {
	return plugin.ConverterType{
		Info: plugin.Info{
			Class: "io.confluent.connect.protobuf.ProtobufConverter",
			Doc:   "Writes and reads Protobuf in Confluent's wire format, with the schemas in a Schema Registry.",
		},
		Converts: plugin.KeyPart | plugin.ValuePart,
		New: func(o *plugin.Options, part plugin.Parts) plugin.Converter {
			return &converter{registry: registry.Declare(o, part, protoschema.Format{}), mapping: declareMapping(o.Group("Protobuf"))}
		},
	}
}

// Converter returns a converter with this mapping, for a caller that has no Connect options.
func (m Mapping) Converter(client *registry.Client) plugin.Converter {
	return &converter{registry: client, mapping: m}
}

func declareMapping(o *plugin.Options) Mapping {
	o.Ignore("it is about Java classes", "specific.protobuf.key.type", "specific.protobuf.value.type", "derive.type")
	o.Ignore("the schemas that are written import only files that every registry knows", "reference.lookup.only", "reference.subject.name.strategy")
	o.Ignore("only the Avro converter uses it", "connect.meta.data")
	if !o.Bool("skip.known.types", true, "Only true is supported: Google's and Confluent's own files are not registered as references.") {
		o.Fault("skip.known.types", "is not supported as false: remove it")
	}
	const labelsKey = "optional.for.nullables"
	labels := o.Bool(labelsKey, true, "Write an optional field with the label optional, so that its null survives; off if only wrapper.for.nullables is set. "+
		"Given as true, it also reads a scalar without the label as required. If false, as is Java's default, a null is read back as 0 or empty.")
	wrappers := o.Bool("wrapper.for.nullables", false, "Write an optional scalar as a wrapper message such as StringValue, and read such messages as scalars.")
	return Mapping{
		Labels: labels && o.Has(labelsKey), Wrappers: wrappers, NullAsZero: !labels && !wrappers,
		NullAsEmpty: o.Bool("millrace.null.collections.as.empty", false,
			"Write a null array or map as an empty one, as Java does. If false, such a record is refused: Protobuf has no null for them."),
		DefaultForNull:   registry.DeclareDefaultForNull(o),
		Scrub:            o.Bool("scrub.invalid.names", false, "Rewrite the characters that Protobuf forbids in names. If false, such a record is refused."),
		Enhanced:         o.Bool("enhanced.protobuf.schema.support", false, "Read the names of messages and enums with their packages."),
		Generalized:      registry.DeclareGeneralized(o),
		IntEnums:         o.Bool("int.for.enums", false, "Read an enum as its number, not its symbol."),
		Proto2Defaults:   !o.Bool("optional.for.proto2", true, "Read an absent optional scalar of proto2 as null, not as its default."),
		KeepRootWrappers: !o.Bool("wrapper.for.raw.primitives", true, "Read a record that is a wrapper message as the scalar in it."),
		ZeroForAbsent:    o.Bool("generate.struct.for.nulls", false, "Read an absent message or optional scalar as its zero value, not as null."),
		PlainUnionNames:  !o.Bool("generate.index.for.unions", true, "Name the field of a oneof with its index, as in payment_0."),
		FlattenUnions:    o.Bool("flatten.unions", false, "Read the members of a oneof as fields of its message."),
		SkipUnknown: o.Bool("millrace.ignore.unknown.fields", false,
			"Drop the fields of a record that its schema lacks, as Java does. If false, such a record is refused."),
	}
}

type converter struct {
	registry *registry.Client
	mapping  Mapping
	readers  data.Plans[readerID, *Reader]
}

type readerID struct {
	topic   string
	id      registry.ID
	indexes [protoschema.MaxIndexBytes]byte // padded with zeros
}

// Encoder implements plugin.Converter.
func (c *converter) Encoder(ctx context.Context, topic string, s *data.Schema) (plugin.Encoder, error) {
	own, err := c.mapping.FromConnect(s)
	if err != nil {
		return nil, fmt.Errorf("no Protobuf schema can be made: %w", err)
	}
	found, err := c.registry.ForWriting(ctx, topic, own)
	if err != nil {
		return nil, err
	}
	failed := func(err error) error { return fmt.Errorf("writing Protobuf of schema id %d: %w", found.ID, err) }
	target, _ := found.Parsed.(*protoschema.Schema).Select(own.Message.FullName()) // or else its first message
	if target.Message == nil {
		return nil, failed(errors.New("the schema has no message"))
	}
	write, err := c.mapping.NewWriter(s, target.Message)
	if err != nil {
		return nil, failed(err)
	}
	prefix := target.AppendIndexes(found.AppendPrefix(nil))
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.IsNull() {
			return nil, nil
		}
		dst, err := write(append(dst, prefix...), v)
		if err != nil {
			return nil, failed(err)
		}
		return dst, nil
	}, nil
}

// Decode implements plugin.Converter.
func (c *converter) Decode(ctx context.Context, from *data.Origin, b []byte, slab *data.Slab) (*data.Schema, data.Value, error) {
	if b == nil {
		return nil, data.Value{}, nil
	}
	id, payload, err := c.registry.Split(from, b)
	if err != nil {
		return nil, data.Value{}, err
	}
	indexes, payload, err := protoschema.SplitIndexes(payload)
	var reader *Reader
	if err == nil {
		reader, err = c.reader(ctx, readerID{topic: from.Topic, id: id}, indexes)
	}
	var v data.Value
	if err == nil {
		v, err = reader.Read(payload, slab)
	}
	if err != nil {
		return nil, data.Value{}, fmt.Errorf("reading Protobuf of schema %s: %w", id, err)
	}
	return reader.Schema, v, nil
}

func (c *converter) reader(ctx context.Context, key readerID, indexes []byte) (*Reader, error) {
	copy(key.indexes[:], indexes)
	return c.readers.Get(key, func(readerID) (*Reader, error) {
		written, err := c.registry.Writer(ctx, key.topic, key.id)
		if err != nil {
			return nil, err
		}
		message, err := written.Parsed.(*protoschema.Schema).MessageAt(indexes)
		if err != nil {
			return nil, err
		}
		wanted, err := c.registry.Reader(ctx, key.topic, string(message.FullName()), written)
		if err != nil {
			return nil, err
		}
		latest, found := wanted.Parsed.(*protoschema.Schema).Select(message.FullName())
		if !found {
			return nil, fmt.Errorf("the latest schema has no message %s", message.FullName())
		}
		if problems := protoschema.Conflicts(latest.Message, message); len(problems) > 0 {
			return nil, fmt.Errorf("the latest schema cannot read the record's: %s", strings.Join(problems, "; "))
		}
		mapping := c.mapping
		mapping.SkipUnknown = mapping.SkipUnknown || wanted.ID != written.ID // the config asks for the latest schema's view
		return mapping.NewReader(latest.Message, wanted.Version)
	})
}
