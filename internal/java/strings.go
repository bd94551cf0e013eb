package java

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
)

// asciiPrefix returns how many bytes at the start of s are ASCII.
func asciiPrefix(s string) int {
	i := 0
	for i < len(s) && s[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// Length is String.length: the number of UTF-16 units in s.
func Length(s string) int {
	n := asciiPrefix(s)
	for _, r := range s[n:] {
		n += utf16.RuneLen(r)
	}
	return n
}

// Cut divides s after n UTF-16 units, or at its end. If that is within a character,
// each side gets a question mark, which is how Java encodes half of a surrogate pair.
func Cut(s string, n int) (before, after string) {
	at := asciiPrefix(s[:min(n, len(s))])
	for n -= at; n > 0 && at < len(s); {
		r, size := utf8.DecodeRuneInString(s[at:])
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:at] + "?", "?" + s[at+size:]
		}
		at += size
	}
	return s[:at], s[at:]
}

// CompareStrings orders strings as String.compareTo does, by their UTF-16 units.
func CompareStrings(a, b string) int {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			// Surrogates, whose characters start with 0xf0 or more, come before U+E000 to U+FFFF.
			if min(x, y) >= 0xee && (x >= 0xf0) != (y >= 0xf0) {
				return cmp.Compare(y, x)
			}
			return cmp.Compare(x, y)
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Trim is String.trim, which removes spaces and control characters.
func Trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

// AppendUpper appends s as String.toUpperCase gives it, where ß becomes SS.
func AppendUpper(dst []byte, s string) []byte { return appendCased(dst, s, 'a', cases.Upper) }

// AppendLower appends s as String.toLowerCase gives it, where a final Σ becomes ς.
func AppendLower(dst []byte, s string) []byte { return appendCased(dst, s, 'A', cases.Lower) }

// appendCased flips the 26 letters from first on. Beyond ASCII a letter's case can depend on its neighbours.
func appendCased(dst []byte, s string, first byte, caser func(language.Tag, ...cases.Option) cases.Caser) []byte {
	start := len(dst)
	dst = append(dst, s...)
	for i, c := range dst[start:] {
		if c >= utf8.RuneSelf {
			return append(dst[:start], caser(language.Und).String(s)...)
		}
		if c-first < 26 {
			dst[start+i] = c ^ 0x20
		}
	}
	return dst
}

var errNotDouble = errors.New("the text is not a number")

// ParseDouble is Double.parseDouble. Its error does not quote the text.
func ParseDouble(s string) (float64, error) {
	s = Trim(s)
	switch unsigned := strings.TrimLeft(s, "+-"); {
	case unsigned == "NaN" && len(s) <= len("+NaN"):
		s = unsigned
	case unsigned == "Infinity":
	case unsigned == "" || strings.ContainsAny(unsigned, "_nN"): // Go also reads inf, nan and 0x_1p0
		return 0, errNotDouble
	case strings.IndexByte("dDfF", s[len(s)-1]) >= 0:
		s = s[:len(s)-1]
	}
	f, err := strconv.ParseFloat(s, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, errNotDouble
	}
	return f, nil
}

// Truncate is Java's cast of a double to an integer of so many bits: NaN is zero, and what is out of range is the limit.
func Truncate(f float64, bits uint) int64 {
	switch least := int64(-1) << (bits - 1); {
	case f <= float64(least):
		return least
	case f >= -float64(least):
		return ^least
	case f > float64(least):
		return int64(f)
	default:
		return 0
	}
}

// AppendUTF8 appends b as Java decodes it: each malformed sequence is one U+FFFD.
func AppendUTF8(dst, b []byte) []byte {
	if !utf8.Valid(b) {
		b, _ = unicode.UTF8.NewDecoder().Bytes(b) // it replaces, and so never fails
	}
	return append(dst, b...)
}
