//go:build integration

package mongodb_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

type fixture struct {
	t  *testing.T
	m  *rig.Mongo
	db *mongo.Database
}

func newFixture(t *testing.T) fixture {
	return fixture{t, sharedMongo(t), sharedMongo(t).NewDatabase()}
}

func (f fixture) config(more rig.Props) rig.Props { return connector(f.m, f.db).With(more) }

func (f fixture) Source(batchSize int) plugin.Source {
	return newSource(f.t, f.config(rig.Props{
		"max.batch.size": strconv.Itoa(batchSize), "mongodb.connection.string": f.m.LoginURI() + "&appName=" + f.db.Name(),
	}))
}

func (f fixture) Write(first, last int) {
	middle := (first + last) / 2
	insert(f.t, f.db.Collection("a"), first, middle)
	insert(f.t, f.db.Collection("b"), middle+1, last)
}

func (fixture) Identify(r data.Record) (int, string) {
	change, _ := strconv.Atoi(r.Key.Items()[0].Text())
	return change, r.Topic
}

func (f fixture) Interrupt() func() {
	f.m.Admin(f.t, "configureFailPoint", "failCommand", "mode", "alwaysOn",
		"data", doc("failCommands", bson.A{"getMore", "aggregate"}, "closeConnection", true, "appName", f.db.Name()))
	return func() { f.m.Admin(f.t, "configureFailPoint", "failCommand", "mode", "off") }
}

func TestAcceptance(t *testing.T) {
	t.Parallel()
	plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture { return newFixture(t) })
}

func TestSnapshotOfMixedIDsResumesAtTheChunk(t *testing.T) {
	const count = 3000
	f, g := newFixture(t), bsontest.New(1)
	docs := []bson.D{doc("_id", nil), doc("_id", bson.MinKey{}), doc("_id", bson.MaxKey{}), doc("_id", true)}
	for n := len(docs); n < count; n++ {
		docs = append(docs, doc("_id", g.ID(n)))
	}
	did(t)(f.db.Collection("c").InsertMany(t.Context(), docs))
	config := f.config(rig.Props{"millrace.snapshot.chunk.size": "50", "snapshot.max.threads": "3"})
	distinct := func(records []data.Record) int {
		keys := map[string]bool{}
		for _, r := range records {
			keys[member(r, "after").Text()] = true
		}
		return len(keys)
	}

	whole := start(t, config, nil)
	whole.AwaitRecords(count)
	if records := whole.AwaitIdle(); len(records) != count || distinct(records) != count {
		t.Errorf("%d records hold %d of %d documents", len(records), distinct(records), count)
	}
	contains(t, whole.Log(), "chunks are done")

	first := plugintest.Start(t, newSource(t, config), 1, &plugintest.Host{CrashAfter: 30})
	contains(t, first.AwaitFailure(), "crashed")
	second := start(t, config, first.Stored())
	second.Await("the rest", func() bool { return distinct(slices.Concat(first.Records(), second.Records())) == count })
	if again := len(first.Records()) + len(second.AwaitIdle()) - count; again > len(first.Records())/2 {
		t.Errorf("%d of %d documents were copied again", again, len(first.Records()))
	}

	edited := start(t, config.With(rig.Props{"collection.include.list": ".*"}), first.Stored())
	edited.AwaitRecords(count)
}

func TestSnapshotModes(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	insert(t, coll, 1, 2)
	once := start(t, f.config(rig.Props{"snapshot.mode": "initial_only"}), nil)
	once.AwaitRecords(2)
	bare := start(t, f.config(rig.Props{"snapshot.mode": "no_data"}), nil)
	expect(t, bare, "")
	did(t)(coll.DeleteOne(t.Context(), doc("_id", 1)))
	expect(t, bare, "d1 -1")
	expect(t, start(t, f.config(rig.Props{"snapshot.mode": "always"}), once.Stored()), "r2 d1 -1")
	if got := summary(once.Records()); got != "r1 r2" {
		t.Errorf("initial_only gave %s", got)
	}
}

