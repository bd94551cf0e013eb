package protobuf

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
)

// Writer appends a value that is not null. It is safe for concurrent use.
type Writer func(dst []byte, v data.Value) ([]byte, error)

var (
	errNullIsZero = errors.New("a null would be read as zero or empty, since the Protobuf field is neither optional nor a message: " +
		"make it so, or set optional.for.nullables=false to accept that")
	errNullIsEmpty = errors.New("a null array or map would be read as empty, since Protobuf has no null for them: " +
		"set millrace.null.collections.as.empty=true to accept that")
	errNullItem     = errors.New("an array holds a null, which Protobuf cannot")
	errNullRequired = errors.New("null where a value is required")
)

// NewWriter compiles the writing of values of s as a message, whose fields are found by name.
func (m Mapping) NewWriter(s *data.Schema, message protoreflect.MessageDescriptor) (Writer, error) {
	write, err := m.body(s, message)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.Kind() != s.Kind() {
			return nil, mismatch(v, s)
		}
		return write(dst, v)
	}, nil
}

func mismatch(v data.Value, s *data.Schema) error {
	return fmt.Errorf("%s where %s is expected", v.Kind(), s)
}

// body compiles the contents of a message, without its tag and length.
func (m Mapping) body(s *data.Schema, message protoreflect.MessageDescriptor) (Writer, error) {
	if write := logicalWriter(s, message); write != nil {
		return write, nil
	}
	if inner := wrapped(message); inner != nil && s.Type().IsPrimitive() {
		f, err := m.newField(s, inner)
		return f.append, err
	}
	if s.Type() != data.TypeStruct {
		return nil, fmt.Errorf("%s cannot be written as %s", s, message.FullName())
	}
	m.NullAsEmpty = m.NullAsEmpty || describesChange(s)
	w, err := m.newMessage(s.Fields(), message)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, v data.Value) ([]byte, error) { return w.append(dst, v.Items()) }, nil
}

// describesChange holds for the structs in which Debezium and MongoDB describe an update or a
// transaction. They hold no columns, and a null list in them, such as removedFields, means an empty one.
func describesChange(s *data.Schema) bool {
	return strings.HasPrefix(s.Name(), "io.debezium.connector.") || s.Name() == "updateDescription"
}

// messageWriter writes the fields of a struct in the order of their numbers, as Java does.
type messageWriter struct {
	width  int
	steps  []step
	oneofs [][]step
}

type step struct {
	fieldWriter
	slot   int
	member int // in the union at slot, or -1
}

func (s *step) of(values []data.Value) data.Value {
	if s.member < 0 {
		return values[s.slot]
	}
	if union := values[s.slot].Items(); s.member < len(union) {
		return union[s.member]
	}
	return data.Value{}
}

func (m Mapping) newMessage(fields []data.Field, message protoreflect.MessageDescriptor) (*messageWriter, error) {
	w := &messageWriter{width: len(fields), oneofs: make([][]step, message.Oneofs().Len())}
	taken := map[protoreflect.FieldNumber]bool{}
	for slot, f := range fields {
		for i, member := range members(f) {
			target := message.Fields().ByName(protoreflect.Name(m.scrub(member.Name)))
			if target == nil || taken[target.Number()] {
				return nil, inField(member.Name, fmt.Errorf("%s has no field of its own for it: add one, or drop it with the ReplaceField transform", message.FullName()))
			}
			taken[target.Number()] = true
			next := step{slot: slot, member: -1}
			if isUnion(f.Schema) {
				next.member, member.Schema = i, member.Schema.WithOptional(true)
			}
			var err error
			if next.fieldWriter, err = m.newField(member.Schema, target); err != nil {
				return nil, inField(member.Name, err)
			}
			if oneof := protoschema.RealOneof(target); oneof != nil {
				next.forNull = data.Value{}
				w.oneofs[oneof.Index()] = append(w.oneofs[oneof.Index()], next)
			}
			w.steps = append(w.steps, next)
		}
	}
	for _, number := range protoschema.Slice(message.RequiredNumbers()) {
		if !taken[number] {
			return nil, fmt.Errorf("the record lacks the required field %s", message.Fields().ByNumber(number).FullName())
		}
	}
	w.oneofs = slices.DeleteFunc(w.oneofs, func(members []step) bool { return len(members) < 2 })
	slices.SortFunc(w.steps, func(a, b step) int { return cmp.Compare(a.tag, b.tag) })
	return w, nil
}

func (w *messageWriter) append(dst []byte, values []data.Value) (_ []byte, err error) {
	if len(values) != w.width {
		return nil, fmt.Errorf("a struct of %d fields where its schema has %d", len(values), w.width)
	}
	for _, oneof := range w.oneofs {
		set := false
		for i := range oneof {
			has := !oneof[i].of(values).IsNull()
			if has && set {
				return nil, inField(oneof[i].name, errors.New("another member of its oneof is set too"))
			}
			set = set || has
		}
	}
	for i := range w.steps {
		s := &w.steps[i]
		if dst, err = s.append(dst, s.of(values)); err != nil {
			return nil, inField(s.name, err)
		}
	}
	return dst, nil
}

