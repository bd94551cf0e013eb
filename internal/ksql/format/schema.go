package format

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
)

const (
	avroNamespace    = "io.confluent.ksql.avro_schemas."
	precisionKey     = "connect.decimal.precision"
	defaultPrecision = 64
)

// ConnectSchema returns the schema of a SQL type's values. Every level is optional.
func ConnectSchema(t *sqltype.Type) *data.Schema { return data.MustSchema(connectSpec(t, "")) }

// connectSchema is the schema in which the part is written, named as ksqlDB names it.
func (p Part) connectSchema() *data.Schema {
	var avroName string
	if p.Name == Avro {
		avroName = cmp.Or(p.SchemaName, avroNamespace+"KsqlDataSourceSchema")
	}
	spec := connectSpec(p.root(), avroName)
	spec.Optional = p.bare() && p.Name != Avro
	// Protobuf numbers unnamed messages itself, from the outermost.
	if spec.Type == data.TypeStruct && p.Name != Avro && !strings.HasPrefix(p.SchemaName, "ConnectDefault") {
		spec.Name = p.SchemaName
	}
	return data.MustSchema(spec)
}

// connectSpec names each struct and map by its path from avroName, unless that is empty.
func connectSpec(t *sqltype.Type, avroName string) (spec data.Spec) {
	inner := func(t *sqltype.Type, step string) *data.Schema {
		if avroName == "" {
			return ConnectSchema(t)
		}
		return data.MustSchema(connectSpec(t, avroName+step))
	}
	switch t.Kind {
	case sqltype.Boolean:
		spec.Type = data.TypeBoolean
	case sqltype.Int:
		spec.Type = data.TypeInt32
	case sqltype.BigInt:
		spec.Type = data.TypeInt64
	case sqltype.Double:
		spec.Type = data.TypeFloat64
	case sqltype.Bytes:
		spec.Type = data.TypeBytes
	case sqltype.Decimal:
		spec = data.DecimalSpec(int32(t.Scale))
		spec.Parameters = append(spec.Parameters, data.Parameter{Name: precisionKey, Value: strconv.Itoa(t.Precision)})
	case sqltype.Time:
		spec = data.TimeSpec()
	case sqltype.Date:
		spec = data.DateSpec()
	case sqltype.Timestamp:
		spec = data.TimestampSpec()
	case sqltype.Array:
		spec = data.Spec{Type: data.TypeArray, Elem: inner(t.Elem, "")}
	case sqltype.Map:
		spec = data.Spec{Type: data.TypeMap, Name: avroName, Key: inner(t.Key, "_MapKey"), Elem: inner(t.Elem, "_MapValue")}
	case sqltype.Struct:
		spec = data.Spec{Type: data.TypeStruct, Name: avroName}
		for _, f := range t.Fields {
			spec.Fields = append(spec.Fields, data.Field{Name: f.Name, Schema: inner(f.Type, "_"+f.Name)})
		}
	default:
		spec.Type = data.TypeString
	}
	spec.Optional = true
	return spec
}

// inferType returns the SQL type of a Connect schema. Field names are in upper case unless keepCase is set.
func inferType(s *data.Schema, keepCase bool) (t *sqltype.Type, err error) {
	t = &sqltype.Type{Kind: kindOf(s)}
	switch t.Kind {
	case sqltype.Decimal:
		t.Scale, t.Precision = int(s.Scale()), max(defaultPrecision, int(s.Scale()))
		if text, given := s.Parameter(precisionKey); given {
			t.Precision, _ = strconv.Atoi(text) // a wrong one is 0, which is refused below
		}
		if sqltype.CheckDecimal(t.Precision, t.Scale) != nil {
			err = reason.Errorf(reason.SchemaMismatch, "a decimal of precision %d and scale %d is no SQL type: declare the columns", t.Precision, t.Scale)
		}
	case sqltype.Map:
		t.Key = sqltype.StringType
		t.Elem, err = inferType(s.Elem(), keepCase)
	case sqltype.Array:
		t.Elem, err = inferType(s.Elem(), keepCase)
	case sqltype.Struct:
		t.Fields, err = inferFields(s, keepCase)
	}
	return t, err
}

func inferFields(s *data.Schema, keepCase bool) ([]sqltype.Field, error) {
	var fields []sqltype.Field
	seen := map[string]string{}
	for _, f := range s.Fields() {
		name := f.Name
		if !keepCase {
			name = strings.ToUpper(name)
		}
		if other, taken := seen[name]; taken {
			return nil, reason.Errorf(reason.SchemaMismatch, "the fields %q and %q differ only in letter case: give the schema id, which keeps it, or declare the columns", other, f.Name)
		}
		seen[name] = f.Name
		t, err := inferType(f.Schema, keepCase)
		if err != nil {
			return nil, inField(f.Name, err)
		}
		fields = append(fields, sqltype.Field{Name: name, Type: t})
	}
	return fields, nil
}

func kindOf(s *data.Schema) sqltype.Kind {
	if s.Logical() != data.NotLogical {
		return [...]sqltype.Kind{
			data.LogicalDecimal: sqltype.Decimal, data.LogicalDate: sqltype.Date, data.LogicalTime: sqltype.Time, data.LogicalTimestamp: sqltype.Timestamp,
		}[s.Logical()]
	}
	return [...]sqltype.Kind{
		data.TypeInt8: sqltype.Int, data.TypeInt16: sqltype.Int, data.TypeInt32: sqltype.Int, data.TypeInt64: sqltype.BigInt,
		data.TypeFloat32: sqltype.Double, data.TypeFloat64: sqltype.Double, data.TypeBoolean: sqltype.Boolean,
		data.TypeString: sqltype.String, data.TypeBytes: sqltype.Bytes,
		data.TypeArray: sqltype.Array, data.TypeMap: sqltype.Map, data.TypeStruct: sqltype.Struct,
	}[s.Type()]
}

// match returns the column with just a field's name, and another with that name in upper case; -1 for none.
func match(columns []sqltype.Field, field string) (exact, upper int) {
	find := func(name string) int {
		return slices.IndexFunc(columns, func(c sqltype.Field) bool { return c.Name == name })
	}
	if exact, upper = find(field), find(strings.ToUpper(field)); upper == exact {
		upper = -1
	}
	return exact, upper
}

// fieldsOf returns the field of a struct schema that each column takes, or -1.
func fieldsOf(columns []sqltype.Field, s *data.Schema) []int {
	byUpper := map[string]int{}
	for i, f := range s.Fields() {
		byUpper[strings.ToUpper(f.Name)] = i
	}
	fields := make([]int, len(columns))
	for i, c := range columns {
		fields[i] = s.FieldIndex(c.Name)
		if field, found := byUpper[c.Name]; found && fields[i] < 0 {
			fields[i] = field
		}
	}
	return fields
}
