package dcpserver_test

import (
	"testing"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func TestFaultsReachAnOpenStream(t *testing.T) {
	type cluster = *dcpserver.Cluster
	for name, test := range map[string]struct {
		inject func(cluster)
		want   []string
	}{
		"rebalance":  {func(c cluster) { c.Rebalance() }, []string{"end state"}},
		"move":       {func(c cluster) { c.MoveVBucket(0, 1) }, []string{"end state"}},
		"inactive":   {func(c cluster) { c.SetInactive(0, true) }, []string{"end state"}},
		"flush":      {func(c cluster) { c.Flush() }, []string{"end state"}},
		"too slow":   {func(c cluster) { c.EndStreams(dcpserver.EndTooSlow) }, []string{"end slow"}},
		"privileges": {func(c cluster) { c.SetPrivileged(false) }, []string{"end"}},
		"failover":   {func(c cluster) { c.Failover(0) }, []string{"end socket"}},
		"crash":      {func(c cluster) { c.Crash(0) }, []string{"end socket"}},
		"down":       {func(c cluster) { c.SetDown(true, 0) }, []string{"end socket"}},
		"marker":     {func(c cluster) { c.DropAfterMarker(); setAll(c, "a") }, []string{"memory 0-1", "end socket"}},
		"item":       {func(c cluster) { c.DropAfterItems(1); setAll(c, "a") }, []string{"memory 0-1", "1 a=1", "end socket"}},
		"silence": {
			func(c cluster) { c.Silence(dcpserver.DCPLinks); setAll(c, "a"); c.Drop(dcpserver.DCPLinks) },
			[]string{"end socket"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := single(t, dcpserver.Options{Nodes: 2, Replicas: 1})
			c := consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{})
			test.inject(cluster)
			c.expect(test.want...)
			if n := cluster.OpenStreams(); n != 0 {
				t.Errorf("%d streams are still open", n)
			}
		})
	}
}

// gocbcore discards what it cannot decompress, without a word.
func TestCorruptItemDoesNotDecompress(t *testing.T) {
	cluster := single(t, dcpserver.Options{})
	setAll(cluster, "ab")
	cluster.CorruptItems(1)
	consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{}).expect("disk 0-2", "2 b=1")
}

func TestClientFollowsAMovedVBucket(t *testing.T) {
	cluster := single(t, dcpserver.Options{Nodes: 3, Replicas: 1})
	c := consume(t, cluster, 0, gocbcore.DCPConfig{})
	setAll(cluster, "a")
	cluster.MoveVBucket(0, 2)
	c.stream(position{}).expect("disk 0-1", "1 a=1")
	requests := cluster.StreamRequests()
	if last := requests[len(requests)-1]; last.Node != 2 || last.Status != dcpserver.StatusOK {
		t.Errorf("requests: %+v", requests)
	}
}

func TestLostCollectionIsCreatedAgain(t *testing.T) {
	cluster := single(t, dcpserver.Options{})
	setAll(cluster, "a")
	cluster.HoldPersistence()
	cluster.Set("a", "2")
	cluster.CreateCollection("_default.orders")
	cluster.Crash(0)
	consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{}).expect("disk 0-1", "1 a=1", "memory 2-2", "2 collection orders")
}
