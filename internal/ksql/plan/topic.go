package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/plugin"
)

// planTopic checks an existing topic against what was asked, or plans a new one that is otherwise like model.
func (p *Planner) planTopic(ctx context.Context, asked, model Topic, effect *Effect) error {
	actual, exists, err := p.Topics.Describe(ctx, asked.Name)
	switch {
	case err != nil:
		return err
	case actual.ReadOnly && (effect.Source.Derived || !exists):
		return readOnlyTopic(asked.Name)
	case exists:
		return compareTopics(asked, actual, effect)
	case asked.Partitions == 0 && model.Partitions == 0:
		return p.missingTopic(ctx, asked.Name, "To create it, add PARTITIONS=1 or more to the WITH clause")
	}
	effect.CreateTopic = &Topic{
		Name: asked.Name, Partitions: cmp.Or(asked.Partitions, model.Partitions), Replicas: cmp.Or(asked.Replicas, model.Replicas),
		RetentionMillis: cmp.Or(asked.RetentionMillis, model.RetentionMillis),
	}
	return nil
}

func compareTopics(asked, actual Topic, effect *Effect) error {
	differs := func(property string, asked, actual any) error {
		return reason.Errorf(reason.TopicMismatch, "the topic %q already exists with %s=%d, not %d: remove the property, or change the topic",
			effect.Source.Topic, property, actual, asked)
	}
	switch {
	case asked.Partitions != 0 && asked.Partitions != actual.Partitions:
		return differs("PARTITIONS", asked.Partitions, actual.Partitions)
	case asked.RetentionMillis != 0 && actual.RetentionMillis != 0 && asked.RetentionMillis != actual.RetentionMillis:
		return differs("RETENTION_MS", asked.RetentionMillis, actual.RetentionMillis)
	case actual.Replicas != 0 && asked.Replicas > actual.Replicas:
		// Only a warning, since the embedded broker makes every topic with one replica, whatever is asked.
		effect.Warnings = append(effect.Warnings, differs("REPLICAS", asked.Replicas, actual.Replicas).Error())
	}
	return nil
}

func (p *Planner) missingTopic(ctx context.Context, name, remedy string) error {
	known, err := p.Topics.Names(ctx)
	if err != nil {
		return err
	}
	if near := plugin.Nearest(name, slices.Sorted(slices.Values(known))); near != "" {
		remedy = fmt.Sprintf("Did you mean %q? %s", near, remedy)
	}
	return reason.Errorf(reason.UnknownTopic, "there is no topic %q. %s", name, remedy)
}

// topicOf describes the topic of a source, which someone may have deleted.
func (p *Planner) topicOf(ctx context.Context, s *Source) (Topic, error) {
	topic, exists, err := p.Topics.Describe(ctx, s.Topic)
	if err == nil && !exists {
		err = p.missingTopic(ctx, s.Topic, "The stream "+syntax.Quote(s.Name)+" needs it: create the topic again, or drop the stream")
	}
	return topic, err
}

// writable finds a stream that records can be added to.
func (p *Planner) writable(ctx context.Context, name string) (*Source, error) {
	s, err := p.Catalog.Source(name)
	if err != nil {
		return nil, err
	}
	if s.ReadOnly {
		return nil, reason.Errorf(reason.ReadOnly, "%s is a SOURCE stream, which is read-only: nothing can be inserted into it", syntax.Quote(name))
	}
	topic, err := p.topicOf(ctx, s)
	if err == nil && topic.ReadOnly {
		err = readOnlyTopic(s.Topic)
	}
	return s, err
}

func readOnlyTopic(name string) error {
	return reason.Errorf(reason.ReadOnly, "the topic %q belongs to the server, and is read-only", name)
}
