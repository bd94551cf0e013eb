//go:build integration

package wire_test

import (
	"fmt"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/test/parity/wire"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestRecordsComeBackFromJava(t *testing.T) {
	var w wire.Writer
	var sent []data.Record
	for seed := range 500 {
		key, value := datatest.Schema(1).Example(seed), datatest.Struct(3).Example(seed)
		r := data.Record{
			Topic:     datatest.Text().Example(seed),
			KeySchema: key, Key: datatest.Value(key).Example(seed), ValueSchema: value, Value: datatest.Value(value).Example(seed),
		}
		if seed%2 == 0 {
			r.Partition, r.Timestamp = data.Some(int32(seed)), data.Some(int64(seed)<<33)
			r.Headers = []data.Header{{Name: "a", Schema: key, Value: r.Key}, {Name: "a"}, {Name: "b", Value: data.Int8(1)}}
		}
		sent = append(sent, r)
		w.Record(r)
	}
	r := wire.NewReader(rig.Output(t, rig.Java(t, "wire.Echo"), w.Output()))
	for _, want := range sent {
		got := r.Record()
		rig.Must(t, r.Err())
		if fmt.Sprint(got) != fmt.Sprint(want) || got.KeySchema != want.KeySchema || got.ValueSchema != want.ValueSchema {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
