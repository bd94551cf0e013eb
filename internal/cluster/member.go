package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

// Work is what the group shares. Its methods are called concurrently.
type Work interface {
	// Units returns all units once the config topic's records before an offset are applied.
	Units() (units []Unit, offset int64)
	// Reach returns once that offset is at least the given one.
	Reach(ctx context.Context, offset int64) error
	// Regranted says that a connector's grants may have changed. It must not block.
	Regranted(connector string)
}

// Config is what a member is made of.
type Config struct {
	Client                                   *kafka.Client
	Group                                    string
	Session, HeartbeatEvery, RebalanceWithin time.Duration
	Work                                     Work
	Log                                      *slog.Logger
}

// Member is one worker in the group. It is safe for concurrent use.
type Member struct {
	Config
	poked chan struct{}

	mu         sync.Mutex
	id         string
	generation int32
	lease      *Lease // nil outside the group
	trouble    error  // why it is outside
	last       grant
	claimed    []Unit        // what the last join said it held
	granted    map[Unit]bool // may be acquired
	running    map[Unit]bool
	disagrees  bool // with the leader, about the very same records
}

// grant is what a member learns from a rebalance.
type grant struct {
	// Version is the protocol of the generation: the oldest of its members'.
	Version int    `json:"version"`
	Units   []Unit `json:"units"`
	// Offset and Digest are of the units that the leader shared out.
	Offset   int64    `json:"offset"`
	Digest   string   `json:"digest"`
	Members  []string `json:"members"`
	Draining []string `json:"draining"`
	Levelled bool     `json:"levelled,omitzero"`
}

// NewMember returns a member that joins once [Member.Run] is called.
func NewMember(c Config) *Member {
	return &Member{Config: c, poked: make(chan struct{}, 1), generation: -1, trouble: errJoining, granted: map[Unit]bool{}, running: map[Unit]bool{}}
}

// Poke has the member check whether the work must be shared out anew.
func (m *Member) Poke() {
	select {
	case m.poked <- struct{}{}:
	default:
	}
}

// Acquire returns the lease under which a unit may run, or nil if it may not. Until it is released, nobody else gets it.
func (m *Member) Acquire(u Unit) *Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.granted[u] || m.lease.Check() != nil {
		return nil
	}
	m.running[u] = true
	return m.lease
}

// Release says that a unit has stopped.
func (m *Member) Release(u Unit, under *Lease) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if under == m.lease {
		delete(m.running, u)
		m.Poke()
	}
}

// View is the group as a member last heard of it.
type View struct {
	// Trouble says why the member is not in the group, if it is not.
	Trouble    error
	ID         string
	Generation int32
	Members    []string
	// Offset is how much of the config topic the last rebalance heeded.
	Offset int64
	// Draining names the connectors of which an outdated task was still running then.
	Draining []string
}

// View returns it.
func (m *Member) View() View {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := View{m.trouble, m.id, m.generation, m.last.Members, m.last.Offset, m.last.Draining}
	if m.lease != nil && v.Trouble == nil {
		v.Trouble = m.lease.Check()
	}
	return v
}

func digest(units []Unit) string {
	hash := sha256.New()
	for _, u := range slices.SortedFunc(slices.Values(units), compareUnits) {
		fmt.Fprintf(hash, "%q %d %q", u.Connector, u.Task, u.Version)
	}
	return fmt.Sprintf("%.16x", hash.Sum(nil))
}

// outdated reports whether the units have changed since the last rebalance, or one that it withheld has stopped.
func (m *Member) outdated() bool {
	units, offset := m.Work.Units()
	sum := digest(units)
	m.mu.Lock()
	defer m.mu.Unlock()
	if offset < m.last.Offset {
		return false
	}
	// The members that see no difference share the leader's view, up to the newer offset.
	if sum == m.last.Digest {
		m.last.Offset = offset
	}
	// Another rebalance would end the same way, and so on for ever.
	disagreed := m.disagrees
	if m.disagrees = sum != m.last.Digest && offset == m.last.Offset; m.disagrees && !disagreed {
		m.Log.Error("this worker reads the config topic otherwise than the cluster's leader, so some tasks may not run: restart the workers that have run longest")
	}
	return sum != m.last.Digest && !m.disagrees || slices.ContainsFunc(m.claimed, func(u Unit) bool { return !m.granted[u] && !m.running[u] })
}

// makeClaim gives up the grants that are no longer wanted. What is left cannot go to another while the join is under way.
func (m *Member) makeClaim(attempt int) claim {
	units, offset := m.Work.Units()
	m.mu.Lock()
	defer m.mu.Unlock()
	kept := map[Unit]bool{}
	for _, u := range units {
		if m.granted[u] {
			kept[u] = true
		}
	}
	held := maps.Clone(kept)
	maps.Copy(held, m.running)
	m.granted, m.claimed = kept, slices.SortedFunc(maps.Keys(held), compareUnits)
	c := claim{Version: protocolVersion, Offset: offset, Holds: m.claimed, Generation: m.generation, Levelled: m.last.Levelled, Attempt: attempt}
	c.Stopping = slices.DeleteFunc(slices.Clone(m.claimed), func(u Unit) bool { return kept[u] })
	if m.lease == nil {
		c.Generation = -1
	}
	return c
}

// accept takes up a grant, which the coordinator sent after the time asked.
func (m *Member) accept(generation int32, g grant, asked time.Time) {
	m.mu.Lock()
	if m.lease == nil {
		m.lease = newLease(m.leaseEnd(asked))
	}
	m.lease.extend(m.leaseEnd(asked))
	before := m.granted
	m.generation, m.last, m.trouble, m.granted = generation, g, nil, map[Unit]bool{}
	changed := map[string]bool{}
	for _, u := range g.Units {
		if m.granted[u] = true; !before[u] {
			changed[u.Connector] = true
		}
	}
	for _, u := range m.claimed {
		if !m.granted[u] {
			changed[u.Connector] = true
		}
	}
	m.mu.Unlock()
	for name := range changed {
		m.Work.Regranted(name)
	}
	m.Poke()
}

// leaseEnd leaves a tenth of the session for the writes that are on their way.
func (m *Member) leaseEnd(asked time.Time) time.Time { return asked.Add(m.Session * 9 / 10) }

// dropLease ends a lease and forgets all grants, unless that lease is already past.
func (m *Member) dropLease(lease *Lease, why error) {
	m.mu.Lock()
	if lease == nil || lease != m.lease {
		m.mu.Unlock()
		return
	}
	lease.revoke()
	running := m.running
	m.lease, m.trouble, m.claimed, m.granted, m.running = nil, why, nil, map[Unit]bool{}, map[Unit]bool{}
	m.mu.Unlock()
	if len(running) > 0 {
		m.Log.Warn("out of the cluster's group; its tasks here stop until it is back", "reason", why)
	}
	for u := range running {
		m.Work.Regranted(u.Connector)
	}
}
