package pgvalue

import (
	"bytes"
	"errors"
	"math"
	"math/big"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
)

// headerBytes is what the modifiers of numeric and the character types add to their numbers.
const headerBytes = 4

// numericSize returns the precision and scale of a modifier. The scale has eleven bits and a sign.
func numericSize(modifier int) (precision, scale int) {
	modifier -= headerBytes
	return modifier >> 16 & 0xffff, (modifier&0x7ff ^ 0x400) - 0x400
}

func (o *Options) numeric(modifier int) Codec {
	form, trim := o.VariableDecimal(), o.DecimalMode == relational.DecimalPrecise
	if modifier >= headerBytes {
		form, trim = o.Decimal(numericSize(modifier)), false
	}
	return Codec{Spec: form.Spec, zero: "0", Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		if n := len(text); n > 0 && text[n-1] > '9' {
			return o.special(text)
		}
		if trim && bytes.IndexByte(text, '.') >= 0 {
			text = bytes.TrimRight(text, "0")
		}
		d, err := data.ParseDecimal(textOf(text))
		if err != nil {
			return data.Value{}, err
		}
		return form.Value(d, slab)
	}}
}

func (o *Options) special(text []byte) (data.Value, error) {
	name, f := "NAN", math.NaN()
	switch string(text) {
	case "NaN":
	case "Infinity":
		name, f = "POSITIVE_INFINITY", math.Inf(1)
	case "-Infinity":
		name, f = "NEGATIVE_INFINITY", math.Inf(-1)
	default:
		return data.Value{}, errMalformed
	}
	switch o.DecimalMode {
	case relational.DecimalString:
		return data.String(name), nil
	case relational.DecimalDouble:
		return data.Float64(f), nil
	default:
		return data.Value{}, errors.New("a Decimal cannot hold NaN or an infinity: set decimal.handling.mode to string or double")
	}
}

func (o *Options) money() Codec {
	form, scale := o.VariableDecimal(), int32(o.MoneyScale)
	if digits := int32(o.MoneyDigits); o.DecimalMode == relational.DecimalPrecise {
		form = relational.Form[data.Decimal]{Spec: data.DecimalSpec(digits), Value: func(d data.Decimal, _ *data.Slab) (data.Value, error) {
			return roundHalfUp(d, digits).Value(), nil
		}}
	}
	// Symbols and separators vary with lc_monetary. The digits alone are the amount in the currency's smallest unit.
	return Codec{Spec: form.Spec, zero: "0", Decode: through(form, func(text []byte, _ *data.Slab) (data.Decimal, error) {
		var n int64
		for _, c := range text {
			if isDigit(c) {
				n = n*10 + int64(c-'0')
			}
		}
		if bytes.ContainsAny(text, "-(") {
			n = -n
		}
		return data.NewDecimal(n, scale), nil
	})}
}

func roundHalfUp(d data.Decimal, scale int32) data.Decimal {
	if rescaled, exact := d.Rescale(scale); exact {
		return rescaled
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(d.Scale()-scale)), nil)
	n := new(big.Int).Quo(unit, big.NewInt(2*int64(d.Unscaled().Sign())))
	return data.NewBigDecimal(n.Quo(n.Add(n, d.Unscaled()), unit), scale)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
