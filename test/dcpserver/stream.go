package dcpserver

// EndReason is why a stream ended.
type EndReason uint32

// The reasons of a stream-end message.
const (
	EndOK EndReason = iota
	EndClosed
	EndStateChanged
	EndDisconnected
	EndTooSlow
	EndBackfillFailed
	EndRollback
	EndFilterEmpty
	EndLostPrivileges
)

// The flags of a snapshot marker.
const (
	snapshotMemory     = 0x01
	snapshotDisk       = 0x02
	snapshotCheckpoint = 0x04
	snapshotHistory    = 0x10
	snapshotDuplicates = 0x20
)

// stream sends one vBucket: a disk snapshot of what was persisted when it
// opened, then a memory snapshot of all that is new each time it has its turn.
type stream struct {
	conn      *conn
	vbucket   *vbucket
	copyIndex int
	opaque    uint32
	filter    filter
	request   StreamRequest

	// read is the last seqno that a snapshot covers.
	read uint64
	// marked says that a marker has been planned.
	marked bool
	// What is left to send of the snapshot: its marker, its items, and then
	// a seqno-advanced if the last of them falls short of its end.
	marker  *marker
	items   []*item
	advance bool

	queued, detached bool
	ending           *EndReason
}

type marker struct {
	start, end uint64
	flags      uint32
}

func (s *stream) planBackfill() {
	persisted := s.vbucket.copies[s.copyIndex].shared
	if s.read >= persisted || s.read >= s.request.End {
		return
	}
	// A consumer that resumes inside a snapshot is not consistent before its end.
	if _, last := s.request.openSnapshot(); persisted < last {
		persisted = s.vbucket.highOn(s.copyIndex)
	}
	s.plan(persisted, snapshotDisk|snapshotCheckpoint)
}

// plan fixes the contents of the snapshot that goes up to end.
func (s *stream) plan(end uint64, flags uint32) {
	v, m := s.vbucket, &s.conn.cluster.manifest
	history, aware := s.conn.producer.enabled("change_streams"), s.conn.features[featureCollections]
	if history {
		flags |= snapshotHistory | snapshotDuplicates
	}
	replaced := func(it *item) bool { return !history && it.replacedAt != 0 && it.replacedAt <= end }
	s.items = nil
	for _, it := range v.items[s.read:end] {
		gone := flags&snapshotDisk != 0 && it.event == nil && (!m.exists(it.collectionID) || v.forgot(it))
		if !gone && !replaced(it) && s.filter.passes(it, m) && (aware || it.event == nil) {
			s.items = append(s.items, it)
		}
	}

	// A consumer may be rolled back to a marker's start, so it must be a
	// point at which the consumer lacks nothing.
	start := s.read + 1
	switch {
	case !s.marked:
		start, _ = s.request.openSnapshot()
	case replaced(v.items[s.read]):
		start = s.read
	}
	s.read = end
	last := uint64(0)
	if len(s.items) > 0 {
		last = s.items[len(s.items)-1].Seqno
	}
	_, unfinished := s.request.openSnapshot()
	if !aware || s.conn.cluster.options.Terse && flags&snapshotMemory != 0 && (s.marked || unfinished == s.request.Start) {
		// Without a seqno-advanced, the snapshot ends early.
		end = last
	}
	if end > 0 {
		s.marker, s.marked, s.advance = &marker{start, end, flags}, true, last < end
	}
}

// forgot reports whether a purge took an item: a tombstone, or a version that
// such a tombstone stood for.
func (v *vbucket) forgot(it *item) bool {
	for !it.Deleted && it.replacedAt != 0 && it.replacedAt <= v.purged {
		it = v.items[it.replacedAt-1]
	}
	return it.Deleted && !it.Staged && it.Seqno <= v.purged
}

// next appends the stream's next message, if it has one.
func (s *stream) next(b []byte) []byte {
	if s.detached {
		return b
	}
	if s.ending == nil && s.marker == nil && len(s.items) == 0 && !s.advance {
		if high := s.vbucket.highOn(s.copyIndex); s.read < high && s.read < s.request.End {
			s.plan(high, snapshotMemory)
		}
		if s.marker == nil && s.read >= s.request.End {
			s.end(EndOK)
		}
	}
	faults := &s.conn.cluster.faults
	switch {
	case s.ending != nil:
		s.detach()
		return s.message(b, packet{opcode: opStreamEnd, extras: u32(nil, uint32(*s.ending))})
	case s.marker != nil:
		extras := u32(u64(u64(nil, s.marker.start), s.marker.end), s.marker.flags)
		s.marker = nil
		s.conn.hangUp = countDown(&faults.markersUntilDrop)
		return s.message(b, packet{opcode: opMarker, extras: extras})
	case len(s.items) > 0:
		it := s.items[0]
		s.items = s.items[1:]
		s.conn.hangUp = countDown(&faults.itemsUntilDrop)
		if it.event == nil {
			return s.appendChange(b, it)
		}
		if s.filter.emptiedBy(it.event) {
			s.end(EndFilterEmpty)
		}
		return s.appendEvent(b, it)
	case s.advance:
		s.advance = false
		return s.message(b, packet{opcode: opSeqnoAdvanced, extras: u64(nil, s.read)})
	}
	return b
}

// end discards what the stream has not sent, and sends a stream end instead.
func (s *stream) end(reason EndReason) {
	if s.ending == nil {
		s.ending = &reason
		delete(s.vbucket.streams, s)
		s.wake()
	}
}

func (s *stream) detach() {
	s.detached = true
	delete(s.vbucket.streams, s)
	delete(s.conn.producer.streams, s.vbucket.id)
}

func (s *stream) wake() {
	s.enqueue()
	s.conn.wake()
}

func (s *stream) enqueue() {
	if !s.queued {
		s.queued = true
		s.conn.producer.ready = append(s.conn.producer.ready, s)
	}
}
