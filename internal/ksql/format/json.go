package format

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

// jsonDecoder finds each column's member in one pass, and gives it its type only when asked.
type jsonDecoder struct {
	root    *jsonType
	bare    bool
	members []data.Value
}

func newJSONDecoder(p Part) *jsonDecoder {
	return &jsonDecoder{
		root: compileJSON(&sqltype.Type{Kind: sqltype.Struct, Fields: p.Columns}),
		bare: p.Unwrapped, members: make([]data.Value, len(p.Columns)),
	}
}

var errNotObject = errors.New("the JSON is not an object: for a bare value, declare one column and WRAP_SINGLE_VALUE=false")

func (d *jsonDecoder) Open(_ context.Context, _ *data.Origin, b []byte, slab *data.Slab) (present bool, err error) {
	clear(d.members)
	if b == nil {
		return false, nil
	}
	c := jsonconv.NewCursor(b, slab)
	if !d.bare && c.Take('{') {
		present, err = true, d.root.readMembers(&c, d.members, false, slab)
	} else {
		d.members[0], err = c.Value()
		if present = d.bare || !d.members[0].IsNull(); present && !d.bare {
			err = errNotObject
		}
	}
	if err == nil {
		err = c.Finish()
	}
	return present, err
}

func (d *jsonDecoder) Column(i int, slab *data.Slab) (data.Value, error) {
	v, err := d.root.fields[i].typed(d.members[i], slab)
	if err != nil {
		return v, inField(d.root.Fields[i].Name, err)
	}
	return v, nil
}

// jsonType reads JSON as one SQL type.
type jsonType struct {
	*sqltype.Type
	elem   *jsonType
	fields []*jsonType
	// places remembers the names of the last object in their order, which the next nearly always repeats.
	places []place
	known  map[string]place
	// exact marks the fields that a member of just their name has set, which no other letter case may replace.
	exact []bool
}

// place is a member's name and the fields that it sets, or -1.
type place struct {
	label        string // as written, with its colon
	exact, upper int
}

// maxPlaces bounds what is remembered of an object whose names are data.
const maxPlaces = 2048

func compileJSON(t *sqltype.Type) *jsonType {
	j := &jsonType{Type: t, known: map[string]place{}, exact: make([]bool, len(t.Fields))}
	if t.Elem != nil {
		j.elem = compileJSON(t.Elem)
	}
	for _, f := range t.Fields {
		j.fields = append(j.fields, compileJSON(f.Type))
	}
	return j
}

// nextPlace reads the name of an object's n-th member.
func (j *jsonType) nextPlace(c *jsonconv.Cursor, n int) (place, error) {
	if n < len(j.places) && c.TakeText(j.places[n].label) {
		return j.places[n], nil
	}
	name, err := c.Name()
	if err != nil {
		return place{}, err
	}
	p, known := j.known[name.Text()]
	if !known {
		p.label = string(append(jsonconv.AppendString(nil, name.Text()), ':'))
		p.exact, p.upper = match(j.Fields, name.Text())
		if len(j.known) < maxPlaces && len(p.label) < 256 {
			j.known[strings.Clone(name.Text())] = p
		}
	}
	if n < len(j.places) {
		j.places[n] = p
	} else if n < maxPlaces {
		j.places = append(j.places, p)
	}
	return p, nil
}

// readMembers reads the rest of an object into fields, which stay schemaless unless typed is set.
func (j *jsonType) readMembers(c *jsonconv.Cursor, fields []data.Value, typed bool, slab *data.Slab) error {
	if c.Take('}') {
		return nil
	}
	clear(j.exact)
	for n := 0; ; n++ {
		p, err := j.nextPlace(c, n)
		if err != nil {
			return err
		}
		if p.upper >= 0 && j.exact[p.upper] {
			p.upper = -1
		}
		if p.exact >= 0 {
			j.exact[p.exact] = true
		}
		member, err := c.Value()
		if err != nil {
			return err
		}
		for _, i := range [...]int{p.exact, p.upper} {
			if i >= 0 {
				fields[i] = member
			}
		}
		if !c.Take(',') {
			break
		}
	}
	for i := 0; typed && i < len(fields); i++ {
		var err error
		if fields[i], err = j.fields[i].typed(fields[i], slab); err != nil {
			return inField(j.Fields[i].Name, err)
		}
	}
	return c.Expect('}')
}

