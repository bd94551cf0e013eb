package transform

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type flatten struct {
	delimiter string
	nulls     nullRule
	plans     data.Plans[*data.Schema, *flatPlan]

	// For one map without a schema at a time.
	flat  members
	taken map[string]struct{}
}

// flatPlan has a route for each field of the flat struct.
type flatPlan struct {
	schema *data.Schema
	routes []route
}

func newFlatten(o *plugin.Options, _ side) editor {
	return passingNull{&flatten{
		delimiter: o.String("delimiter", ".", "What joins the names of outer and inner fields.", plugin.Important),
		nulls:     declareNullRule(o),
		taken:     map[string]struct{}{},
	}}
}

func (f *flatten) edit(_ *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if err := checkHasFields(schema, v); err != nil {
		return nil, v, err
	}
	if schema == nil {
		f.flat = f.flat[:0]
		clear(f.taken)
		err := f.addMembers("", v.Items(), slab)
		return nil, data.Map(copyMembers(f.flat, 0, slab)), err
	}
	plan, err := f.plans.Get(schema, f.compile)
	if err != nil {
		return nil, v, err
	}
	fields := slab.Values(len(plan.routes))
	for i, r := range plan.routes {
		fields[i] = r.follow(v, f.nulls)
	}
	return plan.schema, data.Struct(fields), nil
}

func (f *flatten) join(prefix, name string, slab *data.Slab) string {
	if prefix == "" {
		return name
	}
	joined := slab.Bytes(len(prefix) + len(f.delimiter) + len(name))[:0]
	return data.StringOf(append(append(append(joined, prefix...), f.delimiter...), name...)).Text()
}

func (f *flatten) addMembers(prefix string, pairs members, slab *data.Slab) error {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].Kind() != data.KindString {
			return errNameNotText
		}
		switch name, v := f.join(prefix, pairs[i].Text(), slab), pairs[i+1]; v.Kind() {
		case data.KindMap:
			if err := f.addMembers(name, v.Items(), slab); err != nil {
				return err
			}
		case data.KindDecimal, data.KindInstant:
			return inField(name, fmt.Errorf("%s cannot be flattened without a schema", v.Kind()))
		default:
			f.flat, f.taken[name] = append(f.flat, data.String(name), v), struct{}{}
			if len(f.flat) > 2*len(f.taken) { // Java would lose the earlier
				return fmt.Errorf("two fields would be named %q: choose another delimiter", name)
			}
		}
	}
	return nil
}

func (f *flatten) compile(schema *data.Schema) (*flatPlan, error) {
	plan, spec, slab := &flatPlan{}, basicsOf(schema), new(data.Slab)
	// A field is optional if a struct around it is, and has that struct's default if it has none itself.
	var add func(prefix string, way route, outer *data.Schema, optional bool, outerDefault data.Value) error
	add = func(prefix string, way route, outer *data.Schema, optional bool, outerDefault data.Value) error {
		for i, field := range outer.Fields() {
			name, inner := f.join(prefix, field.Name, slab), field.Schema.Spec()
			way := append(way[:len(way):len(way)], hop{i, field.Schema})
			inner.Optional = inner.Optional || optional
			if inner.Default.IsNull() && !outerDefault.IsNull() {
				inner.Default = outerDefault.Items()[i]
			}
			switch inner.Type {
			case data.TypeMap:
				return inField(name, errors.New("a map with a schema cannot be flattened: drop it with ReplaceField first"))
			case data.TypeStruct:
				// A null struct gives nulls, never its default: the flat fields carry that.
				way[len(way)-1].schema = data.MustSchema(basicsOf(field.Schema))
				if err := add(name, way, field.Schema, inner.Optional, inner.Default); err != nil {
					return err
				}
			default:
				flat, err := data.NewSchema(inner)
				if err != nil {
					return inField(name, err)
				}
				plan.routes, spec.Fields = append(plan.routes, way), append(spec.Fields, data.Field{Name: name, Schema: flat})
			}
		}
		return nil
	}
	err := add("", nil, schema, schema.Optional(), schema.Default())
	if err == nil {
		plan.schema, err = data.NewSchema(spec)
	}
	return plan, err
}
