package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func part(name format.Name, columns ...sqltype.Field) format.Part {
	return format.Part{Spec: format.Spec{Name: name}, Topic: "topic-" + string(name), Columns: columns}
}

func column(name string, t *sqltype.Type) sqltype.Field { return sqltype.Field{Name: name, Type: t} }

func structOf(fields ...sqltype.Field) *sqltype.Type {
	return &sqltype.Type{Kind: sqltype.Struct, Fields: fields}
}

func decode(t *testing.T, p format.Part, r *format.Registry, b []byte) (row []data.Value, err error) {
	d, err := format.NewDecoder(p, r)
	must(t, err)
	for range 2 { // the second time it has learnt the order of the fields
		_, err = d.Open(t.Context(), &data.Origin{Topic: p.Topic}, b, nil)
		row = make([]data.Value, len(p.Columns))
		for i := 0; i < len(row) && err == nil; i++ {
			row[i], err = d.Column(i, nil)
		}
	}
	return row, err
}

func encode(t *testing.T, p format.Part, r *format.Registry, row []data.Value) []byte {
	t.Helper()
	e, err := format.NewEncoder(t.Context(), p, r)
	must(t, err)
	b, err := e([]byte{}, row)
	must(t, err)
	return b
}

// show reads text in a format, and gives the row as JSON, or the error.
func show(t *testing.T, p format.Part, r *format.Registry, text string) string {
	row, err := decode(t, p, r, []byte(text))
	if err != nil {
		return err.Error()
	}
	return string(encode(t, part(format.JSON, p.Columns...), nil, row))
}

func TestJSONValues(t *testing.T) {
	money := sqltype.DecimalOf(4, 2)
	for _, c := range []struct {
		t          *sqltype.Type
		text, want string
	}{
		{sqltype.IntType, `"12"`, `12}`}, {sqltype.IntType, `-1.9`, `-1}`}, {sqltype.IntType, `2147483648`, "does not fit INTEGER"},
		{sqltype.BigIntType, `1e3`, `1000}`}, {sqltype.BigIntType, `9223372036854775808`, "does not fit"}, {sqltype.BigIntType, `1e-99999`, `0}`},
		{sqltype.DoubleType, `1`, `1.0}`}, {sqltype.DoubleType, `"NaN"`, `"NaN"}`}, {sqltype.BooleanType, `"true"`, "does not fit BOOLEAN"},
		{money, `99.9`, `99.90}`}, {money, `"-0.05"`, `-0.05}`}, {money, `100`, "does not fit"}, {money, `1.001`, "does not fit"},
		{sqltype.DecimalOf(2, 2), `0.99`, `0.99}`}, {sqltype.DecimalOf(2, 2), `1`, "does not fit"}, {sqltype.DecimalOf(2, 0), `-100`, "does not fit"},
		{sqltype.StringType, `{"b": [1, 2.50]}`, `"{\"b\":[1,2.50]}"}`}, {sqltype.StringType, `["a",[1,null],{"b":1}]`, `"[a, [1, null], {\"b\":1}]"}`},
		{sqltype.TimeType, `86400000`, "does not fit TIME"}, {sqltype.DateType, `-3`, `-3}`}, {sqltype.TimestampType, `"2020-01-01"`, "does not fit"},
		{sqltype.BytesType, `"AQI="`, `"AQI="}`}, {sqltype.BytesType, `"?"`, "not base64"},
		{structOf(column("X", sqltype.IntType), column("y", sqltype.IntType)), `{ "X":1 , "x":2, "Y":3 }`, `{"X":1,"y":null}}`},
		{sqltype.ArrayOf(structOf(column("X", sqltype.IntType))), `[{"x":1},null,{"z":0,"x":"2"},{}]`, `[{"X":1},null,{"X":2},{"X":null}]}`},
		{sqltype.MapOf(sqltype.StringType, sqltype.IntType), `{"b":1,"a":2,"b":3}`, `{"a":2,"b":3}}`},
		{sqltype.ArrayOf(sqltype.IntType), `{}`, "does not fit"}, {sqltype.IntType, `1}{`, "not valid JSON"},
	} {
		if got := show(t, part(format.JSON, column("V", c.t)), nil, `{"other":[1],"v":`+c.text+`}`); !strings.Contains(got, c.want) {
			t.Errorf("%s as %s: got %s, want %s", c.text, c.t, got, c.want)
		}
	}
}

