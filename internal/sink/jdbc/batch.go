package jdbc

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// batch gathers rows into groups, each of which has one plan, and runs after the one before it.
//
// A row joins the earliest group of its plan that comes after everything it must
// follow. That is the last row with its key, if nothing else ties the table's rows
// together. An upsert or update replaces that row if it has the same plan, and so the
// same columns. Where keys cannot be compared here, and in an insert, whose order
// may show in a serial column, it is the table's last row. For a linked table it is the
// last row of all, and no later row passes it.
type batch struct {
	statementRows int
	// serial tells this batch's marks in tables and plans from those of earlier ones.
	serial int
	singly bool

	cells   []data.Value
	entries []entry
	groups  []group
	tables  []*table
	// floor is the first group that any row may join.
	floor int
	// latest maps the hash of a table and key to its last entry. Keys that collide only stay in order needlessly.
	latest        map[uint64]int32
	seed          maphash.Seed
	key, otherKey []byte

	rows [][]data.Value
	sets []sqldb.Set
}

// entry is a row, as the start of its values in cells.
type entry struct{ start, group int32 }

type group struct {
	plan *plan
	rows int
}

// tableOrder is what a batch notes of a table.
type tableOrder struct {
	serial int
	// number tells the table's keys from those of the batch's other tables.
	number uint64
	// floor is the first group that its rows may join, and last the last that one has.
	floor, last int
	keyColumns  []int
}

// planOrder is what a batch notes of a plan.
type planOrder struct {
	serial int
	groups []int
}

func newBatch(statementRows int) *batch {
	return &batch{statementRows: statementRows, latest: map[uint64]int32{}, seed: maphash.MakeSeed()}
}

// start begins a batch. With singly, each row gets a statement of its own, in the order given.
func (b *batch) start(singly bool) {
	b.serial++
	b.singly, b.floor = singly, 0
	b.cells, b.entries, b.groups, b.tables = b.cells[:0], b.entries[:0], b.groups[:0], b.tables[:0]
	clear(b.latest)
}

// release lets go of the records' memory.
func (b *batch) release() { clear(b.cells) }

// add adds a record's row.
func (b *batch) add(p *plan, r *data.Record) error {
	t, start := &p.table.order, len(b.cells)
	if t.serial != b.serial {
		*t = tableOrder{serial: b.serial, number: uint64(len(b.tables)), keyColumns: p.keyColumns}
		b.tables = append(b.tables, p.table)
	}
	b.cells = slices.Grow(b.cells, len(p.cells))[:start+len(p.cells)]
	if err := p.fill(b.cells[start:], r); err != nil {
		return err
	}

	// Of two rows whose keys are equal only to the database, an UPDATE would take either.
	alone := b.singly || p.op == sqldb.OpUpdate && !p.statement.ExactKeys
	ordered := p.table.Linked || p.op == sqldb.OpInsert || !p.statement.ExactKeys || !slices.Equal(t.keyColumns, p.keyColumns)
	from := max(b.floor, t.floor)
	switch {
	case alone:
		from = len(b.groups)
	case p.table.Linked:
		from = max(len(b.groups)-1, 0)
	case ordered:
		from = max(from, t.last)
	}
	if !alone && p.op != sqldb.OpInsert {
		b.key = appendKey(b.key[:0], b.cells[start:][:len(p.keyColumns)])
		hash := maphash.Bytes(b.seed, b.key) + t.number
		if i, seen := b.latest[hash]; seen {
			earlier := b.entries[i]
			if !ordered && int(earlier.group) >= from && b.fold(p, earlier, start) {
				return nil
			}
			from = max(from, int(earlier.group)+1)
		}
		b.latest[hash] = int32(len(b.entries))
	}

	joined := b.join(p, from)
	b.entries = append(b.entries, entry{int32(start), int32(joined)})
	t.last, t.keyColumns = max(t.last, joined), p.keyColumns
	if ordered {
		t.floor = joined
	}
	if p.table.Linked {
		b.floor = joined
	}
	return nil
}

// fold puts the row at start in the place of an earlier one, if that has its plan and the key in b.key.
func (b *batch) fold(p *plan, earlier entry, start int) bool {
	if b.groups[earlier.group].plan != p {
		return false
	}
	row := b.cells[earlier.start:][:len(p.cells)]
	if b.otherKey = appendKey(b.otherKey[:0], row[:len(p.keyColumns)]); !bytes.Equal(b.key, b.otherKey) {
		return false
	}
	copy(row, b.cells[start:])
	clear(b.cells[start:])
	b.cells = b.cells[:start]
	return true
}

// join counts a row into p's first group that is not before from, and returns that group.
func (b *batch) join(p *plan, from int) int {
	own := &p.order
	if own.serial != b.serial {
		own.serial, own.groups = b.serial, own.groups[:0]
	}
	i, _ := slices.BinarySearch(own.groups, from)
	if i == len(own.groups) {
		own.groups = append(own.groups, len(b.groups))
		b.groups = append(b.groups, group{plan: p})
	}
	b.groups[own.groups[i]].rows++
	return own.groups[i]
}

// finish returns the sets to apply, which are valid until the next start.
func (b *batch) finish() []sqldb.Set {
	b.rows, b.sets = slices.Grow(b.rows[:0], len(b.entries))[:len(b.entries)], b.sets[:0]
	next := 0
	for i, g := range b.groups {
		for rows := range slices.Chunk(b.rows[next:next+g.rows], b.statementRows) {
			b.sets = append(b.sets, sqldb.Set{Statement: g.plan.statement, Rows: rows})
		}
		b.groups[i].rows, next = next, next+g.rows // from here on, the place of the group's next row
	}
	for _, e := range b.entries {
		g := &b.groups[e.group]
		b.rows[g.rows] = b.cells[e.start:][:len(g.plan.cells)]
		g.rows++
	}
	return b.sets
}

// appendKey appends bytes that are equal just for equal keys.
func appendKey(dst []byte, key []data.Value) []byte {
	for _, v := range key {
		switch v.Kind() {
		case data.KindDecimal:
			dst = sqldb.AppendCanonical(append(dst, byte(data.KindDecimal)), v.Decimal())
		case data.KindNumber:
			dst = data.String(v.Text()).AppendIdentity(dst)
		default:
			dst = v.AppendIdentity(dst)
		}
	}
	return dst
}
