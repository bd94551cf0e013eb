package rig

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
)

// Props is a set of options.
type Props map[string]string

// With returns a copy of p in which the options of more take precedence.
func (p Props) With(more Props) Props {
	merged := Props{}
	maps.Copy(merged, p)
	maps.Copy(merged, more)
	return merged
}

// File writes p as a Java properties file and returns its path.
func (p Props) File(t T) string {
	t.Helper()
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(p)) {
		fmt.Fprintf(&text, "%s=%s\n", escape(key, ` \=:#!`), escape(p[key], ` \`))
	}
	path := filepath.Join(t.TempDir(), "config.properties")
	Must(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func escape(s, special string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		switch {
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&b, `\u%04x`, unit)
		case strings.ContainsRune(special, rune(unit)):
			b.WriteString(`\` + string(rune(unit)))
		default:
			b.WriteByte(byte(unit))
		}
	}
	return b.String()
}
