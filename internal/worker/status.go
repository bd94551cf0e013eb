package worker

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/plugin"
)

// Info is a connector as it is now, with its secrets masked.
type Info struct {
	Name string
	// Type is "source", "sink" or "unknown".
	Type   string
	Config map[string]string
	Status Status
	Tasks  []TaskInfo
}

// TaskInfo is a task as it is now.
type TaskInfo struct {
	Status Status
}

// Status is the state of a connector or task, with the report that explains it.
type Status struct {
	State State
	// Worker names the worker that runs it, unless that is this one.
	Worker string
	health.Report
}

// TypeOf returns "source" or "sink" for a connector's plugin, and otherwise "unknown".
func TypeOf(p plugin.Plugin) string {
	switch p.(type) {
	case plugin.SourceType:
		return "source"
	case plugin.SinkType:
		return "sink"
	default:
		return "unknown"
	}
}

// Info describes a connector. It never waits for a change that is under way.
func (w *Worker) Info(name string) (Info, error) {
	c, err := w.find(name)
	if err != nil {
		return Info{}, err
	}
	info := Info{Name: name, Type: TypeOf(c.spec.Plugin), Config: maps.Clone(c.shownConfig())}
	for subject, status := range c.statuses {
		if status.State == Unassigned {
			status = w.herder.elsewhere(subject)
		}
		if subject.Task == store.WholeConnector {
			info.Status = status
		} else {
			info.Tasks = append(info.Tasks, TaskInfo{status})
		}
	}
	return info, nil
}

// statuses yields the connector's own status, and then each task's. Work that does not run here is Unassigned.
func (c *connector) statuses(yield func(store.Subject, Status) bool) {
	c.mu.Lock()
	target, planning, planner, tasks := c.target, c.planning, c.planner, c.tasks
	if fencer := c.fencing.loop; fencer != nil && fencer.Report().Condition != health.Well {
		planner = fencer
	}
	c.mu.Unlock()
	if !yield(store.Subject{Connector: c.name, Task: store.WholeConnector}, statusOf(planning, planner, target)) {
		return
	}
	for i, t := range tasks {
		state := Paused
		if t.loop != nil {
			state = Running
		}
		if !yield(store.Subject{Connector: c.name, Task: i}, statusOf(t.claim, t.loop, state)) {
			return
		}
	}
}

// TaskConfigs returns the configs of a connector's tasks, with their secrets masked.
func (w *Worker) TaskConfigs(name string) (configs []map[string]string, err error) {
	c, err := w.find(name)
	if err != nil {
		return nil, err
	}
	_, _, tasks := c.snapshot()
	for _, t := range tasks {
		config := maps.Clone(c.shownConfig())
		for key, value := range t.config {
			config[key] = c.reading.Secrets.MaskValue(key, t.redactor.Text(value))
		}
		config["task.class"] = c.spec.TaskClass
		configs = append(configs, config)
	}
	return configs, nil
}

// All yields the Info of each connector, in name order.
func (w *Worker) All(yield func(Info) bool) {
	for _, name := range w.Names() {
		if info, err := w.Info(name); err == nil && !yield(info) { // one that was deleted meanwhile is left out
			return
		}
	}
}

func statusOf(c claim, loop *health.Loop, state State) Status {
	if c.denied {
		return Status{State: Unassigned}
	}
	if loop == nil {
		return Status{State: state}
	}
	report := loop.Report()
	if report.Alarming() {
		state = Failed
	}
	return Status{State: state, Report: report}
}

// Topics returns the topics that a connector has used since the list was reset or a standalone worker started.
func (w *Worker) Topics(name string) ([]string, error) {
	c, err := w.find(name)
	if err != nil {
		return nil, err
	}
	return append([]string{}, w.herder.topics(c)...), nil
}

// ResetTopics empties that list.
func (w *Worker) ResetTopics(ctx context.Context, name string) error {
	return w.changeExisting(ctx, name, func(c *connector) error { return w.herder.resetTopics(ctx, c) })
}

// ClusterID asks the worker's Kafka for its id.
func (w *Worker) ClusterID(ctx context.Context) (id string, err error) {
	client, err := pipeline.Connect(ctx, w.Spec.Admin, w.Log)
	if err != nil {
		return "", err
	}
	defer client.Close()
	err = pipeline.Ask(ctx, client, func(ctx context.Context) error {
		metadata, err := kadm.NewClient(client.Client).BrokerMetadata(ctx)
		id = metadata.Cluster
		return err
	})
	return id, err
}
