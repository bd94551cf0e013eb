//go:build integration

package pglog_test

import (
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

const placeholder = "__debezium_unavailable_value"

func TestUnchangedLargeValues(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec("CREATE TABLE a (id int PRIMARY KEY, n int, body text, hashed text, samples float8[])")
	db.Exec("INSERT INTO a SELECT 1, 0, t, t, ARRAY(SELECT random() FROM generate_series(1, 900)) FROM " + large + " AS large (t)")
	run := db.start(rig.Props{"column.mask.hash.v2.SHA-256.with.salt.s": "public.a.hashed"})
	db.Exec("UPDATE a SET n = 1")
	records := expect(t, run, "a", "r1 u1")
	if body, hashed := field(records[1], "after.body").Text(), field(records[1], "after.hashed").Text(); body != placeholder || hashed != placeholder {
		t.Errorf("the update has %.40q and %.40q", body, hashed)
	}
	if samples := field(records[1], "after.samples"); len(samples.Items()) != 900 || !samples.Equal(field(records[0], "after.samples")) {
		t.Error("a value that can hold no placeholder was not read again")
	}
	contains(t, run.Log(), "REPLICA IDENTITY FULL")
}

// The catalog is ahead of a stream that lags.
func TestLaggingStreamKeepsOldShapes(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec("CREATE TYPE size AS ENUM ('s'); CREATE TABLE a (id int PRIMARY KEY, n int, other int NOT NULL, size size)")
	first := db.stop(db.start(nil))
	db.Exec("INSERT INTO a VALUES (1, NULL, 10, 's'); DELETE FROM a")
	db.Exec("ALTER TABLE a ALTER n SET NOT NULL, DROP CONSTRAINT a_pkey, ADD PRIMARY KEY (other); INSERT INTO a VALUES (2, 5, 20, 's')")
	run := db.start(nil, first)
	records := expect(t, run, "a", "c1 d1 -1 c2")
	if n := field(records[0], "after.n"); !n.IsNull() || records[0].ValueSchema.Validate(records[0].Value) != nil {
		t.Errorf("a null from before NOT NULL became %v", n)
	}
	if old, key := records[1].Key.Items()[0].Int(), records[3].Key.Items()[0].Int(); old != 1 || key != 20 {
		t.Errorf("the keys are %d and %d", old, key)
	}
	db.Exec("ALTER TYPE size ADD VALUE 'm'")
	db.Exec("INSERT INTO a VALUES (3, 5, 30, 'm')")
	after := expect(t, run, "a", "c1 d1 -1 c2 c3")[4].ValueSchema.Item(1)
	if allowed, _ := after.Item(after.FieldIndex("size")).Parameter("allowed"); allowed != "s,m" {
		t.Errorf("the enum allows %s", allowed)
	}
}

func TestNothingBecomesNullUnseen(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec("CREATE TABLE a (id int PRIMARY KEY, amount numeric(5,2), span int4multirange NOT NULL, waits interval[], who name); INSERT INTO a VALUES (1, 'NaN', '{[1,3)}', '{1s}', 'me')")
	failure := db.Start(t, nil, &plugintest.Host{}).AwaitFailure()
	contains(t, failure, "table public.a: column amount", "decimal.handling.mode")
	db.await(db.ofSlot("NOT active"))
	run := db.start(rig.Props{"event.converting.failure.handling.mode": "warn"})
	r := expect(t, run, "a", "r1")[0]
	if !field(r, "after.amount").IsNull() || field(r, "after.span").Text() != "{[1,3)}" || field(r, "after.waits").Items()[0].Int() != 1e6 || field(r, "after.who").Text() != "me" {
		t.Errorf("the row is %v", field(r, "after"))
	}
	contains(t, run.Log(), "Wrote null for a value")
}

func TestDeleteWithoutItsKeyIsABadRecord(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	run := db.start(rig.Props{"message.key.columns": "public.a:n"})
	db.Exec("DELETE FROM a")
	contains(t, run.AwaitFailure(), "does not hold the key of a deleted row", "REPLICA IDENTITY FULL")
}

// A table that is rewritten looks empty to a snapshot from before.
func TestDDLDuringASnapshot(t *testing.T) {
	t.Parallel()
	for _, ddl := range []string{"ALTER TABLE b ALTER n TYPE bigint", "ALTER TABLE b RENAME n TO m", "ALTER TABLE b RENAME TO c; CREATE TABLE b (LIKE c INCLUDING ALL); INSERT INTO b TABLE c"} {
		db := open(t)
		db.Fill("a", 9, true)
		db.Fill("b", 2, true)
		altered, host := false, &plugintest.Host{}
		host.OnEmit = func(batch *plugin.Batch) {
			if !altered && len(batch.Records) > 0 {
				altered = true
				db.Exec(ddl)
			}
		}
		run := db.Start(t, rig.Props{"max.batch.size": "2"}, host)
		logcapture.AwaitLog(run, "Streaming from", 1)
		expect(t, run, "a", ids("r", 1, 9))
		if got := logcapture.Summary(logcapture.Of("b", run.Records())); !strings.HasPrefix(got, "r1 r2") {
			t.Errorf("after %s, the table has %s", ddl, got)
		}
	}
}

func TestChunksOfOddKeys(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Exec(`CREATE TABLE a (id int, "na""me" text COLLATE "und-x-icu", at timestamptz, b bytea, c char(3), PRIMARY KEY (c, "na""me", at, b));
		INSERT INTO a SELECT n, (ARRAY['a', 'B', 'é''', '\', ''])[n % 5 + 1], '2020-01-01'::timestamptz + n % 7 * interval '1 microsecond', int4send(n), n % 2 FROM generate_series(1, 200) n;
		CREATE TABLE b (id int, maybe int UNIQUE); ALTER TABLE b REPLICA IDENTITY FULL; INSERT INTO b SELECT n, NULLIF(n, 20) FROM generate_series(1, 40) n`)
	run := db.start(rig.Props{"millrace.snapshot.chunk.size": "9"})
	for table, rows := range map[string]int{"a": 200, "b": 40} {
		if records := logcapture.Of(table, run.Records()); len(records) != rows || len(logcapture.Replay(records)) != rows {
			t.Errorf("%s has %s", table, logcapture.Summary(records))
		}
	}
}

func TestHeartbeatQueryAndOrigin(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	db.Fill("b", 0, true)
	run := db.start(rig.Props{
		"heartbeat.interval.ms": "10", "heartbeat.action.query": "UPDATE a SET n = current_setting('shop.n')::int WHERE n = 0",
		"database.initial.statements": "SET shop.n = 6; SET shop.n = 7", "xmin.fetch.interval.ms": "10",
	})
	if r := awaitRecords(run, "a", 2)[1]; field(r, "after.n").Int() != 7 || field(r, "source.xmin").Int() == 0 {
		t.Errorf("the heartbeat's change is %v", r.Value)
	}
	db.Exec("SELECT pg_replication_origin_create('east')")
	db.Exec("SELECT pg_replication_origin_session_setup('east')")
	db.Exec("INSERT INTO b VALUES (1, 0)")
	if origin := field(awaitRecords(run, "b", 1)[0], "source.origin").Text(); origin != "east" {
		t.Errorf("the origin is %q", origin)
	}
}

// awaitRecords waits for so many records of a table, in a stream that is never idle.
func awaitRecords(run *plugintest.Run, table string, n int) []data.Record {
	run.Await("the records of "+table, func() bool { return len(logcapture.Of(table, run.Records())) >= n })
	return logcapture.Of(table, run.Records())
}
