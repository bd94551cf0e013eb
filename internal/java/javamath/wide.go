package javamath

import "math"

// wide is a number of about 106 bits: the sum of hi and a lo that is too small to change it.
type wide struct{ hi, lo float64 }

var one = wide{hi: 1}

func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func exactProduct(a, b float64) wide {
	product := float64(a * b) // the conversion keeps it from being fused into a later sum
	return wide{product, math.FMA(a, b, -product)}
}

func (w wide) neg() wide { return wide{-w.hi, -w.lo} }

func (w wide) add(v wide) wide {
	sum := exactSum(w.hi, v.hi)
	return exactSum(sum.hi, sum.lo+w.lo+v.lo)
}

func (w wide) mul(v wide) wide {
	product := exactProduct(w.hi, v.hi)
	return exactSum(product.hi, product.lo+w.hi*v.lo+w.lo*v.hi)
}

func (w wide) div(v wide) wide {
	quotient := w.hi / v.hi
	return exactSum(quotient, w.add(v.mul(wide{hi: -quotient})).hi/v.hi)
}

func (w wide) sqrt() wide {
	root := math.Sqrt(w.hi)
	if root == 0 {
		return wide{}
	}
	return exactSum(root, w.add(exactProduct(root, -root)).hi/(2*root))
}

// less returns w less k times a constant, which is given as a sum.
func (w wide) less(k float64, constant [3]float64) wide {
	for _, part := range constant {
		w = w.add(exactProduct(-k, part))
	}
	return w
}

var inverseFactorials = func() (table [22]wide) {
	table[0] = one
	for n := 1; n < len(table); n++ {
		table[n] = table[n-1].div(wide{hi: float64(n)})
	}
	return table
}()

// taylor returns the sum of x^i / (first + i×step)!, for an x of less than 1. The late terms need no more than a double.
func taylor(x wide, first, step int) wide {
	const wideTerms = 6
	var sum wide
	for i := (len(inverseFactorials) - 1 - first) / step; i >= 0; i-- {
		if coefficient := inverseFactorials[first+i*step]; i >= wideTerms {
			sum.hi = sum.hi*x.hi + coefficient.hi
		} else {
			sum = sum.mul(x).add(coefficient)
		}
	}
	return sum
}
