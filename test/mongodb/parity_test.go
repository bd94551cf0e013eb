//go:build integration

package mongodb_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// The clocks of an envelope, a heartbeat and a copied document's source block, and the run's id.
var clocks = regexp.MustCompile(`("op":"\w","ts_ms":|"payload":\{"ts_ms":|runId=)[\w-]+|"ts_ms":\d+(,"snapshot":"(?:true|last)",.*?)"ts_us":\d+,"ts_ns":\d+`)

func render(r *kgo.Record) string {
	text := fmt.Sprintf("%s %s", r.Key, r.Value)
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s=%s", h.Key, h.Value)
	}
	return clocks.ReplaceAllString(text, "$1$2")
}

// parityConfigs are the connectors that both sides run, by name and topic prefix.
func parityConfigs(db string) map[string]rig.Props {
	items := db + ".items"
	return map[string]rig.Props{
		"plain": {"collection.exclude.list": db + ".halted", "heartbeat.interval.ms": "200"},
		"images": {
			"collection.include.list": db + `\.(items|9 lives)`, "capture.mode": "change_streams_update_full_with_pre_image", "capture.mode.full.update.type": "post_image",
			"provide.transaction.metadata": "true", "field.exclude.list": "*.*.secret,*.items.list.secret", "field.renames": "*.items.nested.old:new",
			"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false",
			"key.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter": "org.apache.kafka.connect.json.JsonConverter",
		},
		"diffs": {
			"filters.match.mode": "literal", "collection.include.list": items + "," + db + ".9 lives", "capture.mode": "change_streams", "tombstones.on.delete": "false",
			"extended.headers.enabled": "false", "schema.name.adjustment.mode": "avro", "topic.delimiter": "-", "provide.transaction.metadata": "true",
			"snapshot.collection.filter.overrides": items, "snapshot.collection.filter.overrides." + items: "{n: {$lt: 10}}",
		},
		"picky": {
			"capture.scope": "collection", "capture.target": items, "snapshot.mode": "no_data", "skipped.operations": "u", "schema.name.adjustment.mode": "avro_unicode",
			"cursor.pipeline": `[{"$match": {"fullDocument.n": {"$ne": 105}}}]`, "heartbeat.interval.ms": "200",
		},
		"halted": {"collection.include.list": db + ".halted", "millrace.snapshot.chunk.size": "10", "snapshot.max.threads": "1"},
	}
}

// workload writes documents of every type and changes them in every way.
type workload struct {
	t            *testing.T
	g            bsontest.Generator
	items, other *mongo.Collection
}

func (w workload) insert(ctx context.Context, n int) any {
	id := w.g.ID(n)
	document := doc("_id", id, "n", n, "secret", "s", "nested", doc("old", w.g.Value(1), "kept", w.g.Double()), "scalar", w.g.Scalar(n%bsontest.Kinds),
		"list", bson.A{doc("secret", 1), doc("text", w.g.Text()), 3}, "tail", bson.A{strings.Repeat("long ", 40), 2, 3}, "any", w.g.Document(2))
	did(w.t)(w.items.InsertOne(ctx, document))
	return id
}

func (w workload) change(ctx context.Context, n int) {
	key := doc("_id", w.insert(ctx, n))
	switch n % 6 {
	case 0:
		did(w.t)(w.items.UpdateOne(ctx, key, doc("$set", doc("nested.old", w.g.Value(2), "nested.z", w.g.Scalar(n%bsontest.Kinds), "list.1.secret", 2))))
	case 1:
		did(w.t)(w.items.UpdateOne(ctx, key, doc("$unset", doc("secret", 1, "scalar", 1, "nested.old", 1), "$set", doc("any", w.g.Document(2)))))
	case 2:
		did(w.t)(w.items.UpdateOne(ctx, key, mongo.Pipeline{doc("$set", doc("tail", doc("$slice", bson.A{"$tail", 2})))}))
	case 3:
		did(w.t)(w.items.ReplaceOne(ctx, key, w.g.Document(2)))
	case 4:
		did(w.t)(w.items.UpdateOne(ctx, key, doc("$set", doc("nested", doc("old", 1, "x", w.g.Text())))))
		did(w.t)(w.items.DeleteOne(ctx, key))
	default:
		did(w.t)(w.other.InsertOne(ctx, doc("_id", int64(n), "secret", 1)))
	}
}

func (w workload) run(first, last int) {
	for n := first; n < last; n += 10 {
		rig.Must(w.t, w.items.Database().Client().UseSession(w.t.Context(), func(ctx context.Context) error {
			session := mongo.SessionFromContext(ctx)
			for i := range 10 {
				if i == 2 || i == 6 {
					rig.Must(w.t, session.StartTransaction())
				}
				if w.change(ctx, n+i); i == 5 || i == 8 {
					rig.Must(w.t, session.CommitTransaction(ctx))
				}
			}
			return nil
		}))
	}
}

