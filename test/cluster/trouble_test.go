//go:build integration

package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestAWorkerWithoutKafkaDeniesNoConnector(t *testing.T) {
	t.Parallel()
	w := rig.StartMillraceMember(t, newCluster(t, rig.Props{"bootstrap.servers": rig.FreeAddr(t)}).config())
	w.WaitForLog(t, "retrying")
	client := apitest.Client{T: t, URL: w.URL}
	for _, path := range []string{"/health", "/connectors", "/connectors/in", "/connectors/in/status", "/connectors/in/offsets", "/connectors/in/topics"} {
		client.Expect(503, "GET "+path, nil, "retrying since")
	}
	client.Expect(200, "GET /metrics", nil)
	if code := w.Stop(t); code != 0 {
		t.Errorf("the worker exited with code %d", code)
	}
}

func TestWhatADeadWorkerLeftHalfWrittenIsMended(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, nil), tables(t, 1)
	a, topic := c.start(), c.group+"-config"
	a.Expect(201, "PUT /connectors/in/config", tableSource(db, c.group+".", 1))
	a.awaitRunning(1)
	for key, value := range map[string]string{
		"connector-in": `{"properties":{"name":"in"},"millrace.replaces":-1}`,
		"task-in-0":    `{"properties":{"name":"in"}}`,
	} {
		rig.Must(t, c.kafka.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
		a.Eventually(t, "the record that counts to be the last", func() error {
			last := map[string]string{}
			c.kafka.Scan(t, topic, func(r *kgo.Record) { last[string(r.Key)] = string(r.Value) })
			if !strings.Contains(last[key], "topic.prefix") {
				return fmt.Errorf("compaction would keep %s", last[key])
			}
			return nil
		})
	}
	a.awaitRunning(1)
	if n := strings.Count(a.Log(), "task starting"); n != 1 {
		t.Errorf("the task was started %d times", n)
	}
}

func TestTaskConfigsThatCannotBeStoredShowInTheStatus(t *testing.T) {
	t.Parallel()
	c, db := newCluster(t, rig.Props{"config.storage.max.message.bytes": "1500"}), tables(t, 0)
	for i := range 30 {
		db.Exec(t, fmt.Sprintf("CREATE TABLE t%060d (id serial PRIMARY KEY)", i))
	}
	a := c.start()
	a.Expect(201, "PUT /connectors/in/config", tableSource(db, c.group+".", 1))
	a.Await("/connectors/in/status", "storing the task configs", "max.message.bytes")
	if n := c.kafka.EndOffsets(t, c.group+"-config")[0]; n != 1 {
		t.Errorf("the config topic has %d records", n)
	}
}
