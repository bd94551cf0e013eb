package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// A round of a replay holds this much. Each round reads the sink's topics once, from its oldest letter on.
const (
	roundLetters = 100_000
	roundBytes   = 32 << 20
)

// ReplayOptions say which dead letters are written.
type ReplayOptions struct {
	// DryRun only counts.
	DryRun bool
	// Superseded writes those too whose key has a later record: for a sink that appends.
	Superseded bool
	// Unverified writes those too whose record has left its topic, so that nothing tells whether it was superseded.
	Unverified bool
}

// Replayed counts what became of the dead letters.
type Replayed struct {
	// Written were given to the sink, and Failed are bad still, and back in the dead-letter topic.
	Written int `json:"written"`
	Failed  int `json:"failed"`
	// Superseded were skipped for good.
	Superseded int `json:"superseded"`
	// Unverified were skipped, and are back in the dead-letter topic.
	Unverified int `json:"unverified"`
	// Unusable lack the headers that say where they came from, or a part that only their expired record had.
	Unusable int `json:"unusable"`
	// Reason is why the first of the failed ones did.
	Reason string `json:"reason,omitempty"`
}

type replayer struct {
	ReplayOptions
	Replayed
	task   *Task
	client *kafka.Client
	// group remembers how far the dead-letter topic has been replayed. It never has members.
	group string
}

// Replay gives a sink the dead letters that no earlier replay has dealt with. They go straight
// to the sink, through its converters and transforms, and not through its topics.
// No other task of the sink may run meanwhile, or an old row could overwrite a newer one.
func (t *Task) Replay(ctx context.Context, options ReplayOptions) (Replayed, error) {
	client, err := t.connect(ctx, t.Connector.Clients.Consumer, "reader")
	if err != nil {
		return Replayed{}, err
	}
	defer client.Close()
	r := &replayer{ReplayOptions: options, task: t, client: client, group: t.Connector.Clients.Consumer.GroupID + ".replay"}
	left, err := r.unread(ctx)
	for more := true; more && err == nil; {
		more, err = r.round(ctx, left)
	}
	return r.Replayed, err
}

// unread ends before the letters that this replay will add.
func (r *replayer) unread(ctx context.Context) (spans, error) {
	left, err := spansOf(ctx, r.client, r.task.Connector.Errors.Topic)
	if err != nil || len(left) == 0 {
		return nil, err
	}
	return left, Ask(ctx, r.client, func(ctx context.Context) error {
		done, err := kadm.NewClient(r.client.Client).FetchOffsets(ctx, r.group)
		for tp, s := range left {
			// One past the end is of an earlier topic of that name.
			if o, found := done.Lookup(tp.Topic, tp.Partition); found && o.At <= s.to {
				left[tp] = span{max(s.from, o.At), s.to}
			}
		}
		if err = cmp.Or(err, done.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("consumer group %s: %w", r.group, err)
		}
		return nil
	})
}

// round deals with the first letters of what is left, and moves that on.
func (r *replayer) round(ctx context.Context, left spans) (more bool, err error) {
	var pile pile
	var reached kadm.Offsets
	err = r.task.scan(ctx, left, func(record *kgo.Record) error {
		if more = len(pile.letters) >= roundLetters || pile.bytes >= roundBytes; more {
			return errEnough
		}
		tp := plugin.TopicPartition{Topic: record.Topic, Partition: record.Partition}
		left[tp] = span{record.Offset + 1, left[tp].to}
		reached.AddOffset(tp.Topic, tp.Partition, record.Offset+1, -1)
		if !pile.add(record, r.task.Connector.Name) {
			r.Unusable++
		}
		return nil
	})
	if err == nil {
		err = pile.verify(ctx, r.task, r.client)
	}
	if err != nil {
		return false, err
	}
	due, kept := r.sort(pile.letters)
	if r.DryRun || len(reached) == 0 {
		r.Written += len(due)
		return more, nil
	}
	if err := r.write(ctx, due, kept); err != nil {
		return false, err
	}
	return more, Ask(ctx, r.client, func(ctx context.Context) error {
		return kadm.NewClient(r.client.Client).CommitAllOffsets(ctx, r.group, reached)
	})
}

