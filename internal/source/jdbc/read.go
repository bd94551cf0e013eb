package jdbc

import (
	"context"
	"fmt"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// read emits the unread rows up to a key, below which no more can appear.
func (p *poller) read(ctx context.Context, through *sqldb.Key, asOf time.Time) (rows int, err error) {
	r := p.unread()
	r.Through = through
	b := batcher{poller: p}
	err = p.conn.Scan(ctx, r, p.mapping, func(row *sqldb.Row) error {
		rows++
		return b.add(ctx, row)
	})
	if err != nil {
		return rows, err
	}
	p.asOf = asOf
	return rows, b.flush(ctx, true)
}

// batcher gathers the rows of one scan into batches.
//
// An offset means that all rows with its key were read. So a batch is held until the
// next row shows whether its last key is complete, and else it gets the key before.
type batcher struct {
	*poller
	// early marks the scan of a look, which moves no position.
	early bool
	// moved says that the offset has changed although the position has not.
	moved bool

	records []data.Record
	rowKeys []sqldb.Key
	bad     map[int]error
	bytes   int
	// last is the key of the latest row, if there was one, and complete the key before it, if that is not yet a position.
	last, complete       sqldb.Key
	hasLast, hasComplete bool
}

func (b *batcher) add(ctx context.Context, row *sqldb.Row) error {
	newKey := b.hasLast && !row.Key.Equal(b.last)
	if len(b.records) >= b.batchRows || b.bytes >= plugin.BatchBytes || newKey && !b.exact && plugin.CommitDue(b.host) {
		size := len(b.records)
		if err := b.flush(ctx, newKey); err != nil {
			return err
		}
		b.records, b.rowKeys = make([]data.Record, 0, size), make([]sqldb.Key, 0, size)
	} else if newKey {
		b.complete, b.hasComplete = b.last, true
	}
	if !b.early {
		if b.last, b.hasLast = row.Key, true; b.overtake(row) {
			return nil
		}
	}
	if row.Bad == nil {
		b.records = append(b.records, data.Record{Topic: b.topic, ValueSchema: row.Schema, Value: data.Struct(row.Values)})
	} else {
		b.addBad(row)
	}
	b.rowKeys = append(b.rowKeys, row.Key)
	b.bytes += row.Size
	return nil
}

// addBad adds a row without its schema, which the null in place of a refused value may break.
func (b *batcher) addBad(row *sqldb.Row) {
	if b.bad == nil {
		b.bad = map[int]error{}
	}
	b.bad[len(b.records)] = fmt.Errorf("%s: %w", label(b.relation), row.Bad)
	var pairs []data.Value
	for i, field := range row.Schema.Fields() {
		pairs = append(pairs, data.String(field.Name), row.Values[i])
	}
	b.records = append(b.records, data.Record{Topic: b.topic, Value: data.Map(pairs)})
}

func (b *batcher) flush(ctx context.Context, lastIsComplete bool) error {
	batch := &plugin.Batch{Records: b.records, Bad: b.bad, Bytes: b.bytes, Locate: b.locator()}
	if b.hasLast {
		// In bulk mode the end of a pass is exact: the next would read all rows again in any case.
		b.exact = lastIsComplete
	}
	if b.hasLast && lastIsComplete {
		b.complete, b.hasComplete = b.last, true
	}
	if b.hasComplete && !b.keys.None() {
		position, exact := b.order.offset(b.complete)
		b.after, b.position, b.exact = new(b.complete), &position, b.exact && exact
		b.moved = true
	}
	if b.moved {
		batch.Positions = b.positions()
	}
	b.bytes, b.bad, b.hasComplete, b.moved = 0, nil, false, false
	return b.emit(ctx, batch)
}

// locator takes copies, since it is called on other goroutines.
func (b *batcher) locator() func(int) plugin.Position {
	partition, order, keys := b.partitions[0], b.order, b.rowKeys
	return func(i int) plugin.Position {
		if !order.stamped && !order.numbered {
			return plugin.Position{Partition: partition}
		}
		position, _ := order.offset(keys[i])
		return plugin.Position{Partition: partition, Offset: position.value()}
	}
}
