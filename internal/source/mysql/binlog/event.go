// Package binlog reads a MySQL server's binary log as a replica does, and takes its events apart.
// It also reads the rows of a query, for snapshots.
//
// Events and rows are cut from buffers that are never used again, so values may point into them.
package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Type is the type of an event.
type Type uint8

// The types that matter here.
const (
	Query             Type = 2
	Rotate            Type = 4
	FormatDescription Type = 15
	Xid               Type = 16
	LoadQuery         Type = 18
	TableMapping      Type = 19
	WriteRowsV1       Type = 23
	UpdateRowsV1      Type = 24
	DeleteRowsV1      Type = 25
	Incident          Type = 26
	Heartbeat         Type = 27
	RowsQuery         Type = 29
	WriteRows         Type = 30
	UpdateRows        Type = 31
	DeleteRows        Type = 32
	GTIDEvent         Type = 33
	AnonymousGTID     Type = 34
	PreviousGTIDs     Type = 35
	XAPrepare         Type = 38
	PartialUpdateRows Type = 39
	Payload           Type = 40
	TaggedGTID        Type = 42
	// lastKnown is the highest type of MySQL 9.
	lastKnown = TaggedGTID
)

const (
	headerSize   = 19
	checksumSize = 4
	// FirstEvent is the position of a file's first event.
	FirstEvent    = 4
	flagIgnorable = 0x80
)

// Event is one event of the log. Those inside a compressed transaction have the place of the whole.
type Event struct {
	Type Type
	// Seconds is when its statement began, since 1970.
	Seconds  uint32
	ServerID uint32
	File     string
	// Pos and End are 0 for an event that the server made up for this connection.
	Pos, End int64
	Body     []byte
}

// ErrDamaged is for an event that is not as the format says.
var ErrDamaged = errors.New("the event is damaged")

// cursor reads an event's body. Past the end it gives zeros and notes that.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint(size int) uint64 { return Little(c.bytes(size)) }

// packed reads the client protocol's integer of 1, 3, 4 or 9 bytes.
func (c *cursor) packed() int {
	switch first := c.uint(1); first {
	case 0xfc:
		return int(c.uint(2))
	case 0xfd:
		return int(c.uint(3))
	case 0xfe:
		return int(c.uint(8))
	default:
		return int(first)
	}
}

// varying reads the integer of newer events, whose first byte's low ones count the bytes that follow.
func (c *cursor) varying() uint64 {
	if len(c.rest) == 0 {
		c.short = true
		return 0
	}
	size := bits.TrailingZeros8(^c.rest[0]) + 1
	if size == 9 {
		c.bytes(1)
		return c.uint(8)
	}
	return c.uint(size) >> size
}

func (c *cursor) err() error {
	if c.short {
		return ErrDamaged
	}
	return nil
}

// Little reads an integer of up to 8 bytes, lowest first.
func Little(b []byte) (n uint64) {
	switch len(b) {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	}
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

// Big reads an integer of up to 8 bytes, highest first.
func Big(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

// GTID names a transaction. Its Number is 0 if it has no name.
type GTID struct {
	Source Source
	Number int64
	// Committed is when the transaction committed on its first server. Before MySQL 8 it is zero.
	Committed time.Time
}

// Source is where GTIDs come from: a server, and perhaps a tag.
type Source struct {
	Server uuid.UUID
	Tag    string
}

func (s Source) String() string {
	if s.Tag == "" {
		return s.Server.String()
	}
	return s.Server.String() + ":" + s.Tag
}

func (g GTID) String() string { return g.Source.String() + ":" + strconv.FormatInt(g.Number, 10) }

// GTID reads the event that begins a transaction.
func (e *Event) GTID() (g GTID, err error) {
	c := cursor{rest: e.Body}
	var micros uint64
	if e.Type == TaggedGTID {
		micros = g.readTagged(&c)
	} else {
		c.bytes(1)
		copy(g.Source.Server[:], c.bytes(16))
		g.Number = int64(c.uint(8))
		const logicalClock, stamp = 17, 7
		if len(c.rest) >= logicalClock+stamp {
			c.bytes(logicalClock)
			if micros = c.uint(stamp); micros>>55 != 0 { // the first server's time follows this one's
				micros = c.uint(stamp)
			}
		}
	}
	if micros != 0 {
		g.Committed = time.UnixMicro(int64(micros))
	}
	return g, c.err()
}

func (g *GTID) readTagged(c *cursor) (micros uint64) {
	for range 3 { // the format's version, the size, and the last field that may not be ignored
		c.varying()
	}
	for len(c.rest) > 0 {
		switch field := c.varying(); field {
		case 1:
			for i := range g.Source.Server {
				g.Source.Server[i] = byte(c.varying())
			}
		case 2:
			g.Number = int64(c.varying() >> 1)
		case 3:
			g.Source.Tag = string(c.bytes(int(c.varying())))
		case 6, 7:
			micros = c.varying()
		default:
			if c.varying(); field > 7 {
				return micros
			}
		}
	}
	return micros
}

// Statement is the content of a Query event.
type Statement struct {
	Thread        uint32
	Database, SQL []byte
	status        []byte
}

// Statement reads a Query or LoadQuery event.
func (e *Event) Statement() (Statement, error) {
	c := cursor{rest: e.Body}
	s := Statement{Thread: uint32(c.uint(4))}
	c.bytes(4)
	database := int(c.uint(1))
	c.bytes(2)
	status := int(c.uint(2))
	if e.Type == LoadQuery {
		c.bytes(13)
	}
	s.status, s.Database = c.bytes(status), c.bytes(database)
	c.bytes(1)
	s.SQL = c.rest
	return s, c.err()
}

// Session is what a statement's meaning depends on. A collation is 0 if it is not given.
type Session struct {
	SQLMode                          uint64
	ClientCollation, ServerCollation int
}

// Bits of Session.SQLMode.
const (
	ModeRealAsFloat        = 1 << 0
	ModeANSIQuotes         = 1 << 2
	ModeNoBackslashEscapes = 1 << 20
)

// Session reads the first of the statement's status variables, which the server writes in a fixed order.
func (s Statement) Session() (session Session) {
	for c := (cursor{rest: s.status}); len(c.rest) > 0; {
		switch c.uint(1) {
		case 0, 3: // flags, auto-increment
			c.bytes(4)
		case 1:
			session.SQLMode = c.uint(8)
		case 6: // catalog
			c.bytes(int(c.uint(1)))
		case 4:
			session.ClientCollation = int(c.uint(2))
			c.bytes(2)
			session.ServerCollation = int(c.uint(2))
		default:
			return session
		}
	}
	return session
}

// Prepared reads an XAPrepare event. The id is spelled as in the log's XA statements.
func (e *Event) Prepared() (xid string, onePhase bool, err error) {
	c := cursor{rest: e.Body}
	onePhase = c.uint(1) != 0
	format, global, branch := c.uint(4), int(c.uint(4)), int(c.uint(4))
	return fmt.Sprintf("X'%x',X'%x',%d", c.bytes(global), c.bytes(branch), format), onePhase, c.err()
}
