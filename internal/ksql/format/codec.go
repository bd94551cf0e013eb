package format

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
)

// Decoder reads one part of records, for one goroutine at a time. It works in two
// steps, so that a filter pays only for its own columns of a row that it drops.
// An error that is not marked as an outage or fatal is the record's, and shows no contents.
type Decoder interface {
	// Open checks b, which is that part of from, and makes it the current record. It
	// returns false if the part is null, and then every column is.
	Open(ctx context.Context, from *data.Origin, b []byte, slab *data.Slab) (present bool, err error)
	// Column returns a column of the current record. The value may share b, and may be carved from slab.
	Column(i int, slab *data.Slab) (data.Value, error)
}

// Encoder appends a value for each column to dst, which is never nil, or returns nil for
// Kafka's null, which is also what nil columns give. It is safe for concurrent use.
type Encoder func(dst []byte, columns []data.Value) ([]byte, error)

// NewDecoder compiles the reading of a part. The registry may be nil if the format needs none.
func NewDecoder(p Part, r *Registry) (Decoder, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	switch {
	case len(p.Columns) == 0:
		return noColumns{}, nil
	case p.Name == JSON:
		return newJSONDecoder(p), nil
	case p.Name == Delimited:
		return newDelimitedDecoder(p), nil
	}
	p.theirSchema = p.Name.UsesRegistry()
	converter, err := p.converter(r)
	if err != nil {
		return nil, err
	}
	return &connectDecoder{part: p, converter: converter}, nil
}

// NewEncoder compiles the writing of a part, and registers its schema.
func NewEncoder(ctx context.Context, p Part, r *Registry) (Encoder, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	if len(p.Columns) == 0 {
		return func([]byte, []data.Value) ([]byte, error) { return nil, nil }, nil
	}
	if p.Name == Delimited {
		return newDelimitedEncoder(p), nil
	}
	encode, err := p.connectEncoder(ctx, r)
	if err != nil {
		return nil, err
	}
	bare := p.bare()
	return func(dst []byte, columns []data.Value) ([]byte, error) {
		switch {
		case columns == nil, bare && columns[0].IsNull():
			return nil, nil
		case bare:
			return encode(dst, columns[0])
		default:
			return encode(dst, data.Struct(columns))
		}
	}, nil
}

func (p Part) bare() bool { return p.Unwrapped || p.Name == Kafka }

type noColumns struct{}

func (noColumns) Open(context.Context, *data.Origin, []byte, *data.Slab) (bool, error) {
	return false, nil
}
func (noColumns) Column(int, *data.Slab) (data.Value, error) { return data.Value{}, nil }
