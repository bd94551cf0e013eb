//go:build integration

package pglog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

var (
	expect   = logcapture.Expect
	contains = logcapture.Contains
	field    = logcapture.Field
)

func ids(op string, first, last int) string {
	var words []string
	for id := first; id <= last; id++ {
		words = append(words, fmt.Sprint(op, id))
	}
	return strings.Join(words, " ")
}

func TestIdleSlotHoldsNoLog(t *testing.T) {
	t.Parallel()
	server := rig.StartPostgres(t, logical())
	db, busy := openOn(t, server), openOn(t, server)
	db.Fill("a", 1, true)
	run := db.start(nil)
	busy.Fill("elsewhere", 5000, true)
	end := db.text("pg_current_wal_lsn()")
	rig.Eventually(t, "the slot to let go", func() error {
		// The server notes where decoding may restart only with a checkpoint, or every 15 seconds.
		if busy.Exec("INSERT INTO elsewhere SELECT max(id) + 1, 0 FROM elsewhere; CHECKPOINT"); db.text(db.ofSlot("restart_lsn >= '"+end+"'")) != "true" {
			return errors.New("it holds the log")
		}
		return nil
	})
	// A server that shuts down waits for its readers to confirm all that it has sent.
	server.Restart(t)
	db.pg.Exec(t, "INSERT INTO a VALUES (2, 0)")
	expect(t, run, "a", "r1 c2")
}

func TestSlotWaitsForStoredOffsets(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	release, host := make(chan struct{}), &plugintest.Host{}
	host.OnEmit = func(batch *plugin.Batch) {
		if len(batch.Records) > 0 {
			<-release
		}
	}
	// The stream is held up for longer than the server would wait for a silent reader.
	run := db.Start(t, rig.Props{"driver.options": "-c wal_sender_timeout=10s"}, host)
	logcapture.AwaitLog(run, "Streaming from", 1)
	db.Exec("INSERT INTO a VALUES (1, 0)")
	end := db.text("pg_current_wal_lsn()")
	db.await("SELECT reply_time > backend_start + '11s' FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = current_database()")
	if db.text(db.ofSlot("confirmed_flush_lsn < '"+end+"'")) != "true" {
		t.Error("the slot was told of a change that is not stored")
	}
	close(release)
	db.await(db.ofSlot("confirmed_flush_lsn >= '" + end + "'"))
}

func TestGaps(t *testing.T) {
	t.Parallel()
	const drop, create = "SELECT pg_drop_replication_slot(current_database())", "SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')"
	for name, c := range map[string]struct {
		statements []string
		cause      string
	}{
		"dropped":        {[]string{drop}, "does not exist, as after a failover"},
		"made anew":      {[]string{drop, create}, "offset.mismatch.strategy=trust_slot"},
		"no publication": {[]string{"DROP PUBLICATION dbz_publication"}, "publication dbz_publication does not exist"},
		"invalidated":    {[]string{"SELECT pg_switch_wal()", "CREATE TABLE b (id int PRIMARY KEY)", "SELECT pg_switch_wal()", "CHECKPOINT"}, "has invalidated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sharedServer(t)
			if name == "invalidated" {
				server = rig.StartPostgres(t, logical().With(rig.Props{"max_slot_wal_keep_size": "1MB"}))
			}
			db := openOn(t, server)
			db.Fill("a", 1, true)
			first := db.stop(db.start(nil))
			db.Exec("INSERT INTO a VALUES (2, 0)")
			for _, statement := range c.statements {
				db.Exec(statement)
			}
			before := db.text(db.ofSlot("confirmed_flush_lsn"))
			contains(t, db.Start(t, nil, first.Next()).AwaitFailure(), c.cause, "snapshot.mode=when_needed", "DELETE /connectors/NAME/offsets")
			if db.text(db.ofSlot("confirmed_flush_lsn")) != before {
				t.Error("the failed run changed the slot")
			}
			again := db.start(rig.Props{"snapshot.mode": "when_needed"}, first)
			db.Exec("INSERT INTO a VALUES (3, 0)")
			expect(t, again, "a", "r1 r2 c3")
		})
	}
}

func TestSlotAheadCanBeTrusted(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	first := db.stop(db.start(nil))
	db.Exec("CREATE TABLE b (id int PRIMARY KEY)")
	db.Exec("SELECT pg_replication_slot_advance(current_database(), pg_current_wal_lsn())")
	db.Exec("INSERT INTO a VALUES (1, 0)")
	expect(t, db.start(rig.Props{"offset.mismatch.strategy": "trust_slot"}, first), "a", "c1")
}

