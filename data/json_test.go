package data_test

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
)

// checkAgainstLibraries holds that ParseJSON accepts what jsontext does, and finds in it what encoding/json does.
func checkAgainstLibraries(t rapid.TB, text []byte) {
	v, err := data.ParseJSON(text)
	if err != nil && strings.Contains(err.Error(), "nested") {
		return
	}
	if valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)); valid != (err == nil) {
		t.Fatalf("%q: the library says valid=%v, and we say %v", text, valid, err)
	}
	if err != nil {
		return
	}
	var want any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&want); err != nil || !matches(v, want) {
		t.Fatalf("%q reads as %v, want %v (%v)", text, v, want, err)
	}
}

func matches(v data.Value, want any) bool {
	switch want := want.(type) {
	case []any:
		return v.Kind() == data.KindArray && slices.EqualFunc(v.Items(), want, matches)
	case map[string]any:
		names := map[string]bool{}
		for pair := range slices.Chunk(v.Items(), 2) {
			names[pair[0].Text()] = true
		}
		for name, member := range want {
			raw, _ := v.Get(name)
			if expanded, found := data.Map(v.Items()).Get(name); !found || !raw.Equal(expanded) || !matches(raw, member) {
				return false
			}
		}
		return v.Kind() == data.KindMap && len(names) == len(want)
	case json.Number:
		if n, err := want.Int64(); err == nil {
			return v.Equal(data.Int64(n))
		}
		return v.Kind() == data.KindNumber && v.Text() == want.String()
	case string:
		return v.Equal(data.String(want))
	default:
		return reflect.DeepEqual(want, map[data.Kind]any{data.KindBool: v.Bool(), data.KindNull: nil}[v.Kind()]) && v.Kind() <= data.KindBool
	}
}

func jsonTexts(depth int) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		space := rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
		quoted := rapid.StringMatching(`"(a|eight by|é|漢|😀|[\]},: ]|\\["\\/bfnrt]|\\u00[0-9a-fA-F]{2}|\\ud83d\\uDE00){0,5}"`)
		shape := rapid.IntRange(0, min(4, 2+2*depth)).Draw(t, "shape")
		switch shape {
		case 0:
			return quoted.Draw(t, "string")
		case 1:
			return rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,3})?([eE][+-]?[0-9]{1,3})?`).Draw(t, "number")
		case 2:
			return rapid.StringMatching(`null|true|false|-?922337203685477580[789]|18446744073709551617`).Draw(t, "word")
		}
		items := rapid.SliceOfN(jsonTexts(depth-1), 0, 4).Draw(t, "items")
		for i := range items {
			if items[i] = space.Draw(t, "before") + items[i] + space.Draw(t, "after"); shape == 4 {
				items[i] = quoted.Draw(t, "name") + space.Draw(t, "gap") + ":" + items[i]
			}
		}
		brackets := map[int]string{3: "[]", 4: "{}"}[shape]
		return brackets[:1] + space.Draw(t, "first") + strings.Join(items, ",") + brackets[1:]
	})
}

func TestParseJSONAgainstLibraries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(jsonTexts(3).Draw(t, "text"))
		checkAgainstLibraries(t, text)
		at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
		checkAgainstLibraries(t, text[:at])
		checkAgainstLibraries(t, slices.Concat(text[:at], text[at+1:]))
		for _, c := range []byte("\x00\x1f\v\x7f\x80\xff\"\\ ,:[]{}0-+.eEud_") {
			checkAgainstLibraries(t, slices.Concat(text[:at], []byte{c}, text[at+1:]))
			checkAgainstLibraries(t, slices.Concat(text[:at], []byte{c}, text[at:]))
		}
	})
}

func FuzzParseJSON(f *testing.F) {
	for _, text := range []string{`{"a":[1,-2.5e3,"\ud83d\ude00"],"a":null} `, `"\ud83d"`, `"\udc00\ud83d"`, `"\u+123"`, "\"\xed\xa0\x80\"", "01", "1.", "[1 2]", ""} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) { checkAgainstLibraries(t, text) })
}

func TestJSONDepthLimit(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"a":[`, depth/2) + strings.Repeat("]}", depth/2))
	}
	if _, err := data.ParseJSON(nested(data.MaxDepth)); err != nil {
		t.Error(err)
	}
	if _, err := data.ParseJSON([]byte("[" + string(nested(data.MaxDepth)) + "]")); err == nil || !strings.Contains(err.Error(), "more than 1000 deep") {
		t.Errorf("one level more gives %v", err)
	}
}

func TestReadJSONLeavesTheRest(t *testing.T) {
	text := []byte(`x: {"a": 1} "b\n",1e999`)
	for _, c := range []struct {
		at, end int
		want    string
	}{{2, 11, `map["a" int64(1)]`}, {11, 17, `"b\n"`}, {18, 23, "1e999"}} {
		if v, end, err := data.ReadJSON(text, c.at, new(data.Slab)); err != nil || end != c.end || v.String() != c.want {
			t.Errorf("%+v: got %v, %d, %v", c, v, end, err)
		}
	}
	if v, _, _ := data.ReadJSON(text, 2, nil); string(v.RawJSON()) != `{"a": 1}` {
		t.Errorf("the object is not raw: %q", v.RawJSON())
	}
	if v, _, _ := data.ReadJSON(text, 18, nil); !math.IsInf(v.Float(), 1) {
		t.Errorf("a huge number is the float %v", v.Float())
	}
}
