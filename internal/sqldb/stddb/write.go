package stddb

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Write is the Native part of a sqldb.Statement.
type Write struct {
	Into *sqldb.Layout
	// Run writes rows. For an update it returns how many it found.
	Run func(ctx context.Context, rows [][]data.Value) (matched int64, err error)
}

// Apply implements that method of sqldb.Loader, given the means to read a table's version.
func (c *Conn) Apply(ctx context.Context, sets []sqldb.Set, version func(context.Context, sqldb.TableID) (string, error)) error {
	var tx driver.Tx
	err := c.Do(ctx, func(ctx context.Context) (err error) {
		tx, err = c.Driver.(driver.ConnBeginTx).BeginTx(ctx, driver.TxOptions{})
		return err
	})
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		// Oracle commits what is open at a goodbye, so a transaction that cannot be rolled back gets none.
		if !committed && c.Do(ctx, func(context.Context) error { return tx.Rollback() }) != nil {
			c.line.cut()
		}
	}()
	written, err := runSets(ctx, sets)
	if err != nil {
		return err
	}
	// The writes hold locks that keep the tables from being altered, so a look now cannot be overtaken.
	for _, layout := range written {
		now, err := version(ctx, layout.ID)
		if err != nil {
			return err
		}
		if now != layout.Version {
			return sqldb.ErrChanged
		}
	}
	err = c.Do(ctx, func(context.Context) error { return tx.Commit() })
	committed = err == nil
	return hideContents(err)
}

func runSets(ctx context.Context, sets []sqldb.Set) (written []*sqldb.Layout, err error) {
	for i, set := range sets {
		w := set.Native.(*Write)
		matched, err := w.Run(ctx, set.Rows)
		if err == nil && set.MustMatch && matched < int64(len(set.Rows)) {
			err = plugin.BadRecord(sqldb.ErrUnmatched)
		}
		if err != nil {
			err = fmt.Errorf("table %s: %w", w.Into.ID, hideContents(err))
			if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassBadRecord {
				err = plugin.BadRecordAt(i, err)
			}
			return nil, err
		}
		if !slices.Contains(written, w.Into) {
			written = append(written, w.Into)
		}
	}
	return written, nil
}

func hideContents(err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok && !refusal.Discreet {
		refusal.Text = "the server's message is left out, since it may show the row"
	}
	return err
}

// GroupKeys gathers rows of an index's name, a column's name and whether it is the
// primary key, in the order of each index's columns.
func GroupKeys(rows []Row) (unique [][]string, primary []string) {
	places := map[string]int{}
	for _, row := range rows {
		place, known := places[row.Text(0)]
		if !known {
			place, unique = len(unique), append(unique, nil)
			places[row.Text(0)] = place
		}
		if unique[place] = append(unique[place], row.Text(1)); row.Bool(2) {
			primary = unique[place]
		}
	}
	return unique, primary
}

// FitBytes gives bytes of at most that length, or of any if it is negative.
func FitBytes(length int) sqldb.Fit {
	return sqldb.Fit(sqldb.FitBytes).Then(func(v data.Value) (data.Value, error) {
		if length >= 0 && len(v.Bytes()) > length {
			return v, sqldb.ErrTooLong
		}
		return v, nil
	})
}

// Reading returns the time that a column of dates or timestamps is to hold, as a time in UTC: the
// instant if it is zoned, and otherwise the wall time. The column keeps the years 1 to 9999.
func Reading(m sqldb.Moment, col sqldb.Column, zone *time.Location) (time.Time, error) {
	t := m.Wall
	switch {
	case col.Zoned && m.Logical == data.LogicalDate:
		t = sqldb.WallToInstant(t, zone)
	case col.Zoned:
		t = t.Add(-m.Offset)
	}
	switch {
	case t.Year() < 1 || t.Year() > 9999:
		return t, errors.New("the year is outside the column's range of 1 to 9999")
	case t.Nanosecond()%int(math.Pow10(9-col.Scale)) != 0:
		return t, sqldb.ErrRounded
	default:
		return t, nil
	}
}

// UTF16Length counts the units that text takes in UTF-16.
func UTF16Length(text string) (units int) {
	for _, r := range text {
		if units++; r > 0xffff {
			units++
		}
	}
	return units
}

// IsASCII reports whether text is the same in every character set that a database may have.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}
