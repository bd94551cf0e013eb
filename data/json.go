package data

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is the deepest nesting of arrays, maps and structs that is read from
// outside. It is the limit of Java's JSON parser.
const MaxDepth = 1000

// ParseJSON checks that text is one JSON value and returns it as a schemaless
// value that shares text. Arrays and objects stay raw until a step looks inside.
// Errors give a position, never the text.
func ParseJSON(text []byte) (Value, error) {
	if !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
		return Value{}, fmt.Errorf("not valid JSON at byte %d of %d", firstJSONFault(text), len(text))
	}
	text = bytes.Trim(text, " \t\r\n")
	// Each level takes two bytes, so short texts need no second look.
	if len(text) > 2*MaxDepth {
		if _, depth := measureJSON(text); depth > MaxDepth {
			return Value{}, fmt.Errorf("JSON is nested %d deep, and the limit is %d", depth, MaxDepth)
		}
	}
	return fromJSON(text), nil
}

func firstJSONFault(text []byte) int64 {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for {
		if _, err := dec.ReadToken(); err != nil || dec.StackDepth() == 0 {
			return dec.InputOffset()
		}
	}
}

// The functions below walk text that ParseJSON has checked, so they check nothing.

func fromJSON(text []byte) Value {
	var v Value
	switch text[0] {
	case 'n':
	case 't', 'f':
		v = Bool(text[0] == 't')
	case '"':
		v = StringOf(unquote(text))
	case '[':
		v = ofBytes(KindArray, text)
		v.raw = true
	case '{':
		v = ofBytes(KindMap, text)
		v.raw = true
	default:
		v = ofBytes(KindNumber, text)
		if !bytes.ContainsAny(text, ".eE") {
			if n, err := strconv.ParseInt(v.Text(), 10, 64); err == nil {
				v = Int64(n)
			}
		}
	}
	return v
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return text
}

func nearestFloat(digits string) float64 {
	f, _ := strconv.ParseFloat(digits, 64) // out of range gives an infinity, as in Java
	return f
}

func expandJSON(container []byte) []Value {
	items := make([]Value, 0, min(len(container)/2, 16))
	for item, rest := nextJSON(container[1:]); item != nil; item, rest = nextJSON(rest) {
		items = append(items, fromJSON(item))
	}
	return items
}

func memberOfJSON(object []byte, key string) (Value, bool) {
	var match []byte
	for name, rest := nextJSON(object[1:]); name != nil; name, rest = nextJSON(rest) {
		var member []byte
		member, rest = nextJSON(rest)
		if string(unquote(name)) == key {
			match = member
		}
	}
	if match == nil {
		return Value{}, false
	}
	return fromJSON(match), true
}

// nextJSON cuts the next name or value from the inside of an array or object; nil at its end.
func nextJSON(text []byte) (item, rest []byte) {
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	if text[0] == ']' || text[0] == '}' {
		return nil, nil
	}
	n, _ := measureJSON(text)
	return text[:n], text[n:]
}

// measureJSON returns the length and the nesting of the value that text starts with.
func measureJSON(text []byte) (length, deepest int) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = closingQuote(text, i)
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			if depth == 0 {
				return i, deepest
			}
			depth--
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return i, deepest
			}
		default:
			continue
		}
		if depth == 0 {
			return i + 1, deepest
		}
	}
	return len(text), deepest
}

func closingQuote(text []byte, open int) int {
	for i := open; ; {
		i += 1 + bytes.IndexByte(text[i+1:], '"')
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}
