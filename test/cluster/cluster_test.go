//go:build integration

package cluster_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// cluster is the workers of one group.
type cluster struct {
	t     *testing.T
	kafka *rig.Kafka
	group string
	props rig.Props
}

type member struct {
	*rig.Worker
	apitest.Client
}

func (m member) id() string { return strings.TrimPrefix(m.Worker.URL, "http://") }

func newCluster(t *testing.T, props rig.Props) *cluster {
	return &cluster{t, servers.Kafka(t), strings.ReplaceAll(t.Name(), "/", "-"), props}
}

func (c *cluster) config() rig.WorkerConfig {
	return rig.WorkerConfig{Worker: c.kafka.ClusterProps(c.t, c.group).With(c.props)}
}

func (c *cluster) start() member {
	w := rig.StartMillraceMember(c.t, c.config())
	w.WaitReady(c.t)
	return member{w, apitest.Client{T: c.t, URL: w.URL}}
}

// placement gives the state and worker of each connector and task, as one worker sees them.
func (m member) placement() map[string]string {
	type state struct {
		State  string
		Worker string `json:"worker_id"`
	}
	var all map[string]struct {
		Status struct {
			Connector state
			Tasks     []state
		}
	}
	rig.Must(m.T, json.Unmarshal([]byte(m.Expect(200, "GET /connectors?expand=status", nil).Body), &all))
	placed := map[string]string{}
	for name, c := range all {
		placed[name] = c.Status.Connector.State + " " + c.Status.Connector.Worker
		for i, task := range c.Status.Tasks {
			placed[fmt.Sprint(name, "/", i)] = task.State + " " + task.Worker
		}
	}
	return placed
}

// awaitSpread waits until the tasks are running, so many on each worker, and returns where.
func (m member) awaitSpread(want map[string]int) map[string]string {
	return m.await(func(got map[string]int) bool { return maps.Equal(got, want) })
}

// awaitRunning waits until so many tasks are running, none of them on the workers that are gone.
func (m member) awaitRunning(tasks int, gone ...member) map[string]string {
	return m.await(func(got map[string]int) bool {
		left := tasks
		for worker, n := range got {
			if !slices.ContainsFunc(gone, func(m member) bool { return m.id() == worker }) {
				left -= n
			}
		}
		return left == 0
	})
}

func (m member) await(wanted func(tasksOn map[string]int) bool) (placed map[string]string) {
	var got map[string]int
	began := time.Now()
	m.Eventually(m.T, "the tasks to be spread", func() error {
		placed = m.placement()
		got = map[string]int{}
		for name, place := range placed {
			worker, running := strings.CutPrefix(place, "RUNNING ")
			if !running {
				return fmt.Errorf("%s is %s", name, place)
			}
			if strings.Contains(name, "/") {
				got[worker]++
			}
		}
		if !wanted(got) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
	m.T.Logf("spread as %v after %s", got, time.Since(began).Round(10*time.Millisecond))
	return placed
}

func tableSource(db *rig.Database, prefix string, tasks int) rig.Props {
	return db.ConnectionProps().With(rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "mode": "incrementing", "incrementing.column.name": "id",
		"topic.prefix": prefix, "tasks.max": fmt.Sprint(tasks), "poll.interval.ms": "50",
	})
}

func tables(t *testing.T, n int) *rig.Database {
	db := servers.Postgres(t).NewDatabase(t)
	for i := range n {
		db.Exec(t, fmt.Sprintf("CREATE TABLE t%[1]d (id serial PRIMARY KEY); INSERT INTO t%[1]d DEFAULT VALUES", i))
	}
	return db
}
