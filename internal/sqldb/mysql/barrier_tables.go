package mysql

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// glances is how often one look at a barrier tries to catch a busy table between two statements.
const glances = 20

// uses counts the running statements that have each table open, which any user who may select from it is told.
// A table that the server has not opened lately is left out.
func (c *conn) uses(ctx context.Context, tables []sqldb.TableID) (map[sqldb.TableID]int64, error) {
	uses := map[sqldb.TableID]int64{}
	for _, id := range tables {
		rows, err := c.query(ctx, "SHOW OPEN TABLES FROM "+backquote(id.Schema)+" WHERE LOWER(`Table`) = LOWER(?)", id.Name)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			uses[id] += row.int(2)
		}
	}
	return uses, nil
}

// stillInUse drops the tables that are idle for a moment: every statement that had one open before has ended.
func (c *conn) stillInUse(ctx context.Context, tables []sqldb.TableID) ([]sqldb.TableID, error) {
	for i := 0; i < glances && len(tables) > 0; i++ {
		uses, err := c.uses(ctx, tables)
		if err != nil {
			return tables, err
		}
		tables = slices.DeleteFunc(tables, func(id sqldb.TableID) bool { return uses[id] == 0 })
	}
	return tables, nil
}

// tablesNamedIn returns the tables whose names are words of a query, and whether no view's is.
// A word that only looks like a table costs a needless wait.
func (c *conn) tablesNamedIn(ctx context.Context, query string) (tables []sqldb.TableID, all bool, err error) {
	rows, err := c.query(ctx, listQuery+"LIKE '%'")
	query, all = strings.ToLower(strings.NewReplacer("``", "`", `""`, `"`).Replace(query)), true
	names := func(name string) bool {
		name = strings.ToLower(name)
		return strings.Contains(query, name) && regexp.MustCompile(`(^|\W)`+regexp.QuoteMeta(name)+`($|\W)`).MatchString(query)
	}
	for _, row := range rows {
		switch id := (sqldb.TableID{Schema: row[0], Name: row[1]}); {
		case !names(id.Name), !strings.EqualFold(id.Schema, c.server.Database) && !names(id.Schema):
		case strings.HasSuffix(row[2], "VIEW"):
			all = false
		default:
			tables = append(tables, id)
		}
	}
	return tables, all, err
}
