package binlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
)

// Request says what to read.
type Request struct {
	// ServerID is the reader's name as a replica. With 0 it is nobody's, and the reading ends with the log.
	ServerID uint32
	// Without ByGTID the reading starts at File and Pos. With it, it has all but the transactions in Skip.
	File   string
	Pos    int64
	ByGTID bool
	Skip   GTIDSet
	// Heartbeat is how often an idle server sends one, and Patience how long it may be silent; 0 is for ever.
	Heartbeat, Patience time.Duration
}

const queuedBlocks = 8

// Flags of the commands that ask for the log.
const (
	untilEnd = 1
	byGTID   = 4
)

// Reader gives the events of one request, in order.
type Reader struct {
	session *mysql.Session
	follows bool
	// blocks are runs of whole packets. failure is set before it is closed.
	blocks  chan []byte
	failure error
	done    chan struct{}
	block   []byte
	timer   *time.Timer

	checksums bool
	event     Event
	end       int64

	// inside is the rest of a compressed transaction, or nil.
	inside  *bufio.Reader
	decoder *zstd.Decoder
}

// Read starts reading on a session, which is then the Reader's to close. Its errors are classed.
func Read(session *mysql.Session, request Request) (*Reader, error) {
	// That checksums are named at all says that they are understood. Each file tells whether it has them.
	// The server cuts off an earlier reader with the same server id, unless each has a UUID to tell them apart.
	_, err := session.Execute(fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[1]d, @slave_uuid = '%s', @replica_uuid = '%[2]s'", request.Heartbeat.Nanoseconds(), uuid.New()))
	if err == nil {
		session.ResetSequence()
		err = session.WritePacket(request.command())
	}
	if err != nil {
		session.Close()
		return nil, session.Classify(err)
	}
	r := &Reader{session: session, follows: request.ServerID != 0, blocks: make(chan []byte, queuedBlocks), done: make(chan struct{}), timer: time.NewTimer(0)}
	go func() {
		defer close(r.blocks)
		r.failure = r.receive(newSocket(session, request.Patience))
	}()
	return r, nil
}

func (q Request) command() []byte {
	le := binary.LittleEndian
	packet, flags := make([]byte, packetHead), uint16(0)
	if q.ServerID == 0 {
		flags = untilEnd
	}
	if !q.ByGTID {
		packet = le.AppendUint32(append(packet, wire.COM_BINLOG_DUMP), uint32(q.Pos))
		return append(le.AppendUint32(le.AppendUint16(packet, flags), q.ServerID), q.File...)
	}
	packet = le.AppendUint32(le.AppendUint16(append(packet, wire.COM_BINLOG_DUMP_GTID), flags|byGTID), q.ServerID)
	set := q.Skip.encode()
	return append(le.AppendUint32(le.AppendUint64(le.AppendUint32(packet, 0), FirstEvent), uint32(len(set))), set...)
}

func (r *Reader) receive(from *socket) error {
	for {
		block, err := from.block()
		if err != nil {
			return err
		}
		select {
		case r.blocks <- block:
		case <-r.done:
			return net.ErrClosed
		}
	}
}

// Close ends the reading.
func (r *Reader) Close() {
	close(r.done)
	r.session.Cut()
	for range r.blocks { //nolint:revive // waits for the goroutine
	}
	if r.decoder != nil {
		r.decoder.Close()
	}
}

// Ready reports whether Next has something at hand, or gets it within a wait.
func (r *Reader) Ready(wait time.Duration) bool {
	if len(r.block) > 0 || len(r.blocks) > 0 || r.inside != nil {
		return true
	}
	if wait == 0 {
		return false
	}
	r.timer.Reset(wait)
	select {
	case r.block = <-r.blocks:
		return true
	case <-r.timer.C:
		return false
	}
}

func (r *Reader) nextBlock(ctx context.Context) ([]byte, error) {
	select {
	case block, open := <-r.blocks:
		if !open {
			return nil, r.session.Classify(r.failure)
		}
		return block, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Next returns the next event, which the call after it overwrites; its Body stays. At the log's end it returns [ErrEnd].
func (r *Reader) Next(ctx context.Context) (*Event, error) {
	if r.inside != nil {
		return &r.event, r.located(r.nextInside())
	}
	packet, err := cutPacket(&r.block, func() ([]byte, error) { return r.nextBlock(ctx) })
	switch {
	case err != nil:
		return nil, err
	case len(packet) > 0 && packet[0] == wire.ERR_HEADER:
		return nil, r.session.Classify(r.session.HandleErrorPacket(packet))
	case len(packet) > 0 && packet[0] == wire.EOF_HEADER:
		return nil, r.ended()
	case len(packet) <= headerSize:
		return nil, r.located(ErrDamaged)
	}
	return &r.event, r.located(r.decode(packet[1:]))
}

// ErrEnd says that a reader without a server id has reached the end of the log.
var ErrEnd = errors.New("the end of the binary log")

// ended explains the server's last packet. A replica gets one when the server shuts down.
func (r *Reader) ended() error {
	if r.follows {
		return r.session.Classify(io.EOF)
	}
	return ErrEnd
}

func (r *Reader) located(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("binary log %s, near position %d: %w", r.event.File, r.end, err)
}

func (e *Event) readHeader(header []byte) error {
	e.Seconds, e.Type, e.ServerID = binary.LittleEndian.Uint32(header), Type(header[4]), binary.LittleEndian.Uint32(header[5:])
	if e.Type > lastKnown && header[17]&flagIgnorable == 0 {
		return fmt.Errorf("event type %d is not known, and the server does not let it be ignored", e.Type)
	}
	return nil
}

func (r *Reader) decode(raw []byte) error {
	e := &r.event
	if err := e.readHeader(raw); err != nil {
		return err
	}
	size, next := len(raw), binary.LittleEndian.Uint32(raw[13:])
	if e.Type == FormatDescription {
		r.checksums = raw[size-checksumSize-1] == 1
	} else if r.checksums {
		if size < headerSize+checksumSize || crc32.ChecksumIEEE(raw[:size-checksumSize]) != binary.LittleEndian.Uint32(raw[size-checksumSize:]) {
			return fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
		}
		raw = raw[:size-checksumSize]
	}
	e.Body, e.Pos, e.End = raw[headerSize:], 0, 0
	if next != 0 {
		// The header has 32 bits of a position, and one large transaction can take a file past them.
		r.end += int64(next - uint32(r.end))
		e.Pos, e.End = r.end-int64(size), r.end
	}
	switch e.Type {
	case Rotate:
		c := cursor{rest: e.Body}
		r.end = int64(c.uint(8))
		e.File, e.Pos, e.End = string(c.rest), r.end, r.end
		return c.err()
	case Payload:
		return r.openPayload(e.Body)
	default:
		return nil
	}
}

func (r *Reader) openPayload(body []byte) (err error) {
	const fieldCompression, zstdCompression = 2, 0
	c, compressed := cursor{rest: body}, false
	for field := c.packed(); field != 0; field = c.packed() {
		if value := (cursor{rest: c.bytes(c.packed())}); field == fieldCompression {
			compressed = value.packed() == zstdCompression
		}
	}
	var events io.Reader = bytes.NewReader(c.rest)
	if compressed {
		if r.decoder == nil {
			if r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return err
			}
		}
		err, events = r.decoder.Reset(events), r.decoder
	}
	r.inside = bufio.NewReaderSize(events, 512)
	return errors.Join(err, c.err())
}

// nextInside inflates one event at a time, for the whole may be far larger than memory.
func (r *Reader) nextInside() error {
	const largestEvent = 1 << 30
	header, err := r.inside.Peek(headerSize)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	size := binary.LittleEndian.Uint32(header[9:])
	if size < headerSize || size > largestEvent {
		return ErrDamaged
	}
	raw := make([]byte, size)
	if _, err := io.ReadFull(r.inside, raw); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if _, err := r.inside.Peek(1); errors.Is(err, io.EOF) {
		r.inside = nil
	}
	r.event.Body = raw[headerSize:]
	return r.event.readHeader(raw)
}
