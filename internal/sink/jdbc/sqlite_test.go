package jdbc_test

import (
	"database/sql"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

func connect(t testing.TB) (suite.Props, *sql.DB) {
	path := filepath.Join(t.TempDir(), "test.db")
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate")
	if err == nil {
		err = db.Ping()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return suite.Props{"connection.url": "jdbc:sqlite:" + path + "?synchronous=OFF&foreign_keys=true&busy_timeout=100"}, db
}

func sqlite(t *testing.T) suite.Database {
	props, db := connect(t)
	return suite.Database{
		Props:         props,
		SQL:           db,
		Millis:        func(column string) string { return column + " + 0" },
		IgnoresCase:   "text COLLATE NOCASE",
		DecimalDigits: 15,
		Interrupt: func() func() {
			writer, err := db.Begin()
			if err != nil {
				t.Fatal(err)
			}
			return func() { _ = writer.Rollback() }
		},
	}
}

func TestSQLite(t *testing.T) { suite.JDBC(t, sqlite) }

func TestSQLiteChangesNoValue(t *testing.T) {
	f := suite.Fixture{T: t, Database: sqlite(t)}
	f.Exec("CREATE TABLE t (n NUMERIC, x REAL, j JSON, untyped, exact TEXT)")
	task := f.Task()
	one := func(column string, schema, value any) data.Record {
		return suite.Record("t", suite.Struct(column, schema), value)
	}
	money, long := suite.Optional(data.DecimalSpec(2)), suite.Decimal("12345678901234567.89")
	f.Refuses(0, "TEXT", task, one("n", money, long))
	f.Refuses(0, "NaN", task, one("x", data.TypeFloat64, data.Float64(math.NaN())))
	f.Refuses(0, "TEXT", task, one("j", data.TypeString, "007"))
	f.Write(task, one("n", money, suite.Decimal("9223372036854775807.00")), one("j", data.TypeString, `{"a":1}`), one("j", data.TypeString, "7"),
		one("untyped", data.TypeString, "007"), one("exact", money, long))
	f.Expect("SELECT coalesce(n, j, untyped, exact) FROM t ORDER BY rowid", `9223372036854775807 {"a":1} 7 007 12345678901234567.89`)
}

// The forms are those of the properties date_class and date_precision of Java's driver.
func TestSQLiteStoresTimesAsJavaDoes(t *testing.T) {
	f := suite.Fixture{T: t, Database: sqlite(t)}
	f.Exec("CREATE TABLE t (at NUMERIC, day NUMERIC)") // as Java's sink makes it
	row := suite.Struct("at", suite.Optional(data.TimestampSpec()), "day", suite.Optional(data.DateSpec()))
	r := suite.Record("t", row, data.Instant(1000), data.Instant(data.MillisPerDay))
	seconds := f.Task(suite.Props{"connection.date_precision": "seconds"})
	f.Write(f.Task(), r)
	f.Write(seconds, r)
	f.Write(f.Task(suite.Props{"connection.date_class": "text", "db.timezone": "-01:00"}), r)
	f.Expect("SELECT * FROM t ORDER BY rowid", "1000,86400000 1,86400 1969-12-31 23:00:01.000,1970-01-02 00:00:00.000")
	f.Refuses(0, "rounded", seconds, suite.Record("t", row, data.Instant(1001), nil))
}

func TestSQLiteTriggerTextStaysOutOfErrors(t *testing.T) {
	f := suite.Fixture{T: t, Database: sqlite(t)}
	f.Exec("CREATE TABLE t (v TEXT)", "CREATE TRIGGER refuse BEFORE INSERT ON t BEGIN SELECT RAISE(ABORT, 'not ' || NEW.v); END")
	f.Refuses(0, "trigger", f.Task(), suite.Record("t", suite.Struct("v", data.TypeString), suite.Secret))
}

// SQLite removes the write-ahead log when the last connection has really ended.
func TestSQLiteCloseLetsGoOfTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	t.Run("task", func(t *testing.T) {
		f := suite.Fixture{T: t, Database: suite.Database{Props: suite.Props{"connection.url": "jdbc:sqlite:" + path + "?journal_mode=WAL"}}}
		f.Write(f.Task(suite.Automatic()), suite.Record("t", suite.Struct("id", data.TypeInt64), 1))
		if _, err := os.Stat(path + "-wal"); err != nil {
			t.Fatal(err)
		}
	})
	if _, err := os.Stat(path + "-wal"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the log is still there: %v", err)
	}
}

func TestCheckCreatesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent.db")
	f := suite.Fixture{T: t, Database: suite.Database{Props: suite.Props{"connection.url": "jdbc:sqlite:" + path}}}
	f.Faults("does not exist")
	f.Faults("", suite.Automatic())
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the file was made: %v", err)
	}
}

func BenchmarkSQLite(b *testing.B) {
	props, db := connect(b)
	suite.Benchmark(b, props, db)
}
