// Package health supervises the loops that a worker runs, and knows how each is doing.
package health

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// AlertAfter is how long an outage lasts before it shows as a failure, so that alerts fire.
	AlertAfter = 5 * time.Minute
	// relapseWindow joins outages: a task that gets a little further on each try is not well.
	relapseWindow = 30 * time.Second
	remindEvery   = time.Minute
)

// Condition is how a supervised loop is doing.
type Condition uint8

// The conditions, from well to ill.
const (
	Well Condition = iota
	// Waiting is held up by something that is no fault, such as an open transaction.
	Waiting
	// Retrying is in an outage.
	Retrying
	// Failed has stopped until an operator acts.
	Failed
)

// Report is a monitor's view at one moment.
type Report struct {
	Condition Condition
	// Reason and Since are set unless the condition is Well.
	Reason string
	Since  time.Time

	Records, Bytes, Errors, DeadLetters, Skipped int64
	// LastProgress is when the loop last delivered something or found nothing to deliver.
	LastProgress time.Time
	// Lag is how old the newest delivered change was then, if LagKnown.
	Lag      time.Duration
	LagKnown bool
	// Backlog is how many records a sink has yet to write.
	Backlog int64
	// Copy is how far a source is with a snapshot, if it is taking one.
	Copy plugin.Copy
}

// Alarming reports whether the loop has failed, or has been in an outage for AlertAfter.
func (r Report) Alarming() bool {
	return r.Condition == Failed || r.Condition == Retrying && time.Since(r.Since) >= AlertAfter
}

// Explain says what is the matter and since when, or nothing if all is well.
func (r Report) Explain() string {
	if r.Condition == Well {
		return ""
	}
	verb := [...]string{Waiting: "waiting", Retrying: "retrying", Failed: "failed"}[r.Condition]
	return fmt.Sprintf("%s since %s: %s", verb, r.Since.UTC().Format(time.RFC3339), r.Reason)
}

type spell struct {
	reason string
	since  time.Time
}

// Monitor collects the health and counters of one loop, and logs each change once.
type Monitor struct {
	Records, Bytes, Errors, DeadLetters, Skipped, Backlog atomic.Int64

	log *slog.Logger

	mu                       sync.Mutex
	waiting, outage, failure spell
	recovered                time.Time // when the last outage ended
	logged                   spell     // the outage line last written
	recoveryDue              bool
	lastProgress             time.Time
	lag                      time.Duration
	lagKnown                 bool
	copy                     plugin.Copy
}

// NewMonitor returns a monitor of a loop that is well. The reasons that it is given must hold no secret.
func NewMonitor(log *slog.Logger) *Monitor { return &Monitor{log: log} }

// Waiting says why the loop cannot go on for now; "" clears it.
func (m *Monitor) Waiting(reason string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting.reason == "" {
		m.waiting.since = time.Now()
	}
	m.waiting.reason = reason
}

// Copying says how far a snapshot is; the zero Copy clears it.
func (m *Monitor) Copying(progress plugin.Copy) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.copy = progress
}

// Outage records that something outside is down, and returns how long that has been so.
func (m *Monitor) Outage(err error) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.outage.reason == "" && now.Sub(m.recovered) > relapseWindow {
		m.outage.since, m.logged = now, spell{}
	}
	m.outage.reason = err.Error()
	if m.logged.reason != m.outage.reason || now.Sub(m.logged.since) >= remindEvery {
		m.logged, m.recoveryDue = spell{m.outage.reason, now}, true
		m.log.Warn("retrying: " + m.outage.reason)
	}
	return now.Sub(m.outage.since)
}

// Progress records that the loop works, which ends an outage. asOf is the source's
// time up to which everything is delivered, or zero if that is not known.
func (m *Monitor) Progress(asOf time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastProgress = time.Now()
	if !asOf.IsZero() {
		m.lag, m.lagKnown = max(0, m.lastProgress.Sub(asOf)), true
	}
	if m.outage.reason != "" {
		m.outage.reason, m.recovered = "", m.lastProgress
	}
	if m.recoveryDue {
		m.recoveryDue = false
		m.log.Info("recovered", "after", m.lastProgress.Sub(m.outage.since).Round(time.Millisecond))
	}
}

func (m *Monitor) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = spell{err.Error(), time.Now()}
	m.log.Error("failed: " + m.failure.reason)
}

// Report returns the present state.
func (m *Monitor) Report() Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := Report{
		Records: m.Records.Load(), Bytes: m.Bytes.Load(), Errors: m.Errors.Load(), DeadLetters: m.DeadLetters.Load(),
		Skipped: m.Skipped.Load(), Backlog: m.Backlog.Load(), LastProgress: m.lastProgress, Lag: m.lag, LagKnown: m.lagKnown, Copy: m.copy,
	}
	for condition, s := range [...]spell{Waiting: m.waiting, Retrying: m.outage, Failed: m.failure} {
		if s.reason != "" {
			r.Condition, r.Reason, r.Since = Condition(condition), s.reason, s.since
		}
	}
	return r
}
