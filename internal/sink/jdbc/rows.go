package jdbc

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// newKeyHeader is where Debezium's sources put the new key, on the delete that a change of key begins with.
const newKeyHeader = "__debezium.newkey"

// rowMaker adds the rows of events to a batch.
type rowMaker struct {
	*catalog
	batch *batch
	host  plugin.Host
	// fragile says that the batch has a row that would do harm if it were written again later.
	fragile bool

	// row holds the event's values as dialects know them, and absent is 1 for each cell that has none.
	row, moved []data.Value
	absent     []byte
	from, to   []byte
	newKeys    partReader
}

// move is how the rows of a plan get a new key.
type move struct {
	*shape
	// other has, for each of the key's slots, the cell that gives it in the other key, or nil if that is the same.
	other []*cell
	// remove deletes the old row.
	remove *shape
}

func (m *rowMaker) add(ctx context.Context, p *plan, e *event, r *data.Record) error {
	s, err := m.gather(p, e)
	if err != nil || s == nil {
		return err
	}
	m.fragile = m.fragile || r.Partial || s != p.shape || s.patching
	switch {
	case e.before.schema != nil:
		err = m.leaveOldKey(p, s, e.before)
	case e.action == actDelete && len(r.Headers) > 0:
		err = m.takeNewKey(ctx, p, r)
	}
	if err != nil {
		return err
	}
	// An update with nothing to set would only be refused as a new row.
	if updates := e.before.schema != nil || r.Partial || s != p.shape; updates && s.op == sqldb.OpUpsert && s.incomplete && len(s.slots) == len(s.keyColumns) {
		return nil
	}
	return m.put(s, m.row)
}

func (m *rowMaker) put(s *shape, row []data.Value) error {
	if err := s.fit(row); err != nil {
		return plugin.BadRecord(err)
	}
	return m.batch.add(s, row)
}

// gather fills m.row, and returns its shape or nil if there is nothing to write.
func (m *rowMaker) gather(p *plan, e *event) (_ *shape, err error) {
	m.row, m.absent = m.row[:0], m.absent[:0]
	for i := range p.cells {
		c, values := &p.cells[i], e.rowValues
		if c.inKey {
			values = e.keyValues
		}
		v := values[c.index]
		if v.Kind() >= data.KindString && m.unavailable.Is(v) {
			if c.isKey() {
				return nil, plugin.BadRecord(fmt.Errorf("key field %q holds the placeholder for an unavailable value: have the source log whole rows, or choose another key with %s", c.name, m.terms.keyFields))
			}
			if len(m.absent) == 0 {
				m.absent = append(m.absent, make([]byte, len(p.cells))...)
			}
			m.absent[i] = 1
			continue
		}
		if c.convert != nil || v.IsNull() {
			if v, err = c.convertValue(p.table, v); err != nil {
				return nil, plugin.BadRecord(err)
			}
			if v.IsNull() && c.isKey() && p.op != sqldb.OpInsert {
				return nil, plugin.BadRecord(fmt.Errorf("key field %q is null, which matches no row: choose a key that is always set with %s", c.name, m.terms.keyFields))
			}
		}
		m.row = append(m.row, v)
	}
	if len(m.absent) > 0 {
		return p.without(m.absent)
	}
	return p.shape, nil
}

// leaveOldKey sees to it that no row stays under the key that an update has changed.
func (m *rowMaker) leaveOldKey(p *plan, s *shape, before part) error {
	mv, err := m.keysOf(p, before, false)
	if mv == nil {
		return err
	}
	// Where nothing of the old row lasts and nothing refers to it, a delete does, and many of those share a statement.
	if s.op == sqldb.OpUpsert && s.patch == nil && len(s.slots) > len(s.keyColumns) && !s.table.Linked {
		return m.put(mv.remove, m.moved[:len(s.keyColumns)])
	}
	return m.put(mv.shape, m.moved)
}

