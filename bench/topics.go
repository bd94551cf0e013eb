package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"hash"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// newTopic creates a topic of one partition, until t ends.
func (b *bench) newTopic(t rig.T, topic string) { b.newPartitionedTopic(t, topic, 1) }

func (b *bench) newPartitionedTopic(t rig.T, topic string, partitions int32) {
	b.kafka.CreateTopic(t, topic, partitions)
	t.Cleanup(func() {
		if _, err := b.kafka.Admin.DeleteTopic(context.Background(), topic); err != nil {
			t.Logf("deleting topic %s: %v", topic, err)
		}
	})
}

// topicJob is a job whose output is a new topic.
func (b *bench) topicJob(t rig.T, topic string, connector, peerConnector rig.Props) job {
	b.newTopic(t, topic)
	return job{
		connector:     connector,
		peerConnector: peerConnector,
		delivered:     func() int { return int(b.kafka.EndOffsets(t, topic)[0]) },
		digest: func() string {
			d := newRecordDigest()
			b.kafka.Scan(t, topic, d.add)
			return d.String()
		},
	}
}

// recordDigest sums up the keys, headers and values of records, in order. It
// keeps the first value, which explains most differences.
type recordDigest struct {
	hash  hash.Hash
	count int
	first string
}

func newRecordDigest() *recordDigest { return &recordDigest{hash: sha256.New()} }

func (d *recordDigest) add(r *kgo.Record) {
	if d.count++; d.count == 1 {
		d.first = string(r.Value)
	}
	fmt.Fprintf(d.hash, "%t %q %q %d %s", r.Key == nil, r.Key, r.Headers, len(r.Value), r.Value)
}

func (d *recordDigest) String() string {
	return fmt.Sprintf("%d records, SHA-256 %x, starting with %s", d.count, d.hash.Sum(nil), d.first)
}

// produce writes the bench's number of records, compressed as both sides do.
func (b *bench) produce(topic string, value func(i int) []byte) {
	b.produceRecords(topic, func(i int) *kgo.Record { return &kgo.Record{Value: value(i)} })
}

func (b *bench) produceRecords(topic string, record func(i int) *kgo.Record) {
	ctx := context.Background()
	client := b.kafka.Client(b, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.MaxBufferedRecords(50_000))
	defer client.Close()
	failure := kgo.AbortingFirstErrPromise(client)
	for i := range b.rows {
		client.Produce(ctx, record(i), failure.Promise())
	}
	rig.Must(b, client.Flush(ctx))
	rig.Must(b, failure.Err())
}

// produceRate is the speed of a producer whose values are ready made. It goes
// round more of them than fit a batch, so they compress no better than usual.
func (b *bench) produceRate(value func(i int) []byte) float64 {
	var t rig.Scope
	defer t.Close()
	topic := "limit-" + rand.Text()
	b.newTopic(&t, topic)
	values := make([][]byte, 10_000)
	for i := range values {
		values[i] = value(i)
	}
	return b.rate(func() { b.produce(topic, func(i int) []byte { return values[i%len(values)] }) })
}

// consumeRate is the speed of a consumer that ignores what it reads.
func (b *bench) consumeRate(topic string) float64 {
	return b.rate(func() { b.kafka.Scan(b, topic, func(*kgo.Record) {}) })
}
