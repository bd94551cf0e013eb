package function

import (
	"errors"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/java/javatime"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
)

func timeFunctions() []*Function {
	pattern, zone := tString.as("pattern"), tString.optional("zone")
	shift := func(t *Shape, direction int64, settle func(millis int64) int64) Overload {
		return sig(t, strict(func(_ *Context, a []data.Value) (data.Value, error) {
			return data.Instant(settle(a[2].Int() + direction*a[0].Int()*a[1].Int())), nil
		}), tUnit.as("unit"), tInt.as("count"), t.as("from"))
	}
	asIs := func(millis int64) int64 { return millis }
	toDay := func(millis int64) int64 { return millis - millis%data.MillisPerDay }
	return []*Function{
		def("TIMESTAMPADD", "`from` plus `count` units.", shift(tTimestamp, 1, asIs)),
		def("TIMESTAMPSUB", "`from` less `count` units.", shift(tTimestamp, -1, asIs)),
		def("DATEADD", "`from` plus `count` units, cut to a whole day toward 1970.", shift(tDate, 1, toDay)),
		def("DATESUB", "`from` less `count` units, cut to a whole day toward 1970.", shift(tDate, -1, toDay)),
		def("TIMEADD", "`from` plus `count` units, around the clock.", shift(tTime, 1, sqlvalue.TimeOfDay)),
		def("TIMESUB", "`from` less `count` units, around the clock.", shift(tTime, -1, sqlvalue.TimeOfDay)),

		def("FROM_UNIXTIME", "The timestamp that is `millis` after the start of 1970.",
			sig(tTimestamp, unary(func(v data.Value) data.Value { return data.Instant(v.Int()) }), tBigInt.as("millis"))),
		def("FROM_DAYS", "The date that is `days` after 1970-01-01.",
			sig(tDate, unary(func(v data.Value) data.Value { return data.Instant(v.Int() * data.MillisPerDay) }), tInt.as("days"))),
		def("UNIX_TIMESTAMP", "The milliseconds from the start of 1970 to `timestamp`, or to now.",
			sig(tBigInt, nullary(func() data.Value { return data.Int64(time.Now().UnixMilli()) })).varying(),
			sig(tBigInt, unary(func(v data.Value) data.Value { return data.Int64(v.Int()) }), tTimestamp.as("timestamp"))),
		def("UNIX_DATE", "The days from 1970-01-01 to `date`, or to today in the server's zone.",
			sig(tInt, nullary(today)).varying(),
			sig(tInt, unary(func(v data.Value) data.Value { return data.Int32(int32(v.Int() / data.MillisPerDay)) }), tDate.as("date"))),
		def("CONVERT_TZ", "`timestamp` moved by the difference between two zones at that moment.",
			sig(tTimestamp, strictWith(convertZone), tTimestamp.as("timestamp"), tString.as("from"), tString.as("to"))),

		def("FORMAT_TIMESTAMP", "`timestamp` as text, in `zone` or in UTC.",
			sig(tString, format(1, javatime.HasAll, time.FixedZone("GMT", 0)), tTimestamp.as("timestamp"), pattern, zone)),
		def("FORMAT_DATE", "`date` as text.", sig(tString, format(1, javatime.HasDate, time.UTC), tDate.as("date"), pattern)),
		def("FORMAT_TIME", "`time` as text.", sig(tString, format(1, javatime.HasTime, time.UTC), tTime.as("time"), pattern)),
		def("TIMESTAMPTOSTRING", "`millis` since 1970 as text, in `zone` or in the server's. The older form of `FORMAT_TIMESTAMP`.",
			sig(tString, format(1, javatime.HasAll, time.Local), tBigInt.as("millis"), pattern, zone)),
		def("DATETOSTRING", "`days` since 1970 as text. The older form of `FORMAT_DATE`.",
			sig(tString, format(data.MillisPerDay, javatime.HasDate, time.UTC), tInt.as("days"), pattern)),

		def("PARSE_TIMESTAMP", "The timestamp in `text`. A text without a zone is in `zone`, or in UTC.",
			sig(tTimestamp, parse(time.UTC, asMillis(data.Instant)), tString.as("text"), pattern, zone)),
		def("PARSE_TIME", "The time in `text`.", sig(tTime, parse(time.UTC, asTime), tString.as("text"), pattern)),
		def("PARSE_DATE", "The date at the start of `text`. This `pattern` alone is one of Java's `SimpleDateFormat`.",
			sig(tDate, strictWith(parseDate), tString.as("text"), pattern)),
		def("STRINGTOTIMESTAMP", "The milliseconds since 1970 in `text`. A text without a zone is in `zone`, or in the server's. "+
			"The older form of `PARSE_TIMESTAMP`.",
			sig(tBigInt, parse(time.Local, asMillis(data.Int64)), tString.as("text"), pattern, zone)),
		def("STRINGTODATE", "The days since 1970 in `text`. The older form of `PARSE_DATE`.",
			sig(tInt, parse(time.UTC, asDays), tString.as("text"), pattern)),
	}
}

