package relational

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

// copyOptions shape a copy.
type copyOptions struct {
	chunkRows, rowsPerSecond int
	// order is ascending, descending or disabled.
	order   string
	selects map[TableID]string
}

func declareCopy(o *plugin.Options) copyOptions {
	c := copyOptions{
		chunkRows:     o.Int("millrace.snapshot.chunk.size", 100_000, "How many rows make a chunk, the unit in which a snapshot runs in parallel.", plugin.AtLeast(1)),
		rowsPerSecond: o.Int("millrace.snapshot.max.rows.per.second", 0, "The most rows that a snapshot of any kind reads in a second; 0 is no limit.", plugin.AtLeast(0)),
		order:         o.Choice("snapshot.tables.order.by.row.count", "disabled", []string{"disabled", "ascending", "descending"}, "Whether to copy tables in the order of their estimated sizes."),
		selects:       map[TableID]string{},
	}
	const key = "snapshot.select.statement.overrides"
	names := o.List(key, "", "The full names of the tables that a snapshot reads with a statement of their own. Such a table is read in one piece.")
	statements := o.Prefixed(key+".", "For each of those names, the SELECT statement.")
	for _, name := range names {
		id, whole := ParseTableID(name)
		if c.selects[id] = cmp.Or(statements[name], statements[id.String()]); !whole || c.selects[id] == "" {
			o.Fault(key, "lists %s, which must be a table's full name and have a statement in %s.%s", name, key, name)
		}
		delete(statements, name)
		delete(statements, id.String())
	}
	for name := range statements {
		o.Fault(key+"."+name, "would have no effect: add %s to %s", name, key)
	}
	debezium.Only(o, "snapshot.query.mode", "select_all", "How a snapshot's query is made. Only the built-in way is available.")
	o.Refuse("Java classes cannot be loaded", "snapshot.locking.mode.custom.name")
	return c
}

// Readers returns how many connections a copy reads with.
func (s *Settings) Readers() int {
	return cmp.Or(s.Snapshot.Threads, min(max(runtime.GOMAXPROCS(0), 2), 4))
}

// Plan decides what to copy, given the captured tables. If fresh, the stored position is not to be
// used: the connector takes a new one, which is that of the snapshot if a copy is pending.
func (c *Capture) Plan(tables []TableID) (fresh bool, err error) {
	if err := c.settings.CheckCount(len(tables), c.log); err != nil {
		return false, err
	}
	if len(tables) == 0 {
		c.log.Warn("No table matches the include and exclude lists yet")
	}
	if err := c.SetTables(tables); err != nil {
		return false, err
	}
	c.filtersText = c.settings.selection.encode()

	mode, stored := c.settings.Snapshot, !c.Stored.IsNull()
	_, begun := c.host.Kept().Load(begunKey{})
	mode.Always = mode.Always && !begun // An outage or a pause is no new start.
	if c.resumable {
		return false, nil
	}
	needed, err := mode.Needed(stored, c.copying)
	switch {
	case err != nil:
		return false, err
	case needed:
		// Changes since a stored position may be deletes of rows that the topics have, so the stream replays them.
		c.CopyAll()
	case stored && mode.Initially && c.earlier != nil:
		err = c.requestAdded()
	}
	return !stored, err
}

// SetTables says which tables are captured now. Plan does so first; a connector does so again before each later copy.
func (c *Capture) SetTables(tables []TableID) error {
	type ranked struct {
		id   TableID
		rank int
	}
	order := make([]ranked, len(tables))
	for i, id := range tables {
		order[i].id = id
		if filter := c.settings.selection.Tables; !filter.Excludes {
			place, err := filter.Index(id.String())
			if err != nil {
				return plugin.Fatal(err)
			}
			if order[i].rank = place; place < 0 {
				order[i].rank = len(filter.Patterns)
			}
		}
	}
	// Debezium's order: as in the include list, and then by name.
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Or(a.rank-b.rank, cmp.Compare(a.id.String(), b.id.String())) })
	done := map[tableDigest]bool{}
	c.tables = nil
	for _, r := range order {
		c.tables = append(c.tables, r.id)
		if digest := digestOf(r.id); c.done[digest] {
			done[digest] = true
		}
	}
	c.done, c.doneText = done, ""
	return nil
}

// AddTable says that a table is captured, so that signals can name one that was created since Plan.
func (c *Capture) AddTable(id TableID) {
	if !slices.Contains(c.tables, id) {
		c.tables = append(c.tables, id)
	}
}

// Copied reports whether the stored offset's filters took in a table, so that its topic is expected to be complete. It is true if they are unknown.
func (c *Capture) Copied(id TableID) (bool, error) {
	if c.earlier == nil || c.settings.IsSignalTable(id) {
		return true, nil
	}
	return c.earlier.allows(id)
}

func (c *Capture) requestAdded() error {
	var added []TableID
	for _, id := range c.tables {
		copied, err := c.Copied(id)
		if err != nil {
			return plugin.Fatal(err)
		}
		if !copied {
			added = append(added, id)
		}
	}
	c.Request(added...)
	return nil
}

// CopyAll asks for a copy of every table from its start, as after a gap in the log.
func (c *Capture) CopyAll() {
	c.copying, c.done, c.doneText, c.progress = true, map[tableDigest]bool{}, "", progress{}
}

// Request asks for a copy of some of the captured tables. The next flush stores the request.
func (c *Capture) Request(tables ...TableID) {
	if len(tables) > 0 && !c.copying {
		c.CopyAll()
		for _, id := range c.tables {
			c.setDone(id, true)
		}
	}
	for _, id := range tables {
		c.setDone(id, false)
	}
}

// CopyPending reports whether the connector must call Copy before it streams on. The stream asks between transactions.
func (c *Capture) CopyPending() bool { return c.copying }

// PendingTables returns those that Copy would read.
func (c *Capture) PendingTables() (pending []TableID, _ error) {
	for _, id := range c.tables {
		included, err := c.settings.Snapshot.Include.Allows(id.String())
		if err != nil {
			return nil, plugin.Fatal(err)
		}
		_, signalled := c.Selects[id.String()]
		if c.copying && (included || signalled) && !c.done[digestOf(id)] {
			pending = append(pending, id)
		}
	}
	return pending, nil
}
