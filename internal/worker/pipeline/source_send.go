package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxInFlight is the bytes that may await Kafka's acknowledgement, unless buffer.memory is less.
const maxInFlight = 4 << 20

// receipt is what remains of a batch once it is with the producer.
type receipt struct {
	positions []plugin.Position
	onStored  func()
	asOf      time.Time
	// urgent has the positions stored at once. A source's Sync is that, unless it must wait for a commit.
	urgent, sync bool
	// partial marks a batch that was cut short, and so is no sign of health.
	partial        bool
	records, bytes int64
	sent           time.Time

	outstanding atomic.Int32
	rejected    atomic.Bool
	settled     chan struct{}
}

// sender hands encoded batches to the producer, in order.
type sender struct {
	task     *Task
	producer *producer
	post     postOffice
	abort    context.CancelCauseFunc
	room     *semaphore.Weighted
	limit    int64
	topics   data.Plans[string, *topic]
	// boundaries is nil without transactions.
	boundaries *boundaries
}

func newSender(t *Task, p *producer, b *boundaries, abort context.CancelCauseFunc) *sender {
	limit := min(maxInFlight, t.Connector.Clients.Producer.BufferMemory)
	return &sender{task: t, producer: p, boundaries: b, post: postOffice{task: t, policy: t.Connector.Errors}, abort: abort, room: semaphore.NewWeighted(limit), limit: limit}
}

func (s *sender) run(ctx context.Context, in <-chan *job, out chan<- *receipt) error {
	for {
		j, err := s.next(ctx, in, out)
		if j == nil || err != nil {
			return err
		}
		<-j.encoded
		r, stop := s.send(ctx, j)
		if r != nil {
			if err := put(ctx, out, r); err != nil {
				return err
			}
		}
		if stop != nil {
			return stop
		}
		if s.boundaries != nil {
			s.boundaries.add(time.Now(), j)
		}
	}
}

// next returns the next job, or nil after the last. Meanwhile it commits when that is due.
func (s *sender) next(ctx context.Context, in <-chan *job, out chan<- *receipt) (*job, error) {
	for b := s.boundaries; ; {
		var alarm <-chan time.Time
		if b != nil {
			commit, again, err := b.decide(time.Now(), len(in) > 0)
			if commit {
				err = s.commit(ctx, out)
			}
			if err != nil {
				return nil, err
			}
			if !again.IsZero() {
				alarm = time.After(time.Until(again))
			}
		}
		select {
		case j := <-in:
			// What cannot be committed at the end is aborted, and read again by the next run.
			if b != nil && (j == nil && b.mayEnd() || j != nil && b.endsBefore(time.Now(), j.batch)) {
				return j, s.commit(ctx, out)
			}
			return j, nil
		case <-alarm:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// send produces the job's records up to the first that stops the task. Only a whole batch keeps its positions.
func (s *sender) send(ctx context.Context, j *job) (r *receipt, stop error) {
	defer j.release()
	space := j.workspace
	weight := min(int64(len(space.bytes)+recordSize*len(space.items)), s.limit)
	if s.room.Acquire(ctx, weight) != nil {
		return nil, context.Cause(ctx)
	}
	r = &receipt{sent: time.Now(), settled: make(chan struct{})}
	promise := func(record *kgo.Record, err error) {
		if err != nil && r.rejected.CompareAndSwap(false, true) {
			// Later records must not overtake the rejected one: cancelling ctx stops them.
			s.abort(kafka.Classify(fmt.Errorf("writing to topic %s: %w", record.Topic, err)))
		}
		if r.outstanding.Add(-1) == 0 {
			space.recycle()
			s.room.Release(weight)
			close(r.settled)
		}
	}
	// Counting all at the start spares an atomic add for each. One more is held until the loop ends.
	r.outstanding.Store(int32(len(space.items) + 1))
	unsent := len(space.items)
	openTopic := func(name string) (*topic, error) { return s.openTopic(ctx, name) }
	stop = s.task.mayWrite()
	for i := 0; i < len(space.items) && stop == nil; i++ {
		var record *kgo.Record
		if record, stop = s.admit(ctx, j, i, openTopic); record == nil {
			continue
		}
		if record == &space.out[i] {
			r.records++
			r.bytes += int64(sizeOf(record))
		}
		unsent--
		s.producer.Produce(ctx, record, promise)
	}
	if stop == nil {
		stop = j.err
	}
	for i := 0; i < len(j.batch.Skipped) && stop == nil; i++ {
		var record *kgo.Record
		if record, stop = s.post.skipped(ctx, s.producer, &j.batch.Skipped[i]); record != nil {
			r.outstanding.Add(1)
			s.producer.Produce(ctx, record, promise)
		}
	}
	if r.partial = stop != nil; !r.partial {
		r.positions, r.onStored, r.asOf = j.batch.Positions, j.batch.OnStored, j.batch.AsOf
		r.sync, r.urgent = j.urgent, j.urgent && s.boundaries == nil
	}
	clear(space.transformed) // from here on only the bytes are needed
	r.outstanding.Add(int32(-unsent))
	promise(nil, nil)
	return r, stop
}

// admit returns what to produce for item i: its record, its dead letter or nothing.
func (s *sender) admit(ctx context.Context, j *job, i int, openTopic func(string) (*topic, error)) (record *kgo.Record, stop error) {
	f := j.items[i].failure
	if f == nil {
		record = &j.out[i]
		topic, err := s.topics.Get(record.Topic, openTopic)
		if err == nil {
			if record.Partition >= topic.partitions {
				return nil, plugin.Outage(fmt.Errorf("a record is for partition %d of topic %s, which has %d: add partitions", record.Partition, topic.name, topic.partitions))
			}
			if err = topic.check(record); err == nil {
				return record, nil
			}
		} else if plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassBadRecord {
			return nil, err
		}
		f = &failure{stage: stageProduce, class: producerClass, err: err}
	}

	positions := j.batch.Positions
	if j.batch.Locate != nil {
		positions = []plugin.Position{j.batch.Locate(int(j.items[i].source))}
	}
	l := sourceLetter(&j.records[i], s.post.describe(positions...), f)
	send, stop := s.post.verdict(l)
	if !send {
		return nil, stop
	}
	record, err := s.post.address(ctx, s.producer, l)
	if err != nil {
		return nil, err
	}
	return record, stop
}

func (s *sender) openTopic(ctx context.Context, name string) (*topic, error) {
	if err := spec.CheckTopic(name); err != nil {
		return nil, plugin.BadRecord(err)
	}
	var settings *spec.NewTopic
	if creation := s.task.Connector.Creation; creation != nil {
		chosen, err := creation.For(name)
		if err != nil {
			return nil, err
		}
		settings = &chosen
	}
	s.task.UseTopic(name)
	return s.producer.topic(ctx, name, settings)
}
