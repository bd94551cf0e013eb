package protoschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"
)

func optionLines(d protoreflect.Descriptor) string {
	return join(optionsOf(d), func(option string) string { return "option " + option + ";\n" })
}

func bracketed(options []string) string {
	switch len(options) {
	case 0:
		return ""
	case 1:
		return " [" + options[0] + "]"
	default:
		return " " + listed("[", options, "]")
	}
}

func listed(open string, items []string, end string) string {
	if len(items) == 0 {
		return open + end
	}
	return open + "\n" + indent(strings.Join(items, ",\n")) + "\n" + end
}

func fieldOptions(f protoreflect.FieldDescriptor) []string {
	options := optionsOf(f)
	if f.HasDefault() {
		options = append(options, "default = "+literal(f, f.Default()))
	}
	if !f.IsExtension() && f.JSONName() != jsonName(f.Name()) {
		options = append(options, "json_name = "+quote(f.JSONName()))
	}
	return options
}

// jsonName is the JSON name that a field has unless it says otherwise.
func jsonName(name protoreflect.Name) string {
	words := strings.Split(string(name), "_")
	return words[0] + join(words[1:], func(word string) string {
		first := min(len(word), 1)
		return strings.ToUpper(word[:first]) + word[first:]
	})
}

func optionsOf(d protoreflect.Descriptor) (options []string) {
	m := d.Options().ProtoReflect()
	for _, f := range setFields(m) {
		name := string(f.Name())
		if f.IsExtension() {
			name = "(" + string(f.FullName()) + ")"
		}
		for _, value := range literals(f, m.Get(f)) {
			options = append(options, name+" = "+value)
		}
	}
	return options
}

func setFields(m protoreflect.Message) (fields []protoreflect.FieldDescriptor) {
	for f := range m.Range {
		fields = append(fields, f)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	return fields
}

// literals spells each of a field's values.
func literals(f protoreflect.FieldDescriptor, v protoreflect.Value) (values []string) {
	switch {
	case f.IsList():
		for _, item := range Slice(v.List()) {
			values = append(values, literal(f, item))
		}
	case f.IsMap():
		var keys []protoreflect.MapKey
		for key := range v.Map().Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
		for _, key := range keys {
			entry := []string{"key: " + literal(f.MapKey(), key.Value()), "value: " + literal(f.MapValue(), v.Map().Get(key))}
			if key.String() == "precision" || key.String() == "scale" { // Confluent's order, on which ids depend
				slices.Reverse(entry)
			}
			values = append(values, listed("{", entry, "}"))
		}
	default:
		values = []string{literal(f, v)}
	}
	return values
}

func literal(f protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch value := v.Interface().(type) {
	case string:
		return quote(value)
	case []byte:
		return quote(string(value))
	case protoreflect.EnumNumber:
		if symbol := f.Enum().Values().ByNumber(value); symbol != nil {
			return string(symbol.Name())
		}
	case protoreflect.Message:
		var members []string
		for _, member := range setFields(value) {
			values := literals(member, value.Get(member))
			if member.Cardinality() == protoreflect.Repeated {
				values = []string{listed("[", values, "]")}
			}
			members = append(members, member.TextName()+": "+values[0])
		}
		return listed("{", members, "}")
	}
	return strings.TrimPrefix(strings.ToLower(v.String()), "+") // Protobuf spells inf and nan so
}

func quote(s string) string {
	b, isText := []byte{'"'}, utf8.ValidString(s)
	for _, c := range []byte(s) {
		switch short := strings.IndexByte("\a\b\f\n\r\t\v\\'\"", c); {
		case short >= 0:
			b = append(b, '\\', `abfnrtv\'"`[short])
		case c < ' ' || c >= utf8.RuneSelf && !isText:
			b = fmt.Appendf(b, `\%03o`, c)
		default:
			b = append(b, c)
		}
	}
	return string(b) + `"`
}
