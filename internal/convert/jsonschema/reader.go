package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/java"
)

// Reader reads the payloads of one JSON Schema. It is safe for concurrent use.
type Reader struct {
	// Schema is the schema of the values that are read. It is nil if the JSON Schema gives them no type.
	Schema *data.Schema
	root   *shape
}

// NewReader compiles the reading of a schema. The version, if any, goes into a Connect schema that has none.
func (m Mapping) NewReader(d *document.Document, version data.Optional[int32]) (*Reader, error) {
	root, err := (&compiler{Mapping: m, doc: d}).node(d.Root, wish{})
	if err != nil {
		return nil, err
	}
	if root.form == formText {
		return &Reader{root: root}, nil
	}
	spec := root.schema.Spec()
	if _, versioned := spec.Version.Get(); !versioned {
		spec.Version = version
	}
	return &Reader{data.MustSchema(spec), root}, nil
}

// Read reads a payload. The value shares text and is carved from slab, which may be nil.
func (r *Reader) Read(text []byte, slab *data.Slab) (data.Value, error) {
	if r.Schema == nil {
		return data.ParseJSON(text)
	}
	return r.root.decode(text, slab)
}

// An empty object takes two bytes and yields a value for each of its fields, so the values of a record are bounded.
const baseBudget, budgetPerByte = 1 << 18, 8

var (
	errBudget  = fmt.Errorf("the record has more than %d values, and %d more for each of its bytes", baseBudget, budgetPerByte)
	errUnknown = errors.New("an object has a property that its schema does not declare: declare it, set preserve.additional.properties=true " +
		"to keep such properties, or set millrace.ignore.unknown.fields=true to drop them")
	errNoMember = errors.New("the value fits no member of its union")
	errNotEntry = errors.New("an entry of a map is null")
)

// cursor is a place in a text.
type cursor struct {
	text   []byte
	at     int
	slab   *data.Slab
	budget int
	exact  bool // a member of a union is on trial, so enums count and no property may be undeclared
}

func (s *shape) decode(text []byte, slab *data.Slab) (data.Value, error) {
	c := cursor{text: text, slab: slab, budget: baseBudget + budgetPerByte*len(text)}
	v, err := s.read(&c)
	if c.peek(); err == nil && c.at < len(text) {
		err = data.JSONError(text, c.at)
	}
	return v, err
}

// peek passes white space, and returns the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	if c.at = data.SkipJSONSpace(c.text, c.at); c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

// next passes what stands before the i-th item of a container, its opening bracket too, or else its end.
func (c *cursor) next(i int, end byte) (more bool, err error) {
	if i == 0 {
		c.at++
	}
	switch b := c.peek(); {
	case b == end:
		c.at++
		return false, nil
	case i == 0:
	case b == ',':
		c.at++
	default:
		return false, data.JSONError(c.text, c.at)
	}
	return true, nil
}

// value reads any value, and also returns its text.
func (c *cursor) value() (v data.Value, text []byte, err error) {
	c.peek()
	start := c.at
	v, c.at, err = data.ReadJSON(c.text, start, c.slab)
	return v, c.text[start:c.at], err
}

func (c *cursor) name() (data.Value, error) {
	name, _, err := c.value()
	if err != nil || name.Kind() != data.KindString || c.peek() != ':' {
		return name, data.JSONError(c.text, c.at)
	}
	c.at++
	return name, nil
}

func (s *shape) read(c *cursor) (data.Value, error) {
	switch first := c.peek(); {
	case s.form == formStruct && first == '{':
		return s.readStruct(c)
	case s.form == formMap && first == '{':
		return s.readItems(c, '}')
	case (s.form == formArray || s.form == formEntries) && first == '[':
		return s.readItems(c, ']')
	case s.form == formUnion && first != 'n':
		return s.readUnion(c)
	}
	v, text, err := c.value()
	switch {
	case err != nil:
		return v, err
	case v.IsNull() && (s.schema.Optional() || !s.forNull.IsNull()):
		return s.forNull, nil
	case c.exact && s.values != nil && !s.allows(v):
		return v, errNoMember
	case c.exact && s.schema.Kind().IsFloat() && int64(float64(v.Int())) != v.Int(): // another member may hold it unrounded
		return v, errNoMember
	case s.form == formText:
		return data.StringOf(text), nil
	case s.form != formScalar:
		return v, fmt.Errorf("%s where %s is expected", v.Kind(), s.schema)
	case v.Kind() == s.schema.Kind():
		return v, nil
	default:
		return s.scalar.Decode(text, c.slab)
	}
}

