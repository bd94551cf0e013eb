package dcpserver

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/snappy"
)

func (s *stream) message(b []byte, p packet) []byte {
	p.magic, p.vbucket, p.opaque = magicRequest, s.vbucket.id, s.opaque
	return p.appendTo(b)
}

func (s *stream) appendEvent(b []byte, it *item) []byte {
	const version = 0
	event := it.event
	value := u32(u64(nil, event.manifestUID), event.scopeID)
	if event.aboutCollection() {
		value = u32(value, event.collectionID)
	}
	extras := append(u32(u64(nil, it.Seqno), event.kind), version)
	return s.message(b, packet{opcode: opSystemEvent, extras: extras, key: []byte(event.name), value: value})
}

func (s *stream) appendChange(b []byte, it *item) []byte {
	producer, aware := s.conn.producer, s.conn.features[featureCollections]
	key := make([]byte, 0, 256)
	if aware {
		key = binary.AppendUvarint(key, uint64(it.collectionID))
	}
	value, datatype := producer.value(it)
	opcode, extras := opDeletion, u64(u64(make([]byte, 0, 32), it.Seqno), it.Rev)
	deletedAt := uint32(it.CAS / uint64(time.Second))
	switch {
	case !it.Deleted:
		// The zeros are the lock time, the size of extended metadata and a spare byte.
		opcode, extras = opMutation, append(u32(u32(extras, it.Flags), it.Expiry), 0, 0, 0, 0, 0, 0, 0)
	case it.Expired && producer.enabled("enable_expiry_opcode"):
		opcode, extras = opExpiration, u32(extras, deletedAt)
	case aware || producer.flags&OpenDeleteTimes != 0 || producer.enabled("enable_expiry_opcode"):
		extras = append(u32(extras, deletedAt), 0)
	default:
		extras = u16(extras, 0)
	}
	return s.message(b, packet{opcode: opcode, datatype: datatype, cas: it.CAS, extras: extras, key: append(key, it.Key...), value: value})
}

// value returns as much of a document as the consumer asked for.
func (p *producer) value(it *item) (value []byte, datatype byte) {
	cluster, features := p.conn.cluster, p.conn.features
	value, packed := it.Value, it.packed
	if features[featureJSON] && p.flags&OpenNoValue == 0 {
		datatype = it.datatype
	}
	if p.flags&(OpenNoValue|OpenNoValueKeepDatatype) != 0 {
		value, packed = nil, nil
	}
	xattrs := it.Xattrs
	if it.Deleted && p.flags&OpenDeletedUserXattrs == 0 {
		xattrs = systemXattrs(xattrs)
	}
	if p.flags&OpenXattrs != 0 && len(xattrs) > 0 {
		value, packed = append(encodeXattrs(xattrs), value...), nil
		datatype |= datatypeXattr
	}
	switch {
	case !features[featureSnappy] || len(value) == 0:
		return value, datatype
	case cluster.faults.corruptItems > 0:
		cluster.faults.corruptItems--
		// It promises 100 bytes, then copies from before its own start.
		packed = []byte{100, 0xfe, 0xff, 0xff}
	case !cluster.options.Compress && !p.enabled("force_value_compression"):
		return value, datatype
	case packed == nil:
		packed = snappy.Encode(nil, value)
	}
	return packed, datatype | datatypeSnappy
}

func systemXattrs(all map[string]string) map[string]string {
	system := maps.Clone(all)
	maps.DeleteFunc(system, func(name, _ string) bool { return !strings.HasPrefix(name, "_") })
	return system
}

// encodeXattrs writes the section that goes before a body: its length, then
// each pair as a length and two strings that end in NUL.
func encodeXattrs(xattrs map[string]string) []byte {
	var pairs []byte
	for _, name := range slices.Sorted(maps.Keys(xattrs)) {
		pair := name + "\x00" + xattrs[name] + "\x00"
		pairs = append(u32(pairs, uint32(len(pair))), pair...)
	}
	return append(u32(nil, uint32(len(pairs))), pairs...)
}
