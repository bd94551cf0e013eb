package transform

import (
	"errors"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// insertion is a field to add.
type insertion struct {
	data.Field
	// value returns null if the record has no such thing.
	value func(*data.Record) data.Value
}

type insertField struct {
	order      mapOrder
	insertions []insertion
	needsSink  bool
	layouts    layouts
}

func newInsertField(o *plugin.Options, s side) editor {
	var insertions []insertion
	declare := func(key, holds string, spec data.Spec, value func(*data.Record) data.Value) {
		name := o.String(key, "", "The name of a field for "+holds+". End it with ! to make the field required.", plugin.NoDefault, plugin.Important)
		if !o.Has(key) {
			return
		}
		name, required := strings.CutSuffix(name, "!")
		if spec.Optional = !required; !required {
			name = strings.TrimSuffix(name, "?")
		}
		if name == "" {
			o.Fault(key, "names no field: give a name, or remove the option")
		}
		insertions = append(insertions, insertion{data.Field{Name: name, Schema: data.MustSchema(spec)}, value})
	}
	var static data.Value
	declare("topic.field", "the record's topic", data.Spec{Type: data.TypeString}, func(rec *data.Record) data.Value { return data.String(rec.Topic) })
	declare("partition.field", "the record's partition", data.Spec{Type: data.TypeInt32}, func(rec *data.Record) data.Value { return valueOf(rec.Partition, data.Int32) })
	declare("offset.field", "the record's offset, in sinks only", data.Spec{Type: data.TypeInt64}, func(rec *data.Record) data.Value { return data.Int64(rec.Origin.Offset) })
	declare("timestamp.field", "the record's timestamp", data.TimestampSpec(), func(rec *data.Record) data.Value { return valueOf(rec.Timestamp, data.Int64) })
	declare("static.field", "static.value", data.Spec{Type: data.TypeString}, func(*data.Record) data.Value { return static })
	static = data.String(o.String("static.value", "", "The text for static.field.", plugin.NoDefault, plugin.Important))
	if len(insertions) == 0 {
		o.Fault("static.field", "or one of topic.field, partition.field, offset.field and timestamp.field is required")
	} else if o.Has("static.field") && !o.Has("static.value") {
		o.Fault("static.value", "is required with %s", o.Key("static.field"))
	}
	insert := inserting(s, declareNullRule(o), insertions)
	insert.needsSink = o.Has("offset.field")
	return passingNull{insert}
}

func valueOf[T comparable](optional data.Optional[T], value func(T) data.Value) data.Value {
	if v, present := optional.Get(); present {
		return value(v)
	}
	return data.Value{}
}

// inserting returns an editor that appends fields. In a map without a schema they replace those of the same name.
func inserting(s side, nulls nullRule, insertions []insertion) *insertField {
	compile := func(schema *data.Schema) (*layout, error) {
		return layoutOf(schema, nulls, nil, func(spec *data.Spec) error {
			for _, in := range insertions {
				spec.Fields = append(spec.Fields, in.Field)
			}
			return nil
		})
	}
	return &insertField{order: mapOrder{side: s}, insertions: insertions, layouts: layouts{compile: compile}}
}

func (f *insertField) edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	items, err := itemsOf(schema, v)
	if err != nil {
		return nil, v, err
	}
	if f.needsSink && rec.Origin == nil {
		return nil, v, errors.New("a source's record has no offset to insert: remove offset.field")
	}
	if schema == nil {
		m := copyMembers(items, len(f.insertions), slab)
		for _, in := range f.insertions {
			if v := in.value(rec); !v.IsNull() {
				m = m.put(in.Name, v)
			}
		}
		return nil, data.Map(f.order.apply(m, copyCapacity(items), slab)), nil
	}
	schema, fields, err := f.layouts.copy(schema, items, slab)
	if err != nil {
		return nil, v, err
	}
	for i, in := range f.insertions {
		v := in.value(rec)
		if in.Schema.Kind() == data.KindInstant && !v.IsNull() { // without a schema it stays a number
			v = data.Instant(v.Int())
		}
		fields[len(items)+i] = v
	}
	return schema, data.Struct(fields), nil
}
