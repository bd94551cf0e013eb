package mongokafka

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

type config = map[string]string

func newTestTask(t testing.TB, host *plugintest.Host, configs ...config) *task {
	all := config{}
	for _, c := range configs {
		maps.Copy(all, c)
	}
	return newTask(plugintest.NewSource(t, Type(), all).(*source), data.Value{}, host.Logger())
}

func parse(t testing.TB, texts ...string) (docs []bson.Raw) {
	for _, text := range texts {
		doc, err := bsonjson.ParseDocument(nil, []byte(text))
		if err != nil {
			t.Fatal(text, err)
		}
		docs = append(docs, doc)
	}
	return docs
}

func orders() mongodb.Namespace { return mongodb.Namespace{Database: "shop", Collection: "orders"} }

func inferring() config {
	return config{"publish.full.document.only": "true", "output.format.value": "schema", "output.schema.infer.value": "true"}
}

func declaring(fieldType string) config {
	return config{"publish.full.document.only": "true", "output.format.value": "schema",
		"output.schema.value": `{"type": "record", "name": "r", "fields": [{"name": "n", "type": ` + fieldType + `}]}`}
}

func show(r data.Record) string {
	return fmt.Sprintf("%s %s %s", r.Topic, java.AppendText(nil, r.KeySchema, r.Key), java.AppendText(nil, r.ValueSchema, r.Value))
}

func TestWrongOptions(t *testing.T) {
	for _, c := range [][2]string{
		{"connection.uri", "mongodb://user:se/cret@host"}, {"collection", "c"}, {"pipeline", `{"$match": {}}`}, {"pipeline", `[1]`}, {"collation", `{strength: "x"}`},
		{"topic.namespace.map", `{"a/b": "c"}`}, {"topic.namespace.map", `{"/a": "{table}"}`}, {"topic.namespace.map", `{"a": 1}`}, {"topic.namespace.map", `{"/(": "a"}`},
		{"topic.mapper", "com.example.Mapper"}, {"output.json.formatter", "com.example.Formatter"}, {"mongo.custom.auth.mechanism.enable", "true"},
		{"output.schema.key", `"string"`}, {"output.schema.value", declaring(`["int", "string"]`)["output.schema.value"]}, {"output.schema.value", declaring(`"r"`)["output.schema.value"]},
		{"output.schema.value", declaring(`"int", "default": "x"`)["output.schema.value"]}, {"startup.mode.timestamp.start.at.operation.time", "yesterday"},
		{"startup.mode.copy.existing.namespace.regex", "a)(b"},
	} {
		o := plugin.NewOptions(config{c[0]: c[1]})
		declare(o)
		if faults, _ := o.Finish(); len(faults) != 1 || faults[0].Key != c[0] || strings.Contains(faults.Error(), "cret") {
			t.Errorf("%s gave %v", c, faults)
		}
	}
}

func TestStartTimes(t *testing.T) {
	for _, text := range []string{"30", "1970-01-01T00:00:30.9Z", `{"$timestamp": {"t": 30, "i": 0}}`} {
		if at, ok := parseTime(text); !ok || at != (bson.Timestamp{T: 30}) {
			t.Errorf("%s gave %v", text, at)
		}
	}
}

func TestTopics(t *testing.T) {
	topics := newTestTask(t, &plugintest.Host{}, config{"topic.prefix": "p", "topic.suffix": "s", "topic.separator": "-",
		"topic.namespace.map": `{"*": "rest", "/x\w*(\..*)?": "{db}{sep_coll_sep}log", "xa": "db", "xa.one": "exact", "xb": ""}`}).topics
	for ns, want := range map[string]string{"xa.one": "p-exact-s", "xa.two": "p-db-two-s", "xb.c": "p-xb-c-log-s", "xb": "p-xblog-s", "y.z": "p-rest-s"} {
		if got, err := topics.topic(mongodb.ParseNamespace(ns)); got != want {
			t.Errorf("%s gave %s, %v", ns, got, err)
		}
	}
}

