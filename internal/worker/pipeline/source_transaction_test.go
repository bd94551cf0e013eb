package pipeline

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// rehearsal plays a sender's part on a clock of its own.
type rehearsal struct {
	*boundaries
	log bytes.Buffer
	now time.Time
	// commits has the time of each since the start.
	commits []time.Duration
	err     error
}

func rehearse(settings spec.Transactions) *rehearsal {
	r := &rehearsal{now: time.Unix(0, 0)}
	r.boundaries = newBoundaries(&Task{
		Worker: &spec.Worker{FlushInterval: time.Second}, Kept: &sync.Map{}, Log: slog.New(slog.NewTextHandler(&r.log, nil)),
		Connector: &spec.Connector{Transactions: &settings, Clients: spec.Clients{Producer: &kafka.Settings{TransactionTimeout: time.Minute}}},
	})
	return r
}

func (r *rehearsal) commit() {
	r.commits = append(r.commits, r.now.Sub(time.Unix(0, 0)))
	r.committed()
}

// send emits a batch n times, each followed by a pause.
func (r *rehearsal) send(batch plugin.Batch, n int, pause time.Duration) {
	for ; n > 0 && r.err == nil; n-- {
		if r.endsBefore(r.now, &batch) {
			r.commit()
		}
		r.add(r.now, &job{batch: &batch})
		next := r.now.Add(pause)
		for {
			commit, again, err := r.decide(r.now, false)
			if r.err = err; commit {
				r.commit()
			}
			if again.IsZero() || !again.Before(next) {
				break
			}
			r.now = again
		}
		r.now = next
	}
}

func (r *rehearsal) expect(t *testing.T, commits int, first time.Duration) {
	t.Helper()
	if r.err != nil || len(r.commits) != commits || commits > 0 && r.commits[0] != first {
		t.Fatalf("got commits at %v and error %v, want %d from %s", r.commits, r.err, commits, first)
	}
}

func records(n int, exact bool) plugin.Batch {
	return plugin.Batch{Records: make([]data.Record, n), Exact: exact}
}

func TestTransactionsFollowTheLoad(t *testing.T) {
	poll := spec.Transactions{Boundary: spec.AtPoll, Replays: true}
	quiet, busy, burst, idle := rehearse(poll), rehearse(poll), rehearse(poll), rehearse(poll)
	quiet.send(records(1, true), 10, 10*time.Millisecond)
	quiet.expect(t, 10, holdPerBatch+holdPerRecord)
	busy.send(records(100, true), 3500, time.Millisecond)
	busy.expect(t, 3, longestHold)
	burst.send(records(100_000, true), 1, time.Minute)
	burst.expect(t, 1, longestLull)
	idle.send(plugin.Batch{Positions: make([]plugin.Position, 1), Exact: true}, 25, 100*time.Millisecond)
	idle.expect(t, 2, time.Second)
}

func TestAnIntervalYieldsToAStretchThatNeedsTime(t *testing.T) {
	r := rehearse(spec.Transactions{Boundary: spec.AtInterval, Interval: 30 * time.Second, Replays: true, Required: true})
	r.send(records(1, true), 29, time.Second)
	r.expect(t, 0, 0)
	r.send(records(1, false), 40, time.Second)
	if !r.awaited.Load() {
		t.Error("the source is not asked for an exact position")
	}
	r.send(records(1, true), 1, time.Second)
	r.expect(t, 2, 29*time.Second)
}

func TestAStretchThatIsTooLong(t *testing.T) {
	requested := rehearse(spec.Transactions{Boundary: spec.AtPoll, Replays: true})
	requested.send(records(1, false), 50, time.Second)
	requested.expect(t, 5, 45*time.Second)
	requested.send(records(1, true), 1, time.Second)
	requested.send(records(1, false), 10, time.Second)
	requested.expect(t, 6, 45*time.Second)
	if got := strings.Count(requested.log.String(), "repeats them"); got != 1 {
		t.Errorf("got %d warnings, want 1", got)
	}

	var kept sync.Map
	for _, want := range []plugin.Class{plugin.ClassOutage, plugin.ClassFatal} {
		required := rehearse(spec.Transactions{Boundary: spec.AtPoll, Replays: true, Required: true})
		required.task.Kept = &kept
		required.send(records(1, false), 50, time.Second)
		if len(required.commits) > 0 || plugin.ClassOf(required.err, plugin.ClassBadRecord) != want {
			t.Errorf("got commits at %v and error %v, want none and class %d", required.commits, required.err, want)
		}
	}
}

func TestAHugeSourceTransactionIsCutAtExactPositions(t *testing.T) {
	r := rehearse(spec.Transactions{Boundary: spec.AtConnector, Replays: true, Required: true})
	batch := records(1, true)
	batch.MidTransaction = true
	r.send(batch, 100, time.Second)
	r.expect(t, 2, 45*time.Second)
	r.send(plugin.Batch{Exact: true}, 1, time.Second)
	r.expect(t, 3, 45*time.Second)
}

func TestASourceThatCannotReplayCommitsAnywhere(t *testing.T) {
	r := rehearse(spec.Transactions{Boundary: spec.AtPoll})
	r.send(records(1, false), 3, time.Second)
	r.expect(t, 3, holdPerBatch+holdPerRecord)
}
