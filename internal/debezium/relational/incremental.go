package relational

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of an offset that hold an incremental snapshot. Java keeps its place in a table as serialized
// objects, which are neither read nor written here: after a hand-over, either way, the current table starts again.
const (
	incrementalPrefix = "incremental_snapshot_"
	queueKey          = incrementalPrefix + "collections"
	placeKey          = "millrace_incremental"
)

func isIncrementalKey(key string) bool {
	return key == placeKey || strings.HasPrefix(key, incrementalPrefix)
}

// request is a table that waits for an incremental snapshot, as Java stores it.
type request struct {
	ID           string `json:"incremental_snapshot_collections_id"`
	Condition    string `json:"incremental_snapshot_collections_additional_condition"`
	SurrogateKey string `json:"incremental_snapshot_collections_surrogate_key"`
	SignalID     string `json:"incremental_snapshot_collections_correlation_id"`
}

func (r request) table() TableID {
	id, _ := ParseTableID(r.ID)
	return id
}

// quoted returns a name that ParseTableID reads back.
func quoted(id TableID) string {
	if !strings.ContainsAny(id.Namespace+id.Name, ".\"` ") {
		return id.String()
	}
	return `"` + strings.ReplaceAll(id.Namespace, `"`, `""`) + `"."` + strings.ReplaceAll(id.Name, `"`, `""`) + `"`
}

// incremental is the state of snapshots that run beside the stream.
//
// A chunk is read while the stream waits, so it shows every change emitted so far, and perhaps
// later ones. It is held until the stream has passed the end that the log had after the read.
// A row that changes meanwhile leaves the chunk. So no row follows a newer version of itself.
type incremental struct {
	queue     []request
	queueText string
	place
	window *window
	pace   pace
	rows   int64
}

// place is how far the first table of the queue has been emitted.
type place struct {
	// Of is a digest of the table and its key, as in a copy's progress.
	Of string `json:"of,omitempty"`
	// Left ends with the greatest key that the table had at the start.
	Left   keyRange `json:"left"`
	Paused bool     `json:"paused,omitempty"`
}

// window is a chunk that waits for the stream.
type window struct {
	table  *Table
	source []data.Value
	// identity are the columns that tell rows apart, and index has the place of each row by them.
	identity []int
	index    map[string]int
	rows     []Row
	// last is the key of the last row, or nil if the chunk ends the table.
	last   Key
	passed func() bool
}

// maxWindowBytes cuts a chunk of large rows short.
const maxWindowBytes = 16 << 20

func (in *incremental) loadIncremental(offset data.Value) error {
	if queue, _ := offset.Get(queueKey); queue.Text() != "" && json.Unmarshal(queue.Bytes(), &in.queue) != nil {
		// Before 1.9 it was a list of names.
		if strings.HasPrefix(queue.Text(), "[") {
			return errors.New(queueKey + " is not a list of tables")
		}
		for name := range strings.SplitSeq(queue.Text(), ",") {
			in.queue = append(in.queue, request{ID: name})
		}
	}
	if text, found := ownMember(offset, placeKey); found && json.Unmarshal([]byte(text), &in.place) != nil {
		in.place = place{}
	}
	return nil
}

func (in *incremental) appendIncremental(members []data.Value) []data.Value {
	if len(in.queue) == 0 {
		return members
	}
	if in.queueText == "" {
		text, _ := json.Marshal(in.queue) // These hold only strings.
		in.queueText = string(text)
	}
	at, _ := json.Marshal(in.place)
	return append(members, data.String(queueKey), data.String(in.queueText), data.String(placeKey), data.String(formatPrefix+string(at)))
}

func (c *Capture) dequeue(i int) {
	if c.queue, c.queueText = slices.Delete(c.queue, i, i+1), ""; i == 0 {
		c.place, c.window, c.rows = place{Paused: c.Paused && len(c.queue) > 0}, nil, 0
	}
	c.showIncremental()
}

func (c *Capture) showIncremental() {
	switch {
	case len(c.queue) == 0:
		c.show("")
	case c.Paused:
		c.show("The incremental snapshot of " + c.queue[0].ID + " is paused")
	default:
		c.show(fmt.Sprintf("Incremental snapshot of %s: %d rows; %d more tables wait", c.queue[0].ID, c.rows, len(c.queue)-1))
	}
}

// Snapshotting reports whether an incremental snapshot is at work. Then even an idle stream calls Step every few milliseconds.
func (c *Capture) Snapshotting() bool { return len(c.queue) > 0 && !c.Paused }

// Step obeys the signal topic and moves an incremental snapshot on, which may add records.
// The stream calls it between transactions, and when idle. It costs next to nothing if there is no work.
func (c *Capture) Step(ctx context.Context, live Live) error {
	if err := c.readInbox(); err != nil || !c.Snapshotting() {
		return err
	}
	if c.window == nil && time.Now().After(c.pace.due) {
		err := c.readChunk(ctx, live)
		if err != nil && ctx.Err() == nil && plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassFatal {
			// The request is at fault, and would stop the stream at each start.
			c.log.Error("Gave up an incremental snapshot: "+err.Error(), "table", c.queue[0].ID)
			c.dequeue(0)
		} else if err != nil {
			return err
		}
	}
	if c.window != nil && c.window.passed() {
		c.closeWindow()
	}
	return nil
}

