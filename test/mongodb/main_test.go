//go:build integration

// Package mongodb_test runs Debezium's MongoDB connector on real servers, and against the Java one.
package mongodb_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/dbz"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

var (
	servers rig.Shared
	shared  struct {
		sync.Mutex
		*rig.Mongo
	}
)

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// sharedMongo returns a replica set of one member that requires logins.
func sharedMongo(t *testing.T) *rig.Mongo {
	shared.Lock()
	defer shared.Unlock()
	if shared.Mongo == nil {
		shared.Mongo = rig.StartMongo(servers.Outlive(t), rig.MongoConfig{Auth: true, Args: []string{"--setParameter", "enableTestCommands=1"}})
	}
	return shared.Mongo
}

var doc = rig.Doc

// did checks the results of a write, as in did(t)(coll.InsertOne(...)).
func did(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		rig.Must(t, err)
	}
}

// insert adds documents whose _id are the numbers first to last.
func insert(t *testing.T, coll *mongo.Collection, first, last int) {
	t.Helper()
	var docs []bson.D
	for id := first; id <= last; id++ {
		docs = append(docs, doc("_id", id))
	}
	did(t)(coll.InsertMany(context.Background(), docs))
}

// connector captures one database, with its name as the connector's and as the topic prefix.
func connector(m *rig.Mongo, db *mongo.Database) rig.Props {
	return rig.Props{
		"name": db.Name(), "connector.class": "io.debezium.connector.mongodb.MongoDbConnector",
		"mongodb.connection.string": m.LoginURI(), "topic.prefix": db.Name(), "database.include.list": db.Name(),
	}
}

func newSource(t *testing.T, config rig.Props) plugin.Source {
	t.Helper()
	config = rig.Props{"cursor.max.await.time.ms": "10"}.With(config)
	delete(config, "name")
	delete(config, "connector.class")
	return plugintest.NewSource(t, dbz.Type(), config)
}

// start runs the connector without a worker.
func start(t *testing.T, config rig.Props, stored plugin.Positions) *plugintest.Run {
	t.Helper()
	return plugintest.Start(t, newSource(t, config), 1, &plugintest.Host{Positions: stored})
}

func member(r data.Record, name string) data.Value {
	return r.Value.Items()[r.ValueSchema.FieldIndex(name)]
}

// summary words records as op and key, such as "r1 d1 -1".
func summary(records []data.Record) string {
	var words []string
	for _, r := range records {
		op := "-"
		if !r.Value.IsNull() {
			op = member(r, "op").Text()
		}
		words = append(words, op+r.Key.Items()[0].Text())
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, run *plugintest.Run, want string) {
	t.Helper()
	run.AwaitRecords(len(strings.Fields(want)))
	if got := summary(run.AwaitIdle()); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func contains(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("there is no %q in: %v", part, text)
		}
	}
}

func only(stored plugin.Positions) plugin.Position {
	return append(slices.Collect(maps.Values(stored)), plugin.Position{})[0]
}

// storedMember reads a member of a connector's offset from a worker's file.
func storedMember(worker rig.Props, connector, name string) data.Value {
	stored, _ := store.ReadOffsetFile(worker["offset.storage.file.filename"]) // Java does not write it atomically.
	value, _ := only(stored[connector]).Offset.Get(name)
	return value
}
