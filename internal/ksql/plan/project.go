package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// selected is one column of the SELECT list, after stars are expanded.
type selected struct {
	name string
	expr syntax.Expr
	key  int // the index of the key column that it is, or -1
	star bool
}

func (b *builder) selectList() ([]selected, error) {
	keyIndex := map[string]int{}
	for i, key := range b.keys {
		keyIndex[key.identity] = i + 1
	}
	var list []selected
	add := func(name string, e syntax.Expr) {
		list = append(list, selected{name, e, keyIndex[b.identity(e)] - 1, false})
	}
	namer := newNamer(b.source)
	for _, item := range b.query.Select {
		switch {
		case item.Star && item.Expr == nil:
			if err := b.checkQualifier(item.Source); err != nil {
				return nil, err
			}
			list = append(list, b.star(keyIndex)...)
		case item.Star:
			base, err := b.compile("SELECT", item.Expr)
			if err != nil {
				return nil, err
			}
			if base.Type.Kind != sqltype.Struct {
				return nil, reason.Errorf(reason.Operand, "->* needs a STRUCT, and %s is of type %s", base, base.Type)
			}
			for _, field := range base.Type.Fields {
				add(field.Name, &syntax.Field{Pos: item.Pos, Base: item.Expr, Name: field.Name})
			}
		case item.Alias == "":
			add(namer.name(item.Expr), item.Expr)
		case isReserved(strings.ToUpper(item.Alias)) && b.identity(item.Expr) != strings.ToUpper(item.Alias):
			return nil, reservedName(strings.ToUpper(item.Alias))
		default:
			add(item.Alias, item.Expr)
		}
		if len(list) > MaxColumns {
			return nil, tooManyColumns()
		}
	}
	for _, s := range list {
		if s.key >= 0 {
			b.computed[s.expr] = b.keys[s.key].Column
		}
	}
	return list, nil
}

// star lists the key, then the values, the headers, and what was the key before PARTITION BY.
func (b *builder) star(keyIndex map[string]int) []selected {
	var list []selected
	for i, key := range b.keys {
		list = append(list, selected{key.name, &syntax.Column{Name: key.name}, i, true})
	}
	for _, role := range []Role{Value, Headers, Header, Key} {
		for _, column := range withRole(b.source.Columns, role) {
			if keyIndex[syntax.Quote(column.Name)] == 0 {
				list = append(list, selected{column.Name, &syntax.Column{Name: column.Name}, -1, true})
			}
		}
	}
	return list
}

// output is a selected column, compiled.
type output struct {
	selected
	formula formula
}

// compileList compiles the SELECT list. Columns that target has too are fitted to its types, where that loses nothing.
func (b *builder) compileList(target []Column) ([]output, error) {
	list, err := b.selectList()
	if err != nil {
		return nil, err
	}
	outputs := make([]output, len(list))
	for i, s := range list {
		f, err := b.compileColumn(s, target)
		if err != nil {
			return nil, err
		}
		if f.Type.Kind == sqltype.Null {
			return nil, reason.Errorf(reason.Untyped, "%s is a NULL of no type: write CAST(NULL AS STRING), or another type", f.place)
		}
		outputs[i] = output{s, f}
	}
	return outputs, nil
}

func (b *builder) addProject(keys, values []output) ([]Column, error) {
	step := &project{unary: unary{b.top}, keys: len(keys), first: len(b.slots)}
	for i, o := range slices.Concat(keys, values) {
		column := Column{Name: o.name, Type: o.formula.Type, Role: Value}
		if i < len(keys) {
			column.Role = Key
		}
		b.addSlot(column.Name, column.Type)
		step.formulas, step.columns = append(step.formulas, o.formula), append(step.columns, column)
	}
	b.top = step
	return step.columns, checkColumns(step.columns)
}

