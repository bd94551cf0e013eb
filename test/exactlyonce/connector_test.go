//go:build integration

package exactlyonce_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// These share a worker, which none of them harms.
func TestConnectors(t *testing.T) {
	t.Parallel()
	c := newCluster(t, servers.Kafka(t))
	worker := c.start()
	for name, test := range map[string]func(*testing.T, *cluster, member){
		"Refusals": testRefusals, "Fencing": testFencing, "OwnOffsetTopic": testOwnOffsetTopic, "OtherKafka": testOtherKafka,
		"DeadLetters": testDeadLetters, "LongStretch": testLongStretch, "WholeTransactions": testWholeTransactions,
	} {
		t.Run(name, func(t *testing.T) {
			m := worker
			m.T = t
			test(t, c, m)
		})
	}
}

func items(t *testing.T, n int) *rig.Database {
	db := newDatabase(t)
	db.Exec(t, createItems+"; INSERT INTO items"+rows(1, n))
	return db
}

func testRefusals(t *testing.T, _ *cluster, m member) {
	db := items(t, 1)
	for want, config := range map[string]rig.Props{
		"mode bulk reads all rows again":     tableSource(db, "no").With(rig.Props{"mode": "bulk", "exactly.once.support": "required"}),
		"snapshot.mode=always reads all":     logSource(db, "no").With(rig.Props{"snapshot.mode": "always", "exactly.once.support": "required"}),
		"does not know the transactions":     tableSource(db, "no").With(rig.Props{"transaction.boundary": "connector"}),
		"enable.idempotence: must be true, ": tableSource(db, "no").With(rig.Props{"producer.override.acks": "1"}),
	} {
		m.Expect(400, "PUT /connectors/refused/config", config, want)
	}
}

// zombie is a producer that has left a transaction open under a task's id, as a frozen worker of either kind would.
func zombie(t *testing.T, c *cluster, connector string, task int, topic string) (expectFenced func()) {
	client := c.kafka.Client(t, kgo.TransactionalID(fmt.Sprintf("%s-%s-%d", c.t.Name(), connector, task)), kgo.TransactionTimeout(rig.Patience*2))
	rig.Must(t, client.BeginTransaction())
	rig.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(mark(999, task))}).FirstErr())
	return func() {
		t.Helper()
		if err := client.EndTransaction(t.Context(), kgo.TryCommit); err == nil {
			t.Errorf("the zombie of task %d could commit", task)
		}
	}
}

func testFencing(t *testing.T, c *cluster, m member) {
	db := items(t, 1)
	db.Exec(t, "CREATE TABLE others (LIKE items INCLUDING ALL); INSERT INTO others"+rows(1, 1))
	first, second := read(t, c.kafka, "fence.items", 1), read(t, c.kafka, "fence.others", 1)
	insert := func(id int) {
		db.Exec(t, "INSERT INTO items"+rows(id, 1)+"; INSERT INTO others"+rows(id, 1))
		first.expect(t, inserted(id))
		second.expect(t, inserted(id))
	}
	m.put("fence", tableSource(db, "fence").With(rig.Props{"tasks.max": "2"}))
	insert(2)

	// A task that is fenced while it is the rightful one starts again.
	expectFenced := zombie(t, c, "fence", 0, "fence.items")
	insert(3)
	expectFenced()

	// No new task has the id of one that is gone.
	expectFenced = zombie(t, c, "fence", 1, "fence.items")
	m.put("fence", tableSource(db, "fence"))
	insert(4)
	expectFenced()

	m.Expect(202, "PUT /connectors/fence/pause", nil)
	m.Await("/connectors/fence/tasks/0/status", "PAUSED")
	expectFenced = zombie(t, c, "fence", 0, "fence.items")
	m.Expect(204, "PUT /connectors/fence/stop", nil)
	m.Expect(200, "DELETE /connectors/fence/offsets", nil)
	expectFenced()
}

// awaitPosition waits until an offset topic has a connector's last position.
func awaitPosition(t *testing.T, kafka *rig.Kafka, topic, connector, want string) {
	t.Helper()
	rig.Eventually(t, "the position in "+topic, func() error {
		var last string
		kafka.Scan(t, topic, func(r *kgo.Record) {
			if strings.HasPrefix(string(r.Key), `["`+connector+`",`) {
				last = string(r.Value)
			}
		})
		if last != want {
			return fmt.Errorf("it is %q", last)
		}
		return nil
	})
}

