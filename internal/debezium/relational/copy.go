package relational

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// copier is one copy. Tables are read one after the other, each in parallel ranges of its key.
type copier struct {
	*Capture
	snapshot Snapshot
	// idle are the open readers that have no range in hand.
	idle []Reader
	pace pace
	// held is the newest batch with records. It waits for the next, since its last record may end the table or the
	// copy. The capture's progress includes it, and heldExact says whether resuming from there repeats nothing.
	held      *plugin.Batch
	heldExact bool
	// joined is how many tables have been added to the held batch.
	joined   int
	begun    bool
	reported time.Time
}

// Copy reads the pending tables, and returns once the offset that says so is stored.
// It first stores the stream's position, with any records that wait for a flush.
func (c *Capture) Copy(ctx context.Context, snapshot Snapshot) error {
	pending, err := c.PendingTables()
	if err != nil {
		return err
	}
	snapshot.At.Exact, snapshot.At.AsOf = true, time.Time{}
	if err := c.emit(ctx, c.out.take(), snapshot.At); err != nil {
		return err
	}
	if err := c.host.Sync(ctx); err != nil {
		return err
	}
	c.window = nil // Its rows are older than those to come.
	first, err := snapshot.Open(ctx)
	if err != nil {
		return err
	}
	cp := &copier{Capture: c, snapshot: snapshot, idle: []Reader{first}, pace: pace{perSecond: c.settings.copying.rowsPerSecond}}
	defer cp.show("")
	defer plugin.ReportCopy(c.host, plugin.Copy{})
	if err := cp.sort(ctx, pending); err != nil {
		return err
	}
	for i, id := range pending {
		if err := cp.copyTable(ctx, id, fmt.Sprintf("%s (table %d of %d)", id, i+1, len(pending))); err != nil {
			return err
		}
	}
	c.copying, c.resumable, c.progress = false, false, progress{}
	cp.held = cmp.Or(cp.held, &plugin.Batch{})
	markRecord(cp.held, len(cp.held.Records)-1, debezium.SnapshotLast)
	cp.heldExact = true
	if err := cp.release(ctx); err != nil {
		return err
	}
	c.log.Info("The snapshot is complete")
	return c.host.Sync(ctx)
}

func (cp *copier) sort(ctx context.Context, tables []TableID) (err error) {
	sign := map[string]int64{"ascending": 1, "descending": -1}[cp.settings.copying.order]
	if sign == 0 {
		return nil
	}
	sizes := map[TableID]int64{}
	for _, id := range tables {
		if sizes[id], err = cp.idle[0].Estimate(ctx, id); err != nil {
			return err
		}
	}
	slices.SortStableFunc(tables, func(a, b TableID) int { return cmp.Compare(sign*sizes[a], sign*sizes[b]) })
	return nil
}

// markRecord sets the snapshot field of a record, if there is one at i. Records share their source blocks.
func markRecord(batch *plugin.Batch, i int, mark string) {
	if i >= 0 && i < len(batch.Records) {
		envelope := batch.Records[i].Value.Items()
		block := slices.Clone(envelope[atSource].Items())
		block[debezium.SourceSnapshot] = data.String(mark)
		envelope[atSource] = data.Struct(block)
	}
}

func (cp *copier) release(ctx context.Context) error {
	batch, at := cp.held, cp.snapshot.At
	if cp.held, at.Exact = nil, cp.heldExact; batch == nil {
		return nil
	}
	if err := routine.Pause(ctx, cp.pace.after(len(batch.Records))); err != nil {
		return err
	}
	return cp.emit(ctx, batch, at)
}

// planOf changes whenever the keys of a query's ranges would mean something else.
func planOf(q Query) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q", q.Table.ID, q.Select)
	for _, i := range q.By {
		fmt.Fprintf(h, " %q %q", q.Table.Columns[i].Name, q.Table.Columns[i].TypeName)
	}
	return hex.EncodeToString(h.Sum(nil)[:8])
}

