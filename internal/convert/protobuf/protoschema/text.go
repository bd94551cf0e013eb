package protoschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Text implements registry.Parsed. The layout is that of Confluent's registry, without comments.
func (s *Schema) Text(normalize bool) string {
	p := printer{s.source, normalize}
	text := fmt.Sprintf("syntax = %q;\n", s.File.Syntax())
	if s.File.Package() != "" {
		text += fmt.Sprintf("package %s;\n", s.File.Package())
	}
	return text + sections(p.imports(), optionLines(s.File), p.types(s.File.Messages(), s.File.Enums()),
		join(Slice(s.File.Extensions()), p.extension), join(Slice(s.File.Services()), service))
}

type printer struct {
	*source
	normalize bool
}

func join[T any](items []T, text func(T) string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(text(item))
	}
	return b.String()
}

// sections puts a line break before each part that is not empty.
func sections(parts ...string) string {
	return join(parts, func(part string) string {
		if part == "" {
			return ""
		}
		return "\n" + part
	})
}

func indent(lines string) string {
	return join(slices.Collect(strings.Lines(lines)), func(line string) string { return "  " + line })
}

func block(keyword string, name any, parts ...string) string {
	for i := range parts {
		parts[i] = indent(parts[i])
	}
	return fmt.Sprintf("%s %s {%s}\n", keyword, name, sections(parts...))
}

func (p printer) imports() string {
	var plain, public []string
	for i, path := range p.file.Dependency {
		if slices.Contains(p.file.PublicDependency, int32(i)) {
			public = append(public, "import public "+quote(path)+";\n")
		} else {
			plain = append(plain, "import "+quote(path)+";\n")
		}
	}
	if p.normalize {
		slices.Sort(plain)
		slices.Sort(public)
	}
	return strings.Join(slices.Concat(plain, public), "")
}

// isSugared reports whether a message is an entry that is printed as map<K, V>.
func (p printer) isSugared(m protoreflect.MessageDescriptor) bool {
	return m != nil && m.IsMapEntry() && (p.normalize || p.sugared[m.FullName()])
}

func (p printer) types(messages protoreflect.MessageDescriptors, enums protoreflect.EnumDescriptors) string {
	return join(slices.DeleteFunc(Slice(messages), p.isSugared), p.message) + join(Slice(enums), p.enum)
}

func (p printer) fields(list protoreflect.FieldDescriptors, oneof protoreflect.OneofDescriptor) string {
	fields := slices.DeleteFunc(Slice(list), func(f protoreflect.FieldDescriptor) bool { return RealOneof(f) != oneof })
	if p.normalize {
		slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	}
	return join(fields, p.field)
}

func (p printer) message(m protoreflect.MessageDescriptor) string {
	span := func(keyword string) func([2]protoreflect.FieldNumber) string {
		return func(r [2]protoreflect.FieldNumber) string {
			return numberRange(keyword, int32(r[0]), int32(r[1]-1), int32(protowire.MaxValidNumber))
		}
	}
	oneofs := slices.DeleteFunc(Slice(m.Oneofs()), protoreflect.OneofDescriptor.IsSynthetic)
	return block("message", m.Name(),
		join(Slice(m.ReservedRanges()), span("reserved"))+join(Slice(m.ReservedNames()), reservedName),
		optionLines(m), p.fields(m.Fields(), nil),
		join(oneofs, func(o protoreflect.OneofDescriptor) string {
			return block("oneof", o.Name(), optionLines(o), p.fields(o.Fields(), o))
		}),
		join(Slice(m.ExtensionRanges()), span("extensions")), join(Slice(m.Extensions()), p.extension),
		p.types(m.Messages(), m.Enums()))
}

func numberRange(keyword string, first, last, highest int32) string {
	switch last {
	case first:
		return fmt.Sprintf("%s %d;\n", keyword, first)
	case highest:
		return fmt.Sprintf("%s %d to max;\n", keyword, first)
	default:
		return fmt.Sprintf("%s %d to %d;\n", keyword, first, last)
	}
}

func reservedName(name protoreflect.Name) string { return "reserved " + quote(string(name)) + ";\n" }

func (p printer) typeOf(f protoreflect.FieldDescriptor) string {
	switch written := p.source.types[f.FullName()]; {
	case written == "":
		return TypeName(f)
	case p.normalize:
		return "." + TypeName(f)
	default:
		return written
	}
}

func (p printer) field(f protoreflect.FieldDescriptor) string {
	typ := p.typeOf(f)
	switch {
	case p.isSugared(f.Message()):
		typ = fmt.Sprintf("map<%s, %s>", p.typeOf(f.MapKey()), p.typeOf(f.MapValue()))
	case f.Cardinality() != protoreflect.Optional || f.HasOptionalKeyword() || f.Syntax() == protoreflect.Proto2 && RealOneof(f) == nil:
		typ = f.Cardinality().String() + " " + typ
	}
	return fmt.Sprintf("%s %s = %d%s;\n", typ, f.Name(), f.Number(), bracketed(fieldOptions(f)))
}

func (p printer) extension(f protoreflect.ExtensionDescriptor) string {
	return block("extend", "."+f.ContainingMessage().FullName(), p.field(f))
}

func (p printer) enum(e protoreflect.EnumDescriptor) string {
	values := Slice(e.Values())
	if p.normalize { // the first is the default, and stays
		slices.SortStableFunc(values[1:], func(a, b protoreflect.EnumValueDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	}
	reserved := join(Slice(e.ReservedRanges()), func(r [2]protoreflect.EnumNumber) string {
		return numberRange("reserved", int32(r[0]), int32(r[1]), 1<<31-1)
	})
	return block("enum", e.Name(), reserved+join(Slice(e.ReservedNames()), reservedName)+optionLines(e)+
		join(values, func(v protoreflect.EnumValueDescriptor) string {
			return fmt.Sprintf("%s = %d%s;\n", v.Name(), v.Number(), bracketed(optionsOf(v)))
		}))
}

func service(s protoreflect.ServiceDescriptor) string {
	side := func(streams bool, m protoreflect.MessageDescriptor) string {
		if streams {
			return "stream ." + string(m.FullName())
		}
		return "." + string(m.FullName())
	}
	return block("service", s.Name(), optionLines(s), join(Slice(s.Methods()), func(m protoreflect.MethodDescriptor) string {
		rpc := fmt.Sprintf("%s (%s) returns (%s)", m.Name(), side(m.IsStreamingClient(), m.Input()), side(m.IsStreamingServer(), m.Output()))
		if options := optionLines(m); options != "" {
			return block("rpc", rpc, options)
		}
		return "rpc " + rpc + ";\n"
	}))
}
