package protoschema_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/registry"
)

func parse(t *testing.T, text string, imports ...registry.Import) *protoschema.Schema {
	t.Helper()
	s, err := protoschema.Parse(text, imports...)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return s
}

const rich = `syntax = "proto2";
package io.confluent.shop;

import "google/protobuf/descriptor.proto";
import "confluent/type/decimal.proto";
import public "google/type/money.proto";

option java_package = "a\"b";

message Order {
  reserved 9;
  reserved 20 to 29;
  reserved "old";

  option deprecated = true;

  required sint32 id = 1 [default = -7];
  repeated double rates = 3 [packed = true];
  map<string, Line> lines = 2;
  optional confluent.type.Decimal price = 4 [(confluent.field_meta) = {
    params: [
      {
        value: "2",
        key: "scale"
      }
    ]
  }];
  optional bytes blob = 5 [
    (io.confluent.shop.secret) = true,
    default = "\377\n",
    json_name = "BLOB"
  ];
  repeated .io.confluent.shop.Order.TagsEntry tags = 8;

  oneof payment {
    State state = 6;
    google.type.Money cash = 7;
  }

  extensions 100 to max;

  message TagsEntry {
    option map_entry = true;
  
    optional string key = 1;
    optional int32 value = 2;
  }
  message Line {}
}
enum State {
  OPEN = 1;
  PAID = 0 [deprecated = true];
}

extend .google.protobuf.FieldOptions {
  optional bool secret = 50000;
}

service Shop {
  rpc Place (stream .io.confluent.shop.Order) returns (.io.confluent.shop.Order.Line);
}
`

func TestTextKeepsAllButLayout(t *testing.T) {
	s := parse(t, "// a comment\n"+strings.ReplaceAll(rich, "\n", "\t\n\n"))
	if got := s.Text(false); got != rich {
		t.Errorf("got\n%s", got)
	}
	if scale := protoschema.Param(s.Message.Fields().ByName("price"), "scale"); scale != "2" || s.Name() != "io.confluent.shop.Order" {
		t.Errorf("scale %q, name %q", scale, s.Name())
	}
	serialized, err := s.Serialized()
	if err != nil {
		t.Fatal(err)
	}
	normal := s.Text(true)
	for _, form := range []string{serialized, parse(t, serialized).Text(false), normal} {
		if got := parse(t, form).Text(true); got != normal {
			t.Errorf("got\n%s\nwant\n%s", got, normal)
		}
	}
	if !strings.Contains(normal, "  map<string, .io.confluent.shop.Order.Line> lines = 2;\n  repeated double rates") {
		t.Errorf("not normalized:\n%s", normal)
	}
}

func TestIndexesCountMapEntriesLast(t *testing.T) {
	s := parse(t, `syntax = "proto3"; message A {} message B { map<int32, int32> m = 1; message C {} message D {} }`)
	for name, want := range map[protoreflect.FullName]string{"A": "\x00", "B": "\x02\x02", "B.C": "\x04\x02\x00", "B.D": "\x04\x02\x02"} {
		selected, _ := s.Select(name)
		indexes, payload, err := protoschema.SplitIndexes(append(selected.AppendIndexes(nil), "rest"...))
		if err != nil || string(indexes) != want || string(payload) != "rest" {
			t.Fatalf("%s: %x, %q, %v", name, indexes, payload, err)
		}
		if m, err := s.MessageAt(indexes); err != nil || m.FullName() != name {
			t.Errorf("%s: %v, %v", name, m, err)
		}
	}
	for _, bad := range []string{"", "\x01", "\x04\x00", "\x02\x04", "\x02\x01", "\x80"} {
		indexes, _, err := protoschema.SplitIndexes([]byte(bad))
		if err == nil {
			_, err = s.MessageAt(indexes)
		}
		if err == nil {
			t.Errorf("the indexes %x were taken", bad)
		}
	}
}

