//go:build integration

package transforms

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/test/parity/wire"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestSameAnswersAsDebezium(t *testing.T) {
	g := &generator{t, rand.New(rand.NewPCG(3, 4))}
	var cases []Case
	for range 150 {
		cases = append(cases,
			g.eventCase("ExtractNewRecordState", g.unwrapConfig()),
			g.eventCase("outbox.EventRouter", g.outboxConfig()),
			g.eventCase(pick(g, "ByLogicalTableRouter", "ToLogicalTopicRouter"), g.routerConfig()))
	}
	askJava(t, rig.JVM{Classpath: []string{rig.Libraries(t, "debezium-postgres")}}, cases)
	Check(t, cases)
	if os.Getenv("MILLRACE_GOLDEN") == "1" && !t.Failed() {
		record(t, "internal/debezium/transforms/testdata/java.json.gz", cases[:75])
	}
}

// some keeps each option half of the time, with one of the values that | separates.
func (g *generator) some(always config, pairs ...string) config {
	for i := 0; i < len(pairs); i += 2 {
		if g.oneIn(2) {
			always[pairs[i]] = pick(g, strings.Split(pairs[i+1], "|")...)
		}
	}
	return always
}

func (g *generator) unwrapConfig() config {
	return g.some(config{},
		"delete.tombstone.handling.mode", "drop|tombstone|rewrite|rewrite-with-tombstone|delete-to-tombstone",
		"add.fields", "op|op,table,source.ts_ms|ts_ms:seen, lsn|total_order,file", "add.fields.prefix", "x_|",
		"add.headers", "op|table:from,source.lsn", "add.headers.prefix", "h.",
		"route.by.field", "aggregatetype|note", nullOption, "true|false",
		"drop.fields.header.name", "unchanged", "drop.fields.from.key", "true", "drop.fields.keep.schema.compatible", "false")
}

func (g *generator) outboxConfig() config {
	return g.some(config{},
		"table.expand.json.payload", "true", "table.json.payload.null.behavior", "optional_bytes",
		"table.field.event.key", "id", "table.field.event.timestamp", "at", "route.tombstone.on.empty.payload", "true",
		"route.topic.regex", "(?<routedByValue>or.*)", "route.topic.replacement", "${routedByValue}.events",
		"table.fields.additional.placement", "id:header:other|slot:partition|at:envelope:when,slot:header", "table.op.invalid.behavior", "error|fatal")
}

func (g *generator) routerConfig() config {
	c := g.some(config{"topic.regex": pick(g, `(.*)\.outbox_\d`, `shop\.(public)\..*1`), "topic.replacement": pick(g, "$1.all", "every-$1")},
		"key.enforce.uniqueness", "false", "key.field.name", "shard", "schema.name.adjustment.mode", "avro|avro_unicode")
	if g.oneIn(2) {
		c["key.field.regex"], c["key.field.replacement"] = `.*_([12])`, "$1"
	}
	return c
}

func (g *generator) eventCase(class string, c config) Case {
	// Debezium keeps one schema of the wrapped payload for all routes and tables.
	route, tables := pick(g, "order", "member"), 3
	if class == "outbox.EventRouter" {
		tables = 1
	}
	made := Case{Subject: "io.debezium.transforms." + class, Config: c}
	for range 10 {
		made.Inputs = append(made.Inputs, g.input(g.event(route, 1+g.IntN(tables))))
	}
	return made
}

func (g *generator) input(rec data.Record) json.RawMessage {
	var w wire.Writer
	w.Record(rec)
	w.Long(-1)
	return g.encode(w.Output())
}