func TestWriteDuringAnEmptySnapshotIsKept(t *testing.T) {
	f := newFixture(t)
	written := false
	run := plugintest.Start(t, newSource(t, f.config(nil)), 1, &plugintest.Host{OnEmit: func(b *plugin.Batch) {
		if len(b.Positions) == 0 || written {
			return
		}
		if _, copying := b.Positions[0].Offset.Get("initsync"); !copying {
			written = true
			insert(t, f.db.Collection("c"), 1, 1)
		}
	}})
	expect(t, run, "c1")
}

func TestDropAndRename(t *testing.T) {
	f := newFixture(t)
	coll, name := f.db.Collection("c"), f.db.Name()+".c"
	insert(t, coll, 1, 1)
	config := f.config(rig.Props{"collection.include.list": strings.ToUpper(name), "database.include.list": ""})
	run := start(t, config, nil)
	expect(t, run, "r1")
	rig.Must(t, coll.Drop(t.Context()))
	insert(t, coll, 2, 2)
	insert(t, f.db.Collection("staging"), 3, 4)
	f.m.Admin(t, "renameCollection", f.db.Name()+".staging", "to", name, "dropTarget", true)
	insert(t, coll, 5, 5)
	run.Await("the last insert", func() bool { return strings.HasSuffix(summary(run.Records()), "c5") })
	contains(t, summary(run.Records()), "r1 c2 r3 r4")
	contains(t, run.Log(), "Watching collection "+name, "was dropped")

	rig.Must(t, coll.Drop(t.Context()))
	run.Await("the second drop", func() bool { return strings.Count(run.Log(), "was dropped") >= 2 })
	run.Stop()
	insert(t, coll, 6, 6)
	expect(t, start(t, config, run.Stored()), "c6")
}

func TestTokenOutsideTheScopeWidensIt(t *testing.T) {
	f := newFixture(t)
	insert(t, f.db.Collection("c"), 1, 1)
	stream, err := f.m.Client.Watch(t.Context(), mongo.Pipeline{doc("$match", doc("ns.db", f.db.Name()))})
	rig.Must(t, err)
	defer stream.Close(context.Background())
	insert(t, f.db.Collection("other"), 2, 2)
	stream.Next(t.Context())
	insert(t, f.db.Collection("c"), 3, 3)

	// As Debezium 2.4 stores it, under a set's name that the connection string lacks.
	token := stream.Current.Lookup("_id", "_data").StringValue()
	text := data.String
	old := plugin.Position{
		Partition: data.Map([]data.Value{text("rs"), text("rs0"), text("server_id"), text(f.db.Name())}),
		Offset:    data.Map([]data.Value{text("sec"), data.Int64(0), text("ord"), data.Int64(-1), text("resume_token"), text(token)}),
	}
	stored := plugin.Positions{plugin.PartitionID(old.Partition): old}
	config := f.config(rig.Props{"collection.include.list": f.db.Name() + ".c", "mongodb.connection.string": strings.TrimSuffix(f.m.LoginURI(), "?replicaSet=rs0")})
	run := start(t, config, stored)
	expect(t, run, "c3")
	if now, _ := run.Stored().Offset(old.Partition).Get("resume_token"); len(run.Stored()) != 1 || now.Text() == token || !strings.HasPrefix(now.Text(), "82") {
		t.Errorf("the old form was not kept: %d partitions, token %s", len(run.Stored()), now.Text())
	}
	contains(t, start(t, config.With(rig.Props{"topic.prefix": "edited"}), stored).AwaitFailure(), "restore topic.prefix", f.db.Name())
}

