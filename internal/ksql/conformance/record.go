package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

// underSchema describes a part by a registered schema alone, as another program would see it, whatever the stream declares.
func (w *world) underSchema(ctx context.Context, part format.Part, id int) (format.Part, error) {
	part.SchemaID, part.Unwrapped = id, part.Name.CanUnwrap()
	found, err := w.schemas.registry.Infer(ctx, part)
	part.Columns = found.Columns
	return part, err
}

func isBare(part format.Part) bool { return part.Unwrapped || part.Name == format.Kafka }

// isText reports whether cases give the part's bytes as they are.
func isText(part format.Part) bool {
	return part.Name == format.Delimited || len(part.Columns) == 0 || part.Name == format.Kafka && part.Columns[0].Type.Kind == sqltype.Bytes
}

// encode writes the key or value of an input as a producer of the topic would.
func (w *world) encode(ctx context.Context, part format.Part, text json.RawMessage) ([]byte, error) {
	var spec any
	if err := unmarshal(text, &spec); err != nil || spec == nil {
		return nil, err
	}
	switch {
	case part.Name == format.JSON:
		var compact bytes.Buffer
		err := json.Compact(&compact, text)
		return compact.Bytes(), err
	case isText(part):
		return fmt.Append([]byte{}, spec), nil
	case part.Name.UsesRegistry():
		latest, err := w.schemas.latest(ctx, part.Topic, part.Key)
		if err != nil {
			return nil, err
		}
		if part, err = w.underSchema(ctx, part, latest.ID); err != nil {
			return nil, err
		}
	}
	if isBare(part) {
		spec = map[string]any{part.Columns[0].Name: spec}
	}
	row, err := valueOf(spec, sqltype.StructOf(part.Columns...))
	if err != nil {
		return nil, err
	}
	encode, err := format.NewEncoder(ctx, part, w.schemas.registry)
	if err != nil {
		return nil, err
	}
	return encode([]byte{}, row.Items())
}

// valueOf gives the JSON of a case a type. Names match in any case, times are numbers, and bytes are base64.
func valueOf(spec any, t *sqltype.Type) (data.Value, error) {
	text := fmt.Sprint(spec)
	switch {
	case spec == nil:
		return data.Value{}, nil
	case t.Kind.IsContainer():
		return containerOf(spec, t)
	case t.Kind == sqltype.String:
		return data.String(text), nil
	case t.Kind == sqltype.Boolean:
		return data.Bool(strings.EqualFold(text, "true")), nil
	case t.Kind == sqltype.Bytes:
		b, err := base64.StdEncoding.DecodeString(text)
		return data.Bytes(b), err
	case t.Kind == sqltype.Double:
		f, err := strconv.ParseFloat(text, 64)
		return data.Float64(f), err
	case t.Kind == sqltype.Decimal:
		d, err := data.ParseDecimal(text)
		d, _ = sqlvalue.Rescale(d, int32(t.Scale), sqlvalue.HalfUp)
		return d.Value(), err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	switch t.Kind {
	case sqltype.Int, sqltype.BigInt:
		return sqlvalue.Integer(t.Kind, n), err
	case sqltype.Date:
		return data.Instant(n * data.MillisPerDay), err
	default:
		return data.Instant(n), err
	}
}

func containerOf(spec any, t *sqltype.Type) (_ data.Value, err error) {
	var items []data.Value
	add := func(spec any, t *sqltype.Type) {
		item, failure := valueOf(spec, t)
		items, err = append(items, item), cmp.Or(err, failure)
	}
	list, isList := spec.([]any)
	object, isObject := spec.(map[string]any)
	switch {
	case t.Kind == sqltype.Array && isList:
		for _, item := range list {
			add(item, t.Elem)
		}
		return data.Array(items), err
	case t.Kind == sqltype.Map && isObject:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			add(key, t.Key)
			add(object[key], t.Elem)
		}
		return data.Map(java.HashMapOrder(items, len(object))), err
	case t.Kind == sqltype.Struct && isObject:
		for _, field := range t.Fields {
			member, found := object[field.Name]
			for name, other := range object {
				if !found && strings.EqualFold(name, field.Name) {
					member = other
				}
			}
			add(member, field.Type)
		}
		return data.Struct(items), err
	}
	return data.Value{}, fmt.Errorf("%v is no %s", spec, t)
}

// decode reads the key or value of an output as a consumer of the topic would, into what [matches] takes.
func (w *world) decode(ctx context.Context, part format.Part, b []byte) (tree any, err error) {
	switch {
	case b == nil:
		return nil, nil
	case part.Name == format.JSON:
		err = unmarshal(b, &tree)
		return tree, err
	case isText(part):
		return string(b), nil
	case part.Name.UsesRegistry():
		if len(b) < 5 || b[0] != 0 {
			return nil, errors.New("it does not start with a schema id")
		}
		if part, err = w.underSchema(ctx, part, int(binary.BigEndian.Uint32(b[1:]))); err != nil {
			return nil, err
		}
	}
	decoder, err := format.NewDecoder(part, w.schemas.registry)
	if err != nil {
		return nil, err
	}
	if present, err := decoder.Open(ctx, &data.Origin{Topic: part.Topic}, b, nil); err != nil || !present {
		return nil, err
	}
	row := make([]data.Value, len(part.Columns))
	for i := range row {
		if row[i], err = decoder.Column(i, nil); err != nil {
			return nil, err
		}
	}
	if part.Name == format.Kafka && row[0].Kind() == data.KindFloat64 {
		return json.Number(java.AppendDouble(nil, row[0].Float())), nil // it is compared as Java prints it
	}
	if isBare(part) {
		return treeOf(row[0], part.Columns[0].Type), nil
	}
	return treeOf(data.Struct(row), sqltype.StructOf(part.Columns...)), nil
}

func treeOf(v data.Value, t *sqltype.Type) any {
	if v.IsNull() {
		return nil
	}
	list, object := []any{}, map[string]any{}
	switch t.Kind {
	case sqltype.Array:
		for _, item := range v.Items() {
			list = append(list, treeOf(item, t.Elem))
		}
		return list
	case sqltype.Map:
		for pair := range slices.Chunk(v.Items(), 2) {
			object[pair[0].Text()] = treeOf(pair[1], t.Elem)
		}
		return object
	case sqltype.Struct:
		for i, item := range v.Items() {
			object[t.Fields[i].Name] = treeOf(item, t.Fields[i].Type)
		}
		return object
	case sqltype.Boolean:
		return v.Bool()
	case sqltype.String:
		return v.Text()
	case sqltype.Bytes:
		return base64.StdEncoding.EncodeToString(v.Bytes())
	case sqltype.Double:
		return v.Float()
	case sqltype.Decimal:
		return v.Decimal()
	case sqltype.Date:
		return v.Int() / data.MillisPerDay
	default:
		return v.Int()
	}
}
