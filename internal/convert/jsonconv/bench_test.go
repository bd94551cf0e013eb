package jsonconv

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

// order is a row of eight columns, as a database source makes it.
func order() (*data.Schema, data.Value) {
	text := data.SchemaOf(data.TypeString)
	s := data.MustSchema(data.Spec{Type: data.TypeStruct, Name: "orders", Fields: []data.Field{
		{Name: "id", Schema: data.SchemaOf(data.TypeInt64)},
		{Name: "customer", Schema: text},
		{Name: "email", Schema: text.WithOptional(true)},
		{Name: "quantity", Schema: data.SchemaOf(data.TypeInt32)},
		{Name: "price", Schema: data.MustSchema(data.DecimalSpec(2))},
		{Name: "weight", Schema: data.SchemaOf(data.TypeFloat64)},
		{Name: "paid", Schema: data.SchemaOf(data.TypeBoolean)},
		{Name: "updated_at", Schema: data.MustSchema(data.TimestampSpec())},
	}})
	return s, data.Struct([]data.Value{
		data.Int64(1234567), data.String("Customer 1234567"), data.String("customer1234567@example.com"), data.Int32(12),
		data.NewDecimal(129999, 2).Value(), data.Float64(12.75), data.Bool(true), data.Instant(1_700_000_000_123),
	})
}

func BenchmarkEncode(b *testing.B) {
	s, v := order()
	encode, err := configured(b).Encoder(b.Context(), "", s)
	must(b, err)
	dst := make([]byte, 0, 4096)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := encode(dst, v); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for name, enable := range map[string]string{"envelope": "true", "schemaless": "false"} {
		b.Run(name, func(b *testing.B) {
			c := configured(b, "schemas.enable", enable)
			s, v := order()
			text, ctx, slab := encoded(b, c, s, v), b.Context(), new(data.Slab)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := c.Decode(ctx, nil, text, slab); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
