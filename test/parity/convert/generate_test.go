//go:build integration

package convert_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/java"
)

const (
	jsonClass   = "json.JsonConverter"
	stringClass = "storage.StringConverter"
	headerClass = "storage.SimpleHeaderConverter"
	replaceNull = "replace.null.with.default"
)

func configOf(class, part string, options ...string) map[string]string {
	config := map[string]string{"class": "org.apache.kafka.connect." + class, "converter.type": part}
	for option := range slices.Chunk(options, 2) {
		config[option[0]] = option[1]
	}
	return config
}

func bytesOf(text string) data.Value { return data.Bytes([]byte(text)) }

type generator struct {
	t *testing.T
	*rand.Rand
}

func newGenerator(t *testing.T) *generator { return &generator{t, rand.New(rand.NewPCG(4, 4))} }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) part() string { return pick(g, "key", "value", "header") }

func (g *generator) string() string { return datatest.Text().Example(g.Int()) }

// schema adds negative scales and defaults on arrays and maps to the common generator's schemas.
func (g *generator) schema() *data.Schema {
	return g.vary(pick(g, datatest.Schema(3), datatest.Struct(2)).Example(g.Int()))
}

func (g *generator) vary(s *data.Schema) *data.Schema {
	spec := s.Spec()
	for i, f := range spec.Fields {
		spec.Fields[i].Schema = g.vary(f.Schema)
	}
	switch {
	case s.Logical() == data.LogicalDecimal && g.IntN(3) == 0:
		spec.Parameters, spec.Default = data.DecimalSpec(-g.Int32N(9)).Parameters, data.Value{}
	case s.Elem() != nil:
		spec.Elem = g.vary(s.Elem())
		if plain := data.MustSchema(spec); s.Elem().Type().IsPrimitive() && g.IntN(3) == 0 {
			spec.Default = java.DeepHashMapOrder(g.value(plain)) // Java's cache takes any order for the same schema
		}
	}
	spec.Default = replace(spec.Default, positiveZero)
	return data.MustSchema(spec)
}

func (g *generator) value(s *data.Schema) data.Value {
	return replace(datatest.Value(s).Example(g.Int()), positiveZero)
}

// positiveZero leaves -0.0, which Java reads as 0.0, to oddFloat.
func positiveZero(v data.Value) data.Value {
	switch {
	case v.Kind() == data.KindFloat32 && v.Float() == 0:
		return data.Float32(0)
	case v.Kind() == data.KindFloat64 && v.Float() == 0:
		return data.Float64(0)
	default:
		return v
	}
}

// replace returns v with each primitive value, but for map keys, passed through f.
func replace(v data.Value, f func(data.Value) data.Value) data.Value {
	items := slices.Clone(v.Items())
	for i := range items {
		if v.Kind() != data.KindMap || i%2 == 1 {
			items[i] = replace(items[i], f)
		}
	}
	switch v.Kind() {
	case data.KindArray:
		return data.Array(items)
	case data.KindMap:
		return data.Map(items)
	case data.KindStruct:
		return data.Struct(items)
	default:
		return f(v)
	}
}

// oddFloat gives the floats that Java writes but does not read back.
func (g *generator) oddFloat(v data.Value) data.Value {
	switch f := pick(g, math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)); v.Kind() {
	case data.KindFloat32:
		return data.Float32(float32(f))
	case data.KindFloat64:
		return data.Float64(f)
	default:
		return v
	}
}

// written returns our bytes. Java is asked to write the same, so reading them is reading Java's too.
func (g *generator) written(q question) data.Value {
	a, err := q.ask(g.t)
	must(g.t, err)
	return a.value
}

