package function

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java/javamath"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

const radiansPerDegree = math.Pi / 180

func mathFunctions() []*Function {
	number := func(build builder) []Overload {
		return forEach(func(t *Shape) Overload { return sig(t, build, t.as("x")) }, tInt, tBigInt, tDecimal, tDouble)
	}
	return []*Function{
		def("ABS", "The absolute value of `x`.", number(strict(abs))...),
		def("CEIL", "The least whole number that is not below `x`.", number(toWhole(math.Ceil, sqlvalue.Ceiling))...),
		def("FLOOR", "The greatest whole number that is not above `x`.", number(toWhole(math.Floor, sqlvalue.Floor))...),
		def("ROUND", "`x` rounded to `places` after the point, or to a whole number. Halves go up: -1.5 gives -1.",
			rounders(roundHalfCeiling, sqlvalue.HalfCeiling)...),
		def("TRUNC", "`x` cut off at `places` after the point, or at the point.", rounders(math.Trunc, sqlvalue.Down)...),
		def("SIGN", "-1, 0 or 1, as `x` is negative, zero or positive.", sig(tInt, unary(sign), tDouble.as("x"))),
		def("GREATEST", "The greatest of the arguments that are not NULL.", extremes(1)...),
		def("LEAST", "The least of the arguments that are not NULL.", extremes(-1)...),

		def("SQRT", "The square root of `x`.", ofDouble(math.Sqrt)),
		def("CBRT", "The cube root of `x`.", ofDouble(math.Cbrt)),
		def("EXP", "e to the power of `x`.", ofDouble(javamath.Exp)),
		def("LN", "The natural logarithm of `x`.", ofDouble(javamath.Log)),
		def("LOG", "The logarithm of `x`: the natural one, or to `base`.", ofDouble(javamath.Log), ofDoubles(logarithm, "base", "x")),
		def("POWER", "`base` to the power of `exponent`.", ofDoubles(javamath.Pow, "base", "exponent")),
		def("SIN", "The sine of `x` radians.", ofDouble(javamath.Sin)),
		def("COS", "The cosine of `x` radians.", ofDouble(javamath.Cos)),
		def("TAN", "The tangent of `x` radians.", ofDouble(javamath.Tan)),
		def("COT", "The cotangent of `x` radians.", ofDouble(func(x float64) float64 { return 1 / javamath.Tan(x) })),
		def("ASIN", "The angle in radians whose sine is `x`.", ofDouble(javamath.Asin)),
		def("ACOS", "The angle in radians whose cosine is `x`.", ofDouble(javamath.Acos)),
		def("ATAN", "The angle in radians whose tangent is `x`.", ofDouble(javamath.Atan)),
		def("ATAN2", "The angle in radians from the x axis to the point (`x`, `y`).", ofDoubles(javamath.Atan2, "y", "x")),
		def("SINH", "The hyperbolic sine of `x`.", ofDouble(javamath.Sinh)),
		def("COSH", "The hyperbolic cosine of `x`.", ofDouble(javamath.Cosh)),
		def("TANH", "The hyperbolic tangent of `x`.", ofDouble(javamath.Tanh)),
		def("DEGREES", "`x` radians in degrees.", ofDouble(func(x float64) float64 { return x * (1 / radiansPerDegree) })),
		def("RADIANS", "`x` degrees in radians.", ofDouble(func(x float64) float64 { return x * radiansPerDegree })),
		def("PI", "The double nearest to π.", sig(tDouble, nullary(func() data.Value { return data.Float64(math.Pi) }))),
		def("RANDOM", "A random number from 0 up to, but not including, 1.",
			sig(tDouble, nullary(func() data.Value { return data.Float64(rand.Float64()) })).varying()),
		def("GEO_DISTANCE", "The great-circle distance between two points given in degrees. `unit` is `KM`, the default, or `MILES`.",
			sig(tDouble, lenientWith(geoDistance), tDouble.as("lat1"), tDouble.as("lon1"), tDouble.as("lat2"), tDouble.as("lon2"),
				tString.optional("unit"))),
	}
}

func nullary(f func() data.Value) builder {
	return func(*call) Eval { return func(*Context) data.Value { return f() } }
}

func ofDouble(f func(float64) float64) Overload {
	return sig(tDouble, unary(func(v data.Value) data.Value { return data.Float64(f(v.Float())) }), tDouble.as("x"))
}

func ofDoubles(f func(x, y float64) float64, first, second string) Overload {
	return sig(tDouble, strict(func(_ *Context, a []data.Value) (data.Value, error) {
		return data.Float64(f(a[0].Float(), a[1].Float())), nil
	}), tDouble.as(first), tDouble.as(second))
}

func logarithm(base, x float64) float64 {
	if base <= 0 || base == 1 {
		return math.NaN()
	}
	return javamath.Log(x) / javamath.Log(base)
}

func abs(_ *Context, a []data.Value) (data.Value, error) {
	switch v := a[0]; {
	case v.Kind() == data.KindFloat64:
		return data.Float64(math.Abs(v.Float())), nil
	case v.Kind() == data.KindDecimal && sqlvalue.Sign(v.Decimal()) < 0:
		return sqlvalue.Negate(v.Decimal()).Value(), nil
	case v.Kind().IsInt() && v.Int() < 0:
		return sqlvalue.NegateInteger(v)
	default:
		return v, nil
	}
}

