package entity

import (
	"fmt"
	"strings"
	"unicode"
)

// PropertyName returns the one name of a session property that ksqlDB accepts under several,
// such as auto.offset.reset for ksql.streams.consumer.auto.offset.reset.
func PropertyName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "ksql.streams."), "consumer.")
}

// Printable returns text with each character that a terminal would act on, not show, written as a JSON escape.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r) // a byte that is not UTF-8 has become U+FFFD
		}
	}
	return b.String()
}
