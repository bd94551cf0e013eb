package plugintest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Fixture is an empty system for a source to read. Its changes are numbered from 1.
type Fixture interface {
	// Source returns a source whose batches hold at most batchSize records.
	Source(batchSize int) plugin.Source
	// Write commits the changes first to last, each to be one record. It spreads
	// them over several streams, such as tables, so that there is work for several tasks.
	Write(first, last int)
	// Identify returns a record's change, and the stream within which changes keep their order.
	Identify(r data.Record) (change int, stream string)
	// Interrupt makes the system unreachable until restore is called.
	Interrupt() (restore func())
}

// changes is how many a test writes at a time.
const changes = 24

// SourceSuite checks that a source delivers every change, in order and with no
// repeats beyond those it owns up to, whatever its batches, tasks, restarts and outages.
func SourceSuite(t *testing.T, newFixture func(*testing.T) Fixture) {
	for _, batchSize := range []int{1, 5, 1000} {
		for _, tasks := range []int{1, 2, 7} {
			t.Run(fmt.Sprintf("batches of %d in %d tasks", batchSize, tasks), func(t *testing.T) {
				testSteady(t, newFixture(t), batchSize, tasks)
			})
		}
	}
	t.Run("restart after each batch", func(t *testing.T) {
		for batches, delivered := 1, 0; delivered < changes; batches++ {
			delivered = testRestart(t, newFixture(t), batches)
		}
	})
	t.Run("idle", func(t *testing.T) { testIdle(t, newFixture(t)) })
	t.Run("outage", func(t *testing.T) { testOutage(t, newFixture(t)) })
}

func testSteady(t *testing.T, f Fixture, batchSize, tasks int) {
	f.Write(1, changes)
	run := Start(t, f.Source(batchSize), tasks, &Host{})
	run.AwaitRecords(changes)
	f.Write(changes+1, 2*changes)
	run.AwaitRecords(2 * changes)
	verify(t, f, run.AwaitIdle(), 2*changes, false)
	if run.Tasks() > tasks {
		t.Errorf("%d tasks were planned", run.Tasks())
	}
	for _, batch := range run.Batches() {
		if len(batch.Records) > batchSize || len(batch.Records) > 0 && batch.Bytes == 0 {
			t.Errorf("a batch has %d records and %d bytes", len(batch.Records), batch.Bytes)
		}
	}
}

// testRestart returns how many records came before the crash.
func testRestart(t *testing.T, f Fixture, batches int) int {
	const batchSize = 3
	f.Write(1, changes)
	first := Start(t, f.Source(batchSize), 1, &Host{CrashAfter: batches})
	// Batch sizes may depend on timing, so all can arrive in fewer batches than the crash waits for.
	first.Await("a crash or every change", func() bool { return first.ctx.Err() != nil || len(first.Records()) >= changes })
	first.mu.Lock()
	first.CrashAfter = first.filled
	first.mu.Unlock()
	if err := first.AwaitFailure(); !errors.Is(err, ErrCrashed) {
		t.Fatalf("Run did not return the error of Emit, but: %v", err)
	}
	second := Start(t, f.Source(batchSize), 2, first.Next())
	defer second.Stop()
	awaitAll(second, f, first.Records(), changes)
	taken := first.Batches()
	verify(t, f, append(first.Records(), second.AwaitIdle()...), changes, !taken[len(taken)-1].Exact)
	return len(first.Records())
}

func testIdle(t *testing.T, f Fixture) {
	first := Start(t, f.Source(changes), 1, &Host{})
	verify(t, f, first.AwaitIdle(), 0, false)
	first.Stop()
	f.Write(1, changes) // while nothing runs, after a run that had no record to store a position with

	second := Start(t, f.Source(changes), 1, first.Next())
	second.AwaitRecords(changes)
	verify(t, f, second.AwaitIdle(), changes, false)
	second.Stop()
	if batches := second.Batches(); !batches[len(batches)-1].Exact {
		t.Error("an idle source does not call its position exact")
	}
	third := Start(t, f.Source(changes), 1, second.Next())
	verify(t, f, third.AwaitIdle(), 0, false)
}

func testOutage(t *testing.T, f Fixture) {
	f.Write(1, changes)
	run := Start(t, f.Source(changes), 2, &Host{})
	run.AwaitRecords(changes)
	restore := f.Interrupt()
	run.Await("an outage", func() bool { return run.Outage() != nil })
	restore()
	f.Write(changes+1, 2*changes)
	awaitAll(run, f, nil, 2*changes)
	verify(t, f, run.AwaitIdle(), 2*changes, true)
}

func awaitAll(run *Run, f Fixture, earlier []data.Record, last int) {
	run.t.Helper()
	run.Await("every change", func() bool {
		return !errors.Is(audit(f, slices.Concat(earlier, run.Records()), last, true), errLost)
	})
}

func verify(t *testing.T, f Fixture, records []data.Record, last int, mayRepeat bool) {
	t.Helper()
	if err := audit(f, records, last, mayRepeat); err != nil {
		t.Fatal(err)
	}
}

// The guarantees that a source can break.
var (
	errLost      = errors.New("a change was lost")
	errPhantom   = errors.New("a change was never written")
	errRepeated  = errors.New("a change was repeated")
	errReordered = errors.New("a change came after a later one of its stream")
)

// audit checks records against the changes 1 to last.
func audit(f Fixture, records []data.Record, last int, mayRepeat bool) error {
	seen, latest := map[int]bool{}, map[string]int{}
	for _, record := range records {
		switch change, stream := f.Identify(record); {
		case change < 1 || change > last:
			return fmt.Errorf("%w: %d", errPhantom, change)
		case seen[change] && !mayRepeat:
			return fmt.Errorf("%w: %d", errRepeated, change)
		case seen[change]:
		case change < latest[stream]:
			return fmt.Errorf("%w: %d", errReordered, change)
		default:
			seen[change], latest[stream] = true, change
		}
	}
	for change := 1; change <= last; change++ {
		if !seen[change] {
			return fmt.Errorf("%w: %d", errLost, change)
		}
	}
	return nil
}
