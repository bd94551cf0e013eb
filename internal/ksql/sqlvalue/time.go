package sqlvalue

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java/javatime"
)

var (
	timestampPattern = javatime.MustCompile("yyyy-MM-dd'T'HH:mm:ss.SSS")
	datePattern      = javatime.MustCompile("uuuu-MM-dd")
	timePattern      = javatime.MustCompile("HH:mm:ss")

	errTimestamp = errors.New("a TIMESTAMP is written as 2024-01-31T23:59:58.000, or the start of that, with an optional offset such as +0200")
	errDate      = errors.New("a DATE is written as 2024-01-31, 2024-01 or 2024")
	errTime      = errors.New("a TIME is written as 23:59:58.000, 23:59:58 or 23:59")
)

// TimestampFormat reads timestamps in a pattern of Java's DateTimeFormatter. It is safe for concurrent use.
type TimestampFormat struct{ pattern *javatime.Pattern }

// CompileTimestampFormat compiles a pattern.
func CompileTimestampFormat(pattern string) (*TimestampFormat, error) {
	p, err := javatime.Compile(pattern)
	return &TimestampFormat{p}, err
}

// Parse returns milliseconds since the epoch. What the text does not give is as at the start of 1970 in zone.
func (f *TimestampFormat) Parse(text string, zone *time.Location) (int64, error) {
	parsed, err := f.pattern.Parse(text)
	if err != nil {
		return 0, err
	}
	return parsed.Millis(zone)
}

// ParseTimestamp reads 2024-01-31T23:59:58.000+0200, from which the offset and any part of the end may be left out.
func ParseTimestamp(text string) (int64, error) {
	date, clock, hasClock := strings.Cut(text, "T")
	zone := time.UTC
	if at := strings.IndexAny(clock, "+-"); at >= 0 {
		var err error
		if zone, err = javatime.Zone(clock[at:]); err != nil {
			return 0, errTimestamp
		}
		clock = clock[:at]
	}
	if !hasClock {
		date = completeDate(date)
	}
	const midnight = "00:00:00.000"
	clock = strings.TrimSuffix(clock, "Z")
	millis, err := (&TimestampFormat{timestampPattern}).Parse(date+"T"+clock+midnight[min(len(clock), len(midnight)):], zone)
	if err != nil {
		return 0, errTimestamp
	}
	return millis, nil
}

func completeDate(text string) string {
	return text + "-01-01"[min(3*strings.Count(text, "-"), 6):]
}

// ParseDate reads 2024-01-31, 2024-01 or 2024, and returns the milliseconds from the epoch to its start.
func ParseDate(text string) (int64, error) {
	t, err := time.Parse(time.DateOnly, completeDate(text))
	if err != nil {
		return 0, errDate
	}
	return t.UnixMilli(), nil
}

// ParseTime reads 23:59, 23:59:58 or that with a fraction, and returns the milliseconds since midnight.
func ParseTime(text string) (int64, error) {
	layout := time.TimeOnly
	if len(text) == len("15:04") {
		layout = "15:04"
	}
	t, err := time.Parse(layout, strings.TrimSuffix(text, "."))
	if err != nil || text[2] != ':' || strings.Contains(text, ",") {
		return 0, errTime
	}
	return TimeOfDay(t.UnixMilli()), nil
}

// TimeOfDay returns the milliseconds from the midnight in UTC before an instant.
func TimeOfDay(millis int64) int64 {
	return (millis%data.MillisPerDay + data.MillisPerDay) % data.MillisPerDay
}

func appendInstant(dst []byte, p *javatime.Pattern, millis int64) []byte {
	dst, _ = p.Append(dst, time.UnixMilli(millis).UTC(), javatime.HasAll) // only padding and absent fields can fail
	return dst
}

// AppendTimestamp appends a TIMESTAMP as 2024-01-31T23:59:58.000.
func AppendTimestamp(dst []byte, millis int64) []byte {
	return appendInstant(dst, timestampPattern, millis)
}

// AppendDate appends a DATE as 2024-01-31.
func AppendDate(dst []byte, millis int64) []byte { return appendInstant(dst, datePattern, millis) }

// AppendTime appends a TIME as ksqlDB does: 23:59:58 without its fraction, or 23:59 if the seconds are zero.
func AppendTime(dst []byte, millis int64) []byte {
	dst = appendInstant(dst, timePattern, millis)
	if TimeOfDay(millis)/1000%60 == 0 {
		return dst[:len(dst)-len(":00")]
	}
	return dst
}
