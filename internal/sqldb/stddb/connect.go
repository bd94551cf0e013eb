package stddb

import (
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Dialer is what both drivers take to open their sockets.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Server is one place where a database may answer.
type Server struct {
	// Address names it in messages.
	Address string
	// TLS is nil for a server that is not asked for TLS.
	TLS *TLS
	// Timeout bounds the whole login. Zero means no bound.
	Timeout time.Duration
	// Login connects through the dialer, with the TLS config if that is not nil.
	Login func(ctx context.Context, dialer Dialer, config *tls.Config) (driver.Conn, error)
}

// Connect logs in to the first of the servers that can be reached.
func (p *Product) Connect(ctx context.Context, servers []Server) (c *Conn, err error) {
	for _, server := range servers {
		if c, err = p.connect(ctx, server); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
			break
		}
	}
	return c, err
}

func (p *Product) connect(ctx context.Context, s Server) (_ *Conn, err error) {
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	c := &Conn{line: &line{dialing: ctx}, server: p.Name + " at " + s.Address, product: p}
	stop := context.AfterFunc(ctx, c.line.cut)
	c.Driver, err = s.Login(context.WithoutCancel(ctx), c.line, s.TLS.config(c.line))
	if !stop() {
		err = ctx.Err()
	}
	shook, distrust := c.line.handshake()
	if err == nil && (shook || s.TLS == nil || s.TLS.Optional) {
		return c, nil
	}
	c.line.cut()
	switch refusal := p.Refusal(err); {
	case err == nil:
		return nil, plugin.Fatal(fmt.Errorf("%s passed the connection on to an address without TLS: correct its listener, or connect to that address", c.server))
	case distrust != nil:
		return nil, plugin.Fatal(fmt.Errorf("the certificate of %s is not trusted (%w): %s", c.server, distrust, p.Untrusted))
	case refusal == nil:
		return nil, plugin.Outage(fmt.Errorf("cannot reach %s: %w", c.server, err))
	case refusal.Class == plugin.ClassOutage:
		return nil, plugin.Outage(fmt.Errorf("%s takes no connections now: %w", c.server, refusal))
	default:
		return nil, plugin.Fatal(fmt.Errorf("%s refused the login; check connection.url, connection.user and connection.password: %w", c.server, refusal))
	}
}

// line holds a connection's sockets and knows what befell them. The drivers
// flatten many errors of the network and of TLS to text, which cannot be classed.
type line struct {
	// dialing ends with the login.
	dialing context.Context

	mu      sync.Mutex
	sockets []net.Conn
	isCut   bool
	// The rest is about the latest socket: a server may redirect its client.
	broken   bool
	shook    bool
	distrust error
}

// DialContext implements Dialer.
func (l *line) DialContext(_ context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 6}}
	conn, err := dialer.DialContext(l.dialing, network, address)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCut {
		return nil, errors.Join(net.ErrClosed, conn.Close())
	}
	l.sockets, l.broken, l.shook = append(l.sockets, conn), false, false
	return socket{conn, l}, nil
}

func (l *line) locked(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *line) cut() {
	l.locked(func() {
		l.isCut = true
		for _, s := range l.sockets {
			s.Close()
		}
	})
}

func (l *line) isBroken() (broken bool) {
	l.locked(func() { broken = l.broken || l.isCut })
	return broken
}

func (l *line) handshake() (shook bool, distrust error) {
	l.locked(func() { shook, distrust = l.shook, l.distrust })
	return shook, distrust
}

type socket struct {
	net.Conn
	line *line
}

func (s socket) Read(b []byte) (int, error)  { return s.note(s.Conn.Read(b)) }
func (s socket) Write(b []byte) (int, error) { return s.note(s.Conn.Write(b)) }

func (s socket) note(n int, err error) (int, error) {
	if err != nil {
		s.line.locked(func() { s.line.broken = true })
	}
	return n, err
}
