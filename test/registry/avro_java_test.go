//go:build integration

// Package registry_test checks the embedded registry and the converters that use
// it against Apache Avro's Java library and Confluent's Python client.
package registry_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/test/rig"
)

// avroCase is a question to AvroOracle, or its answer.
type avroCase struct {
	Reader     string `json:"reader"`
	Writer     string `json:"writer"`
	Value      []byte `json:"value,omitempty"`
	Text       string `json:"text,omitempty"`
	Compatible bool   `json:"compatible"`
	Error      string `json:"error,omitempty"`
}

func askAvro(t *testing.T, questions []avroCase) (answers []avroCase) {
	input, err := json.Marshal(questions)
	rig.Must(t, err)
	rig.Must(t, json.Unmarshal(rig.Output(t, rig.JVM{Jars: "avro"}.Command(t, "AvroOracle"), input), &answers))
	if len(answers) != len(questions) {
		t.Fatalf("%d answers to %d questions", len(answers), len(questions))
	}
	return answers
}

func parseAvro(t *testing.T, text string) *avroschema.Schema {
	s, err := avroschema.Format{Strict: true}.Parse(text, nil)
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return s.(*avroschema.Schema)
}

// avroDice writes Avro schemas. Each choice depends on its place alone, so that
// two variants of one seed differ in a few places and agree in all others.
type avroDice struct{ seed, variant uint64 }

func (d avroDice) roll(place string, n int) int {
	at := uint64(crc32.ChecksumIEEE([]byte(place)))
	if variation := rand.New(rand.NewPCG(d.seed<<8|d.variant, ^at)); d.variant > 0 && variation.IntN(9) == 0 {
		return variation.IntN(n)
	}
	return rand.New(rand.NewPCG(d.seed, at)).IntN(n)
}

func (d avroDice) pick(place string, choices ...string) string {
	return choices[d.roll(place, len(choices))]
}

// schema returns a type, its label within a union, and a default for it or "".
func (d avroDice) schema(place string, depth int, inUnion bool) (text, label, byDefault string) {
	kinds := []string{"int", "long", "float", "double", "string", "bytes", "boolean", "enum", "fixed"}
	if depth > 0 {
		kinds = append(kinds[d.roll(place+"few", 7):], "array", "map", "record", "record", "record", "union", "union")
	}
	kind := d.pick(place+"kind", kinds...)
	name := fmt.Sprintf(`"name":"%s%s"%s%s%s`, d.pick(place+"name", "A", "A", "A", "B"), place, d.pick(place+"space", `,"namespace":"n"`, `,"namespace":"m.o"`),
		d.pick(place+"alias", "", `,"aliases":["n.A`+place+`"]`, `,"aliases":["B`+place+`"]`), d.pick(place+"doc", "", `,"z":[1.50,{"é":"\u0001😀"}],"doc":"a \"doc\""`))
	switch kind {
	case "enum":
		return `{` + name + `,"type":"enum","symbols":` + d.pick(place+"symbols", `["X"]`, `["Y","X"]`, `["X","Y","Z"]`) + d.pick(place+"else", "", `,"default":"X"`) + `}`, place, `"X"`
	case "fixed":
		size := 1 + d.roll(place+"size", 2)
		return fmt.Sprintf(`{"size":%d,"type":"fixed",%s}`, size, name), place, `"` + strings.Repeat("ÿ", size) + `"`
	case "array":
		items, _, _ := d.schema(place+"i", depth-1, false)
		return `{"items":` + items + `,"type":"array"}`, kind, "[]"
	case "map":
		values, _, _ := d.schema(place+"v", depth-1, false)
		return `{"type":"map","values":` + values + `}`, kind, "{}"
	case "record":
		return `{"type":"record",` + name + `,"fields":[` + d.fields(place, depth) + `]}`, place, ""
	case "union":
		if !inUnion {
			return d.union(place, depth)
		}
		return `"null"`, "null", "null"
	}
	defaults := map[string]string{"int": "-1", "long": "2", "float": "0.1", "double": "1e10", "string": `"é"`, "bytes": `"\u00e9"`, "boolean": "true"}
	return d.pick(place+"form", `"`+kind+`"`, `{"type":"`+kind+`"}`, `{"p":1,"type":"`+kind+`"}`), kind, defaults[kind]
}

