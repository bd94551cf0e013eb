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

// naming finds a topic's table.
type naming struct {
	format    string
	normalize bool
	mapping   map[string]string
}

func declareNaming(o *plugin.Options) naming {
	n := naming{mapping: map[string]string{}}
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

// candidates returns the names under which a topic's table is looked for, each in
// its parts. The first is the one to create, and there only the config's own dots
// divide the name. Java divides it at the topic's dots too, so that is the second.
func (n naming) candidates(topic string) [][]string {
	if table, mapped := n.mapping[topic]; mapped {
		return [][]string{strings.Split(table, ".")}
	}
	whole := strings.ReplaceAll(n.format, topicPlaceholder, topic)
	if n.normalize {
		return [][]string{{abnormal.ReplaceAllString(whole, "_")}}
	}
	parts := strings.Split(n.format, ".")
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], topicPlaceholder, topic)
	}
	if divided := strings.Split(whole, "."); len(divided) > len(parts) && len(divided) <= maxNameParts {
		return [][]string{parts, divided}
	}
	return [][]string{parts}
}

// keyOf returns the option that names a topic's table.
func (n naming) keyOf(topic string) string {
	if _, mapped := n.mapping[topic]; mapped {
		return mappingKey
	}
	return formatKey
}

func spell(loader sqldb.Loader, parts []string) (id sqldb.TableID, err error) {
	places := []*string{&id.Catalog, &id.Schema, &id.Name}[maxNameParts-len(parts):]
	for i, part := range parts {
		if *places[i], err = loader.Spell(part); err != nil {
			return id, plugin.Fatal(fmt.Errorf("%q cannot name a table: %w; choose another name with %s or %s", part, err, formatKey, mappingKey))
		}
	}
	return id, nil
}
