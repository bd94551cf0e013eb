package spec

import (
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

const deadLetterTopicKey = "errors.deadletterqueue.topic.name"

// DefaultRetryDelay is the longest wait between tries in an outage, unless the config gives another.
const DefaultRetryDelay = 10 * time.Second

// Errors is what a connector does about bad records and outages.
type Errors struct {
	// Tolerate lets a task go on once a bad record is in the dead-letter topic.
	Tolerate bool
	Topic    string
	// TopicNamed says that the config names the topic. As in Connect, it then gets a bad record even if that stops the task.
	TopicNamed        bool
	ReplicationFactor int
	ContextHeaders    bool
	LogEach           bool
	LogContents       bool
	MaxRetryDelay     time.Duration
}

func declareErrors(o *plugin.Options, connector string) Errors {
	e := Errors{
		Tolerate: o.Choice("errors.tolerance", "none", []string{"none", "all"},
			"`none` stops the task at a bad record. `all` sends it to the dead-letter topic and goes on.") == "all",
		Topic: o.String(deadLetterTopicKey, "", "The dead-letter topic, for sinks and sources. Empty means the connector's name followed by `.dlq`."),
		ReplicationFactor: o.Int("errors.deadletterqueue.topic.replication.factor", -1,
			"The replication factor with which that topic is created; -1 is the broker's default.", plugin.ShownAs(plugin.TypeShort), plugin.AtLeast(-1), plugin.AtMost(maxReplicas)),
		ContextHeaders: o.Bool("errors.deadletterqueue.context.headers.enable", true, "Whether dead letters carry `__connect.errors.*` headers with the reason and the position."),
		LogEach:        o.Bool("errors.log.enable", false, "Whether every tolerated bad record is logged. Otherwise one is, every ten seconds, with a count."),
		LogContents:    o.Bool("errors.log.include.messages", false, "Whether those lines show the dead letter's key and value."),
		MaxRetryDelay:  o.Millis("errors.retry.delay.max.ms", DefaultRetryDelay, "The longest wait between tries during an outage."),
	}
	o.Ignore("an outage is retried for ever, and never makes a record bad", "errors.retry.timeout")
	if e.TopicNamed = e.Topic != ""; !e.TopicNamed {
		e.Topic = topicFor(connector, ".dlq")
	} else if err := CheckTopic(e.Topic); err != nil {
		o.Fault(deadLetterTopicKey, "%v", err)
	}
	return e
}
