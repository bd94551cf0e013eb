package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestSourceKeepsOrderAndRepeatsNothingAcrossStopsAndOutages(t *testing.T) {
	h := newHarness(t)
	const last = 30_000
	random := rand.New(rand.NewPCG(1, 1))
	var outages atomic.Int32
	h.counting(last, 37, func(*plugin.Batch) error {
		if random.IntN(150) == 0 {
			outages.Add(1)
			return errDown
		}
		return nil
	})
	h.createSource(props{"errors.retry.delay.max.ms": "1"})
	for range 3 {
		before := h.stored()
		h.eventually("it moves", func() bool { return h.stored() > before || before == last })
		h.restart()
	}
	h.eventually("all is stored", func() bool { return h.stored() == last })
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), upTo(last))
	if outages.Load() == 0 {
		t.Fatal("the seed gave no outage")
	}
}

func TestSourceHearsOfPositionsOnlyOnceTheyAreOnDisk(t *testing.T) {
	h := newHarness(t)
	h.props["offset.flush.interval.ms"] = "3600000"
	onDisk := make(chan int, 2)
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		start := &plugin.Batch{Positions: []plugin.Position{positionAt(7)}}
		if err := errors.Join(host.Emit(ctx, start), host.Sync(ctx)); err != nil {
			return err
		}
		onDisk <- h.stored()
		b := batchOf(7, 9)
		b.OnStored = func() { onDisk <- h.stored() }
		return host.Emit(ctx, b)
	}
	h.createSource(nil)
	mustEqual(t, "after Sync", <-onDisk, 7)
	mustEqual(t, "in OnStored", <-onDisk, 9)
}

func TestNoPositionIsStoredWhileKafkaIsAway(t *testing.T) {
	h := newHarness(t)
	h.props["task.shutdown.graceful.timeout.ms"] = "200"
	brokerGone := make(chan struct{})
	h.counting(30, 10, func(b *plugin.Batch) error {
		if numberOf(b.Records[0].Value) == 11 {
			<-brokerGone
		}
		if numberOf(b.Records[0].Value) == 21 {
			b.Records = nil // a position alone must not pass the records before it
		}
		return nil
	})
	h.createSource(nil)
	h.eventually("the first batch is stored", func() bool { return h.stored() == 10 })
	must(t, h.broker.Close())
	close(brokerGone)
	h.eventually("the status says why", func() bool { return h.task("source").Condition == health.Retrying })
	mustContain(t, h.task("source").Explain(), "retrying since", h.broker.Addr())
	mustEqual(t, "state", h.task("source").State, worker.Running)
	h.stop()
	mustEqual(t, "stored", h.stored(), 10)
}

func TestStoppingSourceRunsOnToAnExactPosition(t *testing.T) {
	h := newHarness(t)
	h.props["task.shutdown.graceful.timeout.ms"] = "240000"
	var emitted atomic.Int32
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		for n := 0; ; n++ {
			b := batchOf(n, n+1)
			if b.Exact = (n+1)%500 == 0; !b.Exact {
				b.Positions = nil
			}
			if err := host.Emit(ctx, b); err != nil {
				return err
			}
			emitted.Add(1)
		}
	}
	h.createSource(nil)
	h.eventually("it emits", func() bool { return emitted.Load() > 0 })
	h.stop()
	mustEqual(t, "records against the stored position", len(h.records("out")), h.stored())
}

func TestPanicsFailTheTaskAlone(t *testing.T) {
	for _, where := range []string{"source", "transform", "encoder"} {
		t.Run(where, func(t *testing.T) {
			h := newHarness(t)
			h.extra = []plugin.Plugin{
				plugin.TransformType{Info: plugin.Info{Class: "test.Buggy"}, New: func(*plugin.Options) plugin.Transform { return buggy(where) }},
				plugin.ConverterType{Info: plugin.Info{Class: "test.BuggyConverter"}, Converts: plugin.AllParts, New: func(*plugin.Options, plugin.Parts) plugin.Converter { return buggy(where) }},
			}
			h.counting(10, 10, func(*plugin.Batch) error { buggy(where).at("source"); return nil })
			h.createSource(props{"transforms": "b", "transforms.b.type": "test.Buggy", "key.converter": "test.BuggyConverter", "errors.tolerance": "all"})
			h.awaitFailure("source", "panic: a bug in the "+where)
			mustEqual(t, "stored", h.stored(), 0)
		})
	}
}

type buggy string

func (b buggy) at(where string) {
	if string(b) == where {
		panic("a bug in the " + where)
	}
}

