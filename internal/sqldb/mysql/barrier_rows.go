package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// settling is how long a statement is given between taking its key and showing itself.
	settling = time.Second
	// digestBuckets is how many parts of a range can be cleared apart from each other.
	digestBuckets = 4096

	uncommittedRows = "a transaction with uncommitted rows"
)

// rowProbe is the barrier for a user who may only select. It cannot see transactions,
// so it lets the running statements end, and then looks for uncommitted rows in the range.
type rowProbe struct {
	conn         *conn
	promise, gap string
	// remedy is what would show the server's locks.
	remedy string
	// tables are those whose statements can be waited for, and all says that the relation has no others.
	tables []sqldb.TableID
	all    bool
	// locking says that the relation is a table. Locks do not reach those behind a view or query.
	locking bool
}

// blind returns what stands in for the holders when they cannot be seen.
func (h *lockHolders) blind(ctx context.Context, r sqldb.Relation, remedy string) (_ sqldb.Writers, err error) {
	p := &rowProbe{conn: h.conn, promise: h.promise, gap: h.gap, remedy: remedy, locking: h.table.Name != ""}
	switch {
	case p.locking:
		p.tables, p.all = []sqldb.TableID{h.table}, true
	case r.Query != "":
		if p.tables, p.all, err = h.conn.tablesNamedIn(ctx, r.Query); err != nil {
			return nil, err
		}
	}
	// The relation has just been read, so a server that lists open tables lists one of these.
	switch uses, err := h.conn.uses(ctx, p.tables); {
	case plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage:
		return nil, err
	case len(uses) == 0:
		p.tables, p.all = nil, false
	}
	if !p.all && p.gap == "" {
		p.gap = "a statement that takes over a second to write it cannot be seen, as behind a view: " + remedy
	}
	return p, nil
}

// Guarantee implements sqldb.Writers.
func (p *rowProbe) Guarantee() string {
	if p.all {
		return p.promise + "; reads wait for a moment when no statement uses the table, and then for uncommitted rows"
	}
	return p.promise + ", however late it commits, if that statement wrote it within a second"
}

// Gap implements sqldb.Fallible.
func (p *rowProbe) Gap() string { return p.gap }

// Barrier implements sqldb.Writers.
func (p *rowProbe) Barrier(_ context.Context, r *sqldb.Range) (sqldb.Barrier, error) {
	due, blocker := time.Now(), "any statement that is about to write"
	if r.Stamped() || !p.all { // an id is drawn only with the table open
		due = due.Add(settling)
	}
	busy, cleared := slices.Clone(p.tables), map[string]bool{}
	return func(ctx context.Context) (_ string, err error) {
		if time.Now().Before(due) {
			return blocker, nil
		}
		if busy, err = p.conn.stillInUse(ctx, busy); err != nil {
			return "", err
		}
		if len(busy) > 0 {
			return fmt.Sprintf("the statements that use table %s (to wait only for earlier writers, %s)", busy[0], p.remedy), nil
		}
		began := time.Now()
		var pending bool
		if p.locking {
			pending, err = p.meetsLock(ctx, r)
		} else {
			pending, err = p.differsUncommitted(ctx, r, cleared)
		}
		if err != nil || !pending {
			return "", err
		}
		due, blocker = time.Now().Add(2*time.Since(began)), uncommittedRows // other tables get most of the time
		return blocker, nil
	}, nil
}

// meetsLock locks each row in turn, and gives up after a second. Under READ COMMITTED
// a row that fails the condition is released at once, so writers are not held up.
func (p *rowProbe) meetsLock(ctx context.Context, r *sqldb.Range) (bool, error) {
	err := p.conn.exec(ctx, "SELECT 1 FROM "+p.conn.syntax(r.Keys).Rows(r)+" AND RAND() < 0 LOCK IN SHARE MODE")
	if code := ErrorCode(err); code == wire.ER_LOCK_WAIT_TIMEOUT || code == wire.ER_LOCK_DEADLOCK {
		return true, nil
	}
	return false, err
}

// differsUncommitted compares the keys with and without uncommitted rows. Commits between the two reads
// make a difference too, so it compares them in buckets, and one that has agreed once stays cleared.
func (p *rowProbe) differsUncommitted(ctx context.Context, r *sqldb.Range, cleared map[string]bool) (bool, error) {
	syntax := p.conn.syntax(r.Keys)
	statement := fmt.Sprintf("SELECT CRC32(CONCAT_WS(' ', %[1]s)) %% %[2]d AS millrace_bucket, count(*), sum(CRC32(CONCAT_WS(' ', %[1]s))) FROM %[3]s GROUP BY 1",
		strings.Join(syntax.KeyExpressions(r.Keys), ", "), digestBuckets, syntax.Rows(r))
	if err := p.conn.exec(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED", "START TRANSACTION"); err != nil {
		return false, err
	}
	written, err := p.conn.query(ctx, statement)
	if ended := p.conn.exec(ctx, "COMMIT"); err != nil || ended != nil {
		return false, cmp.Or(err, ended)
	}
	committed, err := p.conn.query(ctx, statement)
	digests := map[string]string{}
	for _, row := range committed {
		digests[row[0]] = row[1] + " " + row[2]
	}
	pending := false
	for _, row := range written {
		cleared[row[0]] = cleared[row[0]] || digests[row[0]] == row[1]+" "+row[2]
		pending = pending || !cleared[row[0]]
	}
	return pending, err
}
