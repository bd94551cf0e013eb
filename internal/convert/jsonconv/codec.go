// Package jsonconv is Kafka Connect's JsonConverter, and the JSON codecs that
// other packages share with it. What it writes has the bytes that Java writes.
//
// [Type] is the plugin. [Compile] gives the codec of a payload, without the envelope.
package jsonconv

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
)

// Options are the choices that change a payload. The zero Options are the converter's defaults.
type Options struct {
	// NumericDecimals writes a Decimal as a number instead of base64. Both are always read.
	NumericDecimals bool
	// NullNames writes a map's null key as the name "null", as Java does, rather than refuse it.
	NullNames bool
	// Defaults says which nulls give way to their schema's default.
	Defaults Defaults
}

// Defaults says where a schema's default stands in for a null, on writing and on reading.
type Defaults uint8

const (
	// DefaultsUnlessOptional keeps an optional value's null. A required value's
	// null, and a field that the text leaves out, take the default.
	DefaultsUnlessOptional Defaults = iota
	// DefaultsAlways is replace.null.with.default=true.
	DefaultsAlways
	// DefaultsNever is replace.null.with.default=false.
	DefaultsNever
)

// Codec writes and reads the payloads of one schema. It is safe for concurrent use.
type Codec struct {
	schema   *data.Schema // nil for schemaless
	kind     data.Kind
	logical  data.Logical
	numeric  bool
	optional bool
	forNull  data.Value // what stands in for a null

	key, elem *Codec

	fields   []fieldCodec
	absent   []data.Value // what stands in for each field that is left out; nil if all are null
	required []int        // the fields that may not be left out
}

type fieldCodec struct {
	Codec
	label string // the name as written, with its colon
}

// Compile returns the codec of s, which may be nil.
func Compile(s *data.Schema, o Options) *Codec {
	if s == nil {
		return &Codec{optional: true}
	}
	c := &Codec{schema: s, kind: s.Kind(), logical: s.Logical(), numeric: o.NumericDecimals, optional: s.Optional()}
	if o.Defaults == DefaultsAlways || o.Defaults == DefaultsUnlessOptional && !s.Optional() {
		c.forNull = s.Default()
	}
	if s.Key() != nil {
		if c.key = Compile(s.Key(), o); o.NullNames && c.hasNames() {
			c.key.forNull = data.String("null")
		}
	}
	if s.Elem() != nil {
		c.elem = Compile(s.Elem(), o)
	}
	c.fields = make([]fieldCodec, len(s.Fields()))
	for i, f := range s.Fields() {
		c.fields[i] = fieldCodec{*Compile(f.Schema, o), string(append(AppendString(nil, f.Name), ':'))}
		switch {
		case o.Defaults != DefaultsNever && !f.Schema.Default().IsNull():
			if c.absent == nil {
				c.absent = make([]data.Value, len(c.fields))
			}
			c.absent[i] = f.Schema.Default()
		case !f.Schema.Optional():
			c.required = append(c.required, i)
		}
	}
	return c
}

// TextName is the name of a string schema that holds JSON, for a value that has no Connect type.
const TextName = "io.debezium.data.Json"

// AppendValue appends v, whose schema s may be nil, as a payload under the default
// options. For many values of one schema, [Compile] once instead.
func AppendValue(dst []byte, s *data.Schema, v data.Value) ([]byte, error) {
	return Compile(s, Options{}).Append(dst, v)
}

func (c *Codec) mismatch(found data.Kind) error {
	if found == data.KindNull {
		return fmt.Errorf("null where a required %s is expected", c.schema)
	}
	return fmt.Errorf("%s where %s is expected", found, c.schema)
}

func (c *Codec) inField(i int, err error) error {
	return fmt.Errorf("field %q: %w", c.schema.Fields()[i].Name, err)
}

// hasNames reports whether a map is written as an object, not as a list of pairs.
func (c *Codec) hasNames() bool { return c.key.kind == data.KindString }
