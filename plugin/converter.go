package plugin

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
)

// ConverterType is a converter plugin.
type ConverterType struct {
	Info
	// Converts is the set of parts that the converter can be configured for.
	Converts Parts
	// New returns a converter for one part.
	New func(o *Options, part Parts) Converter
}

// Declare implements Plugin.
func (t ConverterType) Declare(o *Options) { t.New(o, ValuePart) }

// Converter turns one part of records into bytes and back. Each task has its own,
// and calls it in record order from one goroutine at a time.
//
// An error that is not marked [Outage] or [Fatal] makes the record a bad record;
// it names fields and types, never contents.
type Converter interface {
	// Encoder compiles the encoding of a schema, which may be nil, for a topic. This
	// is where a schema is registered. The worker remembers the result.
	Encoder(ctx context.Context, topic string, schema *data.Schema) (Encoder, error)
	// Decode reads b, which is one part of from; nil is Kafka's null. The value may
	// share b, and may be carved from slab.
	Decode(ctx context.Context, from *data.Origin, b []byte, slab *data.Slab) (*data.Schema, data.Value, error)
}

// Encoder appends the bytes of v to dst, which is never nil, or returns nil for
// Kafka's null. It does no I/O and is called from many goroutines at once.
type Encoder func(dst []byte, v data.Value) ([]byte, error)
