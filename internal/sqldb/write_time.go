package sqldb

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// WriteClock says how instants become the dates and times that columns hold.
type WriteClock struct {
	Zone     *time.Location
	Calendar Calendar
}

// Moment is a date, a time of day or a timestamp on its way to a column.
type Moment struct {
	Logical data.Logical
	// Instant is the point in time.
	Instant time.Time
	// Wall is what the database's clock and calendar show, as a time in UTC.
	// That of a time of day is on 1970-01-01, or the midnight that ends it.
	Wall time.Time
	// Offset is how far that clock is ahead of UTC.
	Offset time.Duration
}

// MomentOf reads a value of a temporal field, or a string in the form of ISO 8601.
func (c WriteClock) MomentOf(f Input, v data.Value) (Moment, error) {
	switch kind := v.Kind(); {
	case kind == data.KindInstant:
		return c.at(f.Logical(), v.Time()), nil
	case f.Tick != 0 && f.Wall:
		return c.fromReading(f, v)
	case f.Tick != 0:
		instant, err := fromTicks(v, f.Tick)
		return c.at(data.LogicalTimestamp, instant), err
	case kind == data.KindString:
		return c.parse(v.Text())
	case kind.IsInt():
		return Moment{}, errors.New("a plain number is not a time; if it counts from the epoch, name the field in timestamp.fields.list or use the TimestampConverter transform")
	default:
		return Moment{}, Mismatch(v)
	}
}

// fromReading reads a count that a clock showed, in the Gregorian calendar.
func (c WriteClock) fromReading(f Input, v data.Value) (Moment, error) {
	switch counted := v.Kind().IsInt(); {
	case f.Temporal == data.LogicalTime && (!counted || v.Int() < 0 || v.Int() > int64(24*time.Hour/f.Tick)):
		return Moment{}, errors.New("the time is not within a day; make the column an interval or a number")
	case !counted:
		return Moment{}, Mismatch(v)
	case f.Temporal == data.LogicalDate:
		if v.Int() != int64(int32(v.Int())) {
			return Moment{}, ErrRange
		}
		day := time.Unix(v.Int()*secondsPerDay, 0).UTC()
		return Moment{Logical: data.LogicalDate, Instant: day, Wall: day}, nil
	}
	wall, err := fromTicks(v, f.Tick)
	return c.showing(f.Temporal, wall), err
}

func (c WriteClock) showing(logical data.Logical, wall time.Time) Moment {
	instant := WallToInstant(wall, c.Zone)
	return Moment{Logical: logical, Instant: instant, Wall: wall, Offset: wall.Sub(instant)}
}

func (c WriteClock) at(logical data.Logical, instant time.Time) Moment {
	m := Moment{Logical: logical, Instant: instant}
	if logical == data.LogicalDate { // a date is the same in every zone
		m.Wall = c.Calendar.ToDatabase(instant.Truncate(24 * time.Hour))
		return m
	}
	m.Offset = offsetAt(instant, c.Zone)
	m.Wall = c.Calendar.ToDatabase(instant.Add(m.Offset))
	if endOfDay := instant.UnixMilli() == data.MillisPerDay && m.Offset == 0; logical == data.LogicalTime && !endOfDay {
		m.Wall = time.Unix(0, 0).UTC().Add(m.Wall.Sub(m.Wall.Truncate(24 * time.Hour)))
	}
	return m
}

func fromTicks(v data.Value, tick time.Duration) (time.Time, error) {
	perSecond := int64(time.Second / tick)
	if v.Kind().IsInt() {
		return time.Unix(v.Int()/perSecond, v.Int()%perSecond*int64(tick)).UTC(), nil
	}
	const longest = 24 // digits; more would overflow a time
	ticks, ok := new(big.Int), len(v.Text()) <= longest
	if ok {
		_, ok = ticks.SetString(v.Text(), 10)
	}
	if !ok {
		return time.Time{}, errors.New("the field is in timestamp.fields.list, but its text is not a count of time since the epoch")
	}
	seconds, rest := ticks.DivMod(ticks, big.NewInt(perSecond), new(big.Int))
	return time.Unix(seconds.Int64(), rest.Int64()*int64(tick)).UTC(), nil
}

func (c WriteClock) parse(text string) (Moment, error) {
	if FractionDigits(text) > 9 {
		return Moment{}, ErrRounded
	}
	logical, layout := data.LogicalTimestamp, "2006-01-02T15:04:05"
	switch {
	case len(text) > 2 && text[2] == ':':
		logical, layout, text = data.LogicalTime, time.DateTime, "1970-01-01 "+text
	case len(text) <= len(time.DateOnly):
		logical, layout = data.LogicalDate, time.DateOnly
	case text[len(time.DateOnly)] == ' ':
		layout = time.DateTime
	}
	if zoned := strings.ContainsAny(text[min(len(text), len(time.DateOnly)):], "Z+-"); !zoned {
		if wall, err := time.Parse(layout, text); err == nil {
			return c.showing(logical, wall), nil
		}
	}
	for _, zone := range [...]string{"Z07:00", "Z07", "Z0700", "Z07:00:00"} {
		if instant, err := time.Parse(layout+zone, text); err == nil {
			c.Calendar = CalendarProleptic // text names its day, where an instant only counts it
			return c.at(logical, instant.UTC()), nil
		}
	}
	return Moment{}, errors.New("the text is not a date or time in the form of ISO 8601, such as 2026-01-31T23:59:59.999Z")
}

// AppendText appends the date, the time of day or both, with 3, 6 or 9 digits after the point.
func (m Moment) AppendText(dst []byte, parts data.Logical) []byte {
	switch {
	case IsInfinite(m.Instant) && m.Instant.Unix() > 0:
		return append(dst, "infinity"...)
	case IsInfinite(m.Instant):
		return append(dst, "-infinity"...)
	case parts == data.LogicalDate:
		return m.Wall.AppendFormat(dst, time.DateOnly)
	case parts == data.LogicalTime && m.Wall.UnixMilli() == data.MillisPerDay:
		return append(dst, "24:00:00.000"...)
	case parts == data.LogicalTime:
		dst = m.Wall.AppendFormat(dst, time.TimeOnly)
	default:
		dst = m.Wall.AppendFormat(dst, time.DateTime)
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(time.Second)+int64(m.Wall.Nanosecond()), 10)
	dst[point] = '.'
	for len(dst) > point+4 && string(dst[len(dst)-3:]) == "000" {
		dst = dst[:len(dst)-3]
	}
	return dst
}
