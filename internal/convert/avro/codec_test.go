package avro_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	library "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// sorted puts the entries of each map in one order.
func sorted(v data.Value) data.Value {
	items := slices.Clone(v.Items())
	for i := range items {
		items[i] = sorted(items[i])
	}
	switch v.Kind() {
	case data.KindMap:
		return data.Map(slices.Concat(slices.SortedFunc(slices.Chunk(items, 2), func(a, b []data.Value) int {
			return strings.Compare(a[0].String(), b[0].String())
		})...))
	case data.KindArray:
		return data.Array(items)
	case data.KindStruct:
		return data.Struct(items)
	default:
		return v
	}
}

func TestValuesCrossWithAnotherLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m avro.Mapping
		s := datatest.Struct(3).Draw(t, "schema").WithOptional(false)
		v := datatest.Value(s).Draw(t, "value")
		own := must(m.FromConnect(s))
		text := own.Text(false)
		encoded := must(must(m.NewWriter(s, own))(nil, v))

		theirs := must(library.Parse(text))
		var native any
		if rest := must(theirs.Decode(encoded, &native, library.TaggedUnions())); len(rest) > 0 {
			t.Fatalf("the library leaves %d bytes", len(rest))
		}
		reader := must(m.NewReader(parse(text), parse(text), noVersion))
		for _, b := range [][]byte{encoded, must(theirs.Encode(native, library.TaggedUnions()))} {
			got := must(reader.Read(b, new(data.Slab)))
			if !sorted(got).Equal(sorted(v)) || reader.Schema.Validate(got) != nil {
				t.Fatalf("got %v, want %v in %s", got, v, text)
			}
		}
	})
}

func TestSchemasSurviveARoundTrip(t *testing.T) {
	var m avro.Mapping
	for seed := range 300 {
		s := datatest.Schema(1).Example(seed)
		text := must(m.FromConnect(s)).Text(false)
		if got := must(m.ToConnect(parse(text), noVersion)); got != s {
			t.Fatalf("got %s, want %s from %s", describe(got), describe(s), text)
		}
	}
}

func TestTwoShapesOfOneName(t *testing.T) {
	var m avro.Mapping
	inner := structOf("R", "x", data.SchemaOf(data.TypeString))
	s := structOf("R", "a", mapOf(data.TypeInt32, data.TypeString), "b", mapOf(data.TypeInt64, data.TypeBoolean), "c", inner)
	text := must(m.FromConnect(s)).Text(false)
	if got := must(m.ToConnect(parse(text), noVersion)); got != s || parse(text).FullName != "R" {
		t.Errorf("got %s from %s", describe(got), text)
	}
}

func TestSchemalessValues(t *testing.T) {
	var m avro.Mapping
	anything := must(m.FromConnect(nil))
	write, reader := must(m.NewWriter(nil, anything)), must(m.NewReader(anything, anything, noVersion))
	encoded := must(write(nil, must(data.ParseJSON([]byte(`{"b":[1,2.5,null,true,"x"],"a":{}}`)))))
	const want = `map["b" array[int64(1) float64(2.5) null true "x"] "a" map[]]`
	if got := must(reader.Read(encoded, new(data.Slab))); got.String() != want || reader.Schema != nil {
		t.Errorf("got %v", got)
	}
	_, err := write(nil, must(data.ParseJSON([]byte(`18446744073709551617`))))
	wantError(t, err, "neither a long nor a double")
	_, err = reader.Read(bytes.Repeat([]byte{0, 0, 0, 0, 0, 0, 0, 2, 2}, 5000), new(data.Slab))
	wantError(t, err, "nested deeper")
}

func TestNullsAndDefaults(t *testing.T) {
	optional := data.MustSchema(data.Spec{Type: data.TypeInt32, Optional: true, Default: data.Int32(3)})
	s := structOf("R", "a", optional, "b", optional.WithOptional(false))
	for m, want := range map[avro.Mapping]string{{}: "\x02\x06", {DefaultForNull: true}: "\x00\x06\x06"} {
		if got := must(must(m.NewWriter(s, must(m.FromConnect(s))))(nil, row(data.Value{}, data.Value{}))); string(got) != want {
			t.Errorf("%+v wrote %x, want %x", m, got, want)
		}
	}
}

