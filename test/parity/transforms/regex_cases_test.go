//go:build integration

package transforms

import (
	"fmt"
	"strings"
)

// fixedRegexes are what configs hold, corners of the syntax, and patterns that Java refuses.
func fixedRegexes() []string {
	return append(strings.Fields(`
		(.*) (.*?) .* ^(.*)$ ([^.]+)\.([^.]+)\.([^.]+) (?<db>\w+)\.(?:public|dbo)\.(.+) ^(?!.*_tmp$).*$ (?i)SHOP\..* [a-z._]+-\d{1,3}
		\Qshop.public\E\.(.*) \Qa.b [\Qa-c\E]+ []a]+ [^]a]+ [a-]+ [a-[b]]+ [\d-z]+ [^a[b]]+ [^a-c&&[b-z]]+ [a-c&&b-z&&[^c]]+ [a&b]+
		a{2}{3} {3}a a{1001} (?:a{40}){40} \0141\x62\u0063\x{64}? \ud83d\ude00 \cJ \e?\a?\f? (a)(b)?\2? (a)\11 (?<db>.)\k<db> (?i)(a)\1
		(a*)* (a*)+b (a|b*)*c? (?:a?)*?b (a|ab)(c|bcd)? a(?i)b|c (a(?i)b)c (?i:a)b (?-i)a (?)a \Ga \R+ \h\H \v\V (?m)^ (?m)$ (?d)a$ (?md)^b$ a\Z
		\p{IsLatin}+ \p{sc=Han} \p{gc=Lu} \pL+ \PL \p{IsAlphabetic}+ \p{IsL} \p{IsDigit} \p{IsPunctuation} \p{IsLowercase} \p{IsAlpha}+ \p{XDigit}+
		(?U)\w+ (?U)\b. (?U)\p{Lower}\d? (?iu)É (?i)É (?iu)[à-þ] (?iu)k (?i)\p{Lu} (?i)\P{Lower} .\b .\B
		* *.orders a** (a a) [a [] [b-a] [a-\d] a{ a{,2} a{2,1} a{x} \ \y \E \0 \xg \u12 \x{110000} (?<1>a) (?<a_b>a) (?<n>a)(?<n>b) \k<n> (?P<n>a) (?z) (?#a) \p{Nope} \p{L [\b] (?i)*`),
		"", "(?x) a b # c\n c?", "(?x)[a b]+", `(?x)a\ b`, "a b")
}

func (g *generator) regexCases(n int) (cases []Case) {
	fixed := fixedRegexes()
	for i := range n {
		groups, pattern := 0, ""
		if i < len(fixed) {
			pattern, groups = fixed[i], min(strings.Count(fixed[i], "(")-strings.Count(fixed[i], "(?"), 3)
		} else {
			pattern = pick(g, "", "", "", "", "(?i)", "(?m)", "(?s)", "(?iu)", "(?d)") + g.regex(2, &groups)
		}
		showGroups := "<$0"
		for group := range groups {
			showGroups += fmt.Sprint("|$", group+1)
		}
		c := Case{Subject: "regex", Config: map[string]string{"pattern": pattern}}
		for range 12 {
			replacement := showGroups + ">"
			if g.oneIn(8) {
				replacement = pick(g, "", "$1_x", "$10", "$01", "${db}", `\$\\\é`, "$", `\`, "$a", "${", "${}", "$9")
			}
			input := g.regexInput(i < len(fixed))
			if strings.Contains(pattern, `\B`) { // Java finds one between the halves of a surrogate pair
				input = strings.ReplaceAll(input, "😀", "")
			}
			c.Inputs = append(c.Inputs, g.encode([]string{input, replacement}))
		}
		cases = append(cases, c)
	}
	return cases
}

func (g *generator) regexInput(longToo bool) string {
	if longToo && g.oneIn(2) {
		return pick(g, "shop.public.orders", "shop.public.orders_tmp", "app.events-12", "abcd", "a.b", "aa", "aA", "a b", "a1", "\u212a")
	}
	return g.repeat(0, 5, func() string {
		if g.oneIn(5) {
			return pick(g, "\n", "\r\n", "\r", "\u2028", "é", "É", "漢", "😀", " ", "\t", "\v", "\u00a0", "\u0301", "]", "&", "٣")
		}
		return pick(g, "a", "a", "a", "b", "b", "c", "A", "B", "1", "_", ".", "-")
	})
}

// regex generates a pattern, and counts its groups. With nil for groups it captures nothing.
func (g *generator) regex(depth int, groups *int) string {
	sequence := func() string { return g.repeat(1, 3, func() string { return g.regexTerm(depth, groups) }) }
	if g.oneIn(4) {
		return sequence() + "|" + sequence()
	}
	return sequence()
}

func (g *generator) regexTerm(depth int, groups *int) string {
	quantifier := ""
	if g.oneIn(2) {
		quantifier = pick(g, "*", "*", "+", "?", "{2}", "{1,}", "{0,2}") + pick(g, "", "", "", "?", "+")
	}
	// Java ends a loop at an empty turn even if its count asks for more.
	ofGroup := strings.Replace(quantifier, "{2}", "{1,2}", 1)
	switch kind := g.IntN(12); {
	case kind == 0:
		return pick(g, "^", "$", `\b`, `\B`, `\A`, `\z`, `\Z`, "(?<=a)", "(?<![bc])", "(?<=a|bc)")
	case kind > 4 || depth == 0:
		return pick(g, "a", "a", "b", "c", "A", ".", ".", `\.`, "é", "😀", `\w`, `\W`, `\d`, `\s`, `\S`, "[ab]", "[^a]", "[A-Z]", "[^.]",
			`[\w&&[^b]]`, `[^\W\d]`, `\p{Alpha}`, `\p{Lower}`, `\p{Punct}`, `\p{L}`, `\P{Lu}`) + quantifier
	case kind == 1 || groups == nil:
		// What a group captured within a lookahead or an atomic group outlives backtracking in Java.
		return pick(g, "(?:", "(?:", "(?i:", "(?>", "(?=", "(?!") + g.regex(depth-1, nil) + ")" + ofGroup
	case quantifier == "":
		*groups++
		return "(" + g.regex(depth-1, groups) + ")"
	default:
		*groups++
		return "(" + g.regex(depth-1, nil) + ")" + strings.NewReplacer("*+", "*", "++", "+", "?+", "?", "}+", "}").Replace(ofGroup)
	}
}
