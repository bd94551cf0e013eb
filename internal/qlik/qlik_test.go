package qlik_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/qlik"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
)

// run passes a record through transforms, each given as "Class key=value ...".
func run(t *testing.T, rec data.Record, steps ...string) ([]data.Record, error) {
	records, types := []data.Record{rec}, slices.Concat(qlik.Types(), transform.Types())
	for _, step := range steps {
		words, config := strings.Fields(step), map[string]string{}
		for _, pair := range words[1:] {
			key, value, _ := strings.Cut(pair, "=")
			config[key] = value
		}
		o := plugin.NewOptions(config)
		i := slices.IndexFunc(types, func(p plugin.Plugin) bool { return strings.HasSuffix(p.Describe().Class, "."+words[0]) })
		made := types[i].(plugin.TransformType).New(o)
		if faults, _ := o.Finish(); len(faults) > 0 {
			t.Fatal(faults)
		}
		var err error
		if records, err = made.Apply(nil, &records[0], new(data.Slab)); len(records) == 0 {
			return nil, err
		}
	}
	return records, nil
}

func asJSON(t *testing.T, s *data.Schema, v data.Value) string {
	text, err := jsonconv.AppendValue(nil, s, v)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExtract(t *testing.T) {
	const extract = "ExtractNewRecordState"
	message := func(operation, mask, row, before string) string {
		return fmt.Sprintf(`{"data":%s,"beforeData":%s,"headers":{"operation":%q,"columnMask":%s}}`, row, before, operation, mask)
	}
	nine := `{"a":1,"b":null,"c":3,"d":4,"e":5,"f":6,"g":7,"h":null,"i":null}`
	for _, c := range []struct{ name, message, steps, want string }{
		{"an absent column is left out", message("UPDATE", `"05"`, `{"id":1,"b":null,"c":null}`, "null"), extract, `{"id":1,"c":null} null`},
		{"a value outranks the mask", message("UPDATE", `"1"`, `{"id":1,"b":2}`, "null"), extract, `{"id":1,"b":2} null`},
		{"the mask is one number", message("UPDATE", `"00017D"`, nine, "null"), extract, `{"a":1,"c":3,"d":4,"e":5,"f":6,"g":7,"i":null} null`},
		{"no mask, no absent column", message("REFRESH", "null", `{"id":1,"b":null}`, "null"), extract + " add.fields=columnMask", `{"id":1,"b":null,"__columnMask":null} null`},
		{"too wide a mask", message("UPDATE", `"7D01"`, nine, "null"), extract, "is about 15 columns"},
		{"a mask that is no hex", message("UPDATE", `"xy"`, nine, "null"), extract, "not text of hex digits"},
		{"a later transform adds no null", message("UPDATE", `"01"`, `{"id":1,"at":null}`, "null"),
			extract + "|ReplicateTimestampConverter$Value field=at target.type=unix|Cast$Value spec=at:string", `{"id":1} null`},
		{"the old row follows a rename", message("UPDATE", "null", `{"id":2}`, `{"id":1}`), extract + "|ReplaceField$Value renames=id:key", `{"key":2} {"key":1}`},
		{"a delete keeps its row", message("DELETE", "null", `{"id":1}`, "null"), extract + "|ValueToKey fields=id", `null {"id":1}`},
		{"a soft delete without data", message("DELETE", "null", "null", `{"id":1}`), extract + " delete.mode=soft", `{"id":1,"__deleted":"true"} null`},
		{"a soft delete never turns hard", message("DELETE", "null", "null", "null"), extract + " delete.mode=soft", "no row in data"},
		{"nor does an update", message("UPDATE", "null", "null", "null"), extract, "no row in data"},
		{"metadata", `{"lineage":{},"tableStructure":{"tableColumns":{}}}`, extract, "nothing"},
		{"wrapped metadata", `{"magic":"atMSG","type":"MD","message":{}}`, extract, "nothing"},
		{"no headers", `{"data":{"id":1}}`, extract, "no headers.operation"},
		{"text", `"{}"`, extract, "use a converter"},
	} {
		v, err := data.ParseJSON([]byte(c.message))
		if err != nil {
			t.Fatal(err)
		}
		out, err := run(t, data.Record{Value: v}, strings.Split(c.steps, "|")...)
		got := "nothing"
		if len(out) > 0 {
			got = asJSON(t, nil, out[0].Value) + " " + asJSON(t, nil, out[0].Before)
		}
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
		}
	}
}

