// Package unavailable recognises the placeholder that Debezium's sources put
// where their log holds no value, such as a large one that an update left alone.
package unavailable

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// Default is the placeholder of a source that names no other.
const Default = "__debezium_unavailable_value"

// Placeholder is one placeholder in all its forms. The zero Placeholder matches nothing.
type Placeholder struct {
	text, uuid string
	// texts are the strings that stand for it: itself, its bytes as text, and an hstore as JSON.
	texts []string
}

// Declare declares the option that repeats a source's unavailable.value.placeholder.
func Declare(o *plugin.Options) Placeholder {
	const key = "millrace.unavailable.value.placeholder"
	text := o.String(key, Default, "The source's unavailable.value.placeholder, which marks a value that did not change. If it is empty, no value is taken for one.")
	if digits, isHex := strings.CutPrefix(text, "hex:"); isHex {
		decoded, err := hex.DecodeString(digits)
		if err != nil {
			o.Fault(key, "starts with hex: but is not pairs of hexadecimal digits: copy it from the source's config")
		}
		text = string(decoded)
	}
	return New(text)
}

// New returns the placeholder with those bytes.
func New(text string) Placeholder {
	if text == "" {
		return Placeholder{}
	}
	b := []byte(text)
	id := uuid.UUID(md5.Sum(b)) // Java's UUID.nameUUIDFromBytes, which has no namespace
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return Placeholder{text: text, uuid: id.String(), texts: []string{
		text, base64.StdEncoding.EncodeToString(b), base64.URLEncoding.EncodeToString(b), hex.EncodeToString(b), `{"` + text + `":"` + text + `"}`,
	}}
}

// Is reports whether v, with or without a schema, is the placeholder.
func (p *Placeholder) Is(v data.Value) bool {
	switch v.Kind() {
	case data.KindString:
		return len(v.Text()) >= len(p.text) && slices.Contains(p.texts, v.Text())
	case data.KindBytes:
		return p.text != "" && v.Text() == p.text
	case data.KindArray, data.KindMap:
		const widest = 16 // bytes of JSON for each of the placeholder's, with room for spaces
		return p.text != "" && len(v.RawJSON()) <= widest*(len(p.text)+len(p.uuid)) && p.fills(v.Kind(), v.Items())
	default:
		return false
	}
}

// fills recognises an hstore of one pair, an array of one item, and an array with an integer for each byte.
func (p *Placeholder) fills(container data.Kind, items []data.Value) bool {
	switch {
	case container == data.KindMap:
		return len(items) == 2 && items[0].Text() == p.text && items[1].Text() == p.text
	case len(items) == 1 && !items[0].Kind().IsInt():
		return items[0].Text() == p.uuid || slices.Contains(p.texts, items[0].Text())
	case len(items) != len(p.text):
		return false
	}
	for i, item := range items {
		if !item.Kind().IsInt() || item.Int() != int64(int8(p.text[i])) {
			return false
		}
	}
	return true
}
