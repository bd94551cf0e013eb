//go:build integration

package bson

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	driver "go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/test/parity/wire"
	"github.com/millrace-cdc/millrace/test/rig"
)

const javaPackage = "io.debezium.connector.mongodb.transforms."

func TestSameRecordsAsDebeziumsTransforms(t *testing.T) {
	g := generator{bsontest.New(3)}
	var cases []Case
	for range 250 {
		cases = append(cases, g.extractCase(), g.routerCase())
	}
	var questions bytes.Buffer
	for _, c := range cases {
		must(t, json.NewEncoder(&questions).Encode(c))
	}
	answers := json.NewDecoder(bytes.NewReader(rig.Output(t, rig.JVM{Classpath: []string{rig.Libraries(t, "debezium-mongodb")}}.Command(t, "wire.TransformOracle"), questions.Bytes())))
	for i := range cases {
		must(t, answers.Decode(&cases[i]))
	}
	CheckTransforms(t, cases)
	Record(t, filepath.Join(rig.Root(t), "internal/source/mongodb/transforms/testdata/java.json.gz"), cases[:40])
}

type generator struct{ bsontest.Generator }

// config gives each option one of its values, or none.
func (g generator) config(options ...[]string) map[string]string {
	config := map[string]string{}
	for _, o := range options {
		if i := g.IntN(len(o)); i > 0 {
			config[o[0]] = o[i]
		}
	}
	return config
}

