package transforms

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// schemaOf returns the required struct schema of a well-formed document.
func (c *converter) schemaOf(name string, doc []byte) (*data.Schema, error) {
	path := name
	if name == "" {
		path = "null" // what Java makes of a missing name
	}
	fields, err := c.inferFields(path, doc, false, false)
	if err != nil {
		return nil, err
	}
	return data.NewSchema(data.Spec{Type: data.TypeStruct, Name: name, Fields: fields, Basis: data.Inferred})
}

// inferFields serves documents, and arrays that become documents. isItem says that doc is an item of such an array.
func (c *converter) inferFields(path string, doc []byte, isArray, isItem bool) (fields []data.Field, _ error) {
	for m := bsonjson.Members(doc); m.Next(); {
		if m.Value.Type == bson.TypeUndefined {
			continue
		}
		name := strings.Clone(c.fieldName(m.Name, isArray))
		s, err := c.infer(path+"."+name, m.Value, isArray)
		// Java has two more ways to name an empty struct.
		if empty := err == nil && s.Type() == data.TypeStruct && s.Name() == path+"."+name && len(m.Value.Value) == emptyLength; empty && isItem {
			s, err = structOf(c.adjust(s.Name()), nil)
		} else if empty && m.Value.Type == bson.TypeEmbeddedDocument {
			s, err = structOf("", nil)
		}
		if err != nil {
			return nil, bsondata.InField(m.Name, err)
		}
		fields = append(fields, data.Field{Name: name, Schema: s})
	}
	return fields, nil
}

func (c *converter) infer(path string, v bson.RawValue, isItem bool) (*data.Schema, error) {
	switch {
	case v.Type == bson.TypeEmbeddedDocument || v.Type == bson.TypeArray && c.shapes.Positional:
		fields, err := c.inferFields(path, v.Value, v.Type == bson.TypeArray, isItem)
		if err != nil {
			return nil, err
		}
		return structOf(path, fields)
	case v.Type == bson.TypeArray:
		items := bsondata.Unknown()
		for m := bsonjson.Members(v.Value); m.Next(); {
			s, err := c.inferItem(path, m.Value, isItem)
			if err == nil {
				items, err = combine(items, s, false)
			}
			if err != nil {
				return nil, err
			}
		}
		return arrayOf(items), nil
	case v.Type == bson.TypeRegex:
		text := bsondata.ScalarSchema(bson.TypeString)
		return structOf("io.debezium.mongodb.regex", []data.Field{{Name: "regex", Schema: text}, {Name: "options", Schema: text}})
	case v.Type == bson.TypeUndefined:
		return bsondata.Unknown(), nil
	default:
		return bsondata.ScalarSchema(v.Type), nil
	}
}

// inferItem serves the items of an array that stays one. Java leaves the documents in an array of arrays without a name.
func (c *converter) inferItem(path string, v bson.RawValue, nested bool) (*data.Schema, error) {
	if !nested || v.Type != bson.TypeEmbeddedDocument {
		return c.infer(path, v, v.Type == bson.TypeArray)
	}
	s, err := c.schemaOf("", v.Value)
	if err != nil {
		return nil, err
	}
	return s.WithOptional(true), nil
}

// combine returns the schema for two items of an array. The items' own fields keep
// the order in which they first appear; below those, Java goes by the later item.
func combine(a, b *data.Schema, laterFirst bool) (_ *data.Schema, err error) {
	switch {
	case a == b || a.Basis() == data.OnlyNull:
		return b, nil
	case b.Basis() == data.OnlyNull:
		return a, nil
	case a.Type() != b.Type() || a.Type().IsPrimitive():
		return nil, fmt.Errorf("an array holds both %s and %s: %w", a, b, errMixed)
	case a.Type() == data.TypeArray:
		items, err := combine(a.Elem(), b.Elem(), laterFirst)
		if err != nil {
			return nil, err
		}
		return arrayOf(items), nil
	}
	first, second := a, b
	if laterFirst {
		first, second = b, a
	}
	fields := slices.Clone(first.Fields())
	for _, f := range second.Fields() {
		if i := first.FieldIndex(f.Name); i < 0 {
			fields = append(fields, f)
		} else if fields[i].Schema, err = combine(a.Item(a.FieldIndex(f.Name)), b.Item(b.FieldIndex(f.Name)), true); err != nil {
			return nil, bsondata.InField(f.Name, err)
		}
	}
	return structOf(max(a.Name(), b.Name()), fields) // an empty document has no name
}

var errMixed = errors.New("give its items one type, or with ExtractNewDocumentState set array.encoding=document")

func structOf(name string, fields []data.Field) (*data.Schema, error) {
	return data.NewSchema(data.Spec{Type: data.TypeStruct, Optional: true, Name: name, Fields: fields, Basis: data.Inferred})
}

func arrayOf(items *data.Schema) *data.Schema {
	return data.MustSchema(data.Spec{Type: data.TypeArray, Optional: true, Elem: items})
}

// The ways to adjust a name.
const (
	adjustNone    = "none"
	adjustAvro    = "avro"
	adjustUnicode = "avro_unicode"
)

// fieldName names the field for a member. The result may share name.
func (c *converter) fieldName(name []byte, isIndex bool) string {
	if isIndex {
		return "_" + string(name)
	}
	return c.adjust(data.StringOf(name).Text())
}

// adjust makes a name without dots valid in Avro, if the config asks for that.
func (c *converter) adjust(name string) string {
	if c.adjustment == adjustNone {
		return name
	}
	var adjusted []byte
	for i, unit := range utf16.Encode([]rune(name)) {
		switch digit := unit-'0' <= 9; {
		case (unit|0x20)-'a' <= 25 || digit && i > 0:
			adjusted = append(adjusted, byte(unit))
		case c.adjustment == adjustUnicode && unit <= 0xff:
			adjusted = fmt.Appendf(adjusted, "_u00%x", unit)
		case c.adjustment == adjustUnicode:
			adjusted = fmt.Appendf(adjusted, "_u%x", unit)
		case digit:
			adjusted = append(adjusted, '_', byte(unit))
		default:
			adjusted = append(adjusted, '_')
		}
	}
	return string(adjusted)
}
