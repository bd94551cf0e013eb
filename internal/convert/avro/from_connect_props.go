package avro

import (
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// describe adds the properties that say what Avro's own types cannot.
func (m Mapping) describe(a *avroschema.Schema, s *data.Schema) {
	if !m.NoMetadata {
		m.addMetadata(&a.Props, s)
	}
	if logical := [...]string{
		data.LogicalDecimal: "decimal", data.LogicalDate: "date", data.LogicalTime: "time-millis", data.LogicalTimestamp: "timestamp-millis",
	}[s.Logical()]; logical != "" {
		a.Props.Add("logicalType", data.String(logical))
	}
	for _, p := range s.Parameters() {
		if strings.HasPrefix(p.Name, "avro") {
			a.Props.Add(p.Name, data.String(p.Value))
		}
	}
}

func (m Mapping) addMetadata(props *avroschema.Props, s *data.Schema) {
	if s.Doc() != "" {
		props.Add(propDoc, data.String(s.Doc()))
	}
	if version, ok := s.Version().Get(); ok {
		props.Add(propVersion, data.Int32(version))
	}
	if parameters := m.parameters(s); len(parameters) > 0 {
		props.Add(propParameters, data.Map(parameters))
	}
	if _, ofField := s.Parameter(paramFieldDefault); !s.Default().IsNull() && (m.DiscardTypeDoc || !ofField) {
		props.Add(propDefault, m.json(s, s.Default(), false))
	}
	if s.Name() != "" {
		props.Add(propName, data.String(s.Name()))
	}
	if s.Type() == data.TypeInt8 || s.Type() == data.TypeInt16 {
		props.Add(propType, data.String(strings.ToLower(s.Type().String())))
	}
}

// parameters returns the pairs of connect.parameters.
func (m Mapping) parameters(s *data.Schema) (pairs []data.Value) {
	for _, p := range s.Parameters() {
		if m.DiscardTypeDoc || p.Name != paramFieldDefault {
			pairs = append(pairs, data.String(p.Name), data.String(p.Value))
		}
	}
	return pairs
}

// json returns a default as Avro's JSON. Java widens a float on its way into a field's default, and prints the longer digits.
func (m Mapping) json(s *data.Schema, v data.Value, widen bool) data.Value {
	switch v.Kind() {
	case data.KindFloat32:
		if widen {
			return data.Float64(v.Float())
		}
	case data.KindInstant:
		if s.Logical() == data.LogicalDate {
			return data.Int64(v.Int() / data.MillisPerDay)
		}
		return data.Int64(v.Int())
	case data.KindDecimal:
		d, exact := v.Decimal().Rescale(s.Scale())
		if !exact {
			return data.Value{}
		}
		return latin1(d.AppendUnscaled(nil))
	case data.KindBytes:
		return latin1(v.Bytes())
	case data.KindArray, data.KindMap:
		return m.jsonOfItems(s, v.Items(), widen)
	case data.KindStruct:
		return m.jsonOfStruct(s, v.Items(), widen)
	}
	return v
}

func (m Mapping) jsonOfItems(s *data.Schema, items []data.Value, widen bool) data.Value {
	var out []data.Value
	for i, item := range items {
		switch {
		case s.Type() == data.TypeArray:
			out = append(out, m.json(s.Elem(), item, widen))
		case i%2 == 0:
		case m.hasTextKeys(s):
			out = append(out, data.String(items[i-1].Text()), m.json(s.Elem(), item, widen))
		default:
			out = append(out, data.Array([]data.Value{m.json(s.Key(), items[i-1], widen), m.json(s.Elem(), item, widen)}))
		}
	}
	if s.Type() == data.TypeMap && m.hasTextKeys(s) {
		return data.Map(out)
	}
	return data.Array(out)
}

func (m Mapping) jsonOfStruct(s *data.Schema, items []data.Value, widen bool) data.Value {
	var pairs []data.Value
	for i, f := range s.Fields() {
		item := items[i]
		if isUnion(s) && !item.IsNull() {
			return m.json(f.Schema, item, widen)
		}
		if item.IsNull() {
			item = f.Schema.Default()
		}
		pairs = append(pairs, data.String(m.scrub(f.Name)), m.json(f.Schema, item, widen))
	}
	if isUnion(s) {
		return data.Value{}
	}
	return data.Map(pairs)
}

// latin1 writes each byte as one character.
func latin1(b []byte) data.Value {
	runes := make([]rune, len(b))
	for i, c := range b {
		runes[i] = rune(c)
	}
	return data.String(string(runes))
}
