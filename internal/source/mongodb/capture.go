package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// Capture is the work of one task: a copy if the position asks for one, and then the stream.
type Capture struct {
	Stream Stream
	// Copy must be set if From is Copying.
	Copy *Copy
	// CopyOnly ends the task after the copy.
	CopyOnly bool
	From     Position
	// StreamDelay is the pause between the copy and the stream.
	StreamDelay time.Duration
	// BatchSize is the most documents or events that make one batch; 0 is [plugin.BatchRecords].
	BatchSize int
}

// Consumer is a connector's part in a capture. It may keep the BSON that it is given.
type Consumer interface {
	// Documents returns the Records and Bytes for copied documents. It is called concurrently.
	Documents(ns Namespace, docs []bson.Raw) (*plugin.Batch, error)
	// Events returns the Records and Bytes for whole change events. An idle stream calls it with none.
	Events(events []bson.Raw) (*plugin.Batch, error)
	// Seal gives a batch its Positions just before it is emitted, and may add records.
	// Seal and Events are never called at once, and each Events is followed by its Seal.
	// With endsCopy, the batch holds the last copied document, if there was any.
	Seal(batch *plugin.Batch, at Position, endsCopy bool)
}

// run is a capture at work.
type run struct {
	Capture
	client   *Client
	host     plugin.SourceHost
	consumer Consumer
	// at is the position after all that has been read, and emitted that of the last batch.
	at, emitted Position
}

// Run captures until ctx ends. Its errors are classed for [plugin.Source.Run].
func (c *Client) Run(ctx context.Context, capture Capture, host plugin.SourceHost, consumer Consumer) error {
	r := &run{Capture: capture, client: c, host: host, consumer: consumer, at: capture.From}
	if err := r.start(ctx); err != nil {
		return err
	}
	if r.at.Copying {
		if err := r.copyExisting(ctx); err != nil {
			return err
		}
		if err := routine.Pause(ctx, r.StreamDelay); err != nil {
			return err
		}
	}
	if r.CopyOnly {
		return nil
	}
	host.Logger().Info("Watching " + r.Stream.Scope.label())
	return r.follow(ctx, bson.Timestamp{})
}

// start makes sure that a stream can take over from where the work begins.
func (r *run) start(ctx context.Context) (err error) {
	switch {
	case r.at.Token == nil && (r.at.Copying || r.at.Time.IsZero()):
		if r.at.Token, err = r.client.Probe(ctx, r.Stream); err != nil {
			return err
		}
		r.at.Progress = "" // It is worthless without the changes made since.
		if err := r.emit(ctx, &plugin.Batch{Exact: true}, r.at, false); err != nil {
			return err
		}
		return r.host.Sync(ctx)
	case r.at.Copying && !r.CopyOnly:
		// Learn of lost history now, not after the copy. The first reply only opens the cursor.
		f := follower{client: r.client, stream: r.Stream, at: r.at}
		f.stream.MaxAwait, f.stream.FetchSize = 100*time.Millisecond, 1
		defer f.close(ctx)
		if _, err = f.next(ctx); err == nil {
			_, err = f.next(ctx)
		}
	}
	return err
}

func (r *run) emit(ctx context.Context, batch *plugin.Batch, at Position, endsCopy bool) error {
	r.consumer.Seal(batch, at, endsCopy)
	if len(batch.Records) == 0 && at.equal(r.emitted) {
		batch.Positions = nil
	}
	r.emitted = at
	return r.host.Emit(ctx, batch)
}

// follow delivers changes for ever, or up to a time. The next page is fetched while one is delivered.
func (r *run) follow(ctx context.Context, until bson.Timestamp) error {
	fetching, stop := context.WithCancel(ctx)
	pages := make(chan page)
	f := follower{client: r.client, stream: r.Stream, at: r.at}
	var fetchErr error
	go func() {
		defer close(pages)
		defer routine.FailOnPanic(&fetchErr)
		defer f.close(fetching)
		for fetchErr == nil {
			var p page
			if p, fetchErr = f.next(fetching); fetchErr == nil && p.token != nil {
				fetchErr = routine.Send(fetching, pages, p)
			}
		}
	}()
	defer func() {
		stop()
		for range pages { //nolint:revive // This waits for the fetcher.
		}
	}()
	for p := range pages {
		if err := r.deliver(ctx, p); err != nil {
			return err
		}
		if !until.IsZero() && !r.at.ClusterTime().Before(until) {
			return nil
		}
	}
	return fetchErr
}

func (r *run) deliver(ctx context.Context, p page) error {
	for events := p.events; ; {
		n := r.batchLength(events)
		for i, event := range events[:n] {
			if renamed, ok := r.renamedIn(event); ok {
				// The event goes alone and after the copy, so that a crash in between repeats both.
				if n = max(i, 1); i == 0 {
					if err := r.copyRenamed(ctx, renamed); err != nil {
						return err
					}
				}
				break
			}
		}
		batch, err := r.consumer.Events(events[:n])
		if err != nil {
			return err
		}
		token := p.token
		if n < len(events) {
			token = tokenOfEvent(events[n-1])
		}
		idle := n == 0 && bytes.Equal(token, r.at.Token) && r.emitted.Token != nil
		r.at.Token, batch.Exact = token, true
		switch {
		case r.at.Copying:
		case idle:
			batch.AsOf = time.Now()
		default:
			batch.AsOf = wallClock(r.at.ClusterTime())
		}
		if err := r.emit(ctx, batch, r.at, false); err != nil || n == len(events) {
			return err
		}
		events = events[n:]
	}
}

// renamedIn returns the new name of a collection that an event brings into the copy's scope.
func (r *run) renamedIn(event bson.Raw) (Namespace, bool) {
	if r.Copy == nil || !r.Copy.AfterRename || !isOperation(event, "rename") {
		return Namespace{}, false
	}
	to := NamespaceOf(field(event, "to"))
	return to, r.Copy.Scope.Contains(to)
}

// batchLength returns how many of docs make the next batch.
func (r *run) batchLength(docs []bson.Raw) int {
	n, size := 0, 0
	for limit := min(len(docs), cmp.Or(r.BatchSize, plugin.BatchRecords)); n < limit && size < plugin.BatchBytes; n++ {
		size += len(docs[n])
	}
	return n
}
