package sqlvalue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// whole is an integer that is held in an int64 for as long as it fits one. All decimal arithmetic is built on it.
type whole struct {
	small int64
	big   *big.Int // nil if small holds it
}

func wholeOf(n *big.Int) whole {
	if n.IsInt64() {
		return whole{small: n.Int64()}
	}
	return whole{big: n}
}

func unscaled(d data.Decimal) whole {
	if small, fits := d.Small(); fits {
		return whole{small: small}
	}
	return whole{big: d.Unscaled()}
}

func (w whole) toBig() *big.Int {
	if w.big != nil {
		return w.big
	}
	return big.NewInt(w.small)
}

func (w whole) at(scale int32) data.Decimal {
	if w.big != nil {
		return data.NewBigDecimal(w.big, scale)
	}
	return data.NewDecimal(w.small, scale)
}

func (w whole) sign() int {
	if w.big != nil {
		return w.big.Sign()
	}
	return cmp.Compare(w.small, 0)
}

func (w whole) compare(v whole) int {
	if w.big == nil && v.big == nil {
		return cmp.Compare(w.small, v.small)
	}
	return w.toBig().Cmp(v.toBig())
}

func (w whole) add(v whole) whole {
	if sum := w.small + v.small; w.big == nil && v.big == nil && (sum > w.small) == (v.small > 0) {
		return whole{small: sum}
	}
	return wholeOf(new(big.Int).Add(w.toBig(), v.toBig()))
}

func (w whole) mul(v whole) whole {
	high, low := bits.Mul64(uint64(max(w.small, -w.small)), uint64(max(v.small, -v.small)))
	if w.big == nil && v.big == nil && high == 0 && low <= math.MaxInt64 {
		return whole{small: w.small * v.small}
	}
	return wholeOf(new(big.Int).Mul(w.toBig(), v.toBig()))
}

func (w whole) abs() whole { return w.mul(whole{small: int64(w.sign())}) }

// divide rounds toward zero. The divisor is not zero.
func (w whole) divide(v whole) (quotient, remainder whole) {
	if w.big == nil && v.big == nil && w.small != math.MinInt64 {
		return whole{small: w.small / v.small}, whole{small: w.small % v.small}
	}
	q, r := new(big.Int).QuoRem(w.toBig(), v.toBig(), new(big.Int))
	return wholeOf(q), wholeOf(r)
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func powerOfTen(n int32) whole {
	if int(n) < len(powersOfTen) {
		return whole{small: powersOfTen[n]}
	}
	return whole{big: new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)}
}

// digits returns the number of decimal digits in w, which is none for zero.
func (w whole) digits() int {
	if w.big != nil || w.small == math.MinInt64 {
		return len(w.abs().big.String())
	}
	size := max(w.small, -w.small)
	n := bits.Len64(uint64(size)) * 1233 >> 12 // at most one short, as 1233/4096 is near log10(2)
	if size >= powersOfTen[n] {
		n++
	}
	return n
}

// aligned returns the unscaled parts of a and b at the greater of their scales.
func aligned(a, b data.Decimal) (x, y whole, scale int32) {
	scale = max(a.Scale(), b.Scale())
	return unscaled(a).mul(powerOfTen(scale - a.Scale())), unscaled(b).mul(powerOfTen(scale - b.Scale())), scale
}

// Rounding says what becomes of the digits that a scale has no room for.
type Rounding uint8

// The roundings.
const (
	Down        Rounding = iota // toward zero
	Floor                       // toward negative infinity
	Ceiling                     // toward positive infinity
	HalfUp                      // to the nearest, and a half away from zero
	HalfCeiling                 // to the nearest, and a half toward positive infinity
)

// Rescale returns d at a scale, and whether that is the same number.
func Rescale(d data.Decimal, scale int32, rounding Rounding) (_ data.Decimal, exact bool) {
	n := unscaled(d)
	if scale >= d.Scale() {
		return n.mul(powerOfTen(scale - d.Scale())).at(scale), true
	}
	// Dropping more digits than there are rounds the same as dropping one more than there are.
	unit := powerOfTen(int32(min(int64(d.Scale())-int64(scale), int64(n.digits())+1)))
	quotient, remainder := n.divide(unit)
	sign := remainder.sign()
	half := remainder.mul(whole{small: 2 * int64(sign)}).compare(unit)
	if rounding == Floor && sign < 0 || rounding == Ceiling && sign > 0 ||
		rounding >= HalfUp && (half > 0 || half == 0 && (rounding == HalfUp || sign > 0)) {
		quotient = quotient.add(whole{small: int64(sign)})
	}
	return quotient.at(scale), sign == 0
}

// Sign returns -1, 0 or 1.
func Sign(d data.Decimal) int { return unscaled(d).sign() }

// Negate returns -d.
func Negate(d data.Decimal) data.Decimal { return unscaled(d).mul(whole{small: -1}).at(d.Scale()) }

