// Package convert_test compares the converters with Kafka's own. The integration
// test asks Java; the plain test replays a sample of Java's recorded answers.
package convert_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/parity/wire"
)

const goldenFile = "testdata/answers.gz"

func TestRecordedAnswers(t *testing.T) {
	file, err := os.ReadFile(goldenFile)
	must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(file))
	must(t, err)
	stream, err := io.ReadAll(unzipped)
	must(t, err)
	r, n := wire.NewReader(stream), 0
	for ; r.More(); n++ {
		q := question{operation: r.Text(), config: r.Config(), schema: r.Schema(), input: r.Value()}
		q.check(t, readAnswer(r))
	}
	must(t, r.Err())
	if n < 1000 {
		t.Errorf("only %d answers are recorded", n)
	}
}

// question is one operation of test/java/wire/ConvertOracle.java.
type question struct {
	operation string
	// config is the converter's, with its "class". The option that "unset" names is given to Java alone.
	config map[string]string
	schema *data.Schema
	input  data.Value
}

type answer struct {
	ok     bool
	schema *data.Schema
	value  data.Value
}

func readAnswer(r *wire.Reader) answer {
	if !r.Bool() {
		return answer{}
	}
	return answer{true, r.Schema(), r.Value()}
}

func (a answer) write(w *wire.Writer) {
	if w.Bool(a.ok); a.ok {
		w.Data(a.schema, a.value)
	}
}

func (a answer) equal(b answer) bool {
	var first, second wire.Writer
	a.write(&first)
	b.write(&second)
	return bytes.Equal(first.Output(), second.Output())
}

func (a answer) String() string {
	switch {
	case !a.ok:
		return "failure"
	case a.schema == nil && a.value.Kind() == data.KindBytes:
		return a.value.Text()
	case a.schema == nil:
		return a.value.String()
	default:
		return a.schema.String() + " " + a.value.String()
	}
}

func (q question) String() string {
	return fmt.Sprintf("%s %v: %s", q.operation, q.config, answer{true, q.schema, q.input})
}

func (q question) check(t *testing.T, want answer) {
	t.Helper()
	got, err := q.ask(t)
	if q.operation == "guess" {
		if again, _ := (question{"rewrite", q.config, nil, q.input}).ask(t); !again.value.Equal(q.input) {
			t.Errorf("%s\nchanges the header to %s", q, again)
		}
		// Java is no model where it changes the header, or where it gives up on a
		// container that it wrote itself: one with escapes, or with times among numbers.
		if !want.ok || want.value.Kind() == data.KindString && got.value.Kind() >= data.KindArray && strings.ContainsAny(q.input.Text(), `\Z-`) {
			return
		}
		if got.schema == nil && slices.ContainsFunc(got.value.Items(), func(v data.Value) bool { return v.Kind() >= data.KindDecimal }) {
			want.schema = nil // Java gives items that differ in scale, logical type or contents the schema of the last
		}
	}
	if !got.equal(want) {
		t.Errorf("%s\n got: %s (error: %v)\nJava: %s", q, got, err, want)
	}
}

// milliseconds finds what Java's StringConverter drops from a time, and ours does only in a key.
var milliseconds = regexp.MustCompile(`\.\d{3} UTC `)

// ask gives Millrace's answer.
func (q question) ask(t *testing.T) (answer, error) {
	a := answer{true, q.schema, q.input}
	var err error
	switch q.operation {
	case "order":
		items := q.input.Items()
		a.value = data.Map(java.HashMapOrder(items[1:], int(items[0].Int())))
	case "decimal":
		var d data.Decimal
		d, err = data.ParseDecimal(q.input.Text())
		a.value = data.Array([]data.Value{
			d.Value(), data.String(d.String()), data.StringOf(d.AppendPlain(nil)), data.Bytes(d.AppendUnscaled(nil)), data.Float64(d.Float()),
		})
	case "write":
		a, err = write(t, q.converter(t), a)
		if strings.HasSuffix(q.config["class"], ".StringConverter") && q.config["converter.type"] != "key" && a.value.Kind() == data.KindBytes {
			a.value = data.Bytes(milliseconds.ReplaceAllLiteral(a.value.Bytes(), []byte(" UTC ")))
		}
	case "rewrite":
		c := q.converter(t)
		if a, err = read(t, c, a); err == nil {
			a, err = write(t, c, a)
		}
	default:
		a, err = read(t, q.converter(t), a)
		if q.operation == "read" && a.schema == nil && q.config["converter.type"] != "key" {
			a.value = java.DeepHashMapOrder(a.value) // only a key must have Java's order
		}
	}
	if err != nil {
		return answer{}, err
	}
	return a, nil
}

func write(t *testing.T, c plugin.Converter, in answer) (answer, error) {
	encode, err := c.Encoder(t.Context(), "topic", in.schema)
	if err != nil {
		return answer{}, err
	}
	b, err := encode([]byte{}, in.value)
	if b == nil {
		return answer{ok: true}, err
	}
	return answer{ok: true, value: data.Bytes(b)}, err
}

func read(t *testing.T, c plugin.Converter, in answer) (answer, error) {
	var b []byte
	if !in.value.IsNull() {
		b = append([]byte{}, in.value.Bytes()...)
	}
	s, v, err := c.Decode(t.Context(), &data.Origin{Topic: "topic"}, b, new(data.Slab))
	return answer{true, s, v}, err
}

func (q question) converter(t *testing.T) plugin.Converter {
	config := maps.Clone(q.config)
	delete(config, config["unset"])
	part := map[string]plugin.Parts{"key": plugin.KeyPart, "value": plugin.ValuePart, "header": plugin.HeaderPart}[config["converter.type"]]
	for _, p := range append(convert.Types(), jsonconv.Type()) {
		if ct := p.(plugin.ConverterType); ct.Class == config["class"] && ct.Converts&part != 0 {
			return ct.New(plugin.NewOptions(config), part)
		}
	}
	t.Fatalf("no converter for %v", config)
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
