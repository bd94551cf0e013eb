package dcpserver_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/memd"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

// single starts a cluster with one vBucket, active on node 0.
func single(t testing.TB, options dcpserver.Options) *dcpserver.Cluster {
	options.VBuckets = 1
	return dcpserver.Start(t, options)
}

func setAll(cluster *dcpserver.Cluster, keys string) {
	for _, key := range keys {
		cluster.Set(string(key), "1")
	}
}

func currentUUID(cluster *dcpserver.Cluster) uint64 { return cluster.VBucket(0).FailoverLog[0].UUID }

func TestSnapshotsAreDeduplicated(t *testing.T) {
	cluster := single(t, dcpserver.Options{Compress: true})
	setAll(cluster, "aba")
	cluster.HoldPersistence()
	setAll(cluster, "aa")
	cluster.Delete("", "b")
	c := consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{})
	// Seqno 4 is never sent, so the second snapshot must not offer it as a start.
	c.expect("disk 0-3", "2 b=1", "3 a=1", "memory 3-6", "5 a=1", "6 delete b")
	cluster.Expire("", "a")
	c.expect("memory 7-7", "7 delete a")

	resumed := position{uuid: currentUUID(cluster), seqno: 5, first: 3, last: 6}
	consume(t, cluster, 0, gocbcore.DCPConfig{UseExpiryOpcode: true}).stream(resumed).expect("memory 3-7", "6 delete b", "7 expire a")
}

func TestHistoryKeepsEveryVersion(t *testing.T) {
	cluster := single(t, dcpserver.Options{History: true})
	setAll(cluster, "aa")
	consume(t, cluster, 0, gocbcore.DCPConfig{UseChangeStreams: true}).stream(position{}).expect("disk 0-2", "1 a=1", "2 a=1")
}

