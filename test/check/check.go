// Package check holds a pipeline to its delivery guarantees. A test records
// what its writers committed in a [History], turns the topic into [Record]
// values, and runs the checks afterwards. Each guarantee has its own error.
//
// The checks know no source: a change is a key and an opaque value. Writers
// must never give a key the same value twice, so they put a version in each row
// and do not reuse a deleted key. Every check takes linear time.
package check

import (
	"errors"
	"fmt"
	"strings"
)

// The guarantees. A check's error wraps those that were broken.
var (
	ErrLoss         = errors.New("a committed change was not delivered")
	ErrPhantom      = errors.New("a delivered change was never committed")
	ErrOrder        = errors.New("a key's changes were first delivered out of order")
	ErrStale        = errors.New("a key's last record is older than one before it")
	ErrRepeat       = errors.New("a change was repeated without need")
	ErrTablesDiffer = errors.New("the tables differ")
)

// ErrAmbiguous is a fault of the test: its writers gave a key one value twice.
var ErrAmbiguous = errors.New("the history holds a change twice")

// Change is one state of one key. A delete is a value of the test's choosing.
type Change struct {
	Key, Value string
}

func (c Change) String() string { return fmt.Sprintf("key %q value %q", c.Key, c.Value) }

// Record is a change as read from a topic. Checks take a topic's records with
// each partition in offset order.
type Record struct {
	Change

	// Only [Repeats] reads the rest.

	// Run counts the worker's restarts before it wrote the record.
	Run int
	// Stream names the part of the source that has a position of its own, such
	// as a table or a vBucket.
	Stream string
	// Position is the change's place in its stream.
	Position Position
}

// violations counts the breaches of one guarantee and describes the first few.
type violations struct {
	guarantee error
	count     int
	examples  []string
}

func (v *violations) add(format string, args ...any) {
	if v.count++; len(v.examples) < 5 {
		v.examples = append(v.examples, fmt.Sprintf(format, args...))
	}
}

func (v *violations) err() error {
	if v.count == 0 {
		return nil
	}
	return fmt.Errorf("%w (%d in all):\n\t%s", v.guarantee, v.count, strings.Join(v.examples, "\n\t"))
}
