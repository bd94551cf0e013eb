package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/client"
	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/plugin"
)

// RowFunc takes a row in the binary protocol: a cell for each column, without its length, and nil for NULL.
// The cells are valid until it returns.
type RowFunc func(cells [][]byte) error

// Stream runs a SELECT, gives its columns to begin, and its rows to the function that begin returns.
// It holds one row at a time. An error of either function is returned as it is, and ends the session.
func (s *Session) Stream(ctx context.Context, query string, begin func([]*wire.Field) (RowFunc, error)) error {
	defer s.Watch(ctx)()
	var packet []byte
	rows, err := s.Select(query, func() (_ []byte, err error) {
		packet, err = s.ReadPacketReuseMem(packet[:0])
		return packet, err
	})
	if err != nil {
		return err
	}
	each, err := begin(rows.Fields)
	for err == nil {
		var cells [][]byte
		if cells, _, err = rows.Next(); cells == nil {
			return err
		}
		err = each(cells)
	}
	s.Cut() // or the rest of the table would have to be read
	return err
}

// Rows is the answer to a SELECT. Its session may be used otherwise only when they have been read to their end. Its errors are classed.
type Rows struct {
	Fields []*wire.Field

	session   *Session
	statement *client.Stmt
	packets   func() ([]byte, error)
	cells     [][]byte
}

// Select starts a query, and reads its answer from packets.
//
// It uses the binary protocol, since as text the server sends only six digits of a FLOAT.
func (s *Session) Select(query string, packets func() ([]byte, error)) (*Rows, error) {
	statement, err := s.Prepare(query)
	if err != nil {
		return nil, s.Classify(err)
	}
	r := &Rows{session: s, statement: statement, packets: packets}
	if statement.Params > 0 {
		r.close()
		return nil, plugin.Fatal(errors.New("the query has a ? outside quotes, but there are no parameters"))
	}
	command := binary.LittleEndian.AppendUint32([]byte{headerSize: wire.COM_STMT_EXECUTE}, statement.ID)
	s.ResetSequence()
	if err = s.WritePacket(append(command, 0, 1, 0, 0, 0)); err == nil { // no cursor, one iteration
		err = r.readFields()
	}
	if err != nil {
		r.close()
		return nil, s.Classify(err)
	}
	r.cells = make([][]byte, len(r.Fields))
	return r, nil
}

// close has no reply, and the next call notices a lost connection.
func (r *Rows) close() { _ = r.statement.Close() }

// Next returns a row's cells, as a RowFunc takes them, and its size. After the last row it returns nil.
// The call after it overwrites the list, and the cells last as long as their packet.
func (r *Rows) Next() (cells [][]byte, size int, _ error) {
	packet, err := r.reply()
	if err == nil && packet[0] != wire.EOF_HEADER {
		if err = splitRow(packet, r.Fields, r.cells); err == nil {
			return r.cells, len(packet), nil
		}
		r.session.Cut() // more rows may follow
	}
	r.close()
	return nil, 0, r.session.Classify(err)
}

func (r *Rows) reply() ([]byte, error) {
	packet, err := r.packets()
	switch {
	case err != nil:
		return nil, err
	case len(packet) == 0:
		return nil, wire.ErrMalformPacket
	case packet[0] == wire.ERR_HEADER:
		return nil, serverError(packet)
	default:
		return packet, nil
	}
}

func (r *Rows) readFields() error {
	packet, err := r.reply()
	if err != nil {
		return err
	}
	count, _, _ := wire.LengthEncodedInt(packet)
	if count == 0 {
		return &wire.MyError{Message: "the statement gives no rows: write a SELECT"}
	}
	for range count {
		if packet, err = r.reply(); err != nil {
			return err
		}
		field, err := wire.FieldData(slices.Clone(packet)).Parse()
		if err != nil {
			return err
		}
		r.Fields = append(r.Fields, field)
	}
	_, err = r.reply() // the EOF that Open asks for
	return err
}

// NumberSize returns the size of the cells of a type of binary numbers, and 0 for a type whose cells say their own.
func NumberSize(fieldType byte) int {
	switch fieldType {
	case wire.MYSQL_TYPE_TINY:
		return 1
	case wire.MYSQL_TYPE_SHORT, wire.MYSQL_TYPE_YEAR:
		return 2
	case wire.MYSQL_TYPE_INT24, wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_FLOAT:
		return 4
	case wire.MYSQL_TYPE_LONGLONG, wire.MYSQL_TYPE_DOUBLE:
		return 8
	default:
		return 0
	}
}

func splitRow(packet []byte, fields []*wire.Field, cells [][]byte) error {
	const firstBit = 2
	end := 1 + (len(fields)+firstBit+7)/8
	if len(packet) < end {
		return wire.ErrMalformPacket
	}
	nulls, rest := packet[1:end], packet[end:]
	for i, f := range fields {
		if bit := i + firstBit; nulls[bit/8]&(1<<(bit%8)) != 0 {
			cells[i] = nil
			continue
		}
		size := uint64(NumberSize(f.Type))
		if size == 0 {
			var n int
			size, _, n = wire.LengthEncodedInt(rest)
			rest = rest[n:]
		}
		if size > uint64(len(rest)) {
			return wire.ErrMalformPacket
		}
		cells[i], rest = rest[:size:size], rest[size:]
	}
	return nil
}
