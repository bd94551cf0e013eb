package transform

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// nullRule says whether the null of an optional field gives way to the field's default.
type nullRule bool

func declareNullRule(o *plugin.Options) nullRule {
	return nullRule(o.Bool("replace.null.with.default", false,
		"Whether a null in an optional field becomes the field's default, as it does by default in Kafka Connect."))
}

// read returns what a field that holds v counts as. A required field's null always stands for its default.
func (replace nullRule) read(field *data.Schema, v data.Value) data.Value {
	if v.IsNull() && (bool(replace) || !field.Optional()) {
		return field.Default()
	}
	return v
}

var errRequired = errors.New("it is null, though its schema is required")

// layout is the plan for making one struct from another.
type layout struct {
	schema *data.Schema
	nulls  nullRule
	source []data.Field
	// from holds the position in the source of each leading field. The caller fills any after those.
	from []int
}

// layoutOf plans a struct that starts with the fields of source that keep accepts, or all if it is nil.
// The new schema has the source's name, version, doc and parameters; revise may change it further.
func layoutOf(source *data.Schema, nulls nullRule, keep func(name string) bool, revise func(*data.Spec) error) (*layout, error) {
	if err := checkStruct(source); err != nil {
		return nil, err
	}
	l := &layout{nulls: nulls, source: source.Fields()}
	spec := basicsOf(source)
	for i, field := range l.source {
		if keep == nil || keep(field.Name) {
			l.from, spec.Fields = append(l.from, i), append(spec.Fields, field)
		}
	}
	if revise != nil {
		if err := revise(&spec); err != nil {
			return nil, err
		}
	}
	var err error
	if l.schema, err = data.NewSchema(spec); err != nil {
		return nil, fmt.Errorf("in the result: %w", err)
	}
	return l, nil
}

// basicsOf is what Connect's transforms carry over to a derived schema: it is required, and has no default or fields.
func basicsOf(s *data.Schema) data.Spec {
	spec := s.Spec()
	spec.Optional, spec.Default, spec.Fields = false, data.Value{}, nil
	return spec
}

// copy returns the fields of the new struct for those of a source.
func (l *layout) copy(source []data.Value, slab *data.Slab) ([]data.Value, error) {
	fields := slab.Values(len(l.schema.Fields()))
	for i, from := range l.from {
		v := source[from]
		if v.IsNull() {
			field := l.source[from]
			if v = l.nulls.read(field.Schema, v); v.IsNull() && !field.Schema.Optional() {
				return nil, inField(field.Name, errRequired)
			}
		}
		fields[i] = v
	}
	return fields, nil
}

// layouts holds a transform's layout for each schema.
type layouts struct {
	plans   data.Plans[*data.Schema, *layout]
	compile func(*data.Schema) (*layout, error)
}

// copy returns the schema and fields of the struct that is made from source.
func (c *layouts) copy(schema *data.Schema, source []data.Value, slab *data.Slab) (*data.Schema, []data.Value, error) {
	l, err := c.plans.Get(schema, c.compile)
	if err != nil {
		return nil, nil, err
	}
	fields, err := l.copy(source, slab)
	return l.schema, fields, err
}
