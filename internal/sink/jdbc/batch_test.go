package jdbc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// A write is a plan's letter and a key: u and v upsert other columns into one table,
// d deletes from it, i inserts into it, o upserts into another, and l into a linked one.
// A row is shown as the index of its write.
func TestBatchMakesFewSetsInAnOrderThatIsSafe(t *testing.T) {
	for writes, want := range map[string]string{
		"u1 u2 u1 u1":          "u:3,1",
		"u1 o1 u2 o2 d3 u4":    "u:0,2,5 o:1,3 d:4",
		"u1 d1 u1 u2 d2 u1":    "u:0,3 d:1,4 u:5",
		"u1 v1 u1 v2":          "u:0 v:1,3 u:2",
		"i1 d2 i3 o1 i4":       "i:0 d:1 i:2,4 o:3",
		"u1 l1 l2 l1 u1 l3":    "u:0 l:1,2 l:3 u:4 l:5",
		"u1 u2 u3 u4 u5 u1 u6": "u:5,1,2 u:3,4,6",
	} {
		main, plans, letters := &table{Layout: &sqldb.Layout{}}, map[byte]*plan{}, map[*sqldb.Statement]byte{}
		for letter, p := range map[byte]plan{
			'u': {table: main, op: sqldb.OpUpsert}, 'v': {table: main, op: sqldb.OpUpsert},
			'd': {table: main, op: sqldb.OpDelete}, 'i': {table: main, op: sqldb.OpInsert},
			'o': {table: &table{Layout: &sqldb.Layout{}}, op: sqldb.OpUpsert},
			'l': {table: &table{Layout: &sqldb.Layout{Linked: true}}, op: sqldb.OpUpsert},
		} {
			fit := sqldb.FitInt(0, 99)
			p.cells = []cell{{field: field{origin: wholeKey}, fit: fit}, {field: field{origin: wholeValue}, fit: fit}}
			p.keyColumns, p.statement = []int{0}, &sqldb.Statement{ExactKeys: true}
			plans[letter], letters[p.statement] = &p, letter
		}
		b := newBatch(3)
		b.start(false)
		for i, write := range strings.Fields(writes) {
			if err := b.add(plans[write[0]], &data.Record{Key: data.String(write[1:]), Value: data.Int64(int64(i))}); err != nil {
				t.Fatal(err)
			}
		}
		var sets []string
		for _, set := range b.finish() {
			var rows []string
			for _, row := range set.Rows {
				rows = append(rows, fmt.Sprint(row[1].Int()))
			}
			sets = append(sets, fmt.Sprintf("%c:%s", letters[set.Statement], strings.Join(rows, ",")))
		}
		if got := strings.Join(sets, " "); got != want {
			t.Errorf("%s: got %s, want %s", writes, got, want)
		}
	}
}
