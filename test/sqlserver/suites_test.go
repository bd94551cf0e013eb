//go:build integration

package sqlserver_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/rewrite"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
	"github.com/millrace-cdc/millrace/test/sqlserver"
)

// inTSQL translates the suites' own statements.
func inTSQL(statement string) string {
	return rewrite.Tokens(strings.ReplaceAll(statement, "ADD COLUMN", "ADD"), func(token string) string {
		if token[0] == '\'' {
			return "N" + token
		}
		return cmp.Or(map[string]string{
			"timestamp": "datetime2(6)", "timestamp(": "datetime2(", "text": "nvarchar(max)", "boolean": "bit", "length(": "len(", "BEGIN": "BEGIN TRANSACTION",
			"left": `"left"`, "right": `"right"`,
		}[token], token)
	})
}

func source(t testing.TB) jdbctest.Database {
	if strings.HasSuffix(t.Name(), "limit_inside_a_run") {
		t.Skip("T-SQL has no LIMIT; package statements runs its OFFSET and FETCH")
	}
	db := sqlserver.New(t)
	pool := db.Open(t, inTSQL)
	return jdbctest.Database{
		T: t, Connection: db.Props.With(rig.Props{"poll.interval.ms": "100"}), Interrupt: db.Relay.Interrupt, SeesOuterJoins: !db.Babelfish,
		Exec: func(script string) {
			statements := []string{script}
			if strings.Contains(script, "CREATE VIEW") || strings.Contains(script, "ALTER TABLE") { // a batch is compiled whole
				statements = rewrite.Split(script)
			}
			for _, statement := range statements {
				_, err := pool.Exec(statement)
				rig.Must(t, err)
			}
		},
	}
}

func TestSourceAcceptance(t *testing.T) { jdbctest.Acceptance(t, source) }
func TestSourceBehaviour(t *testing.T)  { jdbctest.Behaviour(t, source) }

func sink(t *testing.T) suite.Database {
	db := sqlserver.New(t)
	if db.Babelfish && strings.HasSuffix(t.Name(), "hostile_names") {
		t.Skip("Babelfish's catalog shows names in one code page")
	}
	return suite.Database{
		Props: db.Props, SQL: db.Open(t, inTSQL), Interrupt: db.Relay.Interrupt,
		Millis: func(column string) string {
			// A time of day is on 1900-01-01 as a datetime2, and only its text has a colon so early.
			return fmt.Sprintf("CASE WHEN CHARINDEX(':', CAST(%[1]s AS varchar(40))) = 3 THEN 0 ELSE CAST(DATEDIFF(day, '1970-01-01', %[2]s) AS bigint) * 86400000 END"+
				" + DATEPART(hour, %[2]s) * 3600000 + DATEPART(minute, %[2]s) * 60000 + DATEPART(second, %[2]s) * 1000 + DATEPART(microsecond, %[2]s) %% 1000000 / 1000",
				column, "CAST("+column+" AS datetime2)")
		},
		Text:        func(column string) string { return "LEFT(CAST(" + column + " AS nvarchar(40)), 26)" },
		IgnoresCase: "varchar(20)", DecimalDigits: 38, NoInfinity: true, NoBooleans: true, NoEndOfDay: true, OneNull: true,
	}
}

func TestSink(t *testing.T) { suite.JDBC(t, sink) }
