package mongokafka

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// throughAvro writes a record with a new converter, as after a restart, and reads it back.
func throughAvro(t *testing.T, url, topic string, r data.Record) (*data.Schema, data.Value, error) {
	converter := registrytest.Converter(t, avro.Type(), url, config{"scrub.invalid.names": "true"})
	encode, err := converter.Encoder(t.Context(), topic, r.ValueSchema)
	if err != nil {
		return nil, data.Value{}, err
	}
	encoded, err := encode([]byte{}, r.Value)
	if err != nil {
		return nil, data.Value{}, err
	}
	return converter.Decode(t.Context(), &data.Origin{Topic: topic}, encoded, nil)
}

func inferred(t *testing.T, doc bson.Raw) data.Record {
	batch, err := newTestTask(t, &plugintest.Host{}, inferring()).Documents(orders(), []bson.Raw{doc})
	if err != nil {
		t.Fatal(err)
	}
	return batch.Records[0]
}

func TestAvroIsWidenedOnlyWhereTheRegistryRefuses(t *testing.T) {
	url := registrytest.Start(t)
	for topic, steps := range [][][2]string{
		{{`1`, `1`}, {`2.5`, `2.5`}, {`3`, `3`}}, // the first schema is registered already
		{{`2.5`, `2.5`}, {`3`, `3.0`}, {`null`, ``}, {`9007199254740993`, `Struct{long=9007199254740993}`}, {`"x"`, `Struct{string=x}`}},
		{{`3000000000`, `3000000000`}, {`3`, `3`}},
		{{`[1.5]`, `[1.5]`}, {`[]`, `[]`}, {`[2]`, `[2.0]`}},
		{{`{a: 1.5, b: 1}`, `Struct{a=1.5,b=1}`}, {`{a: 1, b: 2}`, `Struct{a=1.0,b=2}`}, {`null`, ``}, {`[{c: true}]`, `Struct{array=[Struct{c=true}]}`}},
	} {
		for _, step := range steps {
			schema, value, err := throughAvro(t, url, fmt.Sprint(topic), inferred(t, parse(t, `{rate: `+step[0]+`}`)[0]))
			if got := string(java.AppendText(nil, schema, value)); err != nil || got != strings.Replace("Struct{rate="+step[1]+"}", "rate=}", "}", 1) {
				t.Errorf("%v: %s gave %s, %v", steps, step[0], got, err)
			}
		}
	}
}

func TestADeclaredSchemaIsNotWidened(t *testing.T) {
	url := registrytest.Start(t)
	for _, fieldType := range []string{`"double"`, `"int"`} {
		batch, _ := newTestTask(t, &plugintest.Host{}, declaring(fieldType)).Documents(orders(), parse(t, `{n: 1}`))
		if _, _, err := throughAvro(t, url, "t", batch.Records[0]); (err != nil) != (fieldType == `"int"`) {
			t.Errorf("%s gave %v", fieldType, err)
		}
	}
}

func TestAnyDocumentKeepsFlowingIntoAvroWithoutLoss(t *testing.T) {
	url, g := registrytest.Start(t), bsontest.New(1)
	skipped := 0
	for i := range 200 {
		doc := bsontest.Marshal(bson.D{{Key: "a", Value: g.Value(2)}, {Key: "b", Value: bson.D{{Key: "c", Value: g.Value(1)}}}})
		rec := inferred(t, doc)
		if _, _, err := throughAvro(t, url, fmt.Sprint("alone", i), rec); err != nil {
			// Avro has no type for it, as for a decimal of negative scale.
			if skipped++; skipped > 30 {
				t.Fatal(err)
			}
			continue
		}
		_, value, err := throughAvro(t, url, fmt.Sprint(i/15), rec)
		if got, want := leaves(value), leaves(rec.Value); err != nil || got != want {
			t.Fatalf("document %d, %s, gave\n%s, not\n%s: %v", i, doc, got, want, err)
		}
	}
}

// leaves lists the scalars of a value, whatever unions they are in, and numbers whatever their width.
func leaves(v data.Value) (text string) {
	switch {
	case v.Kind().IsInt():
		return fmt.Sprint(v.Int(), " ")
	case v.Kind().IsFloat() && v.Float() == float64(int32(v.Float())):
		return fmt.Sprint(int32(v.Float()), " ")
	case !v.IsNull() && v.Kind() < data.KindArray:
		return v.String() + " "
	}
	for _, item := range v.Items() {
		text += leaves(item)
	}
	return text
}
