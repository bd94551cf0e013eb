package avro_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
)

func encode(t testing.TB, c plugin.Converter, s *data.Schema, v data.Value) []byte {
	return must(must(c.Encoder(t.Context(), "t", s))([]byte{}, v))
}

func TestConverterFollowsASchemaThatEvolves(t *testing.T) {
	url := registrytest.Start(t)
	c := registrytest.Converter(t, avro.Type(), url, nil)
	latest := registrytest.Converter(t, avro.Type(), url, map[string]string{"auto.register.schemas": "false", "use.latest.version": "true"})
	v1 := structOf("R", "rate", data.SchemaOf(data.TypeInt32))
	v2 := structOf("R", "note", data.SchemaOf(data.TypeString).WithOptional(true), "rate", data.SchemaOf(data.TypeFloat64))

	old := encode(t, c, v1, row(data.Int32(3)))
	if string(old) != "\x00\x00\x00\x00\x01\x06" {
		t.Errorf("wrote %x", old)
	}
	encode(t, c, v2, row(data.Value{}, data.Float64(1)))
	for _, read := range []struct {
		by      plugin.Converter
		b       []byte
		version int32
		want    string
	}{
		{c, old, 1, "struct[int32(3)]"},
		{latest, old, 2, "struct[null float64(3)]"},
		{c, encode(t, latest, v1, row(data.Int32(4))), 2, "struct[null float64(4)]"},
	} {
		s, v, err := read.by.Decode(t.Context(), &data.Origin{Topic: "t"}, read.b, new(data.Slab))
		if err != nil || v.String() != read.want || s.Version() != data.Some(read.version) {
			t.Errorf("got %v, %v, want %s in version %d", v, err, read.want, read.version)
		}
	}

	_, err := c.Encoder(t.Context(), "t", structOf("R", "rate", data.SchemaOf(data.TypeInt64)))
	wantError(t, err, `subject "t-value": the record's schema cannot read the latest one (field "rate": long cannot read double)`)
}

func TestNullIsATombstone(t *testing.T) {
	c := registrytest.Converter(t, avro.Type(), registrytest.Start(t), nil)
	if b := encode(t, c, structOf("R").WithOptional(true), data.Value{}); b != nil {
		t.Errorf("wrote %x", b)
	}
	if s, v, err := c.Decode(t.Context(), &data.Origin{}, nil, nil); s != nil || !v.IsNull() || err != nil {
		t.Errorf("got %v %v %v", s, v, err)
	}
	_, _, err := c.Decode(t.Context(), &data.Origin{}, []byte(`{"json":1}`), nil)
	wantError(t, err, "magic byte")
}

// order returns a converter, an encoder and a row of eight columns.
func order(t testing.TB) (plugin.Converter, plugin.Encoder, data.Value) {
	texts := data.SchemaOf(data.TypeString)
	s := structOf("orders", "id", data.SchemaOf(data.TypeInt64), "customer", texts, "email", texts.WithOptional(true),
		"quantity", data.SchemaOf(data.TypeInt32), "price", data.MustSchema(data.DecimalSpec(2)), "weight", data.SchemaOf(data.TypeFloat64).WithOptional(true),
		"paid", data.SchemaOf(data.TypeBoolean), "at", data.MustSchema(data.TimestampSpec()))
	c := registrytest.Converter(t, avro.Type(), registrytest.Start(t), nil)
	return c, must(c.Encoder(t.Context(), "t", s)), row(data.Int64(1_234_567), data.String("Ada Lovelace"), data.String("ada@example.com"),
		data.Int32(3), data.NewDecimal(12_950, 2).Value(), data.Float64(1.25), data.Bool(true), data.Instant(1_700_000_000_000))
}

func TestARowAllocatesOnlyFromTheSlab(t *testing.T) {
	c, encode, v := order(t)
	dst, from, slab := make([]byte, 0, 256), &data.Origin{Topic: "t"}, new(data.Slab)
	if n := testing.AllocsPerRun(10_000, func() {
		if _, _, err := c.Decode(t.Context(), from, must(encode(dst, v)), slab); err != nil {
			t.Fatal(err)
		}
	}); n > 0 {
		t.Errorf("%v allocations for each row", n)
	}
}

func BenchmarkEncode(b *testing.B) {
	_, encode, v := order(b)
	dst := make([]byte, 0, 256)
	b.ReportAllocs()
	for b.Loop() {
		must(encode(dst, v))
	}
}

func BenchmarkDecode(b *testing.B) {
	c, encode, v := order(b)
	ctx, encoded, from, slab := b.Context(), must(encode(nil, v)), &data.Origin{Topic: "t"}, new(data.Slab)
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := c.Decode(ctx, from, encoded, slab); err != nil {
			b.Fatal(err)
		}
	}
}

// A sink that reads in the latest schema loses no field that is added while it runs, however long its cache may live.
func TestANewSchemaRefreshesTheLatest(t *testing.T) {
	url := registrytest.Start(t)
	source := registrytest.Converter(t, avro.Type(), url, nil)
	sink := registrytest.Converter(t, avro.Type(), url, map[string]string{"use.latest.version": "true", "latest.cache.ttl.sec": "3600"})
	n := data.SchemaOf(data.TypeInt32).WithOptional(true)
	for i, s := range []*data.Schema{structOf("R", "a", n), structOf("R", "a", n, "b", n)} {
		want := row([]data.Value{data.Int32(1), data.Int32(2)}[:i+1]...)
		if _, got, err := sink.Decode(t.Context(), &data.Origin{Topic: "t"}, encode(t, source, s, want), new(data.Slab)); !got.Equal(want) {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	}
}