func (d avroDice) union(place string, depth int) (text, label, byDefault string) {
	var branches, labels, defaults []string
	for i := range 1 + d.roll(place+"branches", 4) {
		if text, label, byDefault := d.schema(fmt.Sprint(place, "u", i), depth-1, true); !slices.Contains(labels, label) {
			branches, labels, defaults = append(branches, text), append(labels, label), append(defaults, byDefault)
		}
	}
	return "[" + strings.Join(branches, ",") + "]", "", defaults[0]
}

func (d avroDice) fields(place string, depth int) string {
	var fields []string
	for _, name := range []string{"a", "b", "c"} {
		at := place + name
		if d.roll(at+"absent", 4) == 0 {
			continue
		}
		text, _, byDefault := d.schema(at, depth-1, false)
		field := `{"name":"` + d.pick(at+"field", name, name, name, name+"2") + `","type":` + text +
			d.pick(at+"more", "", "", "", `,"x":null,"order":"ignore"`, `,"aliases":["`+name+`2"]`, `,"aliases":["`+name+`"]`)
		if byDefault != "" && d.roll(at+"default", 3) > 0 {
			field += `,"default":` + byDefault
		}
		fields = append(fields, field+"}")
	}
	if d.seed%10 == 0 { // a record that holds itself
		fields = append(fields, `{"name":"next","type":["null","`+d.pick(place+"name", "A", "A", "A", "B")+place+`"]}`)
	}
	rand.New(rand.NewPCG(d.seed, d.variant)).Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return strings.Join(fields, ",")
}

// ownEncoding returns a generated value of a schema, unless Connect has no schema for it.
func ownEncoding(t *testing.T, a *avroschema.Schema, seed int) []byte {
	mapping := avro.Mapping{Enhanced: true}
	s, err := mapping.ToConnect(a, data.Optional[int32]{})
	if err != nil {
		return nil
	}
	write, err := mapping.NewWriter(s, a)
	rig.Must(t, err)
	encoded, err := write(nil, fitting(s, datatest.Value(s).Example(seed), seed))
	if err != nil {
		t.Fatalf("%v in %s", err, a.Text(false))
	}
	return encoded
}

// fitting mends a generated value where Avro allows less than Connect: in enums, fixeds and unions.
func fitting(s *data.Schema, v data.Value, seed int) data.Value {
	if v.IsNull() {
		return v
	}
	if size, ok := s.Parameter("connect.fixed.size"); ok {
		return data.Bytes([]byte("xyz")[:size[0]-'0'])
	}
	var symbols []string
	for _, p := range s.Parameters() {
		if strings.HasPrefix(p.Name, "io.confluent.connect.avro.Enum.") {
			symbols = append(symbols, p.Value)
		}
	}
	items := slices.Clone(v.Items())
	switch {
	case len(symbols) > 0:
		return data.String(symbols[seed%len(symbols)])
	case s.Name() == "io.confluent.connect.avro.Union":
		clear(items)
		member := s.Fields()[seed%len(items)].Schema.WithOptional(false)
		items[seed%len(items)] = fitting(member, datatest.Value(member).Example(seed), seed+1)
		return data.Struct(items)
	case s.Type() == data.TypeStruct:
		for i, f := range s.Fields() {
			items[i] = fitting(f.Schema, items[i], seed+i)
		}
		return data.Struct(items)
	case s.Type() == data.TypeArray:
		for i := range items {
			items[i] = fitting(s.Elem(), items[i], seed+i)
		}
		return data.Array(items)
	case s.Type() == data.TypeMap && len(items) > 0:
		return data.Map([]data.Value{items[0], fitting(s.Elem(), items[1], seed)})
	}
	return v
}

func readAvro(writer, reader *avroschema.Schema, b []byte) (data.Value, error) {
	r, err := avro.Mapping{Enhanced: true}.NewReader(writer, reader, data.Optional[int32]{})
	if err != nil {
		return data.Value{}, err
	}
	return r.Read(b, new(data.Slab))
}

