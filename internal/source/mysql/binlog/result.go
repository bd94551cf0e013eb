package binlog

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
)

// Querier runs queries whose cells stay valid, and so need no copy. The rules of [mysql.Rows] apply.
type Querier struct {
	*mysql.Rows
	// Columns are those of the latest query.
	Columns []ResultColumn

	session *mysql.Session
	socket  *socket
	block   []byte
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

// Query starts a SELECT.
func (q *Querier) Query(sql string) (err error) {
	if q.Rows, err = q.session.Select(sql, func() ([]byte, error) { return cutPacket(&q.block, q.socket.block) }); err != nil {
		return err
	}
	q.Columns = make([]ResultColumn, len(q.Fields))
	for i, f := range q.Fields {
		q.Columns[i] = ResultColumn{Name: string(f.Name), Type: f.Type, Unsigned: f.Flag&wire.UNSIGNED_FLAG != 0, size: mysql.NumberSize(f.Type)}
	}
	return nil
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
