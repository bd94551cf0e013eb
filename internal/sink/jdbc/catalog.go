package jdbc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// catalog finds, creates and extends tables, and remembers them.
type catalog struct {
	*config
	loader sqldb.Loader
	log    *slog.Logger
	// byRoute and byID hold the same tables: topics that share a table must share its order.
	byRoute map[route]*table
	byID    map[sqldb.TableID]*table
	// found holds the routes that have had a table.
	found map[route]bool
	// compiled is roughly how many slots the tables' shapes have.
	compiled int
}

// table is a destination, and what the batch being gathered holds for it.
type table struct {
	*sqldb.Layout
	destination sqldb.Destination
	// asked is the name under which it was found.
	asked sqldb.TableID
	order tableOrder

	// shapes goes by name, which is made of the numbers in slots.
	shapes   map[string]*shape
	slots    map[slot]int
	name     []byte
	compiled *int
}

func newCatalog(c *config, conn sqldb.Conn, log *slog.Logger) *catalog {
	return &catalog{config: c, loader: conn.Loader(c.clock), log: log, byRoute: map[route]*table{}, found: map[route]bool{}, byID: map[sqldb.TableID]*table{}}
}

func (c *catalog) forget() {
	clear(c.byRoute)
	clear(c.byID)
	c.compiled = 0
}

// find returns a route's table, or nil and the name to create.
func (c *catalog) find(ctx context.Context, r route) (_ *table, missing sqldb.TableID, _ error) {
	if t := c.byRoute[r]; t != nil {
		return t, missing, nil
	}
	var unnameable error
	for i, parts := range c.names.candidates(r) {
		id, err := c.spell(parts)
		if i == 0 {
			missing, unnameable = id, err
		}
		if err != nil {
			continue
		}
		t, err := c.inspect(ctx, id)
		switch {
		case err == nil:
			c.byRoute[r], c.found[r] = t, true
			return t, missing, nil
		case i == 0 && !errors.Is(err, sqldb.ErrNoTable), isOutage(err):
			return nil, missing, err
		}
		// The topic's first parts need not be a database or schema that the user may look into.
	}
	return nil, missing, unnameable
}

func (c *catalog) inspect(ctx context.Context, id sqldb.TableID) (*table, error) {
	d, err := c.loader.Inspect(ctx, id)
	if err != nil {
		return nil, err
	}
	layout := d.Layout()
	switch known := c.byID[layout.ID]; {
	case known != nil:
		return known, nil
	case layout.View && !c.views && c.debezium != nil:
		return nil, plugin.Fatal(fmt.Errorf("%s is a view: name a table in %s", layout.ID, c.terms.format))
	case layout.View && !c.views:
		return nil, plugin.Fatal(fmt.Errorf("%s is a view: add VIEW to table.types to write to it", layout.ID))
	case !layout.View && !c.tables:
		return nil, plugin.Fatal(fmt.Errorf("%s is a table: add TABLE to table.types to write to it", layout.ID))
	}
	c.byID[layout.ID] = c.newTable(d, id)
	return c.byID[layout.ID], nil
}

func (c *catalog) newTable(d sqldb.Destination, asked sqldb.TableID) *table {
	return &table{destination: d, Layout: d.Layout(), asked: asked, shapes: map[string]*shape{}, slots: map[slot]int{}, compiled: &c.compiled}
}

// changed reports whether a table is no longer as it is remembered.
func (c *catalog) changed(ctx context.Context, t *table) (bool, error) {
	now, err := c.loader.Inspect(ctx, t.asked)
	if errors.Is(err, sqldb.ErrNoTable) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return now.Layout().Version != t.Version, nil
}

func (c *config) missingTable(id sqldb.TableID) error {
	return fmt.Errorf("table %s does not exist: create it, correct %s, or set %s", id.Quoted(), c.terms.format, c.terms.create)
}

// lost classes the error of a missing table. One that the task has written to is likely being made again,
// which is worth waiting for. One that never was there is a mistake in the config.
func (c *catalog) lost(r route, err error) error {
	if c.found[r] {
		return plugin.Early(0, plugin.ForEver, err)
	}
	return plugin.Fatal(err)
}

func (c *config) missingKey(t *table, name string) error {
	return fmt.Errorf("table %s has no column %q for the key: correct %s, or add the column", t.ID, name, c.terms.keyFields)
}

// create makes a route's table. It does not matter if another task was first.
func (c *catalog) create(ctx context.Context, r route, id sqldb.TableID, inputs []sqldb.Input, key []string) (*table, error) {
	if len(inputs) == 0 {
		return nil, plugin.BadRecord(fmt.Errorf("the record has only nulls, which give no types for the columns of table %s: create the table", id.Quoted()))
	}
	failure := c.loader.Create(ctx, id, inputs, key)
	if isOutage(failure) {
		return nil, failure
	}
	if failure == nil {
		c.log.Info("created a table", "table", id.String())
	}
	t, _, err := c.find(ctx, r)
	switch {
	case t != nil || err != nil:
		return t, err
	case failure == nil:
		return nil, plugin.Outage(sqldb.ErrChanged)
	default:
		return nil, fmt.Errorf("cannot create table %s: %w", id.Quoted(), failure)
	}
}

// errExtended says that the table has new columns, so that what was planned for it is out of date.
var errExtended = fmt.Errorf("columns were added: %w", sqldb.ErrChanged)

// extend adds columns, and returns errExtended or what went wrong. If another task
// was first, the error is followed by finding that the table has changed.
func (c *catalog) extend(ctx context.Context, t *table, fields []field, sampled func() map[string]*sample) error {
	for _, f := range fields {
		switch {
		case f.isKey():
			return plugin.Fatal(c.missingKey(t, f.column))
		case !c.autoEvolve || t.View:
			return plugin.BadRecord(fmt.Errorf("table %s has no column %q: add it, set %s (not for a view), or leave the field out with %s",
				t.ID, f.column, c.terms.evolve, c.terms.filter))
		}
	}
	for _, f := range c.newColumns(fields, sampled) {
		if err := t.destination.Add(ctx, f); err != nil {
			return fmt.Errorf("cannot add column %q to table %s: %w", f.Name, t.ID, err)
		}
		c.log.Info("added a column", "table", t.ID.String(), "column", f.Name)
	}
	return errExtended
}

// matchColumns returns each field's column, or -1. A field takes the column of its
// name, or else one that no other field has taken and that differs only in letter case.
func matchColumns(columns []sqldb.Column, fields []field) []int {
	places := make([]int, len(fields))
	for i, f := range fields {
		places[i] = slices.IndexFunc(columns, func(c sqldb.Column) bool { return c.Name == f.column })
	}
	for i, f := range fields {
		if places[i] < 0 {
			if place := sqldb.FindColumn(columns, f.column); !slices.Contains(places, place) {
				places[i] = place
			}
		}
	}
	return places
}

// checkUnique says why an upsert cannot match rows on these columns, if it cannot.
func (c *config) checkUnique(t *table, key []string) error {
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	if t.View || slices.ContainsFunc(t.Unique, func(unique []string) bool { return slices.Equal(sorted(unique), sorted(key)) }) {
		return nil
	}
	return fmt.Errorf("an upsert needs a primary key or unique index on just (%s) in table %s, and not a deferrable one: add it, or correct %s",
		strings.Join(key, ", "), t.ID, c.terms.keyFields)
}

func isOutage(err error) bool { return plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage }
