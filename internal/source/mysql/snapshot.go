package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin"
)

// snapshot takes a new position with the definitions there, and copies the tables if that is pending.
//
// MySQL cannot share a transaction's view. So every reader begins its own while a lock holds off the writers.
func (t *task) snapshot(ctx context.Context, c *conn) error {
	readers := &readerPool{task: t}
	defer readers.close()
	copying, locked := t.capture.CopyPending(), false
	if copying {
		err := readers.connect(ctx)
		if err == nil {
			locked, err = t.lock(c)
		}
		if err != nil {
			return err
		}
	}
	status, err := c.logStatus()
	if err != nil {
		return err
	}
	t.at = offset{position: position{place: status.place}, Server: t.facts.uuid, Seconds: time.Now().Unix()}
	if t.facts.gtids {
		t.at.GTIDs = status.gtids
	}
	if copying && !locked {
		if err := t.settle(ctx, c); err != nil {
			return err
		}
	}
	if err := readers.begin(); err != nil {
		return err
	}
	// Thousands of definitions take a while, so writers wait for them only once DDL has spoilt an attempt.
	_, spoilt := t.host.Kept().Load(spoiltKey{})
	if !spoilt {
		if err := t.unlock(c); err != nil {
			return err
		}
	}
	// A session that holds table locks can read no other table's definition.
	var changes []ddl.Change
	if err := t.briefly(ctx, func(other *conn) (err error) {
		changes, err = t.catalog.readAll(other)
		return err
	}); err != nil {
		return err
	}
	if err := t.unlock(c); err != nil {
		return err
	}
	if err := t.adopt(ctx, changes); err != nil {
		return err
	}
	if copying {
		return t.capture.Copy(ctx, relational.Snapshot{Open: readers.take, At: t.checkpoint()})
	}
	if err := t.capture.Flush(ctx, t.checkpoint()); err != nil {
		return err
	}
	return t.host.Sync(ctx)
}

// spoiltKey is in the task's memory once a table has been redefined between a snapshot's position and the reading of its definition.
type spoiltKey struct{}

// unlock lets the writers go on, unless they are to wait for the whole copy.
func (t *task) unlock(c *conn) error {
	if t.locks.mode == "extended" {
		return nil
	}
	return c.exec("UNLOCK TABLES")
}

// adopt records and announces the definitions that were read, unless they changed after the position was taken.
func (t *task) adopt(ctx context.Context, changes []ddl.Change) error {
	k := t.catalog
	if id, _, err := k.redefinedSince(ctx, t.request(&t.at), k.captures); err != nil {
		return err
	} else if id != nil {
		t.host.Kept().Store(spoiltKey{}, true)
		return plugin.Outage(fmt.Errorf("table %s was redefined while the snapshot began", id))
	}
	if err := k.record(ctx, changes, t.at, true); err != nil {
		return err
	}
	for i := 0; i < len(changes) && t.schemaChanges; i++ {
		source := t.snapshotSource(changes[i].ID)
		if i == len(changes)-1 && !t.capture.CopyPending() {
			source[debezium.SourceSnapshot] = data.String(debezium.SnapshotLast)
		}
		// These batches have no position, so a crash among them starts the snapshot again.
		if t.capture.Add(k.announcer.announce(changes[i], source)); t.capture.Full() {
			if err := t.capture.Flush(ctx, relational.Checkpoint{}); err != nil {
				return err
			}
		}
	}
	var tables []relational.TableID
	for _, table := range k.schema.Tables() {
		if k.captures(table.ID) {
			tables = append(tables, tableID(table.ID))
		}
	}
	return t.capture.SetTables(tables) // one may have been created since they were listed
}

// lock holds off writers, and reports whether none can now commit to a captured table.
func (t *task) lock(c *conn) (locked bool, err error) {
	if t.locks.mode == "none" {
		return false, nil
	}
	statement, percona := "FLUSH TABLES WITH READ LOCK", strings.HasPrefix(t.locks.mode, "minimal_percona")
	if percona {
		statement = "LOCK TABLES FOR BACKUP" // which lets InnoDB go on
	}
	if err = c.exec(statement); err == nil {
		return !percona, nil
	}
	// Hosted servers allow no global lock.
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassFatal && t.locks.mode != "minimal_percona_no_table_locks" {
		var tables []relational.TableID
		if tables, err = t.capturedTables(c); err == nil && len(tables) > 0 {
			names := make([]string, len(tables))
			for i, id := range tables {
				names[i] = ddlID(id).Quoted() + " READ"
			}
			err = c.exec("LOCK TABLES " + strings.Join(names, ", "))
		}
	}
	if isDenied(err) {
		return false, fmt.Errorf("%w: run %s, or set snapshot.locking.mode=none", err, c.grant("RELOAD, LOCK TABLES", "*.*"))
	}
	if err != nil {
		return false, fmt.Errorf("the snapshot got no lock; end long queries, or set snapshot.locking.mode=none: %w", err)
	}
	return true, nil
}

