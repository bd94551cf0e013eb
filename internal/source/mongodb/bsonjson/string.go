package bsonjson

import (
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendString appends text in quotes. Like the driver it escapes by Unicode
// category and UTF-16 unit, and writes U+FFFD for bytes that are not UTF-8.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	start := 0
	for i := 0; i < len(text); {
		if len(text)-i >= 8 && plainWord(binary.LittleEndian.Uint64(text[i:])) {
			i += 8
			continue
		}
		for i < len(text) && text[i]-' ' < 0x7f-' ' && text[i] != '"' && text[i] != '\\' {
			i++
		}
		if i == len(text) {
			break
		}
		r, n := utf8.DecodeRune(text[i:])
		switch {
		case r == utf8.RuneError && n == 1:
			dst, n = append(append(dst, text[start:i]...), "\uFFFD"...), malformedLength(text[i:])
		case r >= utf8.RuneSelf && unescaped(r):
			i += n
			continue
		default:
			dst = appendEscape(append(dst, text[start:i]...), r)
		}
		i += n
		start = i
	}
	return append(append(dst, text[start:]...), '"')
}

// plainWord reports whether eight bytes are all printable ASCII other than a quote or backslash.
func plainWord(w uint64) bool {
	const ones = 0x0101010101010101
	// Each term sets a byte's top bit if that byte is of the kind it looks for.
	return (w|(w+ones)|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&(ones*0x80) == 0
}

func unescaped(r rune) bool {
	// IsGraphic covers letters, marks, numbers, punctuation, symbols and spaces.
	return r <= 0xffff && unicode.IsGraphic(r) && (r <= unicode.MaxLatin1 || !unicode.In(r, unicode.M, unicode.Lm))
}

func appendEscape(dst []byte, r rune) []byte {
	const digits = "0123456789abcdef"
	if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
		return append(dst, '\\', `"\bfnrt`[i])
	}
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(dst, high), low)
	}
	return append(dst, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

// malformedLength counts the bytes that Java replaces with one U+FFFD: the start
// of a sequence that is cut short, or the whole of an encoded surrogate.
func malformedLength(text []byte) int {
	if text[0] == 0xed && len(text) > 1 && !utf8.RuneStart(text[1]) {
		if len(text) > 2 && !utf8.RuneStart(text[2]) {
			return 3
		}
		return 2
	}
	n := 1
	for n < len(text) && !utf8.FullRune(text[:n+1]) {
		n++
	}
	return n
}
