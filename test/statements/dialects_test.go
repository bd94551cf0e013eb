//go:build integration

package statements

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/oracle"
	"github.com/millrace-cdc/millrace/internal/sqldb/sqlserver"
	"github.com/millrace-cdc/millrace/test/rig"
)

// dialect is a dialect's statements on their way to H2.
type dialect interface {
	createTable(id sqldb.TableID, fields []sqldb.Input, key []string) (string, error)
	addColumn(id sqldb.TableID, f sqldb.Input) (string, error)
	// column describes the column that createTable makes for a type.
	column(f sqldb.Input) sqldb.Column
	// write returns the count of the last statement that changes rows.
	write(s *session, t *sqldb.Table, shape sqldb.Shape, rows [][]data.Value) int
	scan(r *sqldb.Range, columns []sqldb.Column) string
	probe(r *sqldb.Range, probe sqldb.Probe) string
	// forH2 respells what H2 has under another name, or lacks without effect on the result.
	forH2(statement string) string
}

// session is one test's database.
type session struct {
	*testing.T
	dialect
	engine *h2
	// generated gathers the dialect's statements as it made them.
	generated *[]string
}

// run executes a statement that the dialect made.
func (s *session) run(statement string, arguments ...any) string {
	s.Helper()
	*s.generated = append(*s.generated, statement)
	return s.query(s.forH2(statement), arguments...)
}

func (s *session) query(statement string, arguments ...any) string {
	s.Helper()
	return s.engine.call(s.T, "run", append([]any{statement}, arguments...)...)
}

func clock() sqldb.WriteClock {
	return sqldb.WriteClock{Zone: time.UTC, Calendar: sqldb.CalendarProleptic}
}

func (s *session) fitted(fits []sqldb.Fit, rows [][]data.Value) [][]data.Value {
	rows = slices.Clone(rows)
	for i := range rows {
		rows[i] = slices.Clone(rows[i])
		for j, v := range rows[i] {
			if !v.IsNull() {
				var err error
				rows[i][j], err = fits[j](v)
				rig.Must(s, err)
			}
		}
	}
	return rows
}

type tsql struct{ staged bool }

func (tsql) createTable(id sqldb.TableID, fields []sqldb.Input, key []string) (string, error) {
	return sqlserver.CreateTable(id, fields, key, clock())
}

func (tsql) addColumn(id sqldb.TableID, f sqldb.Input) (string, error) {
	return sqlserver.AddColumn(id, f, clock())
}

func (tsql) column(f sqldb.Input) sqldb.Column {
	return sqlserver.ColumnOf(f.Name, map[data.Kind]sqlserver.Type{
		data.KindInt64: {Name: "bigint"}, data.KindString: {Name: "nvarchar", Bytes: 900}, data.KindBytes: {Name: "varbinary", Bytes: -1},
		data.KindFloat64: {Name: "float"}, data.KindDecimal: {Name: "decimal", Precision: 38, Scale: 4}, data.KindInstant: {Name: "datetime2", Scale: 7},
	}[f.Schema.Kind()])
}

func (tsql) scan(r *sqldb.Range, columns []sqldb.Column) string { return sqlserver.Select(r, columns) }
func (tsql) probe(r *sqldb.Range, probe sqldb.Probe) string     { return sqlserver.Probe(r, probe, true) }

var (
	tsqlArgument = regexp.MustCompile(`@p(\d+)`)
	tsqlOnly     = regexp.MustCompile(` COLLATE \w+| WITH VALUES$| WITH \((UPDLOCK, SERIALIZABLE|READPAST|READCOMMITTEDLOCK)\)`)
	duplicates   = regexp.MustCompile(`^IF EXISTS \((.*)\) THROW`)
)

func (tsql) forH2(statement string) string {
	statement = tsqlOnly.ReplaceAllString(tsqlArgument.ReplaceAllString(statement, "?$1"), "")
	statement = regexp.MustCompile(`DISTINCT (TOP \d+)`).ReplaceAllString(statement, "$1 DISTINCT")
	return strings.NewReplacer("(max)", "", "COUNT_BIG(", "COUNT(", sqlserver.Staging, "staging", " NULL DEFAULT", " DEFAULT").Replace(statement)
}

