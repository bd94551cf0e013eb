//go:build integration

// Package pglog_test runs Debezium's PostgreSQL connector on real servers, and against the Java one.
package pglog_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/postgres"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

var (
	servers rig.Shared
	shared  struct {
		sync.Mutex
		*rig.Postgres
	}
)

func TestMain(m *testing.M) {
	// Most of these tests wait rather than work. The command line still wins.
	_ = flag.Set("test.parallel", "6")
	defer servers.Close()
	m.Run()
}

func logical() rig.Props {
	return rig.Props{"wal_level": "logical", "max_replication_slots": "200", "max_wal_senders": "60", "max_connections": "200", "max_locks_per_transaction": "128", "autovacuum": "off"}
}

func sharedServer(t *testing.T) *rig.Postgres {
	shared.Lock()
	defer shared.Unlock()
	if shared.Postgres == nil {
		shared.Postgres = rig.StartPostgres(servers.Outlive(t), logical())
	}
	return shared.Postgres
}

// database is an empty one, and a connector whose slot and topic prefix have its name.
type database struct {
	logcapture.Database
	t  *testing.T
	pg *rig.Database

	mu   sync.Mutex
	conn *pgx.Conn
}

func open(t *testing.T) *database { return openOn(t, sharedServer(t)) }

func openOn(t *testing.T, server *rig.Postgres) *database {
	db := &database{t: t, pg: server.NewDatabase(t)}
	db.conn = db.pg.Connect(t)
	db.Database = logcapture.Database{
		Type: postgres.Type(), Namespace: "public", Keyless: "ALTER TABLE %s REPLICA IDENTITY FULL",
		Config: db.pg.CaptureProps().With(rig.Props{"topic.prefix": db.pg.Name, "slot.name": db.pg.Name, "status.update.interval.ms": "10"}),
		Exec: func(sql string) {
			db.mu.Lock()
			defer db.mu.Unlock()
			if _, err := db.conn.Exec(context.Background(), sql); err != nil {
				t.Errorf("%.200s: %v", sql, err)
			}
		},
	}
	return db
}

// text returns the one value of a query.
func (db *database) text(sql string) (value string) {
	db.t.Helper()
	db.mu.Lock()
	defer db.mu.Unlock()
	rig.Must(db.t, db.conn.QueryRow(context.Background(), "SELECT COALESCE(("+sql+")::text, '')").Scan(&value))
	return value
}

// await waits for a query to be true.
func (db *database) await(sql string) {
	db.t.Helper()
	rig.Eventually(db.t, sql, func() error {
		if value := db.text(sql); value != "true" {
			return fmt.Errorf("it is %q", value)
		}
		return nil
	})
}

func (db *database) ofSlot(expression string) string {
	return fmt.Sprintf("SELECT %s FROM pg_replication_slots WHERE slot_name = '%s'", expression, db.pg.Name)
}

// start runs the connector, from the positions of an earlier run if there is one, and returns once it streams.
func (db *database) start(more rig.Props, earlier ...*plugintest.Run) *plugintest.Run {
	db.t.Helper()
	host := &plugintest.Host{}
	for _, run := range earlier {
		host = run.Next()
	}
	run := db.Start(db.t, more, host)
	logcapture.AwaitLog(run, "Streaming from", 1)
	return run
}

// stop ends a run, and waits until the server has noticed.
func (db *database) stop(run *plugintest.Run) *plugintest.Run {
	db.t.Helper()
	run.Stop()
	db.await(db.ofSlot("NOT active"))
	return run
}

func (db *database) check(more rig.Props) plugin.Faults {
	db.t.Helper()
	faults, err := plugintest.NewSource(db.t, db.Type, db.Config.With(more)).Check(db.t.Context())
	rig.Must(db.t, err)
	return faults
}

// copyRows inserts ids with COPY, whose rows share LSNs.
func copyRows(t *testing.T, conn *pgx.Conn, table string, first, last int) {
	t.Helper()
	var rows strings.Builder
	for id := first; id <= last; id++ {
		fmt.Fprintf(&rows, "%d\t0\n", id)
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows.String()), "COPY "+table+" (id, n) FROM STDIN")
	rig.Must(t, err)
}

func exec(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	rig.Must(t, err)
}

// fixture writes changes to two tables.
type fixture struct {
	*database
	more rig.Props
}

func (f fixture) Source(batchSize int) plugin.Source {
	return plugintest.NewSource(f.t, f.Type, f.Config.With(f.more).With(rig.Props{"max.batch.size": fmt.Sprint(batchSize), "millrace.snapshot.chunk.size": "5", "snapshot.max.threads": "1"}))
}

// Write interleaves two transactions, so that the later one has the lower LSNs.
func (f fixture) Write(first, last int) {
	middle, other := (first+last)/2, f.pg.Connect(f.t)
	exec(f.t, other, "BEGIN")
	copyRows(f.t, other, "b", first, middle)
	f.Exec(fmt.Sprintf("INSERT INTO a SELECT generate_series(%d, %d), 0", middle+1, last))
	exec(f.t, other, "COMMIT")
}

func (fixture) Identify(r data.Record) (change int, stream string) { return logcapture.ID(r), r.Topic }

func (f fixture) Interrupt() (restore func()) {
	admin := rig.Database{Addr: f.pg.Addr, Name: "postgres"}
	admin.Exec(f.t, "ALTER DATABASE "+f.pg.Name+" ALLOW_CONNECTIONS false")
	f.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'millrace%'")
	return func() { admin.Exec(f.t, "ALTER DATABASE "+f.pg.Name+" ALLOW_CONNECTIONS true") }
}

func TestSourceSuite(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"from a snapshot": "initial", "from the log": "no_data"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture {
				db := open(t)
				db.Fill("a", 0, true)
				db.Fill("b", 0, true)
				if mode == "no_data" {
					db.Exec("CREATE PUBLICATION dbz_publication FOR ALL TABLES")
					db.Exec("SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')")
				}
				return fixture{db, rig.Props{"snapshot.mode": mode}}
			})
		})
	}
}

func TestSnapshotsAndSignals(t *testing.T) {
	t.Parallel()
	logcapture.Suite(t, func(t *testing.T) logcapture.Database { return open(t).Database })
}
