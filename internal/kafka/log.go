package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// logPatience bounds a request of a Log.
	logPatience = 30 * time.Second
	// holeProbeEvery is how often a wait that gets no further asks whether there is anything to wait for.
	holeProbeEvery = time.Second
)

// Log follows the committed records of a topic that holds state, from its start, and appends to it.
type Log struct {
	Topic  string
	client *Client
	done   chan struct{}
	// patience is how long a wait may get no further.
	patience time.Duration

	mu      sync.Mutex
	next    map[int32]int64 // the first offset of each partition that is not applied
	moved   chan struct{}   // closed when next changes
	trouble error           // of the last fetch
}

// FollowLog calls apply with each record, in order within a partition, on one goroutine.
func FollowLog(s *Settings, log *slog.Logger, topic string, apply func(*kgo.Record)) (*Log, error) {
	client, err := s.NewClient(log,
		kgo.ConsumeTopics(topic), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), // the last offset may be a transaction's marker
		kgo.FetchMaxWait(holeProbeEvery/2), // a probe queues behind the consumer's fetch
		// Whatever a connector asks for its own records, a key keeps to one partition and a write is durable.
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // as Java writes them, whose workers may be unable to load a native codec
		kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0), kgo.AllowIdempotentProduceCancellation())
	if err != nil {
		return nil, err
	}
	l := &Log{Topic: topic, client: client, done: make(chan struct{}), patience: logPatience, next: map[int32]int64{}, moved: make(chan struct{})}
	go l.follow(apply)
	return l, nil
}

func (l *Log) follow(apply func(*kgo.Record)) {
	defer close(l.done)
	for {
		fetches := l.client.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		next := map[int32]int64{}
		for r := range fetches.RecordsAll() {
			if next[r.Partition] = r.Offset + 1; !r.Attrs.IsControl() {
				apply(r)
			}
		}
		l.advance(next, fetches.Err())
	}
}

func (l *Log) advance(next map[int32]int64, trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition, offset := range next {
		l.next[partition] = max(l.next[partition], offset)
	}
	l.trouble = trouble
	close(l.moved)
	l.moved = make(chan struct{})
}

// Close ends the following, and fails the appends under way.
func (l *Log) Close() {
	l.client.Close()
	<-l.done
}

// Append returns once the records are durable. After an error, some may have been stored.
func (l *Log) Append(ctx context.Context, records ...*kgo.Record) error {
	timed, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	return l.explain(ctx, l.client.ProduceSync(timed, records...).FirstErr())
}

// CatchUp returns once all that was stored before the call is applied. It waits for open transactions.
func (l *Log) CatchUp(ctx context.Context) error {
	timed, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	ends, err := kadm.NewClient(l.client.Client).ListEndOffsets(timed, l.Topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return l.explain(ctx, err)
	}
	for partition, end := range ends[l.Topic] {
		if err := l.Reach(ctx, partition, end.Offset); err != nil {
			return err
		}
	}
	return nil
}

// Reach returns once a partition's records before an offset are applied.
func (l *Log) Reach(ctx context.Context, partition int32, end int64) error {
	probe := time.NewTicker(holeProbeEvery)
	defer probe.Stop()
	// Only this partition's progress counts: the others may never rest.
	for reached, since, open := int64(-1), time.Now(), false; ; {
		l.mu.Lock()
		next, moved, trouble := l.next[partition], l.moved, l.trouble
		l.mu.Unlock()
		if next >= end {
			return nil
		}
		if next > reached {
			reached, since, open = next, time.Now(), false
			probe.Reset(holeProbeEvery)
		} else if time.Since(since) >= l.patience {
			stuck := fmt.Errorf("partition %d is read only up to offset %d of %d", partition, next, end)
			if open {
				return plugin.Outage(fmt.Errorf("topic %s: %w, where a transaction is open: if that outlasts its timeout, see kafka-transactions.sh find-hanging", l.Topic, stuck))
			}
			return l.explain(ctx, cmp.Or(trouble, stuck))
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.done:
			return l.explain(ctx, kgo.ErrClientClosed)
		case <-probe.C:
			open = l.skipHole(ctx, partition, next)
		}
	}
}

// skipHole moves past offsets at a partition's end that hold no record any more, of which a consumer never hears.
// It reports whether an open transaction is what stands in the way.
func (l *Log) skipHole(ctx context.Context, partition int32, from int64) (open bool) {
	ctx, cancel := context.WithTimeout(ctx, logPatience/10)
	defer cancel()
	admin := kadm.NewClient(l.client.Client)
	metadata, _ := admin.Metadata(ctx, l.Topic) // a failure shows when the wait times out
	starts, _ := admin.ListStartOffsets(ctx, l.Topic)
	start, listed := starts.Lookup(l.Topic, partition)
	topic, known := metadata.Topics[l.Topic]
	if !known || !listed || start.Err != nil {
		return false
	}
	if start.Offset > from {
		l.advance(map[int32]int64{partition: start.Offset}, nil)
		return false
	}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, from, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // read_committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, l.client.Broker(int(topic.Partitions[partition].Leader)))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return false
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted(), Topic: l.Topic, Partition: partition}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if fetched.Err == nil && len(fetched.Records) == 0 && next > from {
		l.advance(map[int32]int64{partition: next}, nil)
	}
	return fetched.Err == nil && fetched.LastStableOffset <= next && fetched.LastStableOffset < fetched.HighWatermark
}

func (l *Log) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		err = cmp.Or(l.client.Trouble(), plugin.Outage(fmt.Errorf("no answer from Kafka within %s", logPatience)))
	case errors.Is(err, kerr.MessageTooLarge):
		err = plugin.Fatal(errors.New("a record is larger than 1 MB, or than the topic's max.message.bytes"))
	}
	return fmt.Errorf("topic %s: %w", l.Topic, l.client.Explain(err))
}
