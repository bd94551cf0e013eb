//go:build integration

// Package sink runs the sinks against real servers.
package sink

import (
	"database/sql"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

func connect(t testing.TB, db *rig.Database) *sql.DB {
	pool, err := sql.Open("pgx", db.DSN()+"&default_query_exec_mode=describe_exec")
	rig.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func postgres(t *testing.T) suite.Database {
	db := servers.Postgres(t).NewDatabase(t)
	db.Exec(t, "CREATE EXTENSION citext")
	return suite.Database{
		Props:         db.ConnectionProps().With(rig.Props{"connection.ApplicationName": "sink"}),
		SQL:           connect(t, db),
		Millis:        func(column string) string { return "(extract(epoch FROM " + column + ") * 1000)::bigint" },
		IgnoresCase:   "citext",
		DecimalDigits: 1000,
		Interrupt: func() func() {
			db.Exec(t, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sink'")
			return func() {}
		},
	}
}

func newFixture(t *testing.T) suite.Fixture { return suite.Fixture{T: t, Database: postgres(t)} }

func TestPostgres(t *testing.T) { suite.JDBC(t, postgres) }

func BenchmarkPostgres(b *testing.B) {
	db := servers.Postgres(b).NewDatabase(b)
	suite.Benchmark(b, db.ConnectionProps(), connect(b, db))
}
