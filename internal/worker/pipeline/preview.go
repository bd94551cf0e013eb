package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxPreviewBytes ends a preview of large records early.
const maxPreviewBytes = 8 << 20

// PreviewRecord is a record after the transforms, as JSON whatever its converters are.
type PreviewRecord struct {
	Topic string `json:"topic"`
	// From says where a sink's record was read.
	From    string          `json:"from,omitempty"`
	Key     json.RawMessage `json:"key"`
	Value   json.RawMessage `json:"value"`
	Headers []PreviewHeader `json:"headers,omitempty"`
	// Error says why this would be a bad record. Its contents are then left out, since a transform might have masked them.
	Error string `json:"error,omitempty"`
}

// PreviewHeader is a header of a [PreviewRecord].
type PreviewHeader struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

// Preview is what a preview has found.
type Preview struct {
	Records []PreviewRecord `json:"records"`
	// Dropped counts the records of which the transforms left nothing.
	Dropped int `json:"dropped"`
}

// previewer is the outcome of a chain that keeps the first records.
type previewer struct {
	Preview
	task         *Task
	limit, bytes int
}

// Preview reads until it has so many records, there are no more for now, or ctx ends. It writes nothing anywhere:
// a source's records are not encoded, since that registers schemas, and a sink is not opened.
// With an error it returns what came before.
func (t *Task) Preview(ctx context.Context, limit int) (Preview, error) {
	p := &previewer{task: t, limit: limit, Preview: Preview{Records: []PreviewRecord{}}}
	read := p.readTopics
	if t.Connector.Source != nil {
		read = p.readSource
	}
	err := read(ctx)
	return p.Preview, unlessEnough(err)
}

// counting runs one input record through the transforms.
func (p *previewer) counting(run func() error) error {
	before := len(p.Records)
	err := run()
	if err == nil && len(p.Records) == before {
		p.Dropped++
	}
	return err
}

func (p *previewer) passed(rec *data.Record) error {
	shown := PreviewRecord{Key: asJSON(rec.KeySchema, rec.Key), Value: asJSON(rec.ValueSchema, rec.Value)}
	for _, h := range rec.Headers {
		value := asJSON(h.Schema, h.Value)
		shown.Headers, p.bytes = append(shown.Headers, PreviewHeader{h.Name, value}), p.bytes+len(value)
	}
	return p.add(rec, shown)
}

func (p *previewer) failed(rec *data.Record, f *failure) error {
	if !f.blamesRecord() {
		return f.err
	}
	return p.add(rec, PreviewRecord{Error: p.task.Redactor.Text(f.err.Error())})
}

func (p *previewer) add(rec *data.Record, shown PreviewRecord) error {
	if shown.Topic = rec.Topic; rec.Origin != nil {
		shown.From = fmt.Sprintf("topic %s, partition %d, offset %d", rec.Origin.Topic, rec.Origin.Partition, rec.Origin.Offset)
	}
	p.Records, p.bytes = append(p.Records, shown), p.bytes+len(shown.Key)+len(shown.Value)
	if len(p.Records) >= p.limit || p.bytes >= maxPreviewBytes {
		return errEnough
	}
	return nil
}

// asJSON gives a value that breaks its own schema as a string that lists it.
func asJSON(schema *data.Schema, v data.Value) json.RawMessage {
	if v.IsNull() {
		return nil
	}
	text, err := jsonconv.AppendValue(nil, schema, v)
	if err != nil {
		text, _ = json.Marshal(v.String()) // any string can be written
	}
	return text
}

