package function

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

func mapFunctions() []*Function {
	m := mapOf(tK, tV)
	return []*Function{
		def("MAP_KEYS", "The keys of `map`.", sig(arrayOf(tK), strict(everyOther(0)), m.as("map"))),
		def("MAP_VALUES", "The values of `map`, in the order of `MAP_KEYS`.", sig(arrayOf(tV), strict(everyOther(1)), m.as("map"))),
		def("MAP_UNION", "The entries of both maps; for a key in both, that of `right`. NULL only if both are.",
			sig(m, lenient(unionMaps), m.as("left"), m.as("right"))),
		def("AS_MAP", "The map that pairs `keys` with `values`. Keys past the last value have NULL.",
			sig(mapOf(tString, tV), strict(zipMap), arrayOf(tString).as("keys"), arrayOf(tV).as("values"))),
		def("ENTRIES", "The entries of `map` as structs, by key if `sorted`.",
			sig(&Shape{label: "ARRAY<STRUCT<K STRING, V V>>"}, strict(entries), mapOf(tString, tV).as("map"), tBoolean.as("sorted")).
				typed(func(args []Arg) *sqltype.Type {
					t := args[0].Type
					return sqltype.ArrayOf(sqltype.StructOf(sqltype.Field{Name: "K", Type: t.Key}, sqltype.Field{Name: "V", Type: t.Elem}))
				})),
	}
}

func everyOther(first int) body {
	return func(c *Context, a []data.Value) (data.Value, error) {
		pairs := a[0].Items()
		items, err := c.values(len(pairs) / 2)
		for i := range items {
			items[i] = pairs[2*i+first]
		}
		return data.Array(items), err
	}
}

func unionMaps(c *Context, a []data.Value) (data.Value, error) {
	if a[0].IsNull() && a[1].IsNull() {
		return null()
	}
	first := len(a[0].Items())
	if first == 0 {
		first = len(a[1].Items())
	}
	pairs, err := concatenated(c, a[0], a[1])
	// Java sizes the new map for the first that is put into it.
	return data.Map(java.HashMapOrder(pairs, (first/2*4+2)/3)), err
}

func zipMap(c *Context, a []data.Value) (data.Value, error) {
	keys, values := a[0].Items(), a[1].Items()
	pairs, err := c.values(2 * len(keys))
	for i := range len(pairs) / 2 {
		if pairs[2*i] = keys[i]; i < len(values) {
			pairs[2*i+1] = values[i]
		}
	}
	return data.Map(java.HashMapOrder(pairs, len(keys))), err
}

func entries(c *Context, a []data.Value) (data.Value, error) {
	pairs := a[0].Items()
	items, err := c.values(len(pairs) / 2)
	for i := range items {
		items[i] = data.Struct(pairs[2*i : 2*i+2])
	}
	if a[1].Bool() {
		sortEntries(items)
	}
	return data.Array(items), err
}
