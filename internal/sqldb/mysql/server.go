package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"net"
	"os"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const mariaDBSubprotocol = "mariadb"

// Server is the way to log in to a server, as the properties of Java's drivers describe it.
type Server struct {
	// Address is host:port.
	Address string
	// Database is the session's default one, or "".
	Database string

	user, password string
	timeout        time.Duration
	tls            *tls.Config
	tlsOptional    bool
	keys           keyPolicy
}

// NewServer takes the target's properties about the login and TLS. It reports what is wrong through the target.
func NewServer(t *sqldb.Target, address string) Server {
	mode := takeSSLMode(t)
	return Server{
		Address: address, user: t.Text("user", t.User), password: t.Text("password", t.Password.Reveal()),
		timeout: time.Duration(cmp.Or(t.Count("connectTimeout", 0), 30_000)) * time.Millisecond,
		tls:     takeTLS(t, mode), tlsOptional: mode == sslPreferred, keys: takeKeyPolicy(t),
	}
}

func takeKeyPolicy(t *sqldb.Target) keyPolicy {
	policy := keyPolicy{anyKey: t.Bool("allowPublicKeyRetrieval", false)}
	if path := t.Text("serverRSAPublicKeyFile", ""); path != "" {
		file, _ := os.ReadFile(path) // one that cannot be read holds no key
		if block, _ := pem.Decode(file); block != nil {
			return keyPolicy{pinned: block.Bytes}
		}
		t.BadProperty("serverRSAPublicKeyFile", "must name a readable PEM file, such as the server's public_key.pem")
	}
	return policy
}

// Session is a connection that has logged in. Its character set is utf8mb4.
type Session struct {
	*client.Conn
	// TLS is the configuration in use, or nil if the connection is not encrypted.
	TLS *tls.Config

	address string
	socket  net.Conn
}

// Open logs in. Its error is classed. The options may set the client's capabilities and attributes.
func (s Server) Open(ctx context.Context, options ...client.Option) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	socket, err := s.dial(ctx)
	if err != nil {
		return nil, s.loginError(err)
	}
	session := &Session{TLS: socket.tls, address: s.Address, socket: socket}
	defer session.Watch(ctx)()
	if session.Conn, err = s.login(ctx, socket, options); err != nil {
		socket.Close()
		return nil, s.loginError(cmp.Or(socket.refusal, ctx.Err(), err))
	}
	return session, nil
}

func (s Server) login(ctx context.Context, socket *loginSocket, options []client.Option) (conn *client.Conn, err error) {
	defer func() {
		if recover() != nil { // the client indexes the server's packets without looking at their length
			err = errNotMySQL
		}
	}()
	dialed := func(context.Context, string, string) (net.Conn, error) { return socket, nil }
	return client.ConnectWithDialer(ctx, "tcp", s.Address, s.user, s.password, s.Database, dialed,
		append([]client.Option{func(c *client.Conn) error {
			c.SetTLSConfig(socket.tls)
			c.UnsetCapability(wire.CLIENT_DEPRECATE_EOF) // so that every server ends a result's columns in one way
			return c.SetCollation("utf8mb4_general_ci")  // every version of both servers has it
		}}, options...)...)
}

// Dial is the dialer for a client that logs in by itself, with the TLS of a [Session].
// It keeps the password from a server that should not get it, as Open does.
func (s Server) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	socket, err := s.dial(ctx)
	if err != nil {
		return nil, s.loginError(err)
	}
	return socket, nil
}

// Watch cuts the connection if ctx ends before stop is called. The client's own calls take no context.
func (s *Session) Watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, s.Cut)
}

// Cut closes the socket without a goodbye. Any goroutine may call it.
func (s *Session) Cut() { _ = s.socket.Close() }

// Close ends the session, which rolls back what is open.
func (s *Session) Close() {
	_ = s.socket.SetDeadline(time.Now().Add(time.Second))
	_ = s.Quit() // spares the server's log a warning
	s.Cut()
}

// String names the server for messages.
func (s *Session) String() string { return "MySQL at " + s.address }
