//go:build integration

package convert_test

import (
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

func envelope(schema, payload string) data.Value {
	return bytesOf(`{"schema":` + schema + `,"payload":` + payload + `}`)
}

func typed(name, payload string) data.Value { return envelope(`{"type":"`+name+`"}`, payload) }

func logical(typeName, name, payload string) data.Value {
	return envelope(`{"type":"`+typeName+`","name":"`+name+`","parameters":{"scale":"2"}}`, payload)
}

const rowSchema = `{"type":"struct","fields":[{"field":"a","type":"int32","default":7},{"field":"b","type":"string","optional":true,"default":"x"}]}`

// oddJSON is input that no converter of ours or Java's writes, and values that do not fit their schema.
func (g *generator) oddJSON() (qs []question) {
	const pairs = `{"type":"map","keys":{"type":"int32"},"values":{"type":"string"}}`
	texts := []data.Value{
		{}, bytesOf(""), bytesOf(" "), bytesOf("null"), bytesOf("{}"), bytesOf("[1]"), bytesOf("{"), bytesOf("abc"), bytesOf(`{"a":1,}`),
		bytesOf(`{"schema":null}`), bytesOf(`{"payload":1}`), bytesOf(`{"schema":null,"payload":1,"x":2}`), bytesOf("\"\xff\""),
		bytesOf("\ufeff" + `{"schema":null,"payload":1}`), bytesOf(` { "payload" : {"b":"y", "\u0061" : 1} , "schema" : ` + rowSchema + " }\n"),
		bytesOf(strings.Repeat("[", 1001) + strings.Repeat("]", 1001)),
		envelope("null", "null"), envelope("1", "1"), envelope("{}", "1"), typed("int", "1"), typed("array", "[]"), typed("struct", "{}"),
		typed("int32", "null"), typed("int32", "1.0"), typed("int64", "1e3"), typed("int8", "-128"), typed("int32", "01"),
		envelope("null", `[007,-00.0010,100,00,1e-007,"\"007", 01]`),
		typed("double", "1"), typed("float", "16777217"), typed("float", "1.00000017881393421514957253748434595763683319091796875001"),
		typed("double", "123456789012345678901234567890"), typed("double", "1e-999"), typed("bytes", `""`), typed("bytes", `"AQ"`), typed("bytes", `"*"`),
		envelope(rowSchema, `{}`), envelope(rowSchema, `{"a":null,"b":null}`), envelope(rowSchema, `{"c":[{}],"b":"1","a":2,"b":"3"}`), envelope(rowSchema, `[]`),
		envelope(`{"type":"struct","fields":[]}`, `{}`), envelope(`{"type":"struct","fields":[{"type":"int8"}]}`, `{}`),
		envelope(`{"type":"struct","fields":[{"field":"a","type":"int8"},{"field":"a","type":"int8"}]}`, `{"a":1}`),
		envelope(`{"type":"int8","optional":"true","version":"1","name":1,"parameters":[],"other":1}`, `1`),
		envelope(`{"type":"int8","parameters":{"a":1}}`, `1`), envelope(`{"type":"int8","parameters":{"a":"1","b":"2","a":"3"}}`, `1`),
		envelope(`{"type":"int8","optional":true,"default":null}`, `null`),
		envelope(pairs, `[[2,"a"],[1,"b"],[2,"c"]]`), envelope(pairs, `[[1]]`), envelope(pairs, `[[1,"a",2]]`), envelope(pairs, `{}`), envelope(pairs, `[1]`),
		envelope(`{"type":"map","keys":{"type":"string"},"values":{"type":"int8"}}`, `[["a",1]]`),
		logical("bytes", data.DecimalName, "1.5"), logical("bytes", data.DecimalName, "100"), logical("bytes", data.DecimalName, "1.234"),
		logical("bytes", data.DecimalName, `""`), logical("bytes", data.DecimalName, "true"), logical("int32", data.DateName, "2147483648"),
		logical("int32", data.DateName, `"2024-01-01"`), logical("int32", data.TimeName, "86400000"), logical("int32", data.TimeName, "86400001"),
		logical("int32", data.TimeName, "-1"), logical("int64", data.TimestampName, "1.5"),
	}
	withDefault := data.MustSchema(data.Spec{Type: data.TypeInt32, Default: data.Int32(7)})
	values := []answer{
		{schema: withDefault}, {schema: data.SchemaOf(data.TypeInt32)}, {schema: withDefault, value: data.Int64(1)}, {schema: withDefault, value: data.String("1")},
		{schema: data.MustSchema(data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: "é\"😀", Schema: withDefault}}}), value: data.Struct(make([]data.Value, 1))},
		{schema: data.MustSchema(data.Spec{Type: data.TypeStruct}), value: data.Struct(nil)},
		{schema: data.MustSchema(data.DateSpec()), value: data.Instant(1)}, {schema: data.MustSchema(data.TimeSpec()), value: data.Instant(-1)},
		{schema: data.MustSchema(data.DecimalSpec(1)), value: data.NewDecimal(125, 2).Value()},
		{value: data.Map([]data.Value{{}, data.Int8(1)})},
	}
	for _, replace := range []string{"true", "false"} {
		for _, text := range texts {
			qs = append(qs, question{"read", configOf(jsonClass, "value", replaceNull, replace), nil, text})
		}
		for _, v := range values {
			qs = append(qs, question{"write", configOf(jsonClass, "value", replaceNull, replace), v.schema, v.value})
		}
	}
	for _, text := range texts[:16] {
		qs = append(qs, question{"read", configOf(jsonClass, "key", "schemas.enable", "false"), nil, text},
			question{"read", configOf(jsonClass, "value", "schema.content", `{"type":"string","optional":true}`), nil, pick(g, data.Value{}, bytesOf("null"))})
	}
	return qs
}

