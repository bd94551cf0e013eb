//go:build integration

// Package replicate_test runs whole pipelines, from one database's log into another's tables.
package replicate_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// end is a database at one end of a pipeline.
type end struct {
	*sql.DB
	login rig.Props
	// capture is the config of its log's connector, less a name and topic prefix.
	capture rig.Props
	restart func(rig.T)
}

func postgres(t *testing.T, server *rig.Postgres) end {
	db := server.NewDatabase(t)
	pool, err := sql.Open("pgx", db.DSN())
	rig.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	return end{pool, db.ConnectionProps(), db.CaptureProps().With(rig.Props{"connector.class": "io.debezium.connector.postgresql.PostgresConnector"}), server.Restart}
}

func mysql(t *testing.T, server *rig.MySQL) end {
	db := server.NewDatabase(t)
	host, port, _ := net.SplitHostPort(db.Addr)
	return end{db.Open(t), db.ConnectionProps(), rig.Props{
		"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.hostname": host, "database.port": port, "database.server.id": "77",
		"database.user": rig.MySQLUser, "database.password": rig.MySQLPassword, "database.include.list": db.Name,
		"schema.history.internal.kafka.topic": "history-" + db.Name, "schema.history.internal.kafka.bootstrap.servers": servers.Kafka(t).Addr,
	}, server.Restart}
}

func logicalPostgres(t *testing.T) *rig.Postgres {
	return rig.StartPostgres(t, rig.Props{"wal_level": "logical"})
}

func TestPostgresToMySQL(t *testing.T) {
	t.Parallel()
	replicate(t, postgres(t, logicalPostgres(t)), mysql(t, servers.MySQL(t)), nil, func(login rig.Props) rig.Props {
		return rig.Props{
			"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "collection.name.format": "${source.table}", "primary.key.mode": "record_key",
			"connection.url": login["connection.url"], "connection.username": login["connection.user"], "connection.password": login["connection.password"],
		}
	})
}

func TestMySQLToPostgres(t *testing.T) {
	t.Parallel()
	replicate(t, mysql(t, rig.StartMySQL(t, nil)), postgres(t, servers.Postgres(t)), nil, confluentSink("io.debezium.transforms.ExtractNewRecordState", "record_key"))
}

func TestPostgresByWayOfReplicateMessages(t *testing.T) {
	t.Parallel()
	replicate(t, postgres(t, logicalPostgres(t)), postgres(t, servers.Postgres(t)),
		rig.Props{"transforms": "message", "transforms.message.type": "io.millrace.transforms.ToReplicateMessage"},
		confluentSink("com.michelin.kafka.connect.transforms.qlik.replicate.ExtractNewRecordState", "record_value"))
}

func confluentSink(unwrap, keyMode string) func(rig.Props) rig.Props {
	return func(login rig.Props) rig.Props {
		return login.With(rig.Props{
			"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "pk.mode": keyMode, "pk.fields": "id",
			"transforms": "row,table", "transforms.row.type": unwrap, "transforms.table.type": "org.apache.kafka.connect.transforms.RegexRouter",
			"transforms.table.regex": `.*\.(.*)`, "transforms.table.replacement": "$1",
		})
	}
}

const accounts = 5000

func createBank(t *testing.T, db end) {
	for _, table := range []string{
		"accounts (id int PRIMARY KEY, balance decimal(12, 2) NOT NULL, terms text NOT NULL)",
		"branches (id int PRIMARY KEY, balance decimal(12, 2) NOT NULL)",
		"history (id bigint PRIMARY KEY, account int NOT NULL, amount decimal(12, 2))",
	} {
		_, err := db.Exec("CREATE TABLE " + table)
		rig.Must(t, err)
	}
}

func fillBank(t *testing.T, db end) {
	random := rand.New(rand.NewPCG(1, 1))
	var rows []string
	for id := range accounts {
		terms := "plain"
		for id%50 == 0 && len(terms) < 6000 { // PostgreSQL stores these apart, and leaves them out of an update's log
			terms += fmt.Sprintf("%x", random.Uint64())
		}
		rows = append(rows, fmt.Sprintf("(%d, 0, '%s')", id, terms))
	}
	_, err := db.Exec("INSERT INTO accounts VALUES " + strings.Join(rows, ","))
	rig.Must(t, err)
	_, err = db.Exec("INSERT INTO branches VALUES (0, 0), (1, 0), (2, 0)")
	rig.Must(t, err)
}

