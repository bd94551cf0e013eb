package plan

import (
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/function"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// builder turns a query into steps, from its source upwards.
type builder struct {
	relation
	query     *syntax.Query
	types     map[string]*sqltype.Type
	usedTypes map[string]*sqltype.Type
	// computed holds the expressions whose values a lower step has left in a slot.
	computed map[syntax.Expr]expr.Column
	top      step
	// decode is the step that reads the columns which the next expression is the first to need.
	decode  *decode
	decoded map[int]bool
	// keys is the row's key at the top step.
	keys     []keyColumn
	warnings []string
}

const maxWarnings = 20

type keyColumn struct {
	expr.Column
	name, identity string
	selected       bool
}

// newBuilder builds the steps that come before the projection.
func (p *Planner) newBuilder(q *syntax.Query) (*builder, error) {
	if err := checkClauses(q); err != nil {
		return nil, err
	}
	source, err := p.Catalog.Source(q.From.Name)
	if err != nil {
		return nil, err
	}
	b := &builder{
		relation: newRelation(source, q.From.Alias), query: q, types: p.Catalog.Types,
		computed: map[syntax.Expr]expr.Column{}, decoded: map[int]bool{}, top: &scan{source},
	}
	for slot, column := range b.slots {
		if column.Role == Key {
			b.keys = append(b.keys, keyColumn{Column: expr.Column{Slot: slot, Type: column.Type}, name: column.Name, identity: syntax.Quote(column.Name)})
		}
	}
	b.addDecode()
	if err := b.addClock(p.Settings.failOnBadTimestamp); err != nil {
		return nil, err
	}
	for _, add := range []func() error{b.addFilter, b.addRekey, b.addExplode} {
		if err := add(); err != nil {
			return nil, err
		}
	}
	return b, nil
}

func checkClauses(q *syntax.Query) (err error) {
	switch {
	case len(q.Joins) > 0:
		return unsupported("JOIN")
	case q.Window != nil:
		return unsupported("WINDOW")
	case len(q.GroupBy) > 0:
		return unsupported("GROUP BY")
	case q.Having != nil:
		return unsupported("HAVING")
	case q.Emit == syntax.EmitFinal:
		return unsupported("EMIT FINAL")
	case len(q.Select) > MaxColumns || len(q.PartitionBy) > MaxColumns:
		return tooManyColumns()
	}
	for _, item := range q.Select {
		if call := findCall(item.Expr, function.Aggregate); call != nil {
			return unsupported("the aggregate function " + call.Name)
		}
	}
	return nil
}

func findCall(e syntax.Expr, kind function.Kind) (found *syntax.Call) {
	syntax.Walk(e, func(e syntax.Expr) bool {
		if call, ok := e.(*syntax.Call); ok && found == nil && function.KindOf(call.Name) == kind {
			found = call
		}
		return found == nil
	})
	return found
}

func (b *builder) scope() expr.Scope {
	return expr.Scope{
		Column: b.resolve,
		Computed: func(e syntax.Expr) (expr.Column, bool) {
			column, found := b.computed[e]
			return column, found
		},
		Type: func(name string) (*sqltype.Type, bool) {
			t, found := b.types[name]
			if found && b.usedTypes[name] == nil {
				b.usedTypes = put(b.usedTypes, name, t)
			}
			return t, found
		},
	}
}

// formula is a compiled expression, and the part of the query that its failures are reported under.
type formula struct {
	*expr.Expr
	text, place string
}

func (f formula) String() string { return f.text }

func (b *builder) compile(place string, e syntax.Expr) (formula, error) {
	return b.compileWith(place, e, func(s expr.Scope) (*expr.Expr, error) { return expr.Compile(e, s) })
}

func (b *builder) compileWith(place string, e syntax.Expr, compile func(expr.Scope) (*expr.Expr, error)) (formula, error) {
	compiled, err := compile(b.scope())
	f := formula{compiled, e.String(), place}
	if err != nil {
		return f, fmt.Errorf("%s: %w", place, err)
	}
	for _, warning := range f.Warnings {
		if warning = place + ": " + warning; len(b.warnings) < maxWarnings && !slices.Contains(b.warnings, warning) {
			b.warnings = append(b.warnings, warning)
		}
	}
	for _, slot := range f.Reads {
		b.need(slot)
	}
	return f, nil
}

// need makes sure that a slot is decoded by now, if it is one of the source's columns.
func (b *builder) need(slot int) {
	if b.slots[slot].Role != "" && !b.decoded[slot] {
		b.decoded[slot] = true
		b.decode.slots = append(b.decode.slots, slot)
	}
}

func (b *builder) addDecode() {
	b.decode = &decode{unary: unary{b.top}, source: b.source}
	b.top = b.decode
}

func (b *builder) addClock(strict bool) error {
	index, read, err := b.source.Timestamp.compile(b.source.Columns)
	if read != nil {
		b.need(firstColumnSlot + index)
		b.top = &clock{unary{b.top}, b.source.Timestamp.Column, firstColumnSlot + index, read, strict}
	}
	return err
}

func (b *builder) addFilter() error {
	if b.query.Where == nil {
		return nil
	}
	condition, err := b.compile("WHERE", b.query.Where)
	if err != nil {
		return err
	}
	if condition.Type.Kind != sqltype.Boolean {
		return reason.Errorf(reason.NotBoolean, "WHERE needs a condition, and %s is of type %s", condition, condition.Type)
	}
	b.top = &filter{unary{b.top}, condition}
	b.addDecode() // the other columns are read only for the rows that pass
	return nil
}

func (b *builder) addRekey() error {
	by := b.query.PartitionBy
	if len(by) == 0 || len(by) == 1 && len(b.keys) == 1 && b.identity(by[0]) == b.keys[0].identity {
		return nil
	}
	step, namer, seen := &rekey{unary: unary{b.top}}, newNamer(b.source), map[string]bool{}
	b.top, b.keys = step, nil
	for _, e := range by {
		if literal, ok := e.(*syntax.Literal); ok && literal.Kind == syntax.NullLiteral {
			if len(by) > 1 {
				return reason.Errorf(reason.PartitionBy, "PARTITION BY NULL removes the key, so it can have no other expression")
			}
			return nil
		}
		f, err := b.compile("PARTITION BY", e)
		if err != nil {
			return err
		}
		key := keyColumn{name: namer.name(e), identity: b.identity(e)}
		if seen[key.identity] {
			return reason.Errorf(reason.Duplicate, "PARTITION BY has %s twice", e)
		}
		seen[key.identity] = true
		key.Column = b.addSlot(key.name, f.Type)
		b.keys = append(b.keys, key)
		needsValue := slices.ContainsFunc(f.Reads, func(slot int) bool { return b.slots[slot].Role != Key })
		step.keys = append(step.keys, newKey{assignment{f, key.Slot}, needsValue})
	}
	return nil
}

func (b *builder) addExplode() (err error) {
	step := &explode{unary: unary{b.top}}
	for _, item := range b.query.Select {
		syntax.Walk(item.Expr, func(e syntax.Expr) bool {
			if err != nil {
				return false
			}
			switch e := e.(type) {
			case *syntax.Case, *syntax.Lambda:
				if call := findCall(e, function.Table); call != nil {
					err = reason.Errorf(reason.Misplaced, "the table function %s cannot be inside a CASE or a lambda", call.Name)
				}
				return false
			case *syntax.Call:
				if function.KindOf(e.Name) == function.Table {
					err = b.addTableCall(step, e)
					return false
				}
			}
			return true
		})
	}
	if len(step.calls) > 0 {
		b.top = step
	}
	return err
}

func (b *builder) addTableCall(step *explode, call *syntax.Call) error {
	for _, arg := range call.Args {
		if inner := findCall(arg, function.Table); inner != nil {
			return reason.Errorf(reason.Misplaced, "the table function %s cannot be inside %s: use a second stream for the outer one", inner.Name, call.Name)
		}
	}
	f, err := b.compileWith(call.Name, call, func(s expr.Scope) (*expr.Expr, error) { return expr.CompileTable(call, s) })
	if err != nil {
		return err
	}
	b.computed[call] = b.addSlot(call.Name, f.Type)
	step.calls = append(step.calls, assignment{f, b.computed[call].Slot})
	return nil
}
