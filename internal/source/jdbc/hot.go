package jdbc

import (
	"context"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const (
	// hotAfter is how long a row may keep ahead of every ceiling before it is delivered ahead of the position.
	hotAfter  = 3 * time.Second
	lookEvery = time.Second
	// maxLead is how far ahead of the clock a look reaches, since stamps move on while it begins.
	maxLead = time.Minute
	// maxWatched bounds the memory of a look.
	maxWatched = 100_000
)

// hotRows watches the rows that are too young for a poll. One that is stamped again and again
// is always too young, so it is delivered without a position. That loses nothing, since the
// position passes it only when a poll reads it, and it keeps the row's order, since each scan
// sees a later snapshot than the one before.
type hotRows struct {
	// watched holds, by identity, the young rows of the last look that no poll has read since.
	watched map[uint64]watchedRow
	// ahead counts those that were delivered. A restart may repeat them, unless the offset remembers them.
	ahead int
	// looking is true while a look has yet to bring watched up to date.
	looking  bool
	nextLook time.Time
	identity []byte
}

type watchedRow struct {
	since, firstStamp time.Time
	// sent is the digest of what was delivered of the row, or 0.
	sent uint64
}

// identify returns what tells a row from the others.
func (p *poller) identify(row *sqldb.Row) uint64 {
	id := strconv.AppendInt(p.hot.identity[:0], row.Key.ID, 10)
	for _, name := range p.primaryKey {
		if i := row.Schema.FieldIndex(name); i >= 0 {
			id = append(append(id, 0), row.Values[i].String()...)
		}
	}
	p.hot.identity = id
	return digest(id)
}

// overtake notes that a poll has reached a row, and reports whether it was delivered just as it is.
func (p *poller) overtake(row *sqldb.Row) (delivered bool) {
	if len(p.hot.watched) == 0 {
		return false
	}
	id := p.identify(row)
	w, watched := p.hot.watched[id]
	if !watched {
		return false
	}
	delete(p.hot.watched, id)
	if w.sent == 0 {
		return false
	}
	p.hot.ahead--
	return w.sent == versionOf(row.Values)
}

// look scans the rows that were too young for a poll, and delivers the hot ones.
func (p *poller) look(ctx context.Context, young *sqldb.Range) error {
	began := time.Now()
	if young == nil || began.Before(p.hot.nextLook) {
		return nil
	}
	watched, ahead, before := map[uint64]watchedRow{}, 0, p.hot.ahead
	p.hot.looking = true
	b := batcher{poller: p, early: true}
	err := p.conn.Scan(ctx, young, p.mapping, func(row *sqldb.Row) error {
		id := p.identify(row)
		w, known := p.hot.watched[id]
		if _, twin := watched[id]; twin || !known && len(watched) >= maxWatched { // a join can repeat an id
			return nil
		}
		if !known {
			w = watchedRow{since: began, firstStamp: row.Key.Stamp}
		}
		due := began.Sub(w.since) >= hotAfter && !row.Key.Stamp.Equal(w.firstStamp) && (w.sent != 0 || p.mayRunAhead())
		if due {
			if w.sent == 0 {
				p.hot.ahead++
			}
			version := versionOf(row.Values)
			due, w.sent = version != w.sent, version
		}
		if watched[id] = w; w.sent != 0 {
			ahead++
		}
		if !due {
			return nil
		}
		return b.add(ctx, row)
	})
	if err != nil {
		return err
	}
	// Looks take a tenth of the time at most, however many rows are young.
	p.hot = hotRows{watched: watched, ahead: ahead, nextLook: began.Add(max(lookEvery, 10*time.Since(began)))}
	b.moved = p.remembers && before+ahead > 0
	return b.flush(ctx, false)
}

// mayRunAhead reports whether one more row may be delivered ahead. A look with a limit could miss, and so forget, those that were.
func (p *poller) mayRunAhead() bool {
	return !p.remembers || p.limit == "" && p.hot.ahead < maxRemembered
}
