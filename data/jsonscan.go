package data

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// The scanner is hand-written because a typed decoder calls it once for each
// field, where a general tokenizer costs several times the whole budget.
// Each function takes the start of a token, and returns its end or the place of the fault.

type scanState uint8

const (
	scanPlain   scanState = iota
	scanMarked            // a string with escapes, or a number with a point or an exponent
	scanInvalid           // this state and the next are faults
	scanTooDeep
)

// SkipJSONSpace returns the position of the first byte from text[at] on that is not JSON's white space.
func SkipJSONSpace(text []byte, at int) int {
	for uint(at) < uint(len(text)) && text[at] <= ' ' && (text[at] == ' ' || text[at] == '\n' || text[at] == '\t' || text[at] == '\r') {
		at++
	}
	return at
}

// SkipJSONPlain returns the position of the first byte from text[at] on that a
// JSON string cannot hold without a look: a quote, a backslash, a control or no ASCII.
func SkipJSONPlain(text []byte, at int) int {
	for ; at+8 <= len(text); at += 8 {
		if found := notPlain(text, at); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && int8(text[at]) >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// notPlain marks, of the eight bytes at text[at], the first that [SkipJSONPlain] stops at, and perhaps later ones.
func notPlain(text []byte, at int) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	// A subtraction sets a byte's high bit where it borrows; the lowest such byte is never a false one.
	w := binary.LittleEndian.Uint64(text[at : at+8 : at+8])
	return (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs
}

func scanValue(text []byte, at, depthLeft int) (int, scanState) {
	switch byteAt(text, at) {
	case '"':
		return scanString(text, at)
	case '{', '[':
		return scanContainer(text, at, depthLeft)
	case 't':
		return scanWord(text, at, "true")
	case 'f':
		return scanWord(text, at, "false")
	case 'n':
		return scanWord(text, at, "null")
	default:
		return scanNumber(text, at)
	}
}

// byteAt gives a byte that starts no token past the end.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func scanWord(text []byte, at int, word string) (int, scanState) {
	if end := at + len(word); end <= len(text) && string(text[at:end]) == word {
		return end, scanPlain
	}
	return at, scanInvalid
}

func scanContainer(text []byte, at, depthLeft int) (int, scanState) {
	if depthLeft == 0 {
		return at, scanTooDeep
	}
	closer := text[at] + 2 // so it is in ASCII, for both kinds of bracket
	if at = SkipJSONSpace(text, at+1); byteAt(text, at) == closer {
		return at + 1, scanPlain
	}
	var state scanState
	for ; ; at = SkipJSONSpace(text, at+1) {
		if closer == '}' {
			if byteAt(text, at) != '"' {
				return at, scanInvalid
			}
			if at, state = scanString(text, at); state >= scanInvalid {
				return at, state
			}
			if at = SkipJSONSpace(text, at); byteAt(text, at) != ':' {
				return at, scanInvalid
			}
			at = SkipJSONSpace(text, at+1)
		}
		if at, state = scanValue(text, at, depthLeft-1); state >= scanInvalid {
			return at, state
		}
		switch at = SkipJSONSpace(text, at); byteAt(text, at) {
		case ',':
		case closer:
			return at + 1, scanPlain
		default:
			return at, scanInvalid
		}
	}
}

// scanString is most of all scanning, and most strings are short, so it calls nothing for one that is plain.
func scanString(text []byte, at int) (int, scanState) {
	state := scanPlain
	for at++; ; {
		if at+8 <= len(text) {
			found := notPlain(text, at)
			if found == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(found) >> 3
		}
		size := 0
		switch c := byteAt(text, at); {
		case c == '"':
			return at + 1, state
		case c == '\\':
			size, state = escapeLength(text[at:]), scanMarked
		case c >= utf8.RuneSelf:
			_, size = utf8.DecodeRune(text[at:])
		case c >= ' ': // among the last bytes
			at++
			continue
		}
		if size < 2 {
			return at, scanInvalid
		}
		at += size
	}
}

// escapeLength measures the escape that text starts with; 0 for a wrong one.
func escapeLength(text []byte) int {
	switch byteAt(text, 1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	}
	switch unit := escapedUnit(text); {
	case unit < 0:
		return 0
	case !utf16.IsSurrogate(unit):
		return unitLength
	case utf16.DecodeRune(unit, escapedUnit(text[unitLength:])) != utf8.RuneError:
		return 2 * unitLength
	default:
		return 0
	}
}

const unitLength = len(`\u0000`)

// escapedUnit reads the UTF-16 unit that text starts with, or returns -1.
func escapedUnit(text []byte) rune {
	if len(text) >= unitLength && string(text[:2]) == `\u` {
		if unit, err := strconv.ParseUint(string(text[2:unitLength]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}

func scanNumber(text []byte, at int) (int, scanState) {
	if byteAt(text, at) == '-' {
		at++
	}
	end, state := at+1, scanPlain
	if byteAt(text, at) != '0' {
		end = skipDigits(text, at)
	}
	if end > at && byteAt(text, end) == '.' {
		at, state = end+1, scanMarked
		end = skipDigits(text, at)
	}
	if end > at && byteAt(text, end)|0x20 == 'e' {
		at, state = end+1, scanMarked
		if sign := byteAt(text, at); sign == '+' || sign == '-' {
			at++
		}
		end = skipDigits(text, at)
	}
	if end == at {
		return at, scanInvalid
	}
	return end, state
}

func skipDigits(text []byte, at int) int {
	for uint(at) < uint(len(text)) && text[at]-'0' <= 9 {
		at++
	}
	return at
}
