package millrace_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/internal/reference"
	"github.com/millrace-cdc/millrace/plugin"
)

var rewrite = flag.Bool("rewrite-docs", false, "write the option reference")

func TestOptionReferenceIsCurrent(t *testing.T) {
	const folder = "docs/options"
	pages := reference.Pages(millrace.Plugins())
	if *rewrite {
		must(t, os.RemoveAll(folder))
		must(t, os.MkdirAll(folder, 0o755))
		for name, text := range pages {
			must(t, os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644))
		}
	}
	files, err := os.ReadDir(folder)
	must(t, err)
	if len(files) != len(pages) {
		t.Errorf("%s has %d pages, and should have %d: run make docs", folder, len(files), len(pages))
	}
	for name, want := range pages {
		if got, _ := os.ReadFile(filepath.Join(folder, name)); string(got) != want {
			t.Errorf("%s/%s is stale: run make docs", folder, name)
		}
	}
}

func TestEveryPluginAndOptionIsDocumented(t *testing.T) {
	for _, p := range millrace.Plugins() {
		if p.Describe().Doc == "" {
			t.Errorf("%s has no doc", p.Describe().Class)
		}
		o := plugin.NewOptions(nil)
		p.Declare(o)
		for _, d := range o.Definitions() {
			if d.Doc == "" {
				t.Errorf("%s of %s has no doc", d.Key, p.Describe().Class)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
