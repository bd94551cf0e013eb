//go:build integration

// Package binlog_test runs Debezium's MySQL connector on real servers, and against the Java one.
package binlog_test

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mysql"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

var (
	servers rig.Shared
	plain   struct {
		sync.Mutex
		*rig.MySQL
	}
)

func TestMain(m *testing.M) {
	// Most of these tests wait rather than work. The command line still wins.
	_ = flag.Set("test.parallel", "6")
	defer servers.Close()
	m.Run()
}

func noGTIDs() rig.Props { return rig.Props{"gtid_mode": "OFF", "enforce_gtid_consistency": "OFF"} }

// plainServer is a shared server without GTIDs.
func plainServer(t *testing.T) *rig.MySQL {
	plain.Lock()
	defer plain.Unlock()
	if plain.MySQL == nil {
		plain.MySQL = rig.StartMySQL(servers.Outlive(t), noGTIDs())
	}
	return plain.MySQL
}

// inBothModes runs a test with GTIDs and without, each time on a shared server.
func inBothModes(t *testing.T, test func(*testing.T, *database)) {
	t.Parallel()
	t.Run("by GTIDs", func(t *testing.T) {
		t.Parallel()
		test(t, open(t))
	})
	t.Run("by position", func(t *testing.T) {
		t.Parallel()
		test(t, openOn(t, plainServer(t)))
	})
}

// database is an empty one, and a connector whose topic prefix has its name.
type database struct {
	logcapture.Database
	t      *testing.T
	server *rig.MySQL
	my     *rig.MySQLDatabase

	mu   sync.Mutex
	conn *sql.Conn
}

func open(t *testing.T) *database { return openOn(t, servers.MySQL(t)) }

func openOn(t *testing.T, server *rig.MySQL) *database {
	db := &database{t: t, server: server, my: server.NewDatabase(t)}
	db.conn = db.my.Connect(t)
	db.Database = logcapture.Database{
		Type: mysql.Type(), Namespace: db.my.Name,
		// Every connector has the same server id, which must do no harm.
		Config: rig.Props{
			"database.hostname": "127.0.0.1", "database.port": fmt.Sprint(server.Port), "database.user": rig.MySQLUser, "database.password": rig.MySQLPassword,
			"database.server.id": "77", "topic.prefix": db.my.Name, "database.include.list": db.my.Name, "include.schema.changes": "false",
			"schema.history.internal.kafka.topic": "history", "schema.history.internal.store.only.captured.databases.ddl": "true",
		},
		Exec: func(statement string) {
			db.mu.Lock()
			defer db.mu.Unlock()
			if _, err := db.conn.ExecContext(context.Background(), statement); err != nil {
				t.Errorf("%.300s: %v", statement, err)
			}
		},
	}
	return db
}

// text returns the one value of a query.
func (db *database) text(query string) string {
	db.t.Helper()
	db.mu.Lock()
	defer db.mu.Unlock()
	var value sql.NullString
	rig.Must(db.t, db.conn.QueryRowContext(context.Background(), query).Scan(&value))
	return value.String
}

func (db *database) script(name string) {
	text, err := os.ReadFile("testdata/" + name)
	rig.Must(db.t, err)
	for statement := range strings.SplitSeq(strings.TrimSpace(string(text)), ";\n") {
		db.Exec(statement)
	}
}

// start runs the connector, after an earlier run if there is one, and returns once it streams.
func (db *database) start(more rig.Props, earlier ...*plugintest.Run) *plugintest.Run {
	db.t.Helper()
	run := db.launch(more, earlier...)
	logcapture.AwaitLog(run, "Streaming from", 1)
	return run
}

func (db *database) launch(more rig.Props, earlier ...*plugintest.Run) *plugintest.Run {
	db.t.Helper()
	host := &plugintest.Host{}
	for _, run := range earlier {
		run.Stop()
		host = run.Next()
	}
	return db.Start(db.t, more, host)
}

// user makes an account with some rights, and returns the options that log in with it.
func (db *database) user(rights string) rig.Props {
	name := db.my.Name
	db.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT %s ON *.* TO %[1]s", name, rig.MySQLPassword, rights))
	return rig.Props{"database.user": name}
}

