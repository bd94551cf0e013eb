package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
	client "github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// idleEvery is how often an idle server speaks, and the longest that a position waits for a batch.
	idleEvery = 100 * time.Millisecond
	// A stream that is this far behind waits a moment for a fuller batch.
	behind, linger = 250 * time.Millisecond, 2 * time.Millisecond
)

// stream is one reading of the log. Every position that it flushes is exact: Event and Row say where in a transaction it is.
type stream struct {
	*task
	events *binlog.Reader
	live   *reader
	// here is the end of the last transaction that this connection gave.
	here place
	// catchUp is the stored place, while the events before it are read for their GTIDs alone.
	catchUp *place
	// redoRow is set for Java's offset, which is past a row as soon as the first of its records is written.
	redoRow bool

	tx transaction
	// tables are by the log's number for them, and plans by their names.
	tables map[uint64]*mapping
	plans  map[ddl.TableID]*plan
	// waiting holds the events of prepared XA transactions.
	waiting map[string]*spool

	// changedAt and row are as in the source block, which keeps them from one event to the next.
	changedAt time.Time
	row       int
	asOf      time.Time
	flushed   time.Time
	skipped   int64
}

// transaction is the one being read.
type transaction struct {
	// started is from its first event on, and open from its BEGIN.
	started, open bool
	gtid          binlog.GTID
	gtidText      data.Value
	id            string
	thread, query data.Value
	// events is how many have been read, the BEGIN among them.
	events int
	// unwanted says that the GTID filters leave its rows out.
	unwanted bool
	// held has the events that may yet be rolled back: those of XA, and those after a savepoint.
	held *spool
	xid  string
}

// request asks for the log after an offset.
func (t *task) request(o *offset) binlog.Request {
	return binlog.Request{File: o.File, Pos: max(o.Pos, binlog.FirstEvent), ByGTID: t.facts.gtids && len(o.GTIDs) > 0, Skip: o.GTIDs}
}

// boundary returns the offset at the start of its transaction.
func (o offset) boundary() offset {
	o.Event, o.Row = 0, 0
	return o
}

// stream follows the log. It returns nil when a copy is pending.
func (t *task) stream(ctx context.Context) (err error) {
	s := &stream{task: t, tables: map[uint64]*mapping{}, plans: map[ddl.TableID]*plan{}, waiting: map[string]*spool{}, redoRow: t.at.Server == "", changedAt: time.Unix(t.at.Seconds, 0)}
	s.live = &reader{task: t, plans: &planCache{}, lifetime: ctx, streamed: &s.here}
	defer s.close()
	request := t.request(&t.at)
	request.ServerID, request.Heartbeat = t.log.serverID, idleEvery
	if !t.facts.gtids {
		t.at.GTIDs = nil
	} else if !request.ByGTID {
		s.catchUp, request.Pos = &place{request.File, request.Pos}, binlog.FirstEvent
	}
	if s.events, err = t.readLog(ctx, t.facts, request); err != nil {
		return err
	}
	defer s.events.Close()
	t.host.Logger().Info("Streaming from "+t.at.String(), "gtids", t.at.GTIDs.String())
	if err = s.follow(ctx); client.ErrorCode(err) == wire.ER_MASTER_FATAL_ERROR_READING_BINLOG {
		err = cmp.Or(t.briefly(ctx, func(c *conn) error { return t.verify(c, &t.at) }), err)
		if _, lost := errors.AsType[gap](err); lost && t.Snapshot.WhenLost {
			return plugin.Outage(err)
		}
	}
	if err != nil && ctx.Err() == nil && !t.capture.Empty() {
		_ = s.flush(ctx) // what came before the trouble is good, and the error to report is the first
	}
	return err
}

func (s *stream) close() {
	s.live.close()
	s.tx.held.close()
	for _, held := range s.waiting {
		held.close()
	}
}

