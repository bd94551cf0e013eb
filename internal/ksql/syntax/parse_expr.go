package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// wholeExpr reads an expression that is not inside another.
func (p *parser) wholeExpr() Expr { return p.limited(p.expr()) }

func (p *parser) wholeValue() Expr { return p.limited(p.value()) }

// limited refuses a tree that is too deep. Chains of operators deepen it without any recursion of the parser.
func (p *parser) limited(e Expr) Expr {
	if deeper(e, MaxDepth) {
		p.tooDeep()
	}
	return e
}

func deeper(e Expr, limit int) bool {
	_, children := clone(e)
	for _, child := range children {
		if limit <= 1 || deeper(*child, limit-1) {
			return true
		}
	}
	return false
}

// operator takes one of ops if it is next.
func (p *parser) operator(ops ...Op) (Op, bool) {
	for _, op := range ops {
		if p.skips(string(op)) {
			return op, true
		}
	}
	return "", false
}

// chain reads operands joined by any of ops, grouping from the left.
func (p *parser) chain(operand func() Expr, join func(Pos, Op, Expr, Expr) Expr, ops ...Op) Expr {
	left := operand()
	for op, ok := p.operator(ops...); ok; op, ok = p.operator(ops...) {
		left = join(left.Position(), op, left, operand())
	}
	return left
}

func logical(pos Pos, op Op, left, right Expr) Expr    { return &Logical{pos, op, left, right} }
func arithmetic(pos Pos, op Op, left, right Expr) Expr { return &Arithmetic{pos, op, left, right} }

func concatenation(pos Pos, _ Op, left, right Expr) Expr {
	return &Call{Pos: pos, Name: "CONCAT", Args: []Expr{left, right}}
}

func (p *parser) expr() Expr        { return p.chain(p.conjunction, logical, Or) }
func (p *parser) conjunction() Expr { return p.chain(p.negation, logical, And) }
func (p *parser) value() Expr       { return p.chain(p.sum, concatenation, "||") }
func (p *parser) sum() Expr         { return p.chain(p.product, arithmetic, Add, Subtract) }
func (p *parser) product() Expr     { return p.chain(p.signed, arithmetic, Multiply, Divide, Modulo) }

func (p *parser) negation() Expr {
	if pos := p.peek().pos; p.skips("NOT") {
		defer p.nest()()
		return &Not{pos, p.negation()}
	}
	return p.predicate()
}

func negatedIf(not bool, e Expr) Expr {
	if not {
		return &Not{e.Position(), e}
	}
	return e
}

func (p *parser) predicate() Expr {
	left := p.value()
	pos := left.Position()
	if op, ok := p.operator(Equal, NotEqual, "!=", Less, LessOrEqual, Greater, GreaterOrEqual, Distinct, NotDistinct); ok {
		if op == "!=" {
			op = NotEqual
		}
		return &Comparison{pos, op, left, p.value()}
	}
	if p.skips("IS") {
		not := p.accept("NOT")
		p.expect("NULL", "DISTINCT FROM")
		return negatedIf(not, &IsNull{pos, left})
	}
	not := p.skips("NOT")
	if !not && !p.sees("BETWEEN") && !p.sees("IN") && !p.sees("LIKE") {
		return left
	}
	switch p.expect("BETWEEN", "IN", "LIKE") {
	case "BETWEEN":
		low := p.value()
		p.expect("AND")
		return negatedIf(not, &Between{pos, left, low, p.value()})
	case "IN":
		defer p.nest()()
		p.expect("(")
		return negatedIf(not, &In{pos, left, oneOrMoreUntil(p, ")", p.expr)})
	default:
		return negatedIf(not, &Like{pos, left, p.value(), p.escape()})
	}
}

func (p *parser) escape() rune {
	if !p.sees("ESCAPE") || p.ahead(1).kind != stringToken {
		return 0
	}
	p.take()
	t := p.take()
	if utf8.RuneCountInString(t.text) != 1 {
		p.failAt(t, reason.Syntax, "syntax error: ESCAPE takes exactly one character")
	}
	r, _ := utf8.DecodeRuneInString(t.text)
	return r
}

func (p *parser) signed() Expr {
	defer p.nest()()
	if pos := p.peek().pos; !p.seesLiteral() {
		if op, ok := p.operator(Add, Subtract); ok {
			return &Sign{pos, op, p.signed()}
		}
	}
	e := p.postfix()
	for p.skips("AT") {
		p.expect("TIME ZONE")
		e = &AtTimeZone{e.Position(), e, p.string()}
	}
	return e
}

func (p *parser) postfix() Expr {
	e := p.primary()
	for {
		switch {
		case p.skips("["):
			e = &Subscript{e.Position(), e, p.value()}
			p.expect("]")
		case !p.sees("-> *") && p.skips("->"):
			e = &Field{e.Position(), e, p.name()}
		default:
			return e
		}
	}
}

func (p *parser) primary() Expr {
	pos := p.peek().pos
	switch {
	case p.seesLiteral():
		return p.literal()
	case p.skips("("):
		e := p.expr()
		p.expect(")")
		return e
	case p.skips("CASE"):
		return p.caseExpr(pos)
	case p.skips("CAST"):
		p.expect("(")
		operand := p.expr()
		p.expect("AS")
		cast := &Cast{pos, operand, p.typ()}
		p.expect(")")
		return cast
	case p.skips("ARRAY ["):
		return &Array{pos, until(p, "]", p.expr)}
	case p.skips("MAP ("):
		return &Map{pos, until(p, ")", func() MapEntry { return MapEntry{p.expr(), p.assigned()} })}
	case p.skips("STRUCT ("):
		return &Struct{pos, until(p, ")", func() StructField { return StructField{p.name(), p.assigned()} })}
	case !p.peek().isName():
		p.want(false, anExpression)
	}
	name := p.name()
	switch {
	case p.peek().kind == stringToken:
		return &TypedLiteral{pos, name, p.string()}
	case p.skips("( * )"):
		return &Call{Pos: pos, Name: strings.ToUpper(name), Star: true}
	case p.skips("("):
		return &Call{Pos: pos, Name: strings.ToUpper(name), Args: until(p, ")", p.argument)}
	case p.skips("."):
		return &Column{pos, name, p.name()}
	default:
		return &Column{Pos: pos, Name: name}
	}
}

func (p *parser) assigned() Expr {
	p.expect(":=")
	return p.expr()
}

func (p *parser) caseExpr(pos Pos) Expr {
	c := &Case{Pos: pos}
	if !p.sees("WHEN") {
		c.Operand = p.value()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		condition := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{condition, p.expr()})
	}
	if p.accept("ELSE") {
		c.Else = p.expr()
	}
	p.expect("END")
	return c
}

func (p *parser) argument() Expr {
	t := p.peek()
	if unit, known := UnitNamed(t.text); known && t.kind == wordToken && !t.isName() {
		p.take()
		return &Unit{t.pos, unit}
	}
	if !p.seesLambda() {
		return p.expr()
	}
	lambda := &Lambda{Pos: t.pos}
	if p.skips("(") {
		lambda.Params = oneOrMoreUntil(p, ")", p.name)
	} else {
		lambda.Params = []string{p.name()}
	}
	p.expect("=>")
	lambda.Body = p.expr()
	return lambda
}

func (p *parser) seesLambda() bool {
	if !p.sees("(") {
		return p.ahead(1).is("=>")
	}
	n := 1
	for p.ahead(n).isName() && p.ahead(n+1).is(",") {
		n += 2
	}
	return p.ahead(n+1).is(")") && p.ahead(n+2).is("=>")
}
