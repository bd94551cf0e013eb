//go:build integration

package mongokafka

import (
	"context"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsontest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestKillDuringTheCopyAndTheStream(t *testing.T) {
	t.Parallel()
	const documents = 4000
	m, kafka, g := replicaSet(t), servers.Kafka(t), bsontest.New(5)
	c := m.NewDatabase().Collection("c")
	topic := c.Database().Name() + ".c"
	var ids, docs []any
	for n := range documents {
		ids = append(ids, g.ID(n))
		docs = append(docs, rig.Doc("_id", ids[n], "version", 0))
	}
	insert(t, c, docs...)

	var writers errgroup.Group
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	for w := range 2 {
		writers.Go(func() (err error) {
			for g := bsontest.New(uint64(w)); err == nil && routine.Pause(writing, 5*time.Millisecond) == nil; {
				if id := rig.Doc("_id", ids[g.IntN(documents/8)*2+w]); g.IntN(4) == 0 {
					_, err = c.DeleteOne(t.Context(), id)
				} else {
					_, err = c.UpdateOne(t.Context(), id, rig.Doc("$inc", rig.Doc("version", 1)), options.UpdateOne().SetUpsert(true))
				}
			}
			return err
		})
	}

	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{watching(m, c).With(rig.Props{
		"name": "c", "connector.class": class, "startup.mode": "copy_existing", "millrace.snapshot.chunk.size": "100",
		"connection.uri": m.LoginURI() + "&appName=slow", "startup.mode.copy.existing.max.threads": "2",
		"publish.full.document.only": "true", "publish.full.document.only.tombstone.on.delete": "true",
		"output.format.key": "bson", "output.format.value": "bson", "key.converter": bytesConverter, "value.converter": bytesConverter,
	})}}
	// A delay for each chunk makes the copy outlast the storing of offsets.
	restore := disturb(t, m, "failCommands", bson.A{"aggregate"}, "appName", "slow", "blockConnection", true, "blockTimeMS", 400)
	worker := rig.StartMillraceWorker(t, config)
	awaitOffset(t, worker, "c", func(o map[string]string) bool { return o[mongodb.ProgressKey] != "" })
	worker.Kill()
	restore()
	beforeKill := len(kafka.Records(t, topic))
	if beforeKill == 0 || beforeKill >= documents*3/4 {
		t.Fatalf("the kill came after %d records, not within the copy", beforeKill)
	}

	worker = rig.StartMillraceWorker(t, config)
	copied := awaitOffset(t, worker, "c", func(o map[string]string) bool { return o["copy"] == "" })
	awaitOffset(t, worker, "c", func(o map[string]string) bool { return o["_id"] > copied["_id"] })
	worker.Kill()
	worker = rig.StartMillraceWorker(t, config)
	worker.WaitForLog(t, "Watching")
	stop()
	rig.Must(t, writers.Wait())
	insert(t, c, rig.Doc("_id", "last", "version", 1))

	want := map[string]string{}
	cursor, err := c.Find(t.Context(), bson.D{})
	rig.Must(t, err)
	for cursor.Next(t.Context()) {
		want[string(bsontest.Marshal(rig.Doc("_id", cursor.Current.Lookup("_id"))))] = string(cursor.Current)
	}
	var replayed map[string]string
	var copiedOnce int
	worker.Eventually(t, "the last record", func() error {
		times := map[string]int{}
		replayed, copiedOnce = map[string]string{}, 0
		kafka.Scan(t, topic, func(r *kgo.Record) {
			if replayed[string(r.Key)] = string(r.Value); r.Value == nil {
				delete(replayed, string(r.Key))
			}
			times[string(r.Key)]++
		})
		for _, r := range kafka.Records(t, topic)[:beforeKill] {
			if times[string(r.Key)] == 1 {
				copiedOnce++
			}
		}
		if replayed[string(bsontest.Marshal(rig.Doc("_id", "last")))] == "" {
			return fmt.Errorf("there are %d keys", len(replayed))
		}
		return nil
	})
	if !maps.Equal(replayed, want) {
		t.Errorf("replaying the topic gives %d documents, and they are not the collection's %d", len(replayed), len(want))
	}
	if copiedOnce == 0 {
		t.Errorf("all %d documents from before the kill were copied again", beforeKill)
	}
}
