//go:build integration

package source_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

func decimal(text string, scale int32) data.Value {
	d, err := data.ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	d, _ = d.Rescale(scale)
	return d.Value()
}

func TestValues(t *testing.T) {
	db := newPostgres(t)
	db.Exec("CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cents AS numeric(9,2)")
	text := data.String
	bestFit, eager := config{"numeric.mapping": "best_fit"}, config{"numeric.mapping": "best_fit_eager_double"}
	granular := func(g string) config { return config{"timestamp.granularity": g, "db.timezone": "+05:30"} }
	nines := strings.Repeat("9", 1000)
	for _, c := range []struct {
		typ    string
		config config
		// values maps a literal to what it becomes, and refused to part of the error.
		values  map[string]data.Value
		refused map[string]string
	}{
		{"bool", nil, map[string]data.Value{"t": data.Bool(true), "f": data.Bool(false)}, nil},
		{"bit(1)", nil, map[string]data.Value{"1": data.Bool(true), "0": data.Bool(false)}, nil},
		{"bit(8)", nil, map[string]data.Value{"00000101": data.Int8(5), "11111111": data.Int8(-1)}, nil},
		{"bit(9)", nil, map[string]data.Value{"100000001": data.Bytes([]byte("100000001"))}, nil},
		{"int2", nil, map[string]data.Value{"-32768": data.Int16(math.MinInt16), "32767": data.Int16(math.MaxInt16)}, nil},
		{"int4", nil, map[string]data.Value{"-2147483648": data.Int32(math.MinInt32), "2147483647": data.Int32(math.MaxInt32)}, nil},
		{"int8", nil, map[string]data.Value{"-9223372036854775808": data.Int64(math.MinInt64), "9223372036854775807": data.Int64(math.MaxInt64)}, nil},
		{"oid", nil, map[string]data.Value{"4294967295": data.Int64(math.MaxUint32)}, nil},
		{"real", nil, map[string]data.Value{"3.4028235e38": data.Float32(math.MaxFloat32), "-Infinity": data.Float32(float32(math.Inf(-1)))}, nil},
		{"float8", nil, map[string]data.Value{"5e-324": data.Float64(5e-324), "NaN": data.Float64(math.NaN()), "-0": data.Float64(math.Copysign(0, -1))}, nil},
		{"money", nil, map[string]data.Value{"-1234.56": data.Float64(-1234.56)}, nil},
		{"cents", nil, map[string]data.Value{"0": decimal("0", 2), "-9999999.99": decimal("-9999999.99", 2), "10000": decimal("1e4", 2)}, map[string]string{"NaN": "NaN"}},
		{"numeric(1000,0)", nil, map[string]data.Value{"-" + nines: decimal("-"+nines, 0), "1e999": decimal("1e999", 0)}, nil},
		{"numeric(19,0)", bestFit, map[string]data.Value{"9223372036854775808": decimal("9223372036854775808", 0), "9223372036854775807": decimal("9223372036854775807", 0)}, nil},
		{"numeric", bestFit, map[string]data.Value{"300": decimal("300", 127), "-1e-127": decimal("-1e-127", 127), "1e500": decimal("1e500", 127)},
			map[string]string{"1e-128": "more digits", "Infinity": "infinity"}},
		{"numeric(2,0)", bestFit, map[string]data.Value{"-99": data.Int8(-99)}, map[string]string{"NaN": "NaN"}},
		{"numeric(4,0)", config{"numeric.precision.mapping": "true"}, map[string]data.Value{"9999": data.Int16(9999)}, nil},
		{"numeric(2,-3)", bestFit, map[string]data.Value{"99000": data.Int32(99000)}, nil},
		{"numeric(2,-3)", nil, map[string]data.Value{"99000": decimal("99000", -3)}, nil},
		{"numeric(18,0)", bestFit, map[string]data.Value{nines[:18]: data.Int64(1e18 - 1)}, nil},
		{"numeric(18,3)", bestFit, map[string]data.Value{"0.001": data.Float64(0.001), "NaN": data.Float64(math.NaN())}, nil},
		{"numeric(500,2)", eager, map[string]data.Value{"1e300": data.Float64(1e300), "123456789012345678901.25": data.Float64(123456789012345678901.25)},
			map[string]string{"1e400": "out of range"}},
		{"text", nil, map[string]data.Value{"": text(""), "é😀\\\n": text("é😀\\\n"), strings.Repeat(nines, 300): text(strings.Repeat(nines, 300))}, nil},
		{"char(3)", nil, map[string]data.Value{"a": text("a  ")}, nil},
		{"bytea", nil, map[string]data.Value{`\x00ff`: data.Bytes([]byte{0, 255}), "": data.Bytes(nil)}, nil},
		{"jsonb", nil, map[string]data.Value{`{"a":1}`: text(`{"a": 1}`), "null": text("null")}, nil},
		{"uuid", nil, map[string]data.Value{strings.Repeat("F", 32): text("ffffffff-ffff-ffff-ffff-ffffffffffff")}, nil},
		{"mood", nil, map[string]data.Value{"ok": text("ok")}, nil},
		{"int[]", nil, map[string]data.Value{"{1,NULL}": text("{1,NULL}")}, nil},
		{"interval", nil, map[string]data.Value{"1 day 2 hours": text("1 day 02:00:00")}, nil},
		{"tstzrange", nil, map[string]data.Value{"[2020-01-01 02:00+02,)": text(`["2020-01-01 00:00:00+00",)`)}, nil},
		{"date", config{"date.calendar.system": "PROLEPTIC_GREGORIAN", "db.timezone": "America/Los_Angeles"},
			map[string]data.Value{"0001-01-01": data.Instant(-62135596800000), "5874897-12-31": data.Instant(2145042905 * data.MillisPerDay)},
			map[string]string{"infinity": "infinity"}},
		{"time", nil, map[string]data.Value{"24:00": data.Instant(data.MillisPerDay), "23:59:59.999999": data.Instant(data.MillisPerDay - 1)}, nil},
		{"timestamp", nil, map[string]data.Value{
			"294276-12-31 23:59:59.999999": data.Instant(9224318015999999), "1969-12-31 23:59:59.9995": data.Instant(-1),
			"infinity": data.Instant(sqldb.InfinityMillis)}, nil},
		{"timestamp", granular("micros_long"), map[string]data.Value{"1970-01-01 05:29:59.999999": data.Int64(-1)}, map[string]string{"infinity": "infinity"}},
		{"timestamptz", granular("micros_string"), map[string]data.Value{"1970-01-01 00:00:01.000001Z": text("1000001")}, nil},
		{"timestamptz", granular("micros_iso_datetime_string"), map[string]data.Value{"2020-01-01 00:00:00.1Z": text("2020-01-01T05:30:00.100000")}, nil},
		{"timestamptz", granular("nanos_long"), map[string]data.Value{"1970-01-01 00:00:00.000001Z": data.Int64(1000)}, map[string]string{"2263-01-01": "out of range"}},
		{"timestamptz", granular("nanos_string"), map[string]data.Value{"9999-12-31 23:59:59.999999Z": text("253402300799999999000")}, nil},
		{"timestamp", granular("nanos_iso_datetime_string"), map[string]data.Value{"2020-01-01 00:00:00.000001": text("2020-01-01T00:00:00.000001000")}, nil},
	} {
		db.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id serial, v " + c.typ + "); INSERT INTO t DEFAULT VALUES")
		want := []data.Value{{}}
		for literal, value := range c.values {
			db.Exec("INSERT INTO t (v) VALUES ($$" + literal + "$$)")
			want = append(want, value)
		}
		run := db.Start(c.config)
		for i, r := range run.AwaitRecords(len(want)) {
			if err := r.ValueSchema.Validate(r.Value); err != nil || r.Value.Items()[1].String() != want[i].String() || r.Value.Items()[1].Kind() != want[i].Kind() {
				t.Errorf("%s %v: got %.80v (%v), want %.80v", c.typ, c.config, r.Value.Items()[1], err, want[i])
			}
		}
		run.Stop()
		for literal, refusal := range c.refused {
			db.Exec("DELETE FROM t; INSERT INTO t (v) VALUES ($$" + literal + "$$)")
			jdbctest.Mentions(t, db.Start(c.config).AwaitFailure(), `table public.t: column "v"`, refusal)
		}
	}
}

