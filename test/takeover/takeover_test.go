//go:build integration

// Package takeover_test hands a running Java cluster's connectors to Millrace, and back.
package takeover_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/cli/check"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	group      = "connect"
	allowedKey = "config.providers.file.param.allowed.paths"
)

// story is one cluster's life. Its steps build on each other, since each start of Java takes many seconds.
type story struct {
	*shop
	// props are the Java workers' own, and lines what check has asked for.
	props, lines rig.Props
	secrets      string
	notes        string
	// states are what each connector is to be in.
	states map[string]string
}

func TestJavaToMillraceAndBack(t *testing.T) {
	kafka := rig.StartKafka(t, rig.KafkaConfig{})
	s := &story{
		shop: openShop(t, kafka), secrets: rig.Props{"password": rig.PostgresPassword}.File(t), notes: filepath.Join(t.TempDir(), "notes.txt"),
		states: map[string]string{},
		props: rig.Props{
			"plugin.path":      rig.Jars(t, "debezium-postgres") + "," + rig.Jars(t, "debezium-jdbc"),
			"config.providers": "file", "config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
			"offset.flush.interval.ms": "500", "scheduled.rebalance.max.delay.ms": "0", "offset.storage.partitions": "3", "status.storage.partitions": "2",
		},
	}
	began := time.Now()
	step := func(what string) { t.Logf("%3.0f s: %s", time.Since(began).Seconds(), what) }

	java := s.startJava()
	java.WaitReady(t)
	refused := rig.StartMillraceMember(t, s.config(group))
	s.fillJava(java)
	step("Java runs")
	s.checkLiveCluster(java)
	if code := refused.Wait(t); code != 1 || !strings.Contains(refused.Log(), "such as Java Connect workers") {
		t.Fatalf("beside Java, a Millrace worker ended with %d:\n%s", code, refused.Log())
	}
	s.awaitFlow(java)
	step("checked, and Millrace was refused")

	java.Stop(t)
	untouched := s.recordsOf("notes")
	workers := []*rig.Worker{s.startMillrace(group), s.startMillrace(group), s.startMillrace(group)}
	bare := s.config(group)
	delete(bare.Worker, "plugin.path") // it gets no further than the group, and starts sooner
	intruder := rig.StartJavaMember(t, bare)
	s.runOnMillrace(workers)
	step("Millrace runs")
	intruder.WaitForLog(t, "InconsistentGroupProtocolException")
	intruder.Kill()
	s.awaitFlow(workers[1], "items")
	for _, w := range workers {
		w.Stop(t)
	}
	if now := s.recordsOf("notes"); len(untouched) < 3 || !slices.Equal(now, untouched) {
		t.Fatalf("the config and offsets of a class that Millrace lacks were\n%q, and are\n%q", untouched, now)
	}
	step("Java was refused")

	java = s.startJava()
	java.WaitReady(t)
	s.backOnJava(java)
	step("Java runs again")
	s.importAndReturn(java)
	step("imported and returned")
	s.audit(java)
}

func (s *story) config(group string) rig.WorkerConfig {
	return rig.WorkerConfig{Worker: s.kafka.ClusterProps(s.t, group).With(s.props).With(s.lines), JVM: rig.JVM{Sources: []string{"filestream"}}}
}

func (s *story) startJava() *rig.Worker { return rig.StartJavaMember(s.t, s.config(group)) }

func (s *story) startMillrace(group string) *rig.Worker {
	w := rig.StartMillraceMember(s.t, s.config(group))
	w.WaitReady(s.t)
	return w
}

func (s *story) millrace(args ...string) rig.Result {
	s.t.Helper()
	return rig.Run(s.t, rig.Millrace(s.t, args...)).Lacks(rig.PostgresPassword)
}

func (s *story) connectors(on *rig.Worker, args ...string) rig.Result {
	s.t.Helper()
	return s.millrace(append([]string{"connectors", "--timeout", rig.Patience.String(), "--url", on.URL}, args...)...)
}

func (s *story) create(on *rig.Worker, config rig.Props, state string) {
	s.t.Helper()
	text, err := json.Marshal(map[string]any{"name": config["name"], "config": config, "initial_state": state})
	rig.Must(s.t, err)
	path := filepath.Join(s.t.TempDir(), "connector.json")
	rig.Must(s.t, os.WriteFile(path, text, 0o600))
	on.Eventually(s.t, "the connector to be created", func() error { // Java answers 409 during a rebalance
		if r := s.connectors(on, "apply", path); r.Code != 0 {
			return fmt.Errorf("%s", r.Stderr)
		}
		return nil
	})
	s.states[config["name"]] = state
}

