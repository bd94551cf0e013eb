package jsonschema

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
)

// Writer appends a value as JSON. It is safe for concurrent use.
type Writer func(dst []byte, v data.Value) ([]byte, error)

// NewWriter compiles the writing of values of s, which may be nil. If target is nil, that is for the schema
// that [Mapping.FromConnect] makes of s. If not, fields are found in target by name, and each payload is validated.
func (m Mapping) NewWriter(s *data.Schema, target *document.Document) (Writer, error) {
	if target == nil {
		return m.writer(s, nil)
	}
	reader, err := m.NewReader(target, data.Optional[int32]{})
	if err != nil {
		return nil, err
	}
	write, err := m.writer(s, reader.root)
	return validated(write, target), err
}

func validated(write Writer, d *document.Document) Writer {
	return func(dst []byte, v data.Value) ([]byte, error) {
		start := len(dst)
		dst, err := write(dst, v)
		if err != nil {
			return nil, err
		}
		return dst, d.Validate(dst[start:])
	}
}

// writer compiles a value that may be null. A nil target takes what s gives.
func (m Mapping) writer(s *data.Schema, target *shape) (Writer, error) {
	options := jsonconv.Options{NumericDecimals: m.NumericDecimals}
	if m.DefaultForNull {
		options.Defaults = jsonconv.DefaultsAlways
	}
	var write Writer
	var err error
	switch {
	case s == nil:
		return jsonconv.Compile(nil, options).Append, nil
	case isUnion(s):
		write, err = m.unionWriter(s, target)
	case target != nil && target.form == formUnion:
		for _, member := range target.fields {
			if write, err = m.writer(s, member); err == nil {
				break
			}
		}
		return write, err
	case target != nil && target.form == formText && s.Name() == jsonconv.TextName:
		write = appendText
	case target != nil && target.form == formText:
		return m.writer(s, nil)
	case target != nil && !fits(s, target):
		return nil, fmt.Errorf("%s cannot be written as %s", s, target.schema)
	case s.Type().IsPrimitive():
		if target != nil && s.Logical() == data.LogicalDecimal {
			if options.NumericDecimals = target.numeric; !target.numeric { // base64 is of the target's scale
				spec := s.Spec()
				spec.Parameters = target.schema.Parameters()
				s = data.MustSchema(spec)
			}
		}
		return jsonconv.Compile(s, options).Append, nil
	case s.Type() == data.TypeStruct:
		write, err = m.structWriter(s.Fields(), target)
	default:
		write, err = m.itemsWriter(s, target)
	}
	return m.nullable(s, write), err
}

// fits reports whether values of s keep their meaning in the target. Their range is the validator's business.
func fits(s *data.Schema, target *shape) bool {
	from, to := s.Kind(), target.schema.Kind()
	switch {
	case from == data.KindDecimal:
		return to == from || target.numeric && to.IsFloat()
	case from == data.KindInstant:
		return target.schema.Logical() == s.Logical() || to.IsInt()
	case from.IsInt():
		return to.IsInt() || target.numeric
	case from.IsFloat():
		return target.numeric
	case from == data.KindMap:
		return to == from && hasNames(s) == (target.form == formMap)
	default:
		return to == from
	}
}

func (m Mapping) nullable(s *data.Schema, write Writer) Writer {
	var forNull data.Value
	if !s.Optional() || m.DefaultForNull {
		forNull = s.Default()
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.IsNull() {
			if v = forNull; v.IsNull() && s.Optional() {
				return append(dst, "null"...), nil
			}
		}
		if v.Kind() != s.Kind() || v.Kind() == data.KindStruct && len(v.Items()) != len(s.Fields()) {
			return nil, fmt.Errorf("%s where %s is expected", v.Kind(), s)
		}
		return write(dst, v)
	}
}

// appendText appends the JSON that a string holds.
func appendText(dst []byte, v data.Value) ([]byte, error) {
	_, err := data.ParseJSON(v.Bytes())
	return append(dst, v.Bytes()...), err
}

