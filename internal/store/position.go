// Package store keeps what a worker must remember: source positions, in the
// formats of Kafka Connect, and the connectors that were made over REST.
package store

import (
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
