//go:build integration

package binlog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/logcapture"
	"github.com/millrace-cdc/millrace/test/rig"
)

func withoutSchemas() rig.Props {
	return rig.Props{"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"}
}

type row struct {
	ID, N int
	Note  *string
}

type change struct {
	Op            string
	Before, After *row
}

func changesIn(t *testing.T, kafka *rig.Kafka, topic string) (changes []change) {
	if kafka.HasRecords(topic, 1) != nil {
		return nil
	}
	kafka.Scan(t, topic, func(r *kgo.Record) {
		if r.Value != nil {
			changes = append(changes, change{})
			rig.Must(t, json.Unmarshal(r.Value, &changes[len(changes)-1]))
		}
	})
	return changes
}

func answer(worker *rig.Worker, connector, resource string) (string, error) {
	response, err := http.Get(worker.URL + "/connectors/" + connector + "/" + resource)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// awaitREST waits until the worker's answer about a connector holds some text.
func awaitREST(t *testing.T, worker *rig.Worker, connector, resource, text string) {
	t.Helper()
	worker.Eventually(t, text+" in the "+resource+" of "+connector, func() error {
		body, err := answer(worker, connector, resource)
		if err == nil && !strings.Contains(body, text) {
			err = fmt.Errorf("it is %.600s", body)
		}
		return err
	})
}

// Millrace hands over to Java, which hands back. A connector on table a is stopped each
// time in mid-transaction, by a row too large for its producer. One on table b is idle.
func TestHandOver(t *testing.T) {
	t.Parallel()
	kafka := servers.Kafka(t)
	dbs := map[string]*database{"gtids": openOn(t, rig.StartMySQL(t, nil)), "places": openOn(t, rig.StartMySQL(t, noGTIDs()))}
	props := workerProps(t, kafka).With(withoutSchemas())
	start := func(worker func(rig.T, rig.WorkerConfig) *rig.Worker, limit int, idle rig.Props) *rig.Worker {
		config := rig.WorkerConfig{Worker: props}
		for name, db := range dbs {
			config.Connectors = append(config.Connectors, db.connector(kafka, name+"-b", idle.With(rig.Props{"table.include.list": "test1.b"})),
				db.connector(kafka, name+"-a", rig.Props{"table.include.list": "test1.a", "max.batch.size": "10", "producer.override.max.request.size": fmt.Sprint(limit)}))
		}
		return worker(t, config)
	}
	const rows = 300
	transaction := func(db *database, first, size int) {
		db.Exec(fmt.Sprintf("BEGIN; INSERT INTO a (id, n)%s; INSERT INTO a (id, n)%s, (%d, 0); INSERT INTO a (id, n, body) VALUES (%d, 0, REPEAT('x', %d)); INSERT INTO a (id, n)%s; COMMIT",
			values(first, first+99), values(first+100, first+203), first+204, first+205, size, values(first+206, first+rows-1)))
	}
	idleThenHalt := func(worker *rig.Worker, file string, first, size int, alter string) {
		for name, db := range dbs {
			worker.Eventually(t, "the rows before", func() error {
				return errors.Join(kafka.HasRecords(name+"-a.test1.a", int64(first-1)), kafka.HasRecords(name+"-b.test1.b", int64(1+first/rows)))
			})
			db.Exec("FLUSH BINARY LOGS; INSERT INTO noise (n) VALUES (0)")
			db.Exec(fmt.Sprintf("ALTER TABLE a %s; ALTER TABLE b %[1]s", alter))
			transaction(db, first, size)
			awaitREST(t, worker, name+"-a", "status", "FAILED")
			awaitREST(t, worker, name+"-a", "offsets", file)
			awaitREST(t, worker, name+"-a", "offsets", `"event":`)
			awaitREST(t, worker, name+"-b", "offsets", file)
		}
		worker.Stop(t)
		for _, db := range dbs {
			db.Exec("PURGE BINARY LOGS TO '" + file + "'")
			db.Exec(fmt.Sprintf("INSERT INTO b (id, n, note) VALUES (%d, 0, 'noted')", first))
		}
	}
	for _, db := range dbs {
		db.Exec("CREATE TABLE a (id INT PRIMARY KEY, n INT, body LONGTEXT); CREATE TABLE b LIKE a; CREATE TABLE noise (n INT); INSERT INTO a (id) VALUES (1); INSERT INTO b (id) VALUES (1)")
	}
	idleThenHalt(start(rig.StartMillraceWorker, 50_000, nil), "binlog.000002", 2, 100_000, "ADD note TEXT")
	idleThenHalt(start(rig.StartJavaWorker, 150_000, rig.Props{"heartbeat.interval.ms": "1"}), "binlog.000003", 2+rows, 200_000, "ADD first_of_all INT FIRST")
	last := start(rig.StartMillraceWorker, 1<<20, nil)

	for name, db := range dbs {
		db.Exec("INSERT INTO a (id, note) VALUES (0, 'end')")
		var changes []change
		last.Eventually(t, "the last row", func() error {
			if changes = changesIn(t, kafka, name+"-a.test1.a"); changes[len(changes)-1].After.ID != 0 {
				return errors.New("it is not there")
			}
			return kafka.HasRecords(name+"-b.test1.b", 3)
		})
		seen := map[int]int{}
		for _, c := range changes {
			seen[c.After.ID]++
		}
		// Each side stores its offset at most a batch behind, and Java may have sent rows past the one that it could not.
		if len(seen) != 2*rows+2 || seen[1] != 1 || seen[2] != 1 || seen[102] != 1 || seen[2+rows] != 1 || changes[len(changes)-1].After.Note == nil {
			t.Errorf("%s: %d rows came in %d records; the first ones %d, %d, %d and %d times", name, len(seen), len(changes), seen[1], seen[2], seen[102], seen[2+rows])
		}
		if idle := changesIn(t, kafka, name+"-b.test1.b"); len(idle) != 3 || idle[1].After.Note == nil || idle[2].After.Note == nil || *idle[2].After.Note != "noted" {
			t.Errorf("%s: the idle table has %+v", name, idle)
		}
	}
}

// Each write raises a row's n by one, so a gap in a row's numbers is a lost change.
func TestKill(t *testing.T) {
	t.Parallel()
	const rows = 4000
	kafka, db := servers.Kafka(t), openOn(t, rig.StartMySQL(t, nil))
	db.Fill("a", rows, true)
	var writers sync.WaitGroup
	var stop atomic.Bool
	for w := range uint64(2) {
		conn, r := db.my.Connect(t), rand.New(rand.NewPCG(8, w))
		writers.Go(func() {
			for !stop.Load() {
				if _, err := conn.ExecContext(t.Context(), fmt.Sprintf("BEGIN; UPDATE a SET n = n + 1 WHERE id - %d BETWEEN 0 AND 4 AND id > 0; DO SLEEP(0.005); %s",
					r.IntN(rows), []string{"COMMIT", "COMMIT", "ROLLBACK"}[r.IntN(3)])); err != nil && !stop.Load() {
					t.Error(err)
					return
				}
			}
		})
	}
	defer writers.Wait()
	defer stop.Store(true)
	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t).With(withoutSchemas()).With(rig.Props{"offset.flush.interval.ms": "50"}), Connectors: []rig.Props{db.connector(kafka, "killed", rig.Props{
		"millrace.snapshot.chunk.size": "300", "max.batch.size": "50", "schema.history.internal.kafka.bootstrap.servers": "",
	})}}
	const topic = "killed.test1.a"
	for _, state := range []string{"millrace_snapshot", "millrace_snapshot", "server_id", "server_id"} {
		before := int64(len(changesIn(t, kafka, topic)))
		config.Connectors[0]["millrace.snapshot.max.rows.per.second"] = map[string]string{"millrace_snapshot": "200", "server_id": "0"}[state]
		worker := rig.StartMillraceWorker(t, config)
		worker.Eventually(t, "more records", func() error { return kafka.HasRecords(topic, before+200) })
		awaitREST(t, worker, "killed", "offsets", state)
		worker.Kill()
	}
	worker := rig.StartMillraceWorker(t, config)
	stop.Store(true)
	writers.Wait()
	db.Exec("INSERT INTO a VALUES (0, 0)")
	var changes []change
	worker.Eventually(t, "the last row", func() error {
		if changes = changesIn(t, kafka, topic); changes[len(changes)-1].After.ID != 0 {
			return errors.New("it is not there")
		}
		return nil
	})
	highest, last, sum := map[int]int{}, map[int]int{}, 0
	for _, c := range changes {
		if id, n := c.After.ID, c.After.N; c.Op == "r" {
			highest[id] = max(highest[id], n)
		} else if highest[id]++; n > highest[id] {
			t.Fatalf("row %d goes from %d to %d", id, highest[id]-1, n)
		} else {
			highest[id] = max(highest[id]-1, n)
		}
		last[c.After.ID] = c.After.N
	}
	for id, n := range last {
		sum += id * n * n
	}
	if want := db.text("SELECT SUM(id * n * n) FROM a"); len(last) != rows+1 || fmt.Sprint(sum) != want {
		t.Errorf("%d rows add up to %d, want %s", len(last), sum, want)
	}
}

