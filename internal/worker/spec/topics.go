package spec

import (
	"fmt"
	"maps"
	"math"
	"regexp"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxTopicLength = 249
	maxReplicas    = math.MaxInt16
)

var illegalInTopic = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

// CheckTopic says why Kafka would refuse a topic name, if it would.
func CheckTopic(name string) error {
	if !kafka.ValidTopicName(name) {
		return fmt.Errorf("%.300q cannot be a topic's name: Kafka takes %s", name, kafka.TopicNameRule)
	}
	return nil
}

// topicFor makes a legal topic name of a connector's name.
func topicFor(connector, suffix string) string {
	name := illegalInTopic.ReplaceAllString(connector, "_")
	return name[:min(len(name), maxTopicLength-len(suffix))] + suffix
}

// NewTopic is how a topic is created. -1 is the broker's default.
type NewTopic struct {
	Partitions, ReplicationFactor int
	Configs                       map[string]string
}

// TopicCreation is a source's topic.creation.* options.
type TopicCreation struct {
	groups    []creationGroup
	byDefault NewTopic
}

type creationGroup struct {
	include, exclude []*java.Regex
	topic            NewTopic
}

// For returns the settings of the first group that takes the topic.
func (c *TopicCreation) For(topic string) (NewTopic, error) {
	for _, g := range c.groups {
		included, err := matchesAny(g.include, topic)
		if err != nil {
			return NewTopic{}, err
		}
		excluded, err := matchesAny(g.exclude, topic)
		if err != nil || included && !excluded {
			return g.topic, err
		}
	}
	return c.byDefault, nil
}

func matchesAny(patterns []*java.Regex, topic string) (bool, error) {
	for _, pattern := range patterns {
		if matches, err := pattern.Matches(topic); matches || err != nil {
			return matches, err
		}
	}
	return false, nil
}

func declareTopicCreation(o *plugin.Options, enabled bool) *TopicCreation {
	const prefix = "topic.creation."
	if !enabled {
		o.Ignore("the worker has topic.creation.enable=false", prefix)
		return nil
	}
	o = o.Sub(prefix)
	o.Ignore("it is an option of the worker", "enable")
	aliases := declareAliases(o, "groups", "Aliases of groups of topics, tried in order before `default`. Each has `topic.creation.ALIAS.include` and "+
		"`.exclude` (lists of Java regular expressions), and settings like those of `default`.")
	o.Ignore("the default group takes every other topic", "default.include", "default.exclude")
	c := &TopicCreation{byDefault: declareNewTopic(o.Sub("default."), NewTopic{Partitions: -1, ReplicationFactor: -1})}
	for _, alias := range aliases {
		if alias == "default" {
			continue
		}
		sub := o.Sub(alias + ".")
		c.groups = append(c.groups, creationGroup{
			declarePatterns(sub, "include", "The topics of this group."),
			declarePatterns(sub, "exclude", "Topics that are not of this group, though included."),
			declareNewTopic(sub, c.byDefault),
		})
	}
	if !o.Has("default.partitions") && !o.Has("default.replication.factor") && len(c.groups)+len(c.byDefault.Configs) == 0 {
		return nil
	}
	return c
}

func declareNewTopic(o *plugin.Options, inherited NewTopic) NewTopic {
	count := func(key string, byDefault int, doc string, traits ...plugin.Trait) int {
		n := o.Int(key, byDefault, doc+"; -1 is the broker's default.", append(traits, plugin.AtLeast(-1))...)
		if n == 0 {
			o.Fault(key, "cannot be 0: use 1 or more, or -1 for the broker's default")
		}
		return n
	}
	t := NewTopic{
		Partitions:        count("partitions", inherited.Partitions, "The partitions of a new topic"),
		ReplicationFactor: count("replication.factor", inherited.ReplicationFactor, "The replication factor of a new topic", plugin.AtMost(maxReplicas)),
		Configs:           map[string]string{},
	}
	maps.Copy(t.Configs, inherited.Configs)
	maps.Copy(t.Configs, o.Prefixed("", "Topic configs of a new topic, such as `cleanup.policy`."))
	return t
}

func declarePatterns(o *plugin.Options, key, doc string) []*java.Regex {
	var patterns []*java.Regex
	for _, pattern := range o.List(key, "", doc) {
		patterns = append(patterns, compileRegex(o, key, pattern))
	}
	return patterns
}
