//go:build integration

package pipeline_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

// A session of half an hour, longer than any test waits, shows that the new process does not wait it out.
func TestKilledSinkTakesItsPlaceBack(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, servers.Kafka(t), servers.Postgres(t), byStamp, workload{changes: 1000, batch: 10})
	p.config.Worker["consumer.session.timeout.ms"] = "1800000"
	p.config.Connectors[1]["tasks.max"] = "2"
	p.start()
	p.awaitSink()
	p.kill()
	p.start()
	p.awaitSink()
	rig.Must(t, check.Repeats(p.finish(), p.stops))
}

func TestJavaAndMillraceContinueFromEachOther(t *testing.T) {
	t.Parallel()
	kafka, db := servers.Kafka(t), servers.Postgres(t).NewDatabase(t)
	db.Exec(t, createItems)
	p := &pipeline{t: t, kafka: kafka, name: "turns-" + db.Name, mode: byID}
	kafka.CreateTopic(t, p.topic(), 1)
	source := db.ConnectionProps().With(rig.Props{
		"name": "source", "connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "mode": byID, "incrementing.column.name": "id",
		"table.whitelist": "items", "topic.prefix": p.name + "-", "poll.interval.ms": "50", "batch.max.rows": "30",
	})
	p.config = rig.WorkerConfig{Worker: kafka.WorkerProps(t).With(rig.Props{"offset.flush.interval.ms": "200"}), Connectors: []rig.Props{source}}
	java := rig.WorkerConfig{
		Worker:     p.config.Worker,
		Connectors: []rig.Props{source.With(rig.Props{"connector.class": "baseline.TableConnector"})},
		JVM:        rig.JVM{Sources: []string{"baseline"}},
	}
	const each = 100
	var want []string
	for turn := range 4 {
		db.Exec(t, "INSERT INTO items (note) SELECT 'n' FROM generate_series(1, $1::int)", each)
		for range each {
			want = append(want, fmt.Sprint(len(want)+1))
		}
		if turn%2 == 0 {
			p.worker = rig.StartJavaWorker(t, java)
		} else {
			p.start()
		}
		p.worker.Eventually(t, "the new rows", func() error { return kafka.HasRecords(p.topic(), int64(len(want))) })
		p.worker.Stop(t)
		if at := p.stored()[""].Minor; at != int64(len(want)) {
			t.Fatalf("turn %d stored id %d, want %d", turn, at, len(want))
		}
	}
	var got []string
	for _, r := range p.records() {
		got = append(got, r.Key)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the topic has ids %v, want 1 to %d", got, len(want))
	}
}
