// Package engine runs streaming SQL inside a worker: it carries out statements, keeps the catalog in a Kafka topic,
// and runs each persistent query as a supervised task. Package plan says what a statement means.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/semaphore"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/engine/journal"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const (
	// followEvery is how soon a server hears of another's statement, unless it runs one itself.
	followEvery = 2 * time.Second
	// healthPatience is how long a probe waits for the first look at Kafka.
	healthPatience = 2 * time.Second
)

// Config is what an engine is made of.
type Config struct {
	Settings *Settings
	Worker   *worker.Worker
	Version  string
	// URL is that of the REST API, by which replies name this server.
	URL string
	// Scripts are applied in order, and ScriptFailed is told if one cannot be.
	Scripts      []*Script
	ScriptFailed func(error)
}

// Engine is one server's share of a SQL service. It is safe for concurrent use.
type Engine struct {
	settings      *Settings
	worker        *worker.Worker
	log           *slog.Logger
	version, host string

	// turn is held to use the journal, and to start and stop queries.
	turn    *semaphore.Weighted
	topic   *catalogTopic
	journal *journal.Journal[*change]
	closed  bool
	state   atomic.Pointer[state]
	marks   *marks

	follower, applier *health.Loop
	clusterID         atomic.Pointer[string]
	// loaded is closed after the first try to read the catalog, and settled after the first to apply the scripts.
	loaded, settled chan struct{}
	inserting       *semaphore.Weighted

	mu       sync.Mutex
	tasks    map[string]*task
	cursors  map[string]*Cursor
	streams  map[string]*tally
	commands map[string]entity.CommandStatus
}

// Start reads the catalog, starts its queries and applies the scripts, all in the background and through any outage.
func Start(cfg Config) *Engine {
	e := &Engine{
		settings: cfg.Settings, worker: cfg.Worker, log: cfg.Worker.Log.With("connector", "sql"), version: cfg.Version, host: "localhost:0",
		turn: semaphore.NewWeighted(1), inserting: semaphore.NewWeighted(int64(cfg.Settings.maxOpen)), loaded: make(chan struct{}), settled: make(chan struct{}),
		tasks: map[string]*task{}, cursors: map[string]*Cursor{}, streams: map[string]*tally{}, commands: map[string]entity.CommandStatus{}, marks: newMarks(),
	}
	if u, err := url.Parse(cfg.URL); err == nil && u.Host != "" {
		e.host = u.Host
	}
	e.state.Store(&state{catalog: &plan.Catalog{}})
	e.topic = &catalogTopic{engine: e, cluster: cluster{engine: e}}
	e.journal = journal.New(e.topic, e.apply)
	tried := sync.OnceFunc(func() { close(e.loaded) })
	e.follower = health.Supervise(e.log, followEvery, func(ctx context.Context, monitor *health.Monitor) error {
		defer tried()
		return e.follow(ctx, monitor, tried)
	})
	e.applier = e.applyScripts(cfg.Scripts, cfg.ScriptFailed)
	return e
}

// Close stops the queries, letting each deliver what it has read and store its position.
func (e *Engine) Close() {
	ctx := context.Background()
	health.Stop(ctx, e.follower, e.applier)
	_ = e.turn.Acquire(ctx, 1) // it fails only with its context
	defer e.turn.Release(1)
	e.closed = true
	e.arrange(&state{catalog: &plan.Catalog{}})
	e.topic.close()
}

// ServiceID returns ksql.service.id.
func (e *Engine) ServiceID() string { return e.settings.service }

// clients returns the settings of SQL's Kafka clients. A consumer never skips a gap, and never creates a topic.
// Its session is short, so that another server soon takes over from a dead one.
func (e *Engine) clients(group string) (spec.Clients, config.Redactor, error) {
	fixed := map[string]string{"group.id": group, resetProperty: "", "allow.auto.create.topics": "false"}
	// A dead server's partitions wait for both of these.
	defaults := map[string]string{"consumer.session.timeout.ms": "10000", "producer.transaction.timeout.ms": "10000"}
	return e.worker.Spec.ClientsUnder(clientPrefix, defaults, fixed)
}

func (e *Engine) follow(ctx context.Context, monitor *health.Monitor, tried func()) error {
	if e.clusterID.Load() == nil {
		if err := e.greet(ctx); err != nil {
			return err
		}
	}
	for {
		if _, err := e.current(ctx); err != nil {
			return err
		}
		monitor.Progress(time.Time{})
		tried()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followEvery):
		}
	}
}

func (e *Engine) greet(ctx context.Context) error {
	c := cluster{engine: e}
	defer c.close()
	commands := "_confluent-ksql-" + e.settings.service + "_command_topic"
	if shape, _ := c.topic(ctx, commands); shape != nil { // only a courtesy, which may lack the right
		e.log.Warn("ksqlDB has used this service id. Its topic " + commands + " is neither read nor changed: run your statements here too, and stop its queries")
	}
	return c.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		metadata, err := admin.BrokerMetadata(ctx)
		if err == nil {
			e.clusterID.Store(&metadata.Cluster)
		}
		return err
	})
}

func (e *Engine) apply(sequence int64, c *change) {
	e.state.Store(e.state.Load().after(sequence, c))
	e.marks.apply(c.Marks)
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.Command != "" {
		e.commands[c.Command] = c.status()
	}
	for name, source := range c.Sources {
		if source == nil {
			delete(e.streams, name)
		}
	}
}

// inTurn runs f, alone, on a state that has every statement of every server so far.
func (e *Engine) inTurn(ctx context.Context, f func(*state) error) error {
	if err := e.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.turn.Release(1)
	if e.closed {
		return entity.Errorf(entity.ShuttingDown, "the server is shutting down")
	}
	if err := e.journal.CatchUp(ctx); err != nil {
		return err
	}
	e.arrange(e.state.Load())
	return f(e.state.Load())
}

func (e *Engine) current(ctx context.Context) (s *state, err error) {
	err = e.inTurn(ctx, func(now *state) error {
		s = now
		return nil
	})
	return s, err
}

// Await returns once the command of that sequence number has taken effect on this server.
func (e *Engine) Await(ctx context.Context, sequence int64) error {
	if e.state.Load().sequence >= sequence {
		return nil
	}
	s, err := e.current(ctx)
	if err == nil && s.sequence < sequence {
		err = entity.Errorf(entity.CatchUpTimeout, "there is no command of sequence number %d: the last is %d", sequence, s.sequence)
	}
	return coded(err)
}

// Commands returns how each command ended, by its id.
func (e *Engine) Commands() map[string]entity.CommandStatus {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.commands)
}

// Health is what the last look at Kafka found.
type Health struct {
	ClusterID      string
	Kafka, Catalog bool
}

// Health returns at once, except just after the start.
func (e *Engine) Health(ctx context.Context) (h Health) {
	select {
	case <-e.loaded:
	case <-ctx.Done():
	case <-time.After(healthPatience):
	}
	if id := e.clusterID.Load(); id != nil {
		h.ClusterID = *id
	}
	report := e.follower.Report()
	h.Kafka = h.ClusterID != "" && report.Condition != health.Retrying
	h.Catalog = !report.LastProgress.IsZero() && report.Condition != health.Failed
	return h
}

// admit holds a request back until the scripts have had their first try, so that it finds their streams.
func (e *Engine) admit(ctx context.Context) error {
	select {
	case <-e.settled:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("the scripts are still being applied: %w", context.Cause(ctx))
	}
}
