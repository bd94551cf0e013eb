package format

import (
	"context"
	"fmt"
	"math"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/plugin"
)

func (p Part) connectEncoder(ctx context.Context, r *Registry) (plugin.Encoder, error) {
	schema := p.connectSchema()
	if p.Name == JSON {
		return jsonconv.Compile(schema, jsonconv.Options{NumericDecimals: true, NullNames: true}).Append, nil
	}
	converter, err := p.converter(r)
	if err != nil {
		return nil, err
	}
	var fit translation
	if p.SchemaID != 0 {
		if _, schema, err = r.schemaOf(ctx, p); err != nil {
			return nil, err
		}
		if fit, err = writing(p.root(), schema); err != nil {
			return nil, reason.Errorf(reason.SchemaMismatch, "the columns do not fit the schema of id %d: %v", p.SchemaID, err)
		}
	}
	encode, err := converter.Encoder(ctx, p.Topic, schema)
	if err != nil {
		return nil, p.explain(err)
	}
	return func(dst []byte, v data.Value) ([]byte, error) {
		v, err := fit.apply(v, nil)
		if err != nil {
			return nil, err
		}
		return encode(dst, v)
	}, nil
}

// writing compiles the translation of a type's values into a schema that the registry holds.
func writing(t *sqltype.Type, s *data.Schema) (translation, error) {
	switch {
	case s == nil || kindOf(s) != t.Kind:
		return nil, fmt.Errorf("the schema has %s where the stream has %s", s, t)
	case t.Kind == sqltype.Struct:
		return writingStruct(t.Fields, s)
	case t.Kind == sqltype.Array:
		item, err := writing(t.Elem, s.Elem())
		return eachItem(data.Array, item), err
	case t.Kind == sqltype.Map:
		key, err := writing(t.Key, s.Key())
		if err != nil {
			return nil, err
		}
		value, err := writing(t.Elem, s.Elem())
		return eachItem(data.Map, key, value), err
	case s.Kind() == ConnectSchema(t).Kind():
		return nil, nil
	default:
		return func(v data.Value, _ *data.Slab) (data.Value, error) { return narrowed(v, s) }, nil
	}
}

func narrowed(v data.Value, s *data.Schema) (data.Value, error) {
	switch n, f := v.Int(), v.Float(); {
	case s.Type() == data.TypeInt8 && n == int64(int8(n)):
		return data.Int8(int8(n)), nil
	case s.Type() == data.TypeInt16 && n == int64(int16(n)):
		return data.Int16(int16(n)), nil
	case s.Type() == data.TypeFloat32 && math.IsInf(f, 0) == math.IsInf(float64(float32(f)), 0):
		return data.Float32(float32(f)), nil
	default:
		return data.Value{}, fmt.Errorf("the number does not fit the schema's %s", s)
	}
}

func writingStruct(columns []sqltype.Field, s *data.Schema) (translation, error) {
	fields, steps := fieldsOf(columns, s), make([]translation, len(columns))
	defaults := make([]data.Value, len(s.Fields()))
	for i, f := range s.Fields() {
		defaults[i] = f.Schema.Default()
	}
	for i, field := range fields {
		if field < 0 {
			return nil, fmt.Errorf("it has no field %s", columns[i].Name)
		}
		var err error
		if steps[i], err = writing(columns[i].Type, s.Item(field)); err != nil {
			return nil, inField(columns[i].Name, err)
		}
	}
	return func(v data.Value, slab *data.Slab) (_ data.Value, err error) {
		out := slab.Clone(defaults, 0)
		for i, column := range v.Items() {
			if out[fields[i]], err = steps[i].apply(column, slab); err != nil {
				return data.Value{}, inField(columns[i].Name, err)
			}
		}
		return data.Struct(out), nil
	}, nil
}
