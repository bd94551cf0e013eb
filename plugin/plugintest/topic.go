package plugintest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Topics holds sources' own topics in memory. The zero Topics is ready.
type Topics struct{ byName sync.Map }

// Topic returns a topic, which is empty at first.
func (t *Topics) Topic(name string) *Topic {
	topic, _ := t.byName.LoadOrStore(name, &Topic{})
	return topic.(*Topic)
}

// OwnTopics returns the host's topics, to look into or to give to the host of a later run.
func (h *Host) OwnTopics() *Topics {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.Topics == nil {
		h.Topics = &Topics{}
	}
	return h.Topics
}

// Next returns a host with what outlasts a restart: the stored positions and the own topics.
func (h *Host) Next() *Host { return &Host{Positions: h.Stored(), Topics: h.OwnTopics()} }

// OpenTopic implements plugin.TopicHost.
func (h *Host) OpenTopic(_ context.Context, name string) (plugin.Topic, error) {
	return h.OwnTopics().Topic(name), nil
}

// Topic is a [plugin.Topic] in memory, with one consumer group.
type Topic struct {
	mu       sync.Mutex
	messages []plugin.Message
	followed int
}

// Put adds a message.
func (t *Topic) Put(key, value []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.messages = append(t.messages, plugin.Message{Offset: int64(len(t.messages)), Key: key, Value: value})
}

// Messages returns all that the topic holds.
func (t *Topic) Messages() []plugin.Message {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.messages)
}

// Append implements plugin.Topic.
func (t *Topic) Append(ctx context.Context, values ...[]byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, value := range values {
		t.Put(nil, slices.Clone(value))
	}
	return nil
}

// Replay implements plugin.Topic.
func (t *Topic) Replay(_ context.Context, each func(plugin.Message) error) error {
	for _, m := range t.Messages() {
		if err := each(m); err != nil {
			return err
		}
	}
	return nil
}

// Follow implements plugin.Topic.
func (t *Topic) Follow(ctx context.Context, each func(plugin.Message) error) error {
	t.mu.Lock()
	next := t.followed
	t.mu.Unlock()
	for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		for _, m := range t.Messages()[next:] {
			if err := each(m); err != nil {
				return err
			}
			next++
		}
	}
	return ctx.Err()
}

// Commit implements plugin.Topic.
func (t *Topic) Commit(_ context.Context, offset int64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followed = int(offset) + 1
	return nil
}

// Close implements plugin.Topic.
func (*Topic) Close() {}
