package mongodb

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// Copy describes the copy of existing documents. Collections are copied one after the other, each in parallel chunks.
type Copy struct {
	Tuning
	Scope   Namespace
	Selects func(Namespace) (bool, error)
	// Pipeline, if set, gives the stages for a collection. One that has a stage like $limit or $group is not cut into chunks.
	Pipeline func(Namespace) []bson.D
	// Selection is any text that changes when Scope, Selects or Pipeline do. A copy whose selection changed starts over.
	Selection string
	// Readers is the number of chunks to read at once; 0 chooses by the number of cores.
	Readers int
	// FetchSize is the number of documents in a reply; 0 adapts it to their size.
	FetchSize    int
	AllowDiskUse bool
	// AfterRename also copies a collection that the stream sees renamed to a selected name.
	AfterRename bool
}

// Tuning holds Millrace's own options for a copy.
type Tuning struct {
	chunkSize    int64
	catchUpEvery time.Duration
}

// DeclareTuning reads them.
func DeclareTuning(o *plugin.Options) Tuning {
	return Tuning{
		chunkSize: o.Long("millrace.snapshot.chunk.size", 25_000,
			fmt.Sprintf("About how many documents make a chunk, the unit in which a snapshot runs in parallel and resumes. A collection has at most %d.", maxChunks), plugin.AtLeast(1)),
		catchUpEvery: o.Millis("millrace.snapshot.catch.up.ms", 15*time.Minute,
			"How long a snapshot runs before it pauses to deliver the changes made meanwhile, so that they do not fall off the oplog. Keep it well under the oplog's window."),
	}
}

// copier is one pass over collections.
type copier struct {
	*run
	// resumable passes store their progress; the others leave the position as it is.
	resumable bool
	state     progress
	// held is the newest batch with records. It waits for the next, since it may be the last.
	held   *plugin.Batch
	heldAt Position
	// caughtUp is when the stream was last read, and reported when progress was last logged.
	caughtUp, reported time.Time
}

// copyExisting finishes the copy that the position asks for.
func (r *run) copyExisting(ctx context.Context) error {
	digest := sha256.Sum256([]byte(r.Copy.Selection))
	c := &copier{run: r, resumable: true, state: decodeProgress(r.at.Progress), caughtUp: time.Now()}
	if at := wallClock(r.at.ClusterTime()); at.Before(c.caughtUp) {
		c.caughtUp = at // Otherwise a copy that is often interrupted would never catch up.
	}
	if !bytes.Equal(c.state.Selection, digest[:8]) {
		c.state, r.at.Progress = progress{Selection: digest[:8]}, ""
	}
	if err := c.copyScope(ctx, r.Copy.Scope); err != nil {
		return err
	}
	r.at.Copying, r.at.Progress = false, ""
	last := cmp.Or(c.held, &plugin.Batch{})
	last.Exact = true
	r.host.Logger().Info("The snapshot is complete")
	return r.emit(ctx, last, r.at, true)
}

// copyRenamed copies a collection whose documents arrived without events.
func (r *run) copyRenamed(ctx context.Context, ns Namespace) error {
	c := &copier{run: r}
	if err := c.copyScope(ctx, ns); err != nil {
		return err
	}
	return c.release(ctx)
}

