//go:build integration

package mongokafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/mongokafka"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// streaming runs the connector without a worker, and returns once any copy is over.
func streaming(t *testing.T, config rig.Props) *plugintest.Run {
	run := plugintest.Start(t, plugintest.NewSource(t, mongokafka.Type(), config), 1, &plugintest.Host{})
	run.Await("the stream", func() bool { return strings.Contains(run.Log(), "Watching") })
	return run
}

func expectValues(t *testing.T, records []data.Record, want ...string) {
	t.Helper()
	var got []string
	for _, r := range records {
		got = append(got, r.Value.Text())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the values are %q, not %q", got, want)
	}
}

func TestTheStreamOutlivesDropAndRename(t *testing.T) {
	t.Parallel()
	m := replicaSet(t)
	db := m.NewDatabase()
	c := db.Collection("c")
	run := streaming(t, watching(m, c).With(rig.Props{"startup.mode": "copy_existing", "publish.full.document.only": "true"}))
	for _, p := range run.Stored() {
		if _, copying := p.Offset.Get("copy"); copying {
			t.Error("the end of an empty copy was not stored")
		}
	}
	insert(t, c, rig.Doc("_id", 1))
	rig.Must(t, c.Drop(t.Context()))
	insert(t, c, rig.Doc("_id", 2))
	insert(t, db.Collection("staging"), rig.Doc("_id", 3))
	m.Admin(t, "renameCollection", db.Name()+".staging", "to", db.Name()+".c", "dropTarget", true)
	run.AwaitRecords(3)
	run.AwaitIdle()
	insert(t, c, rig.Doc("_id", 4))
	expectValues(t, run.AwaitRecords(4), `{"_id": 1}`, `{"_id": 2}`, `{"_id": 3}`, `{"_id": 4}`)
	if log := run.Log(); !strings.Contains(log, "a drop of") || !strings.Contains(log, "a rename of") {
		t.Errorf("the log does not report both: %s", log)
	}
}

func TestCopyOfADatabase(t *testing.T) {
	t.Parallel()
	m := replicaSet(t)
	db := m.NewDatabase()
	for _, name := range []string{"orders", "old_orders", "users"} {
		insert(t, db.Collection(name), rig.Doc("_id", name))
	}
	run := streaming(t, rig.Props{"connection.uri": m.LoginURI(), "database": db.Name(), "startup.mode": "copy_existing",
		"startup.mode.copy.existing.namespace.regex": "order", "publish.full.document.only": "true", "server.api.version": "1"})
	insert(t, db.Collection("users"), rig.Doc("_id", "streamed"))
	expectValues(t, run.AwaitRecords(3), `{"_id": "old_orders"}`, `{"_id": "orders"}`, `{"_id": "streamed"}`)
}

func TestAnEventOver16MBArrivesWhole(t *testing.T) {
	t.Parallel()
	m := replicaSet(t)
	c := m.NewDatabase().Collection("c")
	rig.Must(t, c.Database().CreateCollection(t.Context(), "c", options.CreateCollection().SetChangeStreamPreAndPostImages(rig.Doc("enabled", true))))
	const size = 9 << 20
	insert(t, c, rig.Doc("_id", 1, "text", strings.Repeat("a", size)))
	run := streaming(t, watching(m, c).With(rig.Props{"output.format.value": "bson", "change.stream.full.document.before.change": "required", "errors.tolerance": "all"}))
	done(t)(c.ReplaceOne(t.Context(), rig.Doc("_id", 1), rig.Doc("text", strings.Repeat("b", size))))
	event := bson.Raw(run.AwaitRecords(1)[0].Value.Bytes())
	for _, image := range []string{"fullDocumentBeforeChange", "fullDocument"} {
		if text, _ := event.Lookup(image, "text").StringValueOK(); len(text) != size {
			t.Errorf("%s has %d bytes of text", image, len(text))
		}
	}
}

