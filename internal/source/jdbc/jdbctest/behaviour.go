package jdbctest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// Behaviour runs the tests of the connector's own options and promises.
func Behaviour(t *testing.T, newDatabase func(testing.TB) Database) {
	for name, test := range map[string]func(*testing.T, Database){
		"keys below Java's start": testLowKeys, "initial stamp": testInitialStamp, "bulk": testBulk,
		"query": testQuery, "limit inside a run": testLimit, "several stamp columns": testCoalesce,
		"hostile names": testHostileNames, "tables and columns come and go": testChanges, "selection": testSelection,
		"check": testCheck, "masked query": testMaskedQuery, "null under an outer join": testOuterJoin,
		"a row that never rests": testHotRow,
	} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t)) })
	}
}

const stampedTable = "CREATE TABLE t (id bigint NOT NULL PRIMARY KEY, at timestamp NOT NULL);"

func byStamp(more Config) Config {
	config := Config{"mode": "timestamp", "timestamp.column.name": "at"}
	maps.Copy(config, more)
	return config
}

func testLowKeys(t *testing.T, db Database) {
	db.Exec(stampedTable + `INSERT INTO t VALUES (-9223372036854775807, '0001-01-01 00:00:00'), (-1, '1969-12-31 23:59:59.999999')`)
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		config := byStamp(Config{"mode": mode, "db.timezone": "America/New_York"})
		run := db.Start(config)
		Expect(t, run, -9223372036854775807, -1)
		Expect(t, db.Start(config, slices.Collect(maps.Values(run.Stored()))...))
	}
	Expect(t, db.Start(Config{"incrementing.initial": "-2"}), -1)
}

func testInitialStamp(t *testing.T, db Database) {
	db.Exec(stampedTable + `INSERT INTO t VALUES (1, '1970-01-01 00:00:01'), (2, '1970-01-01 00:00:02'), (3, '2999-01-01 00:00:00')`)
	Expect(t, db.Start(byStamp(Config{"timestamp.initial": "1000"})), 2)
	Expect(t, db.Start(byStamp(Config{"timestamp.initial.ms": "1000", "mode": "timestamp+incrementing"})), 1, 2)
	Expect(t, db.Start(byStamp(Config{"timestamp.delay.interval.ms": fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())})))

	fromNow := byStamp(Config{"timestamp.initial": "-1"})
	first := db.Start(fromNow)
	Expect(t, first)
	first.Stop()
	db.Exec(fmt.Sprintf("INSERT INTO t VALUES (4, '%s')", time.Now().UTC().Format("2006-01-02 15:04:05.000000")))
	Expect(t, db.Start(fromNow, slices.Collect(maps.Values(first.Stored()))...), 4)
}

func testBulk(t *testing.T, db Database) {
	db.Exec("CREATE TABLE t (id bigint); INSERT INTO t VALUES (1), (2), (3), (4)")
	run := db.Start(Config{"mode": "bulk", "batch.max.rows": "2", "topic.prefix": "p-", "query.suffix": "WHERE id > 1 ORDER BY id DESC"})
	records := run.AwaitRecords(6)[:6]
	if got := IDs(records); !slices.Equal(got, []int64{4, 3, 2, 4, 3, 2}) || records[0].Topic != "p-t" || records[0].ValueSchema.Name() != "t" {
		t.Errorf("got rows %v, the first being %+v", got, records[0])
	}
	if b := run.Batches(); b[0].Exact || !b[0].AsOf.IsZero() || !b[1].Exact || b[1].AsOf.IsZero() || len(run.Stored()) > 0 {
		t.Errorf("only a whole pass is exact and up to date, and it stores nothing: %+v, %+v", b[0], b[1])
	}
}

func testQuery(t *testing.T, db Database) {
	db.Exec(`CREATE TABLE a (id bigint NOT NULL PRIMARY KEY, b bigint); CREATE TABLE b (id bigint NOT NULL PRIMARY KEY, name text);
		INSERT INTO b VALUES (1, 'in'), (2, 'out'); INSERT INTO a VALUES (1, 1), (2, 2)`)
	run := db.Start(Config{"topic.prefix": "joined", "query": "SELECT a.id, name FROM a JOIN b ON a.b = b.id WHERE name = 'in' OR a.id > 3 -- why;"})
	Expect(t, run, 1)
	db.Exec("INSERT INTO a VALUES (3, 2), (4, 2)")
	Expect(t, run, 1, 4)
	want := Position(t, `{"query":"query"}`, `{"incrementing":4}`)
	if r := run.Records()[0]; r.Topic != "joined" || r.ValueSchema.Name() != "" || !run.Stored().Offset(want.Partition).Equal(want.Offset) {
		t.Errorf("got %+v at %v", r, run.Stored())
	}
	for _, batch := range run.Batches() {
		if len(batch.Records) == 1 {
			if id, _ := batch.Locate(0).Offset.Get("incrementing"); id.Int() != IDs(batch.Records)[0] {
				t.Errorf("row %v is located at %v", IDs(batch.Records), id)
			}
		}
	}
}

