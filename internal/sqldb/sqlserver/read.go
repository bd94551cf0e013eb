package sqlserver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/plugin"
)

var errNoResult = plugin.Fatal(errors.New("it gives no result set"))

func first(statement string, n int) string {
	head := "SELECT "
	if strings.HasPrefix(statement, "SELECT DISTINCT ") {
		head = "SELECT DISTINCT "
	}
	return head + "TOP " + strconv.Itoa(n) + " " + statement[len(head):]
}

// syntax gives a bound the type of its columns. Against a datetime2, a datetime's .003
// would be .0033333, so that no row would equal its own stamp.
func syntax(keys sqldb.Keys, hint string) sqldb.Syntax {
	s := sqldb.Syntax{First: first, TableHint: hint}
	s.StampLiteral = func(t time.Time) string {
		const precise = "2006-01-02T15:04:05.0000000"
		switch {
		case slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return col.Zoned }):
			return "CAST('" + stddb.ClampStamp(t, 1).Format(precise) + "+00:00' AS datetimeoffset(7))"
		case slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return baseType(col) == "datetime2" }):
			return "CAST('" + stddb.ClampStamp(t, 1).Format(precise) + "' AS datetime2(7))"
		default:
			return "CAST('" + floorToTick(stddb.ClampStamp(t, firstDatetimeYear)).Format("2006-01-02T15:04:05.000") + "' AS datetime)"
		}
	}
	return s
}

const firstDatetimeYear = 1753

// floorToTick goes back to a time that a datetime can hold: its milliseconds end in 0, 3 or 7.
func floorToTick(t time.Time) time.Time {
	tens := t.Truncate(10 * time.Millisecond)
	return tens.Add([...]time.Duration{0, 0, 0, 3, 3, 3, 3, 7, 7, 7}[t.Sub(tens).Milliseconds()] * time.Millisecond)
}

// Select returns the statement that scans a range.
func Select(r *sqldb.Range, columns []sqldb.Column) string {
	s := syntax(r.Keys, "")
	// As a subquery, a query could have no ORDER BY, WITH or EXEC.
	s.BareQuery = !slices.ContainsFunc(columns, func(col sqldb.Column) bool { return col.Kind == sqldb.KindOther })
	list := make([]string, len(columns))
	for i, col := range columns {
		list[i] = selected(col)
	}
	return s.Select(r, stddb.SelectList(list, s.KeyExpressions(r.Keys)))
}

// selected has the server make text of the types that Java leaves out.
func selected(col sqldb.Column) string {
	name := sqldb.Quote(col.Name)
	switch {
	case col.TypeName == "sql_variant": // the driver gives bytes for these three as it does for a decimal
		return fmt.Sprintf(`CASE CAST(SQL_VARIANT_PROPERTY(%[1]s, 'BaseType') AS varchar(20))
  WHEN 'uniqueidentifier' THEN CAST(CAST(%[1]s AS varchar(36)) AS sql_variant)
  WHEN 'binary' THEN %[2]s WHEN 'varbinary' THEN %[2]s ELSE %[1]s END`,
			name, "CAST(CONVERT(varchar(8000), CAST("+name+" AS varbinary(8000)), 1) AS sql_variant)")
	case col.Kind == sqldb.KindOther:
		return "CAST(" + name + " AS nvarchar(max))"
	default:
		return name
	}
}

// Probe returns the statement of a probe, which can pass over the rows that others have locked.
func Probe(r *sqldb.Range, probe sqldb.Probe, skipLocked bool) string {
	if skipLocked {
		return syntax(r.Keys, " WITH (READPAST)").Probe(r, probe)
	}
	return syntax(r.Keys, "").Probe(r, probe)
}

// FindKey implements sqldb.Reader. Where reads take locks, it passes over uncommitted rows
// as a snapshot would, so that one table's writer does not keep the task from the others.
func (c *conn) FindKey(ctx context.Context, r *sqldb.Range, probe sqldb.Probe) (sqldb.Key, bool, error) {
	return c.db.FindKey(ctx, Probe(r, probe, !c.versioned && c.lockable[r.Relation]))
}

// Now implements sqldb.Reader.
func (c *conn) Now(ctx context.Context, keys sqldb.Keys) (time.Time, error) {
	now, err := c.db.Now(ctx, "SELECT SYSDATETIMEOFFSET()", keys, c.Zone)
	if slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return col.TypeName == "smalldatetime" }) {
		now = now.Add(-30 * time.Second) // for that long after a minute, rows are rounded down to it
	}
	return now, err
}

// Scan implements sqldb.Reader.
func (c *conn) Scan(ctx context.Context, r *sqldb.Range, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	columns, err := c.Columns(ctx, r.Relation)
	if err != nil {
		return err
	}
	return c.db.Scan(ctx, stddb.Scan{Statement: Select(r, columns), Range: r, Columns: columns, Adjust: c.adjust}, m, each)
}

func (c *conn) adjust(col sqldb.Column) func(driver.Value) driver.Value {
	switch baseType(col) {
	case "uniqueidentifier":
		return func(v driver.Value) driver.Value {
			var id mssql.UniqueIdentifier
			if id.Scan(v) != nil { // it puts the bytes in order
				return v
			}
			return id.String()
		}
	case "time":
		return func(v driver.Value) driver.Value {
			if t, ok := v.(time.Time); ok { // on 1 January of the year 1
				return sqldb.WallToInstant(t.AddDate(1969, 0, 0), c.Zone)
			}
			return v
		}
	case "sql_variant":
		return variantText
	default:
		return nil
	}
}

func variantText(v driver.Value) driver.Value {
	switch v := v.(type) {
	case time.Time:
		if v.Location() == time.UTC { // the driver gives a datetimeoffset a zone of its own
			return v.Format("2006-01-02T15:04:05.9999999")
		}
		return v.Format("2006-01-02T15:04:05.9999999-07:00")
	case int64, float64, bool:
		return fmt.Sprint(v)
	default:
		return v
	}
}
