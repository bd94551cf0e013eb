package dcpserver

import "slices"

// FailoverEntry says that a branch of a vBucket's history began after Seqno.
type FailoverEntry struct{ UUID, Seqno uint64 }

// failoverLog has the newest entry first. It is never changed in place.
type failoverLog []FailoverEntry

func (l failoverLog) encode() []byte {
	var b []byte
	for _, entry := range l {
		b = u64(u64(b, entry.UUID), entry.Seqno)
	}
	return b
}

// branchEnd returns the last seqno that a branch shares with the newest one.
func (l failoverLog) branchEnd(uuid, high uint64) (end uint64, known bool) {
	for _, entry := range l {
		if entry.UUID == uuid {
			return high, true
		}
		high = entry.Seqno
	}
	return 0, false
}

// item is what a seqno stands for: a change to a document, or a system event.
type item struct {
	Change
	event        *systemEvent
	collectionID uint32
	datatype     byte
	// packed is the value with snappy, if the bucket compresses.
	packed []byte
	// previous is the document's version before this one.
	previous *item
	// replacedAt is the seqno of the version after this one, or 0.
	replacedAt uint64
	// intent is what a transaction has staged, with no value for a removal.
	intent *Document
}

type docKey struct {
	collectionID uint32
	key          string
}

// vbucket holds one history. Its copies differ in how much of it they have.
type vbucket struct {
	id uint16
	// items[n] has seqno n+1.
	items    []*item
	latest   map[docKey]*item
	failover failoverLog
	purged   uint64
	// copies[0] is the active one.
	copies []vbucketCopy
	// inactive makes the node that the map calls active deny it.
	inactive bool
	streams  map[*stream]struct{}
}

type vbucketCopy struct {
	// node is nil while the copy is unassigned.
	node     *node
	failover failoverLog
	// persisted counts on the copy's own branch, which may be an abandoned
	// one; shared is how much of the current history it has.
	persisted, shared uint64
}

func newVBucket(id uint16, uuid uint64, copies int) *vbucket {
	v := &vbucket{
		id: id, latest: map[docKey]*item{}, failover: failoverLog{{UUID: uuid}},
		copies: make([]vbucketCopy, copies), streams: map[*stream]struct{}{},
	}
	for i := range v.copies {
		v.persist(i, 0)
	}
	return v
}

func (v *vbucket) high() uint64 { return uint64(len(v.items)) }

// copyOn returns the index of the copy that a node serves, or -1.
func (v *vbucket) copyOn(n *node) int {
	index := slices.IndexFunc(v.copies, func(c vbucketCopy) bool { return c.node == n })
	if index == 0 && v.inactive {
		return -1
	}
	return index
}

// highOn returns the last seqno that a copy can serve.
func (v *vbucket) highOn(index int) uint64 {
	if index == 0 {
		return v.high()
	}
	return v.copies[index].shared
}

// persist moves a copy forward, and onto the current branch.
func (v *vbucket) persist(index int, seqno uint64) {
	c := &v.copies[index]
	c.shared = max(c.shared, min(seqno, v.high()))
	c.persisted, c.failover = c.shared, v.failover
}

// settle brings the copies that are not held up to date, and wakes the streams.
func (v *vbucket) settle(held []bool) {
	for index := range v.copies {
		if !held[index] {
			v.persist(index, v.high())
		}
	}
	for s := range v.streams {
		s.wake()
	}
}

func (v *vbucket) append(it *item) {
	it.VBucket, it.Seqno, it.Rev = int(v.id), v.high()+1, 1
	if it.event == nil {
		key := docKey{it.collectionID, it.Key}
		if it.previous = v.latest[key]; it.previous != nil {
			it.previous.replacedAt, it.Rev = it.Seqno, it.previous.Rev+1
		}
		v.latest[key] = it
	}
	v.items = append(v.items, it)
}

// branch abandons the history after seqno, and returns the changes lost with
// it. The streams must have ended.
func (v *vbucket) branch(seqno, uuid uint64) (lost []Change) {
	abandoned := slices.Clone(v.items[seqno:])
	v.items = v.items[:seqno]
	for _, it := range slices.Backward(abandoned) {
		if it.event == nil {
			key := docKey{it.collectionID, it.Key}
			delete(v.latest, key)
			if it.previous != nil {
				v.latest[key], it.previous.replacedAt = it.previous, 0
			}
		}
	}
	log := failoverLog{{uuid, seqno}}
	for _, entry := range v.failover {
		if entry.Seqno <= seqno {
			log = append(log, entry)
		}
	}
	v.failover, v.purged = log, min(v.purged, seqno)
	for index := range v.copies {
		v.copies[index].shared = min(v.copies[index].shared, seqno)
	}
	v.persist(0, seqno)
	for _, it := range abandoned {
		if it.event == nil {
			lost = append(lost, it.Change)
		} else {
			// The manifest belongs to the cluster, which applies it again.
			v.append(&item{event: it.event})
		}
	}
	return lost
}

// purge raises the purge seqno to the last tombstone that every copy has.
// Like compaction, it spares the vBucket's last item.
func (v *vbucket) purge() {
	limit := max(v.high(), 1) - 1
	for _, c := range v.copies {
		if c.node != nil {
			limit = min(limit, c.shared)
		}
	}
	for _, it := range v.items[:limit] {
		if it.Deleted && it.replacedAt == 0 && !it.Staged {
			v.purged = max(v.purged, it.Seqno)
		}
	}
}

// rollback decides whether a consumer's history has left this one, and if so
// where it must go back to.
func (v *vbucket) rollback(r StreamRequest, index int) (to uint64, needed bool) {
	if r.Start == 0 && (r.UUID == 0 || r.Flags&FlagStrictUUID == 0) {
		return 0, false
	}
	first, last := r.openSnapshot()
	if r.Start != 0 && first < v.purged && r.Flags&FlagIgnorePurged == 0 {
		return 0, true
	}
	upper, known := v.copies[index].failover.branchEnd(r.UUID, v.highOn(index))
	if !known {
		return 0, true
	}
	return min(first, upper), last > upper
}

func (v *vbucket) endStreams(reason EndReason) {
	for s := range v.streams {
		s.end(reason)
	}
}
