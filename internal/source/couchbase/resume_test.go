package couchbase_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
)

// interruptedTwice returns the position at seqno of a run that resumes a first snapshot of three after its first item.
func (s *shop) interruptedTwice(seqno uint64) plugin.Positions {
	s.config["couchbase.batch.size.max"] = "1"
	run := s.readAll(storedAt(parse(s.t, `{"bySeqno":1,"vbuuid":%d,"snapshotStartSeqno":0,"snapshotEndSeqno":3}`, int64(s.VBucket(0).FailoverLog[0].UUID))))
	for _, b := range run.Batches() {
		if len(b.Positions) > 0 && member(b.Positions[0].Offset, "bySeqno") == seqno {
			return storedAt(b.Positions[0].Offset)
		}
	}
	s.t.Fatalf("no position at seqno %d", seqno)
	return nil
}

func TestADeletionBetweenTwoPartsOfABackfillIsNotLostInSilence(t *testing.T) {
	s := small(t, nil)
	s.set("published", "b", "c")
	s.Delete("", "published")
	s.set("d")
	stored := s.interruptedTwice(2)
	s.Purge()
	mention(t, s.run(stored).AwaitFailure(), "gap", "purged")
}

func TestAFailoverWithinAResumedBackfillGoesBackToItsBeginning(t *testing.T) {
	s := small(t, props{polling: "0"})
	s.set("a", "b", "c")
	s.HoldPersistence(1)
	s.set("lost")
	stored := s.interruptedTwice(2)
	s.Failover(s.ActiveNode(0))
	s.ReleasePersistence()
	expect(t, keys(s.readAll(stored).Records()), "a", "b", "c")
}