// CompareDecimals orders decimals by value, whatever their scales.
func CompareDecimals(a, b data.Decimal) int {
	x, y, _ := aligned(a, b)
	return x.compare(y)
}

// Add returns a+b at the greater of their scales.
func Add(a, b data.Decimal) data.Decimal {
	x, y, scale := aligned(a, b)
	return x.add(y).at(scale)
}

// Multiply returns a×b at the sum of their scales.
func Multiply(a, b data.Decimal) data.Decimal {
	return unscaled(a).mul(unscaled(b)).at(a.Scale() + b.Scale())
}

// ErrDivisionByZero is the failure of / and % on integers and decimals.
var ErrDivisionByZero = errors.New("division by zero")

var errInexactQuotient = errors.New("a DECIMAL quotient is never rounded, and this one has more digits than its type: cast an operand to DOUBLE")

// Divide returns a/b at a scale, or an error if it would have to be rounded.
func Divide(a, b data.Decimal, scale int32) (data.Decimal, error) {
	x, y, _ := aligned(a, b)
	if y.sign() == 0 {
		return data.Decimal{}, ErrDivisionByZero
	}
	quotient, remainder := x.mul(powerOfTen(scale)).divide(y)
	if remainder.sign() != 0 {
		return data.Decimal{}, errInexactQuotient
	}
	return quotient.at(scale), nil
}

// Remainder returns a%b, with the sign of a, at the greater of their scales.
func Remainder(a, b data.Decimal) (data.Decimal, error) {
	x, y, scale := aligned(a, b)
	if y.sign() == 0 {
		return data.Decimal{}, ErrDivisionByZero
	}
	_, remainder := x.divide(y)
	return remainder.at(scale), nil
}

// FitDecimal returns d at the scale of a DECIMAL type, or an error if it has too many digits on either side of the point.
func FitDecimal(d data.Decimal, t *sqltype.Type) (data.Decimal, error) { return fit(d, t, false) }

func fit(d data.Decimal, t *sqltype.Type, rounds bool) (data.Decimal, error) {
	// The first test spares a number such as 1E100000 from being written out.
	if n := unscaled(d).digits(); n == 0 || n-int(d.Scale()) <= t.Precision-t.Scale {
		fitted, exact := Rescale(d, int32(t.Scale), HalfUp)
		if !exact && !rounds {
			return d, fmt.Errorf("the number has more digits after the point than %s holds", t)
		}
		if unscaled(fitted).digits() <= t.Precision {
			return fitted, nil
		}
	}
	return d, fmt.Errorf("the number is too large for %s", t)
}

// DecimalType returns the type of a literal with d's digits.
func DecimalType(d data.Decimal) *sqltype.Type {
	scale := max(int(d.Scale()), 0)
	return sqltype.DecimalOf(max(unscaled(d).digits()-int(d.Scale()), 1)+scale, scale)
}

// DecimalFloat returns the double that is nearest to d.
func DecimalFloat(d data.Decimal) float64 {
	// The quotient of two exact doubles is rounded correctly.
	if n, fits := d.Small(); fits && n > -1<<53 && n < 1<<53 && d.Scale() >= 0 && int(d.Scale()) < len(powersOfTen) {
		return float64(n) / float64(powersOfTen[d.Scale()])
	}
	return d.Float()
}

var errNotFinite = errors.New("NaN and the infinities are no DECIMAL")

// ShortestDecimal returns the decimal that f is printed as.
func ShortestDecimal(f float64) (data.Decimal, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return data.Decimal{}, errNotFinite
	}
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], math.Abs(f), 'e', -1, 64)
	var n int64
	at, scale := 0, -1
	for ; text[at] != 'e'; at++ {
		if text[at] != '.' {
			n, scale = n*10+int64(text[at]-'0'), scale+1
		}
	}
	exponent, _ := strconv.Atoi(string(text[at+1:])) // AppendFloat wrote it
	if f < 0 {
		n = -n
	}
	return data.NewDecimal(n, int32(scale-exponent)), nil
}

// decimalOfFloat returns the exact value of f, rounded to so many significant digits.
func decimalOfFloat(f float64, precision int) (data.Decimal, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return data.Decimal{}, errNotFinite
	}
	// The denominator is 2^k, and 1/2^k is 5^k/10^k.
	ratio := new(big.Rat).SetFloat64(f)
	k := ratio.Denom().BitLen() - 1
	n := new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(k)), nil)
	exact := wholeOf(n.Mul(n, ratio.Num()))
	rounded, _ := Rescale(exact.at(int32(k)), int32(k-max(exact.digits()-precision, 0)), HalfUp)
	return rounded, nil
}

// lowBits returns the low 64 bits of d's whole part, as BigDecimal.longValue does.
func lowBits(d data.Decimal) int64 {
	d, _ = Rescale(d, 0, Down)
	if n, fits := d.Small(); fits {
		return n
	}
	return int64(new(big.Int).And(d.Unscaled(), new(big.Int).SetUint64(math.MaxUint64)).Uint64())
}
