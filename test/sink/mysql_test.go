//go:build integration

package sink

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"testing"

	client "github.com/go-sql-driver/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// preparing makes every query a prepared one. Otherwise the server sends only six digits of a FLOAT.
type preparing struct{ driver.Connector }

func (p preparing) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return struct {
		driver.Conn
		driver.ExecerContext
	}{conn, conn.(driver.ExecerContext)}, nil
}

// mysql gives the sink a user of its own, who has all rights in the database and none outside.
func mysql(t *testing.T) suite.Database {
	db := servers.MySQL(t).NewDatabase(t)
	db.Exec(t, fmt.Sprintf("CREATE USER %[1]s; GRANT ALL ON %[1]s.* TO %[1]s", db.Name))
	connector, err := client.MySQLDriver{}.OpenConnector(db.DSN() + "&sql_mode='ANSI_QUOTES,PIPES_AS_CONCAT,STRICT_ALL_TABLES'")
	rig.Must(t, err)
	pool := sql.OpenDB(preparing{connector})
	t.Cleanup(func() { pool.Close() })
	return suite.Database{
		Props: rig.Props{"connection.url": db.JDBCURL(), "connection.user": db.Name},
		SQL:   pool,
		Millis: func(column string) string {
			// Only the text of a time of day has a colon so early.
			return fmt.Sprintf("CAST(IF(LOCATE(':', %[1]s) = 3, TIME_TO_SEC(%[1]s) DIV 1 * 1000 + MICROSECOND(%[1]s) DIV 1000, "+
				"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', %[1]s) DIV 1000) AS SIGNED)", column)
		},
		Text:        func(column string) string { return "CAST(" + column + " AS char)" },
		IgnoresCase: "varchar(20)", DecimalDigits: 65,
		NoInfinity: true, NoBooleans: true, NoAstralNames: true, CaseSensitiveTables: true,
		Interrupt: func() func() {
			rig.Eventually(t, "the sinks' connections to end", func() error {
				var id int
				if pool.QueryRow("SELECT id FROM information_schema.processlist WHERE user = database()").Scan(&id) != nil {
					return nil
				}
				_, _ = pool.Exec(fmt.Sprint("KILL ", id)) // it may have ended
				return fmt.Errorf("connection %d is open", id)
			})
			return func() {}
		},
	}
}

func newMySQLFixture(t *testing.T) suite.Fixture { return suite.Fixture{T: t, Database: mysql(t)} }

func TestMySQL(t *testing.T) { suite.JDBC(t, mysql) }

