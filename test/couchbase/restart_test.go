//go:build integration

package couchbase_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

// All vBuckets but a few stay idle, so the two documents that are written while
// the worker is down land on ones that have published nothing.
func TestAnyServerResumesWhereItStopped(t *testing.T) {
	for _, from := range []string{"SAVED_OFFSET_OR_BEGINNING", "SAVED_OFFSET_OR_NOW"} {
		t.Run(from, func(t *testing.T) {
			kafka, cities := servers.Kafka(t), newCollection(t, "cities")
			topic := topicReader{kafka: kafka, topic: from}
			config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{
				rawConnector(from).With(cities.props).With(rig.Props{
					"tasks.max":                              "1",
					"couchbase.stream.from":                  from,
					"couchbase.bootstrap.timeout":            "30s",
					"couchbase.event.filter":                 "com.couchbase.connect.kafka.filter.AllPassFilter",
					"couchbase.compression":                  "ENABLED",
					"couchbase.persistence.polling.interval": "100ms",
					"couchbase.flow.control.buffer":          "32m",
				}),
			}}
			worker := rig.StartMillraceWorker(t, config)
			first := []string{`1={"name":"Porto"}`}
			if from == "SAVED_OFFSET_OR_NOW" {
				cities.awaitStart(t, worker, from)
			} else {
				first = append(first, "earlier={}")
			}
			cities.set(t, "1", `{"name":"Porto"}`)
			topic.expect(t, worker, first...)

			cities.set(t, "2", `{"name":"Ghent"}`)
			cities.set(t, "3", `{"name":"Tartu"}`)
			topic.expect(t, rig.StartMillraceWorker(t, config), `2={"name":"Ghent"}`, `3={"name":"Tartu"}`)

			cities.delete(t, "1")
			topic.expect(t, rig.StartMillraceWorker(t, config), "1=")
		})
	}
}

func TestAnyServerLosesNothingWhenTheWorkerIsKilled(t *testing.T) {
	kafka, stock := servers.Kafka(t), newCollection(t, "stock")
	config := rig.WorkerConfig{
		Worker:     kafka.WorkerProps(t).With(rig.Props{"offset.flush.interval.ms": "50"}),
		Connectors: []rig.Props{rawConnector("killed").With(stock.props).With(rig.Props{"tasks.max": "3"})},
	}
	var history check.History
	history.Commit(check.Change{Key: "earlier", Value: "{}"})
	random, version := rand.New(rand.NewPCG(1, 2)), 0
	write := func(n int) {
		for range n {
			version++
			change := check.Change{Key: fmt.Sprint("item-", random.IntN(3000)), Value: fmt.Sprintf(`{"version":%d}`, version)}
			stock.set(t, change.Key, change.Value)
			history.Commit(change)
		}
	}
	kafka.CreateTopic(t, "killed", 1)
	for range 3 {
		before := kafka.EndOffsets(t, "killed")[0]
		write(500)
		worker := rig.StartMillraceWorker(t, config)
		worker.Eventually(t, "progress", func() error { return kafka.HasRecords("killed", before+100) })
		write(500)
		worker.Kill()
	}
	worker := rig.StartMillraceWorker(t, config)
	worker.Eventually(t, "every document's last version", func() error {
		var records []check.Record
		for _, r := range kafka.Records(t, "killed") {
			records = append(records, check.Record{Change: check.Change{Key: string(r.Key), Value: string(r.Value)}})
		}
		return history.Delivery(records, check.LatestChange)
	})
}

func TestAnyServerRunsTheExample(t *testing.T) {
	kafka, loans := servers.Kafka(t), newCollection(t, "loans")
	example := filepath.Join(rig.Root(t), "examples", "couchbase")
	loan, err := os.ReadFile(filepath.Join(example, "loan.json"))
	rig.Must(t, err)
	loans.set(t, "loan-1", string(loan))
	loans.delete(t, "earlier")

	// Of two lines for one key, the later counts.
	settings, err := os.ReadFile(filepath.Join(example, "worker.properties"))
	rig.Must(t, err)
	dir := t.TempDir()
	settings = fmt.Appendf(settings, "bootstrap.servers=%s\nlisteners=http://%s\n", kafka.Addr, rig.FreeAddr(t))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "worker.properties"), settings, 0o600))
	cmd := rig.Millrace(t, "standalone", "worker.properties", filepath.Join(example, "loans-source.properties"))
	cmd.Dir, cmd.Env = dir, append(os.Environ(),
		"COUCHBASE_NODES="+loans.props["couchbase.seed.nodes"], "COUCHBASE_BUCKET="+loans.props["couchbase.bucket"],
		"COUCHBASE_USER="+loans.props["couchbase.username"], "COUCHBASE_PASSWORD="+loans.props["couchbase.password"],
		"COUCHBASE_SCOPE="+loans.scope)
	topic := topicReader{kafka: kafka, topic: "library.loans"}
	topic.expect(t, &rig.Worker{Process: rig.Start(t, "millrace", cmd)}, "loan-1="+string(loan), "earlier=")
}
