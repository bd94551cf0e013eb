package plugin

import (
	"context"
	"errors"
	"time"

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
	// [BadRecordAt] spares it the search. [Early] is for a record that is not bad yet.
	Write(ctx context.Context, records []data.Record) error
	Close() error
}

// ForEver is the patience that never ends.
const ForEver time.Duration = -1

type earlyError struct {
	error
	patience time.Duration
}

func (e *earlyError) Unwrap() error { return e.error }

// Early is [BadRecordAt] for a record that may be written later, such as a row
// whose parent is in another partition. The worker writes the other partitions,
// and tries the record again; those behind it in its partition wait, uncommitted.
// If it has waited for longer than the patience, it is a bad record.
func Early(i int, patience time.Duration, err error) error {
	return BadRecordAt(i, &earlyError{err, patience})
}

// Patience returns what was given to Early.
func Patience(err error) (patience time.Duration, early bool) {
	if e, ok := errors.AsType[*earlyError](err); ok {
		return e.patience, true
	}
	return 0, false
}

// PartitionCounter is the Host that the worker gives to a sink.
type PartitionCounter interface {
	// Partitions returns how many partitions a topic has. It is for use within Write.
	Partitions(ctx context.Context, topic string) (int, error)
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

// OffsetKeeper is a SinkTask that stores, with the records, how far it has written
// each partition, and passes over those that the worker delivers again.
type OffsetKeeper interface {
	// Resume comes before the partitions' first records. It may come twice for one
	// start, and must have made a reset durable when it returns.
	Resume(ctx context.Context, starts []Start) error
}

// Start is a partition that a task begins to read.
type Start struct {
	TopicPartition
	// Group is the sink's consumer group.
	Group string
	// TopicID differs after the topic was made again. An old broker leaves it empty.
	TopicID string
	// Reset says that the partition does not go on from the sink's own commit: that
	// was moved or removed. What the task has stored of the partition is void.
	Reset bool
}
