package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// ErrLeaseLost is the cause of a lease's end.
var ErrLeaseLost = plugin.Outage(errors.New("this worker is not sure to be in the cluster's group, so it has stopped writing"))

// Lease is one unbroken stay in the group. It ends before the coordinator could give the member's work to another, and for good.
type Lease struct {
	ctx context.Context
	end context.CancelCauseFunc

	mu    sync.Mutex
	until time.Time
	timer *time.Timer
}

func newLease(until time.Time) *Lease {
	l := &Lease{until: until}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.timer = time.AfterFunc(time.Until(until), func() { _ = l.Check() })
	return l
}

// Context ends with the lease.
func (l *Lease) Context() context.Context { return l.ctx }

// Check fails once the lease has ended. It reads the clock, since a process that was frozen hears late of a timer.
func (l *Lease) Check() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !time.Now().Before(l.until) {
		l.end(ErrLeaseLost)
	}
	return context.Cause(l.ctx)
}

func (l *Lease) extend(until time.Time) {
	if l.Check() != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if until.After(l.until) {
		l.until = until
		l.timer.Reset(time.Until(until))
	}
}

func (l *Lease) revoke() {
	l.timer.Stop()
	l.end(ErrLeaseLost)
}
