package avro

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// FromConnect returns the Avro schema of a Connect schema, which may be nil. The
// order of properties is Confluent's, since another text would get another id.
func (m Mapping) FromConnect(s *data.Schema) (*avroschema.Schema, error) {
	if s == nil {
		return avroschema.Parse(anythingText)
	}
	b := avroBuilder{
		Mapping: m, built: map[*data.Schema]*avroschema.Schema{},
		claims: map[string]bool{}, owners: map[*avroschema.Schema]bool{},
		variants: map[string][]*avroschema.Schema{}, inFields: map[string]bool{},
	}
	return b.schema(s)
}

type avroBuilder struct {
	Mapping
	built    map[*data.Schema]*avroschema.Schema // by required schema
	claims   map[string]bool                     // the full names that are taken
	variants map[string][]*avroschema.Schema     // the complete types that asked for each name
	inFields map[string]bool                     // the schema names met in fields so far
	owners   map[*avroschema.Schema]bool         // the types that were first to claim their name
	unnamed  int
}

func (b *avroBuilder) schema(s *data.Schema) (*avroschema.Schema, error) {
	if isUnion(s) {
		return b.union(s)
	}
	base, err := b.required(s)
	if err != nil || !s.Optional() {
		return base, err
	}
	null := &avroschema.Schema{Kind: avroschema.Null}
	if s.Default().IsNull() || s.Type() == data.TypeStruct {
		return avroschema.NewUnion(null, base)
	}
	return avroschema.NewUnion(base, null)
}

func (b *avroBuilder) union(s *data.Schema) (*avroschema.Schema, error) {
	var branches []*avroschema.Schema
	if s.Optional() {
		branches = append(branches, &avroschema.Schema{Kind: avroschema.Null})
	}
	for _, f := range s.Fields() {
		branch, err := b.schema(f.Schema.WithOptional(false))
		if err != nil {
			return nil, inField(f.Name, err)
		}
		branches = append(branches, branch)
	}
	union, err := avroschema.NewUnion(branches...)
	if err != nil {
		return nil, fmt.Errorf("%w (an enum counts as a string unless enhanced.avro.schema.support is true)", err)
	}
	return union, nil
}

// required maps s as if it were not optional.
func (b *avroBuilder) required(s *data.Schema) (*avroschema.Schema, error) {
	s = s.WithOptional(false)
	if a := b.built[s]; a != nil {
		return a, nil
	}
	a := &avroschema.Schema{Kind: plainKind(s.Type())}
	var err error
	switch s.Type() {
	case data.TypeString:
		err = b.text(a, s)
	case data.TypeBytes:
		err = b.bytes(a, s)
	case data.TypeArray:
		a.Elem, err = b.schema(s.Elem())
	case data.TypeMap:
		err = b.mapOf(a, s)
	case data.TypeStruct:
		err = b.record(a, s)
	}
	if err != nil {
		return nil, err
	}
	b.describe(a, s)
	if a.Kind.Named() {
		a = b.settle(a)
	}
	b.built[s] = a
	return a, nil
}

func (b *avroBuilder) text(a *avroschema.Schema, s *data.Schema) error {
	marker := paramEnum
	if _, ok := s.Parameter(paramGeneralEnum); ok {
		marker = paramGeneralEnum
	}
	full, ok := s.Parameter(marker)
	if !ok || (!b.Enhanced && !b.Generalized) {
		return nil
	}
	a.Kind = avroschema.Enum
	for _, p := range s.Parameters() {
		if symbol, ok := strings.CutPrefix(p.Name, marker+"."); ok {
			a.Symbols = append(a.Symbols, symbol)
		}
	}
	if _, name := avroschema.SplitName(b.nameOf(s)); b.DiscardTypeDoc {
		a.Doc = parameter(s, paramPlainEnumDoc)
	} else {
		a.Doc, a.EnumDefault = parameter(s, paramEnumDoc+name), parameter(s, paramEnumDefault+name)
	}
	return b.claim(a, full)
}

func parameter(s *data.Schema, name string) (text data.Optional[string]) {
	if value, ok := s.Parameter(name); ok {
		return data.Some(value)
	}
	return text
}

func (b *avroBuilder) bytes(a *avroschema.Schema, s *data.Schema) error {
	if s.Logical() == data.LogicalDecimal {
		precision, err := precisionOf(s)
		if err != nil {
			return err
		}
		a.Props.Add("scale", data.Int32(s.Scale()))
		a.Props.Add("precision", data.Int64(precision))
	}
	size, err := wholeParameter(s, paramFixedSize, -1)
	if err != nil || size < 0 || s.Name() == "" {
		return err
	}
	a.Kind, a.Size = avroschema.Fixed, int(size)
	return b.claim(a, b.nameOf(s))
}

