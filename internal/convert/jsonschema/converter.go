package jsonschema

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the JSON Schema converter.
func Type() plugin.ConverterType {
	return plugin.ConverterType{
		Info: plugin.Info{
			Class: "io.confluent.connect.json.JsonSchemaConverter",
			Doc:   "Writes and reads JSON in Confluent's wire format, with JSON Schemas in a Schema Registry.",
		},
		Converts: plugin.KeyPart | plugin.ValuePart,
		New: func(o *plugin.Options, part plugin.Parts) plugin.Converter {
			own := o.Group("JSON Schema")
			format := document.Format{Draft7: own.Bool("ignore.modern.dialects", false, "Read every schema as draft 7, whatever its $schema says.")}
			return &converter{
				mapping: declareMapping(own),
				validate: own.Bool("json.fail.invalid.schema", false,
					"Validate each record against its schema, which is slow. Types are always checked, and so is all that is written with a schema that the config picks."),
				registry: registry.Declare(o, part, format),
			}
		},
	}
}

// Converter returns a converter with this mapping, for a caller that has no Connect options.
func (m Mapping) Converter(client *registry.Client) plugin.Converter {
	return &converter{registry: client, mapping: m}
}

func declareMapping(o *plugin.Options) Mapping {
	o.Ignore("it is about Java classes", "json.fail.unknown.properties", "json.key.type", "json.value.type", "type.property",
		"json.type.allowed.packages", "json.schema.spec.version", "json.schema.scan.packages", "json.oneof.for.nullables",
		"json.write.dates.iso8601", "json.default.property.inclusion", "json.envelope.detection")
	o.Ignore("no rules are run: a schema that has one stops the task", "json.validate.before.domain.rules")
	o.Ignore("JSON Schema allows every name, and always carries Connect's metadata", "scrub.invalid.names", "connect.meta.data")
	if o.Bool("json.indent.output", false, "Only false is supported: records are written without white space.") {
		o.Fault("json.indent.output", "is not supported: remove it")
	}
	m := Mapping{
		NumericDecimals: o.Choice("decimal.format", "BASE64", []string{"BASE64", "NUMERIC"}, "How a Decimal is written. Both forms are read.") == "NUMERIC",
		Closed: !o.Bool("object.additional.properties", true,
			"Let the schemas that are written allow undeclared properties. Under BACKWARD compatibility only a closed schema can gain a field."),
		DefaultForNull:      registry.DeclareDefaultForNull(o),
		Generalized:         registry.DeclareGeneralized(o),
		KeepSingletonUnions: !o.Bool("flatten.singleton.unions", true, "Read a union of one type as that type."),
		KeepUnknown: o.Bool("preserve.additional.properties", false,
			"Read an open object's undeclared properties into the field "+unknownField+", a map of JSON texts, and write them back from it."),
		SkipUnknown: o.Bool("millrace.ignore.unknown.fields", false,
			"Drop the properties of a record that its schema does not declare, as Java does. If false, such a record is refused."),
	}
	const key = "use.optional.for.nonrequired"
	optional := o.Bool(key, true, "Read a property that is not required as optional. Unless this is given, one with a default or a connect.index stays "+
		"required. If false, as is Java's default, a record that lacks such a property is refused.")
	if o.Has(key) {
		m.NonRequired = data.Some(optional)
	}
	return m
}

type converter struct {
	registry *registry.Client
	mapping  Mapping
	validate bool
	readers  data.Plans[registry.Stream, reading]
}

type reading struct {
	*Reader
	schema *document.Document
}

// Encoder implements plugin.Converter.
func (c *converter) Encoder(ctx context.Context, topic string, s *data.Schema) (plugin.Encoder, error) {
	if s == nil && !c.registry.PicksSchema() {
		return nil, errors.New("the record has no schema: give it one, use the JsonConverter, or pick a registered schema " +
			"with auto.register.schemas=false, use.latest.version=true and latest.compatibility.strict=false")
	}
	own, err := c.mapping.FromConnect(s)
	if err != nil {
		return nil, fmt.Errorf("no JSON Schema can be made: %w", err)
	}
	found, err := c.registry.ForWriting(ctx, topic, own)
	if err != nil {
		return nil, err
	}
	failed := func(err error) error { return fmt.Errorf("writing JSON of schema id %d: %w", found.ID, err) }
	target := found.Parsed.(*document.Document)
	if target.Text(true) == own.Text(true) {
		target = nil
	}
	write, err := c.mapping.NewWriter(s, target)
	if err != nil {
		return nil, failed(err)
	}
	if c.validate && target == nil {
		write = validated(write, own)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.IsNull() && (s == nil || !s.Optional()) {
			return nil, nil
		}
		dst, err := write(found.AppendPrefix(dst), v)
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
	r, err := c.readers.Get(registry.Stream{Topic: from.Topic, ID: id}, func(key registry.Stream) (reading, error) { return c.newReading(ctx, key) })
	if err == nil && c.validate {
		err = r.schema.Validate(payload)
	}
	var v data.Value
	if err == nil {
		v, err = r.Read(payload, slab)
	}
	if err != nil {
		return nil, data.Value{}, fmt.Errorf("reading JSON of schema %s: %w", id, err)
	}
	return r.Schema, v, nil
}

func (c *converter) newReading(ctx context.Context, key registry.Stream) (r reading, err error) {
	written, wanted, err := c.registry.ForReading(ctx, key)
	if err != nil {
		return r, err
	}
	mapping := c.mapping
	r.schema = wanted.Parsed.(*document.Document)
	if wanted.ID == written.ID {
		r.Reader, err = mapping.NewReader(r.schema, wanted.Version)
		return r, err
	}
	mapping.SkipUnknown = true // the config asks for the latest schema's view
	if r.Reader, err = mapping.NewReader(r.schema, wanted.Version); err != nil {
		return r, err
	}
	original, err := mapping.NewReader(written.Parsed.(*document.Document), written.Version)
	if err == nil {
		err = keepsMeaning(original.Schema, r.Schema)
	}
	return r, err
}

// keepsMeaning refuses to read a Decimal at another scale, or days as milliseconds. JSON itself shows any other change of type.
func keepsMeaning(written, latest *data.Schema) error {
	if written == nil || latest == nil {
		return nil
	}
	if written.Logical() != data.NotLogical && latest.Logical() != data.NotLogical &&
		(written.Logical() != latest.Logical() || written.Scale() != latest.Scale()) {
		return fmt.Errorf("the latest schema changes the unit or scale of %s: remove use.latest.version", written)
	}
	for _, f := range written.Fields() {
		if i := latest.FieldIndex(f.Name); i >= 0 {
			if err := keepsMeaning(f.Schema, latest.Item(i)); err != nil {
				return inField(f.Name, err)
			}
		}
	}
	return errors.Join(keepsMeaning(written.Key(), latest.Key()), keepsMeaning(written.Elem(), latest.Elem()))
}