// oldConfig is a config written for Debezium 2.4.
func oldConfig(m *rig.Mongo) rig.Props {
	return rig.Props{
		"name": "src-mongo-debezium-cdc-consultants", "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
		"mongodb.connection.string": m.URI(), "mongodb.connection.mode": "replica_set", "mongodb.user": "root", "mongodb.password": "Password1234",
		"database.include.list": "sales", "collection.include.list": "sales.consultants", "topic.prefix": "mongo_src",
		"capture.mode": "change_streams_update_full", "tasks.max": "1",
	}
}

func hire(t *testing.T, consultants *mongo.Collection, names ...string) {
	for _, name := range names {
		did(t)(consultants.InsertOne(t.Context(), doc("first_name", name, "rate", 3000.0, "status", "perm", "created_at", time.Now(), "updated_at", time.Now())))
	}
}

// TestParity runs two lanes side by side. Java starts one and Millrace the other.
// Then each takes over the other's offset file, and the lanes must end equal.
func TestParity(t *testing.T) {
	t.Parallel()
	m, kafka := sharedMongo(t), servers.Kafka(t)
	db, consultants := m.Client.Database("parity"), m.Client.Database("sales").Collection("consultants")
	w := workload{t, bsontest.New(7), db.Collection("items"), db.Collection("9 lives")}
	rig.Must(t, db.CreateCollection(t.Context(), "items", options.CreateCollection().SetChangeStreamPreAndPostImages(doc("enabled", true))))
	insert(t, w.other, 1, 3)
	for n := range 60 {
		w.insert(t.Context(), n)
	}
	hire(t, consultants, "John", "Tom", "Jane", "Duke", "Peter", "Rick", "Tommy", "Jill", "Honey", "Bell")
	// A document too large for Kafka stops both sides in the middle of a snapshot.
	halted := db.Collection("halted")
	insert(t, halted, 1, 99)
	did(t)(halted.InsertOne(t.Context(), doc("_id", 100, "text", strings.Repeat("x", 2<<20))))
	insert(t, halted, 101, 200)

	lanes := map[string]rig.WorkerConfig{}
	for _, lane := range []string{"a", "b"} {
		router := rig.Props{"transforms": "lane", "transforms.lane.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.lane.regex": ".*", "transforms.lane.replacement": lane + ".$0"}
		config := rig.WorkerConfig{
			Worker:     kafka.WorkerProps(t).With(rig.Props{"plugin.path": rig.Jars(t, "debezium-mongodb"), "offset.flush.interval.ms": "200"}),
			Connectors: []rig.Props{oldConfig(m).With(router)},
		}
		for name, more := range parityConfigs(db.Name()) {
			config.Connectors = append(config.Connectors, connector(m, db).With(rig.Props{"name": name, "topic.prefix": name}).With(more).With(router))
		}
		lanes[lane] = config
	}
	phase := func(javaLane, ourLane string, done func(lane string) error) {
		t.Helper()
		// Debezium no longer takes that connection mode.
		forJava := lanes[javaLane]
		forJava.Connectors = append([]rig.Props{forJava.Connectors[0].With(rig.Props{"mongodb.connection.mode": "sharded"})}, forJava.Connectors[1:]...)
		java, ours := rig.StartJavaWorker(t, forJava), rig.StartMillraceWorker(t, lanes[ourLane])
		ours.Eventually(t, "Millrace", func() error { return done(ourLane) })
		java.Eventually(t, "Java", func() error { return done(javaLane) })
		ours.Stop(t)
		java.Stop(t)
	}
	const consultantsTopic = ".mongo_src.sales.consultants"
	phase("a", "b", func(lane string) error {
		stored := func(connector, name string) bool { return !storedMember(lanes[lane].Worker, connector, name).IsNull() }
		if !stored("halted", "initsync") || !stored("picky", "resume_token") {
			return errors.New("the unfinished snapshot or the idle position is not stored")
		}
		return errors.Join(kafka.HasRecords(lane+consultantsTopic, 10), kafka.HasRecords(lane+".plain.parity.items", 60), kafka.HasRecords(lane+".images.parity.items", 60),
			kafka.HasRecords(lane+".diffs-parity-items", 10), kafka.HasRecords(lane+".__debezium-heartbeat.plain", 1), kafka.HasRecords(lane+".halted.parity.halted", 1))
	})

	// Nothing reads meanwhile, so both sides' lookups see the same documents.
	events, err := db.Watch(t.Context(), mongo.Pipeline{doc("$match", doc("ns.coll", doc("$ne", "halted")))},
		options.ChangeStream().SetFullDocument(options.WhenAvailable).SetFullDocumentBeforeChange(options.WhenAvailable))
	rig.Must(t, err)
	defer events.Close(context.Background())
	w.run(100, 280)
	did(t)(w.items.InsertOne(t.Context(), doc("_id", "the end")))
	did(t)(halted.DeleteOne(t.Context(), doc("_id", 100)))
	hire(t, consultants, "Saurav")
	did(t)(consultants.UpdateOne(t.Context(), doc("first_name", "Saurav"), doc("$set", doc("rate", 6500.0), "$currentDate", doc("updated_at", true))))
	hire(t, consultants, "Tim")
	did(t)(consultants.DeleteOne(t.Context(), doc("first_name", "Tim")))
	hire(t, consultants, "Shane", "John")

	topics := map[string][]string{}
	read := func(topic string) []string {
		topics[topic] = nil
		kafka.Scan(t, topic, func(r *kgo.Record) { topics[topic] = append(topics[topic], render(r)) })
		return topics[topic]
	}
	phase("b", "a", func(lane string) error {
		for topic, last := range map[string]string{
			".plain.parity.items": "the end", ".images.parity.items": "the end", ".diffs-parity-items": "the end", ".picky.parity.items": "the end", ".halted.parity.halted": `"snapshot":"last"`,
		} {
			ended := func(records []string) bool { return strings.Contains(strings.Join(records, ""), last) }
			if !ended(topics[lane+topic]) && (kafka.HasRecords(lane+topic, int64(len(topics[lane+topic])+1)) != nil || !ended(read(lane+topic))) {
				return fmt.Errorf("%s has no %s", lane+topic, last)
			}
		}
		return kafka.HasRecords(lane+consultantsTopic, 17)
	})

	for _, topic := range []string{
		consultantsTopic, ".plain.parity.items", ".plain.parity.9_lives", ".images.parity.items", ".images.parity.9_lives", ".images.transaction",
		".diffs-parity-items", ".diffs-parity-9_lives", ".diffs-transaction", ".picky.parity.items",
	} {
		compare(t, topic, read("a"+topic), read("b"+topic))
	}
	compare(t, "heartbeats", read("a.__debezium-heartbeat.plain")[:1], read("b.__debezium-heartbeat.plain")[:1])
	if got := strings.Join(regexp.MustCompile(`"op":"\w"`).FindAllString(strings.Join(topics["a"+consultantsTopic], ""), -1), ""); strings.NewReplacer(`"op":`, "", `"`, "").Replace(got) != "rrrrrrrrrrcucdcc" {
		t.Errorf("the consultants' operations are %s", got)
	}
	for _, lane := range []string{"a", "b"} {
		all := strings.Join(topics[lane+".halted.parity.halted"], "")
		for id := 1; id <= 200; id++ {
			if id != 100 && !strings.Contains(all, fmt.Sprintf(`{"id":"%d"}`, id)) {
				t.Fatalf("lane %s lost document %d of the unfinished snapshot", lane, id)
			}
		}
	}
	if os.Getenv("MILLRACE_GOLDEN") == "1" {
		recordGolden(t, events, kafka.Records(t, "b.images.parity.items")[60:], kafka.Records(t, "b.plain.parity.items")[60])
	}
}

