package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

// overview is all that the pages show live. web/types.js describes it for them.
type overview struct {
	Now     int64  `json:"now"`
	Worker  string `json:"worker"`
	Version string `json:"version"`
	Trouble string `json:"trouble,omitempty"`
	Cluster bool   `json:"cluster"`
	// SQL is "on", "off", or "closed" if queries run without an API.
	SQL    string  `json:"sql"`
	Actors []actor `json:"actors"`
}

// actor is a connector or a persistent query.
type actor struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	condition
	Class           string   `json:"class,omitempty"`
	Statement       string   `json:"statement,omitempty"`
	Reads           []string `json:"reads,omitempty"`
	Writes          []string `json:"writes,omitempty"`
	DeadLetterTopic string   `json:"deadLetterTopic,omitempty"`
	Tasks           []task   `json:"tasks"`
}

type condition struct {
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	Since  int64  `json:"since,omitempty"`
	// Retries is set in an outage, which shows as a failure once it has lasted.
	Retries bool `json:"retries,omitempty"`
}

type task struct {
	condition
	// Worker is set if another worker runs the task, and so has its counts.
	Worker      string      `json:"worker,omitempty"`
	Records     int64       `json:"records"`
	Bytes       int64       `json:"bytes"`
	Errors      int64       `json:"errors"`
	DeadLetters int64       `json:"deadLetters"`
	Backlog     int64       `json:"backlog"`
	LagSeconds  *float64    `json:"lagSeconds,omitempty"`
	Snapshot    plugin.Copy `json:"snapshot,omitzero"`
}

func (c *console) overview(*http.Request) (any, error) {
	o := overview{Now: time.Now().UnixMilli(), Worker: c.WorkerID, Version: c.Version, Cluster: c.Worker.Spec.Cluster != nil, SQL: "off", Actors: []actor{}}
	if err := c.Worker.Trouble(); err != nil {
		o.Trouble = err.Error()
	}
	for info := range c.Worker.All {
		o.Actors = append(o.Actors, connectorActor(info, c.Worker.Wiring(info.Name)))
	}
	if c.Engine != nil {
		if o.SQL = "on"; c.SQL == nil {
			o.SQL = "closed"
		}
		o.Actors = append(o.Actors, c.queryActors()...)
	}
	return o, nil
}

func connectorActor(info worker.Info, wiring worker.Wiring) actor {
	a := actor{
		Kind: info.Type, Name: info.Name, condition: conditionOf(info.Status), Class: info.Config["connector.class"],
		DeadLetterTopic: wiring.DeadLetterTopic, Tasks: []task{},
	}
	if a.Reads = wiring.Topics; info.Type == "source" {
		a.Reads, a.Writes = nil, wiring.Topics
	}
	// A connector is as unwell as its worst task.
	bySeverity := []string{"waiting", "unassigned", "retrying", "failed"}
	for _, t := range info.Tasks {
		shown := taskOf(t.Status)
		if slices.Index(bySeverity, shown.State) > slices.Index(bySeverity, a.State) {
			a.condition = shown.condition
		}
		a.Tasks = append(a.Tasks, shown)
	}
	return a
}

func (c *console) queryActors() (actors []actor) {
	for _, stats := range c.Engine.Stats() {
		q := c.Engine.Query(stats.ID)
		if q == nil { // it was terminated meanwhile
			continue
		}
		a := actor{Kind: "query", Name: q.ID, condition: conditionOf(stats.Status), Writes: []string{q.Sink.Topic}, Tasks: []task{taskOf(stats.Status)}}
		if c.SQL != nil {
			a.Statement = q.SQL
		}
		for _, input := range q.Inputs {
			a.Reads = append(a.Reads, input.Topic)
		}
		actors = append(actors, a)
	}
	return actors
}

func conditionOf(s worker.Status) condition {
	c := condition{State: strings.ToLower(string(s.State))}
	if s.Condition != health.Well {
		c.Reason, c.Since, c.Retries = s.Reason, s.Since.UnixMilli(), s.Condition == health.Retrying
	}
	if s.State == worker.Running {
		c.State = cmp.Or(map[health.Condition]string{health.Waiting: "waiting", health.Retrying: "retrying"}[s.Condition], c.State)
	}
	return c
}

func taskOf(s worker.Status) task {
	t := task{condition: conditionOf(s), Records: s.Records, Bytes: s.Bytes, Errors: s.Errors, DeadLetters: s.DeadLetters, Backlog: s.Backlog, Snapshot: s.Copy}
	if s.State != worker.Unassigned {
		t.Worker = s.Worker
	}
	if s.LagKnown {
		t.LagSeconds = new(s.Lag.Seconds())
	}
	return t
}
