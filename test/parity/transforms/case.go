// Package transforms compares Millrace's transforms, predicates, regular expressions
// and date patterns with Java's. Its integration test asks Java about generated
// cases, and records some of the answers for [CheckGolden], which needs no Java.
package transforms

import (
	"compress/gzip"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
)

// Case is one configuration of a subject, inputs for it, and what Java made of them.
type Case struct {
	// Subject is a plugin's class, "regex" or "date".
	Subject string `json:"subject"`
	// Config is what Java is given.
	Config map[string]string `json:"config"`
	Inputs []json.RawMessage `json:"inputs"`
	// Refused says that Java rejected the config.
	Refused bool `json:"refused,omitempty"`
	// Answers has Java's answer to each input, null where it threw.
	Answers []json.RawMessage `json:"answers,omitempty"`
}

// judge gives our answer to an input and Java's in a form in which they should be equal.
// Java's is nil, and its form does not matter, if it threw.
type judge func(t *testing.T, input, java json.RawMessage) (ours, theirs string, err error)

func (c *Case) configure(t *testing.T) (judge, error) {
	switch c.Subject {
	case "regex":
		return regexJudge(c.Config["pattern"])
	case "date":
		return dateJudge(c.Config["pattern"])
	default:
		return pluginJudge(t, c.Subject, c.Config)
	}
}

// tally counts the outcomes on which both sides agree.
type tally struct{ refused, answered, failed, differences int }

// Check fails t where Millrace differs from Java, and unless each subject answers most of its inputs.
func Check(t *testing.T, cases []Case) {
	tallies := map[string]*tally{}
	for _, c := range cases {
		if tallies[c.Subject] == nil {
			tallies[c.Subject] = &tally{}
		}
		c.check(t, tallies[c.Subject])
	}
	for _, subject := range slices.Sorted(maps.Keys(tallies)) {
		n := tallies[subject]
		t.Logf("%s: %+v", subject, *n)
		if n.answered <= n.failed {
			t.Errorf("%s: only %d inputs succeed, and %d fail on both sides", subject, n.answered, n.failed)
		}
	}
}

func (c *Case) check(t *testing.T, n *tally) {
	differ := func(format string, args ...any) {
		if n.differences++; n.differences <= 3 {
			t.Errorf("%s %q: "+format, append([]any{c.Subject, c.Config}, args...)...)
		}
	}
	compare, err := c.configure(t)
	if c.Refused != (err != nil) {
		differ("Java refuses the config: %v; our fault: %v", c.Refused, err)
		return
	}
	if c.Refused {
		n.refused++
		return
	}
	for i, input := range c.Inputs {
		java := c.Answers[i]
		if string(java) == "null" {
			java = nil
		}
		switch ours, theirs, err := compare(t, input, java); {
		case java == nil && err != nil:
			n.failed++
		case java == nil:
			differ("on %.80s\nJava throws\nours %s", input, ours)
			return
		case err != nil || ours != theirs:
			differ("on %.80s\nJava %s\nours %s\nour error: %v", input, theirs, ours, err)
			return
		default:
			n.answered++
		}
	}
}

// CheckGolden is Check on the cases recorded in a file.
func CheckGolden(t *testing.T, path string) {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	must(t, err)
	var cases []Case
	must(t, json.NewDecoder(text).Decode(&cases))
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", path)
	}
	Check(t, cases)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
