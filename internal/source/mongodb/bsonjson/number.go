package bsonjson

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/java"
)

func (s Style) double(dst []byte, f float64) []byte {
	start := len(dst)
	dst = java.AppendDouble(dst, f)
	if size := math.Abs(f); s&PlusExponent != 0 && size >= 1e7 && size <= math.MaxFloat64 {
		dst = slices.Insert(dst, start+bytes.IndexByte(dst[start:], 'E')+1, '+')
	}
	return dst
}

// AppendDecimal appends the text of a Decimal128 value that a [Cursor] gave, without quotes.
func AppendDecimal(dst []byte, v bson.RawValue) []byte {
	const bias = 6176
	low, high := binary.LittleEndian.Uint64(v.Value), binary.LittleEndian.Uint64(v.Value[8:])
	combination := high >> 58 & 31
	if combination == 31 {
		return append(dst, "NaN"...)
	}
	if high>>63 != 0 {
		dst = append(dst, '-')
	}
	if combination == 30 {
		return append(dst, "Infinity"...)
	}
	exponent := int(high>>49&0x3fff) - bias
	if combination >= 24 { // the significand is out of range, and counts as zero
		exponent, high, low = int(high>>47&0x3fff)-bias, 0, 0
	}
	var buf [40]byte
	var digits []byte
	if upper, lower := bits.Div64(high&(1<<49-1), low, 1e18); upper == 0 {
		digits = strconv.AppendUint(buf[:0], lower, 10)
	} else {
		digits = appendPadded(strconv.AppendUint(buf[:0], upper, 10), lower, 18)
	}
	switch whole := len(digits) + exponent; {
	case exponent == 0:
		return append(dst, digits...)
	case exponent < 0 && whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	case exponent < 0 && whole > -6:
		return append(append(dst, "0.00000"[:2-whole]...), digits...)
	default:
		if dst = append(dst, digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		if dst = append(dst, 'E'); whole > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(whole-1), 10)
	}
}

// appendInstant writes ISO 8601 with a sign on years beyond four digits, and no trailing zeros in the fraction.
func appendInstant(dst []byte, millis int64) []byte {
	t := time.UnixMilli(millis).UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	dst = appendPadded(dst, uint64(year), 4)
	for i, part := range [...]int{int(month), day, hour, minute, second} {
		dst = append(dst, "--T::"[i], byte('0'+part/10), byte('0'+part%10))
	}
	if fraction := t.Nanosecond() / 1e6; fraction != 0 {
		dst = bytes.TrimRight(appendPadded(append(dst, '.'), uint64(fraction), 3), "0")
	}
	return append(dst, 'Z')
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	for limit := uint64(10); width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, n, 10)
}
