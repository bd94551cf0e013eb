package postgres

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// The server counts from 2000-01-01, and these are its limits, in days since then.
const (
	wireEpochDays     = 10_957
	firstWireDay      = -2_451_545    // 4714-11-24 BC
	endOfTimestampDay = 106_751_983   // 294277-01-01
	endOfDateDay      = 2_145_031_949 // 5874898-01-01

	wireSecondsPerDay = data.MillisPerDay / 1000
	wireMicros        = 1_000_000
)

// secondDigits returns the digits of a second that a time, timestamp or interval keeps.
func secondDigits(modifier int32) int { return min(int(modifier&0xffff), 6) }

// fitMoment gives the number of the binary format: days for a date, and microseconds for the others.
func (l *loader) fitMoment(f sqldb.Input, oid uint32, modifier int32) sqldb.Fit {
	step := int(math.Pow10(9 - secondDigits(modifier)))
	never := int64(math.MaxInt64)
	if oid == pgtype.DateOID {
		never = math.MaxInt32
	}
	return func(v data.Value) (data.Value, error) {
		if sign := infinitySign(v); sign != 0 && oid != pgtype.TimeOID {
			return data.Int64(sign*never + min(sign, 0)), nil
		}
		m, err := l.clock.MomentOf(f, v)
		switch {
		case err != nil:
			return v, err
		case (m.Logical == data.LogicalTime) != (oid == pgtype.TimeOID):
			return v, errors.New("a time of day fits a time column, and nothing else does; change the column's type")
		case m.Wall.Nanosecond()%step != 0:
			return v, sqldb.ErrRounded
		case oid == pgtype.TimeOID:
			return data.Int64(m.Wall.UnixMicro()), nil
		case oid == pgtype.TimestamptzOID && m.Logical == data.LogicalDate:
			m.Wall = sqldb.WallToInstant(m.Wall, l.Zone)
		case oid == pgtype.TimestamptzOID:
			m.Wall = m.Wall.Add(-m.Offset)
		}
		seconds := m.Wall.Unix() - wireEpochDays*wireSecondsPerDay
		switch {
		case seconds < firstWireDay*wireSecondsPerDay, seconds >= endOfDateDay*wireSecondsPerDay,
			oid != pgtype.DateOID && seconds >= endOfTimestampDay*wireSecondsPerDay:
			return v, errors.New("the year is outside the range that PostgreSQL holds")
		case oid != pgtype.DateOID:
			return data.Int64(seconds*wireMicros + int64(m.Wall.Nanosecond()/1000)), nil
		case seconds%wireSecondsPerDay != 0 || m.Wall.Nanosecond() != 0:
			return v, errors.New("a date column would drop the time of day; make it a timestamp")
		default:
			return data.Int64(seconds / wireSecondsPerDay), nil
		}
	}
}

func infinitySign(v data.Value) int64 {
	switch instant := v.Kind() == data.KindInstant; {
	case instant && v.Int() >= sqldb.InfinityMillis, v.Text() == "infinity":
		return 1
	case instant && v.Int() <= sqldb.NegativeInfinityMillis, v.Text() == "-infinity":
		return -1
	default:
		return 0
	}
}

// fitZonedTime gives the text of a time with time zone.
func (l *loader) fitZonedTime(f sqldb.Input) sqldb.Fit {
	return func(v data.Value) (data.Value, error) {
		m, err := l.clock.MomentOf(f, v)
		if err != nil || m.Logical != data.LogicalTime {
			return v, sqldb.Mismatch(v)
		}
		zoned := m.Instant.In(time.FixedZone("", int(m.Offset/time.Second)))
		return data.StringOf(zoned.AppendFormat(m.AppendText(nil, data.LogicalTime), "-07:00:00")), nil
	}
}

// momentLiteral turns the result of fitMoment into text.
func momentLiteral(oid uint32, n int64) string {
	var t time.Time
	switch date := oid == pgtype.DateOID; {
	case oid == pgtype.TimeOID:
		return string(sqldb.Moment{Wall: time.UnixMicro(n).UTC()}.AppendText(nil, data.LogicalTime))
	case n == math.MaxInt64, date && n == math.MaxInt32:
		return "infinity"
	case n == math.MinInt64, date && n == math.MinInt32:
		return "-infinity"
	case date:
		t = time.Unix((n+wireEpochDays)*wireSecondsPerDay, 0).UTC()
	default:
		t = time.Unix(n/wireMicros+wireEpochDays*wireSecondsPerDay, n%wireMicros*1000).UTC()
	}
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	// Types without a time or a zone pass over those parts.
	return fmt.Sprintf("%04d%s+00%s", year, t.Format("-01-02 15:04:05.000000"), era)
}
