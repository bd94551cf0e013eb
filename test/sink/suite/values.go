package suite

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// At returns the instant of a time in the form of RFC 3339.
func At(text string) data.Value {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return data.Instant(t.UnixMilli())
}

func extremes(db Database) map[*data.Schema][]data.Value {
	of := func(t data.Type) *data.Schema { return Optional(data.Spec{Type: t}) }
	widest := strings.Repeat("9", db.DecimalDigits-4) + ".9999"
	lowest := math.Inf(-1)
	if db.NoInfinity {
		lowest = -math.MaxFloat64
	}
	times := []data.Value{data.Instant(data.MillisPerDay - 1), data.Instant(0), data.Instant(data.MillisPerDay)}
	if db.NoEndOfDay {
		times = times[:2]
	}
	shortest, longest := "", strings.Repeat("long", 5000)
	if db.ShortStrings {
		shortest, longest = " ", longest[:4000]
	}
	return map[*data.Schema][]data.Value{
		of(data.TypeInt8):    {data.Int8(math.MinInt8), data.Int8(math.MaxInt8)},
		of(data.TypeInt16):   {data.Int16(math.MinInt16), data.Int16(math.MaxInt16)},
		of(data.TypeInt32):   {data.Int32(math.MinInt32), data.Int32(math.MaxInt32)},
		of(data.TypeInt64):   {data.Int64(math.MinInt64), data.Int64(math.MaxInt64), data.Int64(0)},
		of(data.TypeFloat32): {data.Float32(0.1), data.Float32(-math.MaxFloat32), data.Float32(math.SmallestNonzeroFloat32)},
		of(data.TypeFloat64): {data.Float64(lowest), data.Float64(0.1), data.Float64(math.MaxFloat64), data.Float64(math.SmallestNonzeroFloat64)},
		of(data.TypeBoolean): {data.Bool(true), data.Bool(false)},
		of(data.TypeString):  {data.String("it's \\ \"x\"\t\n\\N ü😀"), data.String(shortest), data.String("007"), data.String(longest)},
		of(data.TypeBytes):   {data.Bytes([]byte{0, 0xff, '\\', '\''}), data.Bytes([]byte(shortest))},

		Optional(data.DecimalSpec(4)):  {Decimal("-0.0001"), Decimal("0.0000"), Decimal("10000.0000"), Decimal(widest), Decimal("-" + widest)},
		Optional(data.DateSpec()):      {At("1969-12-31T00:00:00Z"), At("0001-01-01T00:00:00Z"), At("9999-12-31T00:00:00Z")},
		Optional(data.TimeSpec()):      times,
		Optional(data.TimestampSpec()): {data.Instant(-1), At("0001-01-01T00:00:00Z"), At("9999-12-31T23:59:59.999Z")},
	}
}

// everyType goes through a few rows and through many, since a dialect may send them differently.
func everyType(f Fixture) {
	calendar := Props{"date.calendar.system": "PROLEPTIC_GREGORIAN"}
	inserts, upserts := f.Task(Automatic(), calendar), f.Task(Automatic(), calendar, Upserts())
	tables := 0
	for schema, values := range extremes(f.Database) {
		spec := schema.Spec()
		spec.Default = values[0]
		values = append(values, data.Value{})
		row := Struct("id", data.TypeInt64, "v", data.MustSchema(spec))
		for _, way := range []struct {
			upsert bool
			rows   int
		}{{false, len(values)}, {false, 150}, {true, 150}} {
			tables++
			table, task := fmt.Sprint("t", tables), inserts
			if way.upsert {
				task = upserts
			}
			var records []data.Record
			var want []data.Value
			for id := range way.rows {
				want = append(want, values[id%len(values)])
				records = append(records, Record(table, row, id, want[id]))
			}
			f.Write(task, append(records, Record(table, Struct("id", data.TypeInt64), way.rows))...)
			f.expectColumn(table, schema, append(want, spec.Default))
		}
	}
}

func (f Fixture) expectColumn(table string, schema *data.Schema, want []data.Value) {
	f.Helper()
	column := "v"
	if schema.Kind() == data.KindInstant {
		column = f.Millis(column)
	}
	rows, err := f.SQL.Query("SELECT " + column + " FROM " + table + " ORDER BY id")
	must(f, err)
	defer rows.Close()
	n := 0
	for ; rows.Next() && n < len(want); n++ {
		if got := scan(f, rows, schema); !got.Equal(want[n]) {
			f.Fatalf("%s, row %d of %s: got %.80s, want %.80s", schema, n, table, got, want[n])
		}
	}
	if must(f, rows.Err()); n != len(want) || rows.Next() {
		f.Fatalf("%s does not have %d rows", table, len(want))
	}
}

