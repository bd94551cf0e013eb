package binlog

import (
	"net"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
)

const (
	blockSize  = 256 << 10
	packetHead = 4
	// fullPacket is the size of a packet that the next one continues.
	fullPacket = 1<<24 - 1
)

// socket reads a long answer in large steps and without copying, which the client's own reading would not.
type socket struct {
	conn     net.Conn
	patience time.Duration
	// buffer starts with a packet that is not whole yet.
	buffer []byte
}

func newSocket(session *mysql.Session, patience time.Duration) *socket {
	return &socket{conn: session.Conn.Conn.Conn, patience: patience}
}

// block returns one or more whole packets.
func (s *socket) block() ([]byte, error) {
	const leastRoom = 16 << 10
	for {
		whole, wanted := 0, packetHead
		for len(s.buffer)-whole >= packetHead {
			if wanted += int(Little(s.buffer[whole : whole+3])); len(s.buffer)-whole < wanted {
				break
			}
			whole, wanted = whole+wanted, packetHead
		}
		if block := s.buffer[:whole]; whole > 0 {
			s.buffer = s.buffer[whole:]
			return block, nil
		}
		if cap(s.buffer) < wanted || cap(s.buffer)-len(s.buffer) < leastRoom && cap(s.buffer) < blockSize {
			s.buffer = append(make([]byte, 0, max(wanted, blockSize)), s.buffer...)
		}
		if s.patience > 0 {
			_ = s.conn.SetReadDeadline(time.Now().Add(s.patience)) // a closed socket fails the read
		}
		n, err := s.conn.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		if s.buffer = s.buffer[:len(s.buffer)+n]; n == 0 && err != nil {
			return nil, err
		}
	}
}

// cutPacket takes a packet's payload off a block, joined with those that continue it.
func cutPacket(block *[]byte, more func() ([]byte, error)) (whole []byte, err error) {
	for {
		if len(*block) == 0 {
			if *block, err = more(); err != nil {
				return nil, err
			}
		}
		end := packetHead + int(Little((*block)[:3]))
		part := (*block)[packetHead:end:end]
		if *block = (*block)[end:]; whole == nil {
			whole = part
		} else {
			whole = append(whole, part...)
		}
		if len(part) < fullPacket {
			return whole, nil
		}
	}
}
