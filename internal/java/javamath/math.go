// Package javamath has the functions of java.lang.Math whose last digit often differs in Go's package math.
//
// Java promises each result to within one unit in the last place, and nearly always gives the nearest double.
// These functions work in twice the precision and then round, so that they nearly always give the same.
package javamath

import "math"

// Constants as sums of doubles.
var (
	ln2    = [3]float64{0.6931471805599453, 2.3190468138462996e-17, 5.707708438416212e-34}
	halfPi = [3]float64{1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33}
)

// ordinary reports whether x is neither zero, infinite nor NaN. For the others, Go's results are Java's.
func ordinary(x float64) bool { return x != 0 && math.Abs(x) <= math.MaxFloat64 }

// exp returns e^x as fraction × 2^exponent.
func exp(x wide) (fraction wide, exponent int) {
	k := math.RoundToEven(x.hi / math.Ln2)
	return taylor(x.less(k, ln2), 0, 1), int(k)
}

// maxExponent is past the logarithm of any double.
const maxExponent = 750

func roundedExp(x wide) float64 {
	if math.IsNaN(x.hi) || math.Abs(x.hi) > maxExponent {
		return math.Exp(x.hi)
	}
	fraction, exponent := exp(x)
	return math.Ldexp(fraction.hi, exponent)
}

// Exp is Math.exp.
func Exp(x float64) float64 { return roundedExp(wide{hi: x}) }

// log improves Go's logarithm by a step of Newton's method.
func log(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = 2*fraction, exponent-1
	}
	guess := math.Log(fraction)
	ratio := taylor(wide{hi: -guess}, 0, 1).mul(wide{hi: fraction})
	return wide{hi: guess}.add(ratio.add(one.neg())).less(float64(-exponent), ln2)
}

// Log is Math.log.
func Log(x float64) float64 {
	if x < 0 || !ordinary(x) {
		return math.Log(x)
	}
	return log(x).hi
}

// Pow is Math.pow.
func Pow(x, y float64) float64 {
	if math.Abs(x) == 1 && y != 0 && !ordinary(y) {
		return math.NaN() // Go gives 1
	}
	rough := math.Pow(x, y)
	if y == 2 || !ordinary(x) || !ordinary(y) || !ordinary(rough) {
		return rough
	}
	return math.Copysign(roundedExp(log(math.Abs(x)).mul(wide{hi: y})), rough)
}

// maxAngle is how far the digits of halfPi reach.
const maxAngle = 1e15

func sinCos(x float64) (sin, cos wide) {
	quarters := math.RoundToEven(x / halfPi[0])
	r := wide{hi: x}.less(quarters, halfPi)
	square := r.mul(r).neg()
	sin, cos = taylor(square, 1, 2).mul(r), taylor(square, 0, 2)
	for range int64(quarters) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}

func circular(x float64, rough func(float64) float64, pick func(sin, cos wide) wide) float64 {
	if !ordinary(x) || math.Abs(x) > maxAngle {
		return rough(x)
	}
	return pick(sinCos(x)).hi
}

// Sin is Math.sin.
func Sin(x float64) float64 { return circular(x, math.Sin, func(sin, _ wide) wide { return sin }) }

// Cos is Math.cos.
func Cos(x float64) float64 { return circular(x, math.Cos, func(_, cos wide) wide { return cos }) }

// Tan is Math.tan.
func Tan(x float64) float64 { return circular(x, math.Tan, wide.div) }

// angle improves Go's angle of a point by the small angle that is left between them.
func angle(y, x wide) float64 {
	guess := math.Atan2(y.hi, x.hi)
	if !ordinary(guess) || math.IsInf(y.hi, 0) {
		return guess
	}
	sin, cos := sinCos(guess)
	return guess + y.mul(cos).add(x.mul(sin).neg()).hi/(x.hi*cos.hi+y.hi*sin.hi)
}

// otherLeg returns the square root of 1 - x².
func otherLeg(x float64) wide { return exactSum(1, -x).mul(exactSum(1, x)).sqrt() }

// Asin is Math.asin.
func Asin(x float64) float64 { return angle(wide{hi: x}, otherLeg(x)) }

// Acos is Math.acos.
func Acos(x float64) float64 { return angle(otherLeg(x), wide{hi: x}) }

// Atan is Math.atan.
func Atan(x float64) float64 { return angle(wide{hi: x}, one) }

// Atan2 is Math.atan2, which rounds the quotient first.
func Atan2(y, x float64) float64 {
	if !ordinary(y / x) {
		return math.Atan2(y, x)
	}
	a := Atan(math.Abs(y / x))
	if x < 0 {
		a = 2*halfPi[0] - (a - 2*halfPi[1])
	}
	return math.Copysign(a, y)
}

// Java has the hyperbolic functions from e^x - 1 in plain doubles, so the way in which they round has to be the same.

// saturated is the size of x from which e^-x adds nothing to e^x.
const saturated = 22

// halfExp returns e^x / 2, also where e^x is too large.
func halfExp(x float64) float64 {
	if whole := Exp(x); !math.IsInf(whole, 0) {
		return whole / 2
	}
	return Exp(x/2) / 2 * Exp(x/2)
}

// Sinh is Math.sinh.
func Sinh(x float64) float64 {
	switch size, t := math.Abs(x), math.Expm1(math.Abs(x)); {
	case size < 1:
		return math.Copysign(2*t-t*t/(t+1), x) / 2
	case size < saturated:
		return math.Copysign(t+t/(t+1), x) / 2
	default:
		return math.Copysign(halfExp(size), x)
	}
}

// Cosh is Math.cosh.
func Cosh(x float64) float64 {
	size := math.Abs(x)
	if t := math.Expm1(size); size < math.Ln2/2 {
		return 1 + t*t/(2*(1+t))
	}
	half := halfExp(size)
	return half + 0.25/half
}

// Tanh is Math.tanh.
func Tanh(x float64) float64 {
	size := math.Abs(x)
	if t := math.Expm1(-2 * size); size < 1 {
		return math.Copysign(-t/(t+2), x)
	}
	return math.Copysign(1-2/(math.Expm1(2*size)+2), x)
}