// sort returns the records to write, and the letters to keep for a later replay.
func (r *replayer) sort(letters []*foundLetter) (due, kept []*kgo.Record) {
	for _, l := range letters {
		switch {
		case l.superseded && !r.ReplayOptions.Superseded:
			r.Replayed.Superseded++
		case !l.inLog && l.partial:
			r.Unusable++
		case !l.inLog && l.record.Key != nil && !r.ReplayOptions.Unverified:
			r.Replayed.Unverified++
			kept = append(kept, &kgo.Record{Topic: l.letter.Topic, Partition: kafka.AnyPartition, Key: l.letter.Key, Value: l.letter.Value, Headers: l.letter.Headers, Timestamp: l.letter.Timestamp})
		default:
			due = append(due, l.record)
		}
	}
	return due, kept
}

func (r *replayer) write(ctx context.Context, due, kept []*kgo.Record) (err error) {
	if len(due)+len(kept) == 0 {
		return nil
	}
	t := r.task
	sink, err := t.Connector.Sink.Open(ctx, &sinkHost{host: host{t}, client: r.client})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, sink.Close()) }()
	policy := t.Connector.Errors
	policy.ContextHeaders = true // for the next replay
	watched := &replaySink{SinkTask: sink, failed: map[*data.Origin]error{}}
	// The client is in no group, so the writer's marks commit nothing.
	w := &writer{task: t, sink: watched, consumer: r.client, held: newHolds(t), post: postOffice{task: t, policy: policy}}
	defer w.close()
	if w.producer, err = t.openProducer(ctx, "dlq-producer"); err != nil {
		return err
	}
	d := newDecoder(ctx, t, nil)
	for records := range slices.Chunk(due, plugin.BatchRecords) {
		if err := r.writeBatch(ctx, d, w, watched, records); err != nil {
			return err
		}
	}
	if _, err := w.producer.topic(ctx, policy.Topic, nil); err != nil {
		return err
	}
	return Ask(ctx, w.producer.Client, func(ctx context.Context) error { return w.producer.produceAll(ctx, kept) })
}

func (r *replayer) writeBatch(ctx context.Context, d *decoder, w *writer, sink *replaySink, records []*kgo.Record) error {
	w.batch = chunk{}
	d.chunk = &w.batch
	origins := make([]data.Origin, len(records))
	for i, record := range records {
		if err := d.decodeRecord(record, &origins[i]); err != nil {
			return err
		}
	}
	undecoded := map[*data.Origin]error{}
	for _, f := range w.batch.failures {
		undecoded[f.origin] = f.err
	}
	clear(sink.failed)
	if err := w.writeBatch(ctx, len(w.batch.records)); err != nil {
		return err
	}
	for i := range origins {
		if why := cmp.Or(undecoded[&origins[i]], sink.failed[&origins[i]]); why == nil {
			r.Written++
		} else if r.Failed++; r.Reason == "" {
			r.Reason = r.task.Redactor.Text(why.Error())
		}
	}
	return nil
}

// replaySink notes the records that the writer will give up on. None is early, since nothing else is on its way.
type replaySink struct {
	plugin.SinkTask
	failed map[*data.Origin]error
}

func (s *replaySink) Write(ctx context.Context, records []data.Record) error {
	err := s.SinkTask.Write(ctx, records)
	if plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassBadRecord {
		return err
	}
	bad, known := plugin.BadIndex(err)
	if len(records) == 1 || known && bad == 0 {
		s.failed[records[0].Origin] = err
	}
	if _, early := plugin.Patience(err); early {
		return plugin.Early(bad, 0, err)
	}
	return err
}
