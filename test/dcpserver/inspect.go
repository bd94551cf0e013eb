package dcpserver

import (
	"maps"
	"slices"
)

// DocumentID names a document. Its Collection is spelt out.
type DocumentID struct{ Collection, Key string }

// Contents returns the last change of each document that a reader would find.
// One with a staged intent has its committed body.
func (c *Cluster) Contents() map[DocumentID]Change {
	defer c.lock()()
	contents := map[DocumentID]Change{}
	for _, v := range c.vbuckets {
		for _, it := range v.latest {
			if !it.Deleted && c.manifest.exists(it.collectionID) {
				contents[DocumentID{it.Collection, it.Key}] = it.Change
			}
		}
	}
	return contents
}

// History returns every change that was not lost, by vBucket and seqno.
func (c *Cluster) History() []Change {
	defer c.lock()()
	var history []Change
	for _, v := range c.vbuckets {
		for _, it := range v.items {
			if it.event == nil {
				history = append(history, it.Change)
			}
		}
	}
	return history
}

// Lost returns the changes that failovers, crashes and flushes have undone.
// Their seqnos are used again, but a CAS never is.
func (c *Cluster) Lost() []Change {
	defer c.lock()()
	return slices.Clone(c.lost)
}

// VBucketState describes a vBucket.
type VBucketState struct {
	HighSeqno, PurgeSeqno uint64
	// FailoverLog has the newest entry first.
	FailoverLog []FailoverEntry
	// Nodes has each copy's node, the active one first, or -1 for none.
	Nodes []int
	// Persisted has how much of the current history each copy would keep.
	Persisted []uint64
}

// VBucket describes one vBucket.
func (c *Cluster) VBucket(id int) VBucketState {
	defer c.lock()()
	v := c.vbuckets[id]
	state := VBucketState{HighSeqno: v.high(), PurgeSeqno: v.purged, FailoverLog: slices.Clone(v.failover)}
	for _, held := range v.copies {
		state.Nodes = append(state.Nodes, slices.Index(c.nodes, held.node))
		state.Persisted = append(state.Persisted, held.shared)
	}
	return state
}

// ActiveNode returns the node that has a vBucket's active copy.
func (c *Cluster) ActiveNode(vbucket int) int { return c.VBucket(vbucket).Nodes[0] }

// OpenStreams counts the streams that are open on live connections.
func (c *Cluster) OpenStreams() int {
	defer c.lock()()
	count := 0
	for _, v := range c.vbuckets {
		count += len(v.streams)
	}
	return count
}

// StreamRequests returns every stream request so far, in order.
func (c *Cluster) StreamRequests() []StreamRequest {
	defer c.lock()()
	return slices.Clone(c.requests)
}

// Connection describes an open connection.
type Connection struct {
	Node int
	// Mechanism is the SASL mechanism, or empty if none was tried.
	Mechanism      string
	Snappy, Silent bool
	// The rest is set on DCP connections alone.
	Name     string
	Flags    uint32
	Controls map[string]string
	// Unacknowledged is the bytes that count against the flow-control window.
	Unacknowledged int
	NoopsAnswered  int
}

// Connections describes the open connections of one kind, in no order.
func (c *Cluster) Connections(kind Links) []Connection {
	defer c.lock()()
	var all []Connection
	for _, link := range c.links(kind, nil) {
		info := Connection{Node: link.node.index, Mechanism: link.mechanism, Snappy: link.features[featureSnappy], Silent: link.silent}
		if p := link.producer; p != nil {
			info.Name, info.Flags, info.Controls = p.name, p.flags, maps.Clone(p.controls)
			info.Unacknowledged, info.NoopsAnswered = p.unacknowledged, p.noopsAnswered
		}
		all = append(all, info)
	}
	return all
}
