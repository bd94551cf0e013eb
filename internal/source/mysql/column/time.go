package column

import (
	"errors"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/internal/source/mysql/ddl"
)

var (
	errNoSuchDay   = errors.New("its month has no such day")
	errNotOfOneDay = errors.New("it is negative or longer than a day, which this time.precision.mode cannot hold: use adaptive_time_microseconds")
)

func (c *Column) planTime(o Options) {
	if o.TimeMode == relational.TimeStructured && c.kind != ddl.Year {
		c.planStructured()
		return
	}
	digits := max(c.def.Length, 0)
	switch c.kind {
	case ddl.Year:
		c.Spec, c.integer = relational.Logical(data.TypeInt32, "time.Year"), plain(func(n int64) data.Value { return data.Int32(int32(n)) })
	case ddl.Time:
		form := o.Time(digits)
		if c.Spec, c.duration = form.Spec, form.Value; o.TimeMode == relational.TimeConnect || o.TimeMode == relational.TimeISO {
			c.duration = func(micros int64, slab *data.Slab) (data.Value, error) {
				if micros < 0 || micros >= relational.MicrosPerDay {
					return data.Value{}, errNotOfOneDay
				}
				return form.Value(micros, slab)
			}
		}
	case ddl.Date:
		form := o.Date()
		c.Spec, c.moment = form.Spec, c.onCalendar(o.AdjustYears, func(micros int64, slab *data.Slab) (data.Value, error) {
			return form.Value(micros/relational.MicrosPerDay, slab)
		})
	case ddl.DateTime:
		form := o.Timestamp(digits)
		c.Spec, c.moment = form.Spec, c.onCalendar(o.AdjustYears, form.Value)
	default:
		c.Spec, c.instant = relational.Logical(data.TypeString, "time.ZonedTimestamp"), c.zoned(digits)
		c.moment = c.onCalendar(false, c.instant)
	}
}

// zero is the value of a date with a zero part: null if it can be, or else the default or 1970.
func (c *Column) zero(epoch maker[int64], slab *data.Slab) (data.Value, error) {
	switch {
	case c.def.Optional:
		return data.Value{}, nil
	case !c.Spec.Default.IsNull():
		return c.Spec.Default, nil
	}
	return epoch(0, slab)
}

// onCalendar passes a moment on as microseconds since 1970.
func (c *Column) onCalendar(adjust bool, value maker[int64]) maker[binlog.Moment] {
	return func(m binlog.Moment, slab *data.Slab) (data.Value, error) {
		if m.Year == 0 || m.Month == 0 || m.Day == 0 {
			return c.zero(value, slab)
		}
		if adjust && m.Year < 100 {
			m.Year = 1970 + (m.Year+30)%100
		}
		day := time.Date(m.Year, time.Month(m.Month), m.Day, 0, 0, 0, 0, time.UTC)
		if m.Day > 28 && day.Day() != m.Day {
			return data.Value{}, errNoSuchDay
		}
		return value(day.UnixMicro()+m.Micros, slab)
	}
}

// zoned writes ISO 8601 with all the digits of the column.
func (c *Column) zoned(digits int) maker[int64] {
	const whole = len("2006-01-02T15:04:05")
	epoch := plain(func(int64) data.Value { return data.String("1970-01-01T00:00:00Z") })
	return func(micros int64, slab *data.Slab) (data.Value, error) {
		if micros == 0 {
			return c.zero(epoch, slab)
		}
		text := time.UnixMicro(micros).UTC().AppendFormat(slab.Bytes(whole + digits + 2)[:0], time.RFC3339)
		if digits > 0 {
			text = append(text[:whole], '.')
			for unit := int64(1e5); len(text) <= whole+min(digits, 6); unit /= 10 {
				text = append(text, byte('0'+micros/unit%10))
			}
			text = append(text, 'Z')
		}
		return data.StringOf(text), nil
	}
}

// planStructured keeps each part as it is stored, so a date with zeros stays one.
func (c *Column) planStructured() {
	var precision data.Value
	if c.def.Length != ddl.Unset {
		precision = data.Int32(int32(c.def.Length))
	}
	if c.kind == ddl.Time {
		c.Spec = relational.Structured("Duration", "years", "months", "days", "hours", "minutes", "seconds", "nanos", "precision")
		c.duration = func(micros int64, slab *data.Slab) (data.Value, error) {
			none, seconds := data.Int32(0), micros/1e6
			return data.Struct(append(slab.Values(len(c.Spec.Fields))[:0], none, none, none,
				data.Int32(int32(seconds/3600)), data.Int32(int32(seconds/60%60)), data.Int64(seconds%60), data.Int32(int32(micros%1e6*1000)), precision)), nil
		}
		return
	}
	if c.Spec = relational.StructuredTimestamp(0, c.kind == ddl.Timestamp).Spec; c.kind == ddl.Date {
		c.Spec = relational.Modes{TimeMode: relational.TimeStructured}.Date().Spec
	}
	c.moment = func(m binlog.Moment, slab *data.Slab) (data.Value, error) {
		fields := slab.Values(len(c.Spec.Fields))
		if fields[0], fields[1], fields[2] = data.Int32(int32(m.Year)), data.Int8(int8(m.Month)), data.Int8(int8(m.Day)); c.kind != ddl.Date {
			relational.PutClock(fields[3:], m.Micros)
			fields[len(fields)-1] = precision
		}
		if c.kind == ddl.Timestamp {
			fields[7], fields[8] = data.Int32(0), data.String("Z")
		}
		return data.Struct(fields), nil
	}
	if c.kind == ddl.Timestamp {
		c.instant = func(micros int64, slab *data.Slab) (data.Value, error) {
			if micros == 0 {
				return c.moment(binlog.Moment{}, slab)
			}
			year, month, day := time.UnixMicro(micros).UTC().Date()
			return c.moment(binlog.Moment{Year: year, Month: int(month), Day: day, Micros: micros % relational.MicrosPerDay}, slab)
		}
	}
}
