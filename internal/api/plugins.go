package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const classKey = "connector.class"

type pluginInfo struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

// pluginTypes are in the order that Connect lists them.
var pluginTypes = []string{"sink", "source", "transformation", "predicate", "converter", "header_converter"}

func isOfType(p plugin.Plugin, pluginType string) bool {
	converter, _ := p.(plugin.ConverterType)
	switch pluginType {
	case "transformation":
		return spec.Is[plugin.TransformType](p)
	case "predicate":
		return spec.Is[plugin.PredicateType](p)
	case "converter":
		return converter.Converts&plugin.ValuePart != 0
	case "header_converter":
		return converter.Converts&plugin.HeaderPart != 0
	default:
		return worker.TypeOf(p) == pluginType
	}
}

func (s *service) listPlugins(r *http.Request) (reply, error) {
	catalog := s.worker.Spec.Catalog
	if flag(r, "connectorsOnly", true) {
		catalog = catalog.Filter(spec.IsConnector)
	}
	plugins := []pluginInfo{}
	for _, pluginType := range pluginTypes {
		for _, class := range catalog.Filter(func(p plugin.Plugin) bool { return isOfType(p, pluginType) }).Classes() {
			plugins = append(plugins, pluginInfo{class, pluginType, s.version})
		}
	}
	return ok(plugins)
}

type definition struct {
	Name          string            `json:"name"`
	Type          plugin.OptionType `json:"type"`
	Required      bool              `json:"required"`
	Default       *string           `json:"default_value"`
	Importance    string            `json:"importance"`
	Documentation string            `json:"documentation"`
	Group         string            `json:"group"`
	Width         string            `json:"width"`
	DisplayName   string            `json:"display_name"`
	Dependents    []string          `json:"dependents"`
	OrderInGroup  int               `json:"order_in_group"`
	// Order is the name that earlier releases gave it, by which many UIs still sort.
	Order int `json:"order"`
}

// form numbers definitions within their groups, as forms lay them out.
type form struct {
	groups []string
	sizes  map[string]int
}

func (f *form) add(d plugin.Definition) definition {
	group := cmp.Or(d.Group, "Options")
	if f.sizes == nil {
		f.sizes = map[string]int{}
	}
	if f.sizes[group]++; f.sizes[group] == 1 {
		f.groups = append(f.groups, group)
	}
	shown := definition{
		Name: d.Key, Type: d.Type, Required: d.Required, Importance: "LOW", Documentation: d.Doc,
		Group: group, Width: "LONG", DisplayName: d.Key, Dependents: []string{}, OrderInGroup: f.sizes[group], Order: f.sizes[group],
	}
	if d.HasDefault {
		shown.Default = &d.Default
	}
	if d.Important {
		shown.Importance = "HIGH"
	}
	return shown
}

// fields leaves out what a form cannot offer: families of keys, and options that do nothing here.
func fields(definitions []plugin.Definition) []plugin.Definition {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(definitions), func(d plugin.Definition) bool {
		repeated := seen[d.Key]
		seen[d.Key] = true
		return repeated || d.Prefix || d.Support != plugin.Honoured
	})
}

func (s *service) getDefinitions(r *http.Request) (reply, error) {
	p, err := s.worker.Spec.Catalog.Find(r.PathValue("plugin"))
	if err != nil {
		return reply{}, statusError{http.StatusNotFound, err}
	}
	var declared []plugin.Definition
	if spec.IsConnector(p) {
		_, reading := s.worker.Spec.ReadConnector(map[string]string{classKey: p.Describe().Class}, config.FromREST)
		declared = reading.Definitions
	} else {
		o := plugin.NewOptions(nil)
		p.Declare(o)
		declared = o.Definitions()
	}
	var f form
	definitions := []definition{}
	for _, d := range fields(declared) {
		definitions = append(definitions, f.add(d))
	}
	return ok(definitions)
}
