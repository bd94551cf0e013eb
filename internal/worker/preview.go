package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// The limits of a preview.
const (
	DefaultPreviewRecords = 10
	MaxPreviewRecords     = 1000
	DefaultPreviewWait    = 10 * time.Second
)

// PreviewLimits end a preview, whichever is reached first. Zero is the default.
type PreviewLimits struct {
	Records int
	Wait    time.Duration
}

// Preview is a connector's first records, after its transforms.
type Preview struct {
	pipeline.Preview
	// Note says why there are fewer than were asked for, unless the source simply has no more.
	Note string `json:"note,omitempty"`
}

// Preview shows the first records of a config from REST, which is read as [Worker.Validate] reads it. It changes nothing:
// no position, slot, topic, group or schema. A wrong config is a plugin.Faults.
func (w *Worker) Preview(ctx context.Context, raw map[string]string, limits PreviewLimits) (Preview, error) {
	old, _ := w.find(strings.TrimSpace(raw["name"])) // if there is none, no secret can be masked
	return w.prepare(old, raw, Running).preview(ctx, limits)
}

// preview uses up the plugins of c.spec.
func (c *connector) preview(ctx context.Context, limits PreviewLimits) (p Preview, err error) {
	var faults plugin.Faults
	for _, f := range c.reading.Faults {
		if f.Key != "name" || c.name != "" { // forms preview before the user has chosen a name
			faults = append(faults, f)
		}
	}
	if len(faults) > 0 {
		return p, faults
	}
	wait := cmp.Or(limits.Wait, DefaultPreviewWait)
	timed, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	// Its lines would read as those of a running connector.
	task := c.sideTask(c.spec, slog.New(slog.DiscardHandler))
	err = health.Guard(func() (err error) {
		p.Preview, err = task.Preview(timed, min(cmp.Or(limits.Records, DefaultPreviewRecords), MaxPreviewRecords))
		return err
	})
	if errors.Is(timed.Err(), context.DeadlineExceeded) && ctx.Err() == nil {
		p.Note, err = fmt.Sprintf("nothing more came within %s", wait), nil
		if reason := task.Monitor.Report().Reason; reason != "" {
			p.Note += ": " + reason
		}
	}
	return p, c.reading.Redactor.Error(err)
}

// sideTask is for work beside the connector's supervised tasks.
func (c *connector) sideTask(s *spec.Connector, log *slog.Logger) *pipeline.Task {
	log = c.reading.Redactor.Logger(log)
	return &pipeline.Task{
		Worker: c.worker.Spec, Connector: s, Monitor: health.NewMonitor(log), Log: log,
		Redactor: c.reading.Redactor, UseTopic: func(string) {},
	}
}
