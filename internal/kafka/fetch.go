package kafka

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// fetchBudget is the memory that one round of fetches should fill once decompressed.
	fetchBudget = 3 << 20
	// recordOverhead is about what franz-go allocates for a record beside its bytes.
	recordOverhead = 256
	// firstFetch is small, since nothing is known yet about how the topic compresses.
	firstFetch = 64 << 10
	leastFetch = 16 << 10
)

// fetchLimits are the user's bounds on an adaptive fetch size.
type fetchLimits struct{ least, perPartition int32 }

func (s *Settings) declareFetch(o *plugin.Options) {
	size := func(key string, byDefault int, doc string, traits ...plugin.Trait) int32 {
		return int32(min(maxMessageBytes, o.Int(key, byDefault, doc, append(traits, plugin.AtLeast(0))...)))
	}
	least := size("fetch.min.bytes", 1, "The bytes that a broker collects before it answers a fetch.")
	most := size("fetch.max.bytes", 0, "The compressed bytes to fetch from a broker at once. By default this adapts, so that fetches decompress to about 3 MiB together.", plugin.NoDefault)
	perPartition := size("max.partition.fetch.bytes", fetchBudget, "The compressed bytes to fetch from one partition at once. A larger batch still arrives.")
	wait := o.Millis("fetch.max.wait.ms", 500*time.Millisecond, "How long a broker waits for fetch.min.bytes.")
	if most == 0 {
		s.fetch = &fetchLimits{max(least, leastFetch), perPartition}
		most = max(least, firstFetch)
	}
	s.add(
		kgo.FetchMinBytes(least), kgo.FetchMaxBytes(most), kgo.FetchMaxPartitionBytes(perPartition),
		kgo.FetchMaxWait(clamp(wait, 10*time.Millisecond, 10*time.Minute)),
		kgo.BrokerMaxReadBytes(max(100<<20, max(most, perPartition)+1<<20)),
	)
}

// fetchSizer keeps a consumer's memory level. Kafka limits a fetch by its
// compressed size, and JSON with schemas can be fifty times that in memory, so any
// fixed limit is too small for one topic and too large for another.
type fetchSizer struct {
	fetchLimits
	client *kgo.Client

	mu sync.Mutex
	// wire and memory are the sizes of recent batches, as fetched and as decoded.
	wire, memory float64
	// brokers each fill a fetch of their own.
	brokers map[int32]struct{}
}

func newFetchSizer(limits fetchLimits) *fetchSizer {
	return &fetchSizer{fetchLimits: limits, brokers: map[int32]struct{}{}}
}

func (f *fetchSizer) OnNewClient(client *kgo.Client) { f.client = client }

func (f *fetchSizer) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	const batchHeader = 61
	f.mu.Lock()
	defer f.mu.Unlock()
	f.brokers[broker.NodeID] = struct{}{}
	f.wire += float64(batch.CompressedBytes + batchHeader)
	f.memory += float64(batch.UncompressedBytes + batchHeader + batch.NumRecords*recordOverhead)
	if f.memory > fetchBudget { // forget the past, since a topic's contents change
		f.wire, f.memory = f.wire*fetchBudget/f.memory, fetchBudget
	}
	// The size grows no faster than the evidence: a few small batches say little.
	size := max(f.least, int32(min(fetchBudget*f.wire/f.memory, firstFetch+4*f.wire))/int32(len(f.brokers)))
	f.client.UpdateFetchMaxBytes(size, f.perPartition)
}
