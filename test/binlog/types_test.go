//go:build integration

package binlog_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mysql/column"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

// bothWays returns the records that the stream makes of some inserts into table a, and those that a snapshot then makes.
func (db *database) bothWays(config rig.Props, insert func()) (streamed, copied []data.Record) {
	db.t.Helper()
	run := db.start(config)
	insert()
	rows := int(number(db.text("SELECT COUNT(*) FROM a")))
	streamed = run.AwaitRecords(rows)
	run.Stop()
	return streamed, db.Start(db.t, config.With(rig.Props{"snapshot.mode": "initial_only", "snapshot.locking.mode": "none"}), &plugintest.Host{}).AwaitRecords(rows)
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

func agree(t *testing.T, streamed, copied []data.Record) {
	t.Helper()
	for i, r := range streamed {
		for _, field := range r.ValueSchema.Item(0).Fields() {
			a, b := logcapture.Field(r, "after."+field.Name), logcapture.Field(copied[i], "after."+field.Name)
			if !a.Equal(b) && (field.Schema.Name() != "io.debezium.data.Json" || !sameJSON(a.Text(), b.Text())) || field.Schema.Validate(a) != nil {
				t.Fatalf("row %d, column %s: the stream has %.300v and the snapshot %.300v", i, field.Name, a, b)
			}
		}
	}
}

func TestSnapshotAndStreamAgree(t *testing.T) {
	t.Parallel()
	for i, config := range []rig.Props{
		{}, {"time.precision.mode": "connect", "decimal.handling.mode": "double", "binary.handling.mode": "base64-url-safe"},
		{"time.precision.mode": "isostring", "decimal.handling.mode": "string", "bigint.unsigned.handling.mode": "precise"},
		{"time.precision.mode": "microseconds"}, {"time.precision.mode": "nanoseconds"}, {"time.precision.mode": "structured"},
	} {
		t.Run(fmt.Sprint(config), func(t *testing.T) {
			t.Parallel()
			db, r, columns := open(t), rand.New(rand.NewPCG(8, uint64(i))), everyType()
			db.Exec(createTable("a", columns))
			streamed, copied := db.bothWays(config, func() {
				for id := range 60 {
					db.Exec(fmt.Sprintf("SET binlog_transaction_compression = %d; INSERT INTO a SET id = %d, %s", id%2, id, assignments(r, columns)))
				}
			})
			agree(t, streamed, copied)
		})
	}
}

// These are where Debezium loses or changes a value, in the snapshot or in the stream.
func TestValuesAreTrue(t *testing.T) {
	t.Parallel()
	cases := []struct {
		sqlType, written string
		want             data.Value
	}{
		{"FLOAT", "1.2345678", data.Float32(1.2345678)},
		{"FLOAT4", "0.5", data.Float64(0.5)},
		{"REAL", "0.1234567890123", data.Float64(0.1234567890123)},
		{"YEAR", "0", data.Int32(0)},
		{"BOOLEAN", "2", data.Bool(true)},
		{"CHAR(2) ASCII", "'é'", data.String("é")},
		{"VARCHAR(2) CHARACTER SET binary", "0xFF00", data.Bytes([]byte{255, 0})},
		{"TEXT CHARSET latin1", "0x81", data.String("\u0081")},
		{`ENUM('a\\b', 'two ')`, "1", data.String(`a\b`)},
		{"TIMESTAMP(3) NULL", "'2020-01-01 00:00:00.5'", data.String("2020-01-01T00:00:00.500Z")},
		{"DATE", "'1582-10-10'", data.Int32(-141432)},
		{"TIME(1)", "'-00:00:00.1'", data.Int64(-100_000)},
		{"TIME(4)", "'-838:59:58.0001'", data.Int64(-3020398000100)},
		{"LONGBLOB", "REPEAT('x', 17 << 20)", data.Bytes([]byte(strings.Repeat("x", 17<<20)))},
		{"JSON", "JSON_OBJECT('large', JSON_ARRAY(REPEAT('x', 70000), 70000, -70000))", data.String(`{"large":["` + strings.Repeat("x", 70000) + `",70000,-70000]}`)},
	}
	db := openOn(t, rig.StartMySQL(t, nil)) // other tests need not read the large row
	var definitions, written []string
	for i, c := range cases {
		definitions, written = append(definitions, fmt.Sprintf("c%d %s", i, c.sqlType)), append(written, c.written)
	}
	first := db.start(nil)
	db.Exec("SET sql_mode = ''; CREATE TABLE a (" + strings.Join(definitions, ", ") + "); INSERT INTO a VALUES (" + strings.Join(written, ", ") + ")")
	streamed := first.AwaitRecords(1)
	for i, c := range cases {
		if got := logcapture.Field(streamed[0], fmt.Sprintf("after.c%d", i)); !got.Equal(c.want) {
			t.Errorf("%s is %.100v, want %.100v", c.sqlType, got, c.want)
		}
	}
	second := db.start(rig.Props{"snapshot.mode": "always"}, first)
	agree(t, streamed, second.AwaitRecords(1))

	db.Exec("CREATE TABLE b (id BIGINT UNSIGNED); INSERT INTO b VALUES (18446744073709551615)")
	logcapture.Contains(t, second.AwaitFailure(), "column id", "bigint.unsigned.handling.mode")
	logcapture.Expect(t, db.start(rig.Props{"bigint.unsigned.handling.mode": "long"}, second), "b", "c-1")
}

func TestEveryCharacterSet(t *testing.T) {
	t.Parallel()
	db := open(t)
	var letters []rune
	for _, span := range [][2]rune{{1, 0x58f}, {0x5d0, 0x6ff}, {0xe01, 0xe5b}, {0x10d0, 0x10f0}, {0x2010, 0x2030}, {0x20ac, 0x20ac}, {0x3041, 0x30ff}, {0x4e00, 0x4fff}, {0xac00, 0xac80}, {0xff61, 0xff9f}, {0x1f600, 0x1f602}} {
		for c := span[0]; c <= span[1]; c++ {
			letters = append(letters, c)
		}
	}
	var definitions, written []string
	for charset := range strings.SplitSeq(db.text("SELECT GROUP_CONCAT(character_set_name) FROM information_schema.character_sets"), ",") {
		definitions, written = append(definitions, fmt.Sprintf("`%s` TEXT CHARSET %[1]s", charset)), append(written, "CONVERT(@letters USING "+charset+")")
	}
	db.Exec(fmt.Sprintf("SET sql_mode = '', @letters = _utf8mb4 X'%x'; CREATE TABLE a (%s)", string(letters), strings.Join(definitions, ", ")))
	// In a snapshot the server converts.
	streamed, copied := db.bothWays(nil, func() { db.Exec("INSERT INTO a VALUES (" + strings.Join(written, ", ") + ")") })
	if agree(t, streamed, copied); len(definitions) < 41 || logcapture.Field(streamed[0], "after.gb18030").Text() != string(letters) {
		t.Errorf("%d character sets, of which gb18030 lost letters", len(definitions))
	}

	run := db.start(rig.Props{"snapshot.mode": "no_data"})
	db.Exec("SET NAMES latin1, sql_mode = 'ANSI_QUOTES'")
	db.Exec("CREATE TABLE b (id INT, \"gr\xf6\xdfe\" ENUM('gro\xdf')); INSERT INTO b VALUES (1, 1)")
	logcapture.Contains(t, logcapture.Field(logcapture.Expect(t, run, "b", "c1")[0], "after.größe").Text(), "groß")
}

func TestEveryKindOfKeyResumes(t *testing.T) {
	t.Parallel()
	db := open(t)
	keys := map[string][]string{
		"BIGINT UNSIGNED": {"1", "9223372036854775807", "18446744073709551615"}, "FLOAT": {"-0.1", "0.1", "1e30"}, "DECIMAL(30,2)": {"-1.5", "0", "1234567890123456789012345678.91"},
		"BIT(9)": {"1", "2", "300"}, "YEAR": {"0", "1901", "2155"}, "DATE": {"0", "'2020-00-01'", "'2020-01-01'"}, "TIME(2)": {"'-100:00:00.01'", "0", "'30:00'"},
		"DATETIME(6)": {"0", "'2020-01-01 00:00:00.000001'", "'2020-01-01 00:00:00.000002'"}, "TIMESTAMP": {"0", "'1999-01-01'", "'2020-01-01'"}, "ENUM('z','b','m')": {"1", "2", "3"},
		"VARCHAR(9) COLLATE utf8mb4_unicode_ci": {"''", `'a''\\'`, "'É'"}, "CHAR(2) CHARSET latin1": {"'a'", "'B'", "'ö'"}, "VARBINARY(3)": {"0x00", "0x80", "0xFF27"},
	}
	db.Exec("SET sql_mode = ''")
	tables := 0
	for sqlType, values := range keys {
		tables++
		db.Exec(fmt.Sprintf("CREATE TABLE t%d (k %s NOT NULL, second INT, id INT, PRIMARY KEY (k, second))", tables, sqlType))
		for i, value := range values {
			db.Exec(fmt.Sprintf("INSERT INTO t%d VALUES (%s, 1, %d), (%[2]s, 2, %[3]d + 1)", tables, value, 2*i+1))
		}
	}
	run := db.start(rig.Props{"millrace.snapshot.chunk.size": "1", "snapshot.max.threads": "1", "bigint.unsigned.handling.mode": "precise"})
	for table := 1; table <= tables; table++ {
		if got := logcapture.Summary(logcapture.Of(fmt.Sprint("t", table), run.Records())); got != "r1 r2 r3 r4 r5 r6" {
			t.Errorf("a table with a key of %s has %s", db.text(fmt.Sprintf("SELECT column_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't%d' AND column_name = 'k'", table)), got)
		}
	}
}

// The model follows random statements, and after each must equal what the server shows.
func TestModelFollowsTheServer(t *testing.T) {
	t.Parallel()
	db, r := open(t), rand.New(rand.NewPCG(8, 2))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	name := func() string { return pick("a", "B", "`c d`", "`first`", "9e", "é") }
	definition := func() string {
		return name() + " " + pick("INT", "bool", "INT8 UNSIGNED", "DEC(5,2)", "FLOAT(30)", "TIME(2)", "NCHAR(2)", "VARCHAR(5)", "CHAR(3) COLLATE latin1_bin", "ENUM('x','y''z')", "BINARY", "POINT", "BIT(3)") +
			pick("", "", " NOT NULL", " NULL", " /*!80023 INVISIBLE */", " COMMENT 'not null, first'", " NOT NULL UNIQUE")
	}
	placed := func() string { return definition() + pick("", "", " FIRST", " AFTER "+name()) }
	clause := func() string {
		return pick("ADD "+placed(), "ADD COLUMN "+placed(), "ADD ("+definition()+", "+definition()+")", "DROP "+name(), "CHANGE "+name()+" "+placed(), "MODIFY COLUMN "+placed(),
			"RENAME COLUMN "+name()+" TO "+name(), "ADD PRIMARY KEY ("+name()+")", "DROP PRIMARY KEY", "ALTER "+name()+" DROP DEFAULT", "ADD INDEX ("+name()+")",
			"DEFAULT CHARSET = "+pick("latin1", "ascii"), "COLLATE utf8mb4_bin", "CONVERT TO CHARACTER SET latin2", "ENGINE = MyISAM, COMMENT 'x'", "ADD CHECK (1 > 0)")
	}
	model, id, followed := ddl.NewSchema("utf8mb4", false), ddl.TableID{Database: db.my.Name, Name: "t"}, 0
	db.Exec("SET sql_log_bin = 0")
	statements := 500
	if full() {
		statements = 10_000
	}
	for n := range statements {
		statement := "ALTER TABLE t " + clause()
		for r.IntN(2) == 0 {
			statement += ", " + clause()
		}
		if n%100 == 0 {
			db.Exec("DROP TABLE IF EXISTS t")
			statement = "CREATE TABLE t (a INT, B VARCHAR(5) NOT NULL, é DATE) ENGINE = MyISAM"
		}
		if _, err := db.conn.ExecContext(t.Context(), statement); err != nil {
			continue
		}
		var shown string
		rig.Must(t, db.conn.QueryRowContext(t.Context(), "SHOW CREATE TABLE t").Scan(&shown, &shown))
		server := ddl.NewSchema("", false)
		_, err := model.Apply(ddl.Statement{SQL: statement, Database: id.Database})
		if _, other := server.Apply(ddl.Statement{SQL: shown, Database: id.Database}); err != nil || other != nil {
			t.Fatalf("%s: %v, %v", statement, err, other)
		}
		got, want := model.Table(id), server.Table(id)
		alike := slices.EqualFunc(got.Columns, want.Columns, func(a, b ddl.Column) bool {
			return column.Alike(&a, &b) && strings.TrimSuffix(a.Charset, "mb3") == strings.TrimSuffix(b.Charset, "mb3")
		})
		if followed++; !alike || want.KeyIndex == "" && !slices.Equal(got.Key, want.Key) {
			t.Fatalf("after %s the server has\n%s\nand the model %+v", statement, shown, got)
		}
	}
	if followed < statements/8 {
		t.Errorf("the server accepted only %d statements", followed)
	}
}
