package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Connect's standalone offset file is one java.util.HashMap<byte[], byte[]> in
// Java's object serialization. Such a stream has a fixed shape, so these few
// constants stand in for a general reader, and nothing else is accepted.
const (
	mapHeader = "\xac\xed\x00\x05" + // stream magic and version
		"\x73\x72\x00\x11java.util.HashMap\x05\x07\xda\xc1\xc3\x16\x60\xd1\x03" + // object, class, UID, flags
		"\x00\x02F\x00\x0aloadFactorI\x00\x09threshold\x78\x70" // its fields; no superclass
	blockOfTwoInts = "\x77\x08"
	firstArray     = "\x75\x72\x00\x02[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\x00\x00\x78\x70" // spells out the class
	laterArray     = "\x75\x71\x00\x7e\x00\x02"                                               // refers to it
	nullObject     = "\x70"
	backReference  = "\x71"
	endOfObject    = "\x78"
	// firstArrayHandle follows the handles of the map's class, the map and the array class.
	firstArrayHandle = 0x7e0003
	loadFactor       = 0.75
)

// entry is one pair of the map. A nil slice is Java's null.
type entry struct{ key, value []byte }

func encodeJavaMap(entries []entry) []byte {
	buckets := 16
	for float64(len(entries)) > loadFactor*float64(buckets) {
		buckets *= 2
	}
	out := binary.BigEndian.AppendUint32([]byte(mapHeader), math.Float32bits(loadFactor))
	out = binary.BigEndian.AppendUint32(out, uint32(loadFactor*float64(buckets)))
	out = binary.BigEndian.AppendUint32(append(out, blockOfTwoInts...), uint32(buckets))
	out = binary.BigEndian.AppendUint32(out, uint32(len(entries)))
	arrayTag := firstArray
	for _, e := range entries {
		for _, array := range [...][]byte{e.key, e.value} {
			if array == nil {
				out = append(out, nullObject...)
				continue
			}
			out = binary.BigEndian.AppendUint32(append(out, arrayTag...), uint32(len(array)))
			out, arrayTag = append(out, array...), laterArray
		}
	}
	return append(out, endOfObject...)
}

var errCutShort = errors.New("it ends too early")

// javaReader keeps its first error, after which it reads nothing.
type javaReader struct {
	rest   []byte
	size   int
	arrays [][]byte
	err    error
}

func decodeJavaMap(file []byte) ([]entry, error) {
	r := &javaReader{rest: file, size: len(file)}
	r.expect(mapHeader)
	r.take(8) // load factor and threshold
	r.expect(blockOfTwoInts)
	r.take(4) // buckets
	var entries []entry
	for n := r.uint32(); n > 0 && r.err == nil; n-- {
		entries = append(entries, entry{r.array(), r.array()})
	}
	r.expect(endOfObject)
	if len(r.rest) > 0 {
		r.unexpected()
	}
	return entries, r.err
}

func (r *javaReader) array() []byte {
	if r.accept(nullObject) {
		return nil
	}
	if r.accept(backReference) {
		if i := r.uint32() - firstArrayHandle; int(i) < len(r.arrays) {
			return r.arrays[i]
		}
		r.unexpected()
		return nil
	}
	if len(r.arrays) == 0 {
		r.expect(firstArray)
	} else {
		r.expect(laterArray)
	}
	array := r.take(int(r.uint32()))
	r.arrays = append(r.arrays, array)
	return array
}

func (r *javaReader) accept(tag string) (found bool) {
	r.rest, found = bytes.CutPrefix(r.rest, []byte(tag))
	return found
}

func (r *javaReader) expect(tag string) {
	if bytes.HasPrefix([]byte(tag), r.rest) || bytes.HasPrefix(r.rest, []byte(tag)) {
		r.take(len(tag))
	} else {
		r.unexpected()
	}
}

func (r *javaReader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errCutShort)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *javaReader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (r *javaReader) unexpected() {
	r.fail(fmt.Errorf("from byte %d on it is not a Connect offset file", r.size-len(r.rest)))
}

func (r *javaReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}
