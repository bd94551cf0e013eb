package function

import (
	"errors"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

func maskFunctions() []*Function {
	masks := []Param{tString.optional("upper"), tString.as("lower"), tString.as("digit"), tString.as("other")}
	// span picks what is masked of a text of some length, given the call's count.
	partial := func(span func(length, count int) (from, to int)) Overload {
		return sig(tString, lenient(func(c *Context, a []data.Value) (data.Value, error) {
			if a[1].Int() < 0 {
				return data.Value{}, errMaskCount
			}
			if a[1].IsNull() {
				return null()
			}
			length := java.Length(a[0].Text())
			from, to := span(length, min(int(a[1].Int()), length))
			return mask(c, a[0], from, to, a[2:])
		}), append([]Param{tString.as("text"), tInt.as("count")}, masks...)...)
	}
	return []*Function{
		def("MASK", "`text` with capitals replaced by `X`, small letters by `x`, digits by `n` and the rest by `-`, "+
			"or by the four characters given. NULL in place of one leaves its class as it is.",
			sig(tString, lenient(func(c *Context, a []data.Value) (data.Value, error) {
				return mask(c, a[0], 0, len(a[0].Text()), a[1:])
			}), append([]Param{tString.as("text")}, masks...)...)),
		def("MASK_LEFT", "`MASK` for the first `count` characters.", partial(func(_, count int) (int, int) { return 0, count })),
		def("MASK_RIGHT", "`MASK` for the last `count` characters.", partial(func(n, count int) (int, int) { return n - count, n })),
		def("MASK_KEEP_LEFT", "`MASK` for all but the first `count` characters.", partial(func(n, count int) (int, int) { return count, n })),
		def("MASK_KEEP_RIGHT", "`MASK` for all but the last `count` characters.", partial(func(n, count int) (int, int) { return 0, n - count })),
	}
}

var (
	errMaskCount     = errors.New("the count must not be negative")
	errMaskCharacter = errors.New("a mask must be one character")
)

const (
	upperClass = iota
	lowerClass
	digitClass
	otherClass
)

func classOf(r rune) int {
	switch {
	case unicode.IsLower(r):
		return lowerClass
	case unicode.IsUpper(r):
		return upperClass
	case unicode.IsDigit(r):
		return digitClass
	default:
		return otherClass
	}
}

// mask masks each character that has a UTF-16 unit from one position up to another.
func mask(c *Context, text data.Value, from, to int, given []data.Value) (data.Value, error) {
	masks := [...]string{"X", "x", "n", "-"}
	for class, v := range given {
		if masks[class] = v.Text(); !v.IsNull() && java.Length(v.Text()) != 1 {
			return data.Value{}, errMaskCharacter
		}
	}
	if text.IsNull() {
		return null()
	}
	masked, at := c.buffer(), 0
	for _, r := range text.Text() {
		width := utf16.RuneLen(r)
		if m := masks[classOf(r)]; m == "" || at+width <= from || at >= to {
			masked = utf8.AppendRune(masked, r)
		} else if masked = append(masked, m...); width == 2 {
			masked = append(masked, masks[otherClass]...) // Java masks the second half on its own
		}
		at += width
	}
	return c.text(masked)
}
