//go:build integration && michelin

package transforms

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/test/rig"
)

// Michelin's jar is in no registry, so this test has a tag of its own, and make test checks its recording.
func TestSameAnswersAsMichelin(t *testing.T) {
	const michelin = "com.michelin.kafka.connect.transforms.qlik.replicate."
	g := &generator{t, rand.New(rand.NewPCG(5, 6))}
	var cases []Case
	for range 60 {
		extract := Case{Subject: michelin + "ExtractNewRecordState", Config: g.some(config{},
			"delete.mode", "apply|SKIP|Soft|soft|hard", "add.fields", "operation|changeSequence,transactionLastEvent, transactionEventCounter|Operation",
			"add.headers", "operation|timestamp,transactionEventCounter")}
		onKey := g.oneIn(2)
		convert := Case{Subject: michelin + "ReplicateTimestampConverter" + map[bool]string{true: "$Key", false: "$Value"}[onKey],
			Config: config{"field": "at", "target.type": pick(g, "string", "unix", "Date", "Time", "Timestamp"), "format": "yyyy-MM-dd HH:mm:ss.SSS"}}
		for range 8 {
			extract.Inputs = append(extract.Inputs, g.input(g.replicateMessage()))
			schema, row := g.replicateRow()
			if g.oneIn(2) {
				schema, row = nil, withoutSchema(schema, row, true)
			}
			convert.Inputs = append(convert.Inputs, g.input(data.Record{Topic: "t", KeySchema: schema, Key: row, ValueSchema: schema, Value: row}))
		}
		cases = append(cases, extract, convert)
	}
	askJava(t, rig.JVM{Classpath: []string{os.Getenv("MILLRACE_MICHELIN_JAR")}}, cases)
	Check(t, cases)
	if os.Getenv("MILLRACE_GOLDEN") == "1" && !t.Failed() {
		record(t, "internal/qlik/testdata/java.json.gz", cases)
	}
}

func (g *generator) replicateRow() (*data.Schema, data.Value) {
	schema := debezium.Struct("Data", debezium.Field("id", data.TypeInt64), debezium.OptionalField("email", data.TypeString), debezium.OptionalField("at", data.TypeInt64))
	at := data.Int64(g.Int64N(1<<52) - 1<<51)
	return schema.WithOptional(true), data.Struct([]data.Value{data.Int64(g.Int64N(99)), pick(g, data.String("a@example.com"), data.Value{}), pick(g, at, at, data.Value{})})
}

func (g *generator) replicateMessage() data.Record {
	text := func(name string) data.Field { return debezium.Field(name, data.TypeString) }
	row, after := g.replicateRow()
	_, before := g.replicateRow()
	operation := pick(g, "INSERT", "UPDATE", "DELETE", "delete", "REFRESH")
	headers := debezium.Struct("Headers", text("operation"), text("changeSequence"), text("timestamp"), text("columnMask"),
		debezium.Field("transactionEventCounter", data.TypeInt32), debezium.Field("transactionLastEvent", data.TypeBoolean))
	schema := debezium.Struct("DataRecord", data.Field{Name: "data", Schema: row}, data.Field{Name: "beforeData", Schema: row}, data.Field{Name: "headers", Schema: headers})
	v := data.Struct([]data.Value{after, pick(g, before, data.Value{}), data.Struct([]data.Value{
		data.String(operation), data.String("20240102030405060000000000000000007"), data.String("2024-01-02T03:04:05.060"), data.String("07"), data.Int32(g.Int32N(9)), data.Bool(g.oneIn(2)),
	})})
	if g.oneIn(2) {
		schema = debezium.Struct("Envelope", text("magic"), text("type"), data.Field{Name: "message", Schema: schema})
		v = data.Struct([]data.Value{data.String("atMSG"), data.String("DT"), v})
	}
	switch g.IntN(8) {
	case 0:
		schema, v = nil, data.Value{}
	case 1, 2, 3:
		schema, v = nil, withoutSchema(schema, v, true)
	}
	return data.Record{Topic: "t", KeySchema: data.SchemaOf(data.TypeString), Key: data.String("k"), ValueSchema: schema, Value: v}
}
