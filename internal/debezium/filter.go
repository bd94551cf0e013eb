package debezium

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// Filter is an include list or an exclude list. The zero Filter allows every name.
type Filter struct {
	// Patterns each match whole names, in any letter case.
	Patterns []string
	Excludes bool

	compiled []*java.Regex
}

// DeclareFilter reads WHAT.include.list and WHAT.exclude.list, whose items are
// Java patterns, or with literal plain names. They match the given names.
func DeclareFilter(o *plugin.Options, what, names string, literal bool) Filter {
	includeKey, excludeKey := what+".include.list", what+".exclude.list"
	include := DeclareList(o, includeKey, fmt.Sprintf("Patterns for the %s to capture. Each must match a whole name, in any letter case.", names), literal,
		plugin.Important, plugin.Formerly(what+".whitelist"))
	exclude := DeclareList(o, excludeKey, fmt.Sprintf("Patterns for the %s not to capture.", names), literal, plugin.Formerly(what+".blacklist"))
	if len(exclude.Patterns) == 0 {
		return include
	}
	if len(include.Patterns) > 0 {
		o.Fault(excludeKey, "cannot be used with %s: remove one of them", o.Key(includeKey))
	}
	exclude.Excludes = true
	return exclude
}

// DeclareList reads an option that is an include list.
func DeclareList(o *plugin.Options, key, doc string, literal bool, traits ...plugin.Trait) Filter {
	return ParseList(o, key, o.String(key, "", doc, append(traits, plugin.ShownAs(plugin.TypeList))...), literal)
}

// ParseList reads the text of an include list, which key gave.
func ParseList(o *plugin.Options, key, text string, literal bool) Filter {
	var patterns []string
	// A pattern holds a comma as "\,".
	for pattern := range strings.SplitSeq(strings.ReplaceAll(text, `\,`, "\x00"), ",") {
		if pattern = strings.ReplaceAll(strings.TrimSpace(pattern), "\x00", ","); pattern == "" {
			continue
		}
		if literal {
			pattern = regexp.QuoteMeta(pattern)
		}
		patterns = append(patterns, pattern)
	}
	f, err := NewFilter(patterns, false)
	if err != nil {
		o.Fault(key, "%v", err)
	}
	return f
}

// NewFilter compiles patterns.
func NewFilter(patterns []string, excludes bool) (Filter, error) {
	f := Filter{Patterns: patterns, Excludes: excludes}
	for _, pattern := range patterns {
		compiled, err := java.CompileRegex("(?i)" + pattern)
		if err != nil {
			return Filter{}, fmt.Errorf("%q is not a valid pattern: %w", pattern, err)
		}
		f.compiled = append(f.compiled, compiled)
	}
	return f, nil
}

// Index returns the place of the first pattern that matches name, or -1. It fails if a pattern takes too long.
func (f Filter) Index(name string) (int, error) {
	for i, pattern := range f.compiled {
		if matches, err := pattern.Matches(name); matches || err != nil {
			return i, err
		}
	}
	return -1, nil
}

// Allows reports whether the filter lets a name pass. It fails if a pattern takes too long.
func (f Filter) Allows(name string) (bool, error) {
	i, err := f.Index(name)
	return len(f.compiled) == 0 || (i >= 0) != f.Excludes, err
}

// guardrail bounds the number of captured tables or collections.
type guardrail struct {
	limit int
	fail  bool
}

func declareGuardrail(o *plugin.Options) guardrail {
	return guardrail{
		limit: o.Int("guardrail.collections.max", 0, "The most tables or collections that the connector may find to capture when it starts; 0 is no limit.", plugin.AtLeast(0)),
		fail:  o.Choice("guardrail.collections.limit.action", "warn", []string{"warn", "fail"}, "What to do if it finds more.") == "fail",
	}
}

// CheckCount applies guardrail.collections.max to the number of captured tables or collections.
func (s *Settings) CheckCount(captured int, log *slog.Logger) error {
	if s.guardrail.limit == 0 || captured <= s.guardrail.limit {
		return nil
	}
	err := fmt.Errorf("the filters select %d tables or collections, and guardrail.collections.max is %d: narrow the filters, or raise it", captured, s.guardrail.limit)
	if s.guardrail.fail {
		return plugin.Fatal(err)
	}
	log.Warn(err.Error())
	return nil
}
