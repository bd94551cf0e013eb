package protobuf_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must[T any](v T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

var noVersion data.Optional[int32]

// show prints a value with its maps sorted, small integers widened, and a null array or map as an empty one.
func show(s *data.Schema, v data.Value) string {
	switch {
	case v.Kind().IsInt():
		return fmt.Sprint(v.Int())
	case s.Type().IsPrimitive() || v.IsNull() && s.Type() == data.TypeStruct:
		return v.String()
	}
	var parts []string
	for i, item := range v.Items() {
		if parts = append(parts, show(s.Item(i), item)); s.Type() == data.TypeMap && i%2 == 1 {
			parts = append(parts[:len(parts)-2], strings.Join(parts[len(parts)-2:], "="))
		}
	}
	if s.Type() == data.TypeMap {
		slices.Sort(parts)
	}
	return fmt.Sprint(parts)
}

// fromLibrary is the value that protobuf-go sees in a field.
func fromLibrary(s *data.Schema, m protoreflect.Message, f protoreflect.FieldDescriptor) data.Value {
	if !f.IsList() {
		if f.HasPresence() && !m.Has(f) {
			return data.Value{}
		}
		return oneFromLibrary(s, m.Get(f))
	}
	var items []data.Value
	for _, item := range protoschema.Slice(m.Get(f).List()) {
		if s.Type() == data.TypeArray {
			items = append(items, oneFromLibrary(s.Elem(), item))
		} else {
			fields := f.Message().Fields()
			items = append(items, fromLibrary(s.Key(), item.Message(), fields.Get(0)), fromLibrary(s.Elem(), item.Message(), fields.Get(1)))
		}
	}
	return data.Array(items)
}

func oneFromLibrary(s *data.Schema, v protoreflect.Value) data.Value {
	switch v := v.Interface().(type) {
	case bool:
		return data.Bool(v)
	case float32:
		return data.Float32(v)
	case float64:
		return data.Float64(v)
	case string:
		return data.String(v)
	case []byte:
		return data.Bytes(v)
	case protoreflect.Message:
		get := func(name protoreflect.Name) protoreflect.Value { return v.Get(v.Descriptor().Fields().ByName(name)) }
		n := func(name protoreflect.Name) int { return int(get(name).Int()) }
		switch {
		case s.Logical() == data.LogicalDecimal:
			d := data.DecimalFromUnscaled(get("value").Bytes(), int32(n("scale")))
			if digits := new(big.Int).Abs(d.Unscaled()).String(); len(digits) != int(get("precision").Uint()) {
				return data.String("a wrong precision")
			}
			return d.Value()
		case s.Logical() == data.LogicalDate:
			return data.Instant(time.Date(n("year"), time.Month(n("month")), n("day"), 0, 0, 0, 0, time.UTC).UnixMilli())
		case s.Logical() == data.LogicalTime:
			return data.Instant(time.Date(1970, 1, 1, n("hours"), n("minutes"), n("seconds"), n("nanos"), time.UTC).UnixMilli())
		case s.Logical() == data.LogicalTimestamp:
			return data.Instant(time.Unix(get("seconds").Int(), get("nanos").Int()).UnixMilli())
		case s.Type().IsPrimitive():
			return oneFromLibrary(s, get("value"))
		}
		var fields []data.Value
		for _, f := range s.Fields() {
			fields = append(fields, fromLibrary(f.Schema, v, v.Descriptor().Fields().ByName(protoreflect.Name(f.Name))))
		}
		return data.Struct(fields)
	}
	return data.Int64(v.Int())
}

func isCollection(s *data.Schema) bool { return s.Elem() != nil }

// expressible leaves out what Protobuf has no form for: null items, and collections directly in an array.
func expressible(s *data.Schema) *data.Schema {
	spec := s.Spec()
	for i, f := range spec.Fields {
		spec.Fields[i].Schema = expressible(f.Schema)
	}
	if isCollection(s) {
		spec.Elem = expressible(s.Elem())
	}
	if s.Type() == data.TypeArray {
		if spec.Elem = spec.Elem.WithOptional(false); isCollection(spec.Elem) {
			return spec.Elem
		}
	}
	return data.MustSchema(spec)
}

func TestGeneratedValuesAgreeWithTheLibrary(t *testing.T) {
	must(0, flag.Set("rapid.seed", "1"))(t)
	rapid.Check(t, func(t *rapid.T) {
		m := protobuf.Mapping{NullAsEmpty: true, Wrappers: rapid.Bool().Draw(t, "wrappers"), Labels: rapid.Bool().Draw(t, "labels")}
		s := expressible(datatest.Struct(3).Draw(t, "schema")).WithOptional(false)
		own := must(m.FromConnect(s))(t)
		message := must(protoschema.Parse(own.Text(false)))(t).Message
		write, reader := must(m.NewWriter(s, own.Message))(t), must(m.NewReader(message, noVersion))(t)
		for range 5 {
			v := datatest.Value(s).Draw(t, "value")
			ours := must(write(nil, v))(t)
			library := dynamicpb.NewMessage(message)
			must(0, proto.Unmarshal(ours, library))(t)
			if got := oneFromLibrary(s, protoreflect.ValueOf(library)); show(s, got) != show(s, v) {
				t.Fatalf("the library read\n%v\nnot\n%v\n%s", got, v, own.Text(false))
			}
			theirs := must(proto.MarshalOptions{Deterministic: true}.Marshal(library))(t)
			if !bytes.Equal(ours, theirs) {
				t.Fatalf("the library writes\n%x\nnot\n%x", theirs, ours)
			}
			got := must(reader.Read(theirs, new(data.Slab)))(t)
			if must(0, reader.Schema.Validate(got))(t); show(reader.Schema, got) != show(s, v) {
				t.Fatalf("read\n%v\nnot\n%v\n%s", got, v, own.Text(false))
			}
		}
	})
}

const everything = `syntax = "proto3"; package shop; import "google/protobuf/wrappers.proto";
message All {
  sint32 a = 1; sint64 b = 2; fixed32 c = 3; sfixed32 d = 4; fixed64 e = 5; sfixed64 f = 6; uint32 g = 7; uint64 h = 8;
  optional string note = 9; State state = 10; repeated sint32 packed = 11; repeated fixed32 loose = 12 [packed = false];
  map<string, Point> places = 13; Point point = 14; google.protobuf.UInt32Value count = 2000;
  oneof payment { string card = 15; Point cash = 16; }
  message Point { int32 x = 1; int32 y = 2; }
  enum State { OPEN = 0; PAID = 1; }
}`

func encode(t fataler, message protoreflect.MessageDescriptor, texts ...string) (b []byte) {
	for _, text := range texts {
		m := dynamicpb.NewMessage(message)
		must(0, prototext.UnmarshalOptions{AllowPartial: true}.Unmarshal([]byte(text), m))(t)
		b = must(proto.MarshalOptions{AllowPartial: true}.MarshalAppend(b, m))(t)
	}
	return b
}

func TestForeignMessagesSurviveBeingReadAndWritten(t *testing.T) {
	message := must(protoschema.Parse(everything))(t).Message
	parts := []string{
		`a: -1 b: -9223372036854775808 c: 4294967295 d: -2147483648 e: 9223372036854775807 f: -1 g: 4294967295 h: 1 note: ""`,
		`state: PAID packed: [-1, 2] loose: [3] places {key: "k" value {x: 1}} point {x: 1} count {value: 4294967295} cash {x: 9}`,
		`packed: [5] loose: [6] point {y: 2} card: "visa"`, `cash {y: 3}`, `cash {x: 4} a: 7`,
	}
	for _, m := range []protobuf.Mapping{{}, {Wrappers: true, Generalized: true}, {FlattenUnions: true, IntEnums: true, Enhanced: true}} {
		reader := must(m.NewReader(message, noVersion))(t)
		for n := range len(parts) + 1 { // a message in several parts is their merger
			b := encode(t, message, parts[:n]...)
			v := must(reader.Read(b, nil))(t)
			must(0, reader.Schema.Validate(v))(t)
			want := dynamicpb.NewMessage(message)
			must(0, proto.Unmarshal(b, want))(t)
			targets := []protoreflect.MessageDescriptor{message}
			if !m.Wrappers { // which would wrap the items of arrays too
				targets = append(targets, must(m.FromConnect(reader.Schema))(t).Message)
			}
			for _, target := range targets {
				got := dynamicpb.NewMessage(message)
				written := must(must(m.NewWriter(reader.Schema, target))(t)(nil, v))(t)
				if must(0, proto.Unmarshal(written, got))(t); !proto.Equal(got, want) {
					t.Errorf("%+v, %d parts: got\n%v\nwant\n%v", m, n, got, want)
				}
			}
		}
	}
}

func describe(s *data.Schema) (text string) {
	for _, f := range s.Fields() {
		text += fmt.Sprintf("%s %s%s; ", f.Name, f.Schema, map[bool]string{true: "?"}[f.Schema.Optional()])
	}
	return text
}

func TestReadingOptions(t *testing.T) {
	message := must(protoschema.Parse(`package p; import "google/protobuf/wrappers.proto"; message M {
		required int32 id = 1; optional sint32 n = 2 [default = -5]; optional google.protobuf.BoolValue w = 3;
		map<int32, E> my_map = 4; oneof o { E e = 5; } enum E { Z = 0; X = 1; } }`))(t).Message
	const union, rest = "o_0 io.confluent.connect.protobuf.Union.o:STRUCT?; ", "w BoolValue:STRUCT?; my_map my_map:MAP?; "
	for _, c := range []struct {
		m             protobuf.Mapping
		schema, value string
	}{
		{protobuf.Mapping{}, union + "id INT32?; n INT32?; " + rest, `[["X"] 1 null null []]`},
		{protobuf.Mapping{Labels: true, Proto2Defaults: true}, union + "id INT32; n INT32?; " + rest, `[["X"] 1 -5 null []]`},
		{protobuf.Mapping{ZeroForAbsent: true, IntEnums: true}, union + "id INT32?; n INT32?; " + rest, `[[1] 1 -5 [false] []]`},
		{protobuf.Mapping{Wrappers: true, FlattenUnions: true, Enhanced: true},
			"e p.M.E:STRING?; id INT32; n INT32?; w BOOLEAN?; my_map p.M.my_map:MAP?; ", `["X" 1 null null []]`},
		{protobuf.Mapping{Generalized: true, PlainUnionNames: true}, "o o:STRUCT?; id INT32?; n INT32?; " + rest, `[["X"] 1 null null []]`},
	} {
		reader := must(c.m.NewReader(message, noVersion))(t)
		v := must(reader.Read(encode(t, message, "id: 1 e: X"), nil))(t)
		if describe(reader.Schema) != c.schema || show(reader.Schema, v) != c.value {
			t.Errorf("%+v:\n%s\n%s", c.m, describe(reader.Schema), show(reader.Schema, v))
		}
	}
}

func TestBadPayloadsAreRefused(t *testing.T) {
	wide := ""
	for i := range 1000 {
		wide += fmt.Sprintf("optional int32 f%d = %d;", i, i+1)
	}
	for _, c := range []struct{ fields, payload, want string }{
		{"optional uint64 a = 1;", "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", `field "a": a number is beyond`},
		{"optional int32 a = 1;", "\x08\x80\x80\x80\x80\x10", "beyond the range"},
		{`optional int32 a = 1 [(confluent.field_meta) = {params: [{key: "connect.type", value: "int8"}]}];`, "\x08\x80\x01", "beyond the range"},
		{"optional int32 a = 1;", "\x0a\x00", "another type"},
		{"optional int32 a = 1;", "\x10\x01", "field 2, which its schema lacks"},
		{"required int32 a = 1;", "", "required field is missing"},
		{"optional string a = 1;", "\x0a\x01\xff", "UTF-8"},
		{"optional string a = 1;", "\x0a\xff\xff\xff\x7f", "cut short"},
		{"repeated fixed32 a = 1;", "\x0a\x03abc", "cut short"},
		{"optional google.type.Date a = 1;", "\x0a\x06\x08\x01\x10\x02\x18\x1e", "one whole day"},
		{"repeated W a = 1; message W {" + wide + "}", strings.Repeat("\x0a\x00", 2000), "more than 262144 values"},
		{"repeated M a = 1;", "", "recursive schemas are not supported"},
	} {
		message := must(protoschema.Parse(`import "google/type/date.proto"; message M {` + c.fields + `}`))(t).Message
		reader, err := protobuf.Mapping{}.NewReader(message, noVersion)
		if err == nil {
			_, err = reader.Read([]byte(c.payload), nil)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60s: %v", c.fields, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	message := must(protoschema.Parse(everything))(f).Message
	m := protobuf.Mapping{}
	reader := must(m.NewReader(message, noVersion))(f)
	write := must(m.NewWriter(reader.Schema, message))(f)
	f.Add(encode(f, message, `a: -1 note: "x" packed: [1, 2] places {key: "k" value {x: 1}} cash {y: 1}`, `cash {x: 2} count {}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		v, err := reader.Read(b, nil)
		if err != nil {
			return
		}
		must(0, reader.Schema.Validate(v))(t)
		want, got := dynamicpb.NewMessage(message), dynamicpb.NewMessage(message)
		must(0, proto.Unmarshal(b, want))(t)
		if again, err := write(nil, v); err == nil && (proto.Unmarshal(again, got) != nil || !proto.Equal(got, want)) {
			t.Errorf("read %v, where the library reads %v", got, want)
		}
	})
}