func (m Mapping) unionWriter(s *data.Schema, target *shape) (_ Writer, err error) {
	members := make([]Writer, len(s.Fields()))
	for i, f := range s.Fields() {
		if members[i], err = m.writer(f.Schema, target); err != nil {
			return nil, inField(f.Name, err)
		}
	}
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		start := len(dst)
		for i, member := range v.Items() {
			if member.IsNull() {
				continue
			} else if len(dst) > start {
				return nil, errors.New("a union has more than one member set")
			}
			if dst, err = members[i](dst, member); err != nil {
				return nil, err
			}
		}
		switch {
		case len(dst) > start:
			return dst, nil
		case s.Optional():
			return append(dst, "null"...), nil
		default:
			return nil, errors.New("a required union has no member set")
		}
	}, nil
}

type fieldWriter struct {
	label    string
	write    Writer
	omitNull bool
}

func (m Mapping) structWriter(fields []data.Field, target *shape) (_ Writer, err error) {
	writers := make([]fieldWriter, len(fields))
	for i, f := range fields {
		if m.holdsUnknown(f) {
			writers[i] = fieldWriter{write: func(dst []byte, v data.Value) ([]byte, error) { return appendMembers(dst, v, appendText) }}
			continue
		}
		var to *shape
		if target != nil {
			at := target.schema.FieldIndex(f.Name)
			if at < 0 || at >= len(target.fields) {
				return nil, inField(f.Name, errors.New("the schema has no such property: add it, or drop the field with the ReplaceField transform"))
			}
			to = target.fields[at]
		}
		// Where null is not allowed it is said by absence, unless that would be read as a default.
		writers[i] = fieldWriter{label: label(f.Name), omitNull: to != nil && !to.nullable && to.schema.Default().IsNull() &&
			f.Schema.Optional() && (!m.DefaultForNull || f.Schema.Default().IsNull())}
		if writers[i].write, err = m.writer(f.Schema, to); err != nil {
			return nil, inField(f.Name, err)
		}
	}
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		dst = append(dst, '{')
		for i, value := range v.Items() {
			w := &writers[i]
			if w.omitNull && value.IsNull() {
				continue
			}
			if dst, err = w.write(append(dst, w.label...), value); err != nil {
				return nil, inField(fields[i].Name, err)
			}
			if w.label != "" {
				dst = append(dst, ',')
			}
		}
		return closeWith(dst, '}'), nil
	}, nil
}

// appendMembers appends the entries of a map with string keys, each with a comma.
func appendMembers(dst []byte, v data.Value, write Writer) (_ []byte, err error) {
	for pairs := v.Items(); len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[0].Kind() != data.KindString || !utf8.Valid(pairs[0].Bytes()) {
			return nil, errors.New("a key of a map is not a string of valid UTF-8")
		}
		if dst, err = write(append(jsonconv.AppendString(dst, pairs[0].Text()), ':'), pairs[1]); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return dst, nil
}

// itemsWriter compiles an array or a map.
func (m Mapping) itemsWriter(s *data.Schema, target *shape) (Writer, error) {
	if target != nil {
		target = target.elem
	}
	isEntries := s.Type() == data.TypeMap && !hasNames(s)
	var write Writer
	var err error
	if isEntries {
		write, err = m.structWriter(entryFields(s), target)
	} else {
		write, err = m.writer(s.Elem(), target)
	}
	if s.Type() == data.TypeMap && !isEntries {
		return func(dst []byte, v data.Value) ([]byte, error) {
			dst, err := appendMembers(append(dst, '{'), v, write)
			if err != nil {
				return nil, err
			}
			return closeWith(dst, '}'), nil
		}, err
	}
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		dst = append(dst, '[')
		for items := v.Items(); len(items) > 0; items = items[1:] {
			item := items[0]
			if isEntries {
				item, items = data.Struct(items[:2]), items[1:]
			}
			if dst, err = write(dst, item); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closeWith(dst, ']'), nil
	}, err
}

// closeWith ends a container, and takes back the comma after its last item.
func closeWith(dst []byte, end byte) []byte { return append(bytes.TrimSuffix(dst, []byte{','}), end) }
