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
	// byTopic and byID hold the same tables: topics that share a table must share its order.
	byTopic map[string]*table
	byID    map[sqldb.TableID]*table
}

// table is a destination, and what the batch being gathered holds for it.
type table struct {
	*sqldb.Layout
	destination sqldb.Destination
	// asked is the name under which it was found.
	asked sqldb.TableID
	order tableOrder
}

func newCatalog(c *config, conn sqldb.Conn, log *slog.Logger) *catalog {
	return &catalog{config: c, loader: conn.Loader(c.clock), log: log, byTopic: map[string]*table{}, byID: map[sqldb.TableID]*table{}}
}

func (c *catalog) forget() {
	clear(c.byTopic)
	clear(c.byID)
}

// find returns a topic's table, or nil and the name to create.
func (c *catalog) find(ctx context.Context, topic string) (_ *table, missing sqldb.TableID, _ error) {
	if t := c.byTopic[topic]; t != nil {
		return t, missing, nil
	}
	var unnameable error
	for i, parts := range c.names.candidates(topic) {
		id, err := spell(c.loader, parts)
		if i == 0 {
			missing, unnameable = id, err
		}
		if err != nil {
			continue
		}
		t, err := c.inspect(ctx, id)
		switch {
		case err == nil:
			c.byTopic[topic] = t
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
	case layout.View && !c.views:
		return nil, plugin.Fatal(fmt.Errorf("%s is a view: add VIEW to table.types to write to it", layout.ID))
	case !layout.View && !c.tables:
		return nil, plugin.Fatal(fmt.Errorf("%s is a table: add TABLE to table.types to write to it", layout.ID))
	}
	t := &table{destination: d, Layout: layout, asked: id}
	c.byID[layout.ID] = t
	return t, nil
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

func missingTable(id sqldb.TableID) error {
	return fmt.Errorf("table %s does not exist: create it, correct %s, or set auto.create=true", id.Quoted(), formatKey)
}

func missingKey(t *table, name string) error {
	return fmt.Errorf("table %s has no column %q for the key: correct pk.fields, or add the column", t.ID, name)
}

// create makes a topic's table. It does not matter if another task was first.
func (c *catalog) create(ctx context.Context, topic string, id sqldb.TableID, fields []field, key []string) (*table, error) {
	inputs := make([]sqldb.Input, len(fields))
	for i, f := range fields {
		inputs[i] = f.Input
	}
	failure := c.loader.Create(ctx, id, inputs, key)
	if isOutage(failure) {
		return nil, failure
	}
	if failure == nil {
		c.log.Info("created a table", "table", id.String())
	}
	t, _, err := c.find(ctx, topic)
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
func (c *catalog) extend(ctx context.Context, t *table, fields []field) error {
	for _, f := range fields {
		switch {
		case f.key:
			return plugin.Fatal(missingKey(t, f.Name))
		case !c.autoEvolve || t.View:
			return plugin.BadRecord(fmt.Errorf("table %s has no column %q: add it, set auto.evolve=true (not for a view), or leave the field out with fields.whitelist", t.ID, f.Name))
		}
	}
	for _, f := range fields {
		if err := t.destination.Add(ctx, f.Input); err != nil {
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
		places[i] = slices.IndexFunc(columns, func(c sqldb.Column) bool { return c.Name == f.Name })
	}
	for i, f := range fields {
		if places[i] < 0 {
			if place := sqldb.FindColumn(columns, f.Name); !slices.Contains(places, place) {
				places[i] = place
			}
		}
	}
	return places
}

// checkUnique says why an upsert cannot match rows on these columns, if it cannot.
func checkUnique(t *table, key []string) error {
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	if t.View || slices.ContainsFunc(t.Unique, func(unique []string) bool { return slices.Equal(sorted(unique), sorted(key)) }) {
		return nil
	}
	return fmt.Errorf("an upsert needs a primary key or unique index on just (%s) in table %s, and not a deferrable one: add it, or correct pk.fields",
		strings.Join(key, ", "), t.ID)
}

func isOutage(err error) bool { return plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage }
