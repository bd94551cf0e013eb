package jsonschema_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/java"
)

func check(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func newReader(m jsonschema.Mapping, schema string) (*jsonschema.Reader, error) {
	parsed, err := document.Format{}.Parse(schema, nil)
	if err != nil {
		return nil, err
	}
	return m.NewReader(parsed.(*document.Document), data.Optional[int32]{})
}

// describe prints what a round trip must keep of a schema.
func describe(s *data.Schema) string {
	if s == nil {
		return "none"
	}
	text := strings.TrimPrefix(s.String(), "io.confluent.connect.json.")
	for _, f := range s.Fields() {
		text += fmt.Sprintf(" (%s %s)", strings.TrimPrefix(f.Name, "io.confluent.connect.json.OneOf."), describe(f.Schema))
	}
	if s.Elem() != nil {
		text += "<" + describe(s.Elem()) + ">"
	}
	if s.Optional() {
		text += "?"
	}
	return text
}

func TestGeneratedValuesAreValidAndComeBack(t *testing.T) {
	check(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		m := jsonschema.Mapping{NumericDecimals: rapid.Bool().Draw(t, "numeric"), Closed: rapid.Bool().Draw(t, "closed")}
		s := datatest.Schema(3).Draw(t, "schema")
		own, err := m.FromConnect(s)
		check(t, err)
		reader, err := newReader(m, own.Text(false))
		check(t, err)
		again, err := m.FromConnect(reader.Schema)
		if check(t, err); describe(reader.Schema) != describe(s) || again.Text(false) != own.Text(false) || own.CannotRead(again) != nil {
			t.Fatalf("%s\ncame back as\n%s\n%v", own.Text(false), again.Text(false), own.CannotRead(again))
		}
		for _, target := range []*document.Document{nil, own, nil} {
			write, err := m.NewWriter(s, target)
			check(t, err)
			v := datatest.Value(s).Draw(t, "value")
			text, err := write(nil, v)
			check(t, err)
			check(t, own.Validate(text))
			got, err := reader.Read(text, new(data.Slab))
			if check(t, err); !java.DeepHashMapOrder(got).Equal(java.DeepHashMapOrder(v)) {
				t.Fatalf("%s came back as\n%v, not\n%v", text, got, v)
			}
		}
	})
}

func TestForeignSchemas(t *testing.T) {
	const a, text = `{"properties":{"a":{"type":"integer"}}}`, "io.debezium.data.Json:STRING"
	const pets = `{"oneOf":[{"properties":{"k":{"const":"cat"}}},{"properties":{"k":{"const":"dog"}}},{"type":"null"},{"type":"boolean"}]}`
	for _, c := range []struct {
		m                     jsonschema.Mapping
		schema, payload, want string
	}{
		{schema: a, payload: ` { } `, want: `STRUCT (a INT64?) = struct[null]`},
		{schema: a, payload: `{"a":1.0}`, want: `struct[int64(1)]`},
		{schema: a, payload: `{"a":1.5}`, want: `field "a": a number that INT64 cannot hold`},
		{schema: a, payload: `{"a":"1"}`, want: `field "a": string where INT64 is expected`},
		{schema: a, payload: `{"a":1,}`, want: `not valid JSON`},
		{schema: a, payload: `{"a":1} x`, want: `not valid JSON`},
		{schema: a, payload: `{"b":1}`, want: `does not declare`},
		{jsonschema.Mapping{SkipUnknown: true}, a, `{"b":[{}],"a":2}`, `struct[int64(2)]`},
		{jsonschema.Mapping{KeepUnknown: true}, a, `{"b":[1],"a":2}`, `struct[int64(2) map["b" "[1]"]]`},
		{jsonschema.Mapping{NonRequired: data.Some(false)}, a, `{}`, `field "a": a required INT64 is missing`},
		{schema: `{"properties":{"a":{"type":["string","null"],"default":"x"},"b":{"type":"number","default":1}}}`, payload: `{"a":null}`,
			want: `STRUCT (a STRING?) (b FLOAT64) = struct[null float64(1)]`},
		{schema: `{"type":["integer","string"]}`, payload: `"x"`, want: `OneOf:STRUCT (field.0 INT64?) (field.1 STRING?) = struct[null "x"]`},
		{jsonschema.Mapping{Generalized: true}, `{"type":["integer","string"]}`, `1`, `connect_union_0:STRUCT (connect_union_field_0 INT64?)`},
		{jsonschema.Mapping{KeepSingletonUnions: true}, `{"oneOf":[{"type":"string"}]}`, `"x"`, `struct["x"]`},
		{schema: pets, payload: `{"k":"dog"}`, want: `= struct[null struct["dog"] null]`},
		{schema: pets, payload: `true`, want: `= struct[null null true]`},
		{schema: pets, payload: `null`, want: `= null`},
		{schema: pets, payload: `7`, want: `fits no member`},
		{schema: `{"type":["number","integer"]}`, payload: `9007199254740993`, want: `struct[null int64(9007199254740993)]`},
		{schema: `{"enum":[1,2,null]}`, payload: `2`, want: `INT64? = int64(2)`},
		{schema: `{"type":"string","anyOf":[{"format":"date"},{"format":"time"}]}`, payload: `"x"`, want: `STRING = "x"`},
		{schema: `{"definitions":{"d":` + a + `},"allOf":[{"$ref":"#/definitions/d"},{"properties":{"b":{"$ref":"#/definitions/d"}},"required":["a"]}]}`,
			payload: `{"b":{"a":2},"a":1}`, want: `STRUCT (a INT64) (b STRUCT (a INT64?)?) = struct[int64(1) struct[int64(2)]]`},
		{schema: `{"properties":{"a":{"type":"array","items":{"$ref":"#"}}}}`, payload: `{"a":[{"a":[]}]}`, want: `ARRAY<` + text + `?>?) = struct[array["{\"a\":[]}"]]`},
		{schema: `{"properties":{"a":{"type":"object"}},"required":["a"]}`, payload: `{"a":{"x":1}}`, want: `(a ` + text + `) = struct["{\"x\":1}"]`},
		{schema: `{"type":"object","additionalProperties":{"type":"boolean"}}`, payload: `{"x":true}`, want: `MAP<BOOLEAN> = map["x" true]`},
		{schema: `{"type":"object"}`, payload: `{"x":1}`, want: `none = map["x" int64(1)]`},
		{schema: `{"$schema":"https://json-schema.org/draft/2020-12/schema","$defs":{"n":{"type":"integer"}},"items":{"$ref":"#/$defs/n","connect.type":"int8"}}`,
			payload: `[1,128]`, want: `a number that INT8 cannot hold`},
	} {
		reader, err := newReader(c.m, c.schema)
		check(t, err)
		v, err := reader.Read([]byte(c.payload), nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = describe(reader.Schema) + " = " + v.String()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s of %s:\ngot  %s\nwant %s", c.payload, c.schema, got, c.want)
		}
	}
}

