package oracle

import (
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

func zoned(keys sqldb.Keys) bool {
	return slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return col.Zoned })
}

// syntax gives a bound the type of its columns. Oracle would otherwise convert the column, and use no index.
func syntax(keys sqldb.Keys) sqldb.Syntax {
	return sqldb.Syntax{
		First: func(statement string, n int) string {
			return statement + " FETCH FIRST " + strconv.Itoa(n) + " ROWS ONLY"
		},
		StampLiteral: func(t time.Time) string {
			const precise = "2006-01-02 15:04:05.000000000"
			switch t = stddb.ClampStamp(t, 1); {
			case zoned(keys):
				return "TIMESTAMP '" + t.Format(precise) + " +00:00'"
			case slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return col.TypeName != "DATE" }):
				return "TIMESTAMP '" + t.Format(precise) + "'"
			default:
				return "TO_DATE('" + t.Format(time.DateTime) + "', '" + dateFormat + "')"
			}
		},
	}
}

// inUTC has the server resolve a time zone. The driver reads a region that it does not know as a wrong offset.
func inUTC(expression string) string { return "SYS_EXTRACT_UTC(" + expression + ")" }

// Select returns the statement that scans a range.
func Select(r *sqldb.Range, columns []sqldb.Column) string {
	s := syntax(r.Keys)
	list := make([]string, len(columns))
	for i, col := range columns {
		list[i] = selected(col)
	}
	keys := s.KeyExpressions(r.Keys)
	if zoned(r.Keys) {
		keys[0] = inUTC(keys[0])
	}
	return s.Select(r, stddb.SelectList(list, keys))
}

// selected has the server convert what the driver cannot read, or cannot read whole.
func selected(col sqldb.Column) string {
	name := sqldb.Quote(col.Name)
	switch base := baseType(col); {
	case col.Zoned:
		return inUTC(name)
	case base == "BOOLEAN":
		return fmt.Sprintf("CASE WHEN %[1]s THEN 1 WHEN NOT %[1]s THEN 0 END", name)
	case base == "XMLTYPE":
		return "XMLSERIALIZE(CONTENT " + name + " AS CLOB)"
	case base == "JSON", base == "VECTOR":
		return base + "_SERIALIZE(" + name + " RETURNING CLOB)"
	case base == "INTERVAL YEAR TO MONTH", base == "INTERVAL DAY TO SECOND":
		return "TO_CHAR(" + name + ")"
	case col.Kind == sqldb.KindOther && base != "ROWID" && base != "UROWID" && base != "BFILE": // an object or a collection
		return fmt.Sprintf(`CASE WHEN %[1]s IS NOT NULL THEN XMLSERIALIZE(CONTENT XMLELEMENT("value", %[1]s) AS CLOB) END`, name)
	default:
		return name
	}
}

// Probe returns the statement of a probe.
func Probe(r *sqldb.Range, probe sqldb.Probe) string {
	statement := syntax(r.Keys).Probe(r, probe)
	if zoned(r.Keys) && probe == sqldb.ProbeCeiling {
		return "SELECT " + inUTC("("+statement+")") + " FROM dual"
	}
	return statement
}

// FindKey implements sqldb.Reader.
func (c *conn) FindKey(ctx context.Context, r *sqldb.Range, probe sqldb.Probe) (sqldb.Key, bool, error) {
	return c.db.FindKey(ctx, Probe(r, probe))
}

// Now implements sqldb.Reader.
func (c *conn) Now(ctx context.Context, keys sqldb.Keys) (time.Time, error) {
	return c.db.Now(ctx, "SELECT SYSTIMESTAMP FROM dual", keys, c.Zone)
}

// Scan implements sqldb.Reader.
func (c *conn) Scan(ctx context.Context, r *sqldb.Range, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	columns, err := c.Columns(ctx, r.Relation)
	if err != nil {
		return err
	}
	return c.db.Scan(ctx, stddb.Scan{Statement: Select(r, columns), Range: r, Columns: columns, Adjust: adjust}, m, each)
}

func adjust(col sqldb.Column) func(driver.Value) driver.Value {
	switch base := baseType(col); {
	case col.Kind == sqldb.KindTimestamp:
		return func(v driver.Value) driver.Value {
			if t, ok := v.(time.Time); ok && t.Year() < 0 { // Oracle has no year 0
				return t.AddDate(1, 0, 0)
			}
			return v
		}
	case !col.Nullable && (base == "CLOB" || base == "NCLOB" || base == "BLOB"):
		return func(v driver.Value) driver.Value {
			if v == nil { // the driver gives an empty LOB as NULL
				return []byte{}
			}
			return v
		}
	default:
		return nil
	}
}
