//go:build integration

package cluster_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// MILLRACE_TEST_CONNECTORS sets their number. With -v the log shows how long each move took, on the default session.
func TestOneMoreConnectorDisturbsNone(t *testing.T) {
	t.Parallel()
	count, err := strconv.Atoi(cmp.Or(os.Getenv("MILLRACE_TEST_CONNECTORS"), "30"))
	rig.Must(t, err)
	path := filepath.Join(t.TempDir(), "one.db")
	db, err := sql.Open("sqlite", path)
	rig.Must(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT); INSERT INTO t DEFAULT VALUES")
	rig.Must(t, err)

	c := newCluster(t, nil)
	c.kafka.CreateTopic(t, c.group+".t", 1)
	members := []member{c.start(), c.start(), c.start()}
	create := func(i int) {
		members[i%len(members)].Expect(201, fmt.Sprintf("PUT /connectors/in-%d/config", i), rig.Props{
			"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "connection.url": "jdbc:sqlite:" + path,
			"mode": "incrementing", "incrementing.column.name": "id", "topic.prefix": c.group + ".",
		})
	}
	starts := func() (n int) {
		for _, m := range members {
			n += strings.Count(m.Log(), "task starting")
		}
		return n
	}
	for i := range count {
		create(i)
	}
	before := members[0].awaitRunning(count)
	create(count)
	for name, place := range members[0].awaitRunning(count + 1) {
		if was, known := before[name]; known && was != place {
			t.Errorf("%s went from %s to %s", name, was, place)
		}
	}
	members[0].Eventually(t, "each connector's row", func() error { return c.kafka.HasRecords(c.group+".t", int64(count+1)) })
	if n := starts(); n != count+1 {
		t.Errorf("%d tasks were started %d times", count+1, n)
	}

	members[2].Stop(t)
	members[0].awaitRunning(count+1, members[2])
	members[1].Kill()
	members[0].awaitRunning(count+1, members[1], members[2])
}

func TestSinksAndQueriesFailOver(t *testing.T) {
	t.Parallel()
	c, target := newCluster(t, rig.Props{"session.timeout.ms": "4000"}), servers.Postgres(t).NewDatabase(t)
	var members []member
	var sqlAPIs []apitest.Client
	for range 2 {
		url := "http://" + rig.FreeAddr(t)
		c.props = c.props.With(rig.Props{"ksql.service.id": c.group, "millrace.sql.listeners": url})
		members, sqlAPIs = append(members, c.start()), append(sqlAPIs, apitest.Client{T: t, URL: url})
	}
	in, out := c.group+"-in", c.group+"-out"
	c.kafka.CreateTopic(t, in, 4)
	sqlAPIs[0].Expect(200, "POST /ksql", map[string]string{"ksql": fmt.Sprintf(`CREATE STREAM src (id INT) WITH (KAFKA_TOPIC='%s', VALUE_FORMAT='JSON');
		CREATE STREAM dst WITH (KAFKA_TOPIC='%s') AS SELECT id * 2 AS "id" FROM src;`, in, out)})
	members[0].Expect(201, "PUT /connectors/out/config", target.ConnectionProps().With(rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSinkConnector", "topics": out, "table.name.format": "copy", "tasks.max": "2", "auto.create": "true",
		"insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
	}))
	members[1].awaitSpread(map[string]int{members[0].id(): 1, members[1].id(): 1})

	producer, conn, sent := c.kafka.Client(t, kgo.RecordPartitioner(kgo.RoundRobinPartitioner())), target.Connect(t), 0
	flows := func() {
		for range 8 {
			sent++
			rig.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: in, Value: fmt.Appendf(nil, `{"id":%d}`, sent)}).FirstErr())
		}
		members[1].Eventually(t, "the rows", func() error {
			var sum int
			err := conn.QueryRow(t.Context(), "SELECT sum(id) FROM copy").Scan(&sum)
			if err == nil && sum != sent*(sent+1) {
				return fmt.Errorf("their sum is %d", sum)
			}
			return err
		})
	}
	flows()
	members[0].Kill()
	began := time.Now()
	flows()
	t.Logf("rows flowed again after %s", time.Since(began).Round(10*time.Millisecond))
	sqlAPIs[1].Expect(200, "POST /ksql", map[string]string{"ksql": "SHOW QUERIES;"}, "CSAS_DST")
}
