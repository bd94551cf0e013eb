package worker

import (
	"context"
	"maps"
	"strings"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/plugin"
)

// Create adds a connector whose config arrived over REST.
func (w *Worker) Create(ctx context.Context, raw map[string]string, target State) error {
	return w.change(ctx, strings.TrimSpace(raw["name"]), func(old *connector) error {
		if old != nil {
			return ErrExists
		}
		return w.replace(ctx, nil, raw, target)
	})
}

// Put adds a connector, or gives it a new config and keeps its state. A secret that is still masked keeps its value.
func (w *Worker) Put(ctx context.Context, raw map[string]string) (created bool, err error) {
	err = w.change(ctx, strings.TrimSpace(raw["name"]), func(old *connector) error {
		created = old == nil
		return w.replace(ctx, old, raw, Running)
	})
	return created, err
}

// Patch changes some options of a connector, and removes others. It is Put of the masked config with those edits.
func (w *Worker) Patch(ctx context.Context, name string, set map[string]string, remove []string) error {
	return w.changeExisting(ctx, name, func(old *connector) error {
		raw := maps.Clone(old.shownConfig())
		maps.Copy(raw, set)
		for _, key := range remove {
			delete(raw, key)
		}
		if strings.TrimSpace(raw["name"]) != name {
			return plugin.Faults{{Key: "name", Message: "cannot be changed: create a connector of the new name"}}
		}
		return w.replace(ctx, old, raw, Running)
	})
}

// prepare reads a config from REST, in which masks stand for the secrets of old, which may be nil.
func (w *Worker) prepare(old *connector, raw map[string]string, target State) *connector {
	c := w.newConnector(raw, config.FromREST, target)
	if old == nil {
		old = &connector{}
	}
	unmasked, faults := c.reading.Secrets.Unmask(raw, old.config, old.reading.Secrets)
	if !maps.Equal(unmasked, raw) {
		c = w.newConnector(unmasked, config.FromREST, target)
	}
	if c.name != strings.TrimSpace(raw["name"]) {
		faults.Add("name", "cannot come from a provider in a config sent over REST: write it out")
	}
	c.reading.Faults = append(faults, c.reading.Faults...)
	return c
}

func (w *Worker) replace(ctx context.Context, old *connector, raw map[string]string, target State) error {
	if old != nil {
		target, _, _ = old.snapshot()
	}
	c := w.prepare(old, raw, target)
	if err := c.reading.Faults.Err(); err != nil {
		return err
	}
	return w.herder.put(ctx, old, c)
}

// Delete stops and forgets a connector. As in Connect, its positions stay.
func (w *Worker) Delete(ctx context.Context, name string) error {
	return w.changeExisting(ctx, name, func(c *connector) error {
		err := w.herder.remove(ctx, c)
		if err == nil {
			c.log.Info("deleted")
		}
		return err
	})
}

// SetTarget runs, pauses or stops a connector. A paused task has drained and holds no connection.
func (w *Worker) SetTarget(ctx context.Context, name string, target State) error {
	return w.changeExisting(ctx, name, func(c *connector) error {
		err := w.herder.setTarget(ctx, c, target)
		if err == nil {
			c.log.Info("now " + strings.ToLower(string(target)))
		}
		return err
	})
}

// Restart restarts a connector's planning and, if asked, its tasks: all, or only what has failed.
func (w *Worker) Restart(ctx context.Context, name string, includeTasks, onlyFailed bool) error {
	return w.changeExisting(ctx, name, func(c *connector) error {
		return w.herder.restart(ctx, c, store.Restart{IncludeTasks: includeTasks, OnlyFailed: onlyFailed})
	})
}

// RestartTask restarts one task.
func (w *Worker) RestartTask(ctx context.Context, name string, number int) error {
	return w.changeExisting(ctx, name, func(c *connector) error {
		if _, _, tasks := c.snapshot(); number < 0 || number >= len(tasks) {
			return ErrNoTask
		}
		return w.herder.restart(ctx, c, store.Restart{Task: &number})
	})
}