func TestAvroCompatibilityTextAndResolutionEqualJavas(t *testing.T) {
	fieldAlias, recordName := regexp.MustCompile(`"aliases":\["[abc]`), regexp.MustCompile(`"type":"record","name":"\w+","namespace":"[\w.]+"`)
	recordNames := func(text string) []string { return slices.Sorted(slices.Values(recordName.FindAllString(text, -1))) }
	questions := make([]avroCase, 6000)
	for i := range questions {
		q := &questions[i]
		q.Reader, _, _ = avroDice{uint64(i / 2), uint64(i % 2)}.schema("", 3, false)
		q.Writer, _, _ = avroDice{uint64(i / 2), uint64(1 - i%2)}.schema("", 3, false)
		// Java follows a field's alias only in a record that kept its full name, and else drops the value for the default.
		if fieldAlias.MatchString(q.Reader) && !slices.Equal(recordNames(q.Reader), recordNames(q.Writer)) {
			continue
		}
		// A record inside itself is read as the JSON of what was written, and is not resolved.
		if strings.Contains(q.Reader+q.Writer, `"name":"next"`) {
			continue
		}
		// Bytes that stand alone are in Confluent's framing, not Avro's.
		if writer := parseAvro(t, q.Writer); writer.Kind != avroschema.Bytes && parseAvro(t, q.Reader).Kind != avroschema.Bytes {
			q.Value = ownEncoding(t, writer, i)
		}
	}
	var compatible, resolved int
	var golden []avroCase
	for i, java := range askAvro(t, questions) {
		q := questions[i]
		reader, writer := parseAvro(t, q.Reader), parseAvro(t, q.Writer)
		if problems := reader.CannotRead(writer); (len(problems) == 0) != java.Compatible {
			t.Fatalf("Java says compatible=%t, and we %q\nreader %s\nwriter %s", java.Compatible, problems, q.Reader, q.Writer)
		}
		if text := writer.Text(false); text != java.Text {
			t.Fatalf("Java prints\n%s\nand we\n%s", java.Text, text)
		}
		if java.Compatible {
			compatible++
		}
		if len(golden) < 200 && len(q.Writer) < 400 && len(q.Writer) > 60 && java.Compatible == (len(golden)%2 == 0) {
			golden = append(golden, avroCase{Reader: q.Reader, Writer: q.Writer, Text: java.Text, Compatible: java.Compatible})
		}
		if java.Value == nil || t.Failed() {
			continue
		}
		want, javaErr := readAvro(reader, reader, java.Value)
		got, err := readAvro(writer, reader, q.Value)
		switch {
		case javaErr != nil && err != nil: // Connect cannot hold the reader, or bytes that became a string are not UTF-8
		case javaErr != nil || !got.Equal(want):
			t.Errorf("Java resolves to %v (%v), and we to %v (%v)\nreader %s\nwriter %s", want, javaErr, got, err, q.Reader, q.Writer)
		default:
			resolved++
		}
	}
	t.Logf("%d of %d pairs are compatible; %d values resolved", compatible, len(questions), resolved)
	if compatible < len(questions)/4 || compatible > len(questions)*3/4 || resolved < 1000 {
		t.Error("the generated pairs are too one-sided to prove much")
	}
	if os.Getenv("MILLRACE_GOLDEN") == "1" {
		text, err := json.MarshalIndent(golden, "", "")
		rig.Must(t, err)
		rig.Must(t, os.WriteFile(filepath.Join(rig.Root(t), "internal/convert/avro/avroschema/testdata/java.json"), text, 0o644))
	}
}

func TestJavaAcceptsOurAvroSchemasAndValues(t *testing.T) {
	var questions []avroCase
	for seed := range 1000 {
		s := datatest.Struct(3).Example(seed).WithOptional(false)
		a, err := avro.Mapping{}.FromConnect(s)
		rig.Must(t, err)
		write, err := avro.Mapping{}.NewWriter(s, a)
		rig.Must(t, err)
		encoded, err := write(nil, datatest.Value(s).Example(seed))
		rig.Must(t, err)
		questions = append(questions, avroCase{Reader: a.Text(false), Writer: a.Text(false), Value: encoded})
	}
	for i, java := range askAvro(t, questions) {
		q := questions[i]
		if java.Text != q.Writer {
			t.Fatalf("Java prints\n%s\nand we\n%s", java.Text, q.Writer)
		}
		// Avro's reader makes maps of another capacity than Confluent's writer does, which changes only their order.
		if !slices.Equal(java.Value, q.Value) && (!strings.Contains(q.Writer, `"type":"map"`) || len(java.Value) != len(q.Value)) {
			t.Fatalf("Java turns %x into %x (%s) in %s", q.Value, java.Value, java.Error, q.Writer)
		}
	}
}
