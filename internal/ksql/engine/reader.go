package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/plugin"
)

// readPatience is how long a reader waits for records that it knows to be there.
const readPatience = 30 * time.Second

// reader reads a topic's committed records outside any group.
type reader struct {
	client *kafka.Client
	topic  string
	// unread has the end of each partition that has not reached it. It is nil if the reader has no end.
	unread offsets
}

// openReader reads from fixed offsets up to ends or, if that is nil, for ever. Partitions that are added later are then read from their start.
func (e *Engine) openReader(ctx context.Context, topic string, starts, ends offsets) (*reader, error) {
	r := &reader{topic: topic}
	from := map[int32]kgo.Offset{}
	if ends != nil {
		r.unread = offsets{}
	}
	for partition, start := range starts {
		if ends == nil || start < ends[partition] {
			from[partition] = kgo.NoResetOffset().At(start)
		}
		if start < ends[partition] {
			r.unread[partition] = ends[partition]
		}
	}
	if len(from) == 0 {
		return r, nil
	}
	clients, redactor, err := e.clients("")
	if err != nil {
		return nil, err
	}
	// A partition may end in a transaction's marker, which must be seen to know the end.
	r.client, err = pipeline.Connect(ctx, clients.Consumer, redactor.Logger(e.log),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: from}), kgo.KeepControlRecords())
	return r, redactor.Error(err)
}

func (r *reader) close() {
	if r.client != nil {
		r.client.Close()
	}
}

// addPartitions has a reader without an end read, from their start, those of a topic's partitions that it did not begin with.
func (r *reader) addPartitions(known, now int) {
	for partition := known; partition < now; partition++ {
		r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.topic: {int32(partition): kgo.NoResetOffset().AtStart()}})
	}
}

// next waits for records. It may return none, and returns [ErrComplete] at the end.
func (r *reader) next(ctx context.Context) ([]data.Origin, error) {
	if r.unread != nil && len(r.unread) == 0 {
		return nil, ErrComplete
	}
	patient, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	fetches := r.client.PollRecords(patient, plugin.BatchRecords)
	switch err := fetches.Err(); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded) && r.unread != nil:
		return nil, cmp.Or(r.client.Trouble(), plugin.Outage(fmt.Errorf("topic %s has given no records for %s, short of its end", r.topic, readPatience)))
	case errors.Is(err, context.DeadlineExceeded):
		return nil, pipeline.Ask(ctx, r.client, r.client.Check)
	case errors.Is(err, kerr.OffsetOutOfRange):
		return nil, plugin.Outage(fmt.Errorf("records of topic %s were deleted before they could be read: run the query again", r.topic))
	case err != nil:
		return nil, r.client.Explain(fmt.Errorf("reading topic %s: %w", r.topic, err))
	}
	origins := make([]data.Origin, 0, fetches.NumRecords())
	for record := range fetches.RecordsAll() {
		end, open := r.unread[record.Partition]
		if open && record.Offset >= end-1 {
			delete(r.unread, record.Partition)
			r.client.PauseFetchPartitions(map[string][]int32{r.topic: {record.Partition}})
		}
		if !record.Attrs.IsControl() && (r.unread == nil || record.Offset < end) {
			origins = append(origins, originOf(record))
		}
	}
	return origins, nil
}

// each visits the records up to the reader's end, or to the first error.
func (r *reader) each(ctx context.Context, visit func(*data.Origin) error) error {
	for {
		origins, err := r.next(ctx)
		if errors.Is(err, ErrComplete) {
			return nil
		}
		for i := 0; i < len(origins) && err == nil; i++ {
			err = visit(&origins[i])
		}
		if err != nil {
			return err
		}
	}
}

func originOf(r *kgo.Record) data.Origin {
	o := data.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		o.Headers = append(o.Headers, data.RawHeader{Name: h.Key, Value: h.Value})
	}
	return o
}
