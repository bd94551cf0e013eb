package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

// ErrNoReplay says that a connector's dead letters cannot be replayed.
var ErrNoReplay = errors.New("there is nothing to replay")

// ReplayOptions say which dead letters [Worker.Replay] writes.
type ReplayOptions = pipeline.ReplayOptions

// Replayed counts what became of them.
type Replayed = pipeline.Replayed

// Replay feeds a sink its dead letters again. It stops the connector meanwhile, and then gives it back its state.
func (w *Worker) Replay(ctx context.Context, name string, options ReplayOptions) (replayed Replayed, err error) {
	err = w.changeExisting(ctx, name, func(c *connector) (err error) {
		switch {
		case c.spec.Sink == nil:
			return fmt.Errorf("%w: %s is not a sink, and only a sink's dead letters hold the records as they were read", ErrNoReplay, name)
		case !c.spec.Errors.Tolerate:
			return fmt.Errorf("%w: with errors.tolerance=none a sink passes over no record, and a restart tries the bad one again. If it was all before, set it back", ErrNoReplay)
		}
		if target, _, _ := c.snapshot(); !options.DryRun {
			if target != Stopped {
				defer func() { err = errors.Join(err, w.herder.setTarget(context.WithoutCancel(ctx), c, target)) }()
				if err := w.herder.setTarget(ctx, c, Stopped); err != nil {
					return err
				}
			}
			if err := w.herder.awaitStopped(ctx, c); err != nil {
				return err
			}
			c.log.Info("stopped while its dead letters are replayed")
		}
		return c.withFreshSpec(func(s *spec.Connector, redactor config.Redactor) (err error) {
			task := c.sideTask(s, redactor.Logger(c.log))
			task.Redactor = redactor
			replayed, err = task.Replay(ctx, options)
			return err
		})
	})
	return replayed, err
}
