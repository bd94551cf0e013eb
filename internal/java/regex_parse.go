package java

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Limits on a pattern, far above what a config holds.
const (
	maxRegexDepth       = 200
	maxRegexTranslation = 4 << 20
)

// regexExpr is part of a pattern, translated. Flags and classes are spelled out,
// so that neither engine's own idea of them matters.
type regexExpr struct {
	exact    string // for the backtracking engine
	plain    string // for Go's engine, and input in which nothing [movesAnchors]
	consumes bool   // it never matches the empty string
}

func (e regexExpr) wrap(before, after string) regexExpr {
	return regexExpr{before + e.exact + after, before + e.plain + after, e.consumes}
}

func zeroWidth(text string) regexExpr { return regexExpr{exact: text, plain: text} }

type regexFlags uint8

// The flags, in the order of regexFlagLetters.
const (
	ignoreCase regexFlags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	freeSpacing
	unicodeClasses

	regexFlagLetters = "idmsuxU"
	endOfPattern     = -1
)

// regexParser reads Java's syntax. After a fault it sees the end of the pattern, so every loop ends.
type regexParser struct {
	src        []rune
	at, depth  int
	size       int
	flags      regexFlags
	groups     int
	names      map[string]int
	referenced int  // the highest group with a back reference
	backtracks bool // Go's engine cannot run the pattern
	err        error
}

func parseRegex(pattern string) (*regexParser, regexExpr, error) {
	p := &regexParser{src: unquoteRegex(pattern), names: map[string]int{}}
	expr := p.alternatives()
	if p.peek() == ')' {
		p.fail(`a ) has no (: write \) for the character`)
	}
	if p.referenced > p.groups {
		p.fail("there is no group %d to refer back to", p.referenced)
	}
	return p, expr, p.err
}

