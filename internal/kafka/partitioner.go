package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin"
)

// AnyPartition as a record's Partition leaves the choice to the partitioner.
const AnyPartition = -1

// stickyBytes of records without a key go to one partition before the next is picked.
const stickyBytes = 64 << 10

func declarePartitioner(o *plugin.Options) kgo.Partitioner {
	const (
		key        = "partitioner.class"
		roundRobin = "org.apache.kafka.clients.producer.RoundRobinPartitioner"
	)
	class := o.String(key, "", "Empty hashes keys as Java does. "+roundRobin+" spreads records evenly, whatever their keys.", plugin.ShownAs(plugin.TypeClass))
	hashKeys := !o.Bool("partitioner.ignore.keys", false, "Place records as if they had no key.")
	adaptive := o.Bool("partitioner.adaptive.partitioning.enable", true, "Send fewer records without a key to partitions that have a backlog.")
	o.Ignore("records without a key already avoid partitions that have a backlog or no leader", "partitioner.availability.timeout.ms")
	switch class {
	case roundRobin:
		return explicitFirst{kgo.RoundRobinPartitioner()}
	case "org.apache.kafka.clients.producer.UniformStickyPartitioner":
		hashKeys = false
	case "", "org.apache.kafka.clients.producer.internals.DefaultPartitioner":
	default:
		o.Fault(key, "is not supported: Java classes cannot be loaded; remove it, or use %s", roundRobin)
	}
	// Without a hasher of ours, franz-go uses Java's: murmur2, on empty keys too.
	return explicitFirst{kgo.UniformBytesPartitioner(stickyBytes, adaptive, hashKeys, nil)}
}

// explicitFirst asks its partitioner only about records that name no partition.
type explicitFirst struct{ kgo.Partitioner }

func (p explicitFirst) ForTopic(topic string) kgo.TopicPartitioner {
	inner := p.Partitioner.ForTopic(topic)
	byBacklog, _ := inner.(kgo.TopicBackupPartitioner)
	return &explicitFirstTopic{inner, byBacklog}
}

type explicitFirstTopic struct {
	kgo.TopicPartitioner
	byBacklog kgo.TopicBackupPartitioner // nil for round robin
}

// RequiresConsistency makes an explicit number count among all partitions, not only the available ones.
func (p *explicitFirstTopic) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition >= 0 || p.TopicPartitioner.RequiresConsistency(r)
}

func (p *explicitFirstTopic) PartitionByBackup(r *kgo.Record, n int, backlog kgo.TopicBackupIter) int {
	switch {
	case r.Partition >= 0:
		return int(r.Partition)
	case p.byBacklog != nil:
		return p.byBacklog.PartitionByBackup(r, n, backlog)
	}
	return p.Partition(r, n)
}
