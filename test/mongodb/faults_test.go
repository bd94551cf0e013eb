//go:build integration

package mongodb_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// A pipeline is the built binary, capturing collection c of a database.
type pipeline struct {
	t      *testing.T
	kafka  *rig.Kafka
	coll   *mongo.Collection
	topic  string
	config rig.WorkerConfig
	*rig.Worker
}

func newPipeline(t *testing.T, m *rig.Mongo, more rig.Props) *pipeline {
	db, kafka := m.NewDatabase(), servers.Kafka(t)
	return &pipeline{t: t, kafka: kafka, coll: db.Collection("c"), topic: t.Name() + "." + db.Name() + ".c", config: rig.WorkerConfig{
		Worker:     kafka.WorkerProps(t).With(rig.Props{"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false", "offset.flush.interval.ms": "10"}),
		Connectors: []rig.Props{connector(m, db).With(rig.Props{"name": "c", "topic.prefix": t.Name()}).With(more)},
	}}
}

func (p *pipeline) start() { p.Worker = rig.StartMillraceWorker(p.t, p.config) }

func (p *pipeline) stored(name string) data.Value { return storedMember(p.config.Worker, "c", name) }

func (p *pipeline) awaitMore(n int64) {
	p.t.Helper()
	n += p.kafka.EndOffsets(p.t, p.topic)[0]
	p.Eventually(p.t, "more records", func() error { return p.kafka.HasRecords(p.topic, n) })
}

// write inserts, updates, replaces and deletes among ids up to a bound, until stop is called.
func (p *pipeline) write(bound int) (stop func()) {
	var writers sync.WaitGroup
	var stopped atomic.Bool
	var version atomic.Int32
	for w := range 2 {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(w))); !stopped.Load(); {
				key, v := doc("_id", random.IntN(bound)), doc("v", version.Add(1))
				// A write that an election cuts off may or may not happen; the collection tells.
				_, _ = p.coll.BulkWrite(context.Background(), []mongo.WriteModel{[]mongo.WriteModel{
					mongo.NewInsertOneModel().SetDocument(doc("_id", bound+int(version.Add(1)))),
					mongo.NewUpdateOneModel().SetFilter(key).SetUpdate(doc("$set", v)),
					mongo.NewReplaceOneModel().SetFilter(key).SetReplacement(v),
					mongo.NewDeleteOneModel().SetFilter(key),
				}[random.IntN(4)]})
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		writers.Wait()
	}
	p.t.Cleanup(stop)
	return stop
}

// verify replays the topic, once a last insert has arrived, and compares the result with the collection.
func (p *pipeline) verify() (reads int) {
	type document struct {
		ID int `bson:"_id" json:"_id"`
		V  int
	}
	insert(p.t, p.coll, -1, -1)
	got, want := map[int]int{}, map[int]int{}
	p.Eventually(p.t, "the last insert", func() error {
		clear(got)
		reads = 0
		p.kafka.Scan(p.t, p.topic, func(r *kgo.Record) {
			var record struct {
				ID        int `json:",string"`
				After, Op string
			}
			var after document
			rig.Must(p.t, json.Unmarshal(r.Key, &record))
			if r.Value == nil {
				delete(got, record.ID)
			} else if rig.Must(p.t, json.Unmarshal(r.Value, &record)); record.After != "" {
				rig.Must(p.t, json.Unmarshal([]byte(record.After), &after))
				got[after.ID] = after.V
			}
			reads += strings.Count(record.Op, "r")
		})
		if _, ok := got[-1]; !ok {
			return errors.New("it has not arrived")
		}
		return nil
	})
	var docs []document
	cursor, err := p.coll.Find(p.t.Context(), bson.D{})
	rig.Must(p.t, err)
	rig.Must(p.t, cursor.All(p.t.Context(), &docs))
	for _, d := range docs {
		want[d.ID] = d.V
	}
	if !maps.Equal(got, want) {
		p.t.Fatalf("the topic gives %d documents, which are not the collection's %d", len(got), len(want))
	}
	return reads
}

func TestKillsAndAStepDown(t *testing.T) {
	t.Parallel()
	const count = 12_000
	m := rig.StartMongo(t, rig.MongoConfig{Members: 3, Args: []string{"--setParameter", "enableTestCommands=1"}})
	p := newPipeline(t, m, rig.Props{"millrace.snapshot.chunk.size": "200", "snapshot.fetch.size": "50", "snapshot.max.threads": "2"})
	insert(t, p.coll, 1, count)
	stop := p.write(count)
	// A slow start of each chunk makes the snapshot last.
	m.Admin(t, "configureFailPoint", "failCommand", "mode", "alwaysOn",
		"data", doc("failCommands", bson.A{"aggregate"}, "blockConnection", true, "blockTimeMS", 300, "appName", "millrace"))
	for range 2 {
		p.start()
		p.awaitMore(1500)
		progress := p.stored("millrace_copy_progress").Text()
		p.Eventually(t, "stored progress", func() error { return changed(progress, p.stored("millrace_copy_progress").Text()) })
		if p.Kill(); !p.stored("initsync").Bool() {
			t.Fatal("the kill came after the snapshot")
		}
	}
	m.Admin(t, "configureFailPoint", "failCommand", "mode", "off")
	p.start()
	p.WaitForLog(t, "Watching")
	p.awaitMore(50)
	p.Kill()
	p.start()
	p.awaitMore(50)
	m.Admin(t, "replSetStepDown", 60, "secondaryCatchUpPeriodSecs", 50)
	p.awaitMore(50)
	stop()
	if reads := p.verify(); reads > count+2900 {
		t.Errorf("%d documents were read for a collection of %d", reads, count)
	}
}

