package protobuf_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
)

type config = map[string]string

func structOf(name string, fields ...any) *data.Schema {
	spec := data.Spec{Type: data.TypeStruct, Name: name}
	for i := 0; i < len(fields); i += 2 {
		spec.Fields = append(spec.Fields, data.Field{Name: fields[i].(string), Schema: fields[i+1].(*data.Schema)})
	}
	return data.MustSchema(spec)
}

func row(values ...data.Value) data.Value { return data.Struct(values) }

// through writes a value and reads it back.
func through(t *testing.T, c plugin.Converter, topic string, s *data.Schema, v data.Value) string {
	encode, err := c.Encoder(t.Context(), topic, s)
	var b []byte
	if err == nil {
		b, err = encode([]byte{}, v)
	}
	if err == nil {
		_, v, err = c.Decode(t.Context(), &data.Origin{Topic: topic}, b, nil)
	}
	if err != nil {
		return err.Error()
	}
	return v.String()
}

func TestSchemaText(t *testing.T) {
	text, long := data.SchemaOf(data.TypeString), data.SchemaOf(data.TypeInt64)
	value := structOf("db.Value", "id", long).WithOptional(true)
	s := structOf("my-shop.Order",
		"before", value, "after", value, "other", structOf("Value", "x", text), "Line", structOf("Line"), "_small one", data.SchemaOf(data.TypeInt8),
		"at", data.MustSchema(data.TimestampSpec()), "note", text.WithOptional(true),
		"counts", data.MustSchema(data.Spec{Type: data.TypeMap, Key: text, Elem: long}))
	const want = `syntax = "proto3";
package my_shop;

import "google/protobuf/timestamp.proto";

message Order {
  optional Value before = 1;
  optional Value after = 2;
  Value2 other = 3;
  LineMessage Line = 4;
  int32 x_small_one = 5 [(confluent.field_meta) = {
    params: [
      {
        key: "connect.type",
        value: "int8"
      }
    ]
  }];
  google.protobuf.Timestamp at = 6;
  optional string note = 7;
  repeated ConnectDefault1Entry counts = 8;

  message Value {
    int64 id = 1;
  }
  message Value2 {
    string x = 1;
  }
  message LineMessage {}
  message ConnectDefault1Entry {
    string key = 1;
    int64 value = 2;
  }
}
`
	for m, want := range map[protobuf.Mapping]string{{Scrub: true}: want, {Scrub: true, NullAsZero: true}: strings.ReplaceAll(want, "optional ", "")} {
		if got := must(m.FromConnect(s))(t).Text(false); got != want {
			t.Errorf("%+v: got\n%s", m, got)
		}
	}
}

func TestNothingIsLostUnasked(t *testing.T) {
	url := registrytest.Start(t, protoschema.Format{})
	long := data.SchemaOf(data.TypeInt64)
	count := structOf("", "n", data.MustSchema(data.Spec{Type: data.TypeInt64, Optional: true, Default: data.Int64(5)}))
	list := structOf("", "a", data.MustSchema(data.Spec{Type: data.TypeArray, Optional: true, Elem: long.WithOptional(true)}))
	null := row(data.Value{})
	for i, c := range []struct {
		config config
		s      *data.Schema
		v      data.Value
		want   string
	}{
		{nil, count, null, "struct[null]"},
		{nil, count, row(data.Int64(0)), "struct[int64(0)]"},
		{config{"wrapper.for.nullables": "true"}, count, null, "struct[null]"},
		{config{"optional.for.nullables": "false"}, count, null, "struct[int64(0)]"},
		{config{"ignore.default.for.nullables": "false"}, count, null, "struct[int64(5)]"},
		{nil, list, null, `field "a": a null array or map would be read as empty`},
		{config{"millrace.null.collections.as.empty": "true"}, list, null, "struct[array[]]"},
		{nil, structOf("e", "u", structOf("io.debezium.connector.mongodb.changestream.updatedescription", "a", list.Item(0))), row(null), "struct[struct[array[]]]"},
		{nil, structOf("e", "u", structOf("updateDescription", "a", list.Item(0)), "after", list), row(null, null), `field "after": field "a": a null array`},
		{nil, list, row(data.Array([]data.Value{{}})), "an array holds a null"},
		{nil, structOf("", "n", long), null, "null where a value is required"},
		{nil, structOf("", "n", long), row(data.String("1")), "string where INT64 is expected"},
		{nil, structOf("", "a b", long), null, "scrub.invalid.names"},
		{nil, structOf("", "t", data.MustSchema(data.TimeSpec())), row(data.Instant(data.MillisPerDay)), "1970-01-02T00:00:00Z"},
		{nil, structOf("", "t", data.MustSchema(data.TimestampSpec())), row(data.Instant(1 << 60)), "years 1 to 9999"},
		{nil, long, data.Int64(-1), "int64(-1)"},
		{config{"wrapper.for.raw.primitives": "false"}, data.SchemaOf(data.TypeString), data.String(""), `struct[""]`},
		{nil, count.WithOptional(true), data.Value{}, "null"},
		{nil, nil, data.Int64(1), "has no schema"},
	} {
		converter := registrytest.Converter(t, protobuf.Type(), url, c.config)
		if got := through(t, converter, string(rune('a'+i)), c.s, c.v); !strings.Contains(got, c.want) {
			t.Errorf("%v, %v: got %s, want %s", c.config, c.v, got, c.want)
		}
	}
}