// trade runs transactions like pgbench's until ctx ends. Those that a restart or a deadlock fails are just left out.
func trade(ctx context.Context, db end, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 2))
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		tx, err := db.Begin()
		if err != nil {
			continue
		}
		account, amount := random.IntN(accounts), fmt.Sprintf("%d.%02d", random.IntN(200)-100, random.IntN(100))
		for _, statement := range []string{
			fmt.Sprintf("UPDATE accounts SET balance = balance + %s WHERE id = %d", amount, account),
			fmt.Sprintf("UPDATE branches SET balance = balance + %s WHERE id = %d", amount, account%3),
			fmt.Sprintf("INSERT INTO history VALUES (%d, %d, %s)", random.IntN(20_000), account, amount),
			fmt.Sprintf("DELETE FROM history WHERE id = %d", random.IntN(20_000)),
			fmt.Sprintf("UPDATE history SET id = %d WHERE id = %d", random.IntN(20_000), random.IntN(20_000)),
		} {
			if _, err = tx.Exec(statement); err != nil {
				break
			}
		}
		if err == nil && random.IntN(10) > 0 {
			_ = tx.Commit()
		}
		_ = tx.Rollback()
	}
}

func readBank(db end) (lines []string, err error) {
	rows, err := db.Query(`SELECT concat('a', id, ' ', balance, ' ', length(terms), right(terms, 40)) FROM accounts
		UNION ALL SELECT concat('b', id, ' ', balance) FROM branches UNION ALL SELECT concat('h', id, ' ', account, ' ', amount) FROM history`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() && err == nil {
		lines = append(lines, "")
		err = rows.Scan(&lines[len(lines)-1])
	}
	return lines, errors.Join(err, rows.Err())
}

func replicate(t *testing.T, source, target end, sourceOptions rig.Props, sink func(login rig.Props) rig.Props) {
	createBank(t, source)
	createBank(t, target)
	fillBank(t, source)
	config := rig.WorkerConfig{Worker: servers.Kafka(t).WorkerProps(t), Connectors: []rig.Props{
		source.capture.With(sourceOptions).With(rig.Props{
			"name": "in", "topic.prefix": t.Name(), "topic.creation.default.partitions": "3",
			"millrace.snapshot.chunk.size": "250", "millrace.snapshot.max.rows.per.second": "600",
		}),
		sink(target.login).With(rig.Props{
			"name": "out-" + t.Name(), "topics.regex": t.Name() + `\..*\..*`, "insert.mode": "upsert", "delete.enabled": "true", "tasks.max": "2",
		}),
	}}
	trading, stopTrading := context.WithCancel(t.Context())
	var traders sync.WaitGroup
	defer traders.Wait()
	defer stopTrading()
	for seed := range uint64(2) {
		traders.Go(func() { trade(trading, source, seed) })
	}

	position := func() (offset string, copying bool) {
		stored, err := store.ReadOffsetFile(config.Worker["offset.storage.file.filename"])
		rig.Must(t, err)
		for _, p := range stored["in"] {
			snapshot, _ := p.Offset.Get("snapshot")
			offset, copying = p.Offset.String(), !snapshot.IsNull()
		}
		return offset, copying
	}
	awaitProgress := func(worker *rig.Worker, inSnapshot bool) {
		before, moves := "", 0
		worker.Eventually(t, "progress", func() error {
			now, copying := position()
			if inSnapshot && !copying && now != "" {
				t.Fatal("the snapshot ended before the crash that was meant for it")
			}
			if now != before && copying == inSnapshot {
				before, moves = now, moves+1
			}
			if moves < 2 {
				return fmt.Errorf("the offset is %s", now)
			}
			return nil
		})
	}
	for _, inSnapshot := range []bool{true, true, false, false} {
		worker := rig.StartMillraceWorker(t, config)
		awaitProgress(worker, inSnapshot)
		worker.Kill()
	}
	worker := rig.StartMillraceWorker(t, config)
	awaitProgress(worker, false)
	source.restart(t)
	awaitProgress(worker, false)
	stopTrading()
	traders.Wait()

	want, err := readBank(source)
	rig.Must(t, err)
	if len(want) < accounts+50 {
		t.Fatalf("the source has only %d rows, so hardly a trade went through", len(want))
	}
	worker.Eventually(t, "equal tables", func() error {
		got, err := readBank(target)
		if err != nil {
			return err
		}
		return check.Tables(want, got)
	})
}
