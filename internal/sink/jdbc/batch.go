package jdbc

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// batch gathers rows into groups, each of which has one shape, and runs after the one before it.
//
// A row joins the earliest group of its shape that comes after everything it must
// follow. That is the last row with its key, if nothing else ties the table's rows
// together. If both are upserts or updates they become one row, column by column.
// Where keys cannot be compared here, and in an insert, whose order may show in a
// serial column, it is the table's last row. For a linked table it is the last row
// of all, and no later row passes it.
type batch struct {
	statementRows int
	folds         bool
	// serial tells this batch's marks in tables and shapes from those of earlier ones.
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

// entry is a row, as the start of its values in cells. Its group is gone once it has become part of a later row.
type entry struct{ start, group int32 }

const gone = -1

type group struct {
	shape *shape
	rows  int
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

// shapeOrder is what a batch notes of a shape.
type shapeOrder struct {
	serial int
	groups []int
}

func newBatch(statementRows int, folds bool) *batch {
	return &batch{statementRows: statementRows, folds: folds, latest: map[uint64]int32{}, seed: maphash.MakeSeed()}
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

// add adds a row of fitted values, which the caller may reuse.
func (b *batch) add(s *shape, row []data.Value) error {
	t, keys := &s.table.order, len(s.keyColumns)
	if t.serial != b.serial {
		*t = tableOrder{serial: b.serial, number: uint64(len(b.tables)), keyColumns: s.keyColumns}
		b.tables = append(b.tables, s.table)
	}

	// Of two rows whose keys are equal only to the database, an UPDATE would take either.
	alone := b.singly || s.op == sqldb.OpClear || (s.op == sqldb.OpUpdate || s.patching) && !s.statement.ExactKeys
	ordered := alone || s.table.Linked || s.op == sqldb.OpInsert || !s.statement.ExactKeys || !slices.Equal(t.keyColumns, s.keyColumns)
	from := max(b.floor, t.floor)
	switch {
	case alone:
		from = len(b.groups)
	case s.table.Linked:
		from = max(len(b.groups)-1, 0)
	case ordered:
		from = max(from, t.last)
	}

	start := len(b.cells)
	if !alone && s.op != sqldb.OpInsert {
		if s.op == sqldb.OpMove {
			from = b.follow(b.hash(t, row[keys:]), from)
		}
		hash := b.hash(t, row[:keys])
		if i, seen := b.latest[hash]; seen && !ordered && b.canFold(s, i, from) {
			earlier := b.groups[b.entries[i].group].shape
			u, err := earlier.unite(s)
			if err != nil {
				return err
			}
			if b.fold(u, &b.entries[i], row, &from) {
				return nil
			}
			s, row = u.shape, nil
			b.latest[hash] = int32(len(b.entries))
		} else {
			from = b.follow(hash, from)
		}
	}
	b.cells = append(b.cells, row...)

	joined := b.join(s, from)
	b.entries = append(b.entries, entry{int32(start), int32(joined)})
	t.last, t.keyColumns = max(t.last, joined), s.keyColumns
	if ordered {
		t.floor = joined
	}
	if s.table.Linked {
		b.floor = joined
	}
	return nil
}

// hash leaves the key's bytes in b.key.
func (b *batch) hash(t *tableOrder, key []data.Value) uint64 {
	b.key = appendKey(b.key[:0], key)
	return maphash.Bytes(b.seed, b.key) + t.number
}

// follow makes the next entry a key's last, and returns the first group that it may join.
func (b *batch) follow(hash uint64, from int) int {
	if i, seen := b.latest[hash]; seen && int(i) < len(b.entries) {
		from = max(from, int(b.entries[i].group)+1)
	}
	b.latest[hash] = int32(len(b.entries))
	return from
}

// canFold reports whether an entry has the operation of s and the key in b.key, with nothing in between to follow.
func (b *batch) canFold(s *shape, i int32, from int) bool {
	if !b.folds || s.op == sqldb.OpMove || int(b.entries[i].group) < from || b.groups[b.entries[i].group].shape.op != s.op {
		return false
	}
	b.otherKey = appendKey(b.otherKey[:0], b.cells[b.entries[i].start:][:len(s.keyColumns)])
	return bytes.Equal(b.key, b.otherKey)
}

// fold puts a row's values in an earlier one, and reports true if that had room for them. Otherwise
// the two are a new row at the end of the cells, which may go wherever the earlier one was or later.
func (b *batch) fold(u *union, earlier *entry, row []data.Value, from *int) (inPlace bool) {
	g := &b.groups[earlier.group]
	united := b.cells[earlier.start:][:len(g.shape.slots)]
	if inPlace = u.shape == g.shape; !inPlace {
		own, start := united, len(b.cells)
		b.cells = append(b.cells, make([]data.Value, len(u.slots))...)
		united = b.cells[start:]
		for i, place := range u.earlier {
			united[place] = own[i]
		}
		g.rows--
		*from, earlier.group = int(earlier.group), gone
	}
	for i, place := range u.later {
		united[place] = row[i]
	}
	return inPlace
}

// join counts a row into the shape's first group that is not before from, and returns that group.
func (b *batch) join(s *shape, from int) int {
	own := &s.order
	if own.serial != b.serial {
		own.serial, own.groups = b.serial, own.groups[:0]
	}
	i, _ := slices.BinarySearch(own.groups, from)
	if i == len(own.groups) {
		own.groups = append(own.groups, len(b.groups))
		b.groups = append(b.groups, group{shape: s})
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
			b.sets = append(b.sets, g.shape.set(rows))
		}
		b.groups[i].rows, next = next, next+g.rows // from here on, the place of the group's next row
	}
	for _, e := range b.entries {
		if e.group != gone {
			g := &b.groups[e.group]
			b.rows[g.rows] = b.cells[e.start:][:len(g.shape.slots)]
			g.rows++
		}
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
