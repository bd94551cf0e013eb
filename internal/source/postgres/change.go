package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
)

// change reads an Insert, Update or Delete message.
func (s *streamer) change(ctx context.Context, op byte, at lsn, w *wire) error {
	r, err := s.relationOf(w.uint32())
	if err != nil {
		return err
	}
	fate := s.arrive(at)
	if fate == skip || !r.captured {
		return nil
	}
	s.old, s.cells = s.old[:0], s.cells[:0]
	if kind := w.byte(); kind != 'N' {
		if s.old = w.tuple(s.old, len(r.logged)); op == 'U' {
			w.byte()
		}
	}
	if op != 'D' {
		s.cells = w.tuple(s.cells, len(r.logged))
	}
	if w.bad {
		return w.err()
	}
	before, after, err := s.rows(ctx, r, op)
	if err != nil {
		return err
	}
	change := relational.Change{
		Op: debezium.OpUpdate, Before: before.Values, After: after.Values, BeforeLacksKey: r.lacksKey, Transaction: s.label(at),
		Bytes: before.Bytes + after.Bytes, Fault: cmp.Or(after.Fault, before.Fault), Source: s.newSource(r.id, at),
	}
	switch op {
	case 'I':
		change.Op = debezium.OpCreate
	case 'D':
		if change.Op = debezium.OpDelete; r.lacksKey {
			change.Fault = fmt.Errorf("the log does not hold the key of a deleted row: for those to come, run ALTER TABLE %s REPLICA IDENTITY FULL", quoteTable(r.id))
		}
	}
	if fate == emit || op == 'D' && s.Tombstones || r.table.ChangesKey(change) {
		s.capture.Change(r.table.Table, change)
	}
	return nil
}

// rows decodes the tuples. If they show that the table's schema does not fit them, it is made anew.
func (s *streamer) rows(ctx context.Context, r *relation, op byte) (before, after relational.Row, _ error) {
	for {
		if r.table == nil {
			if err := s.resolve(ctx, r); err != nil {
				return before, after, err
			}
		}
		t, slab := r.table, s.capture.Slab()
		before, after = relational.Row{}, relational.Row{}
		if len(s.old) > 0 || op == 'D' {
			before = r.decode(t, s.old, true, slab)
		}
		if op != 'D' {
			after = r.decode(t, s.cells, false, slab)
		}
		if r.table == nil {
			continue
		}
		if op != 'I' && slices.ContainsFunc(s.cells, func(c cell) bool { return c.kind == unchangedCell }) {
			return before, after, s.fillUnchanged(ctx, r, before, after)
		}
		return before, after, nil
	}
}

// decode reads a tuple. It clears the relation's table if that must be compiled again.
func (r *relation) decode(t *table, cells []cell, old bool, slab *data.Slab) relational.Row {
	row := relational.Row{Values: slab.Values(len(cells))}
	for i, c := range cells {
		switch {
		case !t.decodes(i):
		case c.kind == textCell:
			// Adding a label to an enum does not make the server describe the table again.
			if !t.decode(&row, i, c.text, slab) && len(r.labels) < maxLabels && !slices.Contains(r.labels, string(c.text)) {
				r.labels, r.table = append(r.labels, string(c.text)), nil
			}
		case !t.shape[i].notNull:
		case c.kind == unchangedCell || old && !t.shape[i].identity || slices.Contains(r.nullable, t.shape[i].name):
			row.Values[i] = t.filler(i)
		default: // The column became NOT NULL after this change.
			r.nullable, r.table = append(r.nullable, t.shape[i].name), nil
		}
	}
	return row
}

// maxLabels bounds the look-ups for labels that have since been renamed.
const maxLabels = 1000

// fillUnchanged deals with the large values that an update did not touch, which the log leaves out.
func (s *streamer) fillUnchanged(ctx context.Context, r *relation, before, after relational.Row) error {
	t, marked := r.table, false
	var unmarked []int
	for i, c := range s.cells {
		switch {
		case c.kind != unchangedCell || !t.decodes(i):
		case len(s.old) > 0 && s.old[i].kind == textCell:
			after.Values[i], s.cells[i] = before.Values[i], s.old[i]
		case t.codecs[i].Unavailable.IsNull():
			unmarked = append(unmarked, i)
		default:
			after.Values[i], marked = t.codecs[i].Unavailable, true
		}
	}
	if marked && routine.Tally(&r.unchanged) {
		s.log.Warn("An update has the placeholder for a large value that it did not change: for the value itself, run "+fmt.Sprintf(identityFix, quoteTable(r.id)), "updates", r.unchanged)
	}
	if len(unmarked) == 0 {
		return nil
	}
	return s.reselect(ctx, r, unmarked, after)
}

// reselect reads the current values of columns whose form has no placeholder, where a null would erase them
// downstream. They may be newer than the change; the change that made them so is still to come.
func (s *streamer) reselect(ctx context.Context, r *relation, columns []int, after relational.Row) error {
	var conditions []string
	var key [][]byte
	for i, a := range r.logged {
		if a.identity {
			key = append(key, s.cells[i].text)
			conditions = append(conditions, fmt.Sprintf("%s = $%d", quoteName(a.name), len(key)))
		}
	}
	if len(key) == 0 {
		return nil
	}
	sql := fmt.Sprintf("SELECT %s FROM %s WHERE %s", columnList(r.table.Table, columns, ""), quoteTable(r.id), strings.Join(conditions, " AND "))
	result := s.catalog.pg.PgConn().ExecParams(ctx, sql, key, nil, nil, nil).Read()
	if state := stateOf(result.Err); result.Err != nil && state != undefinedTable && state != undefinedColumn {
		return fmt.Errorf("reading a large value of table %s that the log leaves out: %w", r.id, s.catalog.classify(result.Err))
	}
	for _, texts := range result.Rows {
		for place, text := range texts {
			if text != nil {
				r.table.decode(&after, columns[place], text, s.capture.Slab())
			}
		}
	}
	return nil
}

func (s *streamer) truncate(ctx context.Context, at lsn, w *wire) error {
	n := int(w.uint32())
	w.byte() // options
	fate := s.arrive(at)
	if fate == skip || fate == skipSingle && n == 1 {
		return nil
	}
	for range n {
		r, err := s.relationOf(w.uint32())
		if err == nil && r.captured && r.table == nil {
			err = s.resolve(ctx, r)
		}
		if err != nil {
			return err
		}
		if !r.captured {
			continue
		}
		if s.Skips(debezium.OpTruncate) {
			s.log.Warn("A captured table was truncated, which its topic does not show unless skipped.operations is none", "table", r.id.String())
		}
		s.capture.Change(r.table.Table, relational.Change{Op: debezium.OpTruncate, Source: s.newSource(r.id, at), Transaction: s.label(at)})
	}
	return w.err()
}
