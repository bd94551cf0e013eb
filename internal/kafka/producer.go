package kafka

import (
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin"
)

// maxBufferedRecords bounds the bookkeeping of tiny records, which buffer.memory does not count.
const maxBufferedRecords = 50_000

func (s *Settings) declareProducer(o *plugin.Options) {
	s.MaxRequestSize = min(maxMessageBytes, o.Int("max.request.size", 1<<20,
		"The size in bytes of the largest record or batch, before compression.", plugin.AtLeast(1024)))
	s.BufferMemory = max(int64(s.MaxRequestSize), o.Long("buffer.memory", 16<<20,
		"The bytes of records that may wait for Kafka's acknowledgement.", plugin.AtLeast(0)))
	missingTopic := o.Millis("max.block.ms", 10*time.Second,
		"About how long records wait for a topic that does not exist before that is reported, at most a minute.")
	s.add(
		kgo.ProducerBatchMaxBytes(int32(s.MaxRequestSize)),
		kgo.BrokerMaxWriteBytes(int32(max(s.MaxRequestSize+1<<20, 16<<20))),
		kgo.MaxBufferedBytes(int(s.BufferMemory)),
		kgo.MaxBufferedRecords(maxBufferedRecords),
		kgo.ProducerLinger(min(time.Minute, o.Millis("linger.ms", 0, "How long a record waits for others to share its batch. Batches grow under load without it."))),
		declareCompression(o),
		kgo.RecordPartitioner(declarePartitioner(o)),
		kgo.AllowAutoTopicCreation(),
		kgo.UnknownTopicRetries(int(clamp(missingTopic, time.Second, time.Minute)/metadataPause)),
	)
	s.TransactionTimeout = o.Millis("transaction.timeout.ms", time.Minute, "How long a transaction may stay open.", plugin.AtMost(1<<31-1))
	s.add(kgo.TransactionTimeout(s.TransactionTimeout))
	if o.Bool("partitioner.rack.aware", false, "Send records without a key to partitions that are led from client.rack.") {
		s.add(kgo.RackAwarePartitioning())
	}
	s.declareAcks(o)

	o.Ignore("a batch holds whatever is waiting, up to max.request.size", "batch.size")
	o.Ignore("buffers are allocated as needed", "buffer.memory.allocation.strategy")
	o.Ignore("delivery is retried until it succeeds", "retries", "delivery.timeout.ms")
	o.Ignore("order is always kept, with five requests in flight when idempotent and otherwise one", "max.in.flight.requests.per.connection")
	o.Ignore("a topic's metadata is kept while the client lives", "metadata.max.idle.ms")
	o.Ignore("converters serialize records", "key.serializer", "value.serializer")
	o.Ignore("the worker names its own transactions", "transactional.id")
	if o.Bool("transaction.two.phase.commit.enable", false, "Only false is supported.") {
		o.Fault("transaction.two.phase.commit.enable", "is not supported: no outside coordinator takes part in Millrace's transactions; remove it")
	}
}

func (s *Settings) declareAcks(o *plugin.Options) {
	acks := o.Choice("acks", "all", []string{"all", "-1", "1", "0"},
		"Who must have a record before it counts as written: all in-sync replicas, the leader (1) or nobody (0).")
	all := acks == "all" || acks == "-1"
	const idempotence = "enable.idempotence"
	idempotent := o.Bool(idempotence, all, "Let brokers discard the repeats that retries cause. It needs acks=all, and is off by default otherwise.")
	if idempotent && !all {
		o.Fault(idempotence, "needs acks=all: remove one of the two")
	}
	if s.Idempotent = idempotent; !idempotent {
		s.add(kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(1))
	}
	switch acks {
	case "0":
		s.add(kgo.RequiredAcks(kgo.NoAck()))
	case "1":
		s.add(kgo.RequiredAcks(kgo.LeaderAck()))
	default:
		s.add(kgo.RequiredAcks(kgo.AllISRAcks()))
	}
	if !all {
		o.Notice("acks", "is %s, so records can be lost when a broker fails", acks)
	}
}

func declareCompression(o *plugin.Options) kgo.Opt {
	codec := o.Choice("compression.type", "lz4", []string{"none", "gzip", "snappy", "lz4", "zstd"}, "How batches are compressed.")
	gzipLevel := o.Int("compression.gzip.level", -1, "The level for gzip, from 1 to 9, or -1 for its default.", plugin.AtLeast(-1), plugin.AtMost(9))
	lz4Level := o.Int("compression.lz4.level", 9, "The level for lz4. As in Java, 9 is the fast compressor and any other a slower, tighter one.", plugin.AtLeast(1), plugin.AtMost(17))
	zstdLevel := o.Int("compression.zstd.level", 3, "The level for zstd. The nearest of four speeds is used.", plugin.AtMost(22))
	switch {
	case codec == "gzip":
		return kgo.ProducerBatchCompression(kgo.GzipCompression().WithLevel(gzipLevel))
	case codec == "snappy":
		return kgo.ProducerBatchCompression(kgo.SnappyCompression())
	case codec == "zstd":
		return kgo.ProducerBatchCompression(kgo.ZstdCompression().WithLevel(int(zstd.EncoderLevelFromZstd(zstdLevel))))
	case codec == "lz4" && lz4Level == 9:
		return kgo.WithCompressor(&lz4Compressor{level: lz4.Fast})
	case codec == "lz4":
		return kgo.WithCompressor(&lz4Compressor{level: lz4.Level1 << ((lz4Level - 1) / 2)})
	}
	return kgo.ProducerBatchCompression(kgo.NoCompression())
}
