package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// ledger keeps in a table how far each partition is written.
//
// It never moves the consumer. The task reads on from Kafka's commit, and passes over
// the records that the table says are written, so that bad ones among them still
// reach the dead-letter topic. A task signs the rows of its partitions, and each write
// must find them so signed: one that has lost a partition without knowing writes nothing.
//
// In the mode auto, only the batches that must not be repeated are noted. Those after
// the last of them hold whole rows and deletes, which come to the same end each time.
type ledger struct {
	*catalog
	conn     sqldb.Conn
	host     plugin.Host
	owner    int64
	accounts map[plugin.TopicPartition]*account
	// touched are the accounts of the batch in hand, last is that of its last record, and noted says that it stores them.
	touched []*account
	last    *account
	noted   bool

	// table is nil until it is needed. slots has one for each of ledgerFields.
	table *table
	slots []slot
	// unusable says that the mode auto goes on without the table, until the next assignment.
	unusable bool
}

type account struct {
	plugin.Start
	// stored is where the table stood when the task began to read.
	stored mark
	// done is where the task stands, and next where it will with the batch in hand.
	done, next      mark
	touched, signed bool
}

// mark is a place in a partition: so many of the records that transforms made of the one at an offset.
type mark struct {
	offset, parts, epoch int64
	// beyond says that a record has come that is past what was stored.
	beyond bool
}

func newLedger(c *catalog, conn sqldb.Conn, host plugin.Host) *ledger {
	return &ledger{catalog: c, conn: conn, host: host, owner: rand.Int64(), accounts: map[plugin.TopicPartition]*account{}}
}

// keepingTask is a task that uses its ledger.
type keepingTask struct{ *task }

// Resume implements plugin.OffsetKeeper.
func (t keepingTask) Resume(ctx context.Context, starts []plugin.Start) error {
	t.replan()
	return t.ledger.explain(t.ledger.resume(ctx, starts))
}

func (l *ledger) resume(ctx context.Context, starts []plugin.Start) error {
	var accounts []*account
	for _, start := range starts {
		nowhere := mark{offset: -1}
		a := &account{Start: start, stored: nowhere, done: nowhere, next: nowhere}
		a.TopicID = cmp.Or(a.TopicID, a.Topic)
		l.accounts[a.TopicPartition], accounts = a, append(accounts, a)
	}
	if l.unusable {
		l.host.Waiting("")
	}
	l.unusable = false
	always := l.offsetsMode == offsetsAlways
	err := l.open(ctx, always)
	switch {
	case err != nil && (always || isOutage(err)):
		return err
	case l.table == nil: // it may be somebody else's, which matters only once it is needed
		return nil
	case !always:
		if accounts, err = l.read(ctx, accounts); err != nil {
			return err
		}
	}

	sets, err := l.appendSet(nil, entrySign, accounts, func(a *account) bool { return !a.Reset })
	if err == nil {
		sets, err = l.appendSet(sets, entryReplace, accounts, func(a *account) bool { return a.Reset })
	}
	if err != nil || len(sets) == 0 {
		return err
	}
	if err := l.loader.Apply(ctx, sets); err != nil {
		return err
	}
	for _, a := range accounts {
		a.signed = true
	}
	_, err = l.read(ctx, accounts) // only now that the last owner can write no more
	return err
}

// start begins an attempt to write a batch.
func (l *ledger) start() {
	for _, a := range l.touched {
		a.next, a.touched = a.done, false
	}
	l.touched, l.last, l.noted = l.touched[:0], nil, false
}

// advance counts a record, and reports whether it is yet to be written.
func (l *ledger) advance(o *data.Origin) bool {
	if len(l.accounts) == 0 {
		return true
	}
	a := l.last
	if a == nil || a.Partition != o.Partition || a.Topic != o.Topic {
		a = l.accounts[plugin.TopicPartition{Topic: o.Topic, Partition: o.Partition}]
		if l.last = a; !a.touched {
			a.touched, l.touched = true, append(l.touched, a)
		}
	}
	next := &a.next
	// An offset that goes back, or a newer leader, means that the log may have been cut back and filled with other records.
	next.beyond = next.beyond || o.Offset < next.offset || int64(o.LeaderEpoch) > a.stored.epoch
	if next.offset != o.Offset {
		next.offset, next.parts = o.Offset, 0
	}
	next.parts, next.epoch = next.parts+1, int64(o.LeaderEpoch)
	next.beyond = next.beyond || next.offset > a.stored.offset || next.offset == a.stored.offset && next.parts > a.stored.parts
	return next.beyond
}

// appendSets appends the statements that store the batch's offsets, if they are to be stored.
func (l *ledger) appendSets(ctx context.Context, sets []sqldb.Set, fragile bool) ([]sqldb.Set, error) {
	if len(l.touched) == 0 || l.offsetsMode == offsetsAuto && (!fragile || l.unusable) {
		return sets, nil
	}
	err := l.open(ctx, true)
	if err != nil && l.offsetsMode == offsetsAuto && !isOutage(err) {
		l.unusable = true
		warning := fmt.Sprintf("the sink goes on without a table of offsets, so rows that lack columns or change their key could be damaged "+
			"by a repeat after a crash; let the user create or write the table that %s names and restart the task, or set %s=never: %v", offsetsKey, offsetsModeKey, err)
		l.log.Warn(warning)
		l.host.Waiting(warning)
		return sets, nil
	}
	if err == nil {
		sets, err = l.appendSet(sets, entryAdvance, l.touched, func(a *account) bool { return a.next.beyond && a.signed })
	}
	if err == nil {
		sets, err = l.appendSet(sets, entryReplace, l.touched, func(a *account) bool { return a.next.beyond && !a.signed })
	}
	l.noted = true
	return sets, l.explain(err)
}

// explain is for the ledger's failures, none of which is a record's fault.
func (l *ledger) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sqldb.ErrUnmatched):
		return plugin.Outage(fmt.Errorf("another task has taken over a partition, or its row in table %s was removed", l.table.ID))
	case errors.Is(err, sqldb.ErrChanged), isOutage(err):
		return plugin.Outage(fmt.Errorf("%s: %w", offsetsKey, err))
	default:
		return plugin.Fatal(fmt.Errorf("%s: %w", offsetsKey, err))
	}
}

// settle follows a batch that is written.
func (l *ledger) settle() {
	for _, a := range l.touched {
		a.done, a.signed = a.next, a.signed || l.noted && a.next.beyond
	}
}
