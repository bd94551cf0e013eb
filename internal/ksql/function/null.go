package function

import (
	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

func nullFunctions() []*Function {
	return []*Function{
		def("COALESCE", "The first argument that is not NULL.", sig(tT, coalesce, tT.as("first"), tT.repeated("others"))),
		def("IFNULL", "`value`, or `otherwise` if it is NULL.", sig(tT, coalesce, tT.as("value"), tT.as("otherwise"))),
		def("NULLIF", "`value`, or NULL if it equals `unwanted`.", sig(tT, lenient(nullIf), tT.as("value"), tT.as("unwanted"))),
		def("AS_VALUE", "A key column as it is, so that a query can copy it into the record's value.",
			sig(tT, func(k *call) Eval { return k.args[0].Eval }, tT.as("key"))),
	}
}

// coalesce evaluates no more arguments than it needs, so that a fallback that is not used reports no failure.
func coalesce(k *call) Eval {
	args := k.args
	return func(c *Context) (v data.Value) {
		for i := 0; i < len(args) && v.IsNull(); i++ {
			v = args[i].Eval(c)
		}
		return v
	}
}

func nullIf(_ *Context, a []data.Value) (data.Value, error) {
	if sqlvalue.Equal(a[0], a[1]) {
		return null()
	}
	return a[0], nil
}
