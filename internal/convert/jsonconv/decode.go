package jsonconv

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

var errNotPair = errors.New("a map whose keys are not strings must be a list of [key, value] pairs")

// Decode reads text, which is one payload. The value shares text and is carved
// from slab, which may be nil. Members that the schema lacks are passed over.
// Maps with a schema take the order of Java's HashMap; schemaless ones stay raw.
func (c *Codec) Decode(text []byte, slab *data.Slab) (data.Value, error) {
	r := newReader(text, slab)
	v, err := c.read(&r)
	if err == nil {
		err = r.finish()
	}
	return v, err
}

// reader walks the punctuation of a text, and leaves its values to package data.
type reader struct {
	text []byte
	at   int
	slab *data.Slab
	// fields counts those of all structs so far. Left out, they take memory but no text.
	fields int
}

// maxAbsentFields keeps a small record of many wide, empty structs from filling the memory.
const maxAbsentFields = 4_000_000

func newReader(text []byte, slab *data.Slab) reader {
	const byteOrderMark = "\ufeff"
	r := reader{text: text, slab: slab}
	r.takeText(byteOrderMark)
	return r
}

// take passes white space, and then c if that is next.
func (r *reader) take(c byte) bool {
	r.at = data.SkipJSONSpace(r.text, r.at)
	if r.at < len(r.text) && r.text[r.at] == c {
		r.at++
		return true
	}
	return false
}

// takeText passes s if exactly that is next.
func (r *reader) takeText(s string) bool {
	if rest := r.text[r.at:]; len(rest) >= len(s) && string(rest[:len(s)]) == s {
		r.at += len(s)
		return true
	}
	return false
}

func (r *reader) value() (v data.Value, err error) {
	v, r.at, err = data.ReadJSON(r.text, r.at, r.slab)
	return v, err
}

// name reads a member's name and its colon.
func (r *reader) name() (data.Value, error) {
	name, err := r.value()
	if err == nil && (name.Kind() != data.KindString || !r.take(':')) {
		err = r.invalid()
	}
	return name, err
}

// expect passes c, which must be next.
func (r *reader) expect(c byte) error {
	if !r.take(c) {
		return r.invalid()
	}
	return nil
}

func (r *reader) atEnd() bool {
	r.at = data.SkipJSONSpace(r.text, r.at)
	return r.at == len(r.text)
}

func (r *reader) finish() error {
	if !r.atEnd() {
		return r.invalid()
	}
	return nil
}

func (r *reader) invalid() error { return data.JSONError(r.text, r.at) }

func (c *Codec) read(r *reader) (data.Value, error) {
	switch {
	case c.kind < data.KindArray:
	case c.kind == data.KindStruct && r.take('{'):
		return c.readStruct(r)
	case c.kind == data.KindArray && r.take('['):
		return c.readArray(r)
	case c.kind == data.KindMap && c.hasNames() && r.take('{'):
		return c.readMap(r, '}')
	case c.kind == data.KindMap && !c.hasNames() && r.take('['):
		return c.readMap(r, ']')
	}
	v, end, err := data.ReadJSON(r.text, r.at, r.slab)
	r.at = end
	if err != nil || c.schema == nil || v.Kind() == c.kind && c.kind < data.KindArray {
		return v, err
	}
	return c.typed(v, r.slab)
}

func (c *Codec) readStruct(r *reader) (data.Value, error) {
	if r.fields += len(c.fields); r.fields > len(r.text)+maxAbsentFields {
		return data.Value{}, fmt.Errorf("the record's structs leave out more than %d fields", maxAbsentFields)
	}
	values := r.slab.Values(len(c.fields))
	copy(values, c.absent)
	if !r.take('}') {
		if err := c.readFields(r, values); err != nil {
			return data.Value{}, err
		}
	}
	for _, i := range c.required {
		if values[i].IsNull() {
			return data.Value{}, c.inField(i, fmt.Errorf("a required %s is missing", c.fields[i].schema))
		}
	}
	return data.Struct(values), nil
}

func (c *Codec) readFields(r *reader, values []data.Value) (err error) {
	for i := 0; ; i++ {
		// Fields nearly always come in the schema's order.
		if r.at = data.SkipJSONSpace(r.text, r.at); i >= len(c.fields) || !r.takeText(c.fields[i].label) {
			name, err := r.name()
			if err != nil {
				return err
			}
			i = c.schema.FieldIndex(name.Text())
		}
		if i < 0 {
			if _, err = r.value(); err != nil {
				return err
			}
		} else if values[i], err = c.fields[i].read(r); err != nil {
			return c.inField(i, err)
		}
		if !r.take(',') {
			return r.expect('}')
		}
	}
}

func (c *Codec) readArray(r *reader) (data.Value, error) {
	if r.take(']') {
		return data.Array(nil), nil
	}
	items := make([]data.Value, 0, 16) // on the stack until the length is known
	for more := true; more; more = r.take(',') {
		item, err := c.elem.read(r)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	return data.Array(append(r.slab.Values(len(items))[:0], items...)), r.expect(']')
}

func (c *Codec) readMap(r *reader, closer byte) (data.Value, error) {
	if r.take(closer) {
		return data.Map(nil), nil
	}
	pairs := make([]data.Value, 0, 16)
	for more := true; more; more = r.take(',') {
		key, value, err := c.readEntry(r)
		if err != nil {
			return data.Value{}, err
		}
		pairs = append(pairs, key, value)
	}
	return data.Map(java.HashMapOrder(pairs, java.DefaultCapacity)), r.expect(closer)
}

func (c *Codec) readEntry(r *reader) (key, value data.Value, err error) {
	if c.hasNames() {
		if key, err = r.name(); err == nil {
			value, err = c.elem.read(r)
		}
		return key, value, err
	}
	if !r.take('[') {
		return key, value, errNotPair
	}
	if key, err = c.key.read(r); err != nil {
		return key, value, fmt.Errorf("map key: %w", err)
	}
	if !r.take(',') {
		return key, value, errNotPair
	}
	if value, err = c.elem.read(r); err == nil && !r.take(']') {
		err = errNotPair
	}
	return key, value, err
}
