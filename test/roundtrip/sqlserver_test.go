//go:build integration

package roundtrip

import (
	"os"
	"strings"
	"testing"

	server "github.com/millrace-cdc/millrace/test/sqlserver"
)

func sqlserver(t *testing.T) *database {
	if os.Getenv(server.Variable) == "" {
		return nil
	}
	db := server.New(t)
	nines := strings.Repeat("9", 28)
	lacks := notANumber | infinity | over38Digits | over65Digits | farYear
	if db.Babelfish {
		lacks |= nulInText
	}
	return &database{
		name: "sqlserver", props: db.Props, sql: db.SQL, idType: "int",
		lacks: lacks,
		columns: []column{
			of("bit", "0", "1"),
			of("tinyint", "0", "255"),
			of("smallint", "-32768", "32767"),
			of("int", "-2147483648", "2147483647"),
			of("bigint", "-9223372036854775807", "9223372036854775807"),
			of("real", "3.4028234e38", "-1.2345678", "0.1"),
			of("float", "-1.7976931348623157e308", "0.1"),
			of("numeric(9,2)", "0", "-9999999.99"),
			of("decimal(38,10)", "0.5").and(inexactAsFloat, "-"+nines+"."+nines[:10]),
			of("money", "0.5").and(inexactAsFloat, "922337203685477.5807"),
			of("smallmoney", "214748.3647"),
			of("char(3)", "'a'"),
			of("varchar(40)", `N'it''s \ "x" é€ '`, "'007'").and(emptyString, "''"),
			of("nvarchar(9)", "N'é😀'"),
			of("nvarchar(max)").and(longString, "REPLICATE(CAST(N'é' AS nvarchar(max)), 100000)"),
			of("xml", "N'<a>é</a>'"),
			of("uniqueidentifier", "'0A0B0C0D-1A1B-2A2B-3A3B-4A4B4C4D4E4F'"),
			of("binary(3)", "0x00ff00"),
			of("varbinary(max)", "0x00ff275c").and(emptyString, "0x"),
			of("date", "'0001-01-01'", "'1582-10-04'", "'1969-12-31'", "'9999-12-31'"),
			of("time(3)", "'00:00'", "'23:59:59.999'"),
			of("smalldatetime", "'1900-01-01T00:00:00'", "'2079-06-06T23:59:00'"),
			of("datetime", "'1753-01-01T00:00:00.003'", "'9999-12-31T23:59:59.997'"),
			of("datetime2(3)", "'1969-12-31T23:59:59.999'", "'2021-11-07T01:30:00'", "'9999-12-31T23:59:59.999'"),
			of("datetimeoffset(3)", "'2021-03-14T10:30:00.001+00:00'"),
		},
	}
}
