package config

import (
	"slices"
	"strings"
)

// Differing returns, sorted, the options that two configs do not share. As when they are read, spaces around a value do not count.
func Differing(a, b map[string]string) (keys []string) {
	for key, value := range a {
		if other, given := b[key]; !given || strings.TrimSpace(other) != strings.TrimSpace(value) {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, given := a[key]; !given {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
