package stddb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// ResultColumns runs a query and describes its result as far as the driver does. TypeName is the driver's.
func (c *Conn) ResultColumns(ctx context.Context, text string) (columns []sqldb.Column, err error) {
	err = c.query(ctx, text, nil, func(rows driver.Rows) error {
		for i, name := range rows.Columns() {
			nullable, _ := rows.(driver.RowsColumnTypeNullable).ColumnTypeNullable(i)
			precision, scale, _ := rows.(driver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i)
			columns = append(columns, sqldb.Column{
				Name: name, TypeName: rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i),
				Nullable: nullable, Precision: int(precision), Scale: int(scale),
			})
		}
		return unlessEnd(rows.Next(make(Row, len(columns))))
	})
	return columns, err
}

// SelectList returns what a scan selects: the columns' expressions, and after them those of the keys.
// The keys come from the server, since only it knows what COALESCE makes of two types.
func SelectList(columns, keys []string) string {
	list := slices.Clone(columns)
	for i, key := range keys { // without a name of its own, a key would make ORDER BY ambiguous
		list = append(list, key+" AS millrace_key"+strconv.Itoa(i))
	}
	return strings.Join(list, ", ")
}

// Scan is a scan that is ready to run.
type Scan struct {
	// Statement selects a [SelectList].
	Statement string
	Range     *sqldb.Range
	Columns   []sqldb.Column
	// Adjust returns what mends the driver's values of a column, or nil if they need no mending.
	Adjust func(sqldb.Column) func(driver.Value) driver.Value
}

// Scan calls each for the rows of a scan, as sqldb.Reader describes.
func (c *Conn) Scan(ctx context.Context, s Scan, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	schema, fields, err := m.Compile(s.Range.Relation, s.Columns)
	if err != nil {
		return err
	}
	adjusts := make([]func(driver.Value) driver.Value, len(fields))
	for i, col := range s.Columns {
		adjusts[i] = s.Adjust(col)
	}
	var slab data.Slab
	row := sqldb.Row{Schema: schema}
	deliver := func(raw Row) (err error) {
		if row.Key, err = keyOf(raw[len(fields):]); err != nil {
			return err
		}
		row.Begin(slab.Values(len(fields)))
		for i, adjust := range adjusts {
			value := raw[i]
			if adjust != nil {
				value = adjust(value)
			}
			var v data.Value
			if err = nil; value != nil {
				v, err = decode(&fields[i], value, &slab)
			}
			row.Put(i, &fields[i], v, err)
		}
		return each(&row)
	}

	var stopped error
	width := len(fields) + len(sqldb.Syntax{}.KeyExpressions(s.Range.Keys))
	err = c.query(ctx, s.Statement, nil, func(rows driver.Rows) error {
		raw := make(Row, width)
		if len(rows.Columns()) != width {
			stopped = plugin.Outage(errors.New("the query's columns changed while it began"))
		}
		for stopped == nil {
			if err := rows.Next(raw); err != nil {
				return unlessEnd(err)
			}
			stopped = deliver(raw)
		}
		c.line.cut() // closing the rows might read them all
		return nil
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// FindKey runs the statement of a probe.
func (c *Conn) FindKey(ctx context.Context, statement string) (key sqldb.Key, found bool, err error) {
	row, err := c.Row(ctx, statement)
	if err != nil || row.Value(0) == nil {
		return key, false, err
	}
	key, err = keyOf(row)
	return key, true, err
}

// keyOf reads the values of a range's key expressions, or of the first alone.
func keyOf(values Row) (key sqldb.Key, err error) {
	for i, value := range values {
		switch v := value.(type) {
		case time.Time:
			key.Stamp = v.UTC()
		case int64:
			key.ID = v
		default:
			if key.ID, err = strconv.ParseInt(values.Text(i), 10, 64); err != nil {
				return key, plugin.Fatal(errors.New("the incrementing column holds a value that is no integer of 64 bits: correct the row, or use mode timestamp"))
			}
		}
	}
	return key, nil
}

// Now reads the clock with a query for the server's time and offset.
//
// A column without a zone may be stamped with the server's wall time or with that of
// the zone. The earlier reading is the safe one, since a ceiling is kept behind it.
func (c *Conn) Now(ctx context.Context, query string, keys sqldb.Keys, zone *time.Location) (time.Time, error) {
	row, err := c.Row(ctx, query)
	if err != nil {
		return time.Time{}, err
	}
	now, ok := row.Value(0).(time.Time)
	if !ok {
		return now, plugin.Fatal(fmt.Errorf("%s does not tell the time", c.server))
	}
	if slices.ContainsFunc(keys.Stamps, func(col sqldb.Column) bool { return !col.Zoned }) {
		if shown := sqldb.WallToInstant(sqldb.InstantToWall(now, now.Location()), zone); shown.Before(now) {
			return shown, nil
		}
	}
	return now.UTC(), nil
}

// ClampStamp moves a bound into the years from first to 9999, outside which a literal is an error.
func ClampStamp(t time.Time, first int) time.Time {
	switch t = t.UTC(); {
	case t.Year() < first:
		return time.Date(first, 1, 1, 0, 0, 0, 0, time.UTC)
	case t.Year() > 9999:
		return time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	default:
		return t
	}
}
