//go:build integration

// Package sql_test runs streaming SQL on the built binary: on a real broker, behind a connector, and under other people's clients.
package sql_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

var servers rig.Shared

func TestMain(m *testing.M) {
	defer servers.Close()
	m.Run()
}

// server is a worker with a SQL server of its own service id.
type server struct {
	*rig.Worker
	t      *testing.T
	config rig.WorkerConfig
	url    string
}

func startServer(t *testing.T, config rig.WorkerConfig) *server {
	s := &server{t: t, config: config, url: "http://" + rig.FreeAddr(t)}
	s.config.Worker = servers.Kafka(t).WorkerProps(t).With(rig.Props{"ksql.service.id": t.Name(), "millrace.sql.listeners": s.url}).With(config.Worker)
	s.start()
	return s
}

func (s *server) start() {
	s.Worker = rig.StartMillraceWorker(s.t, s.config)
	s.await()
}

func (s *server) await() {
	s.Eventually(s.t, "the SQL server", func() error {
		response, err := (&http.Client{Timeout: rig.Patience}).Get(s.url + "/info")
		if err == nil {
			err = response.Body.Close()
		}
		return err
	})
}

// sql runs millrace sql, and requires an exit code and each of the texts in what it prints.
func (s *server) sql(code int, statements string, texts ...string) string {
	s.t.Helper()
	shell := rig.Start(s.t, "millrace sql", rig.Millrace(s.t, "sql", s.url, "-e", statements))
	if got := shell.Wait(s.t); got != code {
		s.t.Fatalf("%s\nexit code %d, want %d:\n%s", statements, got, code, shell.Log())
	}
	rig.Must(s.t, contains(shell.Log(), texts...))
	return shell.Log()
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in:\n%s", part, text)
		}
	}
	return nil
}

func writeFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
