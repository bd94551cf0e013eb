package function

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

func stringFunctions() []*Function {
	both := func(declare func(t *Shape) Overload) []Overload { return forEach(declare, tString, tBytes) }
	padders := func(left bool) []Overload {
		return both(func(t *Shape) Overload {
			return sig(t, strict(pad(left)), t.as("text"), tInt.as("length"), t.as("padding"))
		})
	}
	return []*Function{
		def("LEN", "The length of `text`.", both(func(t *Shape) Overload {
			return sig(tInt, unary(func(v data.Value) data.Value { return data.Int32(int32(unitsOf(v).count(v.Text()))) }), t.as("text"))
		})...),
		def("UCASE", "`text` in upper case.", rewriter(java.AppendUpper)),
		def("LCASE", "`text` in lower case.", rewriter(java.AppendLower)),
		def("INITCAP", "`text` in lower case, with a capital at the start of each word, and without white space at its start.",
			rewriter(appendCapitalized)),
		def("TRIM", "`text` without spaces and control characters at either end.",
			sig(tString, unary(func(v data.Value) data.Value { return data.String(java.Trim(v.Text())) }), tString.as("text"))),
		def("CONCAT", "The arguments that are not NULL, joined. `a || b` is `CONCAT(a, b)`.", both(func(t *Shape) Overload {
			return sig(t, lenient(func(c *Context, a []data.Value) (data.Value, error) { return join(c, kindOf(t), "", a) }), t.repeated("parts"))
		})...),
		def("CONCAT_WS", "The `parts` that are not NULL, with `separator` between them.", both(func(t *Shape) Overload {
			return sig(t, lenient(concatWithSeparator), t.as("separator"), t.repeated("parts"))
		})...),
		def("SUBSTRING", "The part of `text` from `position` on, at most `length` long. A negative position counts from the end.",
			both(func(t *Shape) Overload {
				return sig(t, strict(substring), t.as("text"), tInt.as("position"), tInt.optional("length"))
			})...),
		def("LPAD", "`text` brought to `length` by `padding` on its left, or by cutting its end.", padders(true)...),
		def("RPAD", "`text` brought to `length` by `padding` on its right, or by cutting its end.", padders(false)...),
		def("REPLACE", "`text` with each `old` replaced by `new`.",
			sig(tString, strict(replace), tString.as("text"), tString.as("old"), tString.as("new"))),
		def("INSTR", "The position of an `occurrence` of `part` in `text`, or 0, also for NULL. "+
			"The search starts at `position`, and goes back from the end if that is negative.",
			sig(tInt, lenient(instr), tString.as("text"), tString.as("part"), tInt.optional("position"), tInt.optional("occurrence"))),
		def("SPLIT", "The pieces of `text` between delimiters. An empty `delimiter` gives each character.", both(func(t *Shape) Overload {
			return sig(arrayOf(t), strict(split), t.as("text"), t.as("delimiter"))
		})...),
		def("SPLIT_TO_MAP", "The entries of a text such as `a=1,b=2`. Of repeated keys the last counts.",
			sig(mapOf(tString, tString), strict(splitToMap), tString.as("text"), tString.as("entry_delimiter"), tString.as("value_delimiter"))),
		def("CHR", "The character with a code point, or the text that escapes such as `\\u00e9` stand for.",
			sig(tString, strict(codePoint), tInt.as("code")), sig(tString, strict(unescape), tString.as("escapes"))),
		def("ELT", "The `n`th of `choices`, or NULL.", sig(tString, lenient(elt), tInt.as("n"), tString.repeated("choices"))),
		def("FIELD", "The position of `text` among `choices`, or 0, also for NULL.",
			sig(tInt, lenient(field), tString.as("text"), tString.repeated("choices"))),
	}
}

func kindOf(t *Shape) data.Kind {
	if t == tBytes {
		return data.KindBytes
	}
	return data.KindString
}

// units measures and cuts strings by UTF-16 units, as Java does, and bytes by bytes.
type units data.Kind

func unitsOf(v data.Value) units { return units(v.Kind()) }

func (u units) count(s string) int {
	if data.Kind(u) == data.KindBytes {
		return len(s)
	}
	return java.Length(s)
}

func (u units) cut(s string, n int) (before, after string) {
	if data.Kind(u) == data.KindBytes {
		return s[:min(n, len(s))], s[min(n, len(s)):]
	}
	return java.Cut(s, n)
}

