//go:build integration

package qlik_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// The target's columns are in upper case, as Oracle's are, and the messages' fields in lower case.
const createParts = `CREATE TABLE parts ("ID" bigint PRIMARY KEY, "NAME" varchar(40) NOT NULL, "DRAWING" text NOT NULL, "STOCK" bigint)`

func openPostgres(t *testing.T) (*sql.DB, rig.Props) {
	database := servers.Postgres(t).NewDatabase(t)
	database.Exec(t, createParts)
	db, err := sql.Open("pgx", database.DSN())
	rig.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db, database.ConnectionProps()
}

func openMySQL(t *testing.T) (*sql.DB, rig.Props) {
	database := servers.MySQL(t).NewDatabase(t)
	database.Exec(t, strings.ReplaceAll(createParts, `"`, "`"))
	return database.Open(t), database.ConnectionProps()
}

func TestTargetEqualsTheModelAfterCrashes(t *testing.T) {
	for _, c := range []struct {
		name        string
		open        func(*testing.T) (*sql.DB, rig.Props)
		withSchemas bool
		messages    int
	}{
		{"postgres-schemas", openPostgres, true, 200_000},
		{"postgres-plain", openPostgres, false, 200_000},
		{"mysql-plain", openMySQL, false, 20_000},
	} {
		t.Run(c.name, func(t *testing.T) {
			kafka := servers.Kafka(t)
			db, login := c.open(t)
			kafka.CreateTopic(t, c.name, 1)
			config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{login.With(rig.Props{
				"name": c.name, "connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": c.name, "table.name.format": "parts",
				"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id", "delete.enabled": "true", "auto.evolve": "true",
				"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": fmt.Sprint(c.withSchemas),
				"transforms": "row", "transforms.row.type": "com.michelin.kafka.connect.transforms.qlik.replicate.ExtractNewRecordState",
			})}}
			f := &feed{Rand: rand.New(rand.NewPCG(7, 8)), withSchemas: c.withSchemas, rows: map[int64]part{}}
			producer := kafka.Client(t, kgo.DefaultProduceTopic(c.name))
			const rounds = 5
			for round := range rounds {
				f.hasColour = round >= 2
				records := make([]*kgo.Record, c.messages/rounds)
				for i := range records {
					records[i] = kgo.SliceRecord(f.next())
				}
				rig.Must(t, producer.ProduceSync(t.Context(), records...).FirstErr())

				// The first crash comes at the first write, and the second right after the last, before its offset is committed.
				before, _ := readParts(db)
				worker := rig.StartMillraceWorker(t, config)
				worker.Eventually(t, "a write", func() error {
					now, err := readParts(db)
					if err == nil && check.Tables(before, now) == nil {
						return errors.New("the table is as it was")
					}
					return err
				})
				worker.Kill()
				worker = rig.StartMillraceWorker(t, config)
				worker.Eventually(t, "the table to equal the model", func() error {
					rows, err := readParts(db)
					if err != nil {
						return err
					}
					return check.Tables(f.table(), rows)
				})
				worker.Kill()
			}
		})
	}
}

func readParts(db *sql.DB) (table []string, err error) {
	// A comment keeps the driver from reusing a statement that an added column has outdated.
	rows, err := db.Query(fmt.Sprintf("SELECT * FROM parts -- %d", rand.Int()))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		var p part
		err = rows.Scan([]any{&p.ID, &p.Name, &p.Drawing, &p.Stock, &p.Colour}[:len(names)]...)
		table = append(table, p.String())
	}
	if err != nil {
		return nil, err
	}
	return table, rows.Err()
}

// The README's commands, on free ports.
func TestExample(t *testing.T) {
	dir := filepath.Join(rig.Root(t), "examples", "qlik")
	data, broker := t.TempDir(), rig.FreePort(t)
	cmd := rig.Millrace(t, "dev", "--kafka-port", fmt.Sprint(broker), "--port", "0", "--registry-port", "0", "--sql-port", "0", filepath.Join(dir, "parts-sink.properties"))
	cmd.Dir = data
	worker := rig.Start(t, "millrace", cmd)
	messages, err := os.ReadFile(filepath.Join(dir, "messages.jsonl"))
	rig.Must(t, err)
	worker.WaitForLog(t, "REST")
	rig.Output(t, rig.Millrace(t, "topics", "produce", "--topic", "factory.parts", "--bootstrap-server", fmt.Sprint("127.0.0.1:", broker)), messages)
	db, err := sql.Open("sqlite", "file:"+filepath.Join(data, "copy.db")+"?mode=ro")
	rig.Must(t, err)
	defer db.Close()
	worker.Eventually(t, "the copy", func() error {
		const want = "1 valve <svg/> 38 -, 7 gasket <svg>ring</svg> 500 black"
		var got string
		err := db.QueryRow("SELECT group_concat(concat_ws(' ', id, name, drawing, stock, coalesce(colour, '-')), ', ' ORDER BY id) FROM parts").Scan(&got)
		if err == nil && got != want {
			return fmt.Errorf("it has %s, want %s", got, want)
		}
		return err
	})
}
