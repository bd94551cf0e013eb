// Package column gives each MySQL column the field that Debezium gives it, and makes its values.
//
// A cell of the binary log, a cell of a snapshot and a default are first read into the same few
// plain forms. One function for each column turns those into values, so the three cannot disagree.
package column

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// Unsigned says what becomes of a BIGINT UNSIGNED.
type Unsigned uint8

// The ways of BIGINT UNSIGNED.
const (
	// UnsignedChecked is an int64, and a value beyond it is an error.
	UnsignedChecked Unsigned = iota
	// UnsignedWrapped is an int64 with the same bits.
	UnsignedWrapped
	UnsignedPrecise
)

// Options choose the forms of values.
type Options struct {
	relational.Modes
	Unsigned Unsigned
	// AdjustYears reads the years 1 to 99 as 1970 to 2069.
	AdjustYears bool
	// AsBoolean makes a boolean of an integer.
	AsBoolean bool
}

type maker[T any] = func(T, *data.Slab) (data.Value, error)

// Reader makes the value of a cell that is not NULL. It may share the cell's bytes. Its error shows no contents.
type Reader = maker[[]byte]

// Column is a column's field, and the way to its values.
type Column struct {
	Spec data.Spec

	def  *ddl.Column
	kind ddl.Kind
	// One of these is set. An integer may also be a BIT or a year, and a duration is in microseconds.
	integer  maker[int64]
	float    maker[float64]
	decimal  maker[data.Decimal]
	duration maker[int64]
	moment   maker[binlog.Moment]
	bytes    maker[[]byte]
	// instant is set beside moment for a TIMESTAMP.
	instant maker[int64]
	labels  []string
}

// New plans a column.
func New(def *ddl.Column, o Options) (*Column, error) {
	c := &Column{def: def, kind: KindOf(def)}
	switch c.kind {
	case ddl.Boolean, ddl.TinyInt, ddl.SmallInt, ddl.MediumInt, ddl.Int, ddl.BigInt:
		c.planInteger(o)
	case ddl.Float, ddl.Double:
		c.planFloat()
	case ddl.Decimal:
		form := o.Decimal(def.Length, max(def.Scale, 0))
		c.Spec, c.decimal = form.Spec, form.Value
	case ddl.Bit:
		c.planBits()
	case ddl.Year, ddl.Date, ddl.Time, ddl.DateTime, ddl.Timestamp:
		c.planTime(o)
	case ddl.Char, ddl.VarChar, ddl.Text:
		c.Spec, c.bytes = data.Spec{Type: data.TypeString}, text
	case ddl.Enum, ddl.Set:
		c.planLabels()
	case ddl.JSON:
		c.Spec, c.bytes = relational.Logical(data.TypeString, "data.Json"), text
	case ddl.Binary, ddl.VarBinary, ddl.Blob:
		c.planBinary(o)
	case ddl.Point, ddl.Geometry:
		c.planGeometry()
	case ddl.Vector:
		c.Spec, c.bytes = relational.Logical(data.TypeArray, "data.FloatVector"), vector
		c.Spec.Elem = data.SchemaOf(data.TypeFloat32)
	default:
		return nil, fmt.Errorf("column %s has the unknown type %s", def.Name, def.Type)
	}
	if c.Spec.Optional = def.Optional; def.Default != nil && c.Spec.Type.IsPrimitive() {
		c.Spec.Default = c.defaultValue(*def.Default)
	}
	return c, nil
}

// KindOf returns what the server makes of a column's type: spellings that it stores alike have one kind, Boolean aside.
func KindOf(def *ddl.Column) ddl.Kind {
	const floatBits = 24
	switch kind := def.Kind(); {
	case kind == ddl.Real, kind == ddl.Float && def.Scale == ddl.Unset && def.Length > floatBits:
		return ddl.Double
	case def.Charset == "binary" && kind >= ddl.Char && kind <= ddl.Text:
		return kind - ddl.Char + ddl.Binary
	default:
		return kind
	}
}

