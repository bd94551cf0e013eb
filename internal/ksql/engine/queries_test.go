package engine_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/ksql/server/sqltest"
)

const (
	numbers  = "CREATE STREAM numbers (n INT) WITH (KAFKA_TOPIC='numbers', VALUE_FORMAT='JSON', PARTITIONS=1);"
	earliest = "SET 'auto.offset.reset'='earliest';"
	logTopic = "testksql_processing_log"
)

func start(t *testing.T, props map[string]string, scripts ...string) (*sqltest.Kafka, *sqltest.Server) {
	t.Parallel()
	kafka := sqltest.StartKafka(t)
	return kafka, kafka.Start(props, scripts...)
}

func rows(ns ...int) (values []string) {
	for _, n := range ns {
		values = append(values, fmt.Sprintf(`{"N":%d}`, n))
	}
	return values
}

func expect(t *testing.T, kafka *sqltest.Kafka, topic string, want []string) {
	t.Helper()
	if got := kafka.Values(topic, len(want)); !slices.Equal(got, want) {
		t.Fatalf("topic %s has %.300q, want %.300q", topic, got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}

func TestAQueryKeepsItsPositionThroughReplacePauseAndRestart(t *testing.T) {
	kafka, s := start(t, nil)
	kafka.Produce("numbers", rows(1)...)
	s.SQL(numbers+"CREATE STREAM copy AS SELECT n FROM numbers;", "CSAS_COPY_", "starts after the records")
	kafka.Produce("numbers", rows(2)...)
	expect(t, kafka, "COPY", rows(2))

	s.SQL("PAUSE ALL; SHOW QUERIES;", "PAUSED")
	kafka.Produce("numbers", rows(3, 4)...)
	s.SQL(earliest+"CREATE OR REPLACE STREAM copy AS SELECT n FROM numbers WHERE n <> 3; SHOW QUERIES;", "PAUSED")
	s.Stop()
	s = kafka.Start(nil)
	s.SQL("DESCRIBE copy EXTENDED;", "PAUSED", "| 0 | 0 | 4 | 2 | 2 |")
	s.SQL("RESUME ALL;")
	expect(t, kafka, "COPY", rows(2, 4))

	s.Stop()
	kafka.Produce("numbers", rows(5)...)
	s = kafka.Start(nil)
	expect(t, kafka, "COPY", rows(2, 4, 5))
	s.Refuses("DROP STREAM numbers;", "COPY")
	s.SQL("DROP STREAM copy DELETE TOPIC; ASSERT NOT EXISTS TOPIC 'COPY'; DROP STREAM numbers; ASSERT TOPIC numbers WITH (PARTITIONS=1);")
	if groups, err := kafka.ListGroups(t.Context()); err != nil || len(groups) > 0 {
		t.Errorf("groups are left: %v, %v", groups, err)
	}
}

func TestAQueryThatNeverRanStartsWhereItsStatementSaid(t *testing.T) {
	kafka, s := start(t, nil)
	kafka.Produce("numbers", rows(1)...)
	s.SQL(numbers + "CREATE STREAM copy AS SELECT n FROM numbers;")
	s.Stop()
	kafka.Produce("numbers", rows(2)...)
	kafka.Start(nil)
	expect(t, kafka, "COPY", rows(2))
}

func TestAPausedQueryOutlastsItsGroup(t *testing.T) {
	kafka, s := start(t, map[string]string{"offset.flush.interval.ms": "100"})
	s.SQL(earliest + numbers + "INSERT INTO numbers (n) VALUES (1); CREATE STREAM copy AS SELECT n FROM numbers;")
	s.AwaitSQL("DESCRIBE copy EXTENDED;", "| 0 | 0 | 1 | 1 | 0 |")
	s.SQL("PAUSE ALL; INSERT INTO numbers (n) VALUES (2);")
	groups, err := kafka.ListGroups(t.Context())
	apitest.Must(t, err)
	_, err = kafka.DeleteGroup(t.Context(), groups.Groups()[0])
	apitest.Must(t, err)
	s.SQL("RESUME ALL;")
	expect(t, kafka, "COPY", rows(1, 2))
}

func TestNoOffsetIsCommittedBeforeItsOutputIsAcknowledged(t *testing.T) {
	for _, c := range []struct {
		topic   string
		refusal *kerr.Error
	}{{"FIRST", kerr.NotEnoughReplicas}, {"FIRST", kerr.TopicAuthorizationFailed}, {logTopic, kerr.NotEnoughReplicas}} {
		t.Run(c.topic+" "+c.refusal.Message, func(t *testing.T) {
			kafka, s := start(t, map[string]string{"offset.flush.interval.ms": "100", "task.shutdown.graceful.timeout.ms": "100"})
			// Only the first batch has any output, so the later ones have nothing to wait for.
			kafka.Produce("numbers", slices.Concat(rows(1), []string{"not JSON"}, slices.Repeat(rows(2), 20_000))...)
			fault := kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: c.topic, Err: c.refusal, Count: -1})
			s.SQL(earliest + numbers + "CREATE STREAM first AS SELECT n FROM numbers WHERE n = 1;")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			apitest.Must(t, fault.Wait(ctx, 3))
			s.SQL("PAUSE ALL; DESCRIBE first EXTENDED;", "| 0 | 0 | 20002 | 0 | 20002 |")
			fault.Remove()
			s.SQL("RESUME ALL;")
			expect(t, kafka, "FIRST", rows(1))
			kafka.Values(logTopic, 1)
			s.AwaitSQL("DESCRIBE first EXTENDED;", "| 0 | 0 | 20002 | 20002 | 0 |")
		})
	}
}

