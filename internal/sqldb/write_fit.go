package sqldb

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// Fit turns a value that is not null into the one that its column will hold, or
// says why the column cannot hold it unchanged. The error does not show the
// value. A Fit is for one goroutine.
type Fit func(v data.Value) (data.Value, error)

// Then returns a Fit that passes the result of fit to next.
func (fit Fit) Then(next Fit) Fit {
	return func(v data.Value) (data.Value, error) {
		v, err := fit(v)
		if err != nil {
			return v, err
		}
		return next(v)
	}
}

// UndeclaredScale is the scale that JDBC sources give to a number that declares none.
const UndeclaredScale = undeclaredScale

// Reasons why a value does not fit.
var (
	ErrRange   = errors.New("the value is outside the column's range; widen the column")
	ErrRounded = errors.New("the value would be rounded; give the column more precision")
	ErrTooLong = errors.New("the value is longer than the column; widen the column")

	errNotNumber = errors.New("the text is not a number")
)

// Mismatch says that a column holds no value of v's kind.
func Mismatch(v data.Value) error {
	return fmt.Errorf("the column holds no %s values; change its type, or convert the field with a transform", v.Kind())
}

// FitBool gives a boolean.
func FitBool(v data.Value) (data.Value, error) {
	switch v.Kind() {
	case data.KindBool:
		return v, nil
	case data.KindString:
		b, err := strconv.ParseBool(v.Text())
		if err != nil {
			return v, errors.New("the text is neither true nor false")
		}
		return data.Bool(b), nil
	default:
		v, err := fitInt(v, 0, 1)
		return data.Bool(v.Int() == 1), err
	}
}

// FitInt gives an integer within bounds.
func FitInt(lowest, highest int64) Fit {
	return func(v data.Value) (data.Value, error) { return fitInt(v, lowest, highest) }
}

func fitInt(v data.Value, lowest, highest int64) (data.Value, error) {
	n := v.Int()
	switch kind, f := v.Kind(), v.Float(); {
	case kind.IsInt():
	case (kind == data.KindFloat32 || kind == data.KindFloat64) && f == math.Trunc(f) && f >= -1<<63 && f < 1<<63:
		n = int64(f) // all its digits, where printing gives only enough to tell it from its neighbours
	default:
		number, err := FitNumber(v)
		if err != nil {
			return v, err
		}
		high, low := DigitSpan(number.Decimal())
		if number.Kind() != data.KindDecimal || high > 19 {
			return v, ErrRange
		}
		if low < 0 {
			return v, ErrRounded
		}
		whole, _ := number.Decimal().Rescale(0)
		var small bool
		if n, small = whole.Small(); !small {
			return v, ErrRange
		}
	}
	if n < lowest || n > highest {
		return v, ErrRange
	}
	return data.Int64(n), nil
}

// FitNumber gives a decimal, or a float for NaN and the infinities.
func FitNumber(v data.Value) (data.Value, error) {
	var text string
	switch kind := v.Kind(); {
	case kind == data.KindDecimal:
		return v, nil
	case kind.IsInt():
		return data.NewDecimal(v.Int(), 0).Value(), nil
	case kind == data.KindBool && v.Bool():
		return data.NewDecimal(1, 0).Value(), nil
	case kind == data.KindBool:
		return data.NewDecimal(0, 0).Value(), nil
	case kind == data.KindString || kind == data.KindNumber:
		text = v.Text()
	case kind.IsFloat():
		text = string(appendFloat(make([]byte, 0, 32), v))
	default:
		return v, Mismatch(v)
	}
	switch text {
	case "NaN":
		return data.Float64(math.NaN()), nil
	case "Infinity":
		return data.Float64(math.Inf(1)), nil
	case "-Infinity":
		return data.Float64(math.Inf(-1)), nil
	}
	d, err := data.ParseDecimal(text)
	if err != nil {
		return v, errNotNumber
	}
	return d.Value(), nil
}

// FitDecimal is FitNumber for a column with that many digits before and after the point.
func FitDecimal(before, after int) Fit {
	return Fit(FitNumber).Then(func(v data.Value) (data.Value, error) {
		switch high, low := DigitSpan(v.Decimal()); {
		case high == low:
		case high > before:
			return v, ErrRange
		case low < -after:
			return v, ErrRounded
		}
		return v, nil
	})
}

// AppendDigits appends the digits of d's unscaled part, without the sign.
func AppendDigits(dst []byte, d data.Decimal) (digits []byte, negative bool) {
	if n, small := d.Small(); small {
		return strconv.AppendUint(dst, uint64(max(n, -n)), 10), n < 0 // the lowest int64 is its own negation, and converts rightly
	}
	digits, negative = bytes.CutPrefix(d.Unscaled().Append(nil, 10), []byte("-"))
	return append(dst, digits...), negative
}