func plain[T any](value func(T) data.Value) maker[T] {
	return func(v T, _ *data.Slab) (data.Value, error) { return value(v), nil }
}

func text(b []byte, _ *data.Slab) (data.Value, error) { return data.StringOf(b), nil }

var errUnsigned = errors.New("the number is too large for an int64: set bigint.unsigned.handling.mode to precise, or to long to let it turn negative")

func (c *Column) planInteger(o Options) {
	size := c.kind
	if c.def.Unsigned() && size != ddl.MediumInt {
		size++ // the next kind holds it
	}
	switch {
	case c.kind == ddl.Boolean, o.AsBoolean:
		c.Spec.Type, c.integer = data.TypeBoolean, plain(func(n int64) data.Value { return data.Bool(n != 0) })
	case size == ddl.TinyInt:
		c.Spec.Type, c.integer = data.TypeInt8, plain(func(n int64) data.Value { return data.Int8(int8(n)) })
	case size == ddl.SmallInt:
		c.Spec.Type, c.integer = data.TypeInt16, plain(func(n int64) data.Value { return data.Int16(int16(n)) })
	case size <= ddl.Int:
		c.Spec.Type, c.integer = data.TypeInt32, func(n int64, _ *data.Slab) (data.Value, error) { return data.Int32(int32(n)), nil }
	case size == ddl.BigInt, o.Unsigned == UnsignedWrapped:
		c.Spec.Type, c.integer = data.TypeInt64, func(n int64, _ *data.Slab) (data.Value, error) { return data.Int64(n), nil }
	case o.Unsigned == UnsignedPrecise:
		c.Spec = relational.Modes{DecimalMode: relational.DecimalPrecise}.Decimal(20, 0).Spec
		c.integer = plain(func(n int64) data.Value {
			if n < 0 {
				return data.NewBigDecimal(new(big.Int).SetUint64(uint64(n)), 0).Value()
			}
			return data.NewDecimal(n, 0).Value()
		})
	default:
		c.Spec.Type, c.integer = data.TypeInt64, func(n int64, _ *data.Slab) (data.Value, error) {
			if n < 0 {
				return data.Value{}, errUnsigned
			}
			return data.Int64(n), nil
		}
	}
}

func (c *Column) planFloat() {
	c.Spec.Type, c.float = data.TypeFloat64, plain(data.Float64)
	if name, _, _ := strings.Cut(c.def.Type, " UNSIGNED"); c.kind == ddl.Float && name == "FLOAT" && c.def.Scale == ddl.Unset {
		c.Spec.Type, c.float = data.TypeFloat32, plain(func(f float64) data.Value { return data.Float32(float32(f)) })
	}
}

func (c *Column) planBits() {
	if c.def.Length <= 1 {
		c.Spec.Type, c.integer = data.TypeBoolean, plain(func(n int64) data.Value { return data.Bool(n != 0) })
		return
	}
	c.Spec = relational.Logical(data.TypeBytes, "data.Bits", data.Parameter{Name: "length", Value: strconv.Itoa(c.def.Length)})
	c.integer = func(n int64, slab *data.Slab) (data.Value, error) {
		lowestFirst := slab.Bytes((c.def.Length + 7) / 8)
		for i := range lowestFirst {
			lowestFirst[i] = byte(n >> (8 * i))
		}
		return data.Bytes(lowestFirst), nil
	}
}

// labelsOf returns an ENUM's or a SET's labels as the server keeps them.
func labelsOf(def *ddl.Column) []string {
	labels := make([]string, len(def.Labels))
	for i, literal := range def.Labels {
		labels[i] = strings.TrimRight(ddl.Unquote(literal), " ")
	}
	return labels
}

