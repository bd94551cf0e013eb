package expr

import (
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

type operand = function.Operand

type compiler struct {
	scope    Scope
	reads    []int
	warnings []string
	// locals has the parameters of the enclosing lambdas, and slots counts the context's locals that are given out.
	locals []local
	slots  int
	// variables counts what cannot be known ahead of a row. A part that adds none is a constant.
	variables int
	// items has the items of each constructor before they were converted to one type, for when it stands in a list.
	items map[syntax.Expr][]item
}

// compile compiles e, and folds it if it is a constant.
func (c *compiler) compile(e syntax.Expr) (operand, error) {
	if c.scope.Computed != nil {
		if column, found := c.scope.Computed(e); found {
			return c.read(column), nil
		}
	}
	before := c.variables
	o, err := c.dispatch(e)
	if err != nil || o.Constant || c.variables != before {
		return o, err
	}
	o, failure := o.Fold()
	c.warn(e, failure)
	return o, nil
}

// warn notes that e fails for every row. ksqlDB accepts such a statement, so it is no error.
func (c *compiler) warn(e syntax.Expr, failure error) {
	if failure != nil {
		c.variables++
		c.warnings = append(c.warnings, located(e, reason.Errorf(reason.BadLiteral, "%s always fails: %w", brief(e), failure)).Error())
	}
}

func (c *compiler) compileAll(exprs ...syntax.Expr) ([]operand, error) {
	operands := make([]operand, len(exprs))
	for i, e := range exprs {
		var err error
		if operands[i], err = c.compile(e); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

func (c *compiler) dispatch(e syntax.Expr) (operand, error) {
	switch e := e.(type) {
	case *syntax.Literal:
		return literal(e)
	case *syntax.TypedLiteral:
		return typedLiteral(e)
	case *syntax.Column:
		return c.column(e)
	case *syntax.Field:
		return c.field(e)
	case *syntax.Subscript:
		return c.subscript(e)
	case *syntax.Sign:
		return c.sign(e)
	case *syntax.Arithmetic:
		return c.arithmetic(e)
	case *syntax.Comparison:
		return c.comparison(e)
	case *syntax.Logical:
		return c.logical(e)
	case *syntax.Not:
		return c.not(e)
	case *syntax.IsNull:
		return c.isNull(e)
	case *syntax.Between:
		return c.between(e)
	case *syntax.In:
		return c.in(e)
	case *syntax.Like:
		return c.like(e)
	case *syntax.Case:
		return c.choose(e)
	case *syntax.Cast:
		return c.cast(e)
	case *syntax.Array:
		return c.array(e)
	case *syntax.Map:
		return c.mapOf(e)
	case *syntax.Struct:
		return c.structOf(e)
	case *syntax.Call:
		return c.call(e, function.Scalar)
	case *syntax.AtTimeZone:
		return operand{}, reject(e, reason.Unsupported, "AT TIME ZONE is not supported: use CONVERT_TZ")
	default:
		return operand{}, reject(e, reason.Misplaced, "%s can stand only as an argument of a function that takes it", brief(e))
	}
}

func literal(e *syntax.Literal) (operand, error) {
	// The parser has checked that the text is a number of the literal's kind.
	switch e.Kind {
	case syntax.NullLiteral:
		return function.Constant(sqltype.NullType, data.Value{}), nil
	case syntax.BooleanLiteral:
		return function.Constant(sqltype.BooleanType, data.Bool(e.Text == "true")), nil
	case syntax.IntegerLiteral:
		n, err := strconv.ParseInt(e.Text, 10, 32)
		return function.Constant(sqltype.IntType, data.Int32(int32(n))), err
	case syntax.BigintLiteral:
		n, err := strconv.ParseInt(e.Text, 10, 64)
		return function.Constant(sqltype.BigIntType, data.Int64(n)), err
	case syntax.DoubleLiteral:
		f, err := strconv.ParseFloat(e.Text, 64)
		return function.Constant(sqltype.DoubleType, data.Float64(f)), err
	case syntax.DecimalLiteral:
		return decimalLiteral(e, e.Text)
	default:
		return function.Constant(sqltype.StringType, data.String(e.Text)), nil
	}
}

func decimalLiteral(at positioned, text string) (operand, error) {
	d, err := data.ParseDecimal(text)
	if err != nil {
		return operand{}, reject(at, reason.BadLiteral, "%w", err)
	}
	t := sqlvalue.DecimalType(d)
	if err := sqltype.CheckDecimal(t.Precision, t.Scale); err != nil {
		return operand{}, reject(at, reason.Number, "%w", err)
	}
	d, err = sqlvalue.FitDecimal(d, t)
	return function.Constant(t, d.Value()), err
}

func typedLiteral(e *syntax.TypedLiteral) (operand, error) {
	if e.Type == "DECIMAL" {
		return decimalLiteral(e, e.Text)
	}
	t, found := sqltype.Primitive(e.Type)
	if !found {
		return operand{}, reject(e, reason.UnknownType, "there is no type %s for a literal to have", e.Type)
	}
	v, err := sqlvalue.Literal.Conversion(sqltype.StringType, t)(nil, data.String(e.Text))
	if err != nil {
		return operand{}, reject(e, reason.BadLiteral, "%s: %w", brief(e), err)
	}
	return function.Constant(t, v), nil
}

type local struct {
	name string
	Column
}

func (c *compiler) newSlot() int {
	c.slots++
	return c.slots - 1
}

func (c *compiler) local(e *syntax.Column) *local {
	if i := slices.IndexFunc(c.locals, func(l local) bool { return e.Source == "" && l.name == e.Name }); i >= 0 {
		return &c.locals[i]
	}
	return nil
}

func readLocal(slot int, t *sqltype.Type) operand {
	return operand{Type: t, Safe: true, Eval: func(x *Context) data.Value { return x.Local(slot) }}
}

func (c *compiler) column(e *syntax.Column) (operand, error) {
	if l := c.local(e); l != nil {
		c.variables++
		return readLocal(l.Slot, l.Type), nil
	}
	if c.scope.Column == nil {
		return operand{}, reject(e, reason.UnknownColumn, "column %s cannot be read here: a string is written in single quotes", e)
	}
	column, err := c.scope.Column(e)
	if err != nil {
		return operand{}, err
	}
	return c.read(column), nil
}

func (c *compiler) read(column Column) operand {
	slot := column.Slot
	c.variables++
	c.reads = append(c.reads, slot)
	return operand{Type: column.Type, Safe: true, Eval: func(x *Context) data.Value { return x.Column(slot) }}
}

func (c *compiler) cast(e *syntax.Cast) (operand, error) {
	o, err := c.compile(e.Operand)
	if err != nil {
		return o, err
	}
	to, err := ResolveType(e.Type, c.scope)
	if err != nil {
		return o, err
	}
	converted, ok := o.Converted(sqlvalue.Explicit, to)
	if !ok {
		return o, reject(e, reason.Cast, "there is no cast from %s to %s", o.Type, to)
	}
	return converted.Guarded(), nil
}
