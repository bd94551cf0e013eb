package jdbc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const (
	// schemalessDoc marks the schemas that stand in for a missing one. Their values need not be of their type.
	schemalessDoc = "the record has no schema"
	// maxMembers is beyond the columns that any database allows.
	maxMembers = 4096
	// maxOutlineBytes bounds what is remembered of objects whose members keep changing.
	maxOutlineBytes = 1 << 20
)

// class groups the schemaless values that take the same way to a column.
type class uint8

const (
	classNull class = iota
	classBool
	classNumber
	classString
	classBytes
	classInstant
	classArray
	classObject
	classCount
)

func classOf(v data.Value) class {
	switch v.Kind() {
	case data.KindNull:
		return classNull
	case data.KindBool:
		return classBool
	case data.KindString:
		return classString
	case data.KindBytes:
		return classBytes
	case data.KindInstant:
		return classInstant
	case data.KindArray:
		return classArray
	case data.KindMap, data.KindStruct:
		return classObject
	default:
		return classNumber
	}
}

func isSchemaless(s *data.Schema) bool { return s.Doc() == schemalessDoc }

func schemaless(spec data.Spec) *data.Schema {
	spec.Doc, spec.Optional = schemalessDoc, true
	return data.MustSchema(spec)
}

func (c class) schema() *data.Schema {
	text := func() *data.Schema { return schemaless(data.Spec{Type: data.TypeString}) }
	return schemaless([...]data.Spec{
		classNull: {Type: data.TypeString, Basis: data.OnlyNull}, classBool: {Type: data.TypeBoolean}, classNumber: {Type: data.TypeInt64},
		classString: {Type: data.TypeString}, classBytes: {Type: data.TypeBytes}, classInstant: data.TimestampSpec(),
		classArray: {Type: data.TypeArray, Elem: text()}, classObject: {Type: data.TypeMap, Key: text(), Elem: text()},
	}[c])
}

// objectReader gives schemaless objects a struct's form, so that they share the plans of records with schemas.
type objectReader struct {
	// known goes by the topic and the members' names.
	known      map[string]*members
	knownBytes int
	schemas    [classCount]*data.Schema

	slab          data.Slab
	name          []byte
	pairs, values []data.Value
}

// members is what is known of the objects with one list of names.
type members struct {
	names []string
	// places has each member's field. Of members with one name the last wins, as in Java.
	places []int
	// classes has that of each field's last value other than null, so that nulls make no new schemas.
	classes []class
	schema  *data.Schema
}

func (r *objectReader) schemaOf(c class) *data.Schema {
	if r.schemas[c] == nil {
		r.schemas[c] = c.schema()
	}
	return r.schemas[c]
}

func (r *objectReader) read(topic string, object data.Value) (part, error) {
	pairs, err := r.pairsOf(object)
	if err != nil {
		return part{}, err
	}
	r.name = append(append(r.name[:0], topic...), 0)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].Kind() != data.KindString {
			return part{}, errors.New("the record holds a map whose keys are not strings, which name no columns")
		}
		r.name = append(binary.AppendUvarint(r.name, uint64(len(pairs[i].Bytes()))), pairs[i].Bytes()...)
	}
	m := r.known[string(r.name)]
	if m == nil {
		m = r.learn(pairs)
	}

	r.values = slices.Grow(r.values[:0], len(m.names))[:len(m.names)]
	for i, place := range m.places {
		r.values[place] = pairs[2*i+1]
	}
	for i, v := range r.values {
		if c := classOf(v); c != m.classes[i] && c != classNull {
			m.classes[i], m.schema = c, nil
		}
	}
	if m.schema == nil {
		fields := make([]data.Field, len(m.names))
		for i, name := range m.names {
			fields[i] = data.Field{Name: name, Schema: r.schemaOf(m.classes[i])}
		}
		m.schema = schemaless(data.Spec{Type: data.TypeStruct, Fields: fields})
	}
	return part{m.schema, r.values}, nil
}

// pairsOf is the object's Items, without an allocation for each object.
func (r *objectReader) pairsOf(object data.Value) (pairs []data.Value, err error) {
	text := object.RawJSON()
	if text == nil {
		pairs = object.Items()
	} else if at := data.SkipJSONSpace(text, 1); text[at] != '}' {
		for r.pairs = r.pairs[:0]; at < len(text) && len(r.pairs) <= 2*maxMembers && err == nil; at = data.SkipJSONSpace(text, at) + 1 {
			var v data.Value
			v, at, err = data.ReadJSON(text, at, &r.slab)
			r.pairs = append(r.pairs, v)
		}
		pairs = r.pairs
	}
	if len(pairs) > 2*maxMembers {
		return nil, fmt.Errorf("the record has more than %d members, which no table has columns for: put it in one with the HoistField transform", maxMembers)
	}
	return pairs, err
}

func (r *objectReader) learn(pairs []data.Value) *members {
	m, places := &members{}, map[string]int{}
	for pair := range slices.Chunk(pairs, 2) {
		name := string(pair[0].Bytes()) // a copy, which lets go of the record
		if _, repeated := places[name]; !repeated {
			places[name], m.names = len(m.names), append(m.names, name)
		}
		m.places = append(m.places, places[name])
	}
	m.classes = make([]class, len(m.names))
	if r.knownBytes += len(r.name); r.known == nil || r.knownBytes > maxOutlineBytes {
		r.known, r.knownBytes = map[string]*members{}, len(r.name)
	}
	r.known[string(r.name)] = m
	return m
}

// sample is what the values of a schemaless field have been, to choose its new column by.
type sample struct {
	classes            [classCount]bool
	floats, fractional bool
}

func (s *sample) add(v data.Value) {
	s.classes[classOf(v)] = true
	switch v.Kind() {
	case data.KindFloat32, data.KindFloat64:
		s.floats = true
	case data.KindNumber, data.KindDecimal:
		s.fractional = true
	}
}

// schema returns one whose column takes all the values, or nil if they were all null.
// JSON writes 10.0 as 10, so integers promise no more of the same, unless the field counts something.
func (s *sample) schema(counts bool) *data.Schema {
	if s == nil { // a plain key or value has no name in the record
		return nil
	}
	var seen []class
	for c := classNull + 1; c < classCount; c++ {
		if s.classes[c] {
			seen = append(seen, c)
		}
	}
	switch {
	case len(seen) == 0:
		return nil
	case seen[0] >= classArray:
		return classObject.schema()
	case len(seen) > 1:
		return classString.schema()
	case s.fractional, seen[0] == classNumber && !s.floats && !counts: // a float would refuse long digits
		return schemaless(data.DecimalSpec(sqldb.UndeclaredScale))
	case s.floats:
		return schemaless(data.Spec{Type: data.TypeFloat64})
	default:
		return seen[0].schema()
	}
}
