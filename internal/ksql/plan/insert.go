package plan

import (
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/ksql/expr"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// Inserter makes the records that add rows to a stream. It is safe for concurrent use.
type Inserter struct {
	target   *Source
	encoders encoders
	scope    expr.Scope
	// columns are the key columns, the value columns and ROWTIME.
	columns []Column
	keys    int
}

// Inserter returns the inserter of a stream, or says why no row can be inserted into it.
func (p *Planner) Inserter(ctx context.Context, stream string) (*Inserter, error) {
	if p.Settings.noInsertValues {
		return nil, reason.Errorf(reason.ReadOnly, "rows cannot be inserted, since ksql.insert.into.values.enabled is false")
	}
	target, err := p.writable(ctx, stream)
	if err != nil {
		return nil, err
	}
	keys := withRole(target.Columns, Key)
	in := &Inserter{
		target: target, scope: p.typeScope(), keys: len(keys),
		columns: slices.Concat(keys, withRole(target.Columns, Value), pseudoColumns()[timeSlot:timeSlot+1]),
	}
	in.encoders, err = newEncoders(ctx, target, p.Registry)
	return in, err
}

func (p *Planner) insertValues(ctx context.Context, s *syntax.InsertValues) (*Effect, error) {
	in, err := p.Inserter(ctx, s.Target)
	if err != nil {
		return nil, err
	}
	columns := s.Columns
	if columns == nil {
		if in.target.hasHeaders() {
			return nil, reason.Errorf(reason.HeaderColumn, "%s has header columns, which cannot be inserted: list the other columns before VALUES", syntax.Quote(s.Target))
		}
		columns = names(in.columns[:len(in.columns)-1])
	}
	if len(columns) != len(s.Values) {
		return nil, reason.Errorf(reason.InsertValues, "there are %d values for the %d columns %s", len(s.Values), len(columns), strings.Join(each(columns, syntax.Quote), ", "))
	}
	record, err := in.record(columns, func(i int, t *sqltype.Type) (data.Value, error) { return expr.Constant(s.Values[i], t, in.scope) })
	if err != nil {
		return nil, err
	}
	return &Effect{Catalog: p.Catalog, Record: record, Message: "Row inserted"}, nil
}

// FromJSON makes a record of a JSON object. Its members are named as in SQL: in any case for
// a column in upper case, else exactly or in quotes. Bytes are base64, and times are text as in SQL.
func (in *Inserter) FromJSON(object []byte) (*data.Origin, error) {
	v, err := data.ParseJSON(object)
	if err != nil || v.Kind() != data.KindMap {
		return nil, reason.Errorf(reason.InsertValues, "the row is not a JSON object")
	}
	members := v.Items()
	var columns []string
	for pair := range slices.Chunk(members, 2) {
		columns = append(columns, memberName(pair[0].Text(), func(name string) int { return indexOf(in.target.Columns, name) }))
	}
	return in.record(columns, func(i int, t *sqltype.Type) (data.Value, error) { return fromJSON(members[2*i+1], t) })
}

func (in *Inserter) record(columns []string, value func(i int, t *sqltype.Type) (data.Value, error)) (*data.Origin, error) {
	row, given := make([]data.Value, len(in.columns)), make([]bool, len(in.columns))
	for i, name := range columns {
		at := indexOf(in.columns, name)
		if at < 0 {
			return nil, in.unknown(name)
		}
		if given[at] {
			return nil, reason.Errorf(reason.Duplicate, "the column %s is given twice", syntax.Quote(name))
		}
		var err error
		if row[at], err = value(i, in.columns[at].Type); err != nil {
			return nil, reason.Errorf(reason.InsertValues, "the value for %s: %w", syntax.Quote(name), err)
		}
		given[at] = true
	}
	last := len(row) - 1
	record := &data.Origin{Topic: in.target.Topic, Timestamp: time.Now().UnixMilli()}
	if !row[last].IsNull() {
		if record.Timestamp = row[last].Int(); record.Timestamp < 0 {
			return nil, reason.Errorf(reason.InsertValues, "ROWTIME cannot be negative")
		}
	}
	var err error
	if record.Key, err = in.encoders.key([]byte{}, row[:in.keys]); err == nil {
		record.Value, err = in.encoders.value([]byte{}, row[in.keys:last])
	}
	if err != nil {
		return nil, reason.Errorf(reason.InsertValues, "the row cannot be written: %w", err)
	}
	return record, nil
}

func (in *Inserter) unknown(name string) error {
	switch {
	case indexOf(in.target.Columns, name) >= 0:
		return reason.Errorf(reason.HeaderColumn, "%s is a header column, which cannot be inserted", syntax.Quote(name))
	case indexOf(pseudoColumns(), name) >= 0:
		return reason.Errorf(reason.ReservedName, "Kafka sets %s, so it cannot be inserted", name)
	default:
		return reason.Errorf(reason.UnknownColumn, "%s has no column %s%s", syntax.Quote(in.target.Name), syntax.Quote(name), suggest(name, names(in.columns)))
	}
}

// memberName returns the column or field that a member of a JSON object names.
func memberName(member string, find func(string) int) string {
	if find(member) >= 0 {
		return member
	}
	if name, err := syntax.ParseName(member); err == nil {
		return name
	}
	return strings.ToUpper(member)
}

func fromJSON(v data.Value, t *sqltype.Type) (data.Value, error) {
	switch kind := v.Kind(); {
	case kind == data.KindNull:
		return v, nil
	case kind == data.KindArray && t.Kind == sqltype.Array, kind == data.KindMap && t.Kind == sqltype.Map:
		return collectionFromJSON(v.Items(), t)
	case kind == data.KindMap && t.Kind == sqltype.Struct:
		return structFromJSON(v.Items(), t)
	case kind == data.KindString && t.Kind == sqltype.Bytes:
		b, err := base64.StdEncoding.DecodeString(v.Text())
		return data.Bytes(b), err
	case kind == data.KindString && t.Kind == sqltype.String, kind == data.KindBool && t.Kind == sqltype.Boolean:
		return v, nil
	case kind == data.KindString && t.Kind.IsTemporal():
		return sqlvalue.Coerce(v, sqltype.StringType, t)
	case kind == data.KindInt64 && t.Kind == sqltype.Int && int64(int32(v.Int())) == v.Int():
		return data.Int32(int32(v.Int())), nil
	case kind == data.KindInt64 && t.Kind > sqltype.Int && t.Kind.IsNumber():
		return sqlvalue.Coerce(v, sqltype.BigIntType, t)
	case kind == data.KindNumber && t.Kind == sqltype.Double && !math.IsInf(v.Float(), 0):
		return data.Float64(v.Float()), nil
	case (kind == data.KindNumber || kind == data.KindString) && t.Kind == sqltype.Decimal:
		if d, err := data.ParseDecimal(v.Text()); err == nil {
			d, err = sqlvalue.FitDecimal(d, t)
			return d.Value(), err
		}
	}
	return data.Value{}, fmt.Errorf("the JSON does not fit the type %s", t)
}

func collectionFromJSON(members []data.Value, t *sqltype.Type) (_ data.Value, err error) {
	items := slices.Clone(members)
	for i := range items {
		if t.Kind == sqltype.Array || i%2 == 1 {
			if items[i], err = fromJSON(items[i], t.Elem); err != nil {
				return data.Value{}, err
			}
		}
	}
	if t.Kind == sqltype.Array {
		return data.Array(items), nil
	}
	return data.Map(java.HashMapOrder(items, len(items)/2)), nil
}

func structFromJSON(members []data.Value, t *sqltype.Type) (_ data.Value, err error) {
	values := make([]data.Value, len(t.Fields))
	for pair := range slices.Chunk(members, 2) {
		i := t.FieldIndex(memberName(pair[0].Text(), t.FieldIndex))
		if i < 0 {
			return data.Value{}, fmt.Errorf("the JSON has a member that is no field of %s", t)
		}
		if values[i], err = fromJSON(pair[1], t.Fields[i].Type); err != nil {
			return data.Value{}, err
		}
	}
	return data.Struct(values), nil
}