func TestHistoryTopicMustKeepItsRecords(t *testing.T) {
	t.Parallel()
	kafka, db := servers.Kafka(t), open(t)
	kafka.CreateTopic(t, "forgetful-history", 1)
	worker := rig.StartMillraceWorker(t, rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{db.connector(kafka, "forgetful", nil)}})
	awaitREST(t, worker, "forgetful", "status", "retention.ms=-1")
}

// full says that MILLRACE_TEST_FULL asks for the sizes that the manual promises.
func full() bool { return os.Getenv("MILLRACE_TEST_FULL") != "" }

func checkMemory(t *testing.T, worker *rig.Worker, limitMB int64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker.Pid()))
	rig.Must(t, err)
	peak := number(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1]) >> 10
	if t.Logf("the worker's peak is %d MB", peak); peak >= limitMB {
		t.Errorf("that is not under %d MB", limitMB)
	}
}

func TestLargeTransaction(t *testing.T) {
	t.Parallel()
	rows := 100_000
	if full() {
		rows = 5_000_000
	}
	kafka, db := servers.Kafka(t), openOn(t, rig.StartMySQL(t, nil))
	db.Exec("CREATE TABLE a (id INT PRIMARY KEY, note VARCHAR(80)) ENGINE = BLACKHOLE")
	db.Fill("thousand", 1000, true)
	worker := rig.StartMillraceWorker(t, rig.WorkerConfig{Worker: kafka.WorkerProps(t).With(withoutSchemas()), Connectors: []rig.Props{
		db.connector(kafka, "large", rig.Props{"table.include.list": "test1.a", "provide.transaction.metadata": "true"}),
	}})
	worker.WaitForLog(t, "Streaming from")
	db.Exec("BEGIN")
	for done := 0; done < rows; done += 10_000 {
		if done == rows/2 {
			db.Exec("SAVEPOINT half") // from here on the rows are held
		}
		db.Exec(fmt.Sprintf("INSERT INTO a SELECT %d + x.id + 1000 * y.id, SHA2(x.id, 256) FROM thousand x, thousand y WHERE y.id <= 10", done))
	}
	db.Exec("COMMIT")
	for done := rows / 50; done <= rows; done += rows / 50 {
		worker.Eventually(t, "more rows", func() error { return kafka.HasRecords("large.test1.a", int64(done)) })
	}
	worker.Eventually(t, "the END", func() error { return kafka.HasRecords("large.transaction", 2) })
	logcapture.Contains(t, string(kafka.Records(t, "large.transaction")[1].Value), fmt.Sprintf(`"event_count":%d,`, rows))
	checkMemory(t, worker, 150)
}

