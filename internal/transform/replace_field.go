package transform

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// fate is what becomes of a field.
type fate struct {
	kept bool
	// name is the field's new name, or null if it keeps its own.
	name   data.Value
	rivals []string
}

type replaceField struct {
	order   mapOrder
	fates   map[string]*fate
	others  *fate // of the fields that the config does not name
	layouts layouts
}

func newReplaceField(o *plugin.Options, s side) editor {
	exclude := declareList(o, "exclude", "The fields to drop, even if they are included.", plugin.Formerly("blacklist"), plugin.Important)
	include := declareList(o, "include", "The only fields to keep. If empty, all are kept.", plugin.Formerly("whitelist"), plugin.Important)
	renames := declareList(o, "renames", "Old and new names, as in `fname:first_name,lname:last_name`.", plugin.Important)
	nulls := declareNullRule(o)

	r := &replaceField{order: mapOrder{side: s}, fates: map[string]*fate{}, others: &fate{kept: len(include) == 0}}
	for _, name := range include {
		r.fates[name] = &fate{kept: true}
	}
	for _, name := range exclude {
		r.fates[name] = &fate{}
	}
	for _, rename := range renames {
		if names := splitAtColons(rename); len(names) == 2 {
			r.fates[names[0]] = &fate{kept: r.fateOf(names[0]).kept, name: data.String(names[1])}
		} else {
			o.Fault("renames", "%q is not of the form old:new", rename)
		}
	}
	r.findRivals()
	r.layouts.compile = func(schema *data.Schema) (*layout, error) {
		return layoutOf(schema, nulls, func(name string) bool { return r.fateOf(name).kept }, r.rename)
	}
	return passingNull{r}
}

func (r *replaceField) fateOf(name string) *fate {
	if f, named := r.fates[name]; named {
		return f
	}
	return r.others
}

func (r *replaceField) rename(spec *data.Spec) error {
	for i, field := range spec.Fields {
		if name := r.fateOf(field.Name).name; !name.IsNull() {
			spec.Fields[i].Name = name.Text()
		}
	}
	return nil
}

func (r *replaceField) edit(_ *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	items, err := itemsOf(schema, v)
	if err != nil {
		return nil, v, err
	}
	if schema == nil {
		m, err := r.editMap(items, slab)
		return nil, data.Map(r.order.apply(m, len(items)/2, slab)), err
	}
	schema, fields, err := r.layouts.copy(schema, items, slab)
	return schema, data.Struct(fields), err
}

func (r *replaceField) editMap(pairs members, slab *data.Slab) (members, error) {
	m := copyMembers(nil, len(pairs)/2, slab)
	for i := 0; i < len(pairs); i += 2 {
		name := pairs[i]
		if name.Kind() != data.KindString {
			return nil, errNameNotText
		}
		f := r.fateOf(name.Text())
		if !f.kept {
			continue
		}
		if !f.name.IsNull() {
			for _, rival := range f.rivals {
				if _, found := data.Map(pairs).Get(rival); found { // Java would lose one of the two
					return nil, fmt.Errorf("fields %q and %q would both be named %q: exclude or rename one", name.Text(), rival, f.name.Text())
				}
			}
			name = f.name
		}
		m = append(m, name, pairs[i+1])
	}
	return m, nil
}

// findRivals gives each renamed field the others that are kept and end up with the same name.
func (r *replaceField) findRivals() {
	for name, f := range r.fates {
		if f.name.IsNull() {
			continue
		}
		if holder := r.fateOf(f.name.Text()); holder.kept && holder.name.IsNull() {
			f.rivals = append(f.rivals, f.name.Text())
		}
		for other, rival := range r.fates {
			if other != name && rival.kept && rival.name.Equal(f.name) {
				f.rivals = append(f.rivals, other)
			}
		}
	}
}