func changeEvent(op string, before, after []data.Value) data.Record {
	id := debezium.Field("id", data.TypeInt32)
	row := debezium.Struct("t.Value", id, debezium.Field("n", data.TypeInt32), debezium.OptionalField("body", data.TypeString)).WithOptional(true)
	source := debezium.Struct("source", debezium.Field("connector", data.TypeString), debezium.Field("ts_ms", data.TypeInt64),
		debezium.Field("lsn", data.TypeInt64), debezium.Field("txId", data.TypeInt64))
	fields := []data.Value{{}, {}, data.Struct([]data.Value{data.String("postgresql"), data.Int64(1704164645067), data.Int64(88), data.Int64(9)}), data.String(op)}
	for i, image := range [][]data.Value{before, after} {
		if image != nil {
			fields[i] = data.Struct(image)
		}
	}
	return data.Record{
		KeySchema: debezium.Struct("t.Key", id), Key: data.Struct([]data.Value{data.Int32(1)}), Value: data.Struct(fields),
		ValueSchema: debezium.Struct("t.Envelope", data.Field{Name: "before", Schema: row}, data.Field{Name: "after", Schema: row},
			data.Field{Name: "source", Schema: source}, debezium.Field("op", data.TypeString)),
	}
}

func TestCompose(t *testing.T) {
	row := func(n int32, body string) []data.Value {
		return []data.Value{data.Int32(1), data.Int32(n), data.String(body)}
	}
	for _, c := range []struct {
		event        data.Record
		message, row string
	}{
		{changeEvent("r", nil, row(2, "x")), `"operation":"REFRESH","changeSequence":"",`, `{"id":1,"n":2,"body":"x","__deleted":"false"}`},
		{changeEvent("c", nil, row(2, "x")), `"operation":"INSERT","changeSequence":"2024010203040506`, `{"id":1,"n":2,"body":"x","__deleted":"false"}`},
		{changeEvent("u", row(2, "x"), row(3, "x")), `"timestamp":"2024-01-02T03:04:05.067","streamPosition":"88","transactionId":"9","changeMask":"02","columnMask":"07"`,
			`{"id":1,"n":3,"body":"x","__deleted":"false"}`},
		{changeEvent("u", nil, row(3, "__debezium_unavailable_value")), `{"data":{"id":1,"n":3,"body":null},"beforeData":null`, `{"id":1,"n":3,"__deleted":"false"}`},
		{changeEvent("d", []data.Value{data.Int32(1), data.Int32(0), {}}, nil), `"columnMask":"01"`, `{"id":1,"__deleted":"true"}`},
		{changeEvent("d", row(2, "x"), nil), `"operation":"DELETE"`, `{"id":1,"n":2,"body":"x","__deleted":"true"}`},
	} {
		out, err := run(t, c.event, "ToReplicateMessage")
		if err != nil {
			t.Fatal(err)
		}
		if got := asJSON(t, out[0].ValueSchema, out[0].Value); !strings.Contains(got, c.message) {
			t.Errorf("the message is %s, want it to hold %s", got, c.message)
		}
		if sequence := out[0].Value.Items()[2].Items()[1].Text(); len(sequence) != 35 && !strings.Contains(c.message, "REFRESH") {
			t.Errorf("the sequence %s is not of 35 digits", sequence)
		}
		if out, err = run(t, out[0], "ExtractNewRecordState delete.mode=soft"); err != nil || asJSON(t, out[0].ValueSchema, out[0].Value) != c.row {
			t.Errorf("extracted %v, %v; want %s", out, err, c.row)
		}
	}
}