// The server would take most of the refused values without an error, and store others.
func TestMySQLColumns(t *testing.T) {
	f := newMySQLFixture(t)
	text, number, float := data.String, data.Int64, data.Float64
	stamp := suite.At("2021-11-07T08:30:00.25Z")
	task := f.Task(suite.Props{"connection.sessionVariables": "sql_mode='',time_zone='+09:00'", "db.timezone": "America/Los_Angeles"})
	for i, c := range []struct {
		column string
		value  data.Value
		// stored is the column's text, unless the value is refused with those words.
		stored, refusal string
	}{
		{"tinyint unsigned", number(255), "255", ""},
		{"tinyint unsigned", number(-1), "", "range"},
		{"mediumint", number(1 << 23), "", "range"},
		{"bigint unsigned", suite.Decimal("18446744073709551615"), "18446744073709551615", ""},
		{"bigint unsigned", suite.Decimal("18446744073709551616"), "", "range"},
		{"int AUTO_INCREMENT KEY", number(0), "0", ""},
		{"bit(16)", number(0x4142), "AB", ""},
		{"bit(3)", number(8), "", "range"},
		{"decimal(5,2)", suite.Decimal("1.005"), "", "rounded"},
		{"decimal(5,2)", suite.Decimal("1.5" + strings.Repeat("0", 126)), "1.50", ""},
		{"decimal(5,2) unsigned", number(-1), "", "range"},
		{"float", float(0.123456789), "", "rounded"},
		{"double(7,2)", float(1.005), "", "rounded"},
		{"double", float(math.NaN()), "", "NaN"},
		{"varchar(3)", text("abc "), "", "longer"},
		{"tinytext", text(strings.Repeat("é", 127) + "  "), "", "longer"},
		{"char(3)", text("abc "), "abc", ""},
		{"varchar(9) CHARACTER SET latin1", text(suite.Secret + "😀"), "", "column"},
		{"varchar(9)", text("\xff"), "", "UTF-8"},
		{"varchar(40)", text(`\'; DO 1; -- \`), `\'; DO 1; -- \`, ""},
		{"varbinary(2)", data.Bytes([]byte(suite.Secret)), "", "too long"},
		{"enum('a', 'b')", text("2"), "", "lists"},
		{"enum('a', 'b')", text(suite.Secret), "", "column"},
		{"json", text(`{"` + suite.Secret), "", "table"},
		{"year", number(69), "", "range"},
		{"year", text("2155"), "2155", ""},
		{"date", text("2021-02-29"), "", "ISO 8601"},
		{"date", stamp, "", "time of day"},
		{"datetime", stamp, "", "rounded"},
		{"datetime(2)", stamp, "2021-11-07 01:30:00.25", ""},
		{"timestamp(2) NULL", stamp, "2021-11-07 08:30:00.25", ""},
		{"timestamp NULL", suite.At("1969-12-31T23:59:59Z"), "", "range"},
		{"timestamp NULL", suite.At("2040-01-01T00:00:00Z"), "", "column"},
		{"timestamp NOT NULL DEFAULT now()", data.Value{}, "", "null"},
		{"time(1)", text("-838:59:58.5"), "-838:59:58.5", ""},
		{"time", text("12:00:00.5"), "", "rounded"},
		{"time", text("839:00:00"), "", "column"},
	} {
		table := fmt.Sprint("t", i)
		f.Exec(fmt.Sprintf("CREATE TABLE %s (v %s)", table, c.column))
		record := suite.Record(table, suite.Struct("v", schemaFor(c.value)), c.value)
		t.Run(c.column, func(t *testing.T) {
			if f := (suite.Fixture{T: t, Database: f.Database}); c.refusal != "" {
				f.Refuses(0, c.refusal, task, record)
			} else {
				f.Write(task, record)
				f.Expect("SELECT v FROM "+table, c.stored)
			}
		})
	}
}

func schemaFor(v data.Value) *data.Schema {
	switch v.Kind() {
	case data.KindDecimal:
		return suite.Optional(data.DecimalSpec(v.Decimal().Scale()))
	case data.KindInstant, data.KindNull:
		return suite.Optional(data.TimestampSpec())
	default:
		return data.SchemaOf(map[data.Kind]data.Type{
			data.KindInt64: data.TypeInt64, data.KindFloat64: data.TypeFloat64, data.KindString: data.TypeString, data.KindBytes: data.TypeBytes,
		}[v.Kind()])
	}
}

func TestMySQLTables(t *testing.T) {
	f := newMySQLFixture(t)
	row := suite.Struct("id", data.TypeString, "v", data.TypeString)
	task := f.Task(suite.Automatic(), suite.Upserts())

	f.Write(task, suite.Record("made", row, "a", "1"), suite.Record("made", row, "A", "2"), suite.Record("made", row, "a ", "3"))
	f.Expect("SELECT v FROM made ORDER BY v", "1 2 3")

	f.Exec("CREATE TABLE old (id varchar(9) PRIMARY KEY, v text) ENGINE=MyISAM")
	f.Fails(plugin.ClassFatal, "ENGINE=InnoDB", task, suite.Record("old", row, "a", "1"))

	f.Exec("CREATE TABLE watched (id varchar(9) PRIMARY KEY, v text)", `CREATE TRIGGER w BEFORE INSERT ON watched FOR EACH ROW
		IF NEW.id = 'b' THEN SIGNAL SQLSTATE '40001' SET MESSAGE_TEXT = '`+suite.Secret+`'; END IF`)
	f.Refuses(1, "a trigger", task, suite.Record("watched", row, "a", "1"), suite.Record("watched", row, "b", "1"))

	f.Exec("CREATE TABLE prefixed (id varchar(9) PRIMARY KEY, v text, UNIQUE (v(2)))", "INSERT INTO prefixed VALUES ('a', 'same1')")
	f.Refuses(0, "another key", task, suite.Record("prefixed", row, "b", "same2"))
	f.Expect("SELECT * FROM prefixed", "a,same1")

	large := strings.Repeat("x", 20<<20) // more than one packet of the protocol
	f.Refuses(1, "max_allowed_packet", task, suite.Record("made", row, "b", "1"), suite.Record("made", row, "c", strings.Repeat(large, 4)))
	f.Write(task, suite.Record("made", row, "b", "1"), suite.Record("made", row, "c", large), suite.Record("made", row, "d", "1"))
	f.Expect("SELECT length(v) FROM made WHERE id > 'az' ORDER BY id", fmt.Sprint("1 ", len(large), " 1"))
}

func TestMySQLJSONKeepsItsNumbers(t *testing.T) {
	if servers.MySQL(t).MariaDB {
		t.Skip("MariaDB keeps JSON as text")
	}
	f := newMySQLFixture(t)
	f.Exec("CREATE TABLE t (v json)")
	row := suite.Struct("v", data.TypeString)
	f.Write(f.Task(), suite.Record("t", row, `[18446744073709551615, 0.30000000000000004, "1.00000000000000000001"]`))
	f.Refuses(0, "would round", f.Task(), suite.Record("t", row, `{"a": [1.00000000000000000001]}`))
}

func TestMySQLRights(t *testing.T) {
	f := newMySQLFixture(t)
	user := f.Props["connection.user"]
	f.Exec("CREATE TABLE t (id bigint PRIMARY KEY, v bigint)", "REVOKE ALL ON * FROM "+user, "GRANT INSERT ON t TO "+user)
	topic := suite.Props{"topics": "t"}
	f.Faults("", topic)
	f.Faults("DELETE", topic, suite.Replica())
	f.Faults("grant CREATE", suite.Props{"topics": "absent"}, suite.Automatic())
	f.Write(f.Task(), suite.Record("t", suite.Struct("id", data.TypeInt64), 1))

	f.Exec("GRANT SELECT, UPDATE, DELETE ON t TO "+user, "GRANT CREATE ON * TO "+user)
	f.Faults("", topic, suite.Replica())
	f.Faults("", suite.Props{"topics": "absent"}, suite.Automatic())
	f.Expect("SHOW TABLES", "t")
}
