package sqlite

import (
	"database/sql/driver"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// Any column can hold a value of any type.
var errOtherType = errors.New("a value of another type")

func (c *conn) decodeRow(fields []sqldb.ResultField, raw []any, row *sqldb.Row, slab *data.Slab) {
	row.Begin(slab.Values(len(fields)))
	for i, value := range raw {
		v, err := c.decodeValue(&fields[i], value, slab)
		row.Put(i, &fields[i], v, err)
	}
}

func (c *conn) decodeValue(f *sqldb.ResultField, value any, slab *data.Slab) (data.Value, error) {
	n, isInt := value.(int64)
	float, isFloat := value.(float64)
	switch kind := f.Kind; {
	case value == nil:
		return data.Value{}, nil
	case kind == sqldb.KindInt64 && isInt:
		return data.Int64(n), nil
	case kind == sqldb.KindFloat64 && isFloat:
		return data.Float64(float), nil
	case kind == sqldb.KindFloat64 && isInt && int64(float64(n)) == n: // from a view's other branch
		return data.Float64(float64(n)), nil
	case kind == sqldb.KindBool && isInt:
		return data.Bool(n != 0), nil
	case kind == sqldb.KindBool && (value == "true" || value == "false"):
		return data.Bool(value == "true"), nil
	case kind == sqldb.KindText || kind == sqldb.KindOther:
		if text := printed(value); utf8.ValidString(text) {
			return data.String(text), nil
		}
		return data.Value{}, errors.New("bytes that are not UTF-8")
	case kind == sqldb.KindBytes:
		if b, ok := value.([]byte); ok {
			return data.Bytes(b), nil
		}
		return data.Bytes([]byte(printed(value))), nil
	case kind == sqldb.KindNumeric || kind == sqldb.KindDecimal:
		return decodeNumber(f, value)
	case kind == sqldb.KindDate || kind == sqldb.KindTime || kind == sqldb.KindTimestamp:
		return c.decodeTime(f, value, slab)
	default:
		return data.Value{}, errOtherType
	}
}

func printed(value any) string {
	switch v := value.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case []byte:
		return string(v)
	default:
		text, _ := v.(string)
		return text
	}
}

func decodeNumber(f *sqldb.ResultField, value any) (data.Value, error) {
	d, err := data.ParseDecimal(printed(value))
	if err != nil {
		return data.Value{}, errOtherType
	}
	number, err := f.Number(d)
	// SQLite keeps a decimal as a double and vouches for 15 digits: beyond them, 0.1 + 0.2 shows only noise.
	if float, ok := value.(float64); ok && err != nil {
		return decodeNumber(f, strconv.FormatFloat(float, 'g', 15, 64))
	}
	return number, err
}

func (c *conn) decodeTime(f *sqldb.ResultField, value any, slab *data.Slab) (data.Value, error) {
	zone := c.Zone
	if f.Kind == sqldb.KindDate {
		zone = time.UTC
	}
	if _, isCount := value.(int64); isCount {
		counted := f.Counted()
		f = &counted
	}
	t, err := c.instantOf(value, zone)
	switch {
	case err != nil:
		return data.Value{}, err
	case f.Kind == sqldb.KindDate:
		if _, isText := value.(string); !isText && t.Unix()%86_400 != 0 { // Java writes midnight in db.timezone
			t = sqldb.InstantToWall(t, c.Zone)
		}
		if t.Unix()%86_400 != 0 || t.Nanosecond() != 0 {
			return data.Value{}, errors.New("a time of day")
		}
		return f.Date(t), nil
	case f.Kind == sqldb.KindTime:
		return f.Time(t.UnixMilli()), nil
	default:
		return f.Timestamp(t, slab)
	}
}

const unixEpochJulianDay = 2440587.5

var errNotTime = errors.New("text that is not an ISO 8601 date or time")

// instantOf reads the three ways to keep a time: a count since 1970, a Julian day, and text.
func (c *conn) instantOf(value any, zone *time.Location) (time.Time, error) {
	switch v := value.(type) {
	case int64:
		if v <= math.MaxInt64/c.millisPerTick && v >= math.MinInt64/c.millisPerTick {
			return time.UnixMilli(v * c.millisPerTick).UTC(), nil
		}
	case float64:
		if millis := math.Round((v - unixEpochJulianDay) * data.MillisPerDay); math.Abs(millis) < math.MaxInt64 {
			return time.UnixMilli(int64(millis)).UTC(), nil
		}
	case string:
		return parseTime(v, zone)
	}
	return time.Time{}, sqldb.ErrTooLarge
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	const date = len("2006-01-02")
	switch {
	case strings.IndexByte(text, ':') == 2:
		text = "1970-01-01 " + text
	case len(text) > date && text[date] == 'T':
		text = text[:date] + " " + text[date+1:]
	}
	for _, layout := range [...]string{time.DateTime, time.DateOnly, "2006-01-02 15:04"} {
		if wall, err := time.Parse(layout, text); err == nil {
			return sqldb.WallToInstant(wall, zone), nil
		}
	}
	for _, layout := range [...]string{time.DateTime + "Z07:00", time.DateTime + " Z07:00", time.DateTime + " -0700 MST"} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant.UTC(), nil
		}
	}
	return time.Time{}, errNotTime
}

// stampFunction is the SQL name of stampMicros.
const stampFunction = "millrace_stamp"

// stampMicros fails on what it cannot read, where SQLite's own functions would give NULL and so hide the row.
func (c *conn) stampMicros(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
	if args[0] == nil {
		return nil, nil
	}
	t, err := c.instantOf(args[0], c.Zone)
	if err == nil && max(t.Unix(), -t.Unix()) >= math.MaxInt64/1_000_000 {
		err = sqldb.ErrTooLarge
	}
	if err != nil {
		return nil, errors.New("the timestamp column holds " + err.Error() + ": correct the row")
	}
	return t.UnixMicro(), nil
}
