package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxBrowseStride bounds how many offsets of a partition one look goes back over.
const maxBrowseStride = 1 << 16

// TopicSize is what a topic holds.
type TopicSize struct {
	Name       string `json:"name"`
	Partitions int    `json:"partitions"`
	// Offsets is more than its records if it is compacted or written in transactions.
	Offsets int64 `json:"offsets"`
}

// Bookmark names partitions, each with the offset before which a reading is to end.
type Bookmark map[int32]int64

// TopicSizes lists the topics that pass a test, by name.
func (t *Task) TopicSizes(ctx context.Context, wanted func(topic string) bool) ([]TopicSize, error) {
	client, err := t.connect(ctx, t.Connector.Clients.Consumer, "reader")
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var all kadm.TopicDetails
	if err := Ask(ctx, client, func(ctx context.Context) (err error) {
		all, err = kadm.NewClient(client.Client).ListTopics(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(all.Names(), func(topic string) bool { return !wanted(topic) })
	held, err := spansOf(ctx, client, names...)
	offsets := map[string]int64{}
	for tp, s := range held {
		offsets[tp.Topic] += max(0, s.to-s.from)
	}
	sizes := make([]TopicSize, len(names))
	for i, name := range names {
		sizes[i] = TopicSize{name, len(all[name].Partitions), offsets[name]}
	}
	return sizes, err
}

// Newest returns about limit records, shared among the partitions, the newest first. They are the last before
// a bookmark or, if that is nil, the last of the topic. older leads on, and is empty at the topic's start.
func (t *Task) Newest(ctx context.Context, topic string, before Bookmark, limit int) (records []data.Origin, older Bookmark, err error) {
	client, err := t.connect(ctx, t.Connector.Clients.Consumer, "reader")
	if err != nil {
		return nil, nil, err
	}
	left, err := spansOf(ctx, client, topic)
	if client.Close(); err != nil {
		return nil, nil, err
	}
	for tp, s := range left {
		if before != nil {
			s.to = min(s.to, before[tp.Partition])
		}
		left.keep(tp, s)
	}
	share := max(1, limit/max(1, len(left)))
	// Compaction and transactions leave offsets without a record, so a look may find nothing.
	for stride := int64(2 * share); len(left) > 0 && len(records) == 0 && stride <= maxBrowseStride; stride *= 16 {
		if records, err = t.takeLast(ctx, left, stride, share); err != nil {
			return nil, nil, err
		}
	}
	older = Bookmark{}
	for tp, s := range left {
		older[tp.Partition] = s.to
	}
	return records, older, nil
}

// keep sets a partition's span, or drops the partition if the span is empty.
func (all spans) keep(tp plugin.TopicPartition, s span) {
	if all[tp] = s; s.from >= s.to {
		delete(all, tp)
	}
}

// takeLast returns up to share records from the last stride offsets of each span, and shortens the spans by what it has covered.
func (t *Task) takeLast(ctx context.Context, left spans, stride int64, share int) (records []data.Origin, err error) {
	tails, found := spans{}, map[int32][]data.Origin{}
	for tp, s := range left {
		tails[tp] = span{max(s.from, s.to-stride), s.to}
	}
	err = t.scan(ctx, tails, func(r *kgo.Record) error {
		o := data.Origin{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			o.Headers = append(o.Headers, data.RawHeader{Name: h.Key, Value: h.Value})
		}
		last := found[r.Partition]
		found[r.Partition] = append(last[max(0, len(last)-share+1):], o)
		return nil
	})
	for tp, tail := range tails {
		last := found[tp.Partition]
		if len(last) == share {
			tail.from = last[0].Offset
		}
		left.keep(tp, span{left[tp].from, tail.from})
		records = append(records, last...)
	}
	slices.SortFunc(records, func(a, b data.Origin) int {
		if len(tails) == 1 { // timestamps need not rise with offsets
			return cmp.Compare(b.Offset, a.Offset)
		}
		return cmp.Or(cmp.Compare(b.Timestamp, a.Timestamp), cmp.Compare(a.Partition, b.Partition), cmp.Compare(b.Offset, a.Offset))
	})
	return records, err
}
