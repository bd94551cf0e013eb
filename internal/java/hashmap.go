package java

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/data"
)

// DefaultCapacity is the capacity of a HashMap made by its default constructor.
const DefaultCapacity = 16

const (
	// A table below minTreeTable doubles when a key joins a bucket of maxChain.
	maxChain     = 8
	minTreeTable = 64
)

// HashMapOrder returns a new slice of key, value pairs in the iteration order of a
// java.util.HashMap that was made with initialCapacity and given the pairs in turn.
// A repeated key keeps its first place and its last value.
//
// Java orders bytes and structs by identity, which changes from run to run; here
// their contents decide. Java also reorders a bucket of nine or more keys in a
// table of 64 or more, which takes keys made to collide; here it keeps its order.
func HashMapOrder(pairs []data.Value, initialCapacity int) []data.Value {
	type entry struct {
		hash       uint32
		key, value int // positions in pairs
	}
	type identity struct {
		kind data.Kind
		text string
	}
	capacity := uint32(1) << bits.Len(uint(max(initialCapacity, 1)-1))
	entries := make([]entry, 0, DefaultCapacity)
	places := map[identity]int{}
	for i := 0; i+1 < len(pairs); i += 2 {
		id := identity{pairs[i].Kind(), pairs[i].Text()}
		if id.kind != data.KindString {
			id.text = string(pairs[i].AppendIdentity(nil))
		}
		if place, repeated := places[id]; repeated {
			entries[place].value = i + 1
			continue
		}
		places[id] = len(entries)
		hash := hashCode(pairs[i])
		hash ^= hash >> 16
		if capacity < minTreeTable {
			chain := 0
			for _, e := range entries {
				if (e.hash^hash)&(capacity-1) == 0 {
					chain++
				}
			}
			if chain >= maxChain {
				capacity *= 2
			}
		}
		entries = append(entries, entry{hash, i, i + 1})
		if len(entries) > int(capacity)*3/4 {
			capacity *= 2
		}
	}
	// Growing splits each bucket without reordering it, so only the last capacity counts.
	mask := capacity - 1
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.hash&mask, b.hash&mask), a.key-b.key) })
	ordered := make([]data.Value, 0, 2*len(entries))
	for _, e := range entries {
		ordered = append(ordered, pairs[e.key], pairs[e.value])
	}
	return ordered
}

// DeepHashMapOrder returns v as Java holds it after reading it from JSON, so that
// it is written with Java's bytes: every map is in the order of a default HashMap,
// and a number such as 1.50 is a double, unless that would round it.
func DeepHashMapOrder(v data.Value) data.Value {
	if v.Kind() == data.KindNumber {
		return asDouble(v)
	}
	items := v.Items()
	if len(items) == 0 {
		return v
	}
	if v.RawJSON() == nil {
		items = slices.Clone(items)
	}
	for i, item := range items {
		items[i] = DeepHashMapOrder(item)
	}
	switch v.Kind() {
	case data.KindMap:
		return data.Map(HashMapOrder(items, DefaultCapacity))
	case data.KindArray:
		return data.Array(items)
	default:
		return data.Struct(items)
	}
}

func hashCode(v data.Value) uint32 {
	switch v.Kind() {
	case data.KindNull:
		return 0
	case data.KindBool:
		if v.Bool() {
			return 1231
		}
		return 1237
	case data.KindInt8, data.KindInt16, data.KindInt32:
		return uint32(v.Int())
	case data.KindInt64, data.KindInstant:
		return fold(uint64(v.Int()))
	case data.KindFloat32:
		if math.IsNaN(v.Float()) {
			return 0x7fc00000
		}
		return math.Float32bits(float32(v.Float()))
	case data.KindFloat64, data.KindNumber:
		if math.IsNaN(v.Float()) {
			return 0x7ff80000
		}
		return fold(math.Float64bits(v.Float()))
	case data.KindString, data.KindBytes:
		return stringHash(v.Text())
	case data.KindDecimal:
		return 31*bigIntegerHash(v.Decimal().Unscaled()) + uint32(v.Decimal().Scale())
	case data.KindMap:
		var h uint32
		for pair := range slices.Chunk(v.Items(), 2) {
			h += hashCode(pair[0]) ^ hashCode(pair[1])
		}
		return h
	default:
		h := uint32(1)
		for _, item := range v.Items() {
			h = 31*h + hashCode(item)
		}
		return h
	}
}

func fold(n uint64) uint32 { return uint32(n ^ n>>32) }

func stringHash(s string) (h uint32) {
	for _, r := range s {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			h = 31*h + uint32(high)
		}
		h = 31*h + uint32(r)
	}
	return h
}

func bigIntegerHash(n *big.Int) (h uint32) {
	for word := range slices.Chunk(n.FillBytes(make([]byte, (n.BitLen()+31)/32*4)), 4) {
		h = 31*h + binary.BigEndian.Uint32(word)
	}
	return h * uint32(n.Sign())
}
