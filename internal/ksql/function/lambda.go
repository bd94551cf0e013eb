package function

import (
	"errors"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

func lambdaFunctions() []*Function {
	array, m := arrayOf(tT).as("array"), mapOf(tK, tV).as("map")
	return []*Function{
		def("FILTER", "The items or entries for which `test` is true.",
			sig(array.Type, strictWith(filter), array, lambdaTo(tBoolean, tT).as("test")),
			sig(m.Type, strictWith(filter), m, lambdaTo(tBoolean, tK, tV).as("test"))),
		def("TRANSFORM", "The results of `item` for each item, or of `key` and `value` for each entry. The new keys must be distinct.",
			sig(arrayOf(tR), strictWith(transform), array, lambdaTo(tR, tT).as("item")),
			sig(mapOf(tR, tT), strictWith(transform), m, lambdaTo(tR, tK, tV).as("key"), lambdaTo(tT, tK, tV).as("value"))),
		def("REDUCE", "`state` after `step` has been applied to it and each item or entry in turn. A NULL collection is empty.",
			sig(tS, lenientWith(reduce), array, tS.as("state"), lambdaTo(tS, tS, tT).as("step")),
			sig(tS, lenientWith(reduce), m, tS.as("state"), lambdaTo(tS, tS, tK, tV).as("step"))),
	}
}

var (
	errNullTest    = errors.New("the test gave NULL: write IS NOT NULL or IFNULL in it")
	errNullEntry   = errors.New("a value of the new map is NULL: write IS NOT NULL or IFNULL in the lambda")
	errRepeatedKey = errors.New("two entries get the same key")
)

// collected returns items as an array or, if they came in twos, as a map.
func collected(items []data.Value, width int) (data.Value, error) {
	if width == 1 {
		return data.Array(items), nil
	}
	for pair := range slices.Chunk(items, 2) {
		if pair[1].IsNull() {
			return data.Value{}, errNullEntry
		}
	}
	pairs := java.HashMapOrder(items, java.DefaultCapacity)
	if len(pairs) < len(items) {
		return data.Value{}, errRepeatedKey
	}
	return data.Map(pairs), nil
}

func filter(k *call) body {
	test, width := &k.args[1].lambda, k.args[1].Arity
	return func(c *Context, a []data.Value) (data.Value, error) {
		kept, err := c.values(len(a[0].Items()))
		if err != nil {
			return data.Value{}, err
		}
		kept = kept[:0]
		for entry := range slices.Chunk(a[0].Items(), width) {
			passes := test.call(c, entry...)
			if passes.IsNull() {
				return data.Value{}, errNullTest
			}
			if passes.Bool() {
				kept = append(kept, entry...)
			}
		}
		return collected(kept, width)
	}
}

func transform(k *call) body {
	lambdas := k.args[1:] // one for each value of an entry
	width := len(lambdas)
	return func(c *Context, a []data.Value) (data.Value, error) {
		old := a[0].Items()
		items, err := c.values(len(old))
		for i := 0; i < len(items) && err == nil; i++ {
			entry := i - i%width
			items[i] = lambdas[i%width].lambda.call(c, old[entry:entry+width]...)
			err = c.weigh(items[i])
		}
		if err != nil {
			return data.Value{}, err
		}
		return collected(items, width)
	}
}

// weigh pays for all of a value that may be shared, since each use of it is written out in full.
func (c *Context) weigh(v data.Value) error {
	items := v.Items()
	err := c.spend(len(v.Bytes()) + len(items)*valueSize)
	for i := 0; i < len(items) && err == nil; i++ {
		err = c.weigh(items[i])
	}
	return err
}

func reduce(k *call) body {
	step, width := &k.args[2].lambda, k.args[2].Arity-1
	return func(c *Context, a []data.Value) (data.Value, error) {
		if a[1].IsNull() {
			return null()
		}
		args := [3]data.Value{a[1]}
		for entry := range slices.Chunk(a[0].Items(), width) {
			copy(args[1:], entry)
			if args[0] = step.call(c, args[:1+width]...); c.failure != nil {
				break
			}
		}
		return args[0], c.weigh(args[0])
	}
}
