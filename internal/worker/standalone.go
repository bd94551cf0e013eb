package worker

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// FileConnector is a connector from the command line, whose config has been checked.
type FileConnector struct {
	Config map[string]string
	Target State
}

// Start runs the connectors from the command line, and those that were made over REST in earlier runs.
// A file has the last word on its connector's config; a state that was asked for over REST stays.
func Start(cfg Config, files []FileConnector) (*Worker, error) {
	w := newWorker(cfg)
	h := standalone{w}
	w.herder = h
	stored := cfg.Connectors.All()
	var starting []*connector
	for _, file := range files {
		c := w.newConnector(file.Config, config.FromFile, file.Target)
		if old, known := stored[c.name]; known {
			c.target = State(old.Target)
			if old.Config != nil {
				c.log.Warn("the file on the command line replaces the config that was set over REST")
				if err := h.remember(c, c.target); err != nil {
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

// standalone is the herder of a worker that runs everything itself.
type standalone struct{ *Worker }

// remember stores a connector with a target state.
func (h standalone) remember(c *connector, target State) error {
	stored := store.Connector{Target: string(target)}
	if c.trust == config.FromREST {
		stored.Config = c.config
	}
	return h.Connectors.Put(c.name, &stored)
}

func (h standalone) put(_ context.Context, old, c *connector) error {
	if err := h.remember(c, c.target); err != nil {
		return err
	}
	if old != nil {
		old.stop()
		c.topics = old.topics
	}
	c.logNotices()
	c.start()
	h.register(c.name, c)
	return nil
}

func (h standalone) remove(_ context.Context, c *connector) error {
	if err := h.Connectors.Put(c.name, nil); err != nil {
		return err
	}
	c.stop()
	h.register(c.name, nil)
	return nil
}

func (h standalone) setTarget(_ context.Context, c *connector, target State) error {
	if err := h.remember(c, target); err != nil {
		return err
	}
	c.update(func() { c.target = target })
	if target == Stopped {
		c.stop()
	} else {
		c.arrange(sameTasks, nil)
		c.start()
	}
	return nil
}

func (standalone) restart(_ context.Context, c *connector, r store.Restart) error {
	c.restart(r)
	return nil
}

func (standalone) planned(c *connector, tasks []task) {
	c.arrange(func([]task) []task { return tasks }, nil)
}

func (h standalone) offsets(context.Context, *connector, *spec.Connector) (store.Offsets, func(), error) {
	return h.Offsets, func() {}, nil
}

func (standalone) topics(c *connector) (topics []string) {
	for topic := range c.topics.Range {
		topics = append(topics, topic.(string))
	}
	slices.Sort(topics)
	return topics
}

func (standalone) resetTopics(_ context.Context, c *connector) error {
	c.topics.Clear()
	return nil
}

func (standalone) refresh(context.Context, string) error          { return nil }
func (standalone) awaitStopped(context.Context, *connector) error { return nil }
func (standalone) elsewhere(store.Subject) Status                 { return Status{State: Unassigned} }
func (standalone) trouble() error                                 { return nil }

func (h standalone) close() {
	h.mu.Lock()
	names := slices.Concat(slices.Collect(maps.Keys(h.connectors)), slices.Collect(maps.Keys(h.turns)))
	h.mu.Unlock()

	var stopping sync.WaitGroup
	for _, name := range names {
		stopping.Go(func() {
			done, _ := h.takeTurn(context.Background(), name) // it fails only with its context
			defer done()
			if c, err := h.find(name); err == nil {
				c.stop()
			}
		})
	}
	stopping.Wait()
}
