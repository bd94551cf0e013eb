package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// tableQuery also finds out whether the key has an index: one without is the rowid under another name.
const tableQuery = `
SELECT name, type = 'view', EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk')
FROM sqlite_schema t WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE`

const columnsQuery = `
SELECT name, type, NOT "notnull", dflt_value IS NOT NULL, hidden > 1, pk
FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid`

// Describe implements sqldb.Conn.
func (c *conn) Describe(ctx context.Context, id sqldb.TableID) (*sqldb.Table, error) {
	table := &sqldb.Table{}
	var keyIndexed bool
	err := c.db.QueryRowContext(ctx, tableQuery, id.Name).Scan(&table.ID.Name, &table.View, &keyIndexed)
	if errors.Is(err, sql.ErrNoRows) || id.Catalog != "" || id.Schema != "" && !strings.EqualFold(id.Schema, "main") {
		err = fmt.Errorf("%w: %s", sqldb.ErrNoTable, id)
	}
	if err != nil {
		return nil, c.classify(err)
	}
	key := map[int]string{}
	err = c.each(ctx, func(row *sql.Rows) error {
		var col sqldb.Column
		var keyPlace int
		err := row.Scan(&col.Name, &col.TypeName, &col.Nullable, &col.HasDefault, &col.Generated, &keyPlace)
		col.Kind, col.Precision, col.Scale = kindOf(col.TypeName)
		if keyPlace > 0 {
			key[keyPlace] = col.Name
			if !keyIndexed {
				col.AutoIncrement, col.HasDefault, col.Nullable = true, true, false
			}
		}
		table.Columns = append(table.Columns, col)
		return err
	}, columnsQuery, table.ID.Name)
	if err != nil {
		return nil, err
	}
	for _, place := range slices.Sorted(maps.Keys(key)) {
		table.PrimaryKey = append(table.PrimaryKey, key[place])
	}
	return table, nil
}

var typeSize = regexp.MustCompile(`\(\s*(\d{1,4})\s*(?:,\s*(\d{1,4})\s*)?\)`)

// kindOf is the type table. It goes by the declared name, since a schema cannot change with each row.
func kindOf(declared string) (kind sqldb.Kind, precision, scale int) {
	name, _, _ := strings.Cut(strings.ToUpper(declared), "(")
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(name, w) })
	}
	switch name = strings.TrimSpace(name); {
	case name == "BOOLEAN" || name == "BOOL":
		return sqldb.KindBool, 0, 0
	case name == "DATE":
		return sqldb.KindDate, 0, 0
	case name == "TIME":
		return sqldb.KindTime, 0, 0
	case name == "DATETIME" || strings.HasPrefix(name, "TIMESTAMP"):
		return sqldb.KindTimestamp, 0, 0
	case name == "NUMERIC" || name == "DECIMAL":
		if size := typeSize.FindStringSubmatch(declared); size != nil {
			precision, _ = strconv.Atoi(size[1])
			scale, _ = strconv.Atoi("0" + size[2])
		}
		if name == "DECIMAL" {
			return sqldb.KindDecimal, precision, scale
		}
		return sqldb.KindNumeric, precision, scale
	// The rest follows SQLite's rules of affinity. Every integer column can hold 64 bits.
	case has("INT") && !has("POINT", "INTERVAL"):
		return sqldb.KindInt64, 0, 0
	case has("CHAR", "CLOB", "TEXT"):
		return sqldb.KindText, 0, 0
	case has("BLOB", "BINARY"):
		return sqldb.KindBytes, 0, 0
	case has("REAL", "FLOA", "DOUBLE"):
		return sqldb.KindFloat64, 0, 0
	default:
		return sqldb.KindOther, 0, 0
	}
}
