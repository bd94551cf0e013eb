package protobuf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
)

// FromConnect returns the Protobuf schema that Confluent's converter makes of s.
func (m Mapping) FromConnect(s *data.Schema) (*protoschema.Schema, error) {
	switch {
	case s == nil:
		return nil, errors.New("the record has no schema: give it one, or use the JsonConverter")
	case s.Type().IsPrimitive() && s.Logical() == data.NotLogical:
		file, err := protoschema.FromFile(wrapperspb.File_google_protobuf_wrappers_proto)
		if err == nil {
			file, _ = file.Select(protoreflect.FullName(wrapperOf(scalarOf(s))))
		}
		return file, err
	case s.Type() != data.TypeStruct:
		return nil, fmt.Errorf("a record of %s is no message: put it in a struct with the HoistField transform", s)
	}
	g := generator{Mapping: m}
	parts := strings.Split(g.nameOf(s), ".")
	for i, part := range parts {
		parts[i] = g.identifier(part)
	}
	last := len(parts) - 1
	text := g.message(parts[last], s.Fields(), 0)
	if last > 0 {
		g.header = slices.Insert(g.header, 0, "package "+strings.Join(parts[:last], ".")+";")
	}
	if g.err != nil {
		return nil, g.err
	}
	return protoschema.Parse(`syntax = "proto3";` + strings.Join(g.header, "") + text)
}

// generator writes the text of a .proto file. It goes on after an error, and keeps the first.
type generator struct {
	Mapping
	header         []string
	unnamed, nodes int
	err            error
}

// scope is a message that is being written.
type scope struct {
	depth      int
	nested     []string
	fieldNames map[string]bool
	types      map[string]*data.Schema
	numbers    map[int]bool // those that parameters ask for
	last       int
}

func (g *generator) fail(format string, args ...any) {
	g.err = cmp.Or(g.err, fmt.Errorf(format, args...))
}

func (g *generator) identifier(name string) string {
	if name = g.scrub(name); !protoreflect.Name(name).IsValid() {
		g.fail("%q is not a valid name in Protobuf: rename it, or set scrub.invalid.names=true", name)
	}
	return name
}

func (g *generator) nameOf(s *data.Schema) string {
	if s.Name() != "" {
		return s.Name()
	}
	g.unnamed++
	return "ConnectDefault" + strconv.Itoa(g.unnamed)
}

func (g *generator) shortName(full string) string {
	return g.identifier(full[strings.LastIndexByte(full, '.')+1:])
}

func tagOf(s *data.Schema) int {
	text, _ := s.Parameter(paramTag)
	tag, _ := strconv.Atoi(text)
	return tag
}

// members returns the fields that a field stands for in its message.
func members(f data.Field) []data.Field {
	if isUnion(f.Schema) {
		return f.Schema.Fields()
	}
	return []data.Field{f}
}

func (g *generator) message(name string, fields []data.Field, depth int) string {
	if g.nodes += len(fields); g.nodes > maxNodes || depth > protoschema.MaxDepth {
		g.fail("%w", errTooLarge)
		return ""
	}
	in := &scope{depth: depth, fieldNames: map[string]bool{}, types: map[string]*data.Schema{}, numbers: map[int]bool{}}
	for _, f := range fields {
		for _, member := range members(f) {
			in.fieldNames[g.scrub(member.Name)], in.numbers[tagOf(member.Schema)] = true, true
		}
	}
	var lines []string
	for _, f := range fields {
		if !isUnion(f.Schema) {
			lines = append(lines, g.field(in, f, false))
			continue
		}
		union, _ := f.Schema.Parameter(paramGeneralUnion)
		lines = append(lines, "oneof "+g.shortName(cmp.Or(union, f.Schema.Name(), f.Name))+" {")
		in.last++
		for _, member := range f.Schema.Fields() {
			lines = append(lines, g.field(in, member, true))
		}
		lines = append(lines, "}")
	}
	return "message " + name + " {\n" + strings.Join(append(lines, in.nested...), "\n") + "}"
}

func (in *scope) number(s *data.Schema) int {
	if tag := tagOf(s); tag != 0 {
		return tag
	}
	for in.last++; in.numbers[in.last]; {
		in.last++
	}
	return in.last
}

func (g *generator) field(in *scope, f data.Field, inOneof bool) string {
	name, s, label := g.identifier(f.Name), f.Schema, ""
	switch {
	case s.Type() == data.TypeArray:
		s, label = s.Elem(), "repeated"
	case s.Type() == data.TypeMap:
		label = "repeated"
	case s.Optional() && !inOneof && (g.Labels || !g.Wrappers && !g.NullAsZero):
		label = "optional"
	}
	if isUnion(s) || inOneof && label != "" || s != f.Schema && (s.Type() == data.TypeArray || s.Type() == data.TypeMap) {
		g.fail("field %q: Protobuf cannot put an array, map or union directly into an array or union: put a struct between them", f.Name)
		return ""
	}
	number := in.number(f.Schema)
	return fmt.Sprintf("%s %s %s = %d%s;", label, g.typeOf(in, name, s, inOneof), name, number, metaOf(s))
}

