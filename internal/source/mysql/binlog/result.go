package binlog

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
)

// Querier runs queries in the binary protocol, which unlike the text one keeps every digit of a FLOAT.
// Its session may be used otherwise only when the rows have been read to their end. Its errors are classed.
type Querier struct {
	// Columns are those of the latest query.
	Columns []ResultColumn

	session   *mysql.Session
	socket    *socket
	block     []byte
	statement uint32
	cells     [][]byte
}

// ResultColumn describes a column of a query's rows.
type ResultColumn struct {
	Name string
	// Type is one of the protocol's MYSQL_TYPE codes.
	Type     byte
	Unsigned bool

	// size is 0 if each cell says its own.
	size int
}

// NewQuerier wraps a session.
func NewQuerier(session *mysql.Session) *Querier {
	return &Querier{session: session, socket: newSocket(session, 0)}
}

func (q *Querier) send(command byte, rest ...byte) error {
	q.session.ResetSequence()
	packet := binary.LittleEndian.AppendUint32(append(make([]byte, packetHead), command), q.statement)
	return q.session.WritePacket(append(packet, rest...))
}

func (q *Querier) packet() ([]byte, error) {
	packet, err := cutPacket(&q.block, q.socket.block)
	switch {
	case err != nil:
	case len(packet) == 0:
		err = wire.ErrMalformPacket
	case packet[0] == wire.ERR_HEADER:
		err = q.session.HandleErrorPacket(packet)
	}
	return packet, q.session.Classify(err)
}

// Query starts a SELECT.
func (q *Querier) Query(sql string) error {
	prepared, err := q.session.Prepare(sql)
	if err == nil {
		q.statement = prepared.ID
		err = q.send(wire.COM_STMT_EXECUTE, 0, 1, 0, 0, 0) // no cursor, once
	}
	if err != nil {
		return q.session.Classify(err)
	}
	packet, err := q.packet()
	if err != nil {
		return err
	}
	count := (&cursor{rest: packet}).packed()
	if count <= 0 || count > math.MaxUint16 {
		return fmt.Errorf("the statement gives %d columns", count)
	}
	q.Columns, q.cells = make([]ResultColumn, count), make([][]byte, count)
	for i := range q.Columns {
		if packet, err = q.packet(); err != nil {
			return err
		}
		q.Columns[i].read(cursor{rest: packet})
	}
	if len(q.block) == 0 {
		if q.block, err = q.socket.block(); err != nil {
			return q.session.Classify(err)
		}
	}
	// Unless both sides have done away with it, a short EOF packet ends the columns.
	const shortEOF = 5
	if Little(q.block[:3]) == shortEOF && q.block[packetHead] == wire.EOF_HEADER {
		q.block = q.block[packetHead+shortEOF:]
	}
	return nil
}

func (r *ResultColumn) read(c cursor) {
	for range 4 { // catalog, database, table, and its own name
		c.bytes(c.packed())
	}
	r.Name = string(c.bytes(c.packed()))
	c.bytes(c.packed())
	c.bytes(7)
	r.Type, r.Unsigned = byte(c.uint(1)), c.uint(2)&wire.UNSIGNED_FLAG != 0
	switch r.Type {
	case wire.MYSQL_TYPE_TINY:
		r.size = 1
	case wire.MYSQL_TYPE_SHORT, wire.MYSQL_TYPE_YEAR:
		r.size = 2
	case wire.MYSQL_TYPE_INT24, wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_FLOAT:
		r.size = 4
	case wire.MYSQL_TYPE_LONGLONG, wire.MYSQL_TYPE_DOUBLE:
		r.size = 8
	}
}

// Next returns a row's cells, nil for NULL, and its size. The call after it overwrites the list, not the cells.
// After the last row it returns nil.
func (q *Querier) Next() (cells [][]byte, size int, err error) {
	packet, err := q.packet()
	if err != nil {
		return nil, 0, err
	}
	if packet[0] == wire.EOF_HEADER {
		return nil, 0, q.session.Classify(q.send(wire.COM_STMT_CLOSE))
	}
	const unusedBits = 2
	c := cursor{rest: packet[1:]}
	nulls := c.bytes((len(q.cells) + unusedBits + 7) / 8)
	for i := 0; i < len(q.cells) && !c.short; i++ {
		switch bit := i + unusedBits; {
		case nulls[bit/8]&(1<<(bit%8)) != 0:
			q.cells[i] = nil
		case q.Columns[i].size > 0:
			q.cells[i] = c.bytes(q.Columns[i].size)
		default:
			q.cells[i] = c.bytes(c.packed())
		}
	}
	if c.short {
		return nil, 0, q.session.Classify(wire.ErrMalformPacket)
	}
	return q.cells, len(packet), nil
}

// IsInteger reports whether [Integer] reads the column's cells.
func (r *ResultColumn) IsInteger() bool { return r.size > 0 && !r.IsFloat() }

// IsFloat reports whether [Float] reads the column's cells.
func (r *ResultColumn) IsFloat() bool {
	return r.Type == wire.MYSQL_TYPE_FLOAT || r.Type == wire.MYSQL_TYPE_DOUBLE
}

// IsMoment reports whether [ResultMoment] reads the column's cells.
func (r *ResultColumn) IsMoment() bool {
	return r.Type == wire.MYSQL_TYPE_DATE || r.Type == wire.MYSQL_TYPE_DATETIME || r.Type == wire.MYSQL_TYPE_TIMESTAMP
}

// Integer reads a cell of the log or of a result. An unsigned one of 64 bits may come out negative.
func Integer(cell []byte, unsigned bool) int64 {
	n := int64(Little(cell))
	if spare := 64 - 8*len(cell); !unsigned {
		return n << spare >> spare
	}
	return n
}

// Float reads a cell of the log or of a result.
func Float(cell []byte) float64 {
	if len(cell) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(cell)))
	}
	return math.Float64frombits(Little(cell))
}

// ResultMoment reads a date, with or without a time. Parts that are zero at its end are left out of the cell.
func ResultMoment(cell []byte) Moment {
	var b [11]byte
	copy(b[:], cell)
	return Moment{int(binary.LittleEndian.Uint16(b[:])), int(b[2]), int(b[3]), Clock(uint64(b[4]), uint64(b[5]), uint64(b[6]), Little(b[7:]))}
}

// ResultDuration reads a TIME, in microseconds.
func ResultDuration(cell []byte) int64 {
	var b [12]byte
	copy(b[:], cell)
	micros := Clock(24*Little(b[1:5])+uint64(b[5]), uint64(b[6]), uint64(b[7]), Little(b[8:]))
	if b[0] != 0 {
		return -micros
	}
	return micros
}

// Text returns a cell as SQL would spell its value, without quotes.
func (r *ResultColumn) Text(cell []byte) string {
	switch {
	case r.IsInteger() && r.Unsigned:
		return strconv.FormatUint(Little(cell), 10)
	case r.IsInteger():
		return strconv.FormatInt(Integer(cell, false), 10)
	case r.IsFloat():
		return strconv.FormatFloat(Float(cell), 'e', -1, 64)
	case r.Type == wire.MYSQL_TYPE_BIT:
		return strconv.FormatUint(Big(cell), 10)
	case r.IsMoment():
		m := ResultMoment(cell)
		return string(appendClock(fmt.Appendf(nil, "%04d-%02d-%02d ", m.Year, m.Month, m.Day), m.Micros))
	case r.Type == wire.MYSQL_TYPE_TIME:
		return string(appendClock(nil, ResultDuration(cell)))
	default:
		return string(cell)
	}
}
