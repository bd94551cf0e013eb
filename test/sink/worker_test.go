//go:build integration

package sink

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

// pipeline is a sink of schemaless JSON on the real binary, a real broker and PostgreSQL.
type pipeline struct {
	*testing.T
	kafka    *rig.Kafka
	producer *kgo.Client
	db       *sql.DB
	config   rig.WorkerConfig
	worker   *rig.Worker
}

func newPipeline(t *testing.T, tables string, connector rig.Props) *pipeline {
	t.Parallel()
	db, kafka := servers.Postgres(t).NewDatabase(t), servers.Kafka(t)
	db.Exec(t, tables)
	return &pipeline{T: t, kafka: kafka, producer: kafka.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())), db: connect(t, db), config: rig.WorkerConfig{
		Worker:     kafka.WorkerProps(t).With(rig.Props{"value.converter.schemas.enable": "false"}),
		Connectors: []rig.Props{db.ConnectionProps().With(rig.Props{"connector.class": "JdbcSinkConnector"}).With(connector)},
	}}
}

// produce writes the format for each number from first up to end, over two partitions.
func (p *pipeline) produce(topic, format string, first, end int) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % 2), Value: fmt.Appendf(nil, format, n)})
	}
	rig.Must(p, p.producer.ProduceSync(p.Context(), records...).FirstErr())
}

