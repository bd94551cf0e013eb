package bsonjson

import (
	"bytes"
	"encoding/binary"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// ErrMalformed reports bytes that are not BSON.
var ErrMalformed = errors.New("the document is not well-formed BSON")

// Cursor walks the members of a document or array in order, without allocating.
//
//	c := bsonjson.Members(doc)
//	for c.Next() { use(c.Name, c.Value) }
//	err := c.Err()
type Cursor struct {
	// Name and Value are the current member. They point into the document.
	Name  []byte
	Value bson.RawValue

	rest      []byte
	malformed bool
}

// Members returns a cursor before the first member of doc.
func Members(doc []byte) Cursor {
	if len(doc) < 5 || length(doc) != len(doc) || doc[len(doc)-1] != 0 {
		return Cursor{malformed: true}
	}
	return Cursor{rest: doc[4 : len(doc)-1]}
}

// Next moves to the next member, and reports whether there is one.
func (c *Cursor) Next() bool {
	rest := c.rest
	if len(rest) == 0 {
		return false
	}
	end := 1
	for end < len(rest) && rest[end] != 0 { // names are too short for IndexByte to pay
		end++
	}
	if end < len(rest) {
		kind, value := bson.Type(rest[0]), rest[end+1:]
		if n := size(kind, value); n >= 0 {
			c.Name, c.Value.Type, c.Value.Value, c.rest = rest[1:end], kind, value[:n], value[n:]
			return true
		}
	}
	c.rest, c.malformed = nil, true
	return false
}

// Err returns [ErrMalformed] if the walk ended early.
func (c *Cursor) Err() error {
	if c.malformed {
		return ErrMalformed
	}
	return nil
}

// Text returns the bytes of a string, symbol or code value that a [Cursor] gave.
func Text(v bson.RawValue) []byte { return v.Value[4 : len(v.Value)-1] }

// Binary returns the subtype and bytes of a binary value that a [Cursor] gave.
func Binary(v bson.RawValue) (subtype byte, payload []byte) {
	if v.Value[4] == bson.TypeBinaryBinaryOld { // repeats its length
		return v.Value[4], v.Value[9:]
	}
	return v.Value[4], v.Value[5:]
}

// size returns the length of the value at the start of b, or -1 if it is
// malformed. The members of a nested document are checked when it is walked.
func size(kind bson.Type, b []byte) int {
	n := -1
	switch kind {
	case bson.TypeNull, bson.TypeUndefined, bson.TypeMinKey, bson.TypeMaxKey:
		n = 0
	case bson.TypeBoolean:
		n = 1
	case bson.TypeInt32:
		n = 4
	case bson.TypeDouble, bson.TypeInt64, bson.TypeDateTime, bson.TypeTimestamp:
		n = 8
	case bson.TypeObjectID:
		n = 12
	case bson.TypeDecimal128:
		n = 16
	case bson.TypeString, bson.TypeSymbol, bson.TypeJavaScript:
		if l := length(b); l > 0 && l <= len(b)-4 && b[3+l] == 0 {
			n = 4 + l
		}
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		n = length(b)
	case bson.TypeCodeWithScope:
		if l := length(b); l > 4 && size(bson.TypeString, b[4:l]) > 0 {
			n = l
		}
	case bson.TypeBinary:
		if l := length(b); l >= 0 && l <= len(b)-5 && (b[4] != bson.TypeBinaryBinaryOld || l >= 4 && length(b[5:]) == l-4) {
			n = 5 + l
		}
	case bson.TypeDBPointer:
		if l := size(bson.TypeString, b); l > 0 {
			n = l + 12
		}
	case bson.TypeRegex:
		pattern, rest, _ := bytes.Cut(b, []byte{0})
		if options := bytes.IndexByte(rest, 0); options >= 0 {
			n = len(pattern) + options + 2
		}
	}
	if n > len(b) {
		return -1
	}
	return n
}

// length reads a length prefix; it is -1 if that is missing or longer than b.
func length(b []byte) int {
	if len(b) < 4 || uint64(binary.LittleEndian.Uint32(b)) > uint64(len(b)) {
		return -1
	}
	return int(binary.LittleEndian.Uint32(b))
}
