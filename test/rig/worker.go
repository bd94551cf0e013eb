package rig

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// WorkerProps returns the settings of a standalone worker on this broker: JSON
// with schemas, a REST listener on a free port, and a new offset file.
func (k *Kafka) WorkerProps(t T) Props {
	t.Helper()
	return Props{
		"bootstrap.servers":            k.Addr,
		"key.converter":                "org.apache.kafka.connect.json.JsonConverter",
		"value.converter":              "org.apache.kafka.connect.json.JsonConverter",
		"listeners":                    "http://" + FreeAddr(t),
		"offset.storage.file.filename": filepath.Join(t.TempDir(), "connect.offsets"),
	}
}

// WorkerConfig describes a standalone worker. Starting one again with the same
// config resumes from its offset file.
type WorkerConfig struct {
	// Worker is usually [Kafka.WorkerProps], with additions.
	Worker     Props
	Connectors []Props
	// Files follow the connectors on the command line.
	Files []string
	// Env holds extra environment variables, as "NAME=value".
	Env []string
	// JVM applies to the Java worker. A connector among its Sources needs a
	// service declaration in test/java/PACKAGE/META-INF/services.
	JVM JVM
}

// Worker is a running standalone worker.
type Worker struct {
	*Process
	// URL is that of its REST API.
	URL string
}

// StartMillraceWorker runs "millrace standalone" and returns at once.
func StartMillraceWorker(t T, config WorkerConfig) *Worker {
	t.Helper()
	return config.start(t, "millrace", Millrace(t, "standalone"))
}

// StartJavaWorker runs Kafka's connect-standalone and returns at once; see
// [Worker.WaitReady].
func StartJavaWorker(t T, config WorkerConfig) *Worker {
	t.Helper()
	// The default, scanning every class for plugins, takes many seconds.
	config.Worker = Props{"plugin.discovery": "service_load"}.With(config.Worker)
	return config.start(t, "the Java worker", config.JVM.Command(t, "org.apache.kafka.connect.cli.ConnectStandalone"))
}

func (c WorkerConfig) start(t T, name string, cmd *exec.Cmd) *Worker {
	t.Helper()
	cmd.Args = append(cmd.Args, c.Worker.File(t))
	for _, connector := range c.Connectors {
		cmd.Args = append(cmd.Args, connector.File(t))
	}
	cmd.Args = append(cmd.Args, c.Files...)
	cmd.Env = append(os.Environ(), c.Env...)
	url, _, _ := strings.Cut(c.Worker["listeners"], ",")
	return &Worker{Process: Start(t, name, cmd), URL: url}
}

// WaitReady waits until the worker's plain HTTP listener reports it healthy.
func (w *Worker) WaitReady(t T) {
	t.Helper()
	client := http.Client{Timeout: Patience}
	w.Eventually(t, "the REST API", func() error {
		response, err := client.Get(w.URL + "/health")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET /health: %s", response.Status)
		}
		return nil
	})
}

// binary remembers the one build that a process makes.
var binary struct {
	sync.Mutex
	path string
}

// Millrace returns a command that runs the binary built from ./cmd/millrace.
// Pass it to [Start] or [Output].
func Millrace(t T, args ...string) *exec.Cmd {
	t.Helper()
	binary.Lock()
	defer binary.Unlock()
	if binary.path == "" {
		// A lasting path lets go build skip the link when nothing has changed.
		path := filepath.Join(cacheDir(t, "bin-"+digest(Root(t))), "millrace")
		defer lock(t, path)()
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/millrace")
		build.Dir = Root(t)
		Output(t, build, nil)
		binary.path = path
	}
	return exec.Command(binary.path, args...)
}