func TestWritingInAnotherSchema(t *testing.T) {
	int32s, int64s, texts := data.SchemaOf(data.TypeInt32), data.SchemaOf(data.TypeInt64), data.SchemaOf(data.TypeString)
	stamps, decimals := data.MustSchema(data.TimestampSpec()), data.MustSchema(data.DecimalSpec(2))
	debezium := data.MustSchema(data.Spec{Type: data.TypeInt64, Name: "io.debezium.time.MicroTimestamp"})
	pair := structOf("R", "a", int32s, "b", texts.WithOptional(true))
	const micros, millis = `{"type":"long","logicalType":"timestamp-micros"}`, `{"type":"long","logicalType":"timestamp-millis"}`
	const tenths = `{"type":"fixed","name":"D","size":2,"logicalType":"decimal","precision":3,"scale":1}`
	const enum = `{"type":"enum","name":"E","symbols":["A","B"]}`
	for _, c := range []struct {
		schema               *data.Schema
		value                data.Value
		target, want, refuse string
	}{
		{pair, row(data.Int32(1), data.String("x")), recordOf(`{"name":"b","type":"string"}`, `{"name":"new","type":"int","default":2}`,
			`{"name":"c","aliases":["a"],"type":["null","long"]}`), "\x02x\x04\x02\x02", ""},
		{pair, row(data.Int32(1), data.Value{}), recordOf(`{"name":"a","type":"int"}`), "\x02", ""},
		{pair, row(data.Int32(1), data.String("x")), recordOf(`{"name":"a","type":"int"}`), "", `field "b": record R has no such field`},
		{pair, row(data.Int32(1), data.Value{}), recordOf(`{"name":"a","type":"int"}`, `{"name":"b","type":"string","default":""}`), "", "null cannot be written"},
		{pair, row(data.Int32(1), data.Value{}), recordOf(`{"name":"z","type":"int"}`), "", "no valid default"},
		{pair, row(data.Int32(1), data.Value{}), recordOf(`{"name":"a","type":"string"}`), "", `field "a": INT32 cannot be written as string`},
		{pair, row(data.String("x"), data.Value{}), recordOf(`{"name":"a","type":"int"}`), "", "string where int32"},
		{int64s, data.Int64(1), `["double","long"]`, "\x02\x02", ""},
		{int64s, data.Int64(1 << 31), `"int"`, "", "out of range"},
		{int64s, data.Int64(1<<53 + 1), `"double"`, "", "rounded"},
		{data.SchemaOf(data.TypeFloat64), data.Float64(0.1), `"float"`, "", "rounded"},
		{stamps, data.Instant(1), micros, "\xd0\x0f", ""},
		{stamps, data.Instant(math.MaxInt64), micros, "", "without loss"},
		{stamps, data.Instant(1), `{"type":"int","logicalType":"time-millis"}`, "", "cannot be written"},
		{debezium, data.Int64(2000), millis, "\x04", ""},
		{debezium, data.Int64(2001), millis, "", "without loss"},
		{decimals, data.NewDecimal(-10, 2).Value(), tenths, "\xff\xff", ""},
		{decimals, data.NewDecimal(11, 2).Value(), tenths, "", "after the point"},
		{decimals, data.NewDecimal(10000, 2).Value(), tenths, "", "more digits than"},
		{decimals, data.NewDecimal(1, 2).Value(), `"bytes"`, "", "cannot be written"},
		{texts, data.String("B"), enum, "\x02", ""},
		{texts, data.String("C"), enum, "", "no symbol"},
		{texts, data.String("\xff"), `"string"`, "", "UTF-8"},
		{texts, data.String("bare"), `"bytes"`, "bare", ""},
		{nil, data.String("x"), `"string"`, "", "without a schema"},
	} {
		var got []byte
		write, err := avro.Mapping{}.NewWriter(c.schema, parse(c.target))
		if err == nil {
			got, err = write(nil, c.value)
		}
		if c.refuse != "" {
			wantError(t, err, c.refuse)
		} else if err != nil || string(got) != c.want {
			t.Errorf("%v as %s: got %x, %v, want %x", c.value, c.target, got, err, c.want)
		}
	}
}

