package mongokafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// topicMap names the topic of a namespace.
type topicMap struct {
	prefix, separator, suffix string
	// named has the entries for a namespace, for a database, and for "*".
	named    map[string]string
	patterns []topicPattern
}

type topicPattern struct {
	regex    *java.Regex
	template string
}

func declareTopics(o *plugin.Options) topicMap {
	const mapKey, mapperKey, mapper = "topic.namespace.map", "topic.mapper", javaPackage + "source.topic.mapping.DefaultTopicMapper"
	m := topicMap{
		prefix:    o.String("topic.prefix", "", "What a topic's name starts with, before the database and collection.", plugin.Important),
		suffix:    o.String("topic.suffix", "", "What a topic's name ends with."),
		separator: o.String("topic.separator", ".", "What joins the parts of a topic's name."),
		named:     map[string]string{},
	}
	if o.String(mapperKey, mapper, "Must be the default, since Java classes cannot be loaded.") != mapper {
		o.Fault(mapperKey, "names a Java class, which cannot be loaded: use topic.namespace.map or the RegexRouter transform")
	}
	text := cmp.Or(o.String(mapKey, "", "A JSON object of names to use in place of the database and collection. Its keys are tried in this order: database.collection, "+
		"database, /regex and *. The name for a /regex may hold {db}, {coll}, {sep}, {sep_coll}, {coll_sep} and {sep_coll_sep}."), "{}")
	doc, err := bsonjson.ParseDocument(nil, []byte(mendEscapes(text)))
	if err != nil {
		o.Fault(mapKey, `is not an object such as {"shop.orders": "orders"}: %v`, err)
	}
	var keys []string
	for c := bsonjson.Members(doc); c.Next(); {
		key := string(c.Name)
		name, isText := c.Value.StringValueOK()
		if m.named[key] = name; !isText {
			o.Fault(mapKey, "the value for %q must be a string", key)
		} else if !slices.Contains(keys, key) { // a repeated key keeps its place and takes the last value
			keys = append(keys, key)
		}
	}
	for _, key := range keys {
		pattern, isPattern := strings.CutPrefix(key, "/")
		if !isPattern {
			if strings.Contains(key, "/") {
				o.Fault(mapKey, "the key %q holds a slash, which may only start a regular expression", key)
			}
			continue
		}
		template := m.named[key]
		switch regex, err := java.CompileRegex(pattern); {
		case err != nil:
			o.Fault(mapKey, "%v", err)
		case strings.ContainsAny(topicMap{}.expand(template, mongodb.Namespace{}), "{}"):
			o.Fault(mapKey, "the name %q has braces other than {db}, {coll}, {sep}, {sep_coll}, {coll_sep} and {sep_coll_sep}", template)
		case template != "":
			m.patterns = append(m.patterns, topicPattern{regex, template})
		}
	}
	return m
}

func (m topicMap) topic(ns mongodb.Namespace) (string, error) {
	name, err := m.middle(ns)
	return m.join(m.prefix, name, m.suffix), err
}

func (m topicMap) middle(ns mongodb.Namespace) (string, error) {
	if name := m.named[ns.String()]; name != "" {
		return name, nil
	}
	if name := m.named[ns.Database]; name != "" {
		return m.join(name, ns.Collection), nil
	}
	for _, p := range m.patterns {
		if matches, err := p.regex.Matches(ns.String()); matches || err != nil {
			return m.expand(p.template, ns), err
		}
	}
	return cmp.Or(m.named["*"], m.join(ns.Database, ns.Collection)), nil
}

func (m topicMap) join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), m.separator)
}

func (m topicMap) expand(template string, ns mongodb.Namespace) string {
	collection, beside := ns.Collection, m.separator
	if collection == "" {
		beside = ""
	}
	return strings.NewReplacer("{db}", ns.Database, "{sep}", m.separator, "{coll}", collection,
		"{sep_coll}", beside+collection, "{coll_sep}", collection+beside, "{sep_coll_sep}", beside+collection+beside).Replace(template)
}