func TestManyTables(t *testing.T) {
	t.Parallel()
	tables := 100
	if full() {
		tables = 2000
	}
	kafka, db := servers.Kafka(t), openOn(t, rig.StartMySQL(t, nil))
	each := func(statements string) {
		for table := range tables {
			db.Exec(strings.ReplaceAll(statements, "@", fmt.Sprint("t", table)))
		}
	}
	each("CREATE TABLE @ (id INT PRIMARY KEY, n INT, note VARCHAR(20), price DECIMAL(9,2), made DATETIME) ENGINE = MEMORY; INSERT INTO @ (id) VALUES (1)")
	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{db.connector(kafka, "many", rig.Props{
		"include.schema.changes": "true", "transforms": "one", "transforms.one.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.one.regex": `many\.test1\..*`, "transforms.one.replacement": "many.all",
	})}}
	db.Exec("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")
	for round := 1; round <= 2; round++ {
		worker := rig.StartMillraceWorker(t, config)
		for copied := 100; copied <= tables; copied += 100 {
			worker.Eventually(t, "more tables", func() error { return kafka.HasRecords("many.all", int64(copied)) })
		}
		worker.WaitForLog(t, "Streaming from")
		db.Exec("SET GLOBAL general_log = OFF")
		each("UPDATE @ SET n = " + fmt.Sprint(round))
		worker.Eventually(t, "each table's changes", func() error { return kafka.HasRecords("many.all", int64((round+1)*tables)) })
		checkMemory(t, worker, 150)
		worker.Stop(t)
	}
	if n := len(kafka.Records(t, "many.all")); n != 3*tables {
		t.Errorf("%d tables gave %d records", tables, n)
	}
	first := func(statement string) string {
		return "(SELECT MIN(event_time) FROM mysql.general_log WHERE argument = '" + statement + "')"
	}
	if n := number(db.text("SELECT COUNT(*) FROM mysql.general_log WHERE event_time BETWEEN " + first("FLUSH TABLES WITH READ LOCK") + " AND " + first("UNLOCK TABLES"))); n < 2 || n > 20 {
		t.Errorf("writers waited for %d statements", n)
	}
}

