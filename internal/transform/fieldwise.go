package transform

import "github.com/millrace-cdc/millrace/data"

// conversion maps a value that is not null to another. The schema is the value's own, or nil.
type conversion func(schema *data.Schema, v data.Value, slab *data.Slab) (data.Value, error)

func (c conversion) orNull(schema *data.Schema, v data.Value, slab *data.Slab) (data.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	return c(schema, v, slab)
}

// fieldChange converts one field.
type fieldChange struct {
	name    string
	convert conversion
	// retype returns the field's new schema.
	retype func(*data.Schema) (*data.Schema, error)
}

// fieldwise is an editor that converts some fields and leaves each in its place.
// A struct may lack them. A map without a schema gains them as nulls, as in Java, unless the record is partial.
type fieldwise struct {
	order   mapOrder
	nulls   nullRule
	changes []fieldChange
	// withDefault returns the new schema of a struct that has a default of its own.
	withDefault func(source *data.Schema, plan *fieldwisePlan) (*data.Schema, error)
	plans       data.Plans[*data.Schema, *fieldwisePlan]
}

type fieldwisePlan struct {
	*layout
	changes []placedChange
}

type placedChange struct {
	*fieldChange
	at int
}

func (f *fieldwise) edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	items, err := itemsOf(schema, v)
	if err != nil {
		return nil, v, err
	}
	if schema == nil {
		v, err = f.editMap(items, rec.Partial, slab)
		return nil, v, err
	}
	plan, err := f.plans.Get(schema, f.compile)
	if err != nil {
		return nil, v, err
	}
	v, err = plan.run(items, slab)
	return plan.schema, v, err
}

func (f *fieldwise) editMap(pairs members, partial bool, slab *data.Slab) (data.Value, error) {
	m := copyMembers(pairs, len(f.changes), slab)
	for _, change := range f.changes {
		if partial && pairs.get(change.name).IsNull() {
			continue
		}
		v, err := change.convert.orNull(nil, pairs.get(change.name), slab)
		if err != nil {
			return v, inField(change.name, err)
		}
		m = m.put(change.name, v)
	}
	return data.Map(f.order.apply(m, copyCapacity(pairs), slab)), nil
}

func (f *fieldwise) compile(schema *data.Schema) (plan *fieldwisePlan, err error) {
	plan = &fieldwisePlan{}
	plan.layout, err = layoutOf(schema, f.nulls, nil, func(spec *data.Spec) (err error) {
		spec.Optional = schema.Optional()
		for i, change := range f.changes {
			at := schema.FieldIndex(change.name)
			if at < 0 {
				continue
			}
			plan.changes = append(plan.changes, placedChange{&f.changes[i], at})
			if spec.Fields[at].Schema, err = change.retype(spec.Fields[at].Schema); err != nil {
				return inField(change.name, err)
			}
		}
		return nil
	})
	if err == nil && !schema.Default().IsNull() {
		plan.schema, err = f.withDefault(schema, plan)
	}
	return plan, err
}

func (p *fieldwisePlan) run(source []data.Value, slab *data.Slab) (data.Value, error) {
	fields, err := p.copy(source, slab)
	if err != nil {
		return data.Value{}, err
	}
	for _, change := range p.changes {
		if fields[change.at], err = change.convert.orNull(p.source[change.at].Schema, fields[change.at], slab); err != nil {
			return data.Value{}, inField(change.name, err)
		}
	}
	return data.Struct(fields), nil
}

// wholesale is an editor that converts the key or value itself.
type wholesale struct {
	convert conversion
	retype  func(*data.Schema) (*data.Schema, error)
	schemas data.Plans[*data.Schema, *data.Schema]
}

func (w *wholesale) edit(_ *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	v, err := w.convert.orNull(schema, v, slab)
	if err == nil && schema != nil {
		schema, err = w.schemas.Get(schema, w.retype)
	}
	return schema, v, err
}

// passingNull is an editor that leaves a null and its schema alone.
type passingNull struct{ editor }

func (p passingNull) edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if v.IsNull() {
		return schema, v, nil
	}
	return p.editor.edit(rec, schema, v, slab)
}