// allows reports whether enum or const has v, as far as that tells the members of a union apart.
func (s *shape) allows(v data.Value) bool {
	return slices.ContainsFunc(s.values, func(allowed any) bool {
		switch allowed := allowed.(type) {
		case string:
			return v.Kind() == data.KindString && v.Text() == allowed
		case bool:
			return v.Kind() == data.KindBool && v.Bool() == allowed
		case json.Number:
			n, err := allowed.Int64()
			return err != nil || v.Kind() != data.KindInt64 || v.Int() == n
		default:
			return allowed != nil
		}
	})
}

// readUnion takes the first member that the value fits exactly, or else the first that can be read at all.
func (s *shape) readUnion(c *cursor) (data.Value, error) {
	start, exact := c.at, c.exact
	defer func() { c.exact = exact }()
	fault := errNoMember
	for _, c.exact = range [...]bool{true, exact} {
		for i, member := range s.fields {
			if c.budget -= len(s.fields); c.budget < 0 {
				return data.Value{}, errBudget
			}
			if c.at = start; !member.mayStartWith(c.text[start:]) {
				continue
			}
			v, err := member.read(c)
			if err == nil {
				union := c.slab.Values(len(s.fields))
				union[i] = v
				return data.Struct(union), nil
			}
			fault = err
		}
		if exact {
			break
		}
	}
	return data.Value{}, fault
}

// mayStartWith spares a union the trial of a member of another JSON type.
func (s *shape) mayStartWith(text []byte) bool {
	switch kind := s.schema.Kind(); {
	case len(text) == 0 || s.form == formText || s.form == formUnion:
		return true
	case text[0] == '{':
		return s.form == formStruct || s.form == formMap
	case text[0] == '[':
		return s.form == formArray || s.form == formEntries
	case text[0] == '"':
		return kind == data.KindString || kind == data.KindBytes || kind == data.KindDecimal && !s.numeric
	default:
		return s.form == formScalar && kind != data.KindString && (kind == data.KindBool) == (text[0] == 't' || text[0] == 'f')
	}
}

func (s *shape) readStruct(c *cursor) (data.Value, error) {
	fields := s.schema.Fields()
	if c.budget -= len(fields); c.budget < 0 {
		return data.Value{}, errBudget
	}
	values := c.slab.Values(len(fields))
	for i := range s.fields {
		values[i] = fields[i].Schema.Default()
	}
	var unknown []data.Value
	for n, i := 0, 0; ; n, i = n+1, i+1 {
		if more, err := c.next(n, '}'); err != nil {
			return data.Value{}, err
		} else if !more {
			break
		}
		var name data.Value
		var err error
		// Properties nearly always come in the order of the fields.
		if c.peek(); i < len(s.labels) && strings.HasPrefix(data.StringOf(c.text[c.at:]).Text(), s.labels[i]) {
			c.at += len(s.labels[i])
		} else if name, err = c.name(); err != nil {
			return data.Value{}, err
		} else if i = s.schema.FieldIndex(name.Text()); i < 0 || i >= len(s.fields) {
			if unknown, err = s.readUnknown(c, name, unknown); err != nil {
				return data.Value{}, err
			}
			continue
		}
		if values[i], err = s.fields[i].read(c); err != nil {
			return data.Value{}, inField(fields[i].Name, err)
		}
	}
	for i, f := range fields {
		if values[i].IsNull() && !f.Schema.Optional() {
			return data.Value{}, inField(f.Name, fmt.Errorf("a required %s is missing", f.Schema))
		}
	}
	if unknown != nil {
		values[len(values)-1] = data.Map(unknown)
	}
	return data.Struct(values), nil
}

func (s *shape) readUnknown(c *cursor, name data.Value, unknown []data.Value) ([]data.Value, error) {
	if c.exact || !s.gathers && !s.skipping {
		return nil, errUnknown
	}
	_, text, err := c.value()
	if s.gathers {
		unknown = append(unknown, name, data.StringOf(text))
	}
	return unknown, err
}

// readItems reads an array or a map.
func (s *shape) readItems(c *cursor, end byte) (data.Value, error) {
	items := make([]data.Value, 0, 16) // on the stack until the length is known
	for n := 0; ; n++ {
		more, err := c.next(n, end)
		if err == nil && !more {
			break
		}
		var item data.Value
		if err == nil && s.form == formMap {
			item, err = c.name()
			items = append(items, item)
		}
		if err == nil {
			item, err = s.elem.read(c)
		}
		switch {
		case err != nil:
			return data.Value{}, err
		case s.form != formEntries:
			items = append(items, item)
		case item.IsNull():
			return data.Value{}, errNotEntry
		default:
			items = append(items, item.Items()[:2]...)
		}
	}
	kept := c.slab.Values(len(items))
	copy(kept, items)
	if s.form == formArray {
		return data.Array(kept), nil
	}
	if len(kept) > 2 {
		kept = java.HashMapOrder(kept, java.DefaultCapacity)
	}
	return data.Map(kept), nil
}
