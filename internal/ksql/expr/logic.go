package expr

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// condition compiles an operand of an operator that needs a BOOLEAN.
func (c *compiler) condition(e syntax.Expr, operator any) (operand, error) {
	o, err := c.compile(e)
	if err == nil && o.Type.Kind != sqltype.Boolean {
		err = reject(e, reason.NotBoolean, "%s needs a BOOLEAN, and %s is %s", operator, brief(e), o.Type)
	}
	return o, err
}

func (c *compiler) logical(e *syntax.Logical) (operand, error) {
	left, err := c.condition(e.Left, e.Op)
	if err != nil {
		return left, err
	}
	right, err := c.condition(e.Right, e.Op)
	if err != nil {
		return right, err
	}
	return connect(e.Op, left, right), nil
}

// connect is AND or OR. It evaluates the right side only if the left does not decide.
func connect(op syntax.Op, left, right operand) operand {
	first, second, decisive, errNull := left.Eval, right.Eval, op == syntax.Or, nullOperand(op)
	return operand{Type: sqltype.BooleanType, Eval: func(x *Context) data.Value {
		v := first(x)
		if !v.IsNull() && v.Bool() != decisive {
			v = second(x)
		}
		if v.IsNull() {
			return x.Fail(errNull)
		}
		return v
	}}
}

func (c *compiler) not(e *syntax.Not) (operand, error) {
	o, err := c.condition(e.Operand, "NOT")
	eval, errNull := o.Eval, nullOperand("NOT")
	return operand{Type: sqltype.BooleanType, Eval: func(x *Context) data.Value {
		v := eval(x)
		if v.IsNull() {
			return x.Fail(errNull)
		}
		return data.Bool(!v.Bool())
	}}, err
}

func (c *compiler) isNull(e *syntax.IsNull) (operand, error) {
	o, err := c.compile(e.Operand)
	eval := o.Eval
	return operand{Type: sqltype.BooleanType, Safe: o.Safe, Eval: func(x *Context) data.Value { return data.Bool(eval(x).IsNull()) }}, err
}

// choose compiles CASE. Its results must all be of one type, or NULL.
func (c *compiler) choose(e *syntax.Case) (operand, error) {
	tests, bind, err := c.tests(e)
	if err != nil {
		return operand{}, err
	}
	var sources []syntax.Expr
	for _, when := range e.Whens {
		sources = append(sources, when.Result)
	}
	if e.Else != nil {
		sources = append(sources, e.Else)
	}
	results, err := c.compileAll(sources...)
	if err != nil {
		return operand{}, err
	}
	t := sqltype.NullType
	for i, result := range results {
		if t.Kind == sqltype.Null {
			t = result.Type
		} else if result.Type.Kind != sqltype.Null && !result.Type.Equal(t) {
			return operand{}, reject(sources[i], reason.NoCommonType, "the results of a CASE must be of one type, and %s is %s after %s: add a CAST",
				brief(sources[i]), result.Type, t)
		}
	}
	if t.Kind == sqltype.Null {
		return operand{}, reject(e, reason.Untyped, "every result of the CASE is NULL, so it has no type: write CAST(NULL AS type)")
	}
	results = append(results, function.Constant(t, data.Value{}))
	errNull := nullOperand("WHEN")
	return bind(operand{Type: t, Eval: func(x *Context) data.Value {
		for i, test := range tests {
			if v := test(x); v.Bool() {
				return results[i].Eval(x)
			} else if v.IsNull() {
				return x.Fail(errNull)
			}
		}
		return results[len(tests)].Eval(x)
	}}), nil
}

// tests compiles the conditions of a CASE. With an operand, each is a comparison with it, and bind is as for share.
func (c *compiler) tests(e *syntax.Case) (tests []function.Eval, bind func(operand) operand, err error) {
	var subject item
	if bind = func(o operand) operand { return o }; e.Operand != nil {
		if subject.operand, err = c.compile(e.Operand); err != nil {
			return nil, nil, err
		}
		subject, bind = c.share(item{subject.operand, e.Operand})
	}
	for _, when := range e.Whens {
		var test operand
		if e.Operand == nil {
			test, err = c.condition(when.Condition, "WHEN")
		} else if test, err = c.compile(when.Condition); err == nil {
			test, err = c.compare(subject, syntax.Equal, item{test, when.Condition})
		}
		if err != nil {
			return nil, nil, err
		}
		tests = append(tests, test.Eval)
	}
	return tests, bind, nil
}