func TestRollbackRules(t *testing.T) {
	cluster := single(t, dcpserver.Options{Nodes: 2, Replicas: 1})
	setAll(cluster, "ab")
	cluster.Delete("", "a")
	setAll(cluster, "cde")
	cluster.Purge()
	old := currentUUID(cluster)
	cluster.HoldPersistence(1)
	setAll(cluster, "fg")
	if lost := cluster.Failover(0); len(lost) != 2 || lost[0].Key != "f" || len(cluster.Contents()) != 4 {
		t.Fatalf("lost %v, and kept %v", lost, cluster.Contents())
	}
	cluster.Rebalance()
	setAll(cluster, "hij")
	// The purge seqno is 3, the old branch ends at 6, and the new one is at 9.
	current := currentUUID(cluster)
	for name, test := range map[string]struct {
		from position
		want string
	}{
		"no history":                 {position{}, "open"},
		"zero on a strange branch":   {position{uuid: 2}, "open"},
		"the same, strictly":         {position{uuid: 2, flags: dcpserver.FlagStrictUUID}, "back to 0"},
		"strange branch":             {position{uuid: 2, seqno: 5, first: 5, last: 5}, "back to 0"},
		"behind the purge":           {position{uuid: old, seqno: 2, first: 2, last: 2}, "back to 0"},
		"snapshot behind the purge":  {position{uuid: old, seqno: 4, first: 2, last: 5}, "back to 0"},
		"whole snapshot past it":     {position{uuid: old, seqno: 5, first: 2, last: 5}, "open"},
		"purge ignored":              {position{uuid: old, seqno: 2, first: 2, last: 2, flags: dcpserver.FlagIgnorePurged}, "open"},
		"at the branch point":        {position{uuid: old, seqno: 6, first: 6, last: 6}, "open"},
		"past the branch point":      {position{uuid: old, seqno: 8, first: 7, last: 8}, "back to 6"},
		"snapshot across the branch": {position{uuid: old, seqno: 5, first: 4, last: 8}, "back to 4"},
		"nothing of that snapshot":   {position{uuid: old, seqno: 4, first: 4, last: 8}, "open"},
		"ahead of the server":        {position{uuid: current, seqno: 12, first: 12, last: 12}, "back to 9"},
		"outside its snapshot":       {position{uuid: current, seqno: 6, first: 7, last: 9}, "range"},
	} {
		t.Run(name, func(t *testing.T) {
			c := consume(t, cluster, 0, gocbcore.DCPConfig{})
			err := c.open(0, test.from, c)
			got := fmt.Sprint(err)
			if rollback, ok := errors.AsType[gocbcore.DCPRollbackError](err); ok {
				got = fmt.Sprint("back to ", rollback.SeqNo)
			} else if errors.Is(err, gocbcore.ErrMemdRangeError) {
				got = "range"
			} else if err == nil {
				got = "open"
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestPurgeTakesTombstonesButTheLast(t *testing.T) {
	cluster := single(t, dcpserver.Options{})
	setAll(cluster, "abc")
	cluster.Delete("", "a")
	cluster.Delete("", "b")
	cluster.Purge()
	consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{}).expect("disk 0-5", "3 c=1", "5 delete b")
}

func TestFilteredStreams(t *testing.T) {
	cluster := single(t, dcpserver.Options{})
	orders := cluster.CreateCollection("sales.orders")
	cluster.CreateCollection("sales.refunds")
	cluster.Write(dcpserver.Document{Collection: "sales.orders", Key: "o", Value: []byte("1")})
	cluster.Write(dcpserver.Document{Collection: "sales.refunds", Key: "r", Value: []byte("1")})
	filtered := func(filter gocbcore.OpenStreamFilterOptions) *consumer {
		return consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{filter: &filter})
	}
	one := filtered(gocbcore.OpenStreamFilterOptions{CollectionIDs: []uint32{orders}})
	one.expect("disk 0-5", "2 collection orders", "4 o=1", "5 advanced")
	scope := filtered(gocbcore.OpenStreamFilterOptions{ScopeID: orders - 1})
	scope.expect("disk 0-5", "1 scope sales", "2 collection orders", "3 collection refunds", "4 o=1", "5 r=1")
	cluster.DropScope("sales")
	one.expect("memory 6-8", "6 drop collection", "end filter")
	scope.expect("memory 6-8", "6 drop collection", "7 drop collection", "8 drop scope", "end filter")

	c := consume(t, cluster, 0, gocbcore.DCPConfig{})
	if c.open(0, position{filter: &gocbcore.OpenStreamFilterOptions{ScopeID: orders - 1}}, c) == nil {
		t.Error("a stream opened on a dropped scope")
	}
}

func TestStagedWrites(t *testing.T) {
	cluster := single(t, dcpserver.Options{Compress: true})
	cluster.Set("old", "1")
	cluster.Stage(dcpserver.Document{Key: "old", Value: []byte("2")})
	cluster.Stage(dcpserver.Document{Key: "new", Value: []byte("3")})
	plain := consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{})
	plain.expect("disk 0-3", "2 old=1", "3 delete new")
	for flags, want := range map[memd.DcpOpenFlag]int{
		dcpserver.OpenXattrs: 1, dcpserver.OpenXattrs | dcpserver.OpenDeletedUserXattrs: 2,
	} {
		c := consume(t, cluster, flags, gocbcore.DCPConfig{}).stream(position{})
		if all := <-c.lines + <-c.lines + <-c.lines; strings.Count(all, "txn\x00{") != want {
			t.Errorf("flags %#x: want %d intents in %q", flags, want, all)
		}
	}
	cluster.Commit("", "new")
	plain.expect("memory 4-4", "4 new=3")
	cluster.Abort("", "old")
	plain.expect("memory 5-5", "5 old=1")
}

// stalled is a consumer whose mutations wait for a lock.
type stalled struct {
	*consumer
	sync.Mutex
}

func (s *stalled) Mutation(m gocbcore.DcpMutation) {
	s.Lock()
	defer s.Unlock()
	s.say("%d", m.SeqNo)
}

func TestWindowIsEnforcedAndNoopsPassIt(t *testing.T) {
	const window, size = 4096, 1000
	cluster := single(t, dcpserver.Options{NoopInterval: time.Millisecond})
	want := []string{"disk 0-50"}
	for i := 1; i <= 50; i++ {
		cluster.Set(fmt.Sprint(i), strings.Repeat("x", size))
		want = append(want, fmt.Sprint(i))
	}
	c := &stalled{consumer: consume(t, cluster, 0, gocbcore.DCPConfig{BufferSize: window})}
	c.Lock()
	must(t, c.open(0, position{}, c))
	link := func() dcpserver.Connection { return cluster.Connections(dcpserver.DCPLinks)[0] }
	eventually(t, "a full window", func() bool { return link().Unacknowledged >= window })
	answered := link().NoopsAnswered
	eventually(t, "noops", func() bool { return link().NoopsAnswered > answered+2 })
	if sent := link().Unacknowledged; sent > window+size+100 {
		t.Errorf("%d bytes were sent into a window of %d", sent, window)
	}
	c.Unlock()
	c.expect(want...)
}

type counter struct {
	gocbcore.StreamObserver
	left sync.WaitGroup
}

func (*counter) SnapshotMarker(gocbcore.DcpSnapshotMarker) {}
func (*counter) End(gocbcore.DcpStreamEnd, error)          {}
func (c *counter) Mutation(gocbcore.DcpMutation)           { c.left.Done() }

// BenchmarkBackfill counts the client's time too.
func BenchmarkBackfill(b *testing.B) {
	cluster := dcpserver.Start(b, dcpserver.Options{VBuckets: 1024})
	value := []byte(strings.Repeat("x", 1000))
	for i := range b.N {
		cluster.Write(dcpserver.Document{Key: fmt.Sprint(i), Value: value})
	}
	c, count := consume(b, cluster, 0, gocbcore.DCPConfig{}), &counter{}
	count.left.Add(b.N)
	b.ResetTimer()
	for vbucket := range 1024 {
		must(b, c.open(vbucket, position{}, count))
	}
	count.left.Wait()
}
