package plugin

import (
	"context"
	"errors"
)

// OwnTopic is a topic that a source reads or writes for itself, beside the
// converters: a schema history, or signals. Only its first partition is used.
type OwnTopic struct {
	Name string
	// Permanent is for a topic that must keep all that it is given. It is created with one
	// partition and unlimited retention, and refused if it is set to drop records.
	Permanent bool
	// Group is the consumer group that remembers how far the topic was followed.
	Group string
	// Brokers are its bootstrap servers, as the option BrokersKey gives them. If they are
	// none, or the worker's, the clients connect and log in as the worker's do, unless the options below say otherwise.
	Brokers, BrokersKey string
	Producer, Consumer  ClientOptions
}

// ClientOptions are Kafka client options, which stand behind Prefix in the config.
type ClientOptions struct {
	Prefix string
	Props  map[string]string
}

// DeclareClientOptions declares a family of Kafka client options for an [OwnTopic].
func DeclareClientOptions(o *Options, prefix, doc string) ClientOptions {
	return ClientOptions{o.Key(prefix), o.Prefixed(prefix, doc, Destination)}
}

// TopicOwner is a Source with topics of its own. The worker checks their client
// options with the rest of the config, under its rules for overrides and secrets.
type TopicOwner interface {
	OwnTopics() []OwnTopic
}

// TopicHost is a SourceHost that serves own topics, as the worker's and plugintest's do.
type TopicHost interface {
	OpenTopic(ctx context.Context, name string) (Topic, error)
}

// OpenTopic opens one of the topics that a source lists as a [TopicOwner].
func OpenTopic(ctx context.Context, host SourceHost, name string) (Topic, error) {
	if h, ok := host.(TopicHost); ok {
		return h.OpenTopic(ctx, name)
	}
	return nil, errors.New("this host serves no topics")
}

// Message is a record of an own topic.
type Message struct {
	Offset     int64
	Key, Value []byte
}

// Topic is an open [OwnTopic]. It is safe for concurrent use, and its errors are classed.
// An error from a callback ends the reading and is returned as it is.
type Topic interface {
	// Replay gives all that the topic holds now, in order.
	Replay(ctx context.Context, each func(Message) error) error
	// Follow gives what comes after the group's latest Commit, or everything if there
	// is none, until ctx ends. It waits for a topic that does not exist.
	Follow(ctx context.Context, each func(Message) error) error
	// Commit notes for the group that the message at offset, and all before it, are dealt with.
	Commit(ctx context.Context, offset int64) error
	// Append writes values without keys, in order, and returns once they are durable.
	Append(ctx context.Context, values ...[]byte) error
	Close()
}
