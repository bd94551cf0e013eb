//go:build integration

package sql_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/test/dcpserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// ticks lets Go's raw strings hold SQL's backticks.
func ticks(sql string) string { return strings.ReplaceAll(sql, "~", "`") }

const (
	memberStream = `CREATE STREAM MEMBER_EVENTS_STREAM (~Id~ VARCHAR KEY, ~Name~ VARCHAR, ~Surname~ VARCHAR, ~Status~ VARCHAR, ~Level~ VARCHAR,
  ~Activities~ ARRAY<STRUCT<~Point~ INTEGER, ~Type~ VARCHAR, ~Description~ VARCHAR, ~Date~ VARCHAR>>,
  ~CreatedAt~ VARCHAR, ~UpdatedAt~ VARCHAR) WITH (KAFKA_TOPIC='member.events.0', VALUE_FORMAT='JSON');`
	newMembers = `CREATE STREAM NEW_MEMBER_STREAM WITH (KAFKA_TOPIC='new.members', VALUE_FORMAT='JSON', PARTITIONS=3, REPLICAS=1) AS
  SELECT * FROM MEMBER_EVENTS_STREAM WHERE ~Status~ = 'New' PARTITION BY ~Id~ EMIT CHANGES;`
)

// memberFields is a document but for its braces and its Id.
func memberFields(n int, status string) string {
	const at = `"2026-03-01T08:00:00Z"`
	return fmt.Sprintf(`"Name":"name %d","Surname":"surname","Status":%q,"Level":"Classic",`+
		`"Activities":[{"Point":%[1]d,"Type":"Bonus","Description":"Welcome","Date":%[3]s}],"CreatedAt":%[3]s,"UpdatedAt":%[3]s`, n, status, at)
}

func couchbaseSource(cluster *dcpserver.Cluster) rig.Props {
	return rig.Props{
		"name":                     "members",
		"connector.class":          "com.couchbase.connect.kafka.CouchbaseSourceConnector",
		"key.converter":            "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":          "org.apache.kafka.connect.converters.ByteArrayConverter",
		"couchbase.seed.nodes":     strings.Join(cluster.Seeds(), ","),
		"couchbase.bucket":         dcpserver.Bucket,
		"couchbase.username":       dcpserver.Username,
		"couchbase.password":       dcpserver.Password,
		"couchbase.stream.from":    "SAVED_OFFSET_OR_BEGINNING",
		"couchbase.source.handler": "com.couchbase.connect.kafka.handler.source.RawJsonSourceHandler",
		"couchbase.topic":          "member.events.0",
	}
}

func TestNewMembersFlowFromCouchbaseThroughKills(t *testing.T) {
	t.Parallel()
	kafka, cluster := servers.Kafka(t), dcpserver.Start(t, dcpserver.Options{})
	script := writeFile(t, t.TempDir(), "members.sql", ticks("SET 'auto.offset.reset' = 'earliest';\n"+memberStream+"\n"+newMembers))
	s := startServer(t, rig.WorkerConfig{Connectors: []rig.Props{couchbaseSource(cluster)}, Files: []string{script}})
	s.WaitForLog(t, "waiting for a connector to create the topic")

	want := map[string]string{}
	enough := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for n := 0; ; n++ {
			id, status := fmt.Sprintf("m-%d", n), []string{"New", "Active", "New"}[n%3]
			cluster.Set(id, fmt.Sprintf(`{"Id":%q,%s}`, id, memberFields(n, status)))
			if status == "New" {
				want[id] = "{" + memberFields(n, status) + "}"
			} else {
				cluster.Delete("", id)
			}
			select {
			case <-enough:
				return
			case <-time.After(time.Millisecond):
			}
		}
	})
	stopWriting := sync.OnceFunc(func() { close(enough); writing.Wait() })
	defer stopWriting()
	// A short life ends before the first commit, and a long one after.
	for _, more := range []int64{1, 1500, 1, 300} {
		s.Eventually(t, "the sink topic", func() error { return kafka.HasRecords("new.members", 0) })
		for _, end := range kafka.EndOffsets(t, "new.members") {
			more += end
		}
		s.Eventually(t, "more members", func() error { return kafka.HasRecords("new.members", more) })
		s.Kill()
		s.start()
	}
	stopWriting()

	var records []*kgo.Record
	s.Eventually(t, "every new member", func() error {
		got := map[string]string{}
		records = kafka.Records(t, "new.members")
		for _, r := range records {
			if got[string(r.Key)] = string(r.Value); string(r.Value) != want[string(r.Key)] {
				t.Fatalf("%s is %s, want %s", r.Key, r.Value, want[string(r.Key)])
			}
		}
		if len(got) < len(want) {
			return fmt.Errorf("%d of %d have arrived", len(got), len(want))
		}
		return nil
	})
	t.Logf("%d members arrived in %d records", len(want), len(records))
	checkPlaces(t, kafka, records, slices.Collect(maps.Keys(want)))
	if shown := s.sql(0, "SHOW QUERIES;", "RUNNING"); strings.Count(shown, "PERSISTENT") != 1 {
		t.Errorf("after the restarts:\n%s", shown)
	}
}

