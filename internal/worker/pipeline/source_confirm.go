package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// confirmer takes batches in order as Kafka acknowledges them, stores their
// positions, and only then tells the source. store is the one place where
// positions are written. With transactions it commits, and only when the sender says so.
type confirmer struct {
	task     *Task
	producer *producer
	// safe holds the latest acknowledged position of each partition, not yet stored.
	safe     plugin.Positions
	onStored []func()
}

func (c *confirmer) run(ctx context.Context, in <-chan *receipt) error {
	c.safe = plugin.Positions{}
	err := c.follow(ctx, in)
	if c.producer.transactional {
		return err
	}
	// What was acknowledged is safe whatever happened since.
	ctx, release := c.task.leased(context.WithoutCancel(ctx))
	defer release(nil)
	return cmp.Or(err, c.store(ctx))
}

func (c *confirmer) follow(ctx context.Context, in <-chan *receipt) error {
	flush := time.NewTicker(max(c.task.Worker.FlushInterval, time.Millisecond))
	defer flush.Stop()
	if c.producer.transactional {
		flush.Stop()
	}
	watch := time.NewTicker(watchEvery)
	defer watch.Stop()

	var oldest *receipt
	for {
		next, settled := in, chan struct{}(nil)
		if oldest != nil {
			next, settled = nil, oldest.settled
		}
		var err error
		select {
		case oldest = <-next:
			if oldest == nil {
				return nil
			}
		case <-settled:
			if oldest.rejected.Load() {
				<-ctx.Done() // the rejection is its cause
				return context.Cause(ctx)
			}
			err, oldest = c.accept(ctx, oldest), nil
		case <-flush.C:
			err = c.store(ctx)
		case <-watch.C:
			if oldest == nil {
				continue
			}
			if stalled := c.producer.stalled(time.Since(oldest.sent)); stalled != nil {
				c.task.Monitor.Outage(stalled)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (c *confirmer) accept(ctx context.Context, r *receipt) error {
	monitor := c.task.Monitor
	monitor.Records.Add(r.records)
	monitor.Bytes.Add(r.bytes)
	if !r.partial && !r.sync { // a Sync shows nothing of the source's health
		monitor.Progress(r.asOf)
	}
	for _, p := range r.positions {
		c.safe[plugin.PartitionID(p.Partition)] = p
	}
	if r.onStored != nil {
		c.onStored = append(c.onStored, r.onStored)
	}
	if r.urgent {
		return c.store(ctx)
	}
	return nil
}

func (c *confirmer) store(ctx context.Context) error {
	if err := c.task.mayWrite(); err != nil {
		return err
	}
	name, positions := c.task.Connector.Name, slices.Collect(maps.Values(c.safe))
	var err error
	if c.producer.transactional {
		err = c.producer.commitWith(ctx, positions)
	} else if len(positions) > 0 {
		err = c.task.Offsets.Save(ctx, name, positions)
	}
	if err != nil {
		return err
	}
	clear(c.safe)
	for _, tell := range c.onStored {
		tell()
	}
	c.onStored = nil
	if c.producer.transactional && c.task.mayWrite() == nil {
		if err := c.task.ExactOffsets.Mirror(ctx, name, positions); err != nil && ctx.Err() == nil {
			c.task.Log.Warn("the positions are committed, but their copy in the cluster's offset topic is out of date: " + err.Error())
		}
	}
	return nil
}
