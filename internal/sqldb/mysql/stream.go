package mysql

import (
	"context"
	"encoding/binary"
	"errors"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/plugin"
)

// RowFunc takes a row in the binary protocol: a cell for each column, without its length, and nil for NULL.
// The cells are valid until it returns.
type RowFunc func(cells [][]byte) error

// Stream runs a SELECT, gives its columns to begin, and its rows to the function that begin returns.
// It holds one row at a time. An error of either function is returned as it is, and ends the session.
//
// It uses the binary protocol, since as text the server sends only six digits of a FLOAT.
func (s *Session) Stream(ctx context.Context, query string, begin func([]*wire.Field) (RowFunc, error)) error {
	defer s.Watch(ctx)()
	statement, err := s.Prepare(query)
	if err != nil {
		return s.Classify(err)
	}
	defer statement.Close() // it has no reply, and the next call notices a lost connection
	if statement.Params > 0 {
		return plugin.Fatal(errors.New("the query has a ? outside quotes, but there are no parameters"))
	}
	command := binary.LittleEndian.AppendUint32([]byte{headerSize: wire.COM_STMT_EXECUTE}, statement.ID)
	s.ResetSequence()
	if err := s.WritePacket(append(command, 0, 1, 0, 0, 0)); err != nil { // no cursor, one iteration
		return s.Classify(err)
	}
	fields, err := s.readFields()
	if err != nil {
		return s.Classify(err)
	}
	each, err := begin(fields)
	cells := make([][]byte, len(fields))
	var packet []byte
	for err == nil {
		if packet, err = s.readReply(packet); err != nil || packet[0] == wire.EOF_HEADER {
			return s.Classify(err)
		}
		if err = s.Classify(splitRow(packet, fields, cells)); err == nil {
			err = each(cells)
		}
	}
	s.Cut() // or the rest of the table would have to be read
	return err
}

func (s *Session) readReply(reuse []byte) ([]byte, error) {
	packet, err := s.ReadPacketReuseMem(reuse[:0])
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

func (s *Session) readFields() ([]*wire.Field, error) {
	packet, err := s.readReply(nil)
	if err != nil {
		return nil, err
	}
	count, _, _ := wire.LengthEncodedInt(packet)
	if count == 0 {
		return nil, &wire.MyError{Message: "the statement gives no rows: write a SELECT"}
	}
	var fields []*wire.Field
	for range count {
		if packet, err = s.readReply(nil); err != nil {
			return nil, err
		}
		field, err := wire.FieldData(packet).Parse()
		if err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	_, err = s.readReply(packet) // the EOF that Open asks for
	return fields, err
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
		var size uint64
		switch f.Type {
		case wire.MYSQL_TYPE_TINY:
			size = 1
		case wire.MYSQL_TYPE_SHORT, wire.MYSQL_TYPE_YEAR:
			size = 2
		case wire.MYSQL_TYPE_INT24, wire.MYSQL_TYPE_LONG, wire.MYSQL_TYPE_FLOAT:
			size = 4
		case wire.MYSQL_TYPE_LONGLONG, wire.MYSQL_TYPE_DOUBLE:
			size = 8
		default:
			var n int
			size, _, n = wire.LengthEncodedInt(rest)
			rest = rest[n:]
		}
		if size > uint64(len(rest)) {
			return wire.ErrMalformPacket
		}
		cells[i], rest = rest[:size], rest[size:]
	}
	return nil
}