func (g generator) extractCase() Case {
	c := Case{Subject: javaPackage + "ExtractNewDocumentState", Config: g.config(
		[]string{"delete.tombstone.handling.mode", "drop", "tombstone", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone"},
		[]string{"delete.tombstone.handling.mode.rewrite-with-id", "true"},
		[]string{"array.encoding", "array", "document"},
		[]string{"flatten.struct", "true", "false"}, []string{"flatten.struct.delimiter", "-"},
		[]string{"field.name.adjustment.mode", "none", "avro", "avro_unicode"},
		[]string{"add.fields", "op,source.ts_ms,ts_ms:at", "collection, snapshot, id, updateDescription.updatedFields"}, []string{"add.fields.prefix", "", "x"},
		[]string{"add.headers", "op,db,source.snapshot:s", "total_order,nothing,op:o"}, []string{"add.headers.prefix", "h_"},
	)}
	for n := range 30 {
		id := g.ID(n)
		doc := append(rig.Doc("_id", id), g.document()...)
		// Two names here are the same once adjusted. Java lets one value overwrite the other, and we refuse.
		for c.Config["field.name.adjustment.mode"] == "avro" && bytes.Contains(bsontest.Marshal(doc), []byte("名前")) {
			doc = append(doc[:1], g.document()...)
		}
		c.Inputs = append(c.Inputs, g.event(id, doc, bsontest.Pick(g.Generator, "r", "c", "c", "u", "partial", "d", "tombstone", "heartbeat")))
	}
	return c
}

// document mostly keeps to what Debezium can convert.
func (g generator) document() driver.D {
	// Within an array, Java drops an empty array and nulls the types that it does not know. We do neither.
	if doc := g.Document(3); g.IntN(4) == 0 && !regexp.MustCompile(`[\[,]\[\]|\$(symbol|scope|minKey|maxKey)`).MatchString(bsontest.Marshal(doc).String()) {
		return doc
	}
	scalar := func() any { return g.Scalar(g.IntN(9)) }
	item := func() driver.D {
		return rig.Doc("n", g.Int32(), "in.ner", rig.Doc("z", g.Text(), "1st", g.Double()), "list", driver.A{g.Text()}, "none", rig.Doc())[g.IntN(2):][:1+g.IntN(3)]
	}
	doc := rig.Doc("a", g.Scalar(g.IntN(13)), "b c", rig.Doc("x", scalar(), "é", rig.Doc("y", scalar())), "empty", rig.Doc(), "none", driver.A{},
		"numbers", driver.A{g.Int32(), g.Int32()}, "items", driver.A{item(), item()}, "grid", driver.A{driver.A{g.Text()}, driver.A{g.Text(), g.Text()}})
	g.Shuffle(len(doc), func(i, j int) { doc[i], doc[j] = doc[j], doc[i] })
	return doc[:g.IntN(len(doc))]
}

func (g generator) routerCase() Case {
	c := Case{Subject: javaPackage + "outbox.MongoEventRouter", Config: g.config(
		[]string{"collection.field.event.id", "type"}, []string{"collection.field.event.key", "shard"}, []string{"collection.field.event.payload", "payload", "note"},
		[]string{"collection.field.event.timestamp", "at"}, []string{"collection.field.event.schema.version", "shard"},
		[]string{"collection.fields.additional.placement", "type:header", "type:envelope:kind, shard:partition, at:header:when", "type:header:t,at:envelope", "rare:header"},
		[]string{"collection.field.additional.missing", "ignore"}, []string{"collection.expand.json.payload", "true"},
		[]string{"route.by.field", "type"}, []string{"route.topic.regex", "(?<routedByValue>Ord.*)"}, []string{"route.topic.replacement", "${routedByValue}-events"},
		[]string{"route.tombstone.on.empty.payload", "true"}, []string{"table.op.invalid.behavior", "warn", "error", "fatal"},
	)}
	// Java keeps the first envelope schema for a payload schema or a version, whatever the topic, so each event has its own version.
	for n := range 12 {
		id := g.ID(n)
		doc := rig.Doc("_id", id, "aggregatetype", "Order", "aggregateid", g.Scalar(g.IntN(9)), "type", "Placed", "shard", int32(n), "at", g.Int64N(2e12),
			"note", bsontest.Pick[any](g.Generator, " ", "text", nil), "payload", bsontest.Pick[any](g.Generator, g.document(), g.document(), `{"a": 1}`, "", nil), "rare", true)
		c.Inputs = append(c.Inputs, g.event(id, doc[:len(doc)-g.IntN(6)/5], bsontest.Pick(g.Generator, "r", "c", "c", "c", "c", "u", "d", "tombstone", "heartbeat")))
	}
	return c
}

// event returns a record as Debezium's connector makes it, for the oracle.
func (g generator) event(id any, doc driver.D, kind string) []byte {
	text := func(style bsonjson.Style, v any) data.Value {
		b, _ := style.AppendValue(nil, bsontest.Marshal(rig.Doc("v", v)).Lookup("v"))
		return data.StringOf(b)
	}
	values := func(fields ...data.Value) data.Value { return data.Struct(fields) }
	snapshot := data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Name: "io.debezium.data.Enum", Default: data.String("false")})
	rec := data.Record{
		Topic: "shop.2024.big_orders", Headers: []data.Header{{Name: "first", Schema: data.SchemaOf(data.TypeInt8), Value: data.Int8(1)}},
		KeySchema: debezium.Struct("shop.2024.big_orders.Key", debezium.Field("id", data.TypeString)), Key: values(text(bsonjson.Relaxed|bsonjson.Compact, id)),
		ValueSchema: debezium.Struct("shop.2024.big_orders.Envelope", debezium.JSONField("before"), debezium.JSONField("after"),
			data.Field{Name: "updateDescription", Schema: debezium.Struct("update",
				debezium.ArrayField("removedFields", data.SchemaOf(data.TypeString)), debezium.JSONField("updatedFields")).WithOptional(true)},
			data.Field{Name: "source", Schema: debezium.Struct("source", debezium.Field("ts_ms", data.TypeInt64), data.Field{Name: "snapshot", Schema: snapshot},
				debezium.Field("db", data.TypeString), debezium.Field("collection", data.TypeString))},
			debezium.OptionalField("op", data.TypeString), debezium.OptionalField("ts_ms", data.TypeInt64), debezium.TransactionField()),
	}
	var before, after, update, transaction data.Value
	whole := text(bsonjson.Legacy|bsonjson.Compact, doc)
	if g.IntN(2) == 0 {
		before, transaction = whole, values(data.String("tx"), data.Int64(2), data.Int64(1))
	}
	switch kind {
	case "d":
	case "partial":
		changed := slices.Concat(doc[1:], rig.Doc("address.city", "Lund"))
		kind, update = "u", values(data.Array([]data.Value{data.String("gone")}), text(bsonjson.Relaxed, changed))
	default:
		after = whole
	}
	rec.Value = values(before, after, update, values(data.Int64(1000), data.String("last"), data.String("2024"), data.String("big_orders")), data.String(kind), data.Int64(1234), transaction)
	switch kind {
	case "tombstone":
		rec.ValueSchema, rec.Value = nil, data.Value{}
	case "heartbeat":
		rec.KeySchema = debezium.Struct("io.debezium.connector.common.ServerNameKey", debezium.Field("serverName", data.TypeString))
		rec.ValueSchema, rec.Value = debezium.Struct("io.debezium.connector.common.Heartbeat", debezium.Field("ts_ms", data.TypeInt64)), values(data.Int64(5))
	}
	var w wire.Writer
	w.Record(rec)
	w.Long(-1)
	return w.Output()
}
