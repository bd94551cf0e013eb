package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

// writer gives batches to the sink, and marks an offset for commit once all that came of it is written or dead-lettered.
type writer struct {
	task     *Task
	sink     plugin.SinkTask
	consumer *kafka.Client
	held     *holds
	post     postOffice
	producer *producer // of dead letters; connected at the first
	// consumed is nil unless offsets go into transactions. The consumer then disregards marks.
	consumed *consumed

	// batch is everything that was queued when the sink became free.
	batch chunk
	// settled counts the batch's records that are done with.
	settled int
	// unconfirmed has the offsets of a [Sender]'s last batch, until durable has said how that fared. Otherwise both are nil.
	unconfirmed []*kgo.Record
	durable     chan error
}

func (w *writer) close() {
	if w.producer != nil {
		w.producer.close()
	}
}

// run takes batches until running ends. The batch in hand may go on until finishing does.
func (w *writer) run(running, finishing context.Context, q *queue) (err error) {
	defer func() { err = cmp.Or(err, w.confirm(finishing)) }()
	for {
		commitDue, err := w.consumed.commitIfDue(finishing, len(q.chunks) > 0)
		if err != nil {
			return err
		}
		c := &chunk{}
		select {
		case c = <-q.chunks:
		case <-w.held.due:
			w.held.due = nil
		case <-commitDue:
			continue
		case outcome := <-w.durable:
			if err := w.confirmed(outcome); err != nil {
				return err
			}
			continue
		case <-running.Done():
		}
		if running.Err() != nil {
			return w.consumed.commit(finishing)
		}
		w.gather(c, q)
		if err := w.writeRounds(finishing); err != nil {
			return err
		}
		if w.batch.call != nil {
			if err := w.confirm(finishing); err != nil {
				return err
			}
			w.batch.call()
		}
	}
}

// gather joins the chunks that are waiting, so that batches grow with the backlog and go out at once without one.
func (w *writer) gather(c *chunk, q *queue) {
	b := &w.batch
	clear(b.records)
	*b = chunk{records: b.records[:0]}
	for {
		b.join(c)
		b.bytes, b.weight, b.err, b.call = b.bytes+c.bytes, b.weight+c.weight, c.err, c.call
		if c.call != nil || c.err != nil || len(q.chunks) == 0 || w.task.Connector.Clients.Consumer.MaxPollRecords > 0 {
			break
		}
		c = <-q.chunks
	}
	q.room.Release(b.weight)
}

// writeRounds writes the batch, and then what had to wait, for as long as one round lets the next get further.
func (w *writer) writeRounds(ctx context.Context) error {
	b := &w.batch
	w.held.divert(b)
	for size := len(b.records); ; size = 1 {
		if err := w.writeBatch(ctx, size); err != nil {
			return err
		}
		if !w.held.retry(b, w.settled > 0) {
			break
		}
	}
	w.task.Monitor.Bytes.Add(b.bytes)
	if b.call != nil || b.err != nil { // partitions may be about to move, or the run to end
		if err := w.consumed.commit(ctx); err != nil {
			return err
		}
	}
	return b.err
}

// writeBatch gives the sink a group of that size first.
func (w *writer) writeBatch(ctx context.Context, size int) error {
	b := &w.batch
	w.settled = 0
	if err := w.write(ctx, size); err != nil {
		return err
	}
	if err := w.postFailures(ctx); err != nil {
		return err
	}
	w.consumed.add(b)
	sender, sends := w.sink.(Sender)
	if !sends {
		w.mark(b.last)
		return nil
	}
	if err := w.confirm(ctx); err != nil {
		return err
	}
	wait, durable := sender.Sent(), make(chan error, 1)
	w.unconfirmed, w.durable = b.last, durable
	go func() { durable <- health.Guard(func() error { return wait(ctx) }) }()
	return nil
}

