package syntax

import (
	"math"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// Limits on a statement.
const (
	// MaxStatement is the most bytes that a statement may have, after substitution.
	MaxStatement = 1 << 20
	// MaxDepth is the deepest that an expression or a type may nest. Each operator of a chain counts as a level.
	MaxDepth = 1000
)

// What errors say was expected, besides keywords and symbols.
const (
	aName        = "a name"
	anExpression = "an expression"
	aLiteral     = "a literal"
)

// parser descends the grammar. A rule that fails panics with an *Error, which parse returns.
type parser struct {
	text     string
	tokens   []token
	at       int
	expected []string // what has been tried at this token
	depth    int
	aliasEnd int  // the token after the last alias that had no AS
	secret   bool // the rest of the statement must not be quoted in an error
}

func parse[T any](piece Piece, rule func(*parser) T) (result T, err error) {
	if len(piece.Text) > MaxStatement {
		return result, tooLong(piece.Pos)
	}
	p := &parser{text: piece.Text, aliasEnd: -1}
	for l := newLexer(piece.Text, piece.Pos); len(p.tokens) == 0 || p.tokens[len(p.tokens)-1].kind != endToken; {
		p.tokens = append(p.tokens, l.next())
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			err = failure
		default:
			panic(failure)
		}
	}()
	parsed := rule(p)
	if p.peek().kind != endToken {
		if len(p.expected) == 0 {
			p.expected = []string{"nothing more"}
		}
		p.unexpected()
	}
	return parsed, nil
}

