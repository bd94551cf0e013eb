package qlik

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/unavailable"
	"github.com/millrace-cdc/millrace/internal/debezium/unwrap"
	"github.com/millrace-cdc/millrace/plugin"
)

// composer makes Replicate's messages from change events.
type composer struct {
	placeholder unavailable.Placeholder
	schemas     data.Plans[*data.Schema, *data.Schema]
	// The two halves of the last changeSequence.
	millis, counter int64
}

func newComposer(o *plugin.Options) plugin.Transform {
	return &composer{placeholder: unavailable.Declare(o)}
}

func (c *composer) Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error) {
	switch {
	case rec.Value.IsNull():
		return out, nil
	case !unwrap.IsEnvelope(rec.ValueSchema):
		return append(out, *rec), nil
	}
	event := object{schema: rec.ValueSchema, value: rec.Value}.open()
	operation, row, before := opInsert, event.get("after"), object{}
	switch event.get("op").value.Text() {
	case debezium.OpRead:
		operation = opRefresh
	case debezium.OpUpdate:
		operation, before = opUpdate, event.get("before").open()
	case debezium.OpDelete:
		operation, row = opDelete, event.get("before")
	case debezium.OpTruncate:
		return out, errors.New("a truncate has no Replicate message: keep t in skipped.operations")
	}
	if row = row.open(); row.value.Kind() != data.KindStruct {
		return out, errors.New("the change event holds no row as a struct: this transform is for relational databases")
	}
	next := *rec
	var err error
	if next.ValueSchema, err = c.schemas.Get(row.schema, messageSchema); err != nil {
		return out, err
	}
	source := event.get("source").open()
	logged := func(int) bool { return true }
	if operation == opDelete && source.get("connector").value.Text() == "postgresql" && holdsOnlyKey(row, rec.KeySchema) {
		logged = func(i int) bool { return rec.KeySchema.FieldIndex(row.schema.Fields()[i].Name) >= 0 }
	}
	columns, present := c.columns(row, logged, slab)
	message, headers := slab.Values(3), slab.Values(9)
	message[0], message[2] = data.Struct(columns), data.Struct(headers)
	if before.items != nil {
		old, _ := c.columns(before, logged, slab)
		message[1] = data.Struct(old)
	}
	headers[0] = data.String(operation)
	if operation == opRefresh {
		for i := 1; i <= 4; i++ {
			headers[i] = data.String("")
		}
	} else {
		at := source.get("ts_ms").value.Int()
		headers[1], headers[2] = c.nextSequence(at, slab), data.StringOf(time.UnixMilli(at).UTC().AppendFormat(slab.Bytes(23)[:0], "2006-01-02T15:04:05.000"))
		headers[3], headers[4] = position(source, slab)
		headers[5], headers[6] = changed(columns, present, before, slab).text(slab), present.text(slab)
		if order := event.get("transaction").open().get("total_order"); !order.isNull() {
			headers[7] = order.value
		}
	}
	next.Value = data.Struct(message)
	return append(out, next), nil
}

// columns returns a row with nulls for what the log did not hold, and the set of the other columns.
func (c *composer) columns(row object, logged func(int) bool, slab *data.Slab) ([]data.Value, mask) {
	columns, present := slab.Values(row.len()), newMask(row.len(), slab)
	for i, v := range row.items {
		if logged(i) && !c.placeholder.Is(v) {
			columns[i] = v
			present.add(i)
		}
	}
	return columns, present
}

// holdsOnlyKey tells the old row that PostgreSQL logs by default, which Debezium fills
// up with nulls, zeros and defaults. A whole row that looks the same loses nothing by it.
func holdsOnlyKey(row object, key *data.Schema) bool {
	if key == nil {
		return false
	}
	for i, f := range row.schema.Fields() {
		if key.FieldIndex(f.Name) < 0 && f.Schema.Optional() && !row.items[i].IsNull() {
			return false
		}
		if key.FieldIndex(f.Name) < 0 && !isFiller(row.items[i], f.Schema) {
			return false
		}
	}
	return true
}

func isFiller(v data.Value, s *data.Schema) bool {
	switch v.Kind() {
	case data.KindDecimal:
		return v.Decimal().Unscaled().Sign() == 0 || v.Equal(s.Default())
	case data.KindStruct:
		return true
	case data.KindString:
		// A named type has a filler of its own, such as {} or the epoch.
		return v.Text() == "" || s.Name() != "" || v.Equal(s.Default())
	default:
		return !v.Bool() && v.Int() == 0 && v.Float() == 0 && len(v.Items()) == 0 && !slices.ContainsFunc(v.Bytes(), func(b byte) bool { return b != 0 }) || v.Equal(s.Default())
	}
}

// changed returns the columns that differ from the old row, or without one all that are present.
func changed(columns []data.Value, present mask, before object, slab *data.Slab) mask {
	m := newMask(len(columns), slab)
	for i, v := range columns {
		if present.has(i) && (before.len() != len(columns) || !v.Equal(before.items[i])) {
			m.add(i)
		}
	}
	return m
}

// nextSequence gives 35 digits: the time of the change to a hundredth of a second, and a counter.
// The counter follows the clock in nanoseconds, so that it goes on rising after a restart.
func (c *composer) nextSequence(millis int64, slab *data.Slab) data.Value {
	c.millis, c.counter = max(c.millis, millis), max(c.counter+1, time.Now().UnixNano())
	text := time.UnixMilli(c.millis).UTC().AppendFormat(slab.Bytes(35)[:0], "20060102150405")
	text = append(text, byte('0'+c.millis%1000/100), byte('0'+c.millis%100/10))
	return data.StringOf(strconv.AppendInt(text, c.counter, 10))
}

// position returns the change's place in the log, and its transaction's id.
func position(source object, slab *data.Slab) (place, transaction data.Value) {
	number := func(dst []byte, name string) []byte { return strconv.AppendInt(dst, source.get(name).value.Int(), 10) }
	if file := source.get("file"); !file.isNull() {
		text := append(append(slab.Bytes(len(file.value.Bytes()) + 32)[:0], file.value.Bytes()...), ':')
		return data.StringOf(number(append(number(text, "pos"), ':'), "row")), data.String(source.get("gtid").value.Text())
	}
	return data.StringOf(number(slab.Bytes(20)[:0], "lsn")), data.StringOf(number(slab.Bytes(20)[:0], "txId"))
}

// messageSchema makes every column optional and drops its default, since any may be absent.
func messageSchema(row *data.Schema) (_ *data.Schema, err error) {
	table := data.Spec{Type: data.TypeStruct, Name: "Data", Optional: true}
	for _, f := range row.Fields() {
		if f.Schema, err = unwrap.Added(f.Schema); err != nil {
			return nil, err
		}
		table.Fields = append(table.Fields, f)
	}
	columns, err := data.NewSchema(table)
	if err != nil {
		return nil, err
	}
	headers := data.Spec{Type: data.TypeStruct, Name: "Headers"}
	names := headerNames()
	for _, name := range names[:5] {
		headers.Fields = append(headers.Fields, debezium.Field(name, data.TypeString))
	}
	for i, t := range []data.Type{data.TypeString, data.TypeString, data.TypeInt64, data.TypeBoolean} {
		headers.Fields = append(headers.Fields, debezium.OptionalField(names[5+i], t))
	}
	return data.NewSchema(data.Spec{Type: data.TypeStruct, Name: "DataRecord", Fields: []data.Field{
		{Name: "data", Schema: columns}, {Name: "beforeData", Schema: columns}, {Name: "headers", Schema: data.MustSchema(headers)},
	}})
}
