package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// A held record is tried again after a quarter of the time that it has waited, within these bounds.
	minHoldDelay = 10 * time.Millisecond
	maxHoldDelay = time.Second
	// reportHoldAfter keeps the waits that are part of a day's work out of the status and the log.
	reportHoldAfter = time.Second
)

// holds are the partitions whose next record the sink has called [plugin.Early].
//
// While a batch is in hand, the rest of such a partition's share is set aside and
// tried again after the others'. What still waits then is cut down to its first
// record, so that a long wait needs no memory: what follows is dropped, the
// partition is paused, and it is read again once that record is written.
//
// Except where it says otherwise, the methods are for the writer's goroutine.
type holds struct {
	task       *Task
	consumer   *kafka.Client
	partitions map[plugin.TopicPartition]*hold
	// due fires when it is time to try them again, and is nil if none waits.
	due     <-chan time.Time
	retryAt time.Time
	// freed ends when a partition is to be read again. Only the decoder reads it, and replaces it while the writer waits.
	freed context.Context
	free  context.CancelFunc
}

type hold struct {
	// first is the record that waits, since then and for that reason.
	first *data.Origin
	since time.Time
	why   error
	// waiting starts with what came of first. It is nil while that is in the batch, or once it is written.
	waiting *chunk
	// fresh says that it began to wait within the batch in hand, which may also have what it waits for.
	fresh bool
	// dropped is, once something was dropped, the offset to read again from.
	dropped *kgo.EpochOffset
}

func newHolds(t *Task) *holds {
	h := &holds{task: t, partitions: map[plugin.TopicPartition]*hold{}}
	h.freed, h.free = context.WithCancel(context.Background())
	return h
}

// take sets the record at an index aside with the rest of its partition, unless it is bad for good.
func (h *holds) take(b *chunk, index int, why error) bool {
	patience, early := plugin.Patience(why)
	if !early || patience == 0 {
		return false
	}
	origin := b.records[index].Origin
	p := h.partitions[partitionOf(origin)]
	if p == nil {
		p = &hold{}
		h.partitions[partitionOf(origin)] = p
	}
	if p.first != origin {
		p.first, p.since, p.fresh = origin, time.Now(), true
	}
	if patience > 0 && time.Since(p.since) >= patience {
		return false
	}
	p.why, p.waiting = why, b.extract(partitionOf(origin), index)
	return true
}

// divert drops what a new batch has of the held partitions.
func (h *holds) divert(b *chunk) {
	for tp, p := range h.partitions {
		if len(b.extract(tp, 0).last) > 0 {
			h.drop(tp, p)
		}
	}
}

func (h *holds) drop(tp plugin.TopicPartition, p *hold) {
	if p.dropped == nil {
		h.consumer.PauseFetchPartitions(map[string][]int32{tp.Topic: {tp.Partition}})
		p.dropped = &kgo.EpochOffset{Epoch: p.first.LeaderEpoch, Offset: p.first.Offset + 1}
	}
}

// retry follows a round of writing. It makes the batch of what is worth another
// try and reports true, or else leaves the holds to wait.
func (h *holds) retry(b *chunk, advanced bool) bool {
	if len(h.partitions) == 0 {
		return false
	}
	clear(b.records)
	b.records, b.failures, b.last = b.records[:0], nil, nil
	timely := !time.Now().Before(h.retryAt)
	for _, p := range h.partitions {
		if p.waiting != nil && (timely || advanced && p.fresh) {
			b.join(p.waiting)
			p.waiting = nil
		}
	}
	if len(b.records) > 0 {
		h.retryAt = time.Now().Add(maxHoldDelay)
		return true
	}
	h.rest()
	return false
}

// rest ends the holds that are over, cuts the others down, and sets the time for their next try.
func (h *holds) rest() {
	var oldest *hold
	for tp, p := range h.partitions {
		switch {
		case p.waiting != nil:
			h.cutDown(tp, p)
			if next := time.Now().Add(min(max(time.Since(p.since)/4, minHoldDelay), maxHoldDelay)); next.Before(h.retryAt) {
				h.retryAt = next
			}
			if oldest == nil || p.since.Before(oldest.since) {
				oldest = p
			}
		case p.dropped != nil:
			h.free()
		default:
			delete(h.partitions, tp)
		}
	}
	if h.due = nil; oldest == nil {
		return
	}
	h.due = time.After(time.Until(h.retryAt))
	if o := oldest.first; time.Since(oldest.since) >= reportHoldAfter {
		h.task.Monitor.Outage(h.task.Redactor.Error(
			fmt.Errorf("topic %s, partition %d waits at offset %d while the others go on: %w", o.Topic, o.Partition, o.Offset, oldest.why)))
	}
}

// cutDown keeps only what came of the first record.
func (h *holds) cutDown(tp plugin.TopicPartition, p *hold) {
	c, o := p.waiting, p.first
	p.fresh = false
	if c.last[len(c.last)-1].Offset > o.Offset {
		h.drop(tp, p)
	}
	p.waiting = &chunk{
		records:  slices.Clone(slices.DeleteFunc(c.records, func(r data.Record) bool { return r.Origin != o })),
		failures: slices.Clone(slices.DeleteFunc(c.failures, func(f placedFailure) bool { return f.origin.Offset > o.Offset })),
		last:     []*kgo.Record{{Topic: o.Topic, Partition: o.Partition, Offset: o.Offset, LeaderEpoch: o.LeaderEpoch, Timestamp: time.UnixMilli(o.Timestamp)}},
	}
}

// progress tells the monitor that all is well, unless it has been told of a record that still waits.
func (h *holds) progress(asOf time.Time) {
	for _, p := range h.partitions {
		if p.waiting != nil && time.Since(p.since) >= reportHoldAfter {
			return
		}
	}
	h.task.Monitor.Progress(asOf)
}

// release forgets the holds of partitions, and lets them be fetched.
func (h *holds) release(partitions ...plugin.TopicPartition) {
	for _, tp := range partitions {
		if p := h.partitions[tp]; p != nil && p.dropped != nil {
			h.consumer.ResumeFetchPartitions(map[string][]int32{tp.Topic: {tp.Partition}})
		}
		delete(h.partitions, tp)
	}
}

// cutBack is for a partition whose log has lost its end. A task that has held records
// back starts again from its commits, since it cannot tell which of them remain.
func (h *holds) cutBack(tp plugin.TopicPartition) error {
	if h.partitions[tp] != nil {
		return plugin.Outage(fmt.Errorf("topic %s, partition %d was cut back while a record of it waited", tp.Topic, tp.Partition))
	}
	return nil
}

// readAgain moves the partitions whose wait is over back to what was dropped. The
// decoder calls it between polls, when no partition can be revoked.
func (h *holds) readAgain(ctx context.Context, q *queue) error {
	if h.freed.Err() == nil {
		return nil
	}
	return q.after(ctx, func() error {
		h.freed, h.free = context.WithCancel(context.Background())
		for tp, p := range h.partitions {
			if p.waiting == nil {
				h.consumer.SetOffsets(map[string]map[int32]kgo.EpochOffset{tp.Topic: {tp.Partition: *p.dropped}})
				h.release(tp)
			}
		}
		return nil
	})
}