// awaitStates waits until each connector and its tasks are in their state.
func (s *story) awaitStates(on *rig.Worker) {
	s.t.Helper()
	rest := apitest.Client{T: s.t, URL: on.URL}
	on.Eventually(s.t, "the connectors' states", func() error {
		type state struct{ State, Trace string }
		var all map[string]struct {
			Status struct {
				Connector state
				Tasks     []state
			}
		}
		if err := json.Unmarshal([]byte(rest.Do("GET /connectors?expand=status", nil).Body), &all); err != nil {
			return err
		}
		for name, want := range s.states {
			got := all[name].Status
			if slices.ContainsFunc(append(got.Tasks, got.Connector), func(s state) bool { return s.State != want }) || want == "RUNNING" && len(got.Tasks) == 0 {
				return fmt.Errorf("%s is %.600v, want %s", name, got, want)
			}
		}
		return nil
	})
}

func (s *story) fillJava(java *rig.Worker) {
	rig.Must(s.t, os.WriteFile(s.notes, []byte("first\n"), 0o600))
	s.create(java, s.source("orders").With(rig.Props{"database.password": "${file:" + s.secrets + ":password}"}), "RUNNING")
	s.create(java, s.sink("warehouse", "copied"), "RUNNING")
	s.create(java, s.sink("paused-on-java", "idle"), "PAUSED")
	s.create(java, s.sink("stopped-on-java", "idle"), "STOPPED")
	s.create(java, rig.Props{"name": "notes", "connector.class": "filestream.FileStreamSourceConnector", "file": s.notes, "topic": "notes"}, "RUNNING")
	s.awaitStates(java)
	s.awaitFlow(java)
	rest := apitest.Client{T: s.t, URL: java.URL}
	rest.Await("/connectors/orders/offsets", "lsn_commit")
	rest.Await("/connectors/warehouse/offsets", "kafka_offset")
	rest.Await("/connectors/notes/offsets", `"partition"`)
}

// footprint is what a check could change, short of the topics that Java is writing.
func (s *story) footprint() string {
	ctx := s.t.Context()
	topics, err := s.kafka.Admin.ListTopicsWithInternal(ctx)
	rig.Must(s.t, err)
	groups, err := s.kafka.Admin.DescribeGroups(ctx)
	rig.Must(s.t, err)
	var members []string
	for _, g := range groups.Sorted() {
		members = append(members, g.Group)
		for _, m := range g.Members {
			members = append(members, m.MemberID)
		}
	}
	return fmt.Sprint(topics.Names(), members, s.kafka.EndOffsets(s.t, group+"-config"), s.kafka.EndOffsets(s.t, group+"-status"), s.recordsOf("notes"),
		s.number(s.conn, "SELECT (SELECT count(*) FROM pg_replication_slots) * 10 + (SELECT count(*) FROM pg_publication)"))
}

func (s *story) checkLiveCluster(java *rig.Worker) {
	t := s.t
	before := s.footprint()
	// As Java has it: open to the network, and with providers that may read anything.
	file := s.config(group).Worker.With(rig.Props{"listeners": "http://:8083"}).File(t)
	t.Log(s.millrace("check", file).Expect(2, "1 Java worker;", "orders (source): can run with the lines below", "notes: CANNOT RUN", "is not in this build",
		"paused-on-java (sink, paused): can run", "stopped-on-java (sink, stopped): can run", "in group connect-warehouse", `{"server":"orders"} at {`,
		"millrace.auth=basic", allowedKey+"="+s.secrets, "value.converter.replace.null.with.default: is not set", "plugin.path: has no effect", "1 of 5 connectors cannot run").Stdout)
	var report check.Report
	s.millrace("check", file, "--json").Expect(2).JSON(&report)
	s.lines = rig.Props{allowedKey: report.Worker.Lines[allowedKey]}

	report = check.Report{}
	s.millrace("check", s.config(group).Worker.File(t), "--json").Expect(2).JSON(&report)
	for _, c := range report.Connectors {
		if ready := c.Verdict == check.Ready && c.Connected; ready != (c.Name != "notes") || c.State != s.states[c.Name] || c.Resume == nil ||
			(len(c.Resume.Offsets) == 0) != strings.HasSuffix(c.Name, "-on-java") {
			t.Errorf("with the lines added: %+v", c)
		}
	}
	if len(report.Connectors) != len(s.states) || len(report.Worker.Lines) > 0 {
		t.Errorf("with the lines added: %+v", report)
	}

	s.millrace("check", s.config("unborn").Worker.File(t)).Expect(0, "nothing to take over")
	s.millrace("check", s.config(group).Worker.With(rig.Props{"offset.storage.topic": "misspelt"}).File(t)).Expect(2, "topic misspelt does not exist")
	if after := s.footprint(); after != before {
		t.Fatalf("check has changed\n%s to\n%s", before, after)
	}
	s.awaitStates(java)
}

