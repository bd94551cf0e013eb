package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	pgdialect "github.com/millrace-cdc/millrace/internal/sqldb/postgres"
	"github.com/millrace-cdc/millrace/plugin"
)

// link is the connection that carries the log. One goroutine reads it, in large
// pieces, while another keeps the server informed, however long the first is held up.
type link struct {
	server *pgdialect.Server
	conn   net.Conn
	// buffer[start:end] has been read and not yet used.
	buffer     []byte
	start, end int
	// lastRead is when a read last found little.
	lastRead time.Time

	// confirmed is what the slot may forget. Where it stays 0, a server that shuts down waits for received instead.
	confirmed, received atomic.Int64
	wake                chan struct{}
	close               func()
}

const (
	linkBuffer = 256 << 10
	// gatherTime is the least time between two reads that find little. The server sends
	// each message on its own, and waking for each would cost both sides more than the work itself.
	gatherTime = time.Millisecond
	// frameHeader is a message's type and length.
	frameHeader = 5
	// postgresEpoch is 2000-01-01 in microseconds since 1970.
	postgresEpoch = 946_684_800_000_000
)

// openLink starts the stream at a position that has been stored.
func (s *source) openLink(ctx context.Context, from lsn) (*link, error) {
	c, err := s.openReplication(ctx)
	if err != nil {
		return nil, err
	}
	options := "proto_version '1', publication_names " + quoteText(quoteName(s.publication))
	if c.version >= 14 {
		options += ", messages 'true'"
	}
	for _, option := range s.pluginOptions {
		options += ", " + option[0] + " " + quoteText(option[1])
	}
	query, err := (&pgproto3.Query{String: fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (%s)", quoteName(s.slot), from.text(), options)}).Encode(nil)
	if err == nil {
		err = c.pg.PgConn().SyncConn(ctx)
	}
	var taken *pgconn.HijackedConn
	if err == nil {
		taken, err = c.pg.PgConn().Hijack()
	}
	if err != nil {
		c.close()
		return nil, s.server.Classify(true, err)
	}
	l := &link{server: s.server, conn: taken.Conn, buffer: make([]byte, linkBuffer), wake: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = l.conn.Close() }) // This also ends a read or a write that waits.
	var reporting sync.WaitGroup
	l.close = func() {
		cancel()
		reporting.Wait()
	}
	if err := l.begin(query); err != nil {
		l.close()
		return nil, err
	}
	reporting.Go(func() { l.report(ctx, s.tick()) })
	return l, nil
}

// tick is how often an idle stream tells the server and the worker that it is alive.
func (s *source) tick() time.Duration { return min(s.statusEvery, 500*time.Millisecond) }

func (l *link) begin(query []byte) error {
	if _, err := l.conn.Write(query); err != nil {
		return l.server.Classify(true, err)
	}
	for {
		kind, body := l.frame()
		var err error
		switch kind {
		case 'W':
			return nil
		case 0:
			err = l.fill(time.Second)
		default:
			err = l.aside(kind, body)
		}
		if err != nil {
			return err
		}
	}
}

// frame returns the next message of the connection, or kind 0 if none is whole yet. It is valid until fill.
func (l *link) frame() (kind byte, body []byte) {
	unread := l.buffer[l.start:l.end]
	size := frameSize(unread)
	if len(unread) < size {
		return 0, nil
	}
	l.start += size
	return unread[0], unread[frameHeader:size]
}

func frameSize(unread []byte) int {
	if len(unread) < frameHeader {
		return frameHeader
	}
	return max(1+int(binary.BigEndian.Uint32(unread[1:])), frameHeader)
}

// aside deals with a message that is not part of the log.
func (l *link) aside(kind byte, body []byte) error {
	switch kind {
	case 'N', 'S': // a notice, a parameter
		return nil
	case 'E':
		var response pgproto3.ErrorResponse
		_ = response.Decode(body) // What there is of it is still the best account.
		err := pgconn.ErrorResponseToPgError(&response)
		if err.Code == wrongState {
			return plugin.Outage(err) // The next run finds out what is wrong with the slot.
		}
		classed := l.server.Classify(false, err)
		if plugin.ClassOf(classed, plugin.ClassFatal) != plugin.ClassOutage {
			classed = plugin.Fatal(classed)
		}
		return fmt.Errorf("reading the log: %w", classed)
	default:
		return l.server.Classify(true, errors.New("the server ended the stream"))
	}
}

// fill waits up to patience for more.
func (l *link) fill(patience time.Duration) error {
	unread := l.buffer[l.start:l.end]
	if size := max(frameSize(unread), linkBuffer); size != len(l.buffer) {
		l.buffer = make([]byte, size)
	} else if l.start == 0 {
		unread = nil // It is in place.
	}
	copy(l.buffer, unread)
	l.start, l.end = 0, l.end-l.start

	time.Sleep(gatherTime - time.Since(l.lastRead))
	n := 0
	err := l.conn.SetReadDeadline(time.Now().Add(patience))
	if err == nil {
		n, err = l.conn.Read(l.buffer[l.end:])
	}
	l.end += n
	if _, secure := l.conn.(*tls.Conn); secure && n > 0 && err == nil {
		n, err = l.readOn(n)
	}
	if n < linkBuffer/8 && l.end < len(l.buffer) && len(l.buffer) == linkBuffer {
		l.lastRead = time.Now()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return l.server.Classify(true, err)
}

// readOn adds to n bytes what else has arrived, since TLS yields one record at a time.
func (l *link) readOn(n int) (int, error) {
	err := l.conn.SetReadDeadline(time.Now().Add(gatherTime))
	for more := 0; err == nil && l.end < len(l.buffer); l.end, n = l.end+more, n+more {
		more, err = l.conn.Read(l.buffer[l.end:])
	}
	return n, err
}

// poke asks the server how far it has sent the log.
func (l *link) poke() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// report tells the server what is confirmed, and asks for a reply. If a write fails, so will the read.
func (l *link) report(ctx context.Context, every time.Duration) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		const size = 4 + 1 + 4*8 + 1
		status := append(binary.BigEndian.AppendUint32([]byte{'d'}, size), 'r')
		confirmed := l.confirmed.Load()
		for _, n := range [...]int64{cmp.Or(confirmed, l.received.Load()), confirmed, confirmed, time.Now().UnixMicro() - postgresEpoch} {
			status = binary.BigEndian.AppendUint64(status, uint64(n))
		}
		if _, err := l.conn.Write(append(status, 1)); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.wake:
		}
	}
}