// TestDocumentedDifferences holds both sides of the converters' rows in docs/compatibility.md.
func TestDocumentedDifferences(t *testing.T) {
	json, plain := configOf(jsonClass, "value"), configOf(jsonClass, "value", "schemas.enable", "false")
	key, header := configOf(jsonClass, "key", "schemas.enable", "false"), configOf(headerClass, "header")
	optionalName := data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Default: data.String("x")})
	row := data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: "a", Schema: optionalName}}}
	nullKeys := data.MustSchema(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeString).WithOptional(true), Elem: optionalName})
	const failure = "failure"
	cases := []struct {
		question
		java, ours string
	}{
		{question{"write", plain, optionalName, data.Value{}}, `"x"`, "null"},
		{question{"read", json, nil, envelope(rowSchema, `{"a":null,"b":null}`)}, `STRUCT struct[int32(7) "x"]`, "STRUCT struct[int32(7) null]"},
		{question{"read", json, nil, typed("int32", `"12"`)}, "INT32 int32(0)", failure},
		{question{"read", json, nil, typed("int32", "1.9")}, "INT32 int32(1)", failure},
		{question{"read", json, nil, typed("int8", "200")}, "INT8 int8(-56)", failure},
		{question{"read", json, nil, typed("boolean", "1")}, "BOOLEAN false", failure},
		{question{"read", json, nil, typed("string", "1")}, "STRING null", failure},
		{question{"read", json, nil, typed("float", "1e39")}, "FLOAT32 float32(+Inf)", failure},
		{question{"read", json, nil, envelope(`{"type":"array","items":{"type":"int8"}}`, "1")}, "ARRAY array[]", failure},
		{question{"read", json, nil, typed("double", `"NaN"`)}, "FLOAT64 float64(0)", "FLOAT64 float64(NaN)"},
		{question{"read", json, nil, typed("double", "-0.0")}, "FLOAT64 float64(0)", "FLOAT64 float64(-0)"},
		{question{"read", plain, nil, bytesOf("1 2")}, "int64(1)", failure},
		{question{"read", plain, nil, bytesOf("\x001")}, "int64(1)", failure},
		{question{"rewrite", plain, nil, bytesOf(`"\ud83d"`)}, `"\uD83D"`, failure},
		{question{"rewrite", plain, nil, bytesOf(`{"b": 1.50, "a": "\/"}`)}, `{"a":"/","b":1.5}`, `{"b":1.50,"a":"/"}`},
		{question{"rewrite", key, nil, bytesOf("[18446744073709551617,0.12345678901234567890]")}, "[1,0.12345678901234568]", "[18446744073709551617,0.12345678901234567890]"},
		{question{"write", plain, nil, data.Array([]data.Value{data.NewDecimal(150, 2).Value(), data.Instant(5)})}, failure, "[1.50,5]"},
		{question{"write", plain, data.MustSchema(data.DecimalSpec(2)), data.NewDecimal(1, 0).Value()}, failure, `"ZA=="`},
		{question{"write", plain, nullKeys, data.Map([]data.Value{{}, data.String("v")})}, `{"null":"v"}`, failure},
		{question{"read", json, nil, envelope(`{"type":"struct","fields":[],"default":{}}`, "{}")}, failure, "STRUCT struct[]"},
		{question{"rewrite", json, nil, envelope(`{"type":"int8","doc":""}`, "1")},
			`{"schema":{"type":"int8","optional":false,"doc":""},"payload":1}`, `{"schema":{"type":"int8","optional":false},"payload":1}`},
		{question{"write", configOf(stringClass, "value"), nil, bytesOf("abc")}, "[B@", "YWJj"},
		{question{"rewrite", configOf(stringClass, "value"), nil, bytesOf("\xff")}, "\ufffd", "\xff"},
		{question{"write", configOf(stringClass, "value", "converter.encoding", "ISO-8859-1"), nil, data.String("漢")}, "?", failure},
		{question{"read", configOf(stringClass, "value", "converter.encoding", "US-ASCII"), nil, bytesOf("\xff")}, "STRING \"\ufffd\"", failure},
		{question{"rewrite", header, nil, bytesOf("007")}, "7", "007"},
		{question{"rewrite", header, nil, bytesOf("1,2")}, "1", "1,2"},
		{question{"rewrite", header, nil, bytesOf("3.14159265358979")}, "3.1415927", "3.14159265358979"},
		{question{"read", header, nil, bytesOf("null")}, "null", `STRING "null"`},
		{question{"write", header, nil, data.Instant(-data.MillisPerDay)}, "00:00:00.000Z", "1969-12-31"},
		{question{"write", header, data.MustSchema(row), data.Struct(make([]data.Value, 1))}, `{"a":"x"}`, `{"a":null}`},
	}
	var questions []question
	for _, c := range cases {
		questions = append(questions, c.question)
	}
	for i, java := range askJava(t, questions) {
		c := cases[i]
		ours, _ := c.ask(t)
		if javaText, _, _ := strings.Cut(java.String(), "@"); javaText != strings.TrimSuffix(c.java, "@") || ours.String() != c.ours {
			t.Errorf("%s\nJava gives %s, expected %s\n  we give %s, expected %s", c.question, java, c.java, ours, c.ours)
		}
	}
}
