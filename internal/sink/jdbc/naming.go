package jdbc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	formatKey  = "table.name.format"
	mappingKey = "topics.to.tables.mapping"

	topicPlaceholder = "${topic}"
	maxNameParts     = 3
)

// naming finds a route's table.
type naming struct {
	// format is the value of the option formatKey.
	format, formatKey string
	normalize         bool
	mapping           map[string]string
	// underscores replace the dots in a topic.
	underscores bool
	// sourceFields are those of an envelope's source that the format names, as ${source.table}.
	sourceFields []string
}

func declareNaming(o *plugin.Options) naming {
	n := naming{formatKey: formatKey, mapping: map[string]string{}}
	n.format = o.String(formatKey, topicPlaceholder, "The table's name, or schema.table, in which ${topic} stands for the topic.", plugin.Important)
	n.normalize = o.Bool("table.name.normalize", false, "Whether each character of the table's name other than an ASCII letter or digit becomes _, dots included.")
	if !n.normalize {
		checkName(o, formatKey, n.format)
	}
	for _, pair := range o.List(mappingKey, "", "Pairs of topic:table, which win over table.name.format.") {
		topic, table, _ := strings.Cut(pair, ":")
		topic, table = strings.TrimSpace(topic), strings.TrimSpace(table)
		if _, repeated := n.mapping[topic]; topic == "" || table == "" || repeated {
			o.Fault(mappingKey, "%q is not a new topic with its table: write each topic once, as topic:table", pair)
		}
		checkName(o, mappingKey, table)
		n.mapping[topic] = table
	}
	return n
}

func checkName(o *plugin.Options, key, name string) {
	if parts := strings.Split(name, "."); len(parts) > maxNameParts || slices.Contains(parts, "") {
		o.Fault(key, "%q is not a table's name: write table, schema.table or database.schema.table", name)
	}
}

var abnormal = regexp.MustCompile(`[^A-Za-z0-9_]`)

// candidates returns the names under which a route's table is looked for, each in
// its parts. The first is the one to create, and there only the config's own dots
// divide the name. Java divides it at the topic's dots too, so that is the second.
func (n naming) candidates(r route) [][]string {
	if table, mapped := n.mapping[r.topic]; mapped {
		return [][]string{strings.Split(table, ".")}
	}
	pairs := []string{topicPlaceholder, r.topic}
	if n.underscores {
		pairs[1] = strings.ReplaceAll(r.topic, ".", "_")
	}
	for i, value := range strings.Split(r.source, "\x00")[:len(n.sourceFields)] {
		pairs = append(pairs, sourcePlaceholder(i), value)
	}
	fill := strings.NewReplacer(pairs...).Replace
	whole := fill(n.format)
	if n.normalize {
		return [][]string{{abnormal.ReplaceAllString(whole, "_")}}
	}
	parts := strings.Split(n.format, ".")
	for i := range parts {
		parts[i] = fill(parts[i])
	}
	if divided := strings.Split(whole, "."); len(divided) > len(parts) && len(divided) <= maxNameParts && r.source == "" {
		return [][]string{parts, divided}
	}
	return [][]string{parts}
}

var sourceField = regexp.MustCompile(`\$\{source\.([^}]*)}`)

// sourcePlaceholder stands in the format for one of sourceFields. It has no dot, which would divide the name.
func sourcePlaceholder(i int) string { return fmt.Sprintf("${%d}", i) }

// takeSourceFields finds the fields of an envelope's source in the format.
func (n *naming) takeSourceFields() {
	n.format = sourceField.ReplaceAllStringFunc(n.format, func(placeholder string) string {
		n.sourceFields = append(n.sourceFields, sourceField.FindStringSubmatch(placeholder)[1])
		return sourcePlaceholder(len(n.sourceFields) - 1)
	})
}

// keyOf returns the option that names a topic's table.
func (n naming) keyOf(topic string) string {
	if _, mapped := n.mapping[topic]; mapped {
		return mappingKey
	}
	return n.formatKey
}

func (c *catalog) spell(parts []string) (id sqldb.TableID, err error) {
	places := []*string{&id.Catalog, &id.Schema, &id.Name}[maxNameParts-len(parts):]
	for i, part := range parts {
		if *places[i], err = c.loader.Spell(part); err != nil {
			return id, plugin.Fatal(fmt.Errorf("%q cannot name a table: %w; choose another name with %s", part, err, c.terms.format))
		}
	}
	return id, nil
}