// read reads the next value as the type.
func (j *jsonType) read(c *jsonconv.Cursor, slab *data.Slab) (data.Value, error) {
	switch {
	case j.Kind == sqltype.Struct && c.Take('{'):
		fields, err := c.Struct(len(j.fields))
		if err == nil {
			err = j.readMembers(c, fields, true, slab)
		}
		return data.Struct(fields), err
	case j.Kind == sqltype.Array && c.Take('['):
		items, err := j.readItems(c, ']', slab)
		return data.Array(items), err
	case j.Kind == sqltype.Map && c.Take('{'):
		pairs, err := j.readItems(c, '}', slab)
		return data.Map(java.HashMapOrder(pairs, len(pairs)/2)), err
	}
	v, err := c.Value()
	if err != nil {
		return v, err
	}
	return j.scalar(v, slab)
}

func (j *jsonType) readItems(c *jsonconv.Cursor, closer byte, slab *data.Slab) ([]data.Value, error) {
	if c.Take(closer) {
		return nil, nil
	}
	items := make([]data.Value, 0, 16) // on the stack until the length is known
	for more := true; more; more = c.Take(',') {
		if closer == '}' {
			name, err := c.Name()
			if err != nil {
				return nil, err
			}
			items = append(items, name)
		}
		item, err := j.elem.read(c, slab)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return append(slab.Values(len(items))[:0], items...), c.Expect(closer)
}

// typed gives a schemaless value the type.
func (j *jsonType) typed(v data.Value, slab *data.Slab) (data.Value, error) {
	if raw := v.RawJSON(); raw != nil {
		c := jsonconv.NewCursor(raw, slab)
		return j.read(&c, slab)
	}
	return j.scalar(v, slab)
}

func (j *jsonType) scalar(v data.Value, slab *data.Slab) (data.Value, error) {
	switch kind := v.Kind(); {
	case kind == data.KindNull, kind == data.KindString && j.Kind == sqltype.String, kind == data.KindBool && j.Kind == sqltype.Boolean:
		return v, nil
	case j.Kind == sqltype.String:
		text, err := appendAsText(nil, v)
		return data.StringOf(text), err
	case kind == data.KindString:
		return fromText(j.Type, v.Text(), slab)
	case kind == data.KindInt64:
		return fromInteger(j.Type, v.Int())
	case kind != data.KindNumber:
		return data.Value{}, misfit("a JSON "+kind.String(), j.Type)
	case j.Kind == sqltype.Double, j.Kind == sqltype.Decimal:
		return fromText(j.Type, v.Text(), slab)
	default:
		return j.truncated(v)
	}
}

// truncated drops a number's fraction, as a cast to an integer does.
func (j *jsonType) truncated(v data.Value) (data.Value, error) {
	size := math.Abs(v.Float())
	if size < 1 {
		return fromInteger(j.Type, 0)
	}
	if d, err := data.ParseDecimal(v.Text()); err == nil && size <= math.MaxInt64 {
		whole, _, _ := strings.Cut(string(d.AppendPlain(nil)), ".")
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return fromInteger(j.Type, n)
		}
	}
	return data.Value{}, misfit("the number", j.Type)
}

// appendAsText gives what a STRING column shows of any JSON: an object as JSON, and an array as [a, b].
func appendAsText(dst []byte, v data.Value) (_ []byte, err error) {
	switch v.Kind() {
	case data.KindString:
		return append(dst, v.Bytes()...), nil
	case data.KindNumber:
		d, err := data.ParseDecimal(v.Text())
		return d.AppendString(dst), err
	case data.KindArray:
		c := jsonconv.NewCursor(v.RawJSON(), nil)
		return appendListAsText(dst, &c)
	default:
		return jsonconv.AppendValue(dst, nil, v)
	}
}

// appendListAsText follows nested arrays with one cursor, so that deep ones are not scanned again at each level.
func appendListAsText(dst []byte, c *jsonconv.Cursor) (_ []byte, err error) {
	for err == nil && !c.AtEnd() {
		switch {
		case c.Take('['):
			dst = append(dst, '[')
		case c.Take(']'):
			dst = append(dst, ']')
		case c.Take(','):
			dst = append(dst, ", "...)
		default:
			var item data.Value
			if item, err = c.Value(); err == nil {
				dst, err = appendAsText(dst, item)
			}
		}
	}
	return dst, err
}
