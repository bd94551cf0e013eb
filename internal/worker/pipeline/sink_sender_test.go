package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// slowSender is acknowledged only when the test says so.
type slowSender struct {
	plugin.SinkTask
	written  chan struct{}
	outcomes chan error
}

func (s slowSender) Write(context.Context, []data.Record) error {
	s.written <- struct{}{}
	return nil
}

func (s slowSender) Sent() func(context.Context) error {
	return func(context.Context) error { return <-s.outcomes }
}

func TestASenderTakesALateBatchBeforeTheLastIsDurable(t *testing.T) {
	task := &Task{Connector: &spec.Connector{}, Monitor: health.NewMonitor(slog.New(slog.DiscardHandler))}
	sink := slowSender{written: make(chan struct{}), outcomes: make(chan error)}
	w := &writer{task: task, sink: sink, held: newHolds(task)}
	q := &queue{chunks: make(chan *chunk), room: semaphore.NewWeighted(maxQueued)}
	ended := make(chan error)
	go func() { ended <- w.run(t.Context(), t.Context(), q) }()
	for range 2 {
		select {
		case q.chunks <- &chunk{records: make([]data.Record, 1)}:
			<-sink.written
		case <-time.After(time.Minute):
			t.Fatal("the writer takes no batch while it waits for the last")
		}
	}
	rejected := errors.New("rejected")
	sink.outcomes <- nil
	sink.outcomes <- rejected
	if err := <-ended; !errors.Is(err, rejected) {
		t.Errorf("an idle writer ended with %v after a rejection", err)
	}
}
