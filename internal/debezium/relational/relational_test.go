package relational

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
)

func configure(t *testing.T, more map[string]string) *Settings {
	t.Helper()
	config := map[string]string{"topic.prefix": "p"}
	maps.Copy(config, more)
	o := plugin.NewOptions(config)
	s := Declare(o, Connector{Name: "test", Namespace: "schema", SourceName: "Source", TimeMode: TimeAdaptive, Builtin: func(TableID) bool { return false }})
	if faults, _ := o.Finish(); len(faults) > 0 {
		t.Fatal(faults)
	}
	return s
}

func people() Definition {
	text := data.Spec{Type: data.TypeString, Optional: true}
	return Definition{ID: TableID{"shop", "people"}, PrimaryKey: []int{0}, Columns: []Column{
		{Name: "id", TypeName: "int", Spec: data.Spec{Type: data.TypeInt32}},
		{Name: "name", TypeName: "text", Spec: text},
		{Name: "photo", TypeName: "text", Spec: text, Unavailable: data.String("?")},
	}}
}

func person(id int32, name, photo string) []data.Value {
	return []data.Value{data.Int32(id), data.String(name), data.String(photo)}
}

func TestNoRuleUndoesAMask(t *testing.T) {
	for _, other := range []string{"column.propagate.source.type", "datatype.propagate.source.type", "column.truncate.to.9.chars"} {
		table, err := configure(t, map[string]string{other: ".*", "column.mask.hash.v2.MD5.with.salt.a": "shop.people.name"}).Compile(people())
		if err != nil {
			t.Fatal(err)
		}
		if got := table.value(person(1, "bc", ""), nil).Items()[1].Text(); got != "900150983cd24fb0d6963f7d28e17f72" { // RFC 1321's digest of abc
			t.Errorf("with %s the name is %s", other, got)
		}
	}
}

func TestKeysHideWhatValuesDo(t *testing.T) {
	const name, hash = "shop.people.name", "column.mask.hash.v2.MD5.with.salt.a"
	def := people()
	def.PrimaryKey, def.Columns[1].Length = []int{1}, data.Some(4)
	for _, config := range []map[string]string{
		{hash: name}, {hash: name, "column.exclude.list": name}, {hash: name, "column.truncate.to.2.chars": ".*", "message.key.columns": "shop.people:name,id"},
	} {
		table, err := configure(t, config).Compile(def)
		if err != nil {
			t.Fatal(err)
		}
		if got := table.key(person(1, "bc", ""), nil).Items()[0].Text(); got != "900150983cd24fb0d6963f7d28e17f72" {
			t.Errorf("with %v the key has %s", config, got)
		}
	}
	for refusal, config := range map[string]map[string]string{
		"column.mask.with.N.chars matches column name, which is in the key":   {"column.mask.with.3.chars": name},
		"column.truncate.to.N.chars matches column name, which is in the key": {"column.truncate.to.3.chars": name},
		"is in the key and is not text":                                       {hash: "shop.people.id", "column.exclude.list": "shop.people.id", "message.key.columns": "shop.people:id"},
	} {
		if _, err := configure(t, config).Compile(def); err == nil || !strings.Contains(err.Error(), refusal) || !strings.Contains(err.Error(), "message.key.columns") {
			t.Errorf("%v gives %v", config, err)
		}
	}
	if _, err := configure(t, map[string]string{"column.truncate.to.4.chars": ".*", "message.key.columns": "shop.people:name,id"}).Compile(def); err != nil {
		t.Errorf("a truncation that cuts no key gives %v", err)
	}
}

func TestTableNames(t *testing.T) {
	for _, id := range []TableID{{"a", "b"}, {"a.b", `c"d`}, {"a b", "`"}, {`"`, `""`}} {
		if got, whole := ParseTableID(quoted(id)); got != id || !whole {
			t.Errorf("%s is read as %q", quoted(id), got)
		}
	}
	if _, whole := ParseTableID("orders"); whole {
		t.Error("a name without a namespace passes")
	}
}