func (cp *copier) copyTable(ctx context.Context, id TableID, label string) error {
	t, err := cp.idle[0].Describe(ctx, id)
	if err != nil {
		return err
	}
	if t == nil {
		cp.log.Warn("A table was dropped before the snapshot reached it", "table", id.String())
		return nil
	}
	tc := &tableCopy{copier: cp, label: label, query: Query{Table: t, Select: cmp.Or(cp.Selects[t.name], cp.settings.copying.selects[id])}}
	if tc.query.Select == "" {
		tc.query.By = t.ordering(t.PrimaryKey)
	}
	if tc.estimate, err = cp.idle[0].Estimate(ctx, id); err != nil {
		return err
	}
	if plan := planOf(tc.query); cp.Digest != plan || len(cp.Ranges) == 0 {
		cp.Digest, cp.Ranges = plan, []*keyRange{{}}
	}
	if err := tc.run(ctx); err != nil {
		if cp.Selects[t.name] != "" && ctx.Err() == nil && plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassFatal {
			return cp.giveUp(ctx, id, err)
		}
		return err
	}
	if tc.rows > 0 && (tc.rows > 1 || !tc.opensCopy) {
		markRecord(cp.held, len(cp.held.Records)-1, debezium.SnapshotLastInDataCollection)
	}
	cp.setDone(id, true)
	cp.Digest, cp.heldExact = "", true
	return nil
}

// giveUp drops a table for which a signal gave a wrong statement, which would stop the task at each start. The readers may be spoilt, so the run ends.
func (cp *copier) giveUp(ctx context.Context, id TableID, cause error) error {
	cp.log.Error("Gave up a blocking snapshot: "+cause.Error(), "table", id.String())
	cp.setDone(id, true)
	cp.held, cp.Digest, cp.Ranges = cmp.Or(cp.held, &plugin.Batch{}), "", nil
	if err := cp.release(ctx); err != nil {
		return err
	}
	return plugin.Outage(cause)
}

// tableCopy is the copy of one table.
type tableCopy struct {
	*copier
	query          Query
	label          string
	rows, estimate int64
	// opensCopy says that the copy's first record is of this table.
	opensCopy bool
}

// piece is what a reader has made of its range since its last piece.
type piece struct {
	of    *keyRange
	batch *plugin.Batch
	// last is the key of the batch's last row. If the range is finished, there is the reader instead.
	last   Key
	reader Reader
}

// run reads the ranges that are left. The last of them, if it has no end, is cut into chunks as readers come free.
func (tc *tableCopy) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	readers, ctx := errgroup.WithContext(ctx)
	defer func() {
		cancel()
		_ = readers.Wait() // Their error was returned below, or came of this cancellation.
	}()
	pieces, active := make(chan piece, 1), 0
	for len(tc.Ranges) > 0 {
		// The active ranges are the first ones.
		for ; active < min(len(tc.Ranges), tc.settings.Readers()); active++ {
			reader, err := tc.prepare(ctx, active)
			if err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			r, q := tc.Ranges[active], tc.query
			q.After, q.Through = r.After, r.Through
			readers.Go(func() error { return tc.read(ctx, reader, q, r, pieces) })
		}
		tc.report()
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case p := <-pieces:
			if err := tc.accept(ctx, p); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			if p.reader != nil {
				active--
			}
		}
	}
	return nil
}

// prepare returns a reader for range i, and first splits a chunk off a range without an end.
func (tc *tableCopy) prepare(ctx context.Context, i int) (reader Reader, err error) {
	if n := len(tc.idle) - 1; n >= 0 {
		reader, tc.idle = tc.idle[n], tc.idle[:n]
	} else if reader, err = tc.snapshot.Open(ctx); err != nil {
		return nil, err
	}
	if r, q := tc.Ranges[i], tc.query; r.Through == nil && len(q.By) > 0 {
		q.After, q.Limit = r.After, tc.settings.copying.chunkRows
		if r.Through, err = reader.Bound(ctx, q); r.Through != nil {
			tc.Ranges = append(tc.Ranges, &keyRange{After: r.Through})
		}
	}
	return reader, err
}

func (tc *tableCopy) accept(ctx context.Context, p piece) error {
	if n := len(p.batch.Records); n > 0 {
		switch {
		case !tc.begun:
			markRecord(p.batch, 0, debezium.SnapshotFirst)
			tc.begun, tc.opensCopy = true, true
		case tc.rows == 0:
			markRecord(p.batch, 0, debezium.SnapshotFirstInDataCollection)
		}
		if tc.rows > 0 || !tc.join(p.batch) {
			if err := tc.release(ctx); err != nil {
				return err
			}
			tc.held, tc.joined = p.batch, 0
		}
		tc.heldExact, tc.rows = len(tc.query.By) > 0, tc.rows+int64(n)
	} else if len(p.batch.Skipped) > 0 {
		tc.held = cmp.Or(tc.held, &plugin.Batch{})
		tc.held.Skipped = append(tc.held.Skipped, p.batch.Skipped...)
	}
	if p.of.After = p.last; p.reader != nil {
		tc.idle = append(tc.idle, p.reader)
		tc.Ranges = slices.DeleteFunc(tc.Ranges, func(r *keyRange) bool { return r == p.of })
	}
	return nil
}

