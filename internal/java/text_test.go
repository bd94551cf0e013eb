package java

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

// test/parity/convert compares generated values with Java's toString.
func TestText(t *testing.T) {
	optional := data.SchemaOf(data.TypeString).WithOptional(true)
	s := data.MustSchema(data.Spec{Type: data.TypeStruct, Fields: []data.Field{
		{Name: "none", Schema: optional}, {Name: "id", Schema: data.SchemaOf(data.TypeBytes)}, {Name: "a", Schema: optional},
	}})
	row := data.Struct([]data.Value{{}, data.Bytes([]byte("abc")), data.String("x")})
	for _, c := range []struct {
		schema *data.Schema
		value  data.Value
		want   string
	}{
		{s, row, "Struct{id=YWJj,a=x}"},
		{nil, row, "Struct{1=YWJj,2=x}"},
		{nil, data.Array([]data.Value{{}, data.NewDecimal(1, 8).Value()}), "[null, 1E-8]"},
		{nil, data.Instant(1_700_000_000_123), "Tue Nov 14 22:13:20 UTC 2023"},
		{nil, data.Instant(-141_428 * data.MillisPerDay), "Thu Oct 04 00:00:00 UTC 1582"},
	} {
		if got := string(AppendText(nil, c.schema, c.value)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
