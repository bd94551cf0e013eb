// Package sqltest runs SQL servers on a broker in memory inside a test.
package sqltest

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/internal/ksql/client"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/server"
	"github.com/millrace-cdc/millrace/internal/ksql/shell"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// patience bounds a hang; no test should come near it.
const patience = time.Minute

// Kafka is a broker that lasts until the test ends.
type Kafka struct {
	*kadm.Client
	Cluster *kfake.Cluster
	// Plugins are those of the workers that start on it.
	Plugins []plugin.Plugin

	t        *testing.T
	addr     string
	producer *kgo.Client
}

// StartKafka starts an empty broker.
func StartKafka(t *testing.T) *Kafka {
	b, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1))
	apitest.Must(t, err)
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.ListenAddrs()[0]), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(10*time.Millisecond))
	apitest.Must(t, err)
	t.Cleanup(func() {
		producer.Close()
		b.Close()
	})
	return &Kafka{kadm.NewClient(producer), b, convert.Types(), t, b.ListenAddrs()[0], producer}
}

// Produce writes values without keys.
func (k *Kafka) Produce(topic string, values ...string) {
	k.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Value: []byte(value)}
	}
	apitest.Must(k.t, k.producer.ProduceSync(k.t.Context(), records...).FirstErr())
}

// Values waits for the first n values of a topic.
func (k *Kafka) Values(topic string, n int) (values []string) {
	k.t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(k.addr), kgo.ConsumeTopics(topic), kgo.MetadataMinAge(10*time.Millisecond))
	apitest.Must(k.t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), patience)
	defer cancel()
	for len(values) < n {
		if ctx.Err() != nil {
			k.t.Fatalf("topic %s has %d of %d records: %.1000q", topic, len(values), n, values[:min(len(values), 20)])
		}
		consumer.PollRecords(ctx, n-len(values)).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

// Count returns how many records have been written to a topic.
func (k *Kafka) Count(topic string) (n int64) {
	k.t.Helper()
	ends, err := k.ListEndOffsets(k.t.Context(), topic)
	apitest.Must(k.t, err)
	ends.Each(func(end kadm.ListedOffset) { n += max(0, end.Offset) })
	return n
}

// Server is a worker with a SQL server, whose API its Client calls.
type Server struct {
	apitest.Client
	// Connect calls the worker's other API.
	Connect apitest.Client
	// ScriptFailures gets the error of a script that cannot be applied.
	ScriptFailures chan error
	// Stop shuts the worker down, which otherwise the end of the test does.
	Stop    func()
	logPath string
}

// Start starts a server of the service "test". props add to its config.
func (k *Kafka) Start(props map[string]string, scripts ...string) *Server {
	t, dir := k.t, k.t.TempDir()
	t.Helper()
	config := map[string]string{
		"bootstrap.servers": k.addr, "listeners": "http://127.0.0.1:0", "offset.storage.file.filename": filepath.Join(dir, "offsets"),
		"key.converter": "StringConverter", "value.converter": "StringConverter", engine.ServiceKey: "test", api.SQLListenersKey: "http://127.0.0.1:0",
	}
	maps.Copy(config, props)
	s := &Server{ScriptFailures: make(chan error, 1), logPath: filepath.Join(dir, "log")}
	cfg := engine.Config{Version: apitest.Version, ScriptFailed: func(err error) { s.ScriptFailures <- err }}
	var settings *api.Settings
	workerSpec, reading := spec.ReadWorker(config, k.Plugins, func(o *plugin.Options) { settings, cfg.Settings = api.Declare(o), engine.Declare(o) })
	apitest.Must(t, reading.Faults.Err())
	for i, text := range scripts {
		script, faults := cfg.Settings.ParseScript(fmt.Sprintf("%d.sql", i), text, k.Plugins)
		if cfg.Scripts = append(cfg.Scripts, script); len(faults) > 0 {
			t.Fatal(faults)
		}
	}

	logFile, err := os.Create(s.logPath)
	apitest.Must(t, err)
	log, levels := logging.New(logFile)
	connectors, err := store.OpenConnectorFile(filepath.Join(dir, "connectors.json"))
	apitest.Must(t, err)
	listeners, err := settings.Listen(log)
	apitest.Must(t, err)
	cfg.Worker, err = worker.Start(worker.Config{Spec: workerSpec, ID: dir, Connectors: connectors, Log: log}, nil)
	apitest.Must(t, err)
	cfg.URL = listeners.SQLURL()
	sql := engine.Start(cfg)
	ctx, cancel := context.WithCancel(context.Background())
	listeners.SetSQL(server.New(ctx, sql, log, apitest.Version))
	served := make(chan error, 1)
	go func() { served <- listeners.Serve(ctx, cfg.Worker, levels, apitest.Version) }()

	s.Client, s.Connect = apitest.Client{T: t, URL: cfg.URL}, apitest.Client{T: t, URL: listeners.URL()}
	s.Stop = sync.OnceFunc(func() {
		cancel()
		err := <-served
		sql.Close()
		cfg.Worker.Close()
		if t.Failed() {
			t.Logf("the worker's log:\n%.6000s", s.Log())
		}
		for _, err := range []error{err, listeners.Close(), logFile.Close()} {
			apitest.Must(t, err)
		}
	})
	t.Cleanup(s.Stop)
	return s
}

// Log returns what the worker has logged.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.logPath)
	apitest.Must(s.T, err)
	return string(text)
}

// Try runs a script as millrace sql does, and returns what that shows, with runs of spaces as one.
func (s *Server) Try(script string) (string, error) {
	c, err := client.New(s.URL, nil)
	if err != nil {
		return "", err
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(s.T.Context(), patience)
	defer cancel()
	var out strings.Builder
	err = (&shell.Shell{Client: c, Out: &out, Err: &out, Width: func() int { return 0 }}).Run(ctx, "", script)
	return strings.Join(strings.FieldsFunc(out.String(), func(r rune) bool { return r == ' ' }), " "), err
}

// SQL is Try for a script that must succeed and show each of the texts.
func (s *Server) SQL(script string, texts ...string) string {
	s.T.Helper()
	shown, err := s.Try(script)
	if err != nil || !(apitest.Reply{Body: shown}).Has(texts...) {
		s.T.Fatalf("%s\ngave %v and shows:\n%s\nwant %q", script, err, shown, texts)
	}
	return shown
}

// Refuses is Try for a script that must fail with each of the texts.
func (s *Server) Refuses(script string, texts ...string) {
	s.T.Helper()
	if _, err := s.Try(script); err == nil || !(apitest.Reply{Body: err.Error()}).Has(texts...) {
		s.T.Fatalf("%s\ngave %v\nwant an error with %q", script, err, texts)
	}
}

// AwaitSQL repeats a script until it shows each of the texts.
func (s *Server) AwaitSQL(script string, texts ...string) {
	s.T.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if shown, _ := s.Try(script); (apitest.Reply{Body: shown}).Has(texts...) {
			return
		}
	}
	s.SQL(script, texts...)
}
