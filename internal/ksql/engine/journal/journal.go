// Package journal keeps an ordered list of changes in a Kafka topic, for any number of writers.
//
// Each entry carries its place in the list. A writer reads to the end, decides on a change, and appends it
// with the next place. Of the entries that claim one place, the first in the topic counts and every reader
// passes over the others, so all agree without a lock, and a writer that was too slow finds out.
package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/plugin"
)

// version is that of the entries which this release writes, and the highest that it reads.
const version = 1

// ErrLostRace says that another writer took the place. Its change has been applied, and ours has not.
var ErrLostRace = errors.New("another server changed the catalog at the same time")

// Topic is a topic of one partition that keeps its records for ever.
type Topic interface {
	Name() string
	// Read calls visit for the records from an offset to the present end, and returns that end.
	// A topic that does not exist is empty.
	Read(ctx context.Context, from int64, visit func(offset int64, value []byte) error) (end int64, err error)
	// Append creates the topic if need be, and returns the record's offset.
	Append(ctx context.Context, key, value []byte) (offset int64, err error)
}

type entry struct {
	Version  int   `json:"version"`
	Sequence int64 `json:"sequence"`
	// Writer is random, so that a writer knows its own entry.
	Writer string          `json:"writer"`
	Change json.RawMessage `json:"change"`
}

// Journal is a list of changes of type C. It is not safe for concurrent use.
type Journal[C any] struct {
	topic Topic
	apply func(sequence int64, change C)
	// next is the offset to read, and sequence the place of the last change that counted.
	next, sequence int64
	// pending is the Writer of the entry being appended, until that entry is applied.
	pending string
}

// New returns a journal that has read nothing yet. It calls apply once for each change, in order.
func New[C any](topic Topic, apply func(sequence int64, change C)) *Journal[C] {
	return &Journal[C]{topic: topic, apply: apply}
}

// CatchUp applies the changes that are new in the topic.
func (j *Journal[C]) CatchUp(ctx context.Context) error {
	end, err := j.topic.Read(ctx, j.next, j.take)
	if err != nil {
		return err
	}
	if end < j.next {
		return j.damaged("has lost records, or was deleted: restore it, or restart to go on with what it holds now")
	}
	j.next = end
	return nil
}

// Append stores and applies a change that was decided on after [Journal.CatchUp].
// After an error other than [ErrLostRace], a later CatchUp may still find it.
func (j *Journal[C]) Append(ctx context.Context, change C) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	j.pending = rand.Text()
	value, err := json.Marshal(entry{version, j.sequence + 1, j.pending, body})
	if err != nil {
		return err
	}
	// With a key of its own, an entry outlasts even a compaction that someone switches on.
	offset, err := j.topic.Append(ctx, []byte(j.pending), value)
	switch {
	case err != nil:
	case offset == j.next:
		err = j.take(offset, value)
	default:
		err = j.CatchUp(ctx)
	}
	if err == nil && j.pending != "" {
		return ErrLostRace
	}
	return err
}

func (j *Journal[C]) take(offset int64, value []byte) error {
	var e entry
	switch err := json.Unmarshal(value, &e); {
	case e.Version > version:
		return j.damaged("has a record of version %d at offset %d, and this release reads up to version %d: run the newer release", e.Version, offset, version)
	case err != nil || e.Version < 1 || e.Sequence < 1:
		return j.damaged("has a record at offset %d that Millrace did not write: copy the others, in order, to the catalog of a new ksql.service.id", offset)
	case e.Sequence > j.sequence+1:
		return j.damaged("lacks changes %d to %d, which retention or a deletion has removed: restore them, or run the statements again under a new ksql.service.id",
			j.sequence+1, e.Sequence-1)
	case e.Sequence == j.sequence+1:
		var change C
		if err := json.Unmarshal(e.Change, &change); err != nil {
			return j.damaged("has a change at offset %d that cannot be read: %v", offset, err)
		}
		if j.sequence++; e.Writer == j.pending {
			j.pending = ""
		}
		j.apply(j.sequence, change)
	}
	j.next = offset + 1
	return nil
}

func (j *Journal[C]) damaged(format string, args ...any) error {
	return plugin.Fatal(fmt.Errorf("the SQL catalog's topic %s %s", j.topic.Name(), fmt.Sprintf(format, args...)))
}
