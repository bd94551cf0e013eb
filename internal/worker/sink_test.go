package worker_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/plugin"
)

// table is what a scripted sink has written.
type table struct {
	mu      sync.Mutex
	numbers []int
}

func (tb *table) read() []int {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return slices.Clone(tb.numbers)
}

// writeUnless scripts a sink that writes a group whole, or not at all if refuse has an error for a record.
func (h *harness) writeUnless(refuse func(i, n int) error) *table {
	tb := &table{}
	h.write = func(records []data.Record) error {
		tb.mu.Lock()
		defer tb.mu.Unlock()
		var numbers []int
		for i := range records {
			if numbers = append(numbers, numberOf(records[i].Value)); refuse != nil {
				if err := refuse(i, numbers[i]); err != nil {
					return err
				}
			}
		}
		tb.numbers = append(tb.numbers, numbers...)
		return nil
	}
	return tb
}

var errMisfit = errors.New("the value does not fit")

func TestSinkTasksShareTheWorkAndRepeatNothingAcrossRestarts(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.createSink(props{"tasks.max": "3"})
	h.eventually("it says what it waits for", func() bool { return h.task("sink").Condition == health.Waiting })
	const rounds, each, partitions = 3, 4000, 5
	for round := range rounds {
		h.fill("in", partitions, upTo(rounds * each)[round*each:][:each])
		h.eventually("it writes", func() bool { return len(tb.read()) > round*each })
		h.restart()
	}
	h.eventually("all is committed", func() bool { return h.committed() == rounds*each })
	written, latest := tb.read(), map[int]int{}
	for _, n := range written {
		if n < latest[n%partitions] {
			t.Fatalf("%d came after %d", n, latest[n%partitions])
		}
		latest[n%partitions] = n
	}
	slices.Sort(written)
	mustEqual(t, "written", written, upTo(rounds*each))
}

func TestSinkOutageIsRetriedAndMakesNoRecordBad(t *testing.T) {
	h := newHarness(t)
	var up atomic.Bool
	tb := h.writeUnless(func(_, _ int) error {
		if up.Load() {
			return nil
		}
		return errDown
	})
	h.fill("in", 1, upTo(10))
	h.createSink(props{"errors.tolerance": "all"})
	h.eventually("it has retried", func() bool { return h.task("sink").Errors >= 2 })
	mustContain(t, h.task("sink").Explain(), "retrying since", "the database is down")
	mustEqual(t, "committed", h.committed(), 0)
	up.Store(true)
	h.eventually("it recovers", func() bool { return h.committed() == 10 && h.task("sink").Condition == health.Well })
	mustEqual(t, "written", tb.read(), upTo(10))
	mustEqual(t, "dead letters", len(h.records("sink.dlq")), 0)
}

func TestBadSinkRecordStopsTheTaskAndNothingPastItIsCommitted(t *testing.T) {
	for _, stage := range []string{"value.converter", "does not fit"} {
		t.Run(stage, func(t *testing.T) {
			h := newHarness(t)
			tb := h.writeUnless(func(_, n int) error {
				if n == 42 {
					return plugin.BadRecord(errMisfit)
				}
				return nil
			})
			if stage == "value.converter" {
				h.fill("in", 1, upTo(100), 42)
			} else {
				h.fill("in", 1, upTo(100))
			}
			h.createSink(nil)
			h.awaitFailure("sink", "topic in, partition 0, offset 41", stage)
			mustEqual(t, "written", tb.read(), upTo(41))
			mustEqual(t, "committed", h.committed(), 41)
		})
	}
}

func TestBadSinkRecordsTakeNoNeighboursAlong(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHarness(t)
			const last = 3000
			random := rand.New(rand.NewPCG(seed, 2))
			bad := []int{1, 2, last}
			for range 40 {
				bad = append(bad, 1+random.IntN(last))
			}
			slices.Sort(bad)
			bad = slices.Compact(bad)
			unreadable := slices.DeleteFunc(slices.Clone(bad), func(int) bool { return random.IntN(2) == 0 })
			outageAt := []int{700, 1900}
			tb := h.writeUnless(func(i, n int) error {
				switch {
				case slices.Contains(bad, n) && seed%2 == 0:
					return plugin.BadRecordAt(i, errMisfit)
				case slices.Contains(bad, n):
					return plugin.BadRecord(errMisfit)
				case len(outageAt) > 0 && n >= outageAt[0]:
					outageAt = outageAt[1:]
					return errDown
				}
				return nil
			})
			h.fill("in", 1, upTo(last), unreadable...)
			h.createSink(props{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "refused"})
			h.eventually("all is committed", func() bool { return h.committed() == last })
			mustEqual(t, "written", tb.read(), upTo(last, bad...))

			originals := h.records("in")
			var lettered []int
			for _, letter := range h.records("refused") {
				offset, err := strconv.Atoi(headerOf(letter, "__connect.errors.offset"))
				must(t, err)
				original, stage := originals[offset], "TASK_PUT"
				if slices.Contains(unreadable, offset+1) {
					stage = "VALUE_CONVERTER"
				}
				mustEqual(t, "dead letter", []any{letter.Key, letter.Value, letter.Timestamp, headerOf(letter, "__connect.errors.stage")},
					[]any{original.Key, original.Value, original.Timestamp, stage})
				lettered = append(lettered, offset+1)
			}
			// A dead letter may repeat after an outage, like any record.
			slices.Sort(lettered)
			mustEqual(t, "dead letters", slices.Compact(lettered), bad)
		})
	}
}

