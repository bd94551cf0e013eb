package plugin

import (
	"context"

	"github.com/millrace-cdc/millrace/data"
)

// SinkType is a sink connector plugin.
type SinkType struct {
	Info
	// TaskClass is the Java class of the tasks, which task configs carry.
	TaskClass string
	New       func(o *Options) Sink
}

// Declare implements Plugin.
func (t SinkType) Declare(o *Options) { t.New(o) }

// Sink is a configured sink connector. Its methods are called concurrently.
type Sink interface {
	// Check is as [Source.Check].
	Check(ctx context.Context) (Faults, error)
	// Open connects one task. After an [Outage], here or in the task, the worker
	// closes the task, waits, opens another and delivers again what was not
	// written, so a sink needs no retry loop.
	Open(ctx context.Context, host Host) (SinkTask, error)
}

// SinkTask writes records. Its methods are called one at a time.
type SinkTask interface {
	// Write makes the records durable, keeping the order within each partition;
	// when it returns nil, the worker may commit their offsets. The task may keep
	// values but not the slice. Batches grow with the backlog.
	//
	// A [BadRecord] error promises that none of the records were written. The
	// worker then writes them in smaller groups until it has found the bad one;
	// [BadRecordAt] spares it the search.
	Write(ctx context.Context, records []data.Record) error
	Close() error
}

// TopicPartition names a partition of a Kafka topic.
type TopicPartition struct {
	Topic     string
	Partition int32
}

// PartitionOwner is a SinkTask that wants to hear which partitions it has.
type PartitionOwner interface {
	// Assigned comes before the partitions' first records. The map holds each one's
	// committed offset, negative for none; the task may change an entry to seek there.
	Assigned(ctx context.Context, offsets map[TopicPartition]int64) error
	// Revoked comes after the partitions' last records.
	Revoked(partitions []TopicPartition)
}
