package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// decoder polls Kafka and turns what it gets into chunks.
type decoder struct {
	ctx   context.Context
	task  *Task
	chain *chain
	held  *holds
	// backlog is how far each partition's last polled record is from the end.
	backlog map[plugin.TopicPartition]int64

	chunk *chunk
	// record is here so that handing it to a transform allocates nothing.
	record data.Record
}

func newDecoder(ctx context.Context, t *Task, held *holds) *decoder {
	t.Monitor.Backlog.Store(0) // the last run's share
	return &decoder{ctx: ctx, task: t, held: held, chain: newChain(t.Connector.Steps), backlog: map[plugin.TopicPartition]int64{}}
}

func (d *decoder) run(client *kafka.Client, q *queue) error {
	defer client.AllowRebalance()
	for {
		quiet, cancel := context.WithTimeout(d.ctx, watchEvery)
		release := context.AfterFunc(d.held.freed, cancel)
		fetches := client.PollRecords(quiet, cmp.Or(d.task.Connector.Clients.Consumer.MaxPollRecords, plugin.BatchRecords))
		release()
		cancel()
		if d.ctx.Err() != nil {
			return nil
		}
		c := d.decode(fetches)
		c.err = cmp.Or(c.err, d.fetchError(client, fetches))
		if len(c.last) == 0 && c.err == nil && d.held.freed.Err() == nil {
			clear(d.backlog)
			c.call = func() { d.idle(client) }
		}
		if q.put(d.ctx, c) != nil {
			return nil
		}
		if c.err != nil {
			<-d.ctx.Done() // the writer ends the run, once it has written what came before
			return nil
		}
		if err := d.rewind(client, q, fetches); err != nil {
			return err
		}
		if err := d.held.readAgain(d.ctx, q); err != nil {
			return err
		}
		client.AllowRebalance()
	}
}

// idle tells a quiet topic from a broker that is gone.
func (d *decoder) idle(client *kafka.Client) {
	if client.Trouble() != nil {
		if err := Ask(d.ctx, client, client.Check); err != nil {
			if d.ctx.Err() == nil {
				d.task.Monitor.Outage(d.task.Redactor.Error(err))
			}
			return
		}
	}
	if _, generation := client.GroupMetadata(); generation >= 0 || len(client.GetConsumeTopics()) == 0 {
		d.task.Monitor.Backlog.Store(0)
		d.held.progress(time.Now())
	}
}

func (d *decoder) fetchError(client *kafka.Client, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		_, truncated := errors.AsType[*kgo.ErrDataLoss](f.Err)
		switch {
		case (errors.Is(f.Err, context.DeadlineExceeded) || errors.Is(f.Err, context.Canceled)) && f.Topic == "":
		case truncated && d.task.Connector.Clients.Consumer.ResetsOffsets:
		case truncated || errors.Is(f.Err, kerr.OffsetOutOfRange):
			return d.gap(f)
		case f.Topic == "":
			return client.Explain(fmt.Errorf("consumer group %s: %w", d.task.Connector.Clients.Consumer.GroupID, f.Err))
		default:
			return client.Explain(fmt.Errorf("reading topic %s, partition %d: %w", f.Topic, f.Partition, f.Err))
		}
	}
	return nil
}

// rewind follows logs that were cut back. The client reads on from the cut by itself,
// but would take no mark below those from before it, and so commit nothing.
func (d *decoder) rewind(client *kafka.Client, q *queue, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		cut, truncated := errors.AsType[*kgo.ErrDataLoss](f.Err)
		if !truncated {
			continue
		}
		if err := q.after(d.ctx, func() error { return d.held.cutBack(plugin.TopicPartition{Topic: f.Topic, Partition: f.Partition}) }); err != nil {
			return err
		}
		d.task.Log.Warn(fmt.Sprintf("topic %s, partition %d was cut back from offset %d to %d: going on from there, as auto.offset.reset allows",
			f.Topic, f.Partition, cut.ConsumedTo, cut.ResetTo))
		at := map[string]map[int32]kgo.EpochOffset{f.Topic: {f.Partition: {Epoch: -1, Offset: cut.ResetTo}}}
		client.SetOffsets(at)
		client.MarkCommitOffsets(at)
	}
	return nil
}