// twice makes two records of one, and none of every tenth.
type twice struct{}

func (twice) Apply(out []data.Record, rec *data.Record, _ *data.Slab) ([]data.Record, error) {
	if numberOf(rec.Value)%10 == 0 {
		return out, nil
	}
	second := *rec
	second.Value = object("n", data.Int64(-int64(numberOf(rec.Value))))
	return append(out, *rec, second), nil
}

func TestOffsetIsCommittedOnlyWhenAllThatCameOfItIsWritten(t *testing.T) {
	h := newHarness(t)
	h.extra = []plugin.Plugin{plugin.TransformType{Info: plugin.Info{Class: "test.Twice"}, New: func(*plugin.Options) plugin.Transform { return twice{} }}}
	var mended atomic.Bool
	h.writeUnless(func(_, n int) error {
		if n == -5 && !mended.Load() {
			return plugin.BadRecord(errMisfit)
		}
		return nil
	})
	h.fill("in", 1, upTo(10))
	h.createSink(props{"transforms": "t", "transforms.t.type": "test.Twice"})
	h.awaitFailure("sink", "offset 4")
	mustEqual(t, "committed", h.committed(), 4)
	mended.Store(true)
	must(t, h.Restart(t.Context(), "sink", true, true))
	h.eventually("the dropped record is committed too", func() bool { return h.committed() == 10 })
}

func TestConverterOutageIsNoBadRecord(t *testing.T) {
	h := newHarness(t)
	h.extra = []plugin.Plugin{plugin.ConverterType{
		Info: plugin.Info{Class: "test.Remote"}, Converts: plugin.AllParts, New: func(*plugin.Options, plugin.Parts) plugin.Converter { return buggy("") },
	}}
	h.writeUnless(nil)
	h.fill("in", 1, upTo(3))
	h.createSink(props{"value.converter": "test.Remote", "errors.tolerance": "all"})
	h.eventually("it has retried", func() bool { return h.task("sink").Errors >= 2 })
	mustEqual(t, "committed and dead letters", []int{h.committed(), len(h.records("sink.dlq"))}, []int{0, 0})
}

func TestSinkFindsNewTopicsButNotItsOwnDeadLetters(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.fill("a", 1, []int{1, 2}, 2)
	h.fill("skipped", 1, []int{9})
	h.createSink(props{"topics.regex": "(?!skip).*", "errors.tolerance": "all"})
	h.eventually("the first topic is read", func() bool { return h.committed() == 2 })
	h.fill("b", 1, []int{3})
	h.eventually("the second is", func() bool { return len(tb.read()) == 2 })
	topics, err := h.Topics("sink")
	must(t, err)
	mustEqual(t, "topics", topics, []string{"a", "b"})
}

func TestStartAtTheEndIsFixedAtOnce(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.fill("in", 1, upTo(5))
	h.createSink(props{"consumer.override.auto.offset.reset": "latest"})
	h.eventually("the start is committed", func() bool { return h.committed() == 5 })
	h.stop()
	h.fill("in", 1, []int{6})
	h.start()
	h.eventually("what came while it was down is written", func() bool { return h.committed() == 6 })
	mustEqual(t, "written", tb.read(), []int{6})
}

func TestExpiredOffsetStopsTheSinkUntilItIsToldToGoOn(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.fill("in", 1, upTo(2))
	h.createSink(nil)
	h.eventually("it commits", func() bool { return h.committed() == 2 })
	must(t, h.SetTarget(t.Context(), "sink", worker.Paused))
	h.fill("in", 1, []int{3, 4, 5})
	var expired kadm.Offsets
	expired.AddOffset("in", 0, 4, -1)
	_, err := h.admin.DeleteRecords(t.Context(), expired)
	must(t, err)
	must(t, h.SetTarget(t.Context(), "sink", worker.Running))
	h.awaitFailure("sink", "gap in topic in, partition 0", "consumer.override.auto.offset.reset")

	must(t, h.Patch(t.Context(), "sink", props{"consumer.override.auto.offset.reset": "earliest"}, nil))
	h.eventually("it goes on", func() bool { return h.committed() == 5 })
	mustEqual(t, "written", tb.read(), []int{1, 2, 5})
}

func TestSinkMaySeekWhenAssigned(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.assigned = func(offsets map[plugin.TopicPartition]int64) { offsets[plugin.TopicPartition{Topic: "in"}] = 3 }
	h.fill("in", 1, upTo(5))
	h.createSink(nil)
	h.eventually("it commits", func() bool { return h.committed() == 5 })
	mustEqual(t, "written", tb.read(), []int{4, 5})
}

func TestSinkThatLosesItsPartitionsGivesUpItsWrite(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.hang.Store(true)
	h.fill("in", 1, upTo(5))
	h.createSink(props{"consumer.override.group.instance.id": "member"})
	h.eventually("the write has begun", func() bool { return !h.hang.Load() })
	left, err := h.admin.LeaveGroup(t.Context(), kadm.LeaveGroup("connect-sink").InstanceIDs("member"))
	must(t, errors.Join(err, left.Error()))
	h.eventually("a new run has written it", func() bool { return h.committed() == 5 })
	mustEqual(t, "written", tb.read(), upTo(5))
	mustContain(t, h.log.String(), "lost its place in consumer group connect-sink")
}
