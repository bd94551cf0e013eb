//go:build integration

package sqlserver_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
	"github.com/millrace-cdc/millrace/test/sqlserver"
)

// Each value is read as Java would give it, and written back both as arguments and by bulk copy.
func TestColumns(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	const id = "0A0B0C0D-1A1B-2A2B-3A3B-4A4B4C4D4E4F"
	columns := []struct {
		typeName, literal string
		want              data.Value
	}{
		{"bit", "1", data.Int8(1)},
		{"tinyint", "255", data.Int16(255)},
		{"real", "0.1", data.Float32(0.1)},
		{"numeric(9)", "-999999999", data.Int32(-999999999)},
		{"decimal(9)", "7", suite.Decimal("7")},
		{"money", "-922337203685477.5807", suite.Decimal("-922337203685477.5807")},
		{"smallmoney", "0.0001", suite.Decimal("0.0001")},
		{"char(3)", "'é'", data.String("é  ")},
		{"varchar(max)", "'€'", data.String("€")},
		{"nvarchar(2)", "'😀'", data.String("😀")},
		{"varbinary(2)", "0x", data.Bytes([]byte{})},
		{"uniqueidentifier", "'" + id + "'", data.String(id)},
		{"xml", "'<a>é</a>'", data.String("<a>é</a>")},
		{"date", "'2024-02-29'", suite.At("2024-02-29T00:00:00Z")},
		{"time(3)", "'20:00:00.5'", suite.At("1970-01-01T04:00:00.5Z")},
		{"datetime", "'2024-07-01T00:00:00.997'", suite.At("2024-07-01T07:00:00.997Z")},
		{"smalldatetime", "'2024-01-01T00:01:00'", suite.At("2024-01-01T08:01:00Z")},
		{"datetime2(3)", "'2024-01-01T00:00:00.001'", suite.At("2024-01-01T08:00:00.001Z")},
		{"datetimeoffset(3)", "'2024-01-01T00:00:00.001+02:00'", suite.At("2023-12-31T22:00:00.001Z")},
		{"sql_variant", "CAST(1.50 AS decimal(3,2))", data.String("1.50")},
		{"sql_variant", "CAST('" + id + "' AS uniqueidentifier)", data.String(id)},
	}
	var definitions, literals []string
	for i, c := range columns {
		definitions, literals = append(definitions, fmt.Sprintf("c%d %s", i, c.typeName)), append(literals, "CAST("+c.literal+" AS "+c.typeName+")")
	}
	for _, table := range []string{"t", "few", "many"} {
		f.Exec("CREATE TABLE " + table + " (" + strings.Join(definitions, ", ") + ")")
	}
	f.Exec("INSERT INTO t VALUES (" + strings.Join(literals, ", ") + ")")
	zone := suite.Props{"db.timezone": "America/Los_Angeles"}
	babelfish := f.Query("SELECT CHARINDEX('Babelfish', @@VERSION)") != "0"
	read := func(table string) data.Record {
		r := f.Read(table, 1, rig.Props(zone).With(rig.Props{"numeric.mapping": "best_fit"}))[0]
		for i, c := range columns {
			if babelfish && table == "many" && c.typeName == "sql_variant" {
				continue // its cast of staged text drops the first three characters
			}
			if got := r.Value.Items()[i]; !got.Equal(c.want) || got.Kind() != c.want.Kind() {
				t.Errorf("%s in %s: got %s %s, want %s", c.typeName, table, got.Kind(), got, c.want)
			}
		}
		return r
	}
	r, task := read("t"), f.Task(zone)
	for table, copies := range map[string]int{"few": 1, "many": 50} {
		r.Topic = table
		f.Write(task, slices.Repeat([]data.Record{r}, copies)...)
		read(table)
	}
}

