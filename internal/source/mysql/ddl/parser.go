package ddl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Statement is a statement with what the session added to it.
type Statement struct {
	SQL string
	// Database is the session's default one.
	Database string
	Mode     Mode
}

// parser reads tokens with one of look-ahead. After its first error it sees the end of the statement.
type parser struct {
	scanner
	database    string
	token, last token
	first       int
	err         error
}

func newParser(s Statement) *parser {
	p := &parser{scanner: scanner{sql: s.SQL, mode: s.Mode}, database: s.Database}
	p.advance()
	if p.first = p.token.start; p.versioned {
		p.first = strings.LastIndex(p.sql[:p.first], "/*!")
	}
	return p
}

func (p *parser) advance() token {
	p.last = p.token
	if p.err == nil {
		p.token, p.err = p.next()
	}
	if p.err != nil || p.token.kind == mark && p.token.value == ";" {
		p.token, p.at = token{}, len(p.sql)
	}
	return p.last
}

// fail shows where, not what: a statement may hold data.
func (p *parser) fail(wanted string) {
	if p.err == nil {
		p.err, p.token = fmt.Errorf("expected %s after byte %d", wanted, p.last.end), token{}
	}
}

// is reports whether the next token is one of some keywords or marks.
func (p *parser) is(choices ...string) bool {
	return (p.token.kind == word || p.token.kind == mark) &&
		slices.ContainsFunc(choices, func(c string) bool { return strings.EqualFold(c, p.token.value) })
}

// takeAny passes one of some keywords or marks.
func (p *parser) takeAny(choices ...string) bool {
	if !p.is(choices...) {
		return false
	}
	p.advance()
	return true
}

// take passes a run of keywords or marks, whole or not at all.
func (p *parser) take(run ...string) bool {
	before := *p
	for _, wanted := range run {
		if !p.takeAny(wanted) {
			*p = before
			return false
		}
	}
	return true
}

func (p *parser) expect(wanted string) {
	if !p.take(wanted) {
		p.fail(wanted)
	}
}

func (p *parser) name() string {
	switch p.token.kind {
	case word, quotedName, number:
		return p.advance().value
	case text:
		return Unquote(p.advance().value)
	default:
		p.fail("a name")
		return ""
	}
}

func (p *parser) tableID() TableID {
	p.take(".")
	id := TableID{p.database, p.name()}
	if p.take(".") {
		id = TableID{id.Name, p.name()}
	}
	return id
}

func (p *parser) integer() int {
	n, err := strconv.ParseFloat(p.token.value, 64)
	if err != nil {
		p.fail("a number")
	}
	p.advance()
	return int(min(n, 1<<31-1))
}

// skip passes a token, or all that a parenthesis encloses.
func (p *parser) skip() {
	for depth := 0; ; {
		if p.is("(") {
			depth++
		} else if p.is(")") {
			depth--
		}
		if p.advance(); depth <= 0 {
			return
		}
		if p.token.kind == end {
			p.fail(")")
			return
		}
	}
}

func (p *parser) atItemEnd() bool { return p.token.kind == end || p.is(",", ")") }

func (p *parser) skipItem() {
	for !p.atItemEnd() {
		p.skip()
	}
}

// whole reads to the end, and returns the statement without the comments around it.
func (p *parser) whole() string {
	for p.token.kind != end {
		p.advance()
	}
	return p.sql[p.first:max(p.first, p.last.end, p.closed)]
}

// charset reads a CHARACTER SET or COLLATE clause, if one comes, and returns the character set. DEFAULT gives "default".
func (p *parser) charset() (name string, found bool) {
	collation := p.take("COLLATE")
	if !collation && !p.take("CHARSET") && !p.take("CHARACTER", "SET") && !p.take("CHAR", "SET") {
		return "", false
	}
	p.take("=")
	name = strings.ToLower(p.name())
	if collation {
		if name, _, _ = strings.Cut(name, "_"); name == "default" {
			return "", true
		}
	}
	return name, true
}

// literal reads a string literal, and respells it so that [Unquote] reads it under any mode.
func (p *parser) literal() string {
	if p.token.kind != text {
		p.fail("a string")
		return "''"
	}
	written := p.advance().value
	if p.mode.NoBackslashEscapes {
		written = strings.ReplaceAll(written, `\`, `\\`)
	}
	if written[0] == '"' {
		return quoteText(Unquote(written))
	}
	return written
}

func quoteText(s string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(s) + "'"
}

// comment returns what stands between the quotes.
func (p *parser) comment() *string {
	literal := p.literal()
	return new(literal[1 : len(literal)-1])
}
