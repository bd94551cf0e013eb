package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/test/rig"
)

func (b *bench) postgresStore() store {
	db, conn := b.ordersDatabase()
	return store{
		props: db.ConnectionProps(),
		// Binary transfer from the first query on.
		peerReadURL: db.JDBCURL() + "?prepareThreshold=-1",
		peerSink:    rig.Props{"connection.url": db.JDBCURL() + "?reWriteBatchedInserts=true", "dialect.postgres.unnest.insert.enabled": "true"},
		json:        order.json,
		newTable:    func(t rig.T, table string) { newOrdersTable(t, db, table) },
		rowCounter:  func(table string) func() int { return b.rowCounter(conn, table) },
		digest:      func(t rig.T, table string) string { return tableDigest(t, conn, table) },
		drainName:   "COPY out", drain: func() { copyOut(b, conn, io.Discard, "TABLE orders") },
		mergeName: "COPY and merge", mergeRate: func() float64 { return b.mergeRate(db, conn) },
	}
}

func newOrdersTable(t rig.T, db *rig.Database, table string) {
	db.Exec(t, "CREATE TABLE "+table+ordersColumns+"; CHECKPOINT")
	t.Cleanup(func() { db.Exec(t, "DROP TABLE "+table) })
}

// rowCounter counts only at the first row and at the last: counting at every
// poll would slow the database down.
func (b *bench) rowCounter(conn *pgx.Conn, table string) func() int {
	query := fmt.Sprintf("SELECT CASE WHEN EXISTS (SELECT FROM %[1]s WHERE id = $1) THEN (SELECT count(*) FROM %[1]s) ELSE $2 END", table)
	count := 0
	return func() int {
		awaited := b.rows
		if count == 0 {
			awaited = 1
		}
		// A plan kept from when the table was empty might scan it.
		rig.Must(b, conn.QueryRow(context.Background(), query, pgx.QueryExecModeExec, awaited, count).Scan(&count))
		return count
	}
}

func tableDigest(t rig.T, conn *pgx.Conn, table string) string {
	hash := sha256.New()
	copyOut(t, conn, hash, "TABLE "+table+" ORDER BY id")
	var first string
	rig.Must(t, conn.QueryRow(context.Background(), "SELECT r::text FROM "+table+" r ORDER BY id LIMIT 1").Scan(&first))
	return fmt.Sprintf("SHA-256 %x, starting with %s", hash.Sum(nil), first)
}

// mergeRate is the speed of one connection that upserts ready-made batches by
// way of a temporary table.
func (b *bench) mergeRate(db *rig.Database, conn *pgx.Conn) float64 {
	const batchRows = 20_000
	var batches []*bytes.Buffer
	for from := 0; from < b.rows; from += batchRows {
		batch := &bytes.Buffer{}
		copyOut(b, conn, batch, fmt.Sprintf("SELECT * FROM orders WHERE id > %d AND id <= %d", from, from+batchRows))
		batches = append(batches, batch)
	}
	var t rig.Scope
	defer t.Close()
	newOrdersTable(&t, db, "merged")
	writer := db.Connect(&t)
	exec := func(sql string) {
		_, err := writer.Exec(context.Background(), sql)
		rig.Must(&t, err)
	}
	exec("CREATE TEMP TABLE stage (LIKE merged)")
	return b.rate(func() {
		for _, batch := range batches {
			_, err := writer.PgConn().CopyFrom(context.Background(), batch, "COPY stage FROM STDIN (FORMAT binary)")
			rig.Must(&t, err)
			exec(`INSERT INTO merged TABLE stage ON CONFLICT (id) DO UPDATE SET
				customer = excluded.customer, sku = excluded.sku, note = excluded.note, amount = excluded.amount,
				weight = excluded.weight, paid = excluded.paid, placed = excluded.placed;
				TRUNCATE stage`)
		}
	})
}