func testLimit(t *testing.T, db Database) {
	db.Exec(stampedTable + `INSERT INTO t VALUES (1, '2001-01-01 00:00:00'), (2, '2001-01-01 00:00:00'), (3, '2001-01-01 00:00:00'), (4, '2002-01-01 00:00:00')`)
	run := db.Start(byStamp(Config{"query.suffix": ", id DESC LIMIT 2"}))
	Expect(t, run, 3, 2, 1, 4)
	if n := len(FirstRows(run).Records); n != 3 {
		t.Errorf("the first poll read %d rows, want the first run of 3", n)
	}
}

func testCoalesce(t *testing.T, db Database) {
	db.Exec(`CREATE TABLE t (id bigint NOT NULL PRIMARY KEY, changed timestamp, made timestamp NOT NULL);
		INSERT INTO t VALUES (1, '2003-01-01 00:00:00', '2001-01-01 00:00:00'), (2, NULL, '2002-01-01 00:00:00')`)
	run := db.Start(Config{
		"mode": "timestamp+incrementing", "table.include.list": ".*t", "incrementing.column.name": "",
		"timestamp.columns.mapping": "(?:other):[x],.*t:[changed|made]", "incrementing.column.mapping": ".*:ID",
	})
	Expect(t, run, 2, 1)
	db.Exec("UPDATE t SET changed = '2004-01-01 00:00:00' WHERE id = 2")
	Expect(t, run, 2, 1, 2)
}

func testHostileNames(t *testing.T, db Database) {
	tables := []string{`a"; DROP TABLE b; --`, "b", `c.d,"e"`, "f' OR ?=$1 %s \\ é"}
	const column = `i"d); -- ?$1'`
	for i, table := range tables {
		db.Exec(fmt.Sprintf(`CREATE TABLE %[1]s (%[2]s bigint NOT NULL PRIMARY KEY, "select" text); INSERT INTO %[1]s VALUES (%[3]d, 'x')`,
			sqldb.Quote(table), sqldb.Quote(column), i))
	}
	for _, quoting := range []string{"always", "never"} {
		run := db.Start(Config{"incrementing.column.name": column, "quote.sql.identifiers": quoting})
		run.AwaitRecords(len(tables))
		for _, r := range run.AwaitIdle() {
			if r.Topic != tables[r.Value.Items()[0].Int()] || r.ValueSchema.FieldIndex(column) != 0 {
				t.Errorf("got %+v", r)
			}
		}
	}
}

func testChanges(t *testing.T, db Database) {
	run := plugintest.Start(t, db.Source(Config{"table.poll.interval.ms": "20"}), 2, &plugintest.Host{})
	run.Await("word of no tables", func() bool { return strings.Contains(run.WaitingFor(), "no table") })
	db.Exec("CREATE TABLE a (id bigint NOT NULL PRIMARY KEY); INSERT INTO a VALUES (1)")
	Expect(t, run, 1)
	db.Exec("CREATE TABLE b (id bigint NOT NULL PRIMARY KEY); INSERT INTO b VALUES (2)")
	Expect(t, run, 1, 2)
	if run.Tasks() != 2 {
		t.Errorf("%d tasks read two tables", run.Tasks())
	}
	run.Stop()

	run = db.Start(nil, slices.Collect(maps.Values(run.Stored()))...)
	Expect(t, run)
	db.Exec("DROP TABLE b; ALTER TABLE a ADD COLUMN note text; INSERT INTO a VALUES (3, 'new')")
	run.Await("word of the dropped table", func() bool { return strings.Contains(run.WaitingFor(), "b: it does not exist") })
	if r := run.AwaitRecords(1)[0]; r.ValueSchema.FieldIndex("note") != 1 || !r.Value.Items()[1].Equal(data.String("new")) {
		t.Errorf("the new column is missing from %v", r.Value)
	}
}

func testSelection(t *testing.T, db Database) {
	db.Exec(`CREATE TABLE ab (id bigint NOT NULL PRIMARY KEY); CREATE TABLE abc (id bigint NOT NULL PRIMARY KEY); CREATE VIEW v AS SELECT * FROM ab WHERE id > 1;
		INSERT INTO ab VALUES (1); INSERT INTO abc VALUES (2)`)
	Expect(t, db.Start(Config{"table.whitelist": "abc"}), 2)
	Expect(t, db.Start(Config{"table.blacklist": "abc"}), 1)
	Expect(t, db.Start(Config{"table.include.list": `(.*\.)?ab`}), 1)
	Expect(t, db.Start(Config{"table.include.list": ".*", "table.exclude.list": ".*b"}), 2)
	db.Exec("INSERT INTO ab VALUES (3)")
	Expect(t, db.Start(Config{"table.types": "view", "validate.non.null": "false", "table.names.qualify": "false"}), 3)
}