// purge drops all of the log but a new file.
func (db *database) purge() {
	db.t.Helper()
	db.Exec("FLUSH BINARY LOGS")
	var file, other string
	rig.Must(db.t, db.conn.QueryRowContext(db.t.Context(), "SHOW BINARY LOG STATUS").Scan(&file, &other, &other, &other, &other))
	// The server keeps a file that a reader is still in.
	rig.Eventually(db.t, "the purge", func() error {
		db.Exec("PURGE BINARY LOGS TO '" + file + "'")
		var first string
		if err := db.conn.QueryRowContext(db.t.Context(), "SHOW BINARY LOGS").Scan(&first, &other, &other); err != nil || first != file {
			return fmt.Errorf("the first file is %s: %w", first, err)
		}
		return nil
	})
}

func values(first, last int) string {
	var rows []string
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 0)", id))
	}
	return " VALUES " + strings.Join(rows, ", ")
}

// fixture writes changes to two tables.
type fixture struct {
	*database
	login rig.Props
	// history is the run that found the tables empty, if the changes are to come from the log.
	history *plugintest.Run
}

func (f *fixture) Source(batchSize int) plugin.Source {
	source := plugintest.NewSource(f.t, f.Type, f.Config.With(f.login).With(rig.Props{
		"max.batch.size": fmt.Sprint(batchSize), "millrace.snapshot.chunk.size": "5", "snapshot.max.threads": "1",
	}))
	if f.history == nil {
		return source
	}
	return resumed{source, f.history.Host}
}

// resumed is a source that has run before, on another host.
type resumed struct {
	plugin.Source
	earlier *plugintest.Host
}

func (s resumed) Run(ctx context.Context, task plugin.TaskConfig, host plugin.SourceHost) error {
	return s.Source.Run(ctx, task, resumedHost{host, s.earlier})
}

type resumedHost struct {
	plugin.SourceHost
	earlier *plugintest.Host
}

func (h resumedHost) Stored() plugin.Positions {
	if stored := h.SourceHost.Stored(); len(stored) > 0 {
		return stored
	}
	return h.earlier.Stored()
}

func (h resumedHost) OpenTopic(ctx context.Context, name string) (plugin.Topic, error) {
	return h.earlier.OpenTopic(ctx, name)
}

// Write interleaves two transactions, of which one has two statements.
func (f *fixture) Write(first, last int) {
	middle, other := (first+last)/2, f.my.Connect(f.t)
	_, err := other.ExecContext(f.t.Context(), "BEGIN; INSERT INTO b"+values(first, first+4)+"; INSERT INTO b"+values(first+5, middle))
	rig.Must(f.t, err)
	f.Exec("INSERT INTO a" + values(middle+1, last))
	_, err = other.ExecContext(f.t.Context(), "COMMIT")
	rig.Must(f.t, err)
}

func (*fixture) Identify(r data.Record) (change int, stream string) { return logcapture.ID(r), r.Topic }

func (f *fixture) Interrupt() (restore func()) {
	f.Exec("ALTER USER " + f.my.Name + " WITH MAX_CONNECTIONS_PER_HOUR 1")
	f.Exec("ALTER USER " + f.my.Name + " WITH MAX_USER_CONNECTIONS 1")
	for id := range strings.SplitSeq(f.text("SELECT GROUP_CONCAT(id) FROM performance_schema.processlist WHERE user = DATABASE()"), ",") {
		_, _ = f.conn.ExecContext(f.t.Context(), "KILL "+id) // it may have ended by itself
	}
	return func() { f.Exec("ALTER USER " + f.my.Name + " WITH MAX_CONNECTIONS_PER_HOUR 0 MAX_USER_CONNECTIONS 0") }
}

const neededRights = "SELECT, RELOAD, REPLICATION SLAVE, REPLICATION CLIENT"

func TestSourceSuite(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"from a snapshot", "from the log by GTIDs", "from the log by position"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture {
				server := servers.MySQL(t)
				if way == "from the log by position" {
					server = plainServer(t)
				}
				f := &fixture{database: openOn(t, server)}
				f.Fill("a", 0, true)
				f.Fill("b", 0, true)
				if f.login = f.user(neededRights); way != "from a snapshot" {
					f.history = f.start(rig.Props{"snapshot.mode": "no_data"})
					f.history.Stop()
				}
				return f
			})
		})
	}
}

func TestSnapshotsAndSignals(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]*rig.MySQL{"by GTIDs": servers.MySQL(t), "by position": plainServer(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logcapture.Suite(t, func(t *testing.T) logcapture.Database { return openOn(t, server).Database })
		})
	}
}
