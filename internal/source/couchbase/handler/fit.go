package handler

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// documentSchema maps an Avro record as the Java connector does, which is not as the Avro converter does.
func documentSchema(avro *avroschema.Schema) (*data.Schema, error) {
	schema, err := schemaMapping{}.of(avro)
	if err == nil && (schema == nil || schema.Type() != data.TypeStruct) {
		err = errors.New("the schema must be a record")
	}
	return schema, err
}

// schemaMapping holds the types met so far, with nil for one that is still being mapped.
type schemaMapping map[*avroschema.Schema]*data.Schema

// of returns nil for the null type.
func (m schemaMapping) of(avro *avroschema.Schema) (*data.Schema, error) {
	if avro.Kind == avroschema.Null {
		return nil, nil
	}
	if avro.Kind == avroschema.Union {
		for _, branch := range avro.Branches {
			if schema, err := m.of(branch); err != nil {
				return nil, err
			} else if schema != nil {
				return schema.WithOptional(true), nil
			}
		}
		return nil, nil
	}
	if schema, met := m[avro]; met && schema == nil {
		return nil, fmt.Errorf("record %s contains itself, which a Connect schema cannot", avro.FullName)
	} else if met {
		return schema, nil
	}
	m[avro] = nil
	spec, err := m.spec(avro)
	if err == nil {
		m[avro], err = data.NewSchema(spec)
	}
	return m[avro], err
}

func (m schemaMapping) spec(avro *avroschema.Schema) (spec data.Spec, err error) {
	spec.Type = map[avroschema.Kind]data.Type{
		avroschema.Boolean: data.TypeBoolean, avroschema.Int: data.TypeInt32, avroschema.Long: data.TypeInt64,
		avroschema.Float: data.TypeFloat32, avroschema.Double: data.TypeFloat64, avroschema.Bytes: data.TypeBytes,
		avroschema.String: data.TypeString, avroschema.Array: data.TypeArray, avroschema.Map: data.TypeMap, avroschema.Record: data.TypeStruct,
	}[avro.Kind]
	switch spec.Type {
	case 0:
		err = fmt.Errorf("type %s is not supported: use string for an enum, and bytes for a fixed", avro.Kind)
	case data.TypeMap:
		spec.Key = data.SchemaOf(data.TypeString)
		fallthrough
	case data.TypeArray:
		spec.Elem, err = m.of(avro.Elem)
	case data.TypeStruct:
		spec.Name = avro.ShortName()
		for _, f := range avro.Fields {
			schema, err := m.of(f.Schema)
			if err != nil {
				return spec, fmt.Errorf("field %s: %w", f.Name, err)
			}
			if schema != nil {
				spec.Fields = append(spec.Fields, data.Field{Name: f.Name, Schema: schema})
			}
		}
	}
	return spec, err
}

func fitDocument(schema *data.Schema, content []byte, slab *data.Slab) (data.Value, error) {
	document, err := data.ParseJSON(content)
	if err != nil {
		return document, errNotJSON
	}
	if document, err = fit(schema, document, slab); err != nil {
		return document, fmt.Errorf("the document does not fit schema %s: %w", schema.Name(), err)
	}
	return document, nil
}

// fit makes a value of schema from schemaless JSON.
func fit(schema *data.Schema, v data.Value, slab *data.Slab) (data.Value, error) {
	number := v.Float()
	if v.Kind().IsInt() {
		number = float64(v.Int())
	}
	switch t, kind := schema.Type(), v.Kind(); {
	case kind == schema.Kind() && t.IsPrimitive(), v.IsNull() && schema.Optional():
		return v, nil
	case t == data.TypeInt32 && kind.IsInt() && v.Int() == int64(int32(v.Int())):
		return data.Int32(int32(v.Int())), nil
	case t == data.TypeFloat32 && (kind.IsInt() || kind.IsFloat()):
		return data.Float32(float32(number)), nil
	case t == data.TypeFloat64 && (kind.IsInt() || kind.IsFloat()):
		return data.Float64(number), nil
	case t == data.TypeBytes && kind == data.KindString:
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(v.Text(), "="))
		if err != nil {
			return v, errors.New("a string is not base64")
		}
		return data.Bytes(decoded), nil
	case t == data.TypeStruct && kind == data.KindMap:
		return fitStruct(schema, v, slab)
	case kind == schema.Kind():
		return fitItems(schema, v, slab)
	default:
		return v, fmt.Errorf("found %s in place of %s", kind, t)
	}
}

func fitItems(schema *data.Schema, v data.Value, slab *data.Slab) (_ data.Value, err error) {
	items := v.Items()
	fitted := slab.Values(len(items))
	for i, item := range items {
		if fitted[i], err = fit(schema.Item(i), item, slab); err != nil {
			return v, err
		}
	}
	if schema.Type() == data.TypeMap {
		return data.Map(fitted), nil
	}
	return data.Array(fitted), nil
}

func fitStruct(schema *data.Schema, object data.Value, slab *data.Slab) (_ data.Value, err error) {
	values := slab.Values(len(schema.Fields()))
	for member := range slices.Chunk(object.Items(), 2) {
		i := schema.FieldIndex(member[0].Text())
		if i < 0 {
			return object, errors.New("it has a member that the schema lacks")
		}
		values[i] = member[1]
	}
	for i, field := range schema.Fields() {
		if values[i], err = fit(field.Schema, values[i], slab); err != nil {
			return object, fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return data.Struct(values), nil
}
