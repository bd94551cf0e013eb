package qlik

import "github.com/millrace-cdc/millrace/data"

// object is a struct, or a map without a schema. Any other value is an object without members.
type object struct {
	schema *data.Schema
	value  data.Value
	items  []data.Value
}

func (o object) open() object {
	if o.schema != nil && o.value.Kind() == data.KindStruct || o.schema == nil && o.value.Kind() == data.KindMap {
		o.items = o.value.Items()
	}
	return o
}

func (o object) isNull() bool { return o.value.IsNull() }

// len counts the members of an opened object.
func (o object) len() int {
	if o.schema == nil {
		return len(o.items) / 2
	}
	return len(o.items)
}

func (o object) at(i int) data.Value {
	if o.schema == nil {
		return o.items[2*i+1]
	}
	return o.items[i]
}

// get returns a member of an opened object, or a null.
func (o object) get(name string) object {
	if o.schema != nil {
		if i := o.schema.FieldIndex(name); i >= 0 && o.items != nil {
			return object{schema: o.schema.Item(i), value: o.items[i]}
		}
		return object{}
	}
	for i := len(o.items) - 2; i >= 0; i -= 2 {
		if o.items[i].Text() == name {
			return object{value: o.items[i+1]}
		}
	}
	return object{}
}

// typed gives a schema to a string, boolean or small integer that has none.
func (o object) typed() object {
	switch n := o.value.Int(); {
	case o.schema != nil:
	case o.value.Kind() == data.KindString:
		o.schema = data.SchemaOf(data.TypeString)
	case o.value.Kind() == data.KindBool:
		o.schema = data.SchemaOf(data.TypeBoolean)
	case o.value.Kind().IsInt() && n == int64(int32(n)):
		o.schema, o.value = data.SchemaOf(data.TypeInt32), data.Int32(int32(n))
	}
	return o
}
