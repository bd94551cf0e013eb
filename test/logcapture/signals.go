package logcapture

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Listen creates a signal table, and returns once a connector without a first snapshot streams.
// The config that it returns starts that connector again.
func (db Database) Listen(t *testing.T, more rig.Props) (*plugintest.Run, rig.Props) {
	t.Helper()
	db.Exec("CREATE TABLE signals (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data text)")
	config := rig.Props{
		"snapshot.mode": "no_data", "signal.data.collection": db.Namespace + ".signals", "signal.enabled.channels": "source,kafka", "signal.kafka.topic": "signals",
		"incremental.snapshot.chunk.size": "10",
	}.With(more)
	run := db.Start(t, config, &plugintest.Host{})
	run.Await("a position", func() bool { return len(run.Stored()) > 0 })
	run.AwaitIdle()
	return run, config
}

// Signal inserts a row into the signal table. In its data, @ stands for the namespace.
func (db Database) Signal(kind, data string) {
	db.Exec(fmt.Sprintf("INSERT INTO signals VALUES ('%s', '%s', '%s')", rand.Text(), kind, strings.ReplaceAll(data, "@", db.Namespace)))
}

func (db Database) send(host *plugintest.Host, kind, data string) {
	message := fmt.Sprintf(`{"id": "1", "type": %q, "data": %s}`, kind, strings.ReplaceAll(data, "@", db.Namespace))
	host.OwnTopics().Topic("signals").Put([]byte(db.Config["topic.prefix"]), []byte(message))
}

// AwaitLog waits until a run has logged some text so many times.
func AwaitLog(run *plugintest.Run, text string, times int) {
	run.Await(text, func() bool { return strings.Count(run.Log(), text) >= times })
}

const complete = "An incremental snapshot is complete"

func testIncrementalUnderWrites(t *testing.T, db Database) {
	const rows = 300
	db.Fill("a", rows, true)
	run, _ := db.Listen(t, nil)
	db.Signal("execute-snapshot", `{"data-collections": ["@.a"]}`)
	// Each round raises a third of the rows, so most chunks meet changes.
	want := zeros(rows)
	for round := 1; round <= 5 || !strings.Contains(run.Log(), complete) && round < 200; round++ {
		db.Exec(fmt.Sprintf("UPDATE a SET n = %d WHERE id %% 3 = 0", round))
		db.Exec(fmt.Sprintf("DELETE FROM a WHERE id = %d", round*7%rows))
		delete(want, round*7%rows)
		for id := range want {
			if id%3 == 0 {
				want[id] = round
			}
		}
	}
	AwaitLog(run, complete, 1)
	latest, deleted := map[int]int64{}, map[int]bool{}
	for _, r := range converge(t, run, nil, "a", want) {
		n, id := Field(r, "after.n"), ID(r)
		if !n.IsNull() && (n.Int() < latest[id] || deleted[id]) {
			t.Fatalf("an older version of row %d follows a newer one", id)
		}
		latest[id], deleted[id] = n.Int(), n.IsNull()
		if isRead := Field(r, "op").Text() == "r"; isRead != (Field(r, "source.snapshot").Text() == "incremental") {
			t.Fatalf("a record is marked wrongly: %v", r.Value)
		}
	}
}

func testIncrementalConditions(t *testing.T, db Database) {
	db.Fill("a", 30, true)
	db.Fill("b", 3, false)
	run, _ := db.Listen(t, nil)
	// None of the first four can be obeyed, and none may stop the task.
	db.Signal("execute-snapshot", `not JSON`)
	db.Signal("execute-snapshot", `{"data-collections": ["@.nothing"]}`)
	db.Signal("execute-snapshot", `{"data-collections": ["@.b"]}`)
	db.Signal("execute-snapshot", `{"data-collections": ["@.a"], "additional-conditions": [{"data-collection": "@.a", "filter": "missing = 1"}]}`)
	db.Signal("execute-snapshot", `{"data-collections": ["@.[a]"], "type": "INCREMENTAL", "additional-conditions": [{"data-collection": "@.a", "filter": "id = 2 OR id > 28"}]}`)
	Expect(t, run, "a", "r2 r29 r30")
	db.send(run.Host, "execute-snapshot", `{"data-collections": ["@.b"], "surrogate-key": "id"}`)
	Expect(t, run, "b", "r1 r2 r3")
	Contains(t, run.Log(), "is not JSON", "match no captured table", "has no primary key", "missing")
}

