package protoschema

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/millrace-cdc/millrace/internal/registry"
)

// CannotRead implements registry.Parsed. Messages are matched by name, and fields by number.
func (s *Schema) CannotRead(writer registry.Parsed) []string {
	written := writer.(*Schema).File
	if s.File.Package() != written.Package() {
		return []string{fmt.Sprintf("the package is %q, and was written as %q", s.File.Package(), written.Package())}
	}
	own := map[protoreflect.FullName]protoreflect.MessageDescriptor{}
	for m := range allMessages(s.File.Messages()) {
		own[m.FullName()] = m
	}
	c := comparison{seen: map[[2]protoreflect.MessageDescriptor]bool{}}
	for w := range allMessages(written.Messages()) {
		if r := own[w.FullName()]; r != nil {
			c.messages(r, w)
		} else if !w.IsMapEntry() {
			c.report(w, "the message is missing")
		}
	}
	return c.problems
}

// Conflicts lists why reader cannot read all that writer can write, in them and in the messages of their fields.
func Conflicts(reader, writer protoreflect.MessageDescriptor) []string {
	c := comparison{seen: map[[2]protoreflect.MessageDescriptor]bool{}}
	c.messages(reader, writer)
	return c.problems
}

type comparison struct {
	seen     map[[2]protoreflect.MessageDescriptor]bool
	problems []string
}

func (c *comparison) report(at protoreflect.Descriptor, format string, args ...any) {
	c.problems = append(c.problems, string(at.FullName())+": "+fmt.Sprintf(format, args...))
}

func (c *comparison) messages(reader, writer protoreflect.MessageDescriptor) {
	pair := [2]protoreflect.MessageDescriptor{reader, writer}
	if c.seen[pair] {
		return
	}
	c.seen[pair] = true
	// A oneof keeps only its last member, so its members must have excluded each other when they were written.
	origins := map[protoreflect.OneofDescriptor]protoreflect.Descriptor{}
	for _, r := range Slice(reader.Fields()) {
		w := writer.Fields().ByNumber(r.Number())
		if r.Cardinality() == protoreflect.Required && (w == nil || w.Cardinality() != protoreflect.Required) {
			c.report(r, "the field is required, and may not have been written")
		}
		if w == nil {
			continue
		}
		c.fields(r, w)
		if oneof := RealOneof(r); oneof != nil {
			origin := protoreflect.Descriptor(w)
			if RealOneof(w) != nil {
				origin = RealOneof(w)
			}
			if other := origins[oneof]; other != nil && other != origin {
				c.report(r, "the field shares the oneof %s with one that may have been written beside it", oneof.Name())
			}
			origins[oneof] = origin
		}
	}
	kept := slices.Collect(maps.Values(origins)) // under whatever name
	for _, w := range Slice(writer.Fields()) {
		switch oneof := RealOneof(w); {
		case reader.Fields().ByNumber(w.Number()) != nil:
		case w.Cardinality() == protoreflect.Required:
			c.report(w, "the required field is missing")
		case oneof != nil && (reader.Oneofs().ByName(oneof.Name()) != nil || slices.Contains(kept, protoreflect.Descriptor(oneof))):
			c.report(w, "the field is missing from the oneof %s", oneof.Name())
		}
	}
}

func (c *comparison) fields(r, w protoreflect.FieldDescriptor) {
	bothMaps := r.IsMap() && w.IsMap() // an entry is named after its field, which may be renamed
	switch {
	case encodingOf(r) != encodingOf(w), r.Message() != nil && !bothMaps && TypeName(r) != TypeName(w):
		c.report(r, "field %d is %s, and was written as %s", r.Number(), TypeName(r), TypeName(w))
	case r.IsList() != w.IsList() && r.Message() == nil && encodingOf(r) != protoreflect.BytesKind:
		c.report(r, "field %d is a repeated number in only one of the schemas", r.Number())
	case r.Message() != nil:
		c.messages(r.Message(), w.Message())
	}
}

// encodingOf returns one kind for all that Protobuf's guide lets replace each other.
func encodingOf(f protoreflect.FieldDescriptor) protoreflect.Kind {
	switch kind := f.Kind(); kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	default:
		return kind
	}
}
