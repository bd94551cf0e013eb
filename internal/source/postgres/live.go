package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

// recentCommits are the last transactions of the stream. One is in the log before queries
// see it, and much earlier if it waits for a synchronous standby.
type recentCommits struct {
	xids [4096]uint32
	next int
}

func (r *recentCommits) add(xid uint32) {
	r.xids[r.next], r.next = xid, (r.next+1)%len(r.xids)
}

// settle returns once queries see them all.
func (r *recentCommits) settle(ctx context.Context, c *session) error {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		var next int64
		var running []int64
		if err := c.row(ctx, "SELECT txid_snapshot_xmax(s), ARRAY(SELECT txid_snapshot_xip(s)) FROM txid_current_snapshot() s", nil, &next, &running); err != nil {
			return err
		}
		hidden := map[uint32]bool{}
		for _, xid := range running {
			hidden[uint32(xid)] = true
		}
		// Transaction ids wrap around, so a later one is less than half the circle ahead.
		if !slices.ContainsFunc(r.xids[:], func(xid uint32) bool { return xid != 0 && (hidden[xid] || int32(xid-uint32(next)) >= 0) }) {
			*r = recentCommits{}
			return nil
		}
		if err := routine.Pause(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
	return plugin.Outage(errors.New("a committed transaction stays hidden from queries, as when it waits for a synchronous standby"))
}

// liveReader is the relational.Live of a stream. It connects when it is first needed.
type liveReader struct {
	reader
	stream *streamer
}

func (l *liveReader) close() {
	if l.session != nil {
		l.session.close()
	}
}

// Settle implements relational.Live. It comes before every other call.
func (l *liveReader) Settle(ctx context.Context) (err error) {
	if s := l.stream; l.session == nil {
		// A signal's condition is SQL, and may only read.
		l.session, err = s.open(ctx, map[string]string{"default_transaction_read_only": "on", "statement_timeout": millis(s.queryTimeout)})
		if l.current = &(described{}); err != nil {
			return err
		}
	}
	return l.stream.recent.settle(ctx, l.session)
}

// Describe implements relational.Reader. The table has the columns that its changes have.
func (l *liveReader) Describe(ctx context.Context, id relational.TableID) (*relational.Table, error) {
	found, err := l.locate(ctx, id)
	if err != nil || found.oid == 0 {
		return nil, err
	}
	shape, err := l.shapeOf(ctx, found.oid)
	if err != nil {
		return nil, err
	}
	var published []string
	if l.version >= 15 {
		const query = `SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $2 AND attnum = ANY(r.prattrs))
			FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE pubname = $1 AND prrelid = $2`
		if err := l.row(ctx, query, []any{l.publication, found.oid}, &published); err != nil {
			return nil, err
		}
	}
	var logged []attribute
	if relation := l.stream.relations[found.oid]; relation != nil {
		logged = relation.logged
	}
	return l.describe(ctx, id, found, slices.DeleteFunc(shape, func(a attribute) bool {
		return len(published) > 0 && !slices.Contains(published, a.name) || a.generated && indexOf(logged, a.name) < 0
	}))
}

// Source implements relational.Reader.
func (l *liveReader) Source(t *relational.Table) []data.Value { return l.sourceOf(t, l.stream.at) }

// Mark implements relational.Live.
func (l *liveReader) Mark(ctx context.Context) (func() bool, error) {
	flushed, inserted, err := l.logEnd(ctx)
	if err != nil {
		return nil, err
	}
	// A commit is on disk before queries see it, unless commits are asynchronous. Then it follows within
	// three times wal_writer_delay; but the rest of what is in memory may stay there, and never be sent.
	var patience int64
	const query = `SELECT CASE current_setting('synchronous_commit') WHEN 'off' THEN 3 * setting::int8 ELSE 0 END FROM pg_settings WHERE name = 'wal_writer_delay'`
	if err := l.row(ctx, query, nil, &patience); err != nil {
		return nil, err
	}
	s, due := l.stream, time.Now().Add(time.Duration(patience)*time.Millisecond)
	s.link.poke()
	return func() bool { return s.at.safe >= inserted || s.at.safe >= flushed && !time.Now().Before(due) }, nil
}
