package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// maxQueued is the bytes that may be decoded while the sink writes, and so the size of its largest batch.
	maxQueued = 4 << 20
	maxChunks = 256
)

// A sink's records pass two stages, so that the next batch is decoded while the sink writes:
//
//	consume (poll, converters, transforms) → write (the plugin, dead letters, offsets)
func (t *Task) runSink(ctx context.Context) (err error) {
	host := &sinkHost{host: host{t}}
	sink, err := t.Connector.Sink.Open(ctx, host)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, sink.Close()) }()

	// A write that has begun may end after ctx, so that its offsets are committed.
	finishing, abort := t.outlive(ctx, t.Worker.DrainTimeout)
	defer abort(nil)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	q := &queue{chunks: make(chan *chunk, maxChunks), room: semaphore.NewWeighted(maxQueued)}
	held := newHolds(t)
	m, err := t.joinGroup(running, finishing, stop, abort, sink, q, held)
	if err != nil {
		return err
	}
	host.client, held.consumer = m.client, m.client
	w := &writer{task: t, sink: sink, consumer: m.client, held: held, post: postOffice{task: t, policy: t.Connector.Errors}}
	defer w.close()
	if t.TransactionalID != "" {
		w.consumed = &consumed{member: m, output: t.output, confirm: w.confirm}
	}

	var stages sync.WaitGroup
	stages.Go(func() { stop(health.Guard(func() error { return m.followTopics(running) })) })
	stages.Go(func() { stop(health.Guard(func() error { return newDecoder(running, t, held).run(m.client, q) })) })
	writeErr := health.Guard(func() error { return w.run(running, finishing, q) })
	stop(writeErr)
	close(m.written)
	stages.Wait()

	leaveErr := m.leave(finishing)
	if cause := context.Cause(running); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return cmp.Or(writeErr, leaveErr)
}

// sinkHost adds what only a sink may ask for.
type sinkHost struct {
	host
	client *kafka.Client
}

// Partitions implements plugin.PartitionCounter.
func (h *sinkHost) Partitions(ctx context.Context, topic string) (int, error) {
	described, err := describeTopic(ctx, h.client, topic, discoverEvery)
	return len(described.Partitions), err
}

// describeTopic may give an answer of that age.
func describeTopic(ctx context.Context, client *kafka.Client, topic string, age time.Duration) (described kmsg.MetadataResponseTopic, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	err = Ask(ctx, client, func(ctx context.Context) error {
		response, err := client.RequestCachedMetadata(ctx, request, age)
		switch {
		case err != nil:
			return err
		case len(response.Topics) != 1:
			return kerr.UnknownTopicOrPartition
		}
		described = response.Topics[0]
		return kerr.ErrorForCode(described.ErrorCode)
	})
	return described, err
}

// chunk is a run of consumed records, decoded and transformed.
type chunk struct {
	records  []data.Record
	failures []placedFailure
	// last is the last consumed record of each partition, to commit once the chunk is written.
	last []*kgo.Record
	// bytes is the size in Kafka, and weight roughly that in memory.
	bytes, weight int64
	// err ends the run once what the chunk holds is written.
	err error
	// call, in a chunk without records, runs on the writer's goroutine after everything before it.
	call func()
}

// join appends what another chunk holds.
func (c *chunk) join(next *chunk) {
	for _, f := range next.failures {
		f.at += len(c.records)
		c.failures = append(c.failures, f)
	}
	c.records, c.last = append(c.records, next.records...), append(c.last, next.last...)
}

// extract removes and returns a partition's share of the records from an index on, with its failures and offsets.
func (c *chunk) extract(tp plugin.TopicPartition, from int) *chunk {
	taken, kept, failures := &chunk{}, from, c.failures
	c.failures = nil
	for i := from; i <= len(c.records); i++ {
		for ; len(failures) > 0 && failures[0].at <= i; failures = failures[1:] {
			if f := failures[0]; partitionOf(f.origin) == tp {
				taken.failures = append(taken.failures, placedFailure{f.failure, f.origin, len(taken.records)})
			} else {
				c.failures = append(c.failures, placedFailure{f.failure, f.origin, min(f.at, kept)})
			}
		}
		switch {
		case i == len(c.records):
		case partitionOf(c.records[i].Origin) == tp:
			taken.records = append(taken.records, c.records[i])
		default:
			c.records[kept] = c.records[i]
			kept++
		}
	}
	clear(c.records[kept:])
	c.records = c.records[:kept]
	c.last = slices.DeleteFunc(c.last, func(r *kgo.Record) bool {
		own := r.Topic == tp.Topic && r.Partition == tp.Partition
		if own {
			taken.last = append(taken.last, r)
		}
		return own
	})
	return taken
}

func partitionOf(o *data.Origin) plugin.TopicPartition {
	return plugin.TopicPartition{Topic: o.Topic, Partition: o.Partition}
}

// placedFailure is a bad record that stood before records[at].
type placedFailure struct {
	*failure
	origin *data.Origin
	at     int
}

// queue carries chunks to the writer, bounded in bytes.
type queue struct {
	chunks chan *chunk
	room   *semaphore.Weighted
}

func (q *queue) put(ctx context.Context, c *chunk) error {
	c.weight = min(c.weight, maxQueued)
	if err := q.room.Acquire(ctx, c.weight); err != nil {
		return err
	}
	return put(ctx, q.chunks, c)
}

// after runs f on the writer's goroutine once everything queued is written, and waits for it.
func (q *queue) after(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	if err := q.put(ctx, &chunk{call: func() { done <- f() }}); err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
