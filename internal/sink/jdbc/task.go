package jdbc

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// maxSurprises is how often one write plans again for others' changes to its tables, before it leaves the waiting to the worker.
	maxSurprises = 8
	// maxCompiled bounds the memory of plans under records whose fields keep changing.
	maxCompiled = 50_000
)

type task struct {
	rowMaker
	reader *reader
	plans  data.Plans[kind, *plan]
	ledger *ledger
	// written holds, when writing singly, the index of each row's record.
	written []int
}

// refusal is why an attempt failed.
type refusal struct {
	error
	// record is the index of the one that caused it, or unknown, and route is that record's.
	record int
	route  route
	// shape is that of the row that the database refused, if it is known.
	shape *shape
}

const unknown = -1

// Write implements plugin.SinkTask.
//
// If the database refuses a set, the records are written again one at a time and
// in order, still in one transaction. That finds the bad one. It may also succeed:
// a set fails where a collation makes two of its keys equal, or where rows hand a
// unique value on to each other.
func (t *task) Write(ctx context.Context, records []data.Record) error {
	defer t.batch.release()
	if t.compiled > maxCompiled {
		t.replan()
	}
	singly := len(records) == 1
	for surprises := 0; surprises < maxSurprises; {
		r := t.attempt(ctx, records, singly)
		if r.error == nil || isOutage(r.error) {
			return r.error
		}
		if errors.Is(r.error, errExtended) {
			t.replan()
			continue
		}
		stale, failure := t.stale(ctx, r)
		switch {
		case failure != nil:
			return failure
		case stale:
			t.replan()
			surprises++
		case plugin.ClassOf(r.error, plugin.ClassFatal) != plugin.ClassBadRecord:
			return r.error
		case r.record == unknown && !singly:
			singly = true
		default:
			return t.blame(t.tryOtherWay(ctx, records, r), len(records))
		}
	}
	return plugin.Outage(sqldb.ErrChanged)
}

// tryOtherWay gives a partial upsert its second chance. As an update, it may have found no row, and
// a trigger may yet complete a new one. As an upsert, it may have failed a check that the whole row passes.
func (t *task) tryOtherWay(ctx context.Context, records []data.Record, first refusal) refusal {
	s := first.shape
	if s == nil || s.patch == nil || errors.Is(first.error, sqldb.ErrForeignKey) || s.patching && !errors.Is(first.error, sqldb.ErrUnmatched) {
		return first
	}
	s.patching = !s.patching
	second := t.attempt(ctx, records, true)
	switch {
	case second.error == nil, second.record > first.record:
		return second
	case plugin.ClassOf(second.error, plugin.ClassFatal) != plugin.ClassBadRecord:
		second.record = unknown
		return second
	}
	s.patching = !s.patching
	switch {
	case second.record != first.record: // an earlier row needs the first way, and the worker will write it apart
		return first
	case errors.Is(second.error, sqldb.ErrForeignKey):
		return second
	case s.patching:
		second.error = fmt.Errorf("no row has the record's key, and the record has too few fields for a new one: %w", second.error)
		return second
	default:
		return first
	}
}

// blame gives the worker the index of the record that is bad, or early.
func (t *task) blame(r refusal, records int) error {
	if r.record == unknown && records == 1 && errors.Is(r.error, sqldb.ErrForeignKey) {
		r.record = 0
	}
	switch {
	case errors.Is(r.error, sqldb.ErrChanged):
		return plugin.Outage(r.error)
	case r.error == nil, plugin.ClassOf(r.error, plugin.ClassFatal) != plugin.ClassBadRecord:
		return r.error
	case r.record == unknown: // a deferred constraint
		return plugin.BadRecord(r.error)
	case errors.Is(r.error, sqldb.ErrForeignKey):
		return plugin.Early(r.record, t.patience, fmt.Errorf("%w; if no other partition will bring or remove the other row, do that by hand, "+
			"or set %s with errors.tolerance=all and a dead-letter topic to replay later", r.error, patienceKey))
	default:
		return plugin.BadRecordAt(r.record, r.error)
	}
}

func (t *task) attempt(ctx context.Context, records []data.Record, singly bool) refusal {
	t.batch.start(singly)
	t.ledger.start()
	t.fragile = false
	t.written = t.written[:0]
	var i int
	compile := func(k kind) (*plan, error) {
		return t.compile(ctx, k, func() map[string]*sample { return t.sample(k.route, records[i:]) })
	}
	var idle *kind // the last that had no rows to change, unless a table was made since
	for i = range records {
		r := &records[i]
		if !t.ledger.advance(r.Origin) {
			continue
		}
		e, err := t.reader.read(r)
		if err != nil {
			return refusal{error: plugin.BadRecord(err), record: i}
		}
		if e.action == actNothing || idle != nil && *idle == e.kind {
			continue
		}
		p, err := t.plans.Get(e.kind, compile)
		if idle = nil; err == nil {
			err = t.add(ctx, p, e, r)
		}
		switch {
		case err == nil:
		case errors.Is(err, errNoRows):
			idle = new(e.kind)
		default:
			return refusal{error: err, record: i, route: e.route}
		}
		for singly && len(t.written) < len(t.batch.entries) {
			t.written = append(t.written, i)
		}
	}
	return t.apply(ctx)
}

func (t *task) apply(ctx context.Context) refusal {
	sets := t.batch.finish()
	rows := len(sets)
	if rows == 0 {
		t.ledger.settle()
		return refusal{}
	}
	sets, err := t.ledger.appendSets(ctx, sets, t.fragile)
	if err == nil {
		err = t.loader.Apply(ctx, sets)
	}
	r := refusal{error: err, record: unknown}
	switch set, known := plugin.BadIndex(err); {
	case err == nil:
		t.ledger.settle()
	case known && set >= rows:
		r.error = t.ledger.explain(err)
	case known && t.batch.singly:
		r.record, r.shape = t.written[set], t.batch.groups[set].shape
	}
	return r
}

// sample notes what the records of a route hold under each name.
func (t *task) sample(of route, records []data.Record) map[string]*sample {
	samples, reader := map[string]*sample{}, newReader(t.config)
	note := func(name string, v data.Value) {
		if samples[name] == nil {
			samples[name] = &sample{}
		}
		if !t.unavailable.Is(v) {
			samples[name].add(v)
		}
	}
	for i := range records {
		e, err := reader.read(&records[i])
		if err != nil || e.route != of {
			continue
		}
		for _, p := range []part{{e.key, e.keyValues}, {e.value, e.rowValues}} {
			if p.schema != nil {
				for i, f := range p.schema.Fields() {
					note(f.Name, p.values[i])
				}
			}
		}
	}
	return samples
}

// stale reports whether a table that may have caused a failure has changed, so that the failure means nothing.
func (t *task) stale(ctx context.Context, r refusal) (bool, error) {
	if errors.Is(r.error, sqldb.ErrChanged) {
		return true, nil
	}
	var suspects []*table
	switch {
	case r.shape != nil:
		suspects = []*table{r.shape.table}
	case r.record != unknown:
		suspects = []*table{t.byRoute[r.route]}
	default:
		suspects = append([]*table{t.ledger.table}, t.batch.tables...)
	}
	for _, suspect := range suspects {
		if suspect == nil {
			continue
		}
		if changed, err := t.changed(ctx, suspect); changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

func (t *task) replan() {
	t.forget()
	t.ledger.table = nil
	t.plans = data.Plans[kind, *plan]{}
}

// Close implements plugin.SinkTask.
func (t *task) Close() error {
	t.loader.Close()
	return nil
}
