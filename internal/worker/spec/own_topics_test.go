package spec

import (
	"maps"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/plugin"
)

type topicOwner struct {
	plugin.Source
	topic plugin.OwnTopic
}

func (s topicOwner) OwnTopics() []plugin.OwnTopic { return []plugin.OwnTopic{s.topic} }

func TestOwnTopicsObeyTheWorkersRules(t *testing.T) {
	secured := map[string]string{
		"bootstrap.servers": "one:9092, two:9092", "security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN",
		"sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="p";`,
	}
	for _, c := range []struct {
		policy    string
		connector map[string]string
		fault     string
	}{
		{"None", map[string]string{"brokers": "two:9092"}, ""},
		{"None", map[string]string{"brokers": "other:9092"}, "brokers: names other brokers"},
		{"None", map[string]string{"p.acks": "1"}, "p.acks: may not be set"},
		{"All", map[string]string{"p.security.protocol": "SASL_PLAINTEXT"}, "p.security.protocol: changes where or how the worker's own login is sent"},
		// Another cluster gets no login of the worker's, so it lacks one.
		{"All", map[string]string{"brokers": "other:9092", "p.security.protocol": "SASL_SSL", "p.sasl.mechanism": "PLAIN"}, "p.sasl.jaas.config"},
		{"All", map[string]string{"brokers": "other"}, "brokers: entry 1 is not host:port"},
	} {
		workerConfig := maps.Clone(secured)
		workerConfig[overridePolicyKey] = c.policy
		w, _ := ReadWorker(workerConfig, Catalog{}, func(*plugin.Options) {})
		o := plugin.NewOptions(c.connector)
		topic := plugin.OwnTopic{Name: "t", Brokers: o.String("brokers", "", ""), BrokersKey: "brokers", Producer: plugin.DeclareClientOptions(o, "p.", "")}
		w.declareOwnTopics(o, topicOwner{topic: topic}, workerConfig, config.FromREST)
		if faults, _ := o.Finish(); (len(faults) == 0) != (c.fault == "") || !strings.Contains(faults.Error(), c.fault) {
			t.Errorf("%v under %s: %v", c.connector, c.policy, faults)
		}
	}
}
