package main

import (
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// jdbcSource reads a PostgreSQL table into a topic, as JSON with schemas.
func jdbcSource(b *bench) scenario {
	db, conn := b.ordersDatabase()
	value := func(i int) []byte { return newOrder(i).json() }
	want := newRecordDigest()
	for i := range b.rows {
		want.add(&kgo.Record{Value: value(i)})
	}
	return scenario{
		peer: peer{
			name:    "a baseline JDBC task on the Java worker",
			sources: []string{"baseline"},
			heap:    "768m",
			worker: rig.Props{
				"producer.compression.type":                      "lz4",
				"producer.batch.size":                            "524288",
				"producer.linger.ms":                             "20",
				"producer.enable.idempotence":                    "true",
				"producer.max.in.flight.requests.per.connection": "5",
				// The worker holds on to every record's offset until it commits.
				"offset.flush.interval.ms": "1000",
			},
		},
		newJob: func(t rig.T, name string) job {
			return b.topicJob(t, name+"_orders", db.ConnectionProps().With(rig.Props{
				"connector.class":          "io.confluent.connect.jdbc.JdbcSourceConnector",
				"mode":                     "incrementing",
				"incrementing.column.name": "id",
				"table.whitelist":          "orders",
				"topic.prefix":             name + "_",
			}), rig.Props{
				"connector.class": "baseline.TableConnector",
				"batch.max.rows":  "2000",
				// Binary transfer from the first query on.
				"connection.url": db.JDBCURL() + "?prepareThreshold=-1",
			})
		},
		want: want.String(),
		ends: map[string]func() float64{
			"COPY out": func() float64 { return b.rate(func() { copyOut(b, conn, io.Discard, "TABLE orders") }) },
			"producer": func() float64 { return b.produceRate(value) },
		},
	}
}
