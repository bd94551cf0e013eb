package jdbc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// A write is a shape's letter and a key: u and v upsert other columns into one table, w both, d deletes
// from it, i inserts into it, c clears it, m moves a key to the next, o upserts into another table, and l into a linked one.
// A row is shown as the index of the write that gave each of its values.
func TestBatchMakesFewSetsInAnOrderThatIsSafe(t *testing.T) {
	for writes, want := range map[string]string{
		"u1 u2 u1 u1":          "u:3,1",
		"u1 o1 u2 o2 d3 u4":    "u:0,2,5 o:1,3 d:4",
		"u1 d1 u1 u2 d2 u1":    "u:0,3 d:1,4 u:5",
		"u1 v1 u1 v2":          "w:2/1 v:3",
		"w1 v1 d1 u1":          "w:0/1 d:2 u:3",
		"v3 u1 d1 v1 u1":       "v:0 u:1 d:2 w:4/3",
		"u1 u2 m1 u2 u1 u7 m5": "u:0,1,5 m:2,6 u:3,4",
		"u1 c0 u1 c0 u2":       "u:0 c: u:2 c: u:4",
		"i1 d2 i3 o1 i4":       "i:0 d:1 i:2,4 o:3",
		"u1 l1 l2 l1 u1 l3":    "u:0 l:1,2 l:3 u:4 l:5",
		"u1 u2 u3 u4 u5 u1 u6": "u:5,1,2 u:3,4,6",
	} {
		shapes, letters := map[byte]*shape{}, map[*sqldb.Statement]byte{}
		c := &catalog{}
		main, other, linked := c.newTable(exact{}, sqldb.TableID{}), c.newTable(exact{}, sqldb.TableID{}), c.newTable(exact{linked: true}, sqldb.TableID{})
		define := func(letter byte, in *table, op sqldb.Op, columns ...int) {
			var slots []slot
			for _, column := range columns {
				slots = append(slots, slot{column: column})
			}
			shapes[letter], _ = in.shapeOf(op, min(len(slots), 1), slots) // exact has no errors
			letters[shapes[letter].statement] = letter
		}
		define('u', main, sqldb.OpUpsert, 0, 1)
		define('v', main, sqldb.OpUpsert, 0, 2)
		define('w', main, sqldb.OpUpsert, 0, 1, 2)
		define('d', main, sqldb.OpDelete, 0, 1)
		define('i', main, sqldb.OpInsert, 0, 1)
		define('m', main, sqldb.OpMove, 0, 0)
		define('c', main, sqldb.OpClear)
		define('o', other, sqldb.OpUpsert, 0, 1)
		define('l', linked, sqldb.OpUpsert, 0, 1)

		b := newBatch(3, true)
		b.start(false)
		for i, write := range strings.Fields(writes) {
			s, key, index := shapes[write[0]], int64(write[1]), data.Int64(int64(i))
			row := []data.Value{data.Int64(key), index, index}
			if s.op == sqldb.OpMove {
				row[1] = data.Int64(key + 1)
			}
			if err := b.add(s, row[:len(s.slots)]); err != nil {
				t.Fatal(err)
			}
		}
		var sets []string
		for _, set := range b.finish() {
			var rows []string
			for _, row := range set.Rows {
				var values []string
				for _, v := range row[min(len(row), 1):] {
					values = append(values, fmt.Sprint(v.Int()))
				}
				if letters[set.Statement] == 'm' {
					values[0] = fmt.Sprint(slices.Index(strings.Fields(writes), "m"+string(rune(row[0].Int()))))
				}
				rows = append(rows, strings.Join(values, "/"))
			}
			sets = append(sets, fmt.Sprintf("%c:%s", letters[set.Statement], strings.Join(rows, ",")))
		}
		if got := strings.Join(sets, " "); got != want {
			t.Errorf("%s: got %s, want %s", writes, got, want)
		}
	}
}

// exact is a table whose keys can be compared here.
type exact struct {
	sqldb.Destination
	linked bool
}

func (e exact) Layout() *sqldb.Layout { return &sqldb.Layout{Table: &sqldb.Table{}, Linked: e.linked} }

func (exact) Compile(sqldb.Shape) (*sqldb.Statement, error) {
	return &sqldb.Statement{ExactKeys: true}, nil
}
