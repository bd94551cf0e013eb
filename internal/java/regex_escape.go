package java

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape reads what follows a backslash outside a class.
func (p *regexParser) escape() regexExpr {
	c := p.raw(0)
	p.at++
	switch {
	case c == 'A', c == 'G': // only first matches are sought, and for those \G is the start
		return zeroWidth(`\A`)
	case c == 'z':
		return zeroWidth(`\z`)
	case c == 'Z':
		return p.lineEnd(false)
	case c == 'X', c == 'b' && p.raw(0) == '{' && p.raw(1) == 'g':
		p.fail(`grapheme clusters (\X and \b{g}) are not supported`)
		return regexExpr{}
	case c == 'b', c == 'B':
		return p.wordBoundary(c)
	case c == 'R':
		return p.oneOf(spans(verticalSpace)).wrap(`(?:\r\n|`, ")")
	case c == 'k' && p.take('<'):
		name := p.until('>')
		if p.names[name] == 0 {
			p.fail("no earlier group is named %q", name)
		}
		return p.backReference(p.names[name])
	case c >= '1' && c <= '9':
		group := int(c - '0')
		for isASCIIDigit(p.peek()) && group*10+int(p.peek()-'0') <= p.groups {
			group = group*10 + int(p.next()-'0')
		}
		return p.backReference(group)
	}
	p.at--
	if set, isClass := p.classEscape(); isClass {
		return p.oneOf(set)
	}
	c = p.charEscape()
	return p.oneOf(p.cased(c, c))
}

func (p *regexParser) backReference(group int) regexExpr {
	p.backtracks, p.referenced = true, max(p.referenced, group)
	if p.flags&ignoreCase != 0 {
		return zeroWidth(fmt.Sprintf(`(?i:\k<%d>)`, group))
	}
	return zeroWidth(fmt.Sprintf(`\k<%d>`, group))
}

// charEscape reads an escape that stands for one character.
func (p *regexParser) charEscape() rune {
	c := p.raw(0)
	p.at++
	if i := strings.IndexRune("aefnrt", c); i >= 0 {
		return rune("\a\x1b\f\n\r\t"[i])
	}
	switch {
	case c == '0':
		return p.octal()
	case c == 'c' && p.peek() != endOfPattern:
		return p.next() ^ 64
	case c == 'x' && p.take('{'):
		return p.hex(p.until('}'))
	case c == 'x':
		return p.fixedHex(2)
	case c == 'u':
		return p.utf16Escape()
	case c == 'N':
		p.fail(`characters by name (\N{...}) are not supported: write \x{...} with the code point`)
	case c == endOfPattern:
		p.fail("it ends in a backslash")
	case isASCIILetter(c), isASCIIDigit(c):
		p.fail(`\%c is no escape that Java knows in this place`, c)
	}
	return max(c, 0)
}

func (p *regexParser) octal() (c rune) {
	digits := 0
	for ; digits < 3 && c < 0o40 && p.peek() >= '0' && p.peek() <= '7'; digits++ {
		c = c*8 + p.next() - '0'
	}
	if digits == 0 {
		p.fail(`\0 must be followed by octal digits`)
	}
	return c
}

func (p *regexParser) utf16Escape() rune {
	c := p.fixedHex(4)
	if at := p.at; utf16.IsSurrogate(c) && p.raw(0) == '\\' && p.raw(1) == 'u' {
		p.at += 2
		if pair := utf16.DecodeRune(c, p.fixedHex(4)); pair != unicode.ReplacementChar {
			return pair
		}
		p.at = at
	}
	return c
}

func (p *regexParser) fixedHex(length int) rune {
	digits := make([]rune, length)
	for i := range digits {
		digits[i] = p.next()
	}
	return p.hex(string(digits))
}

func (p *regexParser) hex(digits string) rune {
	n, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || n > unicode.MaxRune {
		p.fail(`write a character's code as \xhh, \uhhhh or \x{h...} in hexadecimal`)
		return 0
	}
	return rune(n)
}

func (p *regexParser) lineEnds() runeSet {
	if p.flags&unixLines != 0 {
		return spans("\n\n")
	}
	return spans("\n\n\r\r\u0085\u0085\u2028\u2029")
}

// outsideCRLF keeps an anchor from between the two characters of one line end.
func (p *regexParser) outsideCRLF() string {
	if p.flags&unixLines != 0 {
		return ""
	}
	return `(?!(?<=\r)\n)`
}

func (p *regexParser) lineStart() regexExpr {
	if p.flags&multiline == 0 {
		return zeroWidth(`\A`)
	}
	p.backtracks = true // Java starts no line at the end of the input, even of empty input
	return zeroWidth(`(?<!` + p.lineEnds().not().String() + `)(?!\z)` + p.outsideCRLF())
}

func (p *regexParser) lineEnd(ofAnyLine bool) regexExpr {
	ahead := p.lineEnds().String()
	if !ofAnyLine {
		if p.flags&unixLines == 0 {
			ahead = `(?:\r\n|` + ahead + `)`
		}
		ahead += `\z`
	}
	return regexExpr{exact: `(?=\z|` + ahead + `)` + p.outsideCRLF(), plain: `\z`}
}

// wordBoundary translates \b or \B. In Java an accent belongs to the word of the letter that it is on.
func (p *regexParser) wordBoundary(letter rune) regexExpr {
	p.backtracks = p.backtracks || p.flags&unicodeClasses != 0
	word := p.oneOf(p.shorthand('w')).exact
	const base = `[\p{L}\p{Nd}]\p{Mn}`
	before, after := `(?<=`+word+`|`+base+`+)`, `(?=`+word+`|\p{Mn}(?<=`+base+`+))`
	differ := `(?:` + before + `(?!` + after + `)|(?!` + before + `)` + after + `)`
	if letter == 'B' {
		return regexExpr{exact: `(?!` + differ + `)`, plain: `\B`}
	}
	return regexExpr{exact: differ, plain: `\b`}
}
