package dcpserver

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// The features of HELLO that the server agrees to.
const (
	featureNoDelay      = 0x03
	featureSeqnos       = 0x04
	featureXattr        = 0x06
	featureErrors       = 0x07
	featureSelectBucket = 0x08
	featureSnappy       = 0x0a
	featureJSON         = 0x0b
	featureCollections  = 0x12
)

const (
	stateAlive   = 0
	stateActive  = 1
	stateReplica = 2
)

func (c *conn) handle(p packet) {
	switch {
	case p.magic == magicResponse:
		if p.opcode == opDCPNoop && c.producer != nil {
			c.producer.noopAnswered()
		}
	case p.opcode == opBufferAck && c.producer != nil && len(p.extras) == 4:
		c.producer.acknowledge(int(binary.BigEndian.Uint32(p.extras)))
	default:
		c.respond(p, c.answer(p))
	}
}

func (c *conn) answer(p packet) reply {
	cluster := c.cluster
	if status, fails := cluster.faults.nextFailure(p.opcode); fails {
		return reply{status: status}
	}
	switch p.opcode {
	case opNoop:
		return reply{}
	case opVersion:
		if cluster.options.Before72 {
			return reply{value: []byte("7.1.0-1000")}
		}
		return reply{value: []byte("7.6.0-1000")}
	case opHello:
		return c.hello(p)
	case opErrorMap:
		return reply{value: []byte(`{"version":1,"revision":1,"errors":{}}`)}
	case opSASLList:
		return reply{value: []byte(strings.Join(cluster.mechanisms(), " "))}
	case opSASLAuth:
		return c.startLogin(p)
	case opSASLStep:
		return c.continueLogin(p)
	}
	switch {
	case !c.loggedIn:
		return reply{status: StatusNoAccess}
	case p.opcode == OpSelectBucket:
		// The server does not tell a missing bucket from a forbidden one.
		if c.selected = string(p.key) == cluster.options.Bucket; !c.selected {
			return reply{status: StatusNoAccess}
		}
		return reply{}
	case p.opcode == OpClusterMap && !c.selected:
		return reply{datatype: datatypeJSON, value: mustJSON(cluster.globalMap(c.node))}
	case !c.selected:
		return reply{status: StatusNoBucket}
	}
	return c.answerForBucket(p)
}

func (c *conn) answerForBucket(p packet) reply {
	switch p.opcode {
	case OpClusterMap:
		return reply{datatype: datatypeJSON, value: c.cluster.bucketMap(c.node)}
	case OpManifest:
		if c.cluster.options.Before70 {
			return reply{status: StatusNotSupported}
		}
		return reply{datatype: datatypeJSON, value: c.cluster.manifest.encode()}
	case opCollectionID:
		return c.collectionID(p)
	case opGet, opSet, opDelete:
		return c.keyValue(p)
	case OpAllSeqnos:
		return c.allSeqnos(p)
	case opStat:
		return c.stats(p)
	case OpObserveSeqno:
		return c.observe(p)
	case OpFailoverLog:
		v, index := c.vbucket(p)
		if index < 0 {
			return c.notMyVBucket()
		}
		return reply{value: v.copies[index].failover.encode()}
	case OpOpen:
		return c.open(p)
	case opControl, OpStreamRequest, opCloseStream, opBufferAck:
		if c.producer == nil {
			return reply{status: StatusInvalid}
		}
		return c.producer.answer(p)
	}
	return reply{status: StatusUnknownCommand}
}

func (c *conn) hello(p packet) reply {
	c.features = map[uint16]bool{}
	var agreed []byte
	for asked := p.value; len(asked) >= 2; asked = asked[2:] {
		switch feature := binary.BigEndian.Uint16(asked); feature {
		case featureNoDelay, featureSeqnos, featureXattr, featureErrors, featureSelectBucket,
			featureSnappy, featureJSON, featureCollections:
			if feature != featureCollections || !c.cluster.options.Before70 {
				c.features[feature] = true
				agreed = u16(agreed, feature)
			}
		}
	}
	return reply{value: agreed}
}

