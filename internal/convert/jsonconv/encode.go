package jsonconv

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

var (
	errDateHasTime = errors.New("a Date is not a midnight in UTC within 32 bits of days")
	errTimeHasDate = errors.New("a Time is not within one day")
	errNullName    = errors.New("a map has a null key, which a JSON object cannot hold")
	errNoNames     = errors.New("a struct without a schema has no field names to write")
)

// Append appends v as JSON. Maps are written in the order that they have.
// After an error the result is of no use.
func (c *Codec) Append(dst []byte, v data.Value) ([]byte, error) {
	if v.Kind() != c.kind && c.schema != nil {
		switch {
		case v.IsNull() && !c.forNull.IsNull():
			v = c.forNull
		case !v.IsNull() || !c.optional:
			return dst, c.mismatch(v.Kind())
		}
	}
	switch v.Kind() {
	case data.KindNull:
		return append(dst, "null"...), nil
	case data.KindBool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case data.KindInt8, data.KindInt16, data.KindInt32, data.KindInt64:
		return strconv.AppendInt(dst, v.Int(), 10), nil
	case data.KindFloat32, data.KindFloat64:
		return appendFloat(dst, v), nil
	case data.KindNumber:
		return append(dst, v.Bytes()...), nil
	case data.KindString:
		return appendString(dst, v.Bytes())
	case data.KindBytes:
		return appendBase64(dst, v.Bytes()), nil
	case data.KindDecimal:
		return c.appendDecimal(dst, v.Decimal())
	case data.KindInstant:
		return c.appendInstant(dst, v.Int())
	case data.KindStruct:
		return c.appendStruct(dst, v.Items())
	}
	switch raw := v.RawJSON(); {
	case raw != nil && c.schema == nil:
		return appendRaw(dst, raw), nil
	case v.Kind() == data.KindArray:
		return c.appendArray(dst, v.Items())
	default:
		return c.appendMap(dst, v.Items())
	}
}

func appendFloat(dst []byte, v data.Value) []byte {
	switch f := v.Float(); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(java.AppendDouble(append(dst, '"'), f), '"')
	case v.Kind() == data.KindFloat32:
		return java.AppendFloat(dst, float32(f))
	default:
		return java.AppendDouble(dst, f)
	}
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

func (c *Codec) appendDecimal(dst []byte, d data.Decimal) ([]byte, error) {
	if c.numeric || c.schema == nil {
		return d.AppendString(dst), nil
	}
	scaled, exact := d.Rescale(c.schema.Scale())
	if !exact {
		return dst, fmt.Errorf("a decimal of scale %d does not fit its schema's scale of %d", d.Scale(), c.schema.Scale())
	}
	var buf [32]byte
	return appendBase64(dst, scaled.AppendUnscaled(buf[:0])), nil
}

func (c *Codec) appendInstant(dst []byte, millis int64) ([]byte, error) {
	n := millis
	switch c.logical {
	case data.LogicalDate:
		if n = int64(int32(millis / data.MillisPerDay)); n*data.MillisPerDay != millis {
			return dst, errDateHasTime
		}
	case data.LogicalTime:
		if !isTimeOfDay(millis) {
			return dst, errTimeHasDate
		}
	}
	return strconv.AppendInt(dst, n, 10), nil
}

// isTimeOfDay allows 24:00, as Java does.
func isTimeOfDay(millis int64) bool { return millis >= 0 && millis <= data.MillisPerDay }

func (c *Codec) appendStruct(dst []byte, values []data.Value) (_ []byte, err error) {
	if c.schema == nil {
		return dst, errNoNames
	}
	if len(values) != len(c.fields) {
		return dst, fmt.Errorf("a struct of %d fields where %s has %d", len(values), c.schema, len(c.fields))
	}
	dst = append(dst, '{')
	for i := range values {
		f := &c.fields[i]
		if dst, err = f.Append(append(dst, f.label...), values[i]); err != nil {
			return dst, c.inField(i, err)
		}
		dst = append(dst, ',')
	}
	return closeList(dst, '}'), nil
}

func (c *Codec) appendArray(dst []byte, items []data.Value) (_ []byte, err error) {
	elem := c
	if c.schema != nil {
		elem = c.elem
	}
	dst = append(dst, '[')
	for _, item := range items {
		if dst, err = elem.Append(dst, item); err != nil {
			return dst, err
		}
		dst = append(dst, ',')
	}
	return closeList(dst, ']'), nil
}

func (c *Codec) appendMap(dst []byte, pairs []data.Value) (_ []byte, err error) {
	key, elem, named := c, c, true
	if c.schema != nil {
		key, elem, named = c.key, c.elem, c.hasNames()
	} else {
		for i := 0; i < len(pairs) && named; i += 2 {
			named = pairs[i].Kind() == data.KindString
		}
	}
	opener, before, between, after, closer := byte('['), "[", byte(','), "],", byte(']')
	if named {
		opener, before, between, after, closer = '{', "", ':', ",", '}'
	}
	dst = append(dst, opener)
	for i := 0; i+1 < len(pairs); i += 2 {
		if named && pairs[i].IsNull() && key.forNull.IsNull() {
			return dst, errNullName
		}
		if dst, err = key.Append(append(dst, before...), pairs[i]); err != nil {
			return dst, fmt.Errorf("map key: %w", err)
		}
		if dst, err = elem.Append(append(dst, between), pairs[i+1]); err != nil {
			return dst, err
		}
		dst = append(dst, after...)
	}
	return closeList(dst, closer), nil
}

// closeList ends a list whose every item is followed by a comma.
func closeList(dst []byte, closer byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, closer)
}
