//go:build integration

package sink

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// typed is a value with its schema.
type typed struct {
	schema *data.Schema
	value  data.Value
}

func of(spec data.Spec, v data.Value) typed { return typed{suite.Optional(spec), v} }
func text(s string) typed                   { return of(data.Spec{Type: data.TypeString}, data.String(s)) }
func long(n int64) typed                    { return of(data.Spec{Type: data.TypeInt64}, data.Int64(n)) }
func double(f float64) typed                { return of(data.Spec{Type: data.TypeFloat64}, data.Float64(f)) }
func stamp(s string) typed                  { return of(data.TimestampSpec(), suite.At(s)) }
func blob(s string) typed                   { return of(data.Spec{Type: data.TypeBytes}, data.Bytes([]byte(s))) }

func decimal(s string) typed {
	v := suite.Decimal(s)
	return of(data.DecimalSpec(v.Decimal().Scale()), v)
}

func array(items ...typed) typed {
	values := []data.Value{}
	for _, item := range items {
		values = append(values, item.value)
	}
	return of(data.Spec{Type: data.TypeArray, Elem: items[0].schema}, data.Array(append(values, data.Value{})))
}

// What a case expects of a bad record: words of the error.
const (
	refused = `"v"`
	tooLong = "too long"
)

func TestPostgresExistingColumns(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TYPE mood AS ENUM ('calm', 'glad')", "CREATE DOMAIN code AS varchar(3) CHECK (VALUE <> 'no')", "CREATE DOMAIN price AS numeric(5,2)")
	zone := suite.Props{"db.timezone": "America/New_York"}
	inserts, upserts := f.Task(zone), f.Task(zone, suite.Upserts())
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for n, c := range []struct {
		column string
		given  typed
		want   string
	}{
		{"uuid", text(strings.ToUpper(id)), id},
		{"uuid", text(suite.Secret), refused},
		{"json", text(`{"b": 1,"a":2}`), `{"b": 1,"a":2}`},
		{"json", text(suite.Secret), refused},
		{"jsonb", text(`{"b": 1,"a":2}`), `{"a": 2, "b": 1}`},
		{"jsonb", text(suite.Secret), refused},
		{"mood", text("glad"), "glad"},
		{"mood", text(suite.Secret), refused},
		{"inet", text("192.0.2.1/24"), "192.0.2.1/24"},
		{"inet", text(suite.Secret), refused},
		{"tsquery", text(suite.Secret + " & &"), refused},
		{"xml", text("<a/>"), "<a/>"},
		{"point", text("(1,2)"), "(1,2)"},
		{"interval", text("1 day 00:00:01.5"), "1 day 00:00:01.5"},
		{"interval(0)", text("00:00:01.5"), refused},
		{"varchar(3)", text("üüü"), "üüü"},
		{"varchar(3)", text("abc "), refused},
		{"char(3)", text("ab   "), "ab"},
		{"char(3)", text("abcd"), refused},
		{"name", text(strings.Repeat("n", 64)), refused},
		{"code", text("yes"), "yes"},
		{"code", text("more"), refused},
		{"text", text("a\x00"), refused},
		{"text", text("\xff"), refused},
		{"text", decimal("1.50"), "1.50"},
		{"text", double(0.1), "0.1"},
		{"smallint", long(-32768), "-32768"},
		{"smallint", long(32768), refused},
		{"bigint", of(data.Spec{Type: data.TypeInt32}, data.Int32(7)), "7"},
		{"bigint", decimal("7.00"), "7"},
		{"bigint", decimal("9223372036854775808"), refused},
		{"bigint", stamp("2024-01-01T00:00:00Z"), refused},
		{"bigint", double(1 << 62), "4611686018427387904"},
		{"float8", long(math.MinInt64), "-9.223372036854776e+18"},
		{"float8", long(4611686018427388000), refused},
		{"boolean", long(1), "true"},
		{"boolean", long(2), refused},
		{"real", double(0.1), "0.1"},
		{"real", double(math.NaN()), "NaN"},
		{"real", double(0.123456789012), refused},
		{"real", double(1e39), refused},
		{"real", long(16777217), refused},
		{"float8", decimal("0.1"), "0.1"},
		{"float8", decimal("0.1000000000000000000001"), refused},
		{"numeric(5,2)", decimal("-999.9900"), "-999.99"},
		{"numeric(5,2)", double(0.1), "0.10"},
		{"numeric(5,2)", decimal("0.001"), refused},
		{"numeric(5,2)", long(1000), refused},
		{"numeric(3,-2)", long(12300), "12300"},
		{"numeric(3,-2)", long(12310), refused},
		{"numeric", text("-Infinity"), "-Infinity"},
		{"numeric", double(math.NaN()), "NaN"},
		{"numeric", decimal("1.5" + strings.Repeat("0", 126)), "1.5"},
		{"numeric", decimal("1e-20000"), refused},
		{"price", decimal("1.005"), refused},
		{"money", double(12.5), "$12.50"},
		{"money", double(12.505), refused},
		{"bit(1)", of(data.Spec{Type: data.TypeBoolean}, data.Bool(true)), "1"},
		{"bit(8)", of(data.Spec{Type: data.TypeInt8}, data.Int8(-127)), "10000001"},
		{"bit(4)", long(2), "0010"},
		{"bit(4)", long(16), refused},
		{"bit(9)", blob("100000001"), "100000001"},
		{"timestamp", stamp("2024-07-01T03:00:00.5Z"), "2024-06-30 23:00:00.5"},
		{"timestamp", text("2024-07-01T05:00:00.123456+02:00"), "2024-06-30 23:00:00.123456"},
		{"timestamp", text("2024-07-01T05:00:00.1234567"), refused},
		{"timestamp", of(data.TimestampSpec(), data.Instant(sqldb.NegativeInfinityMillis)), "-infinity"},
		{"timestamp", of(data.TimestampSpec(), data.Instant(1<<60)), refused},
		{"timestamp", long(1700000000000), refused},
		{"timestamp(0)", stamp("2024-07-01T03:00:00.5Z"), refused},
		{"timestamptz", stamp("2024-11-03T05:30:00Z"), "2024-11-03 05:30:00+00"}, // in the hour that the zone repeats
		{"timestamptz", text("2024-07-01 00:00:00"), "2024-07-01 04:00:00+00"},
		{"timestamptz", of(data.DateSpec(), suite.At("2024-07-01T00:00:00Z")), "2024-07-01 04:00:00+00"},
		{"date", text("2024-02-29"), "2024-02-29"},
		{"date", text("infinity"), "infinity"},
		{"date", text("2024-02-29 10:00:00"), refused},
		{"time", of(data.TimeSpec(), data.Instant(0)), "19:00:00"},
		{"time", stamp("2024-07-01T03:00:00Z"), refused},
		{"timetz", of(data.TimeSpec(), data.Instant(0)), "19:00:00-05"},
		{"int[]", text("{{1,2},{3,NULL}}"), "{{1,2},{3,NULL}}"},
		{"int[]", array(long(1), long(2)), "{1,2,NULL}"},
		{"int[]", array(long(1 << 40)), refused},
		{"text[]", array(text(`a"\,`), text("NULL"), text("")), `{"a\"\\,","NULL","",NULL}`},
		{"varchar(2)[]", text("{abc}"), tooLong},
		{"bytea[]", array(blob("\x00")), `{"\\x00",NULL}`},
		{"uuid[]", array(text(id)), "{" + id + ",NULL}"},
		{"mood[]", array(text("calm")), "{calm,NULL}"},
		{"timestamptz[]", array(stamp("2024-07-01T03:00:00Z")), `{"2024-07-01 03:00:00+00",NULL}`},
		{"numeric(5,2)[]", array(decimal("1.005")), refused},
		{"numeric(5,2)[]", text("{1.005}"), refused},
	} {
		t.Run(c.column, func(t *testing.T) {
			f, table := suite.Fixture{T: t, Database: f.Database}, fmt.Sprint("t", n)
			f.Exec(fmt.Sprintf("CREATE TABLE %s (id bigint PRIMARY KEY, v %s)", table, c.column))
			var records []data.Record
			for id := range 120 { // enough for COPY
				records = append(records, suite.Record(table, suite.Struct("id", data.TypeInt64, "v", c.given.schema), id, c.given.value))
			}
			if c.want == refused || c.want == tooLong {
				f.Refuses(0, c.want, inserts, records...)
				f.Refuses(0, c.want, upserts, records...)
				f.Expect("SELECT count(*) FROM "+table, "0")
				return
			}
			f.Write(inserts, records...)
			f.Write(upserts, records[:2]...)
			f.Expect("SELECT DISTINCT v::text FROM "+table, c.want)
		})
	}
}

