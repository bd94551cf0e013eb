//go:build integration

package oracle_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/oracle"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// Each value is read as Java would give it, and written back in an array that starts and ends with NULL.
func TestColumns(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	widest := "-" + strings.Repeat("9", 34) + ".9999"
	columns := []struct {
		typeName, literal string
		want              data.Value
	}{
		{"NUMBER(9)", "-999999999", data.Int32(-999999999)},
		{"NUMBER(19)", "-9223372036854775808", suite.Decimal("-9223372036854775808")},
		{"NUMBER(38,4)", widest, suite.Decimal(widest)},
		{"NUMBER", "0.05", suite.Decimal("0.05" + strings.Repeat("0", 125))},
		{"BINARY_FLOAT", "0.1", data.Float32(0.1)},
		{"BINARY_DOUBLE", "TO_BINARY_DOUBLE('-Inf')", data.Float64(math.Inf(-1))},
		{"CHAR(3)", "'a'", data.String("a  ")},
		{"VARCHAR2(9)", "'é😀'", data.String("é😀")},
		{"NVARCHAR2(9)", "'é'", data.String("é")},
		{"RAW(2)", "HEXTORAW('00FF')", data.Bytes([]byte{0, 0xff})},
		{"DATE", "TO_DATE('2024-07-01 00:00:01', 'YYYY-MM-DD HH24:MI:SS')", suite.At("2024-07-01T07:00:01Z")},
		{"TIMESTAMP(3)", "TIMESTAMP '2024-01-01 00:00:00.001'", suite.At("2024-01-01T08:00:00.001Z")},
		{"TIMESTAMP(3) WITH TIME ZONE", "TIMESTAMP '2024-01-01 00:00:00.001 +02:00'", suite.At("2023-12-31T22:00:00.001Z")},
	}
	var definitions, literals []string
	for i, c := range columns {
		definitions, literals = append(definitions, fmt.Sprintf("c%d %s", i, c.typeName)), append(literals, c.literal)
	}
	for _, table := range []string{"t", "copied"} {
		f.Exec("CREATE TABLE " + table + " (id NUMBER(9) PRIMARY KEY, " + strings.Join(definitions, ", ") + ")")
	}
	f.Exec("INSERT INTO t (id) VALUES (1)", "INSERT INTO t VALUES (2, "+strings.Join(literals, ", ")+")", "INSERT INTO t (id) VALUES (3)")
	zone := rig.Props{"db.timezone": "America/Los_Angeles"}
	read := func(table string) []data.Record {
		records := f.Read(table, 3, zone.With(rig.Props{"numeric.mapping": "precision_only", "mode": "incrementing", "incrementing.column.name": "id"}))
		for i, c := range columns {
			if got := records[1].Value.Items()[i+1]; !got.Equal(c.want) || got.Kind() != c.want.Kind() || !records[2].Value.Items()[i+1].IsNull() {
				t.Errorf("%s in %s: got %s %s, want %s and then NULL", c.typeName, table, got.Kind(), got, c.want)
			}
		}
		return records
	}
	records := read("T")
	for _, mode := range []string{"insert", "update", "upsert"} {
		f.Write(f.Task(zone, suite.Upserts(), suite.Props{"insert.mode": mode, "table.name.format": "copied"}), records...)
	}
	read("COPIED")
}

func TestLowerCaseFindsUpperCase(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	f.Exec("CREATE TABLE parts (code CHAR(5) PRIMARY KEY, part_name VARCHAR2(9))")
	row := suite.Struct("code", data.TypeString, "part_name", data.TypeString)
	task := f.Task(suite.Upserts(), suite.Props{"pk.fields": "code", "quote.sql.identifiers": "always"})
	f.Write(task, suite.Record("parts", row, "a1", "old"), suite.Record("parts", row, "b2", ""))
	f.Write(task, suite.Record("parts", row, "a1", "new"))
	f.Expect("SELECT TRIM(code), part_name FROM parts ORDER BY code", "a1,new b2,NULL")
	f.Refuses(0, "empty", task, suite.Record("parts", row, "", suite.Secret))
}

func TestLOBs(t *testing.T) {
	f := suite.Fixture{T: t, Database: sink(t)}
	f.Exec("CREATE TABLE t (id NUMBER(9) PRIMARY KEY, body CLOB, picture BLOB)")
	row, long := suite.Struct("id", data.TypeInt64, "body", data.TypeString, "picture", data.TypeBytes), strings.Repeat("é", 50_000)
	written := []data.Record{suite.Record("t", row, 1, "short", data.Bytes([]byte{1})), suite.Record("t", row, 2, long, data.Bytes([]byte(long)))}
	f.Write(f.Task(suite.Upserts()), written...)
	f.Expect("SELECT LENGTH(body), DBMS_LOB.GETLENGTH(picture) FROM t ORDER BY id", "5,1 50000,100000")
	t.Run("read", func(t *testing.T) {
		for i, r := range (suite.Fixture{T: t, Database: f.Database}).Read("T", 2, suite.Props{"mode": "incrementing", "incrementing.column.name": "id"}) {
			if got, want := data.Array(r.Value.Items()[1:]), data.Array(written[i].Value.Items()[1:]); !got.Equal(want) {
				t.Errorf("got %.80s, want %.80s", got, want)
			}
		}
	})
}

// Row 2 is written before row 3, and commits after the source has seen row 3.
func TestLateCommit(t *testing.T) {
	db := oracle.New(t)
	const insert = "INSERT INTO t (v) VALUES (0)"
	exec := func(statement string) {
		_, err := db.SQL.Exec(statement)
		rig.Must(t, err)
	}
	exec("CREATE TABLE t (id NUMBER(9) GENERATED ALWAYS AS IDENTITY, v NUMBER(9))")
	exec(insert)
	run := jdbctest.Database{T: t, Connection: db.Props}.Start(jdbctest.Config{"table.whitelist": "T", "numeric.mapping": "best_fit", "poll.interval.ms": "100"})
	jdbctest.Expect(t, run, 1)
	slow, err := db.SQL.Begin()
	rig.Must(t, err)
	defer func() { _ = slow.Rollback() }() // it has ended, unless the test failed
	_, err = slow.Exec(insert)
	rig.Must(t, err)
	exec(insert)
	run.Await("a wait for the transaction", func() bool { return strings.Contains(run.WaitingFor(), " transaction ") })
	time.Sleep(time.Second) // time to go wrong
	if got := jdbctest.IDs(run.Records()); len(got) != 1 {
		t.Errorf("read %v past an open transaction", got)
	}
	rig.Must(t, slow.Commit())
	jdbctest.Expect(t, run, 1, 2, 3)
}
