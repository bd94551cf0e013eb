package jdbc

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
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
	watched map[string]watchedRow
	// ahead counts those that were delivered. A restart may repeat them.
	ahead    int
	nextLook time.Time
	identity []byte
}

type watchedRow struct {
	since, firstStamp time.Time
	// sent is what was delivered of the row, if anything.
	sent []data.Value
}

// identify returns what tells a row from the others, valid until the next call.
func (p *poller) identify(row *sqldb.Row) []byte {
	id := strconv.AppendInt(p.hot.identity[:0], row.Key.ID, 10)
	for _, name := range p.primaryKey {
		if i := row.Schema.FieldIndex(name); i >= 0 {
			id = append(append(id, 0), row.Values[i].String()...)
		}
	}
	p.hot.identity = id
	return id
}

// overtake notes that a poll has reached a row, and reports whether it was delivered just as it is.
func (p *poller) overtake(row *sqldb.Row) (delivered bool) {
	if len(p.hot.watched) == 0 {
		return false
	}
	id := p.identify(row)
	w, watched := p.hot.watched[string(id)]
	if !watched {
		return false
	}
	delete(p.hot.watched, string(id))
	if w.sent != nil {
		p.hot.ahead--
	}
	return slices.EqualFunc(w.sent, row.Values, data.Value.Equal)
}

// look scans the rows that were too young for a poll, and delivers the hot ones.
func (p *poller) look(ctx context.Context, young *sqldb.Range) error {
	began := time.Now()
	if young == nil || began.Before(p.hot.nextLook) {
		return nil
	}
	watched, ahead := map[string]watchedRow{}, 0
	b := batcher{poller: p, early: true}
	err := p.conn.Scan(ctx, young, p.mapping, func(row *sqldb.Row) error {
		id := string(p.identify(row))
		w, known := p.hot.watched[id]
		if _, twin := watched[id]; twin || !known && len(watched) >= maxWatched { // a join can repeat an id
			return nil
		}
		if !known {
			w = watchedRow{since: began, firstStamp: row.Key.Stamp}
		}
		due := began.Sub(w.since) >= hotAfter && !row.Key.Stamp.Equal(w.firstStamp) && !slices.EqualFunc(w.sent, row.Values, data.Value.Equal)
		if due {
			if w.sent == nil {
				p.hot.ahead++
			}
			w.sent = row.Values
		}
		if watched[id] = w; w.sent != nil {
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
	return b.flush(ctx, false)
}
