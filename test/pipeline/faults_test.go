//go:build integration

package pipeline_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestKillsWhileCopyingAMillionRows(t *testing.T) {
	testKills(t, byID, workload{changes: 1_000_000, batch: 1500})
}

func TestKillsWhileRowsAreUpdated(t *testing.T) {
	testKills(t, byStamp, workload{changes: 100_000, batch: 100, updates: true})
}

func testKills(t *testing.T, mode string, load workload) {
	t.Parallel()
	p := startPipeline(t, servers.Kafka(t), servers.Postgres(t), mode, load)
	// A kill at a random time after the start alone would, on a slow machine,
	// never find anything stored or committed.
	for round := 0; round < 2 || p.writers.history.Len() < load.changes; round++ {
		for _, wait := range []func(){func() {}, p.awaitSource, p.awaitSink} {
			p.start()
			wait()
			p.pause(700 * time.Millisecond)
			p.kill()
		}
	}
	p.start()
	rig.Must(t, check.Repeats(p.finish(), p.stops))
}

// The Java baseline polls for higher ids without waiting for earlier writers.
// If it lost nothing, the other tests would prove nothing about late commits.
func TestWorkloadDefeatsPlainPolling(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, servers.Kafka(t), servers.Postgres(t), byID, workload{changes: 1000, batch: 10})
	p.worker = rig.StartJavaWorker(t, rig.WorkerConfig{
		Worker:     p.config.Worker.With(rig.Props{"offset.flush.interval.ms": "500"}),
		Connectors: []rig.Props{p.config.Connectors[0].With(rig.Props{"connector.class": "baseline.TableConnector", "batch.max.rows": "1000"})},
		JVM:        rig.JVM{Sources: []string{"baseline"}},
	})
	p.worker.Eventually(t, "the first record", func() error { return p.kafka.HasRecords(p.topic(), 1) })
	late := p.writers.lateCommits.Load()
	p.worker.Eventually(t, "late commits", func() error {
		if p.writers.lateCommits.Load() < late+100 {
			return errors.New("too few so far")
		}
		return nil
	})
	last := fmt.Sprint(p.writers.finish(t))
	var records []check.Record
	p.worker.Eventually(t, "the last row", func() error {
		if records = p.records(); records[len(records)-1].Key != last {
			return errors.New("not in the topic")
		}
		return nil
	})
	if err := p.writers.history.Delivery(records, check.LatestChange); !errors.Is(err, check.ErrLoss) {
		t.Errorf("got %v, want a loss", err)
	}
}

func TestCleanRestartsRepeatNothing(t *testing.T) {
	for _, mode := range []string{byID, byStamp} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := startPipeline(t, servers.Kafka(t), servers.Postgres(t), mode, workload{changes: 60_000, batch: 150, updates: mode == byStamp})
			if mode == byID {
				// Without a key in the table, a record written twice is a second row.
				sink := p.config.Connectors[1]
				sink["insert.mode"], sink["pk.mode"] = "insert", "none"
				delete(sink, "pk.fields")
			}
			for range 3 {
				p.start()
				p.awaitSink()
				p.pause(700 * time.Millisecond)
				p.terminate()
			}
			p.start()
			rig.Must(t, check.Repeats(p.finish(), nil))
		})
	}
}

func TestRecoversFromBrokerRestarts(t *testing.T) {
	kafka := rig.StartKafka(t, rig.KafkaConfig{})
	p := startPipeline(t, kafka, servers.Postgres(t), byStamp, workload{changes: 100_000, batch: 60, updates: true})
	p.start()
	p.awaitSink()
	kafka.Restart(t)
	p.awaitSink()
	p.pause(time.Second)
	kafka.Kill()
	kafka.Start(t)
	p.awaitSink()
	p.finish()
}

func TestRecoversFromDatabaseRestarts(t *testing.T) {
	for _, mode := range []string{byID, byStamp} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			postgres := rig.StartPostgres(t, nil)
			p := startPipeline(t, servers.Kafka(t), postgres, mode, workload{changes: 60_000, batch: 150, updates: mode == byStamp})
			p.start()
			for range 2 {
				p.awaitSink()
				p.pause(time.Second)
				postgres.Stop(t)
				p.pause(time.Second)
				postgres.Start(t)
			}
			p.finish()
		})
	}
}
