package pipeline

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// Undecoded returns converters for a sink that reads each record's [data.Origin] itself.
func Undecoded() spec.Converters {
	c := spec.Converter{Converter: undecoded{}}
	return spec.Converters{Key: c, Value: c, Header: c}
}

type undecoded struct{ plugin.Converter }

func (undecoded) Decode(context.Context, *data.Origin, []byte, *data.Slab) (*data.Schema, data.Value, error) {
	return nil, data.Value{}, nil
}

// Sender is a sink task whose Write returns once the records are on their way, so that the next batch
// need not wait for them. It never refuses a batch for a bad record.
type Sender interface {
	// Sent returns what waits until all that was written since the last call is durable. Only then are its offsets committed.
	Sent() (durable func(context.Context) error)
}

// Output writes records that are bytes already, for a sink whose destination is Kafka.
// After one rejection it writes nothing more, so that no record overtakes an earlier one.
type Output struct {
	producer *producer
	// sizeKey is the option that raises the producer's limit.
	sizeKey string
	sending context.Context
	abort   context.CancelCauseFunc
	// wrote says that records were sent since the last commit.
	wrote bool
}

// OpenOutput connects the task's producer.
func (t *Task) OpenOutput(ctx context.Context, sizeKey string) (*Output, error) {
	p, err := t.openWriter(ctx)
	if err != nil {
		return nil, err
	}
	o := &Output{producer: p, sizeKey: sizeKey}
	o.sending, o.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	t.output = o
	return o, nil
}

// Close gives up what has not been acknowledged.
func (o *Output) Close() {
	o.abort(nil)
	o.producer.close()
}

// Topic readies a topic, which it creates from settings if need be. Every record for it must pass check, which is safe for concurrent use.
func (o *Output) Topic(ctx context.Context, name string, settings *spec.NewTopic) (check func(*kgo.Record) error, err error) {
	known, err := o.producer.topic(ctx, name, settings)
	if err != nil {
		return nil, err
	}
	t := *known
	if t.limitedBy == maxRequestSizeKey {
		t.limitedBy = o.sizeKey
	}
	return t.check, nil
}

// Delivery is records on their way to Kafka.
type Delivery struct {
	output      *Output
	sent        time.Time
	outstanding atomic.Int32
	// acknowledged is closed once all are. A rejection ends the output's context instead.
	acknowledged chan struct{}
}

// Send hands records to the producer, which owns them until the delivery has succeeded. It blocks while the producer's buffer is full.
func (o *Output) Send(ctx context.Context, records []kgo.Record) *Delivery {
	d := &Delivery{output: o, sent: time.Now(), acknowledged: make(chan struct{})}
	promise := func(record *kgo.Record, err error) {
		if err != nil {
			o.abort(kafka.Classify(fmt.Errorf("writing to topic %s: %w", record.Topic, err)))
		} else if d.outstanding.Add(-1) == 0 {
			close(d.acknowledged)
		}
	}
	defer context.AfterFunc(ctx, func() { o.abort(context.Cause(ctx)) })()
	o.wrote = o.wrote || len(records) > 0
	d.outstanding.Store(int32(len(records) + 1))
	for i := range records {
		o.producer.Produce(o.sending, &records[i], promise)
	}
	promise(nil, nil)
	return d
}

// Wait returns once Kafka has every record. Meanwhile the task's monitor hears why it takes long.
func (d *Delivery) Wait(ctx context.Context) error {
	for {
		select {
		case <-d.acknowledged:
			return nil
		case <-d.output.sending.Done():
			select {
			case <-d.acknowledged: // the rejected record was a later one
				return nil
			default:
				return context.Cause(d.output.sending)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(watchEvery):
			if err := d.output.producer.stalled(time.Since(d.sent)); err != nil {
				d.output.producer.task.Monitor.Outage(err)
			}
		}
	}
}
