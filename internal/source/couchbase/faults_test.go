package couchbase_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func TestStartPositionsAreStoredBeforeAnyStream(t *testing.T) {
	s := small(t, props{from: "SAVED_OFFSET_OR_NOW"})
	s.set("old")
	host := &plugintest.Host{}
	host.OnEmit = func(b *plugin.Batch) {
		if len(host.Batches()) == 0 && (len(b.Positions) != 1 || len(s.StreamRequests()) > 0) {
			t.Errorf("the first batch has %d positions, after %d stream requests", len(b.Positions), len(s.StreamRequests()))
		}
	}
	expect(t, keys(plugintest.Start(t, s.source(), 1, host).AwaitIdle()))
}

func TestNowAndBeginningDisregardPositionsAtAStartButNotAfterAnOutage(t *testing.T) {
	for mode, want := range map[string][]string{"NOW": {"live", "missed"}, "BEGINNING": {"a", "b", "live", "missed"}} {
		t.Run(mode, func(t *testing.T) {
			s := small(t, nil)
			s.set("a")
			stored := s.readAll(nil).Stored()
			s.set("b")
			s.config[from] = mode
			run := s.run(stored)
			run.AwaitIdle()
			s.set("live")
			s.catchUp(run, 1)
			s.SetDown(true)
			awaitOutage(run)
			s.set("missed")
			s.SetDown(false)
			expect(t, s.catchUp(run, 1), want...)
		})
	}
}

func TestPositionsMoveWithoutRecords(t *testing.T) {
	s := small(t, props{"couchbase.collections": "app.quiet"})
	s.CreateCollection("app.quiet")
	run := s.run(nil)
	s.put("app.quiet", "_txn:atr-1", `{}`)
	expect(t, s.catchUp(run, 1))
	s.set("elsewhere", "too")
	s.Delete("", "elsewhere")
	s.set("last")
	expect(t, s.catchUp(run, 1))
	run.Stop()
	if member(run.Stored().Offset(partition(0)), "collectionsManifestUid") == 0 {
		t.Error("the manifest's UID was not stored")
	}
	s.Purge()
	s.put("app.quiet", "next", `{}`)
	expect(t, keys(s.readAll(run.Stored()).Records()), "next")
}

func TestPurgedDeletionsAreNeverLostInSilence(t *testing.T) {
	s := small(t, nil)
	s.set("kept", "gone")
	stored := s.readAll(nil).Stored()
	s.Delete("", "gone")
	s.set("new")
	s.Purge()

	run := s.run(stored)
	mention(t, run.AwaitFailure(), "gap", "vBucket 0", "seqno 2", "purged", `{"millrace.on.gap":"replay"}`, "/connectors/orders/config")
	expect(t, keys(run.Records()))
	for action, want := range map[string][]string{"replay": {"kept", "new"}, "skip": {"new"}} {
		s.config["millrace.on.gap"] = action
		run = s.readAll(stored)
		expect(t, keys(run.Records()), want...)
		mention(t, run.Log(), "WARN", "purged")
	}
}

// The server answers each of these with a rollback to 0.
func TestInterruptedBackfillOfAPurgedBucket(t *testing.T) {
	for name, c := range map[string]struct {
		seqno     int
		deleteNow bool
		want      []string
	}{
		"past the purge seqno it goes on":          {seqno: 5, want: []string{"d"}},
		"before it the snapshot is read again":     {seqno: 1, want: []string{"a", "b", "c", "d"}},
		"a purge past the snapshot's end is a gap": {seqno: 1, deleteNow: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := small(t, props{"couchbase.batch.size.max": "1"})
			s.set("a", "b", "gone")
			s.Delete("", "gone")
			s.set("c", "d")
			if c.deleteNow {
				s.Delete("", "a")
				s.set("e")
			}
			s.Purge()
			stored := storedAt(parse(t, `{"bySeqno":%d,"vbuuid":%d,"snapshotStartSeqno":0,"snapshotEndSeqno":6}`, c.seqno, int64(s.VBucket(0).FailoverLog[0].UUID)))
			if c.deleteNow {
				mention(t, s.run(stored).AwaitFailure(), "gap")
				return
			}
			run := s.readAll(stored)
			expect(t, keys(run.Records()), c.want...)
			for _, b := range run.Batches() {
				if len(b.Positions) > 0 && member(b.Positions[0].Offset, "bySeqno") != 6 {
					t.Errorf("the stored position gave way to %v", b.Positions[0].Offset)
				}
			}
		})
	}
}

func TestFlushIsAGap(t *testing.T) {
	s := small(t, nil)
	s.set("a")
	run := s.run(nil)
	s.catchUp(run, 1)
	s.Flush()
	mention(t, run.AwaitFailure(), "gap", "flush")
}

