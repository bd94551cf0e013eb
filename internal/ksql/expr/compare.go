package expr

import (
	"cmp"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// relation is how two values stand to each other. As bits, relations make the set for which an operator is true.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered // one is NaN
	oneNull
	bothNull
)

func relationsOf(op syntax.Op) relation {
	return map[syntax.Op]relation{
		syntax.Equal: equal, syntax.NotEqual: less | greater,
		syntax.Less: less, syntax.LessOrEqual: less | equal, syntax.Greater: greater, syntax.GreaterOrEqual: greater | equal,
		syntax.Distinct: less | greater | oneNull, syntax.NotDistinct: equal | unordered | bothNull,
	}[op]
}

// ofOrder turns -1, 0 or 1 into a relation.
func ofOrder(order int) relation { return 1 << (order + 1) }

// item is a compiled expression with its source.
type item struct {
	operand
	source syntax.Expr
}

func (c *compiler) compileItems(exprs ...syntax.Expr) ([]item, error) {
	operands, err := c.compileAll(exprs...)
	items := make([]item, len(operands))
	for i, o := range operands {
		items[i] = item{o, exprs[i]}
	}
	return items, err
}

func (c *compiler) comparison(e *syntax.Comparison) (operand, error) {
	items, err := c.compileItems(e.Left, e.Right)
	if err != nil {
		return operand{}, err
	}
	return c.compare(items[0], e.Op, items[1])
}

func (c *compiler) between(e *syntax.Between) (operand, error) {
	items, err := c.compileItems(e.Operand, e.Low, e.High)
	if err != nil {
		return operand{}, err
	}
	subject, bind := c.share(items[0])
	low, err := c.compare(subject, syntax.GreaterOrEqual, items[1])
	if err != nil {
		return low, err
	}
	high, err := c.compare(subject, syntax.LessOrEqual, items[2])
	if err != nil {
		return high, err
	}
	return bind(connect(syntax.And, low, high)), nil
}

// share lets an operand be used several times within another, which bind wraps so that the first is evaluated once.
func (c *compiler) share(it item) (shared item, bind func(operand) operand) {
	if _, isColumn := it.source.(*syntax.Column); isColumn || it.Constant {
		return it, func(o operand) operand { return o }
	}
	slot := c.newSlot()
	return item{readLocal(slot, it.Type), it.source}, func(o operand) operand {
		return operand{Type: o.Type, Eval: func(x *Context) data.Value {
			x.SetLocal(slot, it.Eval(x))
			return o.Eval(x)
		}}
	}
}

func (c *compiler) compare(left item, op syntax.Op, right item) (_ operand, err error) {
	if left.operand, err = timeAsMillis(left, right); err != nil {
		return operand{}, err
	}
	if right.operand, err = timeAsMillis(right, left); err != nil {
		return operand{}, err
	}
	l, r, wanted := left.Type, right.Type, relationsOf(op)
	if l.Kind == sqltype.Null || r.Kind == sqltype.Null {
		return operand{}, reject(left.source, reason.CompareNull, "%s cannot compare with NULL: write IS NULL or IS NOT NULL", op)
	}
	common, relate := comparator(l, r, wanted&less == 0 == (wanted&greater == 0))
	if relate == nil {
		return operand{}, reject(left.source, reason.Comparison, "%s cannot compare %s, which is %s, with %s, which is %s",
			op, brief(left.source), l, brief(right.source), r)
	}
	if common != nil {
		left, right = c.convert(left, common), c.convert(right, common)
	}
	first, second := left.Eval, right.Eval
	return operand{Type: sqltype.BooleanType, Safe: left.Safe && right.Safe, Eval: func(x *Context) data.Value {
		switch a, b := first(x), second(x); {
		case !a.IsNull() && !b.IsNull():
			return data.Bool(wanted&relate(a, b) != 0)
		case a.IsNull() && b.IsNull():
			return data.Bool(wanted&bothNull != 0)
		default:
			return data.Bool(wanted&oneNull != 0)
		}
	}}, nil
}

// convert widens an item to a type that it is known to have in common with another.
func (c *compiler) convert(it item, to *sqltype.Type) item {
	converted, _ := it.Converted(sqlvalue.Explicit, to)
	if it.Constant && !converted.Constant {
		_, failure := converted.Fold()
		c.warn(it.source, failure)
	}
	return item{converted, it.source}
}