func TestAPickedSchemaIsWrittenByName(t *testing.T) {
	url := registrytest.Start(t, protoschema.Format{})
	client := must(sr.NewClient(sr.URLs(url)))(t)
	must(client.CreateSchema(t.Context(), "geo", sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message City { string name = 3; }`}))(t)
	must(client.CreateSchema(t.Context(), "t-value", sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "geo.proto", Subject: "geo", Version: 1}},
		Schema: `syntax = "proto3"; import "geo.proto"; message First {}
			message Order { City to = 1; fixed32 id = 2; State state = 3; oneof o { string x = 4; string y = 5; } enum State { OPEN = 0; PAID = 1; } }`,
	}))(t)
	text, long := data.SchemaOf(data.TypeString).WithOptional(true), data.SchemaOf(data.TypeInt64).WithOptional(true)
	order := structOf("Order", "id", long, "state", text, "to", structOf("", "name", text))
	city, paid := row(data.String("Köln")), data.String("PAID")
	latest := config{"auto.register.schemas": "false", "use.latest.version": "true"}
	if got := through(t, registrytest.Converter(t, protobuf.Type(), url, latest), "t", order, row(data.Int64(7), paid, city)); !strings.Contains(got, "latest.compatibility.strict") {
		t.Error(got)
	}
	latest["latest.compatibility.strict"] = "false"
	converter := registrytest.Converter(t, protobuf.Type(), url, latest)
	for _, c := range []struct {
		s    *data.Schema
		v    data.Value
		want string
	}{
		{order, row(data.Int64(7), paid, city), `struct[null struct["Köln"] int64(7) "PAID"]`},
		{order, row(data.Int64(-1), paid, city), `field "id": a number that fixed32 cannot hold`},
		{order, row(data.Value{}, paid, city), `field "id": a null would be read as zero`},
		{order, row(data.Int64(7), data.String("LOST"), city), "no symbol of the enum"},
		{structOf("Order", "extra", long), row(data.Int64(1)), `field "extra": Order has no field`},
		{structOf("Order", "id", text), row(paid), "STRING cannot be written as fixed32"},
		{structOf("Order", "x", text, "y", text), row(paid, paid), "another member of its oneof"},
	} {
		if got := through(t, converter, "t", c.s, c.v); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestAFailingRegistryIsAnOutage(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	c := registrytest.Converter(t, protobuf.Type(), down.URL, config{"max.retries": "0"})
	_, writing := c.Encoder(t.Context(), "t", structOf(""))
	_, _, reading := c.Decode(t.Context(), &data.Origin{Topic: "t"}, []byte{0, 0, 0, 0, 1, 0}, nil)
	for _, err := range []error{writing, reading} {
		if plugin.ClassOf(err, plugin.ClassBadRecord) != plugin.ClassOutage {
			t.Error(err)
		}
	}
}
