// Package worker runs connectors: it keeps their configs and target states, and
// starts, supervises and stops their tasks. Its methods are what the REST API offers.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// The errors that a caller's request can earn. A wrong config is a plugin.Faults.
var (
	ErrNoConnector = errors.New("no such connector")
	ErrNoTask      = errors.New("no such task")
	ErrExists      = errors.New("the connector exists already")
	ErrNotStopped  = errors.New("the connector is not stopped")
	ErrBadOffsets  = errors.New("the offsets are not valid")
	ErrClosed      = errors.New("the worker is shutting down")
	// ErrBusy says that the same request may succeed in a moment.
	ErrBusy = errors.New("try again")
)

// State is a state of a connector or task, under Connect's name.
type State string

// The states. The first three are those that can be asked for.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"
	Failed  State = "FAILED"
	// Unassigned work waits for a worker of the cluster.
	Unassigned State = "UNASSIGNED"
)

// ParseTarget reads an initial state. Empty is Running.
func ParseTarget(text string) (State, error) {
	switch state := State(strings.ToUpper(strings.TrimSpace(text))); state {
	case "":
		return Running, nil
	case Running, Paused, Stopped:
		return state, nil
	default:
		return "", fmt.Errorf("%.50q is not a state to start in: use RUNNING, PAUSED or STOPPED", text)
	}
}

// Config is what a worker is made of.
type Config struct {
	Spec *spec.Worker
	// ID is the same whenever this worker runs, and differs between workers.
	ID string
	// Offsets and Connectors are the stores of a standalone worker.
	Offsets    store.Offsets
	Connectors store.Connectors
	Log        *slog.Logger
}

// Worker runs connectors. It is safe for concurrent use.
type Worker struct {
	Config
	herder herder
	// taskHome is in the identity that a sink task has in its consumer group.
	taskHome string

	mu         sync.Mutex
	connectors map[string]*connector
	closed     bool
	// turns lets changes to one connector queue up without holding back the others.
	turns map[string]chan struct{}
}

// A herder stores the changes that a worker is asked for, and decides where they take effect:
// on this worker alone, or across a cluster. Each change returns once this worker shows it.
type herder interface {
	// refresh learns what others have changed of a connector.
	refresh(ctx context.Context, name string) error
	// put replaces old, which may be nil.
	put(ctx context.Context, old, c *connector) error
	remove(ctx context.Context, c *connector) error
	setTarget(ctx context.Context, c *connector, target State) error
	restart(ctx context.Context, c *connector, r store.Restart) error
	// awaitStopped returns once no task of a stopped connector can write.
	awaitStopped(ctx context.Context, c *connector) error

	// planned takes the tasks that a connector's planner has made.
	planned(c *connector, tasks []task)
	// offsets returns where a source keeps its positions, until done is called.
	offsets(ctx context.Context, c *connector, s *spec.Connector) (offsets store.Offsets, done func(), err error)
	// elsewhere returns the status of work that does not run on this worker.
	elsewhere(s store.Subject) Status
	topics(c *connector) []string
	resetTopics(ctx context.Context, c *connector) error

	// trouble says why the worker can run nothing, if that is so.
	trouble() error
	// close stops every task.
	close()
}

func newWorker(cfg Config) *Worker {
	return &Worker{Config: cfg, taskHome: cfg.ID, connectors: map[string]*connector{}, turns: map[string]chan struct{}{}}
}

// Trouble says why the worker can run nothing for now, such as being out of its cluster's group.
func (w *Worker) Trouble() error { return w.herder.trouble() }

// Close stops every task, letting each deliver and store what it has read.
func (w *Worker) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.herder.close()
}

// Names returns the connectors' names, sorted.
func (w *Worker) Names() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.connectors))
}

func (w *Worker) find(name string) (*connector, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.connectors[name]; c != nil {
		return c, nil
	}
	return nil, ErrNoConnector
}

// register makes c the connector of that name; nil removes it.
func (w *Worker) register(name string, c *connector) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.connectors, name); c != nil {
		w.connectors[name] = c
	}
}

func (w *Worker) takeTurn(ctx context.Context, name string) (done func(), err error) {
	for {
		w.mu.Lock()
		over, taken := w.turns[name]
		if !taken {
			over = make(chan struct{})
			w.turns[name] = over
		}
		w.mu.Unlock()
		if !taken {
			return func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				delete(w.turns, name)
				close(over)
			}, nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// change runs f as the only change to a connector, which is nil if there is none.
func (w *Worker) change(ctx context.Context, name string, f func(*connector) error) error {
	done, err := w.takeTurn(ctx, name)
	if err != nil {
		return err
	}
	defer done()
	w.mu.Lock()
	closed := w.closed
	w.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if err := w.herder.refresh(ctx, name); err != nil {
		return err
	}
	c, _ := w.find(name)
	return f(c)
}

// changeExisting is change for a connector that must exist.
func (w *Worker) changeExisting(ctx context.Context, name string, f func(*connector) error) error {
	return w.change(ctx, name, func(c *connector) error {
		if c == nil {
			return ErrNoConnector
		}
		return f(c)
	})
}
