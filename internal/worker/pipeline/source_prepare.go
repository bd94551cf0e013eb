package pipeline

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// job is a source's batch on its way to the producer.
type job struct {
	batch *plugin.Batch
	// urgent asks for the positions to be stored at once.
	urgent bool
	// release gives the batch's room back to the reader.
	release func()

	*workspace
	// records are what the transforms made of the batch.
	records []data.Record
	encoded chan struct{}
	// err ends the run after the items that the job has, without its positions.
	err error
}

// workspace is a job's memory, which is used again once Kafka has acknowledged it.
type workspace struct {
	transformed    []data.Record
	items          []item
	headerEncoders []plugin.Encoder
	out            []kgo.Record
	headers        []kgo.RecordHeader
	bytes          []byte
	pool           *sync.Pool
}

// item is what goes with the record of the same index.
type item struct {
	// key and value are nil for Kafka's null.
	key, value  plugin.Encoder
	firstHeader int32
	// source is the index in the batch of the record that this one came of.
	source  int32
	failure *failure
}

func (w *workspace) recycle() {
	*w = workspace{w.transformed[:0], w.items[:0], w.headerEncoders[:0], w.out[:0], w.headers[:0], w.bytes[:0], w.pool}
	w.pool.Put(w)
}

// preparer does the part of a batch's work that must happen in record order:
// transforms may keep state, and a registry numbers schemas as it first sees them.
type preparer struct {
	ctx                context.Context
	task               *Task
	chain              *chain
	key, value, header *encoders
	workspaces         sync.Pool

	job    *job
	source int32
}

func newPreparer(ctx context.Context, t *Task) *preparer {
	c := t.Connector.Converters
	p := &preparer{
		ctx: ctx, task: t, chain: newChain(t.Connector.Steps),
		key: newEncoders(ctx, c.Key), value: newEncoders(ctx, c.Value), header: newEncoders(ctx, c.Header),
	}
	p.workspaces.New = func() any { return &workspace{bytes: []byte{}, pool: &p.workspaces} }
	return p
}

func (p *preparer) run(in <-chan *job, out chan<- *job) {
	for j := range in {
		j.workspace, j.encoded = p.workspaces.Get().(*workspace), make(chan struct{})
		err := health.Guard(func() error { return p.prepare(j) })
		j.err = err
		go j.encode(p.task.Connector.Converters)
		if put(p.ctx, out, j) != nil || err != nil {
			return
		}
	}
}

func (p *preparer) prepare(j *job) error {
	p.job, j.records = j, j.batch.Records
	p.chain.slab.NextRecord()
	for i := range j.batch.Records {
		p.source = int32(i)
		if why := j.batch.Bad[i]; why != nil {
			p.add(&j.batch.Records[i], item{failure: &failure{stage: stagePoll, class: p.task.Connector.TaskClass, err: plugin.BadRecord(why), hidden: hiddenBy(p.chain.steps)}})
		} else if err := p.chain.run(&j.batch.Records[i], 0, p); err != nil {
			return err
		}
	}
	return nil
}

func (p *preparer) passed(rec *data.Record) error {
	c := p.task.Connector.Converters
	it := item{firstHeader: int32(len(p.job.headerEncoders))}
	var err error
	if it.key, err = p.key.get(rec.Topic, rec.KeySchema, rec.Key); err != nil {
		return p.failed(rec, converterFailure(stageKey, c.Key, err))
	}
	if it.value, err = p.value.get(rec.Topic, rec.ValueSchema, rec.Value); err != nil {
		return p.failed(rec, converterFailure(stageValue, c.Value, err))
	}
	for _, h := range rec.Headers {
		encoder, err := p.header.get(rec.Topic, h.Schema, h.Value)
		if err != nil {
			return p.failed(rec, converterFailure(stageHeader, c.Header, err))
		}
		p.job.headerEncoders = append(p.job.headerEncoders, encoder)
	}
	p.add(rec, it)
	return nil
}

func (p *preparer) failed(rec *data.Record, f *failure) error {
	if !f.blamesRecord() {
		return fmt.Errorf("topic %s: %w", rec.Topic, f.err)
	}
	p.add(rec, item{failure: f})
	return nil
}

func (p *preparer) add(rec *data.Record, it item) {
	j := p.job
	it.source = p.source
	j.items = append(j.items, it)
	if len(p.chain.steps) > 0 {
		j.transformed = append(j.transformed, *rec)
		j.records = j.transformed
	}
}

// encoders remembers what a converter compiled.
type encoders struct {
	plans   data.Plans[encoderKey, plugin.Encoder]
	compile func(encoderKey) (plugin.Encoder, error)
}

type encoderKey struct {
	schema *data.Schema
	topic  string
}

func newEncoders(ctx context.Context, converter spec.Converter) *encoders {
	return &encoders{compile: func(k encoderKey) (plugin.Encoder, error) { return converter.Encoder(ctx, k.topic, k.schema) }}
}

// get returns nil for a null without a schema: that is Kafka's null under every
// converter, and asking would register a schema for a tombstone.
func (e *encoders) get(topic string, schema *data.Schema, v data.Value) (plugin.Encoder, error) {
	if schema == nil && v.IsNull() {
		return nil, nil
	}
	return e.plans.Get(encoderKey{schema, topic}, e.compile)
}
