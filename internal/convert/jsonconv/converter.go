package jsonconv

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the JsonConverter plugin.
func Type() plugin.ConverterType {
	return plugin.ConverterType{
		Info: plugin.Info{
			Class: "org.apache.kafka.connect.json.JsonConverter",
			Doc:   `Reads and writes JSON, either plain or in an envelope of "schema" and "payload".`,
		},
		Converts: plugin.AllParts,
		New:      newConverter,
	}
}

type converter struct {
	options     Options
	withSchemas bool
	isKey       bool
	bare        *Codec // reads records that have no envelope; nil if they have
	envelopes   envelopes
}

func newConverter(o *plugin.Options, part plugin.Parts) plugin.Converter {
	c := &converter{isKey: part == plugin.KeyPart}
	c.withSchemas = o.Bool("schemas.enable", true,
		`Whether each record is an envelope of "schema" and "payload". Set it to false for plain JSON.`, plugin.Important)
	content := o.String("schema.content", "",
		`A schema, as in an envelope's "schema", by which plain JSON is read. It needs schemas.enable=true, and does not change what is written.`,
		plugin.NoDefault)
	c.options.NumericDecimals = o.Choice("decimal.format", "BASE64", []string{"BASE64", "NUMERIC"},
		"Whether a Decimal is written as the base64 of its unscaled value or as a number. Both are read.") == "NUMERIC"
	c.options.Defaults = declareDefaults(o)
	c.envelopes = envelopes{
		options:    c.options,
		maxSchemas: o.Int("schemas.cache.size", 1000, "How many schemas are remembered from the records that are read."),
		notEnvelope: fmt.Errorf(`with %[1]s=true a record must be an object of just "schema" and "payload": to read plain JSON, set %[1]s=false`,
			o.Key("schemas.enable")),
	}
	o.Ignore("the worker knows which part a converter is for", "converter.type")

	var err error
	switch {
	case !c.withSchemas:
		c.bare = Compile(nil, c.options)
		if content != "" {
			o.Notice("schema.content", "has no effect while %s is false", o.Key("schemas.enable"))
		}
	case content != "":
		if c.bare, err = compileText(content, c.options); err != nil {
			o.Fault("schema.content", "is not a Connect schema in JSON: %v", err)
		}
	}
	return c
}

func declareDefaults(o *plugin.Options) Defaults {
	switch o.Choice("replace.null.with.default", "", []string{"true", "false"},
		"Whether a null becomes its schema's default. If unset, an optional field's null stays null, and only a required or missing field takes the default.",
		plugin.ShownAs(plugin.TypeBoolean), plugin.NoDefault) {
	case "true":
		return DefaultsAlways
	case "false":
		return DefaultsNever
	default:
		return DefaultsUnlessOptional
	}
}

// Encoder implements plugin.Converter.
func (c *converter) Encoder(_ context.Context, _ string, s *data.Schema) (plugin.Encoder, error) {
	var prefix, suffix []byte
	if c.withSchemas {
		var err error
		if prefix, err = appendSchema([]byte(`{"schema":`), s, c.options); err != nil {
			return nil, fmt.Errorf("schema %s: %w", s, err)
		}
		prefix, suffix = append(prefix, `,"payload":`...), []byte("}")
	}
	codec := Compile(s, c.options)
	return func(dst []byte, v data.Value) ([]byte, error) {
		if s == nil && v.IsNull() {
			return nil, nil
		}
		dst, err := codec.Append(append(dst, prefix...), v)
		if err != nil {
			return nil, err
		}
		return append(dst, suffix...), nil
	}, nil
}

// Decode implements plugin.Converter.
func (c *converter) Decode(_ context.Context, _ *data.Origin, b []byte, slab *data.Slab) (*data.Schema, data.Value, error) {
	s, v, err := c.decode(b, slab)
	if err != nil {
		// Java's converter allows a number such as 007, which is no JSON, and which no raw value may hold.
		if mended := withoutLeadingZeros(b); len(mended) < len(b) {
			return c.decode(mended, slab)
		}
	}
	return s, v, err
}

func withoutLeadingZeros(text []byte) []byte {
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	mended := make([]byte, 0, len(text))
	inString, escaped, inNumber := false, false, false
	for i, c := range text {
		switch {
		case escaped:
			escaped = false
		case c == '"':
			inString = !inString
		case inString:
			escaped = c == '\\'
		case c == '0' && !inNumber && i+1 < len(text) && isDigit(text[i+1]):
			continue
		default:
			inNumber = isDigit(c) || inNumber && strings.IndexByte(".eE+-", c) >= 0
		}
		mended = append(mended, c)
	}
	return mended
}

func (c *converter) decode(b []byte, slab *data.Slab) (_ *data.Schema, v data.Value, err error) {
	r, codec := NewCursor(b, slab), c.bare
	switch {
	case b == nil, !c.withSchemas && r.AtEnd(): // Java reads an empty text as null too
		return nil, v, nil
	case codec != nil:
		v, err = codec.Decode(b, slab)
	default:
		codec, v, err = c.envelopes.read(&r)
	}
	if err != nil {
		return nil, data.Value{}, err
	}
	if c.isKey && codec.schema == nil {
		v = java.DeepHashMapOrder(v) // a key's bytes pick its partition when it is written again
	}
	return codec.schema, v, nil
}
