package main

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// jdbcSource reads a PostgreSQL table into a topic, as JSON with schemas.
func jdbcSource(b *bench) scenario {
	return b.tableRead(tableRead{topicSuffix: "_orders", value: order.json})
}

// mysqlSource is jdbcSource on MySQL.
func mysqlSource(b *bench) scenario { return b.storeRead(b.mysqlStore()) }

// sqliteSource is jdbcSource on SQLite.
func sqliteSource(b *bench) scenario { return b.storeRead(b.sqliteStore()) }

func (b *bench) storeRead(s store) scenario {
	return b.tableReadFrom(s, tableRead{topicSuffix: "_orders", value: s.json})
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

func (b *bench) tableRead(read tableRead) scenario { return b.tableReadFrom(b.postgresStore(), read) }

func (b *bench) tableReadFrom(s store, read tableRead) scenario {
	value := func(i int) []byte { return read.value(newOrder(i)) }
	want := newRecordDigest()
	for i := range b.rows {
		want.add(&kgo.Record{Value: value(i)})
	}
	return scenario{
		peer: peer{
			name:      "a baseline JDBC task on the Java worker",
			sources:   []string{"baseline"},
			classpath: s.drivers,
			heap:      "768m",
			worker:    tunedProducer(),
		},
		newJob: func(t rig.T, name string) job {
			return b.topicJob(t, name+read.topicSuffix, s.props.With(rig.Props{
				"connector.class":          "io.confluent.connect.jdbc.JdbcSourceConnector",
				"mode":                     "incrementing",
				"incrementing.column.name": "id",
				"table.whitelist":          "orders",
				"topic.prefix":             name + "_",
			}).With(read.options), rig.Props{
				"connector.class": "baseline.TableConnector",
				"batch.max.rows":  "2000",
				"connection.url":  s.peerReadURL,
			}.With(read.peerOptions))
		},
		want: want.String(),
		ends: map[string]func() float64{
			s.drainName: func() float64 { return b.rate(s.drain) },
			"producer":  func() float64 { return b.produceRate(value) },
		},
	}
}