func (c *Capture) chunkQuery(ctx context.Context, live Live) (Query, error) {
	r := c.queue[0]
	if captured, err := c.settings.Captures(r.table()); !captured || err != nil {
		return Query{}, errors.New("the table is not captured")
	}
	t, err := live.Describe(ctx, r.table())
	if err != nil {
		return Query{}, err
	}
	if t == nil {
		return Query{}, errors.New("the table does not exist")
	}
	q := Query{Table: t, By: t.ordering(t.PrimaryKey), Where: r.Condition}
	if r.SurrogateKey != "" {
		// The primary key follows, so that rows which share a value cannot fall between two chunks.
		i := t.ColumnIndex(r.SurrogateKey)
		if i < 0 || !t.Wanted[i] || t.Columns[i].Spec.Optional {
			return q, errors.New("the surrogate-key must be a captured column that is NOT NULL")
		}
		q.By = append([]int{i}, q.By...)
	}
	if len(q.By) == 0 {
		if q.By = t.ordering(t.KeyColumns); len(q.By) == 0 {
			return q, errors.New("the table has no primary key: name a unique column as surrogate-key, or ask for a blocking snapshot")
		}
	}
	return q, nil
}

func (c *Capture) readChunk(ctx context.Context, live Live) error {
	if err := live.Settle(ctx); err != nil {
		return err
	}
	q, err := c.chunkQuery(ctx, live)
	if err != nil {
		return err
	}
	w := &window{table: q.Table, source: live.Source(q.Table), identity: q.Table.ordering(q.Table.PrimaryKey), index: map[string]int{}}
	if w.source[debezium.SourceSnapshot] = data.String(debezium.SnapshotIncremental); len(w.identity) == 0 {
		w.identity = q.By
	}
	if plan := planOf(q); c.Of != plan {
		greatest, err := live.Bound(ctx, q)
		if err != nil {
			return err
		}
		if greatest == nil {
			c.finishTable()
			return nil
		}
		c.Of, c.Left = plan, keyRange{Through: greatest}
	}
	q.After, q.Through, q.Limit = c.Left.After, c.Left.Through, c.settings.signals.chunkRows
	var slab data.Slab
	size := 0
	err = scan(ctx, live, q, &slab, func(row Row, cursor Cursor) error {
		if w.last == nil {
			w.index[w.identify(row.Values)] = len(w.rows)
			if w.rows, size = append(w.rows, row), size+row.Bytes; len(w.rows) == q.Limit || size > maxWindowBytes {
				w.last = cursor.Key()
			}
		}
		return nil
	})
	if err == nil {
		w.passed, err = live.Mark(ctx)
	}
	if err == nil {
		c.window, c.pace.perSecond = w, c.settings.copying.rowsPerSecond
		c.pace.after(len(w.rows))
	}
	return err
}

func (w *window) identify(row []data.Value) string {
	var id []byte
	for _, i := range w.identity {
		id = row[i].AppendIdentity(id)
	}
	return string(id)
}

// supersede takes the rows of an emitted change out of the window.
func (c *Capture) supersede(t *Table, op string, change *Change) {
	w := c.window
	if t.ID != w.table.ID {
		return
	}
	sameShape := slices.EqualFunc(t.Columns, w.table.Columns, func(a, b Column) bool {
		return a.Name == b.Name && a.Spec.Type == b.Spec.Type && a.Spec.Name == b.Spec.Name && a.Scale == b.Scale
	})
	if op == debezium.OpTruncate || !sameShape || change.BeforeLacksKey && op == debezium.OpDelete {
		c.window = nil // The chunk is read again.
		return
	}
	if change.Before != nil && op != debezium.OpCreate {
		if i, held := w.index[w.identify(change.Before)]; held && (change.After == nil || w.identify(change.After) != w.identify(change.Before)) {
			w.rows[i].Values = nil
		}
	}
	if change.After == nil || op == debezium.OpDelete {
		return
	}
	if i, held := w.index[w.identify(change.After)]; held && w.rows[i].Values != nil {
		// The topic may have no other record with a value that the change lacks, so such a row stays, brought up to date.
		merged, lacking := slices.Clone(change.After), false
		for j := range merged {
			if t.Columns[j].lacks(merged[j]) {
				merged[j], lacking = w.rows[i].Values[j], true
			}
		}
		if w.rows[i].Values = nil; lacking {
			w.rows[i].Values = merged
		}
	}
}

func (c *Capture) closeWindow() {
	w := c.window
	for _, row := range w.rows {
		if row.Values != nil {
			c.out.read(w.table, row, w.source)
		}
	}
	c.window, c.Left.After, c.rows = nil, w.last, c.rows+int64(len(w.rows))
	if c.showIncremental(); w.last == nil {
		c.finishTable()
	}
}

func (c *Capture) finishTable() {
	c.log.Info("An incremental snapshot is complete", "table", c.queue[0].ID, "rows", c.rows)
	c.dequeue(0)
}
