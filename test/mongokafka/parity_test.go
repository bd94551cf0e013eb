//go:build integration

package mongokafka

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/test/rig"
)

const lastText = "the very last"

func startJava(t *testing.T, config rig.WorkerConfig) *rig.Worker {
	// The connector's jar does not declare it, and a worker takes long to scan for it.
	plugins := t.TempDir()
	rig.Must(t, os.CopyFS(plugins, os.DirFS(rig.Jars(t, "mongo-kafka"))))
	var jar bytes.Buffer
	files := zip.NewWriter(&jar)
	rig.Must(t, files.AddFS(fstest.MapFS{"META-INF/services/org.apache.kafka.connect.source.SourceConnector": {Data: []byte(class)}}))
	rig.Must(t, files.Close())
	rig.Must(t, os.WriteFile(filepath.Join(plugins, "lib", "services.jar"), jar.Bytes(), 0o644))
	config.Worker = config.Worker.With(rig.Props{"plugin.path": plugins, "offset.flush.interval.ms": "200"})
	return rig.StartJavaWorker(t, config)
}

// writeWorkload changes a collection in every way, and ends with a document that holds lastText.
func writeWorkload(t *testing.T, c *mongo.Collection, n int, document func(bsontest.Generator) bson.D) {
	g, ok := bsontest.New(7), done(t)
	rig.Must(t, c.Database().CreateCollection(t.Context(), c.Name(), options.CreateCollection().SetChangeStreamPreAndPostImages(rig.Doc("enabled", true))))
	var writes []mongo.WriteModel
	for i := range n {
		id := rig.Doc("_id", g.ID(i))
		writes = append(writes, mongo.NewInsertOneModel().SetDocument(slices.Concat(id, document(g), rig.Doc("in", rig.Doc("n", i, "list", bson.A{1, 2, strings.Repeat("x", 200), 4})))))
		switch update := mongo.NewUpdateOneModel().SetFilter(id); g.IntN(6) {
		case 0:
			writes = append(writes, update.SetUpdate(rig.Doc("$set", rig.Doc("in.new", document(g), "in.list.1", g.Double()), "$unset", rig.Doc("a", 1))))
		case 1:
			writes = append(writes, update.SetUpdate(bson.A{rig.Doc("$set", rig.Doc("in.list", rig.Doc("$slice", bson.A{"$in.list", 3})))}))
		case 2:
			writes = append(writes, mongo.NewReplaceOneModel().SetFilter(id).SetReplacement(document(g)))
		case 3:
			writes = append(writes, update.SetUpdate(rig.Doc("$inc", rig.Doc("in.n", 1))), mongo.NewDeleteOneModel().SetFilter(id))
		}
	}
	ok(c.BulkWrite(t.Context(), writes[:len(writes)-20]))
	rig.Must(t, c.Database().Client().UseSession(t.Context(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) { return c.BulkWrite(ctx, writes[len(writes)-20:]) })
		return err
	}))
	insert(t, c, rig.Doc("_id", bson.MaxKey{}, "a", lastText))
}

// inferable returns a document without the decimals that BigDecimal lacks, on which Java's inference fails.
func inferable(g bsontest.Generator) bson.D {
	for special := regexp.MustCompile(`Decimal":"(NaN|-?Inf|-0[.0]*["E])`); ; {
		if doc := g.Document(3); !special.MatchString(bsontest.Marshal(doc).String()) {
			return doc
		}
	}
}

