//go:build integration

package oracle_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest"
	"github.com/millrace-cdc/millrace/test/oracle"
	"github.com/millrace-cdc/millrace/test/rewrite"
	"github.com/millrace-cdc/millrace/test/rig"
	"github.com/millrace-cdc/millrace/test/sink/suite"
)

// inOracle translates the suites' own statements.
func inOracle(statement string) string {
	statement = strings.NewReplacer("ADD COLUMN", "ADD", "NOT NULL DEFAULT 0", "DEFAULT 0 NOT NULL").Replace(statement)
	return rewrite.Tokens(statement, func(token string) string {
		return cmp.Or(map[string]string{
			"bigint": "NUMBER(18)", "text": "VARCHAR2(4000)", "varchar(": "VARCHAR2(", "double precision": "BINARY_DOUBLE", "time": "TIMESTAMP",
			"__connect_offset": `"__CONNECT_OFFSET"`,
		}[token], token)
	})
}

func source(t testing.TB) jdbctest.Database {
	db := oracle.New(t)
	pool := db.Open(t, inOracle)
	return jdbctest.Database{
		T: t, Connection: db.Props.With(rig.Props{"schema.pattern": db.Schema, "numeric.mapping": "best_fit"}), Interrupt: db.Relay.Interrupt, SeesOuterJoins: true,
		Exec: func(script string) {
			tx, err := pool.BeginTx(context.Background(), nil)
			rig.Must(t, err)
			for _, statement := range rewrite.Split(script) {
				if statement != "BEGIN" && statement != "COMMIT" {
					_, err := tx.Exec(statement)
					rig.Must(t, err)
				}
			}
			rig.Must(t, tx.Commit())
		},
	}
}

func TestSourceAcceptance(t *testing.T) { jdbctest.Acceptance(t, source) }

func sink(t *testing.T) suite.Database {
	if reason, differs := map[string]string{
		"round_trip": "Oracle has no type for a date or a time alone", "hostile_names": "no name can have a double quote; package statements has the others",
		"keys_that_are_equal": "text ignores case only under extended string sizes", "table_names": "names are folded to upper case",
	}[strings.TrimPrefix(t.Name(), "TestSink/")]; differs {
		t.Skip(reason)
	}
	db := oracle.New(t)
	return suite.Database{
		Props: db.Props.With(rig.Props{"quote.sql.identifiers": "never"}), SQL: db.Open(t, inOracle), Interrupt: db.Relay.Interrupt,
		Millis: func(column string) string {
			return fmt.Sprintf("((TO_NUMBER(TO_CHAR(%[1]s, 'J')) - 2440588) * 86400000 + TO_NUMBER(TO_CHAR(%[1]s, 'SSSSS')) * 1000 + TO_NUMBER(TO_CHAR(%[1]s, 'FF3')))",
				"CAST("+column+" AS TIMESTAMP)")
		},
		Text:        func(column string) string { return "SUBSTR(TO_CHAR(" + column + "), 1, 26)" },
		IgnoresCase: "varchar(20)", DecimalDigits: 38, NoBooleans: true, NoEndOfDay: true, ShortStrings: true,
	}
}

func TestSink(t *testing.T) { suite.JDBC(t, sink) }