func (p *pipeline) send(topic, value string) {
	rig.Must(p, p.producer.ProduceSync(p.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
}

func (p *pipeline) recreate(topic string, partitions int32) {
	_, err := p.kafka.Admin.DeleteTopic(p.Context(), topic)
	rig.Must(p, err)
	rig.Eventually(p, "the topic to be made again", func() error {
		_, err := p.kafka.Admin.CreateTopic(p.Context(), partitions, 1, nil, topic)
		return err
	})
	p.producer = p.kafka.Client(p, kgo.RecordPartitioner(kgo.ManualPartitioner()))
}

func (p *pipeline) start() { p.worker = rig.StartMillraceWorker(p, p.config) }

func (p *pipeline) await(condition string) {
	p.Helper()
	p.worker.Eventually(p, condition, func() error {
		var holds bool
		if err := p.db.QueryRow("SELECT " + condition).Scan(&holds); err != nil || holds {
			return err
		}
		return fmt.Errorf("it is false")
	})
}

// call tries a request on the connector until it succeeds with those words.
func (p *pipeline) call(method, path, body, words string) {
	p.Helper()
	p.worker.Eventually(p, method+" "+path, func() error {
		request, err := http.NewRequest(method, p.worker.URL+"/connectors/"+p.config.Connectors[0]["name"]+path, strings.NewReader(body))
		rig.Must(p, err)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if response.StatusCode >= http.StatusMultipleChoices || !strings.Contains(string(text), words) {
			return fmt.Errorf("%s: %s", response.Status, text)
		}
		return err
	})
}

func TestInsertsAreNeverDoubled(t *testing.T) {
	p := newPipeline(t, "CREATE TABLE once (n int)", rig.Props{"name": "once", "topics": "once", "tasks.max": "2", "millrace.offsets.mode": "always"})
	p.config.Worker["offset.flush.interval.ms"] = "3600000" // Kafka's offsets stay where they began
	p.kafka.CreateTopic(t, "once", 2)
	const rounds, each = 3, 20_000
	for round := range rounds {
		p.produce("once", `{"n":%d}`, round*each, (round+1)*each)
		p.start()
		p.await(fmt.Sprint("max(n) >= ", round*each, " IS TRUE FROM once"))
		p.worker.Kill()
	}
	p.start()
	p.await(fmt.Sprint("count(DISTINCT n) = ", rounds*each, " FROM once"))
	p.await(fmt.Sprint("count(*) = ", rounds*each, " FROM once"))

	again := func(change func(), rows int) {
		t.Helper()
		p.call(http.MethodPut, "/stop", "", "")
		p.call(http.MethodGet, "/status", "", `"tasks":[]`)
		_, err := p.db.Exec("TRUNCATE once")
		rig.Must(t, err)
		change()
		p.call(http.MethodPut, "/resume", "", "")
		p.await(fmt.Sprintf("count(*) = %d AND count(DISTINCT n) = %[1]d FROM once", rows))
	}
	again(func() {
		p.call(http.MethodPatch, "/offsets", fmt.Sprintf(`{"offsets":[{"partition":{"kafka_topic":"once","kafka_partition":1},"offset":{"kafka_offset":%d}}]}`, rounds*each/2-5), "")
	}, 5)
	again(func() { p.call(http.MethodDelete, "/offsets", "", "") }, rounds*each)
	again(func() {
		p.recreate("once", 2)
		p.produce("once", `{"n":%d}`, 0, 10)
	}, 10)
}

func TestChildrenWaitForTheirParents(t *testing.T) {
	p := newPipeline(t, "CREATE TABLE parents (id int PRIMARY KEY); CREATE TABLE children (id int PRIMARY KEY, parent int NOT NULL REFERENCES parents)",
		rig.Props{"name": "family", "topics": "parents,children", "insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id", "errors.tolerance": "all"})
	const rows, late = 20_000, 5001
	p.kafka.CreateTopic(t, "parents", 2)
	p.kafka.CreateTopic(t, "children", 2)
	p.produce("children", `{"id":%d,"parent":%[1]d}`, 0, rows)
	p.start()
	p.call(http.MethodGet, "/status", "", "a foreign key is violated")
	p.produce("parents", `{"id":%d}`, 0, late)
	p.produce("parents", `{"id":%d}`, late+1, rows)
	p.await(fmt.Sprint("count(*) = ", rows/2+late/2, " FROM children"))
	p.call(http.MethodGet, "/status", "", fmt.Sprint("topic children, partition 1 waits at offset ", late/2))

	p.worker.Kill()
	p.start()
	p.produce("parents", `{"id":%d}`, late, late+1)
	p.await(fmt.Sprint("count(*) = ", rows, " FROM children"))
}

// The first child's parent comes later in its own partition, and the second's never.
func TestChildrenThatWaitInVainAreReplayed(t *testing.T) {
	p := newPipeline(t, "CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree)",
		rig.Props{"name": "tree", "topics": "tree", "insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id"})
	p.kafka.CreateTopic(t, "tree", 1)
	for _, row := range []string{`{"id":1,"parent":3}`, `{"id":2,"parent":9}`, `{"id":3,"parent":null}`} {
		p.send("tree", row)
	}
	p.start()
	p.call(http.MethodGet, "/status", "", "millrace.foreign.key.timeout.ms")
	p.call(http.MethodPatch, "/config", `{"millrace.foreign.key.timeout.ms":"100","errors.tolerance":"all","errors.deadletterqueue.topic.name":"tree-dead",
		"errors.deadletterqueue.topic.replication.factor":"1"}`, "")
	p.await("array_agg(id) = '{3}' IS TRUE FROM tree")
	p.call(http.MethodPost, "/replay", "", "")
	p.await("array_agg(id ORDER BY id) = '{1,3}' FROM tree")
}

// A user who may not create the table of offsets is told so, and can be given the one that the manual shows.
func TestOffsetsTableOfAnAdministrator(t *testing.T) {
	p := newPipeline(t, "CREATE TABLE parts (id int PRIMARY KEY, v text); CREATE ROLE loader LOGIN PASSWORD '"+rig.PostgresPassword+"'; GRANT ALL ON parts TO loader",
		rig.Props{"name": "parts", "topics.regex": "parts?", "insert.mode": "upsert", "pk.mode": "record_value", "pk.fields": "id", "connection.user": "loader"})
	const partial = `{"id":%d,"v":"__debezium_unavailable_value"}`
	p.kafka.CreateTopic(t, "parts", 1)
	p.send("parts", fmt.Sprintf(partial, 1))
	p.start()
	p.await("count(*) = 1 FROM parts")
	time.Sleep(6 * time.Second) // time for a search for topics, which must not wipe the warning
	p.call(http.MethodGet, "/status", "", "goes on without a table of offsets")

	manual, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", "jdbc-sink.md"))
	rig.Must(t, err)
	_, err = p.db.Exec(regexp.MustCompile("CREATE TABLE millrace_offsets[^`]*").FindString(string(manual)))
	rig.Must(t, err)
	p.call(http.MethodPost, "/tasks/0/restart", "", "")
	p.send("parts", fmt.Sprintf(partial, 2))
	p.await("max(last_offset) = 1 IS TRUE FROM millrace_offsets")

	// The topic is made again under the running task, whose stored offset is beyond the new record's.
	p.call(http.MethodPost, "/tasks/0/restart", "", "")
	p.send("parts", `{"id":3,"v":"old"}`)
	p.await("count(*) = 3 FROM parts") // a task that is still starting cannot tell a new topic from a gap, and stops
	p.recreate("parts", 1)
	p.send("parts", `{"id":4,"v":"new"}`)
	p.await("count(*) = 4 FROM parts")
}
