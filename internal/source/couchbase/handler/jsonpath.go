package handler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/registry"
	"github.com/theory/jsonpath/spec"

	"github.com/millrace-cdc/millrace/internal/java"
)

const maxPathLength = 4096

// Path is a JSONPath in Jayway's dialect. It is rewritten to RFC 9535 and parsed as that.
type Path struct{ segments []*spec.Segment }

const (
	quoted  = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`
	operand = `([@$](?:\.[\pL\w]+|\[(?:\d+|` + quoted + `)\])*)`
)

var (
	// jaywayism finds what the RFC lacks. It matches strings too, so as not to look inside them.
	jaywayism = regexp.MustCompile(quoted + `|\.+\[` +
		`|` + operand + `\s*=~\s*/((?:[^/\\]|\\.)*)/([a-zA-Z]*)` +
		`|` + operand + `\s+(?i:(n?in))\s+\[((?:` + quoted + `|[^\]'"])+)\]`)
	listItem = regexp.MustCompile(quoted + `|[^,\s]+`)
)

// ParsePath returns nil for a path that every document matches.
func ParsePath(text string) (*Path, error) {
	if text == "" || text == "$" {
		return nil, nil
	}
	if len(text) > maxPathLength {
		return nil, fmt.Errorf("is longer than %d bytes", maxPathLength)
	}
	if rest, relative := strings.CutPrefix(text, "@"); relative {
		text = "$" + rest
	} else if text[0] != '$' {
		text = "$." + text
	}
	r := rewriter{functions: registry.New()}
	text = jaywayism.ReplaceAllStringFunc(text, r.rewrite)
	if r.err != nil {
		return nil, r.err
	}
	path, err := jsonpath.NewParser(jsonpath.WithRegistry(r.functions)).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%w, in %s. Write odd names as ['a-b'], and filter with ==, !=, <, <=, >, >=, =~, in, nin, !, && and ||", err, text)
	}
	return &Path{path.Query().Segments()}, nil
}

type rewriter struct {
	functions *registry.Registry
	regexes   int
	err       error
}

func (r *rewriter) rewrite(text string) string {
	switch m := jaywayism.FindStringSubmatch(text); {
	case text == ".[":
		return "["
	case m[1] != "":
		return r.regexFunction(m[2], m[3]) + "(" + m[1] + ")"
	case m[4] != "":
		test := "(" + m[4] + "==" + strings.Join(listItem.FindAllString(m[6], -1), "||"+m[4]+"==") + ")"
		if strings.EqualFold(m[5], "nin") {
			return "!" + test
		}
		return test
	default:
		return text
	}
}

// regexFunction registers a function that matches its argument as Java would, and returns its name.
func (r *rewriter) regexFunction(pattern, flags string) string {
	r.regexes++
	name := fmt.Sprint("regex", r.regexes)
	if flags != "" {
		pattern = "(?" + flags + ")" + pattern
	}
	regex, err := java.CompileRegex(pattern)
	if err == nil {
		err = r.functions.Register(name, spec.FuncLogical, func([]spec.FuncExprArg) error { return nil }, func(args []spec.PathValue) spec.PathValue {
			value := spec.ValueFrom(args[0])
			return spec.Logical(value != nil && matchesRegex(regex, value.Value()))
		})
	}
	if err != nil {
		r.err = err
	}
	return name
}

// regexTimeout carries the one error of a match out of the library, whose functions cannot return any.
type regexTimeout struct{ error }

func matchesRegex(regex *java.Regex, value any) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if matchesRegex(regex, item) {
				return true
			}
		}
	case string, json.Number, bool:
		matches, err := regex.Matches(fmt.Sprint(value))
		if err != nil {
			panic(regexTimeout{err})
		}
		return matches
	}
	return false
}

// Matches reports whether the path selects anything in a JSON document.
func (p *Path) Matches(document []byte) (matches bool, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case regexTimeout:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	var root any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil {
		return false, errNotJSON
	}
	nodes := []any{root}
	for _, segment := range p.segments {
		var next []any
		for _, node := range nodes {
			next = append(next, selectFrom(segment, node, root)...)
		}
		nodes = next
	}
	return len(nodes) > 0, nil
}

// selectFrom tests an object against a filter, as Jayway does, where the RFC tests the object's members.
func selectFrom(segment *spec.Segment, node, root any) []any {
	filter, isFilter := segment.Selectors()[0].(*spec.FilterSelector)
	if _, isObject := node.(map[string]any); !isFilter || !isObject {
		return segment.Select(node, root)
	}
	var selected []any
	if filter.Eval(node, root) {
		selected = append(selected, node)
	}
	if segment.IsDescendant() {
		selected = append(selected, segment.Select(node, root)...)
	}
	return selected
}
