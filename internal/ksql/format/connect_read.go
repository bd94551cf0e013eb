package format

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/plugin"
)

// A translation turns a value that is not null from Connect's types into SQL's, or back.
type translation func(v data.Value, slab *data.Slab) (data.Value, error)

// apply passes nulls, and everything if t is nil.
func (t translation) apply(v data.Value, slab *data.Slab) (data.Value, error) {
	if t == nil || v.IsNull() {
		return v, nil
	}
	return t(v, slab)
}

// connectDecoder reads with a converter, and matches the record's own schema to the columns.
type connectDecoder struct {
	part      Part
	converter plugin.Converter
	plans     data.Plans[*data.Schema, *structPlan]

	plan   *structPlan
	fields []data.Value
	only   [1]data.Value
}

func (d *connectDecoder) Open(ctx context.Context, from *data.Origin, b []byte, slab *data.Slab) (bool, error) {
	d.fields = nil
	schema, v, err := d.converter.Decode(ctx, from, b, slab)
	if err != nil || v.IsNull() {
		return false, err
	}
	if d.plan, err = d.plans.Get(schema, d.compile); err != nil {
		return false, err
	}
	if d.part.bare() {
		d.only[0], d.fields = v, d.only[:]
	} else {
		d.fields = v.Items()
	}
	return true, nil
}

func (d *connectDecoder) compile(s *data.Schema) (*structPlan, error) {
	switch columns := d.part.Columns; {
	case d.part.bare():
		return &structPlan{s, columns, []int{0}, []translation{reading(s, columns[0].Type)}}, nil
	case s == nil || s.Type() != data.TypeStruct:
		return nil, errors.New("the record's schema has no fields: for a bare value, declare one column and WRAP_SINGLE_VALUE=false")
	default:
		return readingStruct(s, columns), nil
	}
}

func (d *connectDecoder) Column(i int, slab *data.Slab) (data.Value, error) {
	if d.fields == nil {
		return data.Value{}, nil
	}
	return d.plan.column(i, d.fields, slab)
}

// structPlan takes columns from the fields of one struct schema.
type structPlan struct {
	schema  *data.Schema
	columns []sqltype.Field
	field   []int
	read    []translation
}

func readingStruct(s *data.Schema, columns []sqltype.Field) *structPlan {
	p := &structPlan{s, columns, fieldsOf(columns, s), make([]translation, len(columns))}
	for i, field := range p.field {
		if field >= 0 {
			p.read[i] = reading(s.Item(field), columns[i].Type)
		}
	}
	return p
}

func (p *structPlan) column(i int, fields []data.Value, slab *data.Slab) (data.Value, error) {
	if p.field[i] < 0 {
		return data.Value{}, nil
	}
	v, err := p.read[i].apply(fields[p.field[i]], slab)
	if err != nil {
		return v, inField(p.columns[i].Name, err)
	}
	return v, nil
}

func (p *structPlan) all(v data.Value, slab *data.Slab) (_ data.Value, err error) {
	fields, columns := v.Items(), slab.Values(len(p.columns))
	for i := 0; i < len(columns) && err == nil; i++ {
		columns[i], err = p.column(i, fields, slab)
	}
	return data.Struct(columns), err
}

// reading compiles the translation of a schema's values into a type.
func reading(s *data.Schema, t *sqltype.Type) translation {
	if s == nil {
		return compileJSON(t).typed
	}
	switch from, to := s.Kind(), ConnectSchema(t).Kind(); {
	case from == data.KindStruct && to == from:
		return readingStruct(s, t.Fields).all
	case from == data.KindArray && to == from:
		return eachItem(data.Array, reading(s.Elem(), t.Elem))
	case from == data.KindMap && to == from:
		inJavaOrder := func(pairs []data.Value) data.Value { return data.Map(java.HashMapOrder(pairs, java.DefaultCapacity)) }
		return eachItem(inJavaOrder, reading(s.Key(), t.Key), reading(s.Elem(), t.Elem))
	case from == data.KindDecimal && to == from:
		return func(v data.Value, _ *data.Slab) (data.Value, error) { return fromDecimal(t, v.Decimal()) }
	case from == to && kindOf(s) == t.Kind:
		return nil
	case from == data.KindFloat32 && to == data.KindFloat64:
		return func(v data.Value, _ *data.Slab) (data.Value, error) { return data.Float64(v.Float()), nil }
	case from.IsInt() || from == data.KindInstant:
		return readingInteger(s, t)
	case to == data.KindString && (from == data.KindBool || from.IsFloat()):
		return func(v data.Value, _ *data.Slab) (data.Value, error) {
			return data.StringOf(java.AppendText(nil, s, v)), nil
		}
	default:
		return mismatch(s, t)
	}
}

func readingInteger(s *data.Schema, t *sqltype.Type) translation {
	isDate := s.Logical() == data.LogicalDate
	switch {
	case t.Kind == sqltype.String:
		return func(v data.Value, _ *data.Slab) (data.Value, error) {
			return data.String(strconv.FormatInt(asInteger(v, isDate), 10)), nil
		}
	case s.Kind() == data.KindInstant && ConnectSchema(t).Kind() == data.KindInstant:
		return mismatch(s, t) // ksqlDB would read days as milliseconds
	default:
		return func(v data.Value, _ *data.Slab) (data.Value, error) { return fromInteger(t, asInteger(v, isDate)) }
	}
}

func mismatch(s *data.Schema, t *sqltype.Type) translation {
	err := fmt.Errorf("the schema has %s where the stream has %s", s, t)
	return func(data.Value, *data.Slab) (data.Value, error) { return data.Value{}, err }
}

// eachItem translates the items of an array, or the keys and values of a map, by each step in turn.
func eachItem(build func([]data.Value) data.Value, steps ...translation) translation {
	return func(v data.Value, slab *data.Slab) (_ data.Value, err error) {
		items := v.Items()
		out := slab.Values(len(items))
		for i := range items {
			if out[i], err = steps[i%len(steps)].apply(items[i], slab); err != nil {
				return data.Value{}, err
			}
		}
		return build(out), nil
	}
}
