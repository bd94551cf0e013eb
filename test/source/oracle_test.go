//go:build integration

package source_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// askDriver returns the lines of JdbcOracle, by their first word.
func askDriver(t *testing.T, args ...string) map[string][][]string {
	lines := map[string][][]string{}
	for line := range strings.Lines(string(rig.Output(t, rig.JVM{Jars: "jdbc-drivers"}.Command(t, "JdbcOracle", args...), nil))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		lines[fields[0]] = append(lines[fields[0]], fields[1:])
	}
	return lines
}

// javaSchema is what Java's connector makes of a driver's report. It drops the types that are missing here, which we give as text.
func javaSchema(column []string) string {
	jdbcType, precision, scale := column[1], column[3], column[4]
	bits, _ := strconv.Atoi(precision)
	switch {
	case jdbcType == "BIT" && bits > 8:
		return "BYTES"
	case jdbcType == "BIT" && bits > 1:
		return "INT8"
	case jdbcType == "NUMERIC" || jdbcType == "DECIMAL":
		if precision == "0" {
			scale = "127"
		}
		return fmt.Sprintf("Decimal{scale %s}{connect.decimal.precision %s}", scale, precision)
	}
	if schema, mapped := map[string]string{
		"BIT": "BOOLEAN", "BOOLEAN": "BOOLEAN", "TINYINT": "INT8", "SMALLINT": "INT16", "INTEGER": "INT32", "BIGINT": "INT64", "REAL": "FLOAT32",
		"FLOAT": "FLOAT64", "DOUBLE": "FLOAT64", "BINARY": "BYTES", "VARBINARY": "BYTES", "LONGVARBINARY": "BYTES",
		"BLOB": "BYTES", "DATE": "Date", "TIME": "Time", "TIMESTAMP": "Timestamp",
	}[jdbcType]; mapped {
		return schema
	}
	return "STRING"
}

func spell(s *data.Schema) string {
	if s.Name() == "" {
		return s.Type().String()
	}
	text := strings.TrimPrefix(s.Name(), "org.apache.kafka.connect.data.")
	for _, p := range s.Parameters() {
		text += fmt.Sprint(p)
	}
	return text
}

// compareColumns checks every field against the driver, but for the documented differences.
func compareColumns(t *testing.T, schema *data.Schema, columns [][]string, java func(column []string) string, differences map[string]string) {
	if len(columns) != len(schema.Fields()) {
		t.Fatalf("the driver reports %d columns of %d", len(columns), len(schema.Fields()))
	}
	for i, f := range schema.Fields() {
		col := columns[i]
		want := java(col)
		if ours, differs := differences[f.Name]; differs {
			if ours == want {
				t.Errorf("%s does not differ from Java", f.Name)
			}
			want = ours
		}
		if f.Name != col[0] || spell(f.Schema) != want || strconv.FormatBool(f.Schema.Optional()) != col[5] {
			t.Errorf("%s: got %s, optional %v; want %s for %v", f.Name, spell(f.Schema), f.Schema.Optional(), want, col)
		}
	}
}

// columnsOf declares a column of each type, named after it.
func columnsOf(types ...string) string {
	for i, typ := range types {
		types[i] = fmt.Sprintf("%q %s", strings.ReplaceAll(typ, `"`, "'"), typ)
	}
	return strings.Join(types, ", ")
}

