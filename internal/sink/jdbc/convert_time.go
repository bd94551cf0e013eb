package jdbc

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const timePrefix = "io.debezium.time."

// infinitySign recognises the counts that stand for PostgreSQL's infinities, in the releases old and new.
// Those of dates have overflowed, and those of timestamps may be the driver's milliseconds whatever the unit.
func infinitySign(of data.Logical, count int64) int {
	switch date := of == data.LogicalDate; {
	case count == math.MaxInt64, count == sqldb.InfinityMillis, date && (count == 2_146_033_979 || count == -2_147_472_692):
		return 1
	case count == math.MinInt64, count == sqldb.NegativeInfinityMillis, date && count == -2_147_472_691:
		return -1
	default:
		return 0
	}
}

// timeConversion knows Debezium's dates, times and durations, by their names without the prefix.
func timeConversion(name string, s *data.Schema, to target) (v conversion, known bool) {
	tick := time.Millisecond
	if rest, found := strings.CutPrefix(name, "Micro"); found {
		name, tick = rest, time.Microsecond
	} else if rest, found := strings.CutPrefix(name, "Nano"); found {
		name, tick = rest, time.Nanosecond
	}
	name, structured := strings.CutPrefix(name, "Structured")
	name, iso := strings.CutPrefix(name, "Iso")
	name, zoned := strings.CutPrefix(name, "Zoned")
	in := sqldb.Input{Schema: s, Temporal: map[string]data.Logical{"Date": data.LogicalDate, "Time": data.LogicalTime, "Timestamp": data.LogicalTimestamp}[name]}
	if zoned {
		in.Hint = sqldb.HintZoned
	}
	text, interval := data.Spec{Type: data.TypeString}, sqldb.Input{Hint: sqldb.HintInterval}
	isText, isCount := s.Type() == data.TypeString, s.Type() <= data.TypeFloat64

	switch {
	case name == "Duration" && structured:
		return converted(s, text, interval, structuredDuration(s)), true
	case name == "Interval" && isText:
		return conversion{Input: sqldb.Input{Schema: s, Hint: sqldb.HintInterval}}, true
	case isCount && to.countsAsNumber():
		return v, false
	case isCount && (name == "Duration" || name == "Time" && to.typeHas("interval")): // MySQL's times are durations too
		return converted(s, text, interval, duration(tick)), true
	case in.Temporal == data.NotLogical:
		return v, false
	case structured:
		return converted(s, text, in, structuredMoment(s, in.Temporal, zoned)), true
	case isText && to.Column != nil && to.Kind == sqldb.KindText:
		return v, false
	case isText && iso: // a reading of the clock, whose Z says nothing
		return converted(s, text, in, func(v data.Value) (data.Value, error) { return data.String(strings.TrimSuffix(v.Text(), "Z")), nil }), true
	case isText:
		return conversion{Input: in}, true
	}
	if in.Wall, in.Tick = true, tick; in.Temporal == data.LogicalDate {
		in.Tick = 24 * time.Hour
	}
	return conversion{in, func(v data.Value) (data.Value, error) {
		switch n := v.Int(); {
		case in.Temporal == data.LogicalTime && (n < 0 || n > int64(24*time.Hour/tick)):
			return elapsed(n, tick), nil
		case infinitySign(in.Temporal, n) > 0:
			return data.Instant(sqldb.InfinityMillis), nil
		case infinitySign(in.Temporal, n) < 0:
			return data.Instant(sqldb.NegativeInfinityMillis), nil
		default:
			return v, nil
		}
	}}, isCount
}

// elapsed gives a time outside the day as MySQL writes it, whose columns alone hold one.
func elapsed(count int64, tick time.Duration) data.Value {
	sign, size, perSecond := "", uint64(count), uint64(time.Second/tick)
	if count < 0 {
		sign, size = "-", -size
	}
	seconds := size / perSecond
	return data.String(fmt.Sprintf("%s%02d:%02d:%02d.%09d", sign, seconds/3600, seconds/60%60, seconds%60, size%perSecond*uint64(tick)))
}

func duration(tick time.Duration) sqldb.Fit {
	whole, perSecond := sqldb.FitInt(math.MinInt64, math.MaxInt64), int64(time.Second/tick)
	var out texts
	return func(v data.Value) (data.Value, error) {
		v, err := whole(v) // older releases send a float
		if err != nil {
			return v, err
		}
		return out.keep(appendClock(append(out.start(), 'P'), v.Int()/perSecond, v.Int()%perSecond*int64(tick))), nil
	}
}

// appendClock appends the time part of an ISO 8601 duration. It gives hours and minutes,
// since PostgreSQL reads each number as a float, which many seconds and a fraction would not fit.
func appendClock(dst []byte, seconds, nanos int64) []byte {
	const perSecond = int64(time.Second)
	if seconds, nanos = seconds+nanos/perSecond, nanos%perSecond; seconds > 0 && nanos < 0 {
		seconds, nanos = seconds-1, nanos+perSecond
	} else if seconds < 0 && nanos > 0 {
		seconds, nanos = seconds+1, nanos-perSecond
	}
	rest := data.NewDecimal(seconds%60*perSecond+nanos, 9).AppendPlain(nil)
	return fmt.Appendf(dst, "T%dH%dM%sS", seconds/3600, seconds/60%60, strings.TrimSuffix(strings.TrimRight(string(rest), "0"), "."))
}

// numbers returns a function that gives a struct's integer fields, with 0 for null.
func numbers(s *data.Schema, names ...string) func(data.Value) []int64 {
	var members []func(data.Value) data.Value
	for _, name := range names {
		members = append(members, member(s, name))
	}
	n := make([]int64, len(names))
	return func(v data.Value) []int64 {
		for i, of := range members {
			n[i] = of(v).Int()
		}
		return n
	}
}

func structuredDuration(s *data.Schema) sqldb.Fit {
	partsOf := numbers(s, "years", "months", "days", "hours", "minutes", "seconds", "nanos")
	var out texts
	return func(v data.Value) (data.Value, error) {
		n := partsOf(v)
		return out.keep(appendClock(fmt.Appendf(out.start(), "P%dY%dM%dD", n[0], n[1], n[2]), n[3]*3600+n[4]*60+n[5], n[6])), nil
	}
}

func structuredMoment(s *data.Schema, logical data.Logical, zoned bool) sqldb.Fit {
	partsOf, specialOf := numbers(s, "year", "month", "day", "hour", "minute", "second", "nanos", "offsetSeconds"), member(s, "specialValue")
	var out texts
	return func(v data.Value) (data.Value, error) {
		switch specialOf(v).Text() {
		case "POSITIVE_INFINITY":
			return data.String("infinity"), nil
		case "NEGATIVE_INFINITY":
			return data.String("-infinity"), nil
		}
		n, text := partsOf(v), out.start()
		if logical != data.LogicalTime {
			text = fmt.Appendf(text, "%04d-%02d-%02d", n[0], n[1], n[2])
		}
		if logical == data.LogicalTimestamp {
			text = append(text, 'T')
		}
		if logical != data.LogicalDate {
			text = fmt.Appendf(text, "%02d:%02d:%02d.%09d", n[3], n[4], n[5], n[6])
		}
		if zoned {
			text = time.Time{}.In(time.FixedZone("", int(n[7]))).AppendFormat(text, "-07:00:00")
		}
		return out.keep(text), nil
	}
}
