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
	include := declareList(o, includeKey, fmt.Sprintf("Patterns for the %s to capture. Each must match a whole name, in any letter case.", names), literal,
		plugin.Important, plugin.Formerly(what+".whitelist"))
	exclude := declareList(o, excludeKey, fmt.Sprintf("Patterns for the %s not to capture.", names), literal, plugin.Formerly(what+".blacklist"))
	if len(exclude.Patterns) == 0 {
		return include
	}
	if len(include.Patterns) > 0 {
		o.Fault(excludeKey, "cannot be used with %s: remove one of them", o.Key(includeKey))
	}
	exclude.Excludes = true
	return exclude
}

func declareList(o *plugin.Options, key, doc string, literal bool, traits ...plugin.Trait) (f Filter) {
	// A pattern holds a comma as "\,".
	text := strings.ReplaceAll(o.String(key, "", doc, append(traits, plugin.ShownAs(plugin.TypeList))...), `\,`, "\x00")
	for pattern := range strings.SplitSeq(text, ",") {
		if pattern = strings.ReplaceAll(strings.TrimSpace(pattern), "\x00", ","); pattern == "" {
			continue
		}
		if literal {
			pattern = regexp.QuoteMeta(pattern)
		}
		compiled, err := java.CompileRegex("(?i)" + pattern)
		if err != nil {
			o.Fault(key, "%q is not a valid pattern: %v", pattern, err)
			continue
		}
		f.Patterns, f.compiled = append(f.Patterns, pattern), append(f.compiled, compiled)
	}
	return f
}

// Allows reports whether the filter lets a name pass. It fails if a pattern takes too long.
func (f Filter) Allows(name string) (bool, error) {
	for _, pattern := range f.compiled {
		if matches, err := pattern.Matches(name); matches || err != nil {
			return !f.Excludes, err
		}
	}
	return f.Excludes || len(f.compiled) == 0, nil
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
