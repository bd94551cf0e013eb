package stddb

import (
	"database/sql/driver"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// errOtherType comes of a column that was altered after it was described, or of a type that no driver value shows.
var errOtherType = errors.New("a value of another type")

// decode makes a field's value of the driver's. Numbers come as text, and times without a zone as times in UTC.
func decode(f *sqldb.ResultField, value driver.Value, slab *data.Slab) (data.Value, error) {
	switch v := value.(type) {
	case int64:
		return decodeInt(f.Kind, v)
	case bool:
		if v {
			return decodeInt(f.Kind, 1)
		}
		return decodeInt(f.Kind, 0)
	case float32:
		return decodeFloat(f.Kind, float64(v))
	case float64:
		return decodeFloat(f.Kind, v)
	case string:
		return decodeText(f, v)
	case []byte:
		if f.Kind == sqldb.KindBytes {
			return data.Bytes(v), nil
		}
		return decodeText(f, string(v))
	case time.Time:
		return decodeTime(f, v.UTC(), slab)
	default:
		return data.Value{}, errOtherType
	}
}

func decodeInt(kind sqldb.Kind, n int64) (data.Value, error) {
	switch {
	case kind == sqldb.KindInt64:
		return data.Int64(n), nil
	case kind == sqldb.KindInt32 && n == int64(int32(n)):
		return data.Int32(int32(n)), nil
	case kind == sqldb.KindInt16 && n == int64(int16(n)):
		return data.Int16(int16(n)), nil
	case kind == sqldb.KindInt8 && n == int64(int8(n)):
		return data.Int8(int8(n)), nil
	default:
		return data.Value{}, errOtherType
	}
}

func decodeFloat(kind sqldb.Kind, f float64) (data.Value, error) {
	switch kind {
	case sqldb.KindFloat32:
		return data.Float32(float32(f)), nil
	case sqldb.KindFloat64:
		return data.Float64(f), nil
	default:
		return data.Value{}, errOtherType
	}
}

func decodeText(f *sqldb.ResultField, text string) (data.Value, error) {
	switch f.Kind {
	case sqldb.KindText, sqldb.KindOther:
		if !utf8.ValidString(text) {
			return data.Value{}, errors.New("bytes that are not UTF-8")
		}
		return data.String(text), nil
	case sqldb.KindNumeric, sqldb.KindDecimal:
		d, err := data.ParseDecimal(text)
		if err != nil {
			return data.Value{}, sqldb.ErrNotFinite
		}
		return f.Number(d)
	case sqldb.KindBool:
		return data.Bool(text != "0"), nil
	default:
		return data.Value{}, errOtherType
	}
}

func decodeTime(f *sqldb.ResultField, t time.Time, slab *data.Slab) (data.Value, error) {
	switch f.Kind {
	case sqldb.KindTimestamp:
		return f.Timestamp(t, slab)
	case sqldb.KindDate:
		return f.Date(t), nil
	case sqldb.KindTime: // the dialect has made it an instant
		return f.Time(t.UnixMilli()), nil
	default:
		return data.Value{}, errOtherType
	}
}
