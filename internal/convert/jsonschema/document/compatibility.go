package document

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/registry"
)

// maxSteps bounds a comparison, which tries each branch of one schema against each of the other.
const maxSteps = 1 << 20

// CannotRead implements registry.Parsed: it asks whether all that is valid for writer is valid
// for d. Where that cannot be shown the answer is no. As in Confluent's registry, oneOf counts as
// anyOf, formats are not compared, and a property with a default may become required.
func (d *Document) CannotRead(writer registry.Parsed) []string {
	c := comparison{reader: d, writer: writer.(*Document), open: map[pair]bool{}}
	problems := c.check(d.Root, side{node: c.writer.Root})
	if c.steps > maxSteps {
		return []string{"the schemas are too intricate to compare"}
	}
	return problems
}

// side is what a writer may put in one place. A nil node is anything. A type narrows the node to it.
type side struct {
	node, branch *Node
	typ          string
}

type pair struct {
	reader *Node
	writer side
}

type comparison struct {
	reader, writer *Document
	open           map[pair]bool
	steps          int
}

func (w side) parts() (parts []*Node) {
	for _, node := range []*Node{w.branch, w.node} {
		if node != nil {
			parts = append(parts, Parts(node)...)
		}
	}
	return parts
}

func branches(node *Node) []*Node { return slices.Concat(node.OneOf, node.AnyOf) }

func forbids(node *Node) bool { return node != nil && node.Bool != nil && !*node.Bool }

func allows(node *Node, typ string) bool {
	has := func(types []string) bool {
		return slices.Contains(types, typ) || typ == "integer" && slices.Contains(types, "number")
	}
	var valueTypes []string
	for _, value := range Values(node) {
		valueTypes = append(valueTypes, TypeOf(value))
	}
	return !forbids(node) && (node.Types == nil || has(node.Types.ToStrings())) && (valueTypes == nil || has(valueTypes))
}

func problem(at *Node, format string, args ...any) []string {
	_, place, _ := strings.Cut(at.Location, "#")
	return []string{"#" + place + ": " + fmt.Sprintf(format, args...)}
}

// check splits the writer into its branches and types, and holds each against all parts of the reader.
func (c *comparison) check(reader *Node, w side) (problems []string) {
	key := pair{reader, w}
	if c.steps++; reader == nil || c.open[key] || c.steps > maxSteps { // a cycle holds if all else does
		return nil
	}
	c.open[key] = true
	defer delete(c.open, key)

	parts := w.parts()
	for _, part := range parts {
		if w.branch != nil && !slices.Contains(Parts(w.branch), part) || len(branches(part)) == 0 || w.typ != "" {
			continue
		}
		for _, branch := range branches(part) {
			problems = append(problems, c.check(reader, side{node: w.node, branch: branch})...)
		}
		return problems
	}
	if w.typ == "" {
		for _, w.typ = range []string{"null", "boolean", "integer", "number", "string", "array", "object"} {
			if !slices.ContainsFunc(parts, func(part *Node) bool { return !allows(part, w.typ) }) {
				if problems = c.check(reader, w); problems != nil {
					break
				}
			}
		}
		return problems
	}
	for _, r := range Parts(reader) {
		problems = append(problems, c.rules(r, w, parts)...)
		for _, choices := range [][]*Node{r.OneOf, r.AnyOf} {
			problems = append(problems, c.anyOf(choices, w)...)
		}
	}
	return problems
}

func (c *comparison) anyOf(choices []*Node, w side) (problems []string) {
	for _, choice := range choices {
		found := c.check(choice, w)
		if found == nil {
			return nil
		}
		if problems == nil || allows(choice, w.typ) { // the nearest miss says the most
			problems = found
		}
	}
	return problems
}

