package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/test/rig"
)

// jdbcSink upserts a topic of JSON with schemas into an empty PostgreSQL table.
func jdbcSink(b *bench) scenario {
	db, conn := b.ordersDatabase()
	const topic = "orders"
	b.newTopic(b, topic)
	b.produce(topic, func(i int) []byte { return newOrder(i).json() })
	return scenario{
		peer: peer{
			name: "Debezium 3.5's JDBC sink on the Java worker",
			heap: "256m",
			worker: rig.Props{
				"plugin.path":               rig.Jars(b, "debezium-jdbc"),
				"consumer.max.poll.records": "5000",
			},
		},
		newJob: func(t rig.T, table string) job {
			newOrdersTable(t, db, table)
			return job{
				connector: db.ConnectionProps().With(rig.Props{
					"connector.class":   "io.confluent.connect.jdbc.JdbcSinkConnector",
					"topics":            topic,
					"table.name.format": table,
					"insert.mode":       "upsert",
					"pk.mode":           "record_value",
					"pk.fields":         "id",
				}),
				peerConnector: rig.Props{
					"connector.class":                        "io.debezium.connector.jdbc.JdbcSinkConnector",
					"connection.url":                         db.JDBCURL() + "?reWriteBatchedInserts=true",
					"connection.username":                    rig.PostgresUser,
					"collection.name.format":                 table,
					"primary.key.mode":                       "record_value",
					"primary.key.fields":                     "id",
					"batch.size":                             "5000",
					"dialect.postgres.unnest.insert.enabled": "true",
				},
				delivered: b.rowCounter(conn, table),
				digest:    func() string { return tableDigest(t, conn, table) },
			}
		},
		want: tableDigest(b, conn, "orders"),
		ends: map[string]func() float64{
			"consumer":       func() float64 { return b.consumeRate(topic) },
			"COPY and merge": func() float64 { return b.mergeRate(db, conn) },
		},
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