// checkPlaces requires the partition that Java picks, and the timestamp of a record that was read.
func checkPlaces(t *testing.T, kafka *rig.Kafka, records []*kgo.Record, keys []string) {
	partitions := map[string]string{}
	for i, partition := range strings.Fields(string(rig.Output(t, rig.Java(t, "KeyPartitions", "3"), []byte(strings.Join(keys, "\n"))))) {
		partitions[keys[i]] = partition
	}
	stamps := map[string][]int64{}
	kafka.Scan(t, "member.events.0", func(r *kgo.Record) { stamps[string(r.Key)] = append(stamps[string(r.Key)], r.Timestamp.UnixMilli()) })
	for _, r := range records {
		if key := string(r.Key); strconv.Itoa(int(r.Partition)) != partitions[key] || !slices.Contains(stamps[key], r.Timestamp.UnixMilli()) {
			t.Fatalf("%s is in partition %d at %d, want %s at one of %d", key, r.Partition, r.Timestamp.UnixMilli(), partitions[key], stamps[key])
		}
	}
}

func TestEachMistakeInTheStatementsGetsItsHint(t *testing.T) {
	t.Parallel()
	kafka := servers.Kafka(t)
	document := &kgo.Record{Topic: "joiner.events.0", Key: []byte("m-1"), Value: []byte(`{"Id":"m-1",` + memberFields(1, "New") + "}")}
	kafka.CreateTopic(t, document.Topic, 1)
	rig.Must(t, kafka.Client(t).ProduceSync(t.Context(), document).FirstErr())
	s := startServer(t, rig.WorkerConfig{})

	stream := ticks(`CREATE STREAM joiners (
  ~id~ VARCHAR KEY,
  ~status~ VARCHAR,
  ~targets~ ARRAY < STRUCT < ~point~ INTEGER, ~description~ VARCHAR~, date~ VARCHAR >>
) WITH (KAFKA_TOPIC = 'joiner.events', VALUE_FORMAT = 'JSON');`)
	s.sql(1, stream, "line 4, column 68", "did you mean , `date`?")
	stream = strings.Replace(stream, "`, date`", ", `date`", 1)
	s.sql(1, stream, "joiner.events.0")
	s.sql(0, strings.Replace(stream, "joiner.events", document.Topic, 1), "Warning", "status", "Status", "targets")

	query := ticks("CREATE STREAM welcomed WITH (PARTITIONS = 3, REPLICAS = 2) AS SELECT * FROM STREAM joiners WHERE ~status~ = 'New' PARTITION BY ~id~ EMIT CHANGES;")
	s.sql(1, query, "write FROM joiners")
	s.sql(1, strings.Replace(query, "FROM STREAM", "FROM", 1), "'WELCOMED' cannot be created", "1 broker")
}

func TestTheExample(t *testing.T) {
	t.Parallel()
	kafka, cluster := servers.Kafka(t), dcpserver.Start(t, dcpserver.Options{})
	cluster.Set("loan-2", `{"card": 1290, "title": "Tide Tables", "status": "returned", "days_late": 0}`)
	cluster.Set("loan-1", `{"card": 4417, "title": "A Field Guide to Mosses", "status": "overdue", "days_late": 6}`)
	example := filepath.Join(rig.Root(t), "examples", "sql")
	s := startServer(t, rig.WorkerConfig{
		Worker: readProperties(t, filepath.Join(example, "worker.properties"), "bootstrap.servers", "offset.storage.file.filename"),
		Files:  []string{filepath.Join(example, "loans-source.properties"), filepath.Join(example, "overdue.sql")},
		Env: []string{
			"COUCHBASE_NODES=" + strings.Join(cluster.Seeds(), ","), "COUCHBASE_BUCKET=" + dcpserver.Bucket,
			"COUCHBASE_USER=" + dcpserver.Username, "COUCHBASE_PASSWORD=" + dcpserver.Password,
		},
	})
	s.sql(0, "SET 'auto.offset.reset' = 'earliest'; SELECT * FROM reminders EMIT CHANGES LIMIT 1;", "4417", "loan-1")
	r := kafka.Records(t, "library.reminders")[0]
	if got, want := fmt.Sprintf("%s %s", r.Key, r.Value), `4417 {"loan":"loan-1","title":"A Field Guide to Mosses","fineCents":120}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func readProperties(t *testing.T, path string, without ...string) rig.Props {
	props, err := config.ReadProperties(path)
	rig.Must(t, err)
	maps.DeleteFunc(props, func(key, _ string) bool { return slices.Contains(without, key) })
	return props
}
