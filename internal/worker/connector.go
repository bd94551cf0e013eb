package worker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/cluster"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// stopMargin is how long past its drain a task may take to close its connections.
const stopMargin = 10 * time.Second

// connector is one config of a connector, and the loops that run it. A new config makes a new connector.
type connector struct {
	worker *Worker
	name   string
	// config is as it was written.
	config map[string]string
	trust  config.Trust
	// spec and reading describe the config. Each loop reads it afresh for itself.
	spec    *spec.Connector
	reading spec.Reading
	// shownConfig is config with its secrets masked.
	shownConfig func() map[string]string
	log         *slog.Logger
	topics      *sync.Map // the names of the topics in use

	// revision tells this config from the connector's others in a cluster.
	revision int64

	// arranging is held while tasks are stopped and started, which may take a while.
	arranging sync.Mutex

	mu      sync.Mutex
	target  State
	planner *health.Loop // nil when stopped
	tasks   []task
	// In a cluster, planning is the right to plan, and proposal the task configs that the planner here has made.
	planning claim
	proposal []map[string]string
	fencing  fencing
}

// fencing is the work of fencing the tasks that came before one commit of task configs.
type fencing struct {
	claim
	commit int64
	loop   *health.Loop // nil if there is none
}

// claim is the right to run some work on this worker. The zero claim is a standalone worker's, to everything.
type claim struct {
	unit  cluster.Unit
	lease *cluster.Lease
	// denied work is another worker's, or nobody's yet.
	denied bool
}

type task struct {
	claim
	config plugin.TaskConfig
	loop   *health.Loop // nil when paused
	kept   *sync.Map    // see plugin.SourceHost
	// redactor knows the secrets with which config was planned, which may have been rotated since.
	redactor config.Redactor
}

func (w *Worker) newConnector(raw map[string]string, trust config.Trust, target State) *connector {
	c := &connector{worker: w, config: raw, trust: trust, target: target, topics: &sync.Map{}}
	c.spec, c.reading = w.Spec.ReadConnector(raw, trust)
	c.name = c.spec.Name
	c.shownConfig = sync.OnceValue(func() map[string]string { return c.reading.Secrets.Mask(raw) })
	c.log = w.Log.With("connector", c.name)
	if c.spec.Plugin != nil {
		c.log = c.log.With(LoggerKey, c.spec.Plugin.Describe().Class)
	}
	return c
}

// LoggerKey is the log attribute that holds a connector's class, by which log levels are set.
const LoggerKey = "logger"

func (c *connector) logNotices() {
	for _, notice := range c.reading.Notices {
		c.log.Warn(notice.Key + " " + notice.Message)
	}
}

func (c *connector) snapshot() (target State, planner *health.Loop, tasks []task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.target, c.planner, c.tasks
}

func (c *connector) update(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// withFreshSpec reads the config again, so that rotated secrets take effect, and keeps them out of f's error.
func (c *connector) withFreshSpec(f func(*spec.Connector, config.Redactor) error) error {
	fresh, reading := c.worker.Spec.ReadConnector(c.config, c.trust)
	switch {
	case reading.Unresolved: // a secret's file may be in the middle of its rotation
		return plugin.Outage(reading.Faults)
	case len(reading.Faults) > 0:
		return reading.Faults
	}
	return reading.Redactor.Error(health.Guard(func() error { return f(fresh, reading.Redactor) }))
}

// start begins planning, unless the connector is to be stopped. The plan starts the tasks.
func (c *connector) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.target == Stopped || c.planner != nil {
		return
	}
	c.planner = health.Supervise(c.log, c.spec.Errors.MaxRetryDelay, c.plan)
}

func (c *connector) plan(ctx context.Context, monitor *health.Monitor) error {
	return c.withFreshSpec(func(s *spec.Connector, redactor config.Redactor) error {
		assign := func(configs []plugin.TaskConfig) {
			monitor.Progress(time.Time{})
			if len(configs) == 0 {
				monitor.Waiting("the connector has found nothing to read yet")
			} else {
				monitor.Waiting("")
			}
			planned := make([]task, len(configs))
			for i := range planned {
				planned[i] = task{config: configs[i], redactor: redactor}
			}
			if ctx.Err() == nil {
				c.worker.herder.planned(c, planned)
			}
		}
		if s.Source != nil {
			return s.Source.Plan(ctx, s.MaxTasks, assign)
		}
		assign(make([]plugin.TaskConfig, s.MaxTasks)) // the consumer group shares out a sink's work
		return nil
	})
}

