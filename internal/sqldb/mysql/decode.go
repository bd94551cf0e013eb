package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// decoder makes a value of a cell that is not NULL.
type decoder func(cell []byte, slab *data.Slab) (data.Value, error)

var (
	errZeroDate   = errors.New("a zero date (zeroDateTimeBehavior=CONVERT_TO_NULL in the URL makes those null)")
	errNoSuchDay  = errors.New("a day that the calendar lacks")
	errNotInADay  = errors.New("a time below zero or above 24 hours")
	errIDTooLarge = errors.New("the incrementing column holds a value that is no 64-bit integer, so no offset can hold it")
)

// scanPlan turns the rows of one result into those of the source.
type scanPlan struct {
	fields   []sqldb.ResultField
	decoders []decoder
	key      keyReader
	slab     data.Slab
	row      sqldb.Row
}

func (c *conn) planScan(r *sqldb.Range, m sqldb.Mapping, result []*wire.Field) (p *scanPlan, err error) {
	p = &scanPlan{}
	columns := c.types.resultColumns(result)
	if p.row.Schema, p.fields, err = m.Compile(r.Relation, columns); err != nil {
		return nil, err
	}
	for i := range p.fields {
		p.decoders = append(p.decoders, c.decoderFor(&p.fields[i], typeOf(result[i]), m.Zone))
	}
	// The keys were chosen some time ago, and the table may have been altered since.
	place := func(key sqldb.Column) int {
		i := sqldb.FindColumn(columns, key.Name)
		if i < 0 || (columns[i].Kind == sqldb.KindTimestamp) != (key.Kind == sqldb.KindTimestamp) || columns[i].Zoned != key.Zoned {
			err = plugin.Outage(fmt.Errorf("column %s was altered while it was being read", sqldb.Quote(key.Name)))
		}
		return max(i, 0)
	}
	p.key.shift = c.stampShift(r.Keys)
	for _, stamp := range r.Stamps {
		p.key.stamps = append(p.key.stamps, place(stamp))
	}
	if r.ID != nil {
		p.key.idAt = place(*r.ID)
		p.key.id = idReader(result[p.key.idAt])
	}
	return p, err
}

func (p *scanPlan) decode(cells [][]byte) (_ *sqldb.Row, err error) {
	row := &p.row
	row.Begin(p.slab.Values(len(cells)))
	for i, cell := range cells {
		var v data.Value
		if err = nil; cell != nil {
			v, err = p.decoders[i](cell, &p.slab)
		}
		row.Put(i, &p.fields[i], v, err)
	}
	row.Key, err = p.key.read(cells)
	return row, err
}

// keyReader finds a row's key among its cells.
type keyReader struct {
	stamps []int
	shift  time.Duration
	idAt   int
	id     func(cell []byte) (id int64, fits bool)
}

func (k *keyReader) read(cells [][]byte) (key sqldb.Key, err error) {
	for _, i := range k.stamps {
		if cells[i] != nil {
			if key.Stamp, err = wallOf(cells[i]); !errors.Is(err, errZeroDate) {
				key.Stamp = key.Stamp.Add(-k.shift)
			}
			break
		}
	}
	if k.id != nil {
		var fits bool
		if key.ID, fits = k.id(cells[k.idAt]); !fits {
			return key, plugin.Fatal(errIDTooLarge)
		}
	}
	return key, nil
}

func idReader(f *wire.Field) func([]byte) (int64, bool) {
	t := typeOf(f)
	if t.base != "decimal" {
		return t.integerOf
	}
	return func(cell []byte) (int64, bool) {
		d, err := data.ParseDecimal(data.StringOf(cell).Text())
		id, fits := d.Small()
		return id, fits && err == nil && d.Scale() == 0
	}
}

func (t *sqlType) integerOf(cell []byte) (n int64, fits bool) {
	var bits uint64
	switch {
	case t.base == "bit": // these alone come with the high byte first
		for _, b := range cell {
			bits = bits<<8 | uint64(b)
		}
	case len(cell) == 8:
		bits = binary.LittleEndian.Uint64(cell)
	default:
		for i, b := range cell {
			bits |= uint64(b) << (8 * i)
		}
	}
	if t.unsigned || t.base == "bit" {
		return int64(bits), bits <= math.MaxInt64
	}
	spare := 64 - 8*min(len(cell), 8)
	return int64(bits) << spare >> spare, true
}

