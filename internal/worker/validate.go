package worker

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

const checkTimeout = 30 * time.Second

// Validation is what checking a config found.
type Validation struct {
	// Definitions are those of the connector, and of the converters and transforms that the config names.
	Definitions []plugin.Definition
	// Config is the config with its secrets masked.
	Config map[string]string
	Faults plugin.Faults
}

// Validate checks a config from REST and, if it can be read, connects to see whether it would work. It changes nothing.
func (w *Worker) Validate(ctx context.Context, raw map[string]string) Validation {
	old, _ := w.find(strings.TrimSpace(raw["name"])) // if there is none, no secret can be masked
	c := w.prepare(old, raw, Running)
	v := Validation{c.reading.Definitions, c.shownConfig(), c.reading.Faults}
	converters := c.spec.Converters
	inherited := map[string]string{"key.converter": converters.Key.Class, "value.converter": converters.Value.Class, "header.converter": converters.Header.Class}
	for i, d := range v.Definitions {
		if class := inherited[d.Key]; class != "" && raw[d.Key] == "" { // as in Connect, the worker's shows as the default
			v.Definitions[i].Default, v.Definitions[i].HasDefault = class, true
		}
	}
	// Forms validate before the user has chosen a name.
	if slices.ContainsFunc(v.Faults, func(f plugin.Fault) bool { return f.Key != "name" }) {
		return v
	}
	v.Faults = append(v.Faults, c.check(ctx)...)
	return v
}

// check connects, to find what would keep a sound config from working.
func (c *connector) check(ctx context.Context) plugin.Faults {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var faults plugin.Faults
	err := health.Guard(func() (err error) {
		if c.spec.Source != nil {
			faults, err = c.spec.Source.Check(ctx)
		} else {
			faults, err = c.spec.Sink.Check(ctx)
		}
		return err
	})
	if err != nil {
		faults.Add(addressKey(c.spec.Plugin), "%v", err)
	}
	return c.reading.Redactor.Faults(faults)
}

// addressKey is the option to blame when a connector cannot connect.
func addressKey(p plugin.Plugin) string {
	o := plugin.NewOptions(nil)
	p.Declare(o)
	for _, d := range o.Definitions() {
		if d.Destination {
			return d.Key
		}
	}
	return "connector.class"
}
