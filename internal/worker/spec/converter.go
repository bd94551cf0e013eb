package spec

import (
	"slices"

	"github.com/millrace-cdc/millrace/plugin"
)

// Converters are a task's converters.
type Converters struct{ Key, Value, Header Converter }

// Converter is a converter with the class that it is of.
type Converter struct {
	plugin.Converter
	Class string
}

type converterPart struct {
	part          plugin.Parts
	key, what     string
	workerDefault string
	workerTrait   plugin.Trait
}

var converterParts = []converterPart{
	{plugin.KeyPart, "key.converter", "keys", "", plugin.Required},
	{plugin.ValuePart, "value.converter", "values", "", plugin.Required},
	{plugin.HeaderPart, "header.converter", "headers", "org.apache.kafka.connect.storage.SimpleHeaderConverter", plugin.Important},
}

// declareConverter returns the zero Converter if no converter is named or found.
func (c Catalog) declareConverter(o *plugin.Options, p converterPart, byDefault string, traits ...plugin.Trait) Converter {
	fitting := c.Filter(func(candidate plugin.Plugin) bool {
		t, ok := candidate.(plugin.ConverterType)
		return ok && t.Converts&p.part != 0
	})
	doc := "The converter of record " + p.what + ". Its options have the prefix `" + p.key + ".`, and count only in a config that also names the class."
	found := fitting.declareClass(o, p.key, byDefault, doc, traits...)
	if found == nil {
		return Converter{}
	}
	t := found.(plugin.ConverterType)
	sub := o.Sub(p.key + ".")
	converter := t.New(sub, p.part)
	ignoreUnusedRegistry(sub)
	return Converter{converter, t.Class}
}

// ignoreUnusedRegistry accepts the registry options that configs often give to every converter,
// or keep after a change of converter. Unknown ones about TLS would be refused, but here nothing connects.
func ignoreUnusedRegistry(o *plugin.Options) {
	const url = "schema.registry.url"
	key := o.Key(url)
	if o.Has(url) && !slices.ContainsFunc(o.Definitions(), func(d plugin.Definition) bool { return d.Key == key && d.Support == plugin.Honoured }) {
		o.Ignore("this converter uses no Schema Registry", "schema.registry.", "basic.auth.", "bearer.auth.")
	}
}

// declareConverters takes each converter from the connector's config or, whole, from the worker's.
func (w *Worker) declareConverters(o, workerOptions *plugin.Options) Converters {
	var found [3]Converter
	for i, p := range converterParts {
		o.Ignore("plugins are built in", p.key+".plugin.version")
		if found[i] = w.Catalog.declareConverter(o, p, "", plugin.NoDefault, plugin.Destination); found[i].Converter != nil {
			continue
		}
		o.Ignore("as in Connect, a connector's converter options count only if it also gives "+p.key, p.key+".")
		found[i] = w.Catalog.declareConverter(workerOptions, p, p.workerDefault)
	}
	return Converters{found[0], found[1], found[2]}
}
