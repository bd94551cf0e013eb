package suite

import "github.com/millrace-cdc/millrace/data"

// Optional returns the optional schema of spec.
func Optional(spec data.Spec) *data.Schema {
	spec.Optional = true
	return data.MustSchema(spec)
}

// Struct returns a struct schema of names, each followed by a *data.Schema or by a data.Type, which is made optional.
func Struct(fields ...any) *data.Schema {
	spec := data.Spec{Type: data.TypeStruct}
	for i := 0; i < len(fields); i += 2 {
		schema, given := fields[i+1].(*data.Schema)
		if !given {
			schema = Optional(data.Spec{Type: fields[i+1].(data.Type)})
		}
		spec.Fields = append(spec.Fields, data.Field{Name: fields[i].(string), Schema: schema})
	}
	return data.MustSchema(spec)
}

// Record returns a record without a key. Each value is a data.Value, an int, a string or nil.
func Record(topic string, schema *data.Schema, values ...any) data.Record {
	fields := make([]data.Value, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case data.Value:
			fields[i] = value
		case int:
			fields[i] = data.Int64(int64(value))
		case string:
			fields[i] = data.String(value)
		}
	}
	return data.Record{Topic: topic, ValueSchema: schema, Value: data.Struct(fields)}
}

// JSON returns a record without a key or a schema.
func JSON(topic, text string) data.Record { return data.Record{Topic: topic, Value: parse(text)} }

func parse(text string) data.Value {
	v, err := data.ParseJSON([]byte(text))
	if err != nil {
		panic(err)
	}
	return v
}

// Keyed returns r with an INT64 key.
func Keyed(id int, r data.Record) data.Record {
	r.KeySchema, r.Key = data.SchemaOf(data.TypeInt64), data.Int64(int64(id))
	return r
}

// Tombstone returns the record that deletes an INT64 key.
func Tombstone(topic string, id int) data.Record { return Keyed(id, data.Record{Topic: topic}) }

// Decimal returns the decimal that text spells.
func Decimal(text string) data.Value {
	d, err := data.ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	return d.Value()
}
