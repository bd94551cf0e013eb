package engine_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/ksql/server/sqltest"
	jdbcsink "github.com/millrace-cdc/millrace/internal/sink/jdbc"
)

const catalogTopic = "_millrace-sql-test-catalog"

func createCatalog(t *testing.T, kafka *sqltest.Kafka, retention string) {
	_, err := kafka.CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.ms": &retention}, catalogTopic)
	apitest.Must(t, err)
}

// The file holds the records that the first release wrote for the script beside it and a PAUSE. Never record it again.
func TestACatalogOfVersion1Opens(t *testing.T) {
	t.Parallel()
	records, err := os.ReadFile("testdata/catalog-v1.jsonl")
	apitest.Must(t, err)
	script, err := os.ReadFile("testdata/catalog-v1.sql")
	apitest.Must(t, err)
	kafka := sqltest.StartKafka(t)
	createCatalog(t, kafka, "-1")
	kafka.Produce(catalogTopic, strings.Split(strings.TrimSpace(string(records)), "\n")...)
	stored := kafka.Count(catalogTopic)
	for _, topic := range []string{"weighings", "heavy", "lines"} {
		_, err := kafka.CreateTopic(t.Context(), 1, 1, nil, topic)
		apitest.Must(t, err)
	}
	const sack = `{"taken":"2026-03-01 08:00","sack":{"grain":"%s","kilos":51.25},"tags":{"dry":[true]}}`
	kafka.Produce("weighings", fmt.Sprintf(sack, "before the query"), fmt.Sprintf(sack, "rye"))

	s := kafka.Start(nil, string(script))
	s.SQL("SHOW TYPES; DESCRIBE weighings; SHOW QUERIES;", "| SACK | STRUCT<GRAIN STRING, KILOS DECIMAL(5, 2)> |", "| SCALE | STRING (key) |",
		"| TRACE | BYTES (header trace) |", "| NOTE | STRING |", "| CSAS_HEAVY_0 | PERSISTENT | RUNNING |", "| TO_LINES | PERSISTENT | PAUSED |")
	expect(t, kafka, "heavy", []string{`{"GRAIN":"RYE","KILOS":51.25,"AT":1772352000000}`})
	if shown := s.SQL("SHOW STREAMS;"); strings.Contains(shown, "SCRATCH") || kafka.Count(catalogTopic) != stored || kafka.Count("weighings") != 2 {
		t.Errorf("the script was applied again; the streams are:\n%s", shown)
	}
	s.SQL("RESUME to_lines;")
	expect(t, kafka, "lines", []string{"RYE|51.25"})
}

func TestServersShareTheCatalogAndOneWinsEachRace(t *testing.T) {
	kafka, first := start(t, nil)
	servers := []*sqltest.Server{first, kafka.Start(nil), kafka.Start(nil)}
	kafka.Produce("numbers", rows(1)...)
	var created atomic.Int32
	var racing sync.WaitGroup
	for _, s := range servers {
		racing.Go(func() {
			for n := range 5 {
				if _, err := s.Try(fmt.Sprintf("CREATE TYPE t%d AS INT;", n)); err == nil {
					created.Add(1)
				} else if !strings.Contains(err.Error(), "exist") {
					t.Error(err)
				}
			}
		})
	}
	if racing.Wait(); created.Load() != 5 {
		t.Errorf("5 types were created %d times", created.Load())
	}
	first.SQL(earliest + numbers + "CREATE STREAM copy AS SELECT n FROM numbers;")
	expect(t, kafka, "COPY", rows(1))
	servers[1].SQL("SHOW TYPES; SHOW QUERIES;", "T4", "CSAS_COPY_0")
	first.Stop()
	kafka.Produce("numbers", rows(2)...)
	expect(t, kafka, "COPY", rows(1, 2))
}

func TestKsqlDBsCommandTopicIsLeftAlone(t *testing.T) {
	t.Parallel()
	const commands = "_confluent-ksql-test_command_topic"
	kafka := sqltest.StartKafka(t)
	kafka.Produce(commands, `{"statement":"CREATE STREAM theirs ..."}`)
	s := kafka.Start(nil)
	s.Await("/healthcheck", `"isHealthy":true,"serverState"`)
	s.SQL("SHOW STREAMS;")
	if topics, err := kafka.ListTopics(t.Context()); err != nil || len(topics) != 1 {
		t.Errorf("a server without statements has made topics: %v, %v", topics.Names(), err)
	}
	s.SQL(numbers)
	if kafka.Count(commands) != 1 || !strings.Contains(s.Log(), commands) {
		t.Errorf("the topic has %d records, and the log:\n%s", kafka.Count(commands), s.Log())
	}
}

func TestACatalogThatForgetsOrIsDamagedIsRefused(t *testing.T) {
	t.Parallel()
	kafka := sqltest.StartKafka(t)
	createCatalog(t, kafka, "86400000")
	s := kafka.Start(nil)
	s.Refuses(numbers, "retention.ms=86400000")
	kafka.Produce(catalogTopic, `{"version":2}`)
	s.Refuses("SHOW STREAMS;", "run the newer release")
	s.Await("/info", "DEGRADED")
}