func (c *connector) stopPlanner() {
	if _, planner, _ := c.snapshot(); planner != nil {
		c.await(planner)
		c.update(func() { c.planner = nil })
	}
}

func (c *connector) stopFencer() {
	if c.fencing.loop != nil {
		c.await(c.fencing.loop)
		c.update(func() { c.fencing = fencing{} })
	}
}

func (c *connector) stop() {
	c.stopPlanner()
	c.stopFencer()
	c.arrange(func([]task) []task { return nil }, nil)
}

// sameTasks is the plan that changes no task's config.
func sameTasks(tasks []task) []task { return tasks }

// arrange brings the tasks into line with a plan and the target state, restarting
// those that restart picks. Tasks that need not change are left running. The others
// all stop before any starts, since work may have moved between them.
func (c *connector) arrange(plan func([]task) []task, restart func(number int, t task) bool) {
	c.arranging.Lock()
	defer c.arranging.Unlock()
	target, _, old := c.snapshot()
	planned := plan(old)

	next := make([]task, len(planned))
	var stopping []*health.Loop
	for i, t := range old {
		goesOn := i < len(planned) && t.claim == planned[i].claim && maps.Equal(t.config, planned[i].config) &&
			(t.loop == nil || restart == nil || !restart(i, t))
		if goesOn {
			next[i].kept = t.kept
		}
		switch {
		case t.loop == nil:
		case goesOn && target == Running:
			next[i] = t
		default:
			stopping = append(stopping, t.loop)
		}
	}
	c.await(stopping...)
	for i := range next {
		if next[i].kept == nil {
			next[i].kept = &sync.Map{}
		}
		next[i].claim, next[i].config, next[i].redactor = planned[i].claim, planned[i].config, planned[i].redactor
		if next[i].loop == nil && target == Running && !next[i].denied {
			next[i].loop = c.startTask(i, next[i])
		}
	}
	c.update(func() { c.tasks = slices.Clip(next) })
}

func (c *connector) await(loops ...*health.Loop) {
	patience := c.worker.Spec.DrainTimeout + stopMargin
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if running := health.Stop(ctx, loops...); running > 0 {
		c.log.Error(fmt.Sprintf("%d tasks have not stopped within %s, and are left behind", running, patience))
	}
}

// restart restarts what a request names of the work that runs here.
func (c *connector) restart(r store.Restart) {
	if _, planner, _ := c.snapshot(); r.Task == nil && planner != nil && (!r.OnlyFailed || planner.Report().Alarming()) {
		c.stopPlanner()
		c.start()
	}
	c.arrange(sameTasks, func(number int, t task) bool {
		return r.Task != nil && *r.Task == number || r.IncludeTasks && (!r.OnlyFailed || t.loop.Report().Alarming())
	})
}

func (c *connector) startTask(number int, t task) *health.Loop {
	log := c.log.With("task", number)
	log.Info("task starting")
	return health.Supervise(log, c.spec.Errors.MaxRetryDelay, func(ctx context.Context, monitor *health.Monitor) error {
		return c.withFreshSpec(func(s *spec.Connector, redactor config.Redactor) error {
			offsets, done, err := c.worker.herder.offsets(ctx, c, s)
			if err != nil {
				return err
			}
			defer done()
			run := &pipeline.Task{
				Worker: c.worker.Spec, Connector: s, Number: number, Config: t.config, Kept: t.kept,
				Offsets: offsets, WorkerID: c.worker.taskHome,
				Monitor: monitor, Log: redactor.Logger(log), Redactor: redactor,
				UseTopic: func(topic string) { c.topics.Store(topic, nil) },
			}
			if h, inCluster := c.worker.herder.(*distributed); inCluster {
				if err := h.equip(ctx, c, t, run); err != nil {
					return err
				}
			}
			return run.Run(ctx)
		})
	})
}
