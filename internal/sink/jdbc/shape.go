package jdbc

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// slot is one value of a row.
type slot struct {
	column int
	sqldb.Input
}

// shape is a statement for the rows of a table that have the same slots, whatever records
// they came from. The key's slots come first, and each group is in the table's order.
type shape struct {
	table     *table
	op        sqldb.Op
	slots     []slot
	statement *sqldb.Statement
	// keyColumns are those of the first slots.
	keyColumns []int

	// patch is, for an upsert that leaves columns out, the update of the same slots. A
	// database checks an upsert's row as a new one, even if it exists. Where that would
	// fail or has failed, patching is set, and the upsert runs as an update that must find its rows.
	patch    *sqldb.Statement
	patching bool
	// incomplete says that a new row would lack a value for a NOT NULL column.
	incomplete bool

	unions map[*shape]*union
	order  shapeOrder
}

// union is the shape of a row that has the values of a later one, and otherwise those of an earlier one.
type union struct {
	*shape
	// earlier and later hold the place of each of those rows' values.
	earlier, later []int
}

// shapeOf returns the table's one shape with those slots, which the caller may reuse.
func (t *table) shapeOf(op sqldb.Op, keys int, slots []slot) (*shape, error) {
	t.name = append(t.name[:0], byte(op))
	t.name = binary.AppendUvarint(t.name, uint64(keys))
	for _, s := range slots {
		id, known := t.slots[s]
		if !known {
			id = len(t.slots)
			t.slots[s] = id
		}
		t.name = binary.AppendUvarint(t.name, uint64(id))
	}
	if s := t.shapes[string(t.name)]; s != nil {
		return s, nil
	}

	s, asked := &shape{table: t, op: op, slots: slices.Clone(slots)}, sqldb.Shape{Op: op, Keys: keys}
	for _, one := range slots {
		asked.Fields, asked.Columns = append(asked.Fields, one.Input), append(asked.Columns, one.column)
	}
	s.keyColumns = asked.Columns[:keys]
	var err error
	if s.statement, err = t.destination.Compile(asked); err != nil {
		return nil, err
	}
	partial := false
	for i, c := range t.Columns {
		if !c.Generated && !slices.Contains(asked.Columns, i) {
			partial, s.incomplete = true, s.incomplete || !c.Nullable && !c.HasDefault && !c.AutoIncrement
		}
	}
	if op == sqldb.OpUpsert && partial && len(slots) > keys {
		asked.Op, s.patching = sqldb.OpUpdate, s.incomplete
		if s.patch, err = t.destination.Compile(asked); err != nil {
			return nil, err
		}
	}
	t.shapes[string(t.name)] = s
	*t.compiled += len(slots)
	return s, nil
}

// set returns the shape's statement for some rows.
func (s *shape) set(rows [][]data.Value) sqldb.Set {
	if s.patching {
		return sqldb.Set{Statement: s.patch, Rows: rows, MustMatch: true}
	}
	return sqldb.Set{Statement: s.statement, Rows: rows}
}

// fit fits a row's values to their columns.
func (s *shape) fit(row []data.Value) (err error) {
	fits := s.set(nil).Fits
	for i, v := range row {
		if v.IsNull() {
			continue
		}
		if row[i], err = fits[i](v); err != nil {
			return s.table.misfit(s.slots[i], err)
		}
	}
	return nil
}

func (t *table) misfit(s slot, why error) error {
	described := s.Schema.String()
	if isSchemaless(s.Schema) {
		described = "without a schema"
	}
	return fmt.Errorf("field %q (%s) does not fit its column (%s) in table %s: %w", s.Name, described, t.Columns[s.column].TypeName, t.ID, why)
}

// unite returns the union with a later shape of the same operation and key.
func (s *shape) unite(later *shape) (*union, error) {
	if u := s.unions[later]; u != nil {
		return u, nil
	}
	keys := len(s.keyColumns)
	slots := slices.Clone(later.slots)
	placeOf := func(one slot) int {
		return slices.IndexFunc(slots, func(o slot) bool { return o.column == one.column })
	}
	for _, one := range s.slots[keys:] {
		if placeOf(one) < 0 {
			slots = append(slots, one)
		}
	}
	sortSlots(slots[keys:])
	united, err := s.table.shapeOf(s.op, keys, slots)
	if err != nil {
		return nil, err
	}
	u := &union{shape: united}
	for _, one := range s.slots {
		u.earlier = append(u.earlier, placeOf(one))
	}
	for _, one := range later.slots {
		u.later = append(u.later, placeOf(one))
	}
	if s.unions == nil {
		s.unions = map[*shape]*union{}
	}
	s.unions[later] = u
	*s.table.compiled += len(slots) / 8
	return u, nil
}

func sortSlots(slots []slot) {
	slices.SortFunc(slots, func(a, b slot) int { return a.column - b.column })
}
