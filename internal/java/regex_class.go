package java

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// runeSet is a set of characters, as ordered ranges that do not touch.
type runeSet []runeRange

type runeRange struct{ lo, hi rune }

// spans returns the set of ranges whose first and last characters stand in turn in bounds.
func spans(bounds string) (set runeSet) {
	for pair := range slices.Chunk([]rune(bounds), 2) {
		set = append(set, runeRange{pair[0], pair[1]})
	}
	return set.or(nil)
}

func tables(all ...*unicode.RangeTable) (set runeSet) {
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			set = append(set, runeRange{lo, hi})
			return
		}
		for c := lo; c <= hi; c += stride {
			set = append(set, runeRange{c, c})
		}
	}
	for _, table := range all {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return set.or(nil)
}

// or returns the union, and takes ranges in any order.
func (s runeSet) or(t runeSet) (union runeSet) {
	all := slices.Concat(s, t)
	slices.SortFunc(all, func(a, b runeRange) int { return cmp.Compare(a.lo, b.lo) })
	for _, r := range all {
		if last := len(union) - 1; last >= 0 && r.lo <= union[last].hi+1 {
			union[last].hi = max(union[last].hi, r.hi)
		} else {
			union = append(union, r)
		}
	}
	return union
}

func (s runeSet) not() (rest runeSet) {
	var from rune
	for _, r := range s {
		if r.lo > from {
			rest = append(rest, runeRange{from, r.lo - 1})
		}
		from = r.hi + 1
	}
	if from <= unicode.MaxRune {
		rest = append(rest, runeRange{from, unicode.MaxRune})
	}
	return rest
}

func (s runeSet) and(t runeSet) runeSet { return s.not().or(t.not()).not() }

func (s runeSet) has(c rune) bool {
	return slices.ContainsFunc(s, func(r runeRange) bool { return r.lo <= c && c <= r.hi })
}

// String spells the set in the syntax that both engines share.
func (s runeSet) String() string {
	if len(s) == 0 {
		return `[^\x{0}-\x{10ffff}]`
	}
	text := []byte{'['}
	for _, r := range s {
		if text = fmt.Appendf(text, `\x{%x}`, r.lo); r.hi > r.lo {
			text = fmt.Appendf(text, `-\x{%x}`, r.hi)
		}
	}
	return string(append(text, ']'))
}

// cased returns a range, with the other case of its letters if the flags ask for that.
func (p *regexParser) cased(lo, hi rune) runeSet {
	set := runeSet{{lo, hi}}
	if p.flags&ignoreCase == 0 {
		return set
	}
	for _, cases := range unicode.CaseRanges {
		for c := rune(cases.Lo); c <= rune(cases.Hi); c++ {
			if c > unicode.MaxASCII && p.flags&unicodeCase == 0 {
				return set.or(nil)
			}
			upper := unicode.ToUpper(c)
			lower := unicode.ToLower(upper)
			if lo <= upper && upper <= hi || lo <= lower && lower <= hi || lo == hi && lower == unicode.ToLower(unicode.ToUpper(lo)) {
				set = append(set, runeRange{c, c})
			}
		}
	}
	return set.or(nil)
}

// class reads what follows an opening bracket.
func (p *regexParser) class() runeSet {
	defer p.descend()()
	negated := p.raw(0) == '^' && p.take('^')
	set := p.classOperand(true)
	for !p.take(']') && p.err == nil {
		p.at += len("&&")
		set = set.and(p.classOperand(false))
	}
	if negated {
		return set.not()
	}
	return set
}

// classOperand reads members up to the closing bracket or an &&.
func (p *regexParser) classOperand(opensClass bool) (set runeSet) {
	for empty := true; ; empty = false {
		switch c := p.peek(); {
		case c == endOfPattern:
			p.fail(`a [ is not closed: write \[ for the character`)
			return nil
		case c == '&' && p.raw(1) == '&', c == ']' && (!empty || !opensClass):
			if empty {
				p.fail("&& needs characters on both sides")
			}
			return set.or(nil)
		case p.take('['):
			set = append(set, p.class()...)
		default:
			set = append(set, p.classMember()...)
		}
	}
}

func (p *regexParser) classMember() runeSet {
	lo := p.next()
	if lo == '\\' {
		if set, isClass := p.classEscape(); isClass {
			return set
		}
		lo = p.charEscape()
	}
	if p.peek() != '-' || p.raw(1) == ']' || p.raw(1) == '[' {
		return p.cased(lo, lo)
	}
	p.at++
	hi := p.next()
	if hi == '\\' {
		hi = p.charEscape()
	}
	if hi < lo {
		p.fail(`a range in [ ] runs backwards or has no end: write \- for a hyphen`)
	}
	return p.cased(lo, hi)
}

// classEscape reads an escape that stands for a class, if one follows.
func (p *regexParser) classEscape() (set runeSet, isClass bool) {
	c := p.raw(0)
	if !strings.ContainsRune("dDhHsSvVwWpP", c) {
		return nil, false
	}
	switch p.at++; {
	case c != 'p' && c != 'P':
		set = p.shorthand(unicode.ToLower(c))
	case p.take('{'):
		set = p.property(p.until('}'))
	default:
		set = p.property(string(p.next()))
	}
	if unicode.IsUpper(c) {
		set = set.not()
	}
	return set, true
}

const verticalSpace = "\n\r\u0085\u0085\u2028\u2029"

func (p *regexParser) shorthand(letter rune) runeSet {
	switch letter {
	case 'd':
		return p.property("Digit")
	case 's':
		return p.property("Space")
	case 'h':
		return tables(unicode.Zs).or(spans("\t\t\u180e\u180e"))
	case 'v':
		return spans(verticalSpace)
	}
	if p.flags&unicodeClasses != 0 {
		return p.property("IsWord")
	}
	return spans("09AZ__az")
}