func metaOf(s *data.Schema) string {
	var params []string
	add := func(key, value string) { params = append(params, fmt.Sprintf("{key: %q, value: %q}", key, value)) }
	switch {
	case s.Logical() == data.LogicalDecimal:
		if precision, ok := s.Parameter(paramPrecision); ok {
			add("precision", precision)
		}
		add("scale", strconv.Itoa(int(s.Scale())))
	case s.Type() == data.TypeInt8 || s.Type() == data.TypeInt16:
		add(metaType, strings.ToLower(s.Type().String()))
	default:
		return ""
	}
	return " [(confluent.field_meta) = {params: [" + strings.Join(params, ", ") + "]}]"
}

func (g *generator) imported(typ, path string) string {
	if line := `import "` + path + `.proto";`; !slices.Contains(g.header, line) {
		g.header = append(g.header, line)
	}
	return typ
}

func (g *generator) typeOf(in *scope, field string, s *data.Schema, inOneof bool) string {
	enum, symbols := enumOf(s)
	_, wasWrapper := s.Parameter(paramWrapper)
	switch {
	case s.Logical() == data.LogicalDecimal:
		return g.imported(decimalType, "confluent/type/decimal")
	case s.Logical() == data.LogicalDate:
		return g.imported(dateType, "google/type/date")
	case s.Logical() == data.LogicalTime:
		return g.imported(timeType, "google/type/timeofday")
	case s.Logical() == data.LogicalTimestamp:
		return g.imported(timestampType, "google/protobuf/timestamp")
	case s.Type() == data.TypeStruct:
		name := g.shortName(g.nameOf(s))
		if name == field {
			name += "Message"
		}
		return in.declare(name, "", s, func(name string) string { return g.message(name, s.Fields(), in.depth+1) })
	case s.Type() == data.TypeMap:
		entry := []data.Field{{Name: "key", Schema: untagged(s.Key())}, {Name: "value", Schema: untagged(s.Elem())}}
		return in.declare(camel(g.shortName(g.nameOf(s))), "Entry", s, func(name string) string { return g.message(name, entry, in.depth+1) })
	case enum != "":
		return in.declare(g.shortName(enum), "", s, func(name string) string { return "enum " + name + " {" + symbols + "}" })
	case g.Wrappers && s.Optional() && (!inOneof || wasWrapper):
		return g.imported(wrapperOf(scalarOf(s)), "google/protobuf/wrappers")
	default:
		return scalarOf(s)
	}
}

func untagged(s *data.Schema) *data.Schema {
	spec := s.Spec()
	spec.Parameters = slices.DeleteFunc(spec.Parameters, func(p data.Parameter) bool { return p.Name == paramTag })
	return data.MustSchema(spec)
}

// declare adds a nested type unless the message has it, and returns its name. Another type of the same name gets a number.
func (in *scope) declare(stem, suffix string, s *data.Schema, text func(name string) string) string {
	for n, name := 2, stem+suffix; ; n, name = n+1, stem+strconv.Itoa(n)+suffix {
		switch other := in.types[name]; {
		case other == nil && !in.fieldNames[name]:
			in.types[name] = s
			in.nested = append(in.nested, text(name))
			return name
		case other != nil && sameType(s, other):
			return name
		}
	}
}

func sameType(a, b *data.Schema) bool {
	_, aSymbols := enumOf(a)
	_, bSymbols := enumOf(b)
	return a.Type() == b.Type() && slices.Equal(a.Fields(), b.Fields()) && a.Key() == b.Key() && a.Elem() == b.Elem() && aSymbols == bSymbols
}

// enumOf returns the name and the body of the enum that s stands for, or "" if Protobuf has none for it.
func enumOf(s *data.Schema) (name, symbols string) {
	key := paramGeneralEnum
	if _, ok := s.Parameter(key); !ok {
		key = paramEnum
	}
	if name, _ = s.Parameter(key); name == "" || s.Type() != data.TypeString && s.Type() != data.TypeInt32 {
		return "", ""
	}
	numbers := map[int]bool{}
	for _, p := range s.Parameters() {
		if symbol, ok := strings.CutPrefix(p.Name, key+"."); ok {
			number, err := strconv.Atoi(p.Value)
			if err != nil || !protoreflect.Name(symbol).IsValid() || len(numbers) == 0 && number != 0 {
				return "", ""
			}
			if numbers[number] && !strings.HasPrefix(symbols, "option ") {
				symbols = "option allow_alias = true;" + symbols
			}
			numbers[number] = true
			symbols += fmt.Sprintf("%s = %d;", symbol, number)
		}
	}
	return name, symbols
}

func scalarOf(s *data.Schema) string {
	if typ, _ := s.Parameter(paramType); s.Kind().IsInt() && wrapperOf(typ) != "" {
		return typ
	}
	return [...]string{
		data.TypeInt8: "int32", data.TypeInt16: "int32", data.TypeInt32: "int32", data.TypeInt64: "int64", data.TypeFloat32: "float",
		data.TypeFloat64: "double", data.TypeBoolean: "bool", data.TypeString: "string", data.TypeBytes: "bytes",
	}[s.Type()]
}

// camel turns a_name into AName, and leaves a name without an underscore as it is.
func camel(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if word != "" && len(words) > 1 {
			words[i] = strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
		}
	}
	return strings.Join(words, "")
}
