package transform

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// convert casts as Java's narrowing conversions do: integers wrap, and floats saturate.
func (t *castTarget) convert(schema *data.Schema, v data.Value, slab *data.Slab) (data.Value, error) {
	target, kind := t.to, v.Kind()
	switch {
	case kind >= data.KindArray, kind == data.KindBytes && target != data.TypeString:
		return v, fmt.Errorf("%s cannot be cast to %s", kind, target)
	case schema == nil && (kind == data.KindDecimal || kind == data.KindInstant):
		return v, fmt.Errorf("%s cannot be cast without a schema", kind)
	case target == data.TypeString:
		return t.text(schema, v, slab), nil
	case kind == data.KindString:
		return castFromString(v.Text(), target)
	case kind == data.KindBool && v.Bool():
		v = data.Int8(1)
	case kind == data.KindInstant && schema.Logical() == data.LogicalDate:
		v = data.Int64(v.Int() / data.MillisPerDay)
	}
	return castNumber(v, target), nil
}

func castNumber(v data.Value, target data.Type) data.Value {
	switch target {
	case data.TypeInt8:
		return data.Int8(int8(integerOf(v, math.MaxInt32)))
	case data.TypeInt16:
		return data.Int16(int16(integerOf(v, math.MaxInt32)))
	case data.TypeInt32:
		return data.Int32(int32(integerOf(v, math.MaxInt32)))
	case data.TypeInt64:
		return data.Int64(integerOf(v, math.MaxInt64))
	case data.TypeFloat32:
		return data.Float32(floatOf[float32](v, 32))
	case data.TypeFloat64:
		return data.Float64(floatOf[float64](v, 64))
	default:
		return data.Bool(integerOf(v, math.MaxInt64) != 0)
	}
}

// integerOf drops the fraction of a number. A float stops at the limit, and a decimal keeps its low 64 bits.
func integerOf(v data.Value, limit int64) int64 {
	if v.Kind() == data.KindDecimal {
		return wholePart(v.Decimal())
	}
	if !v.Kind().IsFloat() {
		return v.Int()
	}
	switch f := v.Float(); {
	case math.IsNaN(f):
		return 0
	case f >= float64(limit):
		return limit
	case f <= float64(-limit-1):
		return -limit - 1
	default:
		return int64(f)
	}
}

func wholePart(d data.Decimal) int64 {
	n, small := d.Small()
	if !small {
		power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(d.Scale(), 0))), nil)
		whole := power.Quo(d.Unscaled(), power)
		n = int64(whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
	}
	for scale := d.Scale(); small && scale > 0 && n != 0; scale-- {
		n /= 10
	}
	for scale := d.Scale(); scale < 0 && n != 0; scale++ {
		n *= 10
	}
	return n
}

// floatOf rounds once, straight to the width that is wanted.
func floatOf[F float32 | float64](v data.Value, bits int) F {
	switch {
	case v.Kind() == data.KindDecimal:
		var buf [32]byte
		f, _ := strconv.ParseFloat(string(v.Decimal().AppendString(buf[:0])), bits) // out of range gives an infinity
		return F(f)
	case v.Kind().IsFloat():
		return F(v.Float())
	default:
		return F(v.Int())
	}
}

func castFromString(text string, target data.Type) (data.Value, error) {
	var v data.Value
	var err error
	switch target {
	case data.TypeBoolean:
		return data.Bool(strings.EqualFold(text, "true")), nil
	case data.TypeFloat32, data.TypeFloat64:
		var f float64
		f, err = parseFloat(text, 32<<(target-data.TypeFloat32))
		v = data.Float64(f)
	default:
		var n int64
		n, err = strconv.ParseInt(text, 10, 8<<(target-data.TypeInt8))
		v = data.Int64(n)
	}
	if err != nil {
		return v, fmt.Errorf("the text is no number that fits %s", target)
	}
	return castNumber(v, target), nil
}

// parseFloat reads what Java's Double.parseDouble does.
func parseFloat(text string, bits int) (float64, error) {
	text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' })
	unsigned := text
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		unsigned = text[1:]
	}
	switch {
	case unsigned == "NaN":
		return math.NaN(), nil
	case unsigned == "Infinity":
	case text == "" || strings.ContainsAny(text, "nN_"): // Go's other spellings of those, and its digit groups
		return 0, strconv.ErrSyntax
	case strings.IndexByte("fFdD", text[len(text)-1]) >= 0:
		text = text[:len(text)-1]
	}
	f, err := strconv.ParseFloat(text, bits)
	if errors.Is(err, strconv.ErrRange) {
		return f, nil
	}
	return f, err
}

// text writes an instant in the form of its logical type, and a Timestamp at midnight as a date.
// Java goes by the value alone, and so loses the date of anything before 1970-01-02.
func (t *castTarget) text(schema *data.Schema, v data.Value, slab *data.Slab) data.Value {
	switch {
	case v.Kind() == data.KindString:
		return v
	case v.Kind() != data.KindInstant:
		t.scratch = java.AppendText(t.scratch[:0], schema, v)
	case schema.Logical() == data.LogicalTime:
		t.scratch = t.time.Append(t.scratch[:0], v.Int())
	case v.Int()%data.MillisPerDay == 0:
		t.scratch = t.date.Append(t.scratch[:0], v.Int())
	default:
		t.scratch = t.timestamp.Append(t.scratch[:0], v.Int())
	}
	return data.StringOf(slab.Copy(t.scratch))
}
