package function

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

func TestNamesAreDistinctAndFoundInAnyCase(t *testing.T) {
	for _, f := range All() {
		if found, _ := Lookup(f.Name); found != f {
			t.Errorf("%s is declared twice", f.Name)
		}
	}
	if KindOf("explode") != Table || KindOf("Count") != Aggregate || KindOf("LEN") != Scalar || KindOf("nope") != "" {
		t.Error("a kind is wrong")
	}
}

// awkward draws values from the edges of each type.
type awkward struct{ *rand.Rand }

func oneOf[T any](g awkward, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g awkward) value(t *sqltype.Type) data.Value {
	if g.IntN(8) == 0 {
		return data.Value{}
	}
	n := oneOf[int64](g, 0, 1, 2, 3, -1, -2, 40, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64)
	text := oneOf(g, "", "a", "é😀 b", "\xff\xc3", "hex", "utf8", "base64", "0x", `\u12`, "%", "(a)|", "$1", "$.a[0]", `{"a":[1e999999999]}`,
		"[1,", "[]", "null", "yyyy[", "ppd z", "2024", "Z", "+1", "//h:1/?a#", "desc")
	switch t.Kind {
	case sqltype.Boolean:
		return data.Bool(n > 0)
	case sqltype.Int:
		return data.Int32(int32(n))
	case sqltype.BigInt:
		return data.Int64(n)
	case sqltype.Double:
		return data.Float64(oneOf(g, float64(n), 0.5, math.NaN(), math.Inf(-1), math.SmallestNonzeroFloat64))
	case sqltype.Decimal:
		return data.NewDecimal(n, int32(t.Scale)).Value()
	case sqltype.String:
		return data.String(text)
	case sqltype.Bytes:
		return data.Bytes([]byte(text))
	case sqltype.Array, sqltype.Map:
		items := make([]data.Value, 2*g.IntN(3))
		for i := range items {
			items[i] = g.value(t.Item(i))
		}
		if t.Kind == sqltype.Map {
			return data.Map(items)
		}
		return data.Array(items)
	default:
		return data.Instant(n)
	}
}

func (g awkward) arg(s *Shape, b bindings) Arg {
	t := s.resolve(b)
	switch {
	case s == tUnit:
		return Arg{Operand: Constant(sqltype.BigIntType, data.Int64(1000)), IsUnit: true}
	case s.inputs != nil:
		return Arg{Arity: len(s.inputs), Compile: func([]*sqltype.Type) (Lambda, error) { return Lambda{Body: g.arg(s.elem, b).Operand}, nil }}
	case s == tDecimal:
		t = sqltype.DecimalOf(19, 2)
	case g.IntN(20) == 0:
		return Arg{Operand: Constant(sqltype.NullType, data.Value{})}
	}
	o := Constant(t, g.value(t))
	o.Constant = g.IntN(2) == 0
	return Arg{Operand: o}
}

func TestEveryOverloadGivesItsTypeOnAwkwardValues(t *testing.T) {
	g := awkward{rand.New(rand.NewPCG(3, 4))}
	kinds := [...]data.Kind{
		sqltype.Boolean: data.KindBool, sqltype.Int: data.KindInt32, sqltype.BigInt: data.KindInt64, sqltype.Decimal: data.KindDecimal,
		sqltype.Double: data.KindFloat64, sqltype.String: data.KindString, sqltype.Bytes: data.KindBytes, sqltype.Time: data.KindInstant,
		sqltype.Date: data.KindInstant, sqltype.Timestamp: data.KindInstant, sqltype.Array: data.KindArray, sqltype.Map: data.KindMap,
	}
	for _, f := range All() {
		for _, o := range f.Overloads {
			results := 0
			for range 1000 {
				elem := oneOf(g, sqltype.StringType, sqltype.DoubleType, sqltype.DateType, sqltype.ArrayOf(sqltype.IntType))
				b := bindings{"T": elem, "V": elem, "S": elem, "K": sqltype.StringType, "R": sqltype.IntType}
				var args []Arg
				for _, p := range o.Params {
					args = append(args, g.arg(p.Type, b))
				}
				bound, err := f.Bind(args)
				if err != nil {
					continue
				}
				results++
				if v := new(Context).Run(bound.Eval, nil); !v.IsNull() && f.Kind == Scalar && v.Kind() != kinds[bound.Type.Kind] {
					t.Fatalf("%s gave %v", f.Signature(o), v)
				}
			}
			if results == 0 {
				t.Errorf("%s could not be called", f.Signature(o))
			}
		}
	}
}
