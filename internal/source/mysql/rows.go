package mysql

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/column"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

// mapping is a table map, checked against the table's definition.
type mapping struct {
	// event is the map's bytes. Each statement repeats them.
	event []byte
	id    ddl.TableID
	// plan is nil if the rows are not wanted.
	plan   *plan
	fields []binlog.Field
	// readers has nil for a column that is not wanted.
	readers []column.Reader
}

// maxMappings bounds them on a server that keeps giving its tables new numbers.
const maxMappings = 10_000

// onRowEvent handles the event of a transaction that has the given index.
func (s *stream) onRowEvent(ctx context.Context, e *binlog.Event, index int) error {
	switch e.Type {
	case binlog.TableMapping:
		return s.onTableMap(ctx, e)
	case binlog.RowsQuery:
		if s.includeQuery && len(e.Body) > 0 {
			s.tx.query = data.StringOf(bytes.ToValidUTF8(e.Body[1:], []byte("\uFFFD")))
		}
	case binlog.WriteRows, binlog.WriteRowsV1:
		return s.onRows(ctx, e, index, debezium.OpCreate)
	case binlog.UpdateRows, binlog.UpdateRowsV1, binlog.PartialUpdateRows:
		return s.onRows(ctx, e, index, debezium.OpUpdate)
	case binlog.DeleteRows, binlog.DeleteRowsV1:
		return s.onRows(ctx, e, index, debezium.OpDelete)
	default:
	}
	return nil
}

func (k *catalog) tableMap(e *binlog.Event) (*binlog.TableMap, error) {
	return e.TableMap(func(database, table string) bool { return k.captures(ddl.TableID{Database: database, Name: table}) })
}

func (s *stream) onTableMap(ctx context.Context, e *binlog.Event) error {
	if known := s.tables[e.TableNumber()]; known != nil && bytes.Equal(known.event, e.Body) {
		return nil
	}
	layout, err := s.catalog.tableMap(e)
	if err != nil {
		return err
	}
	m := &mapping{event: bytes.Clone(e.Body), id: ddl.TableID{Database: layout.Database, Name: layout.Table}, fields: layout.Fields}
	if m.fields != nil {
		if m.plan, err = s.planFor(ctx, m.id, func(def *ddl.Table) error { return fits(def, m.fields) }); err != nil {
			return err
		}
	}
	for i := 0; m.plan != nil && i < len(m.fields); i++ {
		var read column.Reader
		if c := m.plan.columns[i]; m.plan.Wanted[i] {
			var decode column.Decoder
			if c.IsText() { // the log knows better than a history that Java wrote
				if decode, err = s.catalog.decoder(ctx, cmp.Or(s.facts.charsets[m.fields[i].Collation], m.plan.def.Columns[i].Charset)); err != nil {
					return err
				}
			}
			read = c.FromLog(&m.fields[i], decode)
		}
		m.readers = append(m.readers, read)
	}
	s.tables[e.TableNumber()] = m
	return nil
}

func fits(def *ddl.Table, fields []binlog.Field) error {
	if len(fields) != len(def.Columns) {
		return fmt.Errorf("%w: its rows have %d columns, and the definition in hand %d", errUnknown, len(fields), len(def.Columns))
	}
	for i := range fields {
		if c := &def.Columns[i]; !column.Fits(c, &fields[i]) || fields[i].Name != "" && !strings.EqualFold(fields[i].Name, c.Name) {
			return fmt.Errorf("%w: column %d of its rows is not %s %s", errUnknown, i+1, c.Name, c.Type)
		}
	}
	return nil
}

