package store

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// ExactOffsets are Offsets that can be stored in a transaction of the source's producer.
type ExactOffsets interface {
	// Stage returns the records, all for one topic, that the transaction is to carry.
	Stage(ctx context.Context, connector string, positions []plugin.Position) ([]*kgo.Record, error)
	// Mirror copies the positions, once they are committed, to wherever else they are kept.
	Mirror(ctx context.Context, connector string, positions []plugin.Position) error
}

// OffsetTopic holds source positions as a Connect cluster does.
type OffsetTopic struct {
	*kafka.Log

	mu   sync.Mutex
	held heldPositions
	// damaged holds, by connector and partition ID, where a position's latest record cannot be read.
	damaged map[string]map[string]string
	// latest is where and when each position, by connector and partition ID, was last written.
	latest map[[2]string]writing
}

type writing struct {
	partition int32
	at        time.Time
}

// OpenOffsetTopic starts to follow the topic.
func OpenOffsetTopic(settings *kafka.Settings, log *slog.Logger, topic string) (t *OffsetTopic, err error) {
	t = &OffsetTopic{held: heldPositions{}, damaged: map[string]map[string]string{}, latest: map[[2]string]writing{}}
	t.Log, err = follow(settings, log, topic, t.apply)
	return t, err
}

func (t *OffsetTopic) apply(r *kgo.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	connector, position, err := decodePosition(entry{key: r.Key})
	if err != nil {
		return err
	}
	id := plugin.PartitionID(position.Partition)
	// A position is in several partitions if the topic has grown, or its key was spelt in two ways. They are read in any order.
	if last := t.latest[[2]string{connector, id}]; last.partition != r.Partition && last.at.After(r.Timestamp) {
		return nil
	}
	t.latest[[2]string{connector, id}] = writing{r.Partition, r.Timestamp}
	if _, err = t.held.put(entry{r.Key, r.Value}); err == nil {
		delete(t.damaged[connector], id)
		return nil
	}
	if t.damaged[connector] == nil {
		t.damaged[connector] = map[string]string{}
	}
	t.damaged[connector][id] = fmt.Sprintf("partition %d, offset %d", r.Partition, r.Offset)
	// An empty offset keeps the partition listed, so that a reset covers it.
	_, _ = t.held.put(entry{r.Key, []byte("{}")})
	return err
}

// Load implements Offsets. If some cannot be read, it returns the others with an error that wraps [ErrDamaged].
func (t *OffsetTopic) Load(ctx context.Context, connector string) (plugin.Positions, error) {
	if err := t.CatchUp(ctx); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, place := range t.damaged[connector] {
		return t.held.of(connector), plugin.Fatal(fmt.Errorf("%w, in topic %s at %s: stop the connector, and set or reset its offsets", ErrDamaged, t.Topic, place))
	}
	return t.held.of(connector), nil
}

// Stage implements ExactOffsets.
func (t *OffsetTopic) Stage(_ context.Context, connector string, positions []plugin.Position) ([]*kgo.Record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries, err := t.held.encode(connector, positions)
	records := make([]*kgo.Record, len(entries))
	for i, e := range entries {
		records[i] = &kgo.Record{Topic: t.Topic, Partition: kafka.AnyPartition, Key: e.key, Value: e.value}
	}
	return records, err
}

// Save implements Offsets.
func (t *OffsetTopic) Save(ctx context.Context, connector string, positions []plugin.Position) error {
	records, err := t.Stage(ctx, connector, positions)
	if err != nil {
		return err
	}
	return t.Append(ctx, records...)
}

// Mirror implements ExactOffsets.
func (*OffsetTopic) Mirror(context.Context, string, []plugin.Position) error { return nil }

// LayeredOffsets is a connector's own offset topic over the cluster's, which holds what it stored before it had one.
type LayeredOffsets struct {
	Own, Shared *OffsetTopic
}

// Load implements Offsets.
func (l LayeredOffsets) Load(ctx context.Context, connector string) (plugin.Positions, error) {
	positions, sharedErr := l.Shared.Load(ctx, connector)
	own, err := l.Own.Load(ctx, connector)
	if positions == nil || own == nil {
		return nil, cmp.Or(sharedErr, err)
	}
	maps.Copy(positions, own)
	return positions, cmp.Or(err, sharedErr)
}

// Save implements Offsets. The cluster's copy goes first, or a forgotten position could show through from it.
func (l LayeredOffsets) Save(ctx context.Context, connector string, positions []plugin.Position) error {
	if err := l.Shared.Save(ctx, connector, positions); err != nil {
		return err
	}
	return l.Own.Save(ctx, connector, positions)
}

// Stage implements ExactOffsets. What is to be forgotten goes from the cluster's copy first, as in Save.
func (l LayeredOffsets) Stage(ctx context.Context, connector string, positions []plugin.Position) ([]*kgo.Record, error) {
	forgotten := slices.DeleteFunc(slices.Clone(positions), func(p plugin.Position) bool { return !p.Offset.IsNull() })
	if err := l.Shared.Save(ctx, connector, forgotten); err != nil {
		return nil, err
	}
	return l.Own.Stage(ctx, connector, positions)
}

// Mirror implements ExactOffsets.
func (l LayeredOffsets) Mirror(ctx context.Context, connector string, positions []plugin.Position) error {
	return l.Shared.Save(ctx, connector, positions)
}