// recordsOf returns the records of the config and offset topics that name a connector.
func (s *story) recordsOf(connector string) (records []string) {
	for _, topic := range []string{group + "-config", group + "-offset"} {
		s.kafka.Scan(s.t, topic, func(r *kgo.Record) {
			if strings.Contains(string(r.Key), connector) {
				records = append(records, fmt.Sprintf("%s %s", r.Key, r.Value))
			}
		})
	}
	slices.Sort(records)
	return records
}

func (s *story) runOnMillrace(workers []*rig.Worker) {
	delete(s.states, "notes")
	s.awaitStates(workers[0])
	apitest.Client{T: s.t, URL: workers[2].URL}.Await("/connectors/notes/status", "FAILED", "is not in this build")
	s.connectors(workers[2], "status", "notes").Expect(2, "FAILED", "is not in this build")
	s.awaitFlow(workers[0])

	s.create(workers[1], s.source("items"), "RUNNING")
	s.create(workers[2], s.sink("paused-here", "idle"), "PAUSED")
	s.create(workers[0], s.sink("stopped-here", "idle"), "PAUSED")
	s.connectors(workers[1], "stop", "stopped-here").Expect(0, "stopped-here: stopped")
	s.states["stopped-here"] = "STOPPED"
	s.awaitStates(workers[2])
	s.awaitFlow(workers[0], "items")
}

func (s *story) backOnJava(java *rig.Worker) {
	s.states["notes"] = "RUNNING"
	s.awaitStates(java)
	s.awaitFlow(java, "items")
	notes, err := os.OpenFile(s.notes, os.O_APPEND|os.O_WRONLY, 0)
	rig.Must(s.t, err)
	defer notes.Close()
	_, err = notes.WriteString("second\n")
	rig.Must(s.t, err)
	java.Eventually(s.t, "the second note", func() error { return s.kafka.HasRecords("notes", 2) })
	if records := s.kafka.Records(s.t, "notes"); len(records) != 2 || !strings.Contains(string(records[1].Value), "second") {
		s.t.Errorf("the notes were read again from the start: %d records", len(records))
	}
}

// importAndReturn moves connectors to a Millrace cluster beside Java's, and follows the printed way back.
func (s *story) importAndReturn(java *rig.Worker) {
	beside := s.startMillrace("beside")
	move := func(args ...string) rig.Result {
		return s.connectors(beside, append([]string{"import", "--from", java.URL, "--settle", "1s"}, args...)...)
	}
	move("notes").Expect(1, "is not in this build", "Nothing was changed")
	move("orders", "--dry-run").Expect(0, "can be imported")
	s.connectors(beside, "list").Expect(0, "no connectors")
	s.awaitStates(java)

	moved := move("orders").Expect(0, "Copied its offsets", "imported, and running here")
	s.t.Log(moved.Stdout)
	move("warehouse").Expect(0, "offsets are here already, for 2 partitions")
	move("paused-on-java").Expect(0, "imported, and paused here")
	move("orders").Expect(0, "is here already")
	s.states["orders"], s.states["warehouse"], s.states["paused-on-java"] = "STOPPED", "STOPPED", "STOPPED"
	s.awaitStates(java)
	s.awaitFlow(beside)

	_, wayBack, _ := strings.Cut(moved.Stdout, "To go back:")
	shell := rig.Millrace(s.t)
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(shell.Path)+string(os.PathListSeparator)+os.Getenv("PATH"))
	shell.Path, shell.Args = "/bin/sh", []string{"sh", "-ec", wayBack}
	rig.Run(s.t, shell).Expect(0, "orders: stopped", "orders: running")
	s.states["orders"] = "RUNNING"
	s.awaitStates(java)
	s.awaitFlow(java)
}
