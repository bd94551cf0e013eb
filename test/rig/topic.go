package rig

import (
	"context"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"
)

// CreateTopic creates a topic and waits until it can be used.
func (k *Kafka) CreateTopic(t T, topic string, partitions int32) {
	t.Helper()
	_, err := k.Admin.CreateTopic(context.Background(), partitions, 1, nil, topic)
	Must(t, err)
	k.EndOffsets(t, topic)
}

// EndOffsets returns the next offset of each partition, once the topic exists.
func (k *Kafka) EndOffsets(t T, topic string) map[int32]int64 {
	t.Helper()
	var ends map[int32]int64
	k.Eventually(t, "the end offsets of "+topic, func() (err error) {
		ends, err = k.endOffsets(topic)
		return err
	})
	return ends
}

// HasRecords returns an error, for [Eventually], until the topic's end offsets
// add up to at least n.
func (k *Kafka) HasRecords(topic string, n int64) error {
	ends, err := k.endOffsets(topic)
	if err != nil {
		return err
	}
	var total int64
	for _, end := range ends {
		total += end
	}
	if total < n {
		return fmt.Errorf("topic %s has %d of %d records", topic, total, n)
	}
	return nil
}

func (k *Kafka) endOffsets(topic string) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	listed, err := k.Admin.ListEndOffsets(ctx, topic)
	if err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for partition, end := range listed[topic] {
		ends[partition] = end.Offset
	}
	return ends, listed.Error()
}

// Scan calls visit for each committed record that the topic holds now, each
// partition in order. It waits for open transactions to end.
func (k *Kafka) Scan(t T, topic string, visit func(*kgo.Record)) {
	t.Helper()
	ends := k.EndOffsets(t, topic)
	unread := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if end > 0 {
			unread[partition] = kgo.NewOffset().AtStart()
		}
	}
	// A partition may end in a transaction marker, so those must be seen too.
	client := k.Client(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: maps.Clone(unread)}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	defer client.Close()
	for len(unread) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		fetches := client.PollFetches(ctx)
		cancel()
		if err := fetches.Err(); err != nil {
			t.Fatalf("reading %s: %v", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Partition] && !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset >= ends[r.Partition]-1 {
				delete(unread, r.Partition)
			}
		}
	}
}

// Records returns what [Kafka.Scan] visits.
func (k *Kafka) Records(t T, topic string) []*kgo.Record {
	t.Helper()
	var records []*kgo.Record
	k.Scan(t, topic, func(r *kgo.Record) { records = append(records, r) })
	return records
}
