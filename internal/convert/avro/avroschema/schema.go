// Package avroschema reads, prints and compares Avro schemas as Apache Avro's
// Java library does.
//
// It has its own parser because a schema's id depends on its text, and a Connect
// schema on the order of its properties, which other Go parsers do not keep; and
// because registries hold schemas with invalid defaults, which must stay readable.
package avroschema

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// Kind is an Avro type.
type Kind string

// The kinds, as schemas spell them.
const (
	Null    Kind = "null"
	Boolean Kind = "boolean"
	Int     Kind = "int"
	Long    Kind = "long"
	Float   Kind = "float"
	Double  Kind = "double"
	Bytes   Kind = "bytes"
	String  Kind = "string"
	Record  Kind = "record"
	Enum    Kind = "enum"
	Fixed   Kind = "fixed"
	Array   Kind = "array"
	Map     Kind = "map"
	Union   Kind = "union"
)

// Named reports whether schemas of this kind have a name.
func (k Kind) Named() bool { return k == Record || k == Enum || k == Fixed }

func (k Kind) primitive() bool { return !k.Named() && k != Array && k != Map && k != Union }

// Schema is an Avro schema. Each use of a named type is the same pointer, so
// there may be cycles. Nobody changes a Schema once it is complete.
type Schema struct {
	Kind Kind
	// FullName, Aliases and Doc belong to the named kinds. Aliases are full names too.
	FullName    string
	Aliases     []string
	Doc         data.Optional[string]
	Fields      []*Field
	Symbols     []string
	EnumDefault data.Optional[string]
	Size        int
	// Elem is an array's items or a map's values.
	Elem     *Schema
	Branches []*Schema
	Props    Props
	// imported marks a named type that a referenced schema defines.
	imported bool
}

// Field is a member of a record.
type Field struct {
	Name    string
	Aliases []string
	Doc     data.Optional[string]
	Schema  *Schema
	// Default is JSON, and counts if HasDefault. It need not be valid.
	Default    data.Value
	HasDefault bool
	Order      string // "" for ascending
	Props      Props
}

// Prop is a member of a schema's JSON object.
type Prop struct {
	Name  string
	Value data.Value
}

// Props are the members to which Avro's grammar gives no meaning, in order.
type Props []Prop

// Get returns a property, or null.
func (p Props) Get(name string) data.Value {
	if i := p.index(name); i >= 0 {
		return p[i].Value
	}
	return data.Value{}
}

func (p Props) index(name string) int {
	return slices.IndexFunc(p, func(prop Prop) bool { return prop.Name == name })
}

// Add appends a property.
func (p *Props) Add(name string, value data.Value) { *p = append(*p, Prop{name, value}) }

// LogicalType returns the logicalType property, or "".
func (s *Schema) LogicalType() string { return s.Props.Get("logicalType").Text() }

// SplitName separates a full name's namespace from the name proper.
func SplitName(full string) (namespace, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

// ShortName is the name without its namespace.
func (s *Schema) ShortName() string {
	_, name := SplitName(s.FullName)
	return name
}

// Label is the full name of a named type, and else the kind. No two branches of a union have the same.
func (s *Schema) Label() string {
	if s.Kind.Named() {
		return s.FullName
	}
	return string(s.Kind)
}

// Members returns a union's branches, or else s alone.
func (s *Schema) Members() []*Schema {
	if s.Kind == Union {
		return s.Branches
	}
	return []*Schema{s}
}

// String describes the type for messages.
func (s *Schema) String() string {
	if s.Kind == Union {
		labels := make([]string, len(s.Branches))
		for i, branch := range s.Branches {
			labels[i] = branch.Label()
		}
		return "[" + strings.Join(labels, ", ") + "]"
	}
	text := strings.TrimSpace(string(s.Kind) + " " + s.FullName)
	if logical := s.LogicalType(); logical != "" {
		text += " (" + logical + ")"
	}
	return text
}