// confirm waits until all that a [Sender] has sent is durable, and marks it.
func (w *writer) confirm(ctx context.Context) error {
	if w.durable == nil {
		return nil
	}
	select {
	case outcome := <-w.durable:
		return w.confirmed(outcome)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *writer) confirmed(outcome error) error {
	if outcome == nil {
		w.mark(w.unconfirmed)
	}
	w.unconfirmed, w.durable = nil, nil
	return outcome
}

func (w *writer) mark(last []*kgo.Record) {
	if len(last) == 0 {
		return
	}
	w.consumer.MarkCommitRecords(last...)
	var newest time.Time
	for _, r := range last {
		if r.Timestamp.After(newest) {
			newest = r.Timestamp
		}
	}
	w.held.progress(newest)
}

// end is where the batch's records end, or a failure that will stop the task stands.
func (w *writer) end() int {
	if b := &w.batch; len(b.failures) > 0 && !w.post.policy.Tolerate {
		return b.failures[0].at
	}
	return len(w.batch.records)
}

// write settles the records. When the sink refuses a group for a bad record, it
// narrows in on that record and writes the others, in order.
func (w *writer) write(ctx context.Context, size int) error {
	for end := w.end(); w.settled < end; end = w.end() {
		group := w.batch.records[w.settled:min(w.settled+size, end)]
		err := w.put(ctx, group)
		bad, known := plugin.BadIndex(err)
		switch {
		case err == nil:
			w.task.Monitor.Records.Add(int64(len(group)))
			size = min(2*size, end)
		case plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassBadRecord, w.consumed != nil: // a transaction may hold part of the group
			return err
		case known && bad > 0 && bad < len(group):
			size = bad
			continue
		case len(group) > 1 && (!known || bad > 0):
			size = len(group) / 2
			continue
		case w.held.take(&w.batch, w.settled, err):
			continue
		default:
			group = group[:1]
			f := &failure{stage: stagePut, class: w.task.Connector.TaskClass, err: err}
			if err := w.postFailures(ctx, placedFailure{f, group[0].Origin, w.settled}); err != nil {
				return err
			}
		}
		if err := w.settle(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// put gives a group to the sink. A write that hangs shows as an outage, which the next progress ends.
func (w *writer) put(ctx context.Context, group []data.Record) error {
	if err := w.task.mayWrite(); err != nil {
		return err
	}
	alarm := time.AfterFunc(requestTimeout, func() {
		w.task.Monitor.Outage(fmt.Errorf("a write has not ended within %s, and is still awaited: look for a lock or a slow statement at the destination", requestTimeout))
	})
	defer alarm.Stop()
	return w.sink.Write(ctx, group)
}

// settle marks a group that is part of a batch, so that it is not written twice
// should the rest meet an outage or stop the task.
func (w *writer) settle(ctx context.Context, group []data.Record) error {
	b := &w.batch
	w.settled += len(group)
	if w.post.policy.Tolerate {
		if err := w.postFailures(ctx); err != nil {
			return err
		}
	}
	// One consumed record may have become several, of which some are still to come.
	var unfinished *data.Origin
	switch {
	case len(b.failures) > 0 && b.failures[0].at == w.settled:
		unfinished = b.failures[0].origin
	case w.settled < len(b.records):
		unfinished = b.records[w.settled].Origin
	default:
		return nil // the batch is marked as a whole
	}
	marks := map[string]map[int32]kgo.EpochOffset{}
	for i := range group {
		if o := group[i].Origin; o != unfinished {
			if marks[o.Topic] == nil {
				marks[o.Topic] = map[int32]kgo.EpochOffset{}
			}
			marks[o.Topic][o.Partition] = kgo.EpochOffset{Epoch: o.LeaderEpoch, Offset: o.Offset + 1}
		}
	}
	w.consumer.MarkCommitOffsets(marks)
	return nil
}

// postFailures sends the dead letters of the failures up to the settled records, and of more, and waits for Kafka to have them.
func (w *writer) postFailures(ctx context.Context, more ...placedFailure) error {
	due := 0
	for due < len(w.batch.failures) && w.batch.failures[due].at <= w.settled {
		due++
	}
	failures := slices.Concat(w.batch.failures[:due], more)
	w.batch.failures = w.batch.failures[due:]

	var letters []*kgo.Record
	var stop error
	for i := 0; i < len(failures) && stop == nil; i++ {
		l := sinkLetter(failures[i].origin, failures[i].failure)
		var send bool
		if send, stop = w.post.verdict(l); !send {
			continue
		}
		record, err := w.address(ctx, l)
		if err != nil {
			return err
		}
		letters = append(letters, record)
	}
	if len(letters) > 0 {
		if err := Ask(ctx, w.producer.Client, func(ctx context.Context) error { return w.producer.produceAll(ctx, letters) }); err != nil {
			return fmt.Errorf("writing to the dead-letter topic %s: %w", w.post.policy.Topic, err)
		}
	}
	return stop
}

func (w *writer) address(ctx context.Context, l *letter) (*kgo.Record, error) {
	if w.producer == nil {
		producer, err := w.task.openProducer(ctx, "dlq-producer")
		if err != nil {
			return nil, err
		}
		w.producer = producer
	}
	return w.post.address(ctx, w.producer, l)
}
