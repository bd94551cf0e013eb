package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// table is a table as information_schema shows it.
type table struct {
	sqldb.Table
	details []columnDetail
	engine  string
	// rollsBack says that the engine has transactions.
	rollsBack bool
	// unique holds the unique indexes on whole columns, and uniqueIndexes counts those and the others.
	unique        [][]string
	uniqueIndexes int
}

type columnDetail struct {
	sqlType
	// declared is the whole type, with the members of an ENUM.
	declared  string
	collation string
	// rights lists what the user may do with the column, such as select,insert.
	rights string
	// selfStamping says that a default or ON UPDATE sets the column to the current time.
	selfStamping bool
}

const (
	ofTable    = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
	tableQuery = `
SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE LIKE '%VIEW', ENGINE,
       (SELECT e.TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE)
FROM information_schema.TABLES t` + ofTable
	columnsQuery = `
SELECT COLUMN_NAME, COLUMN_TYPE, DATA_TYPE, COALESCE(CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION), COALESCE(DATETIME_PRECISION, NUMERIC_SCALE),
       IS_NULLABLE = 'YES', COLUMN_DEFAULT IS NOT NULL, LOWER(COLUMN_DEFAULT), LOWER(EXTRA), COLLATION_NAME, PRIVILEGES
FROM information_schema.COLUMNS` + ofTable + " ORDER BY ORDINAL_POSITION"
	indexQuery = `
SELECT INDEX_NAME, COLUMN_NAME, SUB_PART IS NULL AND COLUMN_NAME IS NOT NULL
FROM information_schema.STATISTICS` + ofTable + " AND NON_UNIQUE = 0 ORDER BY INDEX_NAME, SEQ_IN_INDEX"
)

// Describe implements sqldb.Conn.
func (c *conn) Describe(ctx context.Context, id sqldb.TableID) (*sqldb.Table, error) {
	t, err := c.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return &t.Table, nil
}

// complete gives a name its database.
func (c *conn) complete(id sqldb.TableID) (sqldb.TableID, error) {
	if id.Schema = cmp.Or(id.Schema, c.server.Database); id.Schema == "" {
		return id, plugin.Fatal(errors.New("no database is named for table " + id.Name + ": put one after the last / of connection.url"))
	}
	return id, nil
}

func (c *conn) describe(ctx context.Context, id sqldb.TableID) (*table, error) {
	id, err := c.complete(id)
	if err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, tableQuery, id.Schema, id.Name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || id.Catalog != "" {
		return nil, plugin.Fatal(fmt.Errorf("%w: %s", sqldb.ErrNoTable, id))
	}
	found := rows[0]
	t := &table{Table: sqldb.Table{ID: sqldb.TableID{Schema: found[0], Name: found[1]}, View: found.bool(2)}, engine: found[3], rollsBack: found[4] != "NO"}
	if rows, err = c.query(ctx, columnsQuery, id.Schema, id.Name); err != nil {
		return nil, err
	}
	for _, row := range rows {
		col, detail := c.types.catalogColumn(row)
		t.Columns, t.details = append(t.Columns, col), append(t.details, detail)
	}
	rows, err = c.query(ctx, indexQuery, id.Schema, id.Name)
	t.addIndexes(rows)
	return t, err
}

func (r typeRules) catalogColumn(row textRow) (sqldb.Column, columnDetail) {
	declared, byDefault, extra := row[1], row[7], row[8]
	detail := columnDetail{
		sqlType:  sqlType{base: row[2], unsigned: strings.Contains(declared, " unsigned"), size: row.int(3), scale: -1},
		declared: declared, collation: row[9], rights: row[10],
		selfStamping: strings.HasPrefix(byDefault, "current_timestamp") || strings.Contains(extra, "on update current_timestamp"),
	}
	if scale, err := strconv.Atoi(row[4]); err == nil {
		detail.scale = scale
	}
	if declared == "tinyint(1)" {
		detail.size = 1
	}
	col := sqldb.Column{
		Name: row[0], TypeName: declared, Nullable: row.bool(5), AutoIncrement: strings.Contains(extra, "auto_increment"),
		Generated: strings.Contains(extra, " generated"),
	}
	col.HasDefault = row.bool(6) && byDefault != "null" || col.AutoIncrement || col.Generated // MariaDB spells out a default of NULL
	r.describe(detail.sqlType, &col)
	return col, detail
}

func (t *table) addIndexes(rows []textRow) {
	for len(rows) > 0 {
		name, whole := rows[0][0], true
		var columns []string
		for ; len(rows) > 0 && rows[0][0] == name; rows = rows[1:] {
			columns, whole = append(columns, rows[0][1]), whole && rows[0].bool(2)
		}
		if t.uniqueIndexes++; whole {
			t.unique = append(t.unique, columns)
		}
		if name == "PRIMARY" {
			t.PrimaryKey = columns
		}
	}
}
