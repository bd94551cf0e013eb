package java

import (
	"bytes"
	"math"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
)

// AppendDouble appends f like Double.toString of JDK 19 and later: 1.0, 1.0E7, NaN, -Infinity.
func AppendDouble(dst []byte, f float64) []byte { return appendFloating(dst, f, 64) }

// AppendFloat appends f like Float.toString of JDK 19 and later.
func AppendFloat(dst []byte, f float32) []byte { return appendFloating(dst, float64(f), 32) }

func appendFloating(dst []byte, f float64, bitSize int) []byte {
	switch size := math.Abs(f); {
	case size < 1e7 && size == math.Trunc(size):
		if math.Signbit(f) {
			dst = append(dst, '-')
		}
		return append(strconv.AppendInt(dst, int64(size), 10), ".0"...)
	case size >= 1e-3 && size < 1e7:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'e', -1, bitSize)
	switch {
	case bytes.IndexByte(text, '.') < 0:
		// Java prints two digits at least, and picks the nearest two: 4.9E-324, not 5.0E-324.
		text = strconv.AppendFloat(buf[:0], f, 'e', 1, bitSize)
	case bitSize == 32 && math.Abs(f) == 0x1p-12:
		// This power of two lies halfway between its shortest forms. Java takes the even one, and Go does not.
		text = strconv.AppendFloat(buf[:0], f, 'e', 7, bitSize)
	}
	e := bytes.IndexByte(text, 'e')
	dst = append(append(dst, text[:e]...), 'E')
	if text[e+1] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[e+2:], "0")...)
}

// asDouble turns a schemaless JSON number into the double that Java holds for it.
// A number that the double would print as another keeps its digits.
func asDouble(number data.Value) data.Value {
	digits, err := data.ParseDecimal(number.Text())
	if err != nil || !bytes.ContainsAny(number.Bytes(), ".eE") {
		return number
	}
	f := digits.Float() // by way of BigDecimal, which has no negative zero
	var buf [32]byte
	printed, err := data.ParseDecimal(string(AppendDouble(buf[:0], f)))
	if err != nil || !sameNumber(digits, printed) {
		return number
	}
	return data.Float64(f)
}

func sameNumber(a, b data.Decimal) bool {
	a, exact := a.Rescale(b.Scale())
	return exact && a.Value().Equal(b.Value())
}