func testIncrementalResume(t *testing.T, db Database) {
	const rows = 300
	db.Fill("a", rows, true)
	db.Fill("b", rows, true)
	first, config := db.Listen(t, rig.Props{"millrace.snapshot.max.rows.per.second": "20"})
	db.send(first.Host, "execute-snapshot", `{"data-collections": ["@.a", "@.b"]}`)
	first.Await("a chunk", func() bool { return len(Of("a", first.Records())) > 0 })
	db.send(first.Host, "pause-snapshot", `{}`)
	db.send(first.Host, "stop-snapshot", `{"data-collections": ["@.b"]}`)
	AwaitLog(first, "Stopped an incremental snapshot", 1)
	first.Await("an offset without the stopped table", func() bool {
		queue, _ := Offset(first.Stored()).Get("incremental_snapshot_collections")
		return strings.Count(queue.Text(), "collections_id") == 1
	})
	first.AwaitIdle()
	first.Stop()

	second := db.Start(t, config.With(rig.Props{"millrace.snapshot.max.rows.per.second": "0"}), first.Next())
	db.Exec("INSERT INTO b VALUES (0, 0)")
	Expect(t, second, "b", "c0")
	Expect(t, second, "a", "")
	db.send(second.Host, "resume-snapshot", `{}`)
	if records := converge(t, second, first.Records(), "a", zeros(rows)); len(records) != rows {
		t.Errorf("%d rows were read", len(records))
	}
	Expect(t, second, "b", "c0")
}

func testIncrementalFromJava(t *testing.T, db Database) {
	db.Fill("a", 3, true)
	db.Fill("b", 2, true)
	first, config := db.Listen(t, nil)
	first.Stop()
	stored := first.Stored()
	const entry = `{"incremental_snapshot_collections_id":"%s.%s","incremental_snapshot_collections_additional_condition":%s,"incremental_snapshot_collections_surrogate_key":null}`
	for id, p := range stored {
		stored[id] = plugin.Position{Partition: p.Partition, Offset: data.Map(append([]data.Value{
			data.String("incremental_snapshot_collections"), data.String("[" + fmt.Sprintf(entry, db.Namespace, "a", "null") + "," + fmt.Sprintf(entry, db.Namespace, "b", `"id > 1"`) + "]"),
			data.String("incremental_snapshot_primary_key"), data.String("aced000570"), data.String("incremental_snapshot_maximum_key"), data.String("aced000570"),
		}, p.Offset.Items()...))}
	}
	second := db.Start(t, config, &plugintest.Host{Positions: stored, Topics: first.OwnTopics()})
	Expect(t, second, "a", "r1 r2 r3")
	Expect(t, second, "b", "r2")
	if strings.Contains(Offset(second.Stored()).String(), "incremental") {
		t.Errorf("the offset is still %v", Offset(second.Stored()))
	}
}

func testBlocking(t *testing.T, db Database) {
	db.Fill("a", 3, false)
	db.Fill("b", 3, true)
	run, _ := db.Listen(t, nil)
	db.Signal("execute-snapshot", `{"type": "blocking", "data-collections": ["@.a"]}`)
	Expect(t, run, "a", "r1 r2 r3")
	const statement = `{"type": "blocking", "data-collections": ["@.b"], "additional-conditions": [{"data-collection": "@.b", "filter": "SELECT * FROM @.b WHERE %s = 2"}]}`
	db.Signal("execute-snapshot", fmt.Sprintf(statement, "missing"))
	AwaitLog(run, "Gave up a blocking snapshot", 1)
	db.Signal("execute-snapshot", fmt.Sprintf(statement, "id"))
	Expect(t, run, "b", "r2")
	db.Exec("INSERT INTO a VALUES (4, 0)")
	Expect(t, run, "a", "r1 r2 r3 c4")
}
