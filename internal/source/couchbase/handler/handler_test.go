package handler_test

import (
	"fmt"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/couchbase/handler"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestPathsHaveJaywaysMeaning(t *testing.T) {
	const document = `{"type":"Order","n":12,"none":null,"note":"a.[b in [c]","lines":[{"sku":"x-1"},{"sku":"y"}],"buyer":{"age":30}}`
	for text, want := range map[string]bool{
		`$.type`: true, `type`: true, `$.none`: true, `$.missing`: false, `$..sku`: true, `$.lines[2]`: false,
		`$[?(@.type == 'Order')]`: true, `$.[?(@.type == 'User')]`: false, `$[?(@.age == 30)]`: false,
		`$.buyer[?(@.age >= 30 && $.n < 13)]`: true, `$.lines[?(@.sku == "y")]`: true, `$..[?(@.n == 12)]`: true, `$..[?(@.age > 30)]`: false,
		`$[?(@.type =~ /ord.*/i)]`: true, `$[?(@.type =~ /Ord/)]`: false, `$.lines[?(@['sku'] =~ /x-\d/)]`: true,
		`$[?(@.type in ['User', 'Order'])]`: true, `$[?(@.n nin [11,12])]`: false, `$[?(!@.missing)]`: true,
		`$[?(@.note == 'a.[b in [c]')]`: true,
	} {
		path, err := handler.ParsePath(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got, err := path.Matches([]byte(document)); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestTransforms(t *testing.T) {
	deserialize, drop := handler.Transforms()[0], handler.Transforms()[1]
	for _, c := range []struct {
		transform plugin.Plugin
		value     data.Value
		want      string
	}{
		{deserialize, data.Bytes([]byte(`{"a":1}`)), "map [couchbase.value.is.json.object]"},
		{deserialize, data.Bytes([]byte(`[1]`)), "array []"},
		{deserialize, data.Value{}, "null []"},
		{deserialize, data.Bytes([]byte(`{} x`)), "failed"},
		{deserialize, data.String(`{}`), "failed"},
		{drop, data.Value{}, "dropped"},
		{drop, data.Bytes(nil), "bytes []"},
	} {
		out, err := c.transform.(plugin.TransformType).New(nil).Apply(nil, &data.Record{Value: c.value}, nil)
		got := "dropped"
		if err != nil {
			got = "failed"
		} else if len(out) > 0 {
			var names []string
			for _, h := range out[0].Headers {
				names = append(names, h.Name)
			}
			got = fmt.Sprint(out[0].Value.Kind(), " ", names)
		}
		if got != c.want {
			t.Errorf("%s of %v: got %s, want %s", c.transform.Describe().Class, c.value, got, c.want)
		}
	}
}
