package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// qlikReplication applies Replicate's messages to a PostgreSQL table: 70% inserts, 20% updates and 10% deletes.
// They have schemas and keys, which the peer needs.
func qlikReplication(b *bench) scenario {
	db, conn := b.ordersDatabase()
	const topic = "replicate"
	b.newTopic(b, topic)
	b.produceRecords(topic, b.replicateMessage)
	return scenario{
		peer: peer{
			name: "a bare transform and Debezium 3.5's JDBC sink on the Java worker", heap: "256m", sources: []string{"baseline"},
			worker: rig.Props{"plugin.path": rig.Jars(b, "debezium-jdbc"), "consumer.max.poll.records": "5000", "consumer.max.partition.fetch.bytes": "524288"},
		},
		newJob: func(t rig.T, table string) job {
			newOrdersTable(t, db, table)
			return job{
				connector: db.ConnectionProps().With(rig.Props{
					"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": topic, "table.name.format": table,
					"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "id", "delete.enabled": "true",
					"transforms": "row", "transforms.row.type": "com.michelin.kafka.connect.transforms.qlik.replicate.ExtractNewRecordState",
				}),
				peerConnector: rig.Props{
					"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "transforms.row.type": "baseline.ReplicateRow",
					"connection.url": db.JDBCURL() + "?reWriteBatchedInserts=true", "connection.username": rig.PostgresUser,
					"collection.name.format": table, "primary.key.mode": "record_key", "primary.key.fields": "id", "batch.size": "5000",
					// Without this buffer it flushes at each change between deletes and upserts.
					"use.reduction.buffer": "true", "dialect.postgres.unnest.insert.enabled": "true",
				},
				delivered: func() (highest int) {
					rig.Must(b, conn.QueryRow(context.Background(), "SELECT coalesce(max(id), 0) FROM "+table, pgx.QueryExecModeExec).Scan(&highest))
					return highest
				},
				digest: func() string { return tableDigest(t, conn, table) },
			}
		},
		ends: map[string]func() float64{
			"consumer":       func() float64 { return b.consumeRate(topic) },
			"COPY and merge": func() float64 { return b.mergeRate(db, conn) },
		},
	}
}

// replicateMessage returns message i. An insert has the id i+1, and the last message is one.
func (b *bench) replicateMessage(i int) *kgo.Record {
	const reach = 50_000 // far enough back that the sinks cannot fold a change into its insert
	payload := func(o order) []byte {
		_, row, _ := bytes.Cut(o.json(), []byte(`"payload":`))
		return row[:len(row)-1]
	}
	row, operation, before := newOrder(i), "INSERT", []byte("null")
	if i >= reach && i%10 >= 7 && i < b.rows-1 {
		old := newOrder(i - reach - 7)
		if row.id, operation, before = old.id, "UPDATE", payload(old); i%10 == 9 {
			row, operation, before = old, "DELETE", []byte("null")
		}
	}
	image := strings.Replace(ordersSchema, `"optional":false,"name":"orders"}`, `"optional":true,"name":"Data","field":`, 1)
	text := func(name string) string { return `{"type":"string","optional":true,"field":"` + name + `"}` }
	return &kgo.Record{
		Key: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"}],"optional":false},"payload":{"id":%d}}`, row.id),
		Value: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s"data"},%[1]s"beforeData"},{"type":"struct","fields":[%s,%s,%s,%s],"optional":false,"field":"headers"}],"optional":false},`+
			`"payload":{"data":%s,"beforeData":%s,"headers":{"operation":%q,"changeSequence":"2024010203040506%019d","timestamp":"2024-01-02T03:04:05.060","columnMask":"FF"}}}`,
			image, text("operation"), text("changeSequence"), text("timestamp"), text("columnMask"), payload(row), before, operation, i),
	}
}
