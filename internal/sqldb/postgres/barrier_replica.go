package postgres

import (
	"context"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// replicaWriters goes by transaction ids, since a standby sees none of the primary's row locks.
// It learns of a transaction only when that first writes.
type replicaWriters struct{ conn *conn }

// horizonQuery gives the oldest open transaction id and the next to come. The latter can be
// above a snapshot's xmax, which counts only transactions that have ended; age measures from it.
const horizonQuery = `
SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s) + age((txid_snapshot_xmax(s) % 4294967296)::text::xid)
FROM txid_current_snapshot() s`

// Guarantee implements sqldb.Writers.
func (replicaWriters) Guarantee() string {
	return "this is a replica: reads wait for the primary's earlier writers, but a row is missed if its transaction " +
		"took its id or stamp and wrote nothing until a later row had committed; the primary has no such gap"
}

// Barrier implements sqldb.Writers.
func (w replicaWriters) Barrier(ctx context.Context, _ *sqldb.Range) (sqldb.Barrier, error) {
	var next int64
	err := w.conn.pg.QueryRow(ctx, horizonQuery).Scan(nil, &next)
	return func(ctx context.Context) (string, error) {
		var oldest int64
		if err := w.conn.pg.QueryRow(ctx, horizonQuery).Scan(&oldest, nil); err != nil || oldest >= next {
			return "", w.conn.classify(err)
		}
		return fmt.Sprintf("transaction %d on the primary (see backend_xid in its pg_stat_activity)", uint32(oldest)), nil
	}, w.conn.classify(err)
}
