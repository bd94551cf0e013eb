package mysql

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"io"
	"net"
	"slices"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"
)

// keyPolicy says which RSA keys a password may be encrypted with when there is no TLS.
type keyPolicy struct {
	anyKey bool
	pinned []byte
}

// loginSocket does what the client leaves out. It reads the greeting first, to see whether the
// server offers TLS. And without TLS it stops the client from answering a request that would
// give the password to whoever sits in between.
type loginSocket struct {
	net.Conn
	tls      *tls.Config
	keys     keyPolicy
	greeting []byte
	// heard is what the server has sent since the client last wrote, while guarding.
	heard    []byte
	guarding bool
	refusal  error
}

const (
	headerSize  = 4
	maxGreeting = 1 << 10
)

func (s Server) dial(ctx context.Context) (*loginSocket, error) {
	dialer := net.Dialer{
		Timeout:         s.timeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 6},
	}
	conn, err := dialer.DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	socket := &loginSocket{Conn: conn, keys: s.keys}
	offersTLS, err := socket.readGreeting()
	switch {
	case err != nil:
	case s.tls != nil && offersTLS:
		socket.tls = s.tls.Clone()
		socket.tls.ServerName, _, _ = net.SplitHostPort(s.Address)
	case s.tls != nil && !s.tlsOptional:
		err = errNoTLS
	default:
		socket.guarding = true
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return socket, nil
}

func (s *loginSocket) readGreeting() (offersTLS bool, err error) {
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(s.Conn, header); err != nil {
		return false, err
	}
	size := binary.LittleEndian.Uint32(header) // the sequence number in its top byte is 0
	if size < 3 || size > maxGreeting {
		return false, errNotMySQL
	}
	s.greeting = slices.Concat(header, make([]byte, size))
	body := s.greeting[headerSize:]
	if _, err := io.ReadFull(s.Conn, body); err != nil {
		return false, err
	}
	if body[0] == wire.ERR_HEADER {
		return false, serverError(body)
	}
	const capabilitiesAt = 13 // after the version: the connection's id, eight bytes of salt and a filler
	_, rest, _ := bytes.Cut(body, []byte{0})
	if body[0] != wire.ClassicProtocolVersion || len(rest) < capabilitiesAt+2 {
		return false, errNotMySQL
	}
	return uint32(binary.LittleEndian.Uint16(rest[capabilitiesAt:]))&wire.CLIENT_SSL != 0, nil
}

func (s *loginSocket) Read(p []byte) (n int, err error) {
	if len(s.greeting) > 0 {
		n = copy(p, s.greeting)
		s.greeting = s.greeting[n:]
		return n, nil
	}
	n, err = s.Conn.Read(p)
	if s.guarding {
		s.heard = append(s.heard, p[:n]...)
	}
	return n, err
}

func (s *loginSocket) Write(p []byte) (int, error) {
	if s.guarding {
		if s.refusal = s.keys.judge(s.heard); s.refusal != nil {
			return 0, s.refusal
		}
		s.heard, s.guarding = nil, p[3] != 0 // a command starts the sequence again, so the login is over
	}
	return s.Conn.Write(p)
}

// judge says why the client must not answer what the server has sent.
func (k keyPolicy) judge(request []byte) error {
	if bytes.Contains(request, []byte(wire.AUTH_CLEAR_PASSWORD)) {
		return errClearPassword
	}
	const keyAt = headerSize + 1
	if k.anyKey || !bytes.Contains(request, []byte("-----BEGIN")) {
		return nil
	}
	if k.pinned == nil {
		return errKeyRetrieval
	}
	if block, _ := pem.Decode(request[keyAt:]); block == nil || !bytes.Equal(block.Bytes, k.pinned) {
		return errOtherKey
	}
	return nil
}
