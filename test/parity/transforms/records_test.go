//go:build integration

package transforms

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/parity/wire"
)

// fieldNames has names that share a bucket in small hash tables, and two with one hash code.
func fieldNames() []string {
	return strings.Fields("id name email price Aa BB created_at a q b r x.y tenant région status note qty sku country zip")
}

func (g *generator) names(least, most int) []string {
	names := fieldNames()
	g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:least+g.IntN(most-least+1)]
}

type datum struct {
	schema *data.Schema
	value  data.Value
}

// datum generates a value of any schema that fits accepts.
func (g *generator) datum(depth int, fits func(*data.Schema) bool) datum {
	for {
		if schema := datatest.Schema(depth).Example(g.IntN(1 << 30)); fits == nil || fits(schema) {
			return datum{schema, datatest.Value(schema).Example(g.IntN(1 << 30))}
		}
	}
}

// holding gives v a schema that is sometimes optional or has v as its default, and then is sometimes null instead.
func (g *generator) holding(spec data.Spec, v data.Value) datum {
	if spec.Optional = g.oneIn(2); g.oneIn(4) && spec.Type.IsPrimitive() {
		spec.Default = v
	}
	if spec.Optional && g.oneIn(5) {
		v = data.Value{}
	}
	return datum{data.MustSchema(spec), v}
}

// shape says what a transform should mostly be given.
type shape struct {
	// fields are nearly always present, among others.
	fields map[string]func() datum
	// whole, if set, stands in for a struct.
	whole func() datum
	// other generates the remaining fields.
	other       func() datum
	needsSchema bool
	needsSink   bool
	// fillsDefaults allows null in a required field that has a default.
	fillsDefaults bool
}

func (g *generator) row(s shape) datum {
	names := g.names(0, pick(g, 3, 3, 6, 14))
	for _, name := range fieldNames() {
		if s.fields[name] != nil && !slices.Contains(names, name) && !g.oneIn(15) {
			names = slices.Insert(names, g.IntN(len(names)+1), name)
		}
	}
	spec := data.Spec{Type: data.TypeStruct}
	if g.oneIn(2) {
		spec.Name, spec.Version, spec.Doc, spec.Parameters = "shop.Row", data.Some[int32](3), "A row", []data.Parameter{{Name: "z", Value: "1"}, {Name: "a", Value: "2"}}
	}
	var values []data.Value
	for _, name := range names {
		generate := s.fields[name]
		if generate == nil {
			generate = s.other
		}
		field := generate()
		if !field.schema.Default().IsNull() && (s.fillsDefaults || field.schema.Optional()) && g.oneIn(3) {
			field.value = data.Value{}
		}
		spec.Fields, values = append(spec.Fields, data.Field{Name: name, Schema: field.schema}), append(values, field.value)
	}
	spec.Optional = g.oneIn(3)
	return datum{data.MustSchema(spec), data.Struct(values)}
}

// operand generates the key or value that a transform works on.
func (g *generator) operand(s shape) datum {
	var d datum
	switch misfit := g.IntN(25); {
	case misfit == 0:
		return datum{}
	case s.whole != nil:
		d = s.whole()
	case misfit == 1:
		d = g.datum(0, nil)
	default:
		if d = g.row(s); g.oneIn(20) {
			spec := d.schema.Spec()
			spec.Default = java.DeepHashMapOrder(d.value)
			d.schema = data.MustSchema(spec)
		}
		if g.oneIn(20) {
			d = datum{d.schema.WithOptional(true), data.Value{}}
		}
	}
	// Java holds a map in hash order, and a nested one keeps that order when it becomes part of a key.
	if g.oneIn(2) && (!s.needsSchema || g.oneIn(8)) {
		return datum{nil, java.DeepHashMapOrder(withoutSchema(d.schema, d.value, !g.oneIn(8)))}
	}
	return datum{d.schema, java.DeepHashMapOrder(d.value)}
}

// withoutSchema turns structs into maps and, if plain, logical values and map keys into what JSON has.
func withoutSchema(schema *data.Schema, v data.Value, plain bool) data.Value {
	var items []data.Value
	for i, item := range v.Items() {
		switch {
		case v.Kind() == data.KindStruct:
			items = append(items, data.String(schema.Fields()[i].Name), withoutSchema(schema.Fields()[i].Schema, item, plain))
		case v.Kind() != data.KindMap || i%2 == 1:
			items = append(items, withoutSchema(schema.Elem(), item, plain))
		case plain:
			items = append(items, data.String("k"+string(java.AppendText(nil, nil, item))))
		default:
			items = append(items, item)
		}
	}
	switch kind := v.Kind(); {
	case kind == data.KindArray:
		return data.Array(items)
	case kind > data.KindArray:
		return data.Map(items)
	case kind == data.KindInstant && plain:
		return data.Int64(v.Int())
	case kind == data.KindDecimal && plain:
		return data.Float64(v.Decimal().Float())
	default:
		return v
	}
}

func (g *generator) record(s shape, onKey bool) data.Record {
	rec := data.Record{Topic: pick(g, "orders", "shop.public.orders", "shop.public.users", "app-events_2")}
	isSink := g.oneIn(2) || s.needsSink && !g.oneIn(4)
	if isSink || g.oneIn(2) {
		rec.Partition = data.Some(g.Int32N(12))
	}
	if isSink {
		rec.Origin = &data.Origin{Offset: g.Int64N(1 << 40)}
	}
	if !g.oneIn(6) {
		rec.Timestamp = data.Some(g.Int64N(1 << 41))
	}
	for range g.IntN(4) {
		d := g.holding(data.Spec{Type: data.TypeInt32}, data.Int32(g.Int32N(9)))
		rec.Headers = append(rec.Headers, data.Header{Name: g.headerName(), Schema: d.schema, Value: d.value})
	}
	key, value := pick(g, datum{}, datum{data.SchemaOf(data.TypeString), data.String("other")}), g.operand(s)
	if onKey {
		key, value = value, key
	}
	rec.KeySchema, rec.Key, rec.ValueSchema, rec.Value = key.schema, key.value, value.schema, value.value
	return rec
}

// records generates inputs for a plugin.
func (g *generator) records(n int, s shape, p plugin.Plugin) (inputs []json.RawMessage) {
	if s.other == nil {
		s.other = g.anything
	}
	for range n {
		var w wire.Writer
		rec := g.record(s, strings.HasSuffix(p.Describe().Class, "$Key"))
		if w.Record(rec); rec.Origin == nil {
			w.Long(-1)
		} else {
			w.Long(rec.Origin.Offset)
		}
		inputs = append(inputs, g.encode(w.Output()))
	}
	return inputs
}

func (g *generator) headerName() string { return pick(g, "trace", "Trace", "source", "op") }
