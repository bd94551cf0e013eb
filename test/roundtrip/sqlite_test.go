//go:build integration

package roundtrip

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/test/rig"
)

func sqlite(t *testing.T) *database {
	path := filepath.Join(t.TempDir(), "roundtrip.db")
	pool, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	rig.Must(t, err)
	t.Cleanup(func() { pool.Close() })
	columns := []column{
		of("BOOLEAN", "true", "false"),
		of("INTEGER", "-9223372036854775808", "9223372036854775807", "0"),
		of("REAL", "-1.7976931348623157e308", "0.1").and(tinyFloat, "5e-324").and(infinity, "9e999"),
		of("DECIMAL(15,2)", "-9999999999999.99", "0", "0.01"),
		of("NUMERIC").and(anyScale, "300", "-0.125"),
		of("TEXT", `'it''s \ "x"' || char(9, 13, 10) || '\N é😀 '`, "'007'").
			and(emptyString, "''").and(nulInText, "'a' || char(0) || 'b'").and(longString, "hex(zeroblob(50000))").comparedAs("nullif(typeof(%s), 'null') || hex(%s)"),
		of("BLOB", "x'00ff275c'").and(emptyString, "x''").and(longString, "randomblob(100000)"),
		of("JSON", `'{"a":1}'`),
		of("TIME", "0", "86399999").comparedAs("%s % 86400000"), // as in Java, 16:00 in the west is the midnight that ends the day
		of("TIMESTAMP", "-1", "1615717800000", "253402300799999"),
	}
	for i, c := range columns {
		if c.exact == "" {
			columns[i].exact = "nullif(quote(%s), 'NULL')"
		}
	}
	// A date has several forms, and the sink writes the one of Java's driver.
	columns = append(columns, of("DATE", "'1969-12-31'", "'9999-12-31'").
		comparedAs("CASE typeof(%s) WHEN 'integer' THEN date(%s / 1000, 'unixepoch') ELSE %s END"))
	return &database{
		name: "sqlite", props: rig.Props{"connection.url": "jdbc:sqlite:" + path + "?busy_timeout=60000&synchronous=OFF"}, sql: pool, idType: "INTEGER",
		columns: columns, lacks: notANumber | inexactAsFloat,
	}
}
