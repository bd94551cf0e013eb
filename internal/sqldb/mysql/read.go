package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// backquote quotes a name under any sql_mode. A reader keeps the server's, since the user's query is written for it.
func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func backquoted(id sqldb.TableID) string {
	return sqldb.Syntax{Quote: backquote}.From(sqldb.Relation{Table: id})
}

// stampShift is how far the session shows the stamps ahead of their keys.
func (c *conn) stampShift(keys sqldb.Keys) time.Duration {
	if keys.Stamped() && keys.Stamps[0].Zoned {
		return c.zone.offset
	}
	return 0
}

const stampLayout = "'2006-01-02 15:04:05.000000'"

func (c *conn) syntax(keys sqldb.Keys) sqldb.Syntax {
	return sqldb.Syntax{Quote: backquote, BareQuery: true, StampLiteral: func(t time.Time) string {
		switch t = t.UTC().Add(c.stampShift(keys)); {
		case t.Year() < 0:
			return "'0000-00-00 00:00:00'"
		case t.Year() > 9999:
			return "'9999-12-31 23:59:59.999999'"
		default:
			return t.Format(stampLayout)
		}
	}}
}

const listQuery = `
SELECT TABLE_SCHEMA, TABLE_NAME,
       CONCAT(IF(TABLE_SCHEMA IN ('mysql', 'sys', 'information_schema', 'performance_schema'), 'SYSTEM ', ''),
              CASE WHEN TABLE_TYPE LIKE '%VIEW' THEN 'VIEW' WHEN TABLE_TYPE = 'SEQUENCE' THEN 'SEQUENCE' ELSE 'TABLE' END)
FROM information_schema.TABLES WHERE TABLE_SCHEMA `

// Tables implements sqldb.Reader. Like Java's drivers, it looks in every database unless it is told otherwise.
func (c *conn) Tables(ctx context.Context, pattern, schemaPattern string) ([]sqldb.Listed, error) {
	if c.bySchemaPattern {
		pattern = schemaPattern
	}
	operator := "LIKE"
	if pattern == "%" && c.ownDatabaseOnly {
		operator, pattern = "=", c.server.Database
	}
	rows, err := c.query(ctx, listQuery+operator+" ? ORDER BY 1, 2", pattern)
	tables := make([]sqldb.Listed, len(rows))
	for i, row := range rows {
		tables[i] = sqldb.Listed{ID: sqldb.TableID{Schema: row[0], Name: row[1]}, Type: row[2]}
	}
	return tables, err
}

// OtherNames implements sqldb.Reader.
func (*conn) OtherNames(sqldb.TableID) []string { return nil }

// Now implements sqldb.Reader.
//
// NOW() puts the server's wall time in a DATETIME, whatever db.timezone says. If the two differ,
// and the column does not stamp itself, either may be in use, and only the earlier is safe.
func (c *conn) Now(ctx context.Context, keys sqldb.Keys) (time.Time, error) {
	if err := c.syncZone(ctx); err != nil {
		return time.Time{}, err
	}
	rows, err := c.query(ctx, "SELECT UTC_TIMESTAMP(6)")
	if err != nil {
		return time.Time{}, err
	}
	now, err := time.Parse(time.DateTime, rows[0][0])
	if err != nil || !slices.ContainsFunc(keys.Stamps, func(c sqldb.Column) bool { return !c.Zoned }) {
		return now, plugin.Fatal(err)
	}
	ahead := now.Add(c.zone.offset).Sub(sqldb.InstantToWall(now, c.Zone))
	if ahead < 0 || keys.Stamps[0].HasDefault && !keys.Stamps[0].Zoned {
		now = now.Add(ahead)
	}
	return now, nil
}

// Columns implements sqldb.Reader. Of a table's timestamps, those that stamp themselves have a default.
func (c *conn) Columns(ctx context.Context, r sqldb.Relation) (columns []sqldb.Column, err error) {
	err = c.session.Stream(ctx, "SELECT * FROM "+c.syntax(sqldb.Keys{}).From(r)+" LIMIT 0", func(fields []*wire.Field) (RowFunc, error) {
		columns = c.types.resultColumns(fields)
		return func([][]byte) error { return nil }, nil
	})
	if code := ErrorCode(err); code == wire.ER_TABLEACCESS_DENIED_ERROR || code == wire.ER_COLUMNACCESS_DENIED_ERROR {
		return nil, plugin.Fatal(fmt.Errorf("%w (%w)", sqldb.ErrDenied, err))
	}
	if err != nil || r.Query != "" {
		return columns, err
	}
	t, err := c.describe(ctx, r.Table)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		if j := sqldb.FindColumn(t.Columns, columns[i].Name); j >= 0 {
			columns[i].HasDefault = t.details[j].selfStamping
		}
	}
	return columns, nil
}

// FindKey implements sqldb.Reader.
func (c *conn) FindKey(ctx context.Context, r *sqldb.Range, probe sqldb.Probe) (key sqldb.Key, found bool, err error) {
	syntax := c.syntax(r.Keys)
	statement := syntax.Probe(r, probe)
	if probe == sqldb.ProbeGapless { // older servers cannot number rows, and newer ones number them without a sign
		statement = syntax.NextIDs(r)
		key = *r.After
	}
	err = c.session.Stream(ctx, statement, func(fields []*wire.Field) (RowFunc, error) {
		reader := keyReader{id: idReader(fields[0])}
		if r.Stamped() && probe != sqldb.ProbeNull {
			reader = keyReader{stamps: []int{0}, shift: c.stampShift(r.Keys)}
		}
		return func(cells [][]byte) error {
			if cells[0] == nil {
				return nil
			}
			next, err := reader.read(cells)
			if probe != sqldb.ProbeGapless || next.ID == key.ID+1 {
				key, found = next, true
			}
			return err
		}, nil
	})
	return key, found, err
}

// Scan implements sqldb.Reader. The server sends rows as fast as the socket takes them, which bounds the memory.
func (c *conn) Scan(ctx context.Context, r *sqldb.Range, m sqldb.Mapping, each func(*sqldb.Row) error) error {
	if err := c.syncZone(ctx); err != nil {
		return err
	}
	return c.session.Stream(ctx, c.syntax(r.Keys).Select(r, "*"), func(fields []*wire.Field) (RowFunc, error) {
		plan, err := c.planScan(r, m, fields)
		return func(cells [][]byte) error {
			row, err := plan.decode(cells)
			if err != nil {
				return err
			}
			return each(row)
		}, err
	})
}
