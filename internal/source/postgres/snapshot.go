package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// snapshot is the database at one moment, which all its readers import.
type snapshot struct {
	*run
	// name is that of an exported snapshot, or "" until the first reader has exported its own.
	name    string
	xid     int64
	pending []relational.TableID
	readers []*snapshotReader
	current described
}

// copyTables copies what is pending: as of the position if that is new, and otherwise as of now.
func (r *run) copyTables(ctx context.Context) (err error) {
	s := &snapshot{run: r}
	defer func() {
		for _, reader := range s.readers {
			reader.close()
		}
	}()
	found, err := r.survey(ctx, r.catalog)
	if err != nil {
		return err
	}
	if err := r.capture.SetTables(found.ids()); err != nil {
		return err
	}
	if s.pending, err = r.capture.PendingTables(); err != nil {
		return err
	}
	if r.export != nil {
		s.name = r.export.name
	} else if err := r.awaitWriters(ctx, found, s.pending); err != nil {
		return err
	} else if err := r.recent.settle(ctx, r.catalog); err != nil {
		return err
	}
	return r.capture.Copy(ctx, relational.Snapshot{Open: s.open, At: relational.Checkpoint{Offset: r.at.offset()}})
}

// awaitWriters waits out the transactions that have written to the tables. What one of
// them wrote before its table was published would be in neither the snapshot nor the stream.
func (r *run) awaitWriters(ctx context.Context, found *findings, ids []relational.TableID) error {
	if !r.Snapshot.Stream {
		return nil
	}
	pending := map[relational.TableID]bool{}
	for _, id := range ids {
		pending[id] = true
	}
	var oids []uint32
	for _, t := range found.captured {
		for _, leaf := range t.leaves() {
			if pending[t.TableID] {
				oids = append(oids, leaf.oid)
			}
		}
	}
	const query = `SELECT array_agg(DISTINCT virtualtransaction) FROM pg_locks
		WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = ANY($1) AND mode = 'RowExclusiveLock' AND granted
		AND ($2::text[] IS NULL OR virtualtransaction = ANY($2))`
	defer r.host.Waiting("")
	for writers := []string(nil); ; {
		if err := r.catalog.row(ctx, query, []any{oids, writers}, &writers); err != nil || len(writers) == 0 {
			return err
		}
		r.host.Waiting(fmt.Sprintf("%d transactions that wrote to the tables to copy must end first", len(writers)))
		if err := routine.Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *snapshot) open(ctx context.Context) (relational.Reader, error) {
	c, err := s.source.open(ctx, map[string]string{})
	if err != nil {
		return nil, err
	}
	r := &snapshotReader{reader: reader{c, &s.current}, snapshot: s}
	s.readers = append(s.readers, r)
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
	if s.name != "" {
		begin += "; SET TRANSACTION SNAPSHOT " + quoteText(s.name)
	}
	if err := c.exec(ctx, begin); err != nil {
		return nil, err
	}
	if len(s.readers) == 1 {
		if err := s.takeOver(ctx, c); err != nil {
			return nil, err
		}
	}
	return r, c.exec(ctx, "SAVEPOINT unlocked")
}

// takeOver makes the first reader the holder of the snapshot.
func (s *snapshot) takeOver(ctx context.Context, c *session) error {
	if err := c.row(ctx, "SELECT pg_export_snapshot(), txid_snapshot_xmax(txid_current_snapshot())", nil, &s.name, &s.xid); err != nil {
		return err
	}
	s.export.close()
	if s.export = nil; !s.lockAll {
		return nil
	}
	var statements []string
	for _, id := range s.pending {
		statements = append(statements, "SELECT FROM "+quoteTable(id)+" LIMIT 0")
	}
	return outdated(c.exec(ctx, strings.Join(statements, ";")))
}

// outdated makes an outage of an error that comes of DDL since the catalog was read. The next run reads it anew.
func outdated(err error) error {
	if state := stateOf(err); state == undefinedTable || state == undefinedColumn {
		return plugin.Outage(fmt.Errorf("a table has just been changed: %w", err))
	}
	return err
}

// snapshotReader is a relational.Reader in a transaction of the snapshot.
type snapshotReader struct {
	reader
	snapshot *snapshot
	// locked is the table that its queries have locked.
	locked relational.TableID
}

// turnTo lets go of the last table, so that DDL on it need not wait for the rest of the snapshot.
func (r *snapshotReader) turnTo(ctx context.Context, id relational.TableID) error {
	if r.locked == id {
		return nil
	}
	r.locked = id
	return r.exec(ctx, "ROLLBACK TO unlocked")
}

// A table that is rewritten or truncated looks empty to an older snapshot. The functions here see the present, and pg_class the snapshot.
const replacedQuery = `
SELECT to_regclass($2) IS DISTINCT FROM $1::oid::regclass OR EXISTS (
  WITH RECURSIVE tree (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid WHERE $3)
  SELECT FROM pg_class JOIN tree USING (oid) WHERE relkind = 'r' AND relfilenode IS DISTINCT FROM pg_relation_filenode(oid))`

// Describe implements relational.Reader.
func (r *snapshotReader) Describe(ctx context.Context, id relational.TableID) (*relational.Table, error) {
	if err := r.turnTo(ctx, id); err != nil {
		return nil, err
	}
	l, err := r.locate(ctx, id)
	if err != nil || l.oid == 0 {
		return nil, err // One that is newer than the snapshot has all its rows in the stream.
	}
	if err := r.exec(ctx, "SELECT FROM "+l.from(id)+" LIMIT 0"); err != nil {
		return nil, outdated(fmt.Errorf("reading table %s: %w", id, err))
	}
	var replaced bool
	if err := r.row(ctx, replacedQuery, []any{l.oid, quoteTable(id), l.partitioned}, &replaced); err != nil {
		return nil, err
	}
	if replaced {
		return nil, plugin.Outage(fmt.Errorf("table %s has been rewritten since the snapshot began", id))
	}
	shape, err := r.shapeOf(ctx, l.oid)
	if err != nil {
		return nil, err
	}
	t, err := r.describe(ctx, id, l, shape)
	if err != nil {
		return nil, err
	}
	// This finds a column that has been dropped or renamed.
	sql, _ := r.statement(relational.Query{Table: t}, r.current.wanted(), "")
	return t, outdated(r.exec(ctx, sql+" LIMIT 0"))
}

// Bound implements relational.Reader.
func (r *snapshotReader) Bound(ctx context.Context, q relational.Query) (relational.Key, error) {
	if err := r.turnTo(ctx, q.Table.ID); err != nil {
		return nil, err
	}
	return r.reader.Bound(ctx, q)
}

// Scan implements relational.Reader.
func (r *snapshotReader) Scan(ctx context.Context, q relational.Query) (relational.Cursor, error) {
	if err := r.turnTo(ctx, q.Table.ID); err != nil {
		return nil, err
	}
	return r.reader.Scan(ctx, q)
}

// Source implements relational.Reader.
func (r *snapshotReader) Source(t *relational.Table) []data.Value {
	block := r.sourceOf(t, r.snapshot.at)
	block[atXID], block[atLSN] = data.Int64(r.snapshot.xid), data.Int64(int64(r.snapshot.at.safe))
	return block
}
