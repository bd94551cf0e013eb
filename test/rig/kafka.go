package rig

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaConfig adds to the settings of a plain one-node broker.
type KafkaConfig struct {
	// Jars names the release, as [Jars] takes it. The default is "broker", the newest.
	Jars string
	// Props are broker properties.
	Props Props
	// Listeners maps the names of extra listeners to their security protocols,
	// as in {"SECURE": "SASL_SSL"}. [Kafka.Listeners] has their addresses.
	Listeners map[string]string
	// SCRAM holds credentials as kafka-storage's --add-scram takes them, as in
	// "SCRAM-SHA-256=[name=alice,password=secret]".
	SCRAM []string
	// JVMFlags are as [JVM.Flags].
	JVMFlags []string
}

// Kafka is an Apache Kafka broker in KRaft mode. It creates topics on first
// use, with one partition.
type Kafka struct {
	*Process
	// Addr is the address of its plaintext listener.
	Addr string
	// Listeners has the address of each extra listener, by name.
	Listeners map[string]string
	// Admin is a client of the plaintext listener.
	Admin *kadm.Client

	owner      T
	jvm        JVM
	configFile string
}

// StartKafka starts an empty broker.
func StartKafka(t T, config KafkaConfig) *Kafka {
	t.Helper()
	k := &Kafka{owner: t, Addr: FreeAddr(t), Listeners: map[string]string{}, jvm: JVM{Jars: cmp.Or(config.Jars, "broker"), Flags: config.JVMFlags}}
	controller := FreeAddr(t)
	listeners, protocols := []string{"PLAINTEXT://" + k.Addr}, []string{"PLAINTEXT:PLAINTEXT", "CONTROLLER:PLAINTEXT"}
	for _, name := range slices.Sorted(maps.Keys(config.Listeners)) {
		k.Listeners[name] = FreeAddr(t)
		listeners = append(listeners, name+"://"+k.Listeners[name])
		protocols = append(protocols, name+":"+config.Listeners[name])
	}
	props := Props{
		"process.roles":                  "broker,controller",
		"node.id":                        "1",
		"controller.quorum.voters":       "1@" + controller,
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     "PLAINTEXT",
		"listeners":                      strings.Join(listeners, ",") + ",CONTROLLER://" + controller,
		"advertised.listeners":           strings.Join(listeners, ","),
		"listener.security.protocol.map": strings.Join(protocols, ","),
		"log.dirs":                       filepath.Join(t.TempDir(), "data"),

		"offsets.topic.replication.factor":                 "1",
		"offsets.topic.num.partitions":                     "1",
		"transaction.state.log.replication.factor":         "1",
		"transaction.state.log.min.isr":                    "1",
		"transaction.state.log.num.partitions":             "1",
		"share.coordinator.state.topic.replication.factor": "1",
		"share.coordinator.state.topic.min.isr":            "1",
		"group.initial.rebalance.delay.ms":                 "0",
		"group.min.session.timeout.ms":                     "1000",
		"log.cleaner.dedupe.buffer.size":                   "8388608",
	}
	Must(t, os.CopyFS(props["log.dirs"], os.DirFS(k.formatted(t, props, config.SCRAM))))
	k.configFile = props.With(config.Props).File(t)
	// By default a client remembers for seconds that a topic is missing.
	k.Admin = kadm.NewClient(k.Client(t, kgo.MetadataMinAge(10*time.Millisecond)))
	k.Start(t)
	return k
}

// formatted returns a freshly formatted log folder. Caching it saves each
// broker the start of a second JVM.
func (k *Kafka) formatted(t T, props Props, scram []string) string {
	t.Helper()
	return install(t, "kraft", append([]string{Jars(t, k.jvm.Jars)}, scram...), func(dir string) {
		args := []string{"format", "--cluster-id", "bWlsbHJhY2UtdGVzdC1yZw", "--config", props.With(Props{"log.dirs": dir}).File(t)}
		for _, credential := range scram {
			args = append(args, "--add-scram", credential)
		}
		Output(t, k.jvm.Command(t, "kafka.tools.StorageTool", args...), nil)
	})
}

// Start brings a stopped or killed broker back, with the same ports and data.
func (k *Kafka) Start(t T) {
	t.Helper()
	k.Process = Start(k.owner, "Kafka", k.jvm.Command(t, "kafka.Kafka", k.configFile))
	k.WaitForLog(t, "Kafka Server started")
}

// Restart is Stop, then Start.
func (k *Kafka) Restart(t T) {
	t.Helper()
	k.Stop(t)
	k.Start(t)
}

// Client returns a client of the plaintext listener that lasts until t ends.
func (k *Kafka) Client(t T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(k.Addr)}, opts...)...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}
