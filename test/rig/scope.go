package rig

import (
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"time"
)

// T is the part of [testing.TB] that the rig uses. Programs pass a [Scope].
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Scope is a [T] for use outside a test. Its Fatalf panics, so defer Close.
// The zero value is ready to use.
type Scope struct {
	closing  sync.Mutex
	mu       sync.Mutex
	cleanups []func()
	failed   bool
}

// Helper does nothing.
func (*Scope) Helper() {}

// Logf writes to standard error.
func (*Scope) Logf(format string, args ...any) { log.Printf(format, args...) }

// Fatalf marks the scope as failed and panics.
func (s *Scope) Fatalf(format string, args ...any) {
	s.mu.Lock()
	s.failed = true
	s.mu.Unlock()
	panic(fmt.Sprintf(format, args...))
}

// Failed reports whether Fatalf was called.
func (s *Scope) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// Cleanup registers f to run at Close.
func (s *Scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

// TempDir returns a new folder that Close removes.
func (s *Scope) TempDir() string { return tempDirIn(s, "") }

// Close runs the cleanups, the newest first. A concurrent call waits for them.
func (s *Scope) Close() {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.mu.Lock()
	cleanups := s.cleanups
	s.cleanups = nil
	s.mu.Unlock()
	for _, f := range slices.Backward(cleanups) {
		f()
	}
}

// Shared holds the servers that a package's tests have in common. The zero
// value is ready to use; call Close from TestMain.
type Shared struct {
	scope    Scope
	mu       sync.Mutex
	postgres *Postgres
	mysql    *MySQL
	kafka    *Kafka
}

// Postgres returns the shared server, starting it on first use.
func (s *Shared) Postgres(t T) *Postgres {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.postgres == nil {
		s.postgres = StartPostgres(s.Outlive(t), nil)
	}
	return s.postgres
}

// MySQL returns the shared server, starting it on first use.
func (s *Shared) MySQL(t T) *MySQL {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mysql == nil {
		s.mysql = StartMySQL(s.Outlive(t), nil)
	}
	return s.mysql
}

// Kafka returns the shared broker, starting it on first use.
func (s *Shared) Kafka(t T) *Kafka {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kafka == nil {
		s.kafka = StartKafka(s.Outlive(t), KafkaConfig{})
	}
	return s.kafka
}

// Outlive returns a T for starting something that lasts until Close. A failure
// to start fails t.
func (s *Shared) Outlive(t T) T { return outliving{&s.scope, t} }

// Close stops everything that was started.
func (s *Shared) Close() { s.scope.Close() }

type outliving struct {
	*Scope
	starter T
}

func (o outliving) Fatalf(format string, args ...any) {
	o.starter.Helper()
	o.starter.Fatalf(format, args...)
}

// Patience is how long the rig waits for anything. It bounds a hang; no test
// should come near it, even on a slow machine.
const Patience = 4 * time.Minute

// Eventually polls until try returns nil. After [Patience] it fails with the
// last error.
func Eventually(t T, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func tempDirIn(t T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "millrace-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
