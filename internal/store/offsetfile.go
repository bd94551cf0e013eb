package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"github.com/millrace-cdc/millrace/plugin"
)

// OffsetFile is Connect's standalone offset file. Either worker continues from the other's.
type OffsetFile struct {
	path string
	lock *flock.Flock

	mu      sync.Mutex
	held    heldPositions
	changes int

	writing sync.Mutex
	written int // the changes that are on disk
}

// OpenOffsetFile locks the file against other workers and reads it. It may be absent, but not damaged.
func OpenOffsetFile(path string) (*OffsetFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // replacing the link would leave the real file behind
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("offset file: %w", err)
	}
	// The file itself is replaced at each write, so the lock is on one beside it.
	f := &OffsetFile{path: path, lock: flock.New(path + ".lock")}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("offset file: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("offset file %s is in use by another worker: stop that one, or give this one a file of its own", path)
	}
	if f.held, err = readOffsetFile(path); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// ReadOffsetFile returns the positions in a file, by connector, without locking it.
func ReadOffsetFile(path string) (map[string]plugin.Positions, error) {
	held, err := readOffsetFile(path)
	all := map[string]plugin.Positions{}
	for connector := range held {
		if positions := held.of(connector); len(positions) > 0 {
			all[connector] = positions
		}
	}
	return all, err
}

func readOffsetFile(path string) (heldPositions, error) {
	held := heldPositions{}
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return held, nil
	} else if err != nil {
		return nil, fmt.Errorf("offset file: %w", err)
	}
	damaged := func(err error) error {
		return fmt.Errorf("offset file %s is damaged: %w. Restore it from a backup, or delete it to start every source from the beginning", path, err)
	}
	entries, err := decodeJavaMap(file)
	if err != nil {
		return nil, damaged(err)
	}
	for _, e := range entries {
		if _, err := held.put(e); err != nil {
			return nil, damaged(err)
		}
	}
	return held, nil
}

// Load implements Offsets.
func (f *OffsetFile) Load(_ context.Context, connector string) (plugin.Positions, error) {
	f.mu.Lock()
	positions, changes := f.held.of(connector), f.changes
	f.mu.Unlock()
	// A source may confirm its start position to its database, so after a failed write that must reach the disk first.
	return positions, plugin.Outage(f.writeUpTo(changes))
}

// Save implements Offsets. A failed write is an outage, such as a full disk.
func (f *OffsetFile) Save(_ context.Context, connector string, positions []plugin.Position) error {
	changes, err := f.apply(connector, positions)
	if err != nil {
		return err
	}
	return plugin.Outage(f.writeUpTo(changes))
}

func (f *OffsetFile) apply(connector string, positions []plugin.Position) (changes int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries, err := f.held.encode(connector, positions)
	for _, e := range entries {
		// Hold what a restart would read, so that a task sees the same either way.
		changed, err := f.held.put(e)
		if err != nil {
			return 0, err
		}
		if changed {
			f.changes++
		}
	}
	return f.changes, err
}

// writeUpTo lets the tasks that wait behind one write share the next.
func (f *OffsetFile) writeUpTo(changes int) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	if f.written >= changes {
		return nil
	}
	entries, changes := f.snapshot()
	if err := replaceFile(f.path, encodeJavaMap(entries)); err != nil {
		return fmt.Errorf("storing offsets: %w", err)
	}
	f.written = changes
	return nil
}

func (f *OffsetFile) snapshot() (entries []entry, changes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, held := range f.held {
		for _, h := range held {
			entries = append(entries, h.entry)
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	return entries, f.changes
}

// Close releases the file to the next worker.
func (f *OffsetFile) Close() error { return f.lock.Unlock() }
