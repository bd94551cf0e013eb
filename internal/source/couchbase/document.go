package couchbase

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strconv"

	"github.com/couchbase/gocbcore/v10/memd"
	"github.com/klauspost/compress/snappy"

	"github.com/millrace-cdc/millrace/data"
)

// maxValue is well above the server's 20 MiB for a body and 1 MiB for attributes.
const maxValue = 64 << 20

var errDamaged = errors.New("the server sent a damaged value")

// document is an event's value, taken apart.
type document struct {
	body   []byte
	isJSON bool
	// staged marks a write with which a transaction only prepares a change.
	staged bool
	xattrs map[string][]byte
}

func (e *event) has(flag memd.DatatypeFlag) bool { return e.datatype&uint8(flag) != 0 }

func (e *event) document(keepXattrs bool, slab *data.Slab) (d document, err error) {
	d.body = e.value
	if e.has(memd.DatatypeFlagCompressed) && len(d.body) > 0 {
		size, err := snappy.DecodedLen(d.body)
		if err != nil || size > maxValue {
			return d, errDamaged
		}
		if d.body, err = snappy.Decode(slab.Bytes(size), d.body); err != nil {
			return d, errDamaged
		}
	}
	if e.has(memd.DatatypeFlagXattrs) && len(d.body) > 0 {
		if err := d.cutXattrs(keepXattrs); err != nil {
			return d, err
		}
	}
	if e.kind == deletion {
		d.body = nil
	}
	// The server checks every body that it stores. Only where it has not said JSON is there need to look.
	if d.isJSON = len(d.body) > 0; d.isJSON && !e.has(memd.DatatypeFlagJSON) {
		_, err := data.ParseJSON(d.body)
		d.isJSON = err == nil
	}
	return d, nil
}

// cutXattrs takes the attributes from the front of the body. Each is a name and a value that end in NUL.
func (d *document) cutXattrs(keep bool) error {
	xattrs, body, ok := cutSized(d.body)
	for d.body = body; ok && len(xattrs) > 0; {
		var pair []byte
		pair, xattrs, ok = cutSized(xattrs)
		name, value, _ := bytes.Cut(bytes.TrimSuffix(pair, []byte{0}), []byte{0})
		if string(name) == "txn" {
			d.staged = isStaging(value, body)
		}
		if keep {
			if d.xattrs == nil {
				d.xattrs = map[string][]byte{}
			}
			d.xattrs[string(name)] = value
		}
	}
	if !ok {
		return errDamaged
	}
	return nil
}

// standsForCommitted reports whether a staged write is to be published for the
// committed state that it carries, as the server may have merged that write into it.
// Commit and rollback both write the document again, so a live transaction is simply
// waited for; but one that has reached the disk may have been abandoned.
func (e *event) standsForCommitted() bool {
	return e.merged && (e.kind == mutation || e.revision > 1 && e.after.snapStart > 0)
}

// isStaging tells the SDKs' txn attribute from one that an application happens to call so, and from one
// that has outlived its staging: a sub-document write changes the body and keeps the attribute.
func isStaging(txn, body []byte) bool {
	value, _ := data.ParseJSON(txn)
	id, _ := value.Get("id")
	op, _ := value.Get("op")
	checksum, _ := op.Get("crc32")
	if atStaging, err := strconv.ParseUint(checksum.Text(), 0, 32); err == nil && len(body) > 0 &&
		uint32(atStaging) != crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)) {
		return false
	}
	return id.Kind() == data.KindMap || op.Kind() == data.KindMap
}

// cutSized splits b after a part that has its length in front.
func cutSized(b []byte) (part, rest []byte, ok bool) {
	const prefix = 4
	if len(b) < prefix || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)-prefix) {
		return nil, nil, false
	}
	end := prefix + int(binary.BigEndian.Uint32(b))
	return b[prefix:end], b[end:], true
}
