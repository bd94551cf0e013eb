package transforms

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// payloadRules say how the JSON text of an outbox payload gets a schema.
type payloadRules struct {
	keepNulls, keepEmptyArrays bool
	adjust                     func(string) string
}

// maxPayloadDepth bounds the work, since each level of raw JSON is scanned anew.
const maxPayloadDepth = 100

var errMixedTypes = errors.New("the items of an array, or a member of its items, differ in type")

// shape is the type of all the values at one place of a payload. Its zero value has met only nulls.
type shape struct {
	kind     data.Type
	elem     *shape
	names    []string
	members  map[string]*shape
	schema   *data.Schema // nil for what is left out
	position int          // among its struct's fields
}

func (p payloadRules) expand(name string, text []byte, slab *data.Slab) (*data.Schema, data.Value, error) {
	v, err := data.ParseJSON(text)
	if err != nil {
		return nil, v, err
	}
	var root shape
	if v.Kind() == data.KindMap || v.Kind() == data.KindArray {
		err = cmp.Or(root.add(v, 0), p.settle(&root, name))
	}
	if err != nil || root.schema == nil {
		return nil, v, cmp.Or(err, errors.New("it is neither an object nor an array with items"))
	}
	return root.schema, root.value(v, slab), nil
}

func typeOf(v data.Value) (data.Type, error) {
	switch v.Kind() {
	case data.KindBool:
		return data.TypeBoolean, nil
	case data.KindString:
		return data.TypeString, nil
	case data.KindArray:
		return data.TypeArray, nil
	case data.KindMap:
		return data.TypeStruct, nil
	case data.KindInt64:
		if v.Int() == int64(int32(v.Int())) {
			return data.TypeInt32, nil
		}
		return data.TypeInt64, nil
	}
	if !strings.ContainsAny(v.Text(), ".eE") || math.IsInf(v.Float(), 0) {
		return 0, errors.New("a number is too large for 64 bits")
	}
	return data.TypeFloat64, nil
}

func (s *shape) add(v data.Value, depth int) error {
	if v.IsNull() {
		return nil
	}
	kind, err := typeOf(v)
	switch {
	case err != nil:
		return err
	case s.kind != 0 && s.kind != kind:
		return errMixedTypes
	case depth > maxPayloadDepth:
		return fmt.Errorf("it is nested more than %d deep", maxPayloadDepth)
	}
	s.kind = kind
	items := v.Items()
	for i := 0; i < len(items) && err == nil; i++ {
		if kind == data.TypeArray {
			s.elem = cmp.Or(s.elem, new(shape))
			err = s.elem.add(items[i], depth+1)
		} else if i%2 == 1 {
			err = s.member(items[i-1].Text()).add(items[i], depth+1)
		}
	}
	return err
}

func (s *shape) member(name string) *shape {
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	if s.members[name] == nil {
		s.names, s.members[name] = append(s.names, name), new(shape)
	}
	return s.members[name]
}

// settle gives each place its schema. A struct is named by its path.
func (p payloadRules) settle(s *shape, path string) (err error) {
	spec := data.Spec{Type: s.kind, Optional: true}
	switch {
	case s.kind == 0 && !p.keepNulls, s.kind == data.TypeArray && s.elem == nil && !p.keepEmptyArrays:
		return nil
	case s.kind == 0:
		spec.Type, spec.Basis = data.TypeBytes, data.OnlyNull
	case s.kind == data.TypeArray && s.elem == nil:
		spec.Elem = data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Basis: data.OnlyNull})
	case s.kind == data.TypeArray:
		if s.elem.kind != data.TypeStruct {
			path = ""
		}
		if err = p.settle(s.elem, path); s.elem.schema == nil {
			return cmp.Or(err, errors.New("the items of an array show no type"))
		}
		spec.Elem = s.elem.schema
	case s.kind == data.TypeStruct:
		spec.Name, spec.Basis = path, data.Inferred
		for _, name := range s.names {
			field, member := p.adjust(name), s.members[name]
			if err := p.settle(member, strings.TrimPrefix(path+"."+field, ".")); err != nil {
				return err
			}
			if member.schema != nil {
				spec.Fields = append(spec.Fields, data.Field{Name: strings.Clone(field), Schema: member.schema})
			}
		}
		s.names = slices.DeleteFunc(s.names, func(name string) bool { return s.members[name].schema == nil })
		for i, name := range s.names {
			s.members[name].position = i
		}
	}
	s.schema, err = data.NewSchema(spec)
	return err
}

func (s *shape) value(v data.Value, slab *data.Slab) data.Value {
	items := v.Items()
	switch {
	case v.IsNull():
		return v
	case s.kind == data.TypeInt32:
		return data.Int32(int32(v.Int()))
	case s.kind == data.TypeFloat64:
		return data.Float64(v.Float())
	case s.kind == data.TypeArray:
		for i := range items { // Items has made this slice anew from raw JSON
			items[i] = s.elem.value(items[i], slab)
		}
		return data.Array(items)
	case s.kind == data.TypeStruct:
		fields := slab.Values(len(s.names))
		for pair := range slices.Chunk(items, 2) {
			if member := s.members[pair[0].Text()]; member.schema != nil {
				fields[member.position] = member.value(pair[1], slab)
			}
		}
		return data.Struct(fields)
	default:
		return v
	}
}