// settle returns once queries see every transaction before the task's position. The log has a commit a moment before the tables do.
func (t *task) settle(ctx context.Context, c *conn) error {
	for pending, start := []string(nil), time.Now(); ; {
		var settled bool
		var err error
		if t.facts.gtids {
			var executed binlog.GTIDSet
			executed, err = c.gtidSet("gtid_executed")
			settled = t.at.GTIDs.From(t.gtids.wanted).Within(executed)
		} else {
			pending, err = c.stillCommitting(pending)
			settled = len(pending) == 0
		}
		if settled || err != nil {
			if time.Since(start) > time.Second {
				t.host.Waiting("")
			}
			return err
		}
		if time.Since(start) > time.Second {
			t.host.Waiting("a copy waits for commits that are in the binary log to show in the tables")
		}
		if err := routine.Pause(ctx, time.Millisecond+min(time.Since(start)/8, time.Second)); err != nil {
			return err
		}
	}
}

// stillCommitting returns the sessions that are in a commit: any, or those of an earlier answer.
func (c *conn) stillCommitting(earlier []string) (sessions []string, _ error) {
	rows, err := c.rows("SELECT thread_id FROM performance_schema.threads WHERE type = 'FOREGROUND' AND processlist_command NOT IN ('Sleep', 'Daemon') AND " +
		"(processlist_state IN ('waiting for handler commit', 'query end') OR processlist_state LIKE 'Waiting for semi-sync ACK%' OR processlist_info = 'COMMIT')")
	if isDenied(err) {
		return nil, fmt.Errorf("without GTIDs, a copy beside the stream must see which commits are under way: run %s: %w", c.grant("SELECT", "performance_schema.threads"), err)
	}
	for _, row := range rows {
		if earlier == nil || slices.Contains(earlier, row[0]) {
			sessions = append(sessions, row[0])
		}
	}
	return sessions, err
}

// copyAgain copies tables while the position stays. It needs no lock, since the stream repeats what changes meanwhile.
func (t *task) copyAgain(ctx context.Context) error {
	readers := &readerPool{task: t}
	defer readers.close()
	err := t.briefly(ctx, func(c *conn) error {
		tables, err := t.capturedTables(c)
		if err == nil {
			err = t.capture.SetTables(tables)
		}
		if err != nil {
			return err
		}
		return t.settle(ctx, c)
	})
	if err == nil {
		err = readers.connect(ctx)
	}
	if err == nil {
		err = readers.begin()
	}
	if err != nil {
		return err
	}
	return t.capture.Copy(ctx, relational.Snapshot{Open: readers.take, At: t.checkpoint()})
}

func (t *task) checkpoint() relational.Checkpoint {
	return relational.Checkpoint{Offset: t.at.members(), Exact: true}
}

// snapshotSource returns the source block of what is read from the tables, not from the log.
func (t *task) snapshotSource(id ddl.TableID) []data.Value {
	block := make([]data.Value, len(t.Source.Fields()))
	t.FillSource(block, id.Database, time.Now(), debezium.SnapshotTrue)
	block[atTable] = optionalText(unless(id.Name, ""))
	block[atServerID], block[atFile], block[atPos], block[atRow] = data.Int64(0), data.String(t.at.File), data.Int64(t.at.Pos), data.Int32(0)
	return block
}

// readerPool is the readers of one copy.
type readerPool struct {
	task    *task
	readers []*reader
	taken   int
}

func (p *readerPool) connect(ctx context.Context) error {
	plans := &planCache{}
	for range p.task.Readers() {
		r := &reader{task: p.task, plans: plans, lifetime: ctx, pool: p}
		if err := r.connect(); err != nil {
			return err
		}
		p.readers = append(p.readers, r)
	}
	return nil
}

func (p *readerPool) begin() error {
	for _, r := range p.readers {
		if err := r.conn.exec("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", "SAVEPOINT begun"); err != nil {
			return err
		}
	}
	return nil
}

// releaseTables lets the tables that have been read be redefined, and keeps the view.
func (p *readerPool) releaseTables() error {
	for _, r := range p.readers[:p.taken] {
		if err := r.conn.exec("ROLLBACK TO SAVEPOINT begun"); err != nil {
			return err
		}
	}
	return nil
}

func (p *readerPool) take(context.Context) (relational.Reader, error) {
	p.taken++
	return p.readers[p.taken-1], nil
}

func (p *readerPool) close() {
	for _, r := range p.readers {
		r.close()
	}
}
