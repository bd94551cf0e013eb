package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// span is the offsets of a partition from one up to, but without, another.
type span struct{ from, to int64 }

type spans map[plugin.TopicPartition]span

// errEnough, from a callback, ends a reading early and well.
var errEnough = errors.New("enough was read")

// spansOf returns what the topics hold now, short of open transactions. Topics that do not exist are left out, and not created.
func spansOf(ctx context.Context, client *kafka.Client, topics ...string) (spans, error) {
	held := spans{}
	err := Ask(ctx, client, func(ctx context.Context) error {
		admin := kadm.NewClient(client.Client)
		all, err := admin.ListTopics(ctx)
		var existing []string
		for _, topic := range topics {
			if all.Has(topic) {
				existing = append(existing, topic)
			}
		}
		if err != nil || len(existing) == 0 {
			return err
		}
		starts, startErr := admin.ListStartOffsets(ctx, existing...)
		ends, endErr := admin.ListCommittedOffsets(ctx, existing...)
		ends.Each(func(end kadm.ListedOffset) {
			start, _ := starts.Lookup(end.Topic, end.Partition)
			held[plugin.TopicPartition{Topic: end.Topic, Partition: end.Partition}] = span{start.Offset, end.Offset}
		})
		return cmp.Or(startErr, endErr, starts.Error(), ends.Error())
	})
	return held, err
}

// scan gives the records in the spans, in order within each partition. It joins no group.
func (t *Task) scan(ctx context.Context, wanted spans, each func(*kgo.Record) error) error {
	left, starts := spans{}, map[string]map[int32]kgo.Offset{}
	for tp, s := range wanted {
		if s.from >= s.to {
			continue
		}
		if left[tp] = s; starts[tp.Topic] == nil {
			starts[tp.Topic] = map[int32]kgo.Offset{}
		}
		starts[tp.Topic][tp.Partition] = kgo.NewOffset().At(s.from)
	}
	if len(left) == 0 {
		return nil
	}
	// A span's last offset may be a transaction's marker, and its first may expire meanwhile.
	client, err := t.connect(ctx, t.Connector.Clients.Consumer, "reader",
		kgo.ConsumePartitions(starts), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	for len(left) > 0 {
		var fetches kgo.Fetches
		err := Ask(ctx, client, func(ctx context.Context) error {
			fetches = client.PollFetches(ctx)
			return fetches.Err()
		})
		if err != nil {
			return fmt.Errorf("reading from Kafka: %w", err)
		}
		for r := range fetches.RecordsAll() {
			tp := plugin.TopicPartition{Topic: r.Topic, Partition: r.Partition}
			s, open := left[tp]
			if open && r.Offset+1 >= s.to {
				delete(left, tp)
				client.PauseFetchPartitions(map[string][]int32{tp.Topic: {tp.Partition}})
			}
			if r.Offset >= s.to || r.Attrs.IsControl() {
				continue
			}
			if err := each(r); err != nil {
				return unlessEnough(err)
			}
		}
	}
	return nil
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