func TestWhatIsReadIsWrittenAgain(t *testing.T) {
	const payload = `{"a":[1,"x",null],"b":"ON","extra":{"k":[1]}}`
	m := jsonschema.Mapping{KeepUnknown: true}
	reader, err := newReader(m, `{"properties":{"a":{"items":{"type":["null","integer","string"]}},"b":{"enum":["ON","OFF",null]}}}`)
	check(t, err)
	v, err := reader.Read([]byte(payload), nil)
	check(t, err)
	own, err := m.FromConnect(reader.Schema)
	check(t, err)
	write, err := m.NewWriter(reader.Schema, nil)
	check(t, err)
	text, err := write(nil, v)
	if check(t, err); string(text) != payload || own.Validate(text) != nil || own.Validate([]byte(`{"b":"DIM"}`)) == nil {
		t.Errorf("%s of %s", text, own.Text(false))
	}
}

func TestASchemaThatDoublesAtEachLevelIsRefused(t *testing.T) {
	definitions := `"d0":{"type":"string"}`
	for i := range 40 {
		definitions += fmt.Sprintf(`,"d%d":{"properties":{"a":{"$ref":"#/definitions/d%d"},"b":{"$ref":"#/definitions/d%[2]d"}}}`, i+1, i)
	}
	if _, err := newReader(jsonschema.Mapping{}, `{"$ref":"#/definitions/d40","definitions":{`+definitions+`}}`); err == nil || !strings.Contains(err.Error(), "parts in all") {
		t.Error(err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"properties":{"a":{"items":{"type":["null","integer","string"]}},"b":{"additionalProperties":{"$ref":"#"},"type":"object"}}}`, `{"a":[1,"x"],"b":{"k":{}}}`)
	f.Add(`{"type":"array","connect.type":"map","items":{"properties":{"key":{"type":"integer"},"value":{"anyOf":[{"enum":[1]},{}]}}}}`, `[{"key":1,"value":2}]`)
	f.Fuzz(func(t *testing.T, schema, payload string) {
		reader, err := newReader(jsonschema.Mapping{}, schema)
		if err != nil || reader.Schema == nil {
			return
		}
		if v, err := reader.Read([]byte(payload), nil); err == nil {
			if check(t, reader.Schema.Validate(v)); !json.Valid([]byte(payload)) {
				t.Errorf("read %v from what is not JSON", v)
			}
		}
	})
}

// The order of the members is the one in which Java's schema library, everit-json-schema 1.14.6, prints them.
func TestSchemaText(t *testing.T) {
	const enum = "io.confluent.connect.json.Enum."
	price := data.DecimalSpec(2)
	price.Parameters = append(price.Parameters, data.Parameter{Name: "connect.decimal.precision", Value: "9"}, data.Parameter{Name: "z", Value: "1"})
	s := data.MustSchema(data.Spec{Type: data.TypeStruct, Name: "T", Doc: "D", Fields: []data.Field{
		{Name: "id", Schema: data.MustSchema(data.Spec{Type: data.TypeFloat64, Optional: true, Default: data.Float64(1)})},
		{Name: "name", Schema: data.MustSchema(data.Spec{Type: data.TypeString, Parameters: []data.Parameter{{Name: enum + "z"}, {Name: enum + "a"}, {Name: enum + "m"}}})},
		{Name: "price", Schema: data.MustSchema(price)},
		{Name: "created", Schema: data.SchemaOf(data.TypeBoolean)},
		{Name: "tags", Schema: data.MustSchema(data.Spec{Type: data.TypeArray, Elem: data.SchemaOf(data.TypeString)})},
	}})
	const want = `{"type":"object","additionalProperties":false,"title":"T","description":"D","properties":{` +
		`"price":{"type":"string","title":"org.apache.kafka.connect.data.Decimal","connect.index":2,"connect.version":1,"connect.type":"bytes",` +
		`"connect.parameters":{"scale":"2","z":"1","connect.decimal.precision":"9"}},` +
		`"created":{"connect.index":3,"type":"boolean"},"name":{"enum":["a","z","m"],"connect.index":1},` +
		`"id":{"connect.index":0,"oneOf":[{"type":"null"},{"type":"number","default":1,"connect.type":"float64"}]},` +
		`"tags":{"type":"array","connect.index":4,"items":{"type":"string"}}}}`
	own, err := jsonschema.Mapping{Closed: true}.FromConnect(s)
	if check(t, err); own.Text(false) != want {
		t.Errorf("got\n%s", own.Text(false))
	}
}
