package jsonschema_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestWritingWithAPickedSchema(t *testing.T) {
	url := registrytest.Start(t, document.Format{})
	client, err := sr.NewClient(sr.URLs(url))
	check(t, err)
	_, err = client.CreateSchema(t.Context(), "t-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"properties":{
		"id":{"type":"integer","maximum":9},"note":{"type":"string"},"price":{"type":"number"},
		"cents":{"type":"string","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"2"}},
		"at":{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp"}}}`})
	check(t, err)
	converter := registrytest.Converter(t, jsonschema.Type(), url,
		map[string]string{"auto.register.schemas": "false", "use.latest.version": "true", "latest.compatibility.strict": "false"})
	write := func(s *data.Schema, v data.Value) string {
		encode, err := converter.Encoder(t.Context(), "t", s)
		var b []byte
		if err == nil {
			b, err = encode([]byte{}, v)
		}
		return fmt.Sprint(string(b), err)
	}
	decimal, half := data.DecimalSpec(1), data.NewDecimal(5, 1).Value()
	for _, c := range []struct {
		name string
		spec data.Spec
		v    data.Value
		want string
	}{
		{"id", data.Spec{Type: data.TypeInt8}, data.Int8(9), "\x00\x00\x00\x00\x01" + `{"id":9}`},
		{"id", data.Spec{Type: data.TypeInt8}, data.Int8(10), "rule #/properties/id/maximum"},
		{"note", data.Spec{Type: data.TypeString, Optional: true}, data.Value{}, "\x01{}"},
		{"price", decimal, half, `{"price":0.5}`},
		{"cents", decimal, half, `{"cents":"Mg=="}`},
		{"note", decimal, half, "cannot be written as STRING"},
		{"at", data.DateSpec(), data.Instant(0), "Date:INT32 cannot be written as"},
		{"extra", decimal, half, `field "extra": the schema has no such property`},
	} {
		s := data.MustSchema(data.Spec{Type: data.TypeStruct, Fields: []data.Field{{Name: c.name, Schema: data.MustSchema(c.spec)}}})
		if got := write(s, data.Struct([]data.Value{c.v})); !strings.Contains(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	if got := write(nil, data.Map([]data.Value{data.String("id"), data.Int64(1)})); !strings.Contains(got, `{"id":1}`) {
		t.Error(got)
	}

	for validate, want := range map[string]string{"false": "int64(10)", "true": "rule #/properties/id/maximum"} {
		reader := registrytest.Converter(t, jsonschema.Type(), url, map[string]string{"json.fail.invalid.schema": validate})
		_, v, err := reader.Decode(t.Context(), &data.Origin{Topic: "t"}, []byte("\x00\x00\x00\x00\x01"+`{"id":10}`), nil)
		if got := fmt.Sprint(v, err); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFailingRegistryIsAnOutage(t *testing.T) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer down.Close()
	c := registrytest.Converter(t, jsonschema.Type(), down.URL, map[string]string{"max.retries": "0"})
	_, _, err := c.Decode(t.Context(), &data.Origin{Topic: "t"}, []byte("\x00\x00\x00\x00\x01{}"), nil)
	if plugin.ClassOf(err, plugin.ClassBadRecord) != plugin.ClassOutage {
		t.Error(err)
	}
}