func today() data.Value {
	now := time.Now().Unix()
	return data.Int32(int32((now + javatime.OffsetAt(time.Local, now)) * 1000 / data.MillisPerDay))
}

func convertZone(k *call) body {
	fromSetting, toSetting := settingAt(k, 1, "time zone", javatime.Zone), settingAt(k, 2, "time zone", javatime.Zone)
	return func(_ *Context, a []data.Value) (data.Value, error) {
		from, err := fromSetting.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		to, err := toSetting.get(a, 2)
		if err != nil {
			return data.Value{}, err
		}
		second := a[0].Time().Unix()
		return data.Instant(a[0].Int() + 1000*(javatime.OffsetAt(to, second)-javatime.OffsetAt(from, second))), nil
	}
}

// withPattern makes a strict function of a value, a time pattern and perhaps a zone.
func withPattern(usual *time.Location, f func(*Context, data.Value, *javatime.Pattern, *time.Location) (data.Value, error)) builder {
	return strictWith(func(k *call) body {
		patternSetting, zoneSetting := settingAt(k, 1, "time pattern", javatime.Compile), settingAt(k, 2, "time zone", javatime.Zone, usual)
		return func(c *Context, a []data.Value) (data.Value, error) {
			pattern, err := patternSetting.get(a, 1)
			if err != nil {
				return data.Value{}, err
			}
			zone, err := zoneSetting.get(a, 2)
			if err != nil {
				return data.Value{}, err
			}
			return f(c, a[0], pattern, zone)
		}
	})
}

// format makes a function that writes a count of units, each so many milliseconds long.
func format(unit int64, has javatime.Content, usual *time.Location) builder {
	return withPattern(usual, func(c *Context, v data.Value, pattern *javatime.Pattern, zone *time.Location) (data.Value, error) {
		text, err := pattern.Append(c.buffer(), time.UnixMilli(v.Int()*unit).In(zone), has)
		if err != nil {
			return data.Value{}, err
		}
		return c.text(text)
	})
}

// reading picks a value from what a text said.
type reading func(javatime.Parsed, *time.Location) (data.Value, error)

func parse(usual *time.Location, read reading) builder {
	return withPattern(usual, func(_ *Context, v data.Value, pattern *javatime.Pattern, zone *time.Location) (data.Value, error) {
		parsed, err := pattern.Parse(v.Text())
		if err != nil {
			return data.Value{}, err
		}
		return read(parsed, zone)
	})
}

var (
	errNotOnlyTime = errors.New("the pattern must give a time of day, and no part of a date")
	errNoDate      = errors.New("the pattern must give a whole date")
	errNotOnlyDate = errors.New("the text has a time of day: use PARSE_TIMESTAMP")
)

func asMillis(value func(int64) data.Value) reading {
	return func(p javatime.Parsed, zone *time.Location) (data.Value, error) {
		millis, err := p.Millis(zone)
		return value(millis), err
	}
}

func asTime(p javatime.Parsed, _ *time.Location) (data.Value, error) {
	sinceMidnight, ok := p.Time()
	if !ok || p.HasDateField() {
		return data.Value{}, errNotOnlyTime
	}
	return data.Instant(sinceMidnight.Milliseconds()), nil
}

func asDays(p javatime.Parsed, _ *time.Location) (data.Value, error) {
	day, ok := p.Date()
	if !ok || day != int64(int32(day)) {
		return data.Value{}, errNoDate
	}
	return data.Int32(int32(day)), nil
}

func parseDate(k *call) body {
	setting := settingAt(k, 1, "date pattern", java.CompileDatePattern)
	return func(_ *Context, a []data.Value) (data.Value, error) {
		pattern, err := setting.get(a, 1)
		if err != nil {
			return data.Value{}, err
		}
		millis, err := pattern.Parse(a[0].Text())
		if err == nil && millis%data.MillisPerDay != 0 {
			return data.Value{}, errNotOnlyDate
		}
		return data.Instant(millis), setting.hide(err)
	}
}
