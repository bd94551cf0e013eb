package expr

import (
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// constructorItems compiles the items of a constructor, and remembers them.
func (c *compiler) constructorItems(e syntax.Expr, sources []syntax.Expr) ([]item, error) {
	items, err := c.compileItems(sources...)
	if c.items == nil {
		c.items = map[syntax.Expr][]item{}
	}
	c.items[e] = items
	return items, err
}

// build makes a container of the values of operands. One that fails is NULL within it.
func build(t *sqltype.Type, operands []operand, container func([]data.Value) data.Value) operand {
	evals := make([]function.Eval, len(operands))
	for i, o := range operands {
		evals[i] = o.Guarded().Eval
	}
	return operand{Type: t, Safe: true, Eval: func(x *Context) data.Value {
		values := x.Slab.Values(len(evals))
		for i, eval := range evals {
			values[i] = eval(x)
		}
		return container(values)
	}}
}

// unifyTyped is unify for a list that must give its constructor a type.
func (c *compiler) unifyTyped(e syntax.Expr, what string, items []item) (*sqltype.Type, []operand, error) {
	t, operands, err := c.unify(items)
	if err == nil && t.Kind == sqltype.Null {
		err = reject(e, reason.Untyped, "the type of the %s is unknown: give at least one that is not NULL, or write CAST(NULL AS type)", what)
	}
	return t, operands, err
}

func (c *compiler) array(e *syntax.Array) (operand, error) {
	items, err := c.constructorItems(e, e.Items)
	if err != nil {
		return operand{}, err
	}
	elem, operands, err := c.unifyTyped(e, "ARRAY's items", items)
	if err != nil {
		return operand{}, err
	}
	return build(sqltype.ArrayOf(elem), operands, data.Array), nil
}

func (c *compiler) mapOf(e *syntax.Map) (operand, error) {
	n := len(e.Entries)
	sources := make([]syntax.Expr, 2*n)
	for i, entry := range e.Entries {
		sources[i], sources[n+i] = entry.Key, entry.Value
	}
	items, err := c.constructorItems(e, sources)
	if err != nil {
		return operand{}, err
	}
	key, keys, err := c.unifyTyped(e, "MAP's keys", items[:n])
	if err != nil {
		return operand{}, err
	}
	elem, values, err := c.unifyTyped(e, "MAP's values", items[n:])
	if err != nil {
		return operand{}, err
	}
	var pairs []operand
	for i := range n {
		pairs = append(pairs, keys[i], values[i])
	}
	return build(sqltype.MapOf(key, elem), pairs, func(pairs []data.Value) data.Value { return data.Map(java.HashMapOrder(pairs, n)) }), nil
}

func (c *compiler) structOf(e *syntax.Struct) (operand, error) {
	sources := make([]syntax.Expr, len(e.Fields))
	for i, f := range e.Fields {
		sources[i] = f.Value
	}
	items, err := c.constructorItems(e, sources)
	if err != nil {
		return operand{}, err
	}
	if i := slices.IndexFunc(items, func(it item) bool { return it.Type.Kind == sqltype.Null }); i >= 0 {
		return operand{}, reject(sources[i], reason.Untyped, "the type of field %s is unknown: write CAST(NULL AS type)", syntax.Quote(e.Fields[i].Name))
	}
	fields, operands := make([]sqltype.Field, len(items)), make([]operand, len(items))
	for i, it := range items {
		fields[i], operands[i] = sqltype.Field{Name: e.Fields[i].Name, Type: it.Type}, it.operand
	}
	t, err := structOf(e, fields)
	return build(t, operands, data.Struct), err
}
