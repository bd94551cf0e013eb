package expr

import (
	"errors"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

func (c *compiler) field(e *syntax.Field) (operand, error) {
	base, err := c.compile(e.Base)
	if err != nil {
		return base, err
	}
	if base.Type.Kind != sqltype.Struct {
		return base, reject(e, reason.Operand, "-> reads a field of a STRUCT, and %s is %s", brief(e.Base), base.Type)
	}
	i := base.Type.FieldIndex(e.Name)
	if i < 0 {
		var names []string
		for _, f := range base.Type.Fields {
			names = append(names, f.Name)
		}
		return base, reject(e, reason.UnknownField, "%s has no field %s%s", brief(e.Base), syntax.Quote(e.Name), hint(e.Name, names))
	}
	eval := base.Eval
	return operand{Type: base.Type.Fields[i].Type, Safe: base.Safe, Eval: func(x *Context) data.Value {
		if fields := eval(x).Items(); i < len(fields) {
			return fields[i]
		}
		return data.Value{}
	}}, nil
}

func (c *compiler) subscript(e *syntax.Subscript) (operand, error) {
	operands, err := c.compileAll(e.Base, e.Index)
	if err != nil {
		return operand{}, err
	}
	switch base, index := operands[0], operands[1]; base.Type.Kind {
	case sqltype.Array:
		return arrayItem(e, base, index)
	case sqltype.Map:
		return mapValue(e, base, index)
	case sqltype.Struct:
		return base, reject(e, reason.Operand, "[] reads an ARRAY or a MAP: write %s->name for a field of a STRUCT", brief(e.Base))
	default:
		return base, reject(e, reason.Operand, "[] reads an ARRAY or a MAP, and %s is %s", brief(e.Base), base.Type)
	}
}

var errNullIndex = errors.New("an index is NULL")

// arrayItem counts from 1, and for a negative index from the end.
func arrayItem(e *syntax.Subscript, base, index operand) (operand, error) {
	if index.Type.Kind != sqltype.Int && index.Type.Kind != sqltype.BigInt {
		return base, reject(e.Index, reason.Operand, "the index of an ARRAY must be an integer, and %s is %s", brief(e.Index), index.Type)
	}
	array, position := base.Eval, index.Eval
	return operand{Type: base.Type.Elem, Eval: func(x *Context) data.Value {
		v := array(x)
		if v.IsNull() {
			return v
		}
		items, at := v.Items(), position(x)
		switch n, length := at.Int(), int64(len(items)); {
		case at.IsNull():
			return x.Fail(errNullIndex)
		case n > 0 && n <= length:
			return items[n-1]
		case n < 0 && n >= -length:
			return items[length+n]
		default:
			return data.Value{}
		}
	}}, nil
}

func mapValue(e *syntax.Subscript, base, index operand) (operand, error) {
	key, ok := index.Converted(sqlvalue.Implicit, base.Type.Key)
	if !ok {
		return base, reject(e.Index, reason.Operand, "the keys of %s are %s, and %s is %s", brief(e.Base), base.Type.Key, brief(e.Index), index.Type)
	}
	m, k := base.Eval, key.Eval
	return operand{Type: base.Type.Elem, Safe: base.Safe && key.Safe, Eval: func(x *Context) data.Value {
		return sqlvalue.Lookup(m(x), k(x))
	}}, nil
}
