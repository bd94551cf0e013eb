package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// plan makes rows of the events of one kind.
type plan struct {
	// shape is that of a row that has all the cells.
	*shape
	cells []cell
	// reduced holds the shapes of the rows that lack some, by the places of those.
	reduced map[string]*shape
	// moves holds, for the schema of what has the other key, how to change a key.
	moves data.Plans[*data.Schema, *move]
}

// cell is how a slot gets its value.
type cell struct {
	field
	slot    slot
	convert sqldb.Fit
	// forNull is written in place of a null.
	forNull data.Value
}

// errNoRows says that events of a kind have nothing to write now. It is not remembered, as a plan would be.
var errNoRows = errors.New("no rows to change")

// compile calls sampled, if it needs columns for schemaless fields, for the values that are waiting under a name.
func (c *catalog) compile(ctx context.Context, k kind, sampled func() map[string]*sample) (*plan, error) {
	fields, err := c.fieldsOf(k)
	if err == nil {
		err = c.spellFields(fields)
	}
	if err != nil {
		return nil, plugin.BadRecord(err)
	}
	t, missing, err := c.find(ctx, k.route)
	switch {
	case t != nil || err != nil:
	case !c.autoCreate:
		err = c.lost(k.route, c.missingTable(missing))
	case k.action != actWrite: // a table of just the key's columns would serve nobody
		err = errNoRows
	default:
		t, err = c.create(ctx, k.route, missing, c.newColumns(fields, sampled), keyNames(fields))
	}
	if err != nil {
		return nil, err
	}

	var cells []cell
	var absent []field
	for i, place := range matchColumns(t.Columns, fields) {
		switch f := fields[i]; {
		case place < 0 && !c.canWait(f):
			absent = append(absent, f)
		case place >= 0 && (f.isKey() || !t.Columns[place].Generated):
			cells = append(cells, c.cellOf(f, t, place))
		}
	}
	if len(absent) > 0 {
		return nil, c.extend(ctx, t, absent, sampled)
	}
	return c.bind(k, t, cells)
}

// canWait reports whether a field has only been null, so that its column is better made once it has a type.
func (c *config) canWait(f field) bool {
	return c.autoEvolve && !f.isKey() && isSchemaless(f.schema) && f.schema.Basis() == data.OnlyNull
}

// newColumns returns the columns to make for fields.
func (c *catalog) newColumns(fields []field, sampled func() map[string]*sample) (columns []sqldb.Input) {
	_, arrays := c.loader.(sqldb.ArrayLoader)
	var samples map[string]*sample
	for _, f := range fields {
		if isSchemaless(f.schema) {
			if samples == nil {
				samples = sampled()
			}
			f.schema = cmp.Or(samples[f.name].schema(f.isKey() || slices.Contains(c.tickFields, f.name)), f.schema)
		}
		if !c.canWait(f) {
			columns = append(columns, c.conversionOf(f, target{array: arrays}).Input)
		}
	}
	return columns
}

// spellFields gives each field the name that its column has in the catalog.
func (c *catalog) spellFields(fields []field) error {
	taken := map[string]bool{}
	for i, f := range fields {
		name, err := c.loader.Spell(f.name)
		if err != nil {
			return fmt.Errorf("field %q cannot name a column: %w; rename it with the ReplaceField transform", f.name, err)
		}
		if taken[name] {
			return fmt.Errorf("two fields go to column %q: rename one with the ReplaceField transform", name)
		}
		fields[i].column, taken[name] = name, true
	}
	return nil
}

// keyNames returns a new table's primary key, in the order of pk.fields or else of the key's struct.
func keyNames(fields []field) (names []string) {
	keys := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !f.isKey() })
	slices.SortFunc(keys, func(a, b field) int { return cmp.Compare(a.rank, b.rank) })
	for _, f := range keys {
		names = append(names, f.column)
	}
	return names
}

func (c *catalog) cellOf(f field, t *table, place int) cell {
	arrays, _ := c.loader.(sqldb.ArrayLoader)
	v := c.conversionOf(f, target{&t.Columns[place], arrays != nil && arrays.HoldsArrays(t.destination, place)})
	next := cell{field: f, slot: slot{place, v.Input}, convert: v.fit}
	if c.nullIsDefault || !f.schema.Optional() {
		next.forNull = f.schema.Default()
	}
	return next
}

func (c *catalog) bind(k kind, t *table, cells []cell) (*plan, error) {
	// In the table's order, a key is the same whichever schema it comes in.
	slices.SortFunc(cells, func(a, b cell) int {
		return cmp.Or(min(b.rank, 1)-min(a.rank, 1), a.slot.column-b.slot.column)
	})
	var slots []slot
	var key []string
	for _, one := range cells {
		if slots = append(slots, one.slot); one.isKey() {
			key = append(key, t.Columns[one.slot.column].Name)
		}
	}
	op := map[action]sqldb.Op{actWrite: c.op, actDelete: sqldb.OpDelete, actClear: sqldb.OpClear}[k.action]
	switch {
	case op == sqldb.OpUpdate && len(key) == len(cells):
		return nil, plugin.BadRecord(fmt.Errorf("every field is part of the key, so insert.mode=update has nothing to set: name the key's fields in %s", c.terms.keyFields))
	case len(cells) == 0 && op != sqldb.OpClear:
		return nil, plugin.BadRecord(fmt.Errorf("none of the record's fields has a column in table %s that can be written", t.ID))
	case op == sqldb.OpUpsert:
		if err := c.checkUnique(t, key); err != nil {
			return nil, plugin.Fatal(err)
		}
	}
	s, err := t.shapeOf(op, len(key), slots)
	return &plan{shape: s, cells: cells}, err
}

// convertValue gives what a dialect knows of a value.
func (c *cell) convertValue(t *table, v data.Value) (data.Value, error) {
	if v.IsNull() {
		v = c.forNull
	}
	if c.convert == nil || v.IsNull() {
		return v, nil
	}
	v, err := c.convert(v)
	if err != nil {
		return v, t.misfit(c.slot, err)
	}
	return v, nil
}

// without returns the shape of the rows that lack some cells, whose places are in absent. It is nil if they have nothing to write.
func (p *plan) without(absent []byte) (*shape, error) {
	s, known := p.reduced[string(absent)]
	if known {
		return s, nil
	}
	var slots []slot
	for i, one := range p.slots {
		if absent[i] == 0 {
			slots = append(slots, one)
		}
	}
	if keys := len(p.keyColumns); len(slots) > keys || len(slots) > 0 && p.op != sqldb.OpUpdate {
		var err error
		if s, err = p.table.shapeOf(p.op, keys, slots); err != nil {
			return nil, err
		}
	}
	if p.reduced == nil {
		p.reduced = map[string]*shape{}
	}
	p.reduced[string(absent)] = s
	return s, nil
}
