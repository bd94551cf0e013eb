package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// writersQuery lists the transactions that hold or await a lock to write a table.
// A statement takes it before it draws an identity, and keeps it until its transaction ends.
const writersQuery = `
SELECT DISTINCT request_owner_id, 'the transaction of session ' + CAST(request_session_id AS varchar(12)) FROM sys.dm_tran_locks
WHERE resource_type = 'OBJECT' AND request_mode IN ('IX', 'X', 'SIX', 'UIX', 'BU') AND request_owner_type = 'TRANSACTION'
  AND resource_database_id = %d`

const situationQuery = `
SELECT DB_ID(@p1), CAST(DATABASEPROPERTYEX(@p1, 'Updateability') AS varchar(20)), OBJECTPROPERTY(OBJECT_ID(@p2), 'TableIsMemoryOptimized')`

// ageing is how long a writer gets between drawing a key and locking its row.
const ageing = time.Second

// Writers implements sqldb.Reader.
func (c *conn) Writers(ctx context.Context, r sqldb.Relation, keys sqldb.Keys) (sqldb.Writers, error) {
	table := &Table{Layout: sqldb.Layout{Table: &sqldb.Table{ID: sqldb.TableID{Catalog: c.database}, View: true}}}
	var err error
	if r.Query == "" {
		if table, err = c.describeColumns(ctx, r.Table); err != nil {
			return nil, err
		}
	}
	row, err := c.db.Row(ctx, situationQuery, table.ID.Catalog, table.ID.Quoted())
	switch {
	case err != nil:
		return nil, err
	case row.Text(1) == "READ_ONLY":
		return stddb.Writers{Blind: "a read-only database does not show its primary's writers: read the primary"}, nil
	case row.Bool(2):
		return stddb.Writers{Blind: "the writers of a memory-optimized table take no locks"}, nil
	}
	c.lockable[r] = r.Query == ""

	listed := stddb.Writers{Promise: "no row is missed whose id or stamp its own transaction drew after it began to write; reads wait for the database's earlier writers"}
	query := fmt.Sprintf(writersQuery, row.Int(0))
	if !table.View && !keys.Stamped() && keys.ID.AutoIncrement {
		listed.Promise = "no row is missed whose id is its identity; reads wait for the table's earlier writers"
		query += fmt.Sprintf(" AND resource_associated_entity_id = %d", table.objectID)
	}
	switch listed.Note, err = c.db.Listing(ctx, query); {
	case listed.Note != nil || err != nil:
		return listed, err
	case c.babelfish:
		return stddb.Writers{Blind: "Babelfish neither lists locks nor takes them for a read"}, nil
	case r.Query != "" && c.versioned:
		return stddb.Writers{Blind: "the tables of a query are not known: grant VIEW SERVER STATE, or read a view"}, nil
	default:
		return stddb.Writers{
			Promise: "no row is missed that was written within a second of drawing its id or stamp, however late it commits",
			Blind:   "a statement that takes over a second to write it cannot be seen: run GRANT VIEW SERVER STATE for the login",
			Note:    c.lockedRows,
		}, nil
	}
}

// LockingProbe returns a statement that waits for the uncommitted rows of a range, even where reads use snapshots.
func LockingProbe(r *sqldb.Range) string {
	return "SELECT COUNT_BIG(*) FROM " + syntax(r.Keys, " WITH (READCOMMITTEDLOCK)").Rows(r)
}

func (c *conn) lockedRows(_ context.Context, r *sqldb.Range) (sqldb.Barrier, error) {
	ripe, probe := time.Now().Add(ageing), LockingProbe(r)
	return func(ctx context.Context) (string, error) {
		if time.Now().Before(ripe) {
			return "any writer that has drawn a key and not yet written it", nil
		}
		// An argument makes the driver call sp_executesql, at whose end the setting lapses.
		_, err := c.db.Exec(ctx, "SET LOCK_TIMEOUT 200; "+probe, 0)
		if errors.Is(err, errLocked) {
			return "a transaction that has locked some of them", nil
		}
		return "", err
	}, nil
}