func (g *generator) typedJSON(n int) (qs []question) {
	for i := range n {
		config := configOf(jsonClass, g.part(), "schemas.enable", pick(g, "true", "true", "false"),
			"decimal.format", pick(g, "BASE64", "numeric"), replaceNull, pick(g, "true", "false"))
		if config[replaceNull] == "false" && i%2 == 0 {
			config["unset"] = replaceNull // the same, for values that have their required fields
		}
		s := g.schema()
		q := question{"write", config, s, g.value(s)}
		text := g.written(q)
		qs = append(qs, q)
		if odd := replace(q.input, g.oddFloat); !odd.Equal(q.input) {
			qs = append(qs, question{"write", config, s, odd})
		}
		if config["schemas.enable"] == "true" {
			qs = append(qs, question{"read", config, nil, text}, question{"rewrite", config, nil, text})
			continue
		}
		enveloped := g.written(question{"write", configOf(jsonClass, "value"), s, q.input}).Text()
		content := enveloped[len(`{"schema":`):strings.LastIndex(enveloped, `,"payload":`)]
		qs = append(qs, question{"read", configOf(jsonClass, g.part(), replaceNull, config[replaceNull], "schema.content", content), nil, text})
	}
	return qs
}

func (g *generator) schemalessJSON(n int) (qs []question) {
	for range n {
		text := bytesOf(g.json(3))
		key := configOf(jsonClass, "key", "schemas.enable", "false")
		enveloped := bytesOf(`{"payload":` + text.Text() + ` , "schema":null}`)
		v := g.schemaless(3)
		qs = append(qs,
			question{"read", configOf(jsonClass, g.part(), "schemas.enable", "false"), nil, text},
			question{"rewrite", key, nil, text},
			question{"rewrite", configOf(jsonClass, "key"), nil, enveloped},
			question{"write", configOf(jsonClass, g.part(), "schemas.enable", pick(g, "true", "false")), nil, v})
	}
	return qs
}

// json spells a value in the many ways that other writers do.
func (g *generator) json(depth int) string {
	space := func() string { return pick(g, "", "", "", " ", "\n\t") }
	text := func() string {
		return `"` + pick(g, "a", "id", "Aa", "BB", "name", `\u00e9`, `\/`, "😀", `\ud83d\ude00`, `\n\"`, "漢", `\u001f`) + pick(g, "", fmt.Sprint(g.IntN(40))) + `"`
	}
	if depth == 0 || g.IntN(4) == 0 {
		return pick(g, "null", "true", "false", "-0", "-0.0", "1.50", "1e3", "2.5E-9", "100000000.0", "-9223372036854775808",
			fmt.Sprint(g.Int32()), fmt.Sprint(g.NormFloat64()), text(), text())
	}
	isObject := g.IntN(3) > 0
	var items []string
	for range g.IntN(pick(g, 3, 5, 5, 16/depth)) {
		item := space() + g.json(depth-1) + space()
		if isObject {
			item = space() + text() + space() + ":" + item
		}
		items = append(items, item)
	}
	if isObject {
		return "{" + strings.Join(items, ",") + space() + "}"
	}
	return "[" + strings.Join(items, ",") + space() + "]"
}

func (g *generator) primitive() data.Value {
	return g.value(data.SchemaOf(data.TypeInt8 + data.Type(g.IntN(int(data.TypeBytes)))))
}

func (g *generator) schemaless(depth int) data.Value {
	if depth == 0 || g.IntN(3) == 0 {
		return pick(g, g.primitive(), g.primitive(), g.oddFloat(g.primitive()), data.Value{})
	}
	var items []data.Value
	shape := g.IntN(3)
	for i := range g.IntN(4) {
		switch {
		case shape == 1 || shape == 2 && g.IntN(2) == 0:
			items = append(items, data.String(g.string()+fmt.Sprint(i)))
		case shape == 2:
			items = append(items, data.Int32(int32(i)))
		}
		items = append(items, g.schemaless(depth-1))
	}
	if shape == 0 {
		return data.Array(items)
	}
	return data.Map(items)
}

