//go:build integration

package source_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// javaMySQLSchema is javaSchema without the rules of Java's PostgreSQL dialect, and with that for unsigned integers.
func javaMySQLSchema(column []string) string {
	if wider := map[string]string{"TINYINT": "INT16", "SMALLINT": "INT32", "INTEGER": "INT64"}[column[1]]; wider != "" && column[6] == "false" {
		return wider
	}
	if column[1] == "BIT" {
		return "INT8"
	}
	return javaSchema(column)
}

func TestAgainstMySQLDrivers(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec("CREATE TABLE typed (id serial, " + columnsOf(
		"date", "time(3)", "datetime(6)", "year", "timestamp(6) NULL", "boolean", "tinyint(1) unsigned", "bit(1)", "bit(8)", "bit(64)", "tinyint", "tinyint unsigned",
		"smallint", "smallint unsigned", "mediumint", "mediumint unsigned", "int", "int unsigned", "int(4) zerofill", "bigint", "bigint unsigned", "float", "float(7,2)",
		"double", "decimal(65,30)", "decimal(5)", "numeric(10,2) unsigned", "decimal(3,3)", "char(2)", "varchar(9)", "varchar(9) binary", "tinytext", "text", "longtext",
		"enum('a')", "set('a')", "json", "binary(2)", "varbinary(9)", "tinyblob", "blob", "longblob", "geometry", "point") + ")")
	stamps := []string{"2021-06-01 12:00:00.123456", "2021-11-07 01:30", "2021-03-14 02:30", "2021-10-31 02:30", "1969-12-31 23:59:59.998", "9999-12-31 00:00",
		"1582-10-15 00:00", "1582-10-04 00:00", "1000-01-01 00:00"}
	for _, stamp := range stamps {
		db.Exec(fmt.Sprintf(`INSERT INTO typed ("date", "time(3)", "datetime(6)", "year") VALUES ('%s', '%s', '%s', 1901)`, stamp[:10], stamp[11:], stamp))
	}
	db.Exec(`UPDATE typed SET "datetime(6)" = NULL WHERE "date" < '1900-01-01'`) // Java knows no zone's local mean time
	zones := []string{"UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata"}
	for _, c := range []struct {
		subprotocol, properties string
		zones                   []string
	}{
		{"mysql", "", zones},
		{"mysql", "&yearIsDateType=false&transformedBitIsBoolean=true", zones[:1]},
		{"mariadb", "", zones[:1]},
	} {
		t.Run(c.subprotocol+c.properties, func(t *testing.T) {
			url := strings.Replace(db.Connection["connection.url"], "mysql", c.subprotocol, 1) + c.properties
			java := askDriver(t, append([]string{url, rig.MySQLUser, rig.MySQLPassword, "typed"}, c.zones...)...)
			if !slices.ContainsFunc(java["table"], func(names []string) bool { return slices.Equal(names, []string{db.my.Name, "null"}) }) {
				t.Errorf("the driver names the table %v", java["table"])
			}
			records := map[string][]data.Record{}
			for _, zone := range c.zones {
				records[zone] = db.Start(config{"connection.url": url, "db.timezone": zone}).AwaitRecords(len(stamps))
			}
			compareColumns(t, records["UTC"][0].ValueSchema, java["column"], javaMySQLSchema, nil)
			compareTimes(t, records, java["time"], len(c.zones)*len(stamps)*2)
		})
	}
}

func TestMySQLValues(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec("SET sql_mode = ''")
	toNull, rounded := config{"connection.zeroDateTimeBehavior": "convertToNull"}, config{"connection.zeroDateTimeBehavior": "ROUND", "date.calendar.system": "PROLEPTIC_GREGORIAN"}
	for i, c := range []struct {
		typ, literal string
		config       config
		want         data.Value
		refusal      string
	}{
		{"float", "1.2345678", nil, data.Float32(1.2345678), ""},
		{"mediumint", "-8388608", nil, data.Int32(-8388608), ""},
		{"decimal(6,2) zerofill", "1.5", nil, decimal("1.5", 2), ""},
		{"numeric(9)", "7", config{"numeric.mapping": "best_fit"}, decimal("7", 0), ""},
		{"bigint unsigned", "9223372036854775807", nil, data.Int64(math.MaxInt64), ""},
		{"bigint unsigned", "9223372036854775808", nil, data.Value{}, "out of range"},
		{"bit(16)", "255", nil, data.Int8(-1), ""},
		{"bit(16)", "256", nil, data.Value{}, "out of range"},
		{"boolean", "2", config{"connection.transformedBitIsBoolean": "true"}, data.Value{}, "out of range"},
		{"varchar(9) CHARACTER SET sjis", "'表示'", nil, data.String("表示"), ""},
		{"longblob", "REPEAT('x', 17000000)", nil, data.Bytes([]byte(strings.Repeat("x", 17_000_000))), ""}, // more than one packet
		{"time", "'24:00'", nil, data.Instant(data.MillisPerDay), ""},
		{"time", "'24:00:01'", nil, data.Value{}, "above 24 hours"},
		{"time", "'-00:00:01'", nil, data.Value{}, "below zero"},
		{"timestamp(6) NULL", "'1970-01-01 00:00:01.000001'", config{"timestamp.granularity": "micros_long", "db.timezone": "+05:30"}, data.Int64(1_000_001), ""},
		{"date", "0", nil, data.Value{}, "zeroDateTimeBehavior"},
		{"year", "0", nil, data.Value{}, "zeroDateTimeBehavior"},
		{"date", "'2020-00-00'", toNull, data.Value{}, "a day that the calendar lacks"},
		{"timestamp NULL", "0", toNull, data.Value{}, ""},
		{"datetime NOT NULL", "0", toNull, data.Value{}, "NOT NULL"},
		{"datetime", "0", rounded, data.Instant(-62135596800000), ""},
	} {
		table := "t" + strconv.Itoa(i)
		db.Exec(fmt.Sprintf("CREATE TABLE %[1]s (id serial, v %s); INSERT INTO %[1]s VALUES (1, %[3]s)", table, c.typ, c.literal))
		run := db.Start(rig.Props(c.config).With(config{"table.whitelist": table}))
		if c.refusal != "" {
			jdbctest.Mentions(t, run.AwaitFailure(), table, `column "v"`, c.refusal)
		} else if r := run.AwaitRecords(1)[0]; r.ValueSchema.Validate(r.Value) != nil || !r.Value.Items()[1].Equal(c.want) {
			t.Errorf("%s %s: got %.80v, want %.80v", c.typ, c.literal, r.Value.Items()[1], c.want)
		}
		run.Stop()
	}
}

func TestMySQLResumesAfterAZeroStamp(t *testing.T) {
	db := newMySQL(t, true)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, at timestamp NOT NULL); INSERT INTO t VALUES (1, 0), (2, 0), (3, '1970-01-01 00:00:01')")
	options := config{
		"mode": "timestamp+incrementing", "timestamp.column.name": "at", "batch.max.rows": "1",
		"connection.zeroDateTimeBehavior": "ROUND", "connection.sessionVariables": "time_zone='+09:00'",
	}
	whole := db.Start(options)
	jdbctest.Expect(t, whole, 1, 2, 3)
	jdbctest.Expect(t, db.Start(options, jdbctest.FirstRows(whole).Positions...), 2, 3)
}
