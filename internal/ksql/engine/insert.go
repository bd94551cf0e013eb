package engine

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/plugin"
)

// insertPatience is how long a request waits for Kafka to acknowledge a record.
const insertPatience = 30 * time.Second

// lazyOutput is a request's producer, which connects when first used.
type lazyOutput struct {
	engine *Engine
	output *pipeline.Output
	checks map[string]func(*kgo.Record) error
}

func (l *lazyOutput) open(ctx context.Context) (*pipeline.Output, error) {
	if l.output != nil {
		return l.output, nil
	}
	// The request hears of its own trouble, so the monitor need tell nobody.
	host, err := l.engine.pipelineTask("sql", "", health.NewMonitor(slog.New(slog.DiscardHandler)), l.engine.log)
	if err != nil {
		return nil, err
	}
	l.checks = map[string]func(*kgo.Record) error{}
	l.output, err = host.OpenOutput(ctx, sizeKey)
	return l.output, host.Redactor.Error(err)
}

func (l *lazyOutput) close() {
	if l.output != nil {
		l.output.Close()
		l.output = nil
	}
}

func await(ctx context.Context, d *pipeline.Delivery) error {
	ctx, cancel := context.WithTimeoutCause(ctx, insertPatience, plugin.Outage(fmt.Errorf("a record was sent, but not acknowledged by Kafka within %s", insertPatience)))
	defer cancel()
	return d.Wait(ctx)
}

// produce sends a row of a stream on its way, and returns what waits for Kafka to have it.
func (r *request) produce(ctx context.Context, stream *plan.Source, row *data.Origin) (stored func() error, err error) {
	output, err := r.output.open(ctx)
	if err != nil {
		return nil, err
	}
	if r.output.checks[stream.Topic] == nil {
		if err := r.cluster.require(ctx, stream.Topic); err != nil {
			return nil, err
		}
		if r.output.checks[stream.Topic], err = output.Topic(ctx, stream.Topic, nil); err != nil {
			return nil, err
		}
	}
	records := []kgo.Record{kafkaRecord(stream.Topic, row.Key, row.Value, row.Timestamp, row.Headers)}
	if err := r.output.checks[stream.Topic](&records[0]); err != nil {
		return nil, err
	}
	delivery := output.Send(ctx, records)
	return func() error {
		err := await(ctx, delivery)
		if err == nil {
			r.tallyOf(stream.Name).add(counts{written: 1})
		}
		return err
	}, nil
}

func (r *request) insertValues(ctx context.Context, s *syntax.InsertValues) error {
	planner, err := r.currentPlanner(ctx)
	if err != nil {
		return err
	}
	if r.origin.isApplied(r.marks) {
		return errApplied
	}
	effect, err := planner.Apply(ctx, s)
	if err != nil {
		return err
	}
	if err := r.prepare(ctx, nil, nil, effect); err != nil {
		return err
	}
	stream := planner.Catalog.Sources[s.Target]
	if r.origin != nil {
		return r.insertOnce(ctx, stream, effect.Record)
	}
	return r.insert(ctx, stream, effect.Record)
}

func (r *request) insert(ctx context.Context, stream *plan.Source, row *data.Origin) error {
	stored, err := r.produce(ctx, stream, row)
	if err != nil {
		return err
	}
	return stored()
}

// Inserter adds rows to one stream, in order.
type Inserter struct {
	request *request
	stream  *plan.Source
	rows    *plan.Inserter
}

// Inserter returns the inserter of a stream, which is named as in SQL. An error is an [*entity.Error], unless ctx has ended.
func (e *Engine) Inserter(ctx context.Context, target string) (*Inserter, error) {
	if !e.inserting.TryAcquire(1) {
		return nil, entity.Errorf(entity.TooManyQueries, "%d insert streams are open already: close one, or raise %s", e.settings.maxOpen, maxOpenKey)
	}
	in := &Inserter{request: e.newRequest()}
	if err := in.open(ctx, target); err != nil {
		in.Close()
		return nil, coded(err)
	}
	return in, nil
}

func (in *Inserter) open(ctx context.Context, target string) error {
	name, err := syntax.ParseName(target)
	if err != nil {
		return fmt.Errorf("the target is not a stream's name: %w", err)
	}
	if err := in.request.admit(ctx); err != nil {
		return err
	}
	planner, err := in.request.currentPlanner(ctx)
	if err != nil {
		return err
	}
	rows, err := planner.Inserter(ctx, name)
	if err == nil {
		in.stream, in.rows = planner.Catalog.Sources[name], rows
	}
	return err
}

// Insert sends a JSON object on its way as a row, for one goroutine at a time. stored waits for Kafka to have it, on any.
func (in *Inserter) Insert(ctx context.Context, object []byte) (stored func() error, err error) {
	switch now := in.request.state.Load().catalog.Sources[in.stream.Name]; {
	case now == nil || now.Topic != in.stream.Topic:
		return nil, entity.Errorf(entity.BadRequest, "stream %s was dropped", syntax.Quote(in.stream.Name))
	case now != in.stream: // it may have other columns, or even another format
		if err := in.open(ctx, syntax.Quote(now.Name)); err != nil {
			return nil, coded(err)
		}
	}
	row, err := in.rows.FromJSON(object)
	if err != nil {
		return nil, entity.Errorf(entity.BadRequest, "%v", err)
	}
	wait, err := in.request.produce(ctx, in.stream, row)
	return func() error { return coded(wait()) }, coded(err)
}

// Close gives up the rows that Kafka does not have yet.
func (in *Inserter) Close() {
	in.request.close()
	in.request.inserting.Release(1)
}