func TestAChangeThatAFailoverLosesIsNeverPublished(t *testing.T) {
	for _, ephemeral := range []bool{false, true} {
		t.Run(fmt.Sprint("ephemeral=", ephemeral), func(t *testing.T) {
			t.Parallel()
			s := newShop(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 1, Ephemeral: ephemeral}, nil)
			s.set("kept")
			run := s.run(nil)
			s.catchUp(run, 1)
			run.AwaitIdle()
			s.HoldPersistence(1)
			s.set("lost")
			awaitGate(run)
			s.Failover(s.ActiveNode(0))
			s.ReleasePersistence()
			s.set("next", "more")
			expect(t, s.catchUp(run, 1), "kept", "next", "more")
		})
	}
}

func TestRollbackGoesBackNoFurtherThanItMust(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("at a start=", restart), func(t *testing.T) {
			s := small(t, props{polling: "0"})
			s.set("kept")
			s.HoldPersistence(1)
			s.set("lost", "too")
			run := s.run(nil)
			seen := len(s.catchUp(run, 1))
			if restart {
				run.Stop()
			}
			s.Failover(s.ActiveNode(0))
			s.ReleasePersistence()
			s.set("next")
			if restart {
				run, seen = s.run(run.Stored()), 0
			}
			expect(t, s.catchUp(run, 1)[seen:], "next")
			mention(t, run.Log(), "WARN", "lost changes", "position=3", "kept=1")
		})
	}
}

func TestVersionsAreMergedUnlessTheBucketKeepsHistory(t *testing.T) {
	t.Parallel()
	for history, want := range map[bool][]string{false: {"-a"}, true: {"a", "a", "-a"}} {
		s := newShop(t, dcpserver.Options{VBuckets: 1, History: history}, nil)
		s.set("a", "a")
		s.Expire("", "a")
		expect(t, keys(s.readAll(nil).Records()), want...)
	}
}

func TestCollectionsThatComeAndGo(t *testing.T) {
	s := small(t, nil)
	run := s.run(nil)
	run.AwaitIdle()
	s.CreateCollection("app.50%")
	s.put("app.50%", "a", `{}`)
	expect(t, []string{run.AwaitRecords(1)[0].Topic}, "shop.app.50_")

	s.config["couchbase.collections"] = "app.50%"
	only := s.run(nil)
	s.catchUp(only, 1)
	s.DropCollection("app.50%")
	expect(t, s.catchUp(run, 1), "a")
	mention(t, run.Log(), "collection app.50% was dropped", "no deletions")
	mention(t, only.AwaitFailure(), "has been dropped", "couchbase.collections")
}

func TestACollectionThatIsMadeAgainLosesNothing(t *testing.T) {
	s := small(t, props{"couchbase.collections": "app.orders,app.other"})
	s.CreateCollection("app.orders")
	s.CreateCollection("app.other")
	run := s.run(nil)
	s.catchUp(run, 1)
	s.DropCollection("app.orders")
	s.CreateCollection("app.orders")
	s.put("app.orders", "a", `{}`)
	s.put("app.other", "b", `{}`)
	mention(t, run.AwaitFailure(), "app.orders has been dropped", "restart the task")
	expect(t, keys(s.readAll(run.Stored()).Records()), "a", "b")
}

func TestACollectionAddedToTheConfigStartsAtThePositions(t *testing.T) {
	s := small(t, props{"couchbase.collections": "_default._default"})
	s.CreateCollection("app.late")
	s.put("app.late", "before", `{}`)
	stored := s.readAll(nil).Stored()
	s.put("app.late", "after", `{}`)
	s.config["couchbase.collections"] += ",app.late"
	expect(t, keys(s.readAll(stored).Records()), "after")
}

func TestSystemDocumentsAreFiltered(t *testing.T) {
	s := small(t, nil)
	s.CreateCollection("_system._mobile")
	s.put("_system._mobile", "sync", `{}`)
	s.set("_txn:client-record", "a")
	expect(t, keys(s.readAll(nil).Records()), "a")
	s.config["couchbase.event.filter"] = "AllPassIncludingSystemFilter"
	expect(t, keys(s.readAll(nil).Records()), "sync", "_txn:client-record", "a")
}

func TestStagedWritesAreNoChanges(t *testing.T) {
	s := small(t, nil)
	s.Set("replaced", `"old"`)
	s.set("removed")
	run := s.run(nil)
	s.catchUp(run, 1)
	s.Stage(dcpserver.Document{Key: "replaced", Value: []byte(`"new"`)})
	s.Stage(dcpserver.Document{Key: "inserted", Value: []byte(`"new"`)})
	s.Stage(dcpserver.Document{Key: "removed"})
	expect(t, s.catchUp(run, 1), "replaced", "removed")

	// All that a backfill gets of the committed documents is their staged versions.
	backfill := s.readAll(nil).Records()
	expect(t, append(keys(backfill), backfill[0].Value.Text()), "replaced", "removed", `"old"`)

	for _, key := range []string{"replaced", "inserted", "removed"} {
		s.Commit("", key)
	}
	expect(t, s.catchUp(run, 1)[2:], "replaced", "inserted", "-removed")
	expect(t, []string{run.Records()[2].Value.Text()}, `"new"`)
}