func TestSignalFromKafkaIsObeyedOnce(t *testing.T) {
	t.Parallel()
	kafka, db := servers.Kafka(t), open(t)
	db.Fill("a", 2, true)
	db.Fill("b", 1, true)
	config := rig.WorkerConfig{Worker: kafka.WorkerProps(t), Connectors: []rig.Props{db.connector(kafka, "signalled", rig.Props{
		"snapshot.mode": "no_data", "signal.enabled.channels": "kafka", "signal.kafka.topic": "signalled-signals",
	})}}
	for _, table := range []string{"a", "b"} {
		worker, name := rig.StartMillraceWorker(t, config), db.my.Name+"."+table
		worker.WaitForLog(t, "Streaming from")
		signal := &kgo.Record{Topic: "signalled-signals", Key: []byte("signalled"), Value: fmt.Appendf(nil, `{"type": "execute-snapshot", "data": {"data-collections": [%q]}}`, name)}
		rig.Must(t, kafka.Client(t, kgo.AllowAutoTopicCreation()).ProduceSync(t.Context(), signal).FirstErr())
		worker.Eventually(t, "the rows of "+table, func() error { return kafka.HasRecords("signalled."+name, 1) })
		worker.Eventually(t, "the signal's commit", func() error {
			offsets, err := kafka.Admin.FetchOffsets(t.Context(), "kafka-signal")
			if at, _ := offsets.Lookup(signal.Topic, 0); err == nil && at.At != signal.Offset+1 {
				err = fmt.Errorf("the group is at %d", at.At)
			}
			return err
		})
		worker.Stop(t)
	}
	if n := len(kafka.Records(t, "signalled."+db.my.Name+".a")); n != 2 {
		t.Errorf("the first table has %d records", n)
	}
}
