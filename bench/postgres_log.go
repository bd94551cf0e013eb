package main

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/millrace-cdc/millrace/test/rig"
)

// postgresOrders is a server whose log can be captured, with the table "orders" filled and the table "changes" empty.
func (b *bench) postgresOrders() *rig.Database {
	db, _ := b.ordersDatabaseWith(rig.Props{"wal_level": "logical"})
	db.Exec(b, "CREATE TABLE changes "+ordersColumns+"; CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	return db
}

// postgresSnapshot copies a table into a topic. An envelope with its schema
// is some 3.5 kB, so a round has three tenths of the usual records.
func postgresSnapshot(b *bench) scenario {
	b.rows = b.rows * 3 / 10
	db := b.postgresOrders()
	conn := db.Connect(b)
	// The source block holds the time of the copy.
	return b.debeziumPostgres(db, postgresJob{table: "orders", mode: "initial", clocks: `,"source":{"version"`}, func() { copyOut(b, conn, io.Discard, "TABLE orders") })
}

// postgresStream reads a backlog of transactions, each of 90 inserts and 10 updates.
func postgresStream(b *bench) scenario {
	b.rows = b.rows * 3 / 1000 * 100
	db := b.postgresOrders()
	conn := db.Connect(b)
	db.Exec(b, "SELECT pg_create_logical_replication_slot('backlog', 'pgoutput')")
	for first := 1; first <= b.rows; first += 100 {
		_, err := conn.Exec(context.Background(), fmt.Sprintf(`SET synchronous_commit = off; INSERT INTO changes SELECT * FROM orders WHERE id BETWEEN %d AND %[1]d + 89;
			UPDATE changes SET customer = customer + 1 WHERE id BETWEEN %[1]d AND %[1]d + 9`, first))
		rig.Must(b, err)
	}
	db.Exec(b, "CHECKPOINT")
	return b.debeziumPostgres(db, postgresJob{table: "changes", mode: "no_data", clocks: `,"op":"`, backlog: "backlog"}, func() { b.readSlot(db, "backlog") })
}

// newSlot gives a job a slot of its name until t ends. It is a copy of another, or with none the connector's to create.
func newSlot(t rig.T, db *rig.Database, name, from string) {
	if from != "" {
		db.Exec(t, "SELECT pg_copy_logical_replication_slot($1, $2)", from, name)
	}
	conn := db.Connect(t)
	t.Cleanup(func() {
		rig.Eventually(t, "the slot to be free", func() error {
			_, err := conn.Exec(context.Background(), "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", name)
			return err
		})
	})
}

// readSlot receives the bench's number of changes from a copy of a slot, and decodes none.
func (b *bench) readSlot(db *rig.Database, from string) {
	var t rig.Scope
	defer t.Close()
	ctx := context.Background()
	newSlot(&t, db, "limit", from)
	conn, err := pgconn.Connect(ctx, db.DSN()+"&replication=database")
	rig.Must(b, err)
	defer conn.Close(ctx)
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names 'dbz_publication'"}}
	rig.Must(b, pglogrepl.StartReplication(ctx, conn, `"limit"`, 0, options))
	for changes := 0; changes < b.rows; {
		message, err := conn.ReceiveMessage(ctx)
		rig.Must(b, err)
		const header = 25
		if m, ok := message.(*pgproto3.CopyData); ok && m.Data[0] == pglogrepl.XLogDataByteID && (m.Data[header] == 'I' || m.Data[header] == 'U') {
			changes++
		}
	}
}

// postgresJob is what a connector captures.
type postgresJob struct {
	table, mode string
	// backlog is the slot that it starts from a copy of, if any.
	backlog string
	// clocks is where a value stops being the same in every run.
	clocks string
}

func postgresPeer(b *bench, worker rig.Props) peer {
	return peer{name: "Debezium's PostgreSQL connector 3.7.1", heap: "768m", worker: tunedProducer().With(worker).With(rig.Props{"plugin.path": rig.Jars(b, "debezium-postgres")})}
}

func (b *bench) postgresJob(t rig.T, db *rig.Database, name string, work postgresJob, peerConnector rig.Props) (j job, topic string) {
	topic = name + ".public." + work.table
	newSlot(t, db, name, work.backlog)
	return b.topicJob(t, topic, db.CaptureProps().With(rig.Props{
		"connector.class":    "io.debezium.connector.postgresql.PostgresConnector",
		"plugin.name":        "pgoutput",
		"slot.name":          name,
		"table.include.list": "public." + work.table,
		"snapshot.mode":      work.mode,
		"topic.prefix":       name,
	}), peerConnector), topic
}

// debeziumPostgres captures a table as JSON with schemas.
func (b *bench) debeziumPostgres(db *rig.Database, work postgresJob, read func()) scenario {
	envelopes := newEnvelopes(work.clocks)
	return scenario{
		peer: postgresPeer(b, nil),
		newJob: func(t rig.T, name string) job {
			j, topic := b.postgresJob(t, db, name, work, rig.Props{
				"max.batch.size":       "4096",
				"max.queue.size":       "16384",
				"poll.interval.ms":     "5",
				"snapshot.fetch.size":  "10000",
				"snapshot.max.threads": "2",
			})
			j.digest = func() string { return envelopes.digest(t, b.kafka, topic, name) }
			return j
		},
		ends: map[string]func() float64{
			"PostgreSQL": func() float64 { return b.rate(read) },
			"producer":   func() float64 { return envelopes.produceRate(b) },
		},
	}
}
