package jdbc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	whitelistKey = "table.whitelist"
	blacklistKey = "table.blacklist"
	includeKey   = "table.include.list"
	excludeKey   = "table.exclude.list"
)

// selection is the options that pick tables.
type selection struct {
	whitelist, blacklist []string
	include, exclude     []*java.Regex
	// key is the first of those four options that is given, or "".
	key                           string
	types                         []string
	catalogPattern, schemaPattern string
	qualify                       bool
}

func declareSelection(o *plugin.Options) selection {
	var s selection
	list := func(key, doc string, traits ...plugin.Trait) []string {
		items := o.List(key, "", doc, traits...)
		if len(items) > 0 {
			if s.key != "" && s.key != includeKey {
				o.Fault(key, "cannot go with %s: remove one of them", s.key)
			}
			s.key = cmp.Or(s.key, key)
		}
		return items
	}
	patterns := func(key, doc string) (compiled []*java.Regex) {
		for _, pattern := range list(key, doc) {
			compiled = append(compiled, compile(o, key, pattern))
		}
		return compiled
	}
	s.whitelist = list(whitelistKey, "The tables to read, by their bare or qualified names. Letter case counts. Without any list, all tables are read.", plugin.Important)
	s.blacklist = list(blacklistKey, "The tables not to read, by their bare or qualified names.")
	s.include = patterns(includeKey, "Regular expressions for the qualified names of the tables to read, such as public\\.order_.*.")
	s.exclude = patterns(excludeKey, "Regular expressions for the qualified names of the tables not to read.")
	s.types = o.List("table.types", "TABLE", "The types of table to read: TABLE, VIEW, PARTITIONED TABLE, MATERIALIZED VIEW, FOREIGN TABLE, SYSTEM TABLE or SYSTEM VIEW.")
	s.catalogPattern = cmp.Or(o.String("catalog.pattern", "", "A LIKE pattern for the catalogs to look in.", plugin.NoDefault), "%")
	s.schemaPattern = cmp.Or(o.String("schema.pattern", "", "A LIKE pattern for the schemas to look in.", plugin.NoDefault), "%")
	s.qualify = o.Bool("table.names.qualify", true, "Whether statements and offsets name a table with its schema.")
	return s
}

func compile(o *plugin.Options, key, pattern string) *java.Regex {
	re, err := java.CompileRegex(pattern)
	if err != nil {
		o.Fault(key, "%q is not a regular expression: %v", pattern, err)
	}
	return re
}

// spellings returns the names under which a list may give a table.
func spellings(conn sqldb.Conn, id sqldb.TableID) []string {
	return append(conn.OtherNames(id), id.String(), id.Quoted(), id.Name)
}

func listed(list, names []string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return slices.Contains(names, item) })
}

// matches tries a table's qualified names.
func matches(conn sqldb.Conn, id sqldb.TableID, patterns ...*java.Regex) (bool, error) {
	for _, name := range append(conn.OtherNames(id), id.String()) {
		for _, re := range patterns {
			if ok, err := re.Matches(name); ok || err != nil {
				return ok, err
			}
		}
	}
	return false, nil
}

func (s *selection) hasType(table sqldb.Listed) bool {
	return slices.ContainsFunc(s.types, func(t string) bool { return strings.EqualFold(t, table.Type) })
}

func (s *selection) wants(conn sqldb.Conn, table sqldb.Listed) (bool, error) {
	names := spellings(conn, table.ID)
	if !s.hasType(table) || listed(s.blacklist, names) || len(s.whitelist) > 0 && !listed(s.whitelist, names) {
		return false, nil
	}
	if excluded, err := matches(conn, table.ID, s.exclude...); excluded || err != nil || len(s.include) == 0 {
		return !excluded, err
	}
	return matches(conn, table.ID, s.include...)
}

// find returns the tables to read, and all that there are.
func (s *selection) find(ctx context.Context, conn sqldb.Conn) (wanted []sqldb.TableID, all []sqldb.Listed, err error) {
	if all, err = conn.Tables(ctx, s.catalogPattern, s.schemaPattern); err != nil {
		return nil, nil, err
	}
	byName := map[string]sqldb.TableID{}
	for _, table := range all {
		ok, err := s.wants(conn, table)
		if err != nil {
			return nil, nil, err
		}
		id := table.ID
		if !s.qualify {
			id = sqldb.TableID{Name: id.Name}
		}
		switch other, taken := byName[id.Name]; {
		case !ok || other == id:
		case taken:
			return nil, nil, problemf(cmp.Or(s.key, whitelistKey),
				"tables %s and %s would share a topic: leave one out, by its qualified name or with schema.pattern (for MySQL, catalog.pattern)", other, id)
		default:
			byName[id.Name], wanted = id, append(wanted, id)
		}
	}
	return wanted, all, nil
}
