package pipeline

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/plugin"
)

// How the client marks a partition that starts at one of the ends of its log.
const (
	atEnd   = -1
	atStart = -2
)

// fetched notes which commits a running sink made. The client signs those with its
// member id, where the REST API and Kafka's tools leave the metadata empty.
func (m *member) fetched(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	m.own = map[plugin.TopicPartition]bool{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			m.own[plugin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = p.Offset >= 0 && p.Metadata != nil && *p.Metadata != ""
		}
	}
	return nil
}

// resume tells a sink that keeps offsets which of them still hold.
func (m *member) resume(assigned map[string]map[int32]kgo.Offset) error {
	if m.keeper == nil {
		return nil
	}
	var starts []plugin.Start
	for topic, partitions := range assigned {
		described, err := describeTopic(m.running, m.client, topic, time.Nanosecond)
		if err != nil {
			return err
		}
		start := plugin.Start{Group: m.group}
		if described.TopicID != [16]byte{} {
			start.TopicID = base64.RawURLEncoding.EncodeToString(described.TopicID[:]) // as Kafka's tools show it
		}
		for partition := range partitions {
			start.TopicPartition = plugin.TopicPartition{Topic: topic, Partition: partition}
			start.Reset = !m.own[start.TopicPartition]
			starts = append(starts, start)
		}
	}
	return m.queue.after(m.running, func() error { return m.keeper.Resume(m.running, starts) })
}

// pin commits where partitions start, if a crash before the first commit must not find them
// as they are. With auto.offset.reset=latest it would pick a later end, and skip what
// came between. A sink that keeps offsets would be told of a reset for the second time.
func (m *member) pin(ctx context.Context, starts map[string]map[int32]kgo.Offset) error {
	pinned := map[string]map[int32]kgo.EpochOffset{}
	for topic, partitions := range starts {
		bounds := map[int64]kadm.ListedOffsets{}
		for partition, start := range partitions {
			at := start.EpochOffset().Offset
			reset := m.keeper != nil && !m.own[plugin.TopicPartition{Topic: topic, Partition: partition}]
			if at != atEnd && (!reset || at < atStart) {
				continue
			}
			if at < 0 {
				if err := m.listBound(ctx, bounds, topic, at); err != nil {
					return err
				}
				bound, listed := bounds[at].Lookup(topic, partition)
				if !listed {
					return fmt.Errorf("topic %s, partition %d: %w", topic, partition, kerr.UnknownTopicOrPartition)
				}
				at = bound.Offset
				partitions[partition] = start.At(at).WithEpoch(-1)
			}
			if pinned[topic] == nil {
				pinned[topic] = map[int32]kgo.EpochOffset{}
			}
			pinned[topic][partition] = kgo.EpochOffset{Epoch: -1, Offset: at}
		}
	}
	var err error
	if len(pinned) > 0 {
		m.client.CommitOffsetsSync(ctx, pinned, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failed error) {
			err = commitError(response, failed)
		})
	}
	return err
}

// listBound adds the offsets at one end of a topic's partitions, unless bounds has them.
func (m *member) listBound(ctx context.Context, bounds map[int64]kadm.ListedOffsets, topic string, end int64) (err error) {
	switch admin := kadm.NewClient(m.client.Client); {
	case bounds[end] != nil:
	case end == atEnd:
		bounds[end], err = admin.ListCommittedOffsets(ctx, topic)
	default:
		bounds[end], err = admin.ListStartOffsets(ctx, topic)
	}
	return cmp.Or(err, bounds[end].Error())
}
