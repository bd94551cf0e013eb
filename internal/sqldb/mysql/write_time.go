package mysql

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

var errTimeOfDay = errors.New("a time of day fits a time column, and nothing else does; change the column's type")

// fitStamp gives microseconds since the epoch: of the instant for a TIMESTAMP, and of the wall time for the others.
func (l *loader) fitStamp(f sqldb.Input, column sqldb.Column) sqldb.Fit {
	step := int(math.Pow10(9 - column.Scale))
	first, end := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)
	outside := errors.New("the year is outside 0 to 9999, which is all that MySQL holds")
	if column.Zoned { // the server knows whether it ends in 2038 or 2106
		first, end = time.Unix(1, 0), time.Unix(math.MaxUint32, 0)
		outside = errors.New("the time is outside the range of a TIMESTAMP, which begins in 1970; make the column DATETIME")
	}
	return func(v data.Value) (data.Value, error) {
		m, err := l.clock.MomentOf(f, v)
		switch {
		case err != nil:
			return v, err
		case m.Logical == data.LogicalTime:
			return v, errTimeOfDay
		case column.Kind == sqldb.KindDate && !m.Wall.Equal(m.Wall.Truncate(24*time.Hour)):
			return v, errors.New("a date column would drop the time of day; make it DATETIME")
		case m.Wall.Nanosecond()%step != 0:
			return v, sqldb.ErrRounded
		case column.Zoned && m.Logical == data.LogicalDate:
			m.Wall = sqldb.WallToInstant(m.Wall, l.Zone)
		case column.Zoned:
			m.Wall = m.Wall.Add(-m.Offset)
		}
		if m.Wall.Before(first) || !m.Wall.Before(end) {
			return v, outside
		}
		return data.Int64(m.Wall.UnixMicro()), nil
	}
}

func (l *loader) stampLiteral(column sqldb.Column) literal {
	return func(dst []byte, v data.Value) []byte {
		t := time.UnixMicro(v.Int()).UTC()
		if column.Zoned {
			t = t.Add(l.zone.offset)
		}
		year, month, day := t.Date()
		dst = appendPadded(append(dst, '\''), year, 10_000)
		dst = appendPadded(append(dst, '-'), int(month), 100)
		dst = appendPadded(append(dst, '-'), day, 100)
		if column.Kind != sqldb.KindDate {
			dst = appendClock(append(dst, ' '), t.Sub(t.Truncate(24*time.Hour)))
		}
		return append(dst, '\'')
	}
}

// appendPadded writes n with as many digits as limit has zeros.
func appendPadded(dst []byte, n, limit int) []byte {
	for limit /= 10; limit > 0; limit /= 10 {
		dst = append(dst, byte('0'+n/limit%10))
	}
	return dst
}

func appendClock(dst []byte, d time.Duration) []byte {
	dst = strconv.AppendInt(dst, int64(d/time.Hour), 10)
	dst = appendPadded(append(dst, ':'), int(d/time.Minute%60), 100)
	dst = appendPadded(append(dst, ':'), int(d/time.Second%60), 100)
	if micros := int(d % time.Second / time.Microsecond); micros != 0 {
		dst = appendPadded(append(dst, '.'), micros, 1e6)
	}
	return dst
}

var elapsedTime = regexp.MustCompile(`^(-?\d{1,3}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)$`)

// fitTime gives a duration. A TIME may also be one that no clock shows, such as -100:00:00.
func (l *loader) fitTime(f sqldb.Input, digits int) sqldb.Fit {
	step := time.Duration(math.Pow10(9 - digits))
	return func(v data.Value) (data.Value, error) {
		var d time.Duration
		if v.Kind() == data.KindString && elapsedTime.MatchString(v.Text()) {
			d, _ = time.ParseDuration(elapsedTime.ReplaceAllString(v.Text(), "${1}h${2}m${3}s"))
		} else {
			m, err := l.clock.MomentOf(f, v)
			if err != nil {
				return v, err
			}
			if m.Logical != data.LogicalTime {
				return v, errTimeOfDay
			}
			d = m.Wall.Sub(time.Unix(0, 0))
		}
		if d%step != 0 {
			return v, sqldb.ErrRounded
		}
		return data.Int64(int64(d)), nil
	}
}

func appendTime(dst []byte, v data.Value) []byte {
	if dst = append(dst, '\''); v.Int() < 0 {
		dst = append(dst, '-')
	}
	return append(appendClock(dst, time.Duration(v.Int()).Abs()), '\'')
}

// fitYear takes a number, or the 1 January that sources make of a YEAR. The server would read 1 to 99 as other years.
func (l *loader) fitYear(f sqldb.Input) sqldb.Fit {
	number := sqldb.FitInt(0, 2155)
	return func(v data.Value) (data.Value, error) {
		if f.IsTemporal() {
			m, err := l.clock.MomentOf(f, v)
			if err != nil {
				return v, err
			}
			if !m.Wall.Equal(time.Date(m.Wall.Year(), 1, 1, 0, 0, 0, 0, time.UTC)) {
				return v, errors.New("a year column would drop the month and day; make it a date")
			}
			v = data.Int64(int64(m.Wall.Year()))
		}
		v, err := number(v)
		if err == nil && v.Int() > 0 && v.Int() < 1901 {
			err = sqldb.ErrRange
		}
		return v, err
	}
}