func (c *Column) planLabels() {
	c.labels, c.bytes = labelsOf(c.def), text
	allowed := make([]string, len(c.labels))
	for i, label := range c.labels {
		allowed[i] = strings.ReplaceAll(label, ",", `\,`)
	}
	name := "data.Enum"
	if c.kind == ddl.Set {
		name = "data.EnumSet"
	}
	c.Spec = relational.Logical(data.TypeString, name, data.Parameter{Name: "allowed", Value: strings.Join(allowed, ",")})
}

func (c *Column) planBinary(o Options) {
	form := o.Binary()
	if c.Spec, c.bytes = form.Spec, form.Value; c.kind != ddl.Binary {
		return
	}
	length := c.def.Length
	if length == ddl.Unset {
		length = 1
	}
	c.bytes = func(b []byte, slab *data.Slab) (data.Value, error) {
		if len(b) < length { // the log leaves out zeros at the end
			b = append(slab.Bytes(length)[:0], b...)[:length]
		}
		return form.Value(b, slab)
	}
}

var errGeometry = errors.New("it is not a geometry of the column's type")

// planGeometry reads an SRID and well-known binary, which the server always writes with the lowest byte first.
func (c *Column) planGeometry() {
	const sridSize, wkbHead, pointSize = 4, 5, 21
	srid := debezium.OptionalField("srid", data.TypeInt32)
	c.Spec = relational.Logical(data.TypeStruct, "data.geometry.Point")
	c.Spec.Doc = "Geometry (POINT)"
	c.Spec.Fields = []data.Field{debezium.Field("x", data.TypeFloat64), debezium.Field("y", data.TypeFloat64), debezium.OptionalField("wkb", data.TypeBytes), srid}
	wkbAt := 2
	if c.kind == ddl.Geometry {
		word := data.SchemaOf(data.TypeString)
		c.Spec.Name, c.Spec.Version, c.Spec.Doc, wkbAt = "io.debezium.data.geometry.Geometry", data.Some[int32](2), "Geometry", 0
		c.Spec.Fields = []data.Field{debezium.Field("wkb", data.TypeBytes), srid,
			{Name: "extensions", Schema: data.MustSchema(data.Spec{Type: data.TypeMap, Optional: true, Key: word, Elem: word})}}
	}
	c.bytes = func(b []byte, slab *data.Slab) (data.Value, error) {
		if len(b) < sridSize+wkbHead || c.kind == ddl.Point && len(b) != sridSize+pointSize {
			return data.Value{}, errGeometry
		}
		fields, wkb := slab.Values(len(c.Spec.Fields)), b[sridSize:]
		if c.kind == ddl.Point {
			fields[0], fields[1] = data.Float64(binlog.Float(wkb[wkbHead:][:8])), data.Float64(binlog.Float(wkb[wkbHead+8:]))
		}
		if fields[wkbAt] = data.Bytes(wkb); binlog.Little(b[:sridSize]) != 0 {
			fields[wkbAt+1] = data.Int32(int32(binlog.Little(b[:sridSize])))
		}
		return data.Struct(fields), nil
	}
}

func vector(b []byte, slab *data.Slab) (data.Value, error) {
	items := slab.Values(len(b) / 4)
	for i := range items {
		items[i] = data.Float32(math.Float32frombits(uint32(binlog.Little(b[4*i:][:4]))))
	}
	return data.Array(items), nil
}

// Alike reports whether two definitions of a column are spellings of one.
func Alike(a, b *ddl.Column) bool {
	kind, other := max(KindOf(a), ddl.TinyInt), max(KindOf(b), ddl.TinyInt)
	sized := kind == ddl.Decimal || kind == ddl.Bit || kind == ddl.Time || kind == ddl.DateTime || kind == ddl.Timestamp
	return a.Name == b.Name && kind == other && a.Optional == b.Optional && a.Unsigned() == b.Unsigned() && slices.Equal(labelsOf(a), labelsOf(b)) &&
		(!sized || max(a.Length, 0) == max(b.Length, 0) && a.Scale == b.Scale) && (kind != ddl.Binary || max(a.Length, 1) == max(b.Length, 1))
}