func scan(f Fixture, rows *sql.Rows, schema *data.Schema) data.Value {
	switch schema.Kind() {
	case data.KindInt8:
		return scanAs(f, rows, data.Int8)
	case data.KindInt16:
		return scanAs(f, rows, data.Int16)
	case data.KindInt32:
		return scanAs(f, rows, data.Int32)
	case data.KindInt64:
		return scanAs(f, rows, data.Int64)
	case data.KindFloat32:
		return scanAs(f, rows, data.Float32)
	case data.KindFloat64:
		return scanAs(f, rows, data.Float64)
	case data.KindBool:
		return scanAs(f, rows, data.Bool)
	case data.KindBytes:
		return scanAs(f, rows, data.Bytes)
	case data.KindInstant:
		return scanAs(f, rows, data.Instant)
	case data.KindDecimal:
		return scanAs(f, rows, func(text string) data.Value {
			if d, exact := Decimal(text).Decimal().Rescale(schema.Scale()); exact {
				return d.Value()
			}
			return Decimal(text)
		})
	default:
		return scanAs(f, rows, data.String)
	}
}

func scanAs[T any](f Fixture, rows *sql.Rows, value func(T) data.Value) data.Value {
	var cell sql.Null[T]
	if must(f, rows.Scan(&cell)); !cell.Valid {
		return data.Value{}
	}
	return value(cell.V)
}

func timeZones(f Fixture) {
	f.Exec("CREATE TABLE t (day date, day_text varchar(40), at_text varchar(40), time_text varchar(40))")
	date, day := Optional(data.DateSpec()), At("2024-03-01T00:00:00Z")
	row := Struct("day", date, "day_text", date, "at_text", Optional(data.TimestampSpec()), "time_text", Optional(data.TimeSpec()))
	f.Write(f.Task(Props{"db.timezone": "America/Los_Angeles"}), Record("t", row, day, day, At("2024-07-01T03:00:00.5Z"), data.Instant(0)))
	f.Expect("SELECT "+f.Millis("day")+", day_text, at_text, time_text FROM t", fmt.Sprint(day.Int(), ",2024-03-01,2024-06-30 20:00:00.500,16:00:00.000"))

	// The day before the Gregorian calendar began is 4 October to java.util.Date.
	f.Exec("DELETE FROM t")
	f.Write(f.Task(), Record("t", Struct("day_text", date), At("1582-10-14T00:00:00Z")))
	f.Expect("SELECT day_text FROM t", "1582-10-04")
}

// roundTrip has our source read what the sink has created, in a zone west of Greenwich.
func roundTrip(f Fixture) {
	zone := Props{"db.timezone": "America/Los_Angeles"}
	with := func(flag data.Type, paid data.Value) data.Record {
		row := Struct("day", Optional(data.DateSpec()), "clock", Optional(data.TimeSpec()), "at", Optional(data.TimestampSpec()), "paid", flag)
		return Record("t", row, At("2024-03-01T00:00:00Z"), data.Instant(1001), At("2024-07-01T03:00:00.5Z"), paid)
	}
	want := with(data.TypeBoolean, data.Bool(true))
	if f.Write(f.Task(Automatic(), zone), want); f.NoBooleans {
		want = with(data.TypeInt8, data.Int8(1))
	}
	if got := f.Read("t", 1, zone)[0]; !got.Value.Equal(want.Value) || !slices.Equal(got.ValueSchema.Fields(), want.ValueSchema.Fields()) {
		f.Fatalf("got %s in %v, want %s", got.Value, got.ValueSchema.Fields(), want.Value)
	}
}

func epochCounts(f Fixture) {
	row := Struct("a", data.TypeInt64, "b", data.TypeString, "plain", data.TypeInt64)
	f.Write(f.Task(Automatic(), Props{"timestamp.fields.list": "a,b"}), Record("t", row, -1, "1700000000123456", 7))
	f.Write(f.Task(Props{"timestamp.fields.list": "a,b", "timestamp.precision.mode": "nanoseconds"}), Record("t", row, 1000, "32503680000000001000", 8))
	f.Expect("SELECT "+f.text("a")+", "+f.text("b")+", plain FROM t ORDER BY plain",
		"1969-12-31 23:59:59.999999,2023-11-14 22:13:20.123456,7 1970-01-01 00:00:00.000001,3000-01-01 00:00:00.000001,8")
	f.Refuses(0, "timestamp.fields.list", f.Task(Props{"timestamp.fields.list": "a,b"}), Record("t", row, 1, Secret, 9))
}

func nullsAndDefaults(f Fixture) {
	spec := data.Spec{Type: data.TypeString, Default: data.String("preset")}
	row := Struct("id", data.TypeInt64, "optional", Optional(spec), "required", data.MustSchema(spec))
	f.Write(f.Task(Automatic()), Record("t", row, 1, nil, nil))
	f.Write(f.Task(Props{"replace.null.with.default": "true"}), Record("t", row, 2, nil, nil))
	f.Expect("SELECT * FROM t ORDER BY id", "1,NULL,preset 2,preset,preset")
}
