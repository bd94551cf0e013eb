package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func position(t *testing.T, partition, offset string) []plugin.Position {
	p, err := data.ParseJSON([]byte(partition))
	must(t, err)
	o, err := data.ParseJSON([]byte(offset))
	must(t, err)
	return []plugin.Position{{Partition: p, Offset: o}}
}

func open(t *testing.T, path string) *OffsetFile {
	t.Helper()
	f, err := OpenOffsetFile(path)
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

// javaFile was written by Connect's FileOffsetBackingStore.
func javaFile(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/java.offsets")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestJavaFileIsReadAndItsKeysKeepTheirBytes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	must(t, os.WriteFile(path, javaFile(t), 0o600))
	f := open(t, path)
	reordered := position(t, `{"table":"public.orders","protocol":"1"}`, `{"incrementing":9007199254740995}`)
	stored, err := f.Load(t.Context(), "orders")
	must(t, err)
	if n, _ := stored.Offset(reordered[0].Partition).Get("incrementing"); n.Int() != 9007199254740993 {
		t.Fatalf("read %v", stored)
	}

	must(t, f.Save(t.Context(), "orders", reordered))
	file, err := os.ReadFile(path)
	must(t, err)
	for _, want := range []string{`["orders",{"protocol":"1","table":"public.orders"}]`, `{"incrementing":9007199254740995}`, `["untouched",null]`} {
		if bytes.Count(file, []byte(want)) != 1 {
			t.Errorf("the file does not hold %s once: %q", want, file)
		}
	}
}

func TestDamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	whole := javaFile(t)
	damaged := [][]byte{append(bytes.Clone(whole), 0), []byte("offsets=1\n"), bytes.Replace(whole, []byte(`{"incr`), []byte("\x00\x00incr"), 1)}
	for n := range whole {
		damaged = append(damaged, whole[:n])
	}
	path := filepath.Join(t.TempDir(), "offsets")
	for _, file := range damaged {
		must(t, os.WriteFile(path, file, 0o600))
		if _, err := OpenOffsetFile(path); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Fatalf("%q gave %v", file, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, file) {
			t.Fatal("the file was changed")
		}
	}
}

func TestSecondWorkerIsLockedOutEvenThroughALink(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "offsets"), filepath.Join(dir, "link")
	first := open(t, path)
	must(t, first.Save(t.Context(), "c", position(t, `null`, `{"n":1}`)))
	must(t, os.Symlink(path, link))
	for _, p := range []string{path, link} {
		if _, err := OpenOffsetFile(p); err == nil || !strings.Contains(err.Error(), "in use by another worker") {
			t.Fatalf("%s gave %v", p, err)
		}
	}
	must(t, first.Close())
	open(t, link)
}

func TestEachSaveIsOnDiskWhenItReturns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	f := open(t, path)
	var savers sync.WaitGroup
	for saver := range 8 {
		savers.Go(func() {
			name := fmt.Sprint("c", saver)
			for n := range int64(10) {
				must(t, f.Save(t.Context(), name, position(t, `null`, fmt.Sprintf(`{"n":%d}`, n))))
				all, err := ReadOffsetFile(path)
				must(t, err)
				if got, found := all[name].Offset(data.Value{}).Get("n"); !found || got.Int() != n {
					t.Errorf("%s saved %d, and the file has %v", name, n, got)
				}
			}
			must(t, f.Save(t.Context(), name, position(t, `null`, `null`)))
		})
	}
	savers.Wait()
	if all, err := ReadOffsetFile(path); err != nil || len(all) != 0 {
		t.Fatalf("after forgetting all: %v, %v", all, err)
	}
}

func TestFailedWriteIsAnOutageAndIsMadeUpFor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	path := filepath.Join(dir, "offsets")
	f, p := open(t, path), position(t, `null`, `{"n":1}`)
	must(t, os.Rename(dir, dir+".away"))
	if err := f.Save(t.Context(), "c", p); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		t.Fatalf("got %v", err)
	}
	if _, err := f.Load(t.Context(), "c"); err == nil {
		t.Fatal("a position that is not on disk was handed to a source")
	}
	must(t, os.Rename(dir+".away", dir))
	_, err := f.Load(t.Context(), "c")
	must(t, err)
	if all, _ := ReadOffsetFile(path); len(all["c"]) != 1 {
		t.Fatalf("the file has %v", all)
	}
}

func TestNestedPositionIsRefused(t *testing.T) {
	f := open(t, filepath.Join(t.TempDir(), "offsets"))
	if err := f.Save(t.Context(), "c", position(t, `{"a":{"b":1}}`, `{"n":1}`)); err == nil {
		t.Fatal("Java could not read that")
	}
}

func TestConnectorFileOfFormatOneOpens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "connectors.json")
	for text, want := range map[string]string{
		`{"version":1,"connectors":{"a":{"config":{"name":"a"},"target":"PAUSED"},"b":{"target":"STOPPED"}}}`: "map[a:{map[name:a] PAUSED} b:{map[] STOPPED}]",
		`{"version":2}`:              "has format 2",
		`{"version":1,"conn secret1`: "is damaged",
	} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		f, err := OpenConnectorFile(path)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(f.All())
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret1") {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func FuzzJavaMap(f *testing.F) {
	f.Add(javaFile(f))
	f.Fuzz(func(t *testing.T, file []byte) {
		entries, err := decodeJavaMap(file)
		if err != nil {
			return
		}
		again, err := decodeJavaMap(encodeJavaMap(entries))
		if err != nil || fmt.Sprintf("%#v", again) != fmt.Sprintf("%#v", entries) {
			t.Fatalf("%#v came back as %#v, %v", entries, again, err)
		}
	})
}
