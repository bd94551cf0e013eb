package jdbc

import (
	"context"
	"math"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// clockMargin keeps a ceiling behind the clock: a transaction takes its time a moment before a barrier can see it.
	clockMargin = 250 * time.Millisecond
	// patience is how long a barrier may hold before it is shown, and the longest pause between looks at it.
	patience = 500 * time.Millisecond
)

// poller reads one relation.
type poller struct {
	*task
	relation   sqldb.Relation
	topic      string
	partitions []data.Value

	shape
	order     order
	inspected time.Time

	// position is the last offset, and after the key that it stands for, or nil before the first row.
	position *offset
	after    *sqldb.Key
	// exact says that position covers all rows that were emitted.
	exact bool
	asOf  time.Time

	due     time.Time
	pending *poll
	waiting string
	hot     hotRows
}

// poll is a ceiling that waits at its barrier.
type poll struct {
	began, asOf time.Time
	ceiling     sqldb.Key
	barrier     sqldb.Barrier
	// young is the rows above the ceiling, if they are worth a look.
	young *sqldb.Range
	// gaplessAt is when to look next for ids that need not wait.
	gaplessAt time.Time
}

// start finds the position to go on from.
func (p *poller) start(ctx context.Context) (err error) {
	p.topic = p.topicPrefix + p.relation.Table.Name
	if p.position, p.partitions, err = storedOffset(p.host.Stored(), p.conn, p.relation); err != nil {
		return err
	}
	if p.position != nil {
		p.hot, err = recall(p.position.ahead)
		return err
	}
	p.position = &offset{id: sqldb.NoID}
	if id, given := p.initialID.Get(); given {
		p.position.id = id
	}
	millis, given := p.initialStamp.Get()
	p.position.stamp, p.position.stamped = time.UnixMilli(millis), given
	if millis != startNow || !p.stamped {
		return nil
	}
	sh, err := p.inspect(ctx, p.conn, p.relation)
	if err != nil {
		return err
	}
	if p.position.stamp, err = p.conn.Now(ctx, sh.keys); err != nil {
		return err
	}
	return p.emit(ctx, &plugin.Batch{Positions: p.positions()})
}

func (p *poller) positions() []plugin.Position {
	at := *p.position
	if at.ahead = ""; p.remembers {
		at.ahead = p.hot.remembered()
	}
	positions := make([]plugin.Position, len(p.partitions))
	for i, partition := range p.partitions {
		positions[i] = plugin.Position{Partition: partition, Offset: at.value()}
	}
	return positions
}

// refresh looks at the relation again, since its keys and their sequences can be altered.
func (p *poller) refresh(ctx context.Context) error {
	sh, err := p.inspect(ctx, p.conn, p.relation)
	if err != nil {
		return err
	}
	log := p.host.Logger().With("from", label(p.relation), "topic", p.topic)
	switch {
	case sh.writers == nil && p.inspected.IsZero():
		log.Info("reading all rows at each poll")
	case sh.writers != nil && (p.writers == nil || p.writers.Guarantee() != sh.writers.Guarantee()):
		log.Info("polling for rows", "guarantee", sh.writers.Guarantee())
	}
	if sh.gap != "" && sh.gap != p.gap {
		log.Warn(sh.gap)
	}
	if sh.skipsNulls && !p.skipsNulls {
		log.Warn("rows whose id or stamp is NULL are left out, as validate.non.null=false allows")
	}
	if order := orderOf(sh.keys, p.db.Zone); order != p.order {
		p.order, p.after = order, order.key(*p.position)
	}
	p.shape, p.inspected = sh, time.Now()
	return nil
}

// suspend gives up the poll in hand, and starts afresh at the next.
func (p *poller) suspend(reason string) {
	p.waiting, p.pending, p.inspected = reason, nil, time.Time{}
	p.due = time.Now().Add(max(p.pollInterval, patience))
}

// step does what can be done without waiting, and sets when the next step is due.
func (p *poller) step(ctx context.Context) error {
	if p.pending == nil {
		if err := p.begin(ctx); err != nil || p.pending == nil {
			return err
		}
	}
	blocker, err := p.pending.barrier(ctx)
	switch {
	case err != nil:
		return err
	case blocker != "":
		return p.wait(ctx, blocker)
	}
	poll := p.pending
	p.pending, p.waiting = nil, ""
	asOf := poll.asOf
	if p.limit != "" { // the ceiling may be short of what there is
		asOf = p.asOf
	}
	rows, err := p.read(ctx, &poll.ceiling, asOf)
	if p.due = poll.began.Add(p.pollInterval); rows >= p.batchRows {
		p.due = time.Now()
	}
	if err != nil {
		return err
	}
	return p.look(ctx, poll.young)
}

