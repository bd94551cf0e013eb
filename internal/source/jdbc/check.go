package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (plugin.Faults, error) {
	return s.survey(ctx, func(shape) {})
}

// Advise gives the worker's inspection what is worth knowing of a config that has no fault.
func (s *source) Advise(ctx context.Context) (notices plugin.Faults) {
	_, _ = s.survey(ctx, func(sh shape) {
		if notice := (plugin.Fault{Key: sqldb.URLKey, Message: sh.gap}); sh.gap != "" && !slices.Contains(notices, notice) {
			notices = append(notices, notice)
		}
	})
	return notices
}

// survey finds the config's faults, and calls sound for each relation that has none.
func (s *source) survey(ctx context.Context, sound func(shape)) (plugin.Faults, error) {
	var faults plugin.Faults
	// note makes a fault of an error, unless it only shows that the database is away.
	note := func(key string, err error, fix string) error {
		if err == nil || isOutage(err) || ctx.Err() != nil {
			return plugin.Outage(err)
		}
		if p, ok := errors.AsType[*problem](err); ok {
			key, fix = p.key, ""
		}
		faults.Add(key, "%v%s", err, fix)
		return nil
	}
	conn, err := s.db.Connect(ctx, sqldb.ForReading)
	if err != nil {
		err = note(sqldb.URLKey, err, "")
		return faults, err
	}
	defer conn.Close()

	key := s.queryKey
	var tables []sqldb.TableID
	if s.query == "" {
		var all []sqldb.Listed
		if tables, all, err = s.tables.find(ctx, conn); err != nil {
			err = note(sqldb.URLKey, err, "")
			return faults, err
		}
		key, faults = cmp.Or(s.tables.key, whitelistKey), s.tables.missing(conn, all)
	}
	for _, r := range s.relations(tables) {
		sh, err := s.inspect(ctx, conn, r)
		if err == nil {
			sound(sh)
			continue
		}
		fix := ""
		if errors.Is(err, sqldb.ErrDenied) && r.Query == "" {
			fix = fmt.Sprintf(": run GRANT SELECT ON %s, or leave the table out", r.Table.Quoted())
		}
		if err := note(key, s.explain(r, err), fix); err != nil {
			return nil, err
		}
	}
	return faults, nil
}

// missing reports the names in table.whitelist that select no table.
func (s *selection) missing(conn sqldb.Conn, all []sqldb.Listed) (faults plugin.Faults) {
	byName := map[string]sqldb.Listed{}
	var known []string
	for _, table := range all {
		for _, name := range spellings(conn, table.ID) {
			if other, taken := byName[name]; !taken || !s.hasType(other) {
				byName[name] = table
			}
		}
		if s.hasType(table) {
			known = append(known, table.ID.Name, table.ID.String())
		}
	}
	for _, name := range slices.Compact(slices.Clone(s.whitelist)) {
		switch table, found := byName[name]; {
		case found && !s.hasType(table):
			faults.Add("table.types", "%s is a %s: add that to table.types", table.ID, table.Type)
		case !found && plugin.Nearest(name, known) != "":
			faults.Add(whitelistKey, "there is no table %s; did you mean %s?", name, plugin.Nearest(name, known))
		case !found:
			faults.Add(whitelistKey, "there is no table %s: create it, let the user select from it, or check its name, schema.pattern, catalog.pattern and the database in connection.url", name)
		}
	}
	return faults
}
