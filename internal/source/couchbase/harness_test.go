package couchbase_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/couchbase"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

type props = map[string]string

const (
	from    = "couchbase.stream.from"
	polling = "couchbase.persistence.polling.interval"
	timeout = "couchbase.bootstrap.timeout"
)

// shop is a cluster, and the config of a connector that reads it.
type shop struct {
	*dcpserver.Cluster
	t      testing.TB
	config props
	extra  []plugin.Plugin
}

func newShop(t testing.TB, options dcpserver.Options, more props) *shop {
	s := &shop{Cluster: dcpserver.Start(t, options), t: t}
	s.config = props{
		"name": "orders", "couchbase.seed.nodes": strings.Join(s.Seeds(), ","), "couchbase.bucket": dcpserver.Bucket,
		"couchbase.username": dcpserver.Username, "couchbase.password": dcpserver.Password,
		"couchbase.source.handler": "com.couchbase.connect.kafka.handler.source.RawJsonSourceHandler",
		polling:                    "2ms", "couchbase.flow.control.buffer": "64k",
	}
	maps.Copy(s.config, more)
	return s
}

// small is one vBucket with a replica, so that seqnos are plain to see.
func small(t *testing.T, more props) *shop {
	t.Parallel()
	return newShop(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 1}, more)
}

func (s *shop) source() plugin.Source {
	return plugintest.NewSource(s.t, couchbase.Type(s.extra...), s.config)
}

func (s *shop) run(stored plugin.Positions) *plugintest.Run {
	return plugintest.Start(s.t, s.source(), 1, &plugintest.Host{Positions: stored})
}

// catchUp waits until the stored positions are at the end of every vBucket, and returns the records' keys.
func (s *shop) catchUp(run *plugintest.Run, vbuckets int) []string {
	s.t.Helper()
	run.Await("the end of every vBucket", func() bool {
		stored := run.Stored()
		for id := range vbuckets {
			state, offset := s.VBucket(id), stored.Offset(partition(id))
			if member(offset, "bySeqno") != state.HighSeqno || member(offset, "vbuuid") != state.FailoverLog[0].UUID {
				return false
			}
		}
		return true
	})
	return keys(run.Records())
}

// readAll runs a connector to the end of the one vBucket, and stops it.
func (s *shop) readAll(stored plugin.Positions) *plugintest.Run {
	s.t.Helper()
	run := s.run(stored)
	s.catchUp(run, 1)
	run.Stop()
	return run
}

func (s *shop) set(keys ...string) {
	for _, key := range keys {
		s.Set(key, `{}`)
	}
}

func (s *shop) put(collection, key, value string) {
	s.Write(dcpserver.Document{Collection: collection, Key: key, Value: []byte(value)})
}

func partition(id int) data.Value {
	return data.Map([]data.Value{data.String("bucket"), data.String(dcpserver.Bucket), data.String("partition"), data.String(strconv.Itoa(id))})
}

func parse(t testing.TB, format string, args ...any) data.Value {
	v, err := data.ParseJSON(fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// storedAt is a position of vBucket 0.
func storedAt(offset data.Value) plugin.Positions {
	return plugin.Positions{plugin.PartitionID(partition(0)): {Partition: partition(0), Offset: offset}}
}

func member(offset data.Value, name string) uint64 {
	v, _ := offset.Get(name)
	return uint64(v.Int())
}

// keys gives a tombstone's with a minus.
func keys(records []data.Record) (keys []string) {
	for _, r := range records {
		if r.Value.IsNull() {
			keys = append(keys, "-"+r.Key.Text())
		} else {
			keys = append(keys, r.Key.Text())
		}
	}
	return keys
}

func expect(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func mention(t testing.TB, text any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			t.Fatalf("%q is missing from: %v", word, text)
		}
	}
}

func awaitOutage(run *plugintest.Run) {
	run.Await("an outage", func() bool { return run.Outage() != nil })
}

func awaitGate(run *plugintest.Run) {
	run.Await("a wait for persistence", func() bool { return run.WaitingFor() != "" })
}

type fixture struct{ *shop }

func (f fixture) Source(batchSize int) plugin.Source {
	f.config["couchbase.batch.size.max"] = strconv.Itoa(batchSize)
	return f.source()
}

func (f fixture) Write(first, last int) {
	for n := first; n <= last; n++ {
		f.set(strconv.Itoa(n))
	}
}

func (f fixture) Identify(r data.Record) (int, string) {
	n, _ := strconv.Atoi(r.Key.Text())
	return n, strconv.Itoa(f.VBucketOf(r.Key.Text()))
}

func (f fixture) Interrupt() func() {
	f.SetDown(true)
	return func() { f.SetDown(false) }
}

func TestAcceptance(t *testing.T) {
	t.Parallel()
	plugintest.SourceSuite(t, func(t *testing.T) plugintest.Fixture {
		return fixture{newShop(t, dcpserver.Options{Nodes: 2, Replicas: 1, VBuckets: 8}, nil)}
	})
}

func TestOnlyWhatWasWrittenWhileStoppedArrives(t *testing.T) {
	for _, mode := range []string{"SAVED_OFFSET_OR_BEGINNING", "SAVED_OFFSET_OR_NOW"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			const vbuckets = 1024
			s := newShop(t, dcpserver.Options{Nodes: 3, Replicas: 1, VBuckets: vbuckets}, props{from: mode, polling: "20ms"})
			first := s.run(nil)
			s.catchUp(first, vbuckets)
			s.set("Turkey")
			expect(t, s.catchUp(first, vbuckets), "Turkey")
			first.Stop()

			s.set("Netherlands", "Germany")
			second := plugintest.Start(t, s.source(), 3, &plugintest.Host{Positions: first.Stored()})
			s.catchUp(second, vbuckets)
			expect(t, slices.Sorted(slices.Values(keys(second.AwaitIdle()))), "Germany", "Netherlands")
		})
	}
}
