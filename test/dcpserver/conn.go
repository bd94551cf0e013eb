package dcpserver

import (
	"bufio"
	"crypto/tls"
	"net"
	"time"

	"github.com/xdg-go/scram"
)

// writeSize is about how much a connection encodes for one write.
const writeSize = 256 << 10

// conn is a client's connection. One goroutine answers requests into out, and
// another sends out, followed by what the streams have ready.
type conn struct {
	cluster *Cluster
	node    *node
	socket  net.Conn
	// work holds a token while the sender has something to look at.
	work chan struct{}
	out  []byte

	features  map[uint16]bool
	mechanism string
	scram     *scram.ServerConversation
	loggedIn  bool
	selected  bool
	// producer is set once the client has opened DCP.
	producer *producer

	closed bool
	// silent makes it ignore all it reads, and send nothing.
	silent bool
	// hangUp ends the connection after the bytes that are being encoded.
	hangUp bool
}

func (c *Cluster) accept(n *node, listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		link := &conn{cluster: c, node: n, socket: socket, work: make(chan struct{}, 1)}
		c.mu.Lock()
		if c.closed || n.down {
			link.close()
		} else {
			c.conns[link] = struct{}{}
			c.running.Go(link.receive)
			c.running.Go(link.send)
		}
		c.mu.Unlock()
	}
}

func (c *conn) receive() {
	defer func() {
		defer c.cluster.lock()()
		c.close()
	}()
	if secure, ok := c.socket.(*tls.Conn); ok {
		if secure.Handshake() != nil {
			return
		}
		state := secure.ConnectionState()
		c.cluster.mu.Lock()
		c.loggedIn = certified(&state)
		c.cluster.mu.Unlock()
	}
	for reader := bufio.NewReader(c); ; {
		p, err := readPacket(reader)
		if err != nil {
			return
		}
		c.cluster.mu.Lock()
		if !c.closed && !c.silent {
			c.handle(p)
			c.wake()
		}
		c.cluster.mu.Unlock()
	}
}

// Read reads from the socket, past the tap.
func (c *conn) Read(b []byte) (int, error) {
	n, err := c.socket.Read(b)
	c.tap(true, b[:n])
	return n, err
}

func (c *conn) tap(fromClient bool, b []byte) {
	if tap := c.cluster.options.Tap; tap != nil && len(b) > 0 {
		tap(c.socket.RemoteAddr(), fromClient, b)
	}
}

func (c *conn) send() {
	var b []byte
	for {
		c.cluster.mu.Lock()
		b = c.fill(b[:0])
		closed, hangUp, noopAfter := c.closed, c.hangUp, c.noopInterval()
		c.cluster.mu.Unlock()
		if closed {
			return
		}
		if len(b) == 0 {
			c.idle(noopAfter)
			continue
		}
		c.tap(false, b)
		if _, err := c.socket.Write(b); err != nil {
			return
		}
		if hangUp {
			// A full close could reset the connection and take the last bytes with it.
			_ = c.socket.(interface{ CloseWrite() error }).CloseWrite()
			return
		}
	}
}

func (c *conn) fill(b []byte) []byte {
	if c.silent || c.closed {
		return b
	}
	b, c.out = append(b, c.out...), c.out[:0]
	if c.producer != nil {
		b = c.producer.fill(b)
	}
	if c.hangUp {
		c.silence()
	}
	return b
}

// idle waits for work, or queues a noop if none comes in time.
func (c *conn) idle(noopAfter time.Duration) {
	var due <-chan time.Time
	if noopAfter > 0 {
		due = time.After(noopAfter)
	}
	select {
	case <-c.work:
	case <-due:
		defer c.cluster.lock()()
		c.producer.noop()
	}
}

func (c *conn) wake() {
	select {
	case c.work <- struct{}{}:
	default:
	}
}

func (c *conn) respond(to packet, r reply) {
	if !c.features[featureJSON] {
		r.datatype &^= datatypeJSON
	}
	response := packet{
		magic: magicResponse, opcode: to.opcode, opaque: to.opaque, vbucket: uint16(r.status),
		datatype: r.datatype, cas: r.cas, extras: r.extras, key: r.key, value: r.value,
	}
	c.out = response.appendTo(c.out)
}

func (c *conn) silence() {
	c.silent = true
	if c.producer != nil {
		for _, s := range c.producer.streams {
			s.detach()
		}
	}
}

func (c *conn) close() {
	c.silence()
	c.closed = true
	delete(c.cluster.conns, c)
	c.wake()
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		// Closing TLS in good order writes, which can block.
		socket = secure.NetConn()
	}
	_ = socket.Close()
}