// DigitSpan says where d's significant digits lie: d is below 10^high and a multiple of 10^low. Both are 0 for zero.
func DigitSpan(d data.Decimal) (high, low int) {
	digits, _ := AppendDigits(make([]byte, 0, 20), d)
	significant := len(bytes.TrimRight(digits, "0"))
	if significant == 0 {
		return 0, 0
	}
	high = len(digits) - int(d.Scale())
	return high, high - significant
}

// AppendCanonical appends text that is the same just for decimals that are the same number.
func AppendCanonical(dst []byte, d data.Decimal) []byte {
	start := len(dst)
	dst, negative := AppendDigits(dst, d)
	high := len(dst) - start - int(d.Scale())
	if dst = dst[:start+len(bytes.TrimRight(dst[start:], "0"))]; len(dst) == start {
		return append(dst, ';')
	}
	if negative {
		dst = append(dst, '-')
	}
	return append(strconv.AppendInt(append(dst, 'e'), int64(high), 10), ';')
}

// FitFloat gives a float of 32 or 64 bits. An integer fits if the float is that very
// number, and a fraction also if the float prints as it, as 0.1 does.
func FitFloat(width int) Fit {
	mantissa, sureDigits := map[int]int{32: 24, 64: 53}[width], map[int]int{32: 6, 64: 15}[width]
	const sureExponent = 37 // within which a float of either width has all its digits
	var given, held []byte
	return func(v data.Value) (data.Value, error) {
		if kind := v.Kind(); kind == data.KindFloat32 || kind == data.KindFloat64 && (width == 64 || float64(float32(v.Float())) == v.Float()) {
			return v, nil
		}
		if v.Kind().IsInt() {
			size := uint64(max(v.Int(), -v.Int()))
			if bits.Len64(size)-bits.TrailingZeros64(size) > mantissa {
				return v, ErrRounded
			}
			return data.Float64(float64(v.Int())), nil
		}
		number, err := FitNumber(v)
		if err != nil || number.Kind() != data.KindDecimal {
			return number, err
		}
		given = number.Decimal().AppendString(given[:0])
		f, err := strconv.ParseFloat(string(given), width)
		if err != nil {
			return v, ErrRange
		}
		if high, low := DigitSpan(number.Decimal()); high-low <= sureDigits && low >= -sureExponent {
			return data.Float64(f), nil
		}
		printed, _ := data.ParseDecimal(string(strconv.AppendFloat(held[:0], f, 'e', -1, width))) // f is finite
		given, held = AppendCanonical(given[:0], number.Decimal()), AppendCanonical(held[:0], printed)
		if !bytes.Equal(given, held) {
			return v, ErrRounded
		}
		return data.Float64(f), nil
	}
}

// FitFinite refuses NaN and the infinities.
func FitFinite(v data.Value) (data.Value, error) {
	if v.Kind().IsFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
		return v, errors.New("NaN and infinity are outside the column's range; make it a text column")
	}
	return v, nil
}

// FitBytes gives bytes.
func FitBytes(v data.Value) (data.Value, error) {
	if v.Kind() != data.KindBytes {
		return v, Mismatch(v)
	}
	return v, nil
}

// FitText gives a string: a number or boolean as it is usually written, and a
// date or time as the clock shows it, in the form 2006-01-02 15:04:05.000.
func FitText(f Input, clock WriteClock) Fit {
	var slab data.Slab
	var text []byte
	temporal := f.IsTemporal()
	return func(v data.Value) (data.Value, error) {
		switch kind := v.Kind(); {
		case temporal:
			m, err := clock.MomentOf(f, v)
			if err != nil {
				return v, err
			}
			text = m.AppendText(text[:0], m.Logical)
		case kind == data.KindString || kind == data.KindNumber:
			return v, nil
		case kind == data.KindBool:
			return data.String(strconv.FormatBool(v.Bool())), nil
		case kind.IsInt():
			text = strconv.AppendInt(text[:0], v.Int(), 10)
		case kind.IsFloat():
			text = appendFloat(text[:0], v)
		case kind == data.KindDecimal:
			text = v.Decimal().AppendPlain(text[:0])
		default:
			return v, Mismatch(v)
		}
		return data.StringOf(slab.Copy(text)), nil
	}
}

// appendFloat writes the fewest digits that read back as v.
func appendFloat(dst []byte, v data.Value) []byte {
	f, width, format := v.Float(), 64, byte('f')
	if v.Kind() == data.KindFloat32 {
		width = 32
	}
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || size != 0 && size < 1e-7:
		format = 'e'
	}
	return strconv.AppendFloat(dst, f, format, -1, width)
}

// FractionDigits returns the most significant digits that follow any point in text.
func FractionDigits(text string) (most int) {
	for {
		_, rest, found := strings.Cut(text, ".")
		if !found {
			return most
		}
		text = strings.TrimLeft(rest, "0123456789")
		most = max(most, len(strings.TrimRight(rest[:len(rest)-len(text)], "0")))
	}
}
