package syntax

import "slices"

// Walk calls visit for e and, wherever visit returns true, for the expressions inside, left to right. e may be nil.
func Walk(e Expr, visit func(Expr) bool) {
	if e != nil && visit(e) {
		_, children := clone(e)
		for _, child := range children {
			Walk(*child, visit)
		}
	}
}

// Rewrite returns a copy of e in which each expression for which replace returns one is replaced by it.
// Where replace returns nil, Rewrite goes on to the expressions inside. e may be nil.
func Rewrite(e Expr, replace func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	copied, children := clone(e)
	for _, child := range children {
		*child = Rewrite(*child, replace)
	}
	return copied
}

// clone returns a shallow copy of e and the places in the copy that hold its children, some of which may be nil.
func clone(e Expr) (Expr, []*Expr) {
	switch e := e.(type) {
	case *Field:
		c := *e
		return &c, []*Expr{&c.Base}
	case *Subscript:
		c := *e
		return &c, []*Expr{&c.Base, &c.Index}
	case *Sign:
		c := *e
		return &c, []*Expr{&c.Operand}
	case *Arithmetic:
		c := *e
		return &c, []*Expr{&c.Left, &c.Right}
	case *Comparison:
		c := *e
		return &c, []*Expr{&c.Left, &c.Right}
	case *Logical:
		c := *e
		return &c, []*Expr{&c.Left, &c.Right}
	case *Not:
		c := *e
		return &c, []*Expr{&c.Operand}
	case *IsNull:
		c := *e
		return &c, []*Expr{&c.Operand}
	case *Between:
		c := *e
		return &c, []*Expr{&c.Operand, &c.Low, &c.High}
	case *In:
		c := *e
		return &c, append([]*Expr{&c.Operand}, cloneList(&c.List, itself)...)
	case *Like:
		c := *e
		return &c, []*Expr{&c.Operand, &c.Pattern}
	case *Case:
		c := *e
		whens := cloneList(&c.Whens, func(w *When) []*Expr { return []*Expr{&w.Condition, &w.Result} })
		return &c, slices.Concat([]*Expr{&c.Operand}, whens, []*Expr{&c.Else})
	case *Cast:
		c := *e
		return &c, []*Expr{&c.Operand}
	case *AtTimeZone:
		c := *e
		return &c, []*Expr{&c.Operand}
	case *Array:
		c := *e
		return &c, cloneList(&c.Items, itself)
	case *Map:
		c := *e
		return &c, cloneList(&c.Entries, func(m *MapEntry) []*Expr { return []*Expr{&m.Key, &m.Value} })
	case *Struct:
		c := *e
		return &c, cloneList(&c.Fields, func(f *StructField) []*Expr { return []*Expr{&f.Value} })
	case *Call:
		c := *e
		return &c, cloneList(&c.Args, itself)
	case *Lambda:
		c := *e
		return &c, []*Expr{&c.Body}
	default:
		return e, nil
	}
}

func itself(e *Expr) []*Expr { return []*Expr{e} }

func cloneList[T any](items *[]T, places func(*T) []*Expr) []*Expr {
	*items = slices.Clone(*items)
	var all []*Expr
	for i := range *items {
		all = append(all, places(&(*items)[i])...)
	}
	return all
}
