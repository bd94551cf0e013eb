// Package datatest generates schemas and values of every Connect type for property tests.
// A generator's Example method gives the same value for the same seed.
package datatest

import (
	"fmt"
	"math"
	"math/big"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
)

// Schema generates schemas nested up to depth, with names, docs, parameters and defaults.
// Names of fields and structs are valid in Avro and Protobuf too.
func Schema(depth int) *rapid.Generator[*data.Schema] {
	return rapid.Custom(func(t *rapid.T) *data.Schema {
		if depth == 0 || rapid.Bool().Draw(t, "primitive") {
			return decorate(t, primitiveSpec(t))
		}
		switch rapid.IntRange(0, 3).Draw(t, "container") {
		case 0:
			return decorate(t, data.Spec{Type: data.TypeArray, Elem: Schema(depth-1).Draw(t, "items")})
		case 1:
			key := data.SchemaOf(data.TypeString)
			if rapid.Bool().Draw(t, "other key") {
				key = data.SchemaOf(rapid.SampledFrom([]data.Type{data.TypeInt32, data.TypeInt64, data.TypeBoolean}).Draw(t, "key"))
			}
			return decorate(t, data.Spec{Type: data.TypeMap, Key: key, Elem: Schema(depth-1).Draw(t, "values")})
		default:
			return Struct(depth).Draw(t, "struct")
		}
	})
}

// Struct generates struct schemas nested up to depth, which is at least 1.
func Struct(depth int) *rapid.Generator[*data.Schema] {
	return rapid.Custom(func(t *rapid.T) *data.Schema {
		spec := data.Spec{Type: data.TypeStruct}
		for i := range rapid.IntRange(1, 6).Draw(t, "fields") {
			spec.Fields = append(spec.Fields, data.Field{Name: fmt.Sprint("f", i), Schema: Schema(depth-1).Draw(t, "field")})
		}
		if rapid.Bool().Draw(t, "named") {
			spec.Name = rapid.StringMatching(`(test\.)?[A-Z][a-z]{8}`).Draw(t, "name")
		}
		return decorate(t, spec)
	})
}

func primitiveSpec(t *rapid.T) data.Spec {
	specs := []data.Spec{
		data.DateSpec(), data.TimeSpec(), data.TimestampSpec(), data.DecimalSpec(rapid.Int32Range(0, 12).Draw(t, "scale")),
	}
	for typ := data.TypeInt8; typ.IsPrimitive(); typ++ {
		specs = append(specs, data.Spec{Type: typ})
	}
	// A permutation, since rapid favours the first items of a sample.
	return rapid.Permutation(specs).Draw(t, "types")[0]
}

func decorate(t *rapid.T, spec data.Spec) *data.Schema {
	sometimes := func(label string) bool { return rapid.IntRange(0, 3).Draw(t, label) == 3 }
	if spec.Type.IsPrimitive() && sometimes("default") {
		spec.Default = Value(data.MustSchema(spec)).Draw(t, "default value")
	}
	spec.Optional = rapid.Bool().Draw(t, "optional")
	if sometimes("doc") {
		spec.Doc = "about " + Text().Draw(t, "doc text")
	}
	if sometimes("version") {
		spec.Version = data.Some(rapid.Int32Range(1, 9).Draw(t, "version number"))
	}
	if sometimes("parameters") {
		spec.Parameters = append(spec.Parameters, data.Parameter{Name: "z", Value: Text().Draw(t, "z")}, data.Parameter{Name: "a", Value: "1"})
	}
	return data.MustSchema(spec)
}

// Text generates strings that are rich in what writers must escape.
func Text() *rapid.Generator[string] {
	awkward := rapid.RuneFrom([]rune("\"\\/<>&' \t\r\n\b\f\x00\x1f\x7fé漢\u2028\ufeff😀"))
	return rapid.StringOfN(rapid.OneOf(rapid.RuneFrom([]rune("abcXYZ019")), awkward, rapid.Rune()), 0, 12, -1)
}

// Value generates values of a schema, with nulls where it is optional.
func Value(s *data.Schema) *rapid.Generator[data.Value] {
	return rapid.Custom(func(t *rapid.T) data.Value {
		if rapid.IntRange(0, 4).Draw(t, "null") == 4 && s.Optional() {
			return data.Value{}
		}
		if s.Type().IsPrimitive() {
			return primitive(t, s)
		}
		var items []data.Value
		switch s.Type() {
		case data.TypeArray:
			return data.Array(rapid.SliceOfN(Value(s.Elem()), 0, 3).Draw(t, "items"))
		case data.TypeMap:
			for _, key := range rapid.SliceOfNDistinct(Value(s.Key()), 0, 3, data.Value.String).Draw(t, "keys") {
				items = append(items, key, Value(s.Elem()).Draw(t, "value"))
			}
			return data.Map(items)
		default:
			for _, f := range s.Fields() {
				items = append(items, Value(f.Schema).Draw(t, f.Name))
			}
			return data.Struct(items)
		}
	})
}

func primitive(t *rapid.T, s *data.Schema) data.Value {
	const firstDay, lastDay = -719_162, 2_932_896 // of the years 1 to 9999
	switch s.Logical() {
	case data.LogicalDate:
		return data.Instant(rapid.Int64Range(firstDay, lastDay).Draw(t, "days") * data.MillisPerDay)
	case data.LogicalTime:
		return data.Instant(rapid.Int64Range(0, data.MillisPerDay-1).Draw(t, "millis"))
	case data.LogicalTimestamp:
		return data.Instant(rapid.Int64Range(firstDay*data.MillisPerDay, lastDay*data.MillisPerDay).Draw(t, "millis"))
	case data.LogicalDecimal:
		unscaled := big.NewInt(rapid.Int64().Draw(t, "unscaled"))
		if rapid.Bool().Draw(t, "wide") {
			unscaled.Mul(unscaled, big.NewInt(rapid.Int64().Draw(t, "factor")))
		}
		return data.NewBigDecimal(unscaled, s.Scale()).Value()
	case data.NotLogical:
	}
	switch s.Type() {
	case data.TypeInt8:
		return data.Int8(rapid.Int8().Draw(t, "int8"))
	case data.TypeInt16:
		return data.Int16(rapid.Int16().Draw(t, "int16"))
	case data.TypeInt32:
		return data.Int32(rapid.Int32().Draw(t, "int32"))
	case data.TypeInt64:
		return data.Int64(rapid.Int64().Draw(t, "int64"))
	case data.TypeFloat32:
		return data.Float32(rapid.OneOf(rapid.Float32(), rapid.SampledFrom([]float32{0.1, 1e7, 1e-3, math.SmallestNonzeroFloat32})).Draw(t, "float32"))
	case data.TypeFloat64:
		return data.Float64(rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0.1, 1e7, 1e-3, 2e23, math.SmallestNonzeroFloat64})).Draw(t, "float64"))
	case data.TypeBoolean:
		return data.Bool(rapid.Bool().Draw(t, "boolean"))
	case data.TypeString:
		return data.String(Text().Draw(t, "string"))
	default:
		return data.Bytes(rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "bytes"))
	}
}
