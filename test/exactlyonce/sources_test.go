//go:build integration

package exactlyonce_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

const createItems = "CREATE TABLE items (id int PRIMARY KEY, mark text)"

// origin is a database, and the connectors that read it.
type origin struct {
	insert func(first, n int) error
	// connectors are by the topic that each writes.
	connectors map[string]rig.Props
}

func postgresOrigin(t *testing.T) origin {
	db := newDatabase(t)
	db.Exec(t, createItems)
	conn := db.Connect(t)
	return origin{
		func(first, n int) error {
			_, err := conn.Exec(context.Background(), "INSERT INTO items"+rows(first, n))
			return err
		},
		map[string]rig.Props{
			"jdbc.items":            tableSource(db, "jdbc").With(rig.Props{"batch.max.rows": "1000"}),
			"postgres.public.items": logSource(db, "postgres"),
		},
	}
}

func mysqlOrigin(t *testing.T, kafka *rig.Kafka) origin {
	db := servers.MySQL(t).NewDatabase(t)
	db.Exec(t, createItems)
	conn := db.Connect(t)
	host, port, err := net.SplitHostPort(db.Addr)
	rig.Must(t, err)
	return origin{
		func(first, n int) error {
			_, err := conn.ExecContext(context.Background(), "INSERT INTO items"+rows(first, n))
			return err
		},
		map[string]rig.Props{"mysql." + db.Name + ".items": {
			"connector.class": "io.debezium.connector.mysql.MySqlConnector", "topic.prefix": "mysql", "database.include.list": db.Name,
			"database.hostname": host, "database.port": port, "database.user": rig.MySQLUser, "database.password": rig.MySQLPassword, "database.server.id": "77",
			"schema.history.internal.kafka.bootstrap.servers": kafka.Addr, "schema.history.internal.kafka.topic": "mysql-history",
			"transaction.boundary": "connector",
		}},
	}
}

func mongoOrigin(t *testing.T) origin {
	m := rig.StartMongo(t, rig.MongoConfig{})
	items := m.NewDatabase().Collection("items")
	db := items.Database().Name()
	chunks := rig.Props{"millrace.snapshot.chunk.size": "2500"}
	return origin{
		func(first, n int) error {
			docs := make([]any, n)
			for i := range docs {
				docs[i] = rig.Doc("_id", first+i, "mark", mark(first+i, 0))
			}
			_, err := items.InsertMany(context.Background(), docs)
			return err
		},
		map[string]rig.Props{
			"debezium." + db + ".items": chunks.With(rig.Props{
				"connector.class": "io.debezium.connector.mongodb.MongoDbConnector", "mongodb.connection.string": m.URI(), "topic.prefix": "debezium", "database.include.list": db,
			}),
			"mongo." + db + ".items": chunks.With(rig.Props{
				"connector.class": "com.mongodb.kafka.connect.MongoSourceConnector", "connection.uri": m.URI(), "topic.prefix": "mongo",
				"database": db, "collection": "items", "startup.mode": "copy_existing", "poll.await.time.ms": "100",
			}),
		},
	}
}

func couchbaseOrigin(t *testing.T) origin {
	bucket := dcpserver.Start(t, dcpserver.Options{})
	return origin{
		func(first, n int) error {
			for id := first; id < first+n; id++ {
				bucket.Set(fmt.Sprint(id), fmt.Sprintf(`{"mark":%q}`, mark(id, 0)))
			}
			return nil
		},
		map[string]rig.Props{"couchbase": {
			"connector.class": "com.couchbase.connect.kafka.CouchbaseSourceConnector", "couchbase.topic": "couchbase", "tasks.max": "2",
			"couchbase.seed.nodes": strings.Join(bucket.Seeds(), ","), "couchbase.bucket": dcpserver.Bucket,
			"couchbase.username": dcpserver.Username, "couchbase.password": dcpserver.Password,
			"couchbase.source.handler": "com.couchbase.connect.kafka.handler.source.RawJsonSourceHandler",
			"value.converter":          "org.apache.kafka.connect.converters.ByteArrayConverter",
		}},
	}
}

// All the sources share a worker, so that each kill hits them all: first in their snapshots, then in their streams.
func TestEverySourceSurvivesKills(t *testing.T) {
	t.Parallel()
	const existing = 20_000
	c := newCluster(t, servers.Kafka(t))
	origins := []origin{postgresOrigin(t), mysqlOrigin(t, c.kafka), mongoOrigin(t), couchbaseOrigin(t)}
	// With little room and a long linger, a snapshot takes several transactions.
	common := rig.Props{"exactly.once.support": "required", "producer.override.linger.ms": "200", "producer.override.buffer.memory": "0", "producer.override.max.request.size": "400000"}
	m := c.start()
	var readers []*reader
	for _, o := range origins {
		rig.Must(t, o.insert(1, existing))
		for topic := range o.connectors {
			readers = append(readers, read(t, c.kafka, topic, 1))
		}
	}
	for _, o := range origins {
		for topic, config := range o.connectors {
			m.put(topic, config.With(common))
		}
	}
	killAfter := func(n int) {
		for _, r := range readers {
			r.await(t, n)
		}
		m.Kill()
		for _, r := range readers {
			t.Logf("%s had %d records at the kill", r.topic, r.distinct())
		}
		m = c.start()
	}
	killAfter(1)
	for _, r := range readers {
		r.await(t, existing)
	}

	var written atomic.Int64
	written.Store(existing)
	stop := repeat(t, 20*time.Millisecond, func() error {
		const n = 7
		for _, o := range origins {
			if err := o.insert(int(written.Load())+1, n); err != nil {
				return err
			}
		}
		written.Add(n)
		return nil
	})
	for range 2 {
		killAfter(int(written.Load()) + 100)
	}
	stop()
	// What comes last shows that no repeat is still on its way.
	last := int(written.Load()) + 1
	for _, r := range readers {
		r.await(t, last-1)
	}
	for _, o := range origins {
		rig.Must(t, o.insert(last, 1))
	}
	for _, r := range readers {
		r.expect(t, inserted(last))
	}
}

func TestAHotRowIsNotRepeated(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, servers.Kafka(t)), newDatabase(t)
	db.Exec(t, "CREATE TABLE items (id int PRIMARY KEY, mark text, at timestamptz NOT NULL)")
	r, m := read(t, c.kafka, "hot.items", 1), c.start()
	m.put("hot", tableSource(db, "hot").With(rig.Props{"mode": "timestamp+incrementing", "timestamp.column.name": "at", "exactly.once.support": "required"}))
	set := func(id, version int, lead string) {
		db.Exec(t, "INSERT INTO items VALUES ($1, $2, now() + $3::interval) ON CONFLICT (id) DO UPDATE SET mark = excluded.mark, at = excluded.at", id, mark(id, version), lead)
	}
	version := 0
	m.Eventually(t, "the row, though it never rests", func() error {
		version++
		set(1, version, "50 s")
		time.Sleep(100 * time.Millisecond)
		if r.distinct() == 0 {
			return fmt.Errorf("nothing after %d versions", version)
		}
		return nil
	})
	// The last version is delivered ahead of the position, and a poll reaches it only after the restart.
	version++
	set(1, version, "4 s")
	set(2, 0, "4.1 s")
	r.awaitChange(t, change(1, version))
	m.Kill()
	c.start()
	r.awaitChange(t, change(2, 0))
	if records := r.all(); len(records) != r.distinct() {
		t.Errorf("got %v, want each version once", records)
	}
}
