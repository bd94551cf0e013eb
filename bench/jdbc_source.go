package main

import (
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// jdbcSource reads a PostgreSQL table into a topic, as JSON with schemas.
func jdbcSource(b *bench) scenario {
	return b.tableRead(tableRead{topicSuffix: "_orders", value: order.json})
}

// tableRead is a way of bringing the table of orders into a topic.
type tableRead struct {
	// options go to both sides, and peerOptions then to the peer.
	options, peerOptions rig.Props
	// topicSuffix follows the job's name in the name of the topic.
	topicSuffix string
	// value is what must arrive for a row.
	value func(order) []byte
}

func (b *bench) tableRead(read tableRead) scenario {
	db, conn := b.ordersDatabase()
	value := func(i int) []byte { return read.value(newOrder(i)) }
	want := newRecordDigest()
	for i := range b.rows {
		want.add(&kgo.Record{Value: value(i)})
	}
	return scenario{
		peer: peer{
			name:    "a baseline JDBC task on the Java worker",
			sources: []string{"baseline"},
			heap:    "768m",
			worker:  tunedProducer(),
		},
		newJob: func(t rig.T, name string) job {
			return b.topicJob(t, name+read.topicSuffix, db.ConnectionProps().With(rig.Props{
				"connector.class":          "io.confluent.connect.jdbc.JdbcSourceConnector",
				"mode":                     "incrementing",
				"incrementing.column.name": "id",
				"table.whitelist":          "orders",
				"topic.prefix":             name + "_",
			}).With(read.options), rig.Props{
				"connector.class": "baseline.TableConnector",
				"batch.max.rows":  "2000",
				// Binary transfer from the first query on.
				"connection.url": db.JDBCURL() + "?prepareThreshold=-1",
			}.With(read.peerOptions))
		},
		want: want.String(),
		ends: map[string]func() float64{
			"COPY out": func() float64 { return b.rate(func() { copyOut(b, conn, io.Discard, "TABLE orders") }) },
			"producer": func() float64 { return b.produceRate(value) },
		},
	}
}
