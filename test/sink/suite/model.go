// Package suite holds the acceptance tests that sinks share. [Model] is for any
// sink that keeps the latest value of each key, and [JDBC] is the whole suite for
// one database of the JDBC sink. It needs Go alone; its callers bring the servers.
package suite

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Props is a connector's config.
type Props = map[string]string

// Host is a plugin.Host that discards what it is told.
type Host struct{}

// Logger implements plugin.Host.
func (Host) Logger() *slog.Logger { return slog.New(slog.DiscardHandler) }

// Waiting implements plugin.Host.
func (Host) Waiting(string) {}

// Partitions implements plugin.PartitionCounter. Topics have one, unless their name starts with "wide".
func (Host) Partitions(_ context.Context, topic string) (int, error) {
	if strings.HasPrefix(topic, "wide") {
		return 2, nil
	}
	return 1, nil
}

// Configure makes a sink from configs, of which the later ones win.
func Configure(t testing.TB, of plugin.SinkType, configs ...Props) plugin.Sink {
	t.Helper()
	merged := Props{}
	for _, config := range configs {
		maps.Copy(merged, config)
	}
	options := plugin.NewOptions(merged)
	sink := of.New(options)
	faults, _ := options.Finish()
	must(t, faults.Err())
	return sink
}

// Open opens a task that lasts until the test ends.
func Open(t testing.TB, sink plugin.Sink) plugin.SinkTask {
	t.Helper()
	task, err := sink.Open(context.Background(), Host{})
	must(t, err)
	t.Cleanup(func() { must(t, task.Close()) })
	return task
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// State is what a sink holds: for "topic/id", the fields a and b, with -1 for a null.
type State map[string][2]int64

// Model writes random changes and compares the sink's state with a model's.
//
// The records go to the topics left and right, under an INT64 key. A value is a
// tombstone, or a struct with one or both of the optional INT64 fields a and b;
// a field that it lacks keeps its value. Keys repeat, batches have any size, and
// now and then a new task is sent again what the last one had already written.
func Model(t *testing.T, seed uint64, sink plugin.Sink, read func() State) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	records, want := changes(random, 1500, []int64{2, 20, 300}[seed%3]), State{}
	task := Open(t, sink)
	for next, modelled := 0, 0; next < len(records); {
		end := min(next+1+random.IntN(1<<random.IntN(11)), len(records))
		must(t, task.Write(t.Context(), records[next:end]))
		for ; modelled < end; modelled++ {
			want.apply(records[modelled])
		}
		if next = end; end == modelled {
			if got := read(); !maps.Equal(got, want) {
				t.Fatalf("seed %d, after %d records:\n got %v\nwant %v", seed, end, got, want)
			}
		}
		if random.IntN(8) == 0 {
			task, next = Open(t, sink), max(0, end-random.IntN(100))
		}
	}
}

func changes(random *rand.Rand, n int, keys int64) []data.Record {
	number := Optional(data.Spec{Type: data.TypeInt64})
	shapes := []*data.Schema{Struct("a", number, "b", number), Struct("b", number, "a", number), Struct("a", number), Struct("b", number)}
	records := make([]data.Record, n)
	shape := shapes[0]
	for i := range records {
		if random.IntN(4) == 0 {
			shape = shapes[random.IntN(len(shapes))]
		}
		r := data.Record{Topic: []string{"left", "right"}[random.IntN(2)], KeySchema: data.SchemaOf(data.TypeInt64), Key: data.Int64(random.Int64N(keys))}
		if random.IntN(5) > 0 {
			values := make([]data.Value, len(shape.Fields()))
			for field := range values {
				if random.IntN(6) > 0 {
					values[field] = data.Int64(int64(2*i + field))
				}
			}
			r.ValueSchema, r.Value = shape, data.Struct(values)
		}
		records[i] = r
	}
	return records
}

func (s State) apply(r data.Record) {
	key := fmt.Sprintf("%s/%d", r.Topic, r.Key.Int())
	if r.Value.IsNull() {
		delete(s, key)
		return
	}
	row, exists := s[key]
	if !exists {
		row = [2]int64{-1, -1}
	}
	for i, v := range r.Value.Items() {
		column := r.ValueSchema.Fields()[i].Name[0] - 'a'
		if row[column] = v.Int(); v.IsNull() {
			row[column] = -1
		}
	}
	s[key] = row
}