// planFor returns the plan of a definition that passes a check: the history's, or else the server's. It is nil if the rows are to be skipped.
func (s *stream) planFor(ctx context.Context, id ddl.TableID, check func(*ddl.Table) error) (p *plan, err error) {
	k := s.catalog
	def := k.schema.Table(id)
	if def == nil || check(def) != nil {
		var learned ddl.Change
		if learned, err = k.learn(ctx, id, s.here); err == nil {
			err = check(learned.Table)
		}
		switch {
		case errors.Is(err, errUnknown) && s.skipUnknown:
			s.warnOfLoss(fmt.Sprintf("table %s: %v", id, err))
			return nil, nil
		case errors.Is(err, errUnknown):
			return nil, plugin.Fatal(fmt.Errorf("table %s: %w. To go on without these rows, set inconsistent.schema.handling.mode=warn, and signal a snapshot of the table", id, err))
		case err != nil:
			return nil, err
		}
		if err := k.record(ctx, []ddl.Change{learned}, s.at.boundary(), false); err != nil {
			return nil, err
		}
		def = learned.Table
		k.schema.Put(def)
		s.host.Logger().Info("Asked the server for a definition that the schema history lacked", "table", id.String())
	}
	if p = s.plans[id]; p == nil || p.def != def {
		if p, err = s.plan(tableID(id), def); err != nil {
			return nil, err
		}
		s.plans[id] = p
	}
	return p, nil
}

func (s *stream) onRows(ctx context.Context, e *binlog.Event, index int, op string) error {
	m := s.tables[e.TableNumber()]
	switch {
	case m == nil:
		return fmt.Errorf("%w: its rows have no table map", binlog.ErrDamaged)
	case m.plan == nil || index < s.at.Event || s.tx.unwanted || s.Skips(op):
		return nil
	case e.Type == binlog.PartialUpdateRows:
		return s.lose(fmt.Sprintf("updates of table %s were logged as parts of JSON documents", m.id), "keep every session at binlog_row_value_options=''; ")
	}
	rows, err := e.Rows()
	switch {
	case err != nil || rows.Columns != len(m.fields):
		return binlog.ErrDamaged
	case !rows.Whole:
		return s.lose(fmt.Sprintf("changes of table %s were logged without some of their columns", m.id), "keep every session at binlog_row_image=FULL; ")
	}
	done := 0
	if index == s.at.Event {
		if done = s.at.Row; s.redoRow && op != debezium.OpCreate {
			done--
		}
	}
	s.redoRow, s.at.inXA = false, s.tx.xid != ""
	slab := s.capture.Slab()
	for row, images := 0, rows.Images; len(images) > 0; row++ {
		// A row that was carved before a flush would tie the next batch's memory to this one's.
		if s.capture.Full() {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		change, size := relational.Change{Op: op}, len(images)
		if op != debezium.OpCreate {
			change.Before, images = m.read(images, slab, &change.Fault)
		}
		if op != debezium.OpDelete {
			change.After, images = m.read(images, slab, &change.Fault)
		}
		if images == nil {
			return binlog.ErrDamaged
		}
		if row < done {
			continue
		}
		s.row, change.Bytes = row, size-len(images)+len(s.tx.query.Text())
		change.Source = s.sourceOf(e, m.id, s.changedAt)
		s.capture.Change(m.plan.Table, change)
		s.at.Event, s.at.Row = index, row+1
	}
	s.at.Event, s.at.Row = index+1, 0
	return nil
}

// read takes a row off some images. The rest is nil if they are too short.
func (m *mapping) read(images []byte, slab *data.Slab, fault *error) (row []data.Value, rest []byte) {
	size := (len(m.fields) + 7) / 8
	if len(images) < size {
		return nil, nil
	}
	row = slab.Values(len(m.fields))
	nulls, rest := images[:size], images[size:]
	for i := range m.fields {
		if nulls[i/8]&(1<<(i%8)) != 0 {
			continue
		}
		cell, after, ok := m.fields[i].Cut(rest)
		if rest = after; !ok {
			return nil, nil
		}
		if read := m.readers[i]; read != nil {
			var err error
			if row[i], err = read(cell, slab); err != nil {
				*fault = m.plan.blame(i, err)
			}
		}
	}
	return row, rest
}
