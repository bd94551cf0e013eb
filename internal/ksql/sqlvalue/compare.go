// Package sqlvalue holds what streaming SQL does with single values: equality and order, decimal arithmetic,
// casts and coercions, and text. Its errors never show a value.
package sqlvalue

import (
	"cmp"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// Compare orders two values of one type that are not null and are no containers, as Java's compareTo does:
// bytes are signed, -0.0 is below 0.0, and NaN is above all.
func Compare(a, b data.Value) int {
	switch a.Kind() {
	case data.KindString:
		return java.CompareStrings(a.Text(), b.Text())
	case data.KindBytes:
		return slices.CompareFunc(a.Bytes(), b.Bytes(), func(x, y byte) int { return cmp.Compare(int8(x), int8(y)) })
	case data.KindDecimal:
		return CompareDecimals(a.Decimal(), b.Decimal())
	default:
		return cmp.Compare(rank(a), rank(b))
	}
}

// rank maps a boolean, a double, an integer or an instant to an integer of the same order.
func rank(v data.Value) int64 {
	switch {
	case v.Bool():
		return 1
	case v.Kind() != data.KindFloat64:
		return v.Int()
	case math.IsNaN(v.Float()):
		return math.MaxInt64
	default:
		n := int64(math.Float64bits(v.Float()))
		return n ^ n>>63&math.MaxInt64
	}
}

// Equal reports whether two values of one type are the same. Null equals null, and the order of a map does not count.
func Equal(a, b data.Value) bool {
	if a.Kind() != b.Kind() {
		return false
	}
	switch a.Kind() {
	case data.KindString, data.KindBytes:
		return a.Text() == b.Text()
	case data.KindArray, data.KindStruct:
		return slices.EqualFunc(a.Items(), b.Items(), Equal)
	case data.KindMap:
		return equalMaps(a.Items(), b.Items())
	default:
		return Compare(a, b) == 0
	}
}

func equalMaps(a, b []data.Value) bool {
	if len(a) != len(b) {
		return false
	}
	var keys Set
	keys.Reset(len(a) / 2)
	for pair := range slices.Chunk(a, 2) {
		keys.Add(pair[0])
	}
	for pair := range slices.Chunk(b, 2) {
		if i := keys.Index(pair[0]); i < 0 || !Equal(a[2*i+1], pair[1]) {
			return false
		}
	}
	return true
}

// Lookup returns a map's value for a key, or null.
func Lookup(m, key data.Value) data.Value {
	for pairs := m.Items(); len(pairs) > 0; pairs = pairs[2:] {
		if Equal(pairs[0], key) {
			return pairs[1]
		}
	}
	return data.Value{}
}

// Set holds distinct values of one type, in the order in which they came. Call Reset first.
// Several goroutines may read it while none changes it.
type Set struct {
	items []data.Value
	table []int32 // by hash, with linear probing: an item's position plus one
	seed  maphash.Seed
}

// Reset empties the set, and makes room for at most n values.
func (s *Set) Reset(n int) {
	if s.table == nil {
		s.seed = maphash.MakeSeed()
	}
	size := 2 << bits.Len(uint(n))
	s.items, s.table = slices.Grow(s.items[:0], n), slices.Grow(s.table[:0], size)[:size]
	clear(s.table)
}

// Add reports whether v is new.
func (s *Set) Add(v data.Value) bool {
	place := s.place(v)
	if *place != 0 {
		return false
	}
	s.items = append(s.items, v)
	*place = int32(len(s.items))
	return true
}

// Index returns the position of v among the items, or -1.
func (s *Set) Index(v data.Value) int { return int(*s.place(v)) - 1 }

// Items returns the values, in a slice that Reset reuses.
func (s *Set) Items() []data.Value { return s.items }

func (s *Set) place(v data.Value) *int32 {
	for at := s.hash(v); ; at++ {
		if place := &s.table[at&uint64(len(s.table)-1)]; *place == 0 || Equal(s.items[*place-1], v) {
			return place
		}
	}
}

func (s *Set) hash(v data.Value) (h uint64) {
	switch v.Kind() {
	case data.KindString, data.KindBytes:
		return maphash.String(s.seed, v.Text())
	case data.KindDecimal:
		return maphash.Comparable(s.seed, DecimalFloat(v.Decimal()))
	case data.KindArray, data.KindStruct:
		for _, item := range v.Items() {
			h = maphash.Comparable(s.seed, h) + s.hash(item)
		}
		return h
	case data.KindMap:
		for pair := range slices.Chunk(v.Items(), 2) {
			h += s.hash(data.Array(pair))
		}
		return h
	default:
		return maphash.Comparable(s.seed, rank(v))
	}
}
