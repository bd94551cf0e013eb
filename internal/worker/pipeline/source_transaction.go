package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// boundaries decides where a source's transactions end. The sender's goroutine uses it.
//
// One may end only at an exact position, and Kafka aborts one that outlasts its timeout. A stretch
// between exact positions that is too long for that can never be delivered exactly once. Trying
// again for ever would deliver nothing, so it is either committed in parts, aloud, or fails the task.
type boundaries struct {
	task *Task
	spec.Transactions
	pace pace
	// limit is the age at which a transaction must end, to leave its commit time.
	limit time.Duration
	// awaited tells the source that the transaction is due and cannot end.
	awaited atomic.Bool

	// idleDue is when to commit positions that came without records, if there are such.
	idleDue time.Time
	urgent  bool
	// inexact says that a restart would repeat records, and split that some of those are committed.
	inexact, split bool
	// midway is inside a transaction of the source that must not be cut.
	midway bool
}

func newBoundaries(t *Task) *boundaries {
	b := &boundaries{task: t, Transactions: *t.Connector.Transactions, limit: t.Connector.Clients.Producer.TransactionTimeout * 3 / 4}
	if b.Boundary == spec.AtInterval {
		b.pace.interval = max(b.Interval, time.Nanosecond)
	}
	return b
}

func holdsRecords(batch *plugin.Batch) bool { return len(batch.Records)+len(batch.Skipped) > 0 }

// endsAt reports whether a transaction may end after a batch, whatever came before.
func (b *boundaries) endsAt(batch *plugin.Batch) bool {
	return !b.Replays || batch.Exact && (b.Boundary != spec.AtConnector || !batch.MidTransaction)
}

func (b *boundaries) mayEnd() bool { return (!b.inexact || b.split) && !b.midway }

func (b *boundaries) open() bool { return !b.pace.begun.IsZero() || !b.idleDue.IsZero() || b.urgent }

// endsBefore reports whether to commit ahead of a batch, so that the stretch which it begins has time enough.
func (b *boundaries) endsBefore(now time.Time, batch *plugin.Batch) bool {
	return b.mayEnd() && holdsRecords(batch) && !b.endsAt(batch) && !b.pace.begun.IsZero() && now.Sub(b.pace.begun) > b.limit/3
}

// add notes a batch that has gone to the producer.
func (b *boundaries) add(now time.Time, j *job) {
	batch := j.batch
	switch {
	case holdsRecords(batch):
		b.pace.add(now, len(batch.Records), batch.Bytes)
		b.inexact = b.Replays
	case b.idleDue.IsZero() && (len(batch.Positions) > 0 || batch.OnStored != nil):
		b.idleDue = now.Add(b.task.Worker.FlushInterval)
	}
	if batch.Exact {
		b.inexact, b.split, b.midway = false, false, !b.endsAt(batch)
	}
	b.urgent = b.urgent || j.urgent
}

// decide says whether to commit now. If not, it should be asked again after the next batch, or by the time that it gives, if any.
func (b *boundaries) decide(now time.Time, busy bool) (commit bool, again time.Time, err error) {
	if !b.open() {
		return false, again, nil
	}
	due := b.idleDue
	if !b.pace.begun.IsZero() {
		due = b.pace.due(busy)
	}
	overdue := b.pace.begun.Add(b.limit)
	switch {
	case b.urgent:
	case b.pace.begun.IsZero() && !now.Before(due):
		return b.mayEnd(), again, nil
	case now.Before(due) && (b.pace.begun.IsZero() || due.Before(overdue)):
		return false, due, nil
	case now.Before(overdue) && (!b.mayEnd() || now.Before(due)):
		b.awaited.Store(!b.mayEnd())
		return false, overdue, nil
	}
	if !b.mayEnd() {
		err = b.cut()
	}
	return err == nil, again, err
}

// overrunKey is in the task's memory from a stretch that was too long until records are next committed.
type overrunKey struct{}

// cut allows a commit where none should be, or says why not.
func (b *boundaries) cut() error {
	if !b.inexact {
		b.task.Log.Warn(fmt.Sprintf("a transaction of the source has taken %s, and reaches consumers in parts, each record still once: raise %s", b.limit, spec.TransactionTimeoutKey))
		return nil
	}
	why := fmt.Sprintf("within %s the source has not reached a position from which it could resume without repeats, as in a snapshot of a table without a primary key", b.limit)
	if !b.Required {
		b.split = true
		b.task.Log.Warn(fmt.Sprintf("%s. Its records are committed all the same, and a restart before it reaches one repeats them: raise %s, or set %s=required to stop instead",
			why, spec.TransactionTimeoutKey, spec.SupportKey))
		return nil
	}
	err := fmt.Errorf("%s. Nothing of that stretch is committed: raise %s, or set %s=requested to risk repeats there", why, spec.TransactionTimeoutKey, spec.SupportKey)
	if _, again := b.task.Kept.LoadOrStore(overrunKey{}, true); again {
		return plugin.Fatal(err)
	}
	return plugin.Outage(err) // the time may have gone on a stall of Kafka or the database
}

func (b *boundaries) committed() {
	if !b.pace.begun.IsZero() {
		b.task.Kept.Delete(overrunKey{})
	}
	b.pace.reset()
	b.awaited.Store(false)
	b.idleDue, b.urgent = time.Time{}, false
}

// transactionHost is the plugin.SourceHost of a run with transactions.
type transactionHost struct {
	*emitter
	boundaries *boundaries
}

func (h transactionHost) CommitDue() bool { return h.boundaries.awaited.Load() }

func (h transactionHost) Emit(ctx context.Context, batch *plugin.Batch) error {
	if h.boundaries.endsAt(batch) { // one is enough, though it has yet to reach the sender
		h.boundaries.awaited.Store(false)
	}
	return h.emitter.Emit(ctx, batch)
}

// commit has the confirmer end the transaction once all that was sent is acknowledged, and waits for that.
func (s *sender) commit(ctx context.Context, out chan<- *receipt) error {
	done := make(chan struct{})
	r := &receipt{urgent: true, sync: true, sent: time.Now(), settled: make(chan struct{}), onStored: func() { close(done) }}
	close(r.settled)
	if err := put(ctx, out, r); err != nil {
		return err
	}
	select {
	case <-done:
		s.boundaries.committed()
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// commitWith adds positions to the open transaction, and commits it.
func (p *producer) commitWith(ctx context.Context, positions []plugin.Position) error {
	records, err := p.task.ExactOffsets.Stage(ctx, p.task.Connector.Name, positions)
	if err != nil {
		return err
	}
	if len(records) > 0 {
		topic, err := p.topic(ctx, records[0].Topic, nil)
		if err != nil {
			return err
		}
		// The connector's own partitioner may ignore keys, and a position must follow the one that it replaces.
		byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic.name)
		for _, r := range records {
			r.Partition = int32(byKey.Partition(r, int(topic.partitions)))
		}
		if err := Ask(ctx, p.Client, func(ctx context.Context) error { return p.produceAll(ctx, records) }); err != nil {
			return fmt.Errorf("writing positions to topic %s: %w", topic.name, err)
		}
	}
	return p.commit(ctx)
}
