package jdbc

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	idNameKey    = "incrementing.column.name"
	stampNameKey = "timestamp.column.name"
)

// columnChoice names columns: the same for every table, or by a table's name.
type columnChoice struct {
	// key is the option that made the choice.
	key      string
	names    []string
	mappings []columnMapping
}

type columnMapping struct {
	tables *java.Regex
	names  []string
}

func declareIDColumn(o *plugin.Options) columnChoice {
	c := columnChoice{key: idNameKey}
	if name := o.String(idNameKey, "", "The integer column whose values rise with each insert. By default, the table's auto-increment column.", plugin.Important); name != "" {
		c.names = []string{name}
	}
	c.declareMappings(o, "incrementing.column.mapping", "regex:column", "The incrementing column for each table",
		func(column string) []string { return []string{column} })
	return c
}

func declareStampColumns(o *plugin.Options) columnChoice {
	c := columnChoice{key: stampNameKey}
	c.names = o.List(stampNameKey, "", "The column that every insert and update sets to the current time. Of several, the first that is not NULL counts.", plugin.Important)
	c.declareMappings(o, "timestamp.columns.mapping", "regex:[column|column]", "The timestamp columns for each table",
		func(columns string) []string {
			return strings.Split(strings.TrimSuffix(strings.TrimPrefix(columns, "["), "]"), "|")
		})
	return c
}

func (c *columnChoice) declareMappings(o *plugin.Options, key, form, purpose string, split func(string) []string) {
	for _, item := range o.List(key, "", purpose+", as a list of "+form+". Exactly one regex must match a table's qualified name.") {
		colon := strings.LastIndexByte(item, ':')
		names := split(strings.TrimSpace(item[colon+1:]))
		for i := range names {
			names[i] = strings.TrimSpace(names[i])
		}
		switch {
		case colon <= 0 || slices.Contains(names, ""):
			o.Fault(key, "%q is not of the form %s", item, form)
		case len(c.names) > 0:
			o.Fault(key, "cannot go with %s: remove one of them", c.key)
		default:
			c.key, c.mappings = key, append(c.mappings, columnMapping{compile(o, key, strings.TrimSpace(item[:colon])), names})
		}
	}
}

// pick returns the chosen columns of a table.
func (c *columnChoice) pick(conn sqldb.Conn, id sqldb.TableID, columns []sqldb.Column) ([]sqldb.Column, error) {
	names, matched := c.names, 0
	for _, m := range c.mappings {
		ok, err := matches(conn, id, m.tables)
		if err != nil {
			return nil, err
		}
		if ok {
			names, matched = m.names, matched+1
		}
	}
	if len(c.mappings) > 0 && matched != 1 {
		return nil, problemf(c.key, "%d entries of %s match it, and exactly one must", matched, c.key)
	}
	picked := make([]sqldb.Column, len(names))
	for i, name := range names {
		at := sqldb.FindColumn(columns, name)
		if at < 0 {
			return nil, problemf(c.key, "there is no column %s: set %s to one of %s", sqldb.Quote(name), c.key, columnNames(columns))
		}
		picked[i] = columns[at]
	}
	return picked, nil
}

func columnNames(columns []sqldb.Column) string {
	names := make([]string, len(columns))
	for i, col := range columns {
		names[i] = sqldb.Quote(col.Name)
	}
	return strings.Join(names, ", ")
}

// shape is what must be known of a relation to poll it.
type shape struct {
	keys sqldb.Keys
	// writers is nil in bulk mode.
	writers sqldb.Writers
	// gap warns that rows can be missed, and is empty if they cannot.
	gap string
	// distinctIDs says that an id that was read will not be given to another row.
	distinctIDs bool
	// primaryKey tells a table's rows apart in mode timestamp.
	primaryKey []string
	// skipsNulls says that some rows have a NULL key, and that the config allows it.
	skipsNulls bool
}

