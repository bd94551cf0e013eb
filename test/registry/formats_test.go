//go:build integration

package registry_test

import (
	"encoding/json"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf"
	"github.com/millrace-cdc/millrace/internal/convert/protobuf/protoschema"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

// column is a field with its value.
type column struct {
	name  string
	spec  data.Spec
	value data.Value
}

func orderOf(columns ...column) (*data.Schema, data.Value) {
	spec := data.Spec{Type: data.TypeStruct, Name: "shop.Order"}
	var values []data.Value
	for _, c := range columns {
		spec.Fields, values = append(spec.Fields, data.Field{Name: c.name, Schema: data.MustSchema(c.spec)}), append(values, c.value)
	}
	return data.MustSchema(spec), data.Struct(values)
}

func TestProtobufAndJSONRecordsCrossWithConfluentsClient(t *testing.T) {
	s, v := orderOf(
		column{"id", data.Spec{Type: data.TypeInt16}, data.Int16(-7)},
		column{"note", data.Spec{Type: data.TypeString, Optional: true, Default: data.String("none")}, data.Value{}},
		column{"empty", data.Spec{Type: data.TypeString, Optional: true}, data.String("")},
		column{"price", data.DecimalSpec(2), data.NewDecimal(-12950, 2).Value()},
		column{"day", data.DateSpec(), data.Instant(-data.MillisPerDay)},
		column{"clock", data.TimeSpec(), data.Instant(3_723_004)},
		column{"at", data.TimestampSpec(), data.Instant(1_700_000_000_123)},
		column{"counts", data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeInt32), Elem: data.SchemaOf(data.TypeFloat64)},
			data.Map([]data.Value{data.Int32(1), data.Float64(0.5)})},
	)
	for _, c := range []struct {
		script  string
		typ     plugin.ConverterType
		records int
		want    string
	}{
		{"protobuf_records.py", protobuf.Type(), 2,
			`struct[struct[null int32(0)] int64(4294967295) "PAID" struct["Köln"] decimal(-12.50) 2023-11-14T22:13:20.123Z struct[map["a" int32(-1)]]]`},
		{"json_records.py", jsonschema.Type(), 1, `struct[int64(1099511627776) "PAID" struct["Köln"] struct[null int64(0)] "{\"a\":[1]}" null]`},
	} {
		t.Run(c.script, func(t *testing.T) {
			url := registrytest.Start(t, protoschema.Format{}, document.Format{})
			converter := registrytest.Converter(t, c.typ, url, nil)
			encode, err := converter.Encoder(t.Context(), "orders", s)
			rig.Must(t, err)
			ours, err := encode([]byte{}, v)
			rig.Must(t, err)

			// The script fails unless it reads that value.
			var theirs []struct {
				Value   []byte
				Headers []data.RawHeader
			}
			if rig.Must(t, json.Unmarshal(confluent(t, c.script, ours, url), &theirs)); len(theirs) != c.records {
				t.Fatalf("got %d records", len(theirs))
			}
			for _, r := range theirs {
				s, v, err := converter.Decode(t.Context(), &data.Origin{Topic: "payments", Headers: r.Headers}, r.Value, new(data.Slab))
				rig.Must(t, err)
				rig.Must(t, s.Validate(v))
				if v.String() != c.want || s.Name() != "Payment" || s.Version() != data.Some[int32](1) {
					t.Errorf("got %s version %v\n%v\nwant\n%v", s, s.Version(), v, c.want)
				}
			}
		})
	}
}

// BenchmarkFormats runs the three converters on one row of eight columns.
func BenchmarkFormats(b *testing.B) {
	s, v := orderOf(
		column{"id", data.Spec{Type: data.TypeInt64}, data.Int64(1234567)},
		column{"customer", data.Spec{Type: data.TypeString}, data.String("Customer 1234567")},
		column{"email", data.Spec{Type: data.TypeString, Optional: true}, data.String("customer1234567@example.com")},
		column{"quantity", data.Spec{Type: data.TypeInt32}, data.Int32(12)},
		column{"price", data.DecimalSpec(2), data.NewDecimal(129999, 2).Value()},
		column{"weight", data.Spec{Type: data.TypeFloat64}, data.Float64(12.75)},
		column{"paid", data.Spec{Type: data.TypeBoolean}, data.Bool(true)},
		column{"updated_at", data.TimestampSpec(), data.Instant(1_700_000_000_123)},
	)
	url := registrytest.Start(b, protoschema.Format{}, document.Format{})
	for name, typ := range map[string]plugin.ConverterType{"avro": avro.Type(), "protobuf": protobuf.Type(), "json": jsonschema.Type()} {
		converter := registrytest.Converter(b, typ, url, nil)
		encode, err := converter.Encoder(b.Context(), name, s)
		rig.Must(b, err)
		encoded, err := encode([]byte{}, v)
		rig.Must(b, err)
		ctx, from, slab := b.Context(), &data.Origin{Topic: name}, new(data.Slab)
		for action, run := range map[string]func() error{
			"write": func() error { _, err := encode(encoded[:0], v); return err },
			"read":  func() error { _, _, err := converter.Decode(ctx, from, encoded, slab); return err },
		} {
			b.Run(name+"/"+action, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