func (g *generator) event(route string, table int) data.Record {
	topic := fmt.Sprint("shop.public.outbox_", table)
	required, optional := debezium.Field, debezium.OptionalField
	row := data.MustSchema(data.Spec{Type: data.TypeStruct, Name: topic + ".Value", Optional: true, Fields: []data.Field{
		required("id", data.TypeInt32), required("aggregatetype", data.TypeString), required("aggregateid", data.TypeString),
		optional("payload", data.TypeString), optional("slot", data.TypeInt32),
		{Name: "at", Schema: data.MustSchema(data.Spec{Type: data.TypeInt64, Optional: true, Name: "io.debezium.time.MicroTimestamp"})},
		{Name: "note", Schema: data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Default: data.String("none")})},
	}})
	source := debezium.Struct("source", required("connector", data.TypeString), required("ts_ms", data.TypeInt64), required("table", data.TypeString), optional("lsn", data.TypeInt64))
	transaction := debezium.Struct("event.block", required("id", data.TypeString), required("total_order", data.TypeInt64)).WithOptional(true)
	orNull := func(v data.Value) data.Value { return pick(g, v, v, data.Value{}) }
	newRow := func() data.Value {
		return data.Struct([]data.Value{
			data.Int32(g.Int32N(99)), data.String(route), data.String(g.headerName()), orNull(data.String(g.payload())), orNull(data.Int32(g.Int32N(4))),
			orNull(data.Int64(g.Int64N(1 << 50))), orNull(data.String(pick(g, " ", "urgent"))),
		})
	}
	op := pick(g, "c", "c", "c", "r", "u", "d", "d")
	before, after := data.Value{}, newRow()
	switch op {
	case "u":
		before = orNull(newRow())
	case "d":
		before, after = after, before
	}
	rec := data.Record{
		Topic:     topic,
		KeySchema: data.MustSchema(data.Spec{Type: data.TypeStruct, Name: topic + ".Key", Fields: []data.Field{required("id", data.TypeInt32), optional("slot", data.TypeInt32)}}),
		Key:       data.Struct([]data.Value{data.Int32(g.Int32N(99)), orNull(data.Int32(1))}),
		ValueSchema: debezium.Struct(topic+".Envelope", data.Field{Name: "before", Schema: row}, data.Field{Name: "after", Schema: row}, data.Field{Name: "source", Schema: source},
			data.Field{Name: "transaction", Schema: transaction}, required("op", data.TypeString), optional("ts_ms", data.TypeInt64)),
		Value: data.Struct([]data.Value{
			before, after, data.Struct([]data.Value{data.String("postgresql"), data.Int64(g.Int64N(1 << 41)), data.String("outbox"), orNull(data.Int64(7))}),
			orNull(data.Struct([]data.Value{data.String("5:1"), data.Int64(2)})), data.String(op), data.Int64(g.Int64N(1 << 41)),
		}),
	}
	switch g.IntN(10) {
	case 0:
		rec.ValueSchema, rec.Value = nil, data.Value{}
	case 1:
		rec.ValueSchema, rec.Value = debezium.Struct("Heartbeat", required("ts_ms", data.TypeInt64)), data.Struct([]data.Value{data.Int64(1)})
	case 2, 3, 4:
		// Where Debezium drops fields, it fails on a null value and turns a null field into its default.
		if op != "d" && !after.Items()[6].IsNull() {
			names := []data.Value{data.String("slot"), data.String(pick(g, "aggregateid", "payload", "unknown"))}
			rec.Headers = []data.Header{{Name: "unchanged", Schema: debezium.ArrayField("", data.SchemaOf(data.TypeString)).Schema, Value: data.Array(names)}}
		}
	}
	return rec
}

func (g *generator) payload() string {
	return pick(g, " ", "plain", `{}`, `{"a":`, `{"id":1,"big":5000000000,"price":2.5,"ok":true,"none":null,"tags":["x",null,"é"],"empty":[]}`,
		`{"lines":[{"sku":"a","size":{"w":1}},{"sku":"b","size":{"w":2}}],"grid":[[1,2],[3]]}`, `{"mixed":[1,"a"]}`, `{"numbers":[1,2.5]}`, `{"b":{"c":{"d":null}},"a":"1"}`)
}
