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

	"github.com/millrace-cdc/millrace/internal/config"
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
)

// State is a state of a connector or task, under Connect's name.
type State string

// The states. The first three are those that can be asked for.
const (
	Running State = "RUNNING"
	Paused  State = "PAUSED"
	Stopped State = "STOPPED"
	Failed  State = "FAILED"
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
	ID         string
	Offsets    store.Offsets
	Connectors store.Connectors
	Log        *slog.Logger
}

// Worker runs connectors. It is safe for concurrent use.
type Worker struct {
	Config

	mu         sync.Mutex
	connectors map[string]*connector
	closed     bool
	// turns lets changes to one connector queue up without holding back the others.
	turns map[string]chan struct{}
}

// FileConnector is a connector from the command line, whose config has been checked.
type FileConnector struct {
	Config map[string]string
	Target State
}

// Start runs the connectors from the command line, and those that were made over REST in earlier runs.
// A file has the last word on its connector's config; a state that was asked for over REST stays.
func Start(cfg Config, files []FileConnector) (*Worker, error) {
	w := &Worker{Config: cfg, connectors: map[string]*connector{}, turns: map[string]chan struct{}{}}
	stored := cfg.Connectors.All()
	var starting []*connector
	for _, file := range files {
		c := w.newConnector(file.Config, config.FromFile, file.Target)
		if old, known := stored[c.name]; known {
			c.target = State(old.Target)
			if old.Config != nil {
				c.log.Warn("the file on the command line replaces the config that was set over REST")
				if err := c.remember(c.target); err != nil {
					return nil, err
				}
			}
		}
		delete(stored, c.name)
		starting = append(starting, c)
	}
	for _, old := range stored {
		if old.Config != nil {
			starting = append(starting, w.newConnector(old.Config, config.FromREST, State(old.Target)))
		}
	}
	for _, c := range starting {
		w.connectors[c.name] = c
		c.logNotices()
		c.start()
	}
	return w, nil
}

// Close stops every task, letting each deliver and store what it has read.
func (w *Worker) Close() {
	w.mu.Lock()
	w.closed = true
	names := slices.Concat(slices.Collect(maps.Keys(w.connectors)), slices.Collect(maps.Keys(w.turns)))
	w.mu.Unlock()

	var stopping sync.WaitGroup
	for _, name := range names {
		stopping.Go(func() {
			done, _ := w.takeTurn(context.Background(), name) // it fails only with its context
			defer done()
			if c, err := w.find(name); err == nil {
				c.stop()
			}
		})
	}
	stopping.Wait()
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
	c, closed := w.connectors[name], w.closed
	w.mu.Unlock()
	if closed {
		return ErrClosed
	}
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
