package relational

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
)

// Change is a change of one row, or a truncation. The capture keeps its slices.
type Change struct {
	// Op is debezium.OpCreate, OpUpdate, OpDelete or OpTruncate.
	Op string
	// Before and After are rows, or nil.
	Before, After []data.Value
	// BeforeLacksKey says that the log did not hold every column of the record's key in Before.
	BeforeLacksKey bool
	// Source is a block from [Capture.NewSource].
	Source []data.Value
	// Transaction is the id that the envelope's transaction field shows, if not the one given to Begin.
	Transaction string
	// Bytes is roughly the size of the rows.
	Bytes int
	// Fault says why a value of the rows was left null. It names the column, and shows no contents.
	Fault error
}

// Slab is where the rows of changes are best carved from.
func (c *Capture) Slab() *data.Slab { return &c.out.slab }

// NewSource returns a source block of the stream with the common fields set. Several changes may share one.
func (c *Capture) NewSource(database string, at time.Time) []data.Value {
	block := c.out.slab.Values(len(c.settings.Source.Fields()))
	c.settings.FillSource(block, database, at, debezium.SnapshotFalse)
	return block
}

// Transactional reports whether the config asks for transaction metadata. If not, Begin and Commit do nothing.
func (c *Capture) Transactional() bool { return c.transactions != nil }

// Begin opens a transaction, unless the stored offset left it open. Its BEGIN record shows label as the id.
func (c *Capture) Begin(id, label string, at time.Time) {
	if c.transactions != nil {
		c.out.batch.Records = c.transactions.Begin(c.out.batch.Records, id, label, at.UnixMilli())
	}
}

// Commit closes the open transaction, if any. Its END record shows label as the id.
func (c *Capture) Commit(label string, at time.Time) {
	if c.transactions != nil {
		c.out.batch.Records = c.transactions.End(c.out.batch.Records, label, at.UnixMilli())
	}
}

// ForgetTransaction drops the counts of the transaction that the stored offset left open, when it will be emitted again from its start.
func (c *Capture) ForgetTransaction() {
	if c.transactions != nil {
		c.transactions.Forget()
	}
}

// Add adds a record of the connector's own, such as a schema change, and gives it the headers of change events.
func (c *Capture) Add(r data.Record, bytes int) {
	r.Headers = c.headers
	c.out.add(r, bytes)
}

// AddMessage adds a record that is no row's change, and has no headers.
func (c *Capture) AddMessage(r data.Record, bytes int) { c.out.add(r, bytes) }

// Count numbers such a record within the open transaction, and returns its transaction field.
func (c *Capture) Count(collection, label string) data.Value {
	if c.transactions == nil {
		return data.Value{}
	}
	return c.transactions.Count(collection, cmp.Or(label, c.transactions.ID()), &c.out.slab)
}

// Change adds the records of a change.
func (c *Capture) Change(t *Table, change Change) {
	slab := &c.out.slab
	if t.signals && change.Op == debezium.OpCreate {
		c.signalRow(change.After)
	}
	before, after := t.value(change.Before, slab), t.value(change.After, slab)
	oldKey, newKey := t.key(change.Before, slab), t.key(change.After, slab)
	switch {
	case change.Op == debezium.OpDelete:
		c.event(t, &change, change.Op, oldKey, before, after, c.headers)
	case change.Op != debezium.OpUpdate:
		c.event(t, &change, change.Op, newKey, before, after, c.headers)
	case t.ChangesKey(change):
		header := func(name string, key data.Value) []data.Header {
			return slices.Concat([]data.Header{{Name: name, Schema: t.KeySchema, Value: key}}, c.headers)
		}
		c.event(t, &change, debezium.OpDelete, oldKey, before, data.Value{}, header("__debezium.newkey", newKey))
		c.event(t, &change, debezium.OpCreate, newKey, data.Value{}, after, header("__debezium.oldkey", oldKey))
	case c.settings.skipUnchanged && before.Equal(after):
	default:
		c.event(t, &change, change.Op, newKey, before, after, c.headers)
	}
}

// ChangesKey reports whether an update becomes a delete and a create.
func (t *Table) ChangesKey(change Change) bool {
	return change.Before != nil && change.After != nil && !change.BeforeLacksKey &&
		slices.ContainsFunc(t.KeyColumns, func(i int) bool { return !change.Before[i].Equal(change.After[i]) })
}

func (c *Capture) event(t *Table, change *Change, op string, key, before, after data.Value, headers []data.Header) {
	if c.settings.Skips(op) || !c.out.blame(t, change.Fault) {
		return
	}
	if c.window != nil {
		c.supersede(t, op, change)
	}
	r, envelope := c.out.record(t, op, key, before, after, change.Source)
	r.Headers = headers
	envelope[atTransaction] = c.Count(t.name, change.Transaction)
	c.out.add(r, change.Bytes)
	if op == debezium.OpDelete && c.settings.Tombstones {
		r.ValueSchema, r.Value = nil, data.Value{}
		c.out.add(r, 0)
	}
}
