//go:build integration

package cluster_test

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

func TestWorkersComeAndGo(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, rig.Props{"session.timeout.ms": "4000"}), tables(t, 6)
	a := c.start()
	a.Expect(201, "PUT /connectors/in/config", tableSource(db, c.group+".", 6))
	a.awaitSpread(map[string]int{a.id(): 6})
	b := c.start()
	two := b.awaitSpread(map[string]int{a.id(): 3, b.id(): 3})
	d := c.start()
	three := d.awaitSpread(map[string]int{a.id(): 2, b.id(): 2, d.id(): 2})
	for name, place := range three {
		if place != two[name] && !strings.HasSuffix(place, d.id()) {
			t.Errorf("%s moved between the workers that were there", name)
		}
	}
	rows := int64(1)
	awaitNewRows := func(m member) {
		rows++
		for i := range 6 {
			db.Exec(t, fmt.Sprintf("INSERT INTO t%d DEFAULT VALUES", i))
			m.Eventually(t, "the row", func() error { return c.kafka.HasRecords(fmt.Sprint(c.group, ".t", i), rows) })
		}
	}
	awaitNewRows(a)

	if code := a.Stop(t); code != 0 {
		t.Errorf("the worker exited with code %d", code)
	}
	b.awaitSpread(map[string]int{b.id(): 3, d.id(): 3})
	awaitNewRows(b)
	for i := range 6 {
		if got := c.kafka.EndOffsets(t, fmt.Sprint(c.group, ".t", i))[0]; got != rows {
			t.Errorf("after clean moves, table %d has %d records for its %d rows", i, got, rows)
		}
	}

	b.Signal(t, syscall.SIGSTOP)
	d.awaitSpread(map[string]int{d.id(): 6})
	b.Signal(t, syscall.SIGCONT)
	b.WaitForLog(t, "out of the cluster's group")
	d.awaitSpread(map[string]int{b.id(): 3, d.id(): 3})
	d.Kill()
	b.awaitSpread(map[string]int{b.id(): 6})
	awaitNewRows(b)
}

func TestAnyWorkerAnswers(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, nil), tables(t, 2)
	a, b := c.start(), c.start()
	both := map[string]int{a.id(): 1, b.id(): 1}
	a.Expect(201, "PUT /connectors/in/config", tableSource(db, c.group+".", 2))
	b.Expect(409, "POST /connectors", map[string]any{"name": "in", "config": tableSource(db, "other.", 1)})
	b.awaitSpread(both)
	b.Await("/connectors/in/topics", c.group+".t0", c.group+".t1")
	b.Await("/connectors/in/offsets", `"public.t0"`, `"public.t1"`)
	if reply := b.Expect(200, "GET /connectors/in/tasks", nil, "JdbcSourceTask"); reply.Has(db.ConnectionProps()["connection.password"] + `"`) {
		t.Errorf("the tasks show a password: %s", reply.Body)
	}

	starts := func() int { return strings.Count(a.Log()+b.Log(), "task starting") }
	before := starts()
	a.Expect(204, "POST /connectors/in/tasks/0/restart", nil)
	a.Expect(204, "POST /connectors/in/tasks/1/restart", nil)
	a.Eventually(t, "both tasks to restart", func() error {
		if n := starts() - before; n != 2 {
			return fmt.Errorf("%d have", n)
		}
		return nil
	})
	a.Expect(204, "PUT /admin/loggers/root?scope=cluster", map[string]string{"level": "DEBUG"})
	b.Await("/admin/loggers/root", "DEBUG")

	b.Expect(202, "PUT /connectors/in/pause", nil)
	a.Await("/connectors/in/tasks/0/status", "PAUSED")
	a.Await("/connectors/in/tasks/1/status", "PAUSED")
	a.Expect(400, "DELETE /connectors/in/offsets", nil, "STOPPED")
	a.Expect(204, "PUT /connectors/in/stop", nil)
	b.Expect(200, "DELETE /connectors/in/offsets", nil)
	a.Expect(200, "GET /connectors/in/offsets", nil, `"offsets":[]`)
	b.Expect(202, "PUT /connectors/in/resume", nil)
	a.Eventually(t, "the row again", func() error { return c.kafka.HasRecords(c.group+".t0", 2) })

	b.Expect(200, "PATCH /connectors/in/config", rig.Props{"topic.prefix": c.group + "-new.", "offsets.storage.topic": c.group + "-own"})
	a.Eventually(t, "a position in the connector's own topic", func() error {
		db.Exec(t, "INSERT INTO t1 DEFAULT VALUES")
		return c.kafka.HasRecords(c.group+"-own", 1)
	})
	if first := c.kafka.Records(t, c.group+"-new.t1")[0]; strings.Contains(string(first.Value), `"id":1}`) {
		t.Error("it started over, and did not go on from its position in the cluster's topic")
	}
	a.Expect(204, "DELETE /connectors/in", nil)
	b.Expect(404, "PUT /connectors/in/pause", nil)
}

