// Command bench runs Millrace and a tuned Java peer in turn on the same broker,
// data and connector settings, checks that both delivered the same records, and
// prints medians and ratios. It needs Linux; docs/performance.md has the settings.
//
// A scenario is one file with one function, named in [scenarios].
package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/millrace-cdc/millrace/test/rig"
)

func scenarios() map[string]func(*bench) scenario {
	return map[string]func(*bench) scenario{
		"jdbc-source":       jdbcSource,
		"couchbase-stream":  couchbaseStream,
		"jdbc-sink":         jdbcSink,
		"mysql-source":      mysqlSource,
		"mysql-sink":        mysqlSink,
		"sqlite-source":     sqliteSource,
		"sqlite-sink":       sqliteSink,
		"qlik-replication":  qlikReplication,
		"mongodb-snapshot":  mongodbSnapshot,
		"mongodb-stream":    mongodbStream,
		"mysql-snapshot":    mysqlSnapshot,
		"mysql-stream":      mysqlStream,
		"postgres-snapshot": postgresSnapshot,
		"postgres-stream":   postgresStream,
		"latency":           latency,
		"transforms":        transforms,
		"sql-filter":        sqlFilter,
		"sql-project":       sqlProject,
		"avro":              avro,
		"exactly-once":      exactlyOnce,
		"exactly-once-java": exactlyOnceJava,
	}
}

// A scenario is a piece of work, with its data in place.
type scenario struct {
	peer peer
	// sides replace the two workers, for work that is not a connector's.
	sides map[string]side
	// newJob sets up one run until t ends. The name is new for each run, and is
	// fit for a topic or a table.
	newJob func(t rig.T, name string) job
	// want is the digest of the right output. If it is empty, every run must
	// agree with the first.
	want string
	// ends drive the input and the output flat out, once, and return records per
	// second. The slower is the limit.
	ends map[string]func() float64
}

// A peer is the Java side of a scenario.
type peer struct {
	name string
	// worker has the tuning of the worker and its Kafka clients.
	worker rig.Props
	// sources names the packages of test/java that it needs.
	sources []string
	// classpath has more libraries, such as JDBC drivers.
	classpath []string
	heap      string
}

// A job is one run of a scenario, on either side.
type job struct {
	// connector is Millrace's config; the peer's is that with peerConnector on top.
	connector, peerConnector rig.Props
	// delivered counts the records that have arrived. It is polled, so it must be
	// cheap; it may lag between the first record and the last.
	delivered func() int
	// p99, if set, is the time within which 99 in 100 records arrived.
	p99 func() time.Duration
	// digest sums up all that has arrived.
	digest func() string
}

// bench holds the settings, and the servers until the scenario ends.
type bench struct {
	*rig.Scope
	settings
	kafka *rig.Kafka
}

type settings struct {
	names, sides []string
	rows, rounds int
	peerHeap     string
	profile      bool
}

func main() {
	s, err := readSettings()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	var scope rig.Scope
	defer scope.Close()
	go closeOnSignal(&scope)
	kafka := rig.StartKafka(&scope, rig.KafkaConfig{JVMFlags: []string{"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"}})
	var results []result
	for _, name := range s.names {
		b := &bench{Scope: &rig.Scope{}, settings: s, kafka: kafka}
		scope.Cleanup(b.Close)
		results = append(results, b.run(name))
		writeResults(&scope, results)
	}
}

// closeOnSignal keeps an interrupted run from leaving gigabytes of data behind.
func closeOnSignal(scope *rig.Scope) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	<-signals
	scope.Close()
	os.Exit(1)
}

func readSettings() (settings, error) {
	s := settings{peerHeap: os.Getenv("BENCH_PEER_HEAP"), profile: os.Getenv("BENCH_PROFILE") != ""}
	var errs [4]error
	s.names, errs[0] = choose("BENCH", slices.Sorted(maps.Keys(scenarios())))
	s.sides, errs[1] = choose("BENCH_SIDES", []string{"millrace", "peer", "limit"})
	s.rows, errs[2] = count("BENCH_ROWS", "1000000")
	s.rounds, errs[3] = count("BENCH_ROUNDS", "3")
	return s, errors.Join(errs[:]...)
}

func choose(variable string, known []string) ([]string, error) {
	chosen := strings.Split(cmp.Or(os.Getenv(variable), strings.Join(known, ",")), ",")
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s has %q; choose among %s", variable, name, strings.Join(known, ","))
		}
	}
	return chosen, nil
}

func count(variable, fallback string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), fallback))
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s must be a positive whole number", variable)
	}
	return n, nil
}

func outPath(t rig.T, file string) string {
	dir := filepath.Join(rig.Root(t), "bench", "out")
	rig.Must(t, os.MkdirAll(dir, 0o755))
	return filepath.Join(dir, file)
}