func TestNowWaitsForAnInactiveVBucket(t *testing.T) {
	s := small(t, props{from: "SAVED_OFFSET_OR_NOW", timeout: "1s"})
	s.set("old")
	s.SetInactive(0, true)
	run := s.run(nil)
	awaitOutage(run)
	s.SetInactive(0, false)
	expect(t, s.catchUp(run, 1))
}

func TestDisconnectsInsideASnapshotRepeatNothing(t *testing.T) {
	s := small(t, nil)
	s.set("a")
	run := s.run(nil)
	s.catchUp(run, 1)
	s.DropAfterMarker()
	s.set("b")
	s.catchUp(run, 1)
	s.DropAfterItems(1)
	s.set("c", "d")
	expect(t, s.catchUp(run, 1), "a", "b", "c", "d")
	mention(t, run.Outage(), "was lost")
	for _, r := range s.StreamRequests() {
		if r.Status != dcpserver.StatusOK || r.Flags&dcpserver.FlagActiveOnly == 0 {
			t.Errorf("a request was refused, or would have taken a replica: %+v", r)
		}
	}
}

func TestOneStreamEndsAndOneIsOpened(t *testing.T) {
	t.Parallel()
	const vbuckets = 64
	s := newShop(t, dcpserver.Options{Nodes: 3, Replicas: 1, VBuckets: vbuckets}, nil)
	run := s.run(nil)
	run.AwaitIdle()
	id, before := s.VBucketOf("a"), len(s.StreamRequests())
	s.MoveVBucket(id, (s.ActiveNode(id)+1)%3)
	for _, reason := range []dcpserver.EndReason{dcpserver.EndDisconnected, dcpserver.EndTooSlow, dcpserver.EndBackfillFailed, dcpserver.EndRollback} {
		s.set("a")
		s.catchUp(run, vbuckets)
		s.EndStreams(reason, id)
	}
	expect(t, keys(run.Records()), "a", "a", "a", "a")
	if slices.ContainsFunc(s.StreamRequests()[before:], func(r dcpserver.StreamRequest) bool { return r.VBucket != id }) || run.Outage() != nil {
		t.Errorf("other streams were opened again too; last outage: %v", run.Outage())
	}
}

func TestTheClusterIsFoundOnceItsSeedHasLeft(t *testing.T) {
	s := small(t, nil)
	seed := s.ActiveNode(0)
	s.config["couchbase.seed.nodes"] = s.Seeds()[seed]
	run := s.run(nil)
	run.AwaitIdle()
	s.Failover(seed)
	s.set("a")
	expect(t, s.catchUp(run, 1), "a")
}

func TestTroubleIsAnOutageThatPasses(t *testing.T) {
	for reason, c := range map[string]struct{ cause, mend func(*shop) }{
		"has not answered":         {func(s *shop) { s.Silence(dcpserver.DCPLinks) }, func(*shop) {}},
		"what they have persisted": {func(s *shop) { s.Silence(dcpserver.KVLinks) }, func(*shop) {}},
		"damaged":                  {func(s *shop) { s.CorruptItems(1) }, func(*shop) {}},
		"Data DCP Reader":          {func(s *shop) { s.SetPrivileged(false) }, func(s *shop) { s.SetPrivileged(true) }},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, dcpserver.Options{VBuckets: 1, Compress: true}, props{timeout: "2s"})
			run := s.run(nil)
			run.AwaitIdle()
			c.cause(s)
			value := `"` + strings.Repeat("x", 500) + `"`
			s.Set("a", value)
			run.Await(reason, func() bool { return strings.Contains(fmt.Sprint(run.Outage()), reason) })
			c.mend(s)
			expect(t, append(s.catchUp(run, 1), run.Records()[0].Value.Text()), "a", value)
		})
	}
}

func TestHeldChangesAreBoundedAndSurviveAFailover(t *testing.T) {
	s := small(t, props{"couchbase.collections": "_default._default"})
	s.CreateCollection("app.other")
	run := s.run(nil)
	s.catchUp(run, 1)
	s.HoldPersistence(1)
	value := `"` + strings.Repeat("x", 10_000) + `"`
	for n := range 400 {
		s.Set(fmt.Sprint("lost", n), value)
	}
	awaitGate(run)
	run.Await("a full window", func() bool {
		return slices.ContainsFunc(s.Connections(dcpserver.DCPLinks), func(c dcpserver.Connection) bool { return c.Unacknowledged >= 64<<10 })
	})
	s.Failover(s.ActiveNode(0))
	s.ReleasePersistence()
	for n := range 400 {
		s.Set(fmt.Sprint("kept", n), value)
		s.put("app.other", fmt.Sprint("other", n), value)
	}
	got := s.catchUp(run, 1)
	if len(got) != 400 || slices.ContainsFunc(got, func(key string) bool { return !strings.HasPrefix(key, "kept") }) {
		t.Errorf("got %d records: %.100s", len(got), fmt.Sprint(got))
	}
}
