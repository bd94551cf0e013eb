package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

func (s *stream) onStatement(ctx context.Context, e *binlog.Event) error {
	q, err := e.Statement()
	if err != nil {
		return err
	}
	switch string(q.SQL) {
	case "BEGIN":
		s.begin(e, q.Thread)
		s.capture.Begin(s.tx.id, s.tx.id, s.changedAt)
		return nil
	case "COMMIT":
		return s.commit(ctx, e)
	case "ROLLBACK": // Rows of tables without transactions are logged apart, with a COMMIT.
		s.tx.held.close()
		s.tx.held = nil
		return s.commit(ctx, e)
	}
	if handled, err := s.onTransactionControl(ctx, e, q); handled {
		return err
	}
	statement, err := s.catalog.statement(ctx, q)
	if err != nil {
		return err
	}
	if tables, writes := ddl.Written(statement); writes {
		err = s.onUnloggedRows(tables)
	} else {
		if charset := s.facts.charsets[q.Session().ServerCollation]; charset != "" {
			s.catalog.schema.ServerCharset = charset
		}
		err = s.onDDL(ctx, e, statement)
	}
	if err == nil && !s.tx.open {
		s.finish(e)
	}
	return err
}

func (s *stream) onUnloggedRows(tables []ddl.TableID) error {
	for _, id := range tables {
		if s.catalog.captures(id) && (len(tables) == 1 || s.catalog.schema.Table(id) != nil) && !s.tx.unwanted {
			return s.lose(fmt.Sprintf("changes of table %s were logged as a statement, without their rows", id), "keep every session at binlog_format=ROW; ")
		}
	}
	return nil
}

// followDDL changes the definitions. A statement that cannot be followed matters only for a captured table.
func (s *stream) followDDL(statement ddl.Statement) ([]ddl.Change, error) {
	changes, err := s.catalog.schema.Apply(statement)
	failed, ok := errors.AsType[*ddl.Error](err)
	switch {
	case !ok:
	case errors.Is(failed.Err, ddl.ErrRowsNotLogged):
		err = s.onUnloggedRows([]ddl.TableID{failed.Table})
	case s.history.skipUnparseable || failed.Table.Name != "" && !s.catalog.captures(failed.Table):
		s.host.Logger().Warn(err.Error(), "after", s.here.String())
		err = nil
	default:
		err = plugin.Fatal(fmt.Errorf("%w: set schema.history.internal.skip.unparseable.ddl=true to ask the server for the definition instead", err))
	}
	if ok {
		changes = []ddl.Change{{Action: ddl.Alter, ID: failed.Table, Text: statement.SQL}}
	}
	clear(s.tables)
	for _, c := range changes {
		if c.Table != nil && s.catalog.captures(c.ID) {
			s.capture.AddTable(tableID(c.Table.ID))
		}
		if delete(s.plans, c.ID); c.Previous != nil {
			delete(s.plans, *c.Previous)
		}
	}
	return changes, err
}

func (s *stream) onDDL(ctx context.Context, e *binlog.Event, statement ddl.Statement) error {
	if isPrivate(statement) {
		return nil
	}
	changes, err := s.followDDL(statement)
	if err != nil || s.tx.open && s.tx.events < s.at.Event {
		return err
	}
	// Debezium stamps a statement to the millisecond.
	source := func(c ddl.Change) []data.Value {
		block := s.sourceOf(e, c.ID, s.changedAt.Truncate(time.Millisecond))
		if block[atTable] = data.String(tablesText(changes)); c.Action == ddl.OnDatabase {
			block[atTable] = data.Value{}
		}
		return block
	}
	if len(changes) == 1 && changes[0].Action == ddl.Truncate {
		return s.truncate(ctx, changes[0].ID, source(changes[0]))
	}
	stored := slices.DeleteFunc(slices.Clone(changes), func(c ddl.Change) bool { return !s.catalog.stores(c) })
	if other := (ddl.Change{ID: ddl.TableID{Database: statement.Database}, Text: statement.SQL}); len(changes) == 0 && s.catalog.stores(other) {
		stored = []ddl.Change{other}
	}
	at := s.at
	if at.Event, at.Row = s.tx.events, 0; !s.tx.open {
		at = s.after(e, slices.Clone(s.at.GTIDs))
	}
	if err := s.catalog.record(ctx, stored, at, false); err != nil {
		return err
	}
	if hidden, _ := s.history.filter.Index(strings.Join(strings.Fields(statement.SQL), " ")); s.schemaChanges && hidden < 0 {
		for _, c := range stored {
			s.capture.Add(s.catalog.announcer.announce(c, source(c)))
		}
	}
	if s.tx.open {
		s.at.Event, s.at.Row = s.tx.events+1, 0
	}
	return nil
}

// tablesText lists a statement's tables as source.table does, in the order of Java's HashSet.
func tablesText(changes []ddl.Change) string {
	var pairs []data.Value
	for _, c := range changes {
		pairs = append(pairs, data.String(c.ID.String()), data.String(c.ID.Name))
	}
	var names []string
	for pair := range slices.Chunk(java.HashMapOrder(pairs, java.DefaultCapacity), 2) {
		names = append(names, pair[1].Text())
	}
	return strings.Join(slices.Compact(names), ",")
}

func (s *stream) truncate(ctx context.Context, id ddl.TableID, source []data.Value) error {
	if s.Skips(debezium.OpTruncate) || !s.catalog.captures(id) || s.tx.unwanted {
		return nil
	}
	p, err := s.planFor(ctx, id, func(*ddl.Table) error { return nil })
	if p != nil {
		s.capture.Change(p.Table, relational.Change{Op: debezium.OpTruncate, Source: source})
	}
	return err
}

// sourceOf returns the source block of an event.
func (s *stream) sourceOf(e *binlog.Event, id ddl.TableID, at time.Time) []data.Value {
	block := s.capture.NewSource(id.Database, at)
	block[atTable], block[atServerID], block[atGTID] = data.String(id.Name), data.Int64(int64(e.ServerID)), s.tx.gtidText
	block[atFile], block[atPos], block[atRow] = data.String(e.File), data.Int64(e.Pos), data.Int32(int32(s.row))
	block[atThread], block[atQuery] = s.tx.thread, s.tx.query
	return block
}
