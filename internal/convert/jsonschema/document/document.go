// Package document is JSON Schema as a schema language of the registry: it
// parses, validates against and compares schemas, and touches neither disk nor network.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/registry"
)

const (
	// MaxDepth is the deepest nesting of a schema, and of a record that is validated.
	MaxDepth = 256
	maxText  = 2 << 20
	// base is the address against which the names of references are resolved. Nothing is loaded from it.
	base = "registry:///"
	root = base + "(schema)"
)

// Node is one schema within a document.
type Node = jsonschema.Schema

// Format is the JSON Schema [registry.Format].
type Format struct {
	// Draft7 reads every schema as draft 7, whatever its $schema says.
	Draft7 bool
}

// Document is a valid schema with those that it refers to.
type Document struct {
	Root  *Node
	text  string
	trees map[string]any // by address
}

// Type implements registry.Format.
func (Format) Type() sr.SchemaType { return sr.TypeJSON }

// Parse implements registry.Format. The result is a *Document. A schema without $schema is of draft 7.
func (f Format) Parse(text string, imports []registry.Import) (registry.Parsed, error) {
	l := loader{Format: f, imports: imports, trees: map[string]any{}}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft7)
	c.UseLoader(l)
	c.UseRegexpEngine(compilePattern)
	tree, err := l.add(root, text)
	if err == nil {
		err = c.AddResource(root, tree)
	}
	if err != nil {
		return nil, err
	}
	node, err := c.Compile(root)
	if err != nil {
		return nil, errors.New(strings.Join(strings.Fields(strings.NewReplacer(root, "", base, "").Replace(err.Error())), " "))
	}
	v, _ := data.ParseJSON([]byte(text)) // add has checked it
	compact, err := jsonconv.AppendValue(nil, nil, v)
	return &Document{node, string(compact), l.trees}, err
}

// loader finds a $ref among the references, and nowhere else.
type loader struct {
	Format
	imports []registry.Import
	trees   map[string]any
}

// Load takes the reference with the longest name that address ends in, since a $ref is relative to an $id.
func (l loader) Load(address string) (any, error) {
	var found registry.Import
	plain, _ := url.PathUnescape(address)
	for _, i := range l.imports {
		name := "/" + strings.TrimLeft(strings.TrimSuffix(i.Name, "#"), "./")
		if strings.HasSuffix("/"+plain, name) && len(i.Name) > len(found.Name) {
			found = i
		}
	}
	if found.Name == "" {
		return nil, errors.New("it is not among the schema's references: register that schema, and refer to it by this name")
	}
	return l.add(address, found.Text)
}

func (l loader) add(address, text string) (any, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the schema is longer than %d bytes", maxText)
	}
	tree, err := parseTree([]byte(text))
	if object, ok := tree.(map[string]any); ok && l.Draft7 {
		delete(object, "$schema")
	}
	l.trees[address] = tree
	return tree, err
}

func parseTree(text []byte) (any, error) {
	if _, err := data.ParseJSON(text); err != nil {
		return nil, err
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return tree, checkSize(tree, 0)
}

// checkSize refuses what the validator would take very long over.
func checkSize(tree any, depth int) (err error) {
	if depth > MaxDepth {
		return fmt.Errorf("JSON is nested more than %d deep", MaxDepth)
	}
	switch tree := tree.(type) {
	case json.Number:
		_, err = data.ParseDecimal(string(tree))
	case []any:
		for i := 0; i < len(tree) && err == nil; i++ {
			err = checkSize(tree[i], depth+1)
		}
	case map[string]any:
		for _, member := range tree {
			if err = checkSize(member, depth+1); err != nil {
				break
			}
		}
	}
	return err
}

// pattern is a regular expression of Java's that may match anywhere.
type pattern struct {
	text     string
	anywhere *java.Regex
}

func compilePattern(text string) (jsonschema.Regexp, error) {
	if _, err := java.CompileRegex(text); err != nil {
		return nil, err
	}
	anywhere, err := java.CompileRegex(`[\s\S]*(?:` + text + `)[\s\S]*`)
	return pattern{text, anywhere}, err
}

func (p pattern) String() string { return p.text }

// MatchString counts a match that takes too long as none.
func (p pattern) MatchString(s string) bool {
	matches, err := p.anywhere.Matches(s)
	return matches && err == nil
}

// Name implements registry.Parsed.
func (d *Document) Name() string {
	title, _ := d.Keywords(d.Root)["title"].(string)
	return title
}

// Text implements registry.Parsed. Normalizing sorts the members of objects.
func (d *Document) Text(normalize bool) string {
	if !normalize {
		return d.text
	}
	var sorted strings.Builder
	encoder := json.NewEncoder(&sorted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(d.trees[root]) // it was JSON before
	return strings.TrimSpace(sorted.String())
}

// Keywords returns a node as it was written, unknown keywords too. The caller must not change it.
func (d *Document) Keywords(node *Node) map[string]any {
	address, pointer, _ := strings.Cut(node.Location, "#")
	tree := d.trees[address]
	for _, step := range strings.Split(pointer, "/")[1:] {
		step, _ = url.PathUnescape(step)
		switch parent := tree.(type) {
		case map[string]any:
			tree = parent[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		case []any:
			i, _ := strconv.Atoi(step)
			tree = parent[i]
		}
	}
	keywords, _ := tree.(map[string]any)
	return keywords
}

// Validate says which rule of the schema a JSON text breaks, if any. It does not quote the text.
func (d *Document) Validate(text []byte) error {
	tree, err := parseTree(text)
	if err != nil {
		return err
	}
	fault, invalid := errors.AsType[*jsonschema.ValidationError](d.Root.Validate(tree))
	if !invalid {
		return nil
	}
	for len(fault.Causes) > 0 {
		fault = fault.Causes[len(fault.Causes)-1]
	}
	_, place, _ := strings.Cut(fault.SchemaURL, "#")
	return fmt.Errorf("the record breaks the schema's rule #%s/%s", place, strings.Join(fault.ErrorKind.KeywordPath(), "/"))
}

// Items returns the schema of all of an array's items, or nil if there is no one such.
func Items(node *Node) *Node {
	if len(node.PrefixItems) > 0 {
		return nil
	}
	if items, ok := node.Items.(*Node); ok {
		return items
	}
	return node.Items2020
}

// Values returns what enum or const allows, or nil if the node has neither.
func Values(node *Node) []any {
	switch {
	case node.Const != nil:
		return []any{*node.Const}
	case node.Enum != nil:
		return node.Enum.Values
	default:
		return nil
	}
}

// Parts returns node and all that apply with it, through $ref and allOf.
func Parts(node *Node) []*Node {
	parts, seen := []*Node{node}, map[*Node]bool{node: true, nil: true}
	for i := 0; i < len(parts); i++ {
		for _, next := range append([]*Node{parts[i].Ref}, parts[i].AllOf...) {
			if !seen[next] {
				parts, seen[next] = append(parts, next), true
			}
		}
	}
	return parts
}

// TypeOf returns the JSON Schema type of a value of [Values].
func TypeOf(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return "string"
	case bool:
		return "boolean"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	default:
		return "object"
	}
}
