package relational

import (
	"fmt"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// builder makes the records of a batch.
type builder struct {
	capture *Capture
	batch   plugin.Batch
	slab    data.Slab
	// now is when the batch began, and room the number of records in the one before.
	now  time.Time
	room int
}

// The worker's queues hold the records encoded, and the envelope is most of a small one.
const envelopeBytes = 256

func (b *builder) full() bool {
	return len(b.batch.Records) >= b.capture.settings.BatchSize || b.batch.Bytes >= plugin.BatchBytes
}

func (b *builder) add(r data.Record, bytes int) {
	if b.batch.Records == nil {
		b.batch.Records = make([]data.Record, 0, b.room)
	}
	b.batch.Records = append(b.batch.Records, r)
	b.batch.Bytes += bytes + envelopeBytes
}

// record returns a change event and its envelope.
func (b *builder) record(t *Table, op string, key, before, after data.Value, source []data.Value) (data.Record, []data.Value) {
	if b.now.IsZero() {
		b.now = time.Now()
	}
	envelope, nanos := b.slab.Values(envelopeFields), b.now.UnixNano()
	envelope[atBefore], envelope[atAfter], envelope[atSource], envelope[atOp] = before, after, data.Struct(source), data.String(op)
	envelope[atMillis], envelope[atMicros], envelope[atNanos] = data.Int64(nanos/1e6), data.Int64(nanos/1e3), data.Int64(nanos)
	r := data.Record{Topic: t.Topic, Key: key, ValueSchema: t.Envelope, Value: data.Struct(envelope), Headers: b.capture.headers}
	if !key.IsNull() {
		r.KeySchema = t.KeySchema
	}
	return r, envelope
}

// blame deals with a value that the next record lacks, as the config asks. It reports whether the record is to be added.
func (b *builder) blame(t *Table, fault error) bool {
	if fault == nil {
		return true
	}
	c := b.capture
	fault = fmt.Errorf("table %s: %w", t.ID, fault)
	switch {
	case c.settings.nullFaults:
		c.faultsMu.Lock()
		defer c.faultsMu.Unlock()
		if routine.Tally(&c.faults) {
			c.log.Warn("Wrote null for a value: "+fault.Error(), "values", c.faults)
		}
	case c.settings.SkipFailures:
		b.batch.Skipped = append(b.batch.Skipped, plugin.Skipped{Record: data.Record{Topic: t.Topic}, Position: plugin.Position{Partition: c.partition}, Reason: fault})
		return false
	default:
		if b.batch.Bad == nil {
			b.batch.Bad = map[int]error{}
		}
		b.batch.Bad[len(b.batch.Records)] = fault
	}
	return true
}

// take returns the batch and begins the next.
func (b *builder) take() *plugin.Batch {
	batch := b.batch
	b.batch, b.now, b.room = plugin.Batch{}, time.Time{}, len(batch.Records)+1
	// A record that straddles two blocks links them, so one slab for all batches would keep every row alive.
	b.slab = data.Slab{}
	return &batch
}