// vbucket returns a request's vBucket and the copy that this node has, or -1.
func (c *conn) vbucket(p packet) (*vbucket, int) {
	if int(p.vbucket) >= len(c.cluster.vbuckets) {
		return nil, -1
	}
	v := c.cluster.vbuckets[p.vbucket]
	return v, v.copyOn(c.node)
}

func (c *conn) notMyVBucket() reply {
	return reply{status: StatusNotMyVBucket, datatype: datatypeJSON, value: c.cluster.bucketMap(c.node)}
}

// unknownName is the reply for a collection or scope that the manifest lacks.
func (c *conn) unknownName(status Status) reply {
	return reply{status: status, datatype: datatypeJSON, value: mustJSON(object{"manifest_uid": hex(c.cluster.manifest.uid)})}
}

func (c *conn) allSeqnos(p packet) reply {
	state, wanted := uint32(stateAlive), filter{}
	if len(p.extras) >= 4 {
		state = binary.BigEndian.Uint32(p.extras)
	}
	if len(p.extras) == 8 {
		id := binary.BigEndian.Uint32(p.extras[4:])
		if !c.cluster.manifest.exists(id) {
			return c.unknownName(StatusUnknownCollection)
		}
		wanted.collections = map[uint32]bool{id: true}
	} else if !c.features[featureCollections] {
		wanted.collections = map[uint32]bool{0: true}
	}
	var value []byte
	for _, v := range c.cluster.vbuckets {
		index := v.copyOn(c.node)
		if index < 0 || state != stateAlive && state != stateOf(index) {
			continue
		}
		high := v.highOn(index)
		for high > 0 && !wanted.passes(v.items[high-1], &c.cluster.manifest) {
			high--
		}
		value = u64(u16(value, v.id), high)
	}
	return reply{value: value}
}

func stateOf(copyIndex int) uint32 {
	if copyIndex == 0 {
		return stateActive
	}
	return stateReplica
}

func (c *conn) observe(p packet) reply {
	v, index := c.vbucket(p)
	if len(p.value) != 8 {
		return reply{status: StatusInvalid}
	}
	if index < 0 {
		return c.notMyVBucket()
	}
	held, asked := v.copies[index], binary.BigEndian.Uint64(p.value)
	current := max(v.highOn(index), held.persisted)
	end, known := held.failover.branchEnd(asked, current)
	if !known {
		return reply{status: StatusNotFound}
	}
	value := u64(u64(u64(u16([]byte{0}, v.id), held.failover[0].UUID), c.cluster.onDisk(held)), current)
	if asked != held.failover[0].UUID {
		// The second format adds where the branch that was asked about ended.
		value[0] = 1
		value = u64(u64(value, asked), end)
	}
	return reply{value: value}
}

func (c *Cluster) onDisk(held vbucketCopy) uint64 {
	if c.options.Ephemeral {
		return 0
	}
	return held.persisted
}

// stats serves the group vbucket-seqno: a response for each number, then an
// empty one.
func (c *conn) stats(p packet) reply {
	group, only, _ := strings.Cut(string(p.key), " ")
	if group != "vbucket-seqno" {
		return reply{status: StatusNotFound}
	}
	for _, v := range c.cluster.vbuckets {
		index := v.copyOn(c.node)
		if index < 0 || only != "" && only != strconv.Itoa(int(v.id)) {
			continue
		}
		for name, n := range map[string]uint64{
			"high_seqno": v.highOn(index), "purge_seqno": v.purged,
			"uuid": v.copies[index].failover[0].UUID, "last_persisted_seqno": c.cluster.onDisk(v.copies[index]),
		} {
			c.respond(p, reply{key: fmt.Appendf(nil, "vb_%d:%s", v.id, name), value: strconv.AppendUint(nil, n, 10)})
		}
	}
	return reply{}
}
