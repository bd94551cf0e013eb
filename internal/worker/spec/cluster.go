package spec

import (
	"math"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/plugin"
)

// maxHeartbeatEvery is how soon at the latest a worker hears that another has left.
const maxHeartbeatEvery = 500 * time.Millisecond

// Cluster is what a distributed worker's config says of its cluster.
type Cluster struct {
	Group                                    string
	Configs, Offsets, Statuses               store.Topic
	CreateTopics                             bool
	Session, HeartbeatEvery, RebalanceWithin time.Duration
	ExactlyOnce                              Support
}

func declareCluster(o *plugin.Options) *Cluster {
	c := &Cluster{
		Group:    o.String("group.id", "", "The name of the cluster. Keep a Java cluster's, so that the broker lets only one of the two run.", plugin.Required),
		Configs:  declareStorage(o, "config", "connectors and task configs", 0),
		Offsets:  declareStorage(o, "offset", "source positions", 25),
		Statuses: declareStorage(o, "status", "statuses", 5),
	}
	if c.Configs.Name != "" && (c.Configs.Name == c.Offsets.Name || c.Configs.Name == c.Statuses.Name) || c.Offsets.Name != "" && c.Offsets.Name == c.Statuses.Name {
		o.Fault(c.Offsets.Option, "must name three different topics with %s and %s", c.Configs.Option, c.Statuses.Option)
	}
	c.CreateTopics = o.Bool("internal.topics.automatic.creation.enable", true, "Whether those topics are created if they are missing.")
	c.Session = o.Millis("session.timeout.ms", 10*time.Second, "How long a worker may be silent before the others take over its tasks.", plugin.AtLeast(1000), plugin.AtMost(math.MaxInt32))
	c.HeartbeatEvery = min(maxHeartbeatEvery, c.Session/4, o.Millis("heartbeat.interval.ms", maxHeartbeatEvery, "How often a worker tells the group that it lives, if that is more often than the default.", plugin.AtLeast(1)))
	c.RebalanceWithin = o.Millis("rebalance.timeout.ms", time.Minute, "How long a rebalance waits for a worker that lives but does not join.", plugin.AtLeast(1000), plugin.AtMost(math.MaxInt32))
	c.ExactlyOnce = declareSupport(o, "`enabled` has sources write in Kafka transactions. On a running cluster, give every worker `preparing` first.")
	o.Ignore("a worker's tasks move as soon as it is gone", "scheduled.rebalance.max.delay.ms")
	o.Ignore("workers have a protocol of their own", "connect.protocol", "worker.sync.timeout.ms", "worker.unsync.backoff.ms")
	o.Ignore("workers never call each other; they share only Kafka, under its own authentication", "inter.worker.")
	o.Ignore("a distributed worker keeps positions in offset.storage.topic", "offset.storage.file.filename")
	return c
}

// declareStorage declares one of the three topics. With no partitions by default, it must have one.
func declareStorage(o *plugin.Options, kind, holds string, partitions int) store.Topic {
	prefix := kind + ".storage."
	t := store.Topic{Option: prefix + "topic", Partitions: 1, Ordered: partitions == 0, Configs: map[string]string{}}
	if t.Name = o.String(t.Option, "", "The compacted topic that holds the cluster's "+holds+".", plugin.Required); t.Name != "" {
		if err := CheckTopic(t.Name); err != nil {
			o.Fault(t.Option, "%v", err)
		}
	}
	const either = "; -1 is the broker's default."
	if t.Ordered {
		o.Ignore("the config topic has one partition", prefix+"partitions")
	} else {
		t.Partitions = o.Int(prefix+"partitions", partitions, "Its partitions, if it is created"+either, plugin.AtLeast(-1))
	}
	t.ReplicationFactor = o.Int(prefix+"replication.factor", 3, "Its replicas, if it is created"+either, plugin.AtLeast(-1), plugin.AtMost(math.MaxInt16))
	o.Ignore("the topic is always compacted", prefix+"cleanup.policy")
	for key, value := range o.Prefixed(prefix, "Another setting of that topic, if it is created, such as min.insync.replicas.") {
		if key != "cleanup.policy" && key != "partitions" && !strings.HasPrefix(key, "file.") {
			t.Configs[key] = value
		}
	}
	return t
}