func TestReading(t *testing.T) {
	long := func(n int64) string { return string(binary.AppendVarint(nil, n)) }
	const ints, empties = `{"type":"array","items":"int"}`, `{"type":"array","items":{"type":"record","name":"E","fields":[]}}`
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":9,"scale":`
	list := recordOf(`{"name":"next","type":["null","R"]}`, `{"name":"a","type":"int"}`)
	for _, c := range []struct{ writer, reader, input, want, refuse string }{
		{writer: ints, input: long(-2) + long(2) + "\x02\x04" + long(1) + "\x06\x00", want: "array[int32(1) int32(2) int32(3)]"},
		{writer: list, reader: recordOf(`{"name":"z","type":"string","default":"d"}`, `{"name":"a","type":"double"}`), input: "\x02\x00\x02\x04", want: `struct["d" float64(2)]`},
		{writer: decimal + "1}", reader: decimal + "2}", input: "\x0f", want: "decimal(1.50)"},
		{writer: decimal + "1}", reader: decimal + "0}", input: "\x0f", refuse: "after the point"},
		{writer: `{"type":"long","logicalType":"timestamp-micros"}`, reader: `{"type":"long","logicalType":"timestamp-millis"}`, input: long(5000), want: "1970-01-01T00:00:00.005Z"},
		{writer: `["null","int"]`, reader: `"long"`, input: "\x00", refuse: "null cannot be read as long"},

		{writer: `"string"`, input: long(math.MaxInt64), refuse: "end within"},
		{writer: `"string"`, input: long(-1), refuse: "end within"},
		{writer: `"string"`, input: "\x02\xff", refuse: "UTF-8"},
		{writer: `"long"`, input: strings.Repeat("\xff", 11), refuse: "not valid"},
		{writer: `"int"`, input: long(1 << 31), refuse: "out of range"},
		{writer: `"int"`, input: "\x02\x02", refuse: "1 bytes follow"},
		{writer: `"boolean"`, input: "\x02", refuse: "neither 0 nor 1"},
		{writer: `{"type":"int","connect.type":"int8"}`, input: long(128), refuse: "out of range"},
		{writer: `["null","int"]`, input: "\x04", refuse: "out of range"},
		{writer: ints, input: long(math.MinInt64) + "\x00", refuse: "end within"},
		{writer: empties, input: long(1 << 40), refuse: "end within"},
		{writer: empties, input: strings.Repeat(long(4000), 10_000), refuse: "stand for more than"},
		{writer: recordOf(`{"name":"a","type":` + empties + `}`), reader: recordOf(), input: strings.Repeat(long(4000), 10_000), refuse: "stand for more than"},
		{writer: list, input: strings.Repeat("\x02", 100_000), refuse: "nested deeper"},
		{writer: list, input: "\x02\x02\x00", refuse: "end within"},
		{writer: list, reader: recordOf(), input: strings.Repeat("\x02", 100_000), refuse: "nested deeper"},
	} {
		if c.reader == "" {
			c.reader = c.writer
		}
		got, err := must(avro.Mapping{}.NewReader(parse(c.writer), parse(c.reader), noVersion)).Read([]byte(c.input), new(data.Slab))
		if c.refuse != "" {
			wantError(t, err, c.refuse)
		} else if err != nil || got.String() != c.want {
			t.Errorf("%s as %s: got %v, %v, want %s", c.writer, c.reader, got, err, c.want)
		}
	}
}

// FuzzRead checks that whatever is read is valid, and can be read again once it is written.
func FuzzRead(f *testing.F) {
	m := avro.Mapping{Enhanced: true}
	for seed := range 20 {
		s := datatest.Struct(2).Example(seed).WithOptional(false)
		own := must(m.FromConnect(s))
		f.Add(own.Text(false), must(must(m.NewWriter(s, own))(nil, datatest.Value(s).Example(seed))))
	}
	f.Add(must(m.FromConnect(nil)).Text(false), []byte{2, 1, 0, 0, 0, 0, 0, 0, 0, 0})
	f.Add(recordOf(`{"name":"u","type":["int",{"type":"enum","name":"E","symbols":["A"]},{"type":"fixed","name":"F","size":1}],"default":1}`), []byte{2, 0})
	f.Fuzz(func(t *testing.T, text string, input []byte) {
		a, err := avroschema.Parse(text)
		if err != nil {
			return
		}
		if printed := a.Text(false); parse(printed).Text(false) != printed {
			t.Fatalf("%s is printed differently each time", text)
		}
		reader, err := m.NewReader(a, a, noVersion)
		if err != nil {
			return
		}
		v, err := reader.Read(input, new(data.Slab))
		if err != nil || v.IsNull() {
			return
		}
		if reader.Schema != nil && reader.Schema.Validate(v) != nil {
			t.Fatalf("%v is no %s", v, describe(reader.Schema))
		}
		if write, err := m.NewWriter(reader.Schema, a); err == nil {
			if encoded, err := write([]byte{}, v); err == nil {
				must(reader.Read(encoded, new(data.Slab)))
			}
		}
	})
}

func TestARecordInsideItselfIsReadAsJSON(t *testing.T) {
	tree := recordOf(`{"name":"kids","type":{"type":"array","items":"R"},"default":[]}`, `{"name":"next","type":["null","R"]}`,
		`{"name":"m","type":{"type":"map","values":["boolean","long","float","double","bytes","string",`+
			`{"type":"fixed","name":"F","size":1},{"type":"enum","name":"E","symbols":["A","B"]}]}}`)
	const entries = "\x10" + "\x02a\x00\x01" + "\x02b\x02\x03" + "\x02c\x04\x00\x00\xc0\x3f" + "\x02d\x06\x00\x00\x00\x00\x00\x00\x04\x40" +
		"\x02e\x08\x02\xff" + "\x02f\x0a\x02\"" + "\x02g\x0c\x00" + "\x02h\x0e\x02" + "\x00"
	const leaf = "\x00\x00\x00"
	const kid = "\x00" + "\x02" + leaf + entries
	want := row(data.Array([]data.Value{data.String(`{"kids":[],"next":{"kids":[],"next":null,"m":{}},` +
		`"m":{"a":true,"b":-2,"c":1.5,"d":2.5,"e":"/w==","f":"\"","g":"AA==","h":"B"}}`)}), data.Value{}, data.Map(nil))

	r := must(avro.Mapping{}.NewReader(parse(tree), parse(tree), noVersion))
	got, err := r.Read([]byte("\x02"+kid+"\x00"+"\x00\x00"), new(data.Slab))
	if err != nil || !got.Equal(want) || r.Schema.Validate(got) != nil {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
