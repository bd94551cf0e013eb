// Package config reads worker and connector configs as Kafka Connect does,
// fills in ${provider:…} placeholders, and keeps secrets out of what is shown.
package config

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var surrogatePair = regexp.MustCompile(`\\\\|(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}`)

// ReadProperties reads a file in the syntax of java.util.Properties.
func ReadProperties(path string) (map[string]string, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	// Java reads ISO-8859-1 only. Editors save UTF-8, and no real text is valid as both.
	if !utf8.Valid(text) {
		text, _ = charmap.ISO8859_1.NewDecoder().Bytes(text) // every byte is a character
	}
	// The parser knows neither CRLF after a continuation nor escaped surrogate pairs.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = surrogatePair.ReplaceAllFunc(text, joinSurrogates)

	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	props, err := loader.LoadBytes(append(text, '\n'))
	if err != nil {
		return nil, fmt.Errorf("%s: %w (a backslash starts an escape: write \\\\ for one)", path, err)
	}
	return props.Map(), nil
}

// ReadText reads a file, as UTF-8 or UTF-16 if it starts with a byte order mark, which is dropped.
func ReadText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), raw)
	return text, err
}

func joinSurrogates(escape []byte) []byte {
	if string(escape) == `\\` {
		return escape
	}
	high, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
	low, _ := strconv.ParseUint(string(escape[8:]), 16, 16)
	return utf8.AppendRune(nil, utf16.DecodeRune(rune(high), rune(low)))
}
