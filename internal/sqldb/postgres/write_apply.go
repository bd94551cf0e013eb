package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// minCopyRows is where COPY starts to earn the round trips that it needs.
	minCopyRows = 100
	// maxQueueBytes and maxQueueStatements bound what is sent before the answers are read.
	maxQueueBytes      = 256 << 10
	maxQueueStatements = 512
	// maxPrepared bounds the server's memory under schemas that keep changing.
	maxPrepared = 512
	// planLifetime is how long the server may keep a plan. One made for an empty table
	// reads all of it for each delete, and would be kept until the table is analyzed.
	planLifetime = 250 * time.Millisecond

	noSet = -1
)

// queue holds statements that go to the server in one round trip.
type queue struct {
	batch pgconn.Batch
	sets  []queued
	bytes int
	// buffer and arrays are reused for encoding.
	buffer []byte
	arrays [][]byte
}

// queued is what is known of a statement: the index of its set or noSet, and how many rows it must find.
type queued struct{ set, rows int }

// Apply implements sqldb.Loader.
func (l *loader) Apply(ctx context.Context, sets []sqldb.Set) error {
	if err := l.trimPrepared(ctx); err != nil {
		return l.classify(err)
	}
	failed, err := l.transact(ctx, sets)
	if err == nil {
		return nil
	}
	l.queue.reset()
	if !l.pg.IsClosed() && l.pg.PgConn().TxStatus() != 'I' {
		if _, err := l.pg.Exec(ctx, "ROLLBACK"); err != nil {
			return plugin.Outage(l.classify(err))
		}
	}
	if failed == noSet {
		return l.discreet(err)
	}
	return l.blame(ctx, failed, sets[failed], err)
}

// transact returns, with an error, the index of the set that caused it or noSet.
func (l *loader) transact(ctx context.Context, sets []sqldb.Set) (failed int, err error) {
	// At a higher level the check of the tables would read an old catalog.
	l.queue.command("BEGIN ISOLATION LEVEL READ COMMITTED")
	if time.Since(l.planned) > planLifetime {
		l.queue.command("DISCARD PLANS")
		l.planned = time.Now()
	}

	var tables []*destination
	for i, set := range sets {
		s := set.Native.(*statement)
		if !slices.Contains(tables, s.into) {
			tables = append(tables, s.into)
		}
		copies := s.copySQL != "" && len(set.Rows) >= minCopyRows
		if copies || l.queue.bytes >= maxQueueBytes || len(l.queue.sets) >= maxQueueStatements {
			if _, failed, err := l.flush(ctx); err != nil {
				return failed, err
			}
		}
		switch {
		case copies:
			l.queue.buffer = appendCopy(l.queue.buffer[:0], s.encodings, set.Rows)
			_, err = l.pg.PgConn().CopyFrom(ctx, bytes.NewReader(l.queue.buffer), s.copySQL)
		case s.first != "":
			for row := 0; row < len(set.Rows) && err == nil; row++ {
				parameters := l.queue.encode(s.encodings, set.Rows[row:row+1])
				err = cmp.Or(l.enqueue(ctx, queued{set: i}, s.first, parameters), l.enqueue(ctx, queued{set: i}, s.sql, parameters))
			}
		case set.MustMatch:
			err = l.enqueue(ctx, queued{i, len(set.Rows)}, s.sql, l.queue.encode(s.encodings, set.Rows))
		default:
			err = l.enqueue(ctx, queued{set: i}, s.sql, l.queue.encode(s.encodings, set.Rows))
		}
		if err != nil {
			return i, err
		}
	}

	// The writes hold their tables' locks, so the versions read now are those that were written to.
	for _, table := range tables {
		if err := l.enqueue(ctx, queued{set: noSet}, versionQuery, [][]byte{[]byte(table.asked)}); err != nil {
			return noSet, err
		}
	}
	versions, failed, err := l.flush(ctx)
	if err != nil {
		return failed, err
	}
	if !slices.EqualFunc(tables, versions, func(d *destination, version string) bool { return d.layout.Version == version }) {
		return noSet, sqldb.ErrChanged
	}
	_, err = l.pg.Exec(ctx, "COMMIT")
	return noSet, err
}

func (l *loader) enqueue(ctx context.Context, set queued, sql string, parameters [][]byte) error {
	prepared, err := l.pg.Prepare(ctx, sql, sql) // pgx remembers it
	if err != nil {
		return err
	}
	l.prepared[sql] = true
	l.queue.batch.ExecPrepared(prepared.Name, parameters, []int16{pgtype.BinaryFormatCode}, nil)
	l.queue.sets = append(l.queue.sets, set)
	return nil
}

func (l *loader) trimPrepared(ctx context.Context) error {
	if len(l.prepared) < maxPrepared {
		return nil
	}
	clear(l.prepared)
	return l.pg.DeallocateAll(ctx)
}

