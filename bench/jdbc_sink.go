package main

import "github.com/millrace-cdc/millrace/test/rig"

// jdbcSink upserts a topic of JSON with schemas into an empty PostgreSQL table.
func jdbcSink(b *bench) scenario { return b.tableWrite(b.postgresStore()) }

// mysqlSink is jdbcSink on MySQL.
func mysqlSink(b *bench) scenario { return b.tableWrite(b.mysqlStore()) }

// sqliteSink is jdbcSink on SQLite, which Debezium's sink does not speak.
func sqliteSink(b *bench) scenario {
	s := b.tableWrite(b.sqliteStore())
	s.peer.name, s.peer.sources = "a baseline JDBC sink task on the Java worker", []string{"baseline"}
	delete(s.peer.worker, "plugin.path")
	return s
}

func (b *bench) tableWrite(s store) scenario {
	const topic = "orders"
	b.newTopic(b, topic)
	b.produce(topic, func(i int) []byte { return newOrder(i).json() })
	return scenario{
		peer: peer{
			name:      "Debezium 3.5's JDBC sink on the Java worker",
			classpath: s.drivers,
			heap:      "256m",
			worker: rig.Props{
				"plugin.path":               rig.Jars(b, "debezium-jdbc"),
				"consumer.max.poll.records": "5000",
			},
		},
		newJob: func(t rig.T, name string) job {
			table := "copy_" + name // SQLite keeps names that start with its own
			s.newTable(t, table)
			return job{
				connector: s.props.With(rig.Props{
					"connector.class":   "io.confluent.connect.jdbc.JdbcSinkConnector",
					"topics":            topic,
					"table.name.format": table,
					"insert.mode":       "upsert",
					"pk.mode":           "record_value",
					"pk.fields":         "id",
				}),
				peerConnector: rig.Props{
					"connector.class":        "io.debezium.connector.jdbc.JdbcSinkConnector",
					"connection.username":    s.props["connection.user"],
					"collection.name.format": table,
					"primary.key.mode":       "record_value",
					"primary.key.fields":     "id",
					"batch.size":             "5000",
				}.With(s.peerSink),
				delivered: s.rowCounter(table),
				digest:    func() string { return s.digest(t, table) },
			}
		},
		want: s.digest(b, "orders"),
		ends: map[string]func() float64{
			"consumer":  func() float64 { return b.consumeRate(topic) },
			s.mergeName: s.mergeRate,
		},
	}
}
