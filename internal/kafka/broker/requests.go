package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

// before runs prepare on each request of its type, and leaves the answer to kfake.
func before[R kmsg.Request](b *Broker, prepare func(R)) {
	var kind R
	b.cluster.ControlKey(kind.Key(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		prepare(request.(R))
		return nil, nil, false
	})
}

// createOnFirstUse stands in for kfake's own automatic creation, which does not
// record the topic on disk: after a crash it would be gone, with its records.
func (b *Broker) createOnFirstUse(request *kmsg.MetadataRequest) {
	if !request.AllowAutoTopicCreation {
		return
	}
	for _, topic := range request.Topics {
		if topic.Topic == nil || !b.admitName(*topic.Topic, kmsg.Metadata) {
			continue
		}
		if err := b.cluster.CreateTopic(*topic.Topic, 1, nil); errors.Is(err, kerr.InvalidTopicException) {
			b.refuseName(*topic.Topic, kmsg.Metadata) // it differs from another only in dots and underscores
		}
	}
}

// prepareTopics lets configs written for a real cluster create their topics.
func (b *Broker) prepareTopics(request *kmsg.CreateTopicsRequest) {
	for i := range request.Topics {
		if topic := &request.Topics[i]; b.admitName(topic.Topic, kmsg.CreateTopics) && topic.ReplicationFactor > 1 {
			b.log.Info("The embedded broker is one node, so the topic gets one replica", "topic", topic.Topic, "requested", topic.ReplicationFactor)
			topic.ReplicationFactor = 1
		}
	}
}

// admitName refuses what Kafka would, so that a bad name shows in development. kfake takes any.
func (b *Broker) admitName(topic string, key kmsg.Key) bool {
	valid := kafka.ValidTopicName(topic)
	if !valid && topic != "" { // a fault without a topic would hit every topic
		b.refuseName(topic, key)
	}
	return valid
}

func (b *Broker) refuseName(topic string, key kmsg.Key) {
	b.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: topic, Err: kerr.InvalidTopicException})
}

// forgetOffsets deletes an empty group's offsets ahead of the group. kfake records
// only the former on disk, so a crash would bring a deleted group's offsets back.
func (b *Broker) forgetOffsets(request *kmsg.DeleteGroupsRequest) {
	for _, group := range request.Groups {
		info := b.cluster.GroupInfo(group)
		if info == nil || len(info.Members) > 0 {
			continue
		}
		var partitions kadm.TopicsSet
		for topic, commits := range info.Commits {
			for partition := range commits {
				partitions.Add(topic, partition)
			}
		}
		b.cluster.SleepControl(func() {
			if err := b.deleteOffsets(group, partitions); err != nil {
				b.log.Warn("The embedded broker could not record a group's deletion", "group", group, "error", err)
			}
		})
	}
}

func (b *Broker) deleteOffsets(group string, partitions kadm.TopicsSet) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.addr))
	if err != nil {
		return err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, err = admin.DeleteOffsets(ctx, group, partitions)
	return err
}
