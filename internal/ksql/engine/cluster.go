package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// topicPatience is how long the creation or deletion of a topic may take to show in a broker's metadata.
const topicPatience = 10 * time.Second

// cluster asks Kafka about topics and groups, for one goroutine. It connects when first used.
// A client remembers topics, even deleted ones, so each request has a cluster of its own.
type cluster struct {
	engine *Engine
	client *kafka.Client
}

func (c *cluster) close() {
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

func (c *cluster) ask(ctx context.Context, request func(context.Context, *kadm.Client) error) error {
	if c.client == nil {
		clients, redactor, err := c.engine.clients("")
		if err != nil {
			return err
		}
		if c.client, err = pipeline.Connect(ctx, clients.Admin, redactor.Logger(c.engine.log)); err != nil {
			return redactor.Error(err)
		}
	}
	return pipeline.Ask(ctx, c.client, func(ctx context.Context) error { return request(ctx, kadm.NewClient(c.client.Client)) })
}

// topicShape has the number of replicas of each partition. It is empty for a topic that does not exist.
type topicShape []int

func (s topicShape) replicas() int {
	if len(s) == 0 {
		return 0
	}
	return s[0]
}

// topics returns those of the named topics that exist, or without names all. It asks afresh, and creates none.
func (c *cluster) topics(ctx context.Context, names ...string) (map[string]topicShape, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	found := map[string]topicShape{}
	return found, c.ask(ctx, func(ctx context.Context, _ *kadm.Client) error {
		response, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			err := kerr.ErrorForCode(topic.ErrorCode)
			if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException) {
				continue
			} else if err != nil && names != nil {
				return fmt.Errorf("topic %s: %w", *topic.Topic, err)
			}
			for _, partition := range topic.Partitions {
				found[*topic.Topic] = append(found[*topic.Topic], len(partition.Replicas))
			}
		}
		return nil
	})
}

func (c *cluster) topic(ctx context.Context, name string) (topicShape, error) {
	found, err := c.topics(ctx, name)
	return found[name], err
}

// Names implements [plan.Topics].
func (c *cluster) Names(ctx context.Context) ([]string, error) {
	all, err := c.topics(ctx)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), c.engine.isInternal), err
}

// Describe implements [plan.Topics].
func (c *cluster) Describe(ctx context.Context, name string) (topic plan.Topic, exists bool, err error) {
	topic = plan.Topic{Name: name, ReadOnly: c.engine.isInternal(name)}
	if err := c.engine.checkReadable(name); err != nil {
		return topic, false, err
	}
	shape, err := c.topic(ctx, name)
	if err != nil || shape == nil {
		return topic, false, err
	}
	configs, err := c.configs(ctx, name)
	topic.Partitions, topic.Replicas = len(shape), shape.replicas()
	topic.RetentionMillis, _ = strconv.ParseInt(configs["retention.ms"], 10, 64) // zero is not known
	if kerr.IsRetriable(err) {                                                   // the topic is so new that this broker has yet to hear of it
		err = nil
	}
	return topic, true, err
}

// internalTopic matches the topics of Kafka, of a registry, of Connect, of ksqlDB and of every service's catalog.
var internalTopic = regexp.MustCompile(`^(__.*|_schemas|_confluent.*|connect-(configs|offsets|status(es)?)|` + ownPrefix + `.*)$`)

func (e *Engine) isInternal(topic string) bool {
	c := e.worker.Spec.Cluster
	return internalTopic.MatchString(topic) || c != nil && slices.Contains([]string{c.Configs.Name, c.Offsets.Name, c.Statuses.Name}, topic)
}

// checkReadable keeps SQL from showing what the worker's REST API masks.
func (e *Engine) checkReadable(topic string) error {
	if c := e.worker.Spec.Cluster; c != nil && (topic == c.Configs.Name || topic == c.Offsets.Name) {
		return fmt.Errorf("topic '%s' is the worker's own, and may hold connectors' secrets: use DESCRIBE CONNECTOR or the Connect REST API", topic)
	}
	return nil
}

