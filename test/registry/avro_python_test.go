//go:build integration

package registry_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// confluent runs a script of testdata with Confluent's Python client.
func confluent(t *testing.T, script string, stdin []byte, args ...string) []byte {
	t.Helper()
	python := rig.Python(t, "confluent-kafka[avro,json,protobuf,schemaregistry]==2.16.2")
	return rig.Output(t, exec.Command(python, append([]string{"-B", filepath.Join("testdata", script)}, args...)...), stdin)
}

func TestAvroRecordsCrossWithConfluentsClient(t *testing.T) {
	url := registrytest.Start(t)
	converter := registrytest.Converter(t, avro.Type(), url, nil)

	note := data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Default: data.String("none")})
	s := data.MustSchema(data.Spec{Type: data.TypeStruct, Name: "shop.Order", Fields: []data.Field{
		{Name: "id", Schema: data.SchemaOf(data.TypeInt16)},
		{Name: "note", Schema: note},
		{Name: "price", Schema: data.MustSchema(data.DecimalSpec(2))},
		{Name: "day", Schema: data.MustSchema(data.DateSpec())},
		{Name: "clock", Schema: data.MustSchema(data.TimeSpec())},
		{Name: "at", Schema: data.MustSchema(data.TimestampSpec())},
		{Name: "counts", Schema: data.MustSchema(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeInt32), Elem: data.SchemaOf(data.TypeFloat64)})},
	}})
	var ours [][]byte
	for _, r := range []data.Record{
		{Topic: "orders", ValueSchema: s, Value: data.Struct([]data.Value{
			data.Int16(-7), {}, data.NewDecimal(-12950, 2).Value(), data.Instant(-data.MillisPerDay), data.Instant(3_723_004),
			data.Instant(1_700_000_000_123), data.Map([]data.Value{data.Int32(1), data.Float64(0.5)}),
		})},
		{Topic: "blobs", ValueSchema: data.SchemaOf(data.TypeBytes), Value: data.Bytes([]byte("raw"))},
		{Topic: "loose", Value: data.Array([]data.Value{data.String("é")})},
	} {
		encode, err := converter.Encoder(t.Context(), r.Topic, r.ValueSchema)
		rig.Must(t, err)
		encoded, err := encode([]byte{}, r.Value)
		rig.Must(t, err)
		ours = append(ours, encoded)
	}
	input, err := json.Marshal(ours)
	rig.Must(t, err)

	// The script fails unless it reads those three values.
	var theirs []struct {
		Value   []byte
		Headers []data.RawHeader
	}
	rig.Must(t, json.Unmarshal(confluent(t, "avro_records.py", input, url), &theirs))
	const want = `struct[int64(1099511627776) "PAID" struct["Köln"] struct[null "x"] decimal(-12.50) 0x00ff ` +
		`"12345678-1234-5678-1234-567812345678" int64(1700000000123456) int64(3723000004) 2023-11-14T22:13:20.123Z ` +
		`map["a" array[float32(1.5) null]] null]`
	if len(theirs) != 2 || len(theirs[1].Headers) != 1 {
		t.Fatalf("want one record with an id and one with a GUID header, got %v", theirs)
	}
	for _, r := range theirs {
		s, v, err := converter.Decode(t.Context(), &data.Origin{Topic: "payments", Headers: r.Headers}, r.Value, new(data.Slab))
		rig.Must(t, err)
		rig.Must(t, s.Validate(v))
		if v.String() != want || s.Name() != "shop.Payment" || s.Version() != data.Some[int32](1) {
			t.Errorf("got %s version %v\n%v\nwant\n%v", s, s.Version(), v, want)
		}
	}
}
