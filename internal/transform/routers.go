package transform

import (
	"errors"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

func newRegexRouter(o *plugin.Options) plugin.Transform {
	regex := compileRegex(o, "regex", declareGiven(o, "regex", "The Java regular expression that the whole name of a topic must match."))
	replacement := declareGiven(o, "replacement", "The new name, in which $1 and ${name} stand for groups of the expression.")
	if regex != nil {
		if err := regex.CheckReplacement(replacement); err != nil {
			o.Fault("replacement", "%v", err)
		}
	}
	rename := func(topic string) (string, error) {
		if matches, err := regex.Matches(topic); !matches {
			return topic, err
		}
		return regex.ReplaceFirst(topic, replacement)
	}
	var names data.Plans[string, string]
	return rewrite(func(rec *data.Record, _ *data.Slab) (err error) {
		rec.Topic, err = names.Get(rec.Topic, rename)
		return err
	})
}

// maxRoutedTopics bounds the names that a timestampRouter remembers.
const maxRoutedTopics = 4096

type timestampRouter struct {
	format  string
	pattern *java.DatePattern
	// pieces holds, for a topic, the parts of its new name between the timestamps.
	pieces  data.Plans[string, []string]
	names   map[string]string
	scratch []byte
}

func newTimestampRouter(o *plugin.Options) plugin.Transform {
	format := o.String("topic.format", "${topic}-${timestamp}", "The new name, in which ${topic} and ${timestamp} stand for those of the record.", plugin.Important)
	pattern := o.String("timestamp.format", "yyyyMMdd", "The SimpleDateFormat pattern by which the timestamp is written, in UTC.", plugin.Important)
	r := &timestampRouter{format: format, pattern: compileDatePattern(o, "timestamp.format", pattern), names: map[string]string{}}
	return rewrite(r.rewrite)
}

func (r *timestampRouter) split(topic string) ([]string, error) {
	return strings.Split(strings.ReplaceAll(r.format, "${topic}", topic), "${timestamp}"), nil
}

func (r *timestampRouter) rewrite(rec *data.Record, _ *data.Slab) error {
	millis, stamped := rec.Timestamp.Get()
	if !stamped {
		return errors.New("the record has no timestamp to name its topic by")
	}
	pieces, err := r.pieces.Get(rec.Topic, r.split)
	if err != nil {
		return err
	}
	r.scratch = append(r.scratch[:0], pieces[0]...)
	for _, piece := range pieces[1:] {
		r.scratch = append(r.pattern.Append(r.scratch, millis), piece...)
	}
	name, known := r.names[string(r.scratch)]
	if !known {
		if len(r.names) >= maxRoutedTopics {
			clear(r.names)
		}
		name = string(r.scratch)
		r.names[name] = name
	}
	rec.Topic = name
	return nil
}
