// Package javatime reproduces java.time: zone ids, and the patterns of DateTimeFormatter in US English.
package javatime

import (
	"errors"
	"fmt"
	"strings"
	"sync"
)

// Pattern is a pattern of DateTimeFormatter. It is safe for concurrent use.
type Pattern struct {
	parts []part
	zones sync.Map // id to *time.Location, for the regions that parsed texts have named
}

type partKind uint8

const (
	literalPart partKind = iota
	numberPart
	shortYearPart // two digits, from 2000 to 2099
	fractionPart
	namePart
	offsetPart
	gmtOffsetPart // GMT+8, or GMT+08:00 if long
	zoneIDPart
	zoneNamePart
	optionalPart
)

// signRule says which signs a number has.
type signRule uint8

const (
	noSign     signRule = iota
	minusOnly           // a minus if it is negative
	plusIfWide          // and a plus if it has more digits than the least
)

type part struct {
	kind        partKind
	field       field
	sign        signRule
	least, most int // digits
	reserved    int // digits that belong to the numbers of fixed width that follow at once
	pad         int // the width to which spaces before it fill it
	long        bool
	text        string
	names       []string // by the field's value, from its least
	layout      offsetLayout
	parts       []part // of an optional section
}

const (
	maxDigits        = 19
	maxOptionalDepth = 100
)

// Compile is DateTimeFormatter.ofPattern. Its errors quote at most one letter of the pattern.
func Compile(pattern string) (*Pattern, error) {
	parts, _, err := compileSection(pattern, 0)
	if err != nil {
		return nil, err
	}
	return &Pattern{parts: parts}, nil
}

// MustCompile is Compile for a pattern that the program fixes; it panics on a wrong one.
func MustCompile(pattern string) *Pattern {
	p, err := Compile(pattern)
	if err != nil {
		panic(err)
	}
	return p
}

// compileSection reads to the end of the pattern, or past the bracket that closes an optional section.
func compileSection(rest string, depth int) (parts []part, _ string, err error) {
	for rest != "" {
		var p part
		switch c := rest[0]; {
		case isLetter(c):
			p, rest, err = compileField(rest)
		case c == '\'':
			p.text, rest, err = unquote(rest[1:])
		case c == '[' && depth == maxOptionalDepth:
			err = fmt.Errorf("optional sections nest more than %d deep", maxOptionalDepth)
		case c == '[':
			p.kind = optionalPart
			p.parts, rest, err = compileSection(rest[1:], depth+1)
		case c == ']' && depth > 0:
			return reserveDigits(parts), rest[1:], nil
		case strings.IndexByte("]{}#", c) >= 0:
			err = fmt.Errorf("%c cannot stand here in a time pattern: write '%[1]c' for the character", c)
		default:
			p.text, rest = rest[:1], rest[1:]
		}
		if err != nil {
			return nil, "", err
		}
		parts = append(parts, p)
	}
	return reserveDigits(parts), "", nil
}

func unquote(s string) (text, rest string, err error) {
	for at := 0; at < len(s); at++ {
		switch {
		case strings.HasPrefix(s[at:], "''"):
			at++
		case s[at] == '\'' && at == 0:
			return "'", s[1:], nil
		case s[at] == '\'':
			return strings.ReplaceAll(s[:at], "''", "'"), s[at+1:], nil
		}
	}
	return "", "", errors.New("a quote in a time pattern is not closed: write '' for an apostrophe")
}

// reserveDigits lets yyyyMMdd be parsed: a number leaves enough digits for those of fixed width that abut it.
func reserveDigits(parts []part) []part {
	var first *part
	for i := range parts {
		switch p := &parts[i]; {
		case p.most == 0 || p.pad > 0:
			first = nil
		case first != nil && p.least == p.most && p.sign == noSign:
			first.reserved += p.most
		default:
			if first != nil {
				first.reserved = 0
			}
			first = p
		}
	}
	return parts
}

