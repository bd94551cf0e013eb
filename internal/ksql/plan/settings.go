package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
)

// Settings are the properties of a server or session that change what a statement means.
// The zero Settings are ksqlDB's defaults.
type Settings struct {
	keyFormat, valueFormat format.Name
	topicPrefix            string
	unwrapSingleValues     bool
	failOnBadTimestamp     bool
	noInsertValues         bool
	noReplace              bool
	brokerReplicas         bool
}

// Property declares one of the [Settings].
type Property struct {
	Name, Default, Doc string
	set                func(s *Settings, value string) error
}

// Properties lists what [ReadSettings] reads.
func Properties() []Property {
	return []Property{
		{"ksql.persistence.default.format.key", "KAFKA", "The key format of a stream that names none.",
			func(s *Settings, v string) (err error) { s.keyFormat, err = format.Lookup(v); return err }},
		{"ksql.persistence.default.format.value", "", "The value format of a stream that names none.",
			func(s *Settings, v string) (err error) { s.valueFormat, err = format.Lookup(v); return err }},
		{"ksql.output.topic.name.prefix", "", "What comes before a stream's name in the name of a topic that CREATE STREAM AS makes.",
			func(s *Settings, v string) error { s.topicPrefix = v; return nil }},
		flag("ksql.persistence.wrap.single.values", true, "Whether the only value column of a stream is inside an object.",
			func(s *Settings) *bool { return &s.unwrapSingleValues }),
		flag("ksql.timestamp.throw.on.invalid", false, "Whether a record whose timestamp column gives no time stops its query, in place of being logged.",
			func(s *Settings) *bool { return &s.failOnBadTimestamp }),
		flag("ksql.insert.into.values.enabled", true, "Whether rows may be inserted by INSERT VALUES and /inserts-stream.",
			func(s *Settings) *bool { return &s.noInsertValues }),
		flag("ksql.create.or.replace.enabled", true, "Whether CREATE OR REPLACE may replace a stream.",
			func(s *Settings) *bool { return &s.noReplace }),
		flag("ksql.create.topic.inherit.source.replicas.enabled", true, "Whether a query's new topic has as many replicas as its source, in place of the broker's default.",
			func(s *Settings) *bool { return &s.brokerReplicas }),
	}
}

// flag declares a boolean whose field is set when it differs from its default.
func flag(name string, fallback bool, doc string, field func(*Settings) *bool) Property {
	return Property{name, strconv.FormatBool(fallback), doc, func(s *Settings, text string) error {
		on, err := parseBool(text)
		*field(s) = on != fallback
		return err
	}}
}

func parseBool(text string) (bool, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text != "true" && text != "false" {
		return false, reason.Errorf(reason.InvalidProperty, "it must be true or false")
	}
	return text == "true", nil
}

// ReadSettings reads the [Properties] from values, which may hold others. An empty value is the default.
func ReadSettings(values map[string]string) (Settings, error) {
	var s Settings
	for _, p := range Properties() {
		if value := values[p.Name]; value != "" {
			if err := p.set(&s, value); err != nil {
				return s, fmt.Errorf("%s: %w", p.Name, err)
			}
		}
	}
	return s, nil
}

func (s Settings) defaultKeyFormat() format.Name { return cmp.Or(s.keyFormat, format.Kafka) }
