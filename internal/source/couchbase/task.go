package couchbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// memory is what a task keeps from one run to the next.
type memory struct {
	// started is set once start positions are stored.
	started bool
	// nodes let the task find a cluster that its seed nodes have left.
	nodes []string
}

func (m *memory) noteNodes(a *agents) {
	if nodes := a.nodes(); len(nodes) > 0 {
		m.nodes = nodes
	}
}

// task is one run. Only the goroutine in Run changes it or its vBuckets; the others post to the inbox.
type task struct {
	*source
	ctx        context.Context
	host       plugin.SourceHost
	bucket     *bucket
	agents     *agents
	selection  *gocbcore.OpenStreamFilterOptions
	inbox      *inbox
	background sync.WaitGroup

	gate      *gate
	publisher *publisher
	vbuckets  []*vbucket
	// opening counts the vBuckets that have no stream.
	opening int
}

type vbucket struct {
	id        uint16
	partition data.Value
	position  position
	// unsaved says that the position has moved since it was last emitted.
	unsaved bool
	// replaying keeps the stored position in place until the first snapshot has been read again.
	replaying bool

	// stream is nil while one is being opened. The events of any other are stale.
	stream   *stream
	openedAt time.Time
	waitingRoom
}

// Run implements plugin.Source.
func (s *source) Run(ctx context.Context, config plugin.TaskConfig, host plugin.SourceHost) error {
	held, _ := host.Kept().LoadOrStore("memory", &memory{})
	kept := held.(*memory)
	b, err := s.cluster.describe(ctx, kept.nodes)
	if err != nil && kept.started {
		// It has worked, and a node that is starting or leaving refuses what is right.
		return plugin.Outage(err)
	}
	if err != nil {
		return err
	}
	ids, err := parseRanges(config[partitionsKey], b.vbuckets)
	if err != nil {
		return err
	}
	const minHeld = 1 << 20
	t := &task{source: s, host: host, bucket: b, inbox: newInbox(max(s.window/2, minHeld))}
	if t.selection, err = s.streamFilter(b); err != nil {
		return err
	}
	if t.agents, err = s.connect(ctx, b); err != nil {
		return err
	}
	var cancel func()
	t.ctx, cancel = context.WithCancel(ctx)
	defer func() {
		kept.noteNodes(t.agents)
		cancel()
		t.inbox.close() // first, as the agent waits for its callbacks
		t.background.Wait()
		t.agents.close()
	}()

	t.gate, t.publisher = newGate(t), newPublisher(t)
	if err := t.start(ids, s.resume || kept.started); err != nil {
		return err
	}
	kept.started = true
	for _, vb := range t.vbuckets {
		t.reopen(vb)
	}
	t.spawn(func() error { return t.agents.watch(t.ctx, s.cluster.timeout) })
	if t.selection != nil {
		t.background.Go(t.followOtherCollections)
	}
	return t.publisher.finish(t.loop())
}

// spawn runs work beside the task, and its error ends the run.
func (t *task) spawn(work func() error) {
	t.background.Go(func() {
		if err := work(); err != nil {
			t.inbox.post(func() error { return err })
		}
	})
}

