// Package expr checks the types of a SQL expression and compiles it to closures over a row.
//
// The rules are ksqlDB's. A comparison with a NULL value is false, so its negation is true. Arithmetic, logic and
// LIKE fail on a NULL value. A failure makes the whole expression NULL, unless it is within a CAST, an item of a
// constructor, or a call that is an argument: then only that part is NULL. Either way the Context hears of it.
package expr

import (
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// Context is the working space of one goroutine. The zero Context is ready for use.
type Context = function.Context

// Column is a place in a row, and the type of what is there.
type Column struct {
	Slot int
	Type *sqltype.Type
}

// Scope says what the names in an expression mean. Any of its functions may be nil.
type Scope struct {
	// Column finds a column. Its error is passed on as it is.
	Column func(*syntax.Column) (Column, error)
	// Computed is asked first about each part of an expression, and says whether the row already has its value.
	Computed func(syntax.Expr) (Column, bool)
	// Type finds a type that was made by CREATE TYPE.
	Type func(name string) (*sqltype.Type, bool)
}

// Expr is a compiled expression. It is safe for concurrent use, each goroutine with its own Context.
type Expr struct {
	// Type is of kind Null for a bare NULL.
	Type *sqltype.Type
	// Reads has the slots that the expression reads, in order.
	Reads []int
	// Warnings has the parts that fail whatever the row, such as a call with a wrong pattern.
	Warnings []string

	eval function.Eval
}

// Eval computes the expression for a row. A failure gives NULL, and is told to the context's Report.
func (e *Expr) Eval(c *Context, row []data.Value) data.Value { return c.Run(e.eval, row) }

// Compile checks and compiles an expression. Its errors have a position and a [reason.Code].
func Compile(e syntax.Expr, s Scope) (*Expr, error) {
	c := compiler{scope: s}
	return c.finish(c.compile(e))
}

// CompileTable compiles a call of a table function. The result's Type is that of one value,
// and the Items of what its Eval returns are the values.
func CompileTable(call *syntax.Call, s Scope) (*Expr, error) {
	c := compiler{scope: s}
	return c.finish(c.call(call, function.Table))
}

func (c *compiler) finish(o function.Operand, err error) (*Expr, error) {
	if err != nil {
		return nil, err
	}
	slices.Sort(c.reads)
	return &Expr{Type: o.Type, Reads: slices.Compact(c.reads), Warnings: c.warnings, eval: o.Eval}, nil
}

// Constant evaluates an expression that reads no column, for a column of some type. Any failure is an error.
func Constant(e syntax.Expr, to *sqltype.Type, s Scope) (data.Value, error) {
	compiled, err := Compile(e, Scope{Type: s.Type})
	if err != nil {
		return data.Value{}, err
	}
	v := compiled.Eval(&Context{Report: func(failure error) { err = failure }}, nil)
	if err == nil {
		v, err = sqlvalue.Coerce(v, compiled.Type, to)
	}
	if err != nil {
		return data.Value{}, reject(e, reason.BadLiteral, "%w", err)
	}
	return v, nil
}

// FitLiteral returns a number literal as a cast to a DECIMAL type that holds it, and anything else as it is.
func FitLiteral(e syntax.Expr, to *sqltype.Type) syntax.Expr {
	literal, isLiteral := e.(*syntax.Literal)
	if !isLiteral || to.Kind != sqltype.Decimal || literal.Kind == syntax.StringLiteral {
		return e
	}
	d, err := data.ParseDecimal(literal.Text)
	if err == nil {
		d, err = sqlvalue.FitDecimal(d, to)
	}
	if err != nil {
		return e
	}
	return &syntax.Cast{
		Pos:     literal.Pos,
		Operand: &syntax.Literal{Pos: literal.Pos, Kind: syntax.StringLiteral, Text: string(d.AppendPlain(nil))},
		Type:    &syntax.Type{Name: "DECIMAL", Precision: to.Precision, Scale: to.Scale},
	}
}

type positioned interface{ Position() syntax.Pos }

// located puts the position of a node, if it has one, before an error.
func located(at positioned, err error) error {
	if pos := at.Position(); pos != (syntax.Pos{}) {
		return fmt.Errorf("line %d, column %d: %w", pos.Line, pos.Column, err)
	}
	return err
}

func reject(at positioned, code reason.Code, format string, args ...any) error {
	return located(at, reason.Errorf(code, format, args...))
}

// brief returns an expression's text for a message.
func brief(e syntax.Expr) string {
	const most = 80
	if text := []rune(e.String()); len(text) > most {
		return string(text[:most]) + "..."
	}
	return e.String()
}
