package expr

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// nullOperand is the failure of an operator that needs a value.
func nullOperand(operator any) error { return fmt.Errorf("an operand of %s is NULL", operator) }

func (c *compiler) sign(e *syntax.Sign) (operand, error) {
	o, err := c.compile(e.Operand)
	if err != nil {
		return o, err
	}
	kind, eval, errNull := o.Type.Kind, o.Eval, nullOperand(e.Op)
	if !kind.IsNumber() {
		return o, reject(e, reason.Operand, "a sign needs a number, and %s is %s", brief(e.Operand), o.Type)
	}
	return operand{Type: o.Type, Eval: func(x *Context) data.Value {
		switch v := eval(x); {
		case v.IsNull():
			return x.Fail(errNull)
		case e.Op == syntax.Add:
			return v
		case kind == sqltype.Double:
			return data.Float64(-v.Float())
		case kind == sqltype.Decimal:
			return sqlvalue.Negate(v.Decimal()).Value()
		default:
			negated, err := sqlvalue.NegateInteger(v)
			if err != nil {
				return x.Fail(err)
			}
			return negated
		}
	}}, nil
}

// operation computes a result from two values that are not null.
type operation func(a, b data.Value) (data.Value, error)

func (c *compiler) arithmetic(e *syntax.Arithmetic) (operand, error) {
	operands, err := c.compileAll(e.Left, e.Right)
	if err != nil {
		return operand{}, err
	}
	left, right := operands[0], operands[1]
	var t *sqltype.Type
	var operate operation
	switch l, r := left.Type.Kind, right.Type.Kind; {
	case l == sqltype.String && r == sqltype.String && e.Op == syntax.Add:
		return concatenation(left, right), nil
	case !l.IsNumber() || !r.IsNumber():
		return operand{}, reject(e, reason.Arithmetic, "there is no arithmetic %s %s %s, in %s", left.Type, e.Op, right.Type, brief(e))
	case max(l, r) == sqltype.Decimal:
		t, operate = decimalOperation(e.Op, left.Type.AsDecimal(), right.Type.AsDecimal())
		if err := sqltype.CheckDecimal(t.Precision, t.Scale); err != nil {
			return operand{}, reject(e, reason.InvalidType, "the result of %s is too wide: %w", e.Op, err)
		}
	case max(l, r) == sqltype.Double:
		t, operate = sqltype.DoubleType, doubleOperation(e.Op)
	default:
		t = sqltype.Common(left.Type, right.Type)
		operate = integerOperation(e.Op, t.Kind)
	}
	first, second, errNull := left.Eval, right.Eval, nullOperand(e.Op)
	return operand{Type: t, Eval: func(x *Context) data.Value {
		a, b := first(x), second(x)
		if a.IsNull() || b.IsNull() {
			return x.Fail(errNull)
		}
		v, err := operate(a, b)
		if err != nil {
			return x.Fail(err)
		}
		return v
	}}, nil
}

// concatenation is Java's + on strings, which writes NULL as null.
func concatenation(left, right operand) operand {
	text := func(v data.Value) string {
		if v.IsNull() {
			return "null"
		}
		return v.Text()
	}
	return operand{Type: sqltype.StringType, Eval: func(x *Context) data.Value {
		v, err := x.Concat(text(left.Eval(x)), text(right.Eval(x)))
		if err != nil {
			return x.Fail(err)
		}
		return v
	}}
}

// integerOperation fails where Java would wrap around.
func integerOperation(op syntax.Op, kind sqltype.Kind) operation {
	f := map[syntax.Op]func(x, y int64) (n int64, fits bool){
		syntax.Add:      func(x, y int64) (int64, bool) { return x + y, (x+y > x) == (y > 0) },
		syntax.Subtract: func(x, y int64) (int64, bool) { return x - y, (x-y < x) == (y > 0) },
		syntax.Multiply: multiply,
		syntax.Divide:   func(x, y int64) (int64, bool) { return x / y, x != math.MinInt64 || y != -1 },
		syntax.Modulo:   func(x, y int64) (int64, bool) { return x % y, true },
	}[op]
	divides := op == syntax.Divide || op == syntax.Modulo
	return func(a, b data.Value) (data.Value, error) {
		if divides && b.Int() == 0 {
			return data.Value{}, sqlvalue.ErrDivisionByZero
		}
		n, fits := f(a.Int(), b.Int())
		return sqlvalue.CheckedInteger(kind, n, fits)
	}
}

func multiply(x, y int64) (product int64, fits bool) {
	high, low := bits.Mul64(uint64(x), uint64(y))
	// The signed product's high half must only repeat the sign of its low half.
	return int64(low), int64(high)-(x>>63&y)-(y>>63&x) == int64(low)>>63
}

func doubleOperation(op syntax.Op) operation {
	f := map[syntax.Op]func(x, y float64) float64{
		syntax.Add:      func(x, y float64) float64 { return x + y },
		syntax.Subtract: func(x, y float64) float64 { return x - y },
		syntax.Multiply: func(x, y float64) float64 { return x * y },
		syntax.Divide:   func(x, y float64) float64 { return x / y },
		syntax.Modulo:   math.Mod,
	}[op]
	return func(a, b data.Value) (data.Value, error) {
		return data.Float64(f(sqlvalue.Float(a), sqlvalue.Float(b))), nil
	}
}

// decimalOperation also returns the type of the result, which has room for it except where a quotient does not end.
func decimalOperation(op syntax.Op, l, r *sqltype.Type) (*sqltype.Type, operation) {
	lWhole, rWhole, scale := l.Precision-l.Scale, r.Precision-r.Scale, max(l.Scale, r.Scale)
	var whole int
	var f func(x, y data.Decimal) (data.Decimal, error)
	switch op {
	case syntax.Add:
		whole, f = max(lWhole, rWhole)+1, exact(sqlvalue.Add)
	case syntax.Subtract:
		whole, f = max(lWhole, rWhole)+1, exact(func(x, y data.Decimal) data.Decimal { return sqlvalue.Add(x, sqlvalue.Negate(y)) })
	case syntax.Multiply:
		whole, scale, f = lWhole+rWhole+1, l.Scale+r.Scale, exact(sqlvalue.Multiply)
	case syntax.Divide:
		whole, scale = lWhole+r.Scale, max(6, l.Scale+r.Precision+1)
		f = func(x, y data.Decimal) (data.Decimal, error) { return sqlvalue.Divide(x, y, int32(scale)) }
	default:
		whole, f = min(lWhole, rWhole), sqlvalue.Remainder
	}
	return sqltype.DecimalOf(whole+scale, scale), func(a, b data.Value) (data.Value, error) {
		d, err := f(sqlvalue.Decimal(a), sqlvalue.Decimal(b))
		d, _ = sqlvalue.Rescale(d, int32(scale), sqlvalue.Down) // GREATEST and LEAST can give an operand of a lesser scale
		return d.Value(), err
	}
}

// exact adapts an operation that cannot fail.
func exact(f func(x, y data.Decimal) data.Decimal) func(x, y data.Decimal) (data.Decimal, error) {
	return func(x, y data.Decimal) (data.Decimal, error) { return f(x, y), nil }
}
