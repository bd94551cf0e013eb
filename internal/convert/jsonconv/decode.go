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
	r := NewCursor(text, slab)
	v, err := c.read(&r)
	if err == nil {
		err = r.Finish()
	}
	return v, err
}

func (c *Codec) read(r *Cursor) (data.Value, error) {
	switch {
	case c.kind < data.KindArray:
	case c.kind == data.KindStruct && r.Take('{'):
		return c.readStruct(r)
	case c.kind == data.KindArray && r.Take('['):
		return c.readArray(r)
	case c.kind == data.KindMap && c.hasNames() && r.Take('{'):
		return c.readMap(r, '}')
	case c.kind == data.KindMap && !c.hasNames() && r.Take('['):
		return c.readMap(r, ']')
	}
	v, end, err := data.ReadJSON(r.text, r.at, r.slab)
	r.at = end
	if err != nil || c.schema == nil || v.Kind() == c.kind && c.kind < data.KindArray {
		return v, err
	}
	return c.typed(v, r.slab)
}

func (c *Codec) readStruct(r *Cursor) (data.Value, error) {
	values, err := r.Struct(len(c.fields))
	if err != nil {
		return data.Value{}, err
	}
	copy(values, c.absent)
	if !r.Take('}') {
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

func (c *Codec) readFields(r *Cursor, values []data.Value) (err error) {
	for i := 0; ; i++ {
		// Fields nearly always come in the schema's order.
		if r.at = data.SkipJSONSpace(r.text, r.at); i >= len(c.fields) || !r.TakeText(c.fields[i].label) {
			name, err := r.Name()
			if err != nil {
				return err
			}
			i = c.schema.FieldIndex(name.Text())
		}
		if i < 0 {
			if _, err = r.Value(); err != nil {
				return err
			}
		} else if values[i], err = c.fields[i].read(r); err != nil {
			return c.inField(i, err)
		}
		if !r.Take(',') {
			return r.Expect('}')
		}
	}
}

func (c *Codec) readArray(r *Cursor) (data.Value, error) {
	if r.Take(']') {
		return data.Array(nil), nil
	}
	items := make([]data.Value, 0, 16) // on the stack until the length is known
	for more := true; more; more = r.Take(',') {
		item, err := c.elem.read(r)
		if err != nil {
			return item, err
		}
		items = append(items, item)
	}
	return data.Array(append(r.slab.Values(len(items))[:0], items...)), r.Expect(']')
}

func (c *Codec) readMap(r *Cursor, closer byte) (data.Value, error) {
	if r.Take(closer) {
		return data.Map(nil), nil
	}
	pairs := make([]data.Value, 0, 16)
	for more := true; more; more = r.Take(',') {
		key, value, err := c.readEntry(r)
		if err != nil {
			return data.Value{}, err
		}
		pairs = append(pairs, key, value)
	}
	return data.Map(java.HashMapOrder(pairs, java.DefaultCapacity)), r.Expect(closer)
}

func (c *Codec) readEntry(r *Cursor) (key, value data.Value, err error) {
	if c.hasNames() {
		if key, err = r.Name(); err == nil {
			value, err = c.elem.read(r)
		}
		return key, value, err
	}
	if !r.Take('[') {
		return key, value, errNotPair
	}
	if key, err = c.key.read(r); err != nil {
		return key, value, fmt.Errorf("map key: %w", err)
	}
	if !r.Take(',') {
		return key, value, errNotPair
	}
	if value, err = c.elem.read(r); err == nil && !r.Take(']') {
		err = errNotPair
	}
	return key, value, err
}