func (c *conn) decoderFor(f *sqldb.ResultField, t sqlType, zone *time.Location) decoder {
	switch f.Kind {
	case sqldb.KindBool:
		return integerDecoder(t, 0, 1, func(n int64) data.Value { return data.Bool(n == 1) })
	case sqldb.KindInt8: // as in Java, the highest bit of a BIT(8) becomes the sign
		return integerDecoder(t, math.MinInt8, math.MaxUint8, func(n int64) data.Value { return data.Int8(int8(n)) })
	case sqldb.KindInt16:
		return integerDecoder(t, math.MinInt16, math.MaxInt16, func(n int64) data.Value { return data.Int16(int16(n)) })
	case sqldb.KindInt32:
		return integerDecoder(t, math.MinInt32, math.MaxInt32, func(n int64) data.Value { return data.Int32(int32(n)) })
	case sqldb.KindInt64:
		return integerDecoder(t, math.MinInt64, math.MaxInt64, data.Int64)
	case sqldb.KindFloat32:
		return func(cell []byte, _ *data.Slab) (data.Value, error) {
			return data.Float32(math.Float32frombits(binary.LittleEndian.Uint32(cell))), nil
		}
	case sqldb.KindFloat64:
		return func(cell []byte, _ *data.Slab) (data.Value, error) {
			return data.Float64(math.Float64frombits(binary.LittleEndian.Uint64(cell))), nil
		}
	case sqldb.KindDecimal:
		return func(cell []byte, _ *data.Slab) (data.Value, error) {
			d, err := data.ParseDecimal(data.StringOf(cell).Text())
			if err != nil {
				return data.Value{}, sqldb.ErrNotFinite
			}
			return f.Number(d)
		}
	case sqldb.KindBytes:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return data.Bytes(slab.Copy(cell)), nil }
	case sqldb.KindTime:
		return timeDecoder(f, zone)
	case sqldb.KindDate, sqldb.KindTimestamp:
		return c.dateDecoder(f, t)
	default:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return data.StringOf(slab.Copy(cell)), nil }
	}
}

func integerDecoder(t sqlType, lowest, highest int64, value func(int64) data.Value) decoder {
	return func(cell []byte, _ *data.Slab) (data.Value, error) {
		n, fits := t.integerOf(cell)
		if !fits || n < lowest || n > highest {
			return data.Value{}, sqldb.ErrTooLarge
		}
		return value(n), nil
	}
}

// timeDecoder reads a sign, days, hours, minutes, seconds and microseconds, of which trailing zeros are left out.
func timeDecoder(f *sqldb.ResultField, zone *time.Location) decoder {
	offset := sqldb.InstantToWall(time.Unix(0, 0), zone).UnixMilli()
	return func(cell []byte, _ *data.Slab) (data.Value, error) {
		var b [12]byte
		copy(b[:], cell)
		seconds := ((int64(binary.LittleEndian.Uint32(b[1:]))*24+int64(b[5]))*60+int64(b[6]))*60 + int64(b[7])
		micros := seconds*1e6 + int64(binary.LittleEndian.Uint32(b[8:]))
		if b[0] != 0 && micros != 0 || micros > data.MillisPerDay*1000 {
			return data.Value{}, errNotInADay
		}
		return f.Time(micros/1000 - offset), nil
	}
}

func (c *conn) dateDecoder(f *sqldb.ResultField, t sqlType) decoder {
	var shift time.Duration
	if f.Zoned {
		shift = c.zone.offset
	}
	isYear := t.base == "year"
	return func(cell []byte, slab *data.Slab) (data.Value, error) {
		if isYear && cell[0]|cell[1] != 0 {
			cell = []byte{cell[0], cell[1], 1, 1}
		}
		wall, err := wallOf(cell)
		switch {
		case err == nil:
			wall = wall.Add(-shift)
		case !errors.Is(err, errZeroDate) || c.types.zeroDates == zeroRefused:
			return data.Value{}, err
		case c.types.zeroDates == zeroRounded:
			wall = time.Time{}
		default:
			return data.Value{}, nil
		}
		if f.Kind == sqldb.KindDate {
			return f.Date(wall), nil
		}
		return f.Timestamp(wall, slab)
	}
}

// wallOf reads a year, month, day, hour, minute, second and microseconds, of which trailing zeros are left out.
// For a day that does not exist it also returns a time near it, which for the zero date is before the year 0.
func wallOf(cell []byte) (time.Time, error) {
	var b [11]byte
	copy(b[:], cell)
	year, month, day := int(binary.LittleEndian.Uint16(b[:])), time.Month(b[2]), int(b[3])
	wall := time.Date(year, month, day, int(b[4]), int(b[5]), int(b[6]), 1000*int(binary.LittleEndian.Uint32(b[7:])), time.UTC)
	switch {
	case year == 0 && month == 0 && day == 0:
		return wall, errZeroDate
	case month == 0 || day == 0 || day > 28 && wall.Day() != day:
		return wall, errNoSuchDay
	default:
		return wall, nil
	}
}