// GapError says that a partition no longer has the offset to read next.
type GapError struct {
	Topic     string
	Partition int32
}

func (e *GapError) Error() string {
	return fmt.Sprintf("gap in topic %s, partition %d", e.Topic, e.Partition)
}

func (d *decoder) gap(f kgo.FetchError) error {
	return plugin.Fatal(fmt.Errorf("%w: the offset where this sink stands is no longer in the log, "+
		"because records expired before they were written, or the topic was cut back or made again. "+
		`To go on with what is left: curl -X PATCH -H 'Content-Type: application/json' `+
		`-d '{"consumer.override.auto.offset.reset":"earliest"}' WORKER/connectors/%s/config`, &GapError{f.Topic, f.Partition}, url.PathEscape(d.task.Connector.Name)))
}

func (d *decoder) decode(fetches kgo.Fetches) *chunk {
	n := fetches.NumRecords()
	c := &chunk{records: make([]data.Record, 0, n)}
	d.chunk = c
	origins := make([]data.Origin, n)
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		var last *kgo.Record
		for _, r := range p.Records {
			if c.err == nil && !r.Attrs.IsControl() {
				c.err, origins = d.decodeRecord(r, &origins[0]), origins[1:]
			}
			if c.err != nil {
				break
			}
			last = r
			c.bytes += int64(sizeOf(r))
		}
		if last != nil {
			c.last = append(c.last, last)
			d.noteBacklog(plugin.TopicPartition{Topic: p.Topic, Partition: p.Partition}, max(0, p.HighWatermark-last.Offset-1))
		}
	})
	c.weight = c.bytes + int64(3*recordSize*n)
	return c
}

func (d *decoder) noteBacklog(tp plugin.TopicPartition, records int64) {
	d.task.Monitor.Backlog.Add(records - d.backlog[tp])
	d.backlog[tp] = records
}

func (d *decoder) decodeRecord(r *kgo.Record, origin *data.Origin) (err error) {
	*origin = data.Origin{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, LeaderEpoch: r.LeaderEpoch,
		Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value,
	}
	rec := &d.record
	*rec = data.Record{Topic: r.Topic, Partition: data.Some(r.Partition), Origin: origin}
	if origin.Timestamp >= 0 {
		rec.Timestamp = data.Some(origin.Timestamp)
	}
	if len(r.Headers) > 0 {
		origin.Headers, rec.Headers = make([]data.RawHeader, len(r.Headers)), make([]data.Header, len(r.Headers))
	}
	for i, h := range r.Headers {
		origin.Headers[i], rec.Headers[i].Name = data.RawHeader{Name: h.Key, Value: h.Value}, h.Key
	}

	c, slab := &d.task.Connector.Converters, &d.chain.slab
	slab.NextRecord()
	if rec.KeySchema, rec.Key, err = c.Key.Decode(d.ctx, origin, r.Key, slab); err != nil {
		return d.failed(rec, converterFailure(stageKey, c.Key, err))
	}
	if rec.ValueSchema, rec.Value, err = c.Value.Decode(d.ctx, origin, r.Value, slab); err != nil {
		return d.failed(rec, converterFailure(stageValue, c.Value, err))
	}
	for i, raw := range r.Headers {
		h := &rec.Headers[i]
		if h.Schema, h.Value, err = c.Header.Decode(d.ctx, origin, raw.Value, slab); err != nil {
			return d.failed(rec, converterFailure(stageHeader, c.Header, err))
		}
	}
	return d.chain.run(rec, 0, d)
}

func (d *decoder) passed(rec *data.Record) error {
	d.chunk.records = append(d.chunk.records, *rec)
	return nil
}

func (d *decoder) failed(rec *data.Record, f *failure) error {
	if !f.blamesRecord() {
		return f.err
	}
	d.chunk.failures = append(d.chunk.failures, placedFailure{f, rec.Origin, len(d.chunk.records)})
	return nil
}
