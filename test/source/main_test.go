//go:build integration

// Package source_test runs the JDBC source on real PostgreSQL and MySQL servers.
package source_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/rig"
)

type config = jdbctest.Config

var (
	servers rig.Shared
	server  *rig.Postgres
)

func TestMain(m *testing.M) {
	defer servers.Close()
	time.Local = time.FixedZone("west", -8*3600) // no value may depend on the worker's zone
	m.Run()
}

// database is an empty database, which the source reads as a user who may only select.
type database struct {
	jdbctest.Database
	pg *rig.Database
}

const readerPassword = `p'\ &%w`

func newPostgres(t testing.TB) database {
	if server == nil {
		server = rig.StartPostgres(servers.Outlive(t), rig.Props{"max_prepared_transactions": "4", "max_connections": "200"})
		server.NewDatabase(t).Exec(t, "CREATE USER reader PASSWORD $$"+readerPassword+"$$")
	}
	pg := server.NewDatabase(t)
	admin := pg.Connect(t)
	db := database{pg: pg, Database: jdbctest.Database{
		T:          t,
		Connection: config{"connection.url": pg.JDBCURL(), "connection.user": "reader", "connection.password": readerPassword},
		Exec:       func(sql string) { t.Helper(); exec(t, admin, sql) },
	}}
	db.Interrupt = func() func() {
		db.Exec("ALTER USER reader CONNECTION LIMIT 0")
		db.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reader'")
		return func() { db.Exec("ALTER USER reader CONNECTION LIMIT -1") }
	}
	db.Exec("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
	return db
}

func exec(t testing.TB, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// begin opens a transaction on a connection of its own, and runs sql in it.
func (db database) begin(sql string) (run func(sql string)) {
	conn := db.pg.Connect(db.T)
	exec(db.T, conn, "BEGIN;"+sql)
	return func(sql string) { db.T.Helper(); exec(db.T, conn, sql) }
}

// emptied spares the suites the cost of a new database for each of their many cases.
func emptied(t *testing.T) func(testing.TB) jdbctest.Database {
	db := newPostgres(t)
	return func(t testing.TB) jdbctest.Database {
		db.Exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO reader")
		db.T = t
		return db.Database
	}
}

func TestAcceptance(t *testing.T) { jdbctest.Acceptance(t, emptied(t)) }

func TestBehaviour(t *testing.T) { jdbctest.Behaviour(t, emptied(t)) }
