package jsonschema

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
)

// form says how a value stands in JSON.
type form uint8

const (
	formScalar form = iota
	formText        // any JSON, kept as its text
	formStruct
	formUnion
	formArray
	formMap
	formEntries // a map as an array of {key, value}
)

// shape is a Connect schema, and how its values are read.
type shape struct {
	form     form
	schema   *data.Schema
	nullable bool // whether the JSON Schema allows a null
	numeric  bool // whether it asks for a number
	forNull  data.Value
	scalar   *jsonconv.Codec
	values   []any // of enum or const

	elem     *shape
	fields   []*shape // or a union's members
	labels   []string
	gathers  bool // the last field takes the undeclared properties
	skipping bool // or else they are passed over
}

// compiler makes the shapes of a document.
type compiler struct {
	Mapping
	doc           *document.Document
	open          []*document.Node
	nodes, unions int
}

// wish is what the place of a schema asks of it.
type wish struct{ optional, nullable bool }

func (c *compiler) node(node *document.Node, w wish) (*shape, error) {
	if c.nodes++; c.nodes > maxNodes || len(c.open) > document.MaxDepth {
		return nil, errTooLarge
	}
	// A Connect schema cannot contain itself, so a value that does is kept as text.
	if node == nil || slices.Contains(c.open, node) || slices.Contains(c.open, node.Ref) {
		return c.typed(&view{}, "", w)
	}
	depth := len(c.open)
	if c.open = append(c.open, node); node.Ref != nil && len(node.Properties) == 0 {
		c.open = append(c.open, node.Ref)
	}
	defer func() { c.open = c.open[:depth] }()

	v := newView(c.doc, node)
	var members []func(wish) (*shape, error)
	if v.isChoice() {
		for _, branch := range v.branches {
			if slices.Equal(newView(c.doc, branch).types, []string{"null"}) {
				w.nullable = true
			} else {
				members = append(members, func(w wish) (*shape, error) { return c.node(branch, w) })
			}
		}
	} else {
		for _, typ := range v.types {
			if typ == "null" {
				w.nullable = true
			} else {
				members = append(members, func(w wish) (*shape, error) { return c.typed(v, typ, w) })
			}
		}
	}
	switch {
	case len(members) == 0:
		return c.typed(v, "", w)
	case len(members) == 1 && (len(v.branches) != 1 || !c.KeepSingletonUnions):
		return members[0](w)
	default:
		return c.union(v, members, w)
	}
}

func (c *compiler) union(v *view, members []func(wish) (*shape, error), w wish) (*shape, error) {
	spec, prefix := data.Spec{Type: data.TypeStruct, Name: unionName}, unionName+".field."
	if c.Generalized {
		spec.Name, prefix = "connect_union_"+strconv.Itoa(c.unions), "connect_union_field_"
		spec.Parameters = []data.Parameter{{Name: paramGeneralUnion, Value: spec.Name}}
		c.unions++
	}
	s := &shape{form: formUnion}
	for i, compile := range members {
		member, err := compile(wish{optional: true})
		if err != nil {
			return nil, err
		}
		w.nullable = w.nullable || member.nullable
		s.fields = append(s.fields, member)
		spec.Fields = append(spec.Fields, data.Field{Name: prefix + strconv.Itoa(i), Schema: member.schema})
	}
	return c.finish(s, spec, v, w)
}

