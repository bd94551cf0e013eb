package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

const minDelay = 100 * time.Millisecond

// Loop is a function under supervision.
type Loop struct {
	*Monitor
	cancel context.CancelFunc
	done   chan struct{}
}

// Supervise calls run until it returns nil, fails, or is stopped. After an outage
// it waits half as long as the outage has lasted, up to maxDelay, and calls it again.
func Supervise(log *slog.Logger, maxDelay time.Duration, run func(context.Context, *Monitor) error) *Loop {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Loop{NewMonitor(log), cancel, make(chan struct{})}
	go func() {
		defer close(l.done)
		for {
			err := Guard(func() error { return run(ctx, l.Monitor) })
			l.Waiting("")
			l.Copying(plugin.Copy{})
			if !l.shouldRetry(ctx, err) {
				return
			}
			delay := max(minDelay, min(l.Outage(err)/2, maxDelay))
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay - rand.N(delay/4)): // spread, so that tasks do not return all at once
			}
		}
	}()
	return l
}

func (l *Loop) shouldRetry(ctx context.Context, err error) bool {
	switch {
	case err == nil:
		if ctx.Err() == nil { // being stopped is no recovery
			l.Progress(time.Time{})
		}
		return false
	case ctx.Err() != nil:
		if !errors.Is(err, context.Canceled) {
			l.log.Warn("while stopping: " + err.Error())
		}
		return false
	}
	l.Errors.Add(1)
	if plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		l.fail(err)
		return false
	}
	return true
}

// Stop ends the loops together, and waits for them until ctx ends. It returns how many are still running.
func Stop(ctx context.Context, loops ...*Loop) (running int) {
	for _, l := range loops {
		l.cancel()
	}
	for _, l := range loops {
		select {
		case <-l.done:
		case <-ctx.Done():
			select {
			case <-l.done:
			default:
				running++
			}
		}
	}
	return running
}

// Guard turns a panic in f into a fatal error, so that a plugin's bug fails its task and not the process.
func Guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = plugin.Fatal(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	return f()
}