func (g *generator) text(n int) (qs []question) {
	for _, charset := range []string{"UTF-8", "utf8", "UTF-16", "UTF-16LE", "UTF-16BE", "ISO-8859-1", "ISO8859_15", "Cp1252", "latin1", "ASCII", "Shift_JIS"} {
		config := configOf(stringClass, g.part(), "converter.encoding", charset)
		rich := map[string]string{"ASCII": "~", "Shift_JIS": "漢字", "Cp1252": "é€", "ISO8859_15": "é€", "ISO-8859-1": "éÿ", "latin1": "é"}[charset]
		if rich == "" {
			rich = "é漢😀\ufffd"
		}
		for _, v := range []data.Value{{}, data.String(""), data.String("a " + rich)} {
			q := question{"write", config, nil, v}
			qs = append(qs, q, question{"read", config, nil, g.written(q)})
		}
	}
	for len(qs) < n {
		s, hasBytes := g.schema(), false
		v := replace(g.value(s), func(v data.Value) data.Value {
			hasBytes = hasBytes || v.Kind() == data.KindBytes
			if v.Kind() == data.KindInstant && g.IntN(2) == 0 {
				return data.Instant(v.Int() - g.Int64N(2000)*365*data.MillisPerDay)
			}
			return v
		})
		if !hasBytes {
			qs = append(qs, question{"write", configOf(stringClass, g.part()), s, v})
		}
	}
	return qs
}

// binary gives each fixed-width converter every type and every length.
func (g *generator) binary() (qs []question) {
	for _, name := range []string{"ByteArray", "Boolean", "Short", "Integer", "Long", "Float", "Double"} {
		config := configOf("converters."+name+"Converter", g.part())
		qs = append(qs, question{"write", config, nil, data.Value{}}, question{"read", config, nil, data.Value{}})
		for t := data.TypeInt8; t.IsPrimitive(); t++ {
			s := data.SchemaOf(t)
			qs = append(qs, question{"write", config, s, g.value(s)}, question{"write", config, nil, g.value(s)})
			for range 4 {
				qs = append(qs, question{"write", config, s, g.oddFloat(g.value(s))})
			}
		}
		for length := range 10 {
			for _, fill := range []string{"\x00", "\x01", "\x02", "\xc3"} {
				qs = append(qs, question{"read", config, nil, bytesOf((fill + "\x81\x02\x03\xf4\x05\x06\x07\x08")[:length])})
			}
		}
	}
	return qs
}

func (g *generator) headers(n int) (qs []question) {
	config := configOf(headerClass, "header")
	qs = append(qs, question{"write", config, nil, data.Value{}}, question{"read", config, nil, data.Value{}})
	for _, text := range []string{
		"", " ", "null", "true", "true}", " true", "TRUE", "007", "+1", "-0", "1.0", "1.50", "0.1", "3.14159265358979", "1e3", "1E+400", "1.0E10",
		"127", "128", "-32769", "2147483648", "9223372036854775808", "1,2", "1:2", "12 Main St", "1-2", "-", "NaN", "2024-02-29", "2023-02-29",
		"1970-01-01", "0001-01-01", "12:30:00.000Z", "25:00:00.000Z", "2024-02-29T12:30:00.000Z", "2024-02-29T00:00:00.000Z", "2024-02-29T12:30:00Z",
		"[]", "{}", "[1,300]", "[1, 2]", "[1,2.5]", "[1,null]", "[null]", `[1,"a"]`, "[[1],[2]]", "[[1],[300]]", "[[]]", "[1,]", "[a]", `"a"`, `["a\"b"]`, `["a`,
		`{"a":1}`, `{"a":1,"a":2}`, `{"a":null}`, `{1:2,300:4}`, `{"b":"x","a":1}`, `{null:1}`, `["2024-02-29"]`, "[2024-02-29]", `{"a":12:30:00.000Z}`,
		"550e8400-e29b-41d4-a716-446655440000", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "\xff\x00",
	} {
		qs = append(qs, question{"guess", config, nil, bytesOf(text)})
	}
	for range n {
		s := withoutDefaults(g.schema())
		q := question{"write", config, s, replace(g.value(s), func(v data.Value) data.Value {
			if v.Kind() == data.KindInstant {
				return data.Instant(max(v.Int(), -v.Int()))
			}
			return v
		})}
		qs = append(qs, q, question{"guess", config, nil, g.written(q)})
	}
	return qs
}

