package jdbc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// The columns of the offsets table. The first three are its key.
const (
	columnGroup = iota
	columnTopicID
	columnPartition
	columnOwner
	columnOffset
	columnParts
	columnEpoch
	columnTopic
	ledgerKeys = columnOwner
)

func ledgerFields() []data.Field {
	text, small, large := data.SchemaOf(data.TypeString), data.SchemaOf(data.TypeInt32), data.SchemaOf(data.TypeInt64)
	return []data.Field{
		columnGroup: {Name: "consumer_group", Schema: text}, columnTopicID: {Name: "topic_id", Schema: text}, columnPartition: {Name: "kafka_partition", Schema: small},
		columnOwner: {Name: "owner_token", Schema: large}, columnOffset: {Name: "last_offset", Schema: large.WithOptional(true)},
		columnParts: {Name: "last_parts", Schema: large.WithOptional(true)}, columnEpoch: {Name: "leader_epoch", Schema: large.WithOptional(true)},
		columnTopic: {Name: "kafka_topic", Schema: text},
	}
}

// findLedger returns the offsets table, or nil, and its name.
func (c *catalog) findLedger(ctx context.Context) (*table, sqldb.TableID, error) {
	id, err := c.spell(c.offsetsTable)
	if err != nil {
		return nil, id, err
	}
	d, err := c.loader.Inspect(ctx, id)
	switch {
	case errors.Is(err, sqldb.ErrNoTable):
		return nil, id, nil
	case err != nil:
		return nil, id, err
	}
	return c.newTable(d, id), id, nil
}

func ledgerSlots(t *table) (slots []slot, err error) {
	for _, f := range ledgerFields() {
		place := sqldb.FindColumn(t.Columns, f.Name)
		if place < 0 {
			return nil, plugin.Fatal(fmt.Errorf("table %s has no column %s, so it is not a table of offsets: name a new one", t.ID, f.Name))
		}
		slots = append(slots, slot{place, sqldb.Input{Name: t.Columns[place].Name, Schema: f.Schema}})
	}
	return slots, nil
}

// checkOffsets says what keeps the table from being used or made.
func (c *catalog) checkOffsets(ctx context.Context) error {
	l := &ledger{catalog: c}
	if err := l.open(ctx, false); err != nil || l.table != nil {
		return err
	}
	id, _ := c.spell(c.offsetsTable) // open has done so
	return c.checkRights(ctx, id, sqldb.RightCreate)
}

// open finds the table, unless it is missing and not to be created. It does not matter if another task creates it first.
func (l *ledger) open(ctx context.Context, create bool) error {
	if l.table != nil {
		return nil
	}
	t, id, err := l.findLedger(ctx)
	if t == nil && err == nil && create {
		t, err = l.createTable(ctx, id)
	}
	if t == nil {
		return err
	}
	if l.slots, err = ledgerSlots(t); err != nil {
		return err
	}
	if err = l.checkRights(ctx, t.ID, sqldb.RightSelect, sqldb.RightInsert, sqldb.RightUpdate); err == nil {
		l.table = t
	}
	return err
}

func (l *ledger) createTable(ctx context.Context, id sqldb.TableID) (*table, error) {
	var columns []sqldb.Input
	var key []string
	for i, f := range ledgerFields() {
		name, _ := l.loader.Spell(f.Name) // these names fit every database
		if columns = append(columns, sqldb.Input{Name: name, Schema: f.Schema}); i < ledgerKeys {
			key = append(key, name)
		}
	}
	failure := l.loader.Create(ctx, id, columns, key)
	if isOutage(failure) {
		return nil, failure
	}
	if failure == nil {
		l.log.Info("created a table for the offsets", "table", id.String())
	}
	t, _, err := l.findLedger(ctx)
	switch {
	case t != nil || err != nil:
		return t, err
	case failure == nil:
		return nil, plugin.Outage(sqldb.ErrChanged)
	default:
		return nil, plugin.Fatal(fmt.Errorf("cannot create table %s: %w", id.Quoted(), failure))
	}
}

// read gives the accounts what the table has stored of them, and returns those that it has a row for.
func (l *ledger) read(ctx context.Context, accounts []*account) (found []*account, err error) {
	type rowKey struct {
		group, topicID string
		partition      int64
	}
	wanted := map[rowKey]*account{}
	for _, a := range accounts {
		wanted[rowKey{a.Group, a.TopicID, int64(a.Partition)}] = a
	}
	whole := sqldb.FitInt(math.MinInt64, math.MaxInt64) // a database may keep integers as decimals
	mapping := sqldb.Mapping{Numeric: sqldb.NumericNone, Granularity: sqldb.ConnectLogical, Zone: time.UTC}
	err = l.conn.Scan(ctx, &sqldb.Range{Relation: sqldb.Relation{Table: l.table.ID}}, mapping, func(row *sqldb.Row) error {
		if len(row.Values) != len(l.table.Columns) {
			return plugin.Outage(sqldb.ErrChanged)
		}
		cell := func(column int) data.Value { return row.Values[l.slots[column].column] }
		number := func(column int) int64 {
			if n, err := whole(cell(column)); err == nil {
				return n.Int()
			}
			return -1 // null
		}
		if a := wanted[rowKey{cell(columnGroup).Text(), cell(columnTopicID).Text(), number(columnPartition)}]; a != nil {
			a.stored, found = mark{offset: number(columnOffset), parts: number(columnParts), epoch: number(columnEpoch)}, append(found, a)
		}
		return nil
	})
	return found, err
}

// entryKind is one of the statements on the table.
type entryKind uint8

const (
	// entrySign takes a row over, entryReplace also sets its place, and entryAdvance sets the place of a row that is still the task's.
	entrySign entryKind = iota
	entryReplace
	entryAdvance
)

// appendSet appends a statement with a row for each account that is chosen, if any is.
func (l *ledger) appendSet(sets []sqldb.Set, kind entryKind, accounts []*account, chosen func(*account) bool) ([]sqldb.Set, error) {
	op, keys := sqldb.OpUpsert, ledgerKeys
	columns := []int{columnGroup, columnTopicID, columnPartition, columnOwner, columnTopic}
	if kind != entrySign {
		columns = append(columns, columnOffset, columnParts, columnEpoch)
	}
	if kind == entryAdvance {
		op, keys = sqldb.OpUpdate, ledgerKeys+1
	}
	slots := make([]slot, len(columns))
	for i, column := range columns {
		slots[i] = l.slots[column]
	}
	s, err := l.table.shapeOf(op, keys, slots)
	if err != nil {
		return sets, err
	}
	var rows [][]data.Value
	for _, a := range accounts {
		if !chosen(a) {
			continue
		}
		all := [...]data.Value{
			columnGroup: data.String(a.Group), columnTopicID: data.String(a.TopicID), columnPartition: data.Int32(a.Partition), columnOwner: data.Int64(l.owner),
			columnOffset: data.Int64(a.next.offset), columnParts: data.Int64(a.next.parts), columnEpoch: data.Int64(a.next.epoch), columnTopic: data.String(a.Topic),
		}
		row := make([]data.Value, len(columns))
		for i, column := range columns {
			row[i] = all[column]
		}
		if err := s.fit(row); err != nil {
			return sets, plugin.Fatal(err)
		}
		rows = append(rows, row)
	}
	for rows := range slices.Chunk(rows, l.batchSize) {
		sets = append(sets, sqldb.Set{Statement: s.statement, Rows: rows, MustMatch: kind == entryAdvance})
	}
	return sets, nil
}
