// Package apitest runs a worker with its REST API inside a test, and calls such APIs.
package apitest

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// Version is the version that the worker reports.
const Version = "0.0.0-test"

// Worker is a worker on an embedded broker. Both last until the test ends.
type Worker struct {
	Client
	Broker *broker.Broker
	Server *api.Server
	// StopServing ends [api.Server.Serve] and waits for it.
	StopServing func()
	logPath     string
}

// Start starts a worker with JSON converters and a free loopback port. props add to that config.
func Start(t *testing.T, plugins []plugin.Plugin, props map[string]string) *Worker {
	t.Helper()
	dir := t.TempDir()
	kafka, err := broker.Start(broker.Config{})
	Must(t, err)
	t.Cleanup(func() { _ = kafka.Close() }) // the test may have closed it
	config := map[string]string{
		"bootstrap.servers": kafka.Addr(), "listeners": "http://127.0.0.1:0", "offset.storage.file.filename": filepath.Join(dir, "offsets"),
		"key.converter": "JsonConverter", "value.converter": "JsonConverter", "offset.flush.interval.ms": "50",
	}
	maps.Copy(config, props)
	var settings *api.Settings
	workerSpec, reading := spec.ReadWorker(config, plugins, func(o *plugin.Options) { settings = api.Declare(o) })
	Must(t, reading.Faults.Err())

	logFile, err := os.Create(filepath.Join(dir, "log"))
	Must(t, err)
	log, levels := logging.New(logFile)
	offsets, err := store.OpenOffsetFile(workerSpec.OffsetFile)
	Must(t, err)
	connectors, err := store.OpenConnectorFile(filepath.Join(dir, "connectors.json"))
	Must(t, err)
	server, err := settings.Listen(log)
	Must(t, err)
	running, err := worker.Start(worker.Config{Spec: workerSpec, ID: t.Name(), Offsets: offsets, Connectors: connectors, Log: log}, nil)
	Must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(ctx, running, levels, Version); err != nil {
			t.Error(err)
		}
	}()
	w := &Worker{Client{T: t, URL: server.URL()}, kafka, server, func() { cancel(); <-served }, logFile.Name()}
	t.Cleanup(func() {
		w.StopServing()
		running.Close()
		if t.Failed() {
			t.Logf("the worker's log:\n%.6000s", w.Log())
		}
		for _, err := range []error{server.Close(), offsets.Close(), logFile.Close()} {
			Must(t, err)
		}
	})
	return w
}

// Log returns what the worker has logged.
func (w *Worker) Log() string {
	text, err := os.ReadFile(w.logPath)
	Must(w.T, err)
	return string(text)
}
