package java

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// AppendText appends what toString gives for a Connect value: Struct{id=1,a=x},
// [1, 2], {a=1, b=2}, and dates in UTC. The schema, which may be nil, names a
// struct's fields. Bytes are base64, where Java prints an address such as [B@1a2b.
func AppendText(dst []byte, s *data.Schema, v data.Value) []byte {
	return printer{time.TimeOnly}.value(dst, s, v)
}

// AppendTextWithMillis is [AppendText], but a time that has milliseconds keeps them: 22:13:20.050.
func AppendTextWithMillis(dst []byte, s *data.Schema, v data.Value) []byte {
	return printer{time.TimeOnly + ".000"}.value(dst, s, v)
}

type printer struct {
	// clock is the layout of a time of day between whole seconds.
	clock string
}

func (p printer) value(dst []byte, s *data.Schema, v data.Value) []byte {
	switch v.Kind() {
	case data.KindNull:
		return append(dst, "null"...)
	case data.KindBool:
		return strconv.AppendBool(dst, v.Bool())
	case data.KindInt8, data.KindInt16, data.KindInt32, data.KindInt64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case data.KindFloat32:
		return AppendFloat(dst, float32(v.Float()))
	case data.KindFloat64:
		return AppendDouble(dst, v.Float())
	case data.KindNumber:
		if double := asDouble(v); double.Kind() == data.KindFloat64 {
			return AppendDouble(dst, double.Float())
		}
		return append(dst, v.Text()...)
	case data.KindString:
		return append(dst, v.Text()...)
	case data.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case data.KindDecimal:
		return v.Decimal().AppendString(dst)
	case data.KindInstant:
		return p.date(dst, v.Time())
	case data.KindArray:
		return append(p.items(append(dst, '['), s, v), ']')
	case data.KindMap:
		return append(p.items(append(dst, '{'), s, v), '}')
	default:
		return append(p.fields(append(dst, "Struct{"...), s, v), '}')
	}
}

func (p printer) items(dst []byte, s *data.Schema, v data.Value) []byte {
	isMap := v.Kind() == data.KindMap
	for i, item := range v.Items() {
		switch {
		case isMap && i%2 == 1:
			dst = append(dst, '=')
		case i > 0:
			dst = append(dst, ", "...)
		}
		dst = p.value(dst, s.Item(i), item)
	}
	return dst
}

// fields leaves out null fields. A field that s does not name goes by its position.
func (p printer) fields(dst []byte, s *data.Schema, v data.Value) []byte {
	separator := ""
	for i, item := range v.Items() {
		if item.IsNull() {
			continue
		}
		var field data.Field
		if s != nil && i < len(s.Fields()) {
			field = s.Fields()[i]
		} else {
			field.Name = strconv.Itoa(i)
		}
		dst = append(append(append(dst, separator...), field.Name...), '=')
		dst, separator = p.value(dst, field.Schema, item), ","
	}
	return dst
}

func (p printer) date(dst []byte, t time.Time) []byte {
	year, month, day := CivilDate(t)
	if year < 1 {
		year = 1 - year // Java prints the year of the era, without the era
	}
	clock := p.clock
	if t.Nanosecond() == 0 {
		clock = time.TimeOnly
	}
	return fmt.Appendf(dst, "%.3s %.3s %02d %s UTC %d", t.Weekday(), month, day, t.Format(clock), year)
}

// CivilDate is t.Date in the calendar of java.util.Date, which is the Julian one
// before 15 October 1582. Year 0 is 1 BC.
func CivilDate(t time.Time) (year int, month time.Month, day int) {
	year, month, day = t.Date()
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if !date.Before(time.Date(1582, time.October, 15, 0, 0, 0, 0, time.UTC)) {
		return year, month, day
	}
	// The calendars agree in the third century, and the Julian repeats every four years.
	const cycleDays, secondsPerDay = 4*365 + 1, 86_400
	cycles := int((date.Unix() - time.Date(250, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()) / secondsPerDay / cycleDays)
	year, month, day = date.AddDate(0, 0, -cycles*cycleDays).Date()
	return year + 4*cycles, month, day
}
