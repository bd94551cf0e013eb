package dcpserver

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Opcode names a command.
type Opcode byte

// The commands that [Cluster.FailRequests] is of use for.
const (
	OpSelectBucket  Opcode = 0x89
	OpClusterMap    Opcode = 0xb5
	OpManifest      Opcode = 0xba
	OpAllSeqnos     Opcode = 0x48
	OpObserveSeqno  Opcode = 0x91
	OpOpen          Opcode = 0x50
	OpStreamRequest Opcode = 0x53
	OpFailoverLog   Opcode = 0x54
)

const (
	opGet           Opcode = 0x00
	opSet           Opcode = 0x01
	opDelete        Opcode = 0x04
	opNoop          Opcode = 0x0a
	opVersion       Opcode = 0x0b
	opStat          Opcode = 0x10
	opHello         Opcode = 0x1f
	opSASLList      Opcode = 0x20
	opSASLAuth      Opcode = 0x21
	opSASLStep      Opcode = 0x22
	opCloseStream   Opcode = 0x52
	opStreamEnd     Opcode = 0x55
	opMarker        Opcode = 0x56
	opMutation      Opcode = 0x57
	opDeletion      Opcode = 0x58
	opExpiration    Opcode = 0x59
	opDCPNoop       Opcode = 0x5c
	opBufferAck     Opcode = 0x5d
	opControl       Opcode = 0x5e
	opSystemEvent   Opcode = 0x5f
	opSeqnoAdvanced Opcode = 0x64
	opCollectionID  Opcode = 0xbb
	opErrorMap      Opcode = 0xfe
)

// Status is the outcome of a request.
type Status uint16

// The statuses that the server answers with.
const (
	StatusOK                Status = 0x00
	StatusNotFound          Status = 0x01
	StatusExists            Status = 0x02
	StatusInvalid           Status = 0x04
	StatusNotMyVBucket      Status = 0x07
	StatusNoBucket          Status = 0x08
	StatusAuthError         Status = 0x20
	StatusAuthContinue      Status = 0x21
	StatusRange             Status = 0x22
	StatusRollback          Status = 0x23
	StatusNoAccess          Status = 0x24
	StatusUnknownCommand    Status = 0x81
	StatusNotSupported      Status = 0x83
	StatusTemporaryFailure  Status = 0x86
	StatusUnknownCollection Status = 0x88
	StatusUnknownScope      Status = 0x8c
)

const (
	magicRequest  = 0x80
	magicResponse = 0x81
	headerSize    = 24
	// maxBody is the largest document, 20 MiB, with room for its attributes.
	maxBody = 22 << 20

	datatypeJSON   = 0x01
	datatypeSnappy = 0x02
	datatypeXattr  = 0x04
)

// packet is one message in either direction.
type packet struct {
	magic    byte
	opcode   Opcode
	datatype byte
	// vbucket holds the status in a response.
	vbucket            uint16
	opaque             uint32
	cas                uint64
	extras, key, value []byte
}

func readPacket(r io.Reader) (packet, error) {
	var h [headerSize]byte
	if _, err := io.ReadFull(r, h[:]); err != nil {
		return packet{}, err
	}
	keyEnd := int(h[4]) + int(binary.BigEndian.Uint16(h[2:]))
	size := int(binary.BigEndian.Uint32(h[8:]))
	if h[0] != magicRequest && h[0] != magicResponse || size < keyEnd || size > maxBody {
		return packet{}, fmt.Errorf("malformed header % x", h)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return packet{}, err
	}
	return packet{
		magic: h[0], opcode: Opcode(h[1]), datatype: h[5],
		vbucket: binary.BigEndian.Uint16(h[6:]),
		opaque:  binary.BigEndian.Uint32(h[12:]),
		cas:     binary.BigEndian.Uint64(h[16:]),
		extras:  body[:h[4]], key: body[h[4]:keyEnd], value: body[keyEnd:],
	}, nil
}

func (p *packet) appendTo(b []byte) []byte {
	b = append(b, p.magic, byte(p.opcode))
	b = u16(b, uint16(len(p.key)))
	b = append(b, byte(len(p.extras)), p.datatype)
	b = u16(b, p.vbucket)
	b = u32(b, uint32(len(p.extras)+len(p.key)+len(p.value)))
	b = u32(b, p.opaque)
	b = u64(b, p.cas)
	return append(append(append(b, p.extras...), p.key...), p.value...)
}

func u16(b []byte, n uint16) []byte { return binary.BigEndian.AppendUint16(b, n) }
func u32(b []byte, n uint32) []byte { return binary.BigEndian.AppendUint32(b, n) }
func u64(b []byte, n uint64) []byte { return binary.BigEndian.AppendUint64(b, n) }

// reply is a response without the fields that it takes from its request.
type reply struct {
	status             Status
	datatype           byte
	cas                uint64
	extras, key, value []byte
}
