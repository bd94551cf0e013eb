package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// leastRetention is what Debezium, too, takes as "for ever".
const leastRetention = 5 * 365 * 24 * time.Hour

// ownTopic is the plugin.Topic of the worker.
type ownTopic struct {
	spec.OwnTopic
	// task is a copy that has the topic's clients in place of the connector's.
	task *Task
	// asker has the consumer's settings, and consumes nothing.
	asker *kafka.Client

	mu       sync.Mutex
	producer *producer
}

func (e *emitter) OpenTopic(ctx context.Context, name string) (plugin.Topic, error) {
	own, listed := e.task.Connector.OwnTopics[name]
	if !listed {
		return nil, fmt.Errorf("topic %s is not among the source's own topics", name)
	}
	if err := spec.CheckTopic(name); err != nil {
		return nil, err
	}
	task, connector := *e.task, *e.task.Connector
	task.Connector, connector.Clients = &connector, own.Clients
	t := &ownTopic{OwnTopic: own, task: &task}
	var err error
	if t.asker, err = task.connect(ctx, own.Clients.Consumer, "topic"); err != nil {
		return nil, t.named(err)
	}
	if own.Permanent {
		if err := t.makePermanent(ctx); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t, nil
}

func (t *ownTopic) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("topic %s: %w", t.Name, err)
}

func (t *ownTopic) Close() {
	t.asker.Close()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.producer != nil {
		t.producer.close()
	}
}

// open returns a producer, and creates the topic if it is missing.
func (t *ownTopic) open(ctx context.Context) (p *producer, known *topic, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.producer == nil {
		if p, err = t.task.openProducer(ctx, "topic"); err != nil {
			return nil, nil, t.named(err)
		}
		t.producer = p
	}
	settings := &spec.NewTopic{Partitions: 1, ReplicationFactor: -1}
	if t.Permanent {
		settings.Configs = map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
	}
	known, err = t.producer.topic(ctx, t.Name, settings)
	return t.producer, known, err
}

func (t *ownTopic) makePermanent(ctx context.Context) error {
	p, _, err := t.open(ctx)
	if err != nil {
		return err
	}
	var described kadm.ResourceConfigs
	err = Ask(ctx, p.Client, func(ctx context.Context) (err error) {
		if described, err = kadm.NewClient(p.Client.Client).DescribeTopicConfigs(ctx, t.Name); err == nil && len(described) == 1 {
			err = described[0].Err
		}
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.task.Log.Warn("cannot check that topic " + t.Name + " keeps its records for ever: grant DescribeConfigs on it")
			return nil
		}
		return err
	})
	for _, resource := range described {
		for _, c := range resource.Configs {
			if dropsRecords(c.Key, c.MaybeValue()) {
				return fmt.Errorf("topic %s must keep its records for ever, and has %s=%s: run kafka-configs.sh --alter --topic %[1]s --add-config cleanup.policy=delete,retention.ms=-1,retention.bytes=-1",
					t.Name, c.Key, c.MaybeValue())
			}
		}
	}
	return t.named(err)
}

func dropsRecords(key, value string) bool {
	limit, err := strconv.ParseInt(value, 10, 64)
	limited := err == nil && limit >= 0
	return key == "cleanup.policy" && value != "delete" && value != "" ||
		key == "retention.ms" && limited && limit < leastRetention.Milliseconds() ||
		key == "retention.bytes" && limited
}

func (t *ownTopic) Append(ctx context.Context, values ...[]byte) error {
	p, known, err := t.open(ctx)
	if err != nil {
		return err
	}
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: t.Name, Value: value}
		limits := *known
		if limits.limitedBy == maxRequestSizeKey {
			limits.limitedBy = t.Producer.Prefix + "max.request.size"
		}
		if err := limits.check(records[i]); err != nil {
			return err
		}
	}
	return t.named(Ask(ctx, p.Client, func(ctx context.Context) error { return p.produceAll(ctx, records) }))
}

// bounds returns the offsets of the first record and after the last. A missing topic is empty.
func (t *ownTopic) bounds(ctx context.Context) (start, end int64, err error) {
	admin := kadm.NewClient(t.asker.Client)
	offsetOf := func(listed kadm.ListedOffsets, err error) (int64, error) {
		if err == nil {
			err = listed.Error()
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) && !t.Permanent {
			return 0, nil
		}
		found, _ := listed.Lookup(t.Name, 0)
		return found.Offset, err
	}
	err = Ask(ctx, t.asker, func(ctx context.Context) (err error) {
		if start, err = offsetOf(admin.ListStartOffsets(ctx, t.Name)); err == nil {
			end, err = offsetOf(admin.ListEndOffsets(ctx, t.Name))
		}
		return err
	})
	return start, end, t.named(err)
}

func (t *ownTopic) Replay(ctx context.Context, each func(plugin.Message) error) error {
	start, end, err := t.bounds(ctx)
	if err != nil || start >= end {
		return err
	}
	return t.read(ctx, start, end, each)
}

func (t *ownTopic) Follow(ctx context.Context, each func(plugin.Message) error) error {
	from, end, err := t.bounds(ctx)
	if err != nil {
		return err
	}
	if t.Group != "" {
		err = Ask(ctx, t.asker, func(ctx context.Context) error {
			committed, err := kadm.NewClient(t.asker.Client).FetchOffsets(ctx, t.Group)
			if found, ok := committed.Lookup(t.Name, 0); ok && found.Err == nil && found.At <= end {
				from = max(from, found.At)
			}
			if errors.Is(err, kerr.GroupIDNotFound) {
				return nil
			}
			return err
		})
		if err != nil {
			return t.named(err)
		}
	}
	return t.read(ctx, from, -1, each)
}

// read gives the records from an offset up to end, or with -1 for ever.
func (t *ownTopic) read(ctx context.Context, from, end int64, each func(plugin.Message) error) error {
	// Control records are kept, since the last offset may be one.
	consumer, err := t.task.connect(ctx, t.Clients.Consumer, "topic", kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Name: {0: kgo.NewOffset().At(from)}}))
	if err != nil {
		return t.named(err)
	}
	defer consumer.Close()
	for {
		var fetches kgo.Fetches
		poll := func(ctx context.Context) error {
			fetches = consumer.PollFetches(ctx)
			return fetches.Err()
		}
		if end >= 0 {
			err = Ask(ctx, consumer, poll)
		} else if err = poll(ctx); errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = nil
		} else if ctx.Err() == nil {
			err = consumer.Explain(err)
		}
		if err != nil {
			return t.named(err)
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				if err := each(plugin.Message{Offset: r.Offset, Key: r.Key, Value: r.Value}); err != nil {
					return err
				}
			}
			if end >= 0 && r.Offset+1 >= end {
				return nil
			}
		}
	}
}

func (t *ownTopic) Commit(ctx context.Context, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(t.Name, 0, offset+1, -1)
	return t.named(Ask(ctx, t.asker, func(ctx context.Context) error {
		return kadm.NewClient(t.asker.Client).CommitAllOffsets(ctx, t.Group, offsets)
	}))
}
