package transforms_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/transforms"
	"github.com/millrace-cdc/millrace/plugin"
	parity "github.com/millrace-cdc/millrace/test/parity/bson"
)

const extract, route = 0, 1

func TestRecordsRecordedFromDebezium(t *testing.T) {
	parity.CheckTransforms(t, parity.Golden[parity.Case](t, "testdata/java.json.gz"))
}

// event returns a change event: a delete if after is empty.
func event(after string) data.Record {
	rec := data.Record{
		KeySchema: debezium.Struct("t.Key", debezium.Field("id", data.TypeString)), Key: data.Struct([]data.Value{data.String("1")}),
		ValueSchema: debezium.Struct("t.Envelope", debezium.JSONField("after"), debezium.Field("op", data.TypeString)),
		Value:       data.Struct([]data.Value{data.String(after), data.String("c")}),
	}
	if after == "" {
		rec.Value = data.Struct([]data.Value{{}, data.String("d")})
	}
	return rec
}

func apply(t testing.TB, which int, config map[string]string, records ...data.Record) (out []data.Record, err error) {
	o := plugin.NewOptions(config)
	made := transforms.Types()[which].(plugin.TransformType).New(o)
	if faults, _ := o.Finish(); len(faults) > 0 {
		t.Fatal(faults)
	}
	for i := 0; i < len(records) && err == nil; i++ {
		out, err = made.Apply(out, &records[i], nil)
	}
	return out, err
}

func values(records []data.Record) (text string) {
	for _, r := range records {
		text += string(java.AppendText(nil, r.ValueSchema, r.Value)) + ";"
	}
	return text
}

func TestDocumentsThatDebeziumFailsOnOrDamages(t *testing.T) {
	for after, want := range map[string]string{
		`{"a": [null,1],"b": [[],[2]]}`:                   `Struct{a=[null, 1],b=[[], [2]]};`,
		`{"a": [{"x": {"y": 1}},{"x": {"z": 2}},{}]}`:     `Struct{a=[Struct{x=Struct{y=1}}, Struct{x=Struct{z=2}}, Struct{}]};`,
		`{"a": {"$minKey": 1},"b": {"$symbol": "s"}}`:     `Struct{a={"$minKey": 1},b=s};`,
		`{"a": {"$timestamp": {"t": 4102444800,"i": 1}}}`: `Struct{a=Fri Jan 01 00:00:00 UTC 2100};`,
	} {
		if out, err := apply(t, extract, nil, event(after)); err != nil || values(out) != want {
			t.Errorf("%s gave %s, %v", after, values(out), err)
		}
	}
	mixed := event(`{"a": [1,"secret",{"b": [2]},[]]}`)
	if _, err := apply(t, extract, nil, mixed); err == nil || !strings.Contains(err.Error(), `field "a"`) || strings.Contains(err.Error(), "secret") {
		t.Error(err)
	}
	if out, err := apply(t, extract, map[string]string{"array.encoding": "document"}, mixed); values(out) != `Struct{a=Struct{_0=1,_1=secret,_2=Struct{b=Struct{_0=2}},_3=Struct{}}};` {
		t.Error(values(out), err)
	}
}

func TestDeleteOptionsOfEarlierReleases(t *testing.T) {
	tombstone := event("")
	tombstone.ValueSchema, tombstone.Value = nil, data.Value{}
	for want, config := range map[string]map[string]string{
		"":                             {"drop.tombstones": "true"},
		"null;":                        {"drop.tombstones": "false"},
		"null;null;":                   {"drop.tombstones": "false", "delete.handling.mode": "none"},
		"Struct{__deleted=true};":      {"delete.handling.mode": "rewrite"},
		"Struct{__deleted=true};null;": {"delete.handling.mode": "drop", "delete.tombstone.handling.mode": "rewrite-with-tombstone"},
	} {
		if out, err := apply(t, extract, config, event(""), tombstone); err != nil || values(out) != want {
			t.Errorf("%v gave %s, %v", config, values(out), err)
		}
	}
}

func TestAFlattenedDocumentMayStillBeWidened(t *testing.T) {
	out, err := apply(t, extract, map[string]string{"flatten.struct": "true", "add.fields": "op"}, event(`{"a": {"b": null}}`))
	if err != nil || out[0].ValueSchema.Basis() != data.Inferred || out[0].ValueSchema.Item(0).Basis() != data.OnlyNull {
		t.Error(out, err)
	}
}

func TestEachRouteHasItsOwnEnvelopeAndADateIsATimestamp(t *testing.T) {
	const text = `{"_id": 1,"aggregatetype": %q,"aggregateid": 7,"payload": "p","at": {"$date": 5},"unread": [1,"mixed"]}`
	out, err := apply(t, route, map[string]string{"collection.field.event.timestamp": "at", "collection.fields.additional.placement": "_id:envelope"},
		event(fmt.Sprintf(text, "Order")), event(fmt.Sprintf(text, "Refund")))
	if err != nil || out[1].Topic != "outbox.event.Refund" || out[1].ValueSchema.Name() != "io.debezium.data.Refund.Json" || out[1].Timestamp != data.Some[int64](5) {
		t.Error(out, err)
	}
}

func BenchmarkExtractNewDocumentState(b *testing.B) {
	made, slab := transforms.Types()[extract].(plugin.TransformType).New(plugin.NewOptions(nil)), new(data.Slab)
	rec := event(`{"_id": {"$oid": "0123456789abcdef01234567"},"name": "Annabel Lindqvist","rate": 3500.75,"visits": {"$numberLong": "12"},"tags": ["new","north"],"at": {"$date": 1700000000000}}`)
	var out []data.Record
	b.ReportAllocs()
	for b.Loop() {
		out, _ = made.Apply(out[:0], &rec, slab)
	}
}
