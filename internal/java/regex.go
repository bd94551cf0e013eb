package java

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dlclark/regexp2"
)

// regexTimeout bounds one match by backtracking, which can take exponential time.
const regexTimeout = 2 * time.Second

// Regex is a pattern of java.util.regex. It is safe for concurrent use.
//
// Go's linear-time engine runs it wherever that gives Java's answer. A
// backtracking engine runs the rest, and its timeout is the only error of a match.
type Regex struct {
	pattern      string
	groups       int
	names        map[string]int
	whole, first regexEngines
	each         func() (regexEngines, error) // for FindAll
}

// regexEngines holds one expression for each engine that may have to run it.
type regexEngines struct {
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// CompileRegex compiles a pattern as Pattern.compile does.
func CompileRegex(pattern string) (*Regex, error) {
	r, err := compileRegex(pattern)
	if err != nil {
		return nil, fmt.Errorf("regular expression %q: %w", pattern, err)
	}
	return r, nil
}

func compileRegex(pattern string) (*Regex, error) {
	p, expr, err := parseRegex(pattern)
	if err != nil {
		return nil, err
	}
	r := &Regex{pattern: pattern, groups: p.groups, names: p.names}
	if r.first, err = compileEngines(expr, p.backtracks); err != nil {
		return nil, err
	}
	r.each = sync.OnceValues(func() (regexEngines, error) {
		if expr.consumes {
			return r.first, nil
		}
		return compileEngines(expr, true) // Go's engine skips an empty match right after another match
	})
	r.whole, err = compileEngines(expr.wrap(`\A(?:`, `)\z`), p.backtracks)
	return r, err
}

func compileEngines(expr regexExpr, backtracks bool) (e regexEngines, err error) {
	if !backtracks {
		// The syntax is sound, so an error means counts past Go's limits, which the other engine takes.
		if e.linear, err = regexp.Compile(expr.plain); err == nil && expr.plain == expr.exact {
			return e, nil
		}
	}
	if e.backtracking, err = regexp2.Compile(expr.exact, regexp2.None); err != nil {
		return e, errors.New("it is too large or too intricate: simplify it")
	}
	e.backtracking.MatchTimeout = regexTimeout
	return e, nil
}

func (e *regexEngines) isLinearFor(s string) bool {
	return e.backtracking == nil || e.linear != nil && !strings.ContainsFunc(s, movesAnchors)
}

// movesAnchors reports whether Java's ^, $ or \b treats c otherwise than Go's.
func movesAnchors(c rune) bool {
	return c == '\n' || c == '\r' || c == 0x85 || c == 0x2028 || c == 0x2029 || c > unicode.MaxLatin1 && unicode.Is(unicode.Mn, c)
}

// String returns the pattern as it was written.
func (r *Regex) String() string { return r.pattern }

// Matches reports whether the whole of s matches, as Matcher.matches does.
func (r *Regex) Matches(s string) (bool, error) {
	if r.whole.isLinearFor(s) {
		return r.whole.linear.MatchString(s), nil
	}
	matches, err := r.whole.backtracking.MatchString(s)
	if err != nil {
		return false, r.timedOut()
	}
	return matches, nil
}

// timedOut stands in for the engine's own error, which quotes the input.
func (r *Regex) timedOut() error {
	return fmt.Errorf("regular expression %q took over %s on one input: simplify its nested repetitions", r.pattern, regexTimeout)
}

// Groups returns the number of capturing groups.
func (r *Regex) Groups() int { return r.groups }

// Find returns the start and end in s of each group of the first match, -1 for a group that took no part.
func (r *Regex) Find(s string) ([]int, error) {
	if r.first.isLinearFor(s) {
		return r.first.linear.FindStringSubmatchIndex(s), nil
	}
	matches, err := r.backtrack(r.first.backtracking, s, 1)
	if len(matches) == 0 {
		return nil, err
	}
	return matches[0], nil
}

// FindAll is Find for the first n matches that repeated calls of Matcher.find give.
func (r *Regex) FindAll(s string, n int) ([][]int, error) {
	engines, err := r.each()
	if err != nil {
		return nil, err
	}
	if engines.isLinearFor(s) {
		return engines.linear.FindAllStringSubmatchIndex(s, n), nil
	}
	return r.backtrack(engines.backtracking, s, n)
}

func (r *Regex) backtrack(engine *regexp2.Regexp, s string, n int) (matches [][]int, _ error) {
	deadline := time.Now().Add(regexTimeout)
	var offsets []int // the engine counts runes
	match, err := engine.FindStringMatch(s)
	for ; match != nil; match, err = engine.FindNextMatch(match) {
		if offsets == nil {
			for offset := range s + " " {
				offsets = append(offsets, offset)
			}
		}
		var spans []int
		for _, g := range match.Groups() {
			if len(g.Captures) == 0 {
				spans = append(spans, -1, -1)
			} else {
				spans = append(spans, offsets[g.Index], offsets[g.Index+g.Length])
			}
		}
		if matches = append(matches, spans); len(matches) == n {
			break
		}
		if time.Now().After(deadline) {
			return nil, r.timedOut()
		}
	}
	if err != nil {
		return nil, r.timedOut()
	}
	return matches, nil
}

// ReplaceFirst replaces the first match within s, as Matcher.replaceFirst does: in
// the replacement $1 and ${name} stand for groups, and a backslash quotes the next character.
func (r *Regex) ReplaceFirst(s, replacement string) (string, error) {
	match, err := r.Find(s)
	if match == nil {
		return s, err
	}
	text, err := r.AppendExpansion(nil, replacement, s, match)
	if err != nil {
		return s, err
	}
	return s[:match[0]] + string(text) + s[match[1]:], nil
}

// CheckReplacement returns the error that ReplaceFirst would give for replacement on any match.
func (r *Regex) CheckReplacement(replacement string) error {
	_, err := r.AppendExpansion(nil, replacement, "", nil)
	return err
}

// ExpansionBound returns a length that the expansion of replacement for a match does not exceed.
func ExpansionBound(replacement string, match []int) int {
	longest := 0
	for span := range slices.Chunk(match, 2) {
		longest = max(longest, span[1]-span[0])
	}
	return len(replacement) + strings.Count(replacement, "$")*longest
}

// AppendExpansion appends what replacement stands for at a match within s.
func (r *Regex) AppendExpansion(dst []byte, replacement, s string, match []int) ([]byte, error) {
	for rest := replacement; rest != ""; {
		c := rest[0]
		switch rest = rest[1:]; {
		case c == '$':
			group, length, err := r.groupReference(rest)
			if err != nil {
				return nil, fmt.Errorf("replacement %q: %w", replacement, err)
			}
			if rest = rest[length:]; 2*group < len(match) && match[2*group] >= 0 {
				dst = append(dst, s[match[2*group]:match[2*group+1]]...)
			}
		case c != '\\':
			dst = append(dst, c)
		case rest == "":
			return nil, fmt.Errorf("replacement %q ends in a backslash: double it or remove it", replacement)
		default:
			dst, rest = append(dst, rest[0]), rest[1:]
		}
	}
	return dst, nil
}

// groupReference reads what follows a dollar sign. A number takes digits for as long as such a group exists.
func (r *Regex) groupReference(s string) (group, length int, err error) {
	if braced, _, closed := strings.Cut(s, "}"); closed && s[0] == '{' {
		group, known := r.names[braced[1:]]
		if !known {
			return 0, 0, fmt.Errorf("the regular expression has no group named %q", braced[1:])
		}
		return group, len(braced) + 1, nil
	}
	for ; length < len(s) && isASCIIDigit(rune(s[length])); length++ {
		longer := group*10 + int(s[length]-'0')
		if length > 0 && longer > r.groups {
			break
		}
		group = longer
	}
	switch {
	case length == 0:
		return 0, 0, errors.New(`$ must be followed by a group's number or {name}; write \$ for a dollar sign`)
	case group > r.groups:
		return 0, 0, fmt.Errorf("the regular expression has no group %d", group)
	}
	return group, length, nil
}

func isASCIIDigit(c rune) bool { return c >= '0' && c <= '9' }

func isASCIILetter(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
