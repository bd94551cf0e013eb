package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	stringToken
	integerToken
	decimalToken
	doubleToken
	variableToken
	symbolToken
	unclosedToken // a string, quoted name or comment that runs to the end of the text
)

type token struct {
	kind       tokenKind
	text       string // a word in upper case; the content of a string, quoted name or variable; else as written
	start, end int
	pos        Pos
}

// lexer cuts text into tokens. It never fails: a stray character is a symbol that no rule of the grammar accepts.
type lexer struct {
	text string
	at   int
	pos  Pos
}

func newLexer(text string, pos Pos) *lexer {
	if pos == (Pos{}) {
		pos = Pos{1, 1}
	}
	return &lexer{text: text, pos: pos}
}

const bom = '\uFEFF'

func (l *lexer) advance(n int) {
	for _, r := range l.text[l.at : l.at+n] {
		if r == '\n' {
			l.pos = Pos{l.pos.Line + 1, 1}
		} else if r != bom {
			l.pos.Column++
		}
	}
	l.at += n
}

// blank returns the length of the space or comment that text starts with.
func blank(text string) int {
	switch r, size := utf8.DecodeRuneInString(text); {
	case unicode.IsSpace(r) || r == bom:
		return size
	case strings.HasPrefix(text, "--"):
		if end := strings.IndexAny(text, "\r\n"); end >= 0 {
			return end
		}
		return len(text)
	case strings.HasPrefix(text, "/*"):
		if end := strings.Index(text[2:], "*/"); end >= 0 {
			return end + 4
		}
	}
	return 0
}

func (l *lexer) next() token {
	for n := blank(l.text[l.at:]); n > 0; n = blank(l.text[l.at:]) {
		l.advance(n)
	}
	kind, n := scan(l.text[l.at:])
	t := token{kind: kind, text: l.text[l.at : l.at+n], start: l.at, end: l.at + n, pos: l.pos}
	l.advance(n)
	switch kind {
	case wordToken:
		t.text = strings.ToUpper(t.text)
	case stringToken, quotedToken:
		quote := t.text[:1]
		t.text = strings.ReplaceAll(t.text[1:n-1], quote+quote, quote)
	case variableToken:
		t.text = t.text[2 : n-1]
	default:
	}
	return t
}

// scan returns the kind and length of the token that text starts with.
func scan(text string) (tokenKind, int) {
	if text == "" {
		return endToken, 0
	}
	switch c := text[0]; {
	case c == '\'':
		return scanQuoted(text, stringToken)
	case c == '`' || c == '"':
		return scanQuoted(text, quotedToken)
	case isDigit(c) || c == '.' && len(text) > 1 && isDigit(text[1]):
		return scanNumber(text)
	case isWordByte(c) && c != '@':
		return wordToken, skip(text, 0, isWordByte)
	case strings.HasPrefix(text, "/*"):
		return unclosedToken, len(text)
	}
	if n := variableLength(text); n > 0 {
		return variableToken, n
	}
	switch text[:min(2, len(text))] {
	case "<>", "!=", "<=", ">=", "||", ":=", "->", "=>":
		return symbolToken, 2
	}
	_, size := utf8.DecodeRuneInString(text)
	return symbolToken, size
}

// variableLength returns the length of the ${name} that text starts with, or 0.
func variableLength(text string) int {
	if !strings.HasPrefix(text, "${") {
		return 0
	}
	if end := skip(text, 2, isWordByte); end > 2 && strings.HasPrefix(text[end:], "}") {
		return end + 1
	}
	return 0
}

func skip(text string, at int, over func(byte) bool) int {
	for at < len(text) && over(text[at]) {
		at++
	}
	return at
}

func scanQuoted(text string, kind tokenKind) (tokenKind, int) {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			if i++; i == len(text) || text[i] != text[0] {
				return kind, i
			}
		}
	}
	return unclosedToken, len(text)
}

func scanNumber(text string) (tokenKind, int) {
	kind, n := integerToken, skip(text, 0, isDigit)
	if strings.HasPrefix(text[n:], ".") {
		kind, n = decimalToken, skip(text, n+1, isDigit)
	}
	if n+1 < len(text) && (text[n] == 'e' || text[n] == 'E') {
		digits := n + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if end := skip(text, digits, isDigit); end > digits {
			kind, n = doubleToken, end
		}
	}
	// A name may start with a digit.
	if word := skip(text, 0, isWordByte); word > n {
		return wordToken, word
	}
	return kind, n
}

func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && t.text == text
}

func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !isReserved(t.text)
}

func (t token) isNumber() bool {
	return t.kind == integerToken || t.kind == decimalToken || t.kind == doubleToken
}
