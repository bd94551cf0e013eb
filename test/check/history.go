package check

import (
	"errors"
	"fmt"
	"sync"
)

// History is what writers committed. The zero value is empty and ready to use.
type History struct {
	mu      sync.Mutex
	changes []Change
}

// Commit records a committed transaction. Writers may call it concurrently, but
// must record the changes of any one key in the order of their commits.
func (h *History) Commit(changes ...Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.changes = append(h.changes, changes...)
}

// Len returns the number of changes.
func (h *History) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.changes)
}

// Promise says which changes a source must deliver.
type Promise int

const (
	// EveryChange is the promise of a source that reads a log.
	EveryChange Promise = iota
	// LatestChange is the promise of a source that polls or deduplicates: it may
	// pass over a value that was overwritten.
	LatestChange
)

// Delivery checks a topic against the history for [ErrLoss], [ErrPhantom],
// [ErrOrder] and [ErrStale]. Repeats are allowed. Without loss and staleness,
// each key's last record is its current value.
func (h *History) Delivery(records []Record, promise Promise) error {
	h.mu.Lock()
	defer h.mu.Unlock()

	// A change's rank is its place in the history, counted from 1.
	type keyState struct{ current, newestRead, lastRead int }
	ranks := make(map[Change]int, len(h.changes))
	keys := make(map[string]keyState, len(h.changes))
	for i, c := range h.changes {
		if ranks[c] != 0 {
			return fmt.Errorf("%w: %v", ErrAmbiguous, c)
		}
		ranks[c] = i + 1
		keys[c.Key] = keyState{current: i + 1}
	}

	phantom, order := violations{guarantee: ErrPhantom}, violations{guarantee: ErrOrder}
	delivered := make([]bool, len(h.changes)+1)
	for i, r := range records {
		rank := ranks[r.Change]
		if rank == 0 {
			phantom.add("record %d: %v", i, r.Change)
			continue
		}
		key := keys[r.Key]
		if !delivered[rank] && rank < key.newestRead {
			order.add("record %d: %v came after %q", i, r.Change, h.changes[key.newestRead-1].Value)
		}
		delivered[rank] = true
		key.lastRead, key.newestRead = rank, max(rank, key.newestRead)
		keys[r.Key] = key
	}

	loss, stale := violations{guarantee: ErrLoss}, violations{guarantee: ErrStale}
	for i, c := range h.changes {
		rank, key := i+1, keys[c.Key]
		if !delivered[rank] && (promise == EveryChange || rank == key.current) {
			loss.add("%v", c)
		}
		if rank == key.lastRead && rank < key.newestRead {
			stale.add("%v is last, after %q", c, h.changes[key.newestRead-1].Value)
		}
	}
	return errors.Join(loss.err(), phantom.err(), order.err(), stale.err())
}