func compileField(s string) (_ part, rest string, err error) {
	rest = strings.TrimLeft(s, "p")
	pad := len(s) - len(rest)
	if rest == "" || !isLetter(rest[0]) {
		return part{}, "", errors.New("p in a time pattern must come before a letter, which it pads")
	}
	letter := rest[0]
	count := len(rest) - len(strings.TrimLeft(rest, rest[:1]))
	p, counts := fieldPart(letter, count)
	switch {
	case counts == "":
		return p, "", fmt.Errorf("%c is no letter of a time pattern: write '%[1]c' for the character", letter)
	case count > maxDigits || counts != anyCount && (count > 9 || strings.IndexByte(counts, byte('0'+count)) < 0):
		return p, "", fmt.Errorf("a time pattern cannot have %d of the letter %c in a row", count, letter)
	}
	p.pad = pad
	return p, rest[count:], nil
}

const anyCount = "*"

// fieldPart returns the part for a run of one letter, and the digits that are allowed as the run's length.
func fieldPart(letter byte, count int) (_ part, counts string) {
	f := letterFields[letter]
	number := part{kind: numberPart, field: f, least: count, most: count}
	if count == 1 {
		number.most, number.sign = maxDigits, minusOnly
	}
	named := part{kind: namePart, field: f, names: namesOf(f, count), long: count == 4}
	switch letter {
	case 'u', 'y', 'Y':
		if count == 2 {
			number.kind = shortYearPart
		} else if number.most, number.sign = maxDigits, minusOnly; count >= 4 {
			number.sign = plusIfWide
		}
		return number, anyCount
	case 'M', 'L', 'Q', 'q':
		if count > 2 {
			return named, "345"
		}
		return number, "12"
	case 'e', 'c':
		if count > 2 {
			return fieldPart('E', count)
		}
		if number.most, number.sign = count, noSign; letter == 'c' {
			return number, "1"
		}
		return number, "12"
	case 'E', 'G':
		return named, "12345"
	case 'a':
		return named, "1"
	case 'B':
		return named, "145"
	case 'd', 'h', 'H', 'k', 'K', 'm', 's':
		return number, "12"
	case 'w':
		number.most, number.sign = 2, noSign
		return number, "12"
	case 'W':
		number.most, number.sign = 1, noSign
		return number, "1"
	case 'F':
		return number, "1"
	case 'D':
		number.most = max(number.most, 3)
		return number, "123"
	case 'g':
		number.most, number.sign = maxDigits, minusOnly
		return number, anyCount
	case 'A', 'n', 'N':
		number.most, number.sign = maxDigits, noSign
		return number, anyCount
	case 'S':
		return part{kind: fractionPart, field: f, least: count, most: count}, "123456789"
	default:
		return zonePart(letter, count)
	}
}

func zonePart(letter byte, count int) (_ part, counts string) {
	switch {
	case letter == 'V':
		return part{kind: zoneIDPart}, "2"
	case letter == 'z':
		return part{kind: zoneNamePart, long: count == 4}, "1234"
	case letter == 'v':
		return part{kind: zoneNamePart, long: count == 4}, "14"
	case letter == 'O', letter == 'Z' && count == 4:
		return part{kind: gmtOffsetPart, long: count == 4}, "14"
	case letter == 'Z' && count < 4:
		return zonePart('x', 2)
	case letter == 'Z', letter == 'X', letter == 'x':
		layout := offsetLayout{colons: count == 3 || count == 5, least: min(count, 2), most: 2 + min(count/4, 1)}
		if letter != 'x' {
			layout.zero = "Z"
		}
		return part{kind: offsetPart, layout: layout}, "12345"
	default:
		return part{}, ""
	}
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && (s[:len(prefix)] == prefix || strings.EqualFold(s[:len(prefix)], prefix))
}

// countDigits returns how many digits s starts with, up to a limit.
func countDigits(s string, limit int) int {
	n := 0
	for n < min(len(s), limit) && s[n]-'0' <= 9 {
		n++
	}
	return n
}