// The offset of each row must bring a restart to the next, even in the hours that the zone skips and repeats.
func TestResumingFromAnyStamp(t *testing.T) {
	db := newPostgres(t)
	stamps := []string{"-infinity", "4713-01-01 BC", "1500-02-28", "1969-12-31 23:59:59.999999", "2021-03-14 01:45", "2021-03-14 02:30",
		"2021-03-14 03:15", "2021-11-07 01:30", "2021-11-07 01:30:00.000001", "2021-11-07 02:00"}
	const skippedByTheZone = 5
	for _, typ := range []string{"timestamp", "timestamptz"} {
		db.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, at " + typ + " NOT NULL)")
		var ids []int64
		for i, stamp := range stamps {
			db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", i, stamp))
			ids = append(ids, int64(i))
		}
		options := inMode("timestamp")
		maps.Copy(options, config{"db.timezone": "America/New_York", "batch.max.rows": "1"})
		whole := db.Start(options)
		jdbctest.Expect(t, whole, ids...)
		whole.Stop()
		for i, batch := range whole.Batches()[:len(ids)] {
			rest := ids[i+1:]
			exact := typ == "timestamptz" || i != skippedByTheZone
			if !exact {
				rest = ids[i-1:]
			}
			run := db.Start(options, batch.Positions...)
			if got := jdbctest.IDs(run.AwaitIdle()); !slices.Equal(got, rest) || batch.Exact != exact {
				t.Errorf("%s after %s: got %v, exact %v", typ, stamps[i], got, batch.Exact)
			}
			run.Stop()
		}
	}
}
