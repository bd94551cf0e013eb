package couchbase

import (
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/couchbase/gocbcore/v10"
)

// gate holds an event until every copy of its vBucket has persisted the event's
// whole snapshot. A part would not do: the snapshot leaves out the earlier
// versions of what it holds later, so a failover within it forces a rollback.
type gate struct {
	task *task
	// waiting are the vBuckets with held events.
	waiting map[*vbucket]struct{}
	// due fires when poll has something to do.
	due      *time.Timer
	lastPoll time.Time
	// moving says that events have passed since the last poll.
	moving bool
}

// waitingRoom is the gate's part of a vBucket.
type waitingRoom struct {
	held []event
	// safe is the seqno that every copy had on the stream's branch, once observed.
	safe     uint64
	observed bool
	// asking is the observation under way, if any.
	asking *observation
	// since is when events last passed or began to wait, and answered when every copy last answered.
	since, answered time.Time
	trouble         error
}

func (w *waitingRoom) passes(e *event) bool { return w.observed && e.after.snapEnd <= w.safe }

func newGate(t *task) *gate {
	return &gate{task: t, waiting: map[*vbucket]struct{}{}, due: time.NewTimer(math.MaxInt64)}
}

func (g *gate) empty() bool { return len(g.waiting) == 0 }

func (g *gate) admit(e *event) error {
	vb := e.stream.vb
	if len(vb.held) == 0 {
		if g.task.polling == 0 || vb.passes(e) {
			return g.task.publisher.publish(e)
		}
		now := time.Now()
		vb.since, vb.answered, g.waiting[vb] = now, now, struct{}{}
	}
	vb.held = append(vb.held, *e)
	return nil
}

// drop forgets all of a vBucket's stream.
func (g *gate) drop(vb *vbucket) {
	size := 0
	for i := range vb.held {
		size += vb.held[i].size()
	}
	g.task.inbox.free(size)
	vb.waitingRoom = waitingRoom{}
	delete(g.waiting, vb)
}

// poll asks about the vBuckets that wait, and only about those, if it is time.
func (g *gate) poll() {
	if g.empty() {
		return
	}
	pause := g.task.polling
	if g.moving && g.task.inbox.halfFull() {
		pause /= 20 // or the inbox's size over the interval would cap the speed
	}
	if left := pause - time.Since(g.lastPoll); left > 0 {
		g.due.Reset(left)
		return
	}
	g.lastPoll, g.moving = time.Now(), false
	g.due.Reset(g.task.polling)
	config, err := g.task.agents.kv.ConfigSnapshot()
	if err != nil {
		return // the agent is closed
	}
	for vb := range g.waiting {
		if vb.asking == nil || vb.asking.revision != config.RevID() {
			g.observe(vb.stream, config)
		}
	}
}

// observation gathers the answers of a vBucket's copies.
type observation struct {
	// revision is that of the map which named the copies.
	revision int64

	mu      sync.Mutex
	pending int
	safe    uint64
	// superseded says that the active copy has left the stream's branch.
	superseded bool
	err        error
}

func (g *gate) observe(s *stream, config *gocbcore.ConfigSnapshot) {
	t := g.task
	copies := []int{0}
	replicas, _ := config.NumReplicas()
	for replica := 1; replica <= replicas; replica++ {
		if node, err := config.VbucketToServer(s.vb.id, uint32(replica)); err == nil && node >= 0 {
			copies = append(copies, replica)
		}
	}
	o := &observation{revision: config.RevID(), pending: len(copies), safe: math.MaxUint64}
	s.vb.asking = o
	deadline := time.Now().Add(max(10*t.polling, time.Second))
	for _, replica := range copies {
		answer := func(result *gocbcore.ObserveVbResult, err error) {
			o.mu.Lock()
			defer o.mu.Unlock()
			switch {
			case err != nil:
				o.err = err
			case uint64(result.VbUUID) != s.uuid:
				o.err = fmt.Errorf("copy %d is on another branch of its history", replica)
				o.superseded = o.superseded || replica == 0
			case t.bucket.ephemeral:
				o.safe = min(o.safe, uint64(result.CurrentSeqNo))
			default:
				o.safe = min(o.safe, uint64(result.PersistSeqNo))
			}
			if o.pending--; o.pending == 0 {
				t.inbox.post(func() error { return g.conclude(s.vb, o) })
			}
		}
		options := gocbcore.ObserveVbOptions{VbID: s.vb.id, VbUUID: gocbcore.VbUUID(s.uuid), ReplicaIdx: replica, Deadline: deadline}
		if _, err := t.agents.kv.ObserveVb(options, answer); err != nil {
			answer(nil, err)
		}
	}
}

func (g *gate) conclude(vb *vbucket, o *observation) error {
	if vb.asking != o {
		return nil
	}
	vb.asking, vb.trouble = nil, o.err
	if o.superseded {
		// The stream's own end may be stuck behind events that will never pass.
		g.task.reopen(vb)
		return nil
	}
	// Under a map that has changed meanwhile, one node may have answered for two copies.
	if o.err != nil || mapRevision(g.task.agents.kv.ConfigSnapshot()) != o.revision {
		return nil
	}
	vb.safe, vb.observed, vb.answered = o.safe, true, time.Now()
	passed := 0
	for ; passed < len(vb.held) && vb.passes(&vb.held[passed]); passed++ {
		if err := g.task.publisher.publish(&vb.held[passed]); err != nil {
			return err
		}
	}
	if passed > 0 {
		clear(vb.held[:passed])
		vb.held, vb.since, g.moving = vb.held[passed:], vb.answered, true
	}
	if len(vb.held) == 0 {
		vb.held = nil
		delete(g.waiting, vb)
	}
	return nil
}

// report shows a long wait in the task's status, and returns an outage if a copy has long not answered.
func (g *gate) report() error {
	t, now := g.task, time.Now()
	var longest *vbucket
	for vb := range g.waiting {
		if vb.trouble != nil && now.Sub(vb.answered) > t.cluster.timeout+t.polling {
			return explain(fmt.Sprint("asking the copies of vBucket ", vb.id, " what they have persisted"), vb.trouble)
		}
		if longest == nil || vb.since.Before(longest.since) {
			longest = vb
		}
	}
	reason := ""
	if longest != nil && now.Sub(longest.since) > 20*t.polling {
		reason = fmt.Sprintf("seqno %d of vBucket %d is not yet safe on every copy", longest.held[0].after.snapEnd, longest.id)
	}
	t.host.Waiting(reason)
	return nil
}
