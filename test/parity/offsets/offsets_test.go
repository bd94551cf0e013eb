//go:build integration

// Package offsets checks that either standalone worker continues from the other's offset file.
package offsets

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/data/datatest"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

func flatMap() *rapid.Generator[data.Value] {
	member := rapid.OneOf(
		rapid.Map(rapid.Int64(), data.Int64), rapid.Map(datatest.Text(), data.String), rapid.Map(rapid.Bool(), data.Bool), rapid.Just(data.Value{}))
	return rapid.Custom(func(t *rapid.T) data.Value {
		var pairs []data.Value
		for _, key := range rapid.SliceOfNDistinct(datatest.Text(), 1, 5, rapid.ID).Draw(t, "keys") {
			pairs = append(pairs, data.String(key), member.Draw(t, "member"))
		}
		return java.DeepHashMapOrder(data.Map(pairs))
	})
}

type stored struct {
	connector string
	plugin.Position
}

// throughJava has Java look each position up, and then store it. It returns what Java found.
func throughJava(t *testing.T, path string, positions []stored) (found []data.Value) {
	var input []byte
	for _, p := range positions {
		var err error
		input, err = jsonconv.AppendValue(input, nil, data.Map([]data.Value{
			data.String("connector"), data.String(p.connector), data.String("partition"), p.Partition, data.String("offset"), p.Offset,
		}))
		rig.Must(t, err)
		input = append(input, '\n')
	}
	for line := range bytes.Lines(rig.Output(t, rig.Java(t, "OffsetFileTool", path), input)) {
		offset, err := data.ParseJSON(line)
		rig.Must(t, err)
		found = append(found, offset)
	}
	return found
}

func TestOffsetFileGoesToJavaAndBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	ours, err := store.OpenOffsetFile(path)
	rig.Must(t, err)
	var before, after []stored
	for seed := range 300 {
		p := stored{fmt.Sprint(seed, datatest.Text().Example(seed)), plugin.Position{Partition: flatMap().Example(seed), Offset: flatMap().Example(seed + 1000)}}
		if seed%50 == 0 {
			p.Partition = data.Value{}
		}
		rig.Must(t, ours.Save(t.Context(), p.connector, []plugin.Position{p.Position}))
		before = append(before, p)
		if p.Offset = flatMap().Example(seed + 2000); seed%7 == 0 {
			p.Offset = data.Value{}
		}
		after = append(after, p)
	}
	rig.Must(t, ours.Close())

	found := throughJava(t, path, after)
	back, err := store.ReadOffsetFile(path)
	rig.Must(t, err)
	for i := range before {
		// Java stores a null partition, but its reader cannot look one up.
		if !before[i].Partition.IsNull() && plugin.PartitionID(found[i]) != plugin.PartitionID(before[i].Offset) {
			t.Errorf("we stored %v, and Java found %v", before[i], found[i])
		}
		if got := back[after[i].connector].Offset(after[i].Partition); plugin.PartitionID(got) != plugin.PartitionID(after[i].Offset) {
			t.Errorf("Java stored %v, and we found %v", after[i], got)
		}
	}
}

func TestGoldenFileIsJavas(t *testing.T) {
	parse := func(text string) data.Value {
		v, err := data.ParseJSON([]byte(text))
		rig.Must(t, err)
		return v
	}
	path := filepath.Join(t.TempDir(), "offsets")
	throughJava(t, path, []stored{
		{"orders", plugin.Position{Partition: parse(`{"table":"public.orders","protocol":"1"}`), Offset: parse(`{"incrementing":9007199254740993}`)}},
		{"untouched", plugin.Position{Offset: parse(`{"file":"é","done":true}`)}},
		{"forgotten", plugin.Position{Partition: parse(`{"query":"query"}`)}},
	})
	written, err := os.ReadFile(path)
	rig.Must(t, err)
	golden := filepath.Join(rig.Root(t), "internal", "store", "testdata", "java.offsets")
	if os.Getenv("MILLRACE_GOLDEN") == "1" {
		rig.Must(t, os.WriteFile(golden, written, 0o644))
	}
	// The order of the entries follows object addresses, so it is the contents that must agree.
	want, err := store.ReadOffsetFile(path)
	rig.Must(t, err)
	got, err := store.ReadOffsetFile(golden)
	rig.Must(t, err)
	if len(want) != 2 || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("the golden file has %v, and Java writes %v", got, want)
	}
}
