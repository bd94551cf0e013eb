// Package pgvalue turns PostgreSQL's text output into Debezium's values. Snapshots
// and the stream both receive that text, so one decoder serves both.
package pgvalue

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
)

// SessionParameters returns the settings under which the server writes the text that is read here.
func SessionParameters() map[string]string {
	return map[string]string{"DateStyle": "ISO", "TimeZone": "UTC", "IntervalStyle": "postgres", "bytea_output": "hex", "extra_float_digits": "3"}
}

// Type is a type of the catalog.
type Type struct {
	Name string
	// Custom marks a type that is neither built in nor part of an extension, so its name says nothing.
	Custom bool
	// Base is a domain's type, with the modifier that the domain gives it.
	Base     *Type
	Modifier int
	// Elem is the type of an array's items, which Delimiter separates.
	Elem      *Type
	Delimiter byte
	// Labels are an enum's, and nil for any other type.
	Labels []string
}

// root looks through domains. It returns the modifier that applies.
func (t *Type) root(modifier int) (*Type, int) {
	for ; t.Base != nil; t = t.Base {
		if modifier < 0 {
			modifier = t.Modifier
		}
	}
	return t, modifier
}

// known returns the name by which the type is recognized, or "".
func (t *Type) known() string {
	if t.Custom {
		return ""
	}
	return t.Name
}

// Options choose the forms of values.
type Options struct {
	relational.Modes
	HstoreAsMap, IntervalAsText bool
	// MoneyDigits is the scale of money in records, and MoneyScale that of the server's currency.
	MoneyDigits, MoneyScale int
	// Unknown says what becomes of a type that Debezium has no form for.
	Unknown Unknown
	// Placeholder stands for a value that the log does not hold.
	Placeholder []byte
}

// Unknown is a way to treat types that Debezium has no form for.
type Unknown uint8

// The ways.
const (
	// UnknownOptional keeps the text as a binary value, in an optional field, so that a schema which Debezium registered without it stays compatible.
	UnknownOptional Unknown = iota
	UnknownIncluded
	UnknownOmitted
)

// Decoder reads a value. It does not keep text, and its errors show no contents.
type Decoder func(text []byte, slab *data.Slab) (data.Value, error)

// Codec is the form of a column's values.
type Codec struct {
	// Spec has no Type if the column is left out.
	Spec   data.Spec
	Decode Decoder
	// Zero is what Debezium puts in a required field of which the log has no old value.
	Zero data.Value
	// Unavailable stands for an unchanged large value. It is null for a form that has no room for one.
	Unavailable data.Value

	// zero is the text of Zero, and unknown marks a type that Debezium leaves out.
	zero    string
	unknown bool
}

// ErrNewLabel comes with the value of an enum whose label the codec does not list.
var ErrNewLabel = errors.New("the enum has a new label")

var errMalformed = errors.New("the server's text is not of the expected form")

// Codec returns that of a type with a modifier, which is -1 if there is none.
func (o *Options) Codec(t *Type, modifier int) Codec {
	c := o.codec(t, modifier)
	if c.unknown && o.Unknown == UnknownOmitted {
		return Codec{}
	}
	c.Spec.Optional = c.Spec.Optional || c.unknown && o.Unknown == UnknownOptional
	if c.Zero.IsNull() {
		c.Zero, _ = c.Decode([]byte(c.zero), nil) // Each type's zero is well formed.
	}
	if c.Unavailable.IsNull() {
		c.Unavailable = o.placeholder(c.Spec)
	}
	return c
}

func (o *Options) placeholder(spec data.Spec) data.Value {
	switch {
	case spec.Type == data.TypeString:
		return data.StringOf(o.Placeholder)
	case spec.Type == data.TypeBytes && spec.Name != data.DecimalName:
		return data.Bytes(o.Placeholder)
	default:
		return data.Value{}
	}
}

