package dcpserver

// faults holds the faults that wait for a client to run into them.
type faults struct {
	markersUntilDrop, itemsUntilDrop int
	corruptItems                     int
	revoked                          bool
	refusedControls                  []string
	failures                         map[Opcode]failure
}

type failure struct {
	status Status
	times  int
}

func (f *faults) nextFailure(opcode Opcode) (Status, bool) {
	next := f.failures[opcode]
	if next.times == 0 {
		return StatusOK, false
	}
	f.failures[opcode] = failure{next.status, next.times - 1}
	return next.status, true
}

// countDown takes one from a count that is running, and reports whether that ended it.
func countDown(count *int) bool {
	if *count == 0 {
		return false
	}
	*count--
	return *count == 0
}

// Links picks connections by their use.
type Links int

// The kinds of connection.
const (
	AllLinks Links = iota
	// DCPLinks are those that have opened DCP.
	DCPLinks
	// KVLinks are the others, such as those that poll for persistence.
	KVLinks
)

func (c *Cluster) links(kind Links, nodes []int) []*conn {
	var picked []*conn
	for link := range c.conns {
		if selects(nodes, link.node.index) && (kind == AllLinks || (kind == DCPLinks) == (link.producer != nil)) {
			picked = append(picked, link)
		}
	}
	return picked
}

// Drop closes connections to the given nodes, or to all.
func (c *Cluster) Drop(kind Links, nodes ...int) {
	defer c.lock()()
	c.dropLinks(kind, nodes)
}

func (c *Cluster) dropLinks(kind Links, nodes []int) {
	for _, link := range c.links(kind, nodes) {
		link.close()
	}
}

// Silence turns connections to the given nodes, or to all, into dead links:
// they stay open, and never answer or send again. New connections work.
func (c *Cluster) Silence(kind Links, nodes ...int) {
	defer c.lock()()
	for _, link := range c.links(kind, nodes) {
		link.silence()
	}
}

// SetDown makes the given nodes, or all, hang up on every connection, or work
// again. The cluster map does not change, and nothing is lost.
func (c *Cluster) SetDown(down bool, nodes ...int) {
	defer c.lock()()
	for _, n := range c.nodes {
		if selects(nodes, n.index) {
			n.down = down
		}
	}
	if down {
		c.dropLinks(AllLinks, nodes)
	}
}

// DropAfterMarker closes the connection that sends the next snapshot marker,
// before the snapshot's first item.
func (c *Cluster) DropAfterMarker() {
	defer c.lock()()
	c.faults.markersUntilDrop = 1
}

// DropAfterItems closes the connection that sends the nth item from now, right
// after it.
func (c *Cluster) DropAfterItems(n int) {
	defer c.lock()()
	c.faults.itemsUntilDrop = n
}

// CorruptItems replaces the next n values that go to clients with snappy by
// bytes that do not decompress. The stored documents stay sound.
func (c *Cluster) CorruptItems(n int) {
	defer c.lock()()
	c.faults.corruptItems = n
}

// EndStreams ends the streams of the given vBuckets, or of all.
func (c *Cluster) EndStreams(reason EndReason, vbuckets ...int) {
	defer c.lock()()
	for id, v := range c.vbuckets {
		if selects(vbuckets, id) {
			v.endStreams(reason)
		}
	}
}

// SetInactive makes a vBucket's active node deny that it has it, as in the
// midst of a takeover, or own it again. The cluster map does not change.
func (c *Cluster) SetInactive(vbucket int, inactive bool) {
	defer c.lock()()
	v := c.vbuckets[vbucket]
	if v.inactive = inactive; inactive {
		v.endStreams(EndStateChanged)
	}
}

// SetPrivileged takes away the user's right to stream, which ends every
// stream, or gives it back.
func (c *Cluster) SetPrivileged(privileged bool) {
	defer c.lock()()
	if c.faults.revoked = !privileged; c.faults.revoked {
		for _, v := range c.vbuckets {
			v.endStreams(EndLostPrivileges)
		}
	}
}

// SetPassword changes the password for new logins.
func (c *Cluster) SetPassword(password string) {
	defer c.lock()()
	c.login = newLogin(password)
}

// RefuseControls replaces the list of DCP controls that the server refuses as
// an older one would.
func (c *Cluster) RefuseControls(names ...string) {
	defer c.lock()()
	c.faults.refusedControls = names
}

// FailRequests answers the next requests of one command with a bare status.
// A negative number of times means until the next call.
func (c *Cluster) FailRequests(opcode Opcode, status Status, times int) {
	defer c.lock()()
	if c.faults.failures == nil {
		c.faults.failures = map[Opcode]failure{}
	}
	c.faults.failures[opcode] = failure{status, times}
}
