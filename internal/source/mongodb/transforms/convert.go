package transforms

import (
	"encoding/hex"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// converter makes structs of documents as Debezium does.
type converter struct {
	// shapes is Positional if arrays become documents.
	shapes     bsondata.Shapes
	adjustment string
	scratch    []byte
}

// parse returns the BSON of a document's text, carved from slab.
func (c *converter) parse(text data.Value, slab *data.Slab) (_ bson.Raw, err error) {
	if c.scratch, err = bsonjson.ParseDocument(c.scratch, text.Bytes()); err != nil {
		return nil, err
	}
	return slab.Copy(c.scratch), nil
}

// convert returns the schema of a document and its fields, which share doc. They have room for spare more.
func (c *converter) convert(name string, doc bson.Raw, spare int, slab *data.Slab) (*data.Schema, []data.Value, error) {
	s, err := c.shapes.Schema(name, doc, func() (*data.Schema, error) { return c.schemaOf(name, doc) })
	if err != nil {
		return nil, nil, err
	}
	fields := slab.Values(len(s.Fields()) + spare)[:len(s.Fields())]
	return s, fields, c.fill(fields, s, doc, false, slab)
}

func (c *converter) fill(fields []data.Value, s *data.Schema, doc []byte, isArray bool, slab *data.Slab) (err error) {
	for m := bsonjson.Members(doc); m.Next() && err == nil; {
		// Java nulls an empty array when it adjusts names.
		nulled := c.adjustment != adjustNone && m.Value.Type == bson.TypeArray && len(m.Value.Value) == emptyLength
		if m.Value.Type != bson.TypeUndefined && !nulled {
			i := s.FieldIndex(c.fieldName(m.Name, isArray))
			fields[i], err = c.value(s.Item(i), m.Value, slab)
		}
	}
	return err
}

// emptyLength is the size of a document or array without members.
const emptyLength = 5

func (c *converter) value(s *data.Schema, v bson.RawValue, slab *data.Slab) (_ data.Value, err error) {
	switch v.Type {
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		if s.Type() == data.TypeStruct {
			fields := slab.Values(len(s.Fields()))
			return data.Struct(fields), c.fill(fields, s, v.Value, v.Type == bson.TypeArray, slab)
		}
		items, m := slab.Values(bsondata.Count(v.Value)), bsonjson.Members(v.Value)
		for i := 0; m.Next() && err == nil; i++ {
			items[i], err = c.value(s.Elem(), m.Value, slab)
		}
		return data.Array(items), err
	case bson.TypeRegex:
		pattern, options := v.Regex()
		fields := slab.Values(len(s.Fields()))
		fields[s.FieldIndex("regex")], fields[s.FieldIndex("options")] = data.String(pattern), data.String(options)
		return data.Struct(fields), nil
	case bson.TypeJavaScript, bson.TypeSymbol:
		return data.StringOf(bsonjson.Text(v)), nil
	case bson.TypeObjectID:
		c.scratch = hex.AppendEncode(c.scratch[:0], v.Value)
	case bson.TypeDecimal128:
		c.scratch = bsonjson.AppendDecimal(c.scratch[:0], v)
	case bson.TypeMinKey, bson.TypeMaxKey, bson.TypeCodeWithScope, bson.TypeDBPointer: // Java fails on these
		c.scratch, err = bsonjson.Relaxed.AppendValue(c.scratch[:0], v)
	default:
		return bsondata.Scalar(v), nil
	}
	return data.StringOf(slab.Copy(c.scratch)), err
}
