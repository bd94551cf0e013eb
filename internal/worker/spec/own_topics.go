package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// OwnTopic is a topic that a source keeps for itself, with the settings of its clients.
type OwnTopic struct {
	plugin.OwnTopic
	Clients Clients
}

// declareOwnTopics checks the client options of a source's own topics, and returns the topics by name.
func (w *Worker) declareOwnTopics(o *plugin.Options, source plugin.Source, workerConfig map[string]string, trust config.Trust) map[string]OwnTopic {
	owner, ok := source.(plugin.TopicOwner)
	if !ok {
		return nil
	}
	topics := map[string]OwnTopic{}
	for _, topic := range owner.OwnTopics() {
		producer := w.declareOwnClient(o, topic, kafka.Producer, topic.Producer, w.connectionOf(kafka.Producer, "producer.", workerConfig), trust)
		consumer := w.declareOwnClient(o, topic, kafka.Consumer, topic.Consumer, w.connectionOf(kafka.Consumer, "consumer.", workerConfig), trust)
		topics[topic.Name] = OwnTopic{topic, Clients{Producer: producer, Consumer: consumer, Admin: producer}}
	}
	return topics
}

// declareOwnClient adds the given options to the worker's way of connecting.
// Another cluster gets none of the worker's, so it never sees the worker's login.
func (w *Worker) declareOwnClient(o *plugin.Options, topic plugin.OwnTopic, role kafka.Role, given plugin.ClientOptions, inherited map[string]string, trust config.Trust) *kafka.Settings {
	const brokersOption = "bootstrap.servers"
	brokers, brokersKey := topic.Brokers, topic.BrokersKey
	props := maps.Clone(given.Props)
	if own := props[brokersOption]; own != "" {
		brokers, brokersKey = own, given.Prefix+brokersOption
	}
	delete(props, brokersOption)
	if brokers != "" && !among(brokers, inherited[brokersOption]) {
		inherited = map[string]string{brokersOption: brokers}
		if !w.overrides(brokersOption) {
			o.Fault(brokersKey, "names other brokers than the worker's, which its %s does not allow: remove it, or change the policy", overridePolicyKey)
		}
	}
	for key := range props {
		if !w.overrides(key) {
			o.Fault(given.Prefix+key, "may not be set by a connector under the worker's %s: remove it, or change the policy", overridePolicyKey)
		}
	}
	if trust == config.FromREST {
		guardWorkerSecrets(o.Sub(given.Prefix), props, inherited)
	}
	settings, faults, notices := kafka.Parse(role, kafka.Layer{Props: inherited}, kafka.Layer{Prefix: given.Prefix, Props: props})
	for _, f := range faults {
		if f.Key == brokersOption && brokers != "" {
			o.Fault(brokersKey, "%s", f.Message)
		}
	}
	if given.Prefix != "" { // the worker's options are reported where they were written
		report(o, given.Prefix, faults, notices)
	}
	return settings
}

// among reports whether each broker of a list is in another.
func among(list, others string) bool {
	known := strings.Split(strings.ReplaceAll(others, " ", ""), ",")
	for broker := range strings.SplitSeq(list, ",") {
		if !slices.Contains(known, strings.TrimSpace(broker)) {
			return false
		}
	}
	return true
}

// connectionOf returns the options by which the worker's clients of a role connect and log in.
func (w *Worker) connectionOf(role kafka.Role, prefix string, workerConfig map[string]string) map[string]string {
	own := withPrefix(workerConfig, prefix)
	props := w.sharedWith(role, own, workerConfig)
	maps.Copy(props, own)
	maps.DeleteFunc(props, func(key, _ string) bool {
		return key != "bootstrap.servers" && key != "security.protocol" && !strings.HasPrefix(key, "ssl.") && !strings.HasPrefix(key, "sasl.")
	})
	return props
}
