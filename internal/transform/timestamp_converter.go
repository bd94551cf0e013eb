package transform

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// timeUnit is the unit of a Unix time, in nanoseconds.
type timeUnit int64

const (
	nanoseconds  timeUnit = 1
	microseconds timeUnit = 1e3
	milliseconds timeUnit = 1e6
	seconds      timeUnit = 1e9
)

// in returns n of unit u in another unit, cut toward zero.
func (u timeUnit) in(other timeUnit, n int64) (int64, error) {
	if u <= other {
		return n / int64(other/u), nil
	}
	factor := int64(u / other)
	if n > math.MaxInt64/factor || n < math.MinInt64/factor {
		return 0, errors.New("the time is out of range for 64 bits at this unix.precision")
	}
	return n * factor, nil
}

// timeConversion converts between the forms of a time, by way of milliseconds since the epoch.
type timeConversion struct {
	target  *data.Schema
	pattern *java.DatePattern
	// fromUnix returns the milliseconds of a Unix time with a schema, or with none.
	fromUnix   func(*data.Schema, int64) (int64, error)
	outputUnit timeUnit
	scratch    []byte
}

// declareTimeConversion declares all but the units.
func declareTimeConversion(o *plugin.Options, s side) (c *timeConversion, field string) {
	field = o.String("field", "", "The field that holds the time. If empty, the whole "+s.String()+" is the time.", plugin.Important)
	target := o.Choice("target.type", "", []string{"string", "unix", "Date", "Time", "Timestamp"}, "The form to convert to.", plugin.Required)
	c = &timeConversion{target: timeSchema(target)}
	if format := o.String("format", "", "The SimpleDateFormat pattern by which text is read and written, in UTC."); format != "" {
		c.pattern = compileDatePattern(o, "format", format)
	} else if target == "string" {
		o.Fault("format", "is required when %s is string: give a pattern such as yyyy-MM-dd'T'HH:mm:ss.SSSX", o.Key("target.type"))
	}
	return c, field
}

func newTimestampConverter(o *plugin.Options, s side) editor {
	c, field := declareTimeConversion(o, s)
	precision := o.Choice("unix.precision", "milliseconds", []string{"seconds", "milliseconds", "microseconds", "nanoseconds"},
		"The unit in which Unix times are read and written. Anything finer than a millisecond is cut off.")
	nulls := declareNullRule(o)

	unit := map[string]timeUnit{"seconds": seconds, "milliseconds": milliseconds, "microseconds": microseconds, "nanoseconds": nanoseconds}[precision]
	c.fromUnix = func(_ *data.Schema, n int64) (int64, error) { return unit.in(milliseconds, n) }
	c.outputUnit = unit
	if !o.Has("unix.precision") && c.target.Kind() != data.KindInt64 {
		c.fromUnix = func(s *data.Schema, n int64) (int64, error) { return declaredUnit(s).in(milliseconds, n) }
	}
	return c.editor(s, field, nulls)
}

// newReplicateTimestampConverter reads microseconds, rounding toward the past, and writes milliseconds.
func newReplicateTimestampConverter(o *plugin.Options, s side) editor {
	c, field := declareTimeConversion(o, s)
	c.fromUnix = func(_ *data.Schema, micros int64) (int64, error) { return time.UnixMicro(micros).UnixMilli(), nil }
	c.outputUnit = milliseconds
	return c.editor(s, field, declareNullRule(o))
}

func timeSchema(form string) *data.Schema {
	switch form {
	case "string":
		return data.SchemaOf(data.TypeString)
	case "unix":
		return data.SchemaOf(data.TypeInt64)
	case "Date":
		return data.MustSchema(data.DateSpec())
	case "Time":
		return data.MustSchema(data.TimeSpec())
	default:
		return data.MustSchema(data.TimestampSpec())
	}
}

