package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// The type is Connect's and the name is not, so the coordinator keeps Java workers and ours apart.
	protocolType = "connect"
	protocolName = "millrace"
	// protocolVersion rises when claims or grants gain a meaning. Members ignore the
	// JSON members that they do not know, and a leader keeps to the oldest version present.
	protocolVersion = 1

	retryEvery = 250 * time.Millisecond
	// refusalPatience outlasts the default session of Java workers that were killed.
	refusalPatience = 20 * time.Second
)

var errJoining = errors.New("this worker has not joined the cluster's group yet")

// Run keeps the member in the group until ctx ends, and then leaves it: stop the work first. It fails only if the group will not have it.
func (m *Member) Run(ctx context.Context) error {
	rebalancing := make(chan int32, 1)
	var beating sync.WaitGroup
	beats, stop := context.WithCancel(ctx)
	beating.Go(func() { m.beat(beats, rebalancing) })
	defer func() {
		stop()
		beating.Wait()
		m.leave(ctx)
	}()

	var refusedSince time.Time
	for attempt := 0; ctx.Err() == nil; attempt++ {
		err := m.rebalance(ctx, attempt)
		if !errors.Is(err, kerr.InconsistentGroupProtocol) {
			refusedSince = time.Time{}
		} else if err = m.refusal(); refusedSince.IsZero() {
			refusedSince = time.Now()
		} else if time.Since(refusedSince) > refusalPatience {
			return err
		}
		switch {
		case err == nil:
			m.await(ctx, rebalancing)
		case ctx.Err() != nil, errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.MemberIDRequired):
		case errors.Is(err, kerr.InvalidSessionTimeout):
			return fmt.Errorf("the broker does not allow a session of %s: change session.timeout.ms", m.Session)
		default:
			m.noteTrouble(err)
			_ = routine.Pause(ctx, retryEvery) // the loop checks ctx
		}
	}
	return nil
}

func (m *Member) refusal() error {
	return plugin.Fatal(fmt.Errorf("group %s has members that are not Millrace workers, such as Java Connect workers. The two never share a group, "+
		"or both would run each connector: stop all of those first, or give this cluster a group.id and three topics of its own", m.Group))
}

func (m *Member) noteTrouble(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err = m.Client.Explain(err); m.lease == nil && m.trouble.Error() != err.Error() {
		m.trouble = err
		m.Log.Warn("cannot join the cluster's group: " + err.Error())
	}
}

// await returns when the member must join again.
func (m *Member) await(ctx context.Context, rebalancing <-chan int32) {
	for {
		m.mu.Lock()
		lease, generation := m.lease, m.generation
		m.mu.Unlock()
		if lease == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-lease.Context().Done():
			return
		case over := <-rebalancing:
			if over == generation {
				return
			}
		case <-m.poked:
			if m.outdated() {
				return
			}
		}
	}
}

// beat goes on during a rebalance, which may take longer than a lease.
func (m *Member) beat(ctx context.Context, rebalancing chan<- int32) {
	for routine.Pause(ctx, m.HeartbeatEvery) == nil {
		request := kmsg.NewPtrHeartbeatRequest()
		m.mu.Lock()
		lease := m.lease
		request.Group, request.MemberID, request.Generation = m.Group, m.id, m.generation
		m.mu.Unlock()
		if lease == nil {
			continue
		}
		asked := time.Now()
		timed, cancel := context.WithTimeout(ctx, m.Session/3)
		response, err := request.RequestWith(timed, m.Client)
		if cancel(); err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		switch {
		case err == nil, errors.Is(err, kerr.RebalanceInProgress):
			lease.extend(m.leaseEnd(asked))
		case errors.Is(err, kerr.UnknownMemberID):
			lease.revoke()
		}
		if lease.Check() != nil {
			m.dropLease(lease, cmp.Or(m.Client.Trouble(), ErrLeaseLost))
		}
		if errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) {
			select {
			case rebalancing <- request.Generation:
			default:
			}
		}
	}
}

