package jsonconv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configure(options ...string) (c plugin.Converter, faults, notices plugin.Faults) {
	config := map[string]string{}
	for option := range slices.Chunk(options, 2) {
		config["value.converter."+option[0]] = option[1]
	}
	o := plugin.NewOptions(config)
	c = Type().New(o.Sub("value.converter."), plugin.ValuePart)
	faults, notices = o.Finish()
	return c, faults, notices
}

func configured(t testing.TB, options ...string) plugin.Converter {
	t.Helper()
	c, faults, notices := configure(options...)
	if len(faults)+len(notices) > 0 {
		t.Fatal(faults, notices)
	}
	return c
}

func encoded(t testing.TB, c plugin.Converter, s *data.Schema, v data.Value) []byte {
	t.Helper()
	encode, err := c.Encoder(t.Context(), "", s)
	must(t, err)
	b, err := encode([]byte{}, v)
	must(t, err)
	return b
}

func TestOptionFaults(t *testing.T) {
	for key, value := range map[string]string{
		"schema.content": `{"type":"text"}`, "decimal.format": "plain", "replace.null.with.default": "yes", "schemas.cache.size": "many",
	} {
		if _, faults, _ := configure(key, value); len(faults) != 1 || faults[0].Key != "value.converter."+key {
			t.Errorf("%s=%s gives the faults %v", key, value, faults)
		}
	}
	if _, _, notices := configure("schemas.enable", "false", "schema.content", `{"type":"string"}`); len(notices) != 1 {
		t.Errorf("an idle schema.content gives the notices %v", notices)
	}
}

func TestDefaults(t *testing.T) {
	const schema = `{"type":"struct","fields":[{"field":"a","type":"int64","optional":true,"default":1},{"field":"b","type":"int64","default":2}]}`
	for _, c := range []struct{ option, payload, want string }{
		{"", `{"a":null,"b":null}`, "struct[null int64(2)]"},
		{"", `{}`, "struct[int64(1) int64(2)]"},
		{"true", `{"a":null,"b":null}`, "struct[int64(1) int64(2)]"},
		{"false", `{"b":3}`, "struct[null int64(3)]"},
	} {
		converter := configured(t, "schema.content", schema, "replace.null.with.default", c.option)
		_, v, err := converter.Decode(t.Context(), nil, []byte(c.payload), nil)
		if err != nil || v.String() != c.want {
			t.Errorf("%+v: got %v, %v", c, v, err)
		}
	}
	codec, err := compileText(schema, Options{})
	must(t, err)
	if text, err := codec.Append(nil, data.Struct(make([]data.Value, 2))); string(text) != `{"a":null,"b":2}` {
		t.Errorf("nulls are written as %s, %v", text, err)
	}
}

func TestBadRecordsNameTheCauseAndNoContents(t *testing.T) {
	field := func(schema, value string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"f",` + schema + `}]},"payload":{"f":` + value + `}}`
	}
	const decimal, wayOut = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`, "set value.converter.schemas.enable=false"
	for text, want := range map[string]string{
		`{"id":"secret"}`:                                                  wayOut,
		`"secret"`:                                                         wayOut,
		`{"schema":"secret","payload":1}`:                                  wayOut,
		`{"schema":null,"payload":1,"secret":1}`:                           wayOut,
		`{"id":secret}`:                                                    "not valid JSON at byte 6 of 13",
		`{"schema":null,"payload":1}secret`:                                "not valid JSON at byte 27",
		field(`"type":"int32"`, `"secret"`):                                `field "f": string where INT32 is expected`,
		field(`"type":"int32"`, `null`):                                    `field "f": null where a required INT32`,
		field(`"type":"int16"`, `77777`):                                   `field "f": a number that INT16 cannot hold`,
		field(`"type":"int64"`, `7e999999`):                                "a number that INT64 cannot hold",
		field(`"type":"int64"`, `7e-999999`):                               "a number that INT64 cannot hold",
		field(`"type":"int64"`, `9223372036854775808`):                     "a number that INT64 cannot hold",
		field(`"type":"double"`, `7e999`):                                  "a number that FLOAT64 cannot hold",
		field(`"type":"bytes"`, `"secret!"`):                               "not base64",
		field(`"type":"string"`, `"secret\udc00"`):                         "not valid JSON",
		field(`"type":"string"`, "\"secret\xff\""):                         "not valid JSON",
		field(decimal, `7e999999999`):                                      "more than 150000 digits",
		field(decimal, `"`+strings.Repeat("AAAA", 30_000)+`"`):             "1 to 75000 are allowed",
		field(`"type":"int8","default":"secret"`, `1`):                     "default: string where INT8",
		`{"schema":` + strings.Repeat(`{"type":"array","items":`, 100_000): "nested more than 1000 deep",
		`{"schema":null,"payload":` + strings.Repeat("[", 1_000_000):       "nested more than 1000 deep",
	} {
		_, _, err := configured(t).Decode(t.Context(), nil, []byte(text), new(data.Slab))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "secret") || strings.Contains(message, "777") {
			t.Errorf("%.120s\n got %.200s\nwant %s", text, message, want)
		}
	}
}

func TestSmallRecordCannotFillTheMemory(t *testing.T) {
	spec := data.Spec{Type: data.TypeStruct}
	for i := range 5000 {
		spec.Fields = append(spec.Fields, data.Field{Name: fmt.Sprint(i), Schema: data.SchemaOf(data.TypeInt8).WithOptional(true)})
	}
	codec := Compile(data.MustSchema(data.Spec{Type: data.TypeArray, Elem: data.MustSchema(spec)}), Options{})
	if _, err := codec.Decode([]byte("["+strings.Repeat("{},", 5000)+"{}]"), nil); !strings.Contains(fmt.Sprint(err), "leave out more than") {
		t.Errorf("got %v", err)
	}
}

func TestSchemaCacheIsBoundedAndOwnsItsText(t *testing.T) {
	c := configured(t, "schemas.cache.size", "8")
	var buffer []byte // reused, as no caller may, to show that no schema shares it
	var schemas []*data.Schema
	for i := range 300 {
		n := i % (1 + i/10) // ever more schemas take turns
		buffer = fmt.Appendf(buffer[:0], `{"schema":{"type":"int32","name":"n%d"},"payload":%d}`, n, i)
		s, v, err := c.Decode(t.Context(), nil, buffer, nil)
		must(t, err)
		if schemas = append(schemas, s); v.Int() != int64(i) {
			t.Fatalf("record %d reads as %v", i, v)
		}
	}
	for i, s := range schemas {
		if want := fmt.Sprint("n", i%(1+i/10)); s.Name() != want {
			t.Fatalf("record %d has the schema %s, want %s", i, s, want)
		}
	}
	if n := len(c.(*converter).envelopes.known); n > 8 {
		t.Errorf("%d schemas are kept", n)
	}
}

func TestRowsNeedNoAllocationOfTheirOwn(t *testing.T) {
	c, slab := configured(t), new(data.Slab)
	s, v := order()
	encode, err := c.Encoder(t.Context(), "", s)
	must(t, err)
	text := encoded(t, c, s, v)
	if n := testing.AllocsPerRun(1000, func() {
		text, _ = encode(text[:0], v)
		_, _, err = c.Decode(t.Context(), nil, text, slab)
	}); n > 0 || err != nil {
		t.Errorf("%v allocations a record, error %v", n, err)
	}
}