// takeNewKey moves the row that a delete would remove, if an insert under another key is to follow. That insert may
// lack the large values. In another partition it could have come first, and its row be gone again, so that the move would bring it back.
func (m *rowMaker) takeNewKey(ctx context.Context, p *plan, r *data.Record) error {
	counter, counts := m.host.(plugin.PartitionCounter)
	if !counts || m.keyMode != keyRecord || !m.followsKeys() || r.Origin == nil {
		return nil
	}
	i := slices.IndexFunc(r.Origin.Headers, func(h data.RawHeader) bool { return h.Name == newKeyHeader })
	if i < 0 {
		return nil
	}
	// Other types than these have no one form in a header.
	object, _ := data.ParseJSON(r.Origin.Headers[i].Value)
	for _, c := range p.cells {
		v, _ := object.Get(c.name)
		plain := c.schema.Type() <= data.TypeInt64 && v.Kind().IsInt() || c.schema.Type() == data.TypeString && v.Kind() == data.KindString
		if !plain || c.convert != nil || c.slot.IsTemporal() {
			return nil
		}
	}
	if partitions, err := counter.Partitions(ctx, r.Origin.Topic); partitions != 1 || err != nil {
		return err
	}
	key, err := m.newKeys.read(r.Topic, nil, object)
	if err != nil {
		return plugin.BadRecord(err)
	}
	mv, err := m.keysOf(p, key, true)
	if mv == nil {
		return err
	}
	return m.put(mv.shape, m.moved)
}

// keysOf fills m.moved with the old key and the new, of which m.row has one and other the other. It returns nil if they are the same.
func (m *rowMaker) keysOf(p *plan, other part, otherIsNew bool) (*move, error) {
	mv, err := p.moves.Get(other.schema, func(s *data.Schema) (*move, error) { return m.planMove(p, s, otherIsNew) })
	if err != nil {
		return nil, err
	}
	keys := len(mv.other)
	m.moved = append(append(m.moved[:0], m.row[:keys]...), m.row[:keys]...)
	changed := m.moved[:keys]
	if otherIsNew {
		changed = m.moved[keys:]
	}
	for i, c := range mv.other {
		// A log may leave out the columns that did not change.
		if c != nil && !other.values[c.index].IsNull() && !m.unavailable.Is(other.values[c.index]) {
			if changed[i], err = c.convertValue(p.table, other.values[c.index]); err != nil {
				return nil, plugin.BadRecord(err)
			}
		}
	}
	if m.same(m.moved) {
		return nil, nil
	}
	fitted := slices.Clone(m.moved) // "7" and 7 are one key
	if err := mv.fit(fitted); err != nil || m.same(fitted) {
		return nil, plugin.BadRecord(err)
	}
	m.fragile = true
	return mv, nil
}

func (m *rowMaker) same(keys []data.Value) bool {
	m.from, m.to = appendKey(m.from[:0], keys[:len(keys)/2]), appendKey(m.to[:0], keys[len(keys)/2:])
	return bytes.Equal(m.from, m.to)
}

func (m *rowMaker) planMove(p *plan, other *data.Schema, otherIsNew bool) (mv *move, err error) {
	keys := len(p.keyColumns)
	mv = &move{other: make([]*cell, keys)}
	from, to := slices.Clone(p.slots[:keys]), p.slots[:keys]
	for i, own := range p.cells[:keys] {
		f := own.field
		if f.index = findField(other, f.name); f.index >= 0 {
			f.schema = other.Fields()[f.index].Schema
			mv.other[i] = new(m.cellOf(f, p.table, own.slot.column))
			if f.schema.Basis() != data.OnlyNull {
				from[i] = mv.other[i].slot
			}
		}
	}
	if otherIsNew {
		from, to = to, from
	}
	if mv.remove, err = p.table.shapeOf(sqldb.OpDelete, keys, from); err != nil {
		return nil, err
	}
	mv.shape, err = p.table.shapeOf(sqldb.OpMove, keys, slices.Concat(from, to))
	return mv, err
}