func (c *copier) copyScope(ctx context.Context, scope Namespace) error {
	defer plugin.ReportCopy(c.host, plugin.Copy{})
	collections, err := c.client.Collections(ctx, scope, c.Copy.Selects)
	if err != nil {
		return err
	}
	for i, collection := range collections {
		order := copyOrder(collection.Namespace, c.state.Current)
		if order < 0 {
			continue
		}
		if order > 0 {
			if err := c.plan(ctx, collection); err != nil {
				return err
			}
		}
		for slices.Contains(c.state.Done, 0) {
			if err := c.catchUpIfDue(ctx); err != nil {
				return err
			}
			if err := c.copyChunks(ctx, fmt.Sprintf("%s (collection %d of %d)", collection.Namespace, i+1, len(collections))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) stages(ns Namespace) []bson.D {
	if c.Copy.Pipeline == nil {
		return nil
	}
	return c.Copy.Pipeline(ns)
}

// spansDocuments reports whether a stage may give other results when it sees the documents in parts.
func spansDocuments(stage bson.D) bool {
	return len(stage) != 1 || !slices.Contains([]string{
		"$match", "$project", "$addFields", "$set", "$unset", "$replaceRoot", "$replaceWith", "$redact", "$lookup", "$unwind",
	}, stage[0].Key)
}

// plan makes a collection the current one.
func (c *copier) plan(ctx context.Context, collection Collection) error {
	ns := collection.Namespace
	var cuts bounds
	if !collection.IsView && !slices.ContainsFunc(c.stages(ns), spansDocuments) {
		count, err := c.client.mongo.Database(ns.Database).Collection(ns.Collection).EstimatedDocumentCount(ctx)
		if err != nil {
			return c.client.conn.explain(err, "reading", ns)
		}
		if cuts, err = c.client.sampleBounds(ctx, ns, int(min(count/c.Copy.chunkSize, maxChunks))); err != nil {
			return err
		}
	}
	c.state.Current, c.state.Bounds, c.state.Done = ns, cuts, make([]byte, len(cuts)+1)
	c.reported = time.Time{}
	return nil
}

func (c *copier) catchUpDue() bool {
	return c.resumable && !c.CopyOnly && time.Since(c.caughtUp) >= c.Copy.catchUpEvery
}

// catchUpIfDue delivers the changes up to now. No chunk is open meanwhile, and the
// next are read after those changes, so no older document follows a newer one for good.
func (c *copier) catchUpIfDue(ctx context.Context) error {
	if !c.catchUpDue() {
		return nil
	}
	now, err := c.client.clusterTime(ctx)
	if err == nil {
		err = c.release(ctx)
	}
	if err == nil {
		err = c.follow(ctx, now)
	}
	c.caughtUp = time.Now()
	return err
}

// piece is a batch of a chunk, or with no batch its end.
type piece struct {
	chunk int
	batch *plugin.Batch
}

// copyChunks copies open chunks of the current collection: at least one, and more until it is time to catch up.
func (c *copier) copyChunks(ctx context.Context, label string) error {
	now, err := c.client.clusterTime(ctx)
	if err != nil {
		return err
	}
	// The token of a stream that has just opened lies a tick in the future, which a read may not ask for.
	notBefore := slices.MinFunc([]bson.Timestamp{c.at.ClusterTime(), now}, bson.Timestamp.Compare)
	if !c.resumable {
		notBefore = now
	}
	ctx, cancel := context.WithCancel(ctx)
	readers, ctx := errgroup.WithContext(ctx)
	defer func() {
		cancel()
		_ = readers.Wait() // Their error was returned below, or came of this cancellation.
	}()

	pieces, limit := make(chan piece, 1), cmp.Or(c.Copy.Readers, min(max(runtime.GOMAXPROCS(0), 2), 8))
	begun := map[int]bool{}
	for next, active, first := 0, 0, true; ; {
		// The position is exact only while no chunk is half read, so a commit that waits for that holds back the next.
		holdBack := len(begun) > 0 && plugin.CommitDue(c.host)
		for ; next < len(c.state.Done) && active < limit && !holdBack && (first || !c.catchUpDue()); next++ {
			if chunk := next; c.state.Done[chunk] == 0 {
				active, first = active+1, false
				readers.Go(func() error { return c.readChunk(ctx, chunk, notBefore, pieces) })
			}
		}
		if active == 0 {
			return nil
		}
		c.report(label)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case p := <-pieces:
			if p.batch == nil {
				active--
				delete(begun, p.chunk)
				c.finish(p.chunk, len(begun) == 0)
				continue
			}
			begun[p.chunk] = true
			if err := c.release(ctx); err != nil {
				return err
			}
			c.held, c.heldAt = p.batch, c.at
		}
	}
}

// finish notes that all of a chunk has been emitted, or is in the held batch.
func (c *copier) finish(chunk int, exact bool) {
	c.state.Done[chunk] = 1
	if c.resumable {
		c.at.Progress = c.state.encode()
		if c.heldAt = c.at; c.held != nil {
			c.held.Exact = exact
		}
	}
}

func (c *copier) release(ctx context.Context) error {
	batch := c.held
	if c.held = nil; batch == nil {
		return nil
	}
	return c.emit(ctx, batch, c.heldAt, false)
}

func (c *copier) report(label string) {
	done := bytes.Count(c.state.Done, []byte{1})
	plugin.ReportCopy(c.host, plugin.Copy{Name: label, Done: int64(done), Total: int64(len(c.state.Done)), Unit: "chunks"})
	if time.Since(c.reported) >= 10*time.Second {
		c.reported = time.Now()
		c.host.Logger().Info(fmt.Sprintf("Copying %s: %d of %d chunks are done", label, done, len(c.state.Done)))
	}
}

// readChunk reads documents as of notBefore or later, even from a member that lags.
func (c *copier) readChunk(ctx context.Context, chunk int, notBefore bson.Timestamp, out chan<- piece) (err error) {
	defer routine.FailOnPanic(&err)
	session, err := c.client.mongo.StartSession()
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	if err := session.AdvanceOperationTime(&notBefore); err != nil {
		return err
	}
	ns, settings := c.state.Current, options.Aggregate().SetBatchSize(int32(cmp.Or(c.Copy.FetchSize, firstPageSize)))
	if c.Copy.AllowDiskUse {
		settings.SetAllowDiskUse(true)
	}
	// A query with $text must come first, and the server joins two in a row.
	stages, queries := c.stages(ns), 0
	if len(stages) > 0 && stages[0][0].Key == "$match" {
		queries = 1
	}
	pipeline := slices.Concat(stages[:queries], c.state.Bounds.stages(chunk), stages[queries:])
	err = c.client.scan(mongo.NewSessionContext(ctx, session), ns, pipeline, settings, c.Copy.FetchSize, func(docs []bson.Raw) error {
		for len(docs) > 0 {
			n := c.batchLength(docs)
			batch, err := c.consumer.Documents(ns, docs[:n])
			if err == nil && len(batch.Records)+len(batch.Skipped) > 0 {
				err = routine.Send(ctx, out, piece{chunk, batch})
			}
			if err != nil {
				return err
			}
			docs = docs[n:]
		}
		return nil
	})
	if err != nil {
		return err
	}
	return routine.Send(ctx, out, piece{chunk: chunk})
}
