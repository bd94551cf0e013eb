package suite

import (
	"fmt"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/unavailable"
	"github.com/millrace-cdc/millrace/internal/sink/jdbc"
	"github.com/millrace-cdc/millrace/plugin"
)

// Debezium opens a task of the sink under Debezium's names.
func (f Fixture) Debezium(configs ...Props) plugin.SinkTask {
	f.Helper()
	return openDebezium(f, f.Props, configs...)
}

func openDebezium(t testing.TB, confluent Props, configs ...Props) plugin.SinkTask {
	t.Helper()
	connection := Props{}
	for key, value := range confluent {
		if key == "connection.user" {
			key = "connection.username"
		}
		connection[key] = value
	}
	return Open(t, Configure(t, jdbc.DebeziumType(), append([]Props{connection}, configs...)...))
}

// Named returns the optional schema of one of Debezium's types, with a struct's fields as [Struct] takes them.
func Named(name string, t data.Type, fields ...any) *data.Schema {
	spec := Struct(fields...).Spec()
	spec.Type, spec.Name = t, "io.debezium."+name
	return Optional(spec)
}

// Fields returns a struct of values as [Record] takes them.
func Fields(values ...any) data.Value { return Record("", nil, values...).Value }

func debeziumTypes(f Fixture) {
	f.Exec("CREATE TABLE t (id bigint, v varchar(60), n bigint)")
	bits := Optional(data.Spec{Type: data.TypeBytes, Name: "io.debezium.data.Bits", Parameters: []data.Parameter{{Name: "length", Value: "12"}}})
	var stamp []any
	for _, name := range []string{"year", "month", "day", "hour", "minute", "second", "nanos", "offsetSeconds"} {
		stamp = append(stamp, name, data.TypeInt32)
	}
	task := f.Task(Props{"db.timezone": "America/Los_Angeles"})
	for id, c := range []struct {
		schema *data.Schema
		value  any
		want   string
	}{
		{Named("time.Date", data.TypeInt32), -719_162, "0001-01-01"},
		{Named("time.Time", data.TypeInt32), 86_399_999, "23:59:59.999"},
		{Named("time.MicroTime", data.TypeInt64), 1, "00:00:00.000001"},
		{Named("time.NanoTime", data.TypeInt64), 1, "00:00:00.000000001"},
		{Named("time.Timestamp", data.TypeInt64), -1, "1969-12-31 23:59:59.999"},
		{Named("time.MicroTimestamp", data.TypeInt64), 1710037800000001, "2024-03-10 02:30:00.000001"}, // an hour that the zone skips
		{Named("time.MicroTimestamp", data.TypeInt64), 9223372036825200000, "infinity"},
		{Named("time.NanoTimestamp", data.TypeInt64), 1, "1970-01-01 00:00:00.000000001"},
		{Named("time.ZonedTimestamp", data.TypeString), "2024-01-01T00:00:00Z", "2024-01-01T00:00:00Z"},
		{Named("time.StructuredZonedTimestamp", data.TypeStruct, stamp...), Fields(2024, 1, 1, 9, 0, 0, 5000, 3600), "2024-01-01 00:00:00.000005"},
		{Named("time.StructuredDate", data.TypeStruct, stamp[:6]...), Fields(2024, 2, 29), "2024-02-29"},
		{Named("time.MicroDuration", data.TypeInt64), -90_061_500_000, "PT-25H-1M-1.5S"},
		{Named("time.StructuredDuration", data.TypeStruct, "months", data.TypeInt32, "seconds", data.TypeInt64, "nanos", data.TypeInt32), Fields(14, 60, -1000), "P0Y14M0DT0H0M59.999999S"},
		{Named("time.Year", data.TypeInt32), 2024, "2024"},
		{Named("data.EnumSet", data.TypeString), "a,b", "a,b"},
		{Named("data.VariableScaleDecimal", data.TypeStruct, "scale", data.TypeInt32, "value", data.TypeBytes), Fields(3, data.Bytes([]byte{0xfb, 0x2e})), "-1.234"},
		{Named("data.geometry.Point", data.TypeStruct, "x", data.TypeFloat64, "y", data.TypeFloat64), Fields(data.Float64(1.5), data.Float64(-2)), "(1.5,-2)"},
		{bits, data.Bytes([]byte{0x05, 0x01}), "000100000101"},
	} {
		f.Write(task, Record("t", Struct("id", data.TypeInt64, "v", c.schema), id, c.value))
		f.Expect(fmt.Sprint("SELECT v FROM t WHERE id = ", id), c.want)
	}

	// A column of numbers takes the count itself.
	for _, r := range []data.Record{Record("t", Struct("n", Named("time.MicroTimestamp", data.TypeInt64)), 7), Record("t", Struct("n", bits), data.Bytes([]byte{0, 1}))} {
		f.Write(task, r)
	}
	f.Expect("SELECT n FROM t WHERE n > 0 ORDER BY n", "7 256")
	f.Refuses(0, "within a day", task, Record("t", Struct("v", Named("time.MicroTime", data.TypeInt64)), -1))

	row := Struct("day", Named("time.Date", data.TypeInt32), "at", Named("time.Timestamp", data.TypeInt64), "fine", Named("time.MicroTimestamp", data.TypeInt64))
	f.Write(f.Task(Automatic()), Record("made", row, 19783, 1500, 1_000_001))
	f.Expect("SELECT "+f.Millis("day")+", "+f.Millis("at")+", "+f.text("fine")+" FROM made", "1709251200000,1500,1970-01-01 00:00:01.000001")
}

