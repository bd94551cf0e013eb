package data

import (
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting of arrays, maps and structs that is read from
// outside. It is the limit of Java's JSON parser.
const MaxDepth = 1000

// ParseJSON checks that text is one JSON value and returns it as a schemaless
// value that shares text. Arrays and objects stay raw until a step looks inside.
// Invalid UTF-8 and half a surrogate pair are errors. Errors give a position, never the text.
func ParseJSON(text []byte) (Value, error) {
	v, end, err := ReadJSON(text, 0, nil)
	if end = SkipJSONSpace(text, end); err == nil && end < len(text) {
		return Value{}, JSONError(text, end)
	}
	return v, err
}

// ReadJSON is ParseJSON for the value that starts at text[at], after any white
// space, and also returns where it ends. A string with escapes is carved from slab.
func ReadJSON(text []byte, at int, slab *Slab) (v Value, end int, err error) {
	at = SkipJSONSpace(text, at)
	end, state := scanValue(text, at, MaxDepth)
	switch state {
	case scanInvalid:
		return Value{}, end, JSONError(text, end)
	case scanTooDeep:
		return Value{}, end, fmt.Errorf("JSON is nested more than %d deep at byte %d", MaxDepth, end)
	default:
		return fromJSON(text[at:end], state, slab), end, nil
	}
}

// JSONError says that text stops being JSON at a byte.
func JSONError(text []byte, at int) error {
	return fmt.Errorf("not valid JSON at byte %d of %d", at, len(text))
}

func fromJSON(text []byte, state scanState, slab *Slab) Value {
	switch text[0] {
	case 'n':
		return Value{}
	case 't', 'f':
		return Bool(text[0] == 't')
	case '"':
		if state == scanPlain {
			return StringOf(text[1 : len(text)-1])
		}
		unquoted, _ := jsontext.AppendUnquote(slab.Bytes(len(text))[:0], text) // the scan has checked it
		return StringOf(unquoted)
	case '[':
		return ofRaw(KindArray, text)
	case '{':
		return ofRaw(KindMap, text)
	}
	if state == scanPlain {
		if n, fits := parseInteger(text); fits {
			return Int64(n)
		}
	}
	return ofBytes(KindNumber, text)
}

func ofRaw(k Kind, text []byte) Value {
	v := ofBytes(k, text)
	v.tag |= rawFlag
	return v
}

func parseInteger(digits []byte) (n int64, fits bool) {
	negative := digits[0] == '-'
	if negative {
		digits = digits[1:]
	}
	var size uint64
	for _, c := range digits {
		size = size*10 + uint64(c-'0')
	}
	const maxDigits = 19 // more would have wrapped
	if negative {
		return -int64(size), len(digits) <= maxDigits && size <= -math.MinInt64
	}
	return int64(size), len(digits) <= maxDigits && size <= math.MaxInt64
}

func nearestFloat(digits string) float64 {
	f, _ := strconv.ParseFloat(digits, 64) // out of range gives an infinity, as in Java
	return f
}

func expandJSON(container []byte) []Value {
	items := make([]Value, 0, min(len(container)/2, 16))
	for item, state, rest := nextJSON(container[1:]); item != nil; item, state, rest = nextJSON(rest) {
		items = append(items, fromJSON(item, state, nil))
	}
	return items
}

func memberOfJSON(object []byte, key string) (match Value, found bool) {
	for name, state, rest := nextJSON(object[1:]); name != nil; name, state, rest = nextJSON(rest) {
		wanted := fromJSON(name, state, nil).Text() == key
		var member []byte
		if member, state, rest = nextJSON(rest); wanted {
			match, found = fromJSON(member, state, nil), true
		}
	}
	return match, found
}

// nextJSON cuts the next name or value from the inside of a checked array or object; nil at its end.
func nextJSON(text []byte) (item []byte, state scanState, rest []byte) {
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	if text[0] == ']' || text[0] == '}' {
		return nil, scanPlain, nil
	}
	end, state := scanValue(text, 0, MaxDepth)
	return text[:end], state, text[end:]
}