func TestOrderIsKeptOnAnyNumberOfCores(t *testing.T) {
	kafka, s := start(t, map[string]string{"ksql.streams.num.stream.threads": "5"})
	var all, odd []int
	for n := range 20_000 {
		if all = append(all, n); n%2 == 1 {
			odd = append(odd, n)
		}
	}
	kafka.Produce("numbers", rows(all...)...)
	s.SQL(earliest + numbers + "CREATE STREAM odd AS SELECT n FROM numbers WHERE n % 2 = 1;")
	expect(t, kafka, "ODD", rows(odd...))
}

func TestFailuresAreLoggedAndCountedWithoutContents(t *testing.T) {
	kafka, s := start(t, map[string]string{"ksql.logging.processing.stream.auto.create": "true"})
	s.SQL(numbers + "CREATE STREAM shares AS SELECT 12 / n AS n FROM numbers;")
	kafka.Produce("numbers", `{"n":4}`, `{"n":"classified"}`, `{"n":0}`, `{"n":6}`)
	expect(t, kafka, "SHARES", []string{`{"N":3}`, `{"N":null}`, `{"N":2}`})
	entries := strings.Join(kafka.Values(logTopic, 2), "\n")
	s.SQL("SELECT `OFFSET`, message->`TYPE`, message->deserializationError->target, `TOPIC` FROM ksql_processing_log;",
		"| 1 | 0 | value | numbers |", "| 2 | 1 | null | numbers |")
	s.AwaitSQL("DESCRIBE shares;", "total-messages: 3", "consumer-failed-messages: 1, failed-messages: 1", "offset 2", logTopic)
	s.Connect.Await("/metrics", `millrace_query_failed_records_total{query="CSAS_SHARES_0",step="deserialization"} 1`,
		`millrace_query_records_read_total{query="CSAS_SHARES_0"} 4`, `millrace_query_records_written_total{query="CSAS_SHARES_0"} 3`)
	if all := entries + s.Log() + s.SQL("DESCRIBE numbers EXTENDED;"); strings.Contains(all, "classified") {
		t.Errorf("a record's contents show in:\n%s", all)
	}

	s.SQL("SELECT * FROM numbers;", "3 rows")
	if entry := kafka.Values(logTopic, 3)[2]; !strings.Contains(entry, `"queryId":"transient_NUMBERS_`) {
		t.Errorf("a pull query logged %s", entry)
	}
}

func TestARecordThatKafkaWouldRefuseStopsTheQueryUnlessAllowed(t *testing.T) {
	small := map[string]string{"ksql.streams.producer.max.request.size": "4000"}
	kafka, s := start(t, small)
	s.SQL(numbers + "CREATE STREAM wide AS SELECT LPAD('x', n, 'x') AS text FROM numbers;")
	kafka.Produce("numbers", rows(1, 5000, 2)...)
	s.AwaitSQL("SHOW QUERIES;", "ERROR", "offset 1", "raise ksql.streams.producer.max.request.size", "ksql.fail.on.production.error=false")
	if n := kafka.Count("WIDE"); n != 1 {
		t.Fatalf("%d records were written", n)
	}
	s.Stop()
	small["ksql.fail.on.production.error"] = "false"
	kafka.Start(small)
	expect(t, kafka, "WIDE", []string{`{"TEXT":"x"}`, `{"TEXT":"x"}`, `{"TEXT":"xx"}`})
}

func TestAGapStopsTheQueryUntilItIsToldToGoOn(t *testing.T) {
	kafka, s := start(t, nil)
	s.SQL(numbers + "CREATE STREAM copy AS SELECT n FROM numbers; PAUSE csas_copy_0;")
	kafka.Produce("numbers", rows(1, 2, 3)...)
	var expired kadm.Offsets
	expired.AddOffset("numbers", 0, 2, -1)
	_, err := kafka.DeleteRecords(t.Context(), expired)
	apitest.Must(t, err)
	s.SQL("RESUME CSAS_COPY_0;")
	const wayOut = "SET 'auto.offset.reset' = 'earliest'; RESUME CSAS_COPY_0;"
	s.AwaitSQL("EXPLAIN CSAS_COPY_0;", "ERROR", "gap in topic numbers", wayOut)
	s.Refuses("RESUME CSAS_COPY_0;", wayOut)
	s.SQL(wayOut)
	expect(t, kafka, "COPY", rows(3))
}

