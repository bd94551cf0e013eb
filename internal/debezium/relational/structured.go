package relational

import (
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
)

// Structured describes a type of time.precision.mode=structured, whose fields are all optional.
func Structured(name string, fields ...string) data.Spec {
	spec := Logical(data.TypeStruct, "time.Structured"+name)
	for _, field := range fields {
		t := data.TypeInt32
		switch field {
		case "month", "day", "hour", "minute", "second":
			t = data.TypeInt8
		case "seconds":
			t = data.TypeInt64
		case "zoneId", "specialValue":
			t = data.TypeString
		}
		spec.Fields = append(spec.Fields, debezium.OptionalField(field, t))
	}
	return spec
}

// StructuredInfinity returns the value of such a date or timestamp that is later, or earlier, than all others.
func StructuredInfinity(spec data.Spec, later bool, precision int) data.Value {
	fields := make([]data.Value, len(spec.Fields))
	for i, field := range spec.Fields {
		switch {
		case field.Name == "precision":
			fields[i] = data.Int32(int32(precision))
		case field.Name == "specialValue" && later:
			fields[i] = data.String("POSITIVE_INFINITY")
		case field.Name == "specialValue":
			fields[i] = data.String("NEGATIVE_INFINITY")
		}
	}
	return data.Struct(fields)
}

func putDate(fields []data.Value, at time.Time) {
	year, month, day := at.Date()
	fields[0], fields[1], fields[2] = data.Int32(int32(year)), data.Int8(int8(month)), data.Int8(int8(day))
}

// PutClock sets the hour, minute, second and nanos of a structured value from microseconds since midnight.
func PutClock(fields []data.Value, micros int64) {
	seconds := micros / 1e6
	fields[0], fields[1], fields[2] = data.Int8(int8(seconds/3600)), data.Int8(int8(seconds/60%60)), data.Int8(int8(seconds%60))
	fields[3] = data.Int32(int32(micros % 1e6 * 1000))
}

func structuredForm(spec data.Spec, fill func(fields []data.Value, n int64)) Form[int64] {
	return Form[int64]{spec, func(n int64, slab *data.Slab) (data.Value, error) {
		fields := slab.Values(len(spec.Fields))
		fill(fields, n)
		return data.Struct(fields), nil
	}}
}

func structuredDate() Form[int64] {
	return structuredForm(Structured("Date", "year", "month", "day", "specialValue"), func(fields []data.Value, days int64) {
		putDate(fields, time.Unix(days*86400, 0).UTC())
	})
}

func structuredTime(precision int) Form[int64] {
	return structuredForm(Structured("Time", "hour", "minute", "second", "nanos", "precision"), func(fields []data.Value, micros int64) {
		PutClock(fields, micros)
		fields[4] = data.Int32(int32(precision))
	})
}

// StructuredTimestamp returns the structured form of microseconds since 1970. A zoned one is in UTC.
func StructuredTimestamp(precision int, zoned bool) Form[int64] {
	name, names := "Timestamp", []string{"year", "month", "day", "hour", "minute", "second", "nanos", "specialValue", "precision"}
	if zoned {
		name, names = "ZonedTimestamp", slices.Insert(names, 7, "offsetSeconds", "zoneId")
	}
	return structuredForm(Structured(name, names...), func(fields []data.Value, micros int64) {
		putDate(fields, time.UnixMicro(micros).UTC())
		PutClock(fields[3:], (micros%MicrosPerDay+MicrosPerDay)%MicrosPerDay)
		if fields[len(fields)-1] = data.Int32(int32(precision)); zoned {
			fields[7], fields[8] = data.Int32(0), data.String("Z")
		}
	})
}
