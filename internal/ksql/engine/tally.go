package engine

import (
	"sync"

	"github.com/millrace-cdc/millrace/internal/ksql/plan"
)

// counts are records of a query or a stream, on this server since it started.
type counts struct {
	read, written int64
	failed        [failureKinds]int64
	lastFailure   string
}

func (c *counts) note(faults []fault) {
	for _, f := range faults {
		c.failed[f.Kind]++
	}
	c.lastFailure = faults[len(faults)-1].String()
}

func (c *counts) failures() (n int64) {
	for _, failed := range c.failed {
		n += failed
	}
	return n
}

type tally struct {
	mu sync.Mutex
	counts
}

func (t *tally) add(c counts) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read += c.read
	t.written += c.written
	for kind, n := range c.failed {
		t.failed[kind] += n
	}
	if c.lastFailure != "" {
		t.lastFailure = c.lastFailure
	}
}

func (t *tally) snapshot() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

func (e *Engine) tallyOf(stream string) *tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.streams[stream] == nil {
		e.streams[stream] = &tally{}
	}
	return e.streams[stream]
}

// count adds a query's work to its streams. A failure shows on both, since people look at either.
func (e *Engine) count(p *plan.Plan, c counts) {
	ofInput, ofSink := c, c
	ofInput.written, ofSink.read = 0, 0
	e.tallyOf(p.Inputs[0].Name).add(ofInput)
	if p.Sink != nil {
		e.tallyOf(p.Sink.Name).add(ofSink)
	}
}