func TestOneOfTwoCreationsWins(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, nil), tables(t, 1)
	members := []member{c.start(), c.start()}
	for round := range 10 {
		name, codes := fmt.Sprint("race-", round), make([]int, len(members))
		var creating sync.WaitGroup
		for i, m := range members {
			creating.Go(func() {
				codes[i] = m.Do("POST /connectors", map[string]any{"name": name, "initial_state": "STOPPED", "config": tableSource(db, fmt.Sprint("by-", i), 1)}).Code
			})
		}
		creating.Wait()
		winner := map[string]string{"[201 409]": "by-0", "[409 201]": "by-1"}[fmt.Sprint(codes)]
		if winner == "" {
			t.Fatalf("the answers are %v", codes)
		}
		var last string
		c.kafka.Scan(t, c.group+"-config", func(r *kgo.Record) {
			if string(r.Key) == "connector-"+name {
				last = string(r.Value)
			}
		})
		if !strings.Contains(last, winner) {
			t.Errorf("%s won, and compaction would keep %s", winner, last)
		}
	}
}

func TestUnfitTopicsAreRefused(t *testing.T) {
	t.Parallel()
	for option, want := range map[string]string{"config.storage.topic": "has 2 partitions", "offset.storage.topic": "cleanup.policy=delete"} {
		c := newCluster(t, rig.Props{option: "unfit-" + option})
		c.kafka.CreateTopic(t, "unfit-"+option, 2)
		if w := rig.StartMillraceMember(t, c.config()); w.Wait(t) == 0 || !strings.Contains(w.Log(), want) {
			t.Errorf("%s: the log is %s", option, w.Log())
		}
	}
}

func TestUnreadableRecordsAndUnknownClasses(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, nil), tables(t, 1)
	c.start().Stop(t)
	record := func(kind, key, value string) *kgo.Record {
		return &kgo.Record{Topic: c.group + "-" + kind, Key: []byte(key), Value: []byte(value)}
	}
	rig.Must(t, c.kafka.Client(t).ProduceSync(t.Context(),
		record("config", "connector-s3", `{"properties":{"name":"s3","connector.class":"com.example.S3Sink","aws.secret.key":"hush"}}`),
		record("config", "task-s3-0", `{"properties":{"task.class":"com.example.S3Task"}}`), record("config", "commit-s3", `{"tasks":1}`),
		record("config", "connector-s3", `{"properties":"hush`), record("status", "status-task-x", "?"), record("offset", "?", "?"),
		record("offset", `["in",{"protocol":"1","table":"public.t0"}]`, `{"incr`),
	).FirstErr())
	stored := c.kafka.EndOffsets(t, c.group+"-config")[0]

	a := c.start()
	a.Await("/connectors/s3/status", "FAILED", "com.example.S3Sink")
	if now := c.kafka.EndOffsets(t, c.group+"-config")[0]; now != stored {
		t.Errorf("the config topic went from %d to %d records", stored, now)
	}
	a.Expect(201, "PUT /connectors/in/config", tableSource(db, c.group+".", 1))
	a.Await("/connectors/in/status", "FAILED", "cannot be read", "reset its offsets")
	a.Expect(204, "PUT /connectors/in/stop", nil)
	a.Expect(200, "DELETE /connectors/in/offsets", nil)
	a.Expect(202, "PUT /connectors/in/resume", nil)
	a.Eventually(t, "the row", func() error { return c.kafka.HasRecords(c.group+".t0", 1) })
	if log := a.Log() + a.Do("GET /connectors/s3", nil).Body; strings.Count(log, "a record that cannot be read") != 4 || strings.Contains(log, "hush") {
		t.Errorf("the log and config are %s", log)
	}
}
