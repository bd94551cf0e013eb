package relational

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// ResetOffsets is the way out of an offset that cannot be resumed from.
const ResetOffsets = "reset the connector's offsets (PUT /connectors/NAME/stop, then DELETE /connectors/NAME/offsets)"

// Capture is one run of a task. One goroutine at a time uses it.
type Capture struct {
	// Stored is the offset that the run began with, or null.
	Stored data.Value

	settings     *Settings
	host         plugin.SourceHost
	log          *slog.Logger
	partition    data.Value
	headers      []data.Header
	heartbeat    *debezium.Heartbeat
	transactions *debezium.Transactions
	out          builder
	// foreign are the keys and values of the offset that mean nothing here, and emitted is the last offset.
	foreign []data.Value
	emitted data.Value

	copyState
	incremental
	inbox

	// logged is when progress was last logged.
	logged time.Time

	faultsMu sync.Mutex
	faults   int64
}

// Partition returns the source partition under which the offset is stored.
func (s *Settings) Partition() data.Value {
	return data.Map([]data.Value{data.String("server"), data.String(s.Prefix)})
}

// CheckPosition is the shared part of plugin.PositionChecker.
func (s *Settings) CheckPosition(p plugin.Position) error {
	if server, _ := p.Partition.Get("server"); server.Kind() != data.KindString {
		return errors.New(`the partition must be {"server": TOPIC_PREFIX}`)
	}
	return (&Capture{settings: s}).load(p.Offset)
}

// NewCapture reads the shared members of the stored offset, and starts to listen for signals.
func (s *Settings) NewCapture(ctx context.Context, host plugin.SourceHost) (*Capture, error) {
	c := &Capture{settings: s, host: host, log: host.Logger(), partition: s.Partition(), headers: s.Headers(), heartbeat: s.NewHeartbeat()}
	c.Stored, c.out.capture = host.Stored().Offset(c.partition), c
	for _, p := range host.Stored() {
		if other, _ := p.Partition.Get("server"); c.Stored.IsNull() && !p.Offset.IsNull() && !other.IsNull() {
			return nil, plugin.Fatal(fmt.Errorf("the stored offset is of topic.prefix %s, and starting anew could skip changes: set it back, or %s", other.Text(), ResetOffsets))
		}
	}
	if err := c.load(c.Stored); err != nil {
		return nil, plugin.Fatal(fmt.Errorf("the offset is not one of this connector: %w; correct it, or %s", err, ResetOffsets))
	}
	c.transactions = s.NewTransactions(c.Stored)
	return c, c.listen(ctx)
}

func (c *Capture) load(offset data.Value) error {
	for member := range slices.Chunk(offset.Items(), 2) {
		key := member[0].Text()
		if !isCopyKey(key) && !isIncrementalKey(key) && !debezium.IsTransactionKey(key) && !slices.Contains(c.settings.connector.OffsetKeys, key) {
			c.foreign = append(c.foreign, member...)
		}
	}
	c.loadCopy(offset)
	return c.loadIncremental(offset)
}

// Checkpoint is how far the log has been read.
type Checkpoint struct {
	// Offset holds the connector's own keys and values in turn. If it is nil, no position is stored.
	Offset []data.Value
	// Exact, AsOf and OnStored are those of a plugin.Batch. OnStored is not called for an offset that equals the one before.
	Exact    bool
	AsOf     time.Time
	OnStored func()
	// MidTransaction is inside a transaction of the database.
	MidTransaction bool
}

// Full reports whether it is time to flush.
func (c *Capture) Full() bool { return c.out.full() }

// CommitDue reports whether a Kafka transaction waits for a flush between transactions of the database.
func (c *Capture) CommitDue() bool { return plugin.CommitDue(c.host) }

// Empty reports whether no record waits for a flush.
func (c *Capture) Empty() bool { return len(c.out.batch.Records) == 0 }

// HeartbeatDue reports whether the next flush will write a heartbeat.
func (c *Capture) HeartbeatDue() bool { return c.heartbeat.Due(time.Now()) }

// Flush emits the records so far, if any, with a position. An idle stream calls it about once a second.
func (c *Capture) Flush(ctx context.Context, at Checkpoint) error {
	c.out.batch.Records = c.heartbeat.Append(c.out.batch.Records, time.Now())
	return c.emit(ctx, c.out.take(), at)
}

// begunKey is in the task's memory once one of its positions is stored. From then on the offset says whether to copy.
type begunKey struct{}

func (c *Capture) emit(ctx context.Context, batch *plugin.Batch, at Checkpoint) error {
	batch.Exact, batch.MidTransaction, batch.AsOf = at.Exact, at.MidTransaction, at.AsOf
	if at.Offset == nil {
		return c.host.Emit(ctx, batch)
	}
	// The whole offset may hold keys of rows, which no error shows.
	batch.Locate = func(int) plugin.Position { return plugin.Position{Partition: c.partition, Offset: data.Map(at.Offset)} }
	const sharedMembers = 16
	members := append(make([]data.Value, 0, len(at.Offset)+sharedMembers), at.Offset...)
	if c.transactions != nil {
		members = c.transactions.AppendOffset(members, c.settings.connector.JavaReplays)
	}
	members = c.appendIncremental(c.appendCopy(members))
	offset, signalled := data.Map(append(members, c.foreign...)), c.takeReceipt()
	if len(batch.Records) > 0 || signalled != nil || !offset.Equal(c.emitted) {
		c.emitted = offset
		batch.Positions = []plugin.Position{{Partition: c.partition, Offset: offset}}
		batch.OnStored = func() {
			c.host.Kept().LoadOrStore(begunKey{}, true)
			if signalled != nil {
				signalled()
			}
			if at.OnStored != nil {
				at.OnStored()
			}
		}
	}
	return c.host.Emit(ctx, batch)
}
