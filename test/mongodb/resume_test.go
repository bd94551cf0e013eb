//go:build integration

package mongodb_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// reader returns the login of a new user who may read the fixture's database and no other.
func (f fixture) reader() rig.Props {
	rig.Must(f.t, f.db.RunCommand(f.t.Context(), doc("createUser", "reader", "pwd", "secret", "roles", bson.A{"read"})).Err())
	return rig.Props{"mongodb.user": "reader", "mongodb.password": "secret", "mongodb.authsource": f.db.Name()}
}

// storedAt returns the offset of the first event that write causes, as a stop under load leaves it.
func (f fixture) storedAt(write func(), stages ...bson.D) plugin.Positions {
	stream, err := f.db.Watch(f.t.Context(), append(mongo.Pipeline{}, stages...), options.ChangeStream().SetFullDocument(options.UpdateLookup))
	rig.Must(f.t, err)
	defer stream.Close(context.Background())
	write()
	stream.Next(f.t.Context())
	rig.Must(f.t, stream.Err())
	p := plugin.Position{
		Partition: data.Map([]data.Value{data.String("server_id"), data.String(f.db.Name())}),
		Offset:    data.Map([]data.Value{data.String("resume_token"), data.String(stream.Current.Lookup("_id", "_data").StringValue())}),
	}
	return plugin.Positions{plugin.PartitionID(p.Partition): p}
}

func TestResumesAtAnEventThatTheConfigNoLongerSelects(t *testing.T) {
	f := newFixture(t)
	a, login := f.db.Collection("a"), f.reader()
	stored := f.storedAt(func() { insert(t, f.db.Collection("old"), 1, 1) })
	insert(t, a, 2, 2)
	insert(t, f.db.Collection("old"), 3, 3)
	did(t)(a.DeleteOne(t.Context(), doc("_id", 2)))
	for name, c := range map[string]struct {
		edit rig.Props
		want string
	}{
		"one collection":  {rig.Props{"collection.include.list": f.db.Name() + ".a"}, "c2 d2 -2"},
		"two collections": {rig.Props{"collection.include.list": f.db.Name() + ".a," + f.db.Name() + ".b"}, "c2 d2 -2"},
		"an exclusion":    {rig.Props{"collection.exclude.list": ".*old"}, "c2 d2 -2"},
		"an operation":    {rig.Props{"skipped.operations": "c"}, "d2 -2"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, start(t, f.config(login.With(c.edit)), stored), c.want) })
	}
}

func TestResumesWithinASplitEventWithoutWiderRights(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	insert(t, coll, 1, 1)
	stored := f.storedAt(func() {
		did(t)(coll.UpdateByID(t.Context(), 1, doc("$set", doc("text", strings.Repeat("x", 9<<20)))))
	}, doc("$changeStreamSplitLargeEvent", bson.D{}))
	insert(t, coll, 2, 2)
	run := start(t, f.config(f.reader()), stored)
	expect(t, run, "u1 c2")
	if update := run.Records()[0]; len(member(update, "after").Text()) < 9<<20 || member(update, "updateDescription").IsNull() {
		t.Error("a fragment is missing")
	}
}

func TestAPipelineThatDropsTheTokenIsNotLostHistory(t *testing.T) {
	f := newFixture(t)
	run := start(t, f.config(rig.Props{"cursor.pipeline": `[{"$unset": "_id"}]`, "snapshot.mode": "when_needed"}), nil)
	expect(t, run, "")
	insert(t, f.db.Collection("c"), 1, 1)
	contains(t, run.AwaitFailure(), "pipeline must leave each event's _id")
	if got := summary(run.Records()); got != "" {
		t.Errorf("a new snapshot gave %s", got)
	}
}

func TestAlwaysCopiesOnceForEachStartOfTheTask(t *testing.T) {
	f := newFixture(t)
	stored := f.storedAt(func() { insert(t, f.db.Collection("c"), 1, 1) })
	host := &plugintest.Host{Positions: stored}
	// run ends at the first batch of a kind, as an outage or a pause may. The worker makes the source anew each time.
	run := func(last func(*plugin.Batch) bool) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		host.OnEmit = func(b *plugin.Batch) {
			if last(b) {
				stop()
			}
		}
		contains(t, newSource(t, f.config(rig.Props{"snapshot.mode": "always"})).Run(ctx, nil, host), "canceled")
	}
	streams := func(b *plugin.Batch) bool { return !b.AsOf.IsZero() }
	run(func(*plugin.Batch) bool { return true })
	run(streams)
	run(streams)
	if got := summary(host.Records()); got != "r1" {
		t.Errorf("got %s", got)
	}
}

func TestAResumedSnapshotWithAnOldPositionCatchesUpFirst(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	stored := f.storedAt(func() { insert(t, coll, 1, 1) })
	insert(t, coll, 2, 2)
	time.Sleep(time.Second) // The position must be that old.
	expect(t, start(t, f.config(rig.Props{"snapshot.mode": "always", "millrace.snapshot.catch.up.ms": "1000"}), stored), "c2 r1 r2")
}

func TestARenameThatIsNotCopiedIsReported(t *testing.T) {
	f := newFixture(t)
	name := f.db.Name() + ".c"
	insert(t, f.db.Collection("staging"), 1, 1)
	run := start(t, f.config(rig.Props{"collection.include.list": name, "snapshot.mode": "no_data"}), nil)
	expect(t, run, "")
	f.m.Admin(t, "renameCollection", f.db.Name()+".staging", "to", name)
	insert(t, f.db.Collection("c"), 2, 2)
	expect(t, run, "c2")
	contains(t, run.Log(), "the topic lacks its documents", name)
}

// Run this with MILLRACE_TEST_MONGODB=5.0 too: there the reply that closes the cursor has no token of its own.
func TestTheStreamOutlivesAnInvalidationThatItsFilterHides(t *testing.T) {
	f := newFixture(t)
	coll := f.db.Collection("c")
	insert(t, coll, 1, 1)
	run := start(t, f.config(rig.Props{"collection.include.list": f.db.Name() + ".c," + f.db.Name() + ".d"}), nil)
	expect(t, run, "r1")
	for id := 2; id <= 3; id++ {
		rig.Must(t, f.db.Drop(t.Context()))
		insert(t, coll, id, id)
	}
	expect(t, run, "r1 c2 c3")
}
