package plugin

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// SourceType is a source connector plugin.
type SourceType struct {
	Info
	// TaskClass is the Java class of the tasks, which task configs carry.
	TaskClass string
	New       func(o *Options) Source
}

// Declare implements Plugin.
func (t SourceType) Declare(o *Options) { t.New(o) }

// Source is a configured source connector. Its methods are called concurrently,
// and each returns soon after its context ends.
type Source interface {
	// Check connects and reports what would keep the connector from working, such as
	// a missing table or right. It changes nothing. It returns an [Outage] if it
	// cannot find out.
	Check(ctx context.Context) (Faults, error)
	// Plan splits the work into at most maxTasks tasks and calls assign. It returns
	// nil if the split is final, or stays and calls assign whenever it may have
	// changed. After an [Outage] it is called again.
	Plan(ctx context.Context, maxTasks int, assign func([]TaskConfig)) error
	// Run is one task: it reads from the stored positions and emits until ctx ends.
	// After an [Outage] the worker delivers what was emitted, waits, and calls Run
	// again, so a source needs no retry loop. Any other error fails the task. Nil
	// means that the task has nothing more to read, ever.
	Run(ctx context.Context, task TaskConfig, host SourceHost) error
}

// TaskConfig is what a task's config adds to its connector's, under the keys that the Java connector uses.
type TaskConfig map[string]string

// Host is what the worker offers to every task.
type Host interface {
	// Logger logs under the connector's and the task's name.
	Logger() *slog.Logger
	// Waiting shows in the task's status why it cannot go on for now; "" clears it.
	Waiting(reason string)
}

// SourceHost is the worker as one run of a source task sees it. Emit and Sync
// are called by one goroutine at a time.
type SourceHost interface {
	Host
	// Stored returns the connector's positions as they were when this run began.
	Stored() Positions
	// Kept is the source's own memory across outages and pauses, for a Source may be
	// made anew for each run. It is empty when the task is started or restarted.
	Kept() *sync.Map
	// Emit hands over a batch, which the source must not touch again. It blocks
	// while the pipeline is full. On an error, Run must return it. An empty batch
	// tells the worker that the source is connected and has nothing new.
	Emit(ctx context.Context, batch *Batch) error
	// Sync returns once every position emitted so far is stored: for start
	// positions, which must be safe before streaming begins.
	Sync(ctx context.Context) error
}

// Batch is what a source emits at once. Under load, aim at BatchRecords records
// or BatchBytes bytes, whichever comes first; when idle, emit what there is.
type Batch struct {
	Records []data.Record
	// Bad says, by index in Records, why a record could not be made as it should be. Such a record
	// holds what there is of it, and is a bad record under the errors.* options. The reason shows no contents.
	Bad map[int]error
	// Skipped are changes that were passed over for what they hold.
	Skipped []Skipped
	// Bytes is roughly how much data the records hold. It bounds the worker's queues.
	Bytes int
	// Positions become safe once this batch and all before it are acknowledged.
	// A batch may hold positions only.
	Positions []Position
	// Exact says that resuming from the positions emitted so far repeats no record.
	// A Kafka transaction may end only after such a batch.
	Exact bool
	// MidTransaction says that the batch ends inside a transaction of the source. See [Replay].
	MidTransaction bool
	// AsOf is the source's time up to which everything is now emitted, if known.
	// The lag behind the source is measured from it.
	AsOf time.Time
	// Locate says where in the source Records[i] came from, for errors and dead
	// letters. If it is nil, they show the batch's positions.
	Locate func(i int) Position
	// OnStored, if set, is called once the positions are durable, in batch order
	// and on another goroutine. Only then may the source confirm them to its
	// database. It must not block, and may come after Run has returned.
	OnStored func()
}

// Skipped is a change of which no record can be made, where the Java connector
// goes on too. It never stops the task. The worker counts and logs it, and
// under errors.tolerance=all sends it to the dead-letter topic.
type Skipped struct {
	// Record is what the dead letter holds, less what the transforms might have masked.
	Record   data.Record
	Position Position
	// Reason shows no contents.
	Reason error
}

// The size of a full batch.
const (
	BatchRecords = 1024
	BatchBytes   = 256 << 10
)
