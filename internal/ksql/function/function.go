// Package function holds the built-in functions of streaming SQL. One declaration gives a function's overloads,
// its implementation, and what SHOW FUNCTIONS, DESCRIBE FUNCTION and the reference say of it.
package function

import (
	"slices"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// Kind says how many values a function gives for how many rows. The zero Kind is that of no function.
type Kind string

// The kinds of function, as SHOW FUNCTIONS names them.
const (
	Scalar    Kind = "SCALAR"
	Table     Kind = "TABLE"
	Aggregate Kind = "AGGREGATE"
)

// Function is a built-in function. It is not changed after it is declared.
type Function struct {
	Name        string
	Kind        Kind
	Category    string
	Description string
	// Overloads is empty for an aggregate, which is known only by name.
	Overloads []Overload
}

// Overload is one list of parameters that a function takes.
type Overload struct {
	Params []Param
	// Returns is the type of the result, and for a table function that of each value.
	Returns *Shape

	build    builder
	typeOf   func(args []Arg) *sqltype.Type // where Returns does not decide it
	volatile bool                           // equal arguments may give different results
}

// Param is a parameter of an overload.
type Param struct {
	Name string
	Type *Shape
	// Variadic marks a last parameter that takes any number of arguments.
	Variadic bool

	mayEndBefore bool
}

// Signature returns a call of an overload, such as LEN(text STRING).
func (f *Function) Signature(o Overload) string {
	params := make([]string, len(o.Params))
	for i, p := range o.Params {
		if params[i] = p.Name + " " + p.Type.String(); p.Variadic {
			params[i] += "..."
		}
	}
	return f.Name + "(" + strings.Join(params, ", ") + ")"
}

// TakesUnit reports whether the function's first argument is a unit of time.
func (f *Function) TakesUnit() bool {
	return slices.ContainsFunc(f.Overloads, func(o Overload) bool { return len(o.Params) > 0 && o.Params[0].Type == tUnit })
}

// family is the functions of one category.
type family struct {
	category, title string
	functions       []*Function
}

var families = sync.OnceValue(func() []family {
	all := []family{
		{"MATHEMATICAL", "Numbers", mathFunctions()},
		{"STRING", "Strings and bytes", slices.Concat(stringFunctions(), maskFunctions(), encodingFunctions())},
		{"REGULAR EXPRESSION", "Regular expressions", regexFunctions()},
		{"DATE / TIME", "Dates and times", timeFunctions()},
		{"ARRAY", "Arrays", arrayFunctions()},
		{"MAP", "Maps", mapFunctions()},
		{"LAMBDA", "Lambdas", lambdaFunctions()},
		{"JSON", "JSON", jsonFunctions()},
		{"URL", "URLs", urlFunctions()},
		{"CONDITIONAL", "NULL and keys", nullFunctions()},
		{"TABLE", "Table functions", tableFunctions()},
		{"AGGREGATE", "Aggregates", aggregateFunctions()},
	}
	for _, family := range all {
		slices.SortFunc(family.functions, byName)
		for _, f := range family.functions {
			f.Category = family.category
		}
	}
	return all
})

func byName(a, b *Function) int { return strings.Compare(a.Name, b.Name) }

var sorted = sync.OnceValue(func() (all []*Function) {
	for _, family := range families() {
		all = append(all, family.functions...)
	}
	slices.SortFunc(all, byName)
	return all
})

// All returns every function, by name.
func All() []*Function { return slices.Clone(sorted()) }

// Lookup finds a function by its name in any case.
func Lookup(name string) (*Function, bool) {
	i, found := slices.BinarySearchFunc(sorted(), &Function{Name: strings.ToUpper(name)}, byName)
	if !found {
		return nil, false
	}
	return sorted()[i], true
}

// KindOf returns the kind of the function with a name, or "" if there is none.
func KindOf(name string) Kind {
	if f, found := Lookup(name); found {
		return f.Kind
	}
	return ""
}

// def declares a scalar function.
func def(name, description string, overloads ...Overload) *Function {
	f := &Function{Name: name, Kind: Scalar, Description: description}
	for _, o := range overloads {
		for i, p := range o.Params {
			if p.mayEndBefore {
				shorter := o
				shorter.Params = o.Params[:i]
				f.Overloads = append(f.Overloads, shorter)
			}
		}
		f.Overloads = append(f.Overloads, o)
	}
	return f
}

// sig declares an overload.
func sig(returns *Shape, build builder, params ...Param) Overload {
	return Overload{Params: params, Returns: returns, build: build}
}

// forEach declares an overload for each of several types.
func forEach(declare func(t *Shape) Overload, types ...*Shape) (overloads []Overload) {
	for _, t := range types {
		overloads = append(overloads, declare(t))
	}
	return overloads
}

func (o Overload) typed(typeOf func(args []Arg) *sqltype.Type) Overload {
	o.typeOf = typeOf
	return o
}

func (o Overload) varying() Overload {
	o.volatile = true
	return o
}

func aggregateFunctions() (functions []*Function) {
	for name := range strings.FieldsSeq(`ATTR AVG COLLECT_LIST COLLECT_SET CORRELATION COUNT COUNT_DISTINCT EARLIEST_BY_OFFSET
		HISTOGRAM LATEST_BY_OFFSET MAX MIN STDDEV_SAMP STDDEV_SAMPLE SUM SUM_LIST TOPK TOPKDISTINCT`) {
		functions = append(functions, &Function{Name: name, Kind: Aggregate, Description: "An aggregate. Queries that aggregate are not supported."})
	}
	return functions
}