func (p *parser) peek() token       { return p.tokens[p.at] }
func (p *parser) ahead(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

func (p *parser) take() token {
	t := p.peek()
	p.at++
	p.expected = p.expected[:0]
	return t
}

// sees reports whether the next tokens are the keywords or symbols of phrase, which spaces separate.
func (p *parser) sees(phrase string) bool {
	i := 0
	for word := range strings.SplitSeq(phrase, " ") {
		if !p.ahead(i).is(word) {
			return false
		}
		i++
	}
	return true
}

// skips takes phrase if it is next. It is for what is not worth naming in an error, such as every operator.
func (p *parser) skips(phrase string) bool {
	if !p.sees(phrase) {
		return false
	}
	for range strings.SplitSeq(phrase, " ") {
		p.take()
	}
	return true
}

// accept takes phrase if its first word is next, and then the rest of it must follow.
func (p *parser) accept(phrase string) bool {
	first, rest, _ := strings.Cut(phrase, " ")
	if !p.skips(first) {
		p.expected = append(p.expected, phrase)
		return false
	}
	if rest != "" {
		p.expect(rest)
	}
	return true
}

// expect takes one of phrases, which start with different words, and returns it.
func (p *parser) expect(phrases ...string) string {
	for _, phrase := range phrases {
		if p.accept(phrase) {
			return phrase
		}
	}
	p.unexpected()
	return ""
}

// want takes the next token if ok, and otherwise fails, saying that what was expected.
func (p *parser) want(ok bool, what string) token {
	if !ok {
		p.expected = append(p.expected, what)
		p.unexpected()
	}
	return p.take()
}

// nest counts a level of recursion until the function that it returns is called.
func (p *parser) nest() (leave func()) {
	if p.depth++; p.depth > MaxDepth {
		p.tooDeep()
	}
	return func() { p.depth-- }
}

func (p *parser) tooDeep() {
	p.failAt(p.peek(), reason.TooLarge, "the statement nests deeper than the limit of %d levels", MaxDepth)
}

// separated reads one or more items with commas between them.
func separated[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// until reads any number of items with commas between them, and then closer.
func until[T any](p *parser, closer string, item func() T) []T {
	if p.accept(closer) {
		return nil
	}
	return oneOrMoreUntil(p, closer, item)
}

func oneOrMoreUntil[T any](p *parser, closer string, item func() T) []T {
	items := separated(p, item)
	p.expect(closer)
	return items
}

func (p *parser) name() string {
	t := p.want(p.peek().isName(), aName)
	if t.text == "" {
		p.failAt(t, reason.InvalidName, "a name cannot be empty")
	}
	return t.text
}

// sourceName reads the name of a stream or table, which can become the name of a topic.
func (p *parser) sourceName() string {
	t := p.peek()
	name := p.name()
	if skip(name, 0, func(c byte) bool { return c == '-' || isWordByte(c) && c != '@' }) < len(name) {
		p.failAt(t, reason.InvalidName, "the name of a stream or table may hold only letters, digits, _ and -")
	}
	return name
}

// resourceName reads the name of a topic or subject, which keeps its case.
func (p *parser) resourceName() string {
	t := p.want(p.peek().isName() || p.peek().kind == stringToken, aName)
	if next := p.peek(); next.start == t.end && (next.is(".") || next.is("-") || next.isNumber()) {
		p.failAt(next, reason.Syntax, "syntax error: a name that holds . or - must be in quotes")
	}
	if t.kind == wordToken {
		return p.text[t.start:t.end]
	}
	return t.text
}

func (p *parser) string() string {
	return p.want(p.peek().kind == stringToken, "a string in single quotes").text
}

// count reads a whole number of at least least.
func (p *parser) count(least int) int {
	t := p.want(p.peek().kind == integerToken, "a whole number")
	n, err := strconv.ParseInt(t.text, 10, 32)
	if err != nil || int(n) < least {
		p.failAt(t, reason.Number, "the number must be from %d to %d", least, math.MaxInt32)
	}
	return int(n)
}

func (p *parser) span() *Span {
	t := p.want(p.peek().kind == integerToken, "a whole number")
	unit, known := UnitNamed(p.peek().text)
	p.want(known && p.peek().kind == wordToken, "a unit of time, from MILLISECONDS to DAYS")
	n, err := strconv.ParseInt(t.text, 10, 64)
	if err != nil || n > math.MaxInt64/int64(unit.Duration()) {
		p.failAt(t, reason.Number, "the length of time is over the limit of 292 years")
	}
	return &Span{n, unit}
}

// spanAfter reads a span if phrase announces one.
func (p *parser) spanAfter(phrase string) *Span {
	if p.accept(phrase) {
		return p.span()
	}
	return nil
}

func (p *parser) seesLiteral() bool {
	t := p.peek()
	return t.isNumber() || t.kind == stringToken || t.is("NULL") || t.is("TRUE") || t.is("FALSE") || t.is("-") && p.ahead(1).isNumber()
}

func (p *parser) literal() *Literal {
	t := p.want(p.seesLiteral(), aLiteral)
	l := &Literal{Pos: t.pos, Text: t.text}
	if t.is("-") {
		t = p.take()
		l.Text += t.text
	}
	switch {
	case t.kind == stringToken:
		l.Kind = StringLiteral
	case t.kind == decimalToken:
		l.Kind = DecimalLiteral
	case t.kind == doubleToken:
		l.Kind, l.Text = DoubleLiteral, strings.ToUpper(l.Text)
		if _, err := strconv.ParseFloat(l.Text, 64); err != nil {
			p.failAt(t, reason.Number, "the number is too large for a DOUBLE")
		}
	case t.kind == integerToken:
		n, err := strconv.ParseInt(l.Text, 10, 64)
		if err != nil {
			p.failAt(t, reason.Number, "the number is too large for a BIGINT. Add a decimal point to make it a DECIMAL")
		}
		l.Kind, l.Text = BigintLiteral, strconv.FormatInt(n, 10)
		if n >= math.MinInt32 && n <= math.MaxInt32 {
			l.Kind = IntegerLiteral
		}
	case t.is("NULL"):
		l.Text = ""
	default:
		l.Kind, l.Text = BooleanLiteral, strings.ToLower(t.text)
	}
	return l
}

func (p *parser) typ() *Type {
	defer p.nest()()
	t := &Type{Pos: p.peek().pos}
	t.Name = p.want(p.peek().isName() || p.sees("DECIMAL"), "a type").text
	switch t.Name {
	case "ARRAY":
		p.expect("<")
		t.Elem = p.typ()
		p.expect(">")
	case "MAP":
		p.expect("<")
		t.Key = p.typ()
		p.expect(",")
		t.Elem = p.typ()
		p.expect(">")
	case "STRUCT":
		if !p.skips("<>") {
			p.expect("<")
			t.Fields = until(p, ">", func() TypeField { return TypeField{p.name(), p.typ()} })
		}
	case "DECIMAL":
		p.expect("(")
		t.Precision = p.count(0)
		p.expect(",")
		t.Scale = p.count(0)
		p.expect(")")
	default:
		if p.skips("(") {
			oneOrMoreUntil(p, ")", func() token { return p.want(p.peek().kind == integerToken || p.sees("STRING"), "a length") })
		}
	}
	if p.skips("ARRAY") {
		return &Type{Pos: t.Pos, Name: "ARRAY", Elem: t}
	}
	return t
}