func (c *comparison) rules(r *Node, w side, parts []*Node) (problems []string) {
	if !allows(r, w.typ) {
		return problem(r, "a value of type %s may have been written, and is not allowed", w.typ)
	}
	// need reports a keyword of the reader unless some part of the writer is as strict.
	need := func(keyword string, has bool, strict func(w *Node) bool) {
		if has && !slices.ContainsFunc(parts, strict) {
			problems = append(problems, problem(r, "%s is new or stricter", keyword)...)
		}
	}
	counts := func(noun string, of func(*Node) (least, most *int)) {
		least, most := of(r)
		need("min"+noun, least != nil && *least > 0, func(w *Node) bool { n, _ := of(w); return n != nil && *n >= *least })
		need("max"+noun, most != nil, func(w *Node) bool { _, n := of(w); return n != nil && *n <= *most })
	}
	same := func(keywords ...string) {
		for _, keyword := range keywords {
			rule, has := c.reader.Keywords(r)[keyword]
			need(keyword, has && rule != true, func(w *Node) bool { return reflect.DeepEqual(rule, c.writer.Keywords(w)[keyword]) })
		}
	}
	same("not", "if", "then", "else", "$dynamicRef", "$recursiveRef")
	allowed := map[string]bool{}
	for _, value := range Values(r) {
		allowed[fmt.Sprintf("%T %#[1]v", value)] = true
	}
	need("enum or const", Values(r) != nil && w.typ != "null", func(part *Node) bool {
		return Values(part) != nil && !slices.ContainsFunc(Values(part), func(value any) bool {
			return !allowed[fmt.Sprintf("%T %#[1]v", value)] &&
				(TypeOf(value) == w.typ || w.typ == "integer" && TypeOf(value) == "number")
		})
	})
	switch w.typ {
	case "integer", "number":
		within := func(bound, limit *big.Rat, sign, least int) bool {
			return bound != nil && sign*bound.Cmp(limit) >= least
		}
		need("minimum", r.Minimum != nil, func(w *Node) bool {
			return within(w.Minimum, r.Minimum, 1, 0) || within(w.ExclusiveMinimum, r.Minimum, 1, 0)
		})
		need("maximum", r.Maximum != nil, func(w *Node) bool {
			return within(w.Maximum, r.Maximum, -1, 0) || within(w.ExclusiveMaximum, r.Maximum, -1, 0)
		})
		need("exclusiveMinimum", r.ExclusiveMinimum != nil, func(w *Node) bool {
			return within(w.Minimum, r.ExclusiveMinimum, 1, 1) || within(w.ExclusiveMinimum, r.ExclusiveMinimum, 1, 0)
		})
		need("exclusiveMaximum", r.ExclusiveMaximum != nil, func(w *Node) bool {
			return within(w.Maximum, r.ExclusiveMaximum, -1, 1) || within(w.ExclusiveMaximum, r.ExclusiveMaximum, -1, 0)
		})
		need("multipleOf", r.MultipleOf != nil, func(w *Node) bool { return w.MultipleOf != nil && new(big.Rat).Quo(w.MultipleOf, r.MultipleOf).IsInt() })
	case "string":
		counts("Length", func(n *Node) (least, most *int) { return n.MinLength, n.MaxLength })
		same("pattern")
	case "array":
		counts("Items", func(n *Node) (least, most *int) { return n.MinItems, n.MaxItems })
		counts("Contains", func(n *Node) (least, most *int) { return n.MinContains, n.MaxContains })
		need("uniqueItems", r.UniqueItems, func(w *Node) bool { return w.UniqueItems })
		same("contains", "unevaluatedItems")
		for i := range longest(append(parts, r)) + 1 {
			problems = append(problems, c.member(r, fmt.Sprint("item ", i), parts, func(n *Node) *Node { return item(n, i) })...)
		}
	case "object":
		counts("Properties", func(n *Node) (least, most *int) { return n.MinProperties, n.MaxProperties })
		same("propertyNames", "patternProperties", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties")
		for _, name := range r.Required {
			hasDefault := r.Properties[name] != nil && r.Properties[name].Default != nil
			need(fmt.Sprintf("required %q", name), !hasDefault, func(w *Node) bool { return slices.Contains(w.Required, name) })
		}
		problems = append(problems, c.properties(r, parts)...)
	}
	return problems
}

func (c *comparison) properties(r *Node, parts []*Node) (problems []string) {
	names := maps.Collect(maps.All(r.Properties))
	for _, part := range parts {
		maps.Copy(names, part.Properties)
		for pattern, node := range part.PatternProperties {
			if _, covered := c.reader.Keywords(r)["patternProperties"]; !covered {
				if c.check(otherProperties(r), side{node: node}) != nil {
					problems = append(problems, problem(r, "properties like %s may have been written, and do not fit", pattern)...)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		problems = append(problems, c.member(r, fmt.Sprintf("property %q", name), parts, func(n *Node) *Node { return property(n, name) })...)
	}
	return append(problems, c.member(r, "additional properties", parts, otherProperties)...)
}

// member compares one property or item. It is enough that one part of the writer keeps it within the reader's rule.
func (c *comparison) member(r *Node, what string, parts []*Node, of func(*Node) *Node) (problems []string) {
	rule := of(r)
	for _, part := range parts {
		if written := of(part); written != nil {
			if problems = c.check(rule, side{node: written}); problems == nil {
				return nil
			}
		}
	}
	switch {
	case problems == nil && c.check(rule, side{}) == nil:
		return nil
	case forbids(rule):
		return problem(r, "%s may have been written, which the schema forbids", what)
	case problems == nil:
		return problem(r, "%s may have been written with any value, since the writer's schema is open there", what)
	default:
		return problems
	}
}

// additional turns the value of additionalProperties or additionalItems into a node, or nil for anything.
func additional(rule any) *Node {
	if rule == false {
		return &Node{Bool: new(false)}
	}
	node, _ := rule.(*Node)
	return node
}

func property(n *Node, name string) *Node {
	if node := n.Properties[name]; node != nil {
		return node
	}
	for pattern, node := range n.PatternProperties {
		if pattern.MatchString(name) {
			return node
		}
	}
	return otherProperties(n)
}

func otherProperties(n *Node) *Node {
	return cmp.Or(additional(n.AdditionalProperties), unevaluated(n, n.UnevaluatedProperties, n.AdditionalProperties))
}

// unevaluated returns such a rule where it means "additional": nothing else in n evaluates properties or items.
func unevaluated(n, rule *Node, additional any) *Node {
	if additional != nil || len(Parts(n)) > 1 || len(branches(n)) > 0 || n.If != nil || n.DependentSchemas != nil || n.Contains != nil {
		return nil
	}
	return rule
}

func tuple(n *Node) []*Node {
	items, _ := n.Items.([]*Node)
	return slices.Concat(items, n.PrefixItems)
}

func longest(nodes []*Node) (length int) {
	for _, n := range nodes {
		length = max(length, len(tuple(n)))
	}
	return length
}

func item(n *Node, i int) *Node {
	if items := tuple(n); i < len(items) {
		return items[i]
	}
	return cmp.Or(Items(n), n.Items2020, additional(n.AdditionalItems), unevaluated(n, n.UnevaluatedItems, n.AdditionalItems))
}
