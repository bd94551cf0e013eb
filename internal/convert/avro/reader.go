package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// Reader decodes the values of one Avro schema. It serves one goroutine at a time.
type Reader struct {
	// Schema is the Connect schema of the values, or nil if they have none.
	Schema *data.Schema

	read          read
	bare, lenient bool
	decoder       decoder
}

// NewReader compiles the reading of values that were written in the schema writer.
// They are presented in the schema reader, by Avro's rules of resolution; it may be
// writer itself. The version is as for [Mapping.ToConnect].
func (m Mapping) NewReader(writer, reader *avroschema.Schema, version data.Optional[int32]) (*Reader, error) {
	s, err := m.ToConnect(reader, version)
	if err != nil {
		return nil, err
	}
	r := &Reader{Schema: s, bare: writer.Kind == avroschema.Bytes, lenient: m.AllowTrailingData}
	switch {
	case s != nil:
		r.read, err = m.newReaders().compile(writer, reader, s)
	case isAnything(writer):
		r.read = func(d *decoder) data.Value { return readAnything(d, 0) }
	default:
		err = unreadable(writer, reader)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Read decodes one value, which shares b and is carved from slab.
func (r *Reader) Read(b []byte, slab *data.Slab) (data.Value, error) {
	if r.bare { // Confluent writes bytes that stand alone without their length
		b = avroschema.AppendBytes(slab.Bytes(len(b) + binary.MaxVarintLen32)[:0], b)
	}
	d := &r.decoder
	d.reset(b, slab)
	v := r.read(d)
	left, err := len(d.rest), d.err
	d.rest, d.slab = nil, nil // an idle reader keeps no batch alive
	if left > 0 && !r.lenient {
		err = fmt.Errorf("%d bytes follow the value, so it was likely written with another schema; "+
			"if its producer pads records, set avro.fail.on.trailing.data=false", left)
	}
	if err != nil {
		return data.Value{}, err
	}
	return v, nil
}

// read decodes one value, or records an error in the decoder.
type read func(*decoder) data.Value

// fill is a read of several values.
type fill func(d *decoder, into []data.Value)

type readerKey struct {
	writer, reader *avroschema.Schema
	s              *data.Schema
}

type readers struct {
	Mapping
	done map[readerKey]compiled[read]
}

func (m Mapping) newReaders() *readers { return &readers{m, map[readerKey]compiled[read]{}} }

func unreadable(writer, reader *avroschema.Schema) error {
	return fmt.Errorf("%s cannot be read as %s", writer, reader)
}

// constant returns a default that is given as JSON, as a value of s.
func (c *readers) constant(a *avroschema.Schema, s *data.Schema, json data.Value) (data.Value, error) {
	encoded, valid := a.EncodeDefault(json)
	if !valid {
		return data.Value{}, errors.New("its default is not valid")
	}
	read, err := c.compile(a, a, s)
	if err != nil {
		return data.Value{}, err
	}
	var d decoder
	d.reset(encoded, new(data.Slab))
	v := read(&d)
	return v, d.err
}

// compile takes s, the Connect schema of reader.
func (c *readers) compile(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	key := readerKey{writer, reader, s}
	entry, ok := c.done[key]
	if !ok {
		entry.result, entry.err = c.resolve(writer, reader, s)
		c.done[key] = entry
	}
	return entry.result, entry.err
}

func (c *readers) resolve(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	switch {
	case writer.Kind == avroschema.Union:
		return c.fromUnion(writer, reader, s), nil
	case reader.Kind == avroschema.Union:
		return c.intoUnion(writer, reader, s)
	case !reader.Matches(writer):
		return nil, unreadable(writer, reader)
	case reader.Kind == avroschema.Record && s.Type() == data.TypeString:
		return textReader(writer), nil
	case reader.Kind == avroschema.Record:
		return c.record(writer, reader, s)
	case reader.Elem != nil:
		return c.container(writer, reader, s)
	default:
		return scalarReader(writer, reader, s)
	}
}

func (c *readers) fromUnion(writer, reader *avroschema.Schema, s *data.Schema) read {
	branches := make([]read, len(writer.Branches))
	for i, branch := range writer.Branches {
		var err error
		if branches[i], err = c.compile(branch, reader, s); err != nil { // fails only the records that take this branch
			branches[i] = func(d *decoder) data.Value { return d.fail(err) }
		}
	}
	return func(d *decoder) data.Value {
		if i := d.index(len(branches)); i >= 0 {
			return branches[i](d)
		}
		return data.Value{}
	}
}

func (c *readers) intoUnion(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	at := slices.IndexFunc(reader.Branches, func(b *avroschema.Schema) bool { return b.Label() == writer.Label() })
	if at < 0 {
		at = slices.IndexFunc(reader.Branches, func(b *avroschema.Schema) bool { return b.Matches(writer) })
	}
	switch {
	case at < 0:
		return nil, unreadable(writer, reader)
	case writer.Kind == avroschema.Null:
		return readNull, nil
	case c.soleMember(reader) != nil:
		return c.compile(writer, reader.Branches[at], s)
	}
	field, width := s.FieldIndex(c.memberName(reader.Branches[at], at)), len(s.Fields())
	member, err := c.compile(writer, reader.Branches[at], s.Fields()[field].Schema)
	return structOf(width, func(d *decoder, into []data.Value) { into[field] = member(d) }), err
}

func structOf(width int, fields fill) read {
	return func(d *decoder) data.Value {
		if !d.spend(width) {
			return data.Value{}
		}
		values := d.slab.Values(width)
		fields(d, values)
		return data.Struct(values)
	}
}

func (c *readers) record(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	fields, err := c.fields(writer, reader, func(i int) (int, *data.Schema) { return i, s.Fields()[i].Schema })
	return structOf(len(reader.Fields), fields), err
}

// fields compiles a record. For each field of reader, place gives its position in the result and its Connect schema.
func (c *readers) fields(writer, reader *avroschema.Schema, place func(i int) (int, *data.Schema)) (fill, error) {
	type step struct {
		read read
		to   int // or -1
		name string
	}
	steps := make([]step, len(writer.Fields))
	for i, f := range writer.Fields {
		steps[i] = step{func(d *decoder) data.Value { d.skip(f.Schema, 0); return data.Value{} }, -1, f.Name}
	}
	for i, sources := range reader.Sources(writer) {
		f := reader.Fields[i]
		to, s := place(i)
		var err error
		switch {
		case len(sources) > 0 && steps[sources[0]].to >= 0:
			err = errors.New("its name or alias is also that of another field")
		case len(sources) > 0:
			steps[sources[0]].to = to
			steps[sources[0]].read, err = c.compile(writer.Fields[sources[0]].Schema, f.Schema, s)
		case f.HasDefault:
			var v data.Value
			v, err = c.constant(f.Schema, s, f.Default)
			steps = append(steps, step{func(*decoder) data.Value { return v }, to, f.Name})
		default:
			err = errors.New("the record lacks it, and it has no default")
		}
		if err != nil {
			return nil, inField(f.Name, err)
		}
	}
	return func(d *decoder, into []data.Value) {
		for i := range steps {
			step := &steps[i]
			if step.to >= 0 {
				into[step.to] = step.read(d)
			} else {
				step.read(d)
			}
			if d.err != nil {
				d.err = inField(step.name, d.err)
				return
			}
		}
	}, nil
}

func (c *readers) container(writer, reader *avroschema.Schema, s *data.Schema) (read, error) {
	var entry fill
	var err error
	if reader.Kind == avroschema.Array && s.Type() == data.TypeMap {
		if !reader.Elem.Matches(writer.Elem) {
			return nil, unreadable(writer.Elem, reader.Elem)
		}
		key, _, _ := entryFields(reader.Elem)
		entry, err = c.fields(writer.Elem, reader.Elem, func(i int) (int, *data.Schema) {
			if i == key {
				return 0, s.Key()
			}
			return 1, s.Elem()
		})
	} else {
		var elem read
		if elem, err = c.compile(writer.Elem, reader.Elem, s.Elem()); s.Type() == data.TypeArray {
			item := func(d *decoder, into []data.Value) { into[0] = elem(d) }
			return func(d *decoder) data.Value { return data.Array(d.items(1, item)) }, err
		}
		entry = func(d *decoder, into []data.Value) { into[0], into[1] = readString(d), elem(d) }
	}
	return func(d *decoder) data.Value { return data.Map(d.items(2, entry)) }, err
}