func TestASecondStartWithAScriptChangesNothing(t *testing.T) {
	const script = earliest + numbers + `
		INSERT INTO numbers (n) VALUES (1); INSERT INTO numbers (n) VALUES (1);
		CREATE STREAM copy (n INT) WITH (KAFKA_TOPIC='copy', VALUE_FORMAT='JSON', PARTITIONS=1);
		INSERT INTO copy SELECT n FROM numbers;
		CREATE OR REPLACE STREAM picked AS SELECT n FROM numbers WHERE n > %d;`
	kafka, s := start(t, nil, fmt.Sprintf(script, 5))
	expect(t, kafka, "copy", rows(1, 1))
	restart := func(text string, changes int64, shown string) {
		t.Helper()
		s.SQL("SHOW QUERIES;")
		s.Stop()
		before := kafka.Count(catalogTopic)
		s = kafka.Start(nil, text)
		queries := s.SQL("SHOW QUERIES;", shown)
		if got := kafka.Count(catalogTopic) - before; got != changes || strings.Count(queries, "PERSISTENT") != 2 || kafka.Count("numbers") != 2 || kafka.Count("copy") != 2 {
			t.Fatalf("%d changes, want %d; the queries:\n%s", got, changes, queries)
		}
	}
	restart("\ufeff-- the same\r\n"+strings.ReplaceAll(fmt.Sprintf(script, 5), "INSERT INTO", "insert\r\n into"), 0, "N > 5")
	restart(fmt.Sprintf(script, 6), 1, "N > 6")
	restart(fmt.Sprintf(script, 5), 1, "N > 5")
	s.SQL("DROP STREAM picked;")
	restart(fmt.Sprintf(script, 5), 1, "N > 5")

	s.Stop()
	s = kafka.Start(nil, "\nCREATE STREAM other AS SELECT m FROM numbers;")
	if err := <-s.ScriptFailures; !strings.HasPrefix(err.Error(), "0.sql") || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a faulty script gave %v", err)
	}
}

func TestAConnectorsSecretReachesNoReplyLogOrTopic(t *testing.T) {
	t.Parallel()
	kafka := sqltest.StartKafka(t)
	kafka.Plugins = append(kafka.Plugins, jdbcsink.Type())
	s := kafka.Start(map[string]string{"config.providers": "env", "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider"})
	const secret = "hunter22"
	with := fmt.Sprintf(` WITH ('connector.class'='JdbcSink', 'topics'='numbers', 'connection.url'='jdbc:sqlite:%s/db', 'connection.password'='%s'`, t.TempDir(), secret)
	var replies []string
	for _, c := range []struct {
		code            int
		statement, want string
	}{
		{http.StatusOK, numbers + "CREATE SINK CONNECTOR `books`" + with + ");", `"connector_info"`},
		{http.StatusConflict, "CREATE SINK CONNECTOR `books`" + with + ");", "already exists"},
		{http.StatusOK, "CREATE SINK CONNECTOR IF NOT EXISTS `books`" + with + ");", "warning_entity"},
		{http.StatusBadRequest, "CREATE SOURCE CONNECTOR other" + with + ");", "write CREATE SINK CONNECTOR"},
		{http.StatusBadRequest, "CREATE SINK CONNECTOR other" + with + ", 'tasks.max'=0);", "tasks.max"},
		{http.StatusBadRequest, "CREATE SINK CONNECTOR other" + with + ", 'connection.user'='${env:HOME}');", "connection.user"},
		{http.StatusBadRequest, "CREATE SINK CONNECTOR other" + with + " oops);", "syntax error"},
		{http.StatusBadRequest, "CREATE SINK CONECTOR other" + with + ");", "syntax error"},
		{http.StatusBadRequest, "EXPLAIN CREATE SINK CONNECTOR other" + with + ");", "statement_error"},
		{http.StatusBadRequest, "SET 'sasl.jaas.config'='" + secret + "';", "not a property that a session can set"},
		{http.StatusOK, "SHOW CONNECTORS; SHOW CONNECTOR PLUGINS; DESCRIBE CONNECTOR `books`; SHOW PROPERTIES;", `"name":"books"`},
		{http.StatusNotFound, "DROP CONNECTOR books;", "did you mean `books`"},
		{http.StatusOK, "DROP CONNECTOR `books`; DROP CONNECTOR IF EXISTS `books`;", "drop_connector"},
	} {
		replies = append(replies, s.Expect(c.code, "POST /ksql", map[string]string{"ksql": c.statement}, c.want).Body)
	}
	for _, text := range slices.Concat(replies, []string{s.Log()}, kafka.Values(catalogTopic, int(kafka.Count(catalogTopic)))) {
		if strings.Contains(text, secret) {
			t.Errorf("the secret shows in %s", text)
		}
	}
}