// timeAsMillis reads a string literal as a timestamp if it is compared with ROWTIME or a window's bound.
func timeAsMillis(it, other item) (operand, error) {
	column, isColumn := other.source.(*syntax.Column)
	if !isStringLiteral(it.source) || !isColumn || other.Type.Kind != sqltype.BigInt ||
		!slices.Contains([]string{"ROWTIME", "WINDOWSTART", "WINDOWEND"}, column.Name) {
		return it.operand, nil
	}
	millis, err := sqlvalue.ParseTimestamp(it.Value.Text())
	if err != nil {
		return it.operand, reject(it.source, reason.BadLiteral, "%s cannot be compared with %s: %w", column.Name, brief(it.source), err)
	}
	return function.Constant(sqltype.BigIntType, data.Int64(millis)), nil
}

func isStringLiteral(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.Kind == syntax.StringLiteral
}

// comparator returns how to relate values of two types, which is nil if they cannot be compared, and the type to
// convert them to first, if any. Without order, unequal values may be given as less.
func comparator(l, r *sqltype.Type, withoutOrder bool) (*sqltype.Type, func(a, b data.Value) relation) {
	switch widest := max(l.Kind, r.Kind); {
	case l.Kind.IsNumber() && r.Kind.IsNumber() && widest == sqltype.Double:
		return nil, relateDoubles
	case l.Kind.IsNumber() && r.Kind.IsNumber() && widest == sqltype.Decimal:
		return nil, func(a, b data.Value) relation {
			return ofOrder(sqlvalue.CompareDecimals(sqlvalue.Decimal(a), sqlvalue.Decimal(b)))
		}
	case l.Kind.IsNumber() && r.Kind.IsNumber(), min(l.Kind, r.Kind) == sqltype.Date && widest == sqltype.Timestamp:
		return nil, func(a, b data.Value) relation { return ofOrder(cmp.Compare(a.Int(), b.Int())) }
	}
	switch common := sqltype.Common(l, r); {
	case common == nil, common.Kind == sqltype.Bytes && l.Kind != r.Kind:
		return nil, nil
	case withoutOrder:
		return common, func(a, b data.Value) relation {
			if sqlvalue.Equal(a, b) {
				return equal
			}
			return less
		}
	case common.Kind == sqltype.Boolean || common.Kind.IsContainer():
		return nil, nil
	default:
		return common, func(a, b data.Value) relation { return ofOrder(sqlvalue.Compare(a, b)) }
	}
}

// relateDoubles relates a double to any number. Against a decimal, a double counts as the digits that it is printed with.
func relateDoubles(a, b data.Value) relation {
	switch x, y := sqlvalue.Float(a), sqlvalue.Float(b); {
	case x < y:
		return less
	case x > y:
		return greater
	case x != y:
		return unordered
	case a.Kind() == data.KindDecimal:
		printed, _ := sqlvalue.ShortestDecimal(y)
		return ofOrder(sqlvalue.CompareDecimals(a.Decimal(), printed))
	case b.Kind() == data.KindDecimal:
		printed, _ := sqlvalue.ShortestDecimal(x)
		return ofOrder(sqlvalue.CompareDecimals(printed, b.Decimal()))
	default:
		return equal
	}
}

func (c *compiler) in(e *syntax.In) (operand, error) {
	items, err := c.compileItems(append([]syntax.Expr{e.Operand}, e.List...)...)
	if err != nil {
		return operand{}, err
	}
	_, evals, err := c.unify(items)
	if err != nil {
		return operand{}, err
	}
	subject, constants, others := evals[0].Eval, new(sqlvalue.Set), []function.Eval(nil)
	constants.Reset(len(evals))
	for _, o := range evals[1:] {
		if o.Constant {
			constants.Add(o.Value)
		} else {
			others = append(others, o.Eval)
		}
	}
	return operand{Type: sqltype.BooleanType, Eval: func(x *Context) data.Value {
		v := subject(x)
		found := constants.Index(v) >= 0
		for i := 0; i < len(others) && !found; i++ {
			found = sqlvalue.Equal(v, others[i](x))
		}
		return data.Bool(found && !v.IsNull())
	}}, nil
}
