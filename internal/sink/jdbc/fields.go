package jdbc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// origin is the part of a record that a field comes from.
type origin uint8

const (
	inValue origin = iota
	inKey
	wholeValue
	wholeKey
	kafkaTopic
	kafkaPartition
	kafkaOffset
)

// field is one value of a row, and where a record has it.
type field struct {
	sqldb.Input
	origin origin
	// index is the field's place in its struct.
	index int
	key   bool
	// rank is a key field's place in the key.
	rank int
}

// kind is what the records that share a plan have in common.
type kind struct {
	topic      string
	key, value *data.Schema
	tombstone  bool
}

const schemaFix = "use a converter that gives schemas, such as Avro's, or JsonConverter with schemas.enable=true"

// fieldsOf returns the fields that records of a kind write, in the order in which a new table has them.
func (c *config) fieldsOf(k kind) ([]field, error) {
	switch {
	case k.tombstone && !c.deletes:
		return nil, errors.New("the record has no value: set delete.enabled=true and pk.mode=record_key to delete its row, or drop such records with the Filter transform")
	case !k.tombstone && k.value == nil:
		return nil, errors.New("the record's value has no schema: " + schemaFix)
	}
	keys, err := c.keyFieldsOf(k)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		keys[i].rank = i
	}
	fields := keys
	if !k.tombstone {
		if fields, err = c.withValueFields(keys, k.value); err != nil {
			return nil, err
		}
	}
	if len(fields) == 0 {
		return nil, errors.New("the record has no field to write: check fields.whitelist")
	}
	for i := range fields {
		f := &fields[i]
		switch t := f.Schema.Type(); {
		case t == data.TypeStruct || t == data.TypeMap || t == data.TypeArray && (f.key || !f.Schema.Elem().Type().IsPrimitive()):
			return nil, fmt.Errorf("field %q is a nested %s, which no column holds: flatten it with a transform, or leave it out with fields.whitelist or pk.fields", f.Name, t)
		case (t == data.TypeInt64 || t == data.TypeString) && f.Logical() == data.NotLogical && slices.Contains(c.tickFields, f.Name):
			f.Temporal, f.Tick = data.LogicalTimestamp, c.tick
		}
	}
	return fields, nil
}

func (c *config) keyFieldsOf(k kind) ([]field, error) {
	keyField := func(name string, schema *data.Schema, from origin) field {
		return field{Input: sqldb.Input{Name: name, Schema: schema}, origin: from, key: true}
	}
	switch {
	case c.keyMode == keyNone:
		return nil, nil
	case c.keyMode == keyKafka:
		return []field{
			keyField(c.keyFields[0], data.SchemaOf(data.TypeString), kafkaTopic),
			keyField(c.keyFields[1], data.SchemaOf(data.TypeInt32), kafkaPartition),
			keyField(c.keyFields[2], data.SchemaOf(data.TypeInt64), kafkaOffset),
		}, nil
	case c.keyMode == keyValue:
		return c.keysIn(k.value, inValue, "value")
	case k.key == nil:
		return nil, errors.New("the record's key has no schema: " + schemaFix + ", or set pk.mode=record_value")
	case !k.key.Type().IsPrimitive():
		return c.keysIn(k.key, inKey, "key")
	case len(c.keyFields) != 1:
		return nil, fmt.Errorf("the record's key is a plain %s: name its one column in pk.fields", k.key.Type())
	default:
		return []field{keyField(c.keyFields[0], k.key, wholeKey)}, nil
	}
}

func (c *config) keysIn(schema *data.Schema, from origin, part string) ([]field, error) {
	if len(schema.Fields()) == 0 {
		return nil, fmt.Errorf("pk.mode=%s takes the key from a struct's fields, and the record's %s, a %s, has none: choose another pk.mode", c.keyMode, part, schema.Type())
	}
	names := c.keyFields
	if len(names) == 0 {
		for _, f := range schema.Fields() {
			names = append(names, f.Name)
		}
	}
	var keys []field
	for _, name := range names {
		i := schema.FieldIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("the record's %s has no field %q: correct pk.fields", part, name)
		}
		keys = append(keys, field{Input: sqldb.Input{Name: name, Schema: schema.Fields()[i].Schema}, origin: from, index: i, key: true})
	}
	return keys, nil
}

// withValueFields puts Kafka's coordinates first, then the value's fields, each of
// which a key field of its name replaces, and then the other key fields.
func (c *config) withValueFields(keys []field, value *data.Schema) ([]field, error) {
	var fields []field
	if c.keyMode == keyKafka {
		fields = slices.Clone(keys)
	}
	add := func(f field) {
		if i := slices.IndexFunc(keys, named(f.Name)); i >= 0 {
			f = keys[i]
		}
		if (f.key || len(c.whitelist) == 0 || slices.Contains(c.whitelist, f.Name)) && (!f.key || !slices.ContainsFunc(fields, named(f.Name))) {
			fields = append(fields, f)
		}
	}
	switch t := value.Type(); {
	case t == data.TypeStruct:
		for i, f := range value.Fields() {
			add(field{Input: sqldb.Input{Name: f.Name, Schema: f.Schema}, origin: inValue, index: i})
		}
	case t != data.TypeString:
		return nil, fmt.Errorf("the record's value is a %s, not a struct or a string: wrap it with the HoistField transform", t)
	case len(c.whitelist) > 0 || len(c.tickFields) > 0:
		return nil, errors.New("the record's value is a string, which has no fields for fields.whitelist or timestamp.fields.list: remove them, or use a converter that gives structs")
	case slices.ContainsFunc(keys, named(c.stringColumn)):
		return nil, fmt.Errorf("the key and the string value both go to column %q: change string.output.value.column.name", c.stringColumn)
	default:
		add(field{Input: sqldb.Input{Name: c.stringColumn, Schema: value.WithOptional(true)}, origin: wholeValue})
	}
	for _, key := range keys {
		add(key)
	}
	return fields, nil
}

func named(name string) func(field) bool { return func(f field) bool { return f.Name == name } }
