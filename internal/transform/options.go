package transform

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// declareList declares a comma-separated list. As in Java, an empty item is a fault.
func declareList(o *plugin.Options, key, doc string, traits ...plugin.Trait) []string {
	text := o.String(key, "", doc, append(traits, plugin.ShownAs(plugin.TypeList))...)
	if text == "" {
		return nil
	}
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	if slices.Contains(items, "") {
		o.Fault(key, "has an empty item: remove the stray comma")
	}
	return items
}

// declareGiven declares an option that must be given, though it may be empty.
func declareGiven(o *plugin.Options, key, doc string) string {
	if o.Has(key) {
		return o.String(key, "", doc, plugin.Important, plugin.NoDefault)
	}
	return o.String(key, "", doc, plugin.Required)
}

// splitAtColons splits as Java's String.split does, without empty parts at the end.
func splitAtColons(item string) []string { return strings.Split(strings.TrimRight(item, ":"), ":") }

// compileRegex returns nil if pattern, the value of key, is at fault.
func compileRegex(o *plugin.Options, key, pattern string) *java.Regex {
	regex, err := java.CompileRegex(pattern)
	if err != nil {
		o.Fault(key, "%v", err)
		return nil
	}
	return regex
}

// compileDatePattern returns nil if pattern, the value of key, is at fault.
func compileDatePattern(o *plugin.Options, key, pattern string) *java.DatePattern {
	compiled, err := java.CompileDatePattern(pattern)
	if err != nil {
		o.Fault(key, "%v", err)
	} else if compiled.MixesWeekYear() {
		o.Notice(key, "has Y, the week year, which is next year in the last days of December: y is the calendar year")
	}
	return compiled
}
