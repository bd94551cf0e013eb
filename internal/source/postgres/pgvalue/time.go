package pgvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
)

// infinity is how Debezium marks an infinite date or timestamp, in each of its forms.
type infinity struct {
	text, iso             string
	days, millis, extreme int64
}

func (i infinity) in(form relational.Form[int64], digits int) data.Value {
	switch form.Spec.Name[strings.LastIndexByte(form.Spec.Name, '.')+1:] {
	case "ZonedTimestamp":
		return data.String(i.text)
	case "IsoTimestamp":
		return data.String(i.iso)
	case "MicroTimestamp", "NanoTimestamp":
		return data.Int64(i.extreme)
	case "Timestamp":
		if form.Spec.Name == data.TimestampName {
			return data.Instant(i.millis)
		}
		return data.Int64(i.millis)
	case "Date", "IsoDate":
		v, _ := form.Value(i.days, nil) // Every day has a form.
		return v
	default:
		return relational.StructuredInfinity(form.Spec, i.extreme > 0, digits)
	}
}

// secondDigits returns how many digits a type has after the second.
func secondDigits(name string, modifier int) int {
	const most = 6
	if name == "interval" && modifier >= 0 {
		modifier &= 0xffff
	}
	if modifier < 0 || modifier > most {
		return most
	}
	return modifier
}

func (o *Options) temporal(name string, digits int) Codec {
	switch name {
	case "date":
		return unbounded(o.Date(), digits, "1970-01-01", parseDate)
	case "time":
		form := o.Time(digits)
		return Codec{Spec: form.Spec, zero: "00:00:00", Decode: through(form, parseTime)}
	case "timetz":
		return o.zonedTime(digits)
	case "timestamp":
		return unbounded(o.Timestamp(digits), digits, "1970-01-01 00:00:00", parseTimestamp)
	case "timestamptz":
		c := unbounded(o.zonedTimestamp(digits), digits, "1970-01-01 00:00:00+00", parseTimestamp)
		// Debezium's filler has neither a fraction nor a zone's name.
		if c.Zero = data.String("1970-01-01T00:00:00Z"); o.TimeMode == relational.TimeStructured {
			c.Zero, _ = c.Decode([]byte(c.zero), nil)
			c.Zero.Items()[data.MustSchema(c.Spec).FieldIndex("zoneId")] = data.Value{}
		}
		return c
	default:
		return o.interval(digits)
	}
}

// unbounded returns the codec of a type that has infinite values.
func unbounded(form relational.Form[int64], digits int, zero string, parse func([]byte, *data.Slab) (int64, error)) Codec {
	last := infinity{"infinity", "+292278994-08-16T23:00:00Z", 2146033979, 9223372036825200000, math.MaxInt64}.in(form, digits)
	first := infinity{"-infinity", "-292275055-05-16T23:00:00Z", -2147472691, -9223372036832400000, math.MinInt64}.in(form, digits)
	finite := through(form, parse)
	return Codec{Spec: form.Spec, zero: zero, Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		switch string(text) {
		case "infinity":
			return last, nil
		case "-infinity":
			return first, nil
		}
		return finite(text, slab)
	}}
}

func (o *Options) zonedTimestamp(digits int) relational.Form[int64] {
	if o.TimeMode == relational.TimeStructured {
		return relational.StructuredTimestamp(digits, true)
	}
	return relational.TextForm(relational.Logical(data.TypeString, "time.ZonedTimestamp"), func(micros int64, dst []byte) []byte {
		at := time.UnixMicro(micros).UTC()
		if at.Year() > 9999 {
			dst = append(dst, '+')
		}
		dst = at.AppendFormat(dst, time.RFC3339)
		if digits == 0 {
			return dst
		}
		dst[len(dst)-1] = '.'
		for i, unit := 0, int(1e8); i < digits; i, unit = i+1, unit/10 {
			dst = append(dst, byte('0'+at.Nanosecond()/unit%10))
		}
		return append(dst, 'Z')
	})
}

func (o *Options) zonedTime(digits int) Codec {
	spec, structured := relational.Logical(data.TypeString, "time.ZonedTime"), o.TimeMode == relational.TimeStructured
	if structured {
		spec = relational.Structured("ZonedTime", "hour", "minute", "second", "nanos", "offsetSeconds", "precision")
	}
	return Codec{Spec: spec, zero: "00:00:00+00", Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		s := scanner{text: text}
		micros, offset := s.clock(), s.offset()
		switch {
		case !s.done():
			return data.Value{}, errMalformed
		case structured:
			fields := slab.Values(len(spec.Fields))
			relational.PutClock(fields, micros)
			fields[4], fields[5] = data.Int32(int32(offset)), data.Int32(int32(digits))
			return data.Struct(fields), nil
		case micros == relational.MicrosPerDay && offset == 0:
			return data.String("24:00:00Z"), nil
		}
		const layout = "15:04:05.999999Z"
		return data.StringOf(time.UnixMicro(micros-offset*1e6).UTC().AppendFormat(slab.Bytes(len(layout))[:0], layout)), nil
	}}
}

// scanner reads dates and times in the ISO style.
type scanner struct {
	text []byte
	bad  bool
}

func (s *scanner) done() bool { return !s.bad && len(s.text) == 0 }

