package syntax

import (
	"fmt"
	"strings"
)

// Quote returns name as it must be written to mean itself: bare if that will do, else in backticks.
func Quote(name string) string {
	bare := name != "" && !isReserved(name) && !isDigit(name[0]) && name[0] != '@'
	for i := 0; bare && i < len(name); i++ {
		bare = isWordByte(name[i]) && (name[i] < 'a' || name[i] > 'z')
	}
	if bare {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// QuoteString returns text as a string literal.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// printer builds canonical text in one buffer, so that time is linear however deep the tree.
type printer struct{ strings.Builder }

// put writes strings, expressions and types.
func (p *printer) put(parts ...any) {
	for _, part := range parts {
		switch part := part.(type) {
		case Expr:
			p.expr(part)
		case *Type:
			p.typ(part)
		default:
			fmt.Fprint(p, part)
		}
	}
}

func (p *printer) putIf(condition bool, parts ...any) {
	if condition {
		p.put(parts...)
	}
}

func list[T any](p *printer, items []T, each func(T)) {
	for i, item := range items {
		p.putIf(i > 0, ", ")
		each(item)
	}
}

func text(parts ...any) string {
	var p printer
	p.put(parts...)
	return p.String()
}

// Precedence, from loosest to tightest.
const (
	precOr = iota + 1
	precAnd
	precNot
	precPredicate
	precSum
	precProduct
	precSign
	precZone
	precPrimary
)

func precedence(e Expr) int {
	switch e := e.(type) {
	case *Logical:
		if e.Op == Or {
			return precOr
		}
		return precAnd
	case *Not:
		return precNot
	case *Comparison, *IsNull, *Between, *In, *Like:
		return precPredicate
	case *Arithmetic:
		if e.Op == Add || e.Op == Subtract {
			return precSum
		}
		return precProduct
	case *Sign:
		return precSign
	case *AtTimeZone:
		return precZone
	default:
		return precPrimary
	}
}

// operand writes e, in parentheses if it binds less tightly than least.
func (p *printer) operand(e Expr, least int) {
	if precedence(e) < least {
		p.put("(", e, ")")
	} else {
		p.expr(e)
	}
}

// tight writes e where nothing but a primary can stand. A literal gets parentheses too, since
// a sign before a number would join it, and two minus signs in a row would start a comment.
func (p *printer) tight(e Expr) {
	if _, literal := e.(*Literal); literal {
		p.put("(", e, ")")
	} else {
		p.operand(e, precPrimary)
	}
}

func (p *printer) binary(left Expr, leftLeast int, op Op, right Expr, rightLeast int) {
	p.operand(left, leftLeast)
	p.put(" ", op, " ")
	p.operand(right, rightLeast)
}

func (p *printer) expr(e Expr) {
	switch e := e.(type) {
	case *Literal:
		p.literal(e)
	case *TypedLiteral:
		p.put(Quote(e.Type), " ", QuoteString(e.Text))
	case *Column:
		p.putIf(e.Source != "", Quote(e.Source), ".")
		p.put(Quote(e.Name))
	case *Field:
		p.tight(e.Base)
		p.put("->", Quote(e.Name))
	case *Subscript:
		p.tight(e.Base)
		p.put("[")
		p.operand(e.Index, precSum)
		p.put("]")
	case *Sign:
		p.put(e.Op)
		p.tight(e.Operand)
	case *Arithmetic:
		p.binary(e.Left, precedence(e), e.Op, e.Right, precedence(e)+1)
	case *Logical:
		p.binary(e.Left, precedence(e), e.Op, e.Right, precedence(e)+1)
	case *Comparison:
		p.binary(e.Left, precSum, e.Op, e.Right, precSum)
	case *Not:
		p.put("NOT ")
		p.operand(e.Operand, precNot)
	case *IsNull:
		p.operand(e.Operand, precSum)
		p.put(" IS NULL")
	case *Between:
		p.binary(e.Operand, precSum, "BETWEEN", e.Low, precSum)
		p.put(" AND ")
		p.operand(e.High, precSum)
	case *In:
		p.operand(e.Operand, precSum)
		p.put(" IN (")
		list(p, e.List, p.expr)
		p.put(")")
	case *Like:
		p.binary(e.Operand, precSum, "LIKE", e.Pattern, precSum)
		p.putIf(e.Escape != 0, " ESCAPE ", QuoteString(string(e.Escape)))
	case *AtTimeZone:
		p.operand(e.Operand, precZone)
		p.put(" AT TIME ZONE ", QuoteString(e.Zone))
	default:
		p.bracketed(e)
	}
}

// bracketed writes the expressions that delimit themselves.
func (p *printer) bracketed(e Expr) {
	switch e := e.(type) {
	case *Case:
		p.put("CASE")
		if e.Operand != nil {
			p.put(" ")
			p.operand(e.Operand, precSum)
		}
		for _, when := range e.Whens {
			p.put(" WHEN ", when.Condition, " THEN ", when.Result)
		}
		p.putIf(e.Else != nil, " ELSE ", e.Else)
		p.put(" END")
	case *Cast:
		p.put("CAST(", e.Operand, " AS ", e.Type, ")")
	case *Array:
		p.put("ARRAY[")
		list(p, e.Items, p.expr)
		p.put("]")
	case *Map:
		p.put("MAP(")
		list(p, e.Entries, func(entry MapEntry) { p.put(entry.Key, " := ", entry.Value) })
		p.put(")")
	case *Struct:
		p.put("STRUCT(")
		list(p, e.Fields, func(field StructField) { p.put(Quote(field.Name), " := ", field.Value) })
		p.put(")")
	case *Call:
		p.put(Quote(e.Name), "(")
		p.putIf(e.Star, "*")
		list(p, e.Args, p.expr)
		p.put(")")
	case *Lambda:
		p.put("(")
		list(p, e.Params, p.name)
		p.put(") => ", e.Body)
	case *Unit:
		p.put(e.Unit)
	}
}

func (p *printer) name(name string) { p.put(Quote(name)) }

func (p *printer) literal(l *Literal) {
	switch l.Kind {
	case NullLiteral:
		p.put("NULL")
	case StringLiteral:
		p.put(QuoteString(l.Text))
	default:
		p.put(strings.ToUpper(l.Text))
	}
}

func (p *printer) typ(t *Type) {
	switch t.Name {
	case "ARRAY":
		p.put("ARRAY<", t.Elem, ">")
	case "MAP":
		p.put("MAP<", t.Key, ", ", t.Elem, ">")
	case "STRUCT":
		p.put("STRUCT<")
		list(p, t.Fields, func(field TypeField) { p.put(Quote(field.Name), " ", field.Type) })
		p.put(" >"[min(len(t.Fields), 1):])
	case "DECIMAL":
		p.put("DECIMAL(", t.Precision, ", ", t.Scale, ")")
	default:
		p.name(t.Name)
	}
}

func (t *Type) String() string         { return text(t) }
func (e *Literal) String() string      { return text(e) }
func (e *TypedLiteral) String() string { return text(e) }
func (e *Column) String() string       { return text(e) }
func (e *Field) String() string        { return text(e) }
func (e *Subscript) String() string    { return text(e) }
func (e *Sign) String() string         { return text(e) }
func (e *Arithmetic) String() string   { return text(e) }
func (e *Comparison) String() string   { return text(e) }
func (e *Logical) String() string      { return text(e) }
func (e *Not) String() string          { return text(e) }
func (e *IsNull) String() string       { return text(e) }
func (e *Between) String() string      { return text(e) }
func (e *In) String() string           { return text(e) }
func (e *Like) String() string         { return text(e) }
func (e *Case) String() string         { return text(e) }
func (e *Cast) String() string         { return text(e) }
func (e *AtTimeZone) String() string   { return text(e) }
func (e *Array) String() string        { return text(e) }
func (e *Map) String() string          { return text(e) }
func (e *Struct) String() string       { return text(e) }
func (e *Call) String() string         { return text(e) }
func (e *Lambda) String() string       { return text(e) }
func (e *Unit) String() string         { return text(e) }
