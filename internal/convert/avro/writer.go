package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/java"
)

// Writer appends a value's encoding to dst, or returns nil for Kafka's null. It is safe for concurrent use.
type Writer func(dst []byte, v data.Value) ([]byte, error)

// NewWriter compiles the writing of values of s, which may be nil, in the schema
// target. That need not be the one from FromConnect: fields are matched by name, and
// numbers, times and decimals are converted. What would be lost or changed is refused.
func (m Mapping) NewWriter(s *data.Schema, target *avroschema.Schema) (Writer, error) {
	write := Writer(writeAnything)
	if s != nil {
		root, err := (&writers{m, map[writerKey]compiled[*slot]{}}).slot(s, target, -1)
		if err != nil {
			return nil, err
		}
		write = root.write
	} else if !isAnything(target) {
		return nil, fmt.Errorf("a value without a schema cannot be written as %s", target)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		if v.IsNull() && (s == nil || s.Optional()) {
			return nil, nil
		}
		start := len(dst)
		dst, err := write(dst, v)
		if err == nil && target.Kind == avroschema.Bytes { // Confluent writes bytes that stand alone without their length
			_, n := binary.Varint(dst[start:])
			dst = slices.Delete(dst, start, start+n)
		}
		return dst, err
	}, nil
}

// slot writes the values of one Connect schema to one place of an Avro schema.
type slot struct {
	kind    data.Kind
	branch  int64  // of the union that the place is, or -1
	value   Writer // takes only values of kind
	null    []byte // stands for null, unless nullErr is set
	nullErr error
}

func (s *slot) write(dst []byte, v data.Value) ([]byte, error) {
	switch {
	case v.Kind() == s.kind:
		if s.branch >= 0 {
			dst = binary.AppendVarint(dst, s.branch)
		}
		return s.value(dst, v)
	case v.IsNull():
		return append(dst, s.null...), s.nullErr
	default:
		return nil, fmt.Errorf("%s where %s is expected", v.Kind(), s.kind)
	}
}

// orDefault returns a slot that writes a default in place of null.
func (s slot) orDefault(v data.Value) *slot {
	if !v.IsNull() {
		s.null, s.nullErr = s.write(nil, v)
	}
	return &s
}

// compiled is a remembered result. Without that, types that are used many times would take exponential time.
type compiled[T any] struct {
	result T
	err    error
}

type writerKey struct {
	s      *data.Schema
	target *avroschema.Schema
}

type writers struct {
	Mapping
	done map[writerKey]compiled[*slot]
}

// slot compiles s for a place. If s is a member of a union struct, position is its likely branch.
func (w *writers) slot(s *data.Schema, target *avroschema.Schema, position int) (*slot, error) {
	key := writerKey{s, target}
	if c, ok := w.done[key]; ok && position < 0 {
		return c.result, c.err
	}
	result, err := w.compile(s, target, position)
	if position < 0 {
		w.done[key] = compiled[*slot]{result, err}
	}
	return result, err
}

func (w *writers) compile(s *data.Schema, target *avroschema.Schema, position int) (_ *slot, err error) {
	result := &slot{kind: s.Kind(), branch: -1}
	null := slices.IndexFunc(target.Branches, func(a *avroschema.Schema) bool { return a.Kind == avroschema.Null })
	switch {
	case !s.Optional():
		result.nullErr = fmt.Errorf("null where a required %s is expected", s)
	case null < 0:
		result.nullErr = fmt.Errorf("null cannot be written as %s", target)
	default:
		result.null = binary.AppendVarint(nil, int64(null))
	}
	switch {
	case isUnion(s):
		result.value, err = w.union(s, target, *result)
	case target.Kind == avroschema.Union:
		err = w.choose(result, s, target, position)
	default:
		result.value, err = w.value(s, target)
	}
	if refusal := err; refusal != nil && null >= 0 && s.Basis() == data.OnlyNull {
		result.value, err = func([]byte, data.Value) ([]byte, error) { return nil, refusal }, nil
	}
	if err == nil && !s.Optional() {
		result = result.orDefault(s.Default())
	}
	return result, err
}

