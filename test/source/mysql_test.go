//go:build integration

package source_test

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// mysqlDatabase is an empty database, and a user of its name who may only select.
type mysqlDatabase struct {
	jdbctest.Database
	my *rig.MySQLDatabase
}

// lockSight says whether the user may also see the server's metadata locks.
type lockSight bool

func newMySQL(t testing.TB, seesLocks lockSight) mysqlDatabase {
	server := servers.MySQL(t)
	my := server.NewDatabase(t)
	db := mysqlDatabase{my: my, Database: jdbctest.Database{
		T: t, SeesOuterJoins: true,
		Connection: config{"connection.url": my.JDBCURL() + "?allowPublicKeyRetrieval=true", "connection.user": my.Name, "connection.password": readerPassword},
	}}
	db.Exec = db.session()
	admin := my.Open(t)
	my.Exec(t, fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY ?; GRANT SELECT ON %[1]s.* TO %[1]s", my.Name), readerPassword)
	if seesLocks {
		db.Exec("GRANT SELECT ON performance_schema.metadata_locks TO " + my.Name)
	}
	db.Interrupt = func() func() {
		// The test takes the user's only connection.
		db.Exec("ALTER USER " + my.Name + " WITH MAX_USER_CONNECTIONS 1")
		pool, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/", my.Name, readerPassword, my.Addr))
		rig.Must(t, err)
		rig.Eventually(t, "the user's connection", func() error {
			for _, id := range db.column("SELECT id FROM information_schema.processlist WHERE user = database()") {
				_, _ = admin.Exec(fmt.Sprint("KILL ", id)) // it may have ended
			}
			return pool.Ping()
		})
		return func() {
			db.Exec("ALTER USER " + my.Name + " WITH MAX_USER_CONNECTIONS 0")
			pool.Close()
		}
	}
	return db
}

// session opens a connection that reads standard SQL's quotes.
func (db mysqlDatabase) session() (run func(statements string)) {
	conn := db.my.Connect(db.T)
	run = func(statements string) {
		db.T.Helper()
		if _, err := conn.ExecContext(db.T.Context(), statements); err != nil {
			db.T.Fatalf("%.300s: %v", statements, err)
		}
	}
	run("SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'")
	return run
}

func (db mysqlDatabase) column(query string) (values []int64) {
	rows, err := db.my.Open(db.T).Query(query)
	rig.Must(db.T, err)
	defer rows.Close()
	for rows.Next() {
		var value sql.NullInt64
		rig.Must(db.T, rows.Scan(&value))
		values = append(values, value.Int64)
	}
	rig.Must(db.T, rows.Err())
	return values
}

var standardTimestamp = regexp.MustCompile(` timestamp\b`)

// standardMySQL takes the suites' SQL, whose timestamp is MySQL's DATETIME(6).
func standardMySQL(t testing.TB) jdbctest.Database {
	db := newMySQL(t, true)
	exec := db.Exec
	db.Exec = func(statements string) {
		t.Helper()
		exec(standardTimestamp.ReplaceAllString(statements, " datetime(6)"))
	}
	return db.Database
}

func TestMySQLAcceptance(t *testing.T) { jdbctest.Acceptance(t, standardMySQL) }

func TestMySQLBehaviour(t *testing.T) { jdbctest.Behaviour(t, standardMySQL) }

func TestMySQLDatabases(t *testing.T) {
	db, other := newMySQL(t, true), newMySQL(t, true)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	other.Exec(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7); GRANT SELECT ON t TO %s", db.my.Name))
	jdbctest.Mentions(t, db.Start(nil).AwaitFailure(), "would share a topic", "catalog.pattern")
	jdbctest.Expect(t, db.Start(config{"connection.nullDatabaseMeansCurrent": "true", "schema.pattern": "public"}), 1, 2)
	for _, options := range []config{
		{"catalog.pattern": other.my.Name}, {"table.whitelist": other.my.Name + ".t"}, {"connection.databaseTerm": "SCHEMA", "schema.pattern": other.my.Name},
	} {
		jdbctest.Expect(t, db.Start(options), 7)
	}
	own := config{"catalog.pattern": db.my.Name}
	for _, partition := range []string{`{"protocol":"1","table":"` + db.my.Name + `.t"}`, `{"table":"t"}`} {
		jdbctest.Expect(t, db.Start(own, jdbctest.Position(t, partition, `{"incrementing":1}`)), 2)
	}
}

func TestMySQLQueryIsReadAsTheServerWould(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'a'), (2, 'name')")
	jdbctest.Expect(t, db.Start(config{"topic.prefix": "q", "query": "SELECT `id` FROM t WHERE name = \"name\" # why"}), 2)
	jdbctest.Mentions(t, db.Start(config{"topic.prefix": "q", "query": "SELECT id FROM t WHERE id > ?"}).AwaitFailure(), "no parameters")
}

// The table is far larger than the socket's buffers, so the server can finish only if the source reads ahead.
func TestMySQLScanKeepsPaceWithKafka(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES ();" + strings.Repeat("INSERT INTO t SELECT NULL FROM t;", 10))
	blocked, released := make(chan struct{}), make(chan struct{})
	block := sync.OnceFunc(func() {
		close(blocked)
		select {
		case <-released:
		case <-t.Context().Done():
		}
	})
	source := db.Source(config{"topic.prefix": "q", "query": "SELECT id, REPEAT('x', 100000) AS wide FROM t"})
	run := plugintest.Start(t, source, 1, &plugintest.Host{OnEmit: func(b *plugin.Batch) {
		if len(b.Records) > 0 {
			block()
		}
	}})
	<-blocked
	db.Exec("UPDATE t SET id = -1 WHERE id = 1; DO SLEEP(1)") // writers go on
	if sending := db.column("SELECT id FROM information_schema.processlist WHERE user = database() AND command = 'Execute'"); len(sending) != 1 {
		t.Errorf("%d statements are being read", len(sending))
	}
	close(released)
	run.AwaitRecords(1 << 10)
}
