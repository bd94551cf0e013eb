package function

import (
	"github.com/millrace-cdc/millrace/data"
)

func tableFunctions() []*Function {
	functions := []*Function{
		def("EXPLODE", "One row for each item of `array`.",
			sig(tT, func(k *call) Eval { return k.args[0].Eval }, arrayOf(tT).as("array"))),
		def("CUBE_EXPLODE", "One row for each way to replace some of the items of `array` by NULL.",
			sig(arrayOf(tT), strict(cube), arrayOf(tT).as("array"))),
	}
	for _, f := range functions {
		f.Kind = Table
	}
	return functions
}

// cube counts in binary over the items that are not null, with the last as the lowest digit.
func cube(c *Context, a []data.Value) (data.Value, error) {
	items, count := a[0].Items(), 1
	for _, item := range items {
		if !item.IsNull() {
			count = min(2*count, Budget)
		}
	}
	cells, err := c.values(count * (len(items) + 1))
	if err != nil {
		return data.Value{}, err
	}
	rows, cells := cells[:count], cells[count:]
	for n := range rows {
		row, digits := cells[n*len(items):][:len(items)], n
		for i := len(items) - 1; i >= 0; i-- {
			if items[i].IsNull() {
				continue
			}
			if digits&1 == 1 {
				row[i] = items[i]
			}
			digits >>= 1
		}
		rows[n] = data.Array(row)
	}
	return data.Array(rows), nil
}
