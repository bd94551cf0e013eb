package dcpserver

import (
	"cmp"
	"crypto/tls"
	"hash/crc32"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"
)

// The cluster's one bucket and one user.
const (
	Bucket   = "shop"
	Username = "streamer"
	Password = "correct-horse"
)

// Options describe a cluster. The zero value is one node with 64 vBuckets.
type Options struct {
	Nodes    int
	Replicas int
	// VBuckets is a power of two. Couchbase Server has 1,024 or 128.
	VBuckets int
	// Seed decides the vBucket UUIDs.
	Seed uint64
	// Bucket replaces the name [Bucket].
	Bucket string
	// Ephemeral makes a bucket with no disk: its persisted seqnos stay at 0.
	Ephemeral bool
	// History makes a bucket that accepts the change_streams control, and
	// then sends every version of a document.
	History bool
	// Compress sends values with snappy to clients that negotiate it.
	Compress bool
	// Before72 makes a server that knows no flag to ignore purged tombstones.
	Before72 bool
	// Before70 makes a server without collections, and implies Before72.
	Before70 bool
	// Terse sends nothing for writes to other collections that a filtered stream
	// meets in memory, as Couchbase Server does. Otherwise a seqno-advanced follows them.
	Terse bool
	// TLS adds encrypted ports. If it verifies client certificates, one with
	// the common name [Username] replaces the login.
	TLS *tls.Config
	// Mechanisms replaces the SASL mechanisms: SCRAM-SHA512, SCRAM-SHA256,
	// SCRAM-SHA1 and PLAIN.
	Mechanisms []string
	// External lists "localhost" as every node's external address.
	External bool
	// NoopInterval replaces the one that a client asks for.
	NoopInterval time.Duration
	// Tap sees the plain bytes of every connection, which it must not keep.
	// It is called from many goroutines.
	Tap func(client net.Addr, fromClient bool, bytes []byte)
}

// T is the part of [testing.TB] that the cluster uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Cluster is a running cluster. Its nodes are numbered from 0.
type Cluster struct {
	options Options
	running sync.WaitGroup

	// mu guards all below, and every node, vBucket, connection and stream.
	mu       sync.Mutex
	closed   bool
	random   *rand.Rand
	nodes    []*node
	vbuckets []*vbucket
	conns    map[*conn]struct{}
	manifest manifest
	login    login
	faults   faults
	// revision is that of the cluster map, and layouts counts rebalances.
	revision, layouts int
	// held says which copies of each vBucket have stopped catching up.
	held     []bool
	lastCAS  uint64
	lost     []Change
	requests []StreamRequest
}

type node struct {
	index                    int
	kv, kvTLS, mgmt, mgmtTLS net.Listener
	web                      *http.Server
	// member says that the cluster map lists the node.
	member bool
	// down makes it hang up on every new connection. It keeps its ports.
	down bool
	// clusterMap caches the bucket's map as this node sends it.
	clusterMap []byte
}

// Start starts a cluster that stops when t ends.
func Start(t T, options Options) *Cluster {
	t.Helper()
	options.Nodes = cmp.Or(options.Nodes, 1)
	options.VBuckets = cmp.Or(options.VBuckets, 64)
	options.Bucket = cmp.Or(options.Bucket, Bucket)
	options.Before72 = options.Before72 || options.Before70
	c := &Cluster{
		options:  options,
		random:   rand.New(rand.NewPCG(options.Seed, 0)),
		conns:    map[*conn]struct{}{},
		manifest: newManifest(),
		login:    newLogin(Password),
		held:     make([]bool, 1+options.Replicas),
		// A CAS is a time in nanoseconds, beyond what a float64 holds exactly.
		lastCAS: 1_750_000_000_000_000_001,
	}
	for id := range options.VBuckets {
		c.vbuckets = append(c.vbuckets, newVBucket(uint16(id), c.newUUID(), 1+options.Replicas))
	}
	for index := range options.Nodes {
		n := &node{index: index, kv: listen(t, nil), mgmt: listen(t, nil)}
		if options.TLS != nil {
			n.kvTLS, n.mgmtTLS = listen(t, options.TLS), listen(t, options.TLS)
		}
		c.nodes = append(c.nodes, n)
	}
	c.Rebalance()
	for _, n := range c.nodes {
		c.serve(n)
	}
	t.Cleanup(c.close)
	return c
}

func listen(t T, config *tls.Config) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("dcpserver: %v", err)
	}
	if config != nil {
		return tls.NewListener(listener, config)
	}
	return listener
}

func (c *Cluster) serve(n *node) {
	n.web = c.managementServer(n)
	c.running.Go(func() { c.accept(n, n.kv) })
	c.running.Go(func() { _ = n.web.Serve(n.mgmt) })
	if c.options.TLS != nil {
		c.running.Go(func() { c.accept(n, n.kvTLS) })
		c.running.Go(func() { _ = n.web.Serve(n.mgmtTLS) })
	}
}

func (c *Cluster) close() {
	c.mu.Lock()
	c.closed = true
	c.dropLinks(AllLinks, nil)
	c.mu.Unlock()
	for _, n := range c.nodes {
		_ = n.web.Close()
		_ = n.kv.Close()
		if n.kvTLS != nil {
			_ = n.kvTLS.Close()
		}
	}
	c.running.Wait()
}

// Seeds returns each node's key-value address, as host:port.
func (c *Cluster) Seeds() []string {
	return c.addresses(func(n *node) net.Listener { return n.kv })
}

// TLSSeeds is [Cluster.Seeds] for the ports of [Options.TLS].
func (c *Cluster) TLSSeeds() []string {
	return c.addresses(func(n *node) net.Listener { return n.kvTLS })
}

func (c *Cluster) addresses(pick func(*node) net.Listener) []string {
	var addresses []string
	for _, n := range c.nodes {
		addresses = append(addresses, pick(n).Addr().String())
	}
	return addresses
}

// VBucketOf returns the vBucket that a key belongs to.
func (c *Cluster) VBucketOf(key string) int {
	return int(crc32.ChecksumIEEE([]byte(key))>>16&0x7fff) % c.options.VBuckets
}

// newUUID uses all 64 bits, where the server uses 48, to catch a client that
// mishandles the sign.
func (c *Cluster) newUUID() uint64 { return c.random.Uint64() | 1 }

// lock is used as: defer c.lock()().
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}
