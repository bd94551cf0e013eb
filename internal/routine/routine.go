// Package routine holds what the goroutines of a source task have in common.
package routine

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Pause waits for d, or until ctx ends.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Send sends value, unless ctx ends first.
func Send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// FailOnPanic is deferred to do for a task's own goroutines what the worker does for Run.
func FailOnPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = plugin.Fatal(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}

// Tally counts an occurrence, and reports whether it is worth a line in the log: the first, the tenth, the hundredth and so on.
func Tally(count *int64) bool {
	*count++
	n := *count
	for n%10 == 0 {
		n /= 10
	}
	return n == 1
}