// frozen is a table of one chunk, and a stream that passes its mark when told to.
type frozen struct {
	Reader
	table  *Table
	source []data.Value
	rows   [][]data.Value
	passed bool
}

func (f *frozen) Describe(context.Context, TableID) (*Table, error) { return f.table, nil }
func (*frozen) Bound(context.Context, Query) (Key, error)           { return Key{"9"}, nil }
func (f *frozen) Scan(context.Context, Query) (Cursor, error)       { return f, nil }
func (f *frozen) Source(*Table) []data.Value                        { return f.source }
func (*frozen) Settle(context.Context) error                        { return nil }
func (*frozen) Key() Key                                            { return nil }
func (*frozen) Close()                                              {}

func (f *frozen) Mark(context.Context) (func() bool, error) {
	return func() bool { return f.passed }, nil
}

func (f *frozen) Next(*data.Slab) (row Row, _ error) {
	if len(f.rows) > 0 {
		row.Values, f.rows = f.rows[0], f.rows[1:]
	}
	return row, nil
}

func TestChangesSupersedeAChunk(t *testing.T) {
	s, host, ctx := configure(t, nil), &plugintest.Host{}, t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	table, err := s.Compile(people())
	must(err)
	c, err := s.NewCapture(ctx, host)
	must(err)
	defer c.Close()
	c.AddTable(table.ID)
	c.signal(signal{Type: "execute-snapshot", Data: []byte(`{"data-collections": ["shop.people"]}`)})
	live := &frozen{table: table, source: c.NewSource("db", time.Now())}
	for id := range int32(5) {
		live.rows = append(live.rows, person(id, "old", "large"))
	}
	must(c.Step(ctx, live))
	for _, change := range []Change{
		{Op: debezium.OpUpdate, After: person(1, "new", "small")},
		{Op: debezium.OpUpdate, After: person(2, "new", "?")},
		{Op: debezium.OpDelete, Before: person(3, "", "")},
		{Op: debezium.OpUpdate, Before: person(4, "", ""), After: person(7, "moved", "small")},
	} {
		c.Change(table, change)
	}
	live.passed = true
	must(c.Step(ctx, live))
	must(c.Flush(ctx, Checkpoint{}))
	var read []string
	for _, r := range host.Records() {
		if envelope := r.Value.Items(); envelope != nil && envelope[atOp].Text() == debezium.OpRead {
			read = append(read, string(java.AppendText(nil, r.ValueSchema.Item(atAfter), envelope[atAfter])))
		}
	}
	if got := strings.Join(read, " "); got != "Struct{id=0,name=old,photo=large} Struct{id=2,name=new,photo=large}" || c.Snapshotting() {
		t.Errorf("the chunk is %s", got)
	}
}

func TestProgressThatCannotBeReadStartsOver(t *testing.T) {
	for text, want := range map[string][2]bool{
		`{"snapshot": true}`: {true, false}, `{"snapshot": "INITIAL", "snapshot_completed": true}`: {}, `{"snapshot": "INCREMENTAL"}`: {},
		`{"snapshot": "INITIAL", "millrace_snapshot_done": "1:", "millrace_snapshot": "1:{}"}`:                   {true, true},
		`{"snapshot": "INITIAL", "millrace_snapshot_done": "2:", "millrace_snapshot": "2:{}"}`:                   {true, false},
		`{"snapshot": "INITIAL", "millrace_snapshot_done": "1:", "millrace_snapshot": "1:{\"ranges\": [null]}"}`: {true, false},
	} {
		offset, _ := data.ParseJSON([]byte(text))
		var state copyState
		if state.loadCopy(offset); [2]bool{state.copying, state.resumable} != want {
			t.Errorf("%s: copying %t, resumable %t", text, state.copying, state.resumable)
		}
	}
}
