package qlik

import (
	"encoding/hex"
	"errors"
	"math/bits"

	"github.com/millrace-cdc/millrace/data"
)

// mask is a set of columns as one big-endian number, whose bit 0 is the first column.
type mask []byte

// newMask returns an empty set with room for so many columns.
func newMask(columns int, slab *data.Slab) mask { return slab.Bytes((columns + 7) / 8) }

// readMask reads hex digits, or their bytes. It returns nil for a null or empty header.
func readMask(v data.Value, slab *data.Slab) (mask, error) {
	digits := v.Bytes()
	switch {
	case v.Kind() == data.KindBytes && len(digits) > 0:
		return digits, nil
	case v.IsNull(), len(digits) == 0 && (v.Kind() == data.KindString || v.Kind() == data.KindBytes):
		return nil, nil
	case len(digits)%2 == 1:
		digits = append([]byte{'0'}, digits...)
	}
	m := mask(slab.Bytes(len(digits) / 2))
	if _, err := hex.Decode(m, digits); err != nil || v.Kind() != data.KindString {
		return nil, errors.New("headers.columnMask is not text of hex digits, so an absent column cannot be told from a NULL")
	}
	return m, nil
}

func (m mask) has(column int) bool {
	return column/8 < len(m) && m[len(m)-1-column/8]>>(column%8)&1 == 1
}

func (m mask) add(column int) { m[len(m)-1-column/8] |= 1 << (column % 8) }

// columns is the least number of columns that the mask can be about.
func (m mask) columns() int {
	for i, b := range m {
		if b != 0 {
			return 8*(len(m)-1-i) + bits.Len8(b)
		}
	}
	return 0
}

func (m mask) text(slab *data.Slab) data.Value {
	const digits = "0123456789ABCDEF"
	text := slab.Bytes(2 * len(m))
	for i, b := range m {
		text[2*i], text[2*i+1] = digits[b>>4], digits[b&15]
	}
	return data.StringOf(text)
}
