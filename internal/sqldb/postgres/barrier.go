package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// readerName is the application_name of sources. They write nothing, so they need not wait for each other.
const readerName = "millrace source"

// family is a table and its partitions, and sequences are those that feed their column $2.
const familyQuery = `
WITH RECURSIVE family(oid) AS (
  SELECT to_regclass($1)::oid
  UNION SELECT i.inhrelid FROM pg_catalog.pg_inherits i JOIN family f ON i.inhparent = f.oid),
key AS (SELECT a.attrelid, a.attnum FROM pg_catalog.pg_attribute a JOIN family f ON a.attrelid = f.oid WHERE a.attname = $2),
sequences AS (
  SELECT s.* FROM pg_catalog.pg_sequence s WHERE s.seqrelid IN (
    SELECT d.objid FROM key k JOIN pg_catalog.pg_depend d
      ON d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = k.attrelid AND d.refobjsubid = k.attnum
     AND d.classid = 'pg_catalog.pg_class'::regclass AND d.deptype = 'i'
    UNION ALL
    SELECT d.refobjid FROM key k JOIN pg_catalog.pg_attrdef a ON a.adrelid = k.attrelid AND a.adnum = k.attnum
    JOIN pg_catalog.pg_depend d
      ON d.classid = 'pg_catalog.pg_attrdef'::regclass AND d.objid = a.oid AND d.refclassid = 'pg_catalog.pg_class'::regclass))`

const sequenceQuery = familyQuery + `
SELECT pg_is_in_recovery(), EXISTS (SELECT FROM sequences), coalesce((SELECT min(seqrelid::regclass::text) FROM sequences WHERE seqcache > 1), '')`

// tableWritersQuery relies on nextval: it locks the sequence before it draws, and
// the lock is released only after the commit is visible. Transaction ids would not
// do, since a transaction gets one only when it first writes.
const tableWritersQuery = familyQuery + `
SELECT DISTINCT virtualtransaction, coalesce(pid, 0) FROM pg_catalog.pg_locks
WHERE locktype = 'relation' AND mode = 'RowExclusiveLock'
  AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
  AND relation IN (SELECT oid FROM family UNION ALL SELECT seqrelid FROM sequences)`

// allWritersQuery finds every transaction of a user in this database, by the lock that
// each holds on itself. One that is prepared has no process, and is known by its other locks.
const allWritersQuery = `
SELECT DISTINCT l.virtualtransaction, coalesce(l.pid, 0)
FROM pg_catalog.pg_locks l, pg_catalog.pg_database d
WHERE d.datname = current_database() AND (
  l.pid IS NULL AND l.database = d.oid OR
  l.pid <> pg_backend_pid() AND l.locktype = 'virtualxid' AND l.pid IN (
    SELECT pid FROM pg_catalog.pg_stat_activity
    WHERE datid = d.oid AND usesysid IS NOT NULL AND application_name IS DISTINCT FROM '` + readerName + `'))`

type writers struct {
	conn      *conn
	guarantee string
	query     string
	args      []any
}

// Writers implements sqldb.Reader. It needs no rights beyond those of any user.
func (c *conn) Writers(ctx context.Context, r sqldb.Relation, keys sqldb.Keys) (sqldb.Writers, error) {
	args := []any{nil, nil}
	if r.Query == "" && !keys.Stamped() {
		args = []any{r.Table.Quoted(), keys.ID.Name}
	}
	var replica, sequenced bool
	var cached string
	if err := c.pg.QueryRow(ctx, sequenceQuery, args...).Scan(&replica, &sequenced, &cached); err != nil {
		return nil, c.classify(err)
	}
	w := &writers{conn: c, query: allWritersQuery}
	switch {
	case cached != "":
		return nil, plugin.Fatal(fmt.Errorf("sequence %[1]s hands out ids in blocks, so a lower one can be written at any later time "+
			"and would be missed: run ALTER SEQUENCE %[1]s CACHE 1, or use a timestamp mode", cached))
	case replica:
		return replicaWriters{c}, nil
	case sequenced:
		w.query, w.args = tableWritersQuery, args
		w.guarantee = "no row is missed whose id its own transaction drew from the column's sequence; reads wait for the table's earlier writers"
	case keys.Stamped():
		w.guarantee = "no row is missed whose stamp its own transaction took from the database's clock; reads wait for all earlier transactions in the database"
	default:
		w.guarantee = "no row is missed whose id its own transaction drew from a sequence with CACHE 1; reads wait for all earlier transactions in the database"
	}
	return w, nil
}

// Guarantee implements sqldb.Writers.
func (w *writers) Guarantee() string { return w.guarantee }

// open returns the process of each writing transaction, or 0 for a prepared one.
func (w *writers) open(ctx context.Context) (map[string]int32, error) {
	var transaction string
	var pid int32
	open := map[string]int32{}
	rows, _ := w.conn.pg.Query(ctx, w.query, w.args...) // the rows carry the error
	_, err := pgx.ForEachRow(rows, []any{&transaction, &pid}, func() error {
		open[transaction] = pid
		return nil
	})
	return open, w.conn.classify(err)
}

// Barrier implements sqldb.Writers.
func (w *writers) Barrier(ctx context.Context, _ *sqldb.Range) (sqldb.Barrier, error) {
	noted, err := w.open(ctx)
	return func(ctx context.Context) (string, error) {
		if len(noted) == 0 {
			return "", nil
		}
		open, err := w.open(ctx)
		if err != nil {
			return "", err
		}
		noted = stillOpen(noted, open)
		if len(noted) == 0 {
			return "", nil
		}
		if pid := slices.Max(slices.Collect(maps.Values(noted))); pid != 0 {
			return fmt.Sprintf("the transaction of process %d (see pg_stat_activity)", pid), nil
		}
		return "a prepared transaction (see pg_prepared_xacts)", nil
	}, err
}

// stillOpen returns the noted transactions that are open. One that has left its
// process may live on as a prepared one, on older servers under another name.
func stillOpen(noted, open map[string]int32) map[string]int32 {
	left := false
	for transaction, pid := range noted {
		left = left || pid != 0 && open[transaction] != pid
	}
	maps.DeleteFunc(open, func(transaction string, pid int32) bool {
		_, known := noted[transaction]
		return !known && (pid != 0 || !left)
	})
	return open
}