// choose finds the branch of a union that takes s: by name, then by type, then by position.
func (w *writers) choose(result *slot, s *data.Schema, union *avroschema.Schema, position int) error {
	scores, order := make([]int, len(union.Branches)), []int{}
	for i, branch := range union.Branches {
		if branch.Kind == avroschema.Null {
			continue
		}
		named := s.Name() != "" && (branch.Props.Get(propName).Text() == s.Name() || branch.FullName == w.scrubFull(s.Name()))
		for _, merit := range []bool{named, w.isPlainKind(s, branch.Kind), i == position} {
			if scores[i] *= 2; merit {
				scores[i]++
			}
		}
		order = append(order, i)
	}
	slices.SortStableFunc(order, func(i, j int) int { return scores[j] - scores[i] })
	var first error
	for _, i := range order {
		branch, err := w.slot(s, union.Branches[i], -1)
		if err == nil {
			result.branch, result.value = int64(i), branch.value
			return nil
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, mismatch(s, union))
}

// isPlainKind reports whether s is a kind's values without conversion.
func (m Mapping) isPlainKind(s *data.Schema, kind avroschema.Kind) bool {
	if s.Type() == data.TypeMap && !m.hasTextKeys(s) {
		return kind == avroschema.Array
	}
	return kind == plainKind(s.Type())
}

func mismatch(s *data.Schema, target *avroschema.Schema) error {
	return fmt.Errorf("%s cannot be written as %s", s, target)
}

// union writes a struct that stands for a union: one of its fields is set, or none.
func (w *writers) union(s *data.Schema, target *avroschema.Schema, none slot) (Writer, error) {
	fields := s.Fields()
	members := make([]compiled[*slot], len(fields)) // a member without a branch fails only the records that use it
	for i, f := range fields {
		members[i].result, members[i].err = w.slot(f.Schema, target, i+len(target.Branches)-len(fields))
	}
	if len(fields) > 0 && !slices.ContainsFunc(members, func(m compiled[*slot]) bool { return m.err == nil }) {
		return nil, members[0].err
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		items, set := v.Items(), -1
		if len(items) != len(members) {
			return nil, errFieldCount
		}
		for i := range items {
			if !items[i].IsNull() {
				if set >= 0 {
					return nil, fmt.Errorf("both %q and %q of a union are set", fields[set].Name, fields[i].Name)
				}
				set = i
			}
		}
		if set < 0 {
			return none.write(dst, data.Value{})
		}
		if members[set].err != nil {
			return nil, members[set].err
		}
		return members[set].result.write(dst, items[set])
	}, nil
}

var errFieldCount = errors.New("a struct has another number of fields than its schema")

func (w *writers) value(s *data.Schema, target *avroschema.Schema) (Writer, error) {
	switch t := s.Type(); {
	case t == data.TypeStruct && target.Kind == avroschema.Record:
		return w.record(s, target)
	case t == data.TypeArray && target.Kind == avroschema.Array:
		item, err := w.slot(s.Elem(), target.Elem, -1)
		return func(dst []byte, v data.Value) ([]byte, error) { return writeItems(dst, v.Items(), item.write) }, err
	case t == data.TypeMap && target.Kind == avroschema.Map && s.Key().Type() == data.TypeString:
		return w.entries(s, &avroschema.Schema{Kind: avroschema.String}, target.Elem, true)
	case t == data.TypeMap && target.Kind == avroschema.Array:
		if key, _, ok := entryFields(target.Elem); ok && key == 0 {
			return w.entries(s, target.Elem.Fields[0].Schema, target.Elem.Fields[1].Schema, false)
		}
	case t.IsPrimitive():
		if write := scalarWriter(s, target); write != nil {
			return write, nil
		}
	}
	return nil, mismatch(s, target)
}

func (w *writers) entries(s *data.Schema, keyTarget, valueTarget *avroschema.Schema, hashed bool) (Writer, error) {
	key, err := w.slot(s.Key(), keyTarget, -1)
	if err != nil {
		return nil, fmt.Errorf("map key: %w", err)
	}
	value, err := w.slot(s.Elem(), valueTarget, -1)
	return func(dst []byte, v data.Value) ([]byte, error) {
		pairs := v.Items()
		if hashed && len(pairs) > 2 { // Java copies such a map into a HashMap, and a key's bytes pick its partition
			pairs = java.HashMapOrder(pairs, java.DefaultCapacity)
		}
		return writeItems(dst, pairs, key.write, value.write)
	}, err
}

// writeItems writes one block, in which each item is a value for each of parts.
func writeItems(dst []byte, values []data.Value, parts ...Writer) (_ []byte, err error) {
	if len(values) > 0 {
		dst = binary.AppendVarint(dst, int64(len(values)/len(parts)))
	}
	for ; len(values) >= len(parts); values = values[len(parts):] {
		for i, write := range parts {
			if dst, err = write(dst, values[i]); err != nil {
				return nil, err
			}
		}
	}
	return append(dst, 0), nil
}

func (w *writers) record(s *data.Schema, target *avroschema.Schema) (Writer, error) {
	type step struct {
		slot
		from int // the struct's field, or -1 to write the slot's null
	}
	fields := s.Fields()
	unplaced := make(map[string]int, len(fields))
	for i, f := range fields {
		unplaced[w.scrub(f.Name)] = i
	}
	steps := make([]step, len(target.Fields))
	for i, f := range target.Fields {
		names := append([]string{f.Name}, f.Aliases...)
		found := slices.IndexFunc(names, func(name string) bool { _, ok := unplaced[name]; return ok })
		if found < 0 {
			encoded, valid := f.Schema.EncodeDefault(f.Default)
			if !f.HasDefault || !valid {
				return nil, inField(f.Name, errors.New("the record lacks it, and the Avro schema has no valid default for it"))
			}
			steps[i] = step{slot{null: encoded}, -1}
			continue
		}
		from := unplaced[names[found]]
		delete(unplaced, names[found])
		field, err := w.slot(fields[from].Schema, f.Schema, -1)
		if err != nil {
			return nil, inField(fields[from].Name, err)
		}
		if w.DefaultForNull {
			field = field.orDefault(fields[from].Schema.Default())
		}
		steps[i] = step{*field, from}
	}
	dropped := slices.Sorted(maps.Values(unplaced))
	return func(dst []byte, v data.Value) (_ []byte, err error) {
		items := v.Items()
		if len(items) != len(fields) {
			return nil, errFieldCount
		}
		for _, i := range dropped {
			if !items[i].IsNull() {
				return nil, inField(fields[i].Name, fmt.Errorf("%s has no such field, so its value would be lost: add it there, or drop it with ReplaceField", target))
			}
		}
		for i := range steps {
			if step := &steps[i]; step.from < 0 {
				dst = append(dst, step.null...)
			} else if dst, err = step.write(dst, items[step.from]); err != nil {
				return nil, inField(fields[step.from].Name, err)
			}
		}
		return dst, nil
	}, nil
}
