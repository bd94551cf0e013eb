package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// with is the WITH clause of a CREATE STREAM. What was not given is zero.
type with struct {
	topic      Topic
	key, value format.Spec
	wrap       *bool
	timestamp  Timestamp
	connector  string
}

// readers maps the name of each property to what reads its value.
type readers map[string]func(text string) error

func (r readers) read(properties []syntax.Property) (given map[string]bool, err error) {
	given = map[string]bool{}
	for _, property := range properties {
		name := strings.ToUpper(property.Name)
		read, known := r[name]
		switch {
		case !known:
			return nil, reason.Errorf(reason.UnknownProperty, "this statement has no property %s%s", name, suggest(name, slices.Sorted(maps.Keys(r))))
		case given[name]:
			return nil, reason.Errorf(reason.PropertyConflict, "the property %s is given twice", name)
		case property.Value.Kind == syntax.NullLiteral:
			continue
		}
		given[name] = true
		if err := read(property.Value.Text); err != nil {
			return nil, reason.Errorf(cmp.Or(reason.Of(err), reason.InvalidProperty), "the property %s: %w", name, err)
		}
	}
	return given, nil
}

// into makes a reader of a parser and the place for its result.
func into[T any](place *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*place, err = parse(text)
		return err
	}
}

func nonEmpty(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("it cannot be empty")
	}
	return text, nil
}

func upperCase(text string) (string, error) { return nonEmpty(strings.ToUpper(text)) }

func positive(bits int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, bits)
		if err != nil || n < 1 {
			return 0, fmt.Errorf("it must be a whole number from 1 to %d", 1<<(bits-1)-1)
		}
		return int(n), nil
	}
}

func retention(text string) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < -1 || n == 0 {
		return 0, errors.New("it must be a positive number of milliseconds, or -1 for no limit")
	}
	return n, nil
}

func topicName(text string) (string, error) {
	if text = strings.TrimSpace(text); !kafka.ValidTopicName(text) {
		return "", reason.Errorf(reason.InvalidProperty, "%q cannot name a topic: use up to 249 letters, digits, dots, dashes and underscores", text)
	}
	return text, nil
}

func columnName(text string) (string, error) {
	name, err := syntax.ParseName(text)
	if err != nil {
		return "", errors.New("it must be the name of one column, in backticks if that needs them")
	}
	return name, nil
}

func timestampFormat(text string) (string, error) {
	if _, err := sqlvalue.CompileTimestampFormat(text); err != nil {
		return "", reason.Errorf(reason.InvalidProperty, "%w", err)
	}
	return text, nil
}

func (w *with) readers(fromQuery bool) readers {
	r := readers{
		"KAFKA_TOPIC":                 into(&w.topic.Name, topicName),
		"PARTITIONS":                  into(&w.topic.Partitions, positive(32)),
		"REPLICAS":                    into(&w.topic.Replicas, positive(16)),
		"RETENTION_MS":                into(&w.topic.RetentionMillis, retention),
		"TIMESTAMP":                   into(&w.timestamp.Column, columnName),
		"TIMESTAMP_FORMAT":            into(&w.timestamp.Format, timestampFormat),
		"VALUE_AVRO_SCHEMA_FULL_NAME": into(&w.value.SchemaName, nonEmpty),
		"FORMAT": func(text string) (err error) {
			w.key.Name, err = format.Lookup(text)
			w.value.Name = w.key.Name
			return err
		},
		"WRAP_SINGLE_VALUE": func(text string) error {
			w.wrap = new(bool)
			return into(w.wrap, parseBool)(text)
		},
		"CLEANUP_POLICY": func(text string) error {
			// Scripts that were saved from ksqlDB's DESCRIBE carry this.
			if !strings.EqualFold(text, "delete") {
				return errors.New("the topic of a stream is made with the policy delete: for another, create the topic first")
			}
			return nil
		},
	}
	for prefix, spec := range map[string]*format.Spec{"KEY_": &w.key, "VALUE_": &w.value} {
		r[prefix+"FORMAT"] = into(&spec.Name, format.Lookup)
		r[prefix+"DELIMITER"] = into(&spec.Delimiter, format.ParseDelimiter)
		r[prefix+"SCHEMA_FULL_NAME"] = into(&spec.SchemaName, nonEmpty)
		r[prefix+"SCHEMA_ID"] = into(&spec.SchemaID, positive(32))
		r[prefix+"PROTOBUF_NULLABLE_REPRESENTATION"] = into(&spec.Nullables, upperCase)
	}
	if !fromQuery {
		windowed := func(string) error { return unsupported("a windowed stream") }
		r["WINDOW_TYPE"], r["WINDOW_SIZE"] = windowed, windowed
		r["SOURCE_CONNECTOR"], r["SOURCED_BY_CONNECTOR"] = into(&w.connector, nonEmpty), into(&w.connector, nonEmpty)
	}
	return r
}

func readWith(s *syntax.Create) (*with, error) {
	w := &with{}
	given, err := w.readers(s.As != nil).read(s.With)
	if err != nil {
		return nil, err
	}
	for _, pair := range [][2]string{{"FORMAT", "KEY_FORMAT"}, {"FORMAT", "VALUE_FORMAT"}, {"VALUE_AVRO_SCHEMA_FULL_NAME", "VALUE_SCHEMA_FULL_NAME"}} {
		if given[pair[0]] && given[pair[1]] {
			return nil, reason.Errorf(reason.PropertyConflict, "%s also sets %s: give only one of them", pair[0], pair[1])
		}
	}
	return w, nil
}

// wrapping decides whether the value columns are written bare.
func (w *with) wrapping(name format.Name, columns int, settings Settings) (unwrapped bool, err error) {
	switch {
	case w.wrap == nil:
		return columns == 1 && settings.unwrapSingleValues && canChooseWrapping(name), nil
	case *w.wrap && !name.CanWrap(), !*w.wrap && !name.CanUnwrap():
		return false, reason.Errorf(reason.Wrapping, "the format %s cannot have WRAP_SINGLE_VALUE=%t: remove the property", name, *w.wrap)
	case columns != 1:
		return false, reason.Errorf(reason.Wrapping, "WRAP_SINGLE_VALUE is for a stream with one value column, and this has %d: remove the property", columns)
	default:
		return !*w.wrap, nil
	}
}

func canChooseWrapping(name format.Name) bool { return name.CanWrap() && name.CanUnwrap() }
