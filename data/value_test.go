package data_test

import (
	"math"
	"runtime"
	"testing"
	"weak"

	"github.com/millrace-cdc/millrace/data"
)

func TestOnlyLikeValuesAreEqual(t *testing.T) {
	values := func() []data.Value {
		a, b := data.String("a"), data.String("b")
		return []data.Value{
			{}, data.Bool(false), data.Bool(true), data.Int8(1), data.Int16(1), data.Int32(1), data.Int64(1), data.Instant(1),
			data.Float32(0), data.Float64(0), data.Float64(math.Copysign(0, -1)), data.Float64(math.NaN()),
			data.String(""), data.Bytes(nil), a, data.Bytes([]byte("a")),
			data.NewDecimal(1, 0).Value(), data.NewDecimal(10, 1).Value(), data.NewDecimal(1, -1).Value(),
			data.Array(nil), data.Map(nil), data.Struct(nil), data.Array([]data.Value{a, b}), data.Array([]data.Value{b, a}),
			data.Array([]data.Value{data.String("ab"), data.String("")}), data.Array([]data.Value{data.Array([]data.Value{a}), b}),
		}
	}
	for i, v := range values() {
		for j, w := range values() {
			if v.Equal(w) != (i == j) {
				t.Errorf("%v equals %v: %v", v, w, v.Equal(w))
			}
		}
	}
}

func TestAccessorsOfAnotherKindGiveZero(t *testing.T) {
	d := data.NewDecimal(-7, -3).Value()
	if d.Kind() != data.KindDecimal || d.Decimal().String() != "-7E+3" {
		t.Fatalf("got %v", d)
	}
	if _, found := d.Get("a"); found || d.Bool() || d.Int() != 0 || d.Float() != 0 || d.Bytes() != nil || d.Items() != nil || d.RawJSON() != nil {
		t.Error("a decimal passes for another kind")
	}
	if data.Int8(-7).Int() != -7 || data.String("7").Decimal().String() != "0" {
		t.Error("an integer lost its sign, or a string passes for a decimal")
	}
}

func TestSlabSlicesAreZeroAndApart(t *testing.T) {
	for _, slab := range []*data.Slab{new(data.Slab), nil} {
		var values [][]data.Value
		var texts [][]byte
		for n := range 400 {
			vs, text := slab.Values(n), slab.Bytes(30*n)
			if vs == nil || len(vs) != n || cap(vs) != n || len(text) != 30*n || cap(text) != 30*n {
				t.Fatalf("slices for %d have the wrong length, or room to append over a neighbour", n)
			}
			for i := range vs {
				if !vs[i].IsNull() || text[30*i] != 0 {
					t.Fatalf("slices for %d are not zero", n)
				}
				vs[i], text[30*i] = data.StringOf(slab.Copy([]byte{byte(n)})), byte(n)
			}
			values, texts = append(values, vs), append(texts, text)
		}
		runtime.GC()
		for n, vs := range values {
			for i, v := range vs {
				if v.Bytes()[0] != byte(n) || texts[n][30*i] != byte(n) {
					t.Fatalf("slices for %d were overwritten", n)
				}
			}
		}
	}
}

func TestSlabLetsGoOfEarlierRecords(t *testing.T) {
	var slab data.Slab
	var first weak.Pointer[data.Value]
	for i := range 100_000 {
		slab.NextRecord()
		// With these sizes each block ends between a row and the envelope that points to it.
		row := slab.Values(1)
		slab.Values(2)[0] = data.Struct(row)
		if i == 5000 {
			first = weak.Make(&row[0])
		}
	}
	runtime.GC()
	if first.Value() != nil {
		t.Error("an early record is still alive")
	}
	runtime.KeepAlive(&slab)
}