func TestSameTopicsAsJava(t *testing.T) {
	t.Parallel()
	m, kafka := replicaSet(t), servers.Kafka(t)
	db := m.NewDatabase()
	since, _ := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp()
	all, tame, gone := db.Collection("all"), db.Collection("tame"), db.Collection("gone")
	insert(t, gone, rig.Doc("_id", 1))
	rig.Must(t, gone.Drop(t.Context()))
	writeWorkload(t, tame, 300, inferable)
	writeWorkload(t, all, 300, func(g bsontest.Generator) bson.D { return g.Document(3) })

	// Both sides read after the last write, so that look-ups find the same documents.
	stream := watching(m, all).With(rig.Props{"startup.mode": "timestamp", "startup.mode.timestamp.start.at.operation.time": fmt.Sprint(since)})
	copied := watching(m, all).With(rig.Props{"copy.existing": "true"})
	documents := rig.Props{"publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true", "output.json.formatter": formatters + "SimplifiedJson"}
	inferred := rig.Props{"collection": "tame", "output.format.value": "schema", "output.schema.infer.value": "true"}
	raw := rig.Props{"output.format.key": "bson", "output.format.value": "bson", "key.converter": bytesConverter, "value.converter": bytesConverter}
	piped := rig.Props{"pipeline": `[{$match: {operationType: {$in: ['insert', "DELETE"]}, 'ns.coll': /^\w+$/}}, {$addFields: {seen: NumberLong(1)}}, {$project: {"fullDocument.b": 0}}]`}
	cases := map[string]rig.Props{
		"default":   stream,
		"images":    stream.With(rig.Props{"output.json.formatter": formatters + "ExtendedJson", "change.stream.full.document": "whenAvailable", "change.stream.full.document.before.change": "required", "change.stream.document.key.as.key": "false", "change.stream.show.expanded.events": "true"}),
		"documents": stream.With(documents).With(rig.Props{"collection": "", "topic.separator": "_", "topic.suffix": "end", "topic.namespace.map": `{"/.*\.t\w+": "{coll_sep}x{sep}{db}", "` + db.Name() + `.gone": "lost", "*": "rest"}`}),
		"bson":      stream.With(raw).With(piped).With(rig.Props{"collation": `{locale: "en", strength: 2, caseLevel: false}`}),
		"schema":    stream.With(rig.Props{"output.format.key": "schema", "output.format.value": "schema", "change.stream.full.document": "updateLookup"}),
		"given": stream.With(rig.Props{"output.format.key": "schema", "output.format.value": "schema", "publish.full.document.only": "true",
			"output.schema.key": `{"type": "record", "name": "k", "fields": [{"name": "documentKey._id", "type": "string"}, {"name": "clusterTime", "type": "long"}]}`,
			"output.schema.value": `{"type": "record", "name": "v", "namespace": "n", "fields": [{"name": "a", "type": "string", "default": "none"}, {"name": "in.n", "type": "double", "default": 1.5},
				{"name": "in", "type": ["null", {"type": "map", "values": "string"}]}, {"name": "in.list", "type": ["null", {"type": "array", "items": "string"}], "default": null}]}`}),
		"inferred":      stream.With(documents).With(inferred),
		"inferredevent": stream.With(inferred),
		"copy":          copied.With(raw),
		"copypiped":     copied.With(piped).With(rig.Props{"copy.existing.namespace.regex": `\.al`, "copy.existing.pipeline": `[{"$match": {"Z": {"$exists": false}}}]`}),
		"copyinferred":  copied.With(documents).With(inferred),
	}
	workers := map[string]*rig.Worker{}
	for side, start := range map[string]func(*testing.T, rig.WorkerConfig) *rig.Worker{
		"java": startJava, "ours": func(t *testing.T, c rig.WorkerConfig) *rig.Worker { return rig.StartMillraceWorker(t, c) },
	} {
		config := rig.WorkerConfig{Worker: kafka.WorkerProps(t)}
		for name, props := range cases {
			config.Connectors = append(config.Connectors, props.With(rig.Props{"name": side + "-" + name + "-", "connector.class": class, "topic.prefix": side + "-" + name + "-"}))
		}
		workers[side] = start(t, config)
	}
	// Release 3.0 added wallTime to the default schema, and the Java peer is 2.0.
	wallTime := regexp.MustCompile(`\{"type":"int64","optional":true,"field":"wallTime"\},|"wallTime":\d{13},`)
	for name, props := range cases {
		java, ours := awaitTopics(t, kafka, workers["java"], "java-"+name+"-", props), awaitTopics(t, kafka, workers["ours"], "ours-"+name+"-", props)
		if t.Logf("%s: %d records", name, len(java)); len(java) != len(ours) || len(java) < 100 {
			t.Errorf("%s: Java has %d records, and we have %d", name, len(java), len(ours))
		}
		for i := range min(len(java), len(ours)) {
			if name == "schema" {
				if len(wallTime.FindAllString(ours[i], -1)) != 2 {
					t.Fatalf("wallTime is missing from %s", ours[i])
				}
				ours[i] = wallTime.ReplaceAllString(ours[i], "")
			}
			if java[i] != ours[i] {
				t.Errorf("%s: record %d differs\nJava %s\nours %s", name, i, java[i], ours[i])
				break
			}
		}
	}
}