// declaredUnit heeds Debezium's schemas, whose times would be millennia off if read as milliseconds.
func declaredUnit(schema *data.Schema) timeUnit {
	if schema != nil {
		switch schema.Name() {
		case "io.debezium.time.MicroTimestamp", "io.debezium.time.MicroTime":
			return microseconds
		case "io.debezium.time.NanoTimestamp", "io.debezium.time.NanoTime":
			return nanoseconds
		}
	}
	return milliseconds
}

// editor converts one field, or the whole side if field is empty.
func (c *timeConversion) editor(s side, field string, nulls nullRule) editor {
	if field == "" {
		return &wholesale{convert: c.convert, retype: c.retype}
	}
	return &retypingNull{
		editor: &fieldwise{order: mapOrder{side: s}, nulls: nulls, changes: []fieldChange{{field, c.convert, c.retype}}, withDefault: convertDefault},
		ofNull: fieldwise{nulls: nulls, changes: []fieldChange{{field, c.convert, c.targetFor}}, withDefault: convertDefault},
	}
}

func convertDefault(source *data.Schema, plan *fieldwisePlan) (_ *data.Schema, err error) {
	spec := plan.schema.Spec()
	if spec.Default, err = plan.run(source.Default().Items(), new(data.Slab)); err != nil {
		return nil, err
	}
	return data.NewSchema(spec)
}

// retypingNull is an editor that leaves a null as it is, and gives it the schema that ofNull plans.
type retypingNull struct {
	editor
	ofNull fieldwise
}

func (r *retypingNull) edit(rec *data.Record, schema *data.Schema, v data.Value, slab *data.Slab) (*data.Schema, data.Value, error) {
	if !v.IsNull() {
		return r.editor.edit(rec, schema, v, slab)
	}
	if schema == nil {
		return nil, v, nil
	}
	plan, err := r.ofNull.plans.Get(schema, r.ofNull.compile)
	if err != nil {
		return nil, v, err
	}
	return plan.schema, v, nil
}

func (c *timeConversion) retype(source *data.Schema) (*data.Schema, error) {
	if kind := source.Kind(); kind != data.KindInstant && kind != data.KindInt64 && kind != data.KindString {
		return nil, noTime(kind)
	}
	return c.targetFor(source)
}

func (c *timeConversion) targetFor(source *data.Schema) (*data.Schema, error) {
	return c.target.WithOptional(source.Optional()), nil
}

func noTime(found data.Kind) error {
	return fmt.Errorf("found %s where a time is expected: a string, an int64, a Date, a Time or a Timestamp", found)
}

func (c *timeConversion) convert(schema *data.Schema, v data.Value, slab *data.Slab) (data.Value, error) {
	millis, err := c.read(schema, v)
	if err != nil {
		return v, err
	}
	timeOfDay := (millis%data.MillisPerDay + data.MillisPerDay) % data.MillisPerDay
	switch {
	case c.target.Kind() == data.KindString:
		c.scratch = c.pattern.Append(c.scratch[:0], millis)
		return data.StringOf(slab.Copy(c.scratch)), nil
	case c.target.Kind() == data.KindInt64:
		n, err := milliseconds.in(c.outputUnit, millis)
		return data.Int64(n), err
	case c.target.Logical() == data.LogicalDate:
		return data.Instant(millis - timeOfDay), nil
	case c.target.Logical() == data.LogicalTime:
		return data.Instant(timeOfDay), nil
	default:
		return data.Instant(millis), nil
	}
}

func (c *timeConversion) read(schema *data.Schema, v data.Value) (millis int64, err error) {
	switch v.Kind() {
	case data.KindInstant:
		return v.Int(), nil
	case data.KindInt64:
		return c.fromUnix(schema, v.Int())
	case data.KindString:
		if c.pattern == nil {
			return 0, errors.New("the time is text: set the transform's format to read it")
		}
		return c.pattern.Parse(v.Text())
	default:
		return 0, noTime(v.Kind())
	}
}