// fieldWriter writes one field with its tag.
type fieldWriter struct {
	name     protoreflect.Name
	schema   *data.Schema
	kind     data.Kind
	tag      uint64
	untagged bool // write writes the tags, of which there may be many
	implicit bool // a zero is left out
	write    Writer
	forNull  data.Value
	nullErr  error
}

func (m Mapping) newField(s *data.Schema, target protoreflect.FieldDescriptor) (f fieldWriter, err error) {
	f = fieldWriter{name: target.Name(), schema: s, kind: s.Kind(), tag: protowire.EncodeTag(target.Number(), wireTypeOf(target.Kind()))}
	if !s.Optional() || m.DefaultForNull {
		f.forNull = s.Default()
	}
	f.untagged = target.Cardinality() == protoreflect.Repeated
	switch {
	case !s.Optional() || target.Cardinality() == protoreflect.Required:
		f.nullErr = errNullRequired
	case m.NullAsZero:
	case f.untagged && !m.NullAsEmpty:
		f.nullErr = errNullIsEmpty
	case !f.untagged && (!target.HasPresence() || target.ContainingMessage().IsMapEntry()):
		f.nullErr = errNullIsZero
	}
	switch {
	case !f.untagged:
		f.implicit = !target.HasPresence()
		f.write, err = m.value(s, target)
	case s.Type() == data.TypeArray:
		f.write, err = m.list(s.Elem(), target, f.tag)
	case s.Type() == data.TypeMap && isEntries(target):
		f.write, err = m.entries(s, target.Message(), f.tag)
	default:
		err = fmt.Errorf("%s cannot be written as repeated %s", s, protoschema.TypeName(target))
	}
	return f, err
}

func (f *fieldWriter) append(dst []byte, v data.Value) (_ []byte, err error) {
	if v.Kind() != f.kind {
		if !v.IsNull() {
			return nil, mismatch(v, f.schema)
		}
		if v = f.forNull; v.IsNull() {
			return dst, f.nullErr
		}
	}
	if f.untagged {
		return f.write(dst, v)
	}
	start := len(dst)
	dst = binary.AppendUvarint(dst, f.tag)
	at := len(dst)
	if dst, err = f.write(dst, v); err == nil && f.implicit && isZero(dst[at:]) {
		return dst[:start], nil
	}
	return dst, err
}

// isZero reports whether encoded is a scalar's zero value, which in every encoding is zero bytes alone.
func isZero(encoded []byte) bool {
	for _, c := range encoded {
		if c != 0 {
			return false
		}
	}
	return true
}

// value compiles one value of a field, without its tag.
func (m Mapping) value(s *data.Schema, target protoreflect.FieldDescriptor) (Writer, error) {
	if target.Message() == nil {
		return scalarWriter(s, target)
	}
	body, err := m.body(s, target.Message())
	return func(dst []byte, v data.Value) ([]byte, error) {
		start := len(dst)
		dst, err := body(append(dst, 0), v)
		if err != nil {
			return nil, err
		}
		return closeLength(dst, start), nil
	}, err
}

func (m Mapping) list(s *data.Schema, target protoreflect.FieldDescriptor, tag uint64) (Writer, error) {
	write, err := m.value(s, target)
	packed, packedTag := target.IsPacked(), protowire.EncodeTag(target.Number(), protowire.BytesType)
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		items := v.Items()
		if len(items) == 0 {
			return dst, nil
		}
		if packed {
			dst = append(binary.AppendUvarint(dst, packedTag), 0)
		}
		start := len(dst) - 1
		for _, item := range items {
			if item.IsNull() {
				return nil, errNullItem
			} else if item.Kind() != s.Kind() {
				return nil, mismatch(item, s)
			}
			if !packed {
				dst = binary.AppendUvarint(dst, tag)
			}
			if dst, err = write(dst, item); err != nil {
				return nil, err
			}
		}
		if packed {
			dst = closeLength(dst, start)
		}
		return dst, nil
	}, err
}

func (m Mapping) entries(s *data.Schema, entry protoreflect.MessageDescriptor, tag uint64) (Writer, error) {
	w, err := m.newMessage([]data.Field{{Name: "key", Schema: s.Key()}, {Name: "value", Schema: s.Elem()}}, entry)
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		for pairs := v.Items(); len(pairs) >= 2; pairs = pairs[2:] {
			dst = binary.AppendUvarint(dst, tag)
			start := len(dst)
			if dst, err = w.append(append(dst, 0), pairs[:2]); err != nil {
				return nil, err
			}
			dst = closeLength(dst, start)
		}
		return dst, nil
	}, err
}

// closeLength puts the length of what follows dst[start] in that place, and makes room if one byte is too few.
func closeLength(dst []byte, start int) []byte {
	length := len(dst) - start - 1
	if more := protowire.SizeVarint(uint64(length)) - 1; more > 0 {
		dst = append(dst, make([]byte, more)...)
		copy(dst[start+1+more:], dst[start+1:])
	}
	binary.AppendUvarint(dst[:start], uint64(length))
	return dst
}