func compare(t *testing.T, topic string, a, b []string) {
	t.Helper()
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			at := 0
			for at < min(len(x), len(y)) && x[at] == y[at] {
				at++
			}
			at = max(at-150, 0)
			t.Errorf("%s, record %d, from byte %d:\nlane a: %.400s\nlane b: %.400s", topic, i, at, x[at:], y[at:])
			return
		}
	}
	if len(a) != len(b) {
		t.Errorf("%s has %d records in lane a and %d in lane b", topic, len(a), len(b))
	}
}

// recordGolden keeps the first events, what Java made of them, and one of its records with the schemas.
func recordGolden(t *testing.T, events *mongo.ChangeStream, records []*kgo.Record, withSchema *kgo.Record) {
	golden := struct {
		Config     rig.Props
		Events     [][]byte
		Records    []string
		WithSchema string
	}{Config: parityConfigs("parity")["images"], WithSchema: string(withSchema.Value)}
	for len(golden.Events) < 40 && events.Next(t.Context()) {
		golden.Events = append(golden.Events, events.Current)
	}
	for _, r := range records[:36] {
		golden.Records = append(golden.Records, fmt.Sprintf("%s %s", r.Key, r.Value))
	}
	text, err := json.MarshalIndent(golden, "", " ")
	rig.Must(t, err)
	dir := filepath.Join(rig.Root(t), "internal", "source", "mongodb", "dbz", "testdata")
	rig.Must(t, os.MkdirAll(dir, 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "java.json"), text, 0o644))
}
