//go:build integration

package takeover_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// seeded is how many rows each table starts with.
const seeded = 500

// shop is a database whose tables orders and items get a row each, twenty times a second, and a warehouse for their copies.
type shop struct {
	t             *testing.T
	kafka         *rig.Kafka
	db, warehouse *rig.Database
	conn, copies  *pgx.Conn
	stopLoad      func()
}

func openShop(t *testing.T, kafka *rig.Kafka) *shop {
	server := rig.StartPostgres(t, rig.Props{"wal_level": "logical"})
	s := &shop{t: t, kafka: kafka, db: server.NewDatabase(t), warehouse: server.NewDatabase(t)}
	s.conn, s.copies = s.db.Connect(t), s.warehouse.Connect(t)
	for _, table := range []string{"orders", "items"} {
		s.db.Exec(t, fmt.Sprintf("CREATE TABLE %[1]s (id serial PRIMARY KEY); INSERT INTO %[1]s SELECT FROM generate_series(1, %[2]d)", table, seeded))
		kafka.CreateTopic(t, table+".public."+table, 2)
	}
	// Without a key, a record that is read twice shows as two rows.
	s.warehouse.Exec(t, "CREATE TABLE copied (id int); CREATE TABLE idle (id int)")

	ctx, cancel := context.WithCancel(t.Context())
	writer := s.db.Connect(t)
	var load sync.WaitGroup
	load.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			if _, err := writer.Exec(context.WithoutCancel(ctx), "INSERT INTO orders DEFAULT VALUES; INSERT INTO items DEFAULT VALUES"); err != nil {
				t.Error(err)
				return
			}
		}
	})
	s.stopLoad = func() {
		cancel()
		load.Wait()
	}
	t.Cleanup(s.stopLoad)
	return s
}

func (s *shop) source(table string) rig.Props {
	return s.db.CaptureProps().With(rig.Props{
		"name": table, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
		"topic.prefix": table, "table.include.list": "public." + table, "slot.name": table, "publication.name": table, "publication.autocreate.mode": "filtered",
	})
}

func (s *shop) sink(name, table string) rig.Props {
	return rig.Props{
		"name": name, "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": "orders.public.orders",
		"connection.url": s.warehouse.JDBCURL(), "connection.username": rig.PostgresUser, "connection.password": rig.PostgresPassword,
		"collection.name.format": table, "insert.mode": "insert", "primary.key.mode": "none",
	}
}

func (s *shop) number(conn *pgx.Conn, query string) (n int) {
	s.t.Helper()
	rig.Must(s.t, conn.QueryRow(s.t.Context(), query).Scan(&n))
	return n
}

// awaitFlow waits until a row that is written from now on is in the warehouse, and one is in each named table's topic.
func (s *shop) awaitFlow(worker *rig.Worker, tables ...string) {
	s.t.Helper()
	newest := s.number(s.conn, "SELECT max(id) FROM orders") // items has the same ids
	worker.Eventually(s.t, "new rows to flow", func() error {
		if copied := s.number(s.copies, "SELECT coalesce(max(id), 0) FROM copied"); copied <= newest {
			return fmt.Errorf("the warehouse is at row %d, and not past %d", copied, newest)
		}
		for _, table := range tables {
			if s.read(table).times[newest+1] == 0 {
				return fmt.Errorf("row %d of %s is not in its topic", newest+1, table)
			}
		}
		return nil
	})
}

// captured is what a table's topic holds.
type captured struct {
	records int
	// times counts each row's records, and snapshots those of them that a snapshot wrote.
	times, snapshots map[int]int
}

func (s *shop) read(table string) captured {
	c := captured{times: map[int]int{}, snapshots: map[int]int{}}
	s.kafka.Scan(s.t, table+".public."+table, func(r *kgo.Record) {
		var envelope struct {
			Payload struct {
				Op    string
				After struct{ ID int }
			}
		}
		rig.Must(s.t, json.Unmarshal(r.Value, &envelope))
		c.records++
		if c.times[envelope.Payload.After.ID]++; envelope.Payload.Op == "r" {
			c.snapshots[envelope.Payload.After.ID]++
		}
	})
	return c
}

// audit ends the load, and holds the topics and the warehouse against the tables.
func (s *shop) audit(worker *rig.Worker) {
	t := s.t
	s.stopLoad()
	rows := s.number(s.conn, "SELECT count(*) FROM orders")
	for _, table := range []string{"orders", "items"} {
		var c captured
		worker.Eventually(t, "every row of "+table, func() error {
			if c = s.read(table); len(c.times) != rows {
				return fmt.Errorf("the topic has %d of %d rows", len(c.times), rows)
			}
			return nil
		})
		for id, n := range c.snapshots {
			if c.times[id] > 1 {
				t.Fatalf("row %d of %s came %d times, %d of them from a snapshot: there was a second one", id, table, c.times[id], n)
			}
		}
		if len(c.snapshots) < seeded {
			t.Errorf("the snapshot of %s had %d rows", table, len(c.snapshots))
		}
		t.Logf("%s: %d rows, %d from the snapshot, %d repeated", table, rows, len(c.snapshots), c.records-rows)
	}
	worker.Eventually(t, "each record in the warehouse, once", func() error {
		records, copies := s.read("orders").records, s.number(s.copies, "SELECT count(*) FROM copied")
		if copies > s.read("orders").records {
			t.Fatalf("the sink wrote %d rows for %d records", copies, records)
		}
		if distinct := s.number(s.copies, "SELECT count(DISTINCT id) FROM copied"); copies != records || distinct != rows {
			return fmt.Errorf("it has %d of %d records, and %d of %d rows", copies, records, distinct, rows)
		}
		return nil
	})
	if n := s.number(s.copies, "SELECT count(*) FROM idle"); n > 0 {
		t.Errorf("a sink that was paused or stopped wrote %d rows", n)
	}
}