func (b buggy) Apply(out []data.Record, rec *data.Record, _ *data.Slab) ([]data.Record, error) {
	b.at("transform")
	return append(out, *rec), nil
}

func (b buggy) Encoder(context.Context, string, *data.Schema) (plugin.Encoder, error) {
	return func(dst []byte, _ data.Value) ([]byte, error) { b.at("encoder"); return dst, nil }, nil
}

func (buggy) Decode(context.Context, *data.Origin, []byte, *data.Slab) (*data.Schema, data.Value, error) {
	return nil, data.Value{}, errDown
}

// spoil gives record n a value that its schema forbids, so that the converter fails.
func spoil(n int) func(*plugin.Batch) error {
	return func(b *plugin.Batch) error {
		for i := range b.Records {
			if numberOf(b.Records[i].Value) == n {
				b.Records[i].ValueSchema = data.SchemaOf(data.TypeInt32)
			}
		}
		return nil
	}
}

func TestBadSourceRecordStopsTheTaskBeforeItsPosition(t *testing.T) {
	h := newHarness(t)
	h.counting(50, 10, spoil(25))
	h.createSource(nil)
	h.awaitFailure("source", `"offset":{"n":25}`, "value.converter", "errors.tolerance=all")
	mustEqual(t, "stored", h.stored(), 20)
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), upTo(24))
}

func TestToleratedSourceRecordsReachTheDeadLetterTopic(t *testing.T) {
	h := newHarness(t)
	h.counting(50, 10, func(b *plugin.Batch) error {
		switch numberOf(b.Records[0].Value) {
		case 31:
			b.Records[1].Value = data.String(strings.Repeat("x", 2<<20))
		case 41:
			b.Records[2].Topic = "no spaces"
		}
		return spoil(25)(b)
	})
	h.createSource(props{"errors.tolerance": "all"})
	h.eventually("all is stored", func() bool { return h.stored() == 50 })
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), upTo(50, 25, 32, 43))

	var got []string
	for _, r := range h.records("source.dlq") {
		got = append(got, fmt.Sprint(string(r.Key), " ", len(r.Value) > 0, " ", headerOf(r, "__connect.errors.stage"), " ",
			headerOf(r, "__millrace.errors.position"), " ", headerOf(r, "__millrace.errors.omitted")))
	}
	mustEqual(t, "dead letters", got, []string{
		`"k25" true VALUE_CONVERTER {"partition":{"log":"main"},"offset":{"n":25}} `,
		`"k32" false KAFKA_PRODUCE {"partition":{"log":"main"},"offset":{"n":32}} value`,
		`"k43" true KAFKA_PRODUCE {"partition":{"log":"main"},"offset":{"n":43}} `,
	})
	mustEqual(t, "counted", h.task("source").DeadLetters, 3)
}

func TestSourceDeadLetterShowsNothingThatTheConfigMasks(t *testing.T) {
	h := newHarness(t)
	h.counting(2, 2, func(b *plugin.Batch) error {
		b.Records[1].Value = data.Map([]data.Value{data.String("n"), data.String("no number"), data.String("card"), data.String("4111-1111")})
		return nil
	})
	h.createSource(props{
		"errors.tolerance": "all", "errors.log.include.messages": "true", "transforms": "cast,mask",
		"transforms.cast.type": "Cast$Value", "transforms.cast.spec": "n:int32",
		"transforms.mask.type": "MaskField$Value", "transforms.mask.fields": "card",
	})
	h.eventually("all is stored", func() bool { return h.stored() == 2 })
	letter := h.records("source.dlq")[0]
	mustEqual(t, "key", string(letter.Key), `"k2"`)
	mustEqual(t, "omitted", headerOf(letter, "__millrace.errors.omitted"), "value")
	if shown := fmt.Sprintf("%s %s %s", letter.Value, letter.Headers, h.log.String()); strings.Contains(shown, "4111") {
		t.Fatal("the masked field is shown: " + shown)
	}
}

