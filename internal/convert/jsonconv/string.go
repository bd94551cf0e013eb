package jsonconv

import (
	"bytes"
	"errors"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/data"
)

var errNotUTF8 = errors.New("a string is not valid UTF-8, which JSON cannot hold: repair it at its source, or carry it as bytes")

// AppendString appends s as a JSON string with Jackson's escapes. Each byte that
// is not UTF-8 becomes U+FFFD; the codecs refuse such a string instead.
func AppendString(dst []byte, s string) []byte {
	dst, _ = appendString(dst, data.String(s).Bytes())
	return dst
}

// appendString finishes the string even if it returns an error.
func appendString(dst, s []byte) (_ []byte, err error) {
	dst = append(dst, '"')
	copied := 0
	for i := data.SkipJSONPlain(s, 0); i < len(s); i = data.SkipJSONPlain(s, i) {
		r, size := utf8.DecodeRune(s[i:])
		if size == 2 || size == 3 {
			i += size
			continue
		}
		if r == utf8.RuneError {
			err = errNotUTF8
		}
		dst = appendEscape(append(dst, s[copied:i]...), r)
		i += size
		copied = i
	}
	return append(append(dst, s[copied:]...), '"'), err
}

func appendEscape(dst []byte, r rune) []byte {
	const hex, short = "0123456789ABCDEF", "btn_fr"
	switch {
	case r == '"' || r == '\\':
		return append(dst, '\\', byte(r))
	case r >= '\b' && r <= '\r' && r != '\v':
		return append(dst, '\\', short[r-'\b'])
	case r == utf8.RuneError:
		return utf8.AppendRune(dst, r)
	case r > 0xffff: // Jackson escapes both halves of a surrogate pair
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(dst, high), low)
	default:
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
	}
}

// appendRaw appends checked JSON without its white space, and with Jackson's escapes.
func appendRaw(dst, text []byte) []byte {
	copied := 0
	for i := 0; i < len(text); {
		switch c := text[i]; {
		case c <= ' ':
			dst = append(dst, text[copied:i]...)
			i = data.SkipJSONSpace(text, i)
			copied = i
		case c != '"':
			i++
		default:
			end, asJava := measureString(text, i)
			if !asJava {
				s, _, _ := data.ReadJSON(text, i, nil)
				dst, copied = AppendString(append(dst, text[copied:i]...), s.Text()), end
			}
			i = end
		}
	}
	return append(dst, text[copied:]...)
}

// measureString finds the end of the checked string at text[at], and reports
// whether Jackson would surely spell it the same.
func measureString(text []byte, at int) (end int, asJava bool) {
	const firstOfFourBytes = 0xf0
	asJava = true
	for end = data.SkipJSONPlain(text, at+1); text[end] != '"'; end = data.SkipJSONPlain(text, end+1) {
		if text[end] == '\\' {
			end++
			asJava = asJava && bytes.IndexByte([]byte("u/"), text[end]) < 0
		} else if text[end] >= firstOfFourBytes {
			asJava = false
		}
	}
	return end + 1, asJava
}
