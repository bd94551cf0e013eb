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
	held    map[string]map[string]heldPosition // by connector, then partition ID
	changes int

	writing sync.Mutex
	written int // the changes that are on disk
}

// heldPosition keeps the bytes, since Java finds a position by the exact bytes of its key.
type heldPosition struct {
	entry
	position plugin.Position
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
		all[connector] = positionsOf(held[connector])
	}
	return all, err
}

func readOffsetFile(path string) (map[string]map[string]heldPosition, error) {
	held := map[string]map[string]heldPosition{}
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
		connector, position, err := decodePosition(e)
		if err != nil {
			return nil, damaged(err)
		}
		if position.Offset.IsNull() {
			continue
		}
		if held[connector] == nil {
			held[connector] = map[string]heldPosition{}
		}
		held[connector][plugin.PartitionID(position.Partition)] = heldPosition{e, position}
	}
	return held, nil
}

func positionsOf(held map[string]heldPosition) plugin.Positions {
	positions := make(plugin.Positions, len(held))
	for id, h := range held {
		positions[id] = h.position
	}
	return positions
}

// Load implements Offsets.
func (f *OffsetFile) Load(_ context.Context, connector string) (plugin.Positions, error) {
	f.mu.Lock()
	positions, changes := positionsOf(f.held[connector]), f.changes
	f.mu.Unlock()
	// A source may confirm its start position to its database, so after a failed write that must reach the disk first.
	return positions, plugin.Outage(f.writeUpTo(changes))
}

// Save implements Offsets. A failed write is an outage, such as a full disk.
func (f *OffsetFile) Save(_ context.Context, connector string, positions []plugin.Position) error {
	updates := make([]heldPosition, len(positions))
	for i, p := range positions {
		var err error
		if updates[i].entry, err = encodePosition(connector, p); err != nil {
			return err
		}
		// Hold what a restart would read, so that a task sees the same either way.
		if _, updates[i].position, err = decodePosition(updates[i].entry); err != nil {
			return err
		}
	}
	return plugin.Outage(f.writeUpTo(f.apply(connector, updates)))
}

func (f *OffsetFile) apply(connector string, updates []heldPosition) (changes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.held[connector] == nil {
		f.held[connector] = map[string]heldPosition{}
	}
	held := f.held[connector]
	for _, update := range updates {
		id := plugin.PartitionID(update.position.Partition)
		old, known := held[id]
		if bytes.Equal(old.value, update.value) {
			continue
		}
		f.changes++
		if known {
			update.key = old.key
		}
		if held[id] = update; update.value == nil {
			delete(held, id)
		}
	}
	return f.changes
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