// start gives every vBucket a position, and stores the new ones: without that,
// the next start would pick a later "now" and skip what was written in between.
func (t *task) start(ids []uint16, resume bool) (err error) {
	var fresh []*vbucket
	stored := t.host.Stored()
	for _, id := range ids {
		vb := &vbucket{id: id, partition: t.partition(id)}
		t.vbuckets = append(t.vbuckets, vb)
		if offset := stored.Offset(vb.partition); !resume || offset.IsNull() {
			fresh = append(fresh, vb)
		} else if vb.position, err = parseOffset(offset); err != nil {
			return fmt.Errorf("the stored position of vBucket %d: %w", id, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.ctx, t.cluster.timeout)
	defer cancel()
	// Branches come before seqnos: a failover in between then causes a rollback, not a skip.
	var lookups errgroup.Group
	for _, vb := range t.vbuckets {
		if vb.position.uuid == 0 {
			t.publisher.moved(vb)
			lookups.Go(func() error {
				log, err := t.agents.failoverLog(ctx, vb.id)
				if err == nil {
					vb.position.uuid = uint64(log[0].VbUUID)
				}
				return err
			})
		}
	}
	if err = lookups.Wait(); err == nil && t.fromNow && len(fresh) > 0 {
		err = t.moveToNow(ctx, fresh)
	}
	if err != nil {
		return explain("finding where the vBuckets start", err)
	}
	if err := t.publisher.flush(); err != nil {
		return err
	}
	return t.host.Sync(t.ctx)
}

func (t *task) moveToNow(ctx context.Context, vbuckets []*vbucket) error {
	seqnos, err := t.agents.highSeqnos(ctx, nil)
	if err != nil {
		return err
	}
	for _, vb := range vbuckets {
		seqno, active := seqnos[vb.id]
		if !active {
			return fmt.Errorf("vBucket %d is active on no node", vb.id)
		}
		vb.position = vb.position.at(seqno)
	}
	return nil
}

func (t *task) loop() error {
	const slowestBeat = 100 * time.Millisecond
	beat := time.NewTicker(min(cmp.Or(t.polling, slowestBeat), slowestBeat))
	defer beat.Stop()
	var events []event
	for {
		var err error
		select {
		case <-t.inbox.ready:
			events = t.inbox.take(events)
			for i := 0; i < len(events) && err == nil; i++ {
				err = t.receive(&events[i])
			}
		case <-t.gate.due.C:
		case <-beat.C:
			if err = t.gate.report(); err == nil && t.opening == 0 && t.gate.empty() {
				err = t.publisher.beat()
			}
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
		if err != nil {
			return err
		}
		t.gate.poll()
		if err := t.publisher.flush(); err != nil {
			return err
		}
	}
}

func (t *task) receive(e *event) error {
	switch {
	case e.do != nil:
		return e.do()
	case e.stream != e.stream.vb.stream:
		t.inbox.free(e.size())
		return nil
	default:
		return t.gate.admit(e)
	}
}

// opened is posted before the stream's first event.
func (t *task) opened(s *stream, r request) error {
	vb := s.vb
	vb.stream, vb.openedAt = s, time.Now()
	t.opening--
	if r.from != vb.position {
		vb.position, vb.replaying = r.from, r.replay
		t.publisher.moved(vb)
	}
	if s.uuid == vb.position.uuid {
		return nil
	}
	// The position follows to the new branch even if nothing is written, since old ones
	// drop out of the failover log; but like any move, only once every copy is there.
	return t.advance(s, vb.position)
}

// advance moves a vBucket to a position on its stream's branch, by an event that no node has sent.
func (t *task) advance(s *stream, to position) error {
	e := event{stream: s, after: to}
	e.after.uuid = s.uuid
	t.inbox.free(-e.size())
	return t.gate.admit(&e)
}

func (t *task) ended(s *stream, cause error) error {
	switch {
	case s != s.vb.stream:
		return nil
	case errors.Is(cause, gocbcore.ErrDCPStreamFilterEmpty):
		return fmt.Errorf("all that the connector reads has been dropped: make it again or change %s or %s, and restart the task", scopeKey, collectionsKey)
	case errors.Is(cause, io.EOF), errors.Is(cause, gocbcore.ErrSocketClosed):
		return plugin.Outage(errors.New("the DCP connection to a node was lost"))
	}
	t.host.Logger().Debug("opening a stream again", "vbucket", s.vb.id, "cause", cause)
	t.reopen(s.vb)
	return nil
}

// reopen gives up a vBucket's stream and what is held of it, and opens another from its position.
func (t *task) reopen(vb *vbucket) {
	const minLife = 50 * time.Millisecond // paces a node that ends each stream at once
	vb.stream = nil
	t.gate.drop(vb)
	t.opening++
	r, pause := request{from: vb.position}, minLife-time.Since(vb.openedAt)
	t.spawn(func() error {
		sleep(t.ctx, pause)
		return t.open(vb, r)
	})
}
