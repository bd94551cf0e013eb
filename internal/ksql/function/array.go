package function

import (
	"errors"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

func arrayFunctions() []*Function {
	list := arrayOf(tT)
	array, left, right := list.as("array"), list.as("left"), list.as("right")
	return []*Function{
		def("ARRAY_LENGTH", "The number of items in `array`.",
			sig(tInt, unary(func(v data.Value) data.Value { return data.Int32(int32(len(v.Items()))) }), array)),
		def("ARRAY_CONTAINS", "Whether `array` has `item`, which may be NULL. False for a NULL array.",
			sig(tBoolean, lenient(contains), array, tT.as("item"))),
		def("ARRAY_MAX", "The greatest item that is not NULL.", sig(tT, extremeItem(1), array)),
		def("ARRAY_MIN", "The least item that is not NULL.", sig(tT, extremeItem(-1), array)),
		def("ARRAY_SORT", "The items in order, with NULLs last. `direction` is `ASC`, the default, or `DESC`.",
			sig(list, strictWith(sortItems), array, tString.optional("direction"))),
		def("ARRAY_CONCAT", "The items of `left` and then of `right`. NULL only if both are.", sig(list, lenient(concatArrays), left, right)),
		def("ARRAY_DISTINCT", "The items without repeats, in the order in which they first come.", sig(list, strict(union), array)),
		def("ARRAY_UNION", "The distinct items of both arrays.", sig(list, strict(union), left, right)),
		def("ARRAY_INTERSECT", "The distinct items of `left` that are in `right`.", sig(list, strict(sift(true)), left, right)),
		def("ARRAY_EXCEPT", "The distinct items of `left` that are not in `right`.", sig(list, strict(sift(false)), left, right)),
		def("ARRAY_REMOVE", "`array` without any `item`, which may be NULL.", sig(list, lenient(remove), array, tT.as("item"))),
		def("ARRAY_JOIN", "The items as text, with `delimiter` or a comma between them. A NULL item is `null`.",
			sig(tString, lenientWith(joinItems), array, tString.optional("delimiter"))),
		def("SLICE", "The items `from` one position `to` another, both included, or NULL if they are not all there. NULL stands for an end.",
			sig(list, lenient(slice), array, tInt.as("from"), tInt.as("to"))),
		def("GENERATE_SERIES", "The numbers from `start` to `end`, both included, at each `step`, which is 1 or -1 unless given.",
			forEach(func(t *Shape) Overload {
				return sig(arrayOf(t), strict(series(t)), t.as("start"), t.as("end"), tInt.optional("step"))
			}, tInt, tBigInt)...),
	}
}

func contains(_ *Context, a []data.Value) (data.Value, error) {
	return data.Bool(slices.ContainsFunc(a[0].Items(), func(v data.Value) bool { return sqlvalue.Equal(v, a[1]) })), nil
}

func extremeItem(direction int) builder {
	return strictWith(func(k *call) body {
		k.needsOrder()
		return func(_ *Context, a []data.Value) (data.Value, error) { return extreme(a[0].Items(), direction), nil }
	})
}

func sortItems(k *call) body {
	k.needsOrder()
	directions := choice(map[string]int{"asc": 1, "ascending": 1, "desc": -1, "descending": -1}, "ASC and DESC")
	setting := settingAt(k, 1, "direction", directions, 1)
	return func(c *Context, a []data.Value) (data.Value, error) {
		direction, err := setting.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		sorted, err := c.array(a[0].Items())
		slices.SortStableFunc(sorted.Items(), func(x, y data.Value) int {
			if x.IsNull() || y.IsNull() {
				return int(y.Kind()) - int(x.Kind())
			}
			return direction * sqlvalue.Compare(x, y)
		})
		return sorted, err
	}
}

// concatenated returns the items of two containers in one slice.
func concatenated(c *Context, a, b data.Value) ([]data.Value, error) {
	items, err := c.values(len(a.Items()) + len(b.Items()))
	copy(items[copy(items, a.Items()):], b.Items())
	return items, err
}

func concatArrays(c *Context, a []data.Value) (data.Value, error) {
	if a[0].IsNull() && a[1].IsNull() {
		return null()
	}
	items, err := concatenated(c, a[0], a[1])
	return data.Array(items), err
}

// setOf fills one of the context's sets with the items of arrays.
func (c *Context) setOf(which int, arrays ...data.Value) (*sqlvalue.Set, error) {
	set, n := &c.sets[which], 0
	for _, array := range arrays {
		n += len(array.Items())
	}
	if err := c.spend(n * valueSize); err != nil {
		return nil, err
	}
	set.Reset(n)
	for _, array := range arrays {
		for _, item := range array.Items() {
			set.Add(item)
		}
	}
	return set, nil
}

func union(c *Context, a []data.Value) (data.Value, error) {
	set, err := c.setOf(0, a...)
	if err != nil {
		return data.Value{}, err
	}
	return c.array(set.Items())
}

func sift(keepShared bool) body {
	return func(c *Context, a []data.Value) (data.Value, error) {
		left, leftErr := c.setOf(0, a[0])
		right, err := c.setOf(1, a[1])
		if leftErr != nil || err != nil {
			return data.Value{}, errBudget
		}
		return c.array(slices.DeleteFunc(left.Items(), func(v data.Value) bool { return right.Index(v) >= 0 != keepShared }))
	}
}

func remove(c *Context, a []data.Value) (data.Value, error) {
	if a[0].IsNull() {
		return null()
	}
	copied, err := c.array(a[0].Items())
	return data.Array(slices.DeleteFunc(copied.Items(), func(v data.Value) bool { return sqlvalue.Equal(v, a[1]) })), err
}

var errNestedJoin = errors.New("it joins only plain values, not arrays, maps or structs")

func joinItems(k *call) body {
	elem := k.args[0].Type.Elem
	return func(c *Context, a []data.Value) (data.Value, error) {
		if a[0].IsNull() {
			return null()
		}
		delimiter := ","
		if len(a) > 1 {
			delimiter = a[1].Text()
		}
		joined, before := c.buffer(), ""
		for _, item := range a[0].Items() {
			if len(joined) > Budget {
				break
			}
			if elem.Kind.IsContainer() && !item.IsNull() {
				return data.Value{}, errNestedJoin
			}
			joined, before = sqlvalue.AppendItemText(append(joined, before...), elem, item), delimiter
		}
		return c.text(joined)
	}
}

func slice(_ *Context, a []data.Value) (data.Value, error) {
	items := a[0].Items()
	from, to := int64(0), int64(len(items))
	if !a[1].IsNull() {
		from = a[1].Int() - 1
	}
	if !a[2].IsNull() {
		to = a[2].Int()
	}
	if a[0].IsNull() || from < 0 || from > to || to > int64(len(items)) {
		return null()
	}
	return data.Array(items[from:to]), nil
}

var errStep = errors.New("the step must lead from the start toward the end")

func series(t *Shape) body {
	return func(c *Context, a []data.Value) (data.Value, error) {
		start, end, step := a[0].Int(), a[1].Int(), int64(1)
		if len(a) > 2 {
			step = a[2].Int()
		} else if end < start {
			step = -1
		}
		if step == 0 || start != end && start < end != (step > 0) {
			return data.Value{}, errStep
		}
		steps := uint64(max(start, end)-min(start, end)) / uint64(max(step, -step))
		items, err := c.values(int(min(steps, Budget)) + 1)
		for i := range items {
			items[i] = sqlvalue.Integer(t.kind, start+int64(i)*step)
		}
		return data.Array(items), err
	}
}
