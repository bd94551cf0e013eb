//go:build integration

// Package exactlyonce_test kills and freezes workers that write in transactions, and reads what a read_committed consumer gets.
package exactlyonce_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/test/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

const session = 3 * time.Second

var (
	servers rig.Shared
	shared  struct {
		sync.Mutex
		postgres *rig.Postgres
	}
)

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

func newDatabase(t *testing.T) *rig.Database {
	shared.Lock()
	defer shared.Unlock()
	if shared.postgres == nil {
		shared.postgres = rig.StartPostgres(servers.Outlive(t), rig.Props{"wal_level": "logical", "max_replication_slots": "30", "max_wal_senders": "30", "timezone": "UTC"})
	}
	return shared.postgres.NewDatabase(t)
}

// cluster is the workers of one group, which has the test's name.
type cluster struct {
	t     *testing.T
	kafka *rig.Kafka
	props rig.Props
}

type member struct {
	*rig.Worker
	apitest.Client
}

func newCluster(t *testing.T, kafka *rig.Kafka) *cluster {
	return &cluster{t, kafka, rig.Props{
		"exactly.once.source.support": "enabled", "session.timeout.ms": fmt.Sprint(session.Milliseconds()),
		"offset.storage.partitions": "3", "status.storage.partitions": "1",
		"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false",
	}}
}

func (c *cluster) launch() member {
	w := rig.StartMillraceMember(c.t, rig.WorkerConfig{Worker: c.kafka.ClusterProps(c.t, c.t.Name()).With(c.props)})
	return member{w, apitest.Client{T: c.t, URL: w.URL}}
}

func (c *cluster) start() member {
	m := c.launch()
	m.WaitReady(c.t)
	return m
}

// put creates or replaces a connector. A worker that is between two stays in the group turns that down.
func (m member) put(name string, config rig.Props) {
	m.Eventually(m.T, "connector "+name, func() error {
		switch reply := m.Do("PUT /connectors/"+name+"/config", config); {
		case reply.Code == 400:
			m.T.Fatal(reply.Body)
		case reply.Code >= 300:
			return fmt.Errorf("%d %s", reply.Code, reply.Body)
		}
		return nil
	})
}

func tableSource(db *rig.Database, prefix string) rig.Props {
	return db.ConnectionProps().With(rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "mode": "incrementing", "incrementing.column.name": "id",
		"topic.prefix": prefix + ".", "poll.interval.ms": "20",
	})
}

func logSource(db *rig.Database, prefix string) rig.Props {
	return db.CaptureProps().With(rig.Props{
		"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
		"topic.prefix": prefix, "slot.name": prefix, "publication.name": prefix,
	})
}

// Every change that a test makes holds a mark, which says what it is in any connector's format.
var markPattern = regexp.MustCompile(`mark:(\d+):(\d+)`)

func mark(key, version int) string { return fmt.Sprintf("mark:%d:%d", key, version) }

func change(key, version int) check.Change {
	return check.Change{Key: fmt.Sprint(key), Value: fmt.Sprint(version)}
}

// reader is a read_committed consumer of one topic, which runs until the test ends.
type reader struct {
	topic string

	mu      sync.Mutex
	records []check.Record
	seen    map[check.Change]bool
}

func read(t *testing.T, kafka *rig.Kafka, topic string, partitions int32) *reader {
	kafka.CreateTopic(t, topic, partitions)
	r := &reader{topic: topic, seen: map[check.Change]bool{}}
	client := kafka.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond))
	go func() {
		for t.Context().Err() == nil {
			fetches := client.PollFetches(t.Context())
			r.mu.Lock()
			for record := range fetches.RecordsAll() {
				got := check.Change{Value: "no mark"}
				if found := markPattern.FindSubmatch(slices.Concat(record.Value, record.Key)); found != nil {
					got = check.Change{Key: string(found[1]), Value: string(found[2])}
				}
				r.records, r.seen[got] = append(r.records, check.Record{Change: got}), true
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *reader) all() []check.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.records)
}

func (r *reader) distinct() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.seen)
}

// await waits for n different changes.
func (r *reader) await(t *testing.T, n int) {
	t.Helper()
	rig.Eventually(t, "the records of "+r.topic, func() error {
		if got := r.distinct(); got < n {
			return fmt.Errorf("%d of %d changes have arrived", got, n)
		}
		return nil
	})
}

// verdict waits for the whole history, and checks that each change came once, and in order for its key.
func (r *reader) verdict(t *testing.T, history *check.History) error {
	t.Helper()
	r.await(t, history.Len())
	records := r.all()
	if err := history.Delivery(records, check.EveryChange); err != nil {
		return err
	}
	return check.Repeats(records, nil)
}

func (r *reader) expect(t *testing.T, history *check.History) {
	t.Helper()
	if err := r.verdict(t, history); err != nil {
		t.Errorf("%s: %v", r.topic, err)
	}
}

// repeat calls step again and again in the background. stop waits for the last call.
func repeat(t *testing.T, pause time.Duration, step func() error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for routine.Pause(ctx, pause) == nil {
			if err := step(); err != nil {
				t.Errorf("writing: %v", err)
				return
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// rows is the VALUES of n new rows, each with its id and mark.
func rows(first, n int) string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, '%s')", first+i, mark(first+i, 0))
	}
	return " VALUES " + strings.Join(values, ", ")
}

// inserted is the history of the rows from 1 to n.
func inserted(n int) *check.History {
	var history check.History
	for id := 1; id <= n; id++ {
		history.Commit(change(id, 0))
	}
	return &history
}

func (r *reader) awaitChange(t *testing.T, want check.Change) {
	t.Helper()
	rig.Eventually(t, "a record of "+r.topic, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.seen[want] {
			return fmt.Errorf("%v has not arrived", want)
		}
		return nil
	})
}
