package function

import (
	"errors"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

func regexFunctions() []*Function {
	extraction := []Param{tString.as("pattern"), tString.as("text"), tInt.optional("group")}
	return []*Function{
		def("REGEXP_EXTRACT", "The first match of `pattern` in `text`, or a `group` of it, or NULL.",
			sig(tString, withRegex(0, extractFirst), extraction...)),
		def("REGEXP_EXTRACT_ALL", "Each match of `pattern` in `text`, or a `group` of each.",
			sig(arrayOf(tString), withRegex(0, extractAll), extraction...)),
		def("REGEXP_REPLACE", "`text` with each match of `pattern` replaced. In `replacement`, `$1` and `${name}` stand for groups.",
			sig(tString, withRegex(1, replaceMatches), tString.as("text"), tString.as("pattern"), tString.as("replacement"))),
		def("REGEXP_SPLIT_TO_ARRAY", "The pieces of `text` between the matches of `pattern`.",
			sig(arrayOf(tString), withRegex(1, splitAtMatches), tString.as("text"), tString.as("pattern"))),
	}
}

// withRegex makes a strict function whose argument i is a regular expression.
func withRegex(i int, f func(*Context, *java.Regex, []data.Value) (data.Value, error)) builder {
	return strictWith(func(k *call) body {
		pattern := settingAt(k, i, "regular expression", java.CompileRegex)
		return func(c *Context, a []data.Value) (data.Value, error) {
			re, err := pattern.get(a, i)
			if err != nil {
				return data.Value{}, err
			}
			v, err := f(c, re, a)
			return v, pattern.hide(err)
		}
	})
}

var (
	errNegativeGroup = errors.New("the group must not be negative")
	errReplacement   = errors.New(`the replacement names a group that the pattern lacks, or has a stray $ or \: write \$ or \\ for the character`)
)

// groupOf returns the group that an extraction asks for, and whether the pattern has it.
func groupOf(re *java.Regex, a []data.Value) (group int, exists bool, err error) {
	if len(a) > 2 {
		group = int(a[2].Int())
	}
	if group < 0 {
		return 0, false, errNegativeGroup
	}
	return group, group <= re.Groups(), nil
}

func groupText(text string, match []int, group int) data.Value {
	if 2*group >= len(match) || match[2*group] < 0 {
		return data.Value{}
	}
	return data.String(text[match[2*group]:match[2*group+1]])
}

func extractFirst(_ *Context, re *java.Regex, a []data.Value) (data.Value, error) {
	group, exists, err := groupOf(re, a)
	if !exists {
		return data.Value{}, err
	}
	match, err := re.Find(a[1].Text())
	return groupText(a[1].Text(), match, group), err
}

// findAll pays for the matches, and looks for no more than the budget has room for.
func findAll(c *Context, re *java.Regex, text string) ([][]int, error) {
	cost := valueSize + 16*(re.Groups()+1)
	matches, err := re.FindAll(text, Budget/cost+1)
	if err != nil {
		return nil, err
	}
	return matches, c.spend(len(matches) * cost)
}

func extractAll(c *Context, re *java.Regex, a []data.Value) (data.Value, error) {
	group, exists, err := groupOf(re, a)
	if !exists {
		return data.Value{}, err
	}
	matches, err := findAll(c, re, a[1].Text())
	if err != nil {
		return data.Value{}, err
	}
	items := c.Slab.Values(len(matches))
	for i, match := range matches {
		items[i] = groupText(a[1].Text(), match, group)
	}
	return data.Array(items), nil
}

func replaceMatches(c *Context, re *java.Regex, a []data.Value) (data.Value, error) {
	text := a[0].Text()
	matches, err := findAll(c, re, text)
	if err != nil || len(matches) == 0 {
		return a[0], err
	}
	replaced, copied := c.buffer(), 0
	for _, match := range matches {
		if len(replaced)+java.ExpansionBound(a[2].Text(), match) > Budget {
			return data.Value{}, errBudget
		}
		if replaced, err = re.AppendExpansion(append(replaced, text[copied:match[0]]...), a[2].Text(), text, match); err != nil {
			return data.Value{}, errReplacement
		}
		copied = match[1]
	}
	return c.text(append(replaced, text[copied:]...))
}

// splitAtMatches keeps empty pieces at the end, unless the pattern matches the empty text: ksqlDB has a splitter for each case.
func splitAtMatches(c *Context, re *java.Regex, a []data.Value) (data.Value, error) {
	text := a[0].Text()
	matches, err := findAll(c, re, text)
	if err != nil {
		return data.Value{}, err
	}
	matchesEmpty, err := re.Matches("")
	pieces, start, ended := c.Slab.Values(len(matches) + 1)[:0], 0, false
	for _, match := range matches {
		if match[1] > start || matchesEmpty && start > 0 {
			pieces, start = append(pieces, data.String(text[start:match[0]])), match[1]
		}
		ended = match[0] == len(text) && text != ""
	}
	if !ended || start < len(text) {
		pieces = append(pieces, data.String(text[start:]))
	}
	for matchesEmpty && text != "" && len(pieces) > 0 && pieces[len(pieces)-1].Text() == "" {
		pieces = pieces[:len(pieces)-1]
	}
	return data.Array(pieces), err
}
