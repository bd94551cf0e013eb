package data

import (
	"fmt"
	"slices"
)

// Type is a Connect schema type.
type Type uint8

// The schema types, in the order of Java's Schema.Type.
const (
	TypeInt8 Type = iota + 1
	TypeInt16
	TypeInt32
	TypeInt64
	TypeFloat32
	TypeFloat64
	TypeBoolean
	TypeString
	TypeBytes
	TypeArray
	TypeMap
	TypeStruct
)

// String returns the name of Java's constant, such as INT32.
func (t Type) String() string {
	return [...]string{
		"none", "INT8", "INT16", "INT32", "INT64", "FLOAT32", "FLOAT64", "BOOLEAN", "STRING", "BYTES", "ARRAY", "MAP", "STRUCT",
	}[t]
}

// IsPrimitive reports whether t holds no other values.
func (t Type) IsPrimitive() bool { return t < TypeArray }

// Field is a member of a struct schema.
type Field struct {
	Name   string
	Schema *Schema
}

// Parameter is a schema parameter. Their order reaches the wire.
type Parameter struct{ Name, Value string }

// Spec describes a schema to be built.
type Spec struct {
	Type       Type
	Optional   bool
	Name       string
	Version    Optional[int32]
	Doc        string
	Parameters []Parameter
	Default    Value   // null for none
	Fields     []Field // of a struct
	Key        *Schema // of a map
	Elem       *Schema // an array's items or a map's values
	Basis      Basis
}

// Basis says how much a schema tells of the records that follow. It does not reach the wire.
type Basis uint8

// The bases of a schema.
const (
	// Declared schemas come from a table, a config or a registry.
	Declared Basis = iota
	// Inferred structs were worked out from one record, so a converter may widen one that its registry refuses.
	Inferred
	// OnlyNull marks a type that inference had to make up, for a null or the items of an empty array.
	OnlyNull
)

// Schema is an immutable Connect schema. Equal schemas are the same pointer.
type Schema struct {
	spec    Spec
	id      uint64 // stands for this schema in the identity of those that hold it
	kind    Kind
	logical Logical
	scale   int32
	index   map[string]int
}

// NewSchema returns the one schema that spec describes, or says why there is none.
func NewSchema(spec Spec) (*Schema, error) {
	if err := spec.checkShape(); err != nil {
		return nil, err
	}
	return intern(spec)
}

// MustSchema is NewSchema for a spec that the program fixes; it panics on a wrong one.
func MustSchema(spec Spec) *Schema {
	s, err := NewSchema(spec)
	if err != nil {
		panic(err)
	}
	return s
}

// SchemaOf returns the required, unnamed schema of a primitive type.
func SchemaOf(t Type) *Schema { return MustSchema(Spec{Type: t}) }

func (spec *Spec) checkShape() error {
	switch {
	case spec.Type < TypeInt8 || spec.Type > TypeStruct:
		return fmt.Errorf("schema %q has no type", spec.Name)
	case (spec.Elem != nil) != (spec.Type == TypeArray || spec.Type == TypeMap),
		(spec.Key != nil) != (spec.Type == TypeMap),
		len(spec.Fields) > 0 && spec.Type != TypeStruct:
		return fmt.Errorf("the parts of schema %q do not fit type %s", spec.Name, spec.Type)
	}
	for _, f := range spec.Fields {
		if f.Schema == nil {
			return fmt.Errorf("field %q has no schema", f.Name)
		}
	}
	return nil
}

func build(spec Spec) (*Schema, error) {
	s := &Schema{spec: spec}
	s.spec = s.Spec() // the caller may reuse its slices
	if len(spec.Fields) > 0 {
		s.index = make(map[string]int, len(spec.Fields))
	}
	for i, f := range spec.Fields {
		if _, taken := s.index[f.Name]; taken {
			return nil, fmt.Errorf("a struct has two fields named %q", f.Name)
		}
		s.index[f.Name] = i
	}
	if err := s.resolveKind(); err != nil {
		return nil, err
	}
	if !spec.Default.IsNull() {
		if err := s.Validate(spec.Default); err != nil {
			return nil, fmt.Errorf("invalid default: %w", err)
		}
	}
	return s, nil
}

// Basis says where the schema came from.
func (s *Schema) Basis() Basis { return s.spec.Basis }

// Spec returns a copy of the description, to derive another schema from.
func (s *Schema) Spec() Spec {
	spec := s.spec
	spec.Fields = slices.Clone(spec.Fields)
	spec.Parameters = slices.Clone(spec.Parameters)
	return spec
}

// WithOptional returns s, optional or not.
func (s *Schema) WithOptional(optional bool) *Schema {
	spec := s.spec
	spec.Optional = optional
	return MustSchema(spec)
}

// Type returns the schema's type.
func (s *Schema) Type() Type { return s.spec.Type }

// Kind returns the kind of the schema's values, when they are not null.
func (s *Schema) Kind() Kind { return s.kind }

// Optional reports whether null is allowed.
func (s *Schema) Optional() bool { return s.spec.Optional }

// Name returns the schema's name, or "".
func (s *Schema) Name() string { return s.spec.Name }

// Version returns the schema's version, if it has one.
func (s *Schema) Version() Optional[int32] { return s.spec.Version }

// Doc returns the schema's documentation, or "".
func (s *Schema) Doc() string { return s.spec.Doc }

// Default returns the default value, or null.
func (s *Schema) Default() Value { return s.spec.Default }

// Parameters returns the parameters, which the caller must not change.
func (s *Schema) Parameters() []Parameter { return s.spec.Parameters }

// Parameter returns one parameter's value.
func (s *Schema) Parameter(name string) (value string, found bool) {
	for _, p := range s.spec.Parameters {
		if p.Name == name {
			return p.Value, true
		}
	}
	return "", false
}

// Fields returns a struct's fields, which the caller must not change.
func (s *Schema) Fields() []Field { return s.spec.Fields }

// FieldIndex returns the position of a struct's field, or -1.
func (s *Schema) FieldIndex(name string) int {
	if i, ok := s.index[name]; ok {
		return i
	}
	return -1
}

// Key returns the schema of a map's keys.
func (s *Schema) Key() *Schema { return s.spec.Key }

// Elem returns the schema of an array's items or a map's values.
func (s *Schema) Elem() *Schema { return s.spec.Elem }

// Item returns the schema of the i-th of a container's [Value.Items], and nil if s is nil or has none.
func (s *Schema) Item(i int) *Schema {
	switch {
	case s == nil:
		return nil
	case i < len(s.spec.Fields):
		return s.spec.Fields[i].Schema
	case s.spec.Key != nil && i%2 == 0:
		return s.spec.Key
	default:
		return s.spec.Elem
	}
}

// String names the schema for messages.
func (s *Schema) String() string {
	switch {
	case s == nil:
		return "no schema"
	case s.spec.Name != "":
		return s.spec.Name + ":" + s.spec.Type.String()
	default:
		return s.spec.Type.String()
	}
}
