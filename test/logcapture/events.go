package logcapture

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

// Field returns the value at a path such as after.id in a record's value, or null.
func Field(r data.Record, path string) data.Value {
	schema, v := r.ValueSchema, r.Value
	for name := range strings.SplitSeq(path, ".") {
		if v.IsNull() || schema.FieldIndex(name) < 0 {
			return data.Value{}
		}
		i := schema.FieldIndex(name)
		schema, v = schema.Item(i), v.Items()[i]
	}
	return v
}

// Of returns the records of a table.
func Of(table string, records []data.Record) []data.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r data.Record) bool { return !strings.HasSuffix(r.Topic, "."+table) })
}

// ID returns the column id of a record's row, or for a tombstone the first of its key.
func ID(r data.Record) int {
	for _, id := range append([]data.Value{Field(r, "after.id"), Field(r, "before.id")}, r.Key.Items()...) {
		if !id.IsNull() {
			return int(id.Int())
		}
	}
	return 0
}

// Summary words records as their operations and ids, such as "r1 d1 -1" with a hyphen for a tombstone.
func Summary(records []data.Record) string {
	var words []string
	for _, r := range records {
		op := "-"
		if !r.Value.IsNull() {
			op = Field(r, "op").Text()
		}
		words = append(words, fmt.Sprint(op, ID(r)))
	}
	return strings.Join(words, " ")
}

// Expect waits until a table's records are those of a summary, and no more.
func Expect(t *testing.T, run *plugintest.Run, table, want string) []data.Record {
	t.Helper()
	run.Await(want, func() bool { return len(Of(table, run.Records())) >= len(strings.Fields(want)) })
	records := Of(table, run.AwaitIdle())
	if got := Summary(records); got != want {
		t.Fatalf("%s has %s, want %s", table, got, want)
	}
	return records
}

// Replay returns column n by id, as a consumer of a table's records has it at their end.
func Replay(records []data.Record) map[int]int {
	rows := map[int]int{}
	for _, r := range records {
		if Field(r, "after").IsNull() {
			delete(rows, ID(r))
		} else {
			rows[ID(r)] = int(Field(r, "after.n").Int())
		}
	}
	return rows
}

// Offset returns the one stored offset, or null.
func Offset(stored plugin.Positions) data.Value {
	return append(slices.Collect(maps.Values(stored)), plugin.Position{})[0].Offset
}

// Contains requires each part in the text of something.
func Contains(t *testing.T, text any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			t.Errorf("there is no %q in: %v", part, text)
		}
	}
}
