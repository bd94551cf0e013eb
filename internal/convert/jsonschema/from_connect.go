package jsonschema

import (
	"errors"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/java"
)

// FromConnect returns the JSON Schema that Confluent's converter makes of s. The
// order of its members is Java's too, since a registry tells schemas apart by their text.
func (m Mapping) FromConnect(s *data.Schema) (*document.Document, error) {
	g := generator{Mapping: m}
	text, err := jsonconv.AppendValue(nil, nil, g.schema(s, -1, s != nil && s.Optional()))
	if err = errors.Join(g.err, err); err != nil {
		return nil, err
	}
	parsed, err := document.Format{}.Parse(string(text), nil)
	if err != nil {
		return nil, err
	}
	return parsed.(*document.Document), nil
}

// generator builds a schema as a schemaless value. It goes on after an error.
type generator struct {
	Mapping
	nodes int
	err   error
}

// object is the names and values of a JSON object, in turn.
type object []data.Value

func (o object) with(name string, v data.Value) object { return append(o, data.String(name), v) }

// withText leaves an empty text out.
func (o object) withText(name, text string) object {
	if text == "" {
		return o
	}
	return o.with(name, data.String(text))
}

func (o object) withIndex(index int) object {
	if index < 0 {
		return o
	}
	return o.with(keyIndex, data.Int64(int64(index)))
}

func (o object) hashed() object { return java.HashMapOrder(o, java.DefaultCapacity) }

func (g *generator) schema(s *data.Schema, index int, nullable bool) data.Value {
	if g.nodes++; g.nodes > maxNodes {
		g.err = errTooLarge
	}
	if s == nil || g.err != nil {
		return data.Map(nil)
	}
	if !nullable && !isUnion(s) {
		return data.Map(g.plain(s, index))
	}
	var branches []data.Value
	if nullable {
		branches = append(branches, data.Map(object{}.withText("type", "null")))
	}
	if !isUnion(s) {
		branches = append(branches, data.Map(g.plain(s, -1)))
	} else {
		for i, f := range s.Fields() {
			branches = append(branches, g.schema(f.Schema, i, false))
		}
	}
	return data.Map(object{}.withIndex(index).with("oneOf", data.Array(branches)))
}

// plain describes the values of s that are not null.
func (g *generator) plain(s *data.Schema, index int) object {
	typ, connectType := "string", ""
	var lead, body object // before and after the annotations
	switch s.Type() {
	case data.TypeInt8, data.TypeInt16, data.TypeInt32, data.TypeInt64:
		typ, connectType = "integer", s.Type().String()
	case data.TypeFloat32, data.TypeFloat64:
		typ, connectType = "number", s.Type().String()
	case data.TypeBoolean:
		typ, body = "", body.withText("type", "boolean")
	case data.TypeString:
		if symbols := symbolsOf(s); symbols != nil {
			typ, lead = "", lead.with("enum", data.Array(symbols))
		}
	case data.TypeBytes:
		if connectType = "bytes"; s.Logical() == data.LogicalDecimal && g.NumericDecimals {
			typ = "number"
		}
	case data.TypeArray:
		typ, body = "array", body.with("items", g.schema(s.Elem(), -1, s.Elem().Optional()))
	case data.TypeMap:
		if connectType = "map"; hasNames(s) {
			typ, body = "object", body.with("additionalProperties", g.schema(s.Elem(), -1, s.Elem().Optional()))
		} else {
			typ, body = "array", body.with("items", data.Map(g.properties(object{}.withText("type", "object"), entryFields(s))))
		}
	case data.TypeStruct:
		if typ = "object"; g.Closed {
			lead = lead.with("additionalProperties", data.Bool(false))
		}
		body = g.properties(body, s.Fields())
	}
	head := append(object{}.withText("type", typ), lead...).withText("title", s.Name()).withText("description", s.Doc())
	if !s.Default().IsNull() {
		head = head.with("default", g.defaultOf(s))
	}
	return slices.Concat(head, extras(s, strings.ToLower(connectType), index), body)
}

func (g *generator) defaultOf(s *data.Schema) (v data.Value) {
	write, err := g.NewWriter(s, nil)
	var text []byte
	if err == nil {
		text, err = write(nil, s.Default())
	}
	if s.Kind().IsFloat() || s.Kind() == data.KindDecimal {
		text = withoutTrailingZeros(text)
	}
	if err == nil {
		v, err = data.ParseJSON(text)
	}
	g.err = errors.Join(g.err, err)
	return v
}

// withoutTrailingZeros shortens 1.50 to 1.5 and 1.0 to 1, as Java's schema printer does.
func withoutTrailingZeros(number []byte) []byte {
	text := string(number)
	if strings.Contains(text, ".") && !strings.Contains(text, "E") {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return []byte(text)
}

// extras returns the connect.* keywords.
func extras(s *data.Schema, connectType string, index int) object {
	keywords := object{}.withIndex(index)
	if version, ok := s.Version().Get(); ok {
		keywords = keywords.with(keyVersion, data.Int32(version))
	}
	keywords = keywords.withText(keyType, connectType)
	var parameters object
	for _, p := range s.Parameters() {
		if !strings.HasPrefix(p.Name, namespace) {
			parameters = parameters.with(p.Name, data.String(p.Value))
		}
	}
	if parameters != nil {
		keywords = keywords.with(keyParameters, data.Map(parameters.hashed()))
	}
	return keywords
}

func (g *generator) properties(into object, fields []data.Field) object {
	var properties object
	for i, f := range fields {
		if !g.holdsUnknown(f) {
			properties = properties.with(f.Name, g.schema(f.Schema, i, f.Schema.Optional()))
		}
	}
	if properties == nil {
		return into
	}
	return into.with("properties", data.Map(properties.hashed()))
}

// symbolsOf returns the values of the enum that s stands for, or nil.
func symbolsOf(s *data.Schema) (symbols []data.Value) {
	var set object
	key := paramGeneralEnum
	if _, ok := s.Parameter(key); !ok {
		key = paramEnum
	}
	for _, p := range s.Parameters() {
		// A null is the business of the oneOf around an optional enum, where two matches would be a fault.
		if symbol, ok := strings.CutPrefix(p.Name, key+"."); ok && symbol != nullSymbol {
			set = set.with(symbol, data.Value{})
		}
	}
	for pair := range slices.Chunk(set.hashed(), 2) {
		symbols = append(symbols, pair[0])
	}
	return symbols
}