func replicaOfEnvelopes() Props {
	return Props{"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "truncate.enabled": "true", "schema.evolution": "basic"}
}

// event returns a change of the row with that id in the source's table items. A body is the row after it.
func event(topic, op string, id int, body ...any) data.Record {
	row, source := Optional(Struct("id", data.TypeInt64, "body", data.TypeString).Spec()), Struct("table", data.TypeString)
	envelope := Struct("before", row, "after", row, "source", source, "op", data.TypeString).Spec()
	envelope.Name = topic + ".Envelope"
	var before, after any
	if len(body) > 0 {
		after = Fields(id, body[0])
	} else if op == "d" {
		before = Fields(id, nil)
	}
	r := at(0, Record(topic, data.MustSchema(envelope), before, after, Fields("items"), op))
	if op != "t" {
		r.KeySchema, r.Key = Struct("id", data.TypeInt64), Fields(id)
	}
	return r
}

func tombstoneOf(r data.Record) data.Record {
	r.ValueSchema, r.Value = nil, data.Value{}
	return r
}

func envelopes(f Fixture) {
	const topic = "shop.public.items"
	task := f.Debezium(replicaOfEnvelopes())
	f.Write(task, event(topic, "t", 0), event(topic, "r", 1, "a"), event(topic, "c", 2, "b"), event(topic, "t", 0), event(topic, "c", 3, "c"), event(topic, "c", 4, "d"),
		event(topic, "u", 3, "C"), event(topic, "d", 4), tombstoneOf(event(topic, "d", 4)), event(topic, "u", 3, unavailable.Default), event(topic, "m", 0))
	f.Expect("SELECT * FROM shop_public_items", "3,C")

	loose := JSON(topic, `{"before":null,"after":{"id":5,"body":"e"},"source":{},"op":"c"}`)
	cloud := JSON(topic, `{"specversion":"1.0","iodebeziumop":"c","data":{"before":null,"after":{"id":6,"body":"f"}}}`)
	loose.Key, cloud.Key = parse(`{"id":5}`), parse(`{"id":6}`)
	flat := event(topic, "c", 7, "g")
	flat.ValueSchema, flat.Value = Struct("body", data.TypeString), Fields("g")
	f.Write(task, loose, cloud, flat, Record("shop", Named("connector.mysql.SchemaChangeValue", data.TypeStruct, "ddl", data.TypeString), "DROP"))
	f.Expect("SELECT * FROM shop_public_items ORDER BY id", "3,C 5,e 6,f 7,g")
	f.Refuses(0, "op is none", task, event(topic, "x", 1, "a"))
	f.Refuses(0, "ExtractNewDocumentState", task, JSON(topic, `{"after":"{}","source":{},"op":"c"}`))

	// The insert that ends a change of key lacks the large value.
	for name, want := range map[string]string{"narrow": "2,large", "wide": "2,NULL"} {
		gone := event(name, "d", 1)
		gone.Headers, gone.Origin.Headers = []data.Header{{}}, []data.RawHeader{{Name: "__debezium.newkey", Value: []byte(`{"id":2}`)}}
		f.Write(task, event(name, "c", 1, "large"), gone, tombstoneOf(gone))
		f.Write(task, event(name, "c", 2, unavailable.Default))
		f.Expect("SELECT * FROM "+name, want)
	}
}

func envelopeOptions(f Fixture) {
	changes := func(topic string) []data.Record {
		return []data.Record{event(topic, "c", 1, "a"), event(topic, "c", 2, "b"), event(topic, "d", 1), tombstoneOf(event(topic, "d", 1))}
	}
	f.Write(f.Debezium(Props{"schema.evolution": "basic"}), append(changes("plain"), event("plain", "t", 0))...)
	f.Expect("SELECT * FROM plain ORDER BY id", "1,a 2,b")

	f.Write(f.Debezium(replicaOfEnvelopes(), Props{"table.name.format": "${topic}_${source.table}", "primary.key.mode": "record_value", "primary.key.fields": "id"}), changes("a.b")...)
	f.Expect("SELECT * FROM a_b_items", "2,b")

	f.Write(f.Debezium(replicaOfEnvelopes(), Props{"field.exclude.list": "other:id, bare : body"}), append(changes("bare"), changes("full_rows")...)...)
	f.Expect("SELECT * FROM bare, full_rows", "2,2,b")

	headed := event("headed", "c", 1, "a")
	headed.Headers = []data.Header{{Name: "tenant", Value: data.String("x")}, {Name: "trace", Value: data.String("y")}}
	f.Write(f.Debezium(replicaOfEnvelopes(), Props{"primary.key.mode": "record_header", "primary.key.fields": "tenant"}), headed, headed, tombstoneOf(headed))
	f.Expect("SELECT * FROM headed", "1,a,x")

	f.Fails(plugin.ClassFatal, "schema.evolution=basic", f.Debezium(), event("absent", "c", 1, "a"))
}
