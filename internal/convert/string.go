package convert

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

func stringType() plugin.ConverterType {
	return converterType("storage.StringConverter",
		"Reads text as a string, and writes any value as the text that Java prints for it.", plugin.AllParts, newString)
}

func newString(o *plugin.Options, part plugin.Parts) plugin.Converter {
	const key = "converter.encoding"
	name := o.String(key, "UTF-8", "The character set of the text, such as UTF-8, ISO-8859-1, windows-1252 or UTF-16.")
	o.Refuse("set "+o.Key(key)+" instead",
		"key.serializer.encoding", "key.deserializer.encoding", "value.serializer.encoding", "value.deserializer.encoding")

	appendText := java.AppendTextWithMillis
	if part == plugin.KeyPart {
		appendText = java.AppendText // a key's bytes pick its partition, so they must be Java's
	}

	// UTF-8 passes unchecked: a binary key that a sink never looks at is neither refused nor changed.
	p := primitive{
		schema: optional(data.TypeString),
		write:  func(dst []byte, s *data.Schema, v data.Value) ([]byte, error) { return appendText(dst, s, v), nil },
		read:   func(b []byte) (data.Value, error) { return data.StringOf(b), nil },
	}
	switch set, err := ianaindex.IANA.Encoding(ianaName(name)); {
	case err != nil || set == nil:
		o.Fault(key, "%q is not a supported character set: use its IANA name, such as UTF-8, ISO-8859-1, windows-1252 or UTF-16", name)
	case set != unicode.UTF8:
		c := charset{set, name, o.Key(key), appendText}
		p.write, p.read = c.write, c.read
	}
	return p
}

// ianaName respells the names that are Java's alone.
func ianaName(name string) string {
	for java, iana := range map[string]string{
		`UTF_?(8|16(?:[BL]E)?)`: "UTF-$1", `ISO_?8859[_-](\d+)`: "ISO-8859-$1", `Cp(125\d)`: "windows-$1", `ASCII`: "US-ASCII",
	} {
		if pattern := regexp.MustCompile(`(?i)^` + java + `$`); pattern.MatchString(name) {
			return pattern.ReplaceAllString(name, iana)
		}
	}
	return name
}

// charset recodes text, and refuses what Java would replace with a question mark.
type charset struct {
	encoding.Encoding
	name, option string
	appendText   func([]byte, *data.Schema, data.Value) []byte
}

func (c charset) write(dst []byte, s *data.Schema, v data.Value) ([]byte, error) {
	text := c.appendText(nil, s, v)
	if len(text) == 0 {
		return dst, nil // without a byte order mark, as in Java
	}
	encoded, err := c.NewEncoder().Bytes(text)
	if err != nil || !utf8.Valid(text) {
		return nil, fmt.Errorf("a string has a character that %s lacks: set %s=UTF-8", c.name, c.option)
	}
	return append(dst, encoded...), nil
}

func (c charset) read(b []byte) (data.Value, error) {
	text, err := c.NewDecoder().Bytes(b)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) && !c.encodesAs(text, b) {
		return data.Value{}, fmt.Errorf("the bytes are not text in %s: correct %s, or use ByteArrayConverter", c.name, c.option)
	}
	return data.StringOf(text), nil
}

// encodesAs tells a U+FFFD that b holds from one that the decoder put for wrong bytes.
func (c charset) encodesAs(text, b []byte) bool {
	encoded, err := c.NewEncoder().Bytes(text)
	return err == nil && bytes.HasSuffix(encoded, b) // b may lack the byte order mark
}
