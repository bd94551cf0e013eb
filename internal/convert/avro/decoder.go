package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// Empty records take no bytes, so a short input can ask for any number of values.
const (
	maxEmptyItems = 4096 // in one block of an array
	baseValues    = 2 * maxNodes
	valuesPerByte = 8
)

var (
	errShort  = errors.New("the bytes end within a value")
	errNumber = errors.New("a number is not valid")
	errIndex  = errors.New("a union's branch or an enum's symbol is out of range")
	errValues = fmt.Errorf("the bytes stand for more than %d values, and %d more for each byte", baseValues, valuesPerByte)
	errDepth  = fmt.Errorf("values are nested deeper than %d", data.MaxDepth)
)

// decoder reads Avro's binary encoding. After the first error it has no bytes left, and its results are zero.
type decoder struct {
	rest   []byte
	slab   *data.Slab
	budget int // values that may still be made or skipped
	err    error
}

func (d *decoder) reset(b []byte, slab *data.Slab) {
	*d = decoder{rest: b, slab: slab, budget: baseValues + valuesPerByte*len(b)}
}

func (d *decoder) fail(err error) data.Value {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
	return data.Value{}
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.rest)
	switch {
	case size == 0:
		d.fail(errShort)
	case size < 0:
		d.fail(errNumber)
	default:
		d.rest = d.rest[size:]
	}
	return n
}

// index reads a position below n, or returns -1.
func (d *decoder) index(n int) int {
	if i := d.long(); d.err == nil && uint64(i) < uint64(n) {
		return int(i)
	}
	d.fail(errIndex)
	return -1
}

func (d *decoder) take(n int64) []byte {
	if uint64(n) > uint64(len(d.rest)) {
		d.fail(errShort)
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) bytes() []byte { return d.take(d.long()) }

func (d *decoder) spend(values int) bool {
	if d.budget -= values; d.budget < 0 {
		d.fail(errValues)
	}
	return d.err == nil
}

// block reads how many items follow. None ends an array or map.
func (d *decoder) block() int {
	n := d.long()
	if n < 0 { // the block's size in bytes follows
		n = -n
		d.long()
	}
	if uint64(n) > uint64(len(d.rest))+maxEmptyItems {
		d.fail(errShort)
	}
	if d.err != nil {
		return 0
	}
	return int(n)
}

// items reads an array or map whose items take width values each.
func (d *decoder) items(width int, item func(d *decoder, into []data.Value)) []data.Value {
	var all []data.Value
	for n := d.block(); n > 0 && d.spend(n*width); n = d.block() {
		block := d.slab.Values(n * width)
		for i := 0; i < len(block) && d.err == nil; i += width {
			item(d, block[i:i+width])
		}
		if all == nil {
			all = block
		} else {
			all = append(all, block...)
		}
	}
	return all
}

// skip passes over a value that the reader has no field for.
func (d *decoder) skip(s *avroschema.Schema, depth int) {
	if depth > data.MaxDepth {
		d.fail(errDepth)
	}
	if !d.spend(1) {
		return
	}
	switch s.Kind {
	case avroschema.Boolean:
		d.take(1)
	case avroschema.Int, avroschema.Long, avroschema.Enum:
		d.long()
	case avroschema.Float:
		d.take(4)
	case avroschema.Double:
		d.take(8)
	case avroschema.Bytes, avroschema.String:
		d.bytes()
	case avroschema.Fixed:
		d.take(int64(s.Size))
	case avroschema.Union:
		if i := d.index(len(s.Branches)); i >= 0 {
			d.skip(s.Branches[i], depth)
		}
	case avroschema.Record:
		for _, f := range s.Fields {
			d.skip(f.Schema, depth+1)
		}
	case avroschema.Array, avroschema.Map:
		for n := d.block(); n > 0; n = d.block() {
			for ; n > 0 && d.err == nil; n-- {
				if s.Kind == avroschema.Map {
					d.bytes()
				}
				d.skip(s.Elem, depth+1)
			}
		}
	}
}

func readNull(*decoder) data.Value { return data.Value{} }

func readBoolean(d *decoder) data.Value {
	if b := d.take(1); b != nil && b[0] <= 1 {
		return data.Bool(b[0] == 1)
	}
	return d.fail(errors.New("a boolean is neither 0 nor 1"))
}

func readInt(d *decoder) data.Value {
	if n := d.long(); n == int64(int32(n)) {
		return data.Int32(int32(n))
	}
	return d.fail(errNumber)
}

func readLong(d *decoder) data.Value { return data.Int64(d.long()) }

func readFloat(d *decoder) data.Value {
	if b := d.take(4); b != nil {
		return data.Float32(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return data.Value{}
}

func readDouble(d *decoder) data.Value {
	if b := d.take(8); b != nil {
		return data.Float64(math.Float64frombits(binary.LittleEndian.Uint64(b)))
	}
	return data.Value{}
}

func readBytes(d *decoder) data.Value { return data.Bytes(d.bytes()) }

func readString(d *decoder) data.Value {
	if b := d.bytes(); utf8.Valid(b) {
		return data.StringOf(b)
	}
	return d.fail(errNotUTF8)
}
