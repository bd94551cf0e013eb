package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// Survey is a cluster as its topics and its group show it.
type Survey struct {
	// Faults keep a worker from starting on these topics.
	Faults plugin.Faults
	// New says that none of the topics exists, and that a worker would create them.
	New bool
	// Members are the workers in the group now, and Java says whose they are.
	Members int
	Java    bool

	Connectors map[string]store.SharedConnector

	inspector Inspector
	offsets   *store.OffsetTopic
}

// Reach returns nil if the worker's Kafka answers and takes its login.
func (i Inspector) Reach(ctx context.Context) error {
	_, err := i.worker.ClusterID(ctx)
	return err
}

// Survey reads the topics of the cluster that the worker's config names. The caller closes it.
func (i Inspector) Survey(ctx context.Context) (*Survey, error) {
	w := i.worker
	client, err := pipeline.Connect(ctx, w.Spec.Admin, w.Log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	s := &Survey{inspector: i}
	if err := pipeline.Ask(ctx, client, func(ctx context.Context) error { return s.lookAround(ctx, client) }); err != nil || s.New || len(s.Faults) > 0 {
		return s, err
	}
	configs, err := store.OpenConfigTopic(w.Spec.Admin, w.Log, w.Spec.Cluster.Configs.Name)
	if err != nil {
		return nil, err
	}
	defer configs.Close()
	if err := configs.CatchUp(ctx); err != nil {
		return nil, err
	}
	s.Connectors, _ = configs.All()
	s.offsets, err = store.OpenOffsetTopic(w.Spec.Admin, w.Log, w.Spec.Cluster.Offsets.Name)
	return s, err
}

func (s *Survey) lookAround(ctx context.Context, client *kafka.Client) error {
	w, admin := s.inspector.worker, kadm.NewClient(client.Client)
	cluster := w.Spec.Cluster
	topics := []store.Topic{cluster.Configs, cluster.Offsets, cluster.Statuses}
	absent := 0
	for _, topic := range topics {
		if exists, err := topicExists(ctx, client, topic.Name); err != nil {
			return err
		} else if !exists {
			absent++
		}
		// A worker would create a missing topic. Beside two that exist, it is more likely a slip, and every source would start anew.
		if err := topic.Ensure(ctx, client, w.Log, false); plugin.ClassOf(err, plugin.ClassOutage) == plugin.ClassFatal {
			s.Faults.Add(topic.Option, "%v", err)
		} else if err != nil {
			return err
		}
	}
	if s.New = absent == len(topics) && cluster.CreateTopics; s.New {
		s.Faults = nil
		return nil // asking a new broker for a group would have it create its topic of consumer offsets
	}
	described, err := admin.DescribeGroups(ctx, cluster.Group)
	group := described[cluster.Group]
	if err = cmp.Or(err, group.Err); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("group %s: %w", cluster.Group, err)
	}
	s.Members, s.Java = len(group.Members), group.Protocol != "" && !strings.HasPrefix(group.Protocol, "millrace")
	return nil
}

// topicExists asks by itself, since the admin client's way would have the broker create the topic for a producer.
func topicExists(ctx context.Context, client *kafka.Client, name string) (bool, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	response, err := request.RequestWith(ctx, client)
	if err == nil && len(response.Topics) == 1 {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, fmt.Errorf("topic %s: %w", name, err)
	}
	return err == nil, nil
}

// Positions is a [StoredPositions].
func (s *Survey) Positions(ctx context.Context, c *spec.Connector) (plugin.Positions, error) {
	switch {
	case s.offsets == nil:
		return nil, nil
	case c.OffsetTopic == "" || c.OffsetTopic == s.offsets.Topic:
		return s.offsets.Load(ctx, c.Name)
	}
	log := s.inspector.worker.Log
	client, err := pipeline.Connect(ctx, c.Clients.Producer, log)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var exists bool
	if err := pipeline.Ask(ctx, client, func(ctx context.Context) (err error) {
		exists, err = topicExists(ctx, client, c.OffsetTopic)
		return err
	}); err != nil {
		return nil, err
	}
	if !exists {
		return s.offsets.Load(ctx, c.Name)
	}
	own, err := store.OpenOffsetTopic(c.Clients.Producer, log, c.OffsetTopic)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	return store.LayeredOffsets{Own: own, Shared: s.offsets}.Load(ctx, c.Name)
}

// Close stops following the topics.
func (s *Survey) Close() {
	if s.offsets != nil {
		s.offsets.Close()
	}
}
