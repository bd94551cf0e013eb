// Package store keeps what a worker must remember, in the formats of Kafka Connect: in
// files for a standalone worker, and in the config, offset and status topics for a cluster.
package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/plugin"
)

// Offsets holds the positions of source connectors. It is safe for concurrent use.
type Offsets interface {
	// Load returns a connector's positions.
	Load(ctx context.Context, connector string) (plugin.Positions, error)
	// Save returns once the positions are durable. A null offset forgets its partition.
	Save(ctx context.Context, connector string, positions []plugin.Position) error
}

// ErrDamaged says that a stored position cannot be read. Starting without it could skip or repeat anything.
var ErrDamaged = errors.New("a stored offset cannot be read")

// heldPositions are stored positions, by connector and then by partition ID.
type heldPositions map[string]map[string]heldPosition

// heldPosition keeps the bytes, since Java finds a position by the exact bytes of its key.
type heldPosition struct {
	entry
	position plugin.Position
}

func (h heldPositions) of(connector string) plugin.Positions {
	positions := make(plugin.Positions, len(h[connector]))
	for id, held := range h[connector] {
		positions[id] = held.position
	}
	return positions
}

func (h heldPositions) put(e entry) (changed bool, err error) {
	connector, position, err := decodePosition(e)
	if err != nil {
		return false, err
	}
	if h[connector] == nil {
		h[connector] = map[string]heldPosition{}
	}
	id := plugin.PartitionID(position.Partition)
	changed = !bytes.Equal(h[connector][id].value, e.value)
	if h[connector][id] = (heldPosition{e, position}); position.Offset.IsNull() {
		delete(h[connector], id)
	}
	return changed, nil
}

// encode gives positions the keys under which their partitions are held.
func (h heldPositions) encode(connector string, positions []plugin.Position) (entries []entry, err error) {
	entries = make([]entry, len(positions))
	for i, p := range positions {
		if entries[i], err = encodePosition(connector, p); err != nil {
			return nil, err
		}
		if old, known := h[connector][plugin.PartitionID(p.Partition)]; known {
			entries[i].key = old.key
		}
	}
	return entries, nil
}

// encodePosition gives the key and value that Connect stores, in a file or a topic alike.
func encodePosition(connector string, p plugin.Position) (e entry, err error) {
	if err = errors.Join(CheckFlat(p.Partition), CheckFlat(p.Offset)); err != nil {
		return e, err
	}
	if e.key, err = jsonconv.AppendValue(nil, nil, data.Array([]data.Value{data.String(connector), p.Partition})); err != nil {
		return e, err
	}
	if !p.Offset.IsNull() {
		e.value, err = jsonconv.AppendValue(nil, nil, p.Offset)
	}
	return e, err
}

func decodePosition(e entry) (connector string, p plugin.Position, err error) {
	key, err := data.ParseJSON(e.key)
	if err != nil {
		return "", p, fmt.Errorf("a key is %w", err)
	}
	parts := key.Items()
	if key.Kind() != data.KindArray || len(parts) != 2 || parts[0].Kind() != data.KindString {
		return "", p, errors.New("a key is not of the form [connector, partition]")
	}
	connector, p.Partition = parts[0].Text(), parts[1]
	if e.value != nil {
		if p.Offset, err = data.ParseJSON(e.value); err != nil {
			return "", p, fmt.Errorf("an offset of %s is %w", connector, err)
		}
	}
	return connector, p, errors.Join(CheckFlat(p.Partition), CheckFlat(p.Offset))
}

// CheckFlat says why v cannot be a source partition or offset, if it cannot.
func CheckFlat(v data.Value) error {
	if !v.IsNull() && v.Kind() != data.KindMap {
		return fmt.Errorf("a partition or offset must be a map, not %s", v.Kind())
	}
	for pair := range slices.Chunk(v.Items(), 2) {
		if pair[0].Kind() != data.KindString || pair[1].Kind() >= data.KindArray {
			return fmt.Errorf("member %s of a partition or offset must have a string as its name and a primitive value", pair[0])
		}
	}
	return nil
}