func (b *builder) compileColumn(s selected, target []Column) (formula, error) {
	place := "the column " + syntax.Quote(s.name)
	i := indexOf(target, s.name)
	if i < 0 || target[i].Type.Kind != sqltype.Decimal {
		return b.compile(place, s.expr)
	}
	to := target[i].Type
	e := expr.FitLiteral(s.expr, to)
	f, err := b.compile(place, e)
	if err != nil || f.Type.Equal(to) || f.Type.Kind != sqltype.Decimal || f.Type.Scale > to.Scale || f.Type.Precision-f.Type.Scale > to.Precision-to.Scale {
		return f, err
	}
	return b.compile(place, &syntax.Cast{Operand: e, Type: &syntax.Type{Name: "DECIMAL", Precision: to.Precision, Scale: to.Scale}})
}

// keyedResult adds the projection of a persistent query, whose result is its key columns and then its value columns.
func (b *builder) keyedResult(target []Column) ([]Column, error) {
	if b.query.Limit != nil {
		return nil, reason.Errorf(reason.Misplaced, "a query that writes to a stream runs until it is terminated: remove LIMIT")
	}
	outputs, err := b.compileList(target)
	if err != nil {
		return nil, err
	}
	var keys, values []output
	for _, o := range outputs {
		switch {
		case isReserved(o.name) && !o.star:
			return nil, reason.Errorf(reason.ReservedName, "every stream has its own %s: to keep this one, write %s AS another_name", o.name, o.expr)
		case o.key < 0:
			values = append(values, o)
		case b.keys[o.key].selected:
			return nil, reason.Errorf(reason.KeySelectedTwice, "the key %s is selected twice: to copy it into the value, write AS_VALUE(%[1]s)", b.keys[o.key].identity)
		default:
			keys, b.keys[o.key].selected = append(keys, o), true
		}
	}
	if len(values) == 0 {
		return nil, reason.Errorf(reason.NoValueColumns, "the query selects only its key, so the records would have no value: add a column, or copy the key with AS_VALUE")
	}
	slices.SortFunc(keys, func(a, b output) int { return a.key - b.key })
	return b.addProject(keys, values)
}

func (b *builder) checkKeySelected() error {
	for _, key := range b.keys {
		if !key.selected {
			return reason.Errorf(reason.KeyNotSelected, "a query that writes to a stream must select its whole key: add %s after SELECT", key.identity)
		}
	}
	return nil
}

func (b *builder) toSink(q *Query) (*Plan, error) {
	columns, err := b.keyedResult(q.Sink.Columns)
	if err := cmp.Or(err, b.checkKeySelected()); err != nil {
		return nil, err
	}
	for _, role := range []Role{Key, Value} {
		if got, want := withRole(columns, role), withRole(q.Sink.Columns, role); len(got) != len(want) || !startsWith(got, want) {
			return nil, reason.Errorf(reason.SinkMismatch, "the query's %s columns (%s) must have the names, types and order of those of %s (%s)",
				role, joined(got), syntax.Quote(q.Sink.Name), joined(want))
		}
	}
	first := len(b.slots) - len(columns)
	if !q.Insert {
		index, read, err := q.Sink.Timestamp.compile(columns)
		if err != nil {
			return nil, err
		}
		if read != nil {
			b.top = &restamp{clock{unary{b.top}, q.Sink.Timestamp.Column, first + index, read, false}}
		}
	}
	root := &sink{unary{b.top}, q.Sink, first, len(b.keys)}
	return &Plan{Inputs: []*Source{b.source}, Sink: q.Sink, Columns: columns, Limit: NoLimit, Warnings: b.warnings, root: root, width: len(b.slots)}, nil
}

func (b *builder) toClient() (*Plan, error) {
	compiled := &Plan{Inputs: []*Source{b.source}, Pull: b.query.Emit == "", Limit: NoLimit}
	if compiled.Pull && len(b.query.PartitionBy) > 0 {
		return nil, reason.Errorf(reason.Misplaced, "a pull query cannot have PARTITION BY: remove it, or add EMIT CHANGES")
	}
	if b.query.Limit != nil {
		compiled.Limit = *b.query.Limit
	}
	list, err := b.compileList(nil)
	if err != nil {
		return nil, err
	}
	if compiled.Columns, err = b.addProject(nil, list); err != nil {
		return nil, err
	}
	compiled.root, compiled.width = &emit{unary{b.top}, len(b.slots) - len(list)}, len(b.slots)
	compiled.Warnings = b.warnings
	return compiled, nil
}
