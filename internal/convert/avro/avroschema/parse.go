package avroschema

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/registry"
)

// Limits that keep the work on a hostile schema small.
const (
	maxBranches = 2000
	maxMembers  = 1000 // of one JSON object in the schema's grammar
)

// Format is Avro as a [registry.Format]. What it parses is a *Schema.
type Format struct {
	// Strict refuses invalid names and defaults, as a registry does for a new schema.
	Strict bool
}

// Type implements registry.Format.
func (Format) Type() sr.SchemaType { return sr.TypeAvro }

// Parse implements registry.Format.
func (f Format) Parse(text string, imports []registry.Import) (registry.Parsed, error) {
	p := parser{strict: f.Strict, named: map[string]*Schema{}}
	for _, i := range imports {
		if _, err := p.document(i.Text); err != nil {
			return nil, fmt.Errorf("reference %q: %w", i.Name, err)
		}
	}
	for _, s := range p.named {
		s.imported = true
	}
	s, err := p.document(text)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Parse reads a schema that refers to no other.
func Parse(text string) (*Schema, error) {
	return (&parser{named: map[string]*Schema{}}).document(text)
}

type parser struct {
	strict    bool
	named     map[string]*Schema
	defaulted []*Field
}

func (p *parser) document(text string) (*Schema, error) {
	json, err := data.ParseJSON([]byte(text))
	if err != nil {
		return nil, err
	}
	p.defaulted = nil
	s, err := p.schema(json, "")
	if err != nil || !p.strict {
		return s, err
	}
	defaults := defaults{budget: maxDefaultWork}
	for _, f := range p.defaulted { // only now are all records complete
		if _, ok := defaults.append(nil, f.Schema, f.Default, 0); !ok {
			return nil, fmt.Errorf("the default of field %q is not a value of %s", f.Name, f.Schema)
		}
	}
	return s, nil
}

func (p *parser) schema(json data.Value, namespace string) (*Schema, error) {
	switch json.Kind() {
	case data.KindString:
		return p.reference(json.Text(), namespace)
	case data.KindArray:
		return p.union(json.Items(), namespace)
	case data.KindMap:
		return p.object(json, namespace)
	default:
		return nil, errors.New("a type is missing, or is not a JSON string, array or object")
	}
}

func isPrimitive(name string) bool {
	return slices.Contains([]Kind{Null, Boolean, Int, Long, Float, Double, Bytes, String}, Kind(name))
}

func (p *parser) reference(name, namespace string) (*Schema, error) {
	if isPrimitive(name) {
		return &Schema{Kind: Kind(name)}, nil
	}
	for _, full := range []string{qualify(name, namespace), name} {
		if s := p.named[full]; s != nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("type %.200q is not defined before its use", name)
}

func qualify(name, namespace string) string {
	if strings.Contains(name, ".") || namespace == "" {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (p *parser) union(items []data.Value, namespace string) (*Schema, error) {
	branches := make([]*Schema, len(items))
	for i, item := range items {
		var err error
		if branches[i], err = p.schema(item, namespace); err != nil {
			return nil, err
		}
	}
	return NewUnion(branches...)
}

// NewUnion returns the union of branches, if Avro allows it.
func NewUnion(branches ...*Schema) (*Schema, error) {
	if len(branches) > maxBranches {
		return nil, fmt.Errorf("a union has more than %d branches", maxBranches)
	}
	seen := map[string]bool{}
	for _, branch := range branches {
		if branch.Kind == Union {
			return nil, errors.New("a union holds another union")
		}
		if seen[branch.Label()] {
			return nil, fmt.Errorf("a union holds %s twice", branch.Label())
		}
		seen[branch.Label()] = true
	}
	return &Schema{Kind: Union, Branches: branches}, nil
}

// members are those of a JSON object that have not been taken yet.
type members struct{ Props }

func membersOf(object data.Value) (*members, error) {
	pairs := object.Items()
	if object.Kind() != data.KindMap || len(pairs) > 2*maxMembers {
		return nil, fmt.Errorf("a type or field is not a JSON object of at most %d members", maxMembers)
	}
	m := new(members)
	for pair := range slices.Chunk(pairs, 2) {
		m.take(pair[0].Text()) // of repeated names the last wins
		m.Add(pair[0].Text(), pair[1])
	}
	return m, nil
}

func (m *members) take(name string) data.Value {
	value := m.Get(name)
	if i := m.index(name); i >= 0 {
		m.Props = slices.Delete(m.Props, i, i+1)
	}
	return value
}

func (m *members) text(name string) data.Optional[string] {
	if value := m.take(name); value.Kind() == data.KindString {
		return data.Some(value.Text())
	}
	return data.Optional[string]{}
}

func (m *members) texts(name string, required bool) ([]string, error) {
	list := m.take(name)
	texts, valid := []string(nil), list.Kind() == data.KindArray || (list.IsNull() && !required)
	for _, item := range list.Items() {
		texts, valid = append(texts, item.Text()), valid && item.Kind() == data.KindString
	}
	if !valid {
		return nil, fmt.Errorf("%q must be an array of strings", name)
	}
	return texts, nil
}

func (p *parser) object(json data.Value, namespace string) (*Schema, error) {
	m, err := membersOf(json)
	if err != nil {
		return nil, err
	}
	kind, ok := m.text("type").Get()
	s := &Schema{Kind: Kind(kind)}
	if kind == "error" { // a record by another name
		s.Kind = Record
	}
	switch {
	case !ok:
		return nil, errors.New(`a type's object has no string as its "type"`)
	case s.Kind == Array:
		s.Elem, err = p.schema(m.take("items"), namespace)
	case s.Kind == Map:
		s.Elem, err = p.schema(m.take("values"), namespace)
	case s.Kind.Named():
		err = p.define(s, m, namespace)
	case !isPrimitive(kind):
		return p.reference(kind, namespace)
	}
	// Java keeps these words for itself on every kind.
	for _, reserved := range []string{"doc", "fields", "items", "name", "namespace", "size", "symbols", "values", "aliases"} {
		m.take(reserved)
	}
	s.Props = m.Props
	return s, err
}

func (p *parser) define(s *Schema, m *members, namespace string) (err error) {
	name, _ := m.text("name").Get()
	if own, ok := m.text("namespace").Get(); ok {
		namespace = own
	}
	s.FullName, s.Doc = qualify(name, namespace), m.text("doc")
	if err := p.checkName(s.ShortName()); err != nil {
		return fmt.Errorf("a type of kind %s: %w", s.Kind, err)
	}
	if p.named[s.FullName] != nil || isPrimitive(s.FullName) {
		return fmt.Errorf("type %q is defined twice", s.FullName)
	}
	p.named[s.FullName] = s
	namespace, _ = SplitName(s.FullName)
	if s.Aliases, err = m.texts("aliases", false); err != nil {
		return err
	}
	for i, alias := range s.Aliases {
		s.Aliases[i] = qualify(alias, namespace)
	}
	switch s.Kind {
	case Record:
		return p.fields(s, m.take("fields"), namespace)
	case Enum:
		return p.symbols(s, m)
	default:
		size := m.take("size")
		if !size.Kind().IsInt() || size.Int() < 0 || size.Int() > math.MaxInt32 {
			return fmt.Errorf("%s has no valid size", s)
		}
		s.Size = int(size.Int())
		return nil
	}
}

func (p *parser) checkName(name string) error {
	if p.strict || name == "" {
		return CheckName(name)
	}
	return nil
}

// CheckName says why Java's library refuses the name of a type, field or symbol, if it does.
func CheckName(name string) error {
	if name == "" || avro.JavaNaming(name) != nil {
		return fmt.Errorf("%.200q is no Avro name, which is a letter or _ and then letters, digits or _", name)
	}
	return nil
}

func (p *parser) symbols(s *Schema, m *members) (err error) {
	if s.Symbols, err = m.texts("symbols", true); err != nil {
		return fmt.Errorf("%s: %w", s, err)
	}
	seen := map[string]bool{}
	for _, symbol := range s.Symbols {
		if err := p.checkName(symbol); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		if seen[symbol] {
			return fmt.Errorf("%s has the symbol %q twice", s, symbol)
		}
		seen[symbol] = true
	}
	s.EnumDefault = m.text("default")
	if symbol, ok := s.EnumDefault.Get(); ok && !seen[symbol] {
		return fmt.Errorf("the default of %s is none of its symbols", s)
	}
	return nil
}

func (p *parser) fields(s *Schema, list data.Value, namespace string) error {
	if list.Kind() != data.KindArray {
		return fmt.Errorf("%s has no array of fields", s)
	}
	seen := map[string]bool{}
	for _, item := range list.Items() {
		m, err := membersOf(item)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		f := &Field{Doc: m.text("doc"), HasDefault: m.index("default") >= 0}
		f.Name, _ = m.text("name").Get()
		if err := p.checkName(f.Name); err != nil {
			return fmt.Errorf("a field of %s: %w", s, err)
		}
		if seen[f.Name] {
			return fmt.Errorf("%s has two fields named %q", s, f.Name)
		}
		seen[f.Name] = true
		if err := p.field(f, m, namespace); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
		s.Fields = append(s.Fields, f)
	}
	return nil
}

func (p *parser) field(f *Field, m *members, namespace string) (err error) {
	if f.Schema, err = p.schema(m.take("type"), namespace); err != nil {
		return err
	}
	if f.Default = m.take("default"); f.HasDefault {
		p.defaulted = append(p.defaulted, f)
	}
	switch order := strings.ToLower(m.take("order").Text()); order {
	case "", "ascending":
	case "descending", "ignore":
		f.Order = order
	default:
		return errors.New("the order is not ascending, descending or ignore")
	}
	f.Aliases, err = m.texts("aliases", false)
	f.Props = m.Props
	return err
}
