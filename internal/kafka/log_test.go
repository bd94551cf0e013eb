package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func followLog(t *testing.T, role Role, config props, apply func(*kgo.Record)) *Log {
	s, faults, _ := Parse(role, Layer{Props: config})
	must(t, faults.Err())
	l, err := FollowLog(s, slog.New(slog.DiscardHandler), "t", apply)
	must(t, err)
	t.Cleanup(l.Close)
	return l
}

// keepBusy writes to partition 1 until the test ends.
func keepBusy(t *testing.T, config props) {
	client := newClient(t, Producer, config)
	var writing sync.WaitGroup
	t.Cleanup(writing.Wait)
	writing.Go(func() {
		for t.Context().Err() == nil {
			client.Produce(t.Context(), &kgo.Record{Topic: "t", Partition: 1}, nil)
			time.Sleep(20 * time.Millisecond)
		}
	})
}

func TestLogKeepsAKeyInOnePartition(t *testing.T) {
	t.Parallel()
	_, config := fake(t, 7)
	var applied atomic.Int32
	l := followLog(t, Producer, with(config, props{"partitioner.class": "org.apache.kafka.clients.producer.RoundRobinPartitioner", "acks": "0"}),
		func(*kgo.Record) { applied.Add(1) })
	var records []*kgo.Record
	for i := range 40 {
		records = append(records, &kgo.Record{Key: fmt.Append(nil, i%5), Partition: AnyPartition})
	}
	must(t, l.Append(patient(t), records...))
	if must(t, l.CatchUp(patient(t))); applied.Load() != 40 {
		t.Errorf("%d records are applied", applied.Load())
	}
	for i, r := range records {
		if want := records[i%5].Partition; r.Partition != want {
			t.Errorf("key %s is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
}

func TestLogSkipsDeletedRecordsWhileOtherPartitionsAreBusy(t *testing.T) {
	t.Parallel()
	_, config := fake(t, 2)
	client := newClient(t, Producer, config)
	must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "t"}, &kgo.Record{Topic: "t"}).FirstErr())
	var upTo kadm.Offsets
	upTo.AddOffset("t", 0, 2, -1)
	deleted, err := kadm.NewClient(client.Client).DeleteRecords(patient(t), upTo)
	must(t, errors.Join(err, deleted.Error()))
	keepBusy(t, config)
	must(t, followLog(t, Admin, config, func(*kgo.Record) {}).CatchUp(patient(t)))
}

// Kafka's cleaner keeps a partition's last batch even when it has removed all its records.
func TestLogSkipsAnEmptiedBatch(t *testing.T) {
	t.Parallel()
	cluster, config := fake(t, 1)
	batch := (&kmsg.RecordBatch{Length: 49, Magic: 2, LastOffsetDelta: 4, ProducerID: -1}).AppendTo(nil)
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], crc32.MakeTable(crc32.Castagnoli)))
	cluster.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		request := r.(*kmsg.FetchRequest)
		if request.MaxWaitMillis > 0 { // the consumer's own
			return nil, nil, false
		}
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.HighWatermark, partition.LastStableOffset, partition.RecordBatches = 5, 5, batch
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "t", TopicID: request.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return response, nil, true
	})
	must(t, followLog(t, Admin, config, func(*kgo.Record) {}).Reach(patient(t), 0, 5))
}

func TestLogWaitsForAnOpenTransaction(t *testing.T) {
	t.Parallel()
	_, config := fake(t, 1)
	client := newClient(t, Producer, config, kgo.TransactionalID("x"))
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: "t"}).FirstErr())
	l := followLog(t, Admin, config, func(*kgo.Record) { t.Error("a record that was never committed is applied") })
	l.patience = holeProbeEvery / 2
	for ctx := patient(t); ; { // a busy machine may miss a probe
		if err := l.CatchUp(ctx); err == nil || ctx.Err() != nil {
			t.Fatalf("the wait ended with %v", err)
		} else if strings.Contains(err.Error(), "a transaction is open") {
			break
		}
	}
	must(t, client.EndTransaction(patient(t), kgo.TryAbort))
	l.patience = logPatience
	must(t, l.CatchUp(patient(t)))
}

func TestLogGivesUpOnAStuckPartition(t *testing.T) {
	t.Parallel()
	_, config := fake(t, 2)
	keepBusy(t, config)
	l := followLog(t, Admin, config, func(*kgo.Record) {})
	l.patience = 200 * time.Millisecond
	if err := l.Reach(patient(t), 0, 1); err == nil || !strings.Contains(err.Error(), "only up to offset 0 of 1") {
		t.Errorf("the wait ended with %v", err)
	}
	l.Close()
	if err := l.Reach(patient(t), 0, 1); !errors.Is(err, kgo.ErrClientClosed) {
		t.Errorf("a wait on a closed log ended with %v", err)
	}
}
