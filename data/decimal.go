package data

import (
	"errors"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// MaxDecimalDigits bounds the digits and the scale of a decimal that is read from
// text. PostgreSQL's widest numeric fits.
const MaxDecimalDigits = 150_000

// Decimal is an exact number, unscaled × 10^-scale, like java.math.BigDecimal.
// One whose unscaled part fits an int64 needs no allocation.
type Decimal struct {
	big   *big.Int // nil if small holds it
	small int64
	scale int32
}

// NewDecimal returns unscaled × 10^-scale.
func NewDecimal(unscaled int64, scale int32) Decimal { return Decimal{small: unscaled, scale: scale} }

// NewBigDecimal returns unscaled × 10^-scale, and keeps unscaled.
func NewBigDecimal(unscaled *big.Int, scale int32) Decimal {
	if unscaled.IsInt64() {
		return NewDecimal(unscaled.Int64(), scale)
	}
	return Decimal{big: unscaled, scale: scale}
}

// DecimalFromUnscaled reads Connect's wire form: big-endian two's complement. No bytes mean zero.
func DecimalFromUnscaled(b []byte, scale int32) Decimal {
	negative := len(b) > 0 && b[0] >= 0x80
	if len(b) <= 8 {
		var n int64
		if negative {
			n = -1
		}
		for _, c := range b {
			n = n<<8 | int64(c)
		}
		return NewDecimal(n, scale)
	}
	n := new(big.Int).SetBytes(b)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return NewBigDecimal(n, scale)
}

var (
	errNotDecimal  = errors.New("not a decimal number")
	errDecimalSize = errors.New("a decimal number has more than " + strconv.Itoa(MaxDecimalDigits) + " digits")
)

// ParseDecimal reads digits with an optional sign, point and exponent, keeping their scale.
func ParseDecimal(s string) (Decimal, error) {
	var exponent int64
	if e := strings.IndexAny(s, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(s[e+1:], 10, 32); err != nil {
			return Decimal{}, errNotDecimal
		}
		s = s[:e]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	scale := int64(len(fraction)) - exponent
	if len(s) > MaxDecimalDigits || max(scale, -scale) > MaxDecimalDigits {
		return Decimal{}, errDecimalSize
	}
	if strings.ContainsAny(fraction, "+-") {
		return Decimal{}, errNotDecimal
	}
	if n, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
		return NewDecimal(n, int32(scale)), nil
	}
	n, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return Decimal{}, errNotDecimal
	}
	return NewBigDecimal(n, int32(scale)), nil
}

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int32 { return d.scale }

// Small returns the unscaled part if it fits an int64.
func (d Decimal) Small() (unscaled int64, fits bool) { return d.small, d.big == nil }

// Unscaled returns the unscaled part, which the caller must not change.
func (d Decimal) Unscaled() *big.Int {
	if d.big != nil {
		return d.big
	}
	return big.NewInt(d.small)
}

// Rescale returns the same number at another scale, or false if that would round it.
func (d Decimal) Rescale(scale int32) (Decimal, bool) {
	by := int64(scale) - int64(d.scale)
	if by == 0 || d.big == nil && d.small == 0 {
		d.scale = scale
		return d, true
	}
	// A number has fewer trailing zeros than bits, so a huge divisor need not be computed.
	if by > 2*MaxDecimalDigits || -by > int64(d.Unscaled().BitLen()) {
		return Decimal{}, false
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(by, -by)), nil)
	if by > 0 {
		return NewBigDecimal(power.Mul(power, d.Unscaled()), scale), true
	}
	quotient, remainder := new(big.Int).QuoRem(d.Unscaled(), power, new(big.Int))
	return NewBigDecimal(quotient, scale), remainder.Sign() == 0
}

// AppendUnscaled appends Connect's wire form: the fewest bytes of big-endian two's complement.
func (d Decimal) AppendUnscaled(dst []byte) []byte {
	if d.big == nil {
		for i := bits.Len64(uint64(d.small^d.small>>63)) / 8; i >= 0; i-- {
			dst = append(dst, byte(d.small>>(8*i)))
		}
		return dst
	}
	n, flip := d.big, byte(0)
	if n.Sign() < 0 {
		n, flip = new(big.Int).Not(n), 0xff
	}
	for _, c := range n.FillBytes(make([]byte, n.BitLen()/8+1)) {
		dst = append(dst, c^flip)
	}
	return dst
}

// AppendPlain appends d without an exponent, like BigDecimal.toPlainString.
func (d Decimal) AppendPlain(dst []byte) []byte {
	var buf [20]byte
	dst, digits := d.signAndDigits(dst, buf[:0])
	switch point := len(digits) - int(d.scale); {
	case d.scale <= 0 && digits[0] == '0':
		return append(dst, '0')
	case d.scale <= 0:
		return appendZeros(append(dst, digits...), -int(d.scale))
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -point), digits...)
	}
}

// AppendString appends d like BigDecimal.toString: with an exponent if the scale
// is negative or the number is below 1E-6.
func (d Decimal) AppendString(dst []byte) []byte {
	var buf [20]byte
	signed, digits := d.signAndDigits(dst, buf[:0])
	exponent := int64(len(digits)) - 1 - int64(d.scale)
	if d.scale >= 0 && exponent >= -6 {
		return d.AppendPlain(dst)
	}
	dst = signed
	dst = append(dst, digits[0])
	if len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	dst = append(dst, 'E')
	if exponent > 0 {
		dst = append(dst, '+')
	}
	return strconv.AppendInt(dst, exponent, 10)
}

// String is AppendString as a string.
func (d Decimal) String() string { return string(d.AppendString(nil)) }

// Float returns the nearest float64.
func (d Decimal) Float() float64 { return nearestFloat(d.String()) }

func (d Decimal) signAndDigits(dst, scratch []byte) (signed, digits []byte) {
	if d.big != nil {
		digits = d.big.Append(nil, 10)
	} else {
		digits = strconv.AppendInt(scratch, d.small, 10)
	}
	if digits[0] == '-' {
		return append(dst, '-'), digits[1:]
	}
	return dst, digits
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}