// join adds a table's first batch to the held one, if there is room. Each batch has an offset that names every finished table, so small tables share one.
func (cp *copier) join(batch *plugin.Batch) bool {
	const mostTables = 32 // Each keeps a slab alive.
	held := cp.held
	if held == nil || cp.joined+1 == mostTables || len(batch.Bad)+len(batch.Skipped) > 0 ||
		len(held.Records)+len(batch.Records) > cp.settings.BatchSize || held.Bytes+batch.Bytes > plugin.BatchBytes {
		return false
	}
	held.Records, held.Bytes = append(held.Records, batch.Records...), held.Bytes+batch.Bytes
	cp.joined++
	return true
}

func (tc *tableCopy) read(ctx context.Context, reader Reader, q Query, of *keyRange, out chan<- piece) (err error) {
	defer routine.FailOnPanic(&err)
	b, t := builder{capture: tc.Capture}, q.Table
	source := reader.Source(t)
	source[debezium.SourceSnapshot] = data.String(debezium.SnapshotTrue)
	err = scan(ctx, reader, q, &b.slab, func(row Row, cursor Cursor) error {
		if b.read(t, row, source); !b.full() && len(b.batch.Skipped) < plugin.BatchRecords {
			return nil
		}
		p := piece{of: of, batch: b.take()}
		if len(q.By) > 0 {
			p.last = cursor.Key()
		}
		return routine.Send(ctx, out, p)
	})
	if err != nil {
		return err
	}
	return routine.Send(ctx, out, piece{of: of, batch: b.take(), reader: reader})
}

func scan(ctx context.Context, reader Reader, q Query, slab *data.Slab, each func(Row, Cursor) error) error {
	cursor, err := reader.Scan(ctx, q)
	if err != nil {
		return err
	}
	defer cursor.Close()
	for {
		row, err := cursor.Next(slab)
		if err != nil || row.Values == nil {
			return err
		}
		if err := each(row, cursor); err != nil {
			return err
		}
	}
}

// read adds the record of a copied row.
func (b *builder) read(t *Table, row Row, source []data.Value) {
	if b.blame(t, row.Fault) {
		r, _ := b.record(t, debezium.OpRead, t.key(row.Values, &b.slab), data.Value{}, t.value(row.Values, &b.slab), source)
		b.add(r, row.Bytes)
	}
}

func (tc *tableCopy) report() {
	if tc.rows > 0 && time.Since(tc.reported) < time.Second {
		return
	}
	text := fmt.Sprintf("Copying %s: %d rows", tc.label, tc.rows)
	if tc.estimate > tc.rows {
		text += fmt.Sprintf(" of about %d", tc.estimate)
	}
	tc.reported = time.Now()
	tc.show(text)
	plugin.ReportCopy(tc.host, plugin.Copy{Name: tc.label, Done: tc.rows, Total: tc.estimate, Unit: "rows"})
}

// show puts progress in the task's status, and now and then in the log.
func (c *Capture) show(text string) {
	c.host.Waiting(text)
	if text != "" && time.Since(c.logged) >= 10*time.Second {
		c.logged = time.Now()
		c.log.Info(text)
	}
}

// pace keeps to a number of rows in a second.
type pace struct {
	perSecond int
	due       time.Time
}

// after counts rows, and returns how long to wait so that they stay within the limit.
func (p *pace) after(rows int) time.Duration {
	if p.perSecond == 0 {
		return 0
	}
	// Time spent on reading counts, but a long stall earns no burst.
	if earliest := time.Now().Add(-100 * time.Millisecond); p.due.Before(earliest) {
		p.due = earliest
	}
	p.due = p.due.Add(time.Duration(rows) * time.Second / time.Duration(p.perSecond))
	return time.Until(p.due)
}
