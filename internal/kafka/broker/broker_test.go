package broker_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka/broker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, cfg broker.Config) *broker.Broker {
	t.Helper()
	b, err := broker.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func connect(t *testing.T, b *broker.Broker, options ...kgo.Opt) (*kgo.Client, *kadm.Client) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()), kgo.AllowAutoTopicCreation(), kgo.FetchMaxWait(100*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client, kadm.NewClient(client)
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func poll(t *testing.T, client *kgo.Client) *kgo.Record {
	t.Helper()
	fetches := client.PollRecords(patient(t), 1)
	must(t, fetches.Err())
	return fetches.Records()[0]
}

func produce(t *testing.T, client *kgo.Client, topic string, values ...string) {
	t.Helper()
	for _, value := range values {
		must(t, client.ProduceSync(patient(t), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
}

func TestDataSurvives(t *testing.T) {
	for name, stop := range map[string]func(t *testing.T, b *broker.Broker, dir string) string{
		"a restart": func(t *testing.T, b *broker.Broker, dir string) string {
			must(t, b.Close())
			return dir
		},
		// A copy of a running broker's folder is what kill -9 leaves.
		"a crash": func(t *testing.T, _ *broker.Broker, dir string) string {
			left := t.TempDir()
			must(t, os.CopyFS(left, os.DirFS(dir)))
			return left
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, dir := patient(t), t.TempDir()
			first := start(t, broker.Config{Dir: dir})
			client, admin := connect(t, first)
			produce(t, client, "made-on-first-use", "a", "b", "c")
			var offsets kadm.Offsets
			offsets.AddOffset("made-on-first-use", 0, 2, -1)
			must(t, admin.CommitAllOffsets(ctx, "kept", offsets))
			must(t, admin.CommitAllOffsets(ctx, "deleted", offsets))
			deleted, err := admin.DeleteGroup(ctx, "deleted")
			must(t, errors.Join(err, deleted.Err))
			client.Close()

			second := start(t, broker.Config{Dir: stop(t, first, dir)})
			for group, want := range map[string]string{"kept": "c", "deleted": "a"} {
				consumer, _ := connect(t, second, kgo.ConsumerGroup(group), kgo.ConsumeTopics("made-on-first-use"))
				if got := string(poll(t, consumer).Value); got != want {
					t.Errorf("group %s resumes at %q, want %q", group, got, want)
				}
			}
		})
	}
}

func TestStaticMembers(t *testing.T) {
	ctx, b := patient(t), start(t, broker.Config{})
	producer, admin := connect(t, b)
	produce(t, producer, "orders", "a", "b", "c")
	join := func(instance string) *kgo.Client {
		// The session outlasts the test's patience, so only a takeover or a leave frees the partition.
		client, _ := connect(t, b, kgo.ConsumerGroup("g"), kgo.InstanceID(instance), kgo.ConsumeTopics("orders"),
			kgo.DisableAutoCommit(), kgo.SessionTimeout(10*time.Minute), kgo.RebalanceTimeout(10*time.Minute), kgo.Balancers(kgo.RangeBalancer()))
		return client
	}
	readOne := func(instance, want string) {
		client := join(instance)
		record := poll(t, client)
		if string(record.Value) != want {
			t.Fatalf("%s read %q, want %q", instance, record.Value, want)
		}
		must(t, client.CommitRecords(ctx, record))
		client.Close()
	}
	readOne("task-0", "a")
	readOne("task-0", "b")
	if deleted, _ := admin.DeleteGroup(ctx, "g"); !errors.Is(deleted.Err, kerr.NonEmptyGroup) {
		t.Errorf("deleting a group with a member: %v", deleted.Err)
	}
	left, err := admin.LeaveGroup(ctx, kadm.LeaveGroup("g").InstanceIDs("task-0"))
	must(t, errors.Join(err, left.Error()))
	readOne("task-1", "c")
}

func TestTopics(t *testing.T) {
	var log bytes.Buffer
	ctx, b := patient(t), start(t, broker.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	client, admin := connect(t, b)
	created, err := admin.CreateTopic(ctx, 2, 3, map[string]*string{"max.message.bytes": new("5000")}, "a.b")
	must(t, err)
	if created.ReplicationFactor != 1 || created.NumPartitions != 2 || !strings.Contains(log.String(), "one replica") {
		t.Errorf("created %+v, logged %q", created, log.String())
	}
	produce(t, client, "auto", "x")
	for topic, want := range map[string]string{"a.b": "5000", "auto": "1048588"} {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		must(t, err)
		got := ""
		for _, config := range described[0].Configs {
			if config.Key == "max.message.bytes" {
				got = config.MaybeValue()
			}
		}
		if got != want {
			t.Errorf("max.message.bytes of %s is %q, want %s", topic, got, want)
		}
	}
	for _, name := range []string{"no spaces", "../up", "a_b"} {
		if _, err := admin.CreateTopic(ctx, 1, 1, nil, name); !errors.Is(err, kerr.InvalidTopicException) {
			t.Errorf("creating %q: %v", name, err)
		}
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: name}).FirstErr(); !errors.Is(err, kerr.InvalidTopicException) {
			t.Errorf("producing to %q: %v", name, err)
		}
	}
}

func TestSecondBrokerIsRefused(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	port := int(netip.MustParseAddrPort(start(t, broker.Config{Dir: dir}).Addr()).Port())
	for want, cfg := range map[string]broker.Config{"another process is using": {Dir: dir}, "--kafka-port": {Dir: other, Port: port}} {
		if _, err := broker.Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	start(t, broker.Config{Dir: other}) // the failed start has let go of its folder
}

func TestRecordsStayOnDisk(t *testing.T) {
	client, _ := connect(t, start(t, broker.Config{Dir: t.TempDir()}))
	value := make([]byte, 512<<10)
	rand.NewChaCha8([32]byte{}).Read(value) //nolint:errcheck // it cannot fail
	const records = 96
	for range records {
		produce(t, client, "big", string(value))
	}
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	if written := uint64(records * len(value)); memory.HeapAlloc > written/4 {
		t.Errorf("%d bytes on the heap after writing %d", memory.HeapAlloc, written)
	}
}

// A start reads each segment whole, so their size is what bounds its memory.
func TestSegmentsStaySmall(t *testing.T) {
	dir := t.TempDir()
	client, _ := connect(t, start(t, broker.Config{Dir: dir}), kgo.ProducerBatchCompression(kgo.NoCompression()))
	produce(t, client, "large", slices.Repeat([]string{strings.Repeat("x", 900_000)}, 12)...)
	var segments int
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".dat" {
			segments++
		}
		return err
	}))
	if segments != 2 {
		t.Errorf("11 MB are in %d segments, want 2", segments)
	}
}