// flush runs the queue, and returns the first value of each row that it yields.
func (l *loader) flush(ctx context.Context) (values []string, failed int, err error) {
	if len(l.queue.sets) == 0 {
		return nil, noSet, nil
	}
	defer l.queue.reset()
	results, done := l.pg.PgConn().ExecBatch(ctx, &l.queue.batch), 0
	for results.NextResult() {
		result := results.ResultReader()
		for result.NextRow() {
			values = append(values, string(result.Values()[0]))
		}
		tag, failure := result.Close()
		if failure != nil {
			break
		}
		if tag.RowsAffected() < int64(l.queue.sets[done].rows) {
			err = sqldb.ErrUnmatched
			break
		}
		done++
	}
	if err = cmp.Or(err, results.Close()); err != nil && done < len(l.queue.sets) {
		return nil, l.queue.sets[done].set, err
	}
	return values, noSet, err
}

func (q *queue) command(sql string) {
	q.batch.ExecParams(sql, nil, nil, nil, nil)
	q.sets = append(q.sets, queued{set: noSet})
}

func (q *queue) reset() { q.batch, q.sets, q.bytes = pgconn.Batch{}, q.sets[:0], 0 }

// encode returns an array for each column, valid until the next call.
func (q *queue) encode(encodings []encoding, rows [][]data.Value) [][]byte {
	q.buffer, q.arrays = q.buffer[:0], q.arrays[:0]
	for column := range encodings {
		start := len(q.buffer)
		q.buffer = appendArray(q.buffer, encodings[column].wire, rows, column)
		q.arrays = append(q.arrays, q.buffer[start:])
	}
	q.bytes += len(q.buffer)
	return q.arrays
}

// blame explains why a set failed. The server does not say which column's text
// it could not read, and some types report that as a syntax error, so it is asked again, a column at a time.
func (l *loader) blame(ctx context.Context, index int, set sqldb.Set, cause error) error {
	s := set.Native.(*statement)
	err := l.discreet(cause)
	for column, e := range s.encodings {
		if !e.parsed || errors.Is(err, sqldb.ErrUnmatched) || errors.Is(err, sqldb.ErrForeignKey) || plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage {
			continue
		}
		if _, err := l.pg.PgConn().Prepare(ctx, "", "SELECT count(*) FROM (SELECT "+e.unnest(1)+") s(v) WHERE v::text IS NULL", nil); err != nil {
			break // the type is at fault, not a value
		}
		array := [][]byte{appendArray(nil, e.wire, set.Rows, column)}
		probe := l.pg.PgConn().ExecPrepared(ctx, "", array, []int16{pgtype.BinaryFormatCode}, nil).Read().Err
		if server, ok := errors.AsType[*pgconn.PgError](probe); ok && !isTransient(server.Code) {
			err = plugin.BadRecord(fmt.Errorf("column %q: the value is not a valid %s (SQLSTATE %s)", s.names[column], e.cast, server.Code))
			break
		}
	}
	err = fmt.Errorf("table %s: %w", s.into.layout.ID, err)
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord {
		return plugin.BadRecordAt(index, err)
	}
	return err
}

// discreet classes an error, and leaves out a server's message that may quote a row.
func (l *loader) discreet(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, sqldb.ErrUnmatched):
		return plugin.BadRecord(err)
	case !ok:
		return l.classify(err)
	case server.Code == "23503" || server.Code == "23001": // the second is that of RESTRICT
		return plugin.BadRecord(fmt.Errorf("%w, constraint %q (SQLSTATE %s)", sqldb.ErrForeignKey, server.ConstraintName, server.Code))
	}
	raised := server.Routine == "exec_stmt_raise" || server.InternalQuery != ""
	told := &pgconn.PgError{Severity: server.Severity, Code: server.Code, Message: server.Message}
	if raised || !isTransient(server.Code) && !inClass(server.Code, "0A", "25", "3F", "42", "55") {
		told.Message = conditionOf(server.Code, raised)
		for _, part := range [][2]string{{"column", server.ColumnName}, {"type", server.DataTypeName}, {"constraint", server.ConstraintName}} {
			if part[1] != "" {
				told.Message += fmt.Sprintf(", %s %q", part[0], part[1])
			}
		}
	}
	if server.Code == sequenceExhausted { // in the class of data errors, but no record's fault
		return plugin.Fatal(told)
	}
	return l.classify(told)
}

const sequenceExhausted = "2200H"

func conditionOf(state string, raised bool) string {
	if raised {
		return "a trigger or function raised an error, whose text is in the server's log"
	}
	switch state {
	case "21000":
		return "two rows have the same key"
	case "22001":
		return "a value is too long for its column"
	case "22003":
		return "a number is out of range"
	case sequenceExhausted:
		return "a sequence has run out of values"
	case "23502":
		return "the record has no value for a NOT NULL column"
	case "23505":
		return "another row has the same unique value (if records may repeat, use insert.mode=upsert)"
	case "23514":
		return "the row fails a check or fits no partition"
	case "54000":
		return "a value is too large for an index or a row"
	default:
		return "the server refused the row, for a reason that is in its log"
	}
}
