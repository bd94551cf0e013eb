package plugin

import (
	"slices"
	"strings"
)

// GuardsData reports whether an option's name suggests that it is about security
// or filtering. Such an option is refused when it is unknown, not ignored.
func GuardsData(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{
		"ssl", "tls", "sasl", "security", "encrypt", "trust", "keystore", "certificate",
		"include", "exclude", "whitelist", "blacklist", "allowlist", "mask", "filter",
	}, func(word string) bool { return strings.Contains(key, word) })
}

// Limits that keep the search for slips quick in a huge config.
const (
	maxHints      = 20
	maxHintLength = 128
)

// Nearest returns the candidate that name is most likely a slip for, or "" if none is close.
func Nearest(name string, candidates []string) string {
	if len(name) > maxHintLength {
		return ""
	}
	nearest, limit := "", len(name)/3+2
	for _, candidate := range candidates {
		if gap := len(name) - len(candidate); max(gap, -gap) >= limit {
			continue
		}
		if d := editDistance(strings.ToLower(name), strings.ToLower(candidate)); d < limit {
			nearest, limit = candidate, d
		}
	}
	return nearest
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func (r *reading) unknownKeys() []string {
	var keys []string
	for key := range r.config {
		if !r.used[key] {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (r *reading) knownKeys() []string {
	var keys []string
	for _, d := range r.definitions {
		if !d.Prefix {
			keys = append(keys, d.Key)
		}
	}
	return keys
}
