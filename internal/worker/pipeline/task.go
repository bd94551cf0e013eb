// Package pipeline moves the records of one task: source → transforms →
// converters → producer, or consumer → converters → transforms → sink.
//
// A run never retries. On any trouble it delivers and stores what it safely can
// and returns; the supervisor starts another from the stored positions. So there
// is one way to recover, and it is the one that a crash takes too.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// requestTimeout bounds a request to Kafka that is not part of the stream.
	requestTimeout = 30 * time.Second
	// watchEvery is how often a quiet pipeline looks at its connection to Kafka.
	watchEvery = time.Second
)

// Task is one run of a task, with what it needs of the worker.
type Task struct {
	Worker    *spec.Worker
	Connector *spec.Connector
	Number    int
	Config    plugin.TaskConfig
	Kept      *sync.Map
	Offsets   store.Offsets
	// WorkerID is the same wherever and whenever this task runs, and differs between unrelated workers.
	WorkerID string
	// Lease is nil on a standalone worker.
	Lease    Lease
	Monitor  *health.Monitor
	Log      *slog.Logger
	Redactor config.Redactor
	// UseTopic is told of the topics that the task writes or reads.
	UseTopic func(topic string)

	// TransactionalID is set if the task writes in transactions.
	TransactionalID string
	// A source with transactions stores its positions through ExactOffsets. It
	// reads them only once it has fenced its earlier runs, and Admit has then agreed.
	ExactOffsets store.ExactOffsets
	Admit        func(context.Context) error

	// output is what a sink has opened, if anything.
	output *Output
}

// Lease is a task's right to write in a cluster, where another worker may get the task once it has ended.
type Lease interface {
	// Context ends with the lease.
	Context() context.Context
	// Check fails once it has ended, even if Context has yet to say so.
	Check() error
}

// Run moves records until ctx ends or something goes wrong.
func (t *Task) Run(ctx context.Context) error {
	if err := t.mayWrite(); err != nil {
		return err
	}
	run := t.runSink
	if t.Connector.Source != nil {
		run = t.runSource
	}
	ctx, release := t.leased(ctx)
	defer release(nil)
	err := run(ctx)
	if t.Lease != nil && errors.Is(err, kerr.FencedInstanceID) { // the task's former holder has woken up, and is about to stop
		err = plugin.Outage(err)
	}
	return cmp.Or(t.mayWrite(), err)
}

func (t *Task) mayWrite() error {
	if t.Lease == nil {
		return nil
	}
	return t.Lease.Check()
}

// leased returns a context that also ends with the lease.
func (t *Task) leased(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if t.Lease != nil {
		lease := t.Lease.Context()
		stop := context.AfterFunc(lease, func() { cancel(context.Cause(lease)) })
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}

// host is the part of a task that plugins see.
type host struct{ task *Task }

func (h host) Logger() *slog.Logger  { return h.task.Log }
func (h host) Waiting(reason string) { h.task.Monitor.Waiting(h.task.Redactor.Text(reason)) }

// connect returns a client that has reached a broker. role makes the client id that Connect would use.
func (t *Task) connect(ctx context.Context, settings *kafka.Settings, role string, opts ...kgo.Opt) (*kafka.Client, error) {
	if settings.ClientID == "" {
		opts = append(opts, kgo.ClientID(fmt.Sprintf("connector-%s-%s-%d", role, t.Connector.Name, t.Number)))
	}
	return Connect(ctx, settings, t.Log, opts...)
}

// Connect returns a client that has reached a broker, or an outage that says why it has not.
func Connect(ctx context.Context, settings *kafka.Settings, log *slog.Logger, opts ...kgo.Opt) (*kafka.Client, error) {
	client, err := settings.NewClient(log, opts...)
	if err != nil {
		return nil, err
	}
	if err := Ask(ctx, client, client.Check); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}

// Ask runs a request with a timeout, and classes its error.
func Ask(ctx context.Context, client *kafka.Client, request func(context.Context) error) error {
	timed, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch err := request(timed); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case timed.Err() != nil:
		return cmp.Or(client.Trouble(), plugin.Outage(fmt.Errorf("no answer from Kafka within %s", requestTimeout)))
	default:
		return client.Explain(err)
	}
}

var errDrainTimeout = errors.New("task.shutdown.graceful.timeout.ms passed with records on their way; they will be delivered again")

// outlive returns a context that ends a while after ctx does, for finishing what was begun. It never outlives the lease.
func (t *Task) outlive(ctx context.Context, by time.Duration) (context.Context, context.CancelCauseFunc) {
	later, cancel := t.leased(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-later.Done():
			return
		case <-ctx.Done():
		}
		select {
		case <-later.Done():
		case <-time.After(by):
			cancel(errDrainTimeout)
		}
	}()
	return later, cancel
}

// put sends v unless ctx ends first.
func put[T any](ctx context.Context, c chan<- T, v T) error {
	select {
	case c <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
