package mongokafka

import (
	"cmp"
	"fmt"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// deadLetters is what becomes of an event of which no record can be made. The
// worker never sees such a record, so the connector reads the worker's options too.
type deadLetters struct {
	tolerate, logEach bool
	// namedTopic is the topic that the config names, or "".
	namedTopic, defaultTopic string
}

func declareDeadLetters(o *plugin.Options) deadLetters {
	const own, doc = "mongo.", "Replaces %s for events that do not fit their schema."
	const tolerance, log, topic = "errors.tolerance", "errors.log.enable", "errors.deadletterqueue.topic.name"
	choices := []string{"none", "all"}
	tolerated := o.Choice(tolerance, "none", choices, "`none` stops the task at a bad record. `all` sends it to the dead-letter topic and goes on.")
	logged := o.Bool(log, false, "Whether every tolerated bad record is logged.")
	named := o.String(topic, "", "The dead-letter topic. Empty means the connector's name followed by `.dlq`.")
	return deadLetters{
		tolerate:     o.Choice(own+tolerance, tolerated, choices, fmt.Sprintf(doc, tolerance), plugin.NoDefault) == "all",
		logEach:      o.Bool(own+log, logged, fmt.Sprintf(doc, log), plugin.NoDefault),
		namedTopic:   o.String(own+topic, named, fmt.Sprintf(doc, topic), plugin.NoDefault),
		defaultTopic: regexp.MustCompile(`[^\w.-]`).ReplaceAllString(o.String("name", "", "The connector's name."), "_") + ".dlq",
	}
}

// reject returns the dead letter for an event, or the error that stops the task.
func (w *writer) reject(e event, key, value bson.Raw, cause error) (data.Record, error) {
	cause = fmt.Errorf("no record can be made of an event of %s: %w", cmp.Or(mongodb.NamespaceOf(e.ns).String(), "MongoDB"), cause)
	if !w.tolerate {
		return data.Record{}, plugin.Fatal(fmt.Errorf("%w; or set mongo.errors.tolerance=all to send such events to a dead-letter topic", cause))
	}
	text := data.SchemaOf(data.TypeString)
	rec := data.Record{Topic: cmp.Or(w.namedTopic, w.defaultTopic), KeySchema: text, ValueSchema: text}
	w.rejects.add(w.log, w.logEach, fmt.Sprintf("Sent to %s: %v", rec.Topic, cause))
	if w.namedTopic == "" {
		// Nobody asked for this topic, so it must not show fields that a given schema leaves out.
		if key = e.identity(true); w.value.kind == formatSchema && w.value.schema != nil {
			value = nil
		}
		rec.Headers = []data.Header{{Name: "__connect.errors.exception.message", Schema: text, Value: data.String(cause.Error())}}
	}
	if value == nil {
		value = bson.Raw{5, 0, 0, 0, 0}
	}
	const style = bsonjson.Relaxed | bsonjson.PlusExponent
	keyText, keyErr := style.AppendDocument(nil, key)
	valueText, valueErr := style.AppendDocument(nil, value)
	rec.Key, rec.Value = data.StringOf(keyText), data.StringOf(valueText)
	return rec, plugin.Fatal(cmp.Or(keyErr, valueErr))
}
