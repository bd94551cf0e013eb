package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/millrace-cdc/millrace/plugin"
)

// wire reads a message of pgoutput. Past the end it yields zeros, and notes that the message is malformed.
type wire struct {
	rest []byte
	bad  bool
}

func (w *wire) err() error {
	if w.bad {
		return plugin.Fatal(errors.New("the server sent a malformed message of the log"))
	}
	return nil
}

func (w *wire) take(n int) []byte {
	if n > len(w.rest) {
		w.rest, w.bad = nil, true
		return make([]byte, 8)
	}
	taken := w.rest[:n]
	w.rest = w.rest[n:]
	return taken
}

func (w *wire) byte() byte     { return w.take(1)[0] }
func (w *wire) count() int     { return int(binary.BigEndian.Uint16(w.take(2))) }
func (w *wire) uint32() uint32 { return binary.BigEndian.Uint32(w.take(4)) }
func (w *wire) lsn() lsn       { return lsn(binary.BigEndian.Uint64(w.take(8))) }

// micros reads a time, as microseconds since 1970.
func (w *wire) micros() int64 { return int64(w.lsn()) + postgresEpoch }

// counted reads bytes after their length.
func (w *wire) counted() []byte { return w.take(int(w.uint32())) }

func (w *wire) name() string {
	name, rest, ended := bytes.Cut(w.rest, []byte{0})
	w.rest, w.bad = rest, w.bad || !ended
	return string(name)
}

// The kinds of a tuple's cell.
const (
	nullCell      = 'n'
	unchangedCell = 'u'
	textCell      = 't'
)

// cell is a column's value in a tuple.
type cell struct {
	kind byte
	text []byte
}

// tuple appends to cells those of a row with so many columns.
func (w *wire) tuple(cells []cell, columns int) []cell {
	w.bad = w.count() != columns || w.bad
	for range columns {
		c := cell{kind: w.byte()}
		if c.kind == textCell {
			c.text = w.counted()
		} else if c.kind != nullCell && c.kind != unchangedCell {
			w.bad = true
		}
		cells = append(cells, c)
	}
	return cells
}