// inspect finds a relation's keys, and fails if it cannot be polled by them.
func (s *source) inspect(ctx context.Context, conn sqldb.Conn, r sqldb.Relation) (sh shape, err error) {
	columns, err := conn.Columns(ctx, r)
	if err != nil {
		return sh, err
	}
	if _, _, err := s.mapping.Compile(r, columns); err != nil {
		return sh, err
	}
	if s.stamped {
		if sh.keys.Stamps, err = s.stampColumns(conn, r, columns); err != nil {
			return sh, err
		}
	}
	if s.numbered {
		if sh.keys.ID, err = s.idColumn(conn, r, columns); err != nil {
			return sh, err
		}
	}
	if sh.keys.None() {
		return sh, nil
	}
	if sh.skipsNulls, err = s.checkNulls(ctx, conn, r, sh.keys); err != nil {
		return sh, err
	}
	if s.stamped != s.numbered && r.Query == "" { // a join can repeat an id
		table, err := conn.Describe(ctx, r.Table)
		if err != nil {
			return sh, err
		}
		if s.stamped {
			sh.primaryKey = table.PrimaryKey
		} else {
			sh.distinctIDs = sh.keys.ID.AutoIncrement && !table.View || slices.Equal(table.PrimaryKey, []string{sh.keys.ID.Name})
		}
	}
	sh.writers, err = conn.Writers(ctx, r, sh.keys)
	// With a delay, the user has said how late a row can be.
	if w, fallible := sh.writers.(sqldb.Fallible); fallible && w.Gap() != "" && (!s.stamped || s.delay <= 0) {
		sh.gap = "a row that commits late can be missed, since " + w.Gap()
	}
	return sh, err
}

func (s *source) stampColumns(conn sqldb.Conn, r sqldb.Relation, columns []sqldb.Column) ([]sqldb.Column, error) {
	stamps, err := s.stamps.pick(conn, r.Table, columns)
	for _, col := range stamps {
		if col.Kind != sqldb.KindTimestamp {
			return nil, problemf(s.stamps.key, "column %s is of type %q, not a timestamp: set %s to one that is", sqldb.Quote(col.Name), col.TypeName, s.stamps.key)
		}
		if col.Zoned != stamps[0].Zoned && s.db.Zone != time.UTC {
			return nil, problemf(s.stamps.key, "of columns %s, only some have a time zone: give them one type, or cast them in query", columnNames(stamps))
		}
	}
	return stamps, err
}

func (s *source) idColumn(conn sqldb.Conn, r sqldb.Relation, columns []sqldb.Column) (*sqldb.Column, error) {
	picked, err := s.ids.pick(conn, r.Table, columns)
	if err != nil {
		return nil, err
	}
	if len(picked) == 0 {
		at := slices.IndexFunc(columns, func(c sqldb.Column) bool { return c.AutoIncrement })
		if at < 0 {
			return nil, problemf(idNameKey, "no column is auto-increment: set %s to one of %s", idNameKey, columnNames(columns))
		}
		picked = columns[at:]
	}
	id := &picked[0]
	if whole := (id.Kind == sqldb.KindNumeric || id.Kind == sqldb.KindDecimal) && id.Scale <= 0; !whole && !id.Kind.IsInt() {
		return nil, problemf(s.ids.key, "column %s is of type %q, not an integer: set %s to one that is, or use mode timestamp",
			sqldb.Quote(id.Name), id.TypeName, s.ids.key)
	}
	return id, nil
}

// checkNulls judges a table by its declaration, as Java does. A query's columns often pass for nullable, so it is judged by its rows.
func (s *source) checkNulls(ctx context.Context, conn sqldb.Conn, r sqldb.Relation, keys sqldb.Keys) (skips bool, err error) {
	var key, names string
	switch {
	case keys.ID != nil && keys.ID.Nullable:
		key, names = s.ids.key, sqldb.Quote(keys.ID.Name)
	case keys.Stamped() && !slices.ContainsFunc(keys.Stamps, func(c sqldb.Column) bool { return !c.Nullable }):
		key, names = s.stamps.key, columnNames(keys.Stamps)
	default:
		return false, nil
	}
	const allow = "or set validate.non.null=false to leave such rows out"
	if s.validateNonNull && r.Query == "" {
		return false, problemf(key, "column %s can be NULL, and a row with NULL there is never read: make it NOT NULL, %s", names, allow)
	}
	_, skips, err = conn.FindKey(ctx, &sqldb.Range{Relation: r, Keys: keys}, sqldb.ProbeNull)
	if skips && s.validateNonNull {
		return false, problemf(key, "some rows have NULL as their id or stamp, and would never be read: give them one with COALESCE, %s", allow)
	}
	return skips, err
}
