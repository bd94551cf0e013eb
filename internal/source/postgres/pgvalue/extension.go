package pgvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/java"
)

func (o *Options) hstore() Codec {
	texts := data.SchemaOf(data.TypeString)
	form := relational.TextForm(relational.Logical(data.TypeString, "data.Json"), appendObject)
	if o.HstoreAsMap {
		form.Spec = data.Spec{Type: data.TypeMap, Key: texts, Elem: texts.WithOptional(true)}
		form.Value = func(pairs []data.Value, _ *data.Slab) (data.Value, error) { return data.Map(pairs), nil }
	}
	unavailable, _ := form.Value([]data.Value{data.StringOf(o.Placeholder), data.StringOf(o.Placeholder)}, nil) // Neither form fails.
	return Codec{Spec: form.Spec, Unavailable: unavailable, Decode: through(form, parseHstore)}
}

// parseHstore returns keys and values in turn, in the order of the HashMap that Java reads them into.
func parseHstore(text []byte, slab *data.Slab) (pairs []data.Value, _ error) {
	for len(text) > 0 {
		var v data.Value
		if rest, null := bytes.CutPrefix(text, []byte("NULL")); null {
			text = rest
		} else if text[0] == '"' {
			var inner []byte
			inner, text = cutQuoted(text)
			v = data.StringOf(slab.Copy(inner))
		} else {
			return nil, errMalformed
		}
		pairs, text = append(pairs, v), bytes.TrimLeft(text, "=>, ")
	}
	if len(pairs)%2 != 0 {
		return nil, errMalformed
	}
	return java.HashMapOrder(pairs, 16), nil
}

// appendObject writes JSON with Jackson's escapes.
func appendObject(pairs []data.Value, dst []byte) []byte {
	dst = append(dst, '{')
	for i, v := range pairs {
		if i > 0 {
			dst = append(dst, ",:"[i%2])
		}
		if v.IsNull() {
			dst = append(dst, "null"...)
			continue
		}
		dst = append(dst, '"')
		for _, c := range v.Bytes() {
			if short := strings.IndexByte("\"\\\b\t\n\f\r", c); short >= 0 {
				dst = append(dst, '\\', `"\btnfr`[short])
			} else if c < ' ' {
				dst = fmt.Appendf(dst, `\u%04X`, c)
			} else {
				dst = append(dst, c)
			}
		}
		dst = append(dst, '"')
	}
	return append(dst, '}')
}

// numbers reads those of a geometric value or a vector, whatever stands between them.
func numbers(text []byte, bitSize int) ([]float64, error) {
	var all []float64
	for word := range strings.FieldsFuncSeq(textOf(text), func(c rune) bool { return strings.ContainsRune("()[]{}<>,:/", c) }) {
		f, err := strconv.ParseFloat(word, bitSize)
		if err != nil {
			return nil, errMalformed
		}
		all = append(all, f)
	}
	return all, nil
}

// vector returns the codec of a type of pgvector.
func vector(name string) Codec {
	if name == "sparsevec" {
		return sparseVector()
	}
	spec, bitSize, value := relational.Logical(data.TypeArray, "data.DoubleVector"), 64, data.Float64
	if spec.Elem = data.SchemaOf(data.TypeFloat64); name == "halfvec" {
		spec, bitSize, value = relational.Logical(data.TypeArray, "data.FloatVector"), 32, func(f float64) data.Value { return data.Float32(float32(f)) }
		spec.Elem = data.SchemaOf(data.TypeFloat32)
	}
	return Codec{Spec: spec, Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		all, err := numbers(text, bitSize)
		items := slab.Values(len(all))
		for i, f := range all {
			items[i] = value(f)
		}
		return data.Array(items), err
	}}
}

func sparseVector() Codec {
	spec := relational.Logical(data.TypeStruct, "data.SparseDoubleVector")
	entries := data.MustSchema(data.Spec{Type: data.TypeMap, Key: data.SchemaOf(data.TypeInt16), Elem: data.SchemaOf(data.TypeFloat64)})
	spec.Doc, spec.Fields = "Sparse double vector", []data.Field{debezium.Field("dimensions", data.TypeInt16), {Name: "vector", Schema: entries}}
	return Codec{Spec: spec, zero: "{}/0", Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		all, err := numbers(text, 64)
		if err != nil || len(all)%2 == 0 {
			return data.Value{}, errMalformed
		}
		dimensions := all[len(all)-1]
		if dimensions > math.MaxInt16 {
			return data.Value{}, errors.New("a sparse vector's form holds 32,767 dimensions at most")
		}
		pairs := slab.Values(len(all) - 1)[:0]
		for entry := range slices.Chunk(all[:len(all)-1], 2) {
			pairs = append(pairs, data.Int16(int16(entry[0])), data.Float64(entry[1]))
		}
		return data.Struct([]data.Value{data.Int16(int16(dimensions)), data.Map(java.HashMapOrder(pairs, 16))}), nil
	}}
}
