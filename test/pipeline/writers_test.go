//go:build integration

package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Stamps have milliseconds, as records do, so that the copy can be exact.
const createItems = `CREATE TABLE items (
	id bigserial PRIMARY KEY,
	version integer NOT NULL DEFAULT 1,
	note text NOT NULL,
	amount numeric(12,2),
	updated timestamp(3) NOT NULL DEFAULT now());
	CREATE INDEX ON items (updated, id)`

const (
	insertItems = `INSERT INTO items (note, amount)
		SELECT $1::text || ' ü"\' || n, nullif(n % 1000, 0) / 4.0 FROM generate_series(1, $2::int) n
		RETURNING id, version, note`
	updateItems = `UPDATE items SET version = version + 1, note = $1, updated = now() WHERE id = ANY($2)
		RETURNING id, version, note`
)

// item has the columns that identify a change.
type item struct {
	ID      int64  `json:"id"`
	Version int32  `json:"version"`
	Note    string `json:"note"`
}

func (i item) change() check.Change {
	return check.Change{Key: fmt.Sprint(i.ID), Value: fmt.Sprint(i.Version, " ", i.Note)}
}

// workload says what the writers do.
type workload struct {
	// changes is the least that they commit. Past it they go on at a trickle until stopped.
	changes int
	// batch is the most rows in a statement.
	batch   int
	updates bool
}

// writers run overlapping transactions, and record those that commit.
type writers struct {
	workload
	db       *rig.Database
	history  check.History
	group    errgroup.Group
	stopping atomic.Bool

	// These show that the workload did what the tests rely on.
	previousID, lateCommits, rollbacks atomic.Int64
}

func startWriters(t *testing.T, db *rig.Database, load workload, random *rand.Rand) *writers {
	w := &writers{workload: load, db: db}
	for n := range 4 {
		one := &writer{writers: w, name: n, random: rand.New(rand.NewPCG(random.Uint64(), 0))}
		w.group.Go(func() error { return one.run(t.Context()) })
	}
	t.Cleanup(func() { _ = w.group.Wait() })
	return w
}

// finish lets the writers reach their number, and returns the id of one last
// row, which follows all others in every mode.
func (w *writers) finish(t *testing.T) int64 {
	t.Helper()
	w.stopping.Store(true)
	rig.Must(t, w.group.Wait())
	if w.lateCommits.Load() == 0 || w.rollbacks.Load() == 0 {
		t.Fatalf("the writers made %d late commits and %d rollbacks", w.lateCommits.Load(), w.rollbacks.Load())
	}
	var last item
	rig.Must(t, w.db.Connect(t).QueryRow(t.Context(), insertItems, "last", 1).Scan(&last.ID, &last.Version, &last.Note))
	w.history.Commit(last.change())
	return last.ID
}

// A writer updates only its own rows, so it knows the order of their commits.
type writer struct {
	*writers
	name   int
	random *rand.Rand
	conn   *pgx.Conn
	own    []int64
}

func (w *writer) run(ctx context.Context) error {
	if err := w.connect(ctx); err != nil {
		return err
	}
	defer func() { _ = w.conn.Close(context.Background()) }()
	for n := 0; !w.stopping.Load() || w.history.Len() < w.changes; n++ {
		err := w.transact(ctx, n)
		if err != nil && w.conn.IsClosed() {
			err = w.connect(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// connect waits out a restart of the database.
func (w *writer) connect(ctx context.Context) error {
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgx.Connect(ctx, w.db.DSN())
		if err == nil {
			w.conn = conn
		}
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (w *writer) transact(ctx context.Context, n int) error {
	tx, err := w.conn.Begin(ctx)
	if err != nil {
		return err
	}
	// The stamp is drawn at BEGIN, before the transaction touches the table.
	w.pause(10 * time.Millisecond)
	note := fmt.Sprintf("writer %d transaction %d", w.name, n)
	size := w.batch
	if w.history.Len() >= w.changes {
		size = 10
	}
	inserted, err := w.write(ctx, insertItems, note, 1+w.random.IntN(size))
	if err != nil {
		return err
	}
	var updated []item
	if w.updates && len(w.own) > 0 {
		if updated, err = w.write(ctx, updateItems, note, w.pickOwn(size)); err != nil {
			return err
		}
	}

	// Other writers overtake meanwhile; now and then for longer than a poll or a commit interval.
	if w.random.IntN(60) == 0 {
		w.pause(1500 * time.Millisecond)
	}
	w.pause(40 * time.Millisecond)
	if n%10 == 3 {
		w.rollbacks.Add(1)
		return tx.Rollback(ctx)
	}
	if committed, err := w.commit(ctx, tx); !committed {
		return err
	}
	w.record(inserted, updated)
	return nil
}

func (w *writer) pause(longest time.Duration) {
	time.Sleep(time.Duration(w.random.Int64N(int64(longest))))
}

// pickOwn favours recent rows, so that some change again and again.
func (w *writer) pickOwn(most int) []int64 {
	ids := make([]int64, 1+w.random.IntN(most))
	for i := range ids {
		ids[i] = w.own[len(w.own)-1-w.random.IntN(1+w.random.IntN(len(w.own)))]
	}
	return ids
}

func (w *writer) write(ctx context.Context, sql string, args ...any) ([]item, error) {
	rows, err := w.conn.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[item])
}

// commit finds out what became of a transaction whose connection broke at COMMIT.
func (w *writer) commit(ctx context.Context, tx pgx.Tx) (bool, error) {
	var id, status string
	if err := tx.QueryRow(ctx, "SELECT pg_current_xact_id()::text").Scan(&id); err != nil {
		return false, err
	}
	if err := tx.Commit(ctx); err == nil || !w.conn.IsClosed() {
		return err == nil, err
	}
	if err := w.connect(ctx); err != nil {
		return false, err
	}
	if err := w.conn.QueryRow(ctx, "SELECT pg_xact_status($1::text::xid8)", id).Scan(&status); err != nil {
		return false, err
	}
	if status == "in progress" {
		return false, errors.New("a connection broke without a restart of the database")
	}
	return status == "committed", nil
}

func (w *writer) record(inserted, updated []item) {
	var changes []check.Change
	for _, row := range append(updated, inserted...) {
		changes = append(changes, row.change())
	}
	w.history.Commit(changes...)
	for _, row := range inserted {
		w.own = append(w.own, row.ID)
	}
	if id := inserted[0].ID; w.previousID.Swap(id) > id {
		w.lateCommits.Add(1)
	}
}
