package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/health"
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
	sink, err := t.Connector.Sink.Open(ctx, host{t})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, sink.Close()) }()

	// A write that has begun may end after ctx, so that its offsets are committed.
	finishing, abort := outlive(ctx, t.Worker.DrainTimeout)
	defer abort(nil)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	q := &queue{chunks: make(chan *chunk, maxChunks), room: semaphore.NewWeighted(maxQueued)}
	m, err := t.joinGroup(running, finishing, stop, abort, sink, q)
	if err != nil {
		return err
	}
	w := &writer{task: t, sink: sink, consumer: m.client, post: postOffice{task: t, policy: t.Connector.Errors}}
	defer w.close()

	var stages sync.WaitGroup
	stages.Go(func() { stop(health.Guard(func() error { return m.followTopics(running) })) })
	stages.Go(func() { stop(health.Guard(func() error { return newDecoder(running, t).run(m.client, q) })) })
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
