//go:build integration

package mongokafka

import (
	"strconv"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/mongokafka"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestAcceptance(t *testing.T) {
	t.Parallel()
	m := replicaSet(t)
	plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture { return fixture{t, m, m.NewDatabase()} })
}

type fixture struct {
	t  *testing.T
	m  *rig.Mongo
	db *mongo.Database
}

func (f fixture) Source(batchSize int) plugin.Source {
	return plugintest.NewSource(f.t, mongokafka.Type(), rig.Props{
		"connection.uri": f.m.LoginURI() + "&appName=" + f.db.Name(), "database": f.db.Name(), "startup.mode": "copy_existing",
		"output.format.key": "bson", "poll.max.batch.size": strconv.Itoa(batchSize), "poll.await.time.ms": "20",
	})
}

func (f fixture) Write(first, last int) {
	var docs [2][]any
	for n := first; n <= last; n++ {
		docs[n%2] = append(docs[n%2], rig.Doc("_id", n))
	}
	insert(f.t, f.db.Collection("even"), docs[0]...)
	insert(f.t, f.db.Collection("odd"), docs[1]...)
}

func (fixture) Identify(r data.Record) (int, string) {
	return int(bson.Raw(r.Key.Bytes()).Lookup("_id").AsInt64()), r.Topic
}

func (f fixture) Interrupt() func() {
	return disturb(f.t, f.m, "failCommands", bson.A{"getMore", "aggregate"}, "appName", f.db.Name(), "closeConnection", true)
}
