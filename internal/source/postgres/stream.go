package postgres

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/plugin"
)

// streamer turns the log into records.
type streamer struct {
	*run
	link      *link
	live      *liveReader
	relations map[uint32]*relation
	messages  *messages
	watch     watch

	// tx is the transaction that is arriving, if its xid is set.
	tx transaction
	// flushed is when a batch was last emitted, and busy says that the log has had something since.
	flushed time.Time
	busy    bool
	// old and cells are the tuples of the change in hand.
	old, cells []cell
}

// transaction is the part of one that has arrived.
type transaction struct {
	part
	// emitted is the part of it that an earlier run emitted, until the stream is past that.
	emitted           part
	origin, originLSN data.Value
}

// holdTime is how long the records of a transaction wait for the rest of it.
const holdTime = 5 * time.Millisecond

// stream emits changes until ctx ends or a copy is pending.
func (r *run) stream(ctx context.Context) (err error) {
	s := &streamer{run: r, relations: map[uint32]*relation{}, messages: r.newMessages()}
	if s.link, err = r.openLink(ctx, r.at.safe); err != nil {
		return err
	}
	defer s.link.close()
	s.live = &liveReader{stream: s}
	defer s.live.close()
	s.confirmer()()
	r.log.Info("Streaming from " + r.at.safe.text())
	for err == nil && (s.tx.xid != 0 || !r.capture.CopyPending()) {
		switch kind, body := s.link.frame(); kind {
		case 'd':
			err = s.receive(ctx, &wire{rest: body})
		case 0:
			err = s.await(ctx)
		default:
			err = s.link.aside(kind, body)
		}
		if err == nil && (r.capture.Full() || s.tx.xid == 0 && r.capture.CommitDue()) {
			err = s.flush(ctx)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// await does what is due once all that has arrived is used, and waits for more.
func (s *streamer) await(ctx context.Context) error {
	between := s.tx.xid == 0
	if between {
		if err := s.look(ctx); err != nil || s.capture.CopyPending() {
			return err
		}
		if err := s.capture.Step(ctx, s.live); err != nil {
			return err
		}
	}
	waited, patience := time.Since(s.flushed), s.tick()
	if !s.capture.Empty() && (between || waited >= holdTime) || waited >= patience || s.capture.HeartbeatDue() {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	if !s.capture.Empty() || s.capture.Snapshotting() || s.capture.CopyPending() {
		patience = gatherTime
	}
	return s.link.fill(patience)
}

// confirmer returns what lets the slot forget the log up to the position.
func (s *streamer) confirmer() func() {
	link, safe := s.link, int64(s.at.safe)
	if link.received.Store(safe); !s.confirms {
		return func() {}
	}
	return func() { link.confirmed.Store(safe) }
}

func (s *streamer) flush(ctx context.Context) error {
	if s.heartbeatQuery != "" && s.capture.HeartbeatDue() {
		if err := s.catalog.exec(ctx, s.heartbeatQuery); err != nil {
			return fmt.Errorf("heartbeat.action.query: %w", err)
		}
	}
	s.flushed = time.Now()
	at := relational.Checkpoint{Offset: s.at.offset(), Exact: true, MidTransaction: s.tx.xid != 0, AsOf: s.flushed, OnStored: s.confirmer()}
	if s.busy || s.tx.xid != 0 {
		at.AsOf = time.UnixMicro(s.at.micros)
	}
	s.busy = false
	return s.capture.Flush(ctx, at)
}

func (s *streamer) receive(ctx context.Context, w *wire) error {
	kind, at := w.byte(), w.lsn()
	if kind == 'k' {
		// The server has sent every commit before this place, so an idle slot moves on with the log.
		if w.micros(); w.byte() != 0 {
			s.link.poke()
		}
		if s.tx.xid == 0 && !w.bad {
			s.at.safe = max(s.at.safe, at)
		}
		return w.err()
	}
	w.take(16) // the log's end, and the server's clock
	s.busy = true
	switch op := w.byte(); op {
	case 'B':
		s.begin(at, w)
	case 'C':
		return s.commit(ctx, w)
	case 'O':
		s.tx.originLSN, s.tx.origin = data.Int64(int64(w.lsn())), data.String(w.name())
	case 'R':
		return s.describe(w)
	case 'Y': // A type is looked up in the catalog.
	case 'I', 'U', 'D':
		return s.change(ctx, op, at, w)
	case 'T':
		return s.truncate(ctx, at, w)
	case 'M':
		return s.message(w)
	default:
		return plugin.Fatal(fmt.Errorf("the server sent a message of the log of the unknown type %q", op))
	}
	return w.err()
}

func (s *streamer) begin(at lsn, w *wire) {
	w.lsn()
	s.at.micros = w.micros()
	s.tx = transaction{part: part{xid: w.uint32()}}
	if s.at.open.xid == s.tx.xid {
		s.tx.emitted = s.at.open
	} else {
		s.at.open = s.tx.part
	}
	if s.capture.Transactional() {
		s.capture.Begin(strconv.FormatUint(uint64(s.tx.xid), 10), s.label(at), time.UnixMicro(s.at.micros))
	}
}

func (s *streamer) commit(ctx context.Context, w *wire) error {
	w.take(1 + 8) // flags, and the start of the commit
	end := w.lsn()
	if w.bad {
		return w.err()
	}
	s.capture.Commit(s.label(end), time.UnixMicro(s.at.micros))
	s.recent.add(s.tx.xid)
	s.at.safe, s.at.lastCommit, s.at.open, s.tx = max(s.at.safe, end), end, part{}, transaction{}
	return s.capture.Step(ctx, s.live)
}

// label returns the id that transaction metadata shows at a place in the log, or "" if there is none.
func (s *streamer) label(at lsn) string {
	if !s.capture.Transactional() {
		return ""
	}
	var buf [32]byte
	text := strconv.AppendInt(append(strconv.AppendUint(buf[:0], uint64(s.tx.xid), 10), ':'), int64(at), 10)
	return data.StringOf(s.capture.Slab().Copy(text)).Text()
}

// fate is what becomes of a change.
type fate uint8

const (
	emit fate = iota
	skip
	// skipSingle is for the last change that Java emitted, if it makes one record. Of several, some may be missing.
	skipSingle
)

// arrive counts a change of the open transaction, and moves the position past it.
func (s *streamer) arrive(at lsn) fate {
	tx := &s.tx
	if at != tx.last {
		tx.last, tx.changes = at, 0
	}
	tx.changes++
	order := tx.emitted.compare(at, tx.changes)
	if order < 0 {
		return skip
	}
	switch s.at.open = tx.part; {
	case order > 0:
		return emit
	case tx.emitted.partly:
		return skipSingle
	default:
		return skip
	}
}

// newSource returns the source block of a change.
func (s *streamer) newSource(id relational.TableID, at lsn) []data.Value {
	block := s.capture.NewSource(s.database, time.UnixMicro(s.at.micros))
	block[debezium.SourceSequence] = sequence(s.at.lastCommit, at, s.capture.Slab())
	block[atSchema], block[atTable], block[atLSN] = data.String(id.Namespace), data.String(id.Name), data.Int64(int64(at))
	if block[atXmin], block[atOrigin], block[atOriginLSN] = s.watch.xmin, s.tx.origin, s.tx.originLSN; s.tx.xid != 0 {
		block[atXID] = data.Int64(int64(s.tx.xid))
	}
	return block
}
