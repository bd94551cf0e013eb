package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/internal/cluster"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/plugin"
)

const taskClassKey = "task.class"

// sharedWork is the config topic as the group sees it.
type sharedWork struct{ *distributed }

func (w sharedWork) Units() (units []cluster.Unit, offset int64) {
	connectors, offset := w.configs.All()
	for name, shared := range connectors {
		units = append(units, cluster.Unit{Connector: name, Task: store.WholeConnector})
		for _, t := range tasksOf(name, shared) {
			units = append(units, t.unit)
		}
	}
	return units, offset
}

func (w sharedWork) Reach(ctx context.Context, offset int64) error {
	return w.configs.Reach(ctx, 0, offset)
}
func (w sharedWork) Regranted(name string) { w.chores.ask(name, nil) }

// tasksOf returns the tasks that the cluster is to run of a connector, each with what its config adds to the connector's.
func tasksOf(name string, shared store.SharedConnector) []task {
	if !shared.Planned() || State(shared.Target) == Stopped {
		return nil
	}
	tasks := make([]task, len(shared.Tasks))
	for i, whole := range shared.Tasks {
		own := plugin.TaskConfig{}
		for key, value := range whole {
			if common, known := shared.Config[key]; key != taskClassKey && (!known || common != value) {
				own[key] = value
			}
		}
		version := fmt.Sprintf("%d-%.6x", shared.Revision, sha256.Sum256(fmt.Appendf(nil, "%q", own)))
		tasks[i] = task{claim: claim{unit: cluster.Unit{Connector: name, Task: i, Version: version}}, config: own}
	}
	return tasks
}

// reconcile brings this worker's part of a connector into line with the config topic and the group's grants.
func (h *distributed) reconcile(name string, restarts []store.Restart) {
	shared := h.configs.Get(name)
	h.mu.Lock()
	c, closed := h.connectors[name], h.closed
	h.mu.Unlock()
	if closed {
		if c != nil {
			c.stop()
		}
		return
	}
	defer h.reportSoon()

	var before []claim
	if c != nil {
		before = c.claims()
	}
	if c != nil && (shared.Config == nil || c.revision != shared.Revision) {
		c.stop()
		c = nil
	}
	if c == nil && shared.Config != nil {
		c = h.newConnector(shared.Config, config.FromREST, State(shared.Target))
		c.name, c.revision, c.planning.denied = name, shared.Revision, true
	}
	var after []claim
	if c != nil {
		h.runPart(c, shared)
		for _, r := range restarts {
			c.restart(r)
		}
		after = c.claims()
	}
	h.register(name, c)
	for _, old := range before {
		if !slices.Contains(after, old) {
			h.member.Release(old.unit, old.lease)
		}
	}
	// Tasks may have taken a while to stop, and a connector that was deleted meanwhile must not get its task configs back.
	if c != nil && !c.planning.denied && h.configs.Get(name).Revision == c.revision {
		h.publish(c, shared)
	}
}

func (h *distributed) claim(unit cluster.Unit) claim {
	lease := h.member.Acquire(unit)
	return claim{unit, lease, lease == nil}
}

// claims returns those that the connector holds.
func (c *connector) claims() []claim {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := []claim{c.planning}
	for _, t := range c.tasks {
		all = append(all, t.claim)
	}
	return slices.DeleteFunc(all, func(c claim) bool { return c.denied })
}

func (h *distributed) runPart(c *connector, shared store.SharedConnector) {
	target, planning := State(shared.Target), h.claim(cluster.Unit{Connector: c.name, Task: store.WholeConnector})
	if planning != c.planning || target == Stopped {
		c.stopPlanner()
		c.update(func() { c.proposal = nil })
	}
	if !planning.denied && c.planning.denied {
		c.logNotices()
	}
	c.update(func() { c.target, c.planning = target, planning })

	tasks := tasksOf(c.name, shared)
	for i := range tasks {
		tasks[i].claim, tasks[i].redactor = h.claim(tasks[i].unit), c.reading.Redactor
	}
	c.arrange(func([]task) []task { return tasks }, nil)
	h.runFencer(c, shared)
	if !planning.denied {
		c.start()
	}
}

// publish stores what the holder of a connector's own unit has to. A failure shows in the connector's status.
func (h *distributed) publish(c *connector, shared store.SharedConnector) {
	ctx := c.planning.lease.Context()
	err := cmp.Or(h.configs.SettleConfig(ctx, c.name), h.publishPlan(ctx, c, shared))
	if err == nil || ctx.Err() != nil {
		return
	}
	err = fmt.Errorf("storing the task configs: %w", err)
	if _, planner, _ := c.snapshot(); planner != nil {
		planner.Outage(err)
	} else {
		c.log.Warn(err.Error())
	}
	_ = routine.Pause(ctx, time.Second) // not a timer: the records that did get through ask for the next run at once
	h.chores.ask(c.name, nil)
}

// planned keeps the plan in Connect's form, which holds the whole config and the class that Java would load.
func (h *distributed) planned(c *connector, tasks []task) {
	proposal := make([]map[string]string, len(tasks))
	for i, t := range tasks {
		proposal[i] = maps.Clone(c.config)
		maps.Copy(proposal[i], t.config)
		proposal[i][taskClassKey] = c.spec.TaskClass
	}
	c.update(func() { c.proposal = proposal })
	h.chores.ask(c.name, nil)
}

// publishPlan writes the plan whenever the topic has another, even one that a former holder wrote late.
func (h *distributed) publishPlan(ctx context.Context, c *connector, shared store.SharedConnector) error {
	c.mu.Lock()
	proposal, planner := c.proposal, c.planner
	c.mu.Unlock()
	switch {
	case State(shared.Target) == Stopped && len(shared.Tasks) > 0:
	case proposal == nil, shared.Planned() && !shared.TasksUnsettled && slices.EqualFunc(proposal, shared.Tasks, maps.Equal):
		return nil
	}
	err := h.configs.PutTasks(ctx, c.name, c.revision, proposal)
	if err == nil && planner != nil {
		planner.Progress(time.Time{})
	}
	return err
}
