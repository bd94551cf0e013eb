// Package bsondata is what the ways of turning BSON into Connect's types have in common.
package bsondata

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// Unknown is the schema of a null, and of the items of an empty array.
func Unknown() *data.Schema {
	return data.MustSchema(data.Spec{Type: data.TypeString, Optional: true, Basis: data.OnlyNull})
}

// ScalarSchema returns the optional schema for a type that holds no other values.
// It is a string's for each type that Connect lacks.
func ScalarSchema(kind bson.Type) *data.Schema {
	spec := data.Spec{Type: data.TypeString}
	switch kind {
	case bson.TypeNull:
		return Unknown()
	case bson.TypeBoolean:
		spec.Type = data.TypeBoolean
	case bson.TypeInt32:
		spec.Type = data.TypeInt32
	case bson.TypeInt64:
		spec.Type = data.TypeInt64
	case bson.TypeDouble:
		spec.Type = data.TypeFloat64
	case bson.TypeBinary:
		spec.Type = data.TypeBytes
	case bson.TypeDateTime, bson.TypeTimestamp:
		spec = data.TimestampSpec()
	}
	spec.Optional = true
	return data.MustSchema(spec)
}

// Scalar returns a value of [ScalarSchema] that shares v. It is null for the types that Connect lacks.
func Scalar(v bson.RawValue) data.Value {
	switch v.Type {
	case bson.TypeString:
		return data.StringOf(bsonjson.Text(v))
	case bson.TypeBoolean:
		return data.Bool(v.Value[0] != 0)
	case bson.TypeInt32:
		return data.Int32(v.Int32())
	case bson.TypeInt64:
		return data.Int64(v.Int64())
	case bson.TypeDouble:
		return data.Float64(v.Double())
	case bson.TypeBinary:
		_, payload := bsonjson.Binary(v)
		return data.Bytes(payload)
	case bson.TypeDateTime:
		return data.Instant(v.DateTime())
	case bson.TypeTimestamp:
		seconds, _ := v.Timestamp()
		return data.Instant(int64(seconds) * 1000)
	default:
		return data.Value{}
	}
}

// Count returns the number of members of a document or array.
func Count(doc []byte) (n int) {
	for c := bsonjson.Members(doc); c.Next(); {
		n++
	}
	return n
}

// InField adds a field's name to an error, and keeps nil as nil.
func InField[T string | []byte](name T, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("field %q: %w", string(name), err)
}

// maxShapeBytes bounds what a Shapes remembers.
const maxShapeBytes = 1 << 20

// Shapes remembers the schemas inferred from documents, by their names and types.
// The zero Shapes is ready for use by one goroutine.
type Shapes struct {
	// Positional says that the length of an array matters to its schema.
	Positional bool

	schemas map[string]*data.Schema
	size    int
	shape   []byte
}

// Schema returns the schema of doc under a name, and calls infer only for a new
// shape. Unless there is an error, all of doc is well-formed.
func (s *Shapes) Schema(name string, doc []byte, infer func() (*data.Schema, error)) (schema *data.Schema, err error) {
	start := append(binary.AppendUvarint(s.shape[:0], uint64(len(name))), name...)
	if s.shape, err = s.appendShape(start, doc, false, 0); err != nil {
		return nil, err
	}
	if schema = s.schemas[string(s.shape)]; schema != nil {
		return schema, nil
	}
	if schema, err = infer(); err != nil {
		return nil, err
	}
	if s.size += len(s.shape); s.schemas == nil || s.size > maxShapeBytes {
		s.schemas, s.size = map[string]*data.Schema{}, len(s.shape)
	}
	s.schemas[string(s.shape)] = schema
	return schema, nil
}

func (s *Shapes) appendShape(dst, doc []byte, isArray bool, depth int) (_ []byte, err error) {
	if depth >= bsonjson.MaxDepth {
		return dst, bsonjson.ErrTooDeep
	}
	c, previous := bsonjson.Members(doc), len(dst)
	for c.Next() {
		start, v := len(dst), c.Value
		if dst = append(dst, byte(v.Type)); !isArray {
			dst = append(append(dst, c.Name...), 0)
		}
		switch v.Type {
		case bson.TypeEmbeddedDocument, bson.TypeArray:
			if dst, err = s.appendShape(dst, v.Value, v.Type == bson.TypeArray, depth+1); err != nil {
				return dst, err
			}
		case bson.TypeDecimal128:
			dst = append(dst, v.Value[14]&^1, v.Value[15]&^0x80) // the exponent
		}
		if isArray && !s.Positional && bytes.Equal(dst[previous:start], dst[start:]) {
			dst = dst[:start]
		} else {
			previous = start
		}
	}
	return append(dst, 0), c.Err()
}
