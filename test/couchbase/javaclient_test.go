//go:build integration

package couchbase_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// javaClient is Couchbase's Java DCP client, printing what it receives.
type javaClient struct{ *rig.Process }

func startJavaClient(t *testing.T, cluster *dcpserver.Cluster, from ...storedOffset) javaClient {
	args := []string{strings.Join(cluster.Seeds(), ","), dcpserver.Bucket, dcpserver.Username, dcpserver.Password}
	for _, stored := range from {
		o := stored.Offset
		args = append(args, fmt.Sprintf("%s,%d,%d,%d,%d,%d",
			stored.Partition.Partition, o.VBUUID, o.BySeqno, o.SnapshotStartSeqno, o.SnapshotEndSeqno, o.CollectionsManifestUID))
	}
	return javaClient{rig.Start(t, "the Java DCP client", rig.JVM{Jars: "couchbase-dcp"}.Command(t, "DcpPrinter", args...))}
}

// expect waits for all of these events, and requires that there were no others.
func (c javaClient) expect(t *testing.T, want []string) {
	t.Helper()
	var got []string
	c.Eventually(t, "the events", func() error {
		got = nil
		for line := range strings.Lines(c.Log()) {
			if event, ok := strings.CutPrefix(line, "event "); ok && strings.HasSuffix(event, "\n") {
				got = append(got, strings.TrimSuffix(event, "\n"))
			}
		}
		if len(got) < len(want) {
			return fmt.Errorf("%d of %d have come", len(got), len(want))
		}
		return nil
	})
	sameLines(t, got, want)
}

// printed is the line that DcpPrinter gives a change.
func printed(c dcpserver.Change) string {
	var xattrs []string
	for _, name := range slices.Sorted(maps.Keys(c.Xattrs)) {
		xattrs = append(xattrs, name+"="+c.Xattrs[name])
	}
	kind := "mutation"
	if c.Deleted {
		kind = "deletion"
	}
	return fmt.Sprintf("%s %s.%s vbucket=%d seqno=%d rev=%d cas=%d xattrs={%s} body=%s",
		kind, c.Collection, c.Key, c.VBucket, c.Seqno, c.Rev, c.CAS, strings.Join(xattrs, ", "), c.Value)
}

// The test server is only worth something if Couchbase's own client reads it
// as it reads the real one.
func TestJavaClientFollowsTheTestServer(t *testing.T) {
	cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 3, Replicas: 1, VBuckets: 16, Compress: true})
	var want []string
	writes := 0
	write := func(collection string, n int) (lines []string) {
		for range n {
			writes++
			lines = append(lines, printed(cluster.Write(dcpserver.Document{
				Collection: collection, Key: fmt.Sprint("doc-", writes), Value: fmt.Appendf(nil, `{"n":%d}`, writes),
				Xattrs: map[string]string{"_origin": `"test"`, "tag": "1"},
			})))
		}
		return lines
	}

	// A position on a branch that a crash has cut short.
	lone := cluster.Set("lone", "1")
	var ahead storedOffset
	ahead.Partition.Partition = fmt.Sprint(lone.VBucket)
	ahead.Offset.VBUUID = int64(cluster.VBucket(lone.VBucket).FailoverLog[0].UUID)
	ahead.Offset.BySeqno, ahead.Offset.SnapshotStartSeqno, ahead.Offset.SnapshotEndSeqno = 2, 2, 2
	cluster.HoldPersistence()
	cluster.Set("lone", "2")
	cluster.Crash(cluster.ActiveNode(lone.VBucket))
	cluster.ReleasePersistence()
	// The client forgets the branch when it rolls back, so it is sent on to 0.
	want = append(want, fmt.Sprintf("rollback vbucket=%d seqno=1", lone.VBucket), fmt.Sprintf("rollback vbucket=%d seqno=0", lone.VBucket), printed(lone))

	// A backfill of several windows, with versions that are merged away.
	cluster.CreateCollection("sales.orders")
	want = append(want, write("sales.orders", 1000)...)
	cluster.Write(dcpserver.Document{Key: "gone", Value: []byte("{}"), Xattrs: map[string]string{"_origin": "1", "tag": "1"}})
	tombstone, _ := cluster.Delete("", "gone")
	want = append(want, printed(tombstone))
	client := startJavaClient(t, cluster, ahead)
	client.expect(t, want)

	// A collection that it must learn of from the stream.
	cluster.CreateCollection("sales.refunds")
	want = append(want, write("sales.refunds", 50)...)
	client.expect(t, want)

	cluster.Rebalance()
	want = append(want, write("", 50)...)
	client.expect(t, want)

	// It holds back what a replica lacks, so it never shows what a failover loses.
	cluster.HoldPersistence(1)
	atRisk := write("", 50)
	lost := cluster.Failover(0)
	if len(lost) == 0 {
		t.Fatal("the failover lost nothing")
	}
	for _, change := range lost {
		atRisk = slices.DeleteFunc(atRisk, func(line string) bool { return line == printed(change) })
	}
	cluster.ReleasePersistence()
	client.expect(t, slices.Concat(want, atRisk, write("", 50)))
}
