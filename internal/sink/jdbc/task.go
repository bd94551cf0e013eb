package jdbc

import (
	"context"
	"errors"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxSurprises is how often one write plans again for others' changes to its tables, before it leaves the waiting to the worker.
const maxSurprises = 8

type task struct {
	catalog *catalog
	plans   data.Plans[kind, *plan]
	batch   *batch
	// written holds, when writing singly, the index of each row's record.
	written []int
}

// Write implements plugin.SinkTask.
//
// If the database refuses a set, the records are written again one at a time and
// in order, still in one transaction. That finds the bad one. It may also succeed:
// a set fails where a collation makes two of its keys equal, or where rows hand a
// unique value on to each other.
func (t *task) Write(ctx context.Context, records []data.Record) error {
	defer t.batch.release()
	singly := len(records) == 1
	for surprises := 0; surprises < maxSurprises; {
		culprit, err := t.attempt(ctx, records, singly)
		if err == nil || isOutage(err) {
			return err
		}
		if errors.Is(err, errExtended) {
			t.replan()
			continue
		}
		stale, failure := t.stale(ctx, records, culprit, err)
		switch {
		case failure != nil:
			return failure
		case stale:
			t.replan()
			surprises++
		case plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassBadRecord:
			return err
		case culprit != unknown:
			return plugin.BadRecordAt(culprit, err)
		case singly: // a deferred constraint
			return plugin.BadRecord(err)
		default:
			singly = true
		}
	}
	return plugin.Outage(sqldb.ErrChanged)
}

const unknown = -1

// attempt returns, with an error, the index of the record that caused it, or unknown.
func (t *task) attempt(ctx context.Context, records []data.Record, singly bool) (culprit int, err error) {
	t.batch.start(singly)
	t.written = t.written[:0]
	compile := func(k kind) (*plan, error) { return t.catalog.compile(ctx, k) }
	var idle *kind // the last that had no rows to change, unless a table was made since
	for i := range records {
		r := &records[i]
		k := kind{topic: r.Topic, tombstone: r.Value.IsNull()}
		if !k.tombstone {
			k.value = r.ValueSchema
		}
		if t.catalog.keyMode == keyRecord {
			if k.key = r.KeySchema; r.Key.IsNull() {
				return i, plugin.BadRecord(errors.New("the record has no key: give it one with the ValueToKey transform, or choose another pk.mode than record_key"))
			}
		}
		if idle != nil && *idle == k {
			continue
		}
		p, err := t.plans.Get(k, compile)
		if idle = nil; err != nil {
			if !errors.Is(err, errNoRows) {
				return i, err
			}
			idle = new(k)
			continue
		}
		if err := t.batch.add(p, r); err != nil {
			return i, plugin.BadRecord(err)
		}
		if singly {
			t.written = append(t.written, i)
		}
	}
	sets := t.batch.finish()
	if len(sets) == 0 {
		return unknown, nil
	}
	err = t.catalog.loader.Apply(ctx, sets)
	if set, known := plugin.BadIndex(err); known && singly {
		return t.written[set], err
	}
	return unknown, err
}

// stale reports whether a table that may have caused a failure has changed, so that the failure means nothing.
func (t *task) stale(ctx context.Context, records []data.Record, culprit int, cause error) (bool, error) {
	if errors.Is(cause, sqldb.ErrChanged) {
		return true, nil
	}
	suspects := t.batch.tables
	if culprit != unknown {
		own := t.catalog.byTopic[records[culprit].Topic]
		if own == nil {
			return false, nil
		}
		suspects = []*table{own}
	}
	for _, suspect := range suspects {
		if changed, err := t.catalog.changed(ctx, suspect); changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

func (t *task) replan() {
	t.catalog.forget()
	t.plans = data.Plans[kind, *plan]{}
}

// Close implements plugin.SinkTask.
func (t *task) Close() error {
	t.catalog.loader.Close()
	return nil
}