func (s *scanner) take(c byte) bool {
	if len(s.text) == 0 || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

func (s *scanner) number() (n int64) {
	i := 0
	for ; i < len(s.text) && isDigit(s.text[i]); i++ {
		n = n*10 + int64(s.text[i]-'0')
	}
	s.text, s.bad = s.text[i:], s.bad || i == 0
	return n
}

func (s *scanner) after(separator byte) int64 {
	s.bad = !s.take(separator) || s.bad
	return s.number()
}

func (s *scanner) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

// date returns days since 1970. It takes the era from the end of the text.
func (s *scanner) date() int64 {
	var bc bool
	s.text, bc = bytes.CutSuffix(s.text, []byte(" BC"))
	year, month, day := s.number(), s.after('-'), s.after('-')
	if bc {
		year = 1 - year
	}
	return time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Unix() / 86400
}

// clock returns microseconds.
func (s *scanner) clock() int64 {
	micros := ((s.number()*60+s.after(':'))*60 + s.after(':')) * 1e6
	if s.take('.') {
		for unit := int64(1e5); len(s.text) > 0 && isDigit(s.text[0]); unit /= 10 {
			micros, s.text = micros+unit*int64(s.text[0]-'0'), s.text[1:]
		}
	}
	return micros
}

// offset returns the seconds east of UTC, or 0 if the text has no zone.
func (s *scanner) offset() int64 {
	if len(s.text) == 0 {
		return 0
	}
	sign, seconds := s.sign(), s.number()*3600
	for unit := int64(60); s.take(':'); unit /= 60 {
		seconds += s.number() * unit
	}
	return sign * seconds
}

func (s *scanner) result(n int64) (int64, error) {
	if !s.done() {
		return 0, errMalformed
	}
	return n, nil
}

func parseDate(text []byte, _ *data.Slab) (int64, error) {
	s := scanner{text: text}
	return s.result(s.date())
}

func parseTime(text []byte, _ *data.Slab) (int64, error) {
	s := scanner{text: text}
	return s.result(s.clock())
}

func parseTimestamp(text []byte, _ *data.Slab) (int64, error) {
	s := scanner{text: text}
	days := s.date()
	if days >= math.MaxInt64/relational.MicrosPerDay {
		return 0, errors.New("microseconds since 1970 end in the year 294247")
	}
	s.take(' ')
	return s.result(days*relational.MicrosPerDay + s.clock() - s.offset()*1e6)
}

// span is an interval in the parts that the server writes. Those of the clock share a sign.
type span struct{ years, months, days, hours, minutes, micros int64 }

func parseInterval(text []byte, _ *data.Slab) (v span, _ error) {
	if bytes.HasSuffix(text, []byte("infinity")) {
		return v, errors.New("an infinite interval has no form")
	}
	s := scanner{text: text}
	for len(s.text) > 0 && !s.bad {
		sign := s.sign()
		word, rest, named := bytes.Cut(s.text, []byte(" "))
		if !named || bytes.IndexByte(word, ':') >= 0 {
			micros := sign * s.clock()
			v.hours, v.minutes, v.micros = micros/3600e6, micros/60e6%60, micros%60e6
			break
		}
		n := sign * s.number()
		switch word, s.text, _ = bytes.Cut(rest, []byte(" ")); string(bytes.TrimSuffix(word, []byte("s"))) {
		case "year":
			v.years = n
		case "mon":
			v.months = n
		case "day":
			v.days = n
		default:
			s.bad = true
		}
	}
	_, err := s.result(0)
	return v, err
}

// total counts a month as a twelfth of 365.25 days.
func (v span) total(*data.Slab) (data.Value, error) {
	const microsPerMonth = 36525 * relational.MicrosPerDay / 1200
	months, clock := v.years*12+v.months, (v.hours*60+v.minutes)*60e6+v.micros
	if math.Abs(float64(months)*microsPerMonth+float64(v.days)*relational.MicrosPerDay+float64(clock)) >= math.MaxInt64 {
		return data.Value{}, errors.New("the interval has too many microseconds: set interval.handling.mode to string")
	}
	return data.Int64(months*microsPerMonth + v.days*relational.MicrosPerDay + clock), nil
}

func (v span) appendISO(dst []byte) []byte {
	seconds := strings.TrimSuffix(strings.TrimRight(string(data.NewDecimal(v.micros, 6).AppendPlain(nil)), "0"), ".")
	return fmt.Appendf(dst, "P%dY%dM%dDT%dH%dM%sS", v.years, v.months, v.days, v.hours, v.minutes, seconds)
}

func (o *Options) interval(digits int) Codec {
	form := relational.Form[span]{Spec: relational.Logical(data.TypeInt64, "time.MicroDuration"), Value: span.total}
	switch {
	case o.TimeMode == relational.TimeStructured:
		form.Spec = relational.Structured("Duration", "years", "months", "days", "hours", "minutes", "seconds", "nanos", "precision")
		form.Value = func(v span, slab *data.Slab) (data.Value, error) {
			fields := slab.Values(8)
			for i, n := range [...]int64{v.years, v.months, v.days, v.hours, v.minutes, 0, v.micros % 1e6 * 1000, int64(digits)} {
				fields[i] = data.Int32(int32(n))
			}
			fields[5] = data.Int64(v.micros / 1e6)
			return data.Struct(fields), nil
		}
	case o.IntervalAsText:
		form = relational.TextForm(relational.Logical(data.TypeString, "time.Interval"), span.appendISO)
	}
	return Codec{Spec: form.Spec, zero: "00:00:00", Decode: through(form, parseInterval)}
}
