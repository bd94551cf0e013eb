package function

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// Arg is an argument of a call: a value, a unit of time or a lambda.
type Arg struct {
	Operand
	// IsUnit says that the operand is the length of a unit of time in milliseconds.
	IsUnit bool
	// Arity is the number of a lambda's parameters, and Compile compiles it once their types are known.
	Arity   int
	Compile func(params []*sqltype.Type) (Lambda, error)

	lambda Lambda
}

func (a Arg) describe() string {
	switch {
	case a.IsUnit:
		return tUnit.label
	case a.Compile != nil:
		return "(" + strings.TrimSuffix(strings.Repeat("_, ", a.Arity), ", ") + ") => _"
	default:
		return a.Type.String()
	}
}

// Bound is a call that is ready to evaluate. For a table function, Eval gives an array of values of the type.
type Bound struct {
	Operand
	// Volatile says that the call may give another result each time.
	Volatile bool
	// Flaw is why a constant argument, such as a pattern, makes the call fail for every row.
	Flaw error
}

// Bind picks the overload for args, converts them to its parameters, and compiles the call.
func (f *Function) Bind(args []Arg) (Bound, error) {
	o, b, err := f.choose(args)
	if err != nil {
		return Bound{}, err
	}
	c := call{name: f.Name, args: slices.Clone(args)}
	for i := range c.args {
		if err := c.fit(&c.args[i], o.param(i).Type, b); err != nil {
			return Bound{}, err
		}
	}
	t := o.resultType(c.args, b)
	if t == nil {
		return Bound{}, reason.Errorf(reason.Untyped, "the type of %s cannot be told from NULL: write CAST(NULL AS type)", f.Name)
	}
	eval := o.build(&c)
	return Bound{Operand{Type: t, Eval: eval}, o.volatile, c.flaw}, c.refusal
}

func (o *Overload) param(i int) Param { return o.Params[min(i, len(o.Params)-1)] }

// choose prefers an overload that takes the arguments as they are to one that widens them.
func (f *Function) choose(args []Arg) (*Overload, bindings, error) {
	for _, widen := range [...]bool{false, true} {
		var chosen *Overload
		var bound bindings
		for i := range f.Overloads {
			o, b := &f.Overloads[i], bindings{}
			if !o.accepts(args, b, widen) {
				continue
			}
			if chosen != nil {
				return nil, nil, f.mismatch(reason.AmbiguousCall, "has several forms that could take", args)
			}
			chosen, bound = o, b
		}
		if chosen != nil {
			return chosen, bound, nil
		}
	}
	return nil, nil, f.mismatch(reason.NoSignature, "does not take", args)
}

func (f *Function) mismatch(code reason.Code, problem string, args []Arg) error {
	var given, forms []string
	for _, arg := range args {
		given = append(given, arg.describe())
	}
	for _, o := range f.Overloads {
		forms = append(forms, f.Signature(o))
	}
	return reason.Errorf(code, "%s %s (%s). CAST the arguments, if need be, to fit %s",
		f.Name, problem, strings.Join(given, ", "), strings.Join(forms, " or "))
}

func (o *Overload) accepts(args []Arg, b bindings, widen bool) bool {
	if n := len(o.Params); len(args) != n && (n == 0 || !o.Params[n-1].Variadic || len(args) < n-1) {
		return false
	}
	for i, arg := range args {
		switch want := o.param(i).Type; {
		case arg.Compile != nil:
			if arg.Arity != len(want.inputs) {
				return false
			}
		case arg.IsUnit:
			if want != tUnit {
				return false
			}
		case want.inputs != nil, !want.match(arg.Type, b) && (!widen || !arg.Type.Kind.Widens(want.kind)):
			return false
		}
	}
	return true
}

// fit widens an argument to its parameter, or compiles it if it is a lambda.
func (c *call) fit(arg *Arg, want *Shape, b bindings) error {
	if arg.Compile != nil {
		return c.fitLambda(arg, want, b)
	}
	if arg.Type.Kind.Widens(want.kind) {
		to := want.exact
		if want == tDecimal {
			to = arg.Type.AsDecimal()
		}
		converted, _ := arg.Converted(sqlvalue.Explicit, to)
		if arg.Constant && !converted.Constant {
			_, c.flaw = converted.Fold()
		}
		arg.Operand = converted.Guarded()
	}
	return nil
}

func (c *call) fitLambda(arg *Arg, want *Shape, b bindings) (err error) {
	params := make([]*sqltype.Type, len(want.inputs))
	for i, input := range want.inputs {
		if params[i] = input.resolve(b); params[i] == nil {
			return reason.Errorf(reason.Untyped, "the types for the lambda of %s cannot be told from NULL: write CAST(NULL AS type)", c.name)
		}
	}
	if arg.lambda, err = arg.Compile(params); err != nil {
		return err
	}
	if got := arg.lambda.Body.Type; !want.elem.match(got, b) {
		return reason.Errorf(reason.Lambda, "the lambda of %s must give %s, and gives %s", c.name, want.elem.resolve(b), got)
	}
	return nil
}

func (o *Overload) resultType(args []Arg, b bindings) *sqltype.Type {
	if o.Returns != tDecimal && o.typeOf == nil {
		return o.Returns.resolve(b)
	}
	// A DECIMAL result holds each of the DECIMAL arguments.
	t := sqltype.NullType
	for i, arg := range args {
		if o.param(i).Type == tDecimal || i == 0 {
			t = sqltype.Common(t, arg.Type)
		}
	}
	switch {
	case t.Kind == sqltype.Null:
		return nil
	case o.typeOf != nil:
		return o.typeOf(args)
	default:
		return t
	}
}
