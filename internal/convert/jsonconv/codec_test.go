package jsonconv

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/java"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// respell has the library sort the members of text, which puts the payload first, and spread it over lines.
func respell(t testing.TB, text []byte) []byte {
	respelled := jsontext.Value(bytes.Clone(text))
	must(t, respelled.Format(jsontext.ReorderRawObjects(true), jsontext.Multiline(true), jsontext.EscapeForHTML(true)))
	return respelled
}

func TestReadsWhatItWritesInAnySpelling(t *testing.T) {
	for _, format := range []string{"BASE64", "NUMERIC"} {
		c, slab := configured(t, "decimal.format", format), new(data.Slab)
		rapid.Check(t, func(rt *rapid.T) {
			s := datatest.Struct(3).Draw(rt, "schema")
			v := datatest.Value(s).Draw(rt, "value")
			text := encoded(t, c, s, v)
			gotSchema, got, err := c.Decode(t.Context(), nil, text, slab)
			if err != nil || gotSchema != s || !got.Equal(java.DeepHashMapOrder(v)) {
				rt.Fatalf("%s reads as %v, %v", text, got, err)
			}
			// Sorting changes the order of parameters and of keys in a bucket, so compare as the library does.
			gotSchema, got, err = c.Decode(t.Context(), nil, respell(t, text), slab)
			if err != nil || !bytes.Equal(respell(t, encoded(t, c, gotSchema, got)), respell(t, encoded(t, c, s, java.DeepHashMapOrder(v)))) {
				rt.Fatalf("%s reads as %v, %v", respell(t, text), got, err)
			}
		})
	}
}

func TestStringsAgainstTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(rapid.OneOf(datatest.Text(), rapid.SampledFrom([]string{"plain text", "\xff", "\xe6\xbc", "\xed\xa0\x80", "\ufffd"}))).Draw(t, "parts"), "")
		got, err := jsontext.AppendUnquote(nil, AppendString(nil, s))
		if replaced := string([]rune(s)); err != nil || string(got) != replaced {
			t.Fatalf("%q comes back as %q, %v", s, got, err)
		}
		if _, err := AppendValue(nil, nil, data.String(s)); errors.Is(err, errNotUTF8) != (string(got) != s) {
			t.Fatalf("%q gives the error %v", s, err)
		}
	})
}

func TestRawJSONIsWrittenAsItsItemsAre(t *testing.T) {
	const text = "{ \"b\\/\" : [ 1.50 , \"a b\\\\\", \"\\u00e9\\\"😀\\u001f\" ],\n\"a\":{} }"
	const want = `{"b/":[1.50,"a b\\","é\"\uD83D\uDE00\u001F"],"a":{}}`
	raw, err := data.ParseJSON([]byte(text))
	must(t, err)
	for _, v := range []data.Value{raw, data.Map(raw.Items())} {
		if got, err := AppendValue(nil, nil, v); string(got) != want {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	s, v := order()
	for want, v := range map[string]data.Value{
		"a struct of 1 fields":                    data.Struct(v.Items()[:1]),
		`field "id": null where a required INT64`: data.Struct(make([]data.Value, 8)),
		"string where orders:STRUCT is expected":  data.String("x"),
	} {
		if _, err := AppendValue(nil, s, v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := AppendValue(nil, nil, v); !errors.Is(err, errNoNames) {
		t.Errorf("a struct without its schema gives %v", err)
	}
}

// FuzzDecode holds that what is read is JSON, fits its schema, and survives being written and read again.
func FuzzDecode(f *testing.F) {
	c := configured(f)
	for seed := range 20 {
		s := datatest.Schema(2).Example(seed)
		text := encoded(f, c, s, datatest.Value(s).Example(seed))
		f.Add(text)
		f.Add(respell(f, text))
	}
	f.Add([]byte(`{"schema":null,"payload":{"a":[1.50,"\ud83d\ude00\/",{}], "b":null}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, v, err := c.Decode(t.Context(), nil, text, new(data.Slab))
		if err != nil || s == nil && v.IsNull() {
			return
		}
		if text = withoutLeadingZeros(bytes.TrimPrefix(text, []byte("\ufeff"))); !jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Fatal("the library refuses what was read")
		}
		if s == nil {
			if again := encoded(t, c, s, v); !reflect.DeepEqual(byLibrary(t, again), byLibrary(t, text)) {
				t.Fatalf("written as %s", again)
			}
			return
		}
		must(t, s.Validate(v))
		numeric := configured(t, "decimal.format", "NUMERIC") // keeps a number's own scale
		again := encoded(t, numeric, s, v)
		if s2, v2, err := c.Decode(t.Context(), nil, again, nil); err != nil || s2 != s || !v2.Equal(v) {
			t.Fatalf("written as %s, which reads as %v, %v", again, v2, err)
		}
	})
}

func byLibrary(t *testing.T, text []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(t, decoder.Decode(&v))
	return v
}
