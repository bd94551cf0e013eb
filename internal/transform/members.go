package transform

import (
	"errors"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// members are the names and values, in turn, of a map without a schema. JSON may
// repeat a name: the last counts, and a change reaches them all, so none escapes a mask.
type members []data.Value

var errNameNotText = errors.New("a map without a schema has a key that is no string")

// copyMembers returns a copy of pairs with room for more members.
func copyMembers(pairs []data.Value, room int, slab *data.Slab) members {
	return append(slab.Values(len(pairs) + 2*room)[:0], pairs...)
}

func (m members) isNamed(i int, name string) bool {
	return m[i].Text() == name && m[i].Kind() == data.KindString
}

// get returns a member's value, or null.
func (m members) get(name string) data.Value {
	for i := len(m) - 2; i >= 0; i -= 2 {
		if m.isNamed(i, name) {
			return m[i+1]
		}
	}
	return data.Value{}
}

func (m members) put(name string, v data.Value) members {
	found := false
	for i := 0; i < len(m); i += 2 {
		if m.isNamed(i, name) {
			m[i+1], found = v, true
		}
	}
	if found {
		return m
	}
	return append(m, data.String(name), v)
}

// mapOrder puts the members of a key in the order of Java's HashMap, since the
// key's bytes pick the partition. Those of a value stay as they are.
type mapOrder struct {
	side side
	// Keys mostly have the same names, so the order of the last one is kept.
	capacity int
	last     members
	from     []int
}

func (o *mapOrder) apply(m members, capacity int, slab *data.Slab) members {
	if o.side == valueSide {
		return m
	}
	if capacity != o.capacity || !sameNames(m, o.last) {
		o.capacity, o.last, o.from = capacity, slices.Clone(m), o.from[:0]
		for i := 0; i < len(m); i += 2 {
			o.last[i+1] = data.Int64(int64(i))
		}
		for pair := range slices.Chunk(java.HashMapOrder(o.last, capacity), 2) {
			o.from = append(o.from, int(pair[1].Int()))
		}
	}
	ordered := copyMembers(nil, len(o.from), slab)
	for _, i := range o.from {
		ordered = append(ordered, m[i], m[i+1])
	}
	return ordered
}

func sameNames(a, b members) bool {
	same := len(a) == len(b)
	for i := 0; same && i < len(a); i += 2 {
		same = b[i].Kind() == data.KindString && a.isNamed(i, b[i].Text())
	}
	return same
}

// copyCapacity is the capacity of the HashMap that Java makes as a copy of pairs.
func copyCapacity(pairs []data.Value) int {
	if len(pairs) == 0 {
		return java.DefaultCapacity
	}
	return (len(pairs)/2*4 + 2) / 3
}

// inHashOrder returns names, each once, in the order in which Java walks them, as keys of a HashMap of a capacity.
func inHashOrder(names []string, capacity int) []string {
	var m members
	for _, name := range names {
		m = append(m, data.String(name), data.Value{})
	}
	var ordered []string
	for pair := range slices.Chunk(java.HashMapOrder(m, capacity), 2) {
		ordered = append(ordered, pair[0].Text())
	}
	return ordered
}
