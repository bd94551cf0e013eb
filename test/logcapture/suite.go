package logcapture

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Database is an empty schema or database, and a connector for it.
type Database struct {
	Type plugin.SourceType
	// Config captures all its tables, and emits a batch every few milliseconds when idle.
	Config    rig.Props
	Namespace string
	// Exec commits one statement, in which tables need no namespace. It is called concurrently.
	Exec func(sql string)
	// Keyless is the statement, if any, that lets a table %s without a key be captured.
	Keyless string
}

// Suite checks snapshots and signals, which work alike for every database.
func Suite(t *testing.T, open func(*testing.T) Database) {
	for name, test := range map[string]func(*testing.T, Database){
		"a snapshot shows one moment":       testOneMoment,
		"a snapshot resumes by key":         testResume,
		"a keyless table starts again":      testResumeKeyless,
		"DDL between two runs of a copy":    testResumeAfterDDL,
		"a snapshot follows its statements": testSelects,
		"an added table is copied alone":    testAddedTable,
		"incremental under writes":          testIncrementalUnderWrites,
		"incremental by conditions":         testIncrementalConditions,
		"incremental pauses and resumes":    testIncrementalResume,
		"incremental from Java's offset":    testIncrementalFromJava,
		"blocking":                          testBlocking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// Start runs the connector with more options, without a worker.
func (db Database) Start(t *testing.T, more rig.Props, host *plugintest.Host) *plugintest.Run {
	t.Helper()
	return plugintest.Start(t, plugintest.NewSource(t, db.Type, db.Config.With(more)), 1, host)
}

// Fill creates a table of the columns id and n, with the ids 1 to rows and 0 for n.
func (db Database) Fill(table string, rows int, keyed bool) {
	if keyed {
		db.Exec("CREATE TABLE " + table + " (id int PRIMARY KEY, n int NOT NULL)")
	} else if db.Exec("CREATE TABLE " + table + " (id int NOT NULL, n int NOT NULL)"); db.Keyless != "" {
		db.Exec(fmt.Sprintf(db.Keyless, table))
	}
	var values []string
	for id := 1; id <= rows; id++ {
		values = append(values, fmt.Sprintf("(%d, 0)", id))
	}
	if rows > 0 {
		db.Exec("INSERT INTO " + table + " VALUES " + strings.Join(values, ", "))
	}
}

func zeros(rows int) map[int]int {
	table := map[int]int{}
	for id := 1; id <= rows; id++ {
		table[id] = 0
	}
	return table
}

// converge waits until the records, after the earlier ones, add up to a table.
func converge(t *testing.T, run *plugintest.Run, earlier []data.Record, table string, want map[int]int) []data.Record {
	t.Helper()
	all := func(records []data.Record) []data.Record { return append(Of(table, earlier), Of(table, records)...) }
	run.Await("the rows of "+table, func() bool { return maps.Equal(Replay(all(run.Records())), want) })
	records := all(run.AwaitIdle())
	if got := Replay(records); !maps.Equal(got, want) {
		t.Fatalf("%s ends as %v, want %v", table, got, want)
	}
	return records
}

// reads counts how often each id was read by a snapshot.
func reads(records []data.Record) map[int]int {
	counts := map[int]int{}
	for _, r := range records {
		if Field(r, "op").Text() == "r" {
			counts[ID(r)]++
		}
	}
	return counts
}

func small() rig.Props {
	return rig.Props{"millrace.snapshot.chunk.size": "20", "snapshot.max.threads": "3", "max.batch.size": "7"}
}

// crash runs the connector until so many batches are out, which must be within the snapshot.
func crash(t *testing.T, db Database, batches int) *plugintest.Run {
	t.Helper()
	run := db.Start(t, small().With(rig.Props{"include.schema.changes": "false"}), &plugintest.Host{CrashAfter: batches})
	if err := run.AwaitFailure(); !errors.Is(err, plugintest.ErrCrashed) {
		t.Fatal(err)
	}
	if kind, _ := Offset(run.Stored()).Get("snapshot"); kind.Text() != "INITIAL" {
		t.Fatalf("Java would not take %v for an unfinished snapshot", Offset(run.Stored()))
	}
	return run
}

func testOneMoment(t *testing.T, db Database) {
	db.Fill("a", 100, true)
	db.Fill("b", 100, true)
	changed, host := false, &plugintest.Host{}
	host.OnEmit = func(batch *plugin.Batch) {
		if !changed && len(Of("a", batch.Records)) > 0 {
			changed = true
			db.Exec("UPDATE a SET n = 1")
			db.Exec("UPDATE b SET n = 1 WHERE id = 100")
			db.Exec("DELETE FROM b WHERE id = 50")
		}
	}
	run, want := db.Start(t, small(), host), zeros(100)
	want[100] = 1
	delete(want, 50)
	b := converge(t, run, nil, "b", want)
	a := Of("a", run.Records())
	if !maps.Equal(Replay(a[:100]), zeros(100)) || !maps.Equal(Replay(b[:100]), zeros(100)) || len(a) != 200 || Summary(b[100:]) != "u100 d50 -50" {
		t.Errorf("a has %s\nb has %s", Summary(a), Summary(b))
	}
	marks := []data.Record{a[0], a[1], a[99], b[0], b[99], b[100]}
	for i, want := range []string{"first", "true", "last_in_data_collection", "first_in_data_collection", "last", "false"} {
		if got := Field(marks[i], "source.snapshot").Text(); got != want {
			t.Errorf("a record is marked %s, want %s", got, want)
		}
	}
	if _, unfinished := Offset(run.Stored()).Get("snapshot"); unfinished {
		t.Error("the offset still shows a snapshot")
	}
}

func testResume(t *testing.T, db Database) {
	db.Fill("a", 10, true)
	db.Fill("b", 200, true)
	first, want := crash(t, db, 12), zeros(200)
	// Rows change on both sides of the place that was reached, and move across it.
	for _, sql := range []string{"UPDATE b SET n = 1 WHERE id IN (1, 199)", "DELETE FROM b WHERE id IN (2, 198)", "UPDATE b SET id = -1 WHERE id = 197", "UPDATE b SET id = 300 WHERE id = 3"} {
		db.Exec(sql)
	}
	want[1], want[199], want[-1], want[300] = 1, 1, 0, 0
	maps.DeleteFunc(want, func(id, _ int) bool { return id == 2 || id == 198 || id == 197 || id == 3 })
	second := db.Start(t, small(), first.Next())
	for id, n := range reads(converge(t, second, first.Records(), "b", want)) {
		if n != 1 {
			t.Errorf("row %d was read %d times", id, n)
		}
	}
	if again := Of("a", second.Records()); len(again) > 0 {
		t.Errorf("a finished table was read again: %s", Summary(again))
	}
}

func testResumeKeyless(t *testing.T, db Database) {
	db.Fill("a", 30, false)
	first := crash(t, db, 2)
	if batches := first.Batches(); batches[len(batches)-1].Exact {
		t.Error("a batch within a keyless table is called exact")
	}
	db.Exec("INSERT INTO a VALUES (31, 0)")
	var want []string
	for id := 1; id <= 31; id++ {
		want = append(want, fmt.Sprint("r", id))
	}
	Expect(t, db.Start(t, small(), first.Next()), "a", strings.Join(want, " ")+" c31")
}

func testResumeAfterDDL(t *testing.T, db Database) {
	db.Fill("a", 200, true)
	db.Fill("b", 5, true)
	db.Fill("c", 5, true)
	first, want := crash(t, db, 8), zeros(200)
	db.Exec("UPDATE a SET n = 1 WHERE id = 200")
	db.Exec("ALTER TABLE a ADD COLUMN note varchar(10)")
	db.Exec("UPDATE a SET n = 2, note = 'new' WHERE id = 200")
	db.Exec("DROP TABLE b")
	db.Exec("ALTER TABLE c RENAME TO d")
	want[200] = 2
	second := db.Start(t, small(), first.Next())
	converge(t, second, nil, "d", zeros(5))
	second.Await("the stream", func() bool { return strings.HasSuffix(Summary(Of("a", second.Records())), "u200 u200") })
	records := converge(t, second, first.Records(), "a", want)
	older, newer := records[len(records)-2], records[len(records)-1]
	if older.ValueSchema == newer.ValueSchema || Field(newer, "after.note").Text() != "new" {
		t.Errorf("the stream ends with %v and %v", older.Value, newer.Value)
	}
}

func testSelects(t *testing.T, db Database) {
	db.Fill("a", 9, true)
	db.Fill("b", 2, true)
	a, key := db.Namespace+".a", "snapshot.select.statement.overrides"
	run := db.Start(t, rig.Props{key: a, key + "." + a: "SELECT n, id FROM " + a + " WHERE id > 6 ORDER BY id DESC", "snapshot.include.collection.list": a}, &plugintest.Host{})
	Expect(t, run, "a", "r9 r8 r7")
	db.Exec("INSERT INTO b VALUES (3, 0)")
	Expect(t, run, "b", "c3")
}

func testAddedTable(t *testing.T, db Database) {
	db.Fill("a", 2, true)
	db.Fill("b", 2, true)
	first := db.Start(t, rig.Props{"table.include.list": db.Namespace + ".a"}, &plugintest.Host{})
	Expect(t, first, "a", "r1 r2")
	first.Stop()
	db.Exec("INSERT INTO a VALUES (3, 0)")
	both := rig.Props{"table.include.list": db.Namespace + ".a," + db.Namespace + ".b"}
	second := db.Start(t, both, first.Next())
	Expect(t, second, "a", "c3")
	db.Exec("INSERT INTO b VALUES (3, 0)")
	Expect(t, second, "b", "r1 r2 c3")
	second.Stop()
	db.Exec("INSERT INTO b VALUES (4, 0)")
	Expect(t, db.Start(t, both, second.Next()), "b", "c4")
}
