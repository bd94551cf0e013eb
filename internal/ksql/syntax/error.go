package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/plugin"
)

// Error is a fault at a place in a statement. It quotes nothing from a statement that may hold a secret.
type Error struct {
	Pos     Pos
	Code    reason.Code
	Message string
	// Excerpt is the text that leads up to the fault, and a second line that points at it. It may be empty.
	Excerpt string
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("line %d, column %d: %s\n%s", e.Pos.Line, e.Pos.Column, e.Message, e.Excerpt), "\n")
}

// Reason says which kind of fault it is.
func (e *Error) Reason() reason.Code { return e.Code }

func errorAt(pos Pos, code reason.Code, format string, args ...any) *Error {
	return &Error{Pos: pos, Code: code, Message: fmt.Sprintf(format, args...)}
}

func tooLong(pos Pos) *Error {
	return errorAt(Pos{max(pos.Line, 1), max(pos.Column, 1)}, reason.TooLarge, "the statement is longer than the limit of %d bytes", MaxStatement)
}

// failAt stops the parser with an error about t.
func (p *parser) failAt(t token, code reason.Code, format string, args ...any) {
	err := errorAt(t.pos, code, format, args...)
	if !p.secret {
		err.Excerpt = p.excerpt(t)
	}
	panic(err)
}

// excerpt ends at t: what follows has not been read, so it could be a secret.
func (p *parser) excerpt(t token) string {
	const width = 60
	before := []rune(p.text[strings.LastIndexAny(p.text[:t.start], "\r\n")+1 : t.start])
	if len(before) > width {
		before = append([]rune("..."), before[len(before)-width:]...)
	}
	line := strings.ReplaceAll(string(before)+p.spelling(t), "\t", " ")
	return "  " + line + "\n  " + strings.Repeat(" ", len(before)) + "^"
}

// spelling returns the start of t as it was written. Of a string it gives only the opening quote.
func (p *parser) spelling(t token) string {
	written := p.text[t.start:t.end]
	if t.kind == stringToken || t.kind == unclosedToken {
		return written[:1]
	}
	if end := strings.IndexAny(written, "\r\n"); end >= 0 {
		written = written[:end] + "..."
	}
	if utf8.RuneCountInString(written) > 40 {
		written = string([]rune(written)[:40]) + "..."
	}
	return written
}

// unexpected stops the parser at the next token, which is none of the things that were tried there.
func (p *parser) unexpected() {
	t := p.peek()
	if t.kind == unclosedToken {
		what := map[byte]string{'\'': "string", '/': "comment", '`': "quoted name", '"': "quoted name"}[t.text[0]]
		p.failAt(t, reason.Syntax, "syntax error: the %s that starts here is never closed", what)
	}
	found := p.spelling(t)
	switch {
	case t.kind == endToken:
		found = "the end of the statement"
	case t.kind == stringToken:
		found = "a string"
	case p.secret:
		found = "something else"
	case t.kind == symbolToken:
		found = fmt.Sprintf("%q", t.text)
	}
	message := fmt.Sprintf("syntax error: expected %s, but found %s", alternatives(p.expected), found)
	if hint := p.hint(t); hint != "" {
		message += ". " + hint
	}
	p.failAt(t, reason.Syntax, "%s", message)
}

func alternatives(expected []string) string {
	var shown []string
	for _, text := range expected {
		if !unicode.IsLetter(rune(text[0])) {
			text = `"` + text + `"`
		}
		if !slices.Contains(shown, text) {
			shown = append(shown, text)
		}
	}
	if last := len(shown) - 1; last > 0 {
		return strings.Join(shown[:last], ", ") + " or " + shown[last]
	}
	return strings.Join(shown, "")
}

// hint guesses what the writer meant by t.
func (p *parser) hint(t token) string {
	previous := p.tokens[max(p.at-1, 0)]
	wantsName := slices.Contains(p.expected, aName) || slices.Contains(p.expected, anExpression)
	switch {
	case t.kind == quotedToken && slices.Contains(p.expected, aLiteral):
		return "Text goes in single quotes"
	case t.kind == symbolToken && strings.ContainsAny(t.text, "‘’“”"):
		return "Use plain quotes in place of typographic ones"
	case p.secret:
		return ""
	case t.kind == quotedToken && strings.HasPrefix(strings.TrimSpace(t.text), ","):
		return fmt.Sprintf("The opening quote looks misplaced: did you mean , %s?", Quote(strings.Trim(t.text, ", \t\r\n")))
	case (t.is("STREAM") || t.is("TABLE")) && previous.is("FROM") && p.ahead(1).isName():
		return fmt.Sprintf("Remove %s: write FROM %s", t.text, p.spelling(p.ahead(1)))
	case wantsName && previous.is(",") && (t.is("FROM") || t.is(")") || t.is(">")):
		return "Remove the comma before it"
	case t.is("=") && previous.is("="):
		return "Equality is written with one ="
	case t.is(".") && slices.Contains(p.expected, "FROM"):
		return "The field of a struct is written with ->"
	case wantsName && t.kind == wordToken && isReserved(t.text):
		return fmt.Sprintf("%s is a reserved word: to use it as a name, write %s", t.text, Quote(t.text))
	case t.is("CREATE") || t.is("INSERT") || t.is("DROP"):
		if slices.Contains(p.expected, ";") {
			return "Is the semicolon after the statement before it missing?"
		}
	}
	return p.misspelling(t, previous)
}

func (p *parser) misspelling(t, previous token) string {
	keywords := slices.DeleteFunc(slices.Clone(p.expected), func(s string) bool { return s[0] < 'A' || s[0] > 'Z' })
	if t.kind == wordToken && len(t.text) > 2 && !isReserved(t.text) {
		if near := plugin.Nearest(t.text, keywords); near != "" {
			return "Did you mean " + near + "?"
		}
	}
	// A misspelt keyword can pass for an alias, so that the fault shows one token later.
	if p.aliasEnd == p.at && previous.kind == wordToken && len(previous.text) > 2 {
		if near := plugin.Nearest(previous.text, keywords); near != "" {
			return fmt.Sprintf("Did you mean %s in place of %s?", near, p.spelling(previous))
		}
	}
	return ""
}
