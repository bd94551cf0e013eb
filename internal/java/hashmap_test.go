package java

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

// test/parity/convert compares many more orders with a real HashMap's.
func TestHashMapOrder(t *testing.T) {
	v, err := data.ParseJSON([]byte(`{"q":1,"b":2,"BB":3,"a":4,"Aa":5,"q":6}`))
	if err != nil {
		t.Fatal(err)
	}
	pairs := v.Items()
	for capacity, want := range map[int]string{16: "{BB=3, Aa=5, q=6, a=4, b=2}", 32: "{BB=3, Aa=5, a=4, b=2, q=6}"} {
		if got := string(AppendText(nil, nil, data.Map(HashMapOrder(pairs, capacity)))); got != want {
			t.Errorf("capacity %d: got %s, want %s", capacity, got, want)
		}
	}
	if !data.Map(pairs).Equal(v) {
		t.Errorf("the input became %v", pairs)
	}
}

func TestDeepHashMapOrder(t *testing.T) {
	raw, err := data.ParseJSON([]byte(`[{"b":1.50,"a":[1e400,0.10000000000000000001,18446744073709551616]}]`))
	if err != nil {
		t.Fatal(err)
	}
	v := data.Struct([]data.Value{raw})
	const want = `struct[array[map["a" array[1e400 0.10000000000000000001 18446744073709551616] "b" float64(1.5)]]]`
	if got := DeepHashMapOrder(v); got.String() != want || v.Items()[0].RawJSON() == nil {
		t.Errorf("got %v, and the input is %v", got, v)
	}
}
