package jsonschema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonschema/document"
)

// view is a schema merged with those that apply with it, through $ref and allOf.
type view struct {
	keywords   map[string]any
	types      []string
	values     []any // of enum or const
	branches   []*document.Node
	properties map[string]*document.Node
	required   []string
	closed     bool
	additional *document.Node
	items      *document.Node
}

func newView(d *document.Document, node *document.Node) *view {
	v := &view{keywords: map[string]any{}, properties: map[string]*document.Node{}}
	for _, part := range slices.Backward(document.Parts(node)) { // so that the outermost has the last word
		if part.Ref != nil && part.DraftVersion < 2019 {
			continue // these drafts ignore what stands beside a $ref
		}
		maps.Copy(v.keywords, d.Keywords(part))
		maps.Copy(v.properties, part.Properties)
		v.required = append(v.required, part.Required...)
		if values := document.Values(part); values != nil {
			v.values = values
		}
		if branches := slices.Concat(part.OneOf, part.AnyOf); branches != nil {
			v.branches = branches
		}
		additional, _ := part.AdditionalProperties.(*document.Node)
		v.additional, v.items = cmp.Or(additional, v.additional), cmp.Or(document.Items(part), v.items)
		v.closed = v.closed || part.AdditionalProperties == false
	}
	v.findTypes()
	return v
}

// findTypes takes the declared types in their order, or else infers them.
func (v *view) findTypes() {
	switch declared := v.keywords["type"].(type) {
	case string:
		v.types = []string{declared}
	case []any:
		for _, typ := range declared {
			name, _ := typ.(string)
			v.types = append(v.types, name)
		}
	default:
		for _, value := range v.values {
			if typ := document.TypeOf(value); !slices.Contains(v.types, typ) {
				v.types = append(v.types, typ)
			}
		}
		if len(v.properties) > 0 {
			v.types = []string{"object"}
		} else if v.items != nil {
			v.types = []string{"array"}
		}
	}
}

// isChoice reports whether the branches decide the type, and do not just narrow one that is known.
func (v *view) isChoice() bool {
	isVague := func(typ string) bool {
		return typ == "object" && len(v.properties) == 0 || typ == "array" && v.items == nil
	}
	return v.branches != nil && (v.types == nil || slices.ContainsFunc(v.types, isVague))
}

func (v *view) text(keyword string) string {
	text, _ := v.keywords[keyword].(string)
	return text
}

func number(keywords map[string]any, keyword string) (n int32, found bool) {
	digits, _ := keywords[keyword].(json.Number)
	wide, err := digits.Int64()
	return int32(wide), err == nil
}

// hashOrder returns the names in the order in which Java's schema library holds them.
func hashOrder[V any](members map[string]V) (names []string) {
	var pairs object
	for _, name := range slices.Sorted(maps.Keys(members)) {
		pairs = pairs.with(name, data.Value{})
	}
	for pair := range slices.Chunk(pairs.hashed(), 2) {
		names = append(names, pair[0].Text())
	}
	return names
}

// annotate gives spec the name, version, doc and parameters that the view has for it.
func (v *view) annotate(spec *data.Spec) {
	spec.Name, spec.Doc = cmp.Or(spec.Name, v.text("title")), v.text("description")
	if version, ok := number(v.keywords, keyVersion); ok {
		spec.Version = data.Some(version)
	}
	parameters, _ := v.keywords[keyParameters].(map[string]any)
	for _, name := range hashOrder(parameters) {
		value, isText := parameters[name].(string)
		if i := slices.IndexFunc(spec.Parameters, func(p data.Parameter) bool { return p.Name == name }); i >= 0 {
			spec.Parameters[i].Value = value
		} else if isText {
			spec.Parameters = append(spec.Parameters, data.Parameter{Name: name, Value: value})
		}
	}
}