func TestRowsThatShareAnLSNSurviveRestarts(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	config := rig.Props{"max.batch.size": "7", "provide.transaction.metadata": "true"}
	run := db.stop(db.start(config))
	copyRows(t, db.conn, "a", 1, 20)
	var records []data.Record
	for len(records) < 22 {
		host := run.Next()
		host.CrashAfter = 1
		run = db.Start(t, config, host)
		contains(t, run.AwaitFailure(), plugintest.ErrCrashed.Error())
		records = append(records, run.Records()...)
	}
	rows := logcapture.Of("a", records)
	if got := logcapture.Summary(rows); got != ids("c", 1, 20) || !field(rows[0], "source.lsn").Equal(field(rows[19], "source.lsn")) {
		t.Fatalf("got %s, from LSN %v to %v", got, field(rows[0], "source.lsn"), field(rows[19], "source.lsn"))
	}
	if order, count := field(rows[19], "transaction.total_order").Int(), field(records[21], "event_count").Int(); order != 20 || count != 20 {
		t.Errorf("the last change is number %d of %d", order, count)
	}
}

// Before 3.7, Debezium's offset does not say how many rows at its LSN were emitted.
func TestOffsetsOfOlderDebezium(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	keep := rig.Props{"lsn.flush.mode": "manual"}
	first := db.start(keep)
	db.Exec("BEGIN; INSERT INTO a VALUES (1, 0)")
	copyRows(t, db.conn, "a", 2, 4)
	db.Exec("DELETE FROM a WHERE id = 1; COMMIT")
	records := expect(t, first, "a", "c1 c2 c3 c4 d1 -1")
	db.stop(first)
	for at, want := range map[int]string{0: "c2 c3 c4 d1 -1", 2: "c3 c4 d1 -1", 4: "d1 -1"} {
		stored, r := first.Stored(), records[at]
		for id, p := range stored {
			text := fmt.Sprintf(`{"lsn": %[1]d, "lsn_proc": %[1]d, "txId": %d, "messageType": %q, "ts_usec": 1, "kept": 1}`,
				field(r, "source.lsn").Int(), field(r, "source.txId").Int(), map[string]string{"c": "INSERT", "d": "DELETE"}[field(r, "op").Text()])
			offset, err := data.ParseJSON([]byte(text))
			rig.Must(t, err)
			stored[id] = plugin.Position{Partition: p.Partition, Offset: offset}
		}
		run := db.Start(t, keep, &plugintest.Host{Positions: stored})
		expect(t, run, "a", want)
		if _, kept := logcapture.Offset(db.stop(run).Stored()).Get("kept"); !kept {
			t.Error("an unknown member of the offset was dropped")
		}
	}
}

func TestSnapshotOnAnExistingSlotRepeatsNothing(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 1, true)
	db.stop(db.start(nil))
	db.Exec("INSERT INTO a VALUES (2, 0)")
	run := db.start(nil)
	db.Exec("INSERT INTO a VALUES (3, 0)")
	expect(t, run, "a", "r1 r2 c3")
	db.await("SELECT count(*) = 1 FROM pg_replication_slots WHERE database = current_database()")

	rival := db.Start(t, rig.Props{"topic.prefix": "rival"}, &plugintest.Host{})
	rival.Await("an outage", func() bool { return rival.Outage() != nil })
	contains(t, rival.Outage(), "is in use")
}

func TestModesThatLeaveNoSlot(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 2, true)
	const none = "SELECT count(*) = 0 FROM pg_replication_slots WHERE database = current_database()"
	once := db.Start(t, rig.Props{"snapshot.mode": "initial_only"}, &plugintest.Host{})
	logcapture.AwaitLog(once, "The snapshot is complete", 1)
	if got := logcapture.Summary(once.Records()); got != "r1 r2" || db.text(none) != "true" || db.text("SELECT count(*) FROM pg_publication") != "0" {
		t.Errorf("got %s, or a slot or a publication", got)
	}
	drop := rig.Props{"slot.drop.on.stop": "true"}
	run := db.start(drop)
	run.Stop()
	db.await(none)
	contains(t, db.start(drop, run).Log(), "since slot.drop.on.stop is true")
}

func TestSlotOfAnotherPlugin(t *testing.T) {
	t.Parallel()
	db := open(t)
	db.Fill("a", 0, true)
	db.Exec("SELECT pg_create_logical_replication_slot(current_database(), 'test_decoding')")
	for _, refusal := range []any{db.check(nil), db.Start(t, nil, &plugintest.Host{}).AwaitFailure()} {
		contains(t, refusal, "slot.name: ", "decodes with test_decoding", "pg_create_logical_replication_slot('NEW_NAME', 'pgoutput')")
	}
}
