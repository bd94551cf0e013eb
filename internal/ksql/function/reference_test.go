package function

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite-docs", false, "write the tables of the function reference")

func TestFunctionReferenceIsCurrent(t *testing.T) {
	const page, marker = "../../../docs/sql-functions.md", "<!-- make docs writes the rest of this page. -->\n"
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(current), marker)
	want := head + marker + referenceTables()
	if *rewrite {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(current) != want {
		t.Errorf("%s is stale: run make docs", page)
	}
}

func referenceTables() string {
	var b strings.Builder
	for _, family := range families() {
		fmt.Fprintf(&b, "\n## %s\n\n", family.title)
		if family.functions[0].Kind == Aggregate {
			var names []string
			for _, f := range family.functions {
				names = append(names, f.Name)
			}
			fmt.Fprintf(&b, "These are known by name, and a query that uses one is refused: `%s`.\n", strings.Join(names, "`, `"))
			continue
		}
		b.WriteString("| Call | Result |\n|---|---|\n")
		for _, f := range family.functions {
			var calls []string
			for _, o := range f.Overloads {
				calls = append(calls, fmt.Sprintf("`%s` → `%s`", f.Signature(o), o.Returns))
			}
			fmt.Fprintf(&b, "| %s | %s |\n", strings.Join(calls, "<br>"), strings.ReplaceAll(f.Description, "|", `\|`))
		}
	}
	return b.String()
}
