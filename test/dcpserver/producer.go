package dcpserver

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"time"
)

// The flags that open a DCP connection.
const (
	OpenProducer    = 0x001
	OpenXattrs      = 0x004
	OpenNoValue     = 0x008
	OpenDeleteTimes = 0x020
	// OpenNoValueKeepDatatype is OpenNoValue with the body's datatype.
	OpenNoValueKeepDatatype = 0x040
	// OpenDeletedUserXattrs keeps user attributes, such as "txn", on deletions.
	OpenDeletedUserXattrs = 0x100

	openKnown = OpenProducer | OpenXattrs | OpenNoValue | OpenDeleteTimes | OpenNoValueKeepDatatype | OpenDeletedUserXattrs
)

const (
	maxConnectionName = 200
	// noopPatience is how long a noop may go unanswered.
	noopPatience = 6 * time.Minute
)

// producer is the DCP side of a connection.
type producer struct {
	conn     *conn
	name     string
	flags    uint32
	controls map[string]string
	streams  map[uint16]*stream
	// ready holds the streams that may have something to send, in turn.
	ready []*stream
	// window is the size of the consumer's buffer, or 0 for no flow control.
	window, unacknowledged int
	noopSent               time.Time
	noopsAnswered          int
}

func (c *conn) open(p packet) reply {
	if len(p.extras) != 8 || len(p.key) == 0 || len(p.key) > maxConnectionName || c.producer != nil {
		return reply{status: StatusInvalid}
	}
	flags := binary.BigEndian.Uint32(p.extras[4:])
	switch {
	case flags&^openKnown != 0:
		return reply{status: StatusInvalid}
	case flags&OpenProducer == 0:
		return reply{status: StatusNotSupported}
	case c.cluster.faults.revoked:
		return reply{status: StatusNoAccess}
	}
	for other := range c.cluster.conns {
		// The new holder of a name evicts the old. A dead link hears nothing of it.
		if other.node == c.node && other.producer != nil && other.producer.name == string(p.key) && !other.silent {
			other.close()
		}
	}
	c.producer = &producer{conn: c, name: string(p.key), flags: flags, controls: map[string]string{}, streams: map[uint16]*stream{}}
	return reply{}
}

func (p *producer) answer(request packet) reply {
	switch request.opcode {
	case opControl:
		return reply{status: p.control(string(request.key), string(request.value))}
	case OpStreamRequest:
		return p.requestStream(request)
	case opCloseStream:
		s := p.streams[request.vbucket]
		if s == nil {
			return reply{status: StatusNotFound}
		}
		if p.enabled("send_stream_end_on_client_close_stream") {
			s.end(EndClosed)
		} else {
			s.detach()
		}
		return reply{}
	}
	return reply{status: StatusInvalid}
}

func (p *producer) control(name, value string) Status {
	cluster := p.conn.cluster
	if slices.Contains(cluster.faults.refusedControls, name) {
		return StatusInvalid
	}
	number, err := strconv.ParseUint(value, 10, 32)
	valid := value == "true" || value == "false"
	switch name {
	case "enable_noop", "enable_expiry_opcode", "send_stream_end_on_client_close_stream", "supports_cursor_dropping":
	case "force_value_compression":
		valid = valid && p.conn.features[featureSnappy]
	case "change_streams":
		if !cluster.options.History {
			return StatusNotSupported
		}
	case "set_priority":
		valid = value == "low" || value == "medium" || value == "high"
	case "backfill_order":
		valid = value == "round-robin" || value == "sequential"
	case "set_noop_interval":
		valid = err == nil && number > 0
	case "connection_buffer_size":
		if valid = err == nil; valid {
			p.window = int(number)
		}
	default:
		valid = false
	}
	if !valid {
		return StatusInvalid
	}
	p.controls[name] = value
	return StatusOK
}

func (p *producer) enabled(control string) bool { return p.controls[control] == "true" }

// noopInterval returns how long the connection may be idle, or 0 for ever.
func (c *conn) noopInterval() time.Duration {
	if c.producer == nil || c.silent || !c.producer.enabled("enable_noop") {
		return 0
	}
	seconds, _ := strconv.Atoi(c.producer.controls["set_noop_interval"])
	return cmp.Or(c.cluster.options.NoopInterval, time.Duration(seconds)*time.Second, 20*time.Second)
}

func (p *producer) noop() {
	switch {
	case p.noopSent.IsZero():
		p.noopSent = time.Now()
		// No stream has this opaque.
		noop := packet{magic: magicRequest, opcode: opDCPNoop, opaque: 1<<31 + uint32(p.noopsAnswered)}
		p.conn.out = noop.appendTo(p.conn.out)
	case time.Since(p.noopSent) > noopPatience && !p.conn.silent:
		p.conn.close()
	}
}

func (p *producer) noopAnswered() {
	p.noopSent = time.Time{}
	p.noopsAnswered++
}

func (p *producer) acknowledge(bytes int) { p.unacknowledged = max(0, p.unacknowledged-bytes) }

// fill appends messages, one from each ready stream in turn. The last may
// overrun the window, so that a document larger than the window gets through.
func (p *producer) fill(b []byte) []byte {
	for len(p.ready) > 0 && len(b) < writeSize && !p.conn.hangUp && (p.window == 0 || p.unacknowledged < p.window) {
		s := p.ready[0]
		p.ready, s.queued = p.ready[1:], false
		before := len(b)
		if b = s.next(b); len(b) > before {
			p.unacknowledged += len(b) - before
			s.enqueue()
		}
	}
	return b
}
