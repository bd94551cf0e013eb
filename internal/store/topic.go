package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// Topic is one of a cluster's topics, and how to create it.
type Topic struct {
	// Option is the one that names it.
	Option, Name string
	// -1 is the broker's default.
	Partitions, ReplicationFactor int
	Configs                       map[string]string
	// Ordered topics must have one partition.
	Ordered bool
}

// Ensure checks that the topic keeps its records as it must. If it is missing, it is created or refused.
func (t Topic) Ensure(ctx context.Context, client *kafka.Client, log *slog.Logger, create bool) error {
	admin := kadm.NewClient(client.Client)
	partitions, err := t.partitions(ctx, client)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition) && !create:
		return plugin.Fatal(fmt.Errorf("topic %s does not exist: correct %s, or create it with cleanup.policy=compact", t.Name, t.Option))
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return t.create(ctx, admin)
	case err != nil:
		return fmt.Errorf("topic %s: %w", t.Name, err)
	case t.Ordered && partitions != 1:
		return plugin.Fatal(fmt.Errorf("topic %s has %d partitions, and must have one to keep changes in order: name another in %s", t.Name, partitions, t.Option))
	}
	described, err := admin.DescribeTopicConfigs(ctx, t.Name)
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, c := range resource.Configs {
			if c.Key == "cleanup.policy" && c.MaybeValue() != "compact" {
				return plugin.Fatal(fmt.Errorf("topic %s has cleanup.policy=%s, so it would forget what the cluster stores there: "+
					"run kafka-configs.sh --alter --topic %[1]s --add-config cleanup.policy=compact", t.Name, c.MaybeValue()))
			}
		}
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed) {
		log.Warn("cannot check that topic " + t.Name + " is compacted: grant DescribeConfigs on it")
		return nil
	}
	return err
}

// partitions asks by hand, since the metadata requests of a producer have the broker create a topic, uncompacted.
func (t Topic) partitions(ctx context.Context, client *kafka.Client) (n int, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.Name}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	for _, found := range response.Topics {
		n, err = len(found.Partitions), kerr.ErrorForCode(found.ErrorCode)
	}
	return n, err
}

func (t Topic) create(ctx context.Context, admin *kadm.Client) error {
	configs := map[string]*string{"cleanup.policy": new("compact")}
	for key, value := range t.Configs {
		configs[key] = &value
	}
	created, err := admin.CreateTopic(ctx, int32(t.Partitions), int16(t.ReplicationFactor), configs, t.Name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return plugin.Outage(fmt.Errorf("topic %s is being created by another worker", t.Name))
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return plugin.Fatal(fmt.Errorf("topic %s cannot have %d replicas (%s): lower the replication.factor beside %s", t.Name, t.ReplicationFactor, created.ErrMessage, t.Option))
	case err != nil:
		return fmt.Errorf("creating topic %s: %w", t.Name, err)
	default:
		return nil
	}
}

// follow passes over a record that apply cannot read, and says so. Its key may hold a secret, so only its place is shown.
func follow(settings *kafka.Settings, log *slog.Logger, topic string, apply func(*kgo.Record) error) (*kafka.Log, error) {
	return kafka.FollowLog(settings, log, topic, func(r *kgo.Record) {
		if err := apply(r); err != nil {
			log.Error("passing over a record that cannot be read", "topic", topic, "partition", r.Partition, "offset", r.Offset, "reason", err)
		}
	})
}

// newRecord writes a nil value as a tombstone.
func newRecord[V any](key string, value *V) *kgo.Record {
	r := &kgo.Record{Key: []byte(key)}
	if value != nil {
		r.Value, _ = json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the values are plain structs
	}
	return r
}

// readValue leaves a tombstone's value nil.
func readValue[V any](r *kgo.Record) (value *V, err error) {
	if r.Value != nil && json.Unmarshal(r.Value, &value) != nil {
		return nil, errors.New("its value is not the JSON that its key calls for") // the parser's message could quote a password
	}
	return value, nil
}
