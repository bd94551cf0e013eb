package dcpserver_test

import (
	"testing"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func TestDiskSnapshotIsDeduplicatedAndMemoryFollows(t *testing.T) {
	cluster := dcpserver.Start(t, dcpserver.Options{VBuckets: 1, Nodes: 2, Replicas: 1, Compress: true})
	cluster.Set("a", "1")
	cluster.Set("b", "2")
	cluster.Set("a", "3")
	cluster.HoldPersistence()
	cluster.Set("a", "4")
	cluster.Delete("", "b")
	c := consume(t, cluster, 0, gocbcore.DCPConfig{}).stream(position{})
	c.expect("disk 0-3", "2 b=2", "3 a=3", "memory 4-5", "4 a=4", "5 delete b")
	cluster.Expire("", "a")
	c.expect("memory 6-6", "6 delete a")
	_, err := connectKV(t, cluster.Seeds(), security())
	must(t, err)
}
