package column

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

// Fits reports whether the log stores a column as its definition would have it.
func Fits(def *ddl.Column, f *binlog.Field) bool {
	is := func(types ...byte) bool { return slices.Contains(types, f.Type) }
	digits := f.Scale == max(def.Length, 0)
	switch KindOf(def) {
	case ddl.Boolean, ddl.TinyInt:
		return is(wire.MYSQL_TYPE_TINY)
	case ddl.SmallInt:
		return is(wire.MYSQL_TYPE_SHORT)
	case ddl.MediumInt:
		return is(wire.MYSQL_TYPE_INT24)
	case ddl.Int:
		return is(wire.MYSQL_TYPE_LONG)
	case ddl.BigInt:
		return is(wire.MYSQL_TYPE_LONGLONG)
	case ddl.Float:
		return is(wire.MYSQL_TYPE_FLOAT)
	case ddl.Double:
		return is(wire.MYSQL_TYPE_DOUBLE) || def.Kind() == ddl.Real && is(wire.MYSQL_TYPE_FLOAT)
	case ddl.Decimal:
		return is(wire.MYSQL_TYPE_NEWDECIMAL) && f.Precision == def.Length && f.Scale == max(def.Scale, 0)
	case ddl.Bit:
		return is(wire.MYSQL_TYPE_BIT) && f.Precision == max(def.Length, 1)
	case ddl.Year:
		return is(wire.MYSQL_TYPE_YEAR)
	case ddl.Date:
		return is(wire.MYSQL_TYPE_DATE)
	case ddl.Time:
		return is(wire.MYSQL_TYPE_TIME, wire.MYSQL_TYPE_TIME2) && digits
	case ddl.DateTime:
		return is(wire.MYSQL_TYPE_DATETIME, wire.MYSQL_TYPE_DATETIME2) && digits
	case ddl.Timestamp:
		return is(wire.MYSQL_TYPE_TIMESTAMP, wire.MYSQL_TYPE_TIMESTAMP2) && digits
	case ddl.Char, ddl.Binary:
		return is(wire.MYSQL_TYPE_STRING)
	case ddl.VarChar, ddl.VarBinary: // the server makes a TEXT of one that is too long
		return is(wire.MYSQL_TYPE_VARCHAR, wire.MYSQL_TYPE_BLOB)
	case ddl.Text, ddl.Blob:
		return is(wire.MYSQL_TYPE_BLOB)
	case ddl.Enum:
		return is(wire.MYSQL_TYPE_ENUM)
	case ddl.Set:
		return is(wire.MYSQL_TYPE_SET)
	case ddl.JSON:
		return is(wire.MYSQL_TYPE_JSON)
	case ddl.Point, ddl.Geometry:
		return is(wire.MYSQL_TYPE_GEOMETRY)
	case ddl.Vector:
		return is(wire.MYSQL_TYPE_VECTOR)
	default:
		return false
	}
}

// IsText reports whether the column's cells in the log need a [Decoder].
func (c *Column) IsText() bool { return c.kind >= ddl.Char && c.kind <= ddl.Text }

func (c *Column) readInteger(unsigned bool) Reader {
	return func(cell []byte, slab *data.Slab) (data.Value, error) {
		return c.integer(binlog.Integer(cell, unsigned), slab)
	}
}

func (c *Column) readFloat(cell []byte, slab *data.Slab) (data.Value, error) {
	return c.float(binlog.Float(cell), slab)
}

func (c *Column) readBits(cell []byte, slab *data.Slab) (data.Value, error) {
	return c.integer(int64(binlog.Big(cell)), slab)
}

