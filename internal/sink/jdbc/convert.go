package jdbc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// conversion makes what dialects know of a field's values. Its fit is nil if they know them as they are.
type conversion struct {
	sqldb.Input
	fit sqldb.Fit
}

// target is the column that a field goes to. Its Column is nil if that is yet to be made.
type target struct {
	*sqldb.Column
	// array says that the column is an array, or that a new one may be.
	array bool
}

func (t target) typeHas(word string) bool {
	return t.Column != nil && strings.Contains(strings.ToLower(t.TypeName), word)
}

// countsAsNumber reports whether the column exists and holds numbers, so that it wants a count and not what that stands for.
func (t target) countsAsNumber() bool {
	return t.Column != nil && t.Kind >= sqldb.KindBool && t.Kind <= sqldb.KindDecimal
}

// item returns the target of an array's items, as far as the name of its type tells.
func (t target) item() target {
	switch {
	case t.typeHas("text") || t.typeHas("char"):
		return target{Column: &sqldb.Column{Kind: sqldb.KindText}}
	case t.typeHas("bigint") || t.typeHas("integer") || t.typeHas("numeric"):
		return target{Column: &sqldb.Column{Kind: sqldb.KindNumeric}}
	case t.typeHas("bytea"):
		return target{Column: &sqldb.Column{Kind: sqldb.KindBytes}}
	default:
		return target{}
	}
}

// conversionOf plans a field's way to a column.
func (c *config) conversionOf(f field, to target) conversion {
	var v conversion
	switch t := f.schema.Type(); {
	case (t == data.TypeInt64 || t == data.TypeString) && f.schema.Logical() == data.NotLogical && slices.Contains(c.tickFields, f.name):
		v.Input = sqldb.Input{Schema: f.schema, Temporal: data.LogicalTimestamp, Tick: c.tick}
	case t == data.TypeArray && to.array && (to.Column != nil || !isSchemaless(f.schema)):
		v = c.arrayConversion(f.schema, to)
	default:
		v = c.valueConversion(f.schema, to)
	}
	if v.Name = f.column; f.isKey() && v.Hint != sqldb.HintUUID && v.Hint != sqldb.HintZoned {
		v.Hint = sqldb.HintNone // few of the special types can be indexed
	}
	return v
}

func (c *config) valueConversion(s *data.Schema, to target) conversion {
	if v, known := debeziumConversion(s, to); known {
		return v
	}
	switch {
	case !s.Type().IsPrimitive():
		return converted(s, data.Spec{Type: data.TypeString}, sqldb.Input{Hint: sqldb.HintJSON}, toJSON(s))
	case isSchemaless(s) && to.Column != nil:
		return c.schemalessConversion(s, to)
	default:
		return conversion{Input: sqldb.Input{Schema: s}}
	}
}

// converted returns the conversion of a schema's values to those of spec. The default comes along if it can.
func converted(from *data.Schema, spec data.Spec, in sqldb.Input, fit sqldb.Fit) conversion {
	spec.Optional = from.Optional() || !from.Default().IsNull()
	in.Schema = data.MustSchema(spec)
	if !from.Default().IsNull() {
		var err error
		if spec.Default, err = fit(from.Default()); err == nil {
			spec.Optional = from.Optional()
			if withDefault, err := data.NewSchema(spec); err == nil {
				in.Schema = withDefault
			}
		}
	}
	return conversion{in, fit}
}

// arrayConversion converts each item. The input tells of the items too. An array of other containers is JSON.
func (c *config) arrayConversion(s *data.Schema, to target) conversion {
	if !s.Elem().Type().IsPrimitive() && !isScalarStruct(s.Elem()) {
		return c.valueConversion(s, target{})
	}
	item := c.valueConversion(s.Elem(), to.item())
	if item.fit == nil {
		item.Schema = s
		return item
	}
	var slab data.Slab
	return converted(s, data.Spec{Type: data.TypeArray, Elem: item.Schema}, item.Input, func(v data.Value) (_ data.Value, err error) {
		given := v.Items()
		items := slab.Values(len(given))
		for i := range given {
			if given[i].IsNull() {
				continue
			}
			if items[i], err = item.fit(given[i]); err != nil {
				return v, fmt.Errorf("item %d: %w", i, err)
			}
		}
		return data.Array(items), nil
	})
}

