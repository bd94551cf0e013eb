package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// decoder makes a value of a column's bytes, which it must not keep.
type decoder func(b []byte, slab *data.Slab) (data.Value, error)

// scanPlan is how one statement's rows are read.
type scanPlan struct {
	schema   *data.Schema
	fields   []sqldb.ResultField
	formats  []int16
	decoders []decoder
	// stamps and id are the places of the key's columns; id is -1 for none.
	stamps []int
	id     int
}

func (c *conn) planScan(ctx context.Context, statement string, r *sqldb.Range, m sqldb.Mapping) (*scanPlan, error) {
	columns, err := c.resultColumns(ctx, statement)
	if err != nil {
		return nil, err
	}
	p := &scanPlan{id: -1, formats: make([]int16, len(columns)), decoders: make([]decoder, len(columns))}
	if p.schema, p.fields, err = m.Compile(r.Relation, columns); err != nil {
		return nil, err
	}
	var moneyScale int32
	if slices.ContainsFunc(columns, func(col sqldb.Column) bool { return col.TypeID == moneyOID }) {
		if err := c.pg.QueryRow(ctx, "SELECT scale(0::money::numeric)").Scan(&moneyScale); err != nil {
			return nil, c.classify(err)
		}
	}
	for i := range p.fields {
		p.decoders[i], p.formats[i] = binaryDecoder(&p.fields[i], m.Zone, moneyScale), pgx.BinaryFormatCode
		if p.decoders[i] == nil {
			p.decoders[i], p.formats[i] = textDecoder(p.fields[i].Kind), pgx.TextFormatCode
		}
	}
	return p, p.findKeys(r.Keys)
}

func (p *scanPlan) findKeys(keys sqldb.Keys) error {
	changed := false
	find := func(key sqldb.Column) int {
		i := p.schema.FieldIndex(key.Name)
		changed = changed || i < 0 || p.fields[i].TypeID != key.TypeID
		return i
	}
	for _, col := range keys.Stamps {
		p.stamps = append(p.stamps, find(col))
	}
	if keys.ID != nil {
		p.id = find(*keys.ID)
	}
	if changed { // the next run describes the table afresh
		return plugin.Outage(errors.New("the type of the timestamp or incrementing column has changed"))
	}
	return nil
}

func (p *scanPlan) decode(raw [][]byte, row *sqldb.Row, slab *data.Slab) (err error) {
	values, size := slab.Values(len(raw)), 0
	row.Bad = nil
	for i, b := range raw {
		if b == nil {
			row.Bad = cmp.Or(row.Bad, p.fields[i].Null())
		} else if value, err := p.decoders[i](b, slab); err == nil {
			values[i] = value
		} else {
			row.Bad = cmp.Or(row.Bad, p.fields[i].Refuse(err))
		}
		size += len(b)
	}
	row.Values, row.Size = values, size
	for _, i := range p.stamps {
		if raw[i] != nil {
			row.Key.Stamp = stampOf(raw[i])
			break
		}
	}
	if p.id >= 0 {
		row.Key.ID, err = idOf(raw[p.id], p.fields[p.id].TypeID)
	}
	return err
}

// textDecoder is for the types that are best read as the server prints them.
func textDecoder(kind sqldb.Kind) decoder {
	switch kind {
	case sqldb.KindBool: // bit(1)
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Bool(string(b) == "1"), nil }
	case sqldb.KindInt8: // bit(2) to bit(8)
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			bits, err := strconv.ParseUint(string(b), 2, 8)
			return data.Int8(int8(bits)), err
		}
	case sqldb.KindBytes: // Java gives a longer bit string as its digits
		return decodeBytes
	default:
		return func(b []byte, slab *data.Slab) (data.Value, error) { return data.StringOf(slab.Copy(b)), nil }
	}
}

func decodeBytes(b []byte, slab *data.Slab) (data.Value, error) { return data.Bytes(slab.Copy(b)), nil }

func int16Of(b []byte) int16 { return int16(binary.BigEndian.Uint16(b)) }
func int32Of(b []byte) int32 { return int32(binary.BigEndian.Uint32(b)) }
func int64Of(b []byte) int64 { return int64(binary.BigEndian.Uint64(b)) }

