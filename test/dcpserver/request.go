package dcpserver

import "encoding/binary"

// The flags of a stream request.
const (
	FlagToLatest     = 0x04
	FlagActiveOnly   = 0x10
	FlagStrictUUID   = 0x20
	FlagFromLatest   = 0x40
	FlagIgnorePurged = 0x80
)

// StreamRequest is a request that the cluster received, with its outcome.
type StreamRequest struct {
	Node, VBucket              int
	Flags                      uint32
	Start, End, UUID           uint64
	SnapshotStart, SnapshotEnd uint64
	// Value is the JSON that holds the filter and the manifest UID.
	Value  string
	Status Status
	// RollbackTo goes with [StatusRollback].
	RollbackTo uint64
}

// openSnapshot returns the snapshot that the consumer has only a part of, or
// twice its start seqno if it stands at the edge of one.
func (r StreamRequest) openSnapshot() (first, last uint64) {
	if r.Start == r.SnapshotStart || r.Start == r.SnapshotEnd {
		return r.Start, r.Start
	}
	return r.SnapshotStart, r.SnapshotEnd
}

func (p *producer) requestStream(request packet) reply {
	if len(request.extras) != 48 {
		return reply{status: StatusInvalid}
	}
	field := func(n int) uint64 { return binary.BigEndian.Uint64(request.extras[8*n:]) }
	r := StreamRequest{
		Node: p.conn.node.index, VBucket: int(request.vbucket), Flags: binary.BigEndian.Uint32(request.extras),
		Start: field(1), End: field(2), UUID: field(3), SnapshotStart: field(4), SnapshotEnd: field(5),
		Value: string(request.value),
	}
	answer := p.openStream(request, r)
	if r.Status = answer.status; r.Status == StatusRollback {
		r.RollbackTo = binary.BigEndian.Uint64(answer.value)
	}
	p.conn.cluster.requests = append(p.conn.cluster.requests, r)
	return answer
}

func (p *producer) openStream(request packet, r StreamRequest) reply {
	c, cluster := p.conn, p.conn.cluster
	known := uint32(FlagToLatest | FlagActiveOnly | FlagStrictUUID)
	if !cluster.options.Before72 {
		known |= FlagFromLatest | FlagIgnorePurged
	}
	v, index := c.vbucket(request)
	switch {
	case r.Flags&^known != 0, len(request.value) > 0 && !c.features[featureCollections]:
		return reply{status: StatusInvalid}
	case cluster.faults.revoked:
		return reply{status: StatusNoAccess}
	case index < 0, index > 0 && r.Flags&FlagActiveOnly != 0:
		return c.notMyVBucket()
	case p.streams[v.id] != nil:
		return reply{status: StatusExists}
	}
	high, log := v.highOn(index), v.copies[index].failover
	if r.Flags&FlagFromLatest != 0 {
		r.Start, r.SnapshotStart, r.SnapshotEnd, r.UUID = high, high, high, log[0].UUID
	}
	if r.Start > r.End || r.Start < r.SnapshotStart || r.Start > r.SnapshotEnd {
		return reply{status: StatusRange}
	}
	wanted, status := cluster.manifest.parseFilter(request.value)
	if status != StatusOK {
		return c.unknownName(status)
	}
	if !c.features[featureCollections] {
		wanted.collections = map[uint32]bool{0: true}
	}
	if to, needed := v.rollback(r, index); needed {
		return reply{status: StatusRollback, value: u64(nil, to)}
	}
	if r.Flags&FlagToLatest != 0 {
		r.End = high
	}
	s := &stream{conn: c, vbucket: v, copyIndex: index, opaque: request.opaque, filter: wanted, request: r, read: r.Start}
	p.streams[v.id], v.streams[s] = s, struct{}{}
	s.planBackfill()
	s.enqueue()
	return reply{value: log.encode()}
}