// rewriter declares a function that makes one string from another.
func rewriter(rewrite func(dst []byte, s string) []byte) Overload {
	return sig(tString, strict(func(c *Context, a []data.Value) (data.Value, error) {
		return c.text(rewrite(c.buffer(), a[0].Text()))
	}), tString.as("text"))
}

func appendCapitalized(dst []byte, s string) []byte {
	const spaces = " \t\n\v\f\r"
	start := len(dst)
	dst = java.AppendLower(dst, strings.TrimLeft(s, spaces))
	// The result is built after the lower-case text, and then moved over it.
	end := len(dst)
	for rest := data.StringOf(dst[start:]).Text(); rest != ""; {
		_, first := utf8.DecodeRuneInString(rest)
		next := len(rest)
		if at := strings.IndexAny(rest, spaces); at >= 0 {
			next -= len(strings.TrimLeft(rest[at:], spaces))
		}
		dst, rest = append(java.AppendUpper(dst, rest[:first]), rest[first:next]...), rest[next:]
	}
	return append(dst[:start], dst[end:]...)
}

func join(c *Context, kind data.Kind, separator string, parts []data.Value) (data.Value, error) {
	joined, before := c.buffer(), ""
	for _, part := range parts {
		if len(joined) > Budget {
			break
		}
		if !part.IsNull() {
			joined, before = append(append(joined, before...), part.Text()...), separator
		}
	}
	return c.keep(kind, joined)
}

var errNoParts = errors.New("there is nothing to join after the separator")

func concatWithSeparator(c *Context, a []data.Value) (data.Value, error) {
	switch {
	case len(a) < 2:
		return data.Value{}, errNoParts
	case a[0].IsNull():
		return null()
	default:
		return join(c, a[0].Kind(), a[0].Text(), a[1:])
	}
}

func substring(_ *Context, a []data.Value) (data.Value, error) {
	u, start := unitsOf(a[0]), int(a[1].Int())-1
	if a[1].Int() < 0 {
		start = u.count(a[0].Text()) + int(a[1].Int())
	}
	_, part := u.cut(a[0].Text(), max(start, 0))
	if len(a) > 2 {
		part, _ = u.cut(part, int(max(a[2].Int(), 0)))
	}
	return ofKind(a[0].Kind(), part), nil
}

func pad(left bool) body {
	return func(c *Context, a []data.Value) (data.Value, error) {
		u, text, length, padding := unitsOf(a[0]), a[0].Text(), int(a[1].Int()), a[2].Text()
		if length < 0 || padding == "" {
			return null()
		}
		text, _ = u.cut(text, length)
		missing, step := length-u.count(text), u.count(padding)
		if missing/step > Budget/len(padding) {
			return data.Value{}, errBudget
		}
		before, after := text, ""
		if left {
			before, after = "", text
		}
		padded := append(c.buffer(), before...)
		for range missing / step {
			padded = append(padded, padding...)
		}
		rest, _ := u.cut(padding, missing%step)
		return c.keep(a[0].Kind(), append(append(padded, rest...), after...))
	}
}

func replace(c *Context, a []data.Value) (data.Value, error) {
	text, old, replacement := a[0].Text(), a[1].Text(), a[2].Text()
	count := strings.Count(text, old)
	if count == 0 {
		return a[0], nil
	}
	if count*len(replacement) > Budget {
		return data.Value{}, errBudget
	}
	replaced, before := c.buffer(), ""
	if old == "" { // it is found around each character
		before = replacement
	}
	for piece := range strings.SplitSeq(text, old) {
		replaced, before = append(append(replaced, before...), piece...), replacement
	}
	if old == "" {
		replaced = append(replaced, replacement...)
	}
	return c.text(replaced)
}

func instr(_ *Context, a []data.Value) (data.Value, error) {
	numbers := [2]int{1, 1}
	for i, v := range a[2:] {
		if v.IsNull() {
			return null()
		}
		numbers[i] = int(v.Int())
	}
	if a[0].IsNull() || a[1].IsNull() {
		return data.Int32(0), nil
	}
	return data.Int32(int32(findOccurrence(a[0].Text(), a[1].Text(), numbers[0], numbers[1]))), nil
}