func TestTopicsAreCreatedByTheirGroup(t *testing.T) {
	h := newHarness(t)
	h.counting(3, 3, func(b *plugin.Batch) error {
		b.Records[0].Topic, b.Records[1].Topic = "state.a", "state.skipped"
		return nil
	})
	h.createSource(props{
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1", "topic.creation.groups": "state",
		"topic.creation.state.include": `state\..*`, "topic.creation.state.exclude": ".*skipped",
		"topic.creation.state.partitions": "5", "topic.creation.state.cleanup.policy": "compact",
	})
	h.eventually("all is stored", func() bool { return h.stored() == 3 })
	topics, err := h.admin.ListTopics(t.Context())
	must(t, err)
	mustEqual(t, "partitions", []int{len(topics["state.a"].Partitions), len(topics["state.skipped"].Partitions), len(topics["out"].Partitions)}, []int{5, 3, 3})
	configs, err := h.admin.DescribeTopicConfigs(t.Context(), "state.a")
	must(t, err)
	for _, c := range configs[0].Configs {
		if c.Key == "cleanup.policy" {
			mustEqual(t, c.Key, c.MaybeValue(), "compact")
		}
	}
	used, err := h.Topics("source")
	must(t, err)
	mustEqual(t, "topics in use", used, []string{"out", "state.a", "state.skipped"})
}

func TestRotatedSecretTakesEffectAndIsNeverShown(t *testing.T) {
	h := newHarness(t)
	secrets := filepath.Join(h.dir, "secrets.properties")
	must(t, os.WriteFile(secrets, []byte("login=stale-secret\n"), 0o600))
	h.props["config.providers"], h.props["config.providers.file.class"] = "file", "FileConfigProvider"
	h.props["config.providers.file.param.allowed.paths"] = h.dir
	h.run = func(ctx context.Context, password string, host plugin.SourceHost) error {
		if password != "fresh-secret" {
			host.Logger().Warn("a talkative driver", "password", password)
			return plugin.Outage(fmt.Errorf("login with %q refused", password))
		}
		return host.Emit(ctx, batchOf(0, 1))
	}
	h.createSource(props{"login": "${file:" + secrets + ":login}"})
	h.eventually("it retries", func() bool { return h.task("source").Condition == health.Retrying })
	shown := h.task("source").Explain() + h.log.String()
	if strings.Contains(shown, "stale-secret") {
		t.Fatal("the secret is shown: " + shown)
	}
	must(t, os.WriteFile(secrets, []byte("login=fresh-secret\n"), 0o600))
	h.eventually("it recovers", func() bool { return h.stored() == 1 && h.task("source").Condition == health.Well })
}

func TestSyncIsNoRecovery(t *testing.T) {
	h := newHarness(t)
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		if err := host.Sync(ctx); err != nil {
			return err
		}
		return errDown
	}
	h.createSource(nil)
	h.eventually("it has retried", func() bool { return h.task("source").Errors >= 3 })
	mustEqual(t, "last progress", h.task("source").LastProgress.IsZero(), true)
}

func TestRecordWithoutKeyForACompactedTopicIsBadAlone(t *testing.T) {
	h := newHarness(t)
	h.counting(5, 5, func(b *plugin.Batch) error {
		b.Records[2].Key = data.Value{}
		return nil
	})
	h.createSource(props{"errors.tolerance": "all", "topic.creation.default.cleanup.policy": "compact"})
	h.eventually("all is stored", func() bool { return h.stored() == 5 })
	mustEqual(t, "the topic", numbersIn(t, h.records("out")), upTo(5, 3))
	mustContain(t, headerOf(h.records("source.dlq")[0], "__connect.errors.exception.message"), "has no key")
}

func TestPasswordInAPartitionIsMaskedAndThePositionCanStillBeMoved(t *testing.T) {
	h := newHarness(t)
	partition := object("ns", data.String("mongodb://reader:hunter22@db/shop.orders"))
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		return host.Emit(ctx, &plugin.Batch{Positions: []plugin.Position{{Partition: partition, Offset: positionAt(1).Offset}}})
	}
	stored := func() plugin.Positions {
		positions, err := h.offsets.Load(t.Context(), "source")
		must(t, err)
		return positions
	}
	h.createSource(nil)
	h.eventually("it is stored", func() bool { return len(stored()) == 1 })
	must(t, h.SetTarget(t.Context(), "source", worker.Stopped))
	shown, err := h.Positions(t.Context(), "source")
	must(t, err)
	mustEqual(t, "shown", shown[0].Partition, object("ns", data.String("mongodb://reader:[hidden]@db/shop.orders")))

	shown[0].Offset = positionAt(7).Offset
	must(t, h.AlterPositions(t.Context(), "source", shown))
	mustEqual(t, "partitions and offset", []int{len(stored()), numberOf(stored().Offset(partition))}, []int{1, 7})
	must(t, h.ResetPositions(t.Context(), "source"))
	mustEqual(t, "partitions after a reset", len(stored()), 0)
}
