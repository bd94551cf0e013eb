package expr

import (
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// call compiles a call in a place that needs a function of some kind.
func (c *compiler) call(e *syntax.Call, kind function.Kind) (operand, error) {
	f, err := lookup(e, kind)
	if err != nil {
		return operand{}, err
	}
	var inLambda error // has its own position
	args := make([]function.Arg, len(e.Args))
	for i, source := range e.Args {
		if lambda, isLambda := source.(*syntax.Lambda); isLambda {
			args[i] = function.Arg{Arity: len(lambda.Params), Compile: func(params []*sqltype.Type) (l function.Lambda, _ error) {
				l, inLambda = c.lambda(lambda, params)
				return l, inLambda
			}}
		} else if args[i], err = c.argument(source, i == 0 && f.TakesUnit()); err != nil {
			return operand{}, err
		}
	}
	bound, err := f.Bind(args)
	switch {
	case inLambda != nil:
		return operand{}, inLambda
	case err != nil:
		return operand{}, located(e, err)
	case bound.Volatile:
		c.variables++
	}
	c.warn(e, bound.Flaw)
	return bound.Operand, nil
}

func lookup(e *syntax.Call, kind function.Kind) (*function.Function, error) {
	f, found := function.Lookup(e.Name)
	switch {
	case !found:
		var names []string
		for _, f := range function.All() {
			names = append(names, f.Name)
		}
		return nil, reject(e, reason.UnknownFunction, "there is no function %s%s", e.Name, hint(e.Name, names))
	case f.Kind == function.Aggregate:
		return nil, reject(e, reason.Misplaced, "%s is an aggregate, which can stand only in the SELECT or HAVING of a query with GROUP BY", f.Name)
	case f.Kind == function.Table && kind != f.Kind:
		return nil, reject(e, reason.Misplaced, "%s is a table function, which can stand only in a SELECT, and not within another", f.Name)
	case kind != f.Kind:
		return nil, reject(e, reason.Misplaced, "%s is no table function", f.Name)
	case e.Star:
		return nil, reject(e, reason.NoSignature, "%s does not take *", f.Name)
	default:
		return f, nil
	}
}

func (c *compiler) argument(e syntax.Expr, mayBeUnit bool) (function.Arg, error) {
	var word string
	switch e := e.(type) {
	case *syntax.Unit:
		word = string(e.Unit)
	case *syntax.Column: // the singulars are not reserved
		if mayBeUnit && e.Source == "" {
			word = e.Name
		}
	}
	units := map[string]time.Duration{"MILLISECOND": time.Millisecond, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": 24 * time.Hour}
	if unit, isUnit := units[strings.TrimSuffix(word, "S")]; isUnit {
		return function.Arg{Operand: function.Constant(sqltype.BigIntType, data.Int64(unit.Milliseconds())), IsUnit: true}, nil
	}
	o, err := c.compile(e)
	switch e.(type) {
	case *syntax.Call, *syntax.Field:
		o = o.Guarded()
	}
	return function.Arg{Operand: o}, err
}

func (c *compiler) lambda(e *syntax.Lambda, types []*sqltype.Type) (function.Lambda, error) {
	outer, first := len(c.locals), c.slots
	defer func() { c.locals = c.locals[:outer] }()
	for i, name := range e.Params {
		column := &syntax.Column{Pos: e.Pos, Name: name}
		if c.local(column) != nil {
			return function.Lambda{}, reject(e, reason.Lambda, "the lambda's parameter %s is already the name of a parameter: rename it", column)
		}
		if c.scope.Column != nil {
			if _, err := c.scope.Column(column); err == nil {
				return function.Lambda{}, reject(e, reason.Lambda, "the lambda's parameter %s is the name of a column: rename it", column)
			}
		}
		c.locals = append(c.locals, local{name, Column{c.newSlot(), types[i]}})
	}
	body, err := c.compile(e.Body)
	return function.Lambda{Slot: first, Body: body}, err
}
