package ddl

import (
	"errors"
	"strings"
)

// Mode is what sql_mode changes in how a statement reads.
type Mode struct{ ANSIQuotes, NoBackslashEscapes, RealAsFloat bool }

type tokenKind uint8

const (
	end tokenKind = iota
	word
	quotedName
	text
	number
	mark
)

type token struct {
	kind tokenKind
	// value is a name without its quotes, or anything else as written.
	value      string
	start, end int
}

// scanner cuts a statement into tokens, one at a time.
type scanner struct {
	sql  string
	mode Mode
	at   int
	// versioned is true inside /*!80000 ... */, which the server reads as SQL.
	versioned bool
	// closed is the end of the latest such comment.
	closed int
}

var errUnclosed = errors.New("a quote is not closed")

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

func (s *scanner) skipWhile(test func(byte) bool) {
	for s.at < len(s.sql) && test(s.sql[s.at]) {
		s.at++
	}
}

func (s *scanner) skipBlanks() {
	for s.at < len(s.sql) {
		switch rest := s.sql[s.at:]; {
		case rest[0] <= ' ':
			s.at++
		case rest[0] == '#', strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			s.skipWhile(func(c byte) bool { return c != '\n' })
		case strings.HasPrefix(rest, "/*!"):
			s.at, s.versioned = s.at+3, true
			s.skipWhile(isDigit)
		case strings.HasPrefix(rest, "/*"):
			_, after, _ := strings.Cut(rest[2:], "*/")
			s.at = len(s.sql) - len(after)
		case s.versioned && strings.HasPrefix(rest, "*/"):
			s.at, s.versioned = s.at+2, false
			s.closed = s.at
		default:
			return
		}
	}
}

func (s *scanner) next() (token, error) {
	s.skipBlanks()
	t := token{start: s.at, end: s.at}
	if s.at == len(s.sql) {
		return t, nil
	}
	switch c := s.sql[s.at]; {
	case c == '`', c == '"' && s.mode.ANSIQuotes:
		if !s.skipQuoted(false) {
			return t, errUnclosed
		}
		quote := string(c)
		return token{quotedName, strings.ReplaceAll(s.sql[t.start+1:s.at-1], quote+quote, quote), t.start, s.at}, nil
	case c == '\'', c == '"':
		if t.kind = text; !s.skipQuoted(!s.mode.NoBackslashEscapes) {
			return token{}, errUnclosed
		}
	case s.skipNumber():
		t.kind = number
	case isWordByte(c):
		t.kind = word
		s.skipWhile(isWordByte)
	default:
		t.kind = mark
		s.at++
	}
	t.value, t.end = s.sql[t.start:s.at], s.at
	return t, nil
}

func (s *scanner) skipQuoted(escapes bool) (closed bool) {
	quote := s.sql[s.at]
	for s.at++; s.at < len(s.sql); s.at++ {
		switch c := s.sql[s.at]; {
		case c == '\\' && escapes, c == quote && s.at+1 < len(s.sql) && s.sql[s.at+1] == quote:
			s.at++
		case c == quote:
			s.at++
			return true
		}
	}
	s.at = len(s.sql)
	return false
}

// skipNumber passes a decimal number. A name may start with digits too, as in 2024_orders or shop.2024.
func (s *scanner) skipNumber() bool {
	start := s.at
	if start > 0 && (s.sql[start-1] == '.' || s.sql[start] == '.' && (isWordByte(s.sql[start-1]) || s.sql[start-1] == '`' || s.sql[start-1] == '"')) {
		return false
	}
	s.skipWhile(isDigit)
	digits := s.at - start
	if s.at < len(s.sql) && s.sql[s.at] == '.' {
		s.at++
		s.skipWhile(isDigit)
		digits = s.at - start - 1
	}
	if exponent := s.at; digits > 0 && s.at < len(s.sql) && s.sql[s.at]|0x20 == 'e' {
		if s.at++; s.at < len(s.sql) && (s.sql[s.at] == '-' || s.sql[s.at] == '+') {
			s.at++
		}
		if s.at == len(s.sql) || !isDigit(s.sql[s.at]) {
			s.at = exponent
		}
		s.skipWhile(isDigit)
	}
	if digits == 0 || s.at < len(s.sql) && isWordByte(s.sql[s.at]) {
		s.at = start
		return false
	}
	return true
}

// Unquote returns the text of a string literal that may have backslash escapes.
func Unquote(literal string) string {
	if len(literal) < 2 {
		return literal
	}
	quote, inner := literal[0], literal[1:len(literal)-1]
	var out []byte
	for i := 0; i < len(inner); i++ {
		c := inner[i]
		if i+1 < len(inner) && c == quote && inner[i+1] == quote {
			i++
		} else if i+1 < len(inner) && c == '\\' {
			i++
			c = inner[i]
			if k := strings.IndexByte("0bnrtZ", c); k >= 0 {
				c = "\x00\b\n\r\t\x1a"[k]
			} else if c == '%' || c == '_' {
				out = append(out, '\\')
			}
		}
		out = append(out, c)
	}
	return string(out)
}