func testCheck(t *testing.T, db Database) {
	db.Exec(`CREATE TABLE orders (id bigint NOT NULL, loose bigint, name text NOT NULL, at timestamp);
		CREATE VIEW v AS SELECT * FROM orders; INSERT INTO orders VALUES (1, NULL, 'a', NULL)`)
	query := func(sql string) Config { return byStamp(Config{"query": sql, "topic.prefix": "q"}) }
	for _, c := range []struct {
		config       Config
		key, message string
	}{
		{nil, "", ""},
		{Config{"incrementing.column.name": "loose", "validate.non.null": "false"}, "", ""},
		{query("SELECT * FROM orders WHERE at IS NOT NULL"), "", ""},
		{Config{"table.whitelist": "Orders"}, "table.whitelist", "did you mean orders?"},
		{Config{"table.whitelist": "v"}, "table.types", "is a VIEW"},
		{Config{"incrementing.column.name": "nope"}, "incrementing.column.name", `no column "nope"`},
		{Config{"incrementing.column.name": ""}, "incrementing.column.name", "no column is auto-increment"},
		{Config{"incrementing.column.name": "loose"}, "incrementing.column.name", "make it NOT NULL"},
		{Config{"incrementing.column.name": "name"}, "incrementing.column.name", "not an integer"},
		{Config{"incrementing.column.name": "", "incrementing.column.mapping": "x:id"}, "incrementing.column.mapping", "exactly one"},
		{byStamp(Config{"timestamp.column.name": "name"}), "timestamp.column.name", "not a timestamp"},
		{byStamp(nil), "timestamp.column.name", "can be NULL"},
		{query("SELECT * FROM orders"), "timestamp.column.name", "some rows have NULL"},
		{query("SELECT * FROM nowhere"), "query", "nowhere"},
	} {
		faults, err := db.Source(c.config).Check(t.Context())
		switch {
		case err != nil || len(faults) != min(1, len(c.key)):
			t.Errorf("%v: got %v, %v", c.config, faults, err)
		case c.key != "":
			Mentions(t, faults, c.key+": ", c.message)
		}
	}
	Mentions(t, db.Start(Config{"incrementing.column.name": "loose"}).AwaitFailure(), "orders", "make it NOT NULL")
	if run := db.Start(byStamp(Config{"validate.non.null": "false"})); len(run.AwaitIdle()) > 0 || !strings.Contains(run.Log(), "left out") {
		t.Errorf("no warning of the row that is left out: %s", run.Log())
	}
}

func testMaskedQuery(t *testing.T, db Database) {
	config := Config{"query.masked": "SELECT id FROM hunter2", "topic.prefix": "q"}
	faults, err := db.Source(config).Check(t.Context())
	if all := errors.Join(err, db.Start(config).AwaitFailure(), faults.Err()); len(faults) != 1 || strings.Contains(all.Error(), "hunter2") {
		t.Errorf("got %v", all)
	}
	db.Exec("CREATE TABLE hunter2 (id bigint NOT NULL PRIMARY KEY); INSERT INTO hunter2 VALUES (1)")
	run := db.Start(config)
	if Expect(t, run, 1); strings.Contains(run.Log(), "hunter2") || !strings.Contains(run.Log(), "guarantee") {
		t.Errorf("the log is %s", run.Log())
	}
}

func testOuterJoin(t *testing.T, db Database) {
	db.Exec("CREATE TABLE a (id bigint NOT NULL PRIMARY KEY); CREATE TABLE b (id bigint, name text NOT NULL); INSERT INTO a VALUES (1)")
	const from = " FROM a LEFT JOIN b ON a.id = b.id"
	plain := db.Start(Config{"topic.prefix": "q", "query": "SELECT a.id, name" + from})
	if db.SeesOuterJoins {
		Expect(t, plain, 1)
		return
	}
	err := plain.AwaitFailure()
	const fix = `COALESCE("name", NULL) AS "name"`
	if Mentions(t, err, fix); plugin.ClassOf(err, plugin.ClassOutage) != plugin.ClassFatal {
		t.Errorf("%v is not fatal", err)
	}
	Expect(t, db.Start(Config{"topic.prefix": "q", "query": "SELECT a.id, " + fix + from}), 1)
}
