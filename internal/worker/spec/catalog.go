// Package spec turns worker and connector configs into what the worker runs:
// the options that all connectors share, and the plugins that they name.
package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Catalog is the plugins of a build.
type Catalog []plugin.Plugin

// Filter returns the plugins for which keep holds.
func (c Catalog) Filter(keep func(plugin.Plugin) bool) Catalog {
	return slices.DeleteFunc(slices.Clone(c), func(p plugin.Plugin) bool { return !keep(p) })
}

// Is reports whether p is of the plugin type T.
func Is[T plugin.Plugin](p plugin.Plugin) bool {
	_, ok := p.(T)
	return ok
}

// IsConnector reports whether p is a source or a sink.
func IsConnector(p plugin.Plugin) bool { return Is[plugin.SourceType](p) || Is[plugin.SinkType](p) }

// Classes returns the plugins' class names, sorted.
func (c Catalog) Classes() []string {
	classes := make([]string, len(c))
	for i, p := range c {
		classes[i] = p.Describe().Class
	}
	slices.Sort(classes)
	return classes
}

// Find returns the plugin that name stands for. As in Connect that is the class,
// or the class without its package and perhaps without "Connector" or "Converter".
func (c Catalog) Find(name string) (plugin.Plugin, error) {
	var matches Catalog
	var names []string
	for _, p := range c {
		info := p.Describe()
		if info.Class == name || slices.Contains(info.Aliases, name) {
			return p, nil
		}
		short := shortName(info.Class)
		if name == short || name+"Connector" == short || name+"Converter" == short {
			matches = append(matches, p)
		}
		// Class names share so much that S3SinkConnector would pass for a slip for JdbcSinkConnector.
		if strings.HasPrefix(strings.ToLower(shortName(name)), strings.ToLower(short[:min(2, len(short))])) {
			names = append(names, info.Class, short)
		}
	}
	switch nearest := plugin.Nearest(name, names); {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%q is ambiguous: use one of %s", name, strings.Join(matches.Classes(), ", "))
	case nearest != "":
		return nil, fmt.Errorf("%q is not in this build, which loads no Java classes; did you mean %s?", name, nearest)
	default:
		return nil, fmt.Errorf("%q is not in this build, which loads no Java classes: use one of %s", name, strings.Join(c.Classes(), ", "))
	}
}

func shortName(class string) string { return class[strings.LastIndex(class, ".")+1:] }

// declareClass declares an option that names one of c's plugins. It returns nil if none is named or found.
func (c Catalog) declareClass(o *plugin.Options, key, byDefault, doc string, traits ...plugin.Trait) plugin.Plugin {
	traits = append([]plugin.Trait{plugin.ShownAs(plugin.TypeClass), plugin.Offering(c.Classes()...)}, traits...)
	name := o.String(key, byDefault, doc, traits...)
	if name == "" {
		return nil
	}
	p, err := c.Find(name)
	if err != nil {
		o.Fault(key, "%v", err)
	}
	return p
}

// skip takes the options of a plugin that was not found, so that they add no noise to that fault.
func skip(o *plugin.Options) { o.Prefixed("", "Options of the plugin.") }