func withoutDefaults(s *data.Schema) *data.Schema {
	spec := s.Spec()
	spec.Default = data.Value{}
	for i, f := range spec.Fields {
		spec.Fields[i].Schema = withoutDefaults(f.Schema)
	}
	if spec.Elem != nil {
		spec.Elem = withoutDefaults(spec.Elem)
	}
	return data.MustSchema(spec)
}

// doubles asks for every power of two, and then for 200 floats a question: any
// bits, the smallest, and the neighbours of round numbers in both bases.
func (g *generator) doubles(n int) (qs []question) {
	var powers []data.Value
	for exponent := -1074; exponent <= 1023; exponent++ {
		powers = append(powers, data.Float64(math.Ldexp(1, exponent)), data.Float32(float32(math.Ldexp(1, exponent))))
	}
	qs = append(qs, question{"write", configOf(stringClass, "value"), nil, data.Array(powers)})
	for range n {
		var floats []data.Value
		for range 100 {
			step := g.Uint64N(3) - 1
			near := pick(g, math.Pow10(g.IntN(24)-9), math.Pow10(g.IntN(630)-322), math.Ldexp(float64(1+g.IntN(64)), g.IntN(100)-50), float64(g.IntN(1e6))/100+1)
			floats = append(floats,
				data.Float64(math.Float64frombits(pick(g, g.Uint64(), g.Uint64N(300), math.Float64bits(near)+step))),
				data.Float32(math.Float32frombits(pick(g, g.Uint32(), g.Uint32N(300), math.Float32bits(float32(near))+uint32(step)))))
		}
		qs = append(qs, question{"write", configOf(stringClass, "value"), nil, data.Array(floats)})
	}
	return qs
}

func (g *generator) mapOrders(n int) (qs []question) {
	for range n {
		items := []data.Value{data.Int32(pick[int32](g, 0, 1, 2, 3, 5, 16, 16, 16, 17, 100))}
		if g.IntN(10) == 0 { // a long chain makes a small table grow
			items[0] = data.Int32(16)
			for i := range int32(9 + g.IntN(4)) {
				items = append(items, data.Int32(16*i), data.Value{})
			}
		}
		key := datatest.Value(pick(g, data.SchemaOf(data.TypeString), g.schema()))
		for i := range g.IntN(30) {
			if k := key.Example(g.Int()); hasStableHash(k) && len(items) < 50 {
				items = append(items, k, data.Int32(int32(i)))
			}
		}
		qs = append(qs, question{"order", nil, nil, data.Array(items)})
	}
	return qs
}

func hasStableHash(v data.Value) bool {
	return v.Kind() != data.KindBytes && v.Kind() != data.KindStruct &&
		!slices.ContainsFunc(v.Items(), func(item data.Value) bool { return !hasStableHash(item) })
}

func (g *generator) decimals(n int) (qs []question) {
	digits := func() string {
		return pick(g, "", "0", "000", "128", "9223372036854775808", fmt.Sprint(g.Uint64()), "00000"+fmt.Sprint(g.IntN(999)))
	}
	for range n {
		text := pick(g, "", "", "-", "+") + digits() + pick(g, "", ".", "."+digits(), "."+digits()) +
			pick(g, "", "", "", fmt.Sprint("e", g.IntN(60)-30), fmt.Sprint("E+", g.IntN(400)), pick(g, "e", "-", "_0", ".", " "))
		qs = append(qs, question{"decimal", nil, nil, data.String(text)})
	}
	return qs
}