// awaitTopics returns the records of the topics of the connector that is named by their prefix, once the last document has arrived.
func awaitTopics(t *testing.T, kafka *rig.Kafka, w *rig.Worker, prefix string, props rig.Props) (records []string) {
	w.Eventually(t, "the last record of "+prefix, func() error {
		var status struct {
			Tasks []struct{ State, Trace string }
		}
		if err := get(w, "/connectors/"+prefix+"/status", &status); err != nil {
			return err
		}
		if len(status.Tasks) > 0 && status.Tasks[0].State == "FAILED" {
			t.Fatalf("%s failed: %.1500s", prefix, status.Tasks[0].Trace)
		}
		topics, err := kafka.Admin.ListTopics(t.Context())
		rig.Must(t, err)
		missing := 1
		if props["topic.namespace.map"] != "" {
			missing = 2 // both collections have one
		}
		records = nil
		for _, topic := range topics.Names() {
			if rest, ok := strings.CutPrefix(topic, prefix); ok && kafka.HasRecords(topic, 1) == nil {
				kafka.Scan(t, topic, func(r *kgo.Record) {
					records = append(records, fmt.Sprintf("%s %v %s %v %s", rest, r.Headers, r.Key, r.Value == nil, r.Value))
					if bytes.Contains(r.Value, []byte(lastText)) {
						missing--
					}
				})
			}
		}
		if missing > 0 {
			return errors.New("it is not there")
		}
		return nil
	})
	return records
}

func TestOffsetsHandOverBothWays(t *testing.T) {
	t.Parallel()
	m, kafka := replicaSet(t), servers.Kafka(t)
	db := m.NewDatabase()
	c := db.Collection("c")
	topic := func(connector string) string { return connector + "." + db.Name() + ".c" }
	connector := func(name string, more rig.Props) rig.Props {
		return watching(m, c).With(rig.Props{"name": name, "connector.class": class, "topic.prefix": name, "startup.mode": "copy_existing", "key.converter": stringConverter}).With(more)
	}
	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{
		connector("plain", nil), connector("beating", rig.Props{"heartbeat.interval.ms": "50", "offset.partition.name": "mine", "heartbeat.topic.name": db.Name() + ".beats"}),
	}}
	n := 0
	write := func() { n++; insert(t, c, rig.Doc("_id", n)) }
	await := func(w *rig.Worker, connectors ...string) {
		for _, name := range connectors {
			w.Eventually(t, "the records of "+name, func() error { return kafka.HasRecords(topic(name), int64(n)) })
		}
	}

	write()
	java := startJava(t, config)
	await(java, "plain", "beating")
	write()
	await(java, "plain", "beating")
	awaitOffset(t, java, "beating", func(o map[string]string) bool { return o["HEARTBEAT"] == "true" })
	java.Stop(t)
	javaBeats := len(kafka.Records(t, db.Name()+".beats"))

	// A third connector stops within its copy, at a document that does not fit.
	write()
	insert(t, db.Collection("d"), rig.Doc("_id", 1, "n", 1), rig.Doc("_id", 2, "n", "two"))
	unfinished := connector("unfinished", rig.Props{"collection": "d", "poll.max.batch.size": "1"})
	withMisfit := config
	withMisfit.Connectors = append(slices.Clip(config.Connectors), unfinished.With(rig.Props{"publish.full.document.only": "true", "output.format.value": "schema",
		"output.schema.value": `{"type": "record", "name": "d", "fields": [{"name": "n", "type": "int"}]}`}))
	ours := rig.StartMillraceWorker(t, withMisfit)
	await(ours, "plain", "beating")
	awaitOffset(t, ours, "unfinished", func(o map[string]string) bool { return o["copy"] == "true" })
	ours.WaitForLog(t, "does not fit")
	// The offset of a quiet collection moves on without records.
	now, _ := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp()
	for _, name := range []string{"plain", "beating"} {
		awaitOffset(t, ours, name, func(o map[string]string) bool { return o["_id"] > fmt.Sprintf(`{"_data": "82%08X`, now+1) })
	}
	ours.Stop(t)
	beats := kafka.Records(t, db.Name()+".beats")
	token := regexp.MustCompile(`82[0-9A-F]+`)
	if first, last := beats[0], beats[len(beats)-1]; len(beats) == javaBeats || !bytes.Equal(last.Value, first.Value) || !bytes.Equal(token.ReplaceAll(last.Key, nil), token.ReplaceAll(first.Key, nil)) {
		t.Errorf("Java's heartbeat is %s %s, and the last of %d more is %s %s", first.Key, first.Value, len(beats)-javaBeats, last.Key, last.Value)
	}

	write()
	config.Connectors = append(config.Connectors, unfinished.With(rig.Props{"topic.prefix": "again"}))
	java = startJava(t, config)
	await(java, "plain", "beating")
	java.Eventually(t, "the copy from the start", func() error { return kafka.HasRecords("again."+db.Name()+".d", 2) })
	write()
	await(java, "plain", "beating")
	for _, name := range []string{"plain", "beating"} {
		var keys string
		kafka.Scan(t, topic(name), func(r *kgo.Record) { keys += string(r.Key) })
		if keys != `{"_id": 1}{"_id": 2}{"_id": 3}{"_id": 4}{"_id": 5}` {
			t.Errorf("%s has the keys %s", name, keys)
		}
	}
}
