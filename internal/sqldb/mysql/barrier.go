package mysql

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Writers implements sqldb.Reader. It waits least if the user may see the server's metadata locks.
func (c *conn) Writers(ctx context.Context, r sqldb.Relation, keys sqldb.Keys) (sqldb.Writers, error) {
	rows, err := c.query(ctx, "SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF'), CURRENT_USER()")
	if err != nil {
		return nil, err
	}
	promise := "no row is missed whose id its own statement drew from AUTO_INCREMENT"
	if keys.Stamped() {
		promise = "no row is missed whose stamp its own statement took from the database's clock"
	}
	holders := &lockHolders{conn: c, promise: promise}
	if rows[0].bool(0) {
		holders.promise = "of the rows written on this server itself, " + promise
		holders.gap = "a replica does not show its primary's writers: read the primary or the binary log, or use a timestamp mode with timestamp.delay.interval.ms"
	}
	if r.Query == "" {
		t, err := c.describe(ctx, r.Table)
		if err != nil {
			return nil, err
		}
		if !t.View {
			holders.table = t.ID
		}
	}
	switch _, err := holders.open(ctx); {
	case err == nil || plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage:
		return holders, err
	case errors.Is(err, errLocksUnseen):
		return holders.blind(ctx, r, "turn on performance_schema and its instrument wait/lock/metadata/sql/mdl")
	default:
		return holders.blind(ctx, r, "run GRANT SELECT ON performance_schema.metadata_locks TO "+quoteAccount(rows[0][1]))
	}
}

// quoteAccount takes user@host.
func quoteAccount(account string) string {
	at := strings.LastIndexByte(account, '@')
	return backquote(account[:max(at, 0)]) + "@" + backquote(account[at+1:])
}

// lockHolders relies on a statement locking a table's metadata before it draws an id, and just after it
// reads the clock. The lock is released only after the commit is visible.
type lockHolders struct {
	conn         *conn
	promise, gap string
	// table is empty if the tables behind the relation are not known.
	table sqldb.TableID
}

// locksQuery also finds its own lock, unless the server does not record them.
const locksQuery = `
SELECT CONCAT_WS(' ', OBJECT_INSTANCE_BEGIN, OWNER_THREAD_ID, OWNER_EVENT_ID), OWNER_THREAD_ID, OBJECT_SCHEMA = 'performance_schema',
       SOURCE LIKE 'mdl%' OR SOURCE LIKE 'xa%'
FROM performance_schema.metadata_locks WHERE OBJECT_TYPE = 'TABLE' AND (
  OBJECT_SCHEMA = 'performance_schema' AND OBJECT_NAME = 'metadata_locks' OR
  LOCK_TYPE LIKE 'SHARED%WRITE%' AND (? = '' OR LOWER(OBJECT_SCHEMA) = LOWER(?) AND LOWER(OBJECT_NAME) = LOWER(?)))`

// Guarantee implements sqldb.Writers.
func (h *lockHolders) Guarantee() string {
	if h.table.Name == "" {
		return h.promise + "; reads wait for all earlier writers on the server"
	}
	return h.promise + "; reads wait for the table's earlier writers"
}

// Gap implements sqldb.Fallible.
func (h *lockHolders) Gap() string { return h.gap }

// lock is a writer's metadata lock.
type lock struct {
	thread string
	// copied says that it took over from another, as happens when an XA transaction is prepared and again when it commits.
	copied bool
	// handovers counts how often that may have happened since the barrier was set.
	handovers int
}

const maxHandovers = 2

var errLocksUnseen = errors.New("the server does not record metadata locks")

// open looks twice, since one look is no snapshot, and can miss both a lock and its copy.
func (h *lockHolders) open(ctx context.Context) (map[string]lock, error) {
	open := map[string]lock{}
	for range 2 {
		rows, err := h.conn.query(ctx, locksQuery, h.table.Name, h.table.Schema, h.table.Name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(rows, func(row textRow) bool { return row.bool(2) }) {
			return nil, errLocksUnseen
		}
		for _, row := range rows {
			if !row.bool(2) {
				open[row[0]] = lock{thread: row[1], copied: row.bool(3)}
			}
		}
	}
	return open, nil
}

// Barrier implements sqldb.Writers.
func (h *lockHolders) Barrier(ctx context.Context, _ *sqldb.Range) (sqldb.Barrier, error) {
	noted, err := h.open(ctx)
	return func(ctx context.Context) (string, error) {
		if len(noted) == 0 {
			return "", nil
		}
		open, err := h.open(ctx)
		if err != nil {
			return "", startAgain(err)
		}
		if noted = stillHeld(noted, open); len(noted) == 0 {
			return "", nil
		}
		blocker := noted[slices.Min(slices.Collect(maps.Keys(noted)))]
		if blocker.copied {
			return "a prepared transaction (see XA RECOVER)", nil
		}
		return "the transaction of thread " + blocker.thread + " (see performance_schema.threads)", nil
	}, startAgain(err)
}

// stillHeld returns the noted locks that are open, and any copy that may have taken over from one that is not.
func stillHeld(noted, open map[string]lock) map[string]lock {
	held, handovers := map[string]lock{}, maxHandovers+1
	for id, l := range noted {
		if _, isOpen := open[id]; isOpen {
			held[id] = l
		} else {
			handovers = min(handovers, l.handovers+1)
		}
	}
	for id, l := range open {
		if earlier, known := held[id]; l.copied && handovers <= maxHandovers && (!known || handovers < earlier.handovers) {
			l.handovers = handovers
			held[id] = l
		}
	}
	return held
}

// startAgain makes the task choose its barrier anew when the locks can no longer be seen.
func startAgain(err error) error {
	if errors.Is(err, errLocksUnseen) || ErrorCode(err) == wire.ER_TABLEACCESS_DENIED_ERROR {
		return plugin.Outage(err)
	}
	return err
}