// typed makes the shape of a view's values of one type, or of any if typ is "".
func (c *compiler) typed(v *view, typ string, w wish) (_ *shape, err error) {
	s := &shape{values: v.values, numeric: typ == "number"}
	var spec data.Spec
	named := map[string]data.Type{
		"int8": data.TypeInt8, "int16": data.TypeInt16, "int32": data.TypeInt32, "int64": data.TypeInt64,
		"float32": data.TypeFloat32, "float64": data.TypeFloat64, "bytes": data.TypeBytes,
	}[v.text(keyType)]
	isMap := v.text(keyType) == "map"
	switch {
	case typ == "boolean":
		spec.Type = data.TypeBoolean
	case typ == "integer":
		spec.Type = cmp.Or(named, data.TypeInt64)
	case typ == "number":
		spec.Type = cmp.Or(named, data.TypeFloat64)
	case typ == "string" && named == data.TypeBytes:
		spec.Type = named
	case typ == "string":
		spec.Type, spec.Parameters = data.TypeString, c.symbols(v)
	case typ == "array":
		if s.elem, err = c.node(v.items, wish{}); err != nil {
			return nil, err
		}
		s.form, spec = formArray, data.Spec{Type: data.TypeArray, Elem: s.elem.schema}
		if entry := s.elem.schema; isMap && len(entry.Fields()) >= 2 && entry.FieldIndex("key") == 0 && entry.FieldIndex("value") == 1 {
			s.form, spec = formEntries, data.Spec{Type: data.TypeMap, Key: entry.Item(0), Elem: entry.Item(1)}
			s.elem.gathers = false
		}
	case typ == "object" && len(v.properties) == 0 && (isMap || v.additional != nil):
		if s.elem, err = c.node(v.additional, wish{}); err != nil {
			return nil, err
		}
		s.form, spec = formMap, data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeString), Elem: s.elem.schema}
	case typ == "object" && (len(v.properties) > 0 || v.closed):
		s.form, spec.Type = formStruct, data.TypeStruct
		if spec.Fields, err = c.fields(s, v); err != nil {
			return nil, err
		}
	default:
		s.form, spec = formText, data.Spec{Type: data.TypeString, Name: jsonconv.TextName}
		w.nullable = w.nullable || typ == ""
	}
	return c.finish(s, spec, v, w)
}

func (c *compiler) symbols(v *view) []data.Parameter {
	if _, isConst := v.keywords["const"]; v.values == nil || isConst && v.keywords["type"] != nil {
		return nil
	}
	key := paramEnum
	if c.Generalized {
		key = paramGeneralEnum
	}
	parameters := []data.Parameter{{Name: key}}
	for i, value := range v.values {
		symbol, isText := value.(string)
		if value == nil {
			symbol = nullSymbol
		} else if !isText {
			continue
		}
		p := data.Parameter{Name: key + "." + symbol, Value: symbol}
		if c.Generalized {
			p.Value = strconv.Itoa(i)
		}
		parameters = append(parameters, p)
	}
	return parameters
}

func (c *compiler) fields(s *shape, v *view) (fields []data.Field, err error) {
	for _, branch := range v.branches { // what only some objects have is a field too
		for name, node := range newView(c.doc, branch).properties {
			v.properties[name] = cmp.Or(v.properties[name], node)
		}
	}
	names, places := hashOrder(v.properties), map[string]int32{}
	for _, name := range names {
		places[name] = math.MaxInt32
		if index, ok := number(c.doc.Keywords(v.properties[name]), keyIndex); ok {
			places[name] = index
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(places[a], places[b]) })
	for _, name := range names {
		optional, given := c.NonRequired.Get()
		if !given {
			optional = places[name] == math.MaxInt32 && newView(c.doc, v.properties[name]).keywords["default"] == nil
		}
		field, err := c.node(v.properties[name], wish{optional: optional && !slices.Contains(v.required, name)})
		if err != nil {
			return nil, inField(name, err)
		}
		s.fields, s.labels = append(s.fields, field), append(s.labels, label(name))
		fields = append(fields, data.Field{Name: name, Schema: field.schema})
	}
	if s.gathers, s.skipping = c.KeepUnknown && !v.closed, c.SkipUnknown; s.gathers {
		text := data.MustSchema(data.Spec{Type: data.TypeString, Name: jsonconv.TextName})
		unknown := data.Spec{Type: data.TypeMap, Optional: true, Key: data.SchemaOf(data.TypeString), Elem: text}
		fields = append(fields, data.Field{Name: unknownField, Schema: data.MustSchema(unknown)})
	}
	return fields, nil
}

func (c *compiler) finish(s *shape, spec data.Spec, v *view, w wish) (_ *shape, err error) {
	v.annotate(&spec)
	s.nullable, spec.Optional = w.nullable, w.optional || w.nullable
	if s.schema, err = data.NewSchema(spec); err != nil {
		return nil, err
	}
	if s.form == formScalar {
		s.scalar = jsonconv.Compile(s.schema, jsonconv.Options{})
	}
	if given := v.keywords["default"]; given != nil {
		// JSON Schema lets a default be anything, so one that does not fit is left out.
		text, _ := json.Marshal(given)
		if spec.Default, err = s.decode(text, nil); err != nil {
			return s, nil
		}
		if !spec.Optional || c.DefaultForNull {
			s.forNull = spec.Default
		}
		s.schema, err = data.NewSchema(spec)
	}
	return s, err
}