// findOccurrence counts occurrences that overlap, too.
func findOccurrence(text, part string, position, occurrence int) int {
	length := java.Length(text)
	switch {
	case position == 0 || occurrence < 1 || max(position, -position) > length:
		return 0
	case position < 0:
		text, _ = java.Cut(text, length+position+1)
		for ; ; occurrence-- {
			at := strings.LastIndex(text, part)
			if at < 0 {
				return 0
			}
			if occurrence == 1 || part == "" {
				return java.Length(text[:at]) + 1
			}
			text = text[:at+len(part)-1]
		}
	default:
		_, text = java.Cut(text, position-1)
		for from := 0; ; occurrence-- {
			at := strings.Index(text[from:], part)
			if at < 0 {
				return 0
			}
			if occurrence == 1 || part == "" {
				return position + java.Length(text[:from+at])
			}
			from += at + 1
		}
	}
}

func split(c *Context, a []data.Value) (data.Value, error) {
	kind, text, delimiter := a[0].Kind(), a[0].Text(), a[1].Text()
	count := strings.Count(text, delimiter) + 1
	switch {
	case text == "":
		count = 1
	case delimiter == "" && kind == data.KindBytes:
		count = len(text)
	case delimiter == "":
		count = utf8.RuneCountInString(text)
	}
	pieces, err := c.values(count)
	for i := range pieces {
		end := len(text)
		switch {
		case i == count-1:
			delimiter = ""
		case delimiter != "":
			end = strings.Index(text, delimiter)
		case kind == data.KindBytes:
			end = 1
		default:
			_, end = utf8.DecodeRuneInString(text)
		}
		pieces[i], text = ofKind(kind, text[:end]), text[end+len(delimiter):]
	}
	return data.Array(pieces), err
}

func splitToMap(c *Context, a []data.Value) (data.Value, error) {
	text, between, within := a[0].Text(), a[1].Text(), a[2].Text()
	if between == "" || within == "" || between == within {
		return null()
	}
	pairs, err := c.values(2 * (strings.Count(text, between) + 1))
	if err != nil {
		return data.Value{}, err
	}
	pairs = pairs[:0]
	for entry := range strings.SplitSeq(text, between) {
		if key, rest, found := strings.Cut(entry, within); found {
			value, _, _ := strings.Cut(rest, within)
			pairs = append(pairs, data.String(key), data.String(value))
		}
	}
	return data.Map(java.HashMapOrder(pairs, java.DefaultCapacity)), nil
}

// appendCodePoint writes half of a surrogate pair as Java encodes it.
func appendCodePoint(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		r = '?'
	}
	return utf8.AppendRune(dst, r)
}

func codePoint(c *Context, a []data.Value) (data.Value, error) {
	if a[0].Int() < 0 || a[0].Int() > utf8.MaxRune {
		return null()
	}
	return c.text(appendCodePoint(c.buffer(), rune(a[0].Int())))
}

var errEscape = errors.New(`\u must be followed by four hexadecimal digits`)

func unescape(c *Context, a []data.Value) (data.Value, error) {
	const escapeLength = len(`\u0000`)
	rest, text := a[0].Text(), c.buffer()
	if len(rest) < escapeLength || !strings.HasPrefix(rest, `\u`) {
		return null()
	}
	unit := func(s string) (rune, bool) {
		if len(s) < escapeLength || !strings.HasPrefix(s, `\u`) {
			return 0, false
		}
		n, err := strconv.ParseUint(s[2:escapeLength], 16, 16)
		return rune(n), err == nil
	}
	for rest != "" {
		switch r, isUnit := unit(rest); {
		case isUnit:
			rest = rest[escapeLength:]
			if low, _ := unit(rest); utf16.DecodeRune(r, low) != utf8.RuneError {
				r, rest = utf16.DecodeRune(r, low), rest[escapeLength:]
			}
			text = appendCodePoint(text, r)
		case strings.HasPrefix(rest, `\u`):
			return data.Value{}, errEscape
		case rest[0] != '\\':
			text, rest = append(text, rest[0]), rest[1:]
		default:
			if rest = rest[1:]; rest != "" && strings.IndexByte(`btnfr\`, rest[0]) >= 0 {
				text, rest = append(text, "\b\t\n\f\r\\"[strings.IndexByte(`btnfr\`, rest[0])]), rest[1:]
			}
		}
	}
	return c.text(text)
}

func elt(_ *Context, a []data.Value) (data.Value, error) {
	if n := a[0].Int(); n >= 1 && n < int64(len(a)) {
		return a[n], nil
	}
	return null()
}

func field(_ *Context, a []data.Value) (data.Value, error) {
	for i, choice := range a[1:] {
		if !a[0].IsNull() && !choice.IsNull() && choice.Text() == a[0].Text() {
			return data.Int32(int32(i + 1)), nil
		}
	}
	return data.Int32(0), nil
}