func (s *stream) follow(ctx context.Context) error {
	for {
		if err := s.whileQuiet(ctx); err != nil {
			return err
		}
		if !s.tx.started && s.at.Event == 0 && s.capture.CopyPending() {
			return s.flush(ctx)
		}
		e, err := s.events.Next(ctx)
		if err != nil {
			return err
		}
		if err := s.handle(ctx, e); err != nil {
			if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassFatal && ctx.Err() == nil {
				err = fmt.Errorf("at %s: %w", place{e.File, e.Pos}, err)
			}
			return err
		}
		if !s.tx.started {
			err = s.between(ctx)
		} else if s.capture.Full() {
			err = s.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// whileQuiet returns when there is an event, or nothing to do but wait for one.
func (s *stream) whileQuiet(ctx context.Context) error {
	for !s.events.Ready(0) {
		if !s.capture.Empty() {
			if (s.tx.started || time.Since(s.asOf) > behind) && s.events.Ready(linger) {
				return nil
			}
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		if s.tx.started || !s.capture.Snapshotting() || s.capture.CopyPending() {
			return nil
		}
		if err := s.between(ctx); err != nil {
			return err
		}
		if s.capture.Empty() {
			s.events.Ready(linger)
		}
	}
	return nil
}

// between does what may only happen between transactions.
func (s *stream) between(ctx context.Context) error {
	if s.at.Event == 0 && s.catchUp == nil {
		if err := s.capture.Step(ctx, s.live); err != nil {
			return err
		}
	}
	if s.capture.Full() || s.capture.CommitDue() && s.at.Event == 0 || time.Since(s.flushed) >= idleEvery {
		return s.flush(ctx)
	}
	return nil
}

func (s *stream) flush(ctx context.Context) error {
	if s.heartbeatQuery != "" && s.capture.HeartbeatDue() {
		if err := s.briefly(ctx, func(c *conn) error { return c.exec(s.heartbeatQuery) }); err != nil {
			return fmt.Errorf("heartbeat.action.query: %w", err)
		}
	}
	if !s.capture.Snapshotting() {
		s.live.close()
	}
	at := s.checkpoint()
	at.MidTransaction = s.tx.started || s.at.Event > 0
	if at.AsOf, s.flushed = s.asOf, time.Now(); s.catchUp != nil {
		at.Offset = nil
	}
	return s.capture.Flush(ctx, at)
}

func (s *stream) handle(ctx context.Context, e *binlog.Event) (err error) {
	if s.catchUp != nil {
		if done, err := s.gatherGTIDs(e); !done || err != nil {
			return err
		}
	}
	switch e.Type {
	case binlog.Heartbeat:
		if !s.tx.started {
			s.asOf = time.Now()
			s.pass(e)
		}
		return nil
	case binlog.GTIDEvent, binlog.AnonymousGTID, binlog.TaggedGTID:
		err = s.startTransaction(e)
	case binlog.Query, binlog.LoadQuery:
		err = s.onStatement(ctx, e)
	case binlog.Xid:
		err = s.commit(ctx, e)
	case binlog.XAPrepare:
		err = s.prepare(ctx, e)
	case binlog.Incident:
		if err = s.lose("the server says that changes are missing from its log here", ""); err == nil {
			s.finish(e)
		}
	case binlog.Rotate:
		clear(s.tables)
		s.row = 0
		s.pass(e)
	default:
		switch {
		case !s.tx.started:
			s.pass(e)
		case s.tx.held != nil:
			err = s.tx.held.add(e, s.tx.events, s.catalog)
		default:
			err = s.onRowEvent(ctx, e, s.tx.events)
		}
	}
	if s.tx.open {
		s.tx.events++
	}
	if e.Seconds != 0 && s.tx.gtid.Number == 0 {
		s.changedAt = time.Unix(int64(e.Seconds), 0) // without GTIDs, Debezium gives each event the time of the one before
	}
	return err
}

// gatherGTIDs finds the GTIDs of an offset that has none, from the start of its file. It is done at the first event from the offset on.
func (s *stream) gatherGTIDs(e *binlog.Event) (done bool, err error) {
	passed := e.End != 0 && (place{e.File, e.Pos}).compare(*s.catchUp) >= 0 || e.Type == binlog.Heartbeat
	switch {
	case e.Type == binlog.PreviousGTIDs:
		s.at.GTIDs, err = e.Previous()
	case e.Type == binlog.FormatDescription, e.Type == binlog.Rotate && e.File == s.catchUp.File:
	case passed:
		// Java's offset of a BEGIN is past the transaction's GTID, which is then still in hand.
		s.catchUp, s.at.Server = nil, s.facts.uuid
		return true, nil
	case e.Type == binlog.GTIDEvent, e.Type == binlog.TaggedGTID:
		err = s.startTransaction(e)
	case s.tx.gtid.Number != 0:
		s.at.GTIDs.Add(s.tx.gtid)
		s.tx = transaction{}
	}
	return false, err
}

// pass moves the position over an event outside any transaction.
func (s *stream) pass(e *binlog.Event) {
	if e.End == 0 {
		return
	}
	// A reading by GTIDs begins before the stored place.
	if s.here = (place{e.File, e.End}); s.at.Server != s.facts.uuid && s.at.Event == 0 && e.Type == binlog.Heartbeat || s.at.Server == s.facts.uuid && s.here.compare(s.at.place) > 0 {
		s.at.place, s.at.Server = s.here, s.facts.uuid
	}
}

func (s *stream) startTransaction(e *binlog.Event) error {
	gtid, err := e.GTID()
	// The server writes a transaction whole, so one that is open here was cut off by a crash and rolled back.
	s.tx.held.close()
	s.tx, s.asOf = transaction{started: true}, gtid.Committed
	if s.asOf.IsZero() {
		s.asOf = time.Unix(int64(e.Seconds), 0)
	}
	if s.here = (place{e.File, e.Pos}); s.catchUp == nil {
		s.at.place, s.at.Server = s.here, s.facts.uuid
	}
	if gtid.Number != 0 && s.facts.gtids {
		s.tx.gtid, s.tx.id, s.changedAt = gtid, gtid.String(), s.asOf
		s.tx.gtidText = data.String(s.tx.id)
		s.tx.unwanted = s.gtids.filterRows && len(s.gtids.sources.Patterns) > 0 && !s.gtids.wanted(gtid.Source.Server)
	}
	return err
}

func (s *stream) begin(e *binlog.Event, thread uint32) {
	if !s.tx.started { // Java's offset is past the event before the BEGIN
		s.here = place{e.File, e.Pos}
		s.at.place, s.at.Server = s.here, s.facts.uuid
	}
	s.tx.started, s.tx.open, s.tx.thread = true, true, data.Int64(int64(thread))
	if s.tx.id == "" && s.capture.Transactional() {
		s.tx.id = fmt.Sprintf("file=%s,pos=%d", e.File, e.Pos)
	}
}

// commit publishes what is held, and ends the transaction.
func (s *stream) commit(ctx context.Context, e *binlog.Event) error {
	if s.tx.held != nil {
		if err := s.tx.held.each(func(held *binlog.Event, index int) error { return s.onRowEvent(ctx, held, index) }); err != nil {
			return err
		}
	}
	if s.capture.Full() {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.capture.Commit(s.tx.id, s.changedAt)
	s.finish(e)
	return nil
}

// finish moves the position past the transaction.
func (s *stream) finish(e *binlog.Event) {
	s.at, s.here = s.after(e, s.at.GTIDs), place{e.File, e.End}
	s.tx.held.close()
	if s.tx, s.redoRow = (transaction{}), false; len(s.tables) > maxMappings {
		clear(s.tables)
	}
}

// after returns the offset past the transaction that an event ends. It adds to gtids in place.
func (s *stream) after(e *binlog.Event, gtids binlog.GTIDSet) offset {
	o := s.at.boundary()
	o.GTIDs = gtids
	o.place, o.Server, o.ServerID, o.Seconds, o.inXA = place{e.File, e.End}, s.facts.uuid, int64(e.ServerID), s.changedAt.Unix(), false
	if s.tx.gtid.Number != 0 {
		o.GTIDs.Add(s.tx.gtid)
	}
	return o
}

// lose stops the task for changes that cannot be published, unless the config says to go on without them.
func (s *stream) lose(what, fix string) error {
	if !s.SkipFailures {
		return plugin.Fatal(fmt.Errorf("%s: %sto go on without them, set event.processing.failure.handling.mode=warn, and signal a snapshot of the tables", what, fix))
	}
	s.warnOfLoss(what)
	return nil
}

func (s *stream) warnOfLoss(what string) {
	if routine.Tally(&s.skipped) {
		s.host.Logger().Warn("Skipped changes: "+what, "after", s.here.String(), "times", s.skipped)
	}
}
