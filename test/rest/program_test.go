//go:build integration

package rest

import (
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

var customBuild struct {
	sync.Mutex
	path string
}

// custom returns a command that runs the build of ./custom, which has the filestream connectors.
func custom(t *testing.T, args ...string) *exec.Cmd {
	customBuild.Lock()
	defer customBuild.Unlock()
	if customBuild.path == "" {
		path := filepath.Join(servers.Outlive(t).TempDir(), "millrace")
		rig.Output(t, exec.Command("go", "build", "-buildvcs=false", "-o", path, "./custom"), nil)
		customBuild.path = path
	}
	return exec.Command(customBuild.path, args...)
}

// launch starts the custom build, and waits until something answers at url.
func launch(t *testing.T, url string, args ...string) *rig.Process {
	p := rig.Start(t, "millrace", custom(t, args...))
	p.Eventually(t, "the REST API", func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
	return p
}

func TestJavaWorkerReplies(t *testing.T) {
	// Each worker gets a Kafka of its own, since the script reads offsets.
	quick := rig.Props{"offset.flush.interval.ms": "200"}
	java := rig.StartJavaWorker(t, rig.WorkerConfig{
		Worker: rig.StartKafka(t, rig.KafkaConfig{}).WorkerProps(t).With(quick), JVM: rig.JVM{Sources: []string{"filestream"}},
	})
	java.WaitReady(t)
	replies := lines(t, play(t, java.URL))
	if os.Getenv("MILLRACE_GOLDEN") == "1" {
		rig.Must(t, os.WriteFile(goldenFile, []byte(replies), 0o644))
	}
	props := servers.Kafka(t).WorkerProps(t).With(quick)
	launch(t, props["listeners"], "standalone", props.File(t))
	compare(t, replies, play(t, props["listeners"]))
}

func TestPythonClient(t *testing.T) {
	props := servers.Kafka(t).WorkerProps(t).With(rig.Props{"millrace.auth": "basic", "millrace.auth.file": tlstest.File(t, "ann=secret")})
	launch(t, props["listeners"], "standalone", props.File(t))
	client := exec.Command(rig.Python(t, "kafka-connect-py==1.0.0"), "testdata/life.py", props["listeners"], "ann:secret", tlstest.File(t, "line\n"))
	if out := string(rig.Output(t, client, nil)); !strings.HasSuffix(out, "done\n") {
		t.Errorf("the client printed %q", out)
	}
}

func TestJavaAuthExtensionStopsTheStart(t *testing.T) {
	props := servers.Kafka(t).WorkerProps(t).With(rig.Props{"rest.extension.classes": "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"})
	p := rig.Start(t, "millrace", custom(t, "standalone", props.File(t)))
	if code := p.Wait(t); code == 0 || !strings.Contains(p.Log(), "millrace.auth.file=") {
		t.Errorf("exit code %d: %s", code, p.Log())
	}
}

func TestConnectorsSurviveRestarts(t *testing.T) {
	t.Run("standalone", func(t *testing.T) {
		props := servers.Kafka(t).WorkerProps(t)
		checkRestarts(t, props["listeners"], "standalone", props.File(t))
	})
	t.Run("dev", func(t *testing.T) {
		port := strconv.Itoa(rig.FreePort(t))
		checkRestarts(t, "http://127.0.0.1:"+port, "dev", "--data", t.TempDir(), "--port", port, "--kafka-port", "0", "--registry-port", "0")
	})
}

func checkRestarts(t *testing.T, url string, args ...string) {
	p, client := launch(t, url, args...), apitest.Client{T: t, URL: url}
	in := tlstest.File(t, "one\n")
	want := map[string]string{"running": "RUNNING", "paused": "PAUSED", "stopped": "STOPPED", "a%2Fb%20%C3%BC": "RUNNING"}
	for _, name := range append(slices.Collect(maps.Keys(want)), "deleted") {
		client.Expect(201, "PUT /connectors/"+name+"/config", rig.Props{"connector.class": "FileStreamSource", "file": in, "topic": "survivors", "db.password": "hush"})
	}
	client.Await("/connectors/running/offsets", `"position":4`)
	client.Expect(200, "PATCH /connectors/running/config", rig.Props{"topic": "patched"})
	client.Expect(202, "PUT /connectors/paused/pause", nil)
	client.Expect(204, "PUT /connectors/stopped/stop", nil)
	client.Expect(204, "DELETE /connectors/deleted", nil)

	text := "one\n"
	for _, end := range []func(){func() { p.Kill() }, func() { p.Stop(t) }} {
		end()
		text += "more\n"
		rig.Must(t, os.WriteFile(in, []byte(text), 0o600))
		p = launch(t, url, args...)
		for name, state := range want {
			client.Await("/connectors/"+name+"/status", connectorIs(state))
		}
		client.Expect(404, "GET /connectors/deleted", nil)
		client.Expect(200, "GET /connectors/running/config", nil, `"topic":"patched"`, `"db.password":"[hidden]"`)
		client.Await("/connectors/running/offsets", `"position":`+strconv.Itoa(len(text)))
		if client.Do("GET /connectors/paused/offsets", nil).Has(`"position":` + strconv.Itoa(len(text))) {
			t.Error("the paused connector has read on")
		}
	}
}
