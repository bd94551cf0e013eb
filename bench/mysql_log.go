package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

// mysqlSnapshot copies a table into a topic. An envelope with its schema is
// some 3.5 kB, so a round has three tenths of the usual records.
func mysqlSnapshot(b *bench) scenario {
	b.rows = b.rows * 3 / 10
	server, db := b.loggedOrders("orders")
	return b.debeziumMySQL(server, db, nil, func(rig.T) {}, func() {
		session := b.mysqlSession(db)
		defer session.Close()
		rows := binlog.NewQuerier(session)
		rig.Must(b, rows.Query("SELECT * FROM "+db.Name+".orders"))
		for range b.rows {
			_, _, err := rows.Next()
			rig.Must(b, err)
		}
	})
}

// mysqlStream reads a backlog of transactions of 100 changes, of which every tenth is an update.
//
// Neither side can be told where to start. So each takes its position in a snapshot of
// a table that has a user lock in its statement, and waits there while the backlog is written.
func mysqlStream(b *bench) scenario {
	b.rows = b.rows * 3 / 1000 * 100
	server, db := b.loggedOrders("stock")
	db.Exec(b, "CREATE TABLE orders LIKE stock; CREATE TABLE gate (id INT PRIMARY KEY); INSERT INTO gate VALUES (1)")
	ctx, conn, gate := context.Background(), db.Connect(b), db.Name+".gate"
	exec := func(t rig.T, statement string) {
		_, err := conn.ExecContext(ctx, statement)
		rig.Must(t, err)
	}
	var start binlog.Request
	config := rig.Props{
		"table.include.list": db.Name + ".orders," + gate, "snapshot.include.collection.list": gate, "snapshot.max.threads": "1", "snapshot.select.statement.overrides": gate,
		"snapshot.select.statement.overrides." + gate: "SELECT id FROM " + gate + " WHERE GET_LOCK('gate', 600) + RELEASE_LOCK('gate') + id < 0",
	}
	exec(b, "DO GET_LOCK('gate', 600)")
	return b.debeziumMySQL(server, db, config, func(t rig.T) {
		rig.Eventually(t, "the connector to reach the gate", func() error {
			return conn.QueryRowContext(ctx, "SELECT 1 FROM performance_schema.threads WHERE processlist_state = 'User lock'").Scan(new(int))
		})
		var rest string
		rig.Must(t, conn.QueryRowContext(ctx, "SHOW BINARY LOG STATUS").Scan(&start.File, &start.Pos, &rest, &rest, &rest))
		for done := 0; done < b.rows; done += 100 {
			exec(t, fmt.Sprintf("BEGIN; INSERT INTO orders SELECT * FROM stock WHERE id BETWEEN %d + 1 AND %[1]d + 90; "+
				"UPDATE orders SET customer = customer + 1 WHERE id BETWEEN %[1]d + 1 AND %[1]d + 10; COMMIT", done))
		}
		exec(t, "DO RELEASE_LOCK('gate')")
		t.Cleanup(func() { exec(t, "DO GET_LOCK('gate', 600); SET sql_log_bin = 0; TRUNCATE orders; SET sql_log_bin = 1") })
	}, func() {
		log, err := binlog.Read(b.mysqlSession(db), start)
		rig.Must(b, err)
		defer log.Close()
		for err == nil {
			_, err = log.Next(ctx)
		}
		if !errors.Is(err, binlog.ErrEnd) {
			b.Fatalf("%v", err)
		}
	})
}

// loggedOrders starts MySQL and fills a table with the orders.
func (b *bench) loggedOrders(table string) (*rig.MySQL, *rig.MySQLDatabase) {
	server := rig.StartMySQL(b, rig.Props{"innodb_buffer_pool_size": "1G", "innodb_redo_log_capacity": "1G"})
	db := server.NewDatabase(b)
	db.Exec(b, "CREATE TABLE "+table+strings.Replace(ordersColumns, "timestamp", "datetime", 1))
	for from := 0; from < b.rows; from += 5000 {
		var values []any
		for i := from; i < min(from+5000, b.rows); i++ {
			o := newOrder(i)
			values = append(values, o.id, o.customer, o.sku, o.note, o.cents, o.weight, o.paid, o.placed)
		}
		db.Exec(b, "INSERT INTO "+table+" VALUES "+strings.Repeat(",(?, ?, ?, ?, ? / 100, ?, ?, ?)", len(values)/8)[1:], values...)
	}
	db.Exec(b, "ANALYZE TABLE "+table)
	return server, db
}

func (b *bench) mysqlSession(db *rig.MySQLDatabase) *mysql.Session {
	target := sqldb.NewTarget(plugin.NewOptions(nil), "", map[string]string{"user": rig.MySQLUser, "password": rig.MySQLPassword})
	session, err := mysql.NewServer(target, db.Addr).Open(context.Background())
	rig.Must(b, err)
	return session
}

// debeziumMySQL captures the orders as JSON with schemas; started runs once the connector has been set going.
func (b *bench) debeziumMySQL(server *rig.MySQL, db *rig.MySQLDatabase, config rig.Props, started func(rig.T), read func()) scenario {
	events := newEnvelopes(`,"source":{"version"`)
	return scenario{
		peer: peer{name: "Debezium's MySQL connector 3.7.1", heap: "768m", worker: tunedProducer().With(rig.Props{"plugin.path": rig.Jars(b, "debezium-mysql")})},
		newJob: func(t rig.T, name string) job {
			topic := name + "." + db.Name + ".orders"
			j := b.topicJob(t, topic, rig.Props{
				"connector.class":   "io.debezium.connector.mysql.MySqlConnector",
				"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(server.Port), "database.user": rig.MySQLUser, "database.password": rig.MySQLPassword,
				"database.server.id": "100", "topic.prefix": name, "table.include.list": db.Name + ".orders", "include.schema.changes": "false",
				"schema.history.internal.kafka.topic": name + "-history", "schema.history.internal.kafka.bootstrap.servers": b.kafka.Addr,
			}.With(config), rig.Props{
				"max.batch.size": "4096", "max.queue.size": "16384", "poll.interval.ms": "5", "snapshot.max.threads": "2",
			}.With(config))
			delivered, once := j.delivered, sync.OnceFunc(func() { started(t) })
			j.delivered = func() int {
				once()
				return delivered()
			}
			j.digest = func() string { return events.digest(t, b.kafka, topic, name) }
			return j
		},
		ends: map[string]func() float64{
			"MySQL":    func() float64 { return b.rate(read) },
			"producer": func() float64 { return events.produceRate(b) },
		},
	}
}