func TestPostgresReadsOurNumerics(t *testing.T) {
	f := newFixture(t)
	f.Exec("CREATE TABLE t (id bigint, v numeric)")
	random := rand.New(rand.NewPCG(1, 2))
	var records []data.Record
	var want []string
	for id := range 3000 {
		unscaled := big.NewInt(random.Int64() >> random.IntN(64) * int64(1-id%2*2))
		unscaled.Mul(unscaled, new(big.Int).Exp(big.NewInt(int64(7+id%4)), big.NewInt(int64(random.IntN(3)*random.IntN(15))), nil))
		d := data.NewBigDecimal(unscaled, random.Int32N(50)-12)
		records = append(records, suite.Record("t", suite.Struct("id", data.TypeInt64, "v", suite.Optional(data.DecimalSpec(d.Scale()))), id, d.Value()))
		want = append(want, string(d.AppendPlain(nil)))
	}
	f.Write(f.Task(), records...)
	got := strings.Fields(f.Query("SELECT v::text FROM t ORDER BY id"))
	if !slices.Equal(got, want) {
		t.Fatalf("the numbers differ:\n got %.400s\nwant %.400s", strings.Join(got, " "), strings.Join(want, " "))
	}
}

func TestPostgresTakesWhatOurSourceSends(t *testing.T) {
	f := newFixture(t)
	f.Exec(`CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (a int, b text);
		CREATE TABLE t (id int PRIMARY KEY, u uuid, j json, jb jsonb, e mood, p pair, n numeric, np numeric(30,4), m money, v varchar(4), c char(4),
			b1 bit(1), b8 bit(8), b12 bit(12), vb varbit, ip inet, span interval, ia int[], ta timestamptz[], r int4range, o oid, doc tsvector,
			d date, tm time, ts timestamp, tz timestamptz, f4 real, bin bytea);
		CREATE TABLE copy (LIKE t INCLUDING ALL);
		INSERT INTO t VALUES (1, gen_random_uuid(), '{"a": 1}', '[1.50]', 'calm', (1, 'a b'), 1.5, -12345678901234567890.1234, 12.34, 'ab ', 'ab',
			'1', '10000001', '100000000011', '101', '2001:db8::1/64', '1 mon -2 days 00:00:00.000001', '[0:1]={1,NULL}', ARRAY[now()], '[1,5)', 4294967295, 'a:1',
			'0044-03-15 BC', '23:59:59.999', '1500-06-01 12:00:00.001', '2024-11-03 08:30:00+00', 0.1, '\x00ff');
		INSERT INTO t (id, ts, tz) VALUES (2, 'infinity', '-infinity')`)
	zone := suite.Props{"db.timezone": "America/Los_Angeles"}
	f.Write(f.Task(zone, suite.Upserts(), suite.Props{"table.name.format": "copy"}), f.Read("t", 2, zone)...)
	f.Expect("SELECT copy::text FROM copy ORDER BY id", f.Query("SELECT t::text FROM t ORDER BY id"))
}

func TestPostgresCreatesArrays(t *testing.T) {
	f := newFixture(t)
	tags := array(text(`a'\`))
	spec := tags.schema.Spec()
	spec.Default = tags.value
	task := f.Task(suite.Automatic())
	f.Write(task, suite.Record("t", suite.Struct("id", data.TypeInt64), 1), suite.Record("t", suite.Struct("id", data.TypeInt64, "tags", data.MustSchema(spec)), 2, data.Array(nil)))
	f.Expect("SELECT tags::text, pg_typeof(tags)::text FROM t ORDER BY id", `{"a'\\",NULL},text[] {},text[]`)
}
