package mongokafka

import (
	"maps"
	"slices"
	"unicode/utf16"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// rootName names an inferred schema. Nested ones are named by their path.
const rootName = "default"

// infer returns the optional schema of a well-formed value.
func infer(path string, v bson.RawValue) *data.Schema {
	switch v.Type {
	case bson.TypeEmbeddedDocument:
		fields := map[string]*data.Schema{}
		for c := bsonjson.Members(v.Value); c.Next(); {
			name, below := string(c.Name), string(c.Name)
			if path != rootName && name != "_id" {
				below = path + "_" + name
			}
			fields[name] = infer(below, c.Value)
		}
		return structOf(path, fields)
	case bson.TypeArray:
		items := bsondata.Unknown()
		for c := bsonjson.Members(v.Value); c.Next(); {
			items = combine(items, infer(path, c.Value))
		}
		return arrayOf(path, items)
	case bson.TypeDecimal128:
		if d, err := decimalOf(v); err == nil { // NaN and the infinities are text
			return data.MustSchema(data.DecimalSpec(d.Scale())).WithOptional(true)
		}
	}
	return bsondata.ScalarSchema(v.Type)
}

// combine returns the schema for two items of an array. Where they disagree it is text.
func combine(a, b *data.Schema) *data.Schema {
	switch {
	case a == nil || a == b || a.Basis() == data.OnlyNull:
		return b
	case b.Basis() == data.OnlyNull:
		return a
	case a.Type() != b.Type() || a.Type().IsPrimitive():
		return bsondata.ScalarSchema(bson.TypeString)
	case a.Type() == data.TypeArray:
		return arrayOf(a.Name(), combine(a.Elem(), b.Elem()))
	}
	fields := map[string]*data.Schema{}
	for _, f := range slices.Concat(a.Fields(), b.Fields()) {
		fields[f.Name] = combine(fields[f.Name], f.Schema)
	}
	return structOf(a.Name(), fields)
}

func arrayOf(name string, items *data.Schema) *data.Schema {
	return data.MustSchema(data.Spec{Type: data.TypeArray, Optional: true, Name: name, Elem: items})
}

// structOf puts _id first, and the other fields in the order of Java's strings.
func structOf(name string, fields map[string]*data.Schema) *data.Schema {
	rank := func(field string) []uint16 {
		if field == "_id" {
			return nil
		}
		return utf16.Encode([]rune("." + field))
	}
	spec := data.Spec{Type: data.TypeStruct, Optional: true, Name: name, Basis: data.Inferred}
	for _, field := range slices.SortedFunc(maps.Keys(fields), func(a, b string) int { return slices.Compare(rank(a), rank(b)) }) {
		spec.Fields = append(spec.Fields, data.Field{Name: field, Schema: fields[field]})
	}
	return data.MustSchema(spec)
}
