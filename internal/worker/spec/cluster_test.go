package spec

import (
	"slices"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
)

func TestKafka3sJMXOptionIsAccepted(t *testing.T) {
	const key = "auto.include.jmx.reporter"
	_, reading := ReadDistributedWorker(map[string]string{key: "false"}, Catalog{}, func(*plugin.Options) {})
	if slices.ContainsFunc(reading.Faults, func(f plugin.Fault) bool { return f.Key == key }) {
		t.Errorf("the faults are %v", reading.Faults)
	}
}

func TestASourceKeepsNoPositionsInTheClustersOtherTopics(t *testing.T) {
	cluster := declareCluster(plugin.NewOptions(map[string]string{
		"group.id": "g", "config.storage.topic": "configs", "offset.storage.topic": "offsets", "status.storage.topic": "statuses",
	}))
	for topic, refused := range map[string]bool{"configs": true, "statuses": true, "offsets": false, "own": false, "": false} {
		o := plugin.NewOptions(map[string]string{OffsetTopicKey: topic})
		new(Connector).declareOffsetTopic(o, cluster)
		if faults, _ := o.Finish(); len(faults) > 0 != refused {
			t.Errorf("%q: the faults are %v", topic, faults)
		}
	}
}