// texts makes strings whose memory is carved from one slab.
type texts struct {
	slab   data.Slab
	buffer []byte
}

// start returns the buffer to append a string to, and keep returns that string.
func (t *texts) start() []byte { return t.buffer[:0] }

func (t *texts) keep(text []byte) data.Value {
	t.buffer = text
	return data.StringOf(t.slab.Copy(text))
}

func toJSON(s *data.Schema) sqldb.Fit {
	if isSchemaless(s) {
		s = nil
	}
	codec := jsonconv.Compile(s, jsonconv.Options{NumericDecimals: true})
	var out texts
	return func(v data.Value) (data.Value, error) {
		text, err := codec.Append(out.start(), v)
		return out.keep(text), err
	}
}

// schemalessConversion reads a value as JsonConverter writes those of the column's type.
func (c *config) schemalessConversion(s *data.Schema, to target) conversion {
	moments := map[sqldb.Kind]data.Spec{sqldb.KindDate: data.DateSpec(), sqldb.KindTime: data.TimeSpec(), sqldb.KindTimestamp: data.TimestampSpec()}
	switch spec, temporal := moments[to.Kind]; {
	case temporal && s.Type() == data.TypeInt64: // a number or an instant
		return converted(s, spec, sqldb.Input{}, c.toInstant(to.Kind))
	case to.Kind == sqldb.KindBytes && !to.typeHas("bit") && s.Type() == data.TypeString:
		return converted(s, data.Spec{Type: data.TypeBytes}, sqldb.Input{}, fromBase64())
	default:
		return conversion{Input: sqldb.Input{Schema: s}}
	}
}

// The numbers that are taken for milliseconds since the epoch lie in the years 1 to 9999.
// Those from 2 January to 26 April 1970 are far more likely to be seconds.
const (
	firstMillis, lastMillis   = -62_135_769_600_000, 253_402_300_799_999
	firstSeconds, lastSeconds = 100_000_000, 10_000_000_000
)

func (c *config) toInstant(column sqldb.Kind) sqldb.Fit {
	const convertIt = "send it as ISO 8601 text, or convert it with the TimestampConverter transform"
	return func(v data.Value) (data.Value, error) {
		n, counted := v.Int(), v.Kind().IsInt()
		switch {
		case !counted && v.Kind() != data.KindInstant:
			return v, errors.New("a number with a fraction is not a date or time: " + convertIt)
		case counted && column == sqldb.KindDate:
			if n < firstMillis/data.MillisPerDay || n > lastMillis/data.MillisPerDay {
				return v, errors.New("the number is not a count of days since the epoch: " + convertIt)
			}
			n *= data.MillisPerDay
		case counted && c.debezium != nil:
			return v, errors.New("without a schema, the unit of Debezium's times is unknown: send schemas, or set time.precision.mode=isostring on the source")
		case column == sqldb.KindDate && n%data.MillisPerDay != 0:
			return v, errors.New("a date column would drop the time of day; make it a timestamp")
		case column == sqldb.KindTime && (n < 0 || n > data.MillisPerDay):
			return v, errors.New("the value is not a count of milliseconds since midnight: " + convertIt)
		case counted && column == sqldb.KindTimestamp && (n < firstMillis || n > lastMillis || n >= firstSeconds && n < lastSeconds):
			return v, errors.New("the number does not look like milliseconds since the epoch: name the field in timestamp.fields.list, or " + convertIt)
		}
		return data.Instant(n), nil
	}
}

func fromBase64() sqldb.Fit {
	var slab data.Slab
	return func(v data.Value) (data.Value, error) {
		b, err := base64.StdEncoding.AppendDecode(slab.Bytes(base64.StdEncoding.DecodedLen(len(v.Text())))[:0], v.Bytes())
		if err != nil {
			return v, errors.New("the text is not base64, which is how JSON holds bytes")
		}
		return data.Bytes(b), nil
	}
}
