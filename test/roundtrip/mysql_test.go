//go:build integration

package roundtrip

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

func mysql(t *testing.T) *database {
	db := servers.MySQL(t).NewDatabase(t)
	pool, err := sql.Open("mysql", db.DSN()+"&sql_mode='ANSI_QUOTES,STRICT_ALL_TABLES'")
	rig.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	const hex = "HEX(%s)"
	nines := strings.Repeat("9", 35)
	return &database{
		name: "mysql", props: db.ConnectionProps().With(rig.Props{"connection.nullDatabaseMeansCurrent": "true"}), sql: pool, idType: "int",
		lacks: notANumber | infinity | over65Digits | farYear,
		columns: []column{
			of("boolean", "true", "false", "-128"),
			of("bit(1)", "0", "1").comparedAs(hex),
			of("bit(8)", "5", "255").comparedAs(hex).directOnly(),
			of("tinyint", "-128", "127"),
			of("tinyint unsigned", "0", "255"),
			of("smallint", "-32768", "32767"),
			of("smallint unsigned", "65535"),
			of("mediumint", "-8388608", "8388607"),
			of("mediumint unsigned", "16777215"),
			of("int", "-2147483648", "2147483647"),
			of("int unsigned", "4294967295"),
			of("bigint", "-9223372036854775808", "9223372036854775807"),
			of("bigint unsigned", "0", "9223372036854775807"),
			of("float", "3.4028234e38", "-1.2345678", "0.1").and(tinyFloat, "1e-45").comparedAs("%s + 0e0"),
			of("double", "-1.7976931348623157e308", "0.1").and(tinyFloat, "5e-324"),
			of("decimal(9,2) unsigned", "0", "9999999.99"),
			of("decimal(65,30)", "0.5").and(inexactAsFloat|over38Digits, "-"+nines+"."+nines[:30]),
			of("char(3)", "'a'", "'😀😀😀'"),
			of("varchar(40)", `'it''s \\ "x"\t\r\n\\N é😀 '`, "'007'").and(emptyString, "''").and(nulInText, `'a\0b'`),
			of("varchar(9) CHARACTER SET latin1", "'é€'"),
			of("tinytext", "REPEAT('x', 255)"),
			of("longtext").and(longString, "REPEAT('é', 100000)"),
			of("enum('a', 'it''s', '1')", "'it''s'", "'1'"),
			of("set('a', 'b')", "'a,b'").and(emptyString, "''"),
			of("json", `'{"a": [1.5, null, "é😀", 18446744073709551615]}'`, "'null'"),
			of("binary(3)", "x'00'").comparedAs(hex),
			of("varbinary(9)", "x'00ff275c'").and(emptyString, "x''").comparedAs(hex),
			of("longblob").and(longString, "REPEAT(x'00ff', 50000)").comparedAs(hex),
			of("geometry", "ST_GeomFromText('POINT(1.5 -2)', 4326)", "ST_GeomFromText('LINESTRING(0 0, 1 1)')").comparedAs(hex),
			of("year", "1901", "2155"),
			of("date", "'0001-01-01'", "'1582-10-04'", "'1969-12-31'", "'9999-12-31'"),
			of("time(3)", "'00:00'", "'23:59:59.999'"),
			of("datetime", "'1000-01-01'", "'2021-11-07 01:30'"),
			of("datetime(6)", "'1969-12-31 23:59:59.999'", "'9999-12-31 23:59:59.999'"),
			of("timestamp(3)", "'1970-01-01 00:00:01'", "'2021-03-14 10:30'", "'2038-01-19 03:14:07.999'"),
		},
	}
}
