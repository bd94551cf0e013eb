package java

import (
	"strings"
	"testing"
)

func TestRegexKeepsJavasMeaning(t *testing.T) {
	for _, c := range []struct {
		pattern, input, replacement string
		matches                     bool
		replaced                    string
	}{
		{`(.*)`, "abc", "$1_x", true, "abc_x"},
		{`(.*?)`, "abc", "p-$1-s", true, "p--sabc"},
		{`a|ab`, "ab", "-", true, "-b"},
		{`(?<db>\w+)\.(?!tmp)(.+)`, "shop.é", `${db}\$$22`, true, "shop$é2"},
		{`[a-z&&[^b]]++`, "acb", "", false, "b"},
		{`(?i)\Qa.\E$`, "A.\r\n", "x", false, "x\r\n"},
		{`(a){1001}`, strings.Repeat("a", 1001), "$1", true, "a"},
	} {
		re, err := CompileRegex(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := re.Matches(c.input); got != c.matches || err != nil {
			t.Errorf("%s matches %q: %v, %v", re, c.input, got, err)
		}
		if got, err := re.ReplaceFirst(c.input, c.replacement); got != c.replaced || err != nil {
			t.Errorf("%s on %q: %q, %v; want %q", re, c.input, got, err, c.replaced)
		}
	}
}

func TestRegexRefusalsNameTheCause(t *testing.T) {
	for pattern, want := range map[string]string{
		`*.orders`: "nothing to repeat", `\X`: `\X`, `\p{InGreek}`: "InGreek", `\N{DIGIT ONE}`: `\N`, `(a)\2`: "no group 2",
		strings.Repeat("(", 100_000): "nests", strings.Repeat(`\pL`, 10_000): "too large",
	} {
		if _, err := CompileRegex(pattern); err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), pattern), want) {
			t.Errorf("%.20s: got %.200v, want a mention of %s", pattern, err, want)
		}
	}
}

func TestRegexGivesUpWithoutQuotingTheInput(t *testing.T) {
	t.Parallel()
	re, err := CompileRegex(`(?=a)(a+)+b`)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := re.Matches(strings.Repeat("a", 80) + "secret"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
