package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/plugin"
)

// NoLimit is the [Plan.Limit] of a query that has none.
const NoLimit = -1

// Plan is a compiled query. It is immutable.
type Plan struct {
	// Inputs are the sources that it reads: so far always one.
	Inputs []*Source
	// Sink is where a persistent query writes. It is nil for a query whose rows go to a client.
	Sink    *Source
	Columns []Column
	// Pull is set if the query ends with the records that exist when it starts.
	Pull bool
	// Limit is the number of rows after which the caller ends the query.
	Limit int
	// Warnings name expressions that will fail for every row.
	Warnings []string

	root  step
	width int // the slots in a row
}

// Explain describes the steps, from the last to the first, each above its inputs.
func (p *Plan) Explain() string {
	var text strings.Builder
	var describe func(s step, depth int)
	describe = func(s step, depth int) {
		fmt.Fprintf(&text, "%s> %s\n", strings.Repeat("  ", depth), s)
		for _, input := range s.inputs() {
			describe(input, depth+1)
		}
	}
	describe(p.root, 0)
	return text.String()
}

// Output is what came of a batch, each list in the order of the input.
type Output struct {
	// Records come from a persistent query, Rows from any other.
	Records  []Record
	Rows     []Row
	Failures []Failure
}

// Reset empties the lists for another batch. The bytes and values that they held stay valid.
func (o *Output) Reset() {
	clear(o.Records)
	clear(o.Rows)
	o.Records, o.Rows, o.Failures = o.Records[:0], o.Rows[:0], nil
}

// Record is for the topic of the plan's sink. Its key picks the partition.
type Record struct {
	// Input is the index in the batch of the record that it came from.
	Input      int
	Key, Value []byte
	// Timestamp is negative if the input had none.
	Timestamp int64
	Headers   []data.RawHeader
}

// Row has a value for each of the plan's columns. They may share the bytes of the input.
type Row struct {
	Input  int
	Values []data.Value
}

// FailureKind says at which point a record failed. The numbers are those of ksqlDB's processing log.
type FailureKind int

// The kinds of failure.
const (
	// Deserialization drops the record.
	Deserialization FailureKind = 0
	// Processing gives NULL for an expression, which in WHERE drops the row, or drops a row that has no time.
	Processing FailureKind = 1
	// Serialization drops the row.
	Serialization FailureKind = 3
)

// Failure is a fault of one record. Err shows nothing of its contents.
type Failure struct {
	Input int
	Kind  FailureKind
	// Key is set if it was the key that could not be decoded or encoded.
	Key bool
	Err error
}

// Runner passes records through a plan, for one goroutine at a time. To use several, make a runner for each.
type Runner struct {
	registry   *format.Registry
	key, value format.Decoder
	encoders   encoders
	entry      stage
	slab       data.Slab
	context    expr.Context
	free       []byte // the rest of the block that records are encoded into

	// The batch.
	ctx context.Context //nolint:containedctx // It is held only during Run, for the decoders.
	out *Output
	err error

	// The current row.
	index                     int
	record                    *data.Origin
	row                       []data.Value
	hasKey, hasValue, keyOpen bool
	evaluating                *formula
}

// NewRunner returns a runner of the plan. It calls the registry if the sink's formats have schemas there.
func (p *Plan) NewRunner(ctx context.Context, registry *format.Registry) (*Runner, error) {
	r := &Runner{registry: registry, row: make([]data.Value, p.width)}
	r.context = expr.Context{Slab: &r.slab, Report: func(err error) {
		r.out.Failures = append(r.out.Failures, Failure{Input: r.index, Kind: Processing, Err: fmt.Errorf("%s: %w", r.evaluating.place, err)})
	}}
	if p.Sink != nil {
		var err error
		if r.encoders, err = newEncoders(ctx, p.Sink, registry); err != nil {
			return nil, err
		}
	}
	return r, p.root.connect(r, nil)
}

// Run appends what comes of batch to out. A bad record is one of the Failures. An error is an outage of
// the registry or a fatal fault, marked with its [plugin.Class]; out is then as it was, and no record counts as done.
func (r *Runner) Run(ctx context.Context, batch []data.Origin, out *Output) error {
	before := *out
	r.ctx, r.out, r.err = ctx, out, nil
	for i := 0; i < len(batch) && r.err == nil; i++ {
		r.index, r.record = i, &batch[i]
		r.slab.NextRecord()
		r.entry()
	}
	clear(r.row)
	r.ctx, r.out, r.record = nil, nil, nil
	if r.err != nil {
		*out = before
	}
	return r.err
}

func (r *Runner) fail(kind FailureKind, key bool, err error) {
	switch {
	case r.ctx.Err() != nil:
		r.err = r.ctx.Err() // a call that was cut short says nothing of the record
	case plugin.ClassOf(err, plugin.ClassBadRecord) != plugin.ClassBadRecord:
		r.err = fmt.Errorf("topic %s, partition %d, offset %d: %w", r.record.Topic, r.record.Partition, r.record.Offset, err)
	default:
		r.out.Failures = append(r.out.Failures, Failure{r.index, kind, key, err})
	}
}

func (r *Runner) eval(f *formula) data.Value {
	r.evaluating = f
	return f.Eval(&r.context, r.row)
}

func (r *Runner) valueColumn(i int) (data.Value, error) {
	if !r.hasValue {
		return data.Value{}, nil
	}
	return r.value.Column(i, &r.slab)
}

func (r *Runner) keyColumn(i int) (v data.Value, err error) {
	if !r.keyOpen {
		r.keyOpen = true
		r.hasKey, err = r.key.Open(r.ctx, r.record, r.record.Key, &r.slab)
	}
	if err != nil || !r.hasKey {
		return v, err
	}
	return r.key.Column(i, &r.slab)
}

// encode writes straight into a shared block, which is never reused. A record that outgrows it gets memory of its own.
func (r *Runner) encode(encode format.Encoder, columns []data.Value) ([]byte, error) {
	const block, least = 64 << 10, 2 << 10
	if len(r.free) < least {
		r.free = make([]byte, block)
	}
	b, err := encode(r.free[:0], columns)
	r.free = r.free[min(len(b), len(r.free)):]
	return slices.Clip(b), err
}

type encoders struct{ key, value format.Encoder }

func newEncoders(ctx context.Context, s *Source, registry *format.Registry) (e encoders, err error) {
	key, value := s.KeyPart(), s.ValuePart()
	key.SchemaID, value.SchemaID = cmp.Or(key.SchemaID, s.KeyFormat.InferredFrom), cmp.Or(value.SchemaID, s.ValueFormat.InferredFrom)
	if e.key, err = format.NewEncoder(ctx, key, registry); err == nil {
		e.value, err = format.NewEncoder(ctx, value, registry)
	}
	return e, err
}
