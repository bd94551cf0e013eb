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

// plan makes rows of the records of one kind.
type plan struct {
	table     *table
	statement *sqldb.Statement
	op        sqldb.Op
	// cells are the row's values; the first of them, one for each of keyColumns, are its key.
	cells      []cell
	keyColumns []int
	// keyWidth and valueWidth are how many fields the records' structs have.
	keyWidth, valueWidth int
	order                planOrder
}

type cell struct {
	field
	fit sqldb.Fit
	// forNull is written in place of a null.
	forNull data.Value
	column  *sqldb.Column
}

// errNoRows says that records of a kind have nothing to write now. It is not remembered, as a plan would be.
var errNoRows = errors.New("no rows to change")

func (c *catalog) compile(ctx context.Context, k kind) (*plan, error) {
	fields, err := c.fieldsOf(k)
	if err == nil {
		fields, err = c.spellFields(fields)
	}
	if err != nil {
		return nil, plugin.BadRecord(err)
	}
	t, missing, err := c.find(ctx, k.topic)
	switch {
	case t != nil || err != nil:
	case !c.autoCreate:
		err = plugin.Fatal(missingTable(missing))
	case k.tombstone: // a table of just the key's columns would serve nobody
		err = errNoRows
	default:
		t, err = c.create(ctx, k.topic, missing, fields, c.keyNames(fields))
	}
	if err != nil {
		return nil, err
	}

	var absent []field
	places := matchColumns(t.Columns, fields)
	for i, place := range places {
		if place < 0 {
			absent = append(absent, fields[i])
		}
	}
	if len(absent) > 0 {
		return nil, c.extend(ctx, t, absent)
	}
	return c.bind(k, t, fields, places)
}

// spellFields gives each field the name that its column has in the catalog.
func (c *catalog) spellFields(fields []field) ([]field, error) {
	var spelled []field
	for _, f := range fields {
		name, err := c.loader.Spell(f.Name)
		if err != nil {
			return nil, fmt.Errorf("field %q cannot name a column: %w; rename it with the ReplaceField transform", f.Name, err)
		}
		if slices.ContainsFunc(spelled, named(name)) {
			return nil, fmt.Errorf("two fields go to column %q: rename one with the ReplaceField transform", name)
		}
		f.Name = name
		spelled = append(spelled, f)
	}
	return spelled, nil
}

// keyNames returns a new table's primary key, in the order of pk.fields or else of the key's struct.
func (c *catalog) keyNames(fields []field) (names []string) {
	keys := slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return !f.key })
	slices.SortFunc(keys, func(a, b field) int { return cmp.Compare(a.rank, b.rank) })
	for _, f := range keys {
		names = append(names, f.Name)
	}
	return names
}

func (c *catalog) bind(k kind, t *table, fields []field, places []int) (*plan, error) {
	p := &plan{table: t, op: c.op}
	if k.tombstone {
		p.op = sqldb.OpDelete
	} else {
		p.valueWidth = len(k.value.Fields())
	}
	if k.key != nil {
		p.keyWidth = len(k.key.Fields())
	}

	shape := sqldb.Shape{Op: p.op}
	add := func(f field, place int) {
		next := cell{field: f, column: &t.Columns[place]}
		if c.nullIsDefault || !f.Schema.Optional() {
			next.forNull = f.Schema.Default()
		}
		p.cells = append(p.cells, next)
		shape.Fields, shape.Columns = append(shape.Fields, f.Input), append(shape.Columns, place)
	}
	// In the table's order, a key is the same whichever schema it comes in.
	for place := range t.Columns {
		if i := slices.Index(places, place); i >= 0 && fields[i].key {
			add(fields[i], place)
		}
	}
	shape.Keys, p.keyColumns = len(shape.Columns), slices.Clone(shape.Columns)
	for i, f := range fields {
		if !f.key && !t.Columns[places[i]].Generated {
			add(f, places[i])
		}
	}

	switch {
	case p.op == sqldb.OpUpdate && shape.Keys == len(p.cells):
		return nil, plugin.BadRecord(errors.New("every field is part of the key, so insert.mode=update has nothing to set: name the key's fields in pk.fields"))
	case len(p.cells) == 0:
		return nil, plugin.BadRecord(fmt.Errorf("the record's fields all go to generated columns of table %s, which cannot be written", t.ID))
	case p.op == sqldb.OpUpsert:
		if err := checkUnique(t, shape.ColumnNames(t.Table)[:shape.Keys]); err != nil {
			return nil, plugin.Fatal(err)
		}
	}
	var err error
	if p.statement, err = t.destination.Compile(shape); err != nil {
		return nil, err
	}
	for i := range p.cells {
		p.cells[i].fit = p.statement.Fits[i]
	}
	return p, nil
}

// fill makes the record's row.
func (p *plan) fill(row []data.Value, r *data.Record) (err error) {
	var key, value []data.Value
	if p.keyWidth > 0 {
		key = r.Key.Items()
	}
	if p.valueWidth > 0 {
		value = r.Value.Items()
	}
	if len(key) != p.keyWidth || len(value) != p.valueWidth {
		return errors.New("the record's key or value is not the struct that its schema describes")
	}
	for i := range p.cells {
		c := &p.cells[i]
		var v data.Value
		switch c.origin {
		case inValue:
			v = value[c.index]
		case inKey:
			v = key[c.index]
		case wholeValue:
			v = r.Value
		case wholeKey:
			v = r.Key
		case kafkaTopic: // the one that the offset belongs to, whatever transforms have renamed it to
			v = data.String(r.Origin.Topic)
		case kafkaPartition:
			v = data.Int32(r.Origin.Partition)
		case kafkaOffset:
			v = data.Int64(r.Origin.Offset)
		}
		if v.IsNull() {
			v = c.forNull
		}
		switch {
		case !v.IsNull():
			if v, err = c.fit(v); err != nil {
				return fmt.Errorf("field %q (%s) does not fit its column (%s) in table %s: %w", c.Name, c.Schema, c.column.TypeName, p.table.ID, err)
			}
		case c.key && p.op != sqldb.OpInsert:
			return fmt.Errorf("key field %q is null, which matches no row: choose a key that is always set with pk.fields", c.Name)
		}
		row[i] = v
	}
	return nil
}
