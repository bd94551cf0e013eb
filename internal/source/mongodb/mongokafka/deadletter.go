package mongokafka

import (
	"cmp"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// deadLetters is what becomes of an event of which no record can be made.
// Java's connector decides that itself, by options of its own and then the worker's.
type deadLetters struct {
	tolerate, logEach bool
	// namedTopic is the topic that the config names, or "".
	namedTopic string
}

func declareDeadLetters(o *plugin.Options) deadLetters {
	const own, doc = "mongo.", "Replaces %s for events that do not fit their schema."
	const tolerance, log, topic = "errors.tolerance", "errors.log.enable", "errors.deadletterqueue.topic.name"
	choices := []string{"none", "all"}
	tolerated := o.Choice(tolerance, "none", choices, "`none` stops the task at a bad record. `all` sends it to the dead-letter topic and goes on.")
	logged := o.Bool(log, false, "Whether every tolerated bad record is logged.")
	named := o.String(topic, "", "The dead-letter topic. Empty means the connector's name followed by `.dlq`.")
	return deadLetters{
		tolerate:   o.Choice(own+tolerance, tolerated, choices, fmt.Sprintf(doc, tolerance), plugin.NoDefault) == "all",
		logEach:    o.Bool(own+log, logged, fmt.Sprintf(doc, log), plugin.NoDefault),
		namedTopic: o.String(own+topic, named, fmt.Sprintf(doc, topic), plugin.NoDefault),
	}
}

// reject adds the dead letter for an event to a batch, or returns the error that stops the task.
func (w *writer) reject(batch *plugin.Batch, e event, key, value bson.Raw, cause error) error {
	cause = fmt.Errorf("no record can be made of an event of %s: %w", cmp.Or(mongodb.NamespaceOf(e.ns).String(), "MongoDB"), cause)
	if !w.tolerate {
		return plugin.Fatal(fmt.Errorf("%w; or set errors.tolerance=all, without mongo.errors.tolerance, to send such events to a dead-letter topic", cause))
	}
	if w.namedTopic == "" {
		// Nobody asked for the worker's topic, so it must not show fields that a given schema leaves out.
		if key = e.identity(true); w.value.kind == formatSchema && w.value.schema != nil {
			value = nil
		}
	}
	if value == nil {
		value = bson.Raw{5, 0, 0, 0, 0}
	}
	const style = bsonjson.Relaxed | bsonjson.PlusExponent
	keyText, keyErr := style.AppendDocument(nil, key)
	valueText, valueErr := style.AppendDocument(nil, value)
	text := data.SchemaOf(data.TypeString)
	rec := data.Record{Topic: w.namedTopic, KeySchema: text, Key: data.StringOf(keyText), ValueSchema: text, Value: data.StringOf(valueText)}
	if w.namedTopic == "" {
		// As a record it would slip past a mask meant for its collection's topic, or be routed into that topic.
		rec.Topic, _ = w.topicOf(e.ns) // Having none may be the cause.
		batch.Skipped = append(batch.Skipped, plugin.Skipped{Record: rec, Position: plugin.Position{Partition: w.partition}, Reason: cause})
	} else {
		batch.Records = append(batch.Records, rec)
	}
	if w.namedTopic != "" || w.logEach { // The worker logs the others now and then.
		w.rejects.add(w.log, w.logEach, "Tolerated: "+cause.Error())
	}
	return plugin.Fatal(cmp.Or(keyErr, valueErr))
}
