package transform

import (
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// fieldPath leads to a field, by the name of each struct or map on the way.
type fieldPath struct {
	text  string
	steps []string
}

// declarePaths declares the syntax of paths, and returns texts, the value of key, as paths.
func declarePaths(o *plugin.Options, key string, texts ...string) []fieldPath {
	syntax := o.Choice("field.syntax.version", "V1", []string{"V1", "V2"},
		"With V1 a name is that of a top-level field. With V2 dots lead to nested fields, and backticks enclose a name that has dots.")
	paths := make([]fieldPath, len(texts))
	for i, text := range texts {
		paths[i] = fieldPath{text, []string{text}}
		if syntax == "V2" {
			if paths[i].steps = splitPath(text); paths[i].steps == nil {
				o.Fault(key, "%q opens a name with a backtick and does not close it before a dot or the end", text)
			}
		}
	}
	return paths
}

// splitPath returns nil for a path with an unclosed backtick.
func splitPath(path string) (steps []string) {
	for more := true; more; {
		var step string
		if quoted, isQuoted := strings.CutPrefix(path, "`"); isQuoted {
			// A backtick closes the name only before a dot or the end, and a backslash keeps it from that.
			for path = quoted + "."; ; {
				before, after, closed := strings.Cut(path, "`.")
				if !closed {
					return nil
				}
				text, escaped := strings.CutSuffix(before, `\`)
				if step, path = step+text, after; !escaped {
					break
				}
				step += "`."
			}
			path, more = strings.CutSuffix(path, ".")
		} else {
			step, path, more = strings.Cut(path, ".")
		}
		steps = append(steps, step)
	}
	return steps
}

// inMap returns the field of a value without a schema, or null if something on the way is absent.
func (p fieldPath) inMap(v data.Value) (data.Value, error) {
	for _, step := range p.steps {
		if v.IsNull() {
			break
		}
		if v.Kind() != data.KindMap {
			return v, inField(p.text, noFields(v.Kind()))
		}
		v, _ = v.Get(step)
	}
	return v, nil
}

// route is a fieldPath through the structs of one schema.
type route []hop

type hop struct {
	at     int
	schema *data.Schema
}

func (p fieldPath) routeIn(schema *data.Schema) (route, error) {
	var r route
	for _, step := range p.steps {
		if err := checkStruct(schema); err != nil {
			return nil, inField(p.text, err)
		}
		at := schema.FieldIndex(step)
		if at < 0 {
			return nil, fmt.Errorf("schema %s has no field %q%s", schema, step, hintAtField(step, schema))
		}
		schema = schema.Fields()[at].Schema
		r = append(r, hop{at, schema})
	}
	return r, nil
}

func hintAtField(name string, schema *data.Schema) string {
	if outer, _, dotted := strings.Cut(name, "."); dotted && schema.FieldIndex(outer) >= 0 {
		return ": set field.syntax.version to V2 to reach a nested field"
	}
	var names []string
	for _, field := range schema.Fields() {
		names = append(names, field.Name)
	}
	if nearest := plugin.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// schema returns the schema of the field at the route's end.
func (r route) schema() *data.Schema { return r[len(r)-1].schema }

// follow returns the field of a struct, or null if a struct on the way is null.
func (r route) follow(v data.Value, nulls nullRule) data.Value {
	for _, h := range r {
		if v.IsNull() {
			break
		}
		v = nulls.read(h.schema, v.Items()[h.at])
	}
	return v
}

// fieldReader reads the same fields from structs of any schema.
type fieldReader struct {
	paths []fieldPath
	nulls nullRule
}

func (f *fieldReader) routesIn(schema *data.Schema) (routes []route, err error) {
	routes = make([]route, len(f.paths))
	for i, path := range f.paths {
		if routes[i], err = path.routeIn(schema); err != nil {
			return nil, err
		}
	}
	return routes, nil
}
