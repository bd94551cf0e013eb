package jdbc

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
)

// action is what a record asks of its table.
type action uint8

const (
	actNothing action = iota
	actWrite
	actDelete
	actClear
)

// route is what a record's table is found by.
type route struct {
	topic string
	// source holds what the table's name takes from an envelope, each part followed by U+0000.
	source string
}

// kind is what the events that share a plan have in common.
type kind struct {
	route
	action action
	// A schema is nil if its part is not needed.
	key, value *data.Schema
}

// part is a key or a row. Its values are a struct's fields, or else the one plain value.
type part struct {
	schema *data.Schema
	values []data.Value
}

// get returns a field, or nothing.
func (p part) get(name string) (*data.Schema, data.Value) {
	if i := p.schema.FieldIndex(name); i >= 0 {
		return p.schema.Fields()[i].Schema, p.values[i]
	}
	return nil, data.Value{}
}

// event is a record, whatever it came as. It is valid until its reader reads another.
type event struct {
	kind
	keyValues, rowValues []data.Value
	// before is the row that an update replaces, if that may have had another key.
	before part
}

// reader makes events of records.
type reader struct {
	*config
	event event
	// Each part of a record has its own memory.
	key, value, before partReader
	envelopes          envelopeReader
	coordinates        part
	headers            []data.Value
}

func newReader(c *config) *reader {
	r := &reader{config: c}
	if c.keyMode == keyKafka {
		spec := data.Spec{Type: data.TypeStruct}
		for i, t := range []data.Type{data.TypeString, data.TypeInt32, data.TypeInt64} {
			spec.Fields = append(spec.Fields, data.Field{Name: c.keyFields[i], Schema: data.SchemaOf(t)})
		}
		r.coordinates = part{data.MustSchema(spec), make([]data.Value, len(spec.Fields))}
	}
	return r
}

// change is what a record says of a row, before its parts are read.
type change struct {
	action               action
	source               string
	schema, beforeSchema *data.Schema
	row, before          data.Value
}

// read returns a record's event, or why it is a bad record.
func (r *reader) read(record *data.Record) (*event, error) {
	c := change{action: actWrite, schema: record.ValueSchema, row: record.Value, beforeSchema: record.BeforeSchema, before: record.Before}
	if c.row.IsNull() {
		c.action = actDelete
	}
	if r.debezium != nil {
		if err := r.envelopes.open(r.config, record.Topic, &c); err != nil {
			return nil, err
		}
	}
	e := &r.event
	*e = event{kind: kind{route: route{record.Topic, c.source}, action: c.action}}
	switch {
	case c.action == actNothing || c.action == actClear:
		return e, nil
	case c.action == actWrite:
	case !r.deletes:
		return nil, errors.New("the record has no value: set delete.enabled=true and pk.mode=record_key to delete its row, or drop such records with the Filter transform")
	case r.keyMode != keyValue:
	case c.before.IsNull():
		return nil, fmt.Errorf("the record deletes a row, but does not hold the fields that find it: set %s=record_key", r.terms.keyMode)
	default:
		c.schema, c.row = c.beforeSchema, c.before
	}

	key, err := r.readKey(record)
	if err != nil {
		return nil, err
	}
	e.key, e.keyValues = key.schema, key.values
	if !c.row.IsNull() {
		row, err := r.value.read(record.Topic, c.schema, c.row)
		if err != nil {
			return nil, err
		}
		e.value, e.rowValues = row.schema, row.values
	}
	if c.action == actWrite && !c.before.IsNull() && r.followsKeys() {
		e.before, err = r.before.read(record.Topic, c.beforeSchema, c.before)
	}
	return e, err
}

func (r *reader) readKey(record *data.Record) (part, error) {
	switch r.keyMode {
	case keyKafka: // the topic that the offset belongs to, whatever transforms have renamed it to
		o, values := record.Origin, r.coordinates.values
		values[0], values[1], values[2] = data.String(o.Topic), data.Int32(o.Partition), data.Int64(o.Offset)
		return r.coordinates, nil
	case keyHeader:
		r.headers = r.headers[:0]
		for _, h := range record.Headers {
			r.headers = append(r.headers, data.String(h.Name), h.Value)
		}
		return r.key.read(record.Topic, nil, data.Map(r.headers))
	case keyRecord:
		if record.Key.IsNull() {
			return part{}, fmt.Errorf("the record has no key: give it one with the ValueToKey transform, or choose another %s than record_key", r.terms.keyMode)
		}
		return r.key.read(record.Topic, record.KeySchema, record.Key)
	default:
		return part{}, nil
	}
}

// partReader reads one part of each record. What it returns is valid until its next call.
type partReader struct {
	objects objectReader
	plain   [1]data.Value
}

func (p *partReader) read(topic string, schema *data.Schema, v data.Value) (part, error) {
	switch {
	case (schema == nil || isSchemaless(schema)) && v.Kind() == data.KindMap:
		return p.objects.read(topic, v)
	case schema == nil && v.Kind() == data.KindStruct:
		return part{}, errors.New("the record holds a struct without a schema, whose fields have no names")
	case schema == nil || isSchemaless(schema):
		schema = p.objects.schemaOf(classOf(v))
	case schema.Type() != data.TypeStruct:
	case v.Kind() != data.KindStruct || len(v.Items()) != len(schema.Fields()):
		return part{}, errors.New("the record's key or value is not the struct that its schema describes")
	default:
		return part{schema, v.Items()}, nil
	}
	p.plain[0] = v
	return part{schema, p.plain[:]}, nil
}
