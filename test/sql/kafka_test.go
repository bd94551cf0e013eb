//go:build integration

package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

func TestQueriesReadOnlyCommittedRecords(t *testing.T) {
	t.Parallel()
	kafka := servers.Kafka(t)
	s := startServer(t, rig.WorkerConfig{})
	s.sql(0, `CREATE STREAM payments (n INT) WITH (KAFKA_TOPIC='payments', VALUE_FORMAT='JSON', PARTITIONS=1);
		CREATE STREAM settled AS SELECT n FROM payments;`)
	producer := kafka.Client(t, kgo.TransactionalID(t.Name()), kgo.DefaultProduceTopic("payments"))
	for n, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		rig.Must(t, producer.BeginTransaction())
		rig.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf(`{"n":%d}`, n))).FirstErr())
		rig.Must(t, producer.EndTransaction(t.Context(), end))
	}
	s.Eventually(t, "the committed records", func() error { return kafka.HasRecords("SETTLED", 2) })
	for _, stream := range []string{"payments", "settled"} {
		rig.Must(t, contains(strings.Join(strings.Fields(s.sql(0, "SELECT * FROM "+stream+";")), ""), "|1||3|", "2rows"))
	}
}

func TestATopicCanBeDeletedAndMadeAgainInOneScript(t *testing.T) {
	t.Parallel()
	const round = `CREATE STREAM drafts (n INT) WITH (KAFKA_TOPIC='drafts', VALUE_FORMAT='JSON', PARTITIONS=%d); INSERT INTO drafts (n) VALUES (%[1]d);`
	script := writeFile(t, t.TempDir(), "drafts.sql", fmt.Sprintf(round, 1)+"DROP STREAM drafts DELETE TOPIC;"+fmt.Sprintf(round, 2))
	s := startServer(t, rig.WorkerConfig{Files: []string{script}})
	for range 2 {
		s.sql(0, "ASSERT TOPIC drafts WITH (PARTITIONS=2); SELECT * FROM drafts;", "| 2 ", "1 row\n")
		if code := s.Stop(t); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		s.start()
	}
}

func TestDevHasARegistryAndLeavesADatabasesScriptAlone(t *testing.T) {
	t.Parallel()
	seeds := t.TempDir()
	writeFile(t, seeds, "seed.sql", "CREATE TABLE orders (id serial PRIMARY KEY);")
	port := fmt.Sprint(rig.FreePort(t))
	dev := rig.Millrace(t, "dev", "--data", t.TempDir(), "--kafka-port", "0", "--port", "0", "--registry-port", "0", "--sql-port", port, seeds)
	s := &server{Worker: &rig.Worker{Process: rig.Start(t, "millrace dev", dev)}, t: t, url: "http://127.0.0.1:" + port}
	s.await()
	s.WaitForLog(t, "seed.sql is not run")
	for _, format := range []string{"AVRO", "PROTOBUF", "JSON_SR"} {
		s.sql(0, strings.ReplaceAll(`SET 'auto.offset.reset' = 'earliest';
			CREATE STREAM a_@ (id STRING KEY, grain STRING, kilos INT) WITH (KAFKA_TOPIC='sacks-@', VALUE_FORMAT='@', PARTITIONS=1, REPLICAS=2);
			INSERT INTO a_@ VALUES ('s-1', 'rye', 25);
			CREATE STREAM b_@ WITH (KAFKA_TOPIC='sacks-@', VALUE_FORMAT='@');
			CREATE STREAM c_@ AS SELECT UCASE(grain) AS grain, kilos * 2 AS kilos FROM b_@;
			PRINT C_@ LIMIT 1;
			ASSERT SCHEMA SUBJECT 'C_@-value';
			DROP STREAM c_@ DELETE TOPIC;
			ASSERT NOT EXISTS SCHEMA SUBJECT 'C_@-value';`, "@", format),
			"Value format: "+format, `value: {"GRAIN":"RYE","KILOS":50}`)
	}
}

func TestAClustersOwnTopicsAreClosedToSQL(t *testing.T) {
	t.Parallel()
	url := "http://" + rig.FreeAddr(t)
	props := servers.Kafka(t).WorkerProps(t).With(rig.Props{"group.id": "closed", "ksql.service.id": t.Name(), "millrace.sql.listeners": url})
	delete(props, "offset.storage.file.filename")
	for _, kind := range []string{"config", "offset", "status"} {
		props[kind+".storage.topic"], props[kind+".storage.replication.factor"] = "closed-"+kind, "1"
	}
	s := &server{Worker: &rig.Worker{Process: rig.Start(t, "millrace", rig.Millrace(t, "distributed", props.File(t)))}, t: t, url: url}
	s.await()
	const over = "CREATE STREAM s (v STRING) WITH (VALUE_FORMAT='KAFKA', KAFKA_TOPIC='closed-%s');"
	s.sql(1, "PRINT 'closed-config' FROM BEGINNING LIMIT 1;", "may hold connectors' secrets")
	s.sql(1, fmt.Sprintf(over, "config"), "may hold connectors' secrets")
	s.sql(1, "ASSERT TOPIC 'closed-status' TIMEOUT 60 SECONDS;"+fmt.Sprintf(over, "status")+"DROP STREAM s DELETE TOPIC;", "read-only")
}