func TestMistakesGetAHint(t *testing.T) {
	kafka, s := start(t, map[string]string{"ksql.query.persistent.active.limit": "0"})
	kafka.Produce("loans.v1", `{"Title":"Mosses"}`)
	s.Refuses("CREATE STREAM loans (t STRING) WITH (KAFKA_TOPIC='loans.v2', VALUE_FORMAT='JSON');", "loans.v1")
	s.Refuses("PRINT 'loans.v2';", "did you mean 'loans.v1'")
	s.SQL("CREATE STREAM loans (`title` STRING) WITH (KAFKA_TOPIC='loans.v1', VALUE_FORMAT='JSON');", "Warning", "title", "Title")
	s.SQL("CREATE STREAM IF NOT EXISTS loans (t STRING) WITH (KAFKA_TOPIC='loans.v1', VALUE_FORMAT='JSON');", "exists")
	s.Refuses("DESCRIBE loan;", "LOANS")
	s.Refuses("DESCRIBE FUNCTION substrng;", "did you mean SUBSTRING")
	s.Refuses("TERMINATE nothing;", "SHOW QUERIES")
	s.Refuses("CREATE STREAM more AS SELECT * FROM loans;", "ksql.query.persistent.active.limit")
	s.Refuses("SET 'processing.guarantee'='at_most_once';", "must be at_least_once or exactly_once_v2")
	s.Refuses("SET 'auto.offset.rest'='earliest';", "did you mean 'auto.offset.reset'")
	s.Refuses("ASSERT TOPIC 'loans.v1' WITH (PARTITIONS=3) TIMEOUT 1 MILLISECOND;", "PARTITIONS = 1, not 3")
	s.Refuses("CREATE STREAM c (x STRING) WITH (KAFKA_TOPIC='_millrace-sql-test-catalog', VALUE_FORMAT='JSON'); INSERT INTO c (x) VALUES ('a');", "_millrace-sql-test-catalog")
	s.Expect(http.StatusBadRequest, "POST /ksql", map[string]string{"ksql": "RUN SCRIPT 'x.sql';"}, "reads no file")
}

func TestEverythingCanBeShown(t *testing.T) {
	kafka, s := start(t, nil)
	s.SQL(numbers + "CREATE TYPE price AS MAP<INT, DECIMAL(6,2)>; CREATE STREAM copy AS SELECT n FROM numbers WHERE n > 0; INSERT INTO numbers (n) VALUES (1);")
	expect(t, kafka, "COPY", rows(1))
	for script, want := range map[string]string{
		"SHOW STREAMS;":                         "| NUMBERS | numbers | KAFKA | JSON |",
		"SHOW STREAMS EXTENDED;":                "Read by",
		"SHOW TABLES;":                          "| Table |",
		"SHOW TOPICS;":                          "| numbers | 1 | 1 |",
		"SHOW ALL TOPICS;":                      "_millrace-sql-test-catalog",
		"SHOW TOPICS EXTENDED;":                 "| numbers | 1 | 1 | 1 | 1 |",
		"SHOW QUERIES EXTENDED;":                "_millrace-sql-test-CSAS_COPY_0-",
		"SHOW TYPES;":                           "| PRICE | MAP<INTEGER, DECIMAL(6, 2)> |",
		"SHOW FUNCTIONS;":                       "| EXPLODE | TABLE |",
		"DESCRIBE FUNCTION ucase;":              "UCASE(",
		"EXPLAIN SELECT n FROM numbers;":        "| N | INTEGER |",
		"DEFINE a='1'; SHOW VARIABLES;":         "| a | 1 |",
		earliest + "SHOW PROPERTIES;":           "| ksql.streams.auto.offset.reset | earliest | session |",
		"PRINT numbers FROM BEGINNING LIMIT 1;": `key: <null>, value: {"N":1}, partition: 0`,
		earliest + "UNSET 'ksql.streams.auto.offset.reset'; SHOW PROPERTIES;": "| ksql.streams.auto.offset.reset | latest | default |",
		"DEFINE s='numbers'; SELECT n + 1 FROM ${s};":                         "| 2 |",
	} {
		s.SQL(script, want)
	}
	if shown := s.SQL("SHOW TOPICS;"); strings.Contains(shown, "catalog") {
		t.Errorf("SHOW TOPICS shows:\n%s", shown)
	}
}