// binaryDecoder returns nil for a type that is read as text.
func binaryDecoder(f *sqldb.ResultField, zone *time.Location, moneyScale int32) decoder {
	switch f.TypeID {
	case pgtype.BoolOID:
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Bool(b[0] != 0), nil }
	case pgtype.Int2OID:
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Int16(int16Of(b)), nil }
	case pgtype.Int4OID:
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Int32(int32Of(b)), nil }
	case pgtype.Int8OID:
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Int64(int64Of(b)), nil }
	case pgtype.OIDOID:
		return func(b []byte, _ *data.Slab) (data.Value, error) { return data.Int64(int64(uint32(int32Of(b)))), nil }
	case pgtype.Float4OID:
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			return data.Float32(math.Float32frombits(binary.BigEndian.Uint32(b))), nil
		}
	case pgtype.Float8OID:
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			return data.Float64(math.Float64frombits(binary.BigEndian.Uint64(b))), nil
		}
	case moneyOID:
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			return f.Number(data.NewDecimal(int64Of(b), moneyScale))
		}
	case pgtype.NumericOID:
		return numericDecoder(f)
	case pgtype.ByteaOID:
		return decodeBytes
	case pgtype.DateOID:
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			days := int32Of(b)
			if days == math.MaxInt32 || days == math.MinInt32 {
				return data.Value{}, sqldb.ErrNotFinite
			}
			return f.Date(time.Unix(year2000+int64(days)*86_400, 0)), nil
		}
	case pgtype.TimeOID:
		offset := sqldb.InstantToWall(time.Unix(0, 0), zone).UnixMilli()
		return func(b []byte, _ *data.Slab) (data.Value, error) { return f.Time(int64Of(b)/1000 - offset), nil }
	case pgtype.TimetzOID: // the offset is in seconds west
		return func(b []byte, _ *data.Slab) (data.Value, error) {
			return f.Time(int64Of(b)/1000 + int64(int32Of(b[8:]))*1000), nil
		}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return func(b []byte, slab *data.Slab) (data.Value, error) { return f.Timestamp(stampOf(b), slab) }
	default:
		return nil
	}
}

// year2000 is PostgreSQL's epoch, in seconds from Unix's.
const year2000 = 946_684_800

func stampOf(b []byte) time.Time {
	switch micros := int64Of(b); micros {
	case math.MaxInt64:
		return time.UnixMilli(sqldb.InfinityMillis).UTC()
	case math.MinInt64:
		return time.UnixMilli(sqldb.NegativeInfinityMillis).UTC()
	default:
		return time.Unix(year2000+micros/1e6, micros%1e6*1000).UTC()
	}
}

func idOf(b []byte, oid uint32) (int64, error) {
	switch oid {
	case pgtype.Int2OID:
		return int64(int16Of(b)), nil
	case pgtype.Int4OID:
		return int64(int32Of(b)), nil
	case pgtype.OIDOID:
		return int64(uint32(int32Of(b))), nil
	case pgtype.Int8OID:
		return int64Of(b), nil
	}
	d, finite := decimalOf(b, 0)
	if id, fits := d.Small(); finite && fits && d.Scale() == 0 {
		return id, nil
	}
	return 0, plugin.Fatal(errors.New("the incrementing column holds a value that is no 64-bit integer, so no offset can hold it"))
}

// The signs of a numeric.
const (
	numericPositive         = 0x0000
	numericNegative         = 0x4000
	numericInfinity         = 0xd000
	numericNegativeInfinity = 0xf000
)

func numericDecoder(f *sqldb.ResultField) decoder {
	scale, float := f.Schema.Scale(), f.Schema.Kind() == data.KindFloat64
	return func(b []byte, _ *data.Slab) (data.Value, error) {
		if d, finite := decimalOf(b, scale); finite {
			return f.Number(d)
		}
		switch sign := binary.BigEndian.Uint16(b[4:]); {
		case !float:
			return data.Value{}, sqldb.ErrNotFinite
		case sign == numericInfinity:
			return data.Float64(math.Inf(1)), nil
		case sign == numericNegativeInfinity:
			return data.Float64(math.Inf(-1)), nil
		default:
			return data.Float64(math.NaN()), nil
		}
	}
}

// decimalOf reads a numeric: a count, a weight, a sign, a scale to show, and digits in
// base 10000. The result has the wanted scale if that is exact and cheap.
func decimalOf(b []byte, wanted int32) (d data.Decimal, finite bool) {
	count, sign := int32(binary.BigEndian.Uint16(b)), binary.BigEndian.Uint16(b[4:])
	if sign != numericPositive && sign != numericNegative {
		return d, false
	}
	scale, digits := 4*(count-1-int32(int16Of(b[2:]))), b[8:]
	var n int64
	for ; len(digits) > 0 && n < math.MaxInt64/10_000; digits = digits[2:] {
		n = n*10_000 + int64(int16Of(digits))
	}
	if len(digits) > 0 {
		wide, part := big.NewInt(n), new(big.Int)
		for ; len(digits) > 0; digits = digits[2:] {
			wide.Add(wide.Mul(wide, part.SetInt64(10_000)), part.SetInt64(int64(int16Of(digits))))
		}
		if sign == numericNegative {
			wide.Neg(wide)
		}
		d = data.NewBigDecimal(wide, scale)
		if rescaled, exact := d.Rescale(wanted); exact {
			return rescaled, true
		}
		return d, true
	}
	for ; scale > wanted && n%10 == 0; scale-- {
		n /= 10
	}
	for ; scale < wanted && n <= math.MaxInt64/10; scale++ {
		n *= 10
	}
	if sign == numericNegative {
		n = -n
	}
	return data.NewDecimal(n, scale), true
}
