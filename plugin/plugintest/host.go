// Package plugintest runs source plugins without a worker or a broker, and holds
// the acceptance suite that every source must pass.
package plugintest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// ErrCrashed is what Emit returns once a [Host] has taken its last batch.
var ErrCrashed = errors.New("the test host has crashed")

// Host is a [plugin.SourceHost] that records what it is given, and stores each
// position at once. The zero Host is ready, and is safe for concurrent use.
type Host struct {
	// Positions are those stored before the first batch.
	Positions plugin.Positions
	// Topics are the source's own topics. If it is nil, they start empty.
	Topics *Topics
	// CrashAfter, unless 0, is how many batches with records Emit takes.
	CrashAfter int
	// OnEmit, if set, is called before a batch is taken, and may block.
	OnEmit func(*plugin.Batch)

	mu      sync.Mutex
	batches []*plugin.Batch
	filled  int
	waiting string
	kept    sync.Map
	log     strings.Builder
}

// Emit implements plugin.SourceHost.
func (h *Host) Emit(ctx context.Context, batch *plugin.Batch) error {
	if h.OnEmit != nil {
		h.OnEmit(batch)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.CrashAfter > 0 && h.filled == h.CrashAfter {
		return ErrCrashed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for i := range batch.Records {
		if err := batch.Bad[i]; err != nil {
			return plugin.Fatal(err) // as under errors.tolerance=none
		}
	}
	h.batches = append(h.batches, batch)
	if len(batch.Records) > 0 {
		h.filled++
	}
	if batch.OnStored != nil {
		batch.OnStored()
	}
	return nil
}

// Kept implements plugin.SourceHost. [Start] gives each task a memory of its own.
func (h *Host) Kept() *sync.Map { return &h.kept }

// Sync implements plugin.SourceHost.
func (*Host) Sync(ctx context.Context) error { return ctx.Err() }

// Stored returns the positions as they are now.
func (h *Host) Stored() plugin.Positions {
	stored := plugin.Positions{}
	maps.Copy(stored, h.Positions)
	for _, batch := range h.Batches() {
		for _, p := range batch.Positions {
			id := plugin.PartitionID(p.Partition)
			if stored[id] = p; p.Offset.IsNull() {
				delete(stored, id)
			}
		}
	}
	return stored
}

// Batches returns the batches taken so far.
func (h *Host) Batches() []*plugin.Batch {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.batches)
}

// Records returns their records.
func (h *Host) Records() (records []data.Record) {
	for _, batch := range h.Batches() {
		records = append(records, batch.Records...)
	}
	return records
}

// Waiting implements plugin.Host.
func (h *Host) Waiting(reason string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting = reason
}

// WaitingFor returns the latest reason given to Waiting.
func (h *Host) WaitingFor() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.waiting
}

// Logger implements plugin.Host.
func (h *Host) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(logWriter{h}, nil)) }

// Log returns all that was logged.
func (h *Host) Log() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

type logWriter struct{ *Host }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}
