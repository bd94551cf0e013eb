// Package relay passes TCP connections on to a server, so that a test can cause an outage of one that it does not run.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Relay listens on loopback until its test ends.
type Relay struct {
	Address string

	mu   sync.Mutex
	open context.Context
	cut  context.CancelFunc
}

// Start relays to the server at an address.
func Start(t testing.TB, server string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String()}
	r.restore()
	t.Cleanup(func() {
		listener.Close()
		r.Interrupt()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, server)
		}
	}()
	return r
}

func (r *Relay) serve(client net.Conn, address string) {
	defer client.Close()
	r.mu.Lock()
	open := r.open
	r.mu.Unlock()
	server, err := new(net.Dialer).DialContext(open, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(gate{open, to}, from) // either side may end it
		to.Close()
	}
	defer context.AfterFunc(open, func() { client.Close() })()
	go pass(client, server)
	pass(server, client)
}

// gate lets nothing through once Interrupt has returned, though the sockets close a moment later.
type gate struct {
	open context.Context
	to   io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	if err := g.open.Err(); err != nil {
		return 0, err
	}
	return g.to.Write(b)
}

// Interrupt ends all connections, and lets no new one through until restore is called.
func (r *Relay) Interrupt() (restore func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
	return r.restore
}

func (r *Relay) restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open, r.cut = context.WithCancel(context.Background())
}
