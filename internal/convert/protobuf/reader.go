package protobuf

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// Reader reads the payloads of one message. It is safe for concurrent use.
type Reader struct {
	// Schema is the schema of the values that are read.
	Schema *data.Schema
	root   valueReader
}

// An empty message takes two bytes and yields a value for each of its fields, so the values of a record are bounded.
const baseBudget, budgetPerByte = 1 << 18, 8

var (
	errMalformed = errors.New("the bytes are cut short or are not Protobuf")
	errBudget    = fmt.Errorf("the record has more than %d values, and %d more for each of its bytes", baseBudget, budgetPerByte)
)

// Read reads a payload. The value shares b and is carved from slab, which may be nil.
func (r *Reader) Read(b []byte, slab *data.Slab) (data.Value, error) {
	return r.root.read(token{bytes: b}, &decoding{slab, baseBudget + budgetPerByte*len(b)})
}

// decoding is the state of one record.
type decoding struct {
	slab   *data.Slab
	budget int
}

// Fields of numbers below denseNumbers are found without hashing.
const denseNumbers = 1 << 10

type messageReader struct {
	width       int
	dense       []*fieldReader
	byNumber    map[protowire.Number]*fieldReader
	notNull     []*fieldReader // those that are required, or have a value when absent
	skipUnknown bool
}

type fieldReader struct {
	valueReader
	name               protoreflect.Name
	number             protowire.Number
	slot               int
	member             int            // in the union at slot, or -1
	rivals             []*fieldReader // the members of its oneof
	repeated, required bool
	absent             data.Value
}

func (r *messageReader) add(f *fieldReader) {
	if f.number < denseNumbers {
		r.dense = append(r.dense, make([]*fieldReader, max(int(f.number)+1-len(r.dense), 0))...)
		r.dense[f.number] = f
	} else {
		r.byNumber[f.number] = f
	}
	if f.required || !f.absent.IsNull() {
		r.notNull = append(r.notNull, f)
	}
}

func (r *messageReader) find(number protowire.Number) *fieldReader {
	if int(number) < len(r.dense) {
		return r.dense[number]
	}
	return r.byNumber[number]
}

// read fills values, which are null, from a message.
func (r *messageReader) read(message []byte, values []data.Value, d *decoding) error {
	if d.budget -= len(values); d.budget < 0 {
		return errBudget
	}
	var split []*fieldReader // messages that come in several parts
	for b := message; len(b) > 0; {
		number, wire, t, size := nextField(b)
		if size < 0 {
			return errMalformed
		}
		var err error
		f := r.find(number)
		switch {
		case f == nil && r.skipUnknown:
		case f == nil:
			return fmt.Errorf("the record has field %d, which its schema lacks: set millrace.ignore.unknown.fields=true to drop such fields", number)
		case f.repeated:
			if values[f.slot].IsNull() {
				values[f.slot], err = f.readAll(b, d)
			}
		case wire != f.wire:
			err = errWireType
		case f.form >= formLogical && !f.get(values).IsNull():
			if !slices.Contains(split, f) {
				split = append(split, f)
			}
		case f.rivals == nil:
			values[f.slot], err = f.read(t, d)
		default:
			err = f.set(values, t, d)
		}
		if err != nil {
			return inField(f.name, err)
		}
		b = b[size:]
	}
	for _, f := range split {
		if !f.get(values).IsNull() {
			if err := f.set(values, f.joined(message), d); err != nil {
				return inField(f.name, err)
			}
		}
	}
	for _, f := range r.notNull {
		if values[f.slot].IsNull() {
			if values[f.slot] = f.absent; f.required {
				return inField(f.name, errors.New("the required field is missing"))
			}
		}
	}
	return nil
}

func (f *fieldReader) get(values []data.Value) data.Value {
	if f.member < 0 || values[f.slot].IsNull() {
		return values[f.slot]
	}
	return values[f.slot].Items()[f.member]
}

// set reads the field, which ousts the others of its oneof.
func (f *fieldReader) set(values []data.Value, t token, d *decoding) error {
	v, err := f.read(t, d)
	if d.budget -= len(f.rivals); d.budget < 0 {
		return errBudget
	}
	if f.member >= 0 {
		union := d.slab.Values(len(f.rivals))
		union[f.member], v = v, data.Struct(union)
	}
	for _, rival := range f.rivals {
		values[rival.slot] = data.Value{}
	}
	values[f.slot] = v
	return err
}

// joined returns the parts of a message field as one, which is how Protobuf merges them.
func (f *fieldReader) joined(b []byte) (whole token) {
	for len(b) > 0 {
		number, _, t, size := nextField(b)
		if number == f.number {
			whole.bytes = append(whole.bytes, t.bytes...)
		} else if slices.ContainsFunc(f.rivals, func(rival *fieldReader) bool { return rival.number == number }) {
			whole.bytes = nil
		}
		b = b[size:]
	}
	return whole
}

// each visits the values of a repeated field in the rest of a message, packed or not.
func (f *fieldReader) each(b []byte, visit func(token) error) (err error) {
	for len(b) > 0 && err == nil {
		number, wire, t, size := nextField(b)
		switch {
		case size < 0:
			return errMalformed
		case number != f.number:
		case wire == f.wire:
			err = visit(t)
		case wire != protowire.BytesType:
			return errWireType
		default:
			for packed := t.bytes; len(packed) > 0 && err == nil; {
				item, size := nextValue(f.wire, packed)
				if size < 0 {
					return errMalformed
				}
				packed, err = packed[size:], visit(item)
			}
		}
		b = b[size:]
	}
	return err
}

// readAll reads a repeated field. It counts first, so that the items are carved once.
func (f *fieldReader) readAll(b []byte, d *decoding) (data.Value, error) {
	count := 0
	if err := f.each(b, func(token) error { count++; return nil }); err != nil {
		return data.Value{}, err
	}
	if f.form == formEntry {
		count *= 2
	}
	items := d.slab.Values(count)
	rest := items
	err := f.each(b, func(t token) (err error) {
		if f.form == formEntry {
			err, rest = f.message.read(t.bytes, rest[:2], d), rest[2:]
			return err
		}
		rest[0], err = f.read(t, d)
		rest = rest[1:]
		return err
	})
	if f.form != formEntry {
		return data.Array(items), err
	}
	if count > 2 {
		items = java.HashMapOrder(items, java.DefaultCapacity)
	}
	return data.Map(items), err
}
