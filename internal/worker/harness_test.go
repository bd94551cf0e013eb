package worker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2.runClock")) // it ends by itself
}

type props = map[string]string

// harness is a worker on an embedded broker, with a source and a sink that each test scripts.
type harness struct {
	*worker.Worker
	t       *testing.T
	broker  *broker.Broker
	client  *kgo.Client
	admin   *kadm.Client
	dir     string
	props   props
	offsets *store.OffsetFile
	log     lockedBuffer

	run      func(ctx context.Context, password string, host plugin.SourceHost) error
	write    func(records []data.Record) error
	hang     atomic.Bool // makes the next write last until it is cancelled
	assigned func(offsets map[plugin.TopicPartition]int64)
	extra    []plugin.Plugin
}

func newHarness(t *testing.T) *harness {
	t.Parallel()
	h := &harness{t: t, dir: t.TempDir()}
	var err error
	h.broker, err = broker.Start(broker.Config{})
	must(t, err)
	h.client, err = kgo.NewClient(kgo.SeedBrokers(h.broker.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	must(t, err)
	h.admin = kadm.NewClient(h.client)
	h.props = props{
		"bootstrap.servers": h.broker.Addr(), "offset.storage.file.filename": filepath.Join(h.dir, "offsets"),
		"key.converter": "StringConverter", "value.converter": "JsonConverter", "value.converter.schemas.enable": "false",
		"offset.flush.interval.ms": "100", "consumer.heartbeat.interval.ms": "100",
	}
	t.Cleanup(func() {
		h.stop()
		h.client.Close()
		_ = h.broker.Close() // a test may have closed it
		if t.Failed() {
			t.Log(h.log.String())
		}
	})
	return h
}

func (h *harness) start(files ...worker.FileConnector) {
	h.t.Helper()
	catalog := slices.Concat(convert.Types(), transform.Types(), h.extra, []plugin.Plugin{
		jsonconv.Type(),
		plugin.SourceType{Info: plugin.Info{Class: "test.Source"}, New: func(o *plugin.Options) plugin.Source {
			o.String("address", "", "", plugin.Destination)
			return scripted{h, o.Secret("login", "")}
		}},
		plugin.SinkType{Info: plugin.Info{Class: "test.Sink"}, TaskClass: "test.SinkTask", New: func(*plugin.Options) plugin.Sink { return scripted{h: h} }},
	})
	workerSpec, reading := spec.ReadWorker(h.props, catalog, func(*plugin.Options) {})
	must(h.t, reading.Faults.Err())
	var err error
	h.offsets, err = store.OpenOffsetFile(workerSpec.OffsetFile)
	must(h.t, err)
	connectors, err := store.OpenConnectorFile(filepath.Join(h.dir, "connectors.json"))
	must(h.t, err)
	h.Worker, err = worker.Start(worker.Config{
		Spec: workerSpec, ID: h.dir, Offsets: h.offsets, Connectors: connectors, Log: slog.New(slog.NewTextHandler(&h.log, nil)),
	}, files)
	must(h.t, err)
}

func (h *harness) stop() {
	if h.Worker != nil {
		h.Close()
		must(h.t, h.offsets.Close())
		h.Worker = nil
	}
}

func (h *harness) restart() {
	h.stop()
	h.start()
}

func (h *harness) create(base, more props) {
	h.t.Helper()
	if h.Worker == nil {
		h.start()
	}
	maps.Copy(base, more)
	must(h.t, h.Create(h.t.Context(), base, worker.Running))
}

func (h *harness) createSource(more props) {
	h.t.Helper()
	h.create(props{"name": "source", "connector.class": "test.Source"}, more)
}

func (h *harness) createSink(more props) {
	h.t.Helper()
	base := props{"name": "sink", "connector.class": "test.Sink"}
	if more["topics.regex"] == "" {
		base["topics"] = "in"
	}
	h.create(base, more)
}

type scripted struct {
	h     *harness
	login plugin.Secret
}

func (scripted) Check(context.Context) (plugin.Faults, error) { return nil, nil }
func (scripted) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

func (s scripted) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	return s.h.run(ctx, s.login.Reveal(), host)
}
func (s scripted) Open(context.Context, plugin.Host) (plugin.SinkTask, error) { return s, nil }
func (s scripted) Write(ctx context.Context, records []data.Record) error {
	if s.h.hang.CompareAndSwap(true, false) {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.h.write(records)
}
func (scripted) Close() error                    { return nil }
func (scripted) Revoked([]plugin.TopicPartition) {}
func (s scripted) Assigned(_ context.Context, offsets map[plugin.TopicPartition]int64) error {
	if s.h.assigned != nil {
		s.h.assigned(offsets)
	}
	return nil
}

func object(key string, v data.Value) data.Value { return data.Map([]data.Value{data.String(key), v}) }

func positionAt(n int) plugin.Position {
	return plugin.Position{Partition: object("log", data.String("main")), Offset: object("n", data.Int64(int64(n)))}
}

func storedIn(positions plugin.Positions) int {
	n, _ := positions.Offset(positionAt(0).Partition).Get("n")
	return int(n.Int())
}

// stored reads the file, not the worker's memory.
func (h *harness) stored() int {
	all, err := store.ReadOffsetFile(h.props["offset.storage.file.filename"])
	must(h.t, err)
	return storedIn(all["source"])
}

// batchOf holds the numbers after from, up to and including to.
func batchOf(from, to int) *plugin.Batch {
	b := &plugin.Batch{Positions: []plugin.Position{positionAt(to)}, Exact: true, Locate: func(i int) plugin.Position { return positionAt(from + 1 + i) }}
	for n := from + 1; n <= to; n++ {
		b.Records = append(b.Records, data.Record{Topic: "out", Key: data.String(fmt.Sprint("k", n)), Value: object("n", data.Int64(int64(n)))})
	}
	return b
}

// counting scripts a source of the numbers 1 to last that resumes from its position. edit may change each batch.
func (h *harness) counting(last, size int, edit func(*plugin.Batch) error) {
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		for n := storedIn(host.Stored()); n < last; n += size {
			b := batchOf(n, min(n+size, last))
			if edit != nil {
				if err := edit(b); err != nil {
					return err
				}
			}
			if err := host.Emit(ctx, b); err != nil {
				return err
			}
		}
		return nil
	}
}

func numberOf(v data.Value) int {
	n, _ := v.Get("n")
	return int(n.Int())
}

func numbersIn(t *testing.T, records []*kgo.Record) []int {
	var numbers []int
	for _, r := range records {
		v, err := data.ParseJSON(r.Value)
		must(t, err)
		numbers = append(numbers, numberOf(v))
	}
	return numbers
}

func upTo(last int, without ...int) []int {
	var numbers []int
	for n := 1; n <= last; n++ {
		if !slices.Contains(without, n) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (h *harness) records(topic string) (records []*kgo.Record) {
	h.t.Helper()
	ends, err := h.admin.ListEndOffsets(h.t.Context(), topic)
	must(h.t, err)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(max(0, end.Offset)) })
	consumer, err := kgo.NewClient(kgo.SeedBrokers(h.broker.Addr()), kgo.ConsumeTopics(topic))
	must(h.t, err)
	defer consumer.Close()
	for len(records) < total {
		fetches := consumer.PollFetches(h.t.Context())
		must(h.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// fill writes {"n":N} for each number, spread over the partitions, or text that is no JSON for those in broken.
func (h *harness) fill(topic string, partitions int32, numbers []int, broken ...int) {
	h.t.Helper()
	_, _ = h.admin.CreateTopic(h.t.Context(), partitions, 1, nil, topic) // it may exist
	var records []*kgo.Record
	for _, n := range numbers {
		r := &kgo.Record{Topic: topic, Partition: int32(n) % partitions, Key: fmt.Append(nil, "k", n), Value: fmt.Appendf(nil, `{"n":%d}`, n)}
		if slices.Contains(broken, n) {
			r.Value = fmt.Appendf(nil, "{broken %d", n)
		}
		records = append(records, r)
	}
	must(h.t, h.client.ProduceSync(h.t.Context(), records...).FirstErr())
}

func (h *harness) committed() (total int) {
	offsets, _ := h.admin.FetchOffsets(h.t.Context(), "connect-sink") // the group may not exist yet
	offsets.Each(func(o kadm.OffsetResponse) { total += int(o.At) })
	return total
}

func (h *harness) task(name string) worker.Status {
	info, err := h.Info(name)
	must(h.t, err)
	if len(info.Tasks) == 0 {
		return worker.Status{}
	}
	return info.Tasks[0].Status
}

func (h *harness) awaitFailure(name string, words ...string) {
	h.t.Helper()
	h.eventually("the task fails", func() bool { return h.task(name).State == worker.Failed })
	mustContain(h.t, h.task(name).Explain(), words...)
}

func (h *harness) eventually(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatal("gave up waiting until " + what)
		}
	}
}

func headerOf(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %.600v\nwant %.600v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func mustContain(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q lacks %q", text, word)
		}
	}
}

var errDown = plugin.Outage(errors.New("the database is down"))

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
