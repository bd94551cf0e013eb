package avroschema_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

func TestVerdictsAndTextsRecordedFromJava(t *testing.T) {
	var cases []struct {
		Reader, Writer, Text string
		Compatible           bool
	}
	file, err := os.ReadFile("testdata/java.json")
	if err != nil || json.Unmarshal(file, &cases) != nil || len(cases) == 0 {
		t.Fatal("no recorded cases", err)
	}
	for _, c := range cases {
		reader, err := avroschema.Parse(c.Reader)
		if err != nil {
			t.Fatal(err)
		}
		writer, err := avroschema.Parse(c.Writer)
		if err != nil {
			t.Fatal(err)
		}
		if problems := reader.CannotRead(writer); (len(problems) == 0) != c.Compatible || writer.Text(false) != c.Text {
			t.Errorf("got %q and %s for %+v", problems, writer.Text(false), c)
		}
	}
}

func TestInvalidSchemas(t *testing.T) {
	field := func(text string) string { return `{"type":"record","name":"R","fields":[` + text + `]}` }
	for text, want := range map[string]string{
		`{`:                                "not valid JSON",
		`7`:                                "not a JSON string",
		`"what"`:                           "not defined",
		`{"type":["int"]}`:                 "no string",
		`{"type":"array"}`:                 "missing",
		`["int","int"]`:                    "twice",
		`[["int"]]`:                        "another union",
		`{"type":"fixed","name":"F"}`:      "size",
		`{"type":"enum","name":"E"}`:       "symbols",
		`{"type":"record","fields":[]}`:    "no Avro name",
		field(`7`):                         "not a JSON object",
		field(`{"name":"1","type":"int"}`): "no Avro name",
		field(`{"name":"a","type":"int"},{"name":"a","type":"int"}`): "two fields",
		field(`{"name":"a","type":` + field("") + `}`):               "defined twice",
		field(`{"name":"a","type":"int","default":2147483648}`):      "default",
		`{"type":"enum","name":"E","symbols":["A","A"]}`:             "twice",
		`{"type":"enum","name":"E","symbols":["A"],"default":"B"}`:   "default",
	} {
		if _, err := (avroschema.Format{Strict: true}).Parse(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
		if _, err := avro.Parse(text); err == nil {
			t.Errorf("another library accepts %s", text)
		}
	}
}

func TestAStoredSchemaMayHaveAnInvalidDefault(t *testing.T) {
	const text = `{"type":"record","name":"R","fields":[{"name":"a","type":"string","default":null}]}`
	if s, err := (avroschema.Format{}).Parse(text, nil); err != nil || s.Text(false) != text {
		t.Errorf("got %v, %v", s, err)
	}
}