// readTopics reads a sink's topics from their start.
func (p *previewer) readTopics(ctx context.Context) error {
	c := p.task.Connector
	client, err := p.task.connect(ctx, c.Clients.Consumer, "reader")
	if err != nil {
		return err
	}
	defer client.Close()
	var all kadm.TopicDetails
	if err := Ask(ctx, client, func(ctx context.Context) (err error) {
		all, err = kadm.NewClient(client.Client).ListTopics(ctx)
		return err
	}); err != nil {
		return err
	}
	var topics []string
	for _, topic := range all.Names() {
		if reads, err := c.Reads(topic); err != nil {
			return err
		} else if reads && topic != c.Errors.Topic {
			topics = append(topics, topic)
		}
	}
	if len(topics) == 0 {
		return errors.New("none of the sink's topics exists yet: check topics or topics.regex, and which Kafka this is")
	}
	held, err := spansOf(ctx, client, topics...)
	if err != nil {
		return err
	}
	d := newDecoder(ctx, p.task, nil)
	return p.task.scan(ctx, held, func(r *kgo.Record) error {
		return p.counting(func() error { return p.decode(d, r) })
	})
}

func (p *previewer) decode(d *decoder, r *kgo.Record) error {
	d.chunk = &chunk{}
	if err := d.decodeRecord(r, &data.Origin{}); err != nil {
		return err
	}
	for i := range d.chunk.records {
		if err := p.passed(&d.chunk.records[i]); err != nil {
			return err
		}
	}
	for _, f := range d.chunk.failures {
		if err := p.failed(&data.Record{Topic: r.Topic, Origin: f.origin}, f.failure); err != nil {
			return err
		}
	}
	return nil
}

// readSource runs all of a source's work as one task.
func (p *previewer) readSource(ctx context.Context) error {
	source, can := p.task.Connector.Source.(plugin.Previewer)
	if !can {
		return errors.New("this connector cannot promise to read without changing anything, so it has no preview")
	}
	var tasks []plugin.TaskConfig
	planning, stopPlanning := context.WithCancelCause(ctx)
	defer stopPlanning(nil)
	err := p.task.Connector.Source.Plan(planning, 1, func(planned []plugin.TaskConfig) {
		tasks = planned
		stopPlanning(errEnough)
	})
	switch {
	case !errors.Is(context.Cause(planning), errEnough):
		return err
	case len(tasks) == 0:
		return errors.New("the connector finds nothing to read: check which tables or collections its config names")
	}
	reading, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err = source.Preview(reading, tasks[0], &previewHost{host: host{p.task}, previewer: p, chain: newChain(p.task.Connector.Steps), stop: stop})
	if reading.Err() != nil {
		return context.Cause(reading) // whatever a driver made of being cancelled
	}
	return err
}

// previewHost is a plugin.SourceHost that has no positions, stores none, and serves empty topics.
type previewHost struct {
	host
	previewer *previewer
	chain     *chain
	stop      context.CancelCauseFunc
	stopped   error
	kept      sync.Map
}

func (*previewHost) Stored() plugin.Positions   { return plugin.Positions{} }
func (h *previewHost) Kept() *sync.Map          { return &h.kept }
func (*previewHost) Sync(context.Context) error { return nil }

func (*previewHost) OpenTopic(context.Context, string) (plugin.Topic, error) { return noTopic{}, nil }

// Emit never calls OnStored, after which a source would confirm the batch to its database.
func (h *previewHost) Emit(_ context.Context, batch *plugin.Batch) error {
	p := h.previewer
	for i := 0; i < len(batch.Records) && h.stopped == nil; i++ {
		if rec, why := &batch.Records[i], batch.Bad[i]; why != nil {
			h.stopped = p.failed(rec, &failure{err: plugin.BadRecord(why)})
		} else {
			h.stopped = p.counting(func() error { return h.chain.run(rec, 0, p) })
		}
	}
	if caughtUp := !batch.AsOf.IsZero() && len(p.Records) > 0; caughtUp && h.stopped == nil {
		h.stopped = errEnough
	}
	if h.stopped != nil {
		h.stop(h.stopped)
	}
	return h.stopped
}

type noTopic struct{}

func (noTopic) Replay(context.Context, func(plugin.Message) error) error { return nil }
func (noTopic) Commit(context.Context, int64) error                      { return nil }
func (noTopic) Append(context.Context, ...[]byte) error                  { return nil }
func (noTopic) Close()                                                   {}

func (noTopic) Follow(ctx context.Context, _ func(plugin.Message) error) error {
	<-ctx.Done()
	return ctx.Err()
}