func TestEventOver16MB(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	insert(t, coll, 1, 1)
	run := start(t, f.config(nil), nil)
	expect(t, run, "r1")
	large := strings.Repeat("x", 9<<20)
	did(t)(coll.UpdateByID(t.Context(), 1, doc("$set", doc("text", large))))
	expect(t, run, "r1 u1")
	if update := run.Records()[1]; !strings.Contains(member(update, "after").Text(), large) || len(member(update, "updateDescription").Items()[1].Text()) < len(large) {
		t.Error("a fragment is missing")
	}
	run.Stop()
	insert(t, coll, 2, 2)
	for _, batch := range run.Batches() {
		if summary(batch.Records) == "u1" {
			p := batch.Positions[0]
			expect(t, start(t, f.config(nil), plugin.Positions{plugin.PartitionID(p.Partition): p}), "c2")
		}
	}
}

func TestMissedLookupsAndFailuresAreReported(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	config := f.config(rig.Props{"field.renames": "*.c.a:b"})
	first := start(t, config, nil)
	expect(t, first, "")
	first.Stop()
	insert(t, coll, 1, 1)
	did(t)(coll.UpdateByID(t.Context(), 1, doc("$set", doc("n", 1))))
	did(t)(coll.DeleteOne(t.Context(), doc("_id", 1)))
	did(t)(coll.InsertOne(t.Context(), doc("_id", 2, "a", 1, "b", 1)))
	insert(t, coll, 3, 3)
	contains(t, start(t, config, first.Stored()).AwaitFailure(), "cannot rename a to b")
	lenient := start(t, config.With(rig.Props{"event.processing.failure.handling.mode": "skip"}), first.Stored())
	expect(t, lenient, "c1 u1 d1 -1 c3")
	contains(t, lenient.Log(), "has no after", "updates=1", "cannot rename a to b", "skipped=1")
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	insert(t, f.db.Collection("c"), 1, 1)
	for user, roles := range map[string]bson.A{"idle": {}, "reader": {"read"}} {
		rig.Must(t, f.db.RunCommand(t.Context(), doc("createUser", user, "pwd", "secret", "roles", roles)).Err())
	}
	login := func(user, password string) rig.Props {
		return rig.Props{"mongodb.user": user, "mongodb.password": password, "mongodb.authsource": f.db.Name()}
	}
	expect(t, start(t, f.config(login("reader", "secret")), nil), "r1")

	standalone := rig.StartMongoStandalone(t).URI()
	for want, more := range map[string]rig.Props{
		"is a standalone":         {"mongodb.connection.string": standalone + "?heartbeatFrequencyMS=3600000"},
		"refused the login":       login("reader", "wrong"),
		"readAnyDatabase":         login("idle", "secret"),
		"role read on database":   login("idle", "secret").With(rig.Props{"capture.scope": "database", "capture.target": f.db.Name()}),
		"replica set rs0, not rs": {"mongodb.connection.string": f.m.LoginURI() + "1"},
		"--replSet":               {"mongodb.connection.string": standalone + "?replicaSet=rs0"},
	} {
		faults, err := newSource(t, f.config(more)).Check(t.Context())
		contains(t, fmt.Sprint(faults, err), want)
		contains(t, start(t, f.config(more), nil).AwaitFailure(), want)
	}
	absent := f.config(rig.Props{"mongodb.connection.string": "mongodb://" + rig.FreeAddr(t), "mongodb.server.selection.timeout.ms": "200"})
	if _, err := newSource(t, absent).Check(t.Context()); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		t.Errorf("an absent server is no outage: %v", err)
	}
}

func TestATextSearchFiltersASnapshotInChunks(t *testing.T) {
	f := newFixture(t)
	coll, name := f.db.Collection("c"), f.db.Name()+".c"
	insert(t, coll, 1, 100)
	did(t)(coll.InsertOne(t.Context(), doc("_id", 101, "text", "red")))
	did(t)(coll.Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: doc("text", "text")}))
	const key = "snapshot.collection.filter.overrides"
	expect(t, start(t, f.config(rig.Props{"millrace.snapshot.chunk.size": "20", key: name, key + "." + name: `{$text: {$search: "red"}}`}), nil), "r101")
}
