package jdbc_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	. "github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest" //nolint:revive // these tests continue that package's
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// newSQLite uses the rollback journal, in which readers and writers lock each other out.
func newSQLite(t testing.TB) Database {
	path := filepath.Join(t.TempDir(), "a b.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)&_pragma=synchronous(OFF)")
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1) // so that a transaction can span calls
	t.Cleanup(func() { db.Close() })
	exec := func(statements string) {
		t.Helper()
		if _, err := db.Exec(statements); err != nil {
			t.Fatalf("%s: %v", statements, err)
		}
	}
	exec("PRAGMA user_version = 1")
	return Database{T: t, Connection: Config{"connection.url": "jdbc:sqlite:" + path + "?busy_timeout=200"}, Exec: exec,
		Interrupt: func() func() {
			exec("BEGIN EXCLUSIVE")
			return func() { exec("ROLLBACK") }
		}}
}

func TestAcceptance(t *testing.T) {
	t.Parallel()
	Acceptance(t, newSQLite)
}

func TestBehaviour(t *testing.T) {
	t.Parallel()
	Behaviour(t, newSQLite)
}

func TestSQLiteTypes(t *testing.T) {
	noon := time.Date(2020, 6, 1, 12, 0, 0, 0, time.UTC).UnixMilli()
	decimal := func(unscaled int64, scale, to int32) data.Value {
		d, _ := data.NewDecimal(unscaled, scale).Rescale(to)
		return d.Value()
	}
	for _, c := range []struct {
		declared, literal string
		want              data.Value
		refusal           string
	}{
		{"INTEGER", "-9223372036854775808", data.Int64(-1 << 63), ""},
		{"TINYINT", "300", data.Int64(300), ""},
		{"REAL", "1.7976931348623157e308", data.Float64(1.7976931348623157e308), ""},
		{"BOOLEAN", "TRUE", data.Bool(true), ""},
		{"VARCHAR(3)", "'é' || char(0) || '😀'", data.String("é\x00😀"), ""},
		{"BLOB", "x'00ff'", data.Bytes([]byte{0, 255}), ""},
		{"BLOB", "x''", data.Bytes(nil), ""},
		{"DECIMAL(10,2)", "0.1 + 0.2", decimal(30, 2, 2), ""},
		{"NUMERIC", "1.5", decimal(15, 1, 127), ""},
		{"JSON", `'{"a":1}'`, data.String(`{"a":1}`), ""},
		{"", "42", data.String("42"), ""},
		{"DATE", "'1970-01-02'", data.Instant(data.MillisPerDay), ""},
		{"DATE", "86400000 + 5 * 3600000", data.Instant(data.MillisPerDay), ""},
		{"TIME", "'23:00:00.5'", data.Instant(4*3_600_000 + 500), ""},
		{"DATETIME", "'2020-06-01 08:00:00'", data.Instant(noon), ""},
		{"DATETIME", "'2020-06-01T14:00:00.0019+02:00'", data.Instant(noon + 1), ""},
		{"TIMESTAMP", fmt.Sprint(noon), data.Instant(noon), ""},
		{"TIMESTAMP", "julianday('2020-06-01 12:00:01')", data.Instant(noon + 1000), ""},
		{"INTEGER", "'secret'", data.Value{}, "another type"},
		{"INTEGER", "1.5", data.Value{}, "another type"},
		{"DECIMAL(10,2)", "1.005", data.Value{}, "more digits"},
		{"TEXT", "x'ff'", data.Value{}, "not UTF-8"},
		{"DATE", "'2020-06-01 08:00:00'", data.Value{}, "a time of day"},
		{"TIMESTAMP", "'secret'", data.Value{}, "ISO 8601"},
	} {
		t.Run(c.declared+" "+c.literal, func(t *testing.T) {
			db := newSQLite(t)
			db.Exec(fmt.Sprintf("CREATE TABLE t (id INTEGER PRIMARY KEY, v %s); INSERT INTO t VALUES (1, NULL), (2, %s)", c.declared, c.literal))
			run := db.Start(Config{"db.timezone": "America/New_York", "incrementing.column.name": ""})
			if c.refusal != "" {
				err := run.AwaitFailure()
				if Mentions(t, err, "table t", `column "v"`, c.refusal); strings.Contains(err.Error(), "secret") {
					t.Errorf("the value is in %v", err)
				}
				return
			}
			for i, want := range []data.Value{{}, c.want} {
				r := run.AwaitRecords(2)[i]
				if err := r.ValueSchema.Validate(r.Value); err != nil || !r.Value.Items()[1].Equal(want) {
					t.Errorf("got %v (%v), want %v", r.Value, err, want)
				}
			}
		})
	}
}

func TestSQLiteOrdersStampsOfAnyForm(t *testing.T) {
	db := newSQLite(t)
	db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME NOT NULL); INSERT INTO t VALUES
		(3, unixepoch('2020-01-01 00:00:03')), (1, '2020-01-01T00:00:01Z'), (4, julianday('2020-01-01 00:00:04')), (2, '2020-01-01 00:00:02')`)
	run := db.Start(Config{"mode": "timestamp", "timestamp.column.name": "at", "connection.date_precision": "seconds"})
	Expect(t, run, 1, 2, 3, 4)
	db.Exec("INSERT INTO t VALUES (5, 'yesterday')")
	Mentions(t, run.AwaitFailure(), "timestamp column holds text")
}

func TestSQLiteWaitsForTheWriterOfAnEqualStamp(t *testing.T) {
	db := newSQLite(t)
	db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, at DATETIME NOT NULL); INSERT INTO t VALUES (1, '2020-01-01 00:00:00');
		BEGIN; INSERT INTO t VALUES (2, '2020-01-01 00:00:00')`)
	run := db.Start(Config{"mode": "timestamp", "timestamp.column.name": "at"})
	run.Await("the barrier", func() bool { return strings.Contains(run.WaitingFor(), "write lock") })
	db.Exec("COMMIT")
	if Expect(t, run, 1, 2); run.WaitingFor() != "" {
		t.Errorf("still waiting for %s", run.WaitingFor())
	}
}

func TestSQLiteWritersGoOnWhileEmitBlocks(t *testing.T) {
	db := newSQLite(t)
	db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
	blocked, written := make(chan struct{}), make(chan struct{})
	block := sync.OnceFunc(func() {
		close(blocked)
		select {
		case <-written:
		case <-t.Context().Done():
		}
	})
	source := db.Source(Config{"batch.max.rows": "1", "connection.mode": "ro"})
	run := plugintest.Start(t, source, 1, &plugintest.Host{OnEmit: func(*plugin.Batch) { block() }})
	<-blocked
	db.Exec("INSERT INTO t VALUES (4)")
	close(written)
	Expect(t, run, 1, 2, 3, 4)
}

func TestMissingFileIsAnOutageAndIsNotCreated(t *testing.T) {
	dir := t.TempDir()
	db := Database{T: t, Connection: Config{"connection.url": "jdbc:sqlite:" + filepath.Join(dir, "none.db")}}
	_, err := db.Source(nil).Check(t.Context())
	if files, _ := filepath.Glob(filepath.Join(dir, "*")); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage || len(files) > 0 {
		t.Errorf("got %v and files %v", err, files)
	}
}
