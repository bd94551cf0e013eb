// Package broker is the embedded Kafka broker of millrace dev and demo, and of
// tests: franz-go's kfake, set up like a one-node Kafka on loopback.
//
// It is for development. It can lose transactional data in a crash or a compaction.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

// Config describes a broker.
type Config struct {
	// Dir keeps topics and offsets across restarts. Without it they are in memory.
	Dir string
	// Port is on 127.0.0.1. Zero picks a free one.
	Port int
	// Logger may be nil.
	Logger *slog.Logger
}

// Broker is a running broker.
type Broker struct {
	cluster *kfake.Cluster
	addr    string
	lock    *flock.Flock
	log     *slog.Logger
}

// Start starts a broker, which accepts connections when Start returns.
func Start(cfg Config) (_ *Broker, err error) {
	b := &Broker{log: cfg.Logger}
	if b.log == nil {
		b.log = slog.New(slog.DiscardHandler)
	}
	options := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ClusterID(kafka.EmbeddedClusterID),
		kfake.DefaultNumPartitions(1),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.GroupMaxSessionTimeout(30 * time.Minute),
		// A project that rests for more than Kafka's default week goes on where it stopped.
		// Segments are small because a start reads each one whole.
		kfake.BrokerConfigs(map[string]string{"log.retention.ms": "-1", "offsets.retention.minutes": "5256000", "log.segment.bytes": "8388608"}),
		kfake.WithLogger(logger{b.log}),
	}
	if cfg.Dir != "" {
		if b.lock, err = lockDir(cfg.Dir); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, b.lock.Unlock())
			}
		}()
		options = append(options, kfake.DataDir(cfg.Dir), kfake.SyncWrites())
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(cfg.Port)))
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the embedded broker's port %d is in use: stop the program that has it, or pick another with --kafka-port", cfg.Port)
	} else if err != nil {
		return nil, fmt.Errorf("start the embedded broker: %w", err)
	}
	b.addr = listener.Addr().String()
	options = append(options, kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }))
	if b.cluster, err = kfake.NewCluster(options...); err != nil {
		return nil, fmt.Errorf("the embedded broker cannot use its data in %s (delete the folder to start afresh): %w", cfg.Dir, err)
	}
	before(b, b.createOnFirstUse)
	before(b, b.prepareTopics)
	before(b, b.forgetOffsets)
	return b, nil
}

func lockDir(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the embedded broker's folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the embedded broker's folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("another process is using %s: stop it, or pick another folder with --data", dir)
	}
	return lock, nil
}

// Addr returns the broker's host:port.
func (b *Broker) Addr() string { return b.addr }

// Close stops the broker and releases its folder.
func (b *Broker) Close() error {
	b.cluster.Close()
	if b.lock == nil {
		return nil
	}
	return b.lock.Unlock()
}

// logger passes on kfake's errors and warnings, which are about its disk.
type logger struct{ log *slog.Logger }

func (l logger) Logf(level kfake.LogLevel, format string, args ...any) {
	switch level {
	case kfake.LogLevelError:
		l.log.Error("Embedded broker: " + fmt.Sprintf(format, args...))
	case kfake.LogLevelWarn:
		l.log.Warn("Embedded broker: " + fmt.Sprintf(format, args...))
	}
}
