package bsonjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/data"
)

// Parse reads one value in any dialect. Like the Java driver it also takes the
// shell's syntax: bare names, single quotes, /patterns/ and calls such as ObjectId("…").
// The result is built in buf, which may be nil. Errors give a position, never the text.
func Parse(buf, text []byte) (bson.RawValue, error) {
	p := parser{text: text, out: buf[:0]}
	kind := p.value(0)
	if p.peek(); p.at < len(text) {
		p.fail()
	}
	return bson.RawValue{Type: kind, Value: p.out}, p.err
}

// ParseDocument is [Parse] for text that must be a document.
func ParseDocument(buf, text []byte) (bson.Raw, error) {
	v, err := Parse(buf, text)
	if err == nil && v.Type != bson.TypeEmbeddedDocument {
		err = errors.New("the JSON is not an object")
	}
	return v.Value, err
}

type parser struct {
	text, out []byte
	at        int
	err       error
}

// fail records the first error, and ends the text so that every loop stops.
func (p *parser) fail() bson.Type {
	if p.err == nil {
		p.err = fmt.Errorf("the JSON is not valid at byte %d", p.at)
	}
	p.at = len(p.text)
	return 0
}

// peek returns the next byte after white space, or 0 at the end.
func (p *parser) peek() byte {
	if p.at = data.SkipJSONSpace(p.text, p.at); p.at == len(p.text) {
		return 0
	}
	return p.text[p.at]
}

func (p *parser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) value(depth int) bson.Type {
	start := len(p.out)
	switch p.peek() {
	case '{':
		if p.members('}', depth); p.err == nil && len(p.out) > start+5 && p.out[start+5] == '$' {
			return p.replace(start, bson.TypeEmbeddedDocument, unwrap(p.out[start:]))
		}
		return bson.TypeEmbeddedDocument
	case '[':
		p.members(']', depth)
		return bson.TypeArray
	case '"', '\'':
		p.out = append(p.out, 0, 0, 0, 0)
		p.quoted()
		binary.LittleEndian.PutUint32(p.out[start:], uint32(len(p.out)-start-4))
		return bson.TypeString
	case '/':
		return p.pattern()
	default:
		return p.bare(depth)
	}
}

// replace puts v, unless it is zero, in the place of the value that begins at start.
func (p *parser) replace(start int, kind bson.Type, v bson.RawValue) bson.Type {
	if v.Type == 0 {
		return kind
	}
	p.out = append(p.out[:start], v.Value...)
	return v.Type
}

// members reads a document, an array or the arguments of a call.
func (p *parser) members(closing byte, depth int) {
	if depth >= MaxDepth+2 { // the objects that stand for a type add two levels
		p.err = ErrTooDeep
		p.fail()
		return
	}
	start := len(p.out)
	p.at, p.out = p.at+1, append(p.out, 0, 0, 0, 0)
	for i := int64(0); p.err == nil && !p.take(closing); i++ {
		element := len(p.out)
		if p.out = append(p.out, 0); closing == '}' {
			p.name()
		} else {
			p.out = append(strconv.AppendInt(p.out, i, 10), 0)
		}
		kind := p.value(depth + 1)
		p.out[element] = byte(kind)
		p.take(',') // the Java driver does not insist on it
	}
	p.out = append(p.out, 0)
	binary.LittleEndian.PutUint32(p.out[start:], uint32(len(p.out)-start))
}

func (p *parser) name() {
	start := len(p.out)
	if c := p.peek(); c == '"' || c == '\'' {
		p.quoted()
	} else if p.out = append(append(p.out, p.word()...), 0); len(p.out) == start+1 {
		p.fail()
	}
	if bytes.IndexByte(p.out[start:], 0) != len(p.out)-start-1 || !p.take(':') {
		p.fail()
	}
}

func (p *parser) word() string {
	p.peek()
	start := p.at
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c-'0' > 9 && (c|0x20)-'a' > 25 && c < utf8.RuneSelf && strings.IndexByte("$_.+-", c) < 0 {
			break
		}
	}
	return data.StringOf(p.text[start:p.at]).Text()
}

// quoted appends a string's contents and a zero byte.
func (p *parser) quoted() {
	quote := p.text[p.at]
	for p.at++; p.at < len(p.text); {
		start := p.at
		for p.at < len(p.text) && p.text[p.at] != quote && p.text[p.at] != '\\' {
			p.at++
		}
		p.out = append(p.out, p.text[start:p.at]...)
		rest := p.text[p.at:]
		if len(rest) > 0 && rest[0] == quote {
			p.at, p.out = p.at+1, append(p.out, 0)
			return
		}
		if r, ok := unit(rest); ok {
			if low, ok := unit(rest[6:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
				r, p.at = utf16.DecodeRune(r, low), p.at+6
			}
			p.at, p.out = p.at+6, utf8.AppendRune(p.out, r)
		} else if len(rest) > 1 && strings.IndexByte(escapes, rest[1]) >= 0 {
			p.at, p.out = p.at+2, append(p.out, "'/\"\\\b\f\n\r\t"[strings.IndexByte(escapes, rest[1])])
		} else {
			break
		}
	}
	p.fail()
}

const escapes = `'/"\bfnrt`

// unit reads a \u escape.
func unit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(n), err == nil
}

func (p *parser) pattern() bson.Type {
	start := p.at + 1
	for p.at = start; p.at < len(p.text) && p.text[p.at] != 0; p.at++ {
		switch p.text[p.at] {
		case '\\':
			p.at++
		case '/':
			pattern := string(p.text[start:p.at])
			p.at++
			p.out = bsoncore.AppendRegex(p.out, pattern, p.word())
			return bson.TypeRegex
		}
	}
	return p.fail()
}

// bare reads a number, a keyword or a call.
func (p *parser) bare(depth int) bson.Type {
	word := p.word()
	if word == "new" {
		word = p.word()
	}
	switch {
	case p.peek() == '(':
		start := len(p.out)
		if p.members(')', depth); p.err == nil {
			if kind := p.replace(start, 0, call(word, p.out[start:])); kind != 0 {
				return kind
			}
		}
		return p.fail()
	case word == "true" || word == "false":
		p.out = bsoncore.AppendBoolean(p.out, word == "true")
		return bson.TypeBoolean
	case word == "null":
		return bson.TypeNull
	case word == "undefined":
		return bson.TypeUndefined
	case word == "MinKey":
		return bson.TypeMinKey
	case word == "MaxKey":
		return bson.TypeMaxKey
	case strings.ContainsAny(word, ".eEIN"):
		f, err := strconv.ParseFloat(word, 64)
		if p.out = bsoncore.AppendDouble(p.out, f); err != nil {
			return p.fail()
		}
		return bson.TypeDouble
	}
	switch n, err := strconv.ParseInt(word, 10, 64); {
	case err != nil:
		return p.fail()
	case n < math.MinInt32 || n > math.MaxInt32:
		p.out = bsoncore.AppendInt64(p.out, n)
		return bson.TypeInt64
	default:
		p.out = bsoncore.AppendInt32(p.out, int32(n))
		return bson.TypeInt32
	}
}
