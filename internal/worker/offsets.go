package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// Positions returns where a connector stands. A sink's are in Connect's form:
// {kafka_topic, kafka_partition} and {kafka_offset}. Passwords in a source's partitions are masked.
func (w *Worker) Positions(ctx context.Context, name string) (positions []plugin.Position, err error) {
	c, err := w.find(name)
	if err != nil {
		return nil, err
	}
	if c.spec.Sink != nil {
		err = c.withGroup(ctx, func(ctx context.Context, g group) (err error) {
			positions, err = g.positions(ctx)
			return err
		})
		return positions, err
	}
	err = c.withPositions(ctx, func(stored plugin.Positions, _ store.Offsets) error {
		for _, id := range slices.Sorted(maps.Keys(stored)) {
			positions = append(positions, plugin.Position{Partition: c.shownPartition(stored[id].Partition), Offset: stored[id].Offset})
		}
		return nil
	})
	return positions, err
}

// withPositions gives f a source's positions, damaged ones included: they are how an operator mends those.
func (c *connector) withPositions(ctx context.Context, f func(plugin.Positions, store.Offsets) error) error {
	offsets, done, err := c.worker.herder.offsets(ctx, c, c.spec)
	if err != nil {
		return c.reading.Redactor.Error(err)
	}
	defer done()
	stored, err := offsets.Load(ctx, c.name)
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return c.reading.Redactor.Error(err)
	}
	return f(stored, offsets)
}

// shownPartition masks the passwords in a partition: some connectors put a whole connection string there.
func (c *connector) shownPartition(partition data.Value) data.Value {
	if partition.IsNull() {
		return partition
	}
	pairs := slices.Clone(partition.Items())
	for i, item := range pairs {
		if item.Kind() == data.KindString {
			pairs[i] = data.String(c.reading.Secrets.MaskValue("", item.Text()))
		}
	}
	return data.Map(pairs)
}

// unmasked gives positions the stored partitions that their masked ones stand for.
func (c *connector) unmasked(positions []plugin.Position, stored plugin.Positions) (meant []plugin.Position) {
	shownAs := map[string][]data.Value{}
	for _, p := range stored {
		id := plugin.PartitionID(c.shownPartition(p.Partition))
		shownAs[id] = append(shownAs[id], p.Partition)
	}
	for _, p := range positions {
		partitions := shownAs[plugin.PartitionID(p.Partition)]
		if partitions == nil {
			meant = append(meant, p)
		}
		for _, partition := range partitions {
			meant = append(meant, plugin.Position{Partition: partition, Offset: p.Offset})
		}
	}
	return meant
}

// AlterPositions moves a stopped connector. A null offset forgets its partition.
func (w *Worker) AlterPositions(ctx context.Context, name string, positions []plugin.Position) error {
	return w.changeStopped(ctx, name, func(c *connector) error {
		if c.spec.Sink != nil {
			moves, err := parseSinkPositions(positions)
			if err != nil {
				return fmt.Errorf("%w: %w", ErrBadOffsets, err)
			}
			return c.withGroup(ctx, func(ctx context.Context, g group) error { return g.move(ctx, moves) })
		}
		err := c.withFreshSpec(func(s *spec.Connector, _ config.Redactor) error { return checkPositions(s.Source, positions) })
		if err != nil {
			return err
		}
		return c.withPositions(ctx, func(stored plugin.Positions, offsets store.Offsets) error {
			return offsets.Save(ctx, name, c.unmasked(positions, stored))
		})
	})
}

func checkPositions(source plugin.Source, positions []plugin.Position) error {
	for _, p := range positions {
		err := errors.Join(store.CheckFlat(p.Partition), store.CheckFlat(p.Offset))
		if checker, ok := source.(plugin.PositionChecker); ok && !p.Offset.IsNull() && err == nil {
			err = checker.CheckPosition(p)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBadOffsets, err)
		}
	}
	return nil
}

// ResetPositions makes a stopped connector start from the beginning.
func (w *Worker) ResetPositions(ctx context.Context, name string) error {
	return w.changeStopped(ctx, name, func(c *connector) error {
		if c.spec.Sink != nil {
			return c.withGroup(ctx, func(ctx context.Context, g group) error { return g.delete(ctx) })
		}
		return c.withPositions(ctx, func(stored plugin.Positions, offsets store.Offsets) error {
			var forgotten []plugin.Position
			for _, p := range stored {
				forgotten = append(forgotten, plugin.Position{Partition: p.Partition})
			}
			return offsets.Save(ctx, name, forgotten)
		})
	})
}

func (w *Worker) changeStopped(ctx context.Context, name string, f func(*connector) error) error {
	return w.changeExisting(ctx, name, func(c *connector) error {
		if target, _, _ := c.snapshot(); target != Stopped {
			return ErrNotStopped
		}
		if err := w.herder.awaitStopped(ctx, c); err != nil {
			return err
		}
		return f(c)
	})
}
