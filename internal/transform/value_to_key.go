package transform

import (
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

type valueToKey struct {
	fieldReader
	// hashOrder holds the paths in the order of Java's key without a schema.
	hashOrder []fieldPath
	plans     data.Plans[*data.Schema, keyPlan]
}

type keyPlan struct {
	schema *data.Schema
	routes []route
}

func newValueToKey(o *plugin.Options) plugin.Transform {
	var names []string
	for _, name := range declareList(o, "fields", "The fields of the value that make up the key.", plugin.Required) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	t := &valueToKey{fieldReader: fieldReader{declarePaths(o, "fields", names...), declareNullRule(o)}}
	for _, name := range inHashOrder(names, len(names)) {
		t.hashOrder = append(t.hashOrder, t.paths[slices.Index(names, name)])
	}
	return rewrite(func(rec *data.Record, slab *data.Slab) error { return valueSide.blame(t.rewrite(rec, slab)) })
}

func (t *valueToKey) rewrite(rec *data.Record, slab *data.Slab) error {
	schema, value := rec.ValueSchema, rec.Value
	if value.IsNull() {
		schema, value = rec.BeforeSchema, rec.Before
	}
	if err := checkHasFields(schema, value); err != nil {
		return err
	}
	if schema == nil {
		key := copyMembers(nil, len(t.hashOrder), slab)
		for _, path := range t.hashOrder {
			v, err := path.inMap(value)
			if err != nil {
				return err
			}
			key = append(key, data.String(path.text), java.DeepHashMapOrder(v))
		}
		rec.KeySchema, rec.Key = nil, data.Map(key)
		return nil
	}
	plan, err := t.plans.Get(schema, t.compile)
	if err != nil {
		return err
	}
	key := slab.Values(len(plan.routes))
	for i, r := range plan.routes {
		if key[i] = java.DeepHashMapOrder(r.follow(value, t.nulls)); key[i].IsNull() && !r.schema().Optional() {
			return inField(t.paths[i].text, errRequired)
		}
	}
	rec.KeySchema, rec.Key = plan.schema, data.Struct(key)
	return nil
}

func (t *valueToKey) compile(schema *data.Schema) (plan keyPlan, err error) {
	if plan.routes, err = t.routesIn(schema); err != nil {
		return plan, err
	}
	spec := data.Spec{Type: data.TypeStruct}
	for i, r := range plan.routes {
		spec.Fields = append(spec.Fields, data.Field{Name: t.paths[i].text, Schema: r.schema()})
	}
	plan.schema, err = data.NewSchema(spec)
	return plan, err
}
