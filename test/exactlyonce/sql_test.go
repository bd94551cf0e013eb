//go:build integration

package exactlyonce_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestAQuerySurvivesKillsAndRebalances(t *testing.T) {
	t.Parallel()
	kafka, url := servers.Kafka(t), "http://"+rig.FreeAddr(t)
	kafka.CreateTopic(t, "readings", 4)
	out, log := read(t, kafka, "kept", 4), read(t, kafka, "sql-log", 1)
	config := func(listener string) rig.WorkerConfig {
		return rig.WorkerConfig{Worker: kafka.WorkerProps(t).With(rig.Props{
			"ksql.service.id": "once", "millrace.sql.listeners": listener, "ksql.logging.processing.topic.name": "sql-log",
			"ksql.streams.consumer.session.timeout.ms": "3000", "ksql.streams.consumer.heartbeat.interval.ms": "200",
		})}
	}
	firstConfig := config(url)
	first := rig.StartMillraceWorker(t, firstConfig)
	first.WaitReady(t)
	rig.Output(t, rig.Millrace(t, "sql", url, "-e", `
		SET 'processing.guarantee' = 'exactly_once_v2'; SET 'auto.offset.reset' = 'earliest';
		CREATE STREAM readings (id STRING KEY, mark STRING, keep BOOLEAN) WITH (KAFKA_TOPIC = 'readings', VALUE_FORMAT = 'JSON');
		CREATE STREAM kept WITH (KAFKA_TOPIC = 'kept') AS SELECT id, mark FROM readings WHERE keep;`), nil)

	var history check.History
	var unreadable atomic.Int64
	producer, version := kafka.Client(t, kgo.DefaultProduceTopic("readings"), kgo.ProducerLinger(0)), 0
	send := func(keep bool) error {
		var records []*kgo.Record
		for key := range 20 {
			version++
			records = append(records, kgo.KeyStringRecord(fmt.Sprint(key), fmt.Sprintf(`{"mark":%q,"keep":%t}`, mark(key, version), keep)))
			if keep {
				history.Commit(change(key, version))
			}
		}
		if keep {
			records = append(records, kgo.KeyStringRecord(fmt.Sprint(unreadable.Add(1)), "{"))
		}
		return producer.ProduceSync(context.Background(), records...).FirstErr()
	}
	stop := repeat(t, 10*time.Millisecond, func() error { return send(true) })
	catchUp := func() { out.await(t, history.Len()+200) }

	for range 2 {
		catchUp()
		first.Kill()
		first = rig.StartMillraceWorker(t, firstConfig)
	}
	second := rig.StartMillraceWorker(t, config("http://"+rig.FreeAddr(t)))
	var group string
	second.Eventually(t, "two members", func() error {
		groups, err := kafka.Admin.DescribeGroups(t.Context())
		for name, g := range groups {
			if g.State == "Stable" && len(g.Members) == 2 && len(g.AssignedPartitions()["readings"]) == 4 {
				group = name
				return nil
			}
		}
		return fmt.Errorf("the query has none yet (%w)", err)
	})
	catchUp()
	first.Kill()
	catchUp()
	stop()

	// Records of which nothing comes move the offsets too.
	out.await(t, history.Len())
	rig.Must(t, send(false))
	second.Eventually(t, "the offsets", func() error {
		committed, err := kafka.Admin.FetchOffsets(t.Context(), group)
		for partition, end := range kafka.EndOffsets(t, "readings") {
			if at, _ := committed.Lookup("readings", partition); at.At != end {
				return fmt.Errorf("partition %d is at %d of %d (%w)", partition, at.At, end, err)
			}
		}
		return nil
	})
	out.expect(t, &history)
	if got := len(kafka.Records(t, log.topic)); got != int(unreadable.Load()) {
		t.Errorf("the processing log has %d entries for %d unreadable records", got, unreadable.Load())
	}
}
