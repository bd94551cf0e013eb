package debezium

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/plugin"
)

// Names makes the names of topics and schemas.
type Names struct {
	// Prefix is topic.prefix, which also names the source in offsets and source blocks.
	Prefix string

	delimiter, heartbeatTopic, transactionTopic string
	adjustment                                  Adjustment
}

func declareNames(o *plugin.Options, c Connector) Names {
	part := func(key, byDefault, doc string, traits ...plugin.Trait) string {
		value := o.String(key, byDefault, doc, traits...)
		if sanitize(value) != value {
			o.Fault(key, "%q cannot be part of a topic's name: use letters, digits, dots, underscores and hyphens", value)
		}
		return value
	}
	n := Names{
		Prefix:    part("topic.prefix", "", "The start of each topic's name. Offsets are stored under it, so do not change it.", plugin.Required, plugin.Formerly(c.FormerPrefixKey)),
		delimiter: part("topic.delimiter", ".", "What stands between the parts of a topic's name."),
	}
	heartbeatPrefix := part("topic.heartbeat.prefix", "__debezium-heartbeat", "The start of the heartbeat topic's name; topic.prefix follows.")
	n.heartbeatTopic = cmp.Or(part("topic.heartbeat.name", "", "The whole name of the heartbeat topic, in place of one made from topic.heartbeat.prefix."), heartbeatPrefix+n.delimiter+n.Prefix)
	n.transactionTopic = n.Prefix + n.delimiter + part("topic.transaction", "transaction", "The end of the transaction topic's name.")
	n.adjustment = DeclareAdjustment(o, "schema")
	Only(o, "topic.naming.strategy", c.NamingStrategy, "The class that names topics. Only the default is available; RegexRouter renames topics.")
	return n
}

// Topic returns the topic of the table or collection whose name has the given parts.
func (n Names) Topic(parts ...string) string {
	return sanitize(n.Prefix + n.delimiter + strings.Join(parts, n.delimiter))
}

func isLetter(c rune) bool { return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' }

func isDigit(c rune) bool { return c >= '0' && c <= '9' }

// sanitize, like SchemaName, works on UTF-16 units as Java does.
func sanitize(topic string) string {
	const maxLength = 249
	var name []byte
	for _, unit := range utf16.Encode([]rune(topic)) {
		if c := rune(unit); !isLetter(c) && !isDigit(c) && c != '.' && c != '-' {
			unit = '_'
		}
		name = append(name, byte(unit))
	}
	return string(name[:min(len(name), maxLength)])
}

// SchemaName adjusts a schema's name as the config asks.
func (n Names) SchemaName(name string) string { return n.adjustment.SchemaName(name) }

// Adjustment is a way to make names fit for Avro.
type Adjustment string

// DeclareAdjustment reads WHAT.name.adjustment.mode.
func DeclareAdjustment(o *plugin.Options, what string) Adjustment {
	return Adjustment(o.Choice(what+".name.adjustment.mode", "none", []string{"none", "avro", "avro_unicode"},
		"What replaces a character of a "+what+"'s name that Avro forbids: nothing, an underscore, or _u and its code."))
}

// SchemaName adjusts a schema's name.
func (a Adjustment) SchemaName(name string) string { return a.adjust(name, true) }

// FieldName adjusts a field's name.
func (a Adjustment) FieldName(name string) string { return a.adjust(name, false) }

func (a Adjustment) adjust(name string, dotted bool) string {
	if a == "none" {
		return name
	}
	var adjusted strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) {
		switch c := rune(unit); {
		case isLetter(c), i > 0 && (isDigit(c) || dotted && c == '.'):
			adjusted.WriteRune(c)
		case a == "avro_unicode" && unit <= 0xff:
			fmt.Fprintf(&adjusted, "_u00%x", unit)
		case a == "avro_unicode":
			fmt.Fprintf(&adjusted, "_u%x", unit)
		case isDigit(c):
			adjusted.WriteString("_" + string(c))
		default:
			adjusted.WriteByte('_')
		}
	}
	return adjusted.String()
}
