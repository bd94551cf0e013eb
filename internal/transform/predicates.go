package transform

import (
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

type predicate func(rec *data.Record) (bool, error)

func (p predicate) Test(rec *data.Record) (bool, error) { return p(rec) }

func newHasHeaderKey(o *plugin.Options) plugin.Predicate {
	name := o.String("name", "", "The header's name.", plugin.Required)
	return predicate(func(rec *data.Record) (bool, error) {
		return slices.ContainsFunc(rec.Headers, func(h data.Header) bool { return h.Name == name }), nil
	})
}

func newRecordIsTombstone(*plugin.Options) plugin.Predicate {
	return predicate(func(rec *data.Record) (bool, error) { return rec.Value.IsNull(), nil })
}

func newTopicNameMatches(o *plugin.Options) plugin.Predicate {
	regex := compileRegex(o, "pattern", o.String("pattern", "", "The Java regular expression that the whole name of the topic must match.", plugin.Required))
	var answers data.Plans[string, bool]
	return predicate(func(rec *data.Record) (bool, error) { return answers.Get(rec.Topic, regex.Matches) })
}
