package pipeline

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// maxEncoders is as many as one reader and one producer can keep busy.
	maxEncoders = 6
	// maxUnconfirmed bounds the bookkeeping of tiny batches, which their bytes would not.
	maxUnconfirmed = 1024
	recordSize     = int(unsafe.Sizeof(data.Record{}))
)

// A source's batch passes four stages, each on its own goroutine and in order:
//
//	read (the plugin) → prepare (transforms, encoder look-up) → send → confirm
//
// Between prepare and send each batch is encoded on a goroutine of its own.
// A stage that stops closes its output, so that the later ones finish what they
// have, and cancels the earlier ones.
//
// With transactions, send decides when to commit, and waits while confirm does so.
func (t *Task) runSource(ctx context.Context) error {
	producer, err := t.openWriter(ctx)
	if err != nil {
		return err
	}
	defer producer.close()
	var bounds *boundaries
	if producer.transactional {
		if err := t.Admit(ctx); err != nil {
			return err
		}
		bounds = newBoundaries(t)
	}
	stored, err := t.Offsets.Load(ctx, t.Connector.Name)
	if err != nil {
		return err
	}

	delivery, abort := t.outlive(ctx, t.Worker.DrainTimeout)
	defer abort(nil)
	preparing, stopPreparing := context.WithCancelCause(delivery)
	defer stopPreparing(nil)

	encoders := min(runtime.GOMAXPROCS(0), maxEncoders)
	emitted, prepared, sent := make(chan *job, 1), make(chan *job, encoders-1), make(chan *receipt, maxUnconfirmed)
	var stages sync.WaitGroup
	var sendErr, confirmErr error
	stages.Go(func() {
		defer close(prepared)
		newPreparer(preparing, t).run(emitted, prepared)
	})
	stages.Go(func() {
		defer close(sent)
		sendErr = health.Guard(func() error { return newSender(t, producer, bounds, abort).run(delivery, prepared, sent) })
		stopPreparing(sendErr)
	})
	stages.Go(func() {
		confirmErr = health.Guard(func() error { return (&confirmer{task: t, producer: producer}).run(delivery, sent) })
		abort(confirmErr)
	})

	readErr := t.read(ctx, preparing, stored, bounds, emitted, encoders)
	close(emitted)
	stages.Wait()
	// A later stage's error is what stopped the earlier ones.
	return cmp.Or(confirmErr, sendErr, readErr)
}

// read runs the plugin. When the task is asked to stop, a source that is between
// exact positions gets a moment to reach the next, so that a restart repeats nothing.
func (t *Task) read(ctx, preparing context.Context, stored plugin.Positions, bounds *boundaries, out chan<- *job, encoders int) error {
	reading, stopReading := context.WithCancel(preparing)
	defer stopReading()
	limit := int64(encoders+2) * 2 * plugin.BatchBytes
	e := &emitter{host: host{t}, stored: stored, out: out, reading: reading, stopReading: stopReading, room: semaphore.NewWeighted(limit), limit: limit, exact: true}

	grace, endGrace := t.outlive(ctx, t.Worker.DrainTimeout/4)
	defer endGrace(nil)
	defer context.AfterFunc(ctx, e.stopAtExactPosition)()
	defer context.AfterFunc(grace, stopReading)()

	var offered plugin.SourceHost = e
	if bounds != nil {
		offered = transactionHost{e, bounds}
	}
	err := health.Guard(func() error { return t.Connector.Source.Run(reading, t.Config, offered) })
	if reading.Err() != nil {
		return context.Cause(reading) // whatever a driver made of being cancelled
	}
	return err
}

// emitter is the plugin.SourceHost of one run.
type emitter struct {
	host
	stored      plugin.Positions
	out         chan<- *job
	reading     context.Context
	stopReading func()
	room        *semaphore.Weighted // bytes that are read but not yet encoded
	limit       int64

	mu              sync.Mutex
	exact, stopping bool
}

func (e *emitter) Stored() plugin.Positions { return e.stored }
func (e *emitter) Kept() *sync.Map          { return e.task.Kept }

func (e *emitter) Emit(ctx context.Context, batch *plugin.Batch) error {
	if len(batch.Records) > 0 {
		e.setExact(false)
	}
	weight := min(int64(batch.Bytes+recordSize*len(batch.Records)), e.limit)
	if err := e.enqueue(ctx, &job{batch: batch, release: func() { e.room.Release(weight) }}, weight); err != nil {
		return err
	}
	if batch.Exact {
		e.setExact(true)
	}
	return nil
}

func (e *emitter) Sync(ctx context.Context) error {
	stored := make(chan struct{})
	j := &job{batch: &plugin.Batch{OnStored: func() { close(stored) }}, urgent: true, release: func() {}}
	if err := e.enqueue(ctx, j, 0); err != nil {
		return err
	}
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

var errEmitAfterRun = errors.New("the task has stopped, and takes no more records")

func (e *emitter) enqueue(ctx context.Context, j *job, weight int64) error {
	if e.reading.Err() != nil {
		return errEmitAfterRun
	}
	if err := e.room.Acquire(ctx, weight); err != nil {
		return err
	}
	return put(ctx, e.out, j)
}

func (e *emitter) setExact(exact bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.exact = exact; exact && e.stopping {
		e.stopReading()
	}
}

func (e *emitter) stopAtExactPosition() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopping = true; e.exact {
		e.stopReading()
	}
}
