package jsonconv

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
)

// Cursor walks the punctuation of a text, and leaves its values to package data.
type Cursor struct {
	text []byte
	at   int
	slab *data.Slab
	// fields counts those of all structs so far. Left out, they take memory but no text.
	fields int
}

// maxAbsentFields keeps a small record of many wide, empty structs from filling the memory.
const maxAbsentFields = 4_000_000

// NewCursor starts at the beginning of text, after any byte order mark.
func NewCursor(text []byte, slab *data.Slab) Cursor {
	const byteOrderMark = "\ufeff"
	r := Cursor{text: text, slab: slab}
	r.TakeText(byteOrderMark)
	return r
}

// Take passes white space, and then c if that is next.
func (r *Cursor) Take(c byte) bool {
	r.at = data.SkipJSONSpace(r.text, r.at)
	if r.at < len(r.text) && r.text[r.at] == c {
		r.at++
		return true
	}
	return false
}

// TakeText passes s if exactly that is next.
func (r *Cursor) TakeText(s string) bool {
	if rest := r.text[r.at:]; len(rest) >= len(s) && string(rest[:len(s)]) == s {
		r.at += len(s)
		return true
	}
	return false
}

// Value reads the next value, leaving an array or object raw.
func (r *Cursor) Value() (v data.Value, err error) {
	v, r.at, err = data.ReadJSON(r.text, r.at, r.slab)
	return v, err
}

// Name reads a member's name and its colon.
func (r *Cursor) Name() (data.Value, error) {
	name, err := r.Value()
	if err == nil && (name.Kind() != data.KindString || !r.Take(':')) {
		err = r.invalid()
	}
	return name, err
}

// Expect passes c, which must be next.
func (r *Cursor) Expect(c byte) error {
	if !r.Take(c) {
		return r.invalid()
	}
	return nil
}

// AtEnd reports whether only white space is left.
func (r *Cursor) AtEnd() bool {
	r.at = data.SkipJSONSpace(r.text, r.at)
	return r.at == len(r.text)
}

// Finish fails unless only white space is left.
func (r *Cursor) Finish() error {
	if !r.AtEnd() {
		return r.invalid()
	}
	return nil
}

func (r *Cursor) invalid() error { return data.JSONError(r.text, r.at) }

// Struct returns the fields of a struct, all null.
func (r *Cursor) Struct(fields int) ([]data.Value, error) {
	if r.fields += fields; r.fields > len(r.text)+maxAbsentFields {
		return nil, fmt.Errorf("the record's structs leave out more than %d fields", maxAbsentFields)
	}
	return r.slab.Values(fields), nil
}