// begin starts a poll. It leaves one pending if there are new rows to wait for.
func (p *poller) begin(ctx context.Context) (err error) {
	began := time.Now()
	if p.inspected.IsZero() || began.Sub(p.inspected) >= p.tableInterval {
		if err := p.refresh(ctx); err != nil {
			return err
		}
	}
	p.waiting = ""
	if p.keys.None() {
		_, err := p.read(ctx, nil, began)
		p.due = time.Now().Add(p.pollInterval)
		return err
	}
	next := &poll{began: began, asOf: began}
	found, err := p.findCeiling(ctx, next)
	if err != nil {
		return err
	}
	if !found {
		p.asOf, p.due = next.asOf, time.Now().Add(p.pollInterval)
		if err := p.emit(ctx, &plugin.Batch{}); err != nil {
			return err
		}
		return p.look(ctx, next.young)
	}
	// The barrier must come after the ceiling: whoever drew a key below it has then ended, or is noted.
	awaited := p.unread()
	awaited.Through = &next.ceiling
	next.barrier, err = p.writers.Barrier(ctx, awaited)
	p.pending = next
	return err
}

// findCeiling sets how far a poll may read, and reports whether that is past the position.
func (p *poller) findCeiling(ctx context.Context, next *poll) (found bool, err error) {
	unread := p.unread()
	if p.stamped {
		now, err := p.conn.Now(ctx, p.keys)
		if err != nil {
			return false, err
		}
		// Rows are still being stamped with the column's current tick, so that tick is not read yet.
		settled := now.Add(-p.delay - clockMargin).Truncate(tick(p.keys.Stamps))
		next.asOf = next.began.Add(settled.Sub(now))
		horizon := sqldb.LowestWallFrom(settled, p.order.zone)
		if p.delay <= 0 && (p.numbered || len(p.primaryKey) > 0) {
			// Asking past the horizon first shows whether there are young rows, and is the only probe if not.
			unread.Before = new(sqldb.InstantToWall(now.Add(maxLead), p.order.zone))
			next.ceiling, found, err = p.conn.FindKey(ctx, unread, sqldb.ProbeCeiling)
			tooYoung := found && !next.ceiling.Stamp.Before(horizon)
			if tooYoung || len(p.hot.watched) > 0 {
				next.young = p.unread()
				next.young.After, next.young.Before = &sqldb.Key{Stamp: horizon.Add(-time.Microsecond), ID: sqldb.NoID}, unread.Before
				if p.after != nil && !p.after.Stamp.Before(next.young.After.Stamp) {
					next.young.After = p.after
				}
			}
			if err != nil || !tooYoung {
				return found, err
			}
		}
		unread.Before = &horizon
	}
	next.ceiling, found, err = p.conn.FindKey(ctx, unread, sqldb.ProbeCeiling)
	return found, err
}

// tick is the coarsest resolution among timestamp columns.
func tick(stamps []sqldb.Column) time.Duration {
	digits := 9
	for _, col := range stamps {
		digits = min(digits, col.Scale)
	}
	return time.Duration(math.Pow10(9 - digits))
}

func (p *poller) unread() *sqldb.Range {
	return &sqldb.Range{Relation: p.relation, Keys: p.keys, After: p.after, Suffix: p.suffix, Limit: p.limit}
}

// wait never gives up on a barrier. Meanwhile it reads the ids that follow the
// last without a gap, since no transaction can commit one between them.
func (p *poller) wait(ctx context.Context, blocker string) error {
	poll, now := p.pending, time.Now()
	waited := now.Sub(poll.began)
	p.due = now.Add(min(max(waited/4, time.Millisecond), patience))
	if waited < patience {
		return nil
	}
	p.waiting = "new rows wait for " + blocker + ", which could still commit earlier ones"
	if now.Before(poll.gaplessAt) {
		return nil
	}
	poll.gaplessAt = now.Add(p.pollInterval)
	if p.distinctIDs && p.after != nil {
		last, found, err := p.conn.FindKey(ctx, p.unread(), sqldb.ProbeGapless)
		if err != nil {
			return err
		}
		if found {
			rows, err := p.read(ctx, &last, p.asOf)
			if rows >= p.batchRows {
				poll.gaplessAt, p.due = now, time.Now()
			}
			return err
		}
	}
	return p.emit(ctx, &plugin.Batch{})
}