func TestIdentities(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	f.Exec("CREATE TABLE t (id int IDENTITY(1001, 1) PRIMARY KEY, mail varchar(20) NOT NULL UNIQUE, twice AS id * 2)")
	given, drawn := suite.Struct("id", data.TypeInt64, "mail", data.TypeString, "twice", data.TypeInt64), suite.Struct("mail", data.TypeString)
	upserts, inserts := f.Task(suite.Upserts()), f.Task()
	f.Write(upserts, suite.Record("t", given, 1, "a", 0), suite.Record("t", given, 2, "b", 0))
	f.Refuses(0, "unique", upserts, suite.Record("t", given, 3, "a", 0))
	f.Write(upserts, suite.Record("t", given, 1, "c", 0))
	f.Write(inserts, suite.Record("t", drawn, "z"), suite.Record("t", drawn, "y"))
	f.Expect("SELECT mail, CASE WHEN id < 1000 THEN twice END FROM t ORDER BY id", "c,2 b,4 z,NULL y,NULL")
}

func TestTwoPartNames(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	f.Exec("CREATE SCHEMA sales")
	row := suite.Struct("id", data.TypeInt64)
	for i, format := range []string{"sales.${topic}", f.Query("SELECT DB_NAME()") + ".${topic}"} {
		f.Write(f.Task(suite.Automatic(), suite.Props{"table.name.format": format}), suite.Record("t", row, i))
	}
	f.Expect("SELECT a.id, b.id FROM sales.t a, dbo.t b", "0,1")
	f.Faults("schema is missing", suite.Automatic(), suite.Props{"table.name.format": "nowhere.t"})
}

// Java refuses a datetime as the timestamp column, since its ticks do not equal a datetime2.
func TestDatetimeStampsResume(t *testing.T) {
	db := source(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, at datetime NOT NULL); INSERT INTO t VALUES (1, '2001-01-01T00:00:00.003')")
	config := jdbctest.Config{"mode": "timestamp+incrementing", "timestamp.column.name": "at", "poll.interval.ms": "100"}
	first := db.Start(config)
	jdbctest.Expect(t, first, 1)
	first.Stop()
	db.Exec("INSERT INTO t VALUES (2, '2001-01-01T00:00:00.003'), (3, '2001-01-01T00:00:00.007')")
	jdbctest.Expect(t, db.Start(config, slices.Collect(maps.Values(first.Stored()))...), 2, 3)
}

// Row 2 is written before row 3, and commits after the source has seen row 3.
func TestLateCommit(t *testing.T) {
	for _, c := range []struct {
		name                  string
		snapshots, serverView bool
	}{{"locks are listed", true, true}, {"snapshot reads without the list", true, false}, {"locking reads without the list", false, false}} {
		t.Run(c.name, func(t *testing.T) {
			db := sqlserver.New(t)
			exec := func(statement string) {
				_, err := db.SQL.Exec(statement)
				rig.Must(t, err)
			}
			if _, err := db.SQL.Exec("SELECT COUNT(*) FROM sys.dm_tran_locks"); db.Babelfish && (err != nil || !c.serverView) {
				t.Skip("Babelfish neither lists locks nor takes them for a read")
			}
			if c.snapshots && !db.Babelfish {
				exec("ALTER DATABASE CURRENT SET READ_COMMITTED_SNAPSHOT ON WITH ROLLBACK IMMEDIATE")
			}
			const insert = "INSERT INTO t (v) VALUES (0)"
			exec("CREATE TABLE t (id int IDENTITY PRIMARY KEY, v int); " + insert)
			props := db.Props
			if !c.serverView {
				props = db.Reader(t)
			}
			run := jdbctest.Database{T: t, Connection: props}.Start(jdbctest.Config{"poll.interval.ms": "100"})
			jdbctest.Expect(t, run, 1)

			slow, err := db.SQL.Conn(t.Context())
			rig.Must(t, err)
			defer slow.Close()
			_, err = slow.ExecContext(t.Context(), "BEGIN TRANSACTION; "+insert)
			rig.Must(t, err)
			exec(insert)
			run.Await("a wait for the transaction", func() bool { return strings.Contains(run.WaitingFor(), " transaction ") })
			time.Sleep(time.Second) // time to go wrong
			if got := jdbctest.IDs(run.Records()); len(got) != 1 {
				t.Errorf("read %v past an open transaction", got)
			}
			_, err = slow.ExecContext(t.Context(), "COMMIT")
			rig.Must(t, err)
			jdbctest.Expect(t, run, 1, 2, 3)
		})
	}
}
