package spec

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

// Limits of a connector's config, far above what is in use.
const (
	maxNameLength = 1024
	maxTasks      = 10_000
	maxOptions    = 20_000
)

// Connector is a connector's config, with fresh instances of its plugins. Those
// are not safe for concurrent use, so each task reads the config for itself.
type Connector struct {
	Name string
	// Plugin is nil if the class is unknown.
	Plugin    plugin.Plugin
	TaskClass string
	MaxTasks  int
	// One of Source and Sink is set.
	Source     plugin.Source
	Sink       plugin.Sink
	Converters Converters
	Steps      []Step
	Errors     Errors
	Clients    Clients
	// Creation is how a source creates its topics, or nil to leave that to the broker.
	Creation *TopicCreation
	// OffsetTopic is where a source in a cluster keeps its positions, if not in the cluster's.
	OffsetTopic string
	// Transactions is nil unless a source is to write in Kafka transactions.
	Transactions *Transactions
	// OwnTopics are those that a source keeps for itself, by name.
	OwnTopics map[string]OwnTopic
	// Topics or TopicPattern is what a sink reads.
	Topics       []string
	TopicPattern *java.Regex
}

// ReadConnector reads a connector's config, and with it the providers, so that rotated secrets take effect.
func (w *Worker) ReadConnector(raw map[string]string, trust config.Trust) (*Connector, Reading) {
	c := &Connector{}
	if len(raw) > maxOptions {
		_, reading := w.ReadConnector(nil, trust)
		reading.Faults = nil
		reading.Faults.Add("name", "the config has %d options, and the limit is %d", len(raw), maxOptions)
		return c, reading
	}
	workerConfig, unresolved := w.Providers.Resolve(w.raw, config.FromFile)
	reading := read(raw, w.Providers, trust, func(o *plugin.Options) {
		report(o, "", unresolved, nil)
		common := o.Group("Common")
		c.declareIdentity(common, w.Catalog)
		c.Converters = w.declareConverters(common, plugin.NewOptions(workerConfig.Config))
		c.Steps = w.Catalog.declareSteps(o)
		ignoreUnlisted(o, raw)
		c.Errors = declareErrors(o.Group("Error Handling"), c.Name)
		c.Clients = w.declareClientsOf(o.Group("Kafka clients"), workerConfig.Config, c.Name, trust)
		switch t := c.Plugin.(type) {
		case plugin.SourceType:
			c.Creation = declareTopicCreation(o.Group("Topic Creation"), w.CreateTopics)
			c.Source, c.TaskClass = t.New(o), t.TaskClass
			c.declareGuarantee(o.Group("Exactly Once Support"), w)
			c.OwnTopics = w.declareOwnTopics(o, c.Source, workerConfig.Config, trust)
		case plugin.SinkType:
			c.declareSubscription(common)
			c.Sink, c.TaskClass = t.New(o), t.TaskClass
		default:
			skip(o)
		}
	})
	workerRedactor := config.NewSecrets(nil, w.Providers).Redactor(workerConfig)
	reading.Redactor = reading.Redactor.With(workerRedactor)
	reading.Faults = workerRedactor.Faults(reading.Faults)
	reading.Unresolved = reading.Unresolved || len(unresolved) > 0
	return c, reading
}

func (c *Connector) declareIdentity(o *plugin.Options, catalog Catalog) {
	c.Name = o.String("name", "", "The connector's name, unique in the worker. Its positions are stored under it.", plugin.Required)
	if len(c.Name) > maxNameLength || !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unicode.IsControl) || slices.Contains([]string{".", "..", "/"}, c.Name) {
		o.Fault("name", "must have at most %d bytes of UTF-8 and no control characters, and cannot be ., .. or /", maxNameLength)
	}
	c.Plugin = catalog.Filter(IsConnector).declareClass(o, "connector.class", "", "The connector's class.", plugin.Required, plugin.Destination)
	c.MaxTasks = o.Int("tasks.max", 1, "The most tasks that share the work.", plugin.AtLeast(1), plugin.AtMost(maxTasks), plugin.Important)
	o.Ignore("plugins are built in", "connector.plugin.version")
	declareLicence(o)
	o.Ignore("no connector makes more tasks than tasks.max", "tasks.max.enforce")
	o.Ignore("providers are read again whenever a task starts", "config.action.reload")
}

func (c *Connector) declareSubscription(o *plugin.Options) {
	c.Topics = o.List("topics", "", "The topics to read. Give this or `topics.regex`.", plugin.Important)
	pattern := o.String("topics.regex", "", "A Java regular expression for the whole name of the topics to read.", plugin.Important)
	switch {
	case pattern != "" && len(c.Topics) > 0:
		o.Fault("topics.regex", "cannot be combined with topics: remove one of them")
	case pattern != "":
		c.TopicPattern = compileRegex(o, "topics.regex", pattern)
	case len(c.Topics) == 0:
		o.Fault("topics", "is required unless topics.regex is given: name the topics to read")
	}
	for _, topic := range c.Topics {
		if err := CheckTopic(topic); err != nil {
			o.Fault("topics", "%v", err)
		}
	}
	if reads, _ := c.Reads(c.Errors.Topic); reads && c.Errors.TopicNamed {
		o.Fault(deadLetterTopicKey, "is a topic that the sink reads, so its dead letters would come round again: name another")
	}
}

func compileRegex(o *plugin.Options, key, pattern string) *java.Regex {
	regex, err := java.CompileRegex(pattern)
	if err != nil {
		o.Fault(key, "%v", err)
	}
	return regex
}

// Reads reports whether a sink's config selects a topic.
func (c *Connector) Reads(topic string) (bool, error) {
	if c.TopicPattern != nil {
		return c.TopicPattern.Matches(topic)
	}
	return slices.Contains(c.Topics, topic), nil
}

func declareLicence(o *plugin.Options) {
	o.Ignore("no licence is needed", "confluent.license", "confluent.topic", "confluent.topic.")
}
