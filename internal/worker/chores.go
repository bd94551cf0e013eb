package worker

import (
	"sync"

	"github.com/millrace-cdc/millrace/internal/store"
)

// chores runs one job at a time for each connector, so that a slow one holds up no other.
// Requests that come while it runs share the next run.
type chores struct {
	do func(connector string, restarts []store.Restart)

	mu      sync.Mutex
	pending map[string]*chore // an entry, even a nil one, says that the connector's goroutine is running
}

type chore struct {
	restarts []store.Restart
	done     chan struct{}
}

// ask returns a channel that is closed after a run that began after the call.
func (c *chores) ask(connector string, restart *store.Restart) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = map[string]*chore{}
	}
	next, running := c.pending[connector]
	if next == nil {
		next = &chore{done: make(chan struct{})}
		c.pending[connector] = next
	}
	if restart != nil {
		next.restarts = append(next.restarts, *restart)
	}
	if !running {
		go c.run(connector)
	}
	return next.done
}

func (c *chores) run(connector string) {
	for {
		c.mu.Lock()
		next := c.pending[connector]
		if c.pending[connector] = nil; next == nil {
			delete(c.pending, connector)
		}
		c.mu.Unlock()
		if next == nil {
			return
		}
		c.do(connector, next.restarts)
		close(next.done)
	}
}