func (o *Options) codec(t *Type, modifier int) Codec {
	t, modifier = t.root(modifier)
	switch {
	case t.Elem != nil:
		return o.array(t, modifier)
	case t.Labels != nil:
		return enum(t.Labels)
	}
	switch name := t.known(); name {
	case "bool":
		return Codec{Spec: data.Spec{Type: data.TypeBoolean}, zero: "f", Decode: flag('t')}
	case "int2":
		return integer(data.TypeInt16, func(n int64) data.Value { return data.Int16(int16(n)) })
	case "int4":
		return integer(data.TypeInt32, func(n int64) data.Value { return data.Int32(int32(n)) })
	case "int8", "oid":
		return integer(data.TypeInt64, data.Int64)
	case "float4":
		return Codec{Spec: data.Spec{Type: data.TypeFloat32}, zero: "0", Decode: decodeFloat32}
	case "float8":
		return Codec{Spec: data.Spec{Type: data.TypeFloat64}, zero: "0", Decode: decodeFloat64}
	case "numeric":
		return o.numeric(modifier)
	case "money":
		return o.money()
	case "text", "varchar", "bpchar", "char", "name", "citext", "isbn", "inet", "cidr", "macaddr", "macaddr8",
		"int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange":
		return text(data.Spec{Type: data.TypeString})
	case "json", "jsonb":
		return text(relational.Logical(data.TypeString, "data.Json"))
	case "uuid", "xml", "ltree", "tsvector":
		return text(relational.Logical(data.TypeString, "data."+strings.ToUpper(name[:1])+name[1:]))
	case "bytea":
		return o.binary(decodeHex, `\x`)
	case "bit", "varbit":
		return bits(modifier, name == "bit")
	case "date", "time", "timetz", "timestamp", "timestamptz", "interval":
		return o.temporal(name, secondDigits(name, modifier))
	case "point", "box", "lseg", "path", "polygon", "circle", "line", "geometry", "geography":
		return geometric(name)
	case "hstore":
		return o.hstore()
	case "vector", "halfvec", "sparsevec":
		return vector(name)
	}
	c := o.binary(func(text []byte, slab *data.Slab) ([]byte, error) { return slab.Copy(text), nil }, "")
	c.unknown = true
	return c
}

// textOf returns text as a string for a parser that does not keep it.
func textOf(text []byte) string { return data.StringOf(text).Text() }

func flag(yes byte) Decoder {
	return func(text []byte, _ *data.Slab) (data.Value, error) {
		return data.Bool(len(text) > 0 && text[0] == yes), nil
	}
}

func integer(t data.Type, value func(int64) data.Value) Codec {
	return Codec{Spec: data.Spec{Type: t}, zero: "0", Decode: func(text []byte, _ *data.Slab) (data.Value, error) {
		n, err := strconv.Atoi(textOf(text))
		if err != nil {
			return data.Value{}, errMalformed
		}
		return value(int64(n)), nil
	}}
}

func decodeFloat32(text []byte, _ *data.Slab) (data.Value, error) {
	f, err := strconv.ParseFloat(textOf(text), 32)
	if err != nil {
		return data.Value{}, errMalformed
	}
	return data.Float32(float32(f)), nil
}

func decodeFloat64(text []byte, _ *data.Slab) (data.Value, error) {
	f, err := strconv.ParseFloat(textOf(text), 64)
	if err != nil {
		return data.Value{}, errMalformed
	}
	return data.Float64(f), nil
}

func text(spec data.Spec) Codec {
	return Codec{Spec: spec, Decode: func(text []byte, slab *data.Slab) (data.Value, error) { return data.StringOf(slab.Copy(text)), nil }}
}

func enum(labels []string) Codec {
	values := make(map[string]data.Value, len(labels))
	for _, label := range labels {
		values[label] = data.String(label)
	}
	spec := relational.Logical(data.TypeString, "data.Enum", data.Parameter{Name: "allowed", Value: strings.Join(labels, ",")})
	return Codec{Spec: spec, Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		if v, listed := values[string(text)]; listed {
			return v, nil
		}
		return data.StringOf(slab.Copy(text)), ErrNewLabel
	}}
}

// through returns the decoder that parses text and gives it a form.
func through[T any](form relational.Form[T], parse func([]byte, *data.Slab) (T, error)) Decoder {
	return func(text []byte, slab *data.Slab) (data.Value, error) {
		v, err := parse(text, slab)
		if err != nil {
			return data.Value{}, err
		}
		return form.Value(v, slab)
	}
}

func (o *Options) binary(parse func([]byte, *data.Slab) ([]byte, error), zero string) Codec {
	form := o.Binary()
	return Codec{Spec: form.Spec, zero: zero, Decode: through(form, parse)}
}

func decodeHex(text []byte, slab *data.Slab) ([]byte, error) {
	text = bytes.TrimPrefix(text, []byte(`\x`))
	b := slab.Bytes(len(text) / 2)
	if _, err := hex.Decode(b, text); err != nil {
		return nil, errMalformed
	}
	return b, nil
}

// bits are little-endian, without zero bytes at the high end.
func bits(length int, fixed bool) Codec {
	if length == 1 || length < 0 && fixed {
		return Codec{Spec: data.Spec{Type: data.TypeBoolean}, Decode: flag('1')}
	}
	if length < 0 {
		length = math.MaxInt32
	}
	spec := relational.Logical(data.TypeBytes, "data.Bits", data.Parameter{Name: "length", Value: strconv.Itoa(length)})
	return Codec{Spec: spec, Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		text = bytes.TrimLeft(text, "0")
		b := slab.Bytes((len(text) + 7) / 8)
		for i, digit := range slices.Backward(text) {
			place := len(text) - 1 - i
			b[place/8] |= digit & 1 << (place % 8)
		}
		return data.Bytes(b), nil
	}}
}