func TestAgainstPgjdbc(t *testing.T) {
	db := newPostgres(t)
	db.Exec(`CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cents AS numeric(9,2) NOT NULL DEFAULT 1; CREATE TABLE t (id serial, ` + columnsOf(
		"date", "time", "timetz", "timestamp", "timestamptz", "timestamp(0)", "bool", "bit(1)", "bit(2)", "bit(8)", "bit(9)", "varbit", "int2", "int4", "int8",
		"bigserial", "oid", "real", "float8", "money", "numeric", "numeric(5)", "decimal(10,2)", "numeric(3,7)", "cents", "text", "varchar(9)", "char(2)", `"char"`,
		"name", "bytea", "json", "jsonb", "uuid", "xml", "mood", "int[]", "interval", "inet", "point", "tsvector", "int4range") + `)`)
	for _, stamp := range []string{"2021-06-01 12:00:00.123456", "2021-11-07 01:30", "2021-03-14 02:30", "2021-10-31 02:30", "1969-12-31 23:59:59.9995", "9999-12-31 00:00"} {
		db.Exec(fmt.Sprintf("INSERT INTO t VALUES (DEFAULT, '%[1]s', '%[1]s', '%[1]s-03', '%[1]s', '%[1]s+09')", stamp))
	}
	for _, old := range []string{"1582-10-15", "1582-10-04", "1500-03-01", "0001-01-01", "0005-02-29 BC"} {
		db.Exec(fmt.Sprintf(`INSERT INTO t (date, timestamptz) VALUES ('%[1]s', '%[1]s')`, old))
	}
	db.Exec("INSERT INTO t (timestamp, timestamptz) VALUES ('infinity', '-infinity')")

	zones := []string{"UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata"}
	java := askDriver(t, append([]string{db.pg.JDBCURL(), rig.PostgresUser, rig.PostgresPassword, "t"}, zones...)...)
	records := map[string][]data.Record{}
	for _, zone := range zones {
		run := db.Start(config{"db.timezone": zone})
		records[zone] = run.AwaitRecords(12)
		if members := run.Batches()[0].Positions[0].Partition.Items(); members[0].Text() != java["partition"][0][0] || members[3].Text() != "public.t" {
			t.Errorf("the partition is %v, and Java's order %v", members, java["partition"])
		}
	}
	compareColumns(t, records["UTC"][0].ValueSchema, java["column"], javaSchema, nil)
	compareTimes(t, records, java["time"], len(zones)*(6*5+5*2+2))
}

// compareTimes checks the records that were read in each zone against the driver's times.
func compareTimes(t *testing.T, records map[string][]data.Record, times [][]string, atLeast int) {
	if len(times) < atLeast {
		t.Fatalf("the driver gave %d times", len(times))
	}
	schema := records["UTC"][0].ValueSchema
	for _, line := range times {
		column, zone := line[0], line[1]
		row, _ := strconv.Atoi(line[2])
		want, _ := strconv.ParseInt(line[3], 10, 64)
		if schema.Fields()[schema.FieldIndex(column)].Schema.Logical() == data.LogicalTime { // Java's converters fail on a time outside the day
			want = (want + data.MillisPerDay) % data.MillisPerDay
		}
		if got := records[zone][row].Value.Items()[schema.FieldIndex(column)].Int(); got != want {
			t.Errorf("%s of row %d in %s: got %d, want %d", column, row, zone, got, want)
		}
	}
}

func TestAgainstSQLiteJDBC(t *testing.T) {
	path := filepath.Join(t.TempDir(), "types.db")
	file, err := sql.Open("sqlite", path)
	rig.Must(t, err)
	defer file.Close()
	_, err = file.Exec("CREATE TABLE t (id INTEGER NOT NULL PRIMARY KEY, " + columnsOf(
		"BIGINT", "SMALLINT", "BOOLEAN", "REAL", "DOUBLE", "FLOAT", "DECIMAL(10,2)", "NUMERIC(10,2)", "TEXT", "VARCHAR(9)", "BLOB", "DATE", "TIME", "DATETIME", "TIMESTAMP") +
		`); INSERT INTO t VALUES (1, 1, 1, 1, 1.5, 1.5, 1.5, 1.5, 1.5, 'a', 'a', x'00', 0, 0, 0, 0)`)
	rig.Must(t, err)
	db := jdbctest.Database{T: t, Connection: config{"connection.url": "jdbc:sqlite:" + path}}
	compareColumns(t, db.Start(nil).AwaitRecords(1)[0].ValueSchema, askDriver(t, "jdbc:sqlite:"+path, "", "", "t")["column"], javaSchema, map[string]string{
		"id": "INT64", "SMALLINT": "INT64", "REAL": "FLOAT64", "TIME": "Time", "DATETIME": "Timestamp",
	})
}