func sign(v data.Value) data.Value {
	switch {
	case v.Float() > 0:
		return data.Int32(1)
	case v.Float() < 0:
		return data.Int32(-1)
	default:
		return data.Int32(0)
	}
}

// roundDecimal rounds to so many places, and keeps the scale.
func roundDecimal(d data.Decimal, places int64, rounding sqlvalue.Rounding) data.Decimal {
	if places >= int64(d.Scale()) {
		return d
	}
	rounded, _ := sqlvalue.Rescale(d, int32(places), rounding)
	if sqlvalue.Sign(rounded) == 0 { // places may be too far away to come back from
		return data.NewDecimal(0, d.Scale())
	}
	rounded, _ = sqlvalue.Rescale(rounded, d.Scale(), rounding)
	return rounded
}

func toWhole(double func(float64) float64, rounding sqlvalue.Rounding) builder {
	return unary(func(v data.Value) data.Value {
		switch v.Kind() {
		case data.KindFloat64:
			return data.Float64(double(v.Float()))
		case data.KindDecimal:
			return roundDecimal(v.Decimal(), 0, rounding).Value()
		default:
			return v
		}
	})
}

func roundHalfCeiling(x float64) float64 {
	floor := math.Floor(x)
	if x-floor >= 0.5 {
		return floor + 1
	}
	return floor
}

func rounders(double func(float64) float64, rounding sqlvalue.Rounding) []Overload {
	whole := strict(func(_ *Context, a []data.Value) (data.Value, error) {
		switch v := a[0]; v.Kind() {
		case data.KindFloat64:
			f := double(v.Float())
			return sqlvalue.CheckedInteger(sqltype.BigInt, int64(f), f >= math.MinInt64 && f < -math.MinInt64)
		case data.KindDecimal:
			d, _ := sqlvalue.Rescale(v.Decimal(), 0, rounding)
			return d.Value(), nil
		default:
			return data.Int64(v.Int()), nil
		}
	})
	toPlaces := strict(func(_ *Context, a []data.Value) (data.Value, error) {
		if a[0].Kind() == data.KindDecimal {
			return roundDecimal(a[0].Decimal(), a[1].Int(), rounding).Value(), nil
		}
		d, err := sqlvalue.ShortestDecimal(a[0].Float())
		if a[1].Int() < int64(d.Scale()) {
			d, _ = sqlvalue.Rescale(d, int32(max(a[1].Int(), -400)), rounding) // no double has 400 digits
		}
		return data.Float64(sqlvalue.DecimalFloat(d)), err
	})
	return append(forEach(func(t *Shape) Overload { return sig(tBigInt, whole, t.as("x")) }, tInt, tBigInt, tDouble),
		sig(tDecimal, whole, tDecimal.as("x")).typed(func(args []Arg) *sqltype.Type {
			return sqltype.DecimalOf(max(args[0].Type.Precision-args[0].Type.Scale, 1), 0)
		}),
		sig(tDouble, toPlaces, tDouble.as("x"), tInt.as("places")),
		sig(tDecimal, toPlaces, tDecimal.as("x"), tInt.as("places")))
}

// extreme returns the first greatest of the values that are not null, or with a direction of -1 the least.
func extreme(values []data.Value, direction int) (best data.Value) {
	for _, v := range values {
		if !v.IsNull() && (best.IsNull() || direction*sqlvalue.Compare(v, best) > 0) {
			best = v
		}
	}
	return best
}

func extremes(direction int) []Overload {
	build := lenient(func(_ *Context, a []data.Value) (data.Value, error) { return extreme(a, direction), nil })
	return forEach(func(t *Shape) Overload { return sig(t, build, t.as("first"), t.repeated("others")) },
		tInt, tBigInt, tDecimal, tDouble, tString, tBytes, tTime, tDate, tTimestamp)
}

var errCoordinates = errors.New("a latitude must be from -90 to 90, and a longitude from -180 to 180")

func geoDistance(k *call) body {
	const km, miles = 6371.0, 3959.0 // the Earth's radius
	radiusIn := choice(map[string]float64{
		"": km, "km": km, "kilometer": km, "kilometers": km, "kilometre": km, "kilometres": km, "mi": miles, "mile": miles, "miles": miles,
	}, "KM and MILES")
	unit := settingAt(k, 4, "unit", func(word string) (float64, error) { return radiusIn(strings.TrimSpace(word)) }, km)
	return func(_ *Context, a []data.Value) (data.Value, error) {
		if a[0].IsNull() || a[1].IsNull() || a[2].IsNull() || a[3].IsNull() {
			return null()
		}
		lat1, lon1, lat2, lon2 := a[0].Float(), a[1].Float(), a[2].Float(), a[3].Float()
		if max(math.Abs(lat1), math.Abs(lat2)) > 90 || max(math.Abs(lon1), math.Abs(lon2)) > 180 {
			return data.Value{}, errCoordinates
		}
		radius, err := unit.get(a, 4)
		if len(a) > 4 && a[4].IsNull() {
			radius = km
		}
		haversine := func(degrees float64) float64 { return javamath.Pow(javamath.Sin(degrees*radiansPerDegree/2), 2) }
		h := haversine(lat2-lat1) + haversine(lon2-lon1)*javamath.Cos(lat1*radiansPerDegree)*javamath.Cos(lat2*radiansPerDegree)
		return data.Float64(2 * javamath.Asin(math.Sqrt(min(h, 1))) * radius), err
	}
}
