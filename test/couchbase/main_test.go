//go:build integration

// Package couchbase_test runs the built binary between a Couchbase bucket and a
// real broker.
//
// The tests named TestAnyServer use the server that MILLRACE_TEST_COUCHBASE_URL
// names, if any. All else runs on test/dcpserver. Couchbase's Java connector
// takes part if MILLRACE_COUCHBASE_PLUGIN_PATH is a plugin.path that holds it,
// and otherwise what was recorded from it does.
package couchbase_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	handlers       = "com.couchbase.connect.kafka.handler.source."
	jsonConverter  = "org.apache.kafka.connect.json.JsonConverter"
	offsetFileName = "offset.storage.file.filename"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

func javaPluginPath() string { return os.Getenv("MILLRACE_COUCHBASE_PLUGIN_PATH") }

func startJavaConnector(t *testing.T, config rig.WorkerConfig) *rig.Worker {
	config.Worker = config.Worker.With(rig.Props{"plugin.path": javaPluginPath()})
	return rig.StartJavaWorker(t, config)
}

// recorded returns what run gets from the Java connector, or without one, what
// it got before.
func recorded(t *testing.T, file string, run func() []byte) []byte {
	if javaPluginPath() == "" {
		content, err := os.ReadFile(file)
		rig.Must(t, err)
		return content
	}
	content := run()
	if os.Getenv("MILLRACE_GOLDEN") == "1" {
		rig.Must(t, os.WriteFile(file, content, 0o644))
	}
	return content
}

func clusterProps(cluster *dcpserver.Cluster) rig.Props {
	return rig.Props{
		"couchbase.seed.nodes": strings.Join(cluster.Seeds(), ","),
		"couchbase.bucket":     dcpserver.Bucket,
		"couchbase.username":   dcpserver.Username,
		"couchbase.password":   dcpserver.Password,
	}
}

// rawConnector publishes documents as they are, to a topic of its own name.
func rawConnector(name string) rig.Props {
	return rig.Props{
		"name":                     name,
		"connector.class":          "com.couchbase.connect.kafka.CouchbaseSourceConnector",
		"key.converter":            "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":          "org.apache.kafka.connect.converters.ByteArrayConverter",
		"couchbase.source.handler": handlers + "RawJsonSourceHandler",
		"couchbase.topic":          name,
	}
}

// topicReader hands out a topic's records as "key=value", each once.
type topicReader struct {
	kafka *rig.Kafka
	topic string
	taken int
}

func (r *topicReader) await(t *testing.T, worker *rig.Worker, n int) {
	t.Helper()
	worker.Eventually(t, "the records", func() error { return r.kafka.HasRecords(r.topic, int64(r.taken+n)) })
}

// expect waits for as many new records as it wants, stops the worker, and
// requires that there are no others. vBuckets have no order among them.
func (r *topicReader) expect(t *testing.T, worker *rig.Worker, want ...string) {
	t.Helper()
	r.await(t, worker, len(want))
	worker.Stop(t)
	var got []string
	for _, record := range r.kafka.Records(t, r.topic)[r.taken:] {
		got = append(got, fmt.Sprintf("%s=%s", record.Key, record.Value))
	}
	r.taken += len(got)
	sameLines(t, got, want)
}

// sameLines compares two lists in any order.
func sameLines(t *testing.T, got, want []string) {
	t.Helper()
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var differences []string
	for line, n := range surplus {
		if n != 0 {
			differences = append(differences, fmt.Sprintf("%.1500s (%+d)", line, n))
		}
	}
	if slices.Sort(differences); len(differences) > 0 {
		t.Fatalf("got %d lines, want %d; + is surplus and - is missing:\n%s",
			len(got), len(want), strings.Join(differences[:min(len(differences), 12)], "\n"))
	}
}

// storedOffset is one vBucket's entry in GET /connectors/NAME/offsets.
type storedOffset struct {
	Partition struct{ Bucket, Partition string }
	Offset    struct{ BySeqno, VBUUID, SnapshotStartSeqno, SnapshotEndSeqno, CollectionsManifestUID int64 }
}

func storedOffsets(worker *rig.Worker, connector string) ([]storedOffset, error) {
	response, err := (&http.Client{Timeout: rig.Patience}).Get(worker.URL + "/connectors/" + connector + "/offsets")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct{ Offsets []storedOffset }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Offsets, err
}