func changed(old, now string) error {
	if old == now {
		return fmt.Errorf("it is still %q", old)
	}
	return nil
}

func TestOplogRollsOver(t *testing.T) {
	t.Parallel()
	const count = 100
	m := rig.StartMongo(t, rig.MongoConfig{Args: []string{"--oplogSize", "8", "--syncdelay", "1"}})
	oldest := func() uint32 {
		entry, err := m.Client.Database("local").Collection("oplog.rs").FindOne(t.Context(), bson.D{}).Raw()
		rig.Must(t, err)
		seconds, _ := entry.Lookup("ts").Timestamp()
		return seconds
	}
	noise := m.NewDatabase().Collection("noise")
	// rollOver writes elsewhere until the oplog has lost the present, but only while the readers keep up.
	rollOver := func(reached func(seconds int64) bool) {
		now, _ := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp()
		rig.Eventually(t, "the oplog to roll over", func() error {
			if latest, _ := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp(); reached(int64(latest) - 1) {
				did(t)(noise.InsertOne(t.Context(), doc("text", strings.Repeat("x", 400_000))))
			}
			if oldest() <= now {
				return errors.New("it still holds the start")
			}
			return nil
		})
	}

	p := newPipeline(t, m, nil)
	insert(t, p.coll, 1, count)
	config := p.config.Connectors[0].With(rig.Props{"millrace.snapshot.chunk.size": "1", "snapshot.max.threads": "1"})
	left := start(t, p.config.Connectors[0], nil)
	left.AwaitRecords(count)
	left.Stop()
	p.start()
	p.WaitForLog(t, "Watching")

	// This snapshot outlasts the oplog: it moves on by a chunk only when its position has grown old.
	steps := make(chan struct{})
	slow := plugintest.Start(t, newSource(t, config.With(rig.Props{"millrace.snapshot.catch.up.ms": "0"})), 1, &plugintest.Host{OnEmit: func(b *plugin.Batch) {
		if len(b.Records) > 0 {
			select {
			case <-steps:
			case <-t.Context().Done():
			}
		}
	}})
	rollOver(func(seconds int64) bool {
		if at, _ := only(slow.Stored()).Offset.Get("sec"); at.Int() >= seconds {
			return p.stored("sec").Int() >= seconds
		}
		select {
		case steps <- struct{}{}:
		default:
		}
		return false
	})
	if copying, _ := only(slow.Stored()).Offset.Get("initsync"); !copying.Bool() {
		t.Error("the slow snapshot ended before the oplog rolled over")
	}
	close(steps)
	slow.AwaitRecords(count)
	slow.AwaitIdle()

	p.Kill()
	p.start()
	if reads := p.verify(); reads != count {
		t.Errorf("%d documents were read", reads)
	}

	contains(t, start(t, config, left.Stored()).AwaitFailure(), "the oplog no longer reaches back", "snapshot.mode=when_needed")
	again := start(t, p.config.Connectors[0].With(rig.Props{"snapshot.mode": "when_needed"}), left.Stored())
	again.AwaitRecords(count + 1)
	contains(t, again.Log(), "deletes in the gap")
}

func TestShardedCluster(t *testing.T) {
	t.Parallel()
	const count = 4000
	m := rig.StartMongoCluster(t, 2)
	p := newPipeline(t, m, rig.Props{"millrace.snapshot.chunk.size": "200"})
	db := p.coll.Database()
	m.Admin(t, "enableSharding", db.Name())
	m.Admin(t, "shardCollection", db.Name()+".c", "key", doc("_id", "hashed"))
	m.Admin(t, "shardCollection", db.Name()+".regional", "key", doc("region", 1))
	insert(t, p.coll, 1, count)
	stop := p.write(count)
	p.start()
	p.WaitForLog(t, "Watching")
	p.awaitMore(20)
	p.Kill()
	p.start()
	did(t)(db.Collection("regional").InsertOne(t.Context(), doc("_id", 1, "region", "north")))
	p.WaitForLog(t, "share an _id")
	stop()
	p.verify()

	// Before 2.6, Debezium could keep an offset for each shard.
	stored := plugin.Positions{}
	for _, shard := range []string{"shard0", "shard1"} {
		partition := data.Map([]data.Value{data.String("rs"), data.String(shard), data.String("server_id"), data.String(t.Name())})
		seconds, ordinal := m.Admin(t, "ping", 1).Lookup("operationTime").Timestamp()
		offset := data.Map([]data.Value{data.String("sec"), data.Int64(int64(seconds)), data.String("ord"), data.Int64(int64(ordinal))})
		stored[plugin.PartitionID(partition)] = plugin.Position{Partition: partition, Offset: offset}
		insert(t, db.Collection("late"), -len(stored), -len(stored))
	}
	config := p.config.Connectors[0].With(rig.Props{"collection.include.list": db.Name() + ".late"})
	contains(t, start(t, config, stored).AwaitFailure(), "internal.mongodb.allow.offset.invalidation=true")
	expect(t, start(t, config.With(rig.Props{"internal.mongodb.allow.offset.invalidation": "true"}), stored), "c-1 c-2")
}
