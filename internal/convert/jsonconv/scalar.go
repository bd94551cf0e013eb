package jsonconv

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
)

var errNotBase64 = errors.New("a string that is not base64 where bytes are expected")

// typed gives a schemaless JSON value the codec's type. It refuses what Java
// would read as another value: a string as 0, a fraction cut, an overflow wrapped.
func (c *Codec) typed(v data.Value, slab *data.Slab) (data.Value, error) {
	switch found := v.Kind(); {
	case found == data.KindNull && (c.optional || !c.forNull.IsNull()):
		return c.forNull, nil
	case found == data.KindInt64 || found == data.KindNumber:
		return c.fromNumber(v)
	case found == data.KindString:
		return c.fromString(v, slab)
	case found == data.KindMap && c.kind == data.KindMap:
		return data.Value{}, errNotPair
	default:
		return data.Value{}, c.mismatch(found)
	}
}

func (c *Codec) fromNumber(v data.Value) (data.Value, error) {
	whole := v.Kind() == data.KindInt64
	switch {
	case c.kind.IsInt() || c.kind == data.KindInstant:
		n := v.Int()
		if !whole {
			n, whole = exactInteger(v)
		}
		if typed, fits := c.fromInteger(n); whole && fits {
			return typed, nil
		}
	case c.kind == data.KindFloat32 && whole:
		return data.Float32(float32(v.Int())), nil
	case c.kind == data.KindFloat32:
		if f, err := strconv.ParseFloat(v.Text(), 32); err == nil {
			return data.Float32(float32(f)), nil
		}
	case c.kind == data.KindFloat64 && whole:
		return data.Float64(float64(v.Int())), nil
	case c.kind == data.KindFloat64:
		if f := v.Float(); !math.IsInf(f, 0) {
			return data.Float64(f), nil
		}
	case c.kind == data.KindDecimal && whole:
		return data.NewDecimal(v.Int(), 0).Value(), nil
	case c.kind == data.KindDecimal:
		d, err := data.ParseDecimal(v.Text()) // it keeps its own scale, as in Java
		return d.Value(), err
	default:
		return data.Value{}, c.mismatch(data.KindNumber)
	}
	return data.Value{}, fmt.Errorf("a number that %s cannot hold", c.schema)
}

// exactInteger reads a whole number in another spelling, such as 1.0 or 1e3.
func exactInteger(number data.Value) (n int64, exact bool) {
	if size := math.Abs(number.Float()); size > math.MaxInt64 {
		return 0, false // before any arithmetic on a huge exponent
	}
	d, err := data.ParseDecimal(number.Text())
	d, exact = d.Rescale(0)
	n, fits := d.Small()
	return n, err == nil && exact && fits
}

func (c *Codec) fromInteger(n int64) (v data.Value, fits bool) {
	switch {
	case c.kind == data.KindInt32:
		return data.Int32(int32(n)), n == int64(int32(n))
	case c.logical == data.LogicalTimestamp:
		return data.Instant(n), true
	case c.logical == data.LogicalDate:
		return data.Instant(n * data.MillisPerDay), n == int64(int32(n))
	case c.logical == data.LogicalTime:
		return data.Instant(n), isTimeOfDay(n)
	case c.kind == data.KindInt16:
		return data.Int16(int16(n)), n == int64(int16(n))
	case c.kind == data.KindInt8:
		return data.Int8(int8(n)), n == int64(int8(n))
	default:
		return data.Int64(n), true
	}
}

func (c *Codec) fromString(v data.Value, slab *data.Slab) (data.Value, error) {
	switch text := v.Text(); {
	case c.kind == data.KindBytes:
		b, err := decodeBase64(slab.Bytes(base64.StdEncoding.DecodedLen(len(text)))[:0], v)
		return data.Bytes(b), err
	case c.kind == data.KindDecimal:
		var buf [24]byte
		b, err := decodeBase64(buf[:0], v)
		if err == nil && (len(b) == 0 || len(b) > data.MaxDecimalDigits/2) {
			err = fmt.Errorf("a Decimal of %d bytes, where 1 to %d are allowed", len(b), data.MaxDecimalDigits/2)
		}
		return data.DecimalFromUnscaled(b, c.schema.Scale()).Value(), err
	case c.kind.IsFloat() && (text == "NaN" || text == "Infinity" || text == "-Infinity"):
		f, err := strconv.ParseFloat(text, 64)
		if c.kind == data.KindFloat32 {
			return data.Float32(float32(f)), err
		}
		return data.Float64(f), err
	default:
		return data.Value{}, c.mismatch(data.KindString)
	}
}

func decodeBase64(dst []byte, text data.Value) ([]byte, error) {
	dst, err := base64.StdEncoding.AppendDecode(dst, text.Bytes())
	if err != nil {
		return nil, errNotBase64
	}
	return dst, nil
}
