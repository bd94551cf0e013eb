package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// stopMargin is how long past its drain a query may take to close its connections.
const stopMargin = 10 * time.Second

// task is one version of a persistent query on this server.
type task struct {
	query *plan.Query
	run   *run
	loop  *health.Loop // nil when paused
	// tally passes from one version to the next.
	tally *tally
	// atGap says that the loop has failed because its position is no longer in the topic.
	atGap atomic.Bool
}

func (e *Engine) task(id string) *task {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tasks[id]
}

func (t *task) status() worker.Status {
	switch {
	case t == nil || t.query == nil: // it is about to start
		return worker.Status{State: worker.Running}
	case t.loop == nil:
		return worker.Status{State: worker.Paused}
	}
	status := worker.Status{State: worker.Running, Report: t.loop.Report()}
	if status.Alarming() {
		status.State = worker.Failed
	}
	return status
}

// arrange brings the tasks into line with a state. A replaced query stops, and stores its position, before its successor starts.
// The caller has the turn.
func (e *Engine) arrange(s *state) {
	e.mu.Lock()
	old := maps.Clone(e.tasks)
	e.mu.Unlock()

	next := map[string]*task{}
	var stopping []*health.Loop
	for id, t := range old {
		if t.query != nil && t.query == s.catalog.Queries[id] && t.run == s.runs[id] {
			next[id] = t
		} else if t.loop != nil {
			stopping = append(stopping, t.loop)
		}
	}
	patience := e.worker.Spec.DrainTimeout + stopMargin
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if running := health.Stop(ctx, stopping...); running > 0 {
		e.log.Error(fmt.Sprintf("%d queries have not stopped within %s, and are left behind", running, patience))
	}
	for id, query := range s.catalog.Queries {
		if next[id] != nil {
			continue
		}
		next[id] = &task{query: query, run: s.runs[id], tally: &tally{}}
		if old[id] != nil {
			next[id].tally = old[id].tally
		}
		if !s.runs[id].Paused {
			e.start(next[id])
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tasks = next
}

func (e *Engine) start(t *task) {
	log := e.worker.Log.With("connector", t.query.ID)
	log.Info("query starting")
	t.loop = health.Supervise(log, spec.DefaultRetryDelay, func(ctx context.Context, monitor *health.Monitor) error {
		err := e.runQuery(ctx, t, monitor, log)
		if gap, is := errors.AsType[*pipeline.GapError](err); is {
			t.atGap.Store(true)
			return plugin.Fatal(fmt.Errorf("gap in topic %s, partition %d: the offset where this query stands is no longer in the log, "+
				"because records expired before they were read, or the topic was cut back or made again. To go on with what is left: SET '%s' = '%s'; RESUME %s;",
				gap.Topic, gap.Partition, resetProperty, earliest, syntax.Quote(t.query.ID)))
		}
		return err
	})
}

// runQuery runs the query as a sink whose destination is Kafka, which gives it a sink's group, queues and commits.
func (e *Engine) runQuery(ctx context.Context, t *task, monitor *health.Monitor, log *slog.Logger) error {
	compiled, err := t.query.Compile()
	if err != nil {
		return plugin.Fatal(err)
	}
	host, err := e.pipelineTask(t.query.ID, t.run.Group, monitor, log)
	if err != nil {
		return err
	}
	if err := e.applyGuarantee(t.run, host); err != nil {
		return err
	}
	host.Connector.Topics, host.Connector.Converters = []string{compiled.Inputs[0].Topic}, pipeline.Undecoded()
	host.Connector.Sink = &querySink{engine: e, task: t, plan: compiled, host: host}
	return host.Redactor.Error(host.Run(ctx))
}

func (e *Engine) pipelineTask(name, group string, monitor *health.Monitor, log *slog.Logger) (*pipeline.Task, error) {
	clients, redactor, err := e.clients(group)
	return &pipeline.Task{
		Worker: e.worker.Spec, Connector: &spec.Connector{Name: name, Clients: clients}, WorkerID: e.worker.ID,
		Monitor: monitor, Log: redactor.Logger(log), Redactor: redactor, UseTopic: func(string) {},
	}, err
}

// QueryStats are the counts of a persistent query on this server, since the server started.
type QueryStats struct {
	ID      string
	Status  worker.Status
	Written int64
	Failed  map[string]int64
}

// Stats returns the counts of each persistent query. It never waits for Kafka.
func (e *Engine) Stats() (all []QueryStats) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(e.tasks)) {
		t := e.tasks[id]
		counts := t.tally.snapshot()
		stats := QueryStats{ID: id, Status: t.status(), Written: counts.written, Failed: map[string]int64{}}
		stats.Status.Records = counts.read
		stats.Status.Errors += counts.failures()
		for kind, n := range counts.failed {
			stats.Failed[stepNames()[kind]] = n
		}
		all = append(all, stats)
	}
	return all
}
