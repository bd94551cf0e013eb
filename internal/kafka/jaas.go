package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// jaasEntry is the one login module of a sasl.jaas.config. Errors about it give
// positions and never text, since a misplaced quote can make any part a password.
type jaasEntry struct {
	module  string
	options map[string]string
}

// parseJAAS reads `Module flag name=value ... ;` with Java's quotes, escapes and comments.
func parseJAAS(text string) (*jaasEntry, error) {
	s := &jaasScanner{text: []rune(text)}
	module, ok := s.value()
	if !ok {
		return nil, s.expected("a login module's class name")
	}
	s.skipSpace()
	start := s.at
	if flag, _ := s.value(); !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(flag)) {
		s.at = start
		return nil, s.expected("the word required")
	}
	entry := &jaasEntry{module, map[string]string{}}
	for !s.take(';') {
		name, ok := s.value()
		if !ok {
			return nil, s.expected("an option or the closing semicolon")
		}
		if !s.take('=') {
			return nil, s.expected("an equals sign")
		}
		if entry.options[name], ok = s.value(); !ok {
			return nil, s.expected("a value between quotes")
		}
	}
	if s.skipSpace(); s.at < len(s.text) {
		return nil, errors.New("there is text after the semicolon, and only one login module is allowed")
	}
	return entry, nil
}

// take removes an option and returns its value.
func (e *jaasEntry) take(name string) string {
	value := e.options[name]
	delete(e.options, name)
	return value
}

// takeFamily removes the options that start with prefix, and returns them without it.
func (e *jaasEntry) takeFamily(prefix string) map[string]string {
	family := map[string]string{}
	for name := range e.options {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			family[rest] = e.take(name)
		}
	}
	return family
}

type jaasScanner struct {
	text []rune
	at   int
}

func (s *jaasScanner) expected(what string) error {
	return fmt.Errorf("expected %s at character %d", what, s.at+1)
}

func (s *jaasScanner) peek(ahead int) rune {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return -1
}

func (s *jaasScanner) skipSpace() {
	for s.at < len(s.text) {
		switch c := s.peek(0); {
		case c <= ' ':
			s.at++
		case c == '/' && s.peek(1) == '/':
			for s.at < len(s.text) && s.peek(0) != '\n' {
				s.at++
			}
		case c == '/' && s.peek(1) == '*':
			for s.at += 2; s.at < len(s.text) && (s.peek(0) != '*' || s.peek(1) != '/'); {
				s.at++
			}
			s.at = min(s.at+2, len(s.text))
		default:
			return
		}
	}
}

func (s *jaasScanner) take(c rune) bool {
	if s.skipSpace(); s.peek(0) != c {
		return false
	}
	s.at++
	return true
}

// value reads a word or a quoted string.
func (s *jaasScanner) value() (string, bool) {
	s.skipSpace()
	if quote := s.peek(0); quote == '"' || quote == '\'' {
		return s.quoted(quote)
	}
	start := s.at
	for c := s.peek(0); unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune(".-_$", c); c = s.peek(0) {
		s.at++
	}
	return string(s.text[start:s.at]), s.at > start
}

func (s *jaasScanner) quoted(quote rune) (string, bool) {
	var value []rune
	for i := 1; s.peek(i) >= 0; i++ {
		c := s.peek(i)
		if c == quote {
			s.at += i + 1
			return string(value), true
		}
		if c == '\\' {
			c, i = s.escape(i + 1)
		}
		value = append(value, c)
	}
	return "", false
}

// escape decodes what follows a backslash, and returns the offset of its last character.
func (s *jaasScanner) escape(i int) (c rune, last int) {
	octal := func(c rune) bool { return '0' <= c && c <= '7' }
	c = s.peek(i)
	if n := strings.IndexRune("abtnvfr", c); n >= 0 {
		return '\a' + rune(n), i
	}
	if !octal(c) {
		return c, i
	}
	c -= '0'
	for digits := 1; digits < 3 && octal(s.peek(i+1)) && c < 32; digits++ {
		i++
		c = c*8 + s.peek(i) - '0'
	}
	return c, i
}
