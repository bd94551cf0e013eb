// Package bsontest generates BSON of every type, with the numbers and text that
// JSON writers get wrong. The same seed gives the same values.
package bsontest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Generator makes values that a MongoDB server stores unchanged.
type Generator struct{ *rand.Rand }

// New returns a generator.
func New(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 0))} }

// Pick returns one of the choices.
func Pick[T any](g Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// Marshal encodes a generated document.
func Marshal(doc bson.D) bson.Raw {
	raw, err := bson.Marshal(doc)
	if err != nil {
		panic(err)
	}
	return raw
}

// Document returns up to six fields, none of them _id, with up to depth levels below them.
func (g Generator) Document(depth int) bson.D {
	doc := bson.D{}
	names := []string{"a", "b", "Z", "rate", "first_name", "tags", "été", "名前", "x y", "😀", "ｚ"}
	for _, i := range g.Perm(len(names))[:g.IntN(7)] {
		doc = append(doc, bson.E{Key: names[i], Value: g.Value(depth)})
	}
	return doc
}

// Value returns a scalar or, if depth is above zero, sometimes a document or array.
func (g Generator) Value(depth int) any {
	switch n := g.IntN(12); {
	case depth <= 0 || n > 2:
		return g.Scalar(g.IntN(Kinds))
	case n == 0:
		return g.Document(depth - 1)
	default:
		items, like, shape := bson.A{}, g.IntN(Kinds), g.IntN(3)
		for range g.IntN(4) {
			items = append(items, [...]func() any{
				func() any { return g.Scalar(like) },
				func() any { return g.Document(depth - 1) },
				func() any { return g.Value(depth - 1) },
			}[shape]())
		}
		return items
	}
}

// Kinds is the number of scalar types. The deprecated and internal ones come last.
const Kinds = 19

// Scalar returns a value of the type that kind numbers.
func (g Generator) Scalar(kind int) any {
	return [Kinds]func() any{
		func() any { return g.Text() },
		func() any { return g.Double() },
		func() any { return Pick(g, 0, -1, math.MinInt32, math.MaxInt32, g.Int32N(5000), int32(g.Uint32())) },
		func() any { return g.long() },
		func() any { return g.IntN(2) == 0 },
		func() any { return g.date() },
		func() any { return bson.ObjectID(g.bytes(12)) },
		func() any { return g.decimal() },
		func() any { return g.binary() },
		func() any { return nil },
		func() any { return bson.Timestamp{T: g.Uint32()>>1 | 1, I: g.Uint32()} }, // the server fills in a zero one, and Java misreads those after 2038
		func() any {
			return bson.Regex{Pattern: Pick(g, "", `^a\.b/"`, "é+"), Options: Pick(g, "", "i", "imsx")}
		},
		func() any { return bson.JavaScript(g.Text()) },
		func() any {
			return bson.CodeWithScope{Code: bson.JavaScript(g.Text()), Scope: bson.D{{Key: "x", Value: g.long()}}}
		},
		func() any { return bson.Symbol(g.Text()) },
		func() any { return bson.DBPointer{DB: "shop.orders", Pointer: bson.ObjectID(g.bytes(12))} },
		func() any { return bson.Undefined{} },
		func() any { return bson.MinKey{} },
		func() any { return bson.MaxKey{} },
	}[kind]()
}

// ID returns the nth of a series of distinct _id values of many types.
func (g Generator) ID(n int) any {
	return Pick[any](g, int32(n), int64(n), float64(n)+0.5, fmt.Sprint(n, ":", g.Text()), bson.DateTime(n),
		bson.ObjectID(fmt.Appendf(nil, "%012d", n)), bson.Binary{Subtype: 4, Data: fmt.Appendf(nil, "%016d", n)},
		bson.D{{Key: "n", Value: int64(n)}, {Key: "at", Value: g.date()}}, bson.NewDecimal128(0x3040<<48, uint64(n)))
}

// Text returns valid UTF-8 with quotes, controls, marks and characters beyond 16 bits.
func (g Generator) Text() string {
	var text strings.Builder
	for range g.IntN(5) {
		text.WriteString(Pick(g, "plain text, long enough", "ab", `"`, `\`, "/<", "\b\f\n\r\t", "\x00", "\x7f", "é", "e\u0301", "漢字",
			"😀", "\u02b0", "\u00ad", "\u2028", "\u00a0", "\ufeff", string(g.Int32N(0x80)), string(g.Int32N(0x11000))))
	}
	return text.String()
}

// Double returns a double near a change of notation, a special one, or any at all.
func (g Generator) Double() float64 {
	return Pick(g, 1.0, 1.0, -1.0) * Pick(g, 0, 3000, 3500.75, 1e7, 9999999.999, 1e-3, 0.00099, 1e21, 2e23, 1e23, 4.9e-324, math.MaxFloat64,
		math.NaN(), math.Inf(1), float64(g.IntN(1e6))/100, math.Pow10(g.IntN(60)-30), math.Ldexp(1, g.IntN(200)-100), math.Float64frombits(g.Uint64()))
}

func (g Generator) long() int64 {
	return Pick(g, 0, 5, math.MinInt64, math.MaxInt64, 1<<53+1, int64(g.Uint64())>>g.IntN(64))
}

func (g Generator) date() bson.DateTime {
	return bson.DateTime(Pick(g, 0, -1, 253402300799999, 253402300800000, -62167219200001, 1700000000000, 1700000000120, g.Int64N(2e12), g.long()))
}

func (g Generator) decimal() bson.Decimal128 {
	digits := new(big.Int).SetBytes(g.bytes(g.IntN(15)))
	finite, _ := bson.ParseDecimal128FromBigInt(digits, Pick(g, 0, -2, g.IntN(50)-42, g.IntN(12000)-6000))
	high, low := finite.GetBytes()
	if g.IntN(8) == 0 {
		high, low = Pick[uint64](g, 0x7c<<56, 0x78<<56), 0 // NaN, Infinity
	}
	return bson.NewDecimal128(high|Pick[uint64](g, 0, 0, 1<<63), low)
}

func (g Generator) binary() bson.Binary {
	if g.IntN(3) == 0 {
		return bson.Binary{Subtype: Pick[byte](g, 3, 4, 5), Data: g.bytes(16)}
	}
	return bson.Binary{Subtype: Pick[byte](g, 0, 2, 0x8a, 0xff), Data: g.bytes(g.IntN(9))}
}

func (g Generator) bytes(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(g.Uint32())
	}
	return b
}
