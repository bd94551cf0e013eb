package mongokafka

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsondata"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// converter makes Connect's values of BSON, on one goroutine at a time. They share the BSON.
type converter struct {
	style   bsonjson.Style
	shapes  bsondata.Shapes
	slab    data.Slab
	scratch []byte
}

// convert makes a key or value. JSON and BSON are what a document is as a string and as bytes.
func (c *converter) convert(f format, doc bson.Raw) (s *data.Schema, _ data.Value, err error) {
	v := bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: doc}
	if s = f.schema; s == nil {
		s, err = c.shapes.Schema("", doc, func() (*data.Schema, error) { return infer(rootName, v).WithOptional(false), nil })
		if err != nil {
			return nil, data.Value{}, err
		}
	}
	value, err := c.to(s, v)
	return s, value, err
}

// to returns v as a value of s.
func (c *converter) to(s *data.Schema, v bson.RawValue) (data.Value, error) {
	isDocument := v.Type == bson.TypeEmbeddedDocument
	switch scalar, kind := bsondata.Scalar(v), s.Kind(); {
	case scalar.Kind() == kind, v.Type == bson.TypeNull && s.Optional():
		return scalar, nil
	case kind == data.KindString:
		return c.text(v)
	case kind == data.KindStruct && isDocument:
		return c.fields(s, v.Value)
	case kind == data.KindMap && isDocument, kind == data.KindArray && v.Type == bson.TypeArray:
		return c.items(s, v.Value)
	case kind == data.KindBytes && isDocument:
		return data.Bytes(v.Value), nil
	case kind == data.KindBytes && v.Type == bson.TypeString:
		return data.Bytes(scalar.Bytes()), nil
	case v.Type == bson.TypeDecimal128:
		return fromDecimal(s, v)
	default:
		return number(s, v.Type, scalar)
	}
}

// text is a value's JSON, without the quotes if that is a string.
func (c *converter) text(v bson.RawValue) (_ data.Value, err error) {
	if c.scratch, err = c.style.AppendValue(c.scratch[:0], v); err != nil {
		return data.Value{}, err
	}
	text := c.scratch
	if text[0] == '"' {
		text = text[1 : len(text)-1]
	}
	return data.StringOf(c.slab.Copy(text)), nil
}

func (c *converter) fields(s *data.Schema, doc bson.Raw) (_ data.Value, err error) {
	fields := s.Fields()
	values, members, found := c.slab.Values(len(fields)), bsonjson.Members(doc), 0
	for members.Next() {
		if i := s.FieldIndex(data.StringOf(members.Name).Text()); i >= 0 {
			if values[i], err = c.to(fields[i].Schema, members.Value); err != nil {
				return data.Value{}, bsondata.InField(members.Name, err)
			}
			found++
		}
	}
	for i := 0; i < len(fields) && found < len(fields); i++ {
		if f := fields[i]; values[i].IsNull() && (!f.Schema.Optional() || strings.Contains(f.Name, ".")) {
			if values[i], err = c.absent(f, doc); err != nil {
				return data.Value{}, bsondata.InField(f.Name, err)
			}
		}
	}
	return data.Struct(values), members.Err()
}

// absent returns the value of a field that is no member of doc: that at its path, or else its default.
func (c *converter) absent(f data.Field, doc bson.Raw) (data.Value, error) {
	for path := f.Name; doc != nil; {
		if v := doc.Lookup(path); v.Type != 0 {
			return c.to(f.Schema, v)
		}
		parent, rest, _ := strings.Cut(path, ".")
		doc, _ = doc.Lookup(parent).DocumentOK()
		path = rest
	}
	if !f.Schema.Optional() && f.Schema.Default().IsNull() {
		return data.Value{}, errors.New("it is missing: make it optional in the schema, or give it a default")
	}
	return f.Schema.Default(), nil
}

func (c *converter) items(s *data.Schema, doc []byte) (_ data.Value, err error) {
	width, collect := 1, data.Array
	if s.Type() == data.TypeMap {
		width, collect = 2, data.Map
	}
	items, members := c.slab.Values(width*bsondata.Count(doc)), bsonjson.Members(doc)
	for i := 0; members.Next(); i += width {
		items[i] = data.StringOf(members.Name) // in an array the item takes its place
		if items[i+width-1], err = c.to(s.Elem(), members.Value); err != nil {
			return data.Value{}, err
		}
	}
	return collect(items), members.Err()
}

func decimalOf(v bson.RawValue) (data.Decimal, error) {
	var buf [48]byte
	return data.ParseDecimal(string(bsonjson.AppendDecimal(buf[:0], v)))
}

func fromDecimal(s *data.Schema, v bson.RawValue) (data.Value, error) {
	d, err := decimalOf(v)
	if err != nil {
		return data.Value{}, misfit(s, v.Type)
	}
	if s.Kind().IsFloat() {
		return number(s, v.Type, data.Float64(d.Float()))
	}
	d, exact := d.Rescale(s.Scale())
	switch n, small := d.Small(); {
	case exact && s.Kind() == data.KindDecimal:
		return d.Value(), nil
	case exact && small:
		return number(s, v.Type, data.Int64(n))
	default:
		return data.Value{}, misfit(s, v.Type)
	}
}

// number converts a number or a time. Java would cut off a fraction or high bits; here that is an error.
func number(s *data.Schema, from bson.Type, v data.Value) (data.Value, error) {
	n, f := v.Int(), v.Float()
	whole, fitsDouble := v.Kind().IsInt() || v.Kind() == data.KindInstant, v.Kind().IsFloat()
	if whole {
		f = float64(n)
		fitsDouble = f < 1<<63 && int64(f) == n
	} else if fitsDouble {
		n, whole = int64(f), f == math.Trunc(f) && f >= -1<<63 && f < 1<<63
	}
	switch kind := s.Kind(); {
	case kind == data.KindInt32 && whole && n == int64(int32(n)):
		return data.Int32(int32(n)), nil
	case kind == data.KindInt64 && whole:
		return data.Int64(n), nil
	case kind == data.KindFloat64 && fitsDouble:
		return data.Float64(f), nil
	case kind == data.KindFloat32 && fitsDouble && (math.Abs(f) <= math.MaxFloat32 || math.IsInf(f, 0) || math.IsNaN(f)):
		return data.Float32(float32(f)), nil // whoever declares a float asks for its precision
	default:
		return data.Value{}, misfit(s, from)
	}
}

func misfit(s *data.Schema, from bson.Type) error {
	return fmt.Errorf("its %s does not fit %s: change the schema", from, s)
}
