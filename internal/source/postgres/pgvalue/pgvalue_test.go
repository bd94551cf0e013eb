package pgvalue

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/java"
)

func options(decimals relational.DecimalMode, times relational.TimeMode) *Options {
	return &Options{Modes: relational.Modes{DecimalMode: decimals, TimeMode: times, BinaryMode: "bytes"}, MoneyDigits: 2, MoneyScale: 2, Placeholder: []byte("?")}
}

func typeOf(name string) *Type {
	if elem, isArray := strings.CutSuffix(name, "[]"); isArray {
		return &Type{Name: "_" + elem, Elem: typeOf(elem)}
	}
	return &Type{Name: name}
}

// The comparison with Debezium covers the usual values. These are the ones that it gets wrong or that need an extension.
func TestValues(t *testing.T) {
	o := options(relational.DecimalPrecise, relational.TimeAdaptive)
	for _, c := range []struct {
		typ        string
		modifier   int
		text, want string
	}{
		{"numeric", 5<<16 | 0x7fe + 4, "12300", "1.23E+4"},
		{"numeric", 5<<16 | 2 + 4, "NaN", "error: decimal.handling.mode"},
		{"money", -1, "-1.234,50 €", "-1234.50"},
		{"money", -1, "-$92,233,720,368,547,758.08", "-92233720368547758.08"},
		{"date", -1, "0001-12-31 BC", "-719163"},
		{"time", -1, "24:00:00", "86400000000"},
		{"timestamp", -1, "294276-12-31 23:59:59", "error: 294247"},
		{"timestamptz", 3, "10000-01-01 00:00:00.5+00", "+10000-01-01T00:00:00.500Z"},
		{"timestamptz", 0, "1890-01-01 00:53:28+00:53:28", "1890-01-01T00:00:00Z"},
		{"interval", -1, "1000 years 00:00:00.000001", "31557600000000001"},
		{"interval", -1, "178000000 years", "error: interval.handling.mode"},
		{"interval", -1, "-infinity", "error: infinite"},
		{"int4[]", -1, "{{1},{2}}", "error: several dimensions"},
		{"interval[]", -1, `{"1 day",NULL}`, "[86400000000, null]"},
		{"vector", 3, "[1,-2.5,3e-07]", "[1.0, -2.5, 3.0E-7]"},
		{"halfvec", 1, "[0.1]", "[0.1]"},
		{"sparsevec", 5, "{1:1.5,3:2}/5", "Struct{dimensions=5,vector={1=1.5, 3=2.0}}"},
		{"sparsevec", 5, "{}/40000", "error: 32,767"},
	} {
		codec := o.Codec(typeOf(c.typ), c.modifier)
		v, err := codec.Decode([]byte(c.text), nil)
		if want, fails := strings.CutPrefix(c.want, "error: "); fails {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s %s: got the error %v", c.typ, c.text, err)
			}
		} else if got := string(java.AppendText(nil, data.MustSchema(codec.Spec), v)); got != want || err != nil {
			t.Errorf("%s %s: got %s, %v; want %s", c.typ, c.text, got, err, want)
		}
	}
}

func TestPostGIS(t *testing.T) {
	const point = "0101000020e6100000000000000000f03f0000000000000040" // SRID=4326;POINT(1 2)
	v, err := options("", "").Codec(typeOf("geography"), -1).Decode([]byte(strings.ToUpper(point)), nil)
	if err != nil || hex.EncodeToString(v.Items()[0].Bytes()) != point || v.Items()[1].Int() != 4326 {
		t.Errorf("got %v, %v", v, err)
	}
}

func TestTimestampsMatchTheLibrary(t *testing.T) {
	random, codec := rand.New(rand.NewPCG(1, 1)), options("", relational.TimeAdaptive).Codec(typeOf("timestamp"), -1)
	for range 2000 {
		micros := random.Int64N(3e17) - 6e16
		text := time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999999")
		if v, err := codec.Decode([]byte(text), nil); err != nil || v.Int() != micros {
			t.Fatalf("%s is %v, %v; want %d", text, v, err, micros)
		}
	}
}

// Every codec has a zero and a placeholder that fit its schema, and no text makes it panic or shows in its error.
func TestEveryCodecInEveryMode(t *testing.T) {
	names := strings.Fields("bool int2 int4 int8 oid float4 float8 numeric money text json uuid bytea bit varbit date time timetz timestamp timestamptz interval " +
		"point box lseg path polygon circle line geometry geography hstore vector halfvec sparsevec other")
	random, pieces := rand.New(rand.NewPCG(2, 2)), strings.Split(`{ } " \ , : - + . 12 7 ( ) [ => NULL secret day`, " ")
	for i, times := range []relational.TimeMode{relational.TimeAdaptive, relational.TimeConnect, relational.TimeISO, relational.TimeNanos, relational.TimeStructured} {
		o := options([]relational.DecimalMode{relational.DecimalPrecise, relational.DecimalDouble, relational.DecimalString}[i%3], times)
		for _, name := range names {
			for _, name := range []string{name, name + "[]"} {
				codec := o.Codec(typeOf(name), -1)
				schema := data.MustSchema(codec.Spec)
				if codec.Zero.IsNull() || schema.Validate(codec.Zero) != nil || schema.WithOptional(true).Validate(codec.Unavailable) != nil {
					t.Errorf("%s under %s has the zero %v and the placeholder %v", name, times, codec.Zero, codec.Unavailable)
				}
				for range 100 {
					text := ""
					for random.IntN(6) > 0 {
						text += pieces[random.IntN(len(pieces))]
					}
					if _, err := codec.Decode([]byte(text), nil); err != nil && strings.Contains(err.Error(), "secret") {
						t.Fatalf("%s shows its text: %v", name, err)
					}
				}
			}
		}
	}
}
