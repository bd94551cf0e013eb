package jdbc

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// field is one value of a row, and where an event has it.
type field struct {
	// name is the record's, and column the same as the catalog spells it.
	name, column string
	schema       *data.Schema
	// index is the field's place among the values of the event's key, or else of its row.
	index int
	inKey bool
	// rank is a field's place in the table's key, from 1, or 0 if it is not part of that.
	rank int
}

func (f field) isKey() bool { return f.rank > 0 }

// fieldsOf returns the fields that events of a kind write, in the order in which a new table has them.
func (c *config) fieldsOf(k kind) ([]field, error) {
	if k.action == actClear {
		return nil, nil
	}
	fields, err := c.keyFieldsOf(k)
	if err != nil {
		return nil, err
	}
	for i, f := range fields {
		if fields[i].rank = i + 1; !f.schema.Type().IsPrimitive() && !isScalarStruct(f.schema) {
			return nil, fmt.Errorf("key field %q is a nested %s, which finds no row: flatten it with a transform, or leave it out of %s", f.name, f.schema.Type(), c.terms.keyFields)
		}
	}
	if k.action == actWrite {
		if fields, err = c.withValueFields(fields, k); err != nil {
			return nil, err
		}
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("the record has no field to write: check %s", c.terms.filter)
	}
	return fields, nil
}

func (c *config) keyFieldsOf(k kind) ([]field, error) {
	switch {
	case c.keyMode == keyNone:
		return nil, nil
	case c.keyMode == keyValue:
		return c.keysIn(k.topic, k.value, false)
	case !k.key.Type().IsPrimitive():
		return c.keysIn(k.topic, k.key, true)
	case len(c.keyFields) != 1:
		return nil, fmt.Errorf("the record's key is a plain %s: name its one column in %s", k.key.Type(), c.terms.keyFields)
	default:
		return []field{{name: c.keyFields[0], schema: k.key, inKey: true}}, nil
	}
}

func (c *config) keysIn(topic string, schema *data.Schema, inKey bool) ([]field, error) {
	part, names := strings.TrimPrefix(c.keyMode, "record_"), c.keyFields
	if len(names) == 0 {
		for _, f := range schema.Fields() {
			if c.debezium == nil || c.writes(topic, f.Name) { // as in Java, only Debezium's lists reach into a key
				names = append(names, f.Name)
			}
		}
	}
	if len(schema.Fields()) == 0 || len(names) == 0 {
		return nil, fmt.Errorf("%s=%s takes the key from fields, and the record's %s, a %s, has none: choose another %[1]s", c.terms.keyMode, c.keyMode, part, schema.Type())
	}
	var keys []field
	for _, name := range names {
		i := findField(schema, name)
		if i < 0 {
			return nil, fmt.Errorf("the record's %s has no field %q: correct %s", part, name, c.terms.keyFields)
		}
		keys = append(keys, field{name: schema.Fields()[i].Name, schema: schema.Fields()[i].Schema, index: i, inKey: inKey})
	}
	return keys, nil
}

// findField returns the place of the field with that name, or else of the first that differs only in letter case, or else -1.
func findField(schema *data.Schema, name string) int {
	if i := schema.FieldIndex(name); i >= 0 {
		return i
	}
	return slices.IndexFunc(schema.Fields(), func(f data.Field) bool { return strings.EqualFold(f.Name, name) })
}

// withValueFields puts Kafka's coordinates first, then the value's fields, each of
// which a key field of its name replaces, and then the other key fields.
func (c *config) withValueFields(keys []field, k kind) ([]field, error) {
	var own []field
	switch t := k.value.Type(); {
	case t == data.TypeStruct:
		for i, f := range k.value.Fields() {
			own = append(own, field{name: f.Name, schema: f.Schema, index: i})
		}
	case t != data.TypeString:
		return nil, fmt.Errorf("the record's value is a %s, not a struct or a string: wrap it with the HoistField transform", t)
	case c.debezium != nil:
		return nil, errors.New("the record's value is a string, which has no fields: wrap it with the HoistField transform, or use a converter that gives structs")
	case len(c.include) > 0 || len(c.tickFields) > 0:
		return nil, errors.New("the record's value is a string, which has no fields for fields.whitelist or timestamp.fields.list: remove them, or use a converter that gives structs")
	case slices.ContainsFunc(keys, func(f field) bool { return f.name == c.stringColumn }):
		return nil, fmt.Errorf("the key and the string value both go to column %q: change string.output.value.column.name", c.stringColumn)
	default:
		own = []field{{name: c.stringColumn, schema: k.value.WithOptional(true)}}
	}

	var first, last []field
	for _, key := range keys {
		switch i := findField(k.value, key.name); {
		case c.keyMode == keyKafka:
			first = append(first, key)
			own = slices.DeleteFunc(own, func(f field) bool { return f.name == key.name })
		case i >= 0 && !own[i].isKey():
			own[i] = key
		default:
			last = append(last, key)
		}
	}
	return slices.Concat(first, slices.DeleteFunc(own, func(f field) bool { return !f.isKey() && !c.writes(k.topic, f.name) }), last), nil
}

// writes reports whether the lists of fields let one pass.
func (c *config) writes(topic, name string) bool {
	listed := func(list []string) bool {
		return slices.Contains(list, name) || c.debezium != nil && slices.Contains(list, topic+":"+name)
	}
	return (len(c.include) == 0 || listed(c.include)) && !listed(c.exclude)
}
