//go:build integration

package roundtrip

import (
	"os"
	"strings"
	"testing"

	server "github.com/millrace-cdc/millrace/test/oracle"
)

func oracle(t *testing.T) *database {
	if os.Getenv(server.Variable) == "" {
		return nil
	}
	db := server.New(t)
	const hex = "RAWTOHEX(%s)"
	nines := strings.Repeat("9", 28)
	return &database{
		name: "oracle", props: db.Props, sql: db.SQL, idType: "NUMBER(9)",
		lacks: farYear, unchecked: over38Digits | over65Digits | emptyString | longString,
		columns: []column{
			of("NUMBER(3)", "-999", "0"),
			of("NUMBER(19)", "-9223372036854775808", "9223372036854775807"),
			of("NUMBER(38,10)", "0.05").and(inexactAsFloat, "-"+nines+"."+nines[:10]),
			of("NUMBER").and(anyScale, "0.05", "-12000"),
			of("BINARY_FLOAT", "3.4028234e38f", "0.1f").and(notANumber, "BINARY_FLOAT_NAN"),
			of("BINARY_DOUBLE", "-1.7976931348623157e308d", "0.1d").and(infinity, "BINARY_DOUBLE_INFINITY"),
			of("CHAR(3)", "'a'"),
			of("VARCHAR2(40)", `'it''s \ "x" é😀 '`, "'007'"),
			of("NVARCHAR2(9)", "N'é'"),
			of("CLOB", "'short'").and(longString, "TO_CLOB(RPAD('x', 4000, 'x')) || RPAD('y', 4000, 'y')"),
			of("RAW(9)", "HEXTORAW('00FF275C')").comparedAs(hex),
			of("BLOB", "HEXTORAW('00FF')"),
			of("DATE", "DATE '1582-10-04'", "DATE '1969-12-31' + 0.5", "DATE '9999-12-31'"),
			of("TIMESTAMP(3)", "TIMESTAMP '1969-12-31 23:59:59.999'", "TIMESTAMP '2021-11-07 01:30:00'"),
			of("TIMESTAMP(3) WITH TIME ZONE", "TIMESTAMP '2021-03-14 10:30:00.001 +02:00'").comparedAs("SYS_EXTRACT_UTC(%s)"),
		},
	}
}