func TestEveryFormOfOffset(t *testing.T) {
	const uri, current, token = "mongodb://u:secret@b:2,a:1/?replicaSet=rs0", "mongodb://a:1,b:2/shop.orders", `"_id": "{\"_data\": \"8201\"}"`
	s := newTestTask(t, &plugintest.Host{}, config{"connection.uri": uri, "database": "shop", "collection": "orders", "copy.existing": "true"}).source
	resume := func(name, text string) (data.Value, mongodb.Position, error) {
		offset, _ := data.ParseJSON([]byte("{" + text + "}"))
		return s.resume(plugin.Positions{plugin.PartitionID(partitionOf(name)): {Partition: partitionOf(name), Offset: offset}})
	}
	for _, c := range [][3]string{
		{current, token, `{"_data": "8201"} false ""`},
		{uri + "/shop.orders", token, `{"_data": "8201"} false ""`},
		{current, token + `, "HEARTBEAT": "true"`, `{"_data": "8201"} false ""`},
		{current, `"_id": "{\"_id\": {\"$oid\": \"0123456789abcdef01234567\"}, \"copyingData\": true}", "copy": "true"`, ` true ""`},
		{current, token + `, "copy": "true", "` + mongodb.ProgressKey + `": "half"`, `{"_data": "8201"} true "half"`},
	} {
		partition, from, err := resume(c[0], c[1])
		if got := fmt.Sprintf("%s %v %q", from.Token, from.Copying, from.Progress); err != nil || got != c[2] || !partition.Equal(partitionOf(c[0])) {
			t.Errorf("%s gave %s under %s, %v", c[1], got, partition, err)
		}
	}
	if _, _, err := resume(current, `"_id": "8201"`); err == nil {
		t.Error("an offset without a token was taken")
	}
	if _, _, err := resume("mongodb://u:secret@old:1/shop.orders", token); err == nil || !strings.Contains(err.Error(), "old:1/shop.orders") || strings.Contains(err.Error(), "secret") {
		t.Errorf("an edit of the hosts gave %v", err)
	}
}

func TestANumberIsNeverCutToFitASchema(t *testing.T) {
	for _, c := range [][3]string{
		{`"int"`, `3.0`, `3`}, {`"int"`, `3.5`}, {`"int"`, `3000000000`}, {`"long"`, `1e19`}, {`"long"`, `NumberDecimal("2.00")`, `2`}, {`["null", "long"]`, `NumberDecimal("2.5")`},
		{`"double"`, `9007199254740993`}, {`["null", "double"]`, `NumberDecimal("2.5")`, `2.5`}, {`"float"`, `1e300`}, {`"long"`, `Timestamp(4102444800, 1)`, `4102444800000`}, {`"int"`, `null`},
	} {
		batch, err := newTestTask(t, &plugintest.Host{}, declaring(c[0])).Documents(orders(), parse(t, `{_id: 1, n: `+c[1]+`}`))
		if (err != nil) != (c[2] == "") || err == nil && show(batch.Records[0]) != `shop.orders {"_id": 1} Struct{n=`+c[2]+`}` {
			t.Errorf("%s gave %v, %v", c, batch, err)
		}
	}
}

func TestAnEventThatDoesNotFitIsNeverDroppedUnseen(t *testing.T) {
	docs := parse(t, `{_id: 1, n: "secret", pin: 1234}`)
	for want, c := range map[string]config{
		`skipped: shop.orders {"_id": 1} {}`:                    {"errors.tolerance": "all"},
		`bad {"_id": 1} {"_id": 1, "n": "secret", "pin": 1234}`: {"mongo.errors.tolerance": "all", "errors.deadletterqueue.topic.name": "bad"},
		"": {"errors.tolerance": "all", "mongo.errors.tolerance": "none"},
	} {
		host := &plugintest.Host{}
		batch, err := newTestTask(t, host, declaring(`"int"`), c).Documents(orders(), docs)
		var got string
		if err == nil {
			for _, r := range batch.Records {
				got += show(r)
			}
			for _, s := range batch.Skipped {
				got, err = got+"skipped: "+show(s.Record), s.Reason
			}
		}
		if got != want {
			t.Errorf("%v gave %q, %v", c, got, err)
		}
		if told := fmt.Sprint(host.Log(), err); !strings.Contains(told, "its string does not fit") || strings.Contains(told, "secret") {
			t.Errorf("%v told %s", c, told)
		}
	}
	if _, err := newTestTask(t, &plugintest.Host{}).Events(parse(t, `{_id: {_data: "82"}, operationType: "insert"}`)); err == nil {
		t.Error("an event without ns was dropped")
	}
}

func TestAMissedLookupIsCountedAndIsNoTombstone(t *testing.T) {
	host := &plugintest.Host{}
	batch, err := newTestTask(t, host, config{"publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true"}).Events(parse(t,
		`{operationType: "update", ns: {db: "a", coll: "b"}, documentKey: {_id: 1}, fullDocument: null}`, `{operationType: "delete", ns: {db: "a", coll: "b"}, documentKey: {_id: 2}}`))
	if err != nil || len(batch.Records) != 1 || show(batch.Records[0]) != `a.b {"_id": 2} null` || !strings.Contains(host.Log(), "count=1") {
		t.Error(batch, err, host.Log())
	}
}

func BenchmarkCopy(b *testing.B) {
	doc := parse(b, `{_id: ObjectId("0123456789abcdef01234567"), first_name: "Annabel", last_name: "Lindqvist", email: "annabel@example.com", rate: 3500.75, tags: ["new"], at: Date(5)}`)[0]
	docs := make([]bson.Raw, 1000)
	for i := range docs {
		docs[i] = doc
	}
	for name, c := range map[string]config{"json": nil, "inferred": inferring()} {
		b.Run(name, func(b *testing.B) {
			task := newTestTask(b, &plugintest.Host{}, c)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = task.Documents(orders(), docs)
			}
		})
	}
}
