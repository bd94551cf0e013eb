package plugintest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// patience is generous, since a test only waits it out when it fails.
const patience = time.Minute

// NewSource configures a source, and fails the test on a fault.
func NewSource(t testing.TB, typ plugin.SourceType, config map[string]string) plugin.Source {
	t.Helper()
	o := plugin.NewOptions(config)
	source := typ.New(o)
	if faults, _ := o.Finish(); len(faults) > 0 {
		t.Fatalf("the config has faults:\n%v", faults)
	}
	return source
}

// Run is a source at work. Like the worker, it follows the source's plans, and after an outage runs it again from the stored positions.
type Run struct {
	*Host
	t       testing.TB
	cancel  context.CancelCauseFunc
	ctx     context.Context
	running sync.WaitGroup
	tasks   atomic.Int32
	outage  atomic.Pointer[error]
}

// Start runs a source's tasks on one host until the test ends.
func Start(t testing.TB, source plugin.Source, maxTasks int, host *Host) *Run {
	r := &Run{Host: host, t: t}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	t.Cleanup(r.Stop)
	r.running.Go(func() {
		stopTasks := func() {}
		r.retry(r.ctx, func() error {
			return source.Plan(r.ctx, maxTasks, func(tasks []plugin.TaskConfig) {
				stopTasks()
				stopTasks = r.startTasks(source, tasks)
			})
		})
		<-r.ctx.Done()
		stopTasks()
	})
	return r
}

// taskHost gives one run of a task the positions as they were when it began.
type taskHost struct {
	*Host
	stored plugin.Positions
	kept   *sync.Map
}

func (h taskHost) Stored() plugin.Positions { return h.stored }
func (h taskHost) Kept() *sync.Map          { return h.kept }

func (r *Run) startTasks(source plugin.Source, tasks []plugin.TaskConfig) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	r.tasks.Store(int32(len(tasks)))
	for _, task := range tasks {
		running.Go(func() {
			kept := &sync.Map{}
			r.retry(ctx, func() error { return source.Run(ctx, task, taskHost{r.Host, r.Stored(), kept}) })
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func (r *Run) retry(ctx context.Context, work func() error) {
	for {
		err := work()
		if err == nil || ctx.Err() != nil {
			return
		}
		if plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
			r.cancel(err)
			return
		}
		r.outage.Store(&err)
		time.Sleep(20 * time.Millisecond)
	}
}

// Stop ends the run and waits for its tasks.
func (r *Run) Stop() {
	r.cancel(nil)
	r.running.Wait()
}

// Tasks returns the number of tasks in the latest plan.
func (r *Run) Tasks() int { return int(r.tasks.Load()) }

// Outage returns the latest outage, or nil.
func (r *Run) Outage() error {
	if err := r.outage.Load(); err != nil {
		return *err
	}
	return nil
}

// Await polls until done. It fails the test if the source fails first.
func (r *Run) Await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if r.ctx.Err() != nil && !done() {
			r.t.Fatalf("the source ended before %s: %v", what, context.Cause(r.ctx))
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("waited in vain for %s: %d records, waiting for %q, last outage %v", what, len(r.Records()), r.WaitingFor(), r.Outage())
		}
	}
}

// AwaitRecords returns all records once there are at least n.
func (r *Run) AwaitRecords(n int) []data.Record {
	r.t.Helper()
	r.Await(fmt.Sprint(n, " records"), func() bool { return len(r.Records()) >= n })
	return r.Records()
}

// AwaitIdle returns all records once the source has said several more times in a row that it has nothing new.
func (r *Run) AwaitIdle() []data.Record {
	r.t.Helper()
	const times = 4
	seen := len(r.Batches())
	r.Await("empty batches", func() bool {
		batches := r.Batches()
		return len(batches) >= seen+times &&
			!slices.ContainsFunc(batches[len(batches)-times:], func(b *plugin.Batch) bool { return len(b.Records) > 0 })
	})
	return r.Records()
}

// AwaitFailure returns the error that ends the run.
func (r *Run) AwaitFailure() error {
	r.t.Helper()
	r.Await("a failure", func() bool { return r.ctx.Err() != nil })
	r.Stop()
	return context.Cause(r.ctx)
}