func TestImportsComeFromReferencesAlone(t *testing.T) {
	const text = `syntax = "proto3"; import "geo/city.proto"; message A { geo.City city = 1; }`
	city := registry.Import{Name: "geo/city.proto", Text: `syntax = "proto3"; package geo; import "google/type/latlng.proto"; message City { google.type.LatLng at = 1; }`}
	if got := parse(t, text, city).Message.Fields().Get(0).Message().FullName(); got != "geo.City" {
		t.Error(got)
	}
	city.Text = `import "geo/city.proto";`
	if _, err := protoschema.Parse(text, city); err == nil || !strings.Contains(err.Error(), "imports itself") {
		t.Error(err)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	odd, _ := proto.Marshal(&descriptorpb.FileDescriptorProto{MessageType: []*descriptorpb.DescriptorProto{{
		Name: new("A"), Field: []*descriptorpb.FieldDescriptorProto{{Name: new("a"), OneofIndex: new(int32(5))}},
	}}})
	for text, want := range map[string]string{
		`import "schema_test.go";`:                                    "not among the schema's references",
		`syntax = "proto3"; message A { B b = 1; }`:                   "unknown type B",
		`syntax = "proto3"; message A { int32 a = 1; int32 b = 1; }`:  "conflicting fields",
		`syntax = "proto3"; message A { required int32 a = 1; }`:      "cannot be required",
		`message A { optional group G = 1 { optional int32 a = 2; }}`: "groups are not supported",
		`edition = "2023";`:                                           "editions are not supported",
		`{"type":"object"}`:                                           "syntax error",
		`////`:                                                        "neither",
		"option (a) = " + strings.Repeat("{a:", 5000):                 "nested more than",
		base64.StdEncoding.EncodeToString(odd):                        "",
	} {
		if _, err := protoschema.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

func TestCompatibility(t *testing.T) {
	for _, c := range []struct{ written, read, want string }{
		{`optional int32 a = 1;`, `optional int64 renamed = 1; optional string b = 2;`, ""},
		{`optional int32 a = 1; optional string b = 2;`, `repeated bytes b = 2;`, ""},
		{`map<int32, string> a = 1;`, `map<int64, string> b = 1;`, ""},
		{`optional int32 a = 1;`, `oneof o { int32 a = 1; int32 b = 2; }`, ""},
		{`optional A next = 1;`, `optional A next = 1; optional bool b = 2;`, ""},
		{`optional int32 a = 1;`, `optional sint32 a = 1;`, "was written as int32"},
		{`optional float a = 1;`, `optional double a = 1;`, "was written as float"},
		{`map<int32, string> a = 1;`, `map<int32, int32> a = 1;`, "was written as string"},
		{`repeated int32 a = 1;`, `optional int32 a = 1;`, "repeated number"},
		{`optional int32 a = 1;`, `required int32 a = 1;`, "may not have been written"},
		{`required int32 a = 1;`, ``, "required field is missing"},
		{`optional int32 a = 1; optional int32 b = 2;`, `oneof o { int32 a = 1; int32 b = 2; }`, "shares the oneof"},
		{`oneof o { int32 a = 1; int32 b = 2; }`, `oneof renamed { int32 a = 1; }`, "missing from the oneof"},
		{`message B {}`, ``, "message is missing"},
		{`message B {} optional B b = 1;`, `message B {} optional A b = 1;`, "was written as A.B"},
	} {
		problems := parse(t, "message A {"+c.read+"}").CannotRead(parse(t, "message A {"+c.written+"}"))
		if (len(problems) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(problems), c.want) {
			t.Errorf("%s read as %s: %q", c.written, c.read, problems)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(rich)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := protoschema.Parse(text)
		if err != nil {
			return
		}
		if again := parse(t, s.Text(false)); len(again.CannotRead(s)) > 0 {
			t.Errorf("the text of a schema cannot read it:\n%s", s.Text(false))
		}
	})
}