func TestDelimited(t *testing.T) {
	p := part(format.Delimited, column("A", sqltype.StringType), column("B", sqltype.BooleanType))
	for text, want := range map[string]string{
		"\ufeffa,TRUE\r\n": `{"A":"a","B":true}`, `"x,""y""` + "\r\n" + `",`: `{"A":"x,\"y\"\r\n","B":null}`,
		"a;true": "has 1 fields", "a,yes": "other than true or false", `"a,true`: "not closed", `"a"b,true`: "follows a closing quote", "a,true\nb": "several lines",
	} {
		if got := show(t, p, nil, text); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for value, want := range map[string]string{"": `"",`, "a b": "a b,", " a": `" a",`, "#a": `"#a",`, `a"`: `"a""",`} {
		if got := string(encode(t, p, nil, []data.Value{data.String(value), {}})); got != want {
			t.Errorf("%q is written as %s, want %s", value, got, want)
		}
	}
}

func startRegistry(t *testing.T) *format.Registry {
	return format.RegistryAt(registrytest.Start(t, document.Format{}, protoschema.Format{}))
}

func TestEveryTypeSurvivesEveryFormat(t *testing.T) {
	r := startRegistry(t)
	flat := []sqltype.Field{
		column("B", sqltype.BooleanType), column("I", sqltype.IntType), column("L", sqltype.BigIntType), column("D", sqltype.DoubleType),
		column("M", sqltype.DecimalOf(30, 2)), column("S", sqltype.StringType), column("Y", sqltype.BytesType),
		column("T", sqltype.TimeType), column("DAY", sqltype.DateType), column("AT", sqltype.TimestampType),
	}
	all := append(slices.Clone(flat), column("LIST", sqltype.ArrayOf(structOf(column("X", sqltype.IntType)))), column("PAIRS", sqltype.MapOf(sqltype.StringType, sqltype.DoubleType)))
	const start = `{"B":true,"I":-2147483648,"L":9223372036854775807,"D":1.0E-7,"M":-1234567890123456789012345678.90,"S":"é,\"","Y":"AP8=","T":86399999,"DAY":-1,"AT":-1`
	for _, name := range []format.Name{format.Avro, format.JSONSchema, format.Protobuf, format.ProtobufNoSR, format.Delimited} {
		p, text := part(name, all...), start+`,"LIST":[{"X":1}],"PAIRS":{"a":0.5}}`
		if name == format.Delimited {
			p, text = part(name, flat...), start+"}"
		}
		row, err := decode(t, part(format.JSON, p.Columns...), nil, []byte(text))
		must(t, err)
		if got := show(t, p, r, string(encode(t, p, r, row))); got != text {
			t.Errorf("%s gives\n%s, want\n%s", name, got, text)
		}
		if name.UsesRegistry() {
			inferred, err := r.Infer(t.Context(), part(name))
			if err != nil || !structOf(inferred.Columns...).Equal(structOf(all...)) {
				t.Errorf("%s: inferred %v, %v", name, structOf(inferred.Columns...), err)
			}
		}
	}
}

func TestWritingInARegisteredSchema(t *testing.T) {
	r := startRegistry(t)
	theirs := part(format.Avro, column("name", sqltype.StringType), column("id", sqltype.IntType))
	must(t, r.Register(t.Context(), theirs, false))
	inferred, err := r.Infer(t.Context(), theirs)
	must(t, err)
	ours := part(format.Avro, column("ID", sqltype.IntType))
	ours.SchemaID = inferred.SchemaID
	if got := show(t, theirs, r, string(encode(t, ours, r, []data.Value{data.Int32(7)}))); got != `{"name":null,"id":7}` {
		t.Errorf("others read %s", got)
	}
	ours.Columns[0].Type = sqltype.StringType
	if err := r.Register(t.Context(), ours, false); reason.Of(err) != reason.SchemaMismatch {
		t.Errorf("another type gives %v", err)
	}
	if _, err := r.Infer(t.Context(), part(format.Protobuf)); reason.Of(err) != reason.NoSchema {
		t.Errorf("a missing subject gives %v", err)
	}
}

func TestWarnings(t *testing.T) {
	p := part(format.JSON, column("ID", sqltype.IntType), column("status", sqltype.StringType), column("LINES", sqltype.ArrayOf(structOf(column("PRISE", sqltype.IntType)))))
	got := format.Warnings(t.Context(), p, nil, []data.Origin{{Value: []byte(`{"id":1,"Status":"New","lines":[{"price":2}]}`)}, {}})
	if len(got) != 2 || !strings.Contains(got[0], "the field is `Status`") || !strings.Contains(got[1], "`LINES`->`PRISE`") || !strings.Contains(got[1], "nearest is `price`") {
		t.Errorf("the warnings are %q", got)
	}
	if got := format.Warnings(t.Context(), p, nil, []data.Origin{{Value: []byte("1,New")}}); len(got) != 1 || !strings.Contains(got[0], "No sampled value") {
		t.Errorf("another format gives %q", got)
	}
}
