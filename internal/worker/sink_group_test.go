package worker_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/data"
)

func TestStopCommitsAWriteThatOutlastsTheOtherTasks(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	write, writing, release := h.write, make(chan struct{}), make(chan struct{})
	h.write = func(records []data.Record) error {
		if numberOf(records[0].Value) == 3 {
			close(writing)
			<-release
		}
		return write(records)
	}
	h.fill("in", 2, upTo(2))
	h.createSink(props{"tasks.max": "2"})
	group := func() kadm.DescribedGroup {
		groups, _ := h.admin.DescribeGroups(t.Context(), "connect-sink") // it may not exist yet
		return groups["connect-sink"]
	}
	h.eventually("both tasks have joined", func() bool {
		g := group()
		return g.State == "Stable" && len(g.Members) == 2 && h.committed() == 2
	})
	h.fill("in", 2, []int{3})
	<-writing
	var stopping sync.WaitGroup
	stopping.Go(h.Close)
	h.eventually("the idle task has left", func() bool { return len(group().Members) < 2 })
	time.Sleep(500 * time.Millisecond) // a few heartbeats, which tell the other of the rebalance
	close(release)
	stopping.Wait()
	mustEqual(t, "written and committed", []int{len(tb.read()), h.committed()}, []int{3, 3})
}

func TestBacklogDoesNotGrowWithRetries(t *testing.T) {
	h := newHarness(t)
	var worst atomic.Int64
	h.write = func([]data.Record) error {
		worst.Store(max(worst.Load(), h.task("sink").Backlog))
		return errDown
	}
	h.fill("in", 1, upTo(1000))
	h.createSink(props{"consumer.override.max.poll.records": "1"})
	h.eventually("it has retried", func() bool { return h.task("sink").Errors >= 3 })
	if got := worst.Load(); got < 1 || got > 1000 {
		t.Errorf("a backlog of %d among 1000 records", got)
	}
	h.stop()
	if strings.Contains(h.log.String(), "recovered") {
		t.Error("the log tells of a recovery")
	}
}

func TestSinkGoesOnAfterATruncationOnceItIsToldTo(t *testing.T) {
	h := newHarness(t)
	tb := h.writeUnless(nil)
	h.fill("in", 1, upTo(5))
	var beyond kadm.Offsets
	beyond.AddOffset("in", 0, 1000, 0)
	must(t, h.admin.CommitAllOffsets(t.Context(), "connect-sink", beyond))
	h.createSink(nil)
	h.awaitFailure("sink", "gap in topic in, partition 0")

	must(t, h.Patch(t.Context(), "sink", props{"consumer.override.auto.offset.reset": "earliest"}, nil))
	h.eventually("it commits where the log was cut", func() bool { return h.committed() == 5 })
	h.fill("in", 1, []int{6})
	h.eventually("its commits follow", func() bool { return h.committed() == 6 })
	mustEqual(t, "written", tb.read(), []int{6})
	mustContain(t, h.log.String(), "was cut back from offset 1000 to 5")
}
