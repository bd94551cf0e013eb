package avro_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

var noVersion data.Optional[int32]

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) *avroschema.Schema { return must(avroschema.Parse(text)) }

func recordOf(fields ...string) string {
	return `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
}

// structOf takes names and schemas in turn.
func structOf(name string, fields ...any) *data.Schema {
	spec := data.Spec{Type: data.TypeStruct, Name: name}
	for i := 0; i < len(fields); i += 2 {
		spec.Fields = append(spec.Fields, data.Field{Name: fields[i].(string), Schema: fields[i+1].(*data.Schema)})
	}
	return data.MustSchema(spec)
}

func mapOf(key, elem data.Type) *data.Schema {
	return data.MustSchema(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(key), Elem: data.SchemaOf(elem)})
}

func row(fields ...data.Value) data.Value { return data.Struct(fields) }

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

// The texts follow from reading Confluent's converter, which cannot be run here.
func TestSchemaText(t *testing.T) {
	int32s, texts := data.SchemaOf(data.TypeInt32), data.SchemaOf(data.TypeString)
	value := structOf("db.t.Value", "id", int32s).WithOptional(true)
	for name, c := range map[string]struct {
		mapping avro.Mapping
		schema  *data.Schema
		want    string
	}{
		"int8":             {schema: data.SchemaOf(data.TypeInt8), want: `{"type":"int","connect.type":"int8"}`},
		"without metadata": {avro.Mapping{NoMetadata: true}, data.MustSchema(data.DateSpec()), `{"type":"int","logicalType":"date"}`},
		"decimal": {schema: data.MustSchema(data.DecimalSpec(2)), want: `{"type":"bytes","scale":2,"precision":64,"connect.version":1,` +
			`"connect.parameters":{"scale":"2"},"connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"}`},
		"optional timestamp": {schema: data.MustSchema(data.TimestampSpec()).WithOptional(true),
			want: `["null",{"type":"long","connect.version":1,"connect.name":"org.apache.kafka.connect.data.Timestamp","logicalType":"timestamp-millis"}]`},
		"defaults": {
			schema: structOf("R", "f", data.MustSchema(data.Spec{Type: data.TypeFloat32, Optional: true, Default: data.Float32(0.1), Doc: "d"})),
			want: `{"type":"record","name":"R","fields":[{"name":"f","type":[{"type":"float","connect.doc":"d","connect.default":0.1},"null"],` +
				`"default":0.10000000149011612}],"connect.name":"R"}`},
		"an envelope": {schema: structOf("db.t.Envelope", "before", value, "after", value),
			want: `{"type":"record","name":"Envelope","namespace":"db.t","fields":[{"name":"before","type":["null",{"type":"record","name":"Value",` +
				`"fields":[{"name":"id","type":"int"}],"connect.name":"db.t.Value"}],"default":null},{"name":"after","type":["null","Value"],"default":null}],` +
				`"connect.name":"db.t.Envelope"}`},
		"unnamed structs": {schema: structOf("", "a", structOf(""), "b", structOf("")),
			want: `{"type":"record","name":"ConnectDefault","namespace":"io.confluent.connect.avro","fields":[` +
				`{"name":"a","type":{"type":"record","name":"ConnectDefault2","fields":[]}},{"name":"b","type":"ConnectDefault2"}]}`},
		"a map with other keys": {schema: mapOf(data.TypeInt32, data.TypeString),
			want: `{"type":"array","items":{"type":"record","name":"MapEntry","namespace":"io.confluent.connect.avro",` +
				`"fields":[{"name":"key","type":"int"},{"name":"value","type":"string"}]}}`},
		"scrubbed names": {avro.Mapping{Scrub: true}, structOf("my-db.1t", "a b*~é$", texts),
			`{"type":"record","name":"x1t","namespace":"my_db","fields":[{"name":"a_b__7E_C3_A9_24","type":"string"}],"connect.name":"my-db.1t"}`},
	} {
		if got := must(c.mapping.FromConnect(c.schema)).Text(false); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
	_, err := avro.Mapping{}.FromConnect(structOf("R", "$oid", texts))
	wantError(t, err, "scrub.invalid.names")
	_, err = avro.Mapping{Scrub: true}.FromConnect(structOf("R", "a-b", texts, "a.b", texts))
	wantError(t, err, "rename one")
}

func describe(s *data.Schema) string {
	text := s.String()
	if s.Optional() {
		text += "?"
	}
	if !s.Default().IsNull() {
		text += "=" + s.Default().String()
	}
	if len(s.Parameters()) > 0 {
		text += fmt.Sprint(s.Parameters())
	}
	for _, f := range s.Fields() {
		text += " (" + f.Name + " " + describe(f.Schema) + ")"
	}
	return strings.NewReplacer("io.confluent.connect.avro.", "~", "org.apache.kafka.connect.data.", "@").Replace(text)
}

func TestConnectSchemasOfOtherProducers(t *testing.T) {
	const enum = `{"type":"enum","name":"n.E","doc":"d","symbols":["B","A"],"default":"A"}`
	for _, c := range []struct {
		mapping    avro.Mapping
		text, want string
	}{
		{text: `{"type":"long","logicalType":"timestamp-micros"}`, want: "INT64"},
		{text: `{"type":"string","logicalType":"uuid","avro.java.string":"String"}`, want: "STRING[{avro.java.string String}]"},
		{text: `{"type":"int","connect.name":"org.apache.kafka.connect.data.Date"}`, want: "@Date:INT32"},
		{text: `{"type":"fixed","name":"F","size":4,"logicalType":"decimal","precision":9}`, want: "@Decimal:BYTES[{scale 0} {connect.decimal.precision 9} {connect.fixed.size 4}]"},
		{text: enum, want: "n.E:STRING[{~enum.doc.E d} {~enum.default.E A} {~Enum n.E} {~Enum.B B} {~Enum.A A}]"},
		{avro.Mapping{Generalized: true, NoMetadata: true}, enum, "n.E:STRING[{@Enum n.E} {@Enum.B 0} {@Enum.A 1}]"},
		{text: `["int"]`, want: "INT32"},
		{avro.Mapping{KeepSingletonUnions: true}, `["int"]`, "~Union:STRUCT (int INT32?)"},
		{text: `["null","int",{"type":"record","name":"n.R","fields":[]}]`, want: "~Union:STRUCT? (int INT32?) (R n.R:STRUCT?)"},
		{avro.Mapping{Enhanced: true}, `["int",{"type":"record","name":"n.R","fields":[]}]`, "~Union:STRUCT (int INT32?) (n.R n.R:STRUCT?)"},
		{avro.Mapping{Generalized: true}, `["null","int","long"]`,
			"connect_union_0:STRUCT?[{@Union connect_union_0}] (connect_union_field_1 INT32?) (connect_union_field_2 INT64?)"},
		{text: recordOf(`{"name":"a","type":"int","default":5,"doc":"d"}`), want: "R:STRUCT[{~field.doc.a d}] (a INT32=int32(5)[{~field.default true}])"},
		{avro.Mapping{DiscardTypeDoc: true}, recordOf(`{"name":"a","type":"int","default":5,"doc":"d"}`), "R:STRUCT (a INT32=int32(5))"},
		{avro.Mapping{NoMetadata: true}, recordOf(`{"name":"a","type":"int","default":"invalid"}`), "R:STRUCT (a INT32)"},
	} {
		if got := describe(must(c.mapping.ToConnect(parse(c.text), noVersion))); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestEnumsUnionsAndFixedsAreWrittenBack(t *testing.T) {
	text := recordOf(
		`{"name":"u","type":["null","string",{"type":"enum","name":"E","symbols":["B","A"]},`+
			`{"type":"record","name":"P","fields":[]},{"type":"record","name":"Q","fields":[]}]}`,
		`{"name":"f","type":{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":1}}`)
	for _, m := range []avro.Mapping{{Enhanced: true}, {Generalized: true}, {Enhanced: true, NoMetadata: true}} {
		reader := must(m.NewReader(parse(text), parse(text), noVersion))
		write := must(m.NewWriter(reader.Schema, must(m.FromConnect(reader.Schema))))
		for _, encoded := range []string{"\x00\xff\xfe", "\x02\x02A\x00\x01", "\x04\x02\x01\x00", "\x06\x00\x00", "\x08\x00\x00"} {
			if again := must(write(nil, must(reader.Read([]byte(encoded), new(data.Slab))))); string(again) != encoded {
				t.Errorf("%+v: %x came back as %x", m, encoded, again)
			}
		}
	}
}

func TestSchemasThatConnectCannotHold(t *testing.T) {
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := 1; i <= 60; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i, doubling, i-1)
	}
	for text, want := range map[string]string{
		`"null"`: "outside a union",
		doubling: "written out in full",
		`[{"type":"fixed","name":"a.F","size":1},{"type":"fixed","name":"b.F","size":1}]`: "enhanced.avro.schema.support",
	} {
		_, err := avro.Mapping{}.ToConnect(parse(text), noVersion)
		wantError(t, err, want)
	}
}