// FromLog returns the reader of a field that [Fits].
func (c *Column) FromLog(f *binlog.Field, decode Decoder) Reader {
	switch {
	case c.kind == ddl.Bit:
		return c.readBits
	case c.kind == ddl.Year:
		return func(cell []byte, slab *data.Slab) (data.Value, error) {
			year := int64(cell[0])
			return c.integer(year+1900*min(year, 1), slab)
		}
	case c.integer != nil:
		return c.readInteger(c.def.Unsigned())
	case c.float != nil:
		return c.readFloat
	case c.decimal != nil:
		return func(cell []byte, slab *data.Slab) (data.Value, error) {
			return c.decimal(binlog.Decimal(cell, f.Precision, f.Scale), slab)
		}
	case c.duration != nil:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return c.duration(f.Duration(cell), slab) }
	case c.instant != nil:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return c.instant(f.Instant(cell), slab) }
	case c.moment != nil:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return c.moment(f.Moment(cell), slab) }
	case c.kind == ddl.Enum:
		return c.readEnum
	case c.kind == ddl.Set:
		return c.readSet
	case c.kind == ddl.JSON:
		return readJSON
	case decode != nil:
		return func(cell []byte, slab *data.Slab) (data.Value, error) { return data.StringOf(decode(cell, slab)), nil }
	default:
		return c.bytes
	}
}

var errLabel = errors.New("its label is not in the column's known definition")

func (c *Column) readEnum(cell []byte, _ *data.Slab) (data.Value, error) {
	switch n := int(binlog.Little(cell)); {
	case n == 0: // what the server stores for a wrong label
		return data.String(""), nil
	case n > len(c.labels):
		return data.Value{}, errLabel
	default:
		return data.String(c.labels[n-1]), nil
	}
}

func (c *Column) readSet(cell []byte, slab *data.Slab) (data.Value, error) {
	members := binlog.Little(cell)
	if bits.Len64(members) > len(c.labels) {
		return data.Value{}, errLabel
	}
	var room [128]byte
	joined := room[:0]
	for ; members != 0; members &= members - 1 {
		if len(joined) > 0 {
			joined = append(joined, ',')
		}
		joined = append(joined, c.labels[bits.TrailingZeros64(members)]...)
	}
	return data.StringOf(slab.Copy(joined)), nil
}

func readJSON(cell []byte, slab *data.Slab) (data.Value, error) {
	text, err := binlog.AppendJSON(slab.Bytes(len(cell) + 8)[:0], cell)
	if err != nil {
		return data.Value{}, err
	}
	return data.StringOf(text), nil
}

// FromResult returns the reader of a query's column, whose text is UTF-8 and whose times are in UTC.
func (c *Column) FromResult(r *binlog.ResultColumn) Reader {
	switch {
	case c.kind == ddl.Bit && r.Type == wire.MYSQL_TYPE_BIT:
		return c.readBits
	case c.integer != nil && r.IsInteger():
		return c.readInteger(r.Unsigned)
	case c.float != nil && r.IsFloat():
		return c.readFloat
	case c.duration != nil && r.Type == wire.MYSQL_TYPE_TIME:
		return func(cell []byte, slab *data.Slab) (data.Value, error) {
			return c.duration(binlog.ResultDuration(cell), slab)
		}
	case c.moment != nil && r.IsMoment():
		return func(cell []byte, slab *data.Slab) (data.Value, error) {
			return c.moment(binlog.ResultMoment(cell), slab)
		}
	case c.decimal != nil && r.Type == wire.MYSQL_TYPE_NEWDECIMAL:
		return c.readDecimalText
	case c.bytes != nil && !r.IsInteger() && !r.IsFloat() && !r.IsMoment() && r.Type != wire.MYSQL_TYPE_TIME:
		return c.bytes
	}
	// A user's statement may give an expression in a column's place.
	return func(cell []byte, slab *data.Slab) (data.Value, error) {
		v, err := c.fromText(r.Text(cell), slab)
		if err != nil {
			err = fmt.Errorf("the statement gives what is not a %s", c.def.Type)
		}
		return v, err
	}
}

func (c *Column) readDecimalText(cell []byte, slab *data.Slab) (data.Value, error) {
	d, err := data.ParseDecimal(data.StringOf(cell).Text())
	if err != nil {
		return data.Value{}, errors.New("it is not a number")
	}
	return c.decimal(d, slab)
}