func (d tsql) write(s *session, t *sqldb.Table, shape sqldb.Shape, rows [][]data.Value) (changed int) {
	table := &sqlserver.Table{Layout: sqldb.Layout{Table: t}, Collations: make([]sqlserver.Collation, len(t.Columns))}
	script := sqlserver.Compile(table, shape, clock())
	var fits []sqldb.Fit
	for _, c := range script.Carriers {
		fits = append(fits, c.Fit)
	}
	argumentsOf := func(rows ...[]data.Value) (arguments []any) {
		for _, row := range rows {
			for _, argument := range script.AppendArguments(nil, row) {
				if t, ok := argument.(time.Time); ok {
					argument = t.Format("2006-01-02 15:04:05.9999999")
				}
				arguments = append(arguments, argument)
			}
		}
		return arguments
	}
	run := func(statements []string, arguments []any) {
		for _, statement := range statements {
			if guard := duplicates.FindStringSubmatch(statement); guard != nil { // H2 has no IF
				if found := s.run(guard[1], arguments...); found != "" {
					s.Fatalf("distinct keys count as equal: %s", found)
				}
			} else if statement != "SET @matched = @@ROWCOUNT" {
				changed, _ = strconv.Atoi(s.run(statement, arguments...))
			}
		}
	}
	switch rows = s.fitted(fits, rows); {
	case shape.Op == sqldb.OpMove:
		for _, row := range rows {
			run(script.FromArguments(1), argumentsOf(row))
		}
	case d.staged:
		s.run(script.CreateStaging())
		for i, row := range rows {
			s.query(fmt.Sprintf("INSERT INTO staging VALUES (%d%s)", i, strings.Repeat(", ?", len(row))), argumentsOf(row)...)
		}
		run(script.FromStaging(), nil)
		s.query("DROP TABLE staging")
	default:
		run(script.FromArguments(len(rows)), argumentsOf(rows...))
	}
	return changed
}

type plsql struct{}

func (plsql) createTable(id sqldb.TableID, fields []sqldb.Input, key []string) (string, error) {
	return oracle.CreateTable(id, fields, key, clock())
}

func (plsql) addColumn(id sqldb.TableID, f sqldb.Input) (string, error) {
	return oracle.AddColumn(id, f, clock())
}

func (plsql) column(f sqldb.Input) sqldb.Column {
	return oracle.ColumnOf(f.Name, map[data.Kind]oracle.Type{
		data.KindInt64: {Name: "NUMBER", Precision: 19, Scale: data.Some(0)}, data.KindString: {Name: "VARCHAR2", Length: 4000}, data.KindBytes: {Name: "BLOB"},
		data.KindFloat64: {Name: "BINARY_DOUBLE"}, data.KindDecimal: {Name: "NUMBER", Precision: 38, Scale: data.Some(4)},
		data.KindInstant: {Name: "TIMESTAMP(6)", Scale: data.Some(6)},
	}[f.Schema.Kind()])
}

func (plsql) scan(r *sqldb.Range, columns []sqldb.Column) string { return oracle.Select(r, columns) }
func (plsql) probe(r *sqldb.Range, probe sqldb.Probe) string     { return oracle.Probe(r, probe) }

var (
	oracleArgument   = regexp.MustCompile(`([( ]):\d+`)
	oracleConversion = regexp.MustCompile(`TO_(NUMBER|BINARY_DOUBLE)\(([^()]*)\)`)
)

// forH2 makes each placeholder a bare ?, since Oracle too goes by their order and not by their numbers.
func (plsql) forH2(statement string) string {
	return oracleConversion.ReplaceAllString(oracleArgument.ReplaceAllString(statement, "$1?"), "CAST($2 AS DECFLOAT)")
}

func (plsql) write(s *session, t *sqldb.Table, shape sqldb.Shape, rows [][]data.Value) (changed int) {
	script := oracle.Compile(t, shape, oracle.Unicode(), clock())
	for rows = s.fitted(script.Fits, rows); len(rows) > 0; {
		n := script.NextRun(rows)
		for _, step := range script.Steps {
			arrays := script.Arguments(step, rows[:n])
			for i, array := range arrays { // H2 must be told the type of a bare placeholder in a select list
				typeName := "VARCHAR2(4000)"
				if _, isBytes := array.([][]byte); isBytes {
					typeName = "RAW(2000)"
				}
				step.Text = strings.Replace(step.Text, fmt.Sprintf(" :%d c", i+1), fmt.Sprintf(" CAST(:%d AS %s) c", i+1, typeName), 1)
			}
			for row := range n {
				var arguments []any
				for _, array := range arrays {
					if bytes, ok := array.([][]byte); ok && bytes[row] != nil {
						arguments = append(arguments, bytes[row])
					} else if texts, ok := array.([]string); ok && texts[row] != "" {
						arguments = append(arguments, texts[row])
					} else {
						arguments = append(arguments, nil)
					}
				}
				count, _ := strconv.Atoi(s.run(step.Text, arguments...))
				changed += count
			}
		}
		rows = rows[n:]
	}
	return changed
}
