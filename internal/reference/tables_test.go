package reference

import (
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
)

func TestRowsReadWellAsMarkdown(t *testing.T) {
	got := tables(definitionsOf(func(o *plugin.Options) {
		o.String("subject", "", "<topic>-value, or `<topic>`.")
		o.Choice("told", "a", []string{"a", "b"}, "`a` stops, and `b` goes on.")
		o.Choice("class", "x.A", []string{"x.A", "x.B"}, "The strategy.", plugin.ShownAs(plugin.TypeClass))
	}))
	for _, want := range []string{"| \\<topic>-value, or `<topic>`. |", "| `a` stops, and `b` goes on. |", "| The strategy. Values: `x.A`, `x.B`. |"} {
		if !strings.Contains(got, want) {
			t.Errorf("%s\nlacks %s", got, want)
		}
	}
}