func TestCopiedAndStreamedKeysAgreeOnAShardedCollection(t *testing.T) {
	t.Parallel()
	m := rig.StartMongoCluster(t, 1)
	c := m.NewDatabase().Collection("c")
	m.Admin(t, "shardCollection", c.Database().Name()+".c", "key", rig.Doc("shop.region", 1, "day", 1))
	insert(t, c, rig.Doc("_id", 1, "day", 5, "shop", rig.Doc("region", "north")), rig.Doc("_id", 2, "day", 6))
	config := watching(m, c).With(rig.Props{"startup.mode": "copy_existing"})
	runs := []*plugintest.Run{streaming(t, config), streaming(t, config.With(rig.Props{"pipeline": `[{$match: {}}]`}))}
	done(t)(c.DeleteMany(t.Context(), bson.D{}))
	for _, run := range runs {
		times := map[string]int{}
		for _, r := range run.AwaitRecords(4) {
			times[r.Key.Text()]++
		}
		if got := fmt.Sprint(times); got != `map[{"day": 6, "_id": 2}:2 {"shop.region": "north", "day": 5, "_id": 1}:2]` {
			t.Errorf("the keys are %s", got)
		}
	}
}

func TestLostHistoryStopsTheTaskWhateverTheTolerance(t *testing.T) {
	t.Parallel()
	m := rig.StartMongo(t, rig.MongoConfig{Args: []string{"--oplogSize", "1", "--syncdelay=1"}})
	db := m.NewDatabase()
	config := watching(m, db.Collection("quiet")).With(rig.Props{"errors.tolerance": "all"})
	first := streaming(t, config)
	first.Stop()
	started, _ := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp()
	rig.Eventually(t, "the oplog to roll over", func() error {
		insert(t, db.Collection("busy"), rig.Doc("text", strings.Repeat("x", 400<<10)))
		oldest, err := m.Client.Database("local").Collection("oplog.rs").FindOne(t.Context(), bson.D{}).Raw()
		if at, _, _ := oldest.Lookup("ts").TimestampOK(); err != nil || at <= started {
			return fmt.Errorf("it starts at %d: %w", at, err)
		}
		return nil
	})
	second := plugintest.Start(t, plugintest.NewSource(t, mongokafka.Type(), config), 1, &plugintest.Host{Positions: first.Stored()})
	if message := second.AwaitFailure().Error(); !strings.Contains(message, "oplog") || !strings.Contains(message, "DELETE /connectors/NAME/offsets") {
		t.Error(message)
	}
}

func TestCheckBlamesAWrongPassword(t *testing.T) {
	t.Parallel()
	uri := strings.Replace(replicaSet(t).LoginURI(), rig.MongoPassword, "mistaken", 1)
	faults, err := plugintest.NewSource(t, mongokafka.Type(), rig.Props{"connection.uri": uri}).Check(t.Context())
	if err != nil || len(faults) != 1 || faults[0].Key != "connection.uri" || strings.Contains(faults.Error(), "mistaken") {
		t.Error(faults, err)
	}
}

func TestADeadLetterShowsNoMaskedField(t *testing.T) {
	t.Parallel()
	m, kafka := replicaSet(t), servers.Kafka(t)
	c := m.NewDatabase().Collection("c")
	insert(t, c, rig.Doc("_id", 1, "card", "4111"))
	worker := rig.StartMillraceWorker(t, rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{watching(m, c).With(rig.Props{
		"name": "masked", "connector.class": class, "startup.mode": "copy_existing", "pipeline": `[{$unset: "ns"}]`, "errors.tolerance": "all",
		"publish.full.document.only": "true", "output.format.value": "schema", "output.schema.infer.value": "true",
		"transforms": "m", "transforms.m.type": "org.apache.kafka.connect.transforms.MaskField$Value", "transforms.m.fields": "card", "transforms.m.predicate": "p",
		"predicates": "p", "predicates.p.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches", "predicates.p.pattern": "test.*",
	})}})
	worker.Eventually(t, "the dead letter", func() error { return kafka.HasRecords("masked.dlq", 1) })
	kafka.Scan(t, "masked.dlq", func(r *kgo.Record) {
		if string(r.Key) != `"{\"_id\": 1}"` || len(r.Value) > 0 {
			t.Errorf("the dead letter is %s %s", r.Key, r.Value)
		}
	})
}
