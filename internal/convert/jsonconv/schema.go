package jsonconv

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
)

func typeName(t data.Type) string {
	return [...]string{
		data.TypeInt8: "int8", data.TypeInt16: "int16", data.TypeInt32: "int32", data.TypeInt64: "int64",
		data.TypeFloat32: "float", data.TypeFloat64: "double", data.TypeBoolean: "boolean", data.TypeString: "string",
		data.TypeBytes: "bytes", data.TypeArray: "array", data.TypeMap: "map", data.TypeStruct: "struct",
	}[t]
}

// appendSchema appends the "schema" of an envelope, with members in Java's order.
func appendSchema(dst []byte, s *data.Schema, o Options) (_ []byte, err error) {
	if s == nil {
		return append(dst, "null"...), nil
	}
	dst = AppendString(append(dst, `{"type":`...), typeName(s.Type()))
	switch s.Type() {
	case data.TypeArray:
		dst, err = appendSchema(append(dst, `,"items":`...), s.Elem(), o)
	case data.TypeMap:
		if dst, err = appendSchema(append(dst, `,"keys":`...), s.Key(), o); err == nil {
			dst, err = appendSchema(append(dst, `,"values":`...), s.Elem(), o)
		}
	case data.TypeStruct:
		dst, err = appendFields(append(dst, `,"fields":[`...), s.Fields(), o)
	}
	if err != nil {
		return dst, err
	}
	dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional())
	if s.Name() != "" {
		dst = AppendString(append(dst, `,"name":`...), s.Name())
	}
	if version, ok := s.Version().Get(); ok {
		dst = strconv.AppendInt(append(dst, `,"version":`...), int64(version), 10)
	}
	if s.Doc() != "" {
		dst = AppendString(append(dst, `,"doc":`...), s.Doc())
	}
	if len(s.Parameters()) > 0 {
		dst = append(dst, `,"parameters":{`...)
		for _, p := range s.Parameters() {
			dst = append(AppendString(append(AppendString(dst, p.Name), ':'), p.Value), ',')
		}
		dst = closeList(dst, '}')
	}
	if !s.Default().IsNull() {
		if dst, err = Compile(s, o).Append(append(dst, `,"default":`...), s.Default()); err != nil {
			return dst, fmt.Errorf("default: %w", err)
		}
	}
	return append(dst, '}'), nil
}

func appendFields(dst []byte, fields []data.Field, o Options) (_ []byte, err error) {
	for _, f := range fields {
		if dst, err = appendSchema(dst, f.Schema, o); err != nil {
			return dst, fmt.Errorf("field %q: %w", f.Name, err)
		}
		// A field's name is the last member of its schema.
		dst = append(AppendString(append(dst[:len(dst)-1], `,"field":`...), f.Name), "},"...)
	}
	return closeList(dst, ']'), nil
}

var (
	errNoType = errors.New(`a schema needs a "type", one of boolean, int8, int16, int32, int64, float, double, string, bytes, array, map and struct`)
	errFields = errors.New(`a struct's schema needs "fields", a list of schemas that each have a name in "field"`)
)

// parseSchema reads the "schema" of an envelope; null is no schema. The result shares v's text.
func parseSchema(v data.Value, o Options) (*data.Schema, error) {
	if v.IsNull() {
		return nil, nil
	}
	return parseMembers(expand(v), o)
}

// expand decodes an object's members once, for the many look-ups that follow.
func expand(v data.Value) data.Value {
	if v.Kind() != data.KindMap {
		return data.Value{}
	}
	return data.Map(v.Items())
}

// member returns an object's member, or null if it has none of that kind. Java too passes over one of another kind.
func member(object data.Value, name string, kind data.Kind) data.Value {
	if v, _ := object.Get(name); v.Kind() == kind {
		return v
	}
	return data.Value{}
}

func parseMembers(object data.Value, o Options) (*data.Schema, error) {
	spec := data.Spec{
		Optional: member(object, "optional", data.KindBool).Bool(),
		Name:     member(object, "name", data.KindString).Text(),
		Doc:      member(object, "doc", data.KindString).Text(),
	}
	if version := member(object, "version", data.KindInt64); !version.IsNull() {
		spec.Version = data.Some(int32(version.Int()))
	}
	if err := errors.Join(parseShape(&spec, object, o), parseParameters(&spec, object)); err != nil {
		return nil, err
	}
	s, err := data.NewSchema(spec)
	byDefault, _ := object.Get("default")
	if err != nil || byDefault.IsNull() {
		return s, err
	}
	text, err := AppendValue(nil, nil, byDefault)
	if err == nil {
		spec.Default, err = Compile(s, o).Decode(text, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("default: %w", err)
	}
	return data.NewSchema(spec)
}

func parseShape(spec *data.Spec, object data.Value, o Options) (err error) {
	name := member(object, "type", data.KindString).Text()
	for spec.Type = data.TypeInt8; typeName(spec.Type) != name; spec.Type++ {
		if spec.Type == data.TypeStruct {
			return errNoType
		}
	}
	part := func(name string) (*data.Schema, error) {
		v, _ := object.Get(name)
		s, err := parseMembers(expand(v), o)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", name, err)
		}
		return s, nil
	}
	switch spec.Type {
	case data.TypeArray:
		spec.Elem, err = part("items")
	case data.TypeMap:
		if spec.Key, err = part("keys"); err == nil {
			spec.Elem, err = part("values")
		}
	case data.TypeStruct:
		spec.Fields, err = parseFields(member(object, "fields", data.KindArray), o)
	}
	return err
}

func parseFields(list data.Value, o Options) (fields []data.Field, err error) {
	if list.IsNull() {
		return nil, errFields
	}
	for _, item := range list.Items() {
		object := expand(item)
		name := member(object, "field", data.KindString)
		if name.IsNull() {
			return nil, errFields
		}
		s, err := parseMembers(object, o)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name.Text(), err)
		}
		fields = append(fields, data.Field{Name: name.Text(), Schema: s})
	}
	return fields, nil
}

func parseParameters(spec *data.Spec, object data.Value) error {
	places := map[string]int{}
	for pair := range slices.Chunk(member(object, "parameters", data.KindMap).Items(), 2) {
		p := data.Parameter{Name: pair[0].Text(), Value: pair[1].Text()}
		if pair[1].Kind() != data.KindString {
			return fmt.Errorf("schema parameter %q must be a string", p.Name)
		}
		if i, repeated := places[p.Name]; repeated {
			spec.Parameters[i] = p
		} else {
			places[p.Name] = len(spec.Parameters)
			spec.Parameters = append(spec.Parameters, p)
		}
	}
	return nil
}
