//go:build integration

package rig_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/test/rig"
)

func TestPostgresKeepsDataAcrossRestart(t *testing.T) {
	server := rig.StartPostgres(t, rig.Props{"work_mem": "7MB"})
	db := server.NewDatabase(t)
	db.Exec(t, "CREATE TABLE kept AS SELECT current_setting('work_mem') AS v")
	server.Restart(t)
	var got string
	rig.Must(t, db.Connect(t).QueryRow(t.Context(), "SELECT v FROM kept").Scan(&got))
	if got != "7MB" {
		t.Errorf("work_mem = %q", got)
	}
}

func TestScanSeesOnlyCommittedRecords(t *testing.T) {
	kafka := rig.StartKafka(t, rig.KafkaConfig{})
	worker := rig.StartJavaWorker(t, rig.WorkerConfig{Worker: kafka.WorkerProps(t)})
	kafka.CreateTopic(t, "mixed", 2)
	producer := kafka.Client(t, kgo.TransactionalID("mixed"), kgo.DefaultProduceTopic("mixed"))
	write := func(value string, end kgo.TransactionEndTry) {
		rig.Must(t, producer.BeginTransaction())
		rig.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
		rig.Must(t, producer.EndTransaction(t.Context(), end))
	}
	write("kept", kgo.TryCommit)
	write("dropped", kgo.TryAbort)
	if got := kafka.Records(t, "mixed"); len(got) != 1 || string(got[0].Value) != "kept" {
		t.Errorf("got %d records, want only the committed one", len(got))
	}
	worker.WaitReady(t)
}

func TestJavaReadsProps(t *testing.T) {
	const key, value = "a key=:", " \\ \n é 😀 "
	got := rig.Output(t, rig.Java(t, "PrintProperty", rig.Props{key: value}.File(t)), []byte(key))
	if string(got) != value {
		t.Errorf("Java read %q, want %q", got, value)
	}
}

func TestPythonHasItsRequirements(t *testing.T) {
	got := rig.Output(t, exec.Command(rig.Python(t, "six==1.16.0"), "-c", "import six; print(six.__version__)"), nil)
	if strings.TrimSpace(string(got)) != "1.16.0" {
		t.Errorf("version = %q", got)
	}
}
