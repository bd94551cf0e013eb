// Package reference writes the option reference from the declarations.
package reference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const generated = "<!-- Generated from the option declarations by `make docs`. -->\n\n"

// Pages returns the text of each page, by file name.
func Pages(catalog spec.Catalog) map[string]string {
	pages := map[string]string{}
	var index strings.Builder
	index.WriteString(generated + "# Options\n\nAn option of the Java counterpart is honoured, has no effect here (logged once), or is refused. " +
		"A name that ends in `*` is a family of options.\n\n")
	add := func(file, title, body string) {
		pages[file] = generated + "# " + title + "\n" + body
		fmt.Fprintf(&index, "- [%s](%s)\n", title, file)
	}

	admin := definitionsOf(func(o *plugin.Options) { kafka.Declare(o, kafka.Admin) })
	worker, reading := spec.ReadWorker(nil, catalog, func(o *plugin.Options) {
		api.Declare(o)
		engine.Declare(o)
	})
	add("worker.md", "Worker", "\nThe worker also takes the [options of every Kafka client](kafka.md), such as `bootstrap.servers`.\n"+tables(without(reading.Definitions, admin)))
	_, distributed := spec.ReadDistributedWorker(nil, catalog, func(*plugin.Options) {})
	add("cluster.md", "Distributed worker", "\nThese are in addition to [the worker's options](worker.md).\n"+
		tables(slices.DeleteFunc(distributed.Definitions, func(d plugin.Definition) bool { return d.Group != "Cluster" })))
	add("kafka.md", "Kafka clients", "\n## Every client\n"+tables(admin)+
		"\n## Producers\n"+tables(without(definitionsOf(func(o *plugin.Options) { kafka.Declare(o, kafka.Producer) }), admin))+
		"\n## Consumers\n"+tables(without(definitionsOf(func(o *plugin.Options) { kafka.Declare(o, kafka.Consumer) }), admin)))
	add("connectors.md", "Every connector", commonOptions(worker))
	for _, p := range catalog.Filter(spec.IsConnector) {
		name := shortName(p)
		add(name+".md", name, describe(p))
	}
	add("converters.md", "Converters", converters(catalog.Filter(spec.Is[plugin.ConverterType])))
	add("transforms.md", "Transforms and predicates", sections(catalog.Filter(func(p plugin.Plugin) bool {
		return spec.Is[plugin.TransformType](p) || spec.Is[plugin.PredicateType](p)
	}), tables))
	pages["README.md"] = index.String()
	return pages
}

// commonOptions learns what the worker declares by reading the config of a connector without options of its own.
func commonOptions(worker *spec.Worker) string {
	worker.Catalog = spec.Catalog{
		plugin.SourceType{Info: plugin.Info{Class: "source"}, New: func(*plugin.Options) plugin.Source { return nil }},
		plugin.SinkType{Info: plugin.Info{Class: "sink"}, New: func(*plugin.Options) plugin.Sink { return nil }},
	}
	of := func(class string) []plugin.Definition {
		_, reading := worker.ReadConnector(map[string]string{"connector.class": class}, config.FromFile)
		// With no converter named, its options are declared to have no effect, which would mislead here.
		return slices.DeleteFunc(reading.Definitions, func(d plugin.Definition) bool { return d.Prefix && strings.HasSuffix(d.Key, ".converter.") })
	}
	source, sink := of("source"), of("sink")
	sourceOnly := without(source, sink)
	return tables(without(source, sourceOnly)) + "\n## Sources\n" + tables(sourceOnly) + "\n## Sinks\n" + tables(without(sink, source))
}

func definitionsOf(declare func(*plugin.Options)) []plugin.Definition {
	o := plugin.NewOptions(nil)
	declare(o)
	return o.Definitions()
}

func without(definitions, others []plugin.Definition) []plugin.Definition {
	return slices.DeleteFunc(slices.Clone(definitions), func(d plugin.Definition) bool {
		return slices.ContainsFunc(others, func(other plugin.Definition) bool { return other.Key == d.Key && other.Support == d.Support })
	})
}

func shortName(p plugin.Plugin) string {
	class := p.Describe().Class
	return class[strings.LastIndex(class, ".")+1:]
}

// converters lists once what many converters share.
func converters(plugins spec.Catalog) string {
	ofRegistry := definitionsOf(func(o *plugin.Options) { registry.Declare(o, plugin.ValuePart, nil) })
	ofKafka := []plugin.Definition{{Key: "converter.type", Support: plugin.Ignored}}
	list := func(all []plugin.Definition) string {
		if own := without(all, ofRegistry); len(all)-len(own) >= len(ofRegistry) {
			return "\nIt also takes the [Schema Registry options](#schema-registry).\n" + tables(own)
		}
		return tables(without(all, ofKafka))
	}
	return "\nGive these behind `key.converter.`, `value.converter.` or `header.converter.`. `converter.type` has no effect.\n" +
		sections(plugins, list) + "\n## Schema Registry\n" + tables(ofRegistry)
}

// sections describes each plugin, but only names one whose options are those of the one before, like a $Value after its $Key.
func sections(plugins spec.Catalog, list func([]plugin.Definition) string) string {
	var text, lastName, lastOptions string
	for _, p := range plugins {
		text += "\n## " + shortName(p) + "\n"
		options := list(definitionsOf(p.Declare))
		if options == lastOptions && options != "" {
			text += introduce(p) + "\nIts options are those of " + lastName + ".\n"
			continue
		}
		text, lastName, lastOptions = text+introduce(p)+options, shortName(p), options
	}
	return text
}

func introduce(p plugin.Plugin) string {
	info := p.Describe()
	return fmt.Sprintf("\n%s\n\n%s\n", codeList(append([]string{info.Class}, info.Aliases...)), info.Doc)
}

func describe(p plugin.Plugin) string {
	return introduce(p) + "\nIt also takes the [options of every connector](connectors.md).\n" + tables(definitionsOf(p.Declare))
}
