package couchbase

import (
	"unsafe"

	"github.com/couchbase/gocbcore/v10"
)

type eventKind uint8

const (
	// advance only moves the position.
	advance eventKind = iota
	mutation
	deletion
	scopeCreated
	collectionCreated
	collectionDropped
)

// event is something on a stream that has a seqno, or else a function for the task to call.
type event struct {
	do func() error

	stream *stream
	// after is the vBucket's position once the event is handled.
	after position
	kind  eventKind
	// key is a document's ID, or the name of a new scope or collection.
	key, value []byte
	// merged says that the item comes from disk, after a seqno that may have been an earlier version of it.
	merged                  bool
	datatype                uint8
	scope, collection       uint32
	flags, expiry, lockTime uint32
	revision, cas           uint64
}

func (e *event) size() int {
	if e.do != nil {
		return 0
	}
	const packetOverhead = 64
	return int(unsafe.Sizeof(*e)) + packetOverhead + len(e.key) + len(e.value)
}

// stream is one opening of a vBucket, as a gocbcore.StreamObserver.
type stream struct {
	task *task
	vb   *vbucket
	// uuid is the branch that the node is on. It is set before the first event.
	uuid uint64
	// resumedEnd is the end of the snapshot that an earlier stream has begun, and 0 from the beginning.
	resumedEnd uint64

	// The rest belongs to gocbcore's goroutine. A marker reaches a position only with its first item.
	last, snapStart, snapEnd, manifest uint64
	onDisk, holes                      bool
}

func (s *stream) put(seqno uint64, e *event) {
	s.holes, s.last = s.holes || seqno > s.last+1, seqno
	e.stream, e.merged = s, s.onDisk && s.holes
	e.after = position{s.uuid, seqno, min(s.snapStart, seqno), max(s.snapEnd, seqno), s.manifest}
	s.task.inbox.put(e)
}

func (s *stream) putSystemEvent(seqno, manifest uint64, e *event) {
	s.manifest = manifest
	s.put(seqno, e)
}

func (s *stream) SnapshotMarker(m gocbcore.DcpSnapshotMarker) {
	s.snapStart, s.snapEnd, s.onDisk, s.holes = m.StartSeqNo, m.EndSeqNo, m.SnapshotType.HasOnDisk(), false
	if s.snapStart == 0 && s.resumedEnd > 0 && s.snapEnd > s.resumedEnd {
		s.snapStart = grownStart
	}
}

func (s *stream) Mutation(m gocbcore.DcpMutation) {
	s.put(m.SeqNo, &event{
		kind: mutation, key: m.Key, value: m.Value, datatype: m.Datatype, collection: m.CollectionID,
		flags: m.Flags, expiry: m.Expiry, lockTime: m.LockTime, revision: m.RevNo, cas: m.Cas,
	})
}

func (s *stream) Deletion(d gocbcore.DcpDeletion) {
	s.put(d.SeqNo, &event{kind: deletion, key: d.Key, value: d.Value, datatype: d.Datatype, collection: d.CollectionID, revision: d.RevNo, cas: d.Cas})
}

func (s *stream) Expiration(x gocbcore.DcpExpiration) {
	s.put(x.SeqNo, &event{kind: deletion, key: x.Key, collection: x.CollectionID, revision: x.RevNo, cas: x.Cas})
}

func (s *stream) SeqNoAdvanced(a gocbcore.DcpSeqNoAdvanced) {
	s.snapStart, s.snapEnd = a.SeqNo, a.SeqNo
	s.put(a.SeqNo, &event{})
}

func (s *stream) CreateScope(c gocbcore.DcpScopeCreation) {
	s.putSystemEvent(c.SeqNo, c.ManifestUID, &event{kind: scopeCreated, key: c.Key, scope: c.ScopeID})
}

func (s *stream) CreateCollection(c gocbcore.DcpCollectionCreation) {
	s.putSystemEvent(c.SeqNo, c.ManifestUID, &event{kind: collectionCreated, key: c.Key, scope: c.ScopeID, collection: c.CollectionID})
}

func (s *stream) DeleteCollection(d gocbcore.DcpCollectionDeletion) {
	s.putSystemEvent(d.SeqNo, d.ManifestUID, &event{kind: collectionDropped, collection: d.CollectionID})
}

func (s *stream) DeleteScope(d gocbcore.DcpScopeDeletion) {
	s.putSystemEvent(d.SeqNo, d.ManifestUID, &event{})
}

func (s *stream) FlushCollection(f gocbcore.DcpCollectionFlush) {
	s.putSystemEvent(f.SeqNo, f.ManifestUID, &event{})
}

func (s *stream) ModifyCollection(m gocbcore.DcpCollectionModification) {
	s.putSystemEvent(m.SeqNo, m.ManifestUID, &event{})
}

// OSOSnapshot is never called, as snapshots out of order are not asked for.
func (*stream) OSOSnapshot(gocbcore.DcpOSOSnapshot) {}

func (s *stream) End(_ gocbcore.DcpStreamEnd, err error) {
	s.task.inbox.post(func() error { return s.task.ended(s, err) })
}
