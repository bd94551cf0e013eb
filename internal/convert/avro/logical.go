package avro

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// unit says what a number of a temporal type counts. The zero unit is that of a plain number.
type unit struct {
	step  time.Duration
	ofDay bool // from midnight, not from the epoch
}

const day = 24 * time.Hour

// unitNamed knows Avro's logical types, and Connect's and Debezium's schema names.
func unitNamed(name string) unit {
	switch strings.TrimPrefix(strings.TrimPrefix(name, "local-"), "io.debezium.time.") {
	case "date", data.DateName, "Date":
		return unit{step: day}
	case "timestamp-millis", data.TimestampName, "Timestamp":
		return unit{step: time.Millisecond}
	case "timestamp-micros", "MicroTimestamp":
		return unit{step: time.Microsecond}
	case "timestamp-nanos", "NanoTimestamp":
		return unit{step: time.Nanosecond}
	case "time-millis", data.TimeName, "Time":
		return unit{time.Millisecond, true}
	case "time-micros", "MicroTime":
		return unit{time.Microsecond, true}
	case "NanoTime":
		return unit{time.Nanosecond, true}
	default:
		return unit{}
	}
}

func unitOf(s *avroschema.Schema) unit {
	if u := unitNamed(strings.ToLower(s.LogicalType())); u != (unit{}) {
		return u
	}
	return unitOfName(s.Props.Get(propName).Text())
}

// unitOfName is the unit of a Connect schema's name. A name without a package is a user's own.
func unitOfName(name string) unit {
	if !strings.Contains(name, ".") {
		return unit{}
	}
	return unitNamed(name)
}

// ratio turns a count of one unit into a count of another.
type ratio struct{ times, over int64 }

// ratioOf is 1 where either side is a plain number, and fails between a time of day and an instant.
func ratioOf(from, to unit) (r ratio, possible bool) {
	switch {
	case from.step == 0 || to.step == 0:
		return ratio{1, 1}, true
	case from.step >= to.step:
		return ratio{int64(from.step / to.step), 1}, from.ofDay == to.ofDay
	default:
		return ratio{1, int64(to.step / from.step)}, from.ofDay == to.ofDay
	}
}

func (r ratio) apply(n int64) (_ int64, exact bool) {
	switch {
	case r.over != 1:
		return n / r.over, n%r.over == 0
	case r.times != 1:
		return n * r.times, n*r.times/r.times == n
	default:
		return n, true
	}
}

var (
	errTimeUnit  = errors.New("the time does not fit the schema's unit without loss")
	errTimeOfDay = errors.New("a time of day is not within one day")
	errScale     = errors.New("the decimal has more digits after the point than the schema's scale")
	errNotUTF8   = errors.New("a string is not valid UTF-8, as Avro requires: repair it at its source, or carry it as bytes")
)

// scaleOf returns the scale of bytes or a fixed that holds a decimal. Early converters set only Connect's name.
func scaleOf(s *avroschema.Schema) (scale int32, decimal bool) {
	if strings.EqualFold(s.LogicalType(), "decimal") {
		const limit = data.MaxDecimalDigits + 1 // which data refuses, as it would the scale itself
		return int32(min(max(s.Props.Get("scale").Int(), -limit), limit)), true
	}
	text, _ := s.Props.Get(propParameters).Get("scale")
	n, err := strconv.ParseInt(text.Text(), 10, 32)
	return int32(n), err == nil && s.Props.Get(propName).Text() == data.DecimalName
}
