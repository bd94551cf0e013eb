package worker_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

var errNoParent = errors.New("the parent is missing")

// The even numbers are in partition 0, and the odd ones in partition 1.
func TestEarlyRecordHoldsOnlyItsPartition(t *testing.T) {
	h := newHarness(t)
	var ready atomic.Bool
	tb := h.writeUnless(func(i, n int) error {
		if n == 6 && !ready.Load() {
			return plugin.Early(i, plugin.ForEver, errNoParent)
		}
		return nil
	})
	const total = 20_000
	h.fill("in", 2, upTo(total/2), 4, 8)
	h.createSink(props{"errors.tolerance": "all"})
	h.eventually("the status has the reason", func() bool { return h.task("sink").Explain() != "" && len(tb.read()) == total/4+1 })
	h.fill("in", 2, upTo(total)[total/2:])
	h.eventually("the other partition is committed", func() bool { return h.committed() == total/2+1 })
	mustContain(t, h.task("sink").Explain(), "partition 0 waits at offset 2", "the parent is missing")
	mustEqual(t, "dead letters", h.task("sink").DeadLetters, 1)

	ready.Store(true)
	h.eventually("all is committed", func() bool { return h.committed() == total && h.task("sink").Explain() == "" })
	even := func(numbers []int) []int { return slices.DeleteFunc(numbers, func(n int) bool { return n%2 == 1 }) }
	mustEqual(t, "the held partition", even(tb.read()), even(upTo(total, 4, 8)))
	mustEqual(t, "written and dead letters", []int{len(tb.read()), len(h.records("sink.dlq"))}, []int{total - 2, 2})
}

// Each number needs the one before it, which is in another partition, and a restart comes in between.
func TestPartitionsThatWaitForEachOtherAllAdvance(t *testing.T) {
	for _, config := range []props{{"tasks.max": "1"}, {"tasks.max": "2"}, {"consumer.override.max.poll.records": "7"}} {
		t.Run("", func(t *testing.T) {
			h := newHarness(t)
			var tb *table
			tb = h.writeUnless(func(i, n int) error {
				if n != len(tb.numbers)+i+1 {
					return plugin.Early(i, plugin.ForEver, errNoParent)
				}
				return nil
			})
			const total = 45
			h.fill("in", 3, upTo(total))
			config["consumer.override.fetch.max.wait.ms"] = "10"
			h.createSink(config)
			h.eventually("it writes", func() bool { return len(tb.read()) > 10 })
			h.restart()
			h.eventually("all is committed", func() bool { return h.committed() == total })
			mustEqual(t, "written", tb.read(), upTo(total))
		})
	}
}

func TestEarlyRecordIsBadOnceThePatienceEnds(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(func(i, n int) error {
		if n == 2 || n == 4 {
			return plugin.Early(i, time.Duration(n-2)*50*time.Millisecond, errNoParent)
		}
		return nil
	})
	h.fill("in", 1, upTo(6))
	h.createSink(props{"errors.tolerance": "all"})
	h.eventually("all is committed", func() bool { return h.committed() == 6 })
	mustEqual(t, "written and dead letters", [][]int{tb.read(), numbersIn(t, h.records("sink.dlq"))}, [][]int{{1, 3, 5, 6}, {2, 4}})
}

// keeper notes the starts that it is told of, and writes nothing until it is allowed to.
type keeper struct {
	scripted
	mu     sync.Mutex
	starts []plugin.Start
}

func (k *keeper) Open(context.Context, plugin.Host) (plugin.SinkTask, error) { return k, nil }

func (k *keeper) Resume(_ context.Context, starts []plugin.Start) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.starts = append(k.starts, starts...)
	return nil
}

func TestKeeperHearsOfEachResetOnce(t *testing.T) {
	h := newHarness(t)
	k := &keeper{scripted: scripted{h: h}}
	h.extra = []plugin.Plugin{plugin.SinkType{Info: plugin.Info{Class: "test.Keeper"}, New: func(*plugin.Options) plugin.Sink { return k }}}
	var tried atomic.Bool
	h.write = func([]data.Record) error { // so that the sink never commits a record
		tried.Store(true)
		return plugin.Early(0, plugin.ForEver, errNoParent)
	}
	run := func(between func()) plugin.Start {
		must(t, h.SetTarget(t.Context(), "sink", worker.Stopped))
		between()
		tried.Store(false)
		must(t, h.SetTarget(t.Context(), "sink", worker.Running))
		h.eventually("it reads", tried.Load)
		k.mu.Lock()
		defer k.mu.Unlock()
		return k.starts[len(k.starts)-1]
	}
	h.fill("in", 1, upTo(3))
	h.createSink(props{"connector.class": "test.Keeper"})
	h.eventually("it reads", tried.Load)
	again := run(func() {})
	moved := run(func() {
		partition := data.Map([]data.Value{data.String("kafka_topic"), data.String("in"), data.String("kafka_partition"), data.Int32(0)})
		must(t, h.AlterPositions(t.Context(), "sink", []plugin.Position{{Partition: partition, Offset: object("kafka_offset", data.Int64(1))}}))
	})
	afterMove := run(func() {})
	removed := run(func() { must(t, h.ResetPositions(t.Context(), "sink")) })
	mustEqual(t, "resets", []bool{k.starts[0].Reset, again.Reset, moved.Reset, afterMove.Reset, removed.Reset}, []bool{true, false, true, false, true})
	if again.Group != "connect-sink" || again.TopicID == "" || again.TopicID != removed.TopicID {
		t.Fatalf("got %+v, and then %+v", again, removed)
	}
}
