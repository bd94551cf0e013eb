package function

import (
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// Shape is the type of a parameter or result, which may leave parts open: DECIMAL, ARRAY<T>, (K, V) => BOOLEAN.
type Shape struct {
	kind      sqltype.Kind
	exact     *sqltype.Type // for a type without parameters
	variable  string        // stands for one type throughout an overload
	key, elem *Shape        // elem is also a lambda's result
	inputs    []*Shape      // of a lambda
	label     string        // for a shape that is only shown
}

func exactly(t *sqltype.Type) *Shape { return &Shape{kind: t.Kind, exact: t} }

var (
	tBoolean   = exactly(sqltype.BooleanType)
	tInt       = exactly(sqltype.IntType)
	tBigInt    = exactly(sqltype.BigIntType)
	tDouble    = exactly(sqltype.DoubleType)
	tString    = exactly(sqltype.StringType)
	tBytes     = exactly(sqltype.BytesType)
	tTime      = exactly(sqltype.TimeType)
	tDate      = exactly(sqltype.DateType)
	tTimestamp = exactly(sqltype.TimestampType)
	tDecimal   = &Shape{kind: sqltype.Decimal}
	tUnit      = &Shape{label: "UNIT"}

	tT, tK, tV, tR, tS = &Shape{variable: "T"}, &Shape{variable: "K"}, &Shape{variable: "V"}, &Shape{variable: "R"}, &Shape{variable: "S"}
)

func arrayOf(elem *Shape) *Shape { return &Shape{kind: sqltype.Array, elem: elem} }

func mapOf(key, elem *Shape) *Shape { return &Shape{kind: sqltype.Map, key: key, elem: elem} }

func lambdaTo(result *Shape, inputs ...*Shape) *Shape { return &Shape{inputs: inputs, elem: result} }

// as names a parameter of the shape.
func (s *Shape) as(name string) Param { return Param{Name: name, Type: s} }

// optional names a parameter before which a call may end.
func (s *Shape) optional(name string) Param { return Param{Name: name, Type: s, mayEndBefore: true} }

// repeated names a variadic parameter.
func (s *Shape) repeated(name string) Param { return Param{Name: name, Type: s, Variadic: true} }

// String returns the shape as a signature shows it.
func (s *Shape) String() string {
	switch {
	case s.label != "" || s.variable != "":
		return s.label + s.variable
	case s.inputs != nil:
		inputs := make([]string, len(s.inputs))
		for i, input := range s.inputs {
			inputs[i] = input.String()
		}
		return "(" + strings.Join(inputs, ", ") + ") => " + s.elem.String()
	case s.kind == sqltype.Array:
		return "ARRAY<" + s.elem.String() + ">"
	case s.kind == sqltype.Map:
		return "MAP<" + s.key.String() + ", " + s.elem.String() + ">"
	default:
		return s.kind.String()
	}
}

// bindings has the type that each variable stands for.
type bindings map[string]*sqltype.Type

// match reports whether t has the shape, and binds its variables. NULL has every shape.
func (s *Shape) match(t *sqltype.Type, b bindings) bool {
	switch {
	case t.Kind == sqltype.Null:
		return true
	case s.variable != "":
		if b[s.variable] == nil {
			b[s.variable] = t
		}
		return b[s.variable].Equal(t)
	default:
		return s.kind == t.Kind && (s.key == nil || s.key.match(t.Key, b)) && (s.elem == nil || s.elem.match(t.Elem, b))
	}
}

// resolve returns the type that the shape stands for, or nil if a part of it is still open.
func (s *Shape) resolve(b bindings) *sqltype.Type {
	switch {
	case s.variable != "":
		return b[s.variable]
	case s.elem == nil:
		return s.exact
	}
	t := &sqltype.Type{Kind: s.kind, Elem: s.elem.resolve(b)}
	if s.key != nil {
		t.Key = s.key.resolve(b)
	}
	if t.Elem == nil || s.key != nil && t.Key == nil {
		return nil
	}
	return t
}
