package dcpserver

import (
	"cmp"
	"encoding/binary"
	"strings"
	"time"

	"github.com/klauspost/compress/snappy"
)

// relativeExpiry is the longest expiry, in seconds, that counts from now.
const relativeExpiry = 30 * 24 * 60 * 60

func (c *conn) collectionID(p packet) reply {
	m := &c.cluster.manifest
	scope, name, _ := strings.Cut(cmp.Or(string(p.value), string(p.key)), ".")
	scope = cmp.Or(scope, "_default")
	if _, ok := m.scopes[scope]; !ok {
		return c.unknownName(StatusUnknownScope)
	}
	found, ok := m.collections[scope+"."+cmp.Or(name, "_default")]
	if !ok {
		return c.unknownName(StatusUnknownCollection)
	}
	return reply{extras: u32(u64(nil, m.uid), found.id)}
}

// keyValue serves get, set and delete.
func (c *conn) keyValue(p packet) reply {
	cluster := c.cluster
	v, index := c.vbucket(p)
	if index != 0 {
		return c.notMyVBucket()
	}
	id, prefix := uint64(0), 0
	if c.features[featureCollections] {
		if id, prefix = binary.Uvarint(p.key); prefix <= 0 {
			return reply{status: StatusInvalid}
		}
	}
	if !cluster.manifest.exists(uint32(id)) {
		return c.unknownName(StatusUnknownCollection)
	}
	doc := Document{Collection: cluster.manifest.byID[uint32(id)].name, Key: string(p.key[prefix:])}
	if doc.Key == "" || cluster.VBucketOf(doc.Key) != int(v.id) {
		return reply{status: StatusInvalid}
	}
	current := cluster.current(doc.Collection, doc.Key)
	var change Change
	switch exists := current != nil && !current.Deleted; {
	case !exists && (p.opcode != opSet || p.cas != 0):
		return reply{status: StatusNotFound}
	case p.opcode == opGet:
		return reply{cas: current.CAS, datatype: current.datatype, extras: u32(nil, current.Flags), value: current.Value}
	case p.cas != 0 && p.cas != current.CAS:
		return reply{status: StatusExists}
	case p.opcode == opDelete:
		change, _ = cluster.remove(doc.Collection, doc.Key, false)
	case !readSet(p, &doc):
		return reply{status: StatusInvalid}
	default:
		change = cluster.record(Change{Document: doc}).Change
	}
	done := reply{cas: change.CAS}
	if c.features[featureSeqnos] {
		done.extras = u64(u64(nil, v.failover[0].UUID), change.Seqno)
	}
	return done
}

// readSet fills in doc from a set request, and reports whether that was valid.
func readSet(p packet, doc *Document) bool {
	if len(p.extras) != 8 {
		return false
	}
	doc.Value, doc.Flags, doc.Expiry = p.value, binary.BigEndian.Uint32(p.extras), binary.BigEndian.Uint32(p.extras[4:])
	if doc.Expiry != 0 && doc.Expiry <= relativeExpiry {
		doc.Expiry += uint32(time.Now().Unix())
	}
	var err error
	if p.datatype&datatypeSnappy != 0 {
		doc.Value, err = snappy.Decode(nil, p.value)
	}
	return err == nil
}
