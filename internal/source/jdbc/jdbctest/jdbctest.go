// Package jdbctest holds the tests that the JDBC source must pass on every database.
package jdbctest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// Config is a connector's options.
type Config = map[string]string

// Database is an empty database of one test.
type Database struct {
	T testing.TB
	// Connection holds the options that name it.
	Connection Config
	// Exec commits statements.
	Exec func(sql string)
	// Interrupt makes it unusable until restore is called.
	Interrupt func() (restore func())
	// SeesOuterJoins says that it knows which columns an outer join can make NULL.
	SeesOuterJoins bool
}

// Source configures a source that polls quickly. By default it reads by the column id.
func (d Database) Source(config Config) plugin.Source {
	d.T.Helper()
	all := Config{"mode": "incrementing", "incrementing.column.name": "id", "poll.interval.ms": "5"}
	maps.Copy(all, d.Connection)
	maps.Copy(all, config)
	return plugintest.NewSource(d.T, jdbc.Type(), all)
}

// Start runs a source in one task, from the given positions.
func (d Database) Start(config Config, positions ...plugin.Position) *plugintest.Run {
	d.T.Helper()
	stored := plugin.Positions{}
	for _, p := range positions {
		stored[plugin.PartitionID(p.Partition)] = p
	}
	return plugintest.Start(d.T, d.Source(config), 1, &plugintest.Host{Positions: stored})
}

// Position reads a position from JSON.
func Position(t testing.TB, partition, offset string) plugin.Position {
	t.Helper()
	parse := func(text string) data.Value {
		value, err := data.ParseJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	return plugin.Position{Partition: parse(partition), Offset: parse(offset)}
}

// IDs returns the first field of each record.
func IDs(records []data.Record) (ids []int64) {
	for _, r := range records {
		ids = append(ids, r.Value.Items()[0].Int())
	}
	return ids
}

// FirstRows returns a run's first batch that has records.
func FirstRows(run *plugintest.Run) *plugin.Batch {
	batches := run.Batches()
	return batches[slices.IndexFunc(batches, func(b *plugin.Batch) bool { return len(b.Records) > 0 })]
}

// Expect waits until a run is idle, and checks the first fields of all its records.
func Expect(t testing.TB, run *plugintest.Run, ids ...int64) {
	t.Helper()
	run.AwaitRecords(len(ids))
	if got := IDs(run.AwaitIdle()); !slices.Equal(got, ids) {
		t.Fatalf("got rows %v, want %v", got, ids)
	}
}

// Mentions checks that an error's text has all the parts.
func Mentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a mention of %q", err, part)
		}
	}
}

// fixture has three tables. Ids have gaps, and stamps come in runs that are longer than a small batch.
type fixture struct {
	Database
	mode string
}

func (f fixture) Source(batchSize int) plugin.Source {
	return f.Database.Source(Config{"mode": f.mode, "timestamp.column.name": "at", "batch.max.rows": fmt.Sprint(batchSize)})
}

func (f fixture) Write(first, last int) {
	var inserts strings.Builder
	for change := first; change <= last; change++ {
		stamp := time.Unix(1e9+int64(change-1)/12, 123_456_000).UTC().Format("2006-01-02 15:04:05.000000")
		fmt.Fprintf(&inserts, "INSERT INTO t%d VALUES (%d, '%s');", change%3, change, stamp)
	}
	f.Exec("BEGIN;" + inserts.String() + "COMMIT")
}

// Identify gives each row a stream of its own in timestamp mode, where those with equal stamps have no order.
func (f fixture) Identify(r data.Record) (change int, stream string) {
	change = int(r.Value.Items()[0].Int())
	if f.mode == "timestamp" {
		return change, fmt.Sprint(r.Topic, change%12)
	}
	return change, r.Topic
}

func (f fixture) Interrupt() func() { return f.Database.Interrupt() }

// Acceptance runs the suite for all sources in each mode that keeps a position.
func Acceptance(t *testing.T, newDatabase func(testing.TB) Database) {
	for _, mode := range []string{"incrementing", "timestamp", "timestamp+incrementing"} {
		t.Run(mode, func(t *testing.T) {
			plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture {
				db := newDatabase(t)
				for table := range 3 {
					db.Exec(fmt.Sprintf("CREATE TABLE t%d (id bigint NOT NULL PRIMARY KEY, at timestamp NOT NULL)", table))
				}
				return fixture{db, mode}
			})
		})
	}
}