func (m *Member) rebalance(ctx context.Context, attempt int) error {
	ctx, cancel := context.WithTimeout(ctx, m.RebalanceWithin+m.Session)
	defer cancel()
	m.mu.Lock()
	lease, id := m.lease, m.id
	m.mu.Unlock()
	if lease != nil && lease.Check() != nil {
		m.dropLease(lease, ErrLeaseLost)
		lease = nil
	}
	metadata, err := json.Marshal(m.makeClaim(attempt))
	if err != nil {
		return err
	}
	join := kmsg.NewPtrJoinGroupRequest()
	join.Group, join.MemberID, join.ProtocolType = m.Group, id, protocolType
	join.SessionTimeoutMillis, join.RebalanceTimeoutMillis = int32(m.Session.Milliseconds()), int32(m.RebalanceWithin.Milliseconds())
	join.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: metadata}}
	joined, err := join.RequestWith(ctx, m.Client)
	if err != nil {
		return err
	}
	if err = m.heed(joined.ErrorCode, joined.MemberID, lease); err != nil {
		return err
	}

	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.MemberID, request.Generation = m.Group, joined.MemberID, joined.Generation
	request.ProtocolType, request.Protocol = new(protocolType), new(protocolName)
	if joined.LeaderID == joined.MemberID {
		if request.GroupAssignment, err = m.lead(ctx, joined.Members); err != nil {
			return err
		}
	}
	asked := time.Now()
	synced, err := request.RequestWith(ctx, m.Client)
	if err != nil {
		return err
	}
	if err = m.heed(synced.ErrorCode, joined.MemberID, lease); err != nil {
		return err
	}
	var g grant
	if err := json.Unmarshal(synced.MemberAssignment, &g); err != nil {
		return fmt.Errorf("the leader's assignment cannot be read: %w", err)
	}
	m.accept(joined.Generation, g, asked)
	m.Log.Debug("rebalanced", "generation", joined.Generation, "workers", len(g.Members), "units", len(g.Units))
	return nil
}

// heed takes note of what an answer says of the member's id.
func (m *Member) heed(code int16, id string, lease *Lease) error {
	err := kerr.ErrorForCode(code)
	switch {
	case errors.Is(err, kerr.UnknownMemberID):
		id = ""
		m.dropLease(lease, ErrLeaseLost)
	case err != nil && !errors.Is(err, kerr.MemberIDRequired):
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.id = id
	return err
}

func (m *Member) lead(ctx context.Context, members []kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, error) {
	common := grant{Version: protocolVersion}
	claims := make([]claim, len(members))
	for i, member := range members {
		if err := json.Unmarshal(member.ProtocolMetadata, &claims[i]); err != nil {
			return nil, fmt.Errorf("the claim of member %s cannot be read: %w", member.MemberID, err)
		}
		claims[i].member = member.MemberID
		common.Version, common.Offset = min(common.Version, claims[i].Version), max(common.Offset, claims[i].Offset)
		common.Members = append(common.Members, member.MemberID)
	}
	if err := m.Work.Reach(ctx, common.Offset); err != nil {
		return nil, err
	}
	var units []Unit
	units, common.Offset = m.Work.Units()
	slices.SortFunc(units, compareUnits)
	shared := assign(units, claims)
	common.Digest, common.Draining, common.Levelled = digest(units), shared.draining, shared.levelled
	assignments := make([]kmsg.SyncGroupRequestGroupAssignment, len(claims))
	for i, c := range claims {
		common.Units = shared.grants[c.member]
		text, err := json.Marshal(common)
		if err != nil {
			return nil, err
		}
		assignments[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: c.member, MemberAssignment: text}
	}
	return assignments, nil
}

// leave spares the others the wait for the session to end.
func (m *Member) leave(ctx context.Context) {
	m.mu.Lock()
	lease, id := m.lease, m.id
	m.mu.Unlock()
	m.dropLease(lease, errors.New("this worker has left the cluster's group"))
	if id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID, request.Members = m.Group, id, []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	if _, err := request.RequestWith(ctx, m.Client); err != nil {
		m.Log.Warn("could not leave the cluster's group; the others take over when the session ends", "reason", m.Client.Explain(err))
	}
}
