package avro

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the Avro converter.
func Type() plugin.ConverterType {
	return plugin.ConverterType{
		Info: plugin.Info{
			Class: "io.confluent.connect.avro.AvroConverter",
			Doc:   "Writes and reads Avro in Confluent's wire format, with the schemas in a Schema Registry.",
		},
		Converts: plugin.KeyPart | plugin.ValuePart,
		New: func(o *plugin.Options, part plugin.Parts) plugin.Converter {
			return &converter{registry: registry.Declare(o, part, avroschema.Format{}), mapping: declareMapping(o.Group("Avro"))}
		},
	}
}

// Converter returns a converter with this mapping, for a caller that has no Connect options.
func (m Mapping) Converter(client *registry.Client) plugin.Converter {
	return &converter{registry: client, mapping: m}
}

func declareMapping(o *plugin.Options) Mapping {
	o.Ignore("it is about Java classes", "avro.reflection.allow.null", "avro.use.logical.type.converters", "avro.remove.java.properties",
		"specific.avro.reader", "specific.avro.key.type", "specific.avro.value.type")
	return Mapping{
		NoMetadata: !o.Bool("connect.meta.data", true,
			"Keep Connect's names, versions, docs, defaults and parameters in the Avro schema, as connect.* properties."),
		Enhanced: o.Bool("enhanced.avro.schema.support", false,
			"Write strings that were Avro enums as enums, and name the members of a union with their namespaces."),
		Generalized:    registry.DeclareGeneralized(o),
		Scrub:          o.Bool("scrub.invalid.names", false, "Rewrite the characters that Avro forbids in names. If false, such a record is refused."),
		DefaultForNull: registry.DeclareDefaultForNull(o),
		OptionalMapKeys: o.Bool("allow.optional.map.keys", false,
			"Write a map with optional string keys as an Avro map, not an array of entries. A null key is then refused."),
		KeepSingletonUnions: !o.Bool("flatten.singleton.unions", true, "Read a union of one type as that type."),
		DiscardTypeDoc: o.Bool("discard.type.doc.default", false,
			"Map the doc of an Avro field to the doc of its Connect schema, not to a parameter, and do not mark where defaults came from."),
		AllowTrailingData: !o.Bool("avro.fail.on.trailing.data", true,
			"Refuse a record with bytes after its value, which is the sign of a wrong schema. Java's default is false."),
	}
}

type converter struct {
	registry *registry.Client
	mapping  Mapping
	readers  data.Plans[registry.Stream, *Reader]
}

// Encoder implements plugin.Converter.
func (c *converter) Encoder(ctx context.Context, topic string, s *data.Schema) (plugin.Encoder, error) {
	own, err := c.mapping.FromConnect(s)
	if err != nil {
		return nil, fmt.Errorf("no Avro schema can be made: %w", err)
	}
	target, err := c.registry.ForWriting(ctx, topic, own)
	if conflict, ok := errors.AsType[*registry.Conflict](err); ok && s != nil && s.Basis() == data.Inferred {
		target, err = c.registry.ForWriting(ctx, topic, widen(s, own, conflict.Latest.(*avroschema.Schema)))
	}
	if err != nil {
		return nil, err
	}
	write, err := c.mapping.NewWriter(s, target.Parsed.(*avroschema.Schema))
	if err != nil {
		return nil, fmt.Errorf("writing Avro of schema id %d: %w", target.ID, err)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		dst, err := write(target.AppendPrefix(dst), v)
		if err != nil {
			return nil, fmt.Errorf("writing Avro of schema id %d: %w", target.ID, err)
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
	reader, err := c.readers.Get(registry.Stream{Topic: from.Topic, ID: id}, func(key registry.Stream) (*Reader, error) { return c.newReader(ctx, key) })
	if err != nil {
		return nil, data.Value{}, err
	}
	v, err := reader.Read(payload, slab)
	if err != nil {
		return nil, data.Value{}, fmt.Errorf("reading Avro of schema %s: %w", id, err)
	}
	return reader.Schema, v, nil
}

func (c *converter) newReader(ctx context.Context, key registry.Stream) (*Reader, error) {
	written, wanted, err := c.registry.ForReading(ctx, key)
	if err != nil {
		return nil, err
	}
	reader, err := c.mapping.NewReader(written.Parsed.(*avroschema.Schema), wanted.Parsed.(*avroschema.Schema), wanted.Version)
	if err != nil {
		return nil, fmt.Errorf("reading Avro of schema %s: %w", key.ID, err)
	}
	return reader, nil
}
