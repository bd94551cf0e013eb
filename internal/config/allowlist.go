package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Allowing returns the worker options, with their new values, under which the providers fill in the
// placeholders of configs from REST. It has none for a provider that allows them already. It reads no secret.
func (p Providers) Allowing(worker map[string]string, configs ...map[string]string) map[string]string {
	refused := p.refused(configs)
	// A list binds the worker's own placeholders too, which without one may read anything.
	own := p.refused([]map[string]string{worker})
	lines := map[string]string{}
	for key, needs := range refused {
		maps.Copy(needs.items, own[key].items)
		items := slices.Sorted(maps.Keys(needs.items))
		if given := strings.TrimSpace(worker[key]); given != "" {
			items = slices.Insert(items, 0, given)
		}
		lines[key] = strings.Join(items, needs.separator)
	}
	return lines
}

// WithPlaceholders returns, sorted, the options that a provider might fill in.
func WithPlaceholders(config map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(config)), func(key string) bool { return !placeholder.MatchString(config[key]) })
}

// additions are what one allow-list lacks.
type additions struct {
	separator string
	items     map[string]bool
}

func (p Providers) refused(configs []map[string]string) map[string]additions {
	lists := map[string]additions{}
	add := func(key, separator, item string) {
		if _, known := lists[key]; !known {
			lists[key] = additions{separator, map[string]bool{}}
		}
		lists[key].items[item] = true
	}
	for _, config := range configs {
		for _, value := range config {
			for _, parts := range placeholder.FindAllStringSubmatch(value, -1) {
				path, name := parts[2], parts[3]
				switch provider := p[parts[1]].(type) {
				case fileProvider:
					if provider.allowed.check(path, FromREST) != nil {
						add(provider.allowed.key, ",", path)
					}
				case directoryProvider:
					if provider.allowed.check(path+"/"+name, FromREST) != nil {
						add(provider.allowed.key, ",", path)
					}
				case envProvider:
					if !provider.allows(name, FromREST) {
						add(provider.key, "|", regexp.QuoteMeta(name))
					}
				}
			}
		}
	}
	return lists
}