// unquoteRegex turns what stands between \Q and \E into escapes.
func unquoteRegex(pattern string) []rune {
	var out []byte
	for {
		before, after, found := strings.Cut(pattern, `\`)
		out = append(out, before...)
		switch {
		case !found:
			return []rune(string(out))
		case strings.HasPrefix(after, "Q"):
			var quoted string
			quoted, pattern, _ = strings.Cut(after[1:], `\E`)
			for _, c := range quoted {
				out = fmt.Appendf(out, `\x{%x}`, c)
			}
		default:
			n := min(1, len(after))
			out, pattern = append(append(out, '\\'), after[:n]...), after[n:]
		}
	}
}

func (p *regexParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// raw returns the character at a distance from the cursor, be it white space or not.
func (p *regexParser) raw(ahead int) rune {
	if p.err != nil || p.at+ahead >= len(p.src) {
		return endOfPattern
	}
	return p.src[p.at+ahead]
}

func (p *regexParser) peek() rune {
	for inComment := false; p.flags&freeSpacing != 0 && p.raw(0) != endOfPattern; p.at++ {
		c := p.raw(0)
		inComment = c == '#' || inComment && !p.lineEnds().has(c)
		if !inComment && !strings.ContainsRune(" \t\n\v\f\r", c) {
			break
		}
	}
	return p.raw(0)
}

func (p *regexParser) next() rune {
	c := p.peek()
	p.at++
	return c
}

func (p *regexParser) take(c rune) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

// until returns the text before the next closer, and passes both.
func (p *regexParser) until(closer rune) string {
	var text []rune
	for !p.take(closer) {
		if p.peek() == endOfPattern {
			p.fail("a %c is missing", closer)
			break
		}
		text = append(text, p.next())
	}
	return string(text)
}

func (p *regexParser) descend() (ascend func()) {
	if p.depth++; p.depth > maxRegexDepth {
		p.fail("it nests more than %d deep", maxRegexDepth)
	}
	return func() { p.depth-- }
}

func (p *regexParser) alternatives() regexExpr {
	defer p.descend()()
	var exact, plain strings.Builder
	allConsume, consumes := true, false
	for c := p.peek(); c != ')' && c != endOfPattern; c = p.peek() {
		part := zeroWidth("|")
		if p.take('|') {
			allConsume, consumes = allConsume && consumes, false
		} else {
			part = p.term()
		}
		exact.WriteString(part.exact)
		plain.WriteString(part.plain)
		consumes = consumes || part.consumes
	}
	return regexExpr{exact.String(), plain.String(), allConsume && consumes}
}

func (p *regexParser) term() regexExpr {
	switch c := p.next(); c {
	case '(':
		return p.group()
	case '[':
		return p.quantified(p.oneOf(p.class()))
	case '.':
		if p.flags&dotAll != 0 {
			return p.quantified(p.oneOf(runeSet{}.not()))
		}
		return p.quantified(p.oneOf(p.lineEnds().not()))
	case '^':
		return p.quantified(p.lineStart())
	case '$':
		return p.quantified(p.lineEnd(p.flags&multiline != 0))
	case '\\':
		return p.quantified(p.escape())
	case '*', '+', '?':
		p.fail(`a %c has nothing to repeat: write .%[1]c for any text, or \%[1]c for the character`, c)
		return regexExpr{}
	case '{': // Java reads a count here as repeating nothing
		p.at--
		return p.quantified(regexExpr{})
	default:
		return p.quantified(p.oneOf(p.cased(c, c)))
	}
}

func (p *regexParser) oneOf(set runeSet) regexExpr {
	text := set.String()
	if p.size += len(text); p.size > maxRegexTranslation {
		p.fail("it is too large")
	}
	return regexExpr{text, text, true}
}

func (p *regexParser) quantified(atom regexExpr) regexExpr {
	least, most := 0, math.MaxInt32
	switch p.next() {
	case '*':
	case '+':
		least = 1
	case '?':
		most = 1
	case '{':
		least, most = p.counts()
	default:
		p.at--
		return atom
	}
	// The engines disagree about a turn of a loop that matches nothing.
	p.backtracks = p.backtracks || !atom.consumes && most > 1
	atom.consumes = atom.consumes && least > 0
	count := fmt.Sprintf("){%d,%d}", least, most)
	if most == math.MaxInt32 {
		count = fmt.Sprintf("){%d,}", least)
	}
	switch {
	case p.take('?'):
		return atom.wrap("(?:", count+"?")
	case p.take('+'): // possessive: neither a turn nor the loop gives anything back
		p.backtracks = true
		return atom.wrap("(?>(?>", count+")")
	default:
		return atom.wrap("(?:", count)
	}
}

func (p *regexParser) counts() (least, most int) {
	from, to, isRange := strings.Cut(p.until('}'), ",")
	if !isRange {
		to = from
	} else if to == "" {
		to = strconv.Itoa(math.MaxInt32)
	}
	low, lowErr := strconv.ParseUint(from, 10, 31)
	high, highErr := strconv.ParseUint(to, 10, 31)
	if lowErr != nil || highErr != nil || high < low {
		p.fail(`a { must start a count such as {2} or {2,5}: write \{ for the character`)
	}
	return int(low), int(high)
}

func (p *regexParser) group() regexExpr {
	outer, opening := p.flags, "("
	switch {
	case !p.take('?'):
		p.groups++
	case strings.ContainsRune("=!>", p.peek()):
		opening, p.backtracks = "(?"+string(p.next()), true
	case !p.take('<'):
		p.setFlags()
		if p.take(')') {
			return regexExpr{} // the flags hold to the end of the enclosing group
		}
		if opening = "(?:"; !p.take(':') {
			p.fail("(? must be followed by one of : = ! > < or by flags from %s", regexFlagLetters)
		}
	case strings.ContainsRune("=!", p.peek()):
		opening, p.backtracks = "(?<"+string(p.next()), true
	default:
		p.groups++
		p.nameGroup(p.until('>'))
	}
	body := p.alternatives().wrap(opening, ")")
	if !p.take(')') {
		p.fail(`a ( is not closed: write \( for the character`)
	}
	body.consumes = body.consumes && !strings.ContainsAny(opening, "=!")
	p.flags = outer
	return p.quantified(body)
}

func (p *regexParser) nameGroup(name string) {
	illegal := func(c rune) bool { return !isASCIILetter(c) && !isASCIIDigit(c) }
	if name == "" || !isASCIILetter(rune(name[0])) || strings.ContainsFunc(name, illegal) {
		p.fail("group name %q must be an ASCII letter followed by letters and digits", name)
	}
	if _, taken := p.names[name]; taken {
		p.fail("two groups are named %q", name)
	}
	p.names[name] = p.groups
}

func (p *regexParser) setFlags() {
	for on := true; ; p.at++ {
		if on && p.take('-') {
			on = false
		}
		i := strings.IndexRune(regexFlagLetters, p.peek())
		if i < 0 {
			return
		}
		flag := regexFlags(1) << i
		if flag == unicodeClasses {
			flag |= unicodeCase
		}
		if p.flags &^= flag; on {
			p.flags |= flag
		}
	}
}
