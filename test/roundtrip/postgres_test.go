//go:build integration

package roundtrip

import (
	"database/sql"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/millrace-cdc/millrace/test/rig"
)

func postgres(t *testing.T) *database {
	db := servers.Postgres(t).NewDatabase(t)
	db.Exec(t, "CREATE TYPE mood AS ENUM ('ok', 'it''s'); CREATE DOMAIN cents AS numeric(9,2)")
	pool, err := sql.Open("pgx", db.DSN())
	rig.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	columns := []column{
		of("boolean", "true", "false"),
		of("bit(1)", "B'0'", "B'1'"),
		of("bit(8)", "B'00000101'", "B'11111111'").directOnly(),
		of("bit(9)", "B'100000001'"),
		of("varbit", "B'10'"),
		of("smallint", "-32768", "32767"),
		of("integer", "-2147483648", "2147483647"),
		of("bigint", "-9223372036854775808", "9223372036854775807", "0"),
		of("oid", "4294967295"),
		of("real", "'3.4028235e38'", "'-1.2345678'", "'0.1'").and(tinyFloat, "'1e-45'").and(infinity, "'-Infinity'").and(notANumber, "'NaN'"),
		of("double precision", "'-1.7976931348623157e308'", "'0.1'").and(tinyFloat, "'5e-324'").and(infinity, "'Infinity'").and(notANumber, "'NaN'"),
		of("money", "-1234.56"),
		of("cents", "-9999999.99", "0", "0.01"),
		of("numeric(38,10)", "0.0000000001").and(inexactAsFloat, "-9999999999999999999999999999.9999999999"),
		of("numeric(100,0)", "-1").and(inexactAsFloat|over38Digits|over65Digits, "repeat('9', 100)::numeric"),
		of("numeric(2,-3)", "99000"),
		of("numeric").and(anyScale, "300", "-0.125").and(anyScale|over38Digits|over65Digits, "1e-127").comparedAs("trim_scale(%s)::text"),
		of("text", `E'it''s \\ "x"\t\r\n\\N é😀 '`, "'007'").and(emptyString, "''").and(longString, "repeat('é', 100000)"),
		of("varchar(3)", "'😀😀😀'"),
		of("char(3)", "'a'"),
		of("bytea", `'\x00ff275c'`).and(emptyString, "''").and(longString, "decode(repeat('00ff', 50000), 'hex')"),
		of("date", "'0001-01-01'", "'1582-10-04'", "'1969-12-31'", "'9999-12-31'").and(farYear, "'4713-01-01 BC'", "'294276-12-31'"),
		of("time", "'00:00'", "'23:59:59.999'"),
		of("timestamp", "'0001-01-02'", "'1969-12-31 23:59:59.999'", "'2021-11-07 01:30'", "'9999-12-31 23:59:59.999'").and(farYear, "'294276-01-01'", "'infinity'"),
		of("timestamptz", "'1900-01-01 00:00Z'", "'2021-03-14 10:30Z'", "'9999-12-31 23:59:59.999Z'").and(farYear, "'-infinity'"),
		of("timetz", "'23:59:59.999Z'").comparedAs("(%s AT TIME ZONE 'UTC')::text"),
		of("interval", "'-1 year 2 days 03:04:05.000006'"),
		of("json", `'{"a": [1.10, null]}'`),
		of("jsonb", `'{"a": 12345678901234567890.5}'`, "'null'"),
		of("uuid", "'ffffffff-ffff-ffff-ffff-ffffffffffff'"),
		of("xml", "'<a>é</a>'"),
		of("mood", "'it''s'"),
		of("inet", "'::1/64'"),
		of("point", "'(1.5,-2)'"),
		of("tstzrange", "'[2020-01-01 02:00+02,)'"),
		of("text[]", `ARRAY['a,"b', NULL]`),
	}
	for i, c := range columns {
		if c.exact == "" {
			columns[i].exact = "%s::text"
		}
	}
	return &database{name: "postgres", props: db.ConnectionProps(), sql: pool, idType: "integer", columns: columns, lacks: nulInText}
}
