package couchbase

import "sync"

// inbox carries events to the task's goroutine, in order. It bounds the bytes
// of those that are not yet handled, wherever they wait.
type inbox struct {
	// ready has a token whenever there may be something to take.
	ready chan struct{}
	limit int

	mu     sync.Mutex
	room   sync.Cond
	events []event
	used   int
	closed bool
}

func newInbox(limit int) *inbox {
	in := &inbox{ready: make(chan struct{}, 1), limit: limit}
	in.room.L = &in.mu
	return in
}

// put waits for room, which holds back the node: gocbcore acknowledges an event once its callback has returned.
func (in *inbox) put(e *event) {
	size := e.size()
	in.mu.Lock()
	defer in.mu.Unlock()
	for size > 0 && in.used >= in.limit && !in.closed {
		in.room.Wait()
	}
	if in.closed {
		return
	}
	in.used += size
	if in.events = append(in.events, *e); len(in.events) == 1 {
		select {
		case in.ready <- struct{}{}:
		default:
		}
	}
}

// post has the task's goroutine call do, whose error ends the run. It never waits.
func (in *inbox) post(do func() error) { in.put(&event{do: do}) }

// take returns all events, and reuses the slice that it returned before.
func (in *inbox) take(before []event) []event {
	clear(before)
	in.mu.Lock()
	defer in.mu.Unlock()
	events := in.events
	in.events = before[:0]
	return events
}

// free gives back the room of events that are handled or dropped.
func (in *inbox) free(size int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.used -= size
	in.room.Broadcast()
}

func (in *inbox) halfFull() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.used > in.limit/2
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	in.room.Broadcast()
}
