package main

import (
	"context"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/test/rig"
)

// mongodbSnapshot copies a collection into a topic. An envelope with its schema
// is some 2.5 kB, so a round has three tenths of the usual records.
func mongodbSnapshot(b *bench) scenario {
	b.rows = b.rows * 3 / 10
	m := rig.StartMongo(b, rig.MongoConfig{})
	orders := m.Client.Database("shop").Collection("orders")
	b.insertOrders(orders, 0, b.rows)
	// The source block holds the time of the copy.
	return b.debeziumMongo(m, nil, `,"source":{"version"`, func() {
		cursor, err := orders.Find(context.Background(), bson.D{})
		rig.Must(b, err)
		b.readAll(cursor)
	})
}

// mongodbStream reads a backlog of changes, of which every tenth is an update
// whose document is looked up. A round has a fifth of the usual records.
func mongodbStream(b *bench) scenario {
	b.rows /= 5
	m := rig.StartMongo(b, rig.MongoConfig{})
	ctx, orders := context.Background(), m.Client.Database("shop").Collection("orders")
	var start bson.Timestamp
	start.T, start.I = m.Admin(b, "ping", 1).Lookup("operationTime").Timestamp()
	for done := 0; done < b.rows; done += 1000 {
		changes := min(1000, b.rows-done)
		b.insertOrders(orders, done, done+changes-changes/10)
		_, err := orders.UpdateMany(ctx, rig.Doc("_id", rig.Doc("$gte", done, "$lt", done+changes/10)), rig.Doc("$inc", rig.Doc("customer", 1)))
		rig.Must(b, err)
	}
	config := rig.Props{"snapshot.mode": "no_data", "capture.start.op.time": strconv.FormatInt(int64(start.T)<<32|int64(start.I), 10)}
	return b.debeziumMongo(m, config, `,"op":"`, func() {
		stream, err := orders.Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetStartAtOperationTime(&start).SetFullDocument(options.UpdateLookup))
		rig.Must(b, err)
		b.readAll(stream)
	})
}

func (b *bench) insertOrders(orders *mongo.Collection, from, to int) {
	for ; from < to; from += 10_000 {
		var docs []bson.D
		for i := from; i < min(from+10_000, to); i++ {
			o := newOrder(i)
			docs = append(docs, rig.Doc("_id", int64(i), "customer", o.customer, "sku", o.sku, "note", o.note, "amount", float64(o.cents)/100,
				"weight", o.weight, "paid", o.paid, "placed", time.UnixMilli(1_700_000_000_000+int64(i))))
		}
		_, err := orders.InsertMany(context.Background(), docs)
		rig.Must(b, err)
	}
}

func (b *bench) readAll(cursor interface {
	Next(context.Context) bool
	Err() error
	Close(context.Context) error
}) {
	for range b.rows {
		if !cursor.Next(context.Background()) {
			b.Fatalf("MongoDB's cursor ended early: %v", cursor.Err())
		}
	}
	rig.Must(b, cursor.Close(context.Background()))
}

// debeziumMongo captures shop.orders as JSON with schemas. Values are compared up
// to the text clocks, and in any order, since a snapshot's chunks interleave.
func (b *bench) debeziumMongo(m *rig.Mongo, config rig.Props, clocks string, read func()) scenario {
	envelopes := newEnvelopes(clocks)
	return scenario{
		peer: peer{name: "Debezium's MongoDB connector 3.6.1", heap: "768m", worker: tunedProducer().With(rig.Props{
			"plugin.path": rig.Jars(b, "debezium-mongodb"),
		})},
		newJob: func(t rig.T, name string) job {
			topic := name + ".shop.orders"
			j := b.topicJob(t, topic, config.With(rig.Props{
				"connector.class":           "io.debezium.connector.mongodb.MongoDbConnector",
				"mongodb.connection.string": m.URI(),
				"collection.include.list":   "shop.orders",
				"topic.prefix":              name,
			}), rig.Props{
				// Its snapshot threads each take a collection, so more than one cannot help.
				"capture.scope":       "collection",
				"capture.target":      "shop.orders",
				"filters.match.mode":  "literal",
				"max.batch.size":      "4096",
				"max.queue.size":      "16384",
				"poll.interval.ms":    "5",
				"snapshot.fetch.size": "10000",
			})
			j.digest = func() string { return envelopes.digest(t, b.kafka, topic, name) }
			return j
		},
		ends: map[string]func() float64{
			"MongoDB":  func() float64 { return b.rate(read) },
			"producer": func() float64 { return envelopes.produceRate(b) },
		},
	}
}
