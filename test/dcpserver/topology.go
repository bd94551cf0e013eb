package dcpserver

import (
	"fmt"
	"slices"
)

// HoldPersistence stops the given copies of every vBucket, or all of them,
// from persisting. Copy 0 is the active one. A held replica also stops
// receiving, so a failover to it loses what was written since, and it stays on
// its old branch when another copy takes over.
func (c *Cluster) HoldPersistence(copies ...int) {
	defer c.lock()()
	for index := range c.held {
		c.held[index] = c.held[index] || selects(copies, index)
	}
}

// ReleasePersistence lets the given copies, or all, catch up and keep up.
func (c *Cluster) ReleasePersistence(copies ...int) {
	defer c.lock()()
	for index := range c.held {
		c.held[index] = c.held[index] && !selects(copies, index)
	}
	for _, v := range c.vbuckets {
		v.settle(c.held)
	}
}

// PersistTo moves one held copy of a vBucket forward to seqno, at most to the
// high seqno.
func (c *Cluster) PersistTo(vbucket, copyIndex int, seqno uint64) {
	defer c.lock()()
	c.vbuckets[vbucket].persist(copyIndex, seqno)
	c.vbuckets[vbucket].settle(c.held)
}

// Rebalance spreads the vBuckets over the given nodes, or over all, which
// brings back those that failed over. With two nodes or more, each call gives a
// layout other than the last call's. Nothing is lost.
func (c *Cluster) Rebalance(nodes ...int) {
	defer c.lock()()
	var members []*node
	for _, n := range c.nodes {
		if n.member = selects(nodes, n.index); n.member {
			n.down = false
			members = append(members, n)
		}
	}
	for id, v := range c.vbuckets {
		first := id*len(members)/len(c.vbuckets) + c.layouts
		chain := make([]*node, len(v.copies))
		for index := range min(len(chain), len(members)) {
			chain[index] = members[(first+index)%len(members)]
		}
		v.assign(chain)
	}
	c.layouts++
	c.publishMap()
}

// MoveVBucket makes a member node active for one vBucket, as one step of a
// rebalance does.
func (c *Cluster) MoveVBucket(vbucket, to int) {
	defer c.lock()()
	v, target := c.vbuckets[vbucket], c.nodes[to]
	if !target.member {
		panic(fmt.Sprintf("dcpserver: node %d is not in the cluster", to))
	}
	var chain []*node
	for _, held := range v.copies {
		chain = append(chain, held.node)
	}
	if index := slices.Index(chain, target); index >= 0 {
		chain[index] = chain[0]
	}
	chain[0] = target
	v.assign(chain)
	c.publishMap()
}

// assign puts the copies on the nodes of a chain. A copy's progress moves with
// it, and a new replica starts with what the active copy has persisted.
func (v *vbucket) assign(chain []*node) {
	for index, n := range chain {
		if v.copies[index].node == nil {
			v.copies[index] = v.copies[0]
		}
		v.copies[index].node = n
	}
	for s := range v.streams {
		if v.copyOn(s.conn.node) != s.copyIndex {
			s.end(EndStateChanged)
		}
	}
}

// Failover takes a node out at once. Each of its active vBuckets goes to the
// first replica, which must exist, on a new branch that begins at what that
// replica has persisted. It returns the changes that were lost.
func (c *Cluster) Failover(nodeIndex int) []Change {
	defer c.lock()()
	failed, before := c.nodes[nodeIndex], len(c.lost)
	failed.member, failed.down = false, true
	c.dropLinks(AllLinks, []int{nodeIndex})
	for _, v := range c.vbuckets {
		index := slices.IndexFunc(v.copies, func(held vbucketCopy) bool { return held.node == failed })
		if index < 0 {
			continue
		}
		v.copies = append(slices.Delete(v.copies, index, index+1), vbucketCopy{})
		if v.copies[0].node == nil {
			panic(fmt.Sprintf("dcpserver: vBucket %d has no replica to fail over to", v.id))
		}
		if index == 0 {
			c.branch(v, v.copies[0].shared)
		}
		for s := range v.streams {
			s.copyIndex = v.copyOn(s.conn.node)
		}
	}
	c.publishMap()
	return slices.Clone(c.lost[before:])
}

// Crash restarts a node without a failover. Its active vBuckets begin a new
// branch at what it has persisted, which in an ephemeral bucket is nothing. It
// returns the changes that were lost.
func (c *Cluster) Crash(nodeIndex int) []Change {
	defer c.lock()()
	before := len(c.lost)
	c.dropLinks(AllLinks, []int{nodeIndex})
	for _, v := range c.vbuckets {
		switch {
		case v.copies[0].node.index != nodeIndex:
		case c.options.Ephemeral:
			c.reset(v)
		default:
			c.branch(v, v.copies[0].shared)
		}
	}
	return slices.Clone(c.lost[before:])
}

// Flush empties the bucket. It leaves no tombstones and no shared history, and
// every change so far counts as lost.
func (c *Cluster) Flush() {
	defer c.lock()()
	for _, v := range c.vbuckets {
		c.reset(v)
	}
}

func (c *Cluster) reset(v *vbucket) {
	v.failover = nil
	c.branch(v, 0)
}

func (c *Cluster) branch(v *vbucket, seqno uint64) {
	v.endStreams(EndStateChanged)
	c.lost = append(c.lost, v.branch(seqno, c.newUUID())...)
	v.settle(c.held)
}

// selects reports whether a list in which empty means all includes n.
func selects(list []int, n int) bool { return len(list) == 0 || slices.Contains(list, n) }
