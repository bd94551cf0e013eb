package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// loader writes with standard SQL's quotes. It inspects with backquotes, since a config is checked in a reader's session.
type loader struct {
	*conn
	clock sqldb.WriteClock
	// script is written while the server runs sent, whose outcome then arrives on running.
	script, sent script
	running      chan error
	// matched counts the rows that each set of the transaction has found.
	matched []uint64
}

// Loader implements sqldb.Writer.
func (c *conn) Loader(clock sqldb.WriteClock) sqldb.Loader { return &loader{conn: c, clock: clock} }

const maxNameLength = 64

// Spell implements sqldb.Loader. MySQL reads a name the same with and without quotes, so nothing is folded.
func (*loader) Spell(name string) (string, error) {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.TrimRight(name, " \t\r\n") != name ||
		strings.ContainsFunc(name, func(r rune) bool { return r == 0 || r > 0xffff }) {
		return "", errors.New("a name in MySQL has 1 to 64 characters from U+0001 to U+FFFF, and does not end in a space")
	}
	return name, nil
}

// Lacks implements sqldb.Loader. The server checks rights when it prepares a statement, and does not run it.
func (l *loader) Lacks(ctx context.Context, id sqldb.TableID, rights ...sqldb.Right) (lacking []sqldb.Right, err error) {
	for _, right := range rights {
		var has bool
		switch right {
		case sqldb.RightCreate:
			has, err = l.mayPrepare(ctx, "CREATE TABLE "+backquoted(id)+" (a int)")
		case sqldb.RightDelete:
			has, err = l.mayPrepare(ctx, "DELETE FROM "+backquoted(id))
		default:
			var t *table
			t, err = l.describe(ctx, id)
			has = err == nil && slices.ContainsFunc(t.details, func(c columnDetail) bool { return strings.Contains(c.rights, strings.ToLower(string(right))) })
		}
		if err != nil {
			return nil, err
		}
		if !has {
			lacking = append(lacking, right)
		}
	}
	return lacking, nil
}

func (l *loader) mayPrepare(ctx context.Context, statement string) (bool, error) {
	defer l.session.Watch(ctx)()
	prepared, err := l.session.Prepare(statement)
	switch ErrorCode(err) {
	case wire.ER_TABLEACCESS_DENIED_ERROR, wire.ER_DBACCESS_DENIED_ERROR, wire.ER_BAD_DB_ERROR:
		return false, nil
	}
	if err == nil {
		err = prepared.Close()
	}
	return true, l.session.Classify(err)
}

type destination struct {
	*loader
	table  *table
	layout sqldb.Layout
}

// Inspect implements sqldb.Loader.
func (l *loader) Inspect(ctx context.Context, id sqldb.TableID) (sqldb.Destination, error) {
	t, err := l.describe(ctx, id)
	if err != nil {
		return nil, err
	}
	d := &destination{loader: l, table: t}
	// Read before the rest, the version is out of date if the table changes in between.
	if d.layout.Version, err = d.version(ctx); err != nil {
		return nil, err
	}
	if t, err = l.describe(ctx, id); err != nil {
		return nil, err
	}
	if !t.rollsBack {
		return nil, plugin.Fatal(fmt.Errorf("table %s uses the engine %s, which cannot undo a batch that fails: run ALTER TABLE %s ENGINE=InnoDB", t.ID, t.engine, t.ID))
	}
	d.table, d.layout.Table, d.layout.Unique = t, &t.Table, t.unique
	d.layout.Linked, err = d.linked(ctx)
	return d, err
}

// Layout implements sqldb.Destination.
func (d *destination) Layout() *sqldb.Layout { return &d.layout }

var nextID = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (d *destination) version(ctx context.Context) (string, error) {
	id := d.table.ID
	if !d.table.View {
		rows, err := d.query(ctx, "SHOW CREATE TABLE "+backquoted(id))
		switch code := ErrorCode(err); {
		case err == nil:
			return nextID.ReplaceAllString(rows[0][1], ""), nil
		case code == wire.ER_NO_SUCH_TABLE:
			return "", nil
		case code != wire.ER_TABLEACCESS_DENIED_ERROR: // rights on single columns do not allow it
			return "", err
		}
	}
	rows, err := d.query(ctx, columnsQuery, id.Schema, id.Name)
	return fmt.Sprint(rows), err
}

const linksQuery = `
SELECT EXISTS (SELECT 1 FROM information_schema.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = ? AND EVENT_OBJECT_TABLE = ?)
    OR EXISTS (SELECT 1 FROM information_schema.REFERENTIAL_CONSTRAINTS
               WHERE CONSTRAINT_SCHEMA = ? AND TABLE_NAME = ? OR UNIQUE_CONSTRAINT_SCHEMA = ? AND REFERENCED_TABLE_NAME = ?)`

var triggerGrant = regexp.MustCompile(`^GRANT (?:ALL PRIVILEGES|[A-Z, ]*\bTRIGGER\b[A-Z, ]*) ON (.*?) TO `)

// linked assumes triggers unless the user may see that there are none.
func (d *destination) linked(ctx context.Context) (bool, error) {
	id := d.table.ID
	if d.table.View || d.table.uniqueIndexes > 1 {
		return true, nil
	}
	rows, err := d.query(ctx, linksQuery, id.Schema, id.Name, id.Schema, id.Name, id.Schema, id.Name)
	if err != nil || rows[0].bool(0) {
		return true, err
	}
	rows, err = d.query(ctx, "SHOW GRANTS")
	scopes := []string{"*.*", sqldb.Quote(id.Schema) + ".*", id.Quoted()}
	return !slices.ContainsFunc(rows, func(grant textRow) bool {
		parts := triggerGrant.FindStringSubmatch(grant[0])
		return parts != nil && slices.Contains(scopes, strings.ReplaceAll(parts[1], "`", `"`))
	}), err
}