func testOwnOffsetTopic(t *testing.T, c *cluster, m member) {
	db, r := items(t, 2), read(t, c.kafka, "own.items", 1)
	// The same brokers by another address are no other Kafka, and a partitioner that ignores keys must not scatter positions.
	config := tableSource(db, "own").With(rig.Props{
		"producer.override.bootstrap.servers": c.kafka.Addr + "," + c.kafka.Addr,
		"producer.override.partitioner.class": "org.apache.kafka.clients.producer.RoundRobinPartitioner",
	})
	m.put("own", config)
	for id := 3; id <= 5; id++ {
		r.await(t, id-1)
		db.Exec(t, "INSERT INTO items"+rows(id, 1))
	}
	r.await(t, 5)
	partitions := map[int32]bool{}
	c.kafka.Scan(t, c.t.Name()+"-offset", func(r *kgo.Record) {
		if strings.HasPrefix(string(r.Key), `["own",`) {
			if partitions[r.Partition] = true; !r.Attrs.IsTransactional() || len(partitions) > 1 {
				t.Errorf("position %s is outside a transaction, or in a second partition", r.Value)
			}
		}
	})

	m.put("own", config.With(rig.Props{"offsets.storage.topic": "own-offsets"}))
	c.kafka.EndOffsets(t, "own-offsets")
	db.Exec(t, "INSERT INTO items"+rows(6, 1))
	r.expect(t, inserted(6))
	awaitPosition(t, c.kafka, "own-offsets", "own", `{"incrementing":6}`)
	awaitPosition(t, c.kafka, c.t.Name()+"-offset", "own", `{"incrementing":6}`)

	m.Expect(204, "PUT /connectors/own/stop", nil)
	m.Expect(200, "DELETE /connectors/own/offsets", nil)
	m.Expect(200, "GET /connectors/own/offsets", nil, `"offsets":[]`)
}

func testOtherKafka(t *testing.T, c *cluster, m member) {
	other, db := rig.StartKafka(t, rig.KafkaConfig{}), items(t, 2)
	r := read(t, other, "away.items", 1)
	config := tableSource(db, "away").With(rig.Props{"producer.override.bootstrap.servers": other.Addr, "admin.override.bootstrap.servers": other.Addr})
	m.put("away", config)
	r.await(t, 2)
	m.put("away", config.With(rig.Props{"poll.interval.ms": "30"}))
	db.Exec(t, "INSERT INTO items"+rows(3, 1))
	r.expect(t, inserted(3))
	for _, kafka := range []*rig.Kafka{other, c.kafka} {
		awaitPosition(t, kafka, c.t.Name()+"-offset", "away", `{"incrementing":3}`)
	}
	m.Expect(204, "DELETE /connectors/away", nil)
}

func testDeadLetters(t *testing.T, c *cluster, m member) {
	db, r, letters := items(t, 1), read(t, c.kafka, "letters.items", 1), read(t, c.kafka, "letters.dlq", 1)
	db.Exec(t, "INSERT INTO items VALUES (2, repeat('x', 5000))")
	m.put("letters", tableSource(db, "letters").With(rig.Props{
		"errors.tolerance": "all", "producer.override.max.request.size": "4000", "transaction.boundary": "interval", "transaction.boundary.interval.ms": "3600000",
		"producer.override.transaction.timeout.ms": "800000",
	}))
	rig.Eventually(t, "the dead letter", func() error { return c.kafka.HasRecords("letters.dlq", 1) })
	// That aborts the open transaction, and the restart commits nothing of it.
	expectFenced := zombie(t, c, "letters", 0, "letters.items")
	m.put("letters", tableSource(db, "letters").With(rig.Props{"errors.tolerance": "all", "producer.override.max.request.size": "4000"}))
	r.expect(t, inserted(1))
	letters.await(t, 1)
	expectFenced()
	if got := len(c.kafka.Records(t, "letters.dlq")); got != 1 {
		t.Errorf("got %d dead letters, want 1", got)
	}
}

// A table without a key is one stretch, which is here made to last longer than a transaction may.
func testLongStretch(t *testing.T, c *cluster, m member) {
	const n = 8000
	db, r := newDatabase(t), read(t, c.kafka, "long.public.items", 1)
	db.Exec(t, "CREATE TABLE items (id int, mark text); ALTER TABLE items REPLICA IDENTITY FULL; INSERT INTO items"+rows(1, n))
	config := logSource(db, "long").With(rig.Props{"producer.override.transaction.timeout.ms": "2000", "millrace.snapshot.max.rows.per.second": "3000"})
	m.put("long", config.With(rig.Props{"exactly.once.support": "required"}))
	m.Await("/connectors/long/tasks/0/status", "FAILED", "Nothing of that stretch is committed")
	if got := r.distinct(); got > 0 {
		t.Errorf("%d records of the stretch were committed", got)
	}
	m.put("long", config)
	r.await(t, n)
	m.WaitForLog(t, "a restart before it reaches one repeats them")
}

func testWholeTransactions(t *testing.T, c *cluster, m member) {
	const size, transactions = 1500, 6
	db := items(t, 1)
	r := read(t, c.kafka, "whole.public.items", 1)
	// Slow enough that transactions of Kafka fall due inside those of the database.
	m.put("whole", logSource(db, "whole").With(rig.Props{
		"transaction.boundary": "connector", "producer.override.linger.ms": "200", "producer.override.buffer.memory": "0",
	}))
	r.await(t, 1)
	for i := range transactions {
		db.Exec(t, "INSERT INTO items"+rows(2+i*size, size))
	}
	r.expect(t, inserted(1+size*transactions))
	// A commit marker takes an offset, so it shows as a gap.
	records := c.kafka.Records(t, r.topic)
	for i := 1; i < len(records); i++ {
		if records[i].Offset != records[i-1].Offset+1 && i%size != 1 {
			t.Errorf("a transaction of Kafka ends after record %d, inside one of the database", i)
		}
	}
}
