package store

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/plugin"
)

type properties = map[string]string

var silent = slog.New(slog.DiscardHandler)

// newTopic starts a broker with a topic "t".
func newTopic(t *testing.T, partitions int) *kafka.Settings {
	b, err := broker.Start(broker.Config{})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	settings, faults, _ := kafka.Parse(kafka.Producer, kafka.Layer{Props: properties{"bootstrap.servers": b.Addr()}})
	must(t, faults.Err())
	must(t, Topic{Name: "t", Partitions: partitions, ReplicationFactor: 1}.Ensure(t.Context(), connect(t, settings), silent, true))
	return settings
}

func connect(t *testing.T, settings *kafka.Settings) *kafka.Client {
	client, err := settings.NewClient(silent, kgo.DefaultProduceTopic("t"))
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func openConfigs(t *testing.T, settings *kafka.Settings) *ConfigTopic {
	configs, err := OpenConfigTopic(settings, silent, "t")
	must(t, err)
	t.Cleanup(configs.Close)
	must(t, configs.CatchUp(t.Context()))
	return configs
}

func recordsOf(t *testing.T, settings *kafka.Settings) (records []*kgo.Record) {
	log, err := kafka.FollowLog(settings, silent, "t", func(r *kgo.Record) { records = append(records, r) })
	must(t, err)
	must(t, log.CatchUp(t.Context()))
	log.Close()
	return records
}

func replay(records []*kgo.Record) *ConfigTopic {
	configs := &ConfigTopic{connectors: map[string]SharedConnector{}, pending: map[string]map[int]properties{}, outrun: map[int64]bool{}}
	for _, r := range records {
		_ = configs.apply(r) // as a worker passes over it
	}
	return configs
}

// parse makes records of lines that hold a key and a value.
func parse(lines ...string) (records []*kgo.Record) {
	for i, line := range lines {
		key, value, valued := strings.Cut(line, " ")
		if records = append(records, &kgo.Record{Key: []byte(key), Offset: int64(i)}); valued {
			records[i].Value = []byte(value)
		}
	}
	return records
}

// compact keeps the last of each key among the first n records, as Kafka's cleaner does.
func compact(records []*kgo.Record, n int) (kept []*kgo.Record) {
	for i, r := range records {
		if i >= n || !slices.ContainsFunc(records[i+1:n], func(later *kgo.Record) bool { return slices.Equal(later.Key, r.Key) }) {
			kept = append(kept, r)
		}
	}
	return kept
}

func meaning(c SharedConnector) string {
	if c.Config == nil {
		return "none"
	}
	return fmt.Sprint(c.Config, c.Revision, c.Target, c.Tasks, c.Planned(), c.Fenced)
}

func TestJavasConfigRecords(t *testing.T) {
	configs := replay(parse(
		`session-key {"key":"AA==","algorithm":"HmacSHA256","creation-timestamp":1}`,
		`target-state-a-1 {"state":"PAUSED","state.v2":"STOPPED"}`,
		`connector-a-1 {"properties":{"k":"v","unset":null}}`,
		`task-a-1-0 {"properties":{"n":"0"}}`, `task-a-1-1 {"properties":{"n":"1"}}`, `commit-a-1 {"tasks":2}`, `tasks-fencing-a-1 {"task-count":2}`,
		`connector-a-1 {"properties":`, `target-state-a-1 {"state":"ASLEEP"}`, `commit-a-1 {"tasks":-1}`, `task-a-1-x {}`,
		`connector-old {"properties":{}}`, `target-state-old {"state":"PAUSED"}`, `task-old-1 {"properties":{}}`, `commit-old {"tasks":2}`,
		`connector-gone {"properties":{}}`, `target-state-gone {"state":"PAUSED"}`, `connector-gone`, `target-state-gone`,
	))
	for name, want := range (properties{
		"a-1":  "map[k:v] 2STOPPED[map[n:0] map[n:1]] false true",
		"old":  "map[] 11PAUSED[] false false",
		"gone": "none",
	}) {
		if got := meaning(configs.Get(name)); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if all, offset := configs.All(); len(all) != 2 || offset != 19 || configs.Get("gone").Target != "RUNNING" {
		t.Errorf("at offset %d there are %v", offset, all)
	}
}

func TestWhatCompactionWouldChangeIsUnsettled(t *testing.T) {
	records := rapid.SliceOfN(rapid.SampledFrom([]string{
		`connector-a {"properties":{"v":"1"},"millrace.replaces":-1}`, `connector-a {"properties":{"v":"2"},"millrace.replaces":0}`, `connector-a`,
		`task-a-0 {"properties":{"v":"1"}}`, `task-a-0 {"properties":{"v":"2"}}` + "\n" + `commit-a {"tasks":1,"millrace.revision":0}`,
		`tasks-fencing-a {"task-count":1,"millrace.commit":2}`, `tasks-fencing-a {"task-count":1,"millrace.commit":0}`,
	}), 0, 8)
	rapid.Check(t, func(t *rapid.T) {
		all := parse(strings.Split(strings.Join(append([]string{`connector-a {"properties":{}}`}, records.Draw(t, "records")...), "\n"), "\n")...)
		c, later := replay(all).Get("a"), replay(compact(all, len(all))).Get("a")
		if !c.ConfigUnsettled && !c.TasksUnsettled && meaning(c) != meaning(later) {
			t.Fatalf("%s becomes %s", meaning(c), meaning(later))
		}
	})
}

func TestALostRaceLeavesTheWinnerWhereverCompactionStops(t *testing.T) {
	t.Parallel()
	settings, ctx := newTopic(t, 1), t.Context()
	a, b := openConfigs(t, settings), openConfigs(t, settings)
	must(t, a.PutConnector(ctx, "c", properties{"by": "first"}, NoRevision))
	must(t, a.PutConnector(ctx, "c", properties{"by": "winner"}, 0))
	must(t, a.PutTasks(ctx, "c", 1, []properties{{"n": "0"}}))
	want := meaning(a.Get("c"))
	if err := b.PutConnector(ctx, "c", properties{"by": "loser"}, 0); !errors.Is(err, ErrOutrun) {
		t.Fatalf("the loser got %v", err)
	}
	records := recordsOf(t, settings)
	for n := range len(records) + 1 {
		if got := meaning(replay(compact(records, n)).Get("c")); got != want {
			t.Errorf("with %d records compacted it is %s, want %s", n, got, want)
		}
	}

	// The copy of the winner comes once more, after a deletion.
	must(t, a.Delete(ctx, "c"))
	copied := records[len(records)-1]
	must(t, a.write(ctx, &kgo.Record{Key: copied.Key, Value: copied.Value}))
	must(t, a.SettleConfig(ctx, "c"))
	records = recordsOf(t, settings)
	if a.Get("c").Config != nil || replay(compact(records, len(records))).Get("c").Config != nil {
		t.Error("the connector is back")
	}
}

func TestDeletionGoesFirstAndLeavesNoPassword(t *testing.T) {
	t.Parallel()
	settings, ctx, config := newTopic(t, 1), t.Context(), properties{"password": "hush"}
	configs := openConfigs(t, settings)
	must(t, configs.PutConnector(ctx, "c", config, NoRevision))
	must(t, configs.PutTasks(ctx, "c", 0, []properties{config, config}))
	must(t, configs.PutTasks(ctx, "c", 0, []properties{config}))
	_, before := configs.All()
	must(t, configs.Delete(ctx, "c"))
	records := recordsOf(t, settings)
	if replay(records[:before+1]).Get("c").Config != nil {
		t.Error("the connector outlives its task configs, which its worker would write again")
	}
	for _, r := range compact(records, len(records)) {
		if strings.Contains(string(r.Value), "hush") {
			t.Errorf("%s keeps the password", r.Key)
		}
	}
}

func TestTasksThatWereNotAllStoredAreNotCommitted(t *testing.T) {
	t.Parallel()
	configs, ctx, small := openConfigs(t, newTopic(t, 1)), t.Context(), []properties{{"n": "0"}}
	must(t, configs.PutTasks(ctx, "c", 0, small))
	err := configs.PutTasks(ctx, "c", 0, []properties{{"n": "1"}, {"n": strings.Repeat("x", 2<<20)}})
	must(t, configs.CatchUp(ctx))
	if c := configs.Get("c"); err == nil || !reflect.DeepEqual(c.Tasks, small) {
		t.Errorf("after %v there are %d tasks", err, len(c.Tasks))
	}
}

func TestTheNewestPositionWinsAcrossPartitions(t *testing.T) {
	t.Parallel()
	settings, ctx := newTopic(t, 2), t.Context()
	client, now := connect(t, settings), time.Now()
	offsets, err := OpenOffsetTopic(settings, silent, "t")
	must(t, err)
	defer offsets.Close()
	for _, r := range []*kgo.Record{
		{Partition: 0, Timestamp: now, Key: []byte(`["c",{"a":1,"b":2}]`), Value: []byte(`{"at":9}`)},
		{Partition: 1, Timestamp: now.Add(-2 * time.Minute), Key: []byte(`["c",{"b":2,"a":1}]`), Value: []byte(`{"at":1}`)},
		{Partition: 1, Timestamp: now.Add(-time.Minute), Key: []byte(`["c",{"b":2,"a":1}]`)},
	} {
		must(t, client.ProduceSync(ctx, r).FirstErr())
		positions, err := offsets.Load(ctx, "c")
		must(t, err)
		want := position(t, `{"a":1,"b":2}`, `{"at":9}`)[0]
		if got := positions[plugin.PartitionID(want.Partition)].Offset; got.String() != want.Offset.String() {
			t.Fatalf("the offset is %s", got)
		}
	}
}
