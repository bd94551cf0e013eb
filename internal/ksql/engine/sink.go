package engine

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/plugin"
)

// partRecords is how many records a core takes at a time.
const partRecords = 256

// querySink is one run of a persistent query. While the pipeline fetches the next batch, the lanes
// process the parts of this one side by side, and the producer sends those that are done, in order.
// The last batch's acknowledgements arrive meanwhile.
type querySink struct {
	engine *Engine
	task   *task
	plan   *plan.Plan
	host   *pipeline.Task

	output *pipeline.Output
	check  func(*kgo.Record) error
	log    processingLog
	lanes  []*lane
	// deliveries and sent are of the batch in hand.
	deliveries []*pipeline.Delivery
	sent       counts
}

// If it were none, offsets would be committed before their records are acknowledged.
var _ pipeline.Sender = (*querySink)(nil)

// lane is what one goroutine needs to process parts.
type lane struct {
	runner *plan.Runner
	inputs []data.Origin
	out    plan.Output
}

// part is what came of some records.
type part struct {
	records []kgo.Record
	faults  []fault
	// err ends the run once the rest is delivered.
	err error
}

func (q *querySink) Check(context.Context) (plugin.Faults, error) { return nil, nil }

func (q *querySink) Open(ctx context.Context, _ plugin.Host) (_ plugin.SinkTask, err error) {
	for range q.engine.settings.threads {
		runner, err := q.plan.NewRunner(ctx, q.engine.settings.registry)
		if err != nil {
			return nil, err
		}
		q.lanes = append(q.lanes, &lane{runner: runner})
	}
	c := cluster{engine: q.engine}
	defer c.close()
	if err := c.require(ctx, q.plan.Sink.Topic); err != nil {
		return nil, plugin.Outage(err)
	}
	if q.output, err = q.host.OpenOutput(ctx, sizeKey); err != nil {
		return nil, err
	}
	if q.check, err = q.output.Topic(ctx, q.plan.Sink.Topic, nil); err != nil {
		q.output.Close()
		return nil, err
	}
	q.log = processingLog{settings: q.engine.settings.log, query: q.task.query.ID, sinkTopic: q.plan.Sink.Topic, log: q.host.Log}
	return q, nil
}

func (q *querySink) Close() error {
	q.output.Close()
	return nil
}

// Assigned starts a partition where the statement said, until the group has an offset for it.
func (q *querySink) Assigned(_ context.Context, positions map[plugin.TopicPartition]int64) error {
	for tp, committed := range positions {
		if start, fixed := q.task.run.Starts[tp.Partition]; fixed && committed < 0 {
			positions[tp] = start
		}
	}
	return nil
}

func (q *querySink) Revoked([]plugin.TopicPartition) {}

// Write sends all that comes of the records, their entries in the processing log included.
func (q *querySink) Write(ctx context.Context, records []data.Record) error {
	for p := range q.parts(ctx, records) {
		q.deliveries = append(q.deliveries, q.output.Send(ctx, p.records))
		q.sent.written += int64(len(p.records))
		if len(p.faults) > 0 {
			logged, err := q.log.send(ctx, q.output, p.faults)
			if err != nil {
				return err
			}
			q.deliveries = append(q.deliveries, logged)
			q.sent.note(p.faults)
		}
		if p.err != nil {
			return cmp.Or(q.Sent()(ctx), p.err)
		}
	}
	q.sent.read += int64(len(records))
	return nil
}

// Sent implements [pipeline.Sender].
func (q *querySink) Sent() func(context.Context) error {
	deliveries, sent := q.deliveries, q.sent
	q.deliveries, q.sent = nil, counts{}
	return func(ctx context.Context) error {
		for _, delivery := range deliveries {
			if err := delivery.Wait(ctx); err != nil {
				return err
			}
		}
		q.task.tally.add(sent)
		q.engine.count(q.plan, sent)
		return nil
	}
}

// parts yields what comes of the records, in order. Each lane is at most one part ahead, which bounds the memory.
func (q *querySink) parts(ctx context.Context, records []data.Record) iter.Seq[part] {
	return func(yield func(part) bool) {
		inputs := slices.Collect(slices.Chunk(records, partRecords))
		results := make([]chan part, min(len(q.lanes), len(inputs)))
		var working sync.WaitGroup
		defer working.Wait()
		enough := make(chan struct{})
		defer close(enough)
		for n := range results {
			results[n] = make(chan part, 1)
			working.Go(func() {
				for i := n; i < len(inputs); i += len(results) {
					var p part
					p.err = health.Guard(func() error { return q.process(ctx, q.lanes[n], inputs[i], &p) })
					select {
					case results[n] <- p:
					case <-enough:
						return
					}
				}
			})
		}
		for i := range inputs {
			if !yield(<-results[i%len(results)]) {
				return
			}
		}
	}
}

func (q *querySink) process(ctx context.Context, l *lane, records []data.Record, p *part) error {
	l.inputs = l.inputs[:0]
	for i := range records {
		l.inputs = append(l.inputs, *records[i].Origin)
	}
	defer clear(l.inputs)
	l.out.Reset()
	if err := l.runner.Run(ctx, l.inputs, &l.out); err != nil {
		return err
	}
	var stop error
	end := len(records)
	for _, f := range l.out.Failures {
		p.faults = append(p.faults, fault{f, records[f.Input].Origin})
		if f.Kind == plan.Deserialization && q.engine.settings.failOnRead {
			end, stop = f.Input, q.stopAt(p.faults[len(p.faults)-1], failOnReadKey)
			break
		}
	}
	p.records = make([]kgo.Record, 0, len(l.out.Records))
	for i := 0; i < len(l.out.Records) && l.out.Records[i].Input < end; i++ {
		out := &l.out.Records[i]
		p.records = append(p.records, kafkaRecord(q.plan.Sink.Topic, out.Key, out.Value, out.Timestamp, out.Headers))
		if err := q.check(&p.records[len(p.records)-1]); err != nil {
			p.records = p.records[:len(p.records)-1]
			p.faults = append(p.faults, fault{plan.Failure{Kind: production, Err: err}, records[out.Input].Origin})
			if q.engine.settings.failOnWrite {
				return q.stopAt(p.faults[len(p.faults)-1], failOnWriteKey)
			}
		}
	}
	return stop
}

func (q *querySink) stopAt(f fault, option string) error {
	return plugin.Fatal(fmt.Errorf("%s. Nothing past it is committed. Mend the cause and RESUME %s, or set %s=false to leave such records to the processing log",
		f, syntax.Quote(q.task.query.ID), option))
}

// kafkaRecord leaves a negative timestamp to the producer, and the partition to the key.
func kafkaRecord(topic string, key, value []byte, timestamp int64, headers []data.RawHeader) kgo.Record {
	r := kgo.Record{Topic: topic, Partition: kafka.AnyPartition, Key: key, Value: value}
	if timestamp >= 0 {
		r.Timestamp = time.UnixMilli(timestamp)
	}
	for _, h := range headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
	}
	return r
}
