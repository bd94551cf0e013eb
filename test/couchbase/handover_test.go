//go:build integration

package couchbase_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// The workers take turns on one offset file. A cluster's UUIDs follow from its
// seed, so a file that Java wrote on an earlier run fits it.
func TestOffsetsHandOverBothWays(t *testing.T) {
	const name, vbuckets = "handover", 16
	kafka := servers.Kafka(t)
	cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: vbuckets})
	cluster.CreateCollection("sales.orders")
	topic := topicReader{kafka: kafka, topic: name}
	config := rig.WorkerConfig{
		Worker:     kafka.WorkerProps(t),
		Connectors: []rig.Props{rawConnector(name).With(clusterProps(cluster)).With(rig.Props{"tasks.max": "2"})},
	}
	write := func(turn string, n int) (records, events []string) {
		for i := range n {
			change := cluster.Write(dcpserver.Document{Collection: "sales.orders", Key: fmt.Sprint(turn, i), Value: []byte("{}")})
			records, events = append(records, change.Key+"={}"), append(events, printed(change))
		}
		return records, events
	}

	// Too few to reach every vBucket, so that Java leaves some without an offset.
	first, _ := write("first", 12)
	offsetFile := recorded(t, "testdata/java.offsets", func() []byte {
		topic.expect(t, startJavaConnector(t, config), first...)
		content, err := os.ReadFile(config.Worker[offsetFileName])
		rig.Must(t, err)
		return content
	})
	rig.Must(t, os.WriteFile(config.Worker[offsetFileName], offsetFile, 0o600))

	second, _ := write("second", 40)
	topic.expect(t, rig.StartMillraceWorker(t, config), second...)

	worker := rig.StartMillraceWorker(t, config)
	worker.WaitReady(t)
	offsets, err := storedOffsets(worker, name)
	rig.Must(t, err)
	topic.expect(t, worker)
	if len(offsets) != vbuckets {
		t.Fatalf("%d of %d vBuckets have an offset", len(offsets), vbuckets)
	}

	third, events := write("third", 40)
	startJavaClient(t, cluster, offsets...).expect(t, events)
	if javaPluginPath() != "" {
		topic.expect(t, startJavaConnector(t, config), third...)
	}
}