func (b *avroBuilder) mapOf(a *avroschema.Schema, s *data.Schema) (err error) {
	if b.hasTextKeys(s) {
		a.Elem, err = b.schema(s.Elem())
		return err
	}
	entry, name := &avroschema.Schema{Kind: avroschema.Record}, entryName
	if s.Name() != "" {
		name = b.nameOf(s)
	}
	var none data.Optional[string]
	if err := errors.Join(b.claim(entry, name), b.field(entry, "key", s.Key(), none), b.field(entry, "value", s.Elem(), none)); err != nil {
		return err
	}
	a.Kind, a.Elem = avroschema.Array, b.settle(entry)
	if a.Elem == entry && entry.FullName != entryName {
		entry.Props.Add(propInternal, data.String("MapEntry"))
	}
	return nil
}

func (b *avroBuilder) record(a *avroschema.Schema, s *data.Schema) error {
	a.Doc = parameter(s, paramRecordDoc)
	if b.DiscardTypeDoc {
		a.Doc = parameter(s, paramPlainRecordDoc)
	}
	if err := b.claim(a, b.nameOf(s)); err != nil {
		return err
	}
	originals := map[string]string{}
	for _, f := range s.Fields() {
		name := b.scrub(f.Name)
		if other, taken := originals[name]; taken {
			return fmt.Errorf("the fields %q and %q are both %q once scrubbed: rename one", other, f.Name, name)
		}
		originals[name] = f.Name
		if err := b.field(a, name, f.Schema, parameter(s, paramFieldDoc+f.Name)); err != nil {
			return inField(f.Name, err)
		}
	}
	return nil
}

func (b *avroBuilder) field(record *avroschema.Schema, name string, s *data.Schema, doc data.Optional[string]) (err error) {
	if err := checkName(name); err != nil {
		return err
	}
	f := &avroschema.Field{Name: name, Doc: doc}
	if b.DiscardTypeDoc {
		if f.Doc = (data.Optional[string]{}); s.Doc() != "" {
			f.Doc = data.Some(s.Doc())
		}
	}
	repeated := s.Name() != "" && b.inFields[s.Name()]
	b.inFields[s.Name()] = true
	if f.Schema, err = b.schema(s); err != nil {
		return err
	}
	if s.Optional() || !s.Default().IsNull() {
		f.Default = b.json(s, s.Default(), true)
		_, f.HasDefault = f.Schema.EncodeDefault(f.Default)
	}
	// A named type is defined once, so a later use carries its own parameters on the field.
	named := slices.ContainsFunc(f.Schema.Members(), func(a *avroschema.Schema) bool { return a.Kind.Named() })
	if parameters := b.parameters(s); repeated && named && !b.NoMetadata && len(parameters) > 0 {
		f.Props.Add(propParameters, data.Map(parameters))
	}
	record.Fields = append(record.Fields, f)
	return nil
}

func checkName(name string) error {
	if err := avroschema.CheckName(name); err != nil {
		return fmt.Errorf("%w: rename it, or set scrub.invalid.names=true", err)
	}
	return nil
}

func (b *avroBuilder) nameOf(s *data.Schema) string {
	if s.Name() != "" {
		return b.scrubFull(s.Name())
	}
	if b.unnamed++; b.unnamed > 1 {
		return defaultName + strconv.Itoa(b.unnamed)
	}
	return defaultName
}

// claim names a type before its contents are built, so that an outer type has the first choice.
func (b *avroBuilder) claim(a *avroschema.Schema, full string) error {
	if a.FullName = strings.TrimPrefix(full, "."); !b.claims[a.FullName] {
		b.claims[a.FullName] = true
		b.owners[a] = true
	}
	return checkName(a.ShortName())
}

// settle returns the type to use for a complete named type: an earlier one of the
// same name and shape, or else a itself. Java cannot write two shapes of one name, such as
// two kinds of MapEntry; here the later gets a number, and connect.name keeps its name.
func (b *avroBuilder) settle(a *avroschema.Schema) *avroschema.Schema {
	wanted := a.FullName
	if !b.owners[a] {
		for _, earlier := range b.variants[wanted] {
			if sameShape(a, earlier) {
				return earlier
			}
		}
		for n := 2; b.claims[a.FullName]; n++ {
			a.FullName = wanted + strconv.Itoa(n)
		}
		b.claims[a.FullName] = true
	}
	b.variants[wanted] = append(b.variants[wanted], a)
	return a
}

// sameShape reports whether a and b hold the same values, whatever their docs and defaults.
func sameShape(a, b *avroschema.Schema) bool {
	part := func(a, b *avroschema.Schema) bool { return a == b || (!a.Kind.Named() && sameShape(a, b)) }
	differs := func(prop string) bool { return !a.Props.Get(prop).Equal(b.Props.Get(prop)) }
	return a.Kind == b.Kind && a.Size == b.Size && slices.Equal(a.Symbols, b.Symbols) &&
		!slices.ContainsFunc([]string{"logicalType", "scale", "precision", propType, propName}, differs) &&
		(a.Elem == nil || part(a.Elem, b.Elem)) && slices.EqualFunc(a.Branches, b.Branches, part) &&
		slices.EqualFunc(a.Fields, b.Fields, func(f, g *avroschema.Field) bool { return f.Name == g.Name && part(f.Schema, g.Schema) })
}