// createTopic returns once the topic can be used. One that exists already is left as it is.
func (c *cluster) createTopic(ctx context.Context, name string, settings spec.NewTopic) error {
	configs := map[string]*string{}
	for key, value := range settings.Configs {
		configs[key] = &value
	}
	var refusal error
	err := c.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		created, err := admin.CreateTopic(ctx, int32(settings.Partitions), int16(settings.ReplicationFactor), configs, name)
		if created.Err == nil || kerr.IsRetriable(err) {
			return err
		}
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			refusal = fmt.Errorf("topic '%s' cannot be created: %s", name, cmp.Or(created.ErrMessage, err.Error()))
		}
		return nil
	})
	if err = cmp.Or(err, refusal); err != nil {
		return err
	}
	return settle(ctx, func() (bool, error) {
		shape, err := c.topic(ctx, name)
		return shape != nil, err
	})
}

func (c *cluster) deleteTopic(ctx context.Context, name string) error {
	err := c.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, name)
		return err
	})
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	defer c.close()
	return settle(ctx, func() (bool, error) {
		shape, err := c.topic(ctx, name)
		return shape == nil, err
	})
}

// settle waits a while for a change to reach the brokers. What follows finds out if it has not.
func settle(ctx context.Context, arrived func() (bool, error)) error {
	_, err := poll(ctx, topicPatience, func() (bool, error) {
		done, err := arrived()
		if kerr.IsRetriable(err) {
			return false, nil
		}
		return done, err
	})
	return err
}

// poll tries until the condition holds, try fails, or patience runs out.
func poll(ctx context.Context, patience time.Duration, try func() (bool, error)) (held bool, err error) {
	for start := time.Now(); ; {
		if held, err := try(); held || err != nil || time.Since(start) >= patience {
			return held, err
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(min(5*time.Millisecond+time.Since(start)/4, time.Second)):
		}
	}
}

// offsets has an offset for each partition of a topic.
type offsets map[int32]int64

// extent returns where each partition starts, and where its committed records end.
func (c *cluster) extent(ctx context.Context, topic string) (starts, ends offsets, err error) {
	if starts, err = c.listOffsets(ctx, topic, (*kadm.Client).ListStartOffsets); err == nil {
		ends, err = c.listOffsets(ctx, topic, (*kadm.Client).ListCommittedOffsets)
	}
	return starts, ends, err
}

func (c *cluster) listOffsets(ctx context.Context, topic string, list func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)) (offsets, error) {
	var listed kadm.ListedOffsets
	var last error
	err := settle(ctx, func() (bool, error) { // a new partition has no leader at first
		last = c.ask(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
			listed, err = list(admin, ctx, topic)
			return cmp.Or(err, listed.Error())
		})
		return last == nil, last
	})
	if err = cmp.Or(err, last); err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	found := offsets{}
	for partition, at := range listed[topic] {
		found[partition] = at.Offset
	}
	return found, nil
}

// committed returns a group's positions in a topic.
func (c *cluster) committed(ctx context.Context, group, topic string) (offsets, error) {
	found := offsets{}
	return found, c.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		fetched, err := admin.FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for partition, at := range fetched[topic] {
			if at.At >= 0 {
				found[partition] = at.At
			}
		}
		return cmp.Or(err, fetched.Error())
	})
}

// configs returns a topic's settings, or none without the right to see them.
func (c *cluster) configs(ctx context.Context, topic string) (map[string]string, error) {
	found := map[string]string{}
	return found, c.ask(ctx, func(ctx context.Context, admin *kadm.Client) error {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return nil
		}
		for _, resource := range described {
			for _, config := range resource.Configs {
				found[config.Key] = config.MaybeValue()
			}
		}
		return err
	})
}

// require returns an error, with the nearest name, unless a topic exists. Writing to it could have a broker create it amiss.
func (c *cluster) require(ctx context.Context, topic string) error {
	shape, err := c.topic(ctx, topic)
	if err != nil || shape != nil {
		return err
	}
	names, err := c.Names(ctx)
	if nearest := plugin.Nearest(topic, names); nearest != "" {
		return fmt.Errorf("topic '%.300s' does not exist; did you mean '%s'?", topic, nearest)
	}
	return cmp.Or(err, fmt.Errorf("topic '%.300s' does not exist; SHOW TOPICS lists those that do", topic))
}
