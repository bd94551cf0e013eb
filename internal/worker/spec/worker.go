package spec

import (
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// Worker is a worker's config.
type Worker struct {
	Catalog   Catalog
	Providers config.Providers
	// Admin configures the worker's own Kafka client.
	Admin *kafka.Settings
	// A worker has an OffsetFile, or else is in a Cluster.
	Cluster          *Cluster
	OffsetFile       string
	FlushInterval    time.Duration
	DrainTimeout     time.Duration
	CreateTopics     bool
	TrackTopics      bool
	AllowTopicsReset bool

	raw        map[string]string
	clientKeys []string // the Kafka client options that the config has without a prefix
	overrides  overridePolicy
}

// Reading is what reading a config found besides its meaning.
type Reading struct {
	Definitions []plugin.Definition
	Faults      plugin.Faults
	Notices     plugin.Faults
	Secrets     config.Secrets
	Redactor    config.Redactor
	// Unresolved says that a provider could not be read, which may pass.
	Unresolved bool
}

// read resolves a config's placeholders and runs its declarations.
func read(raw map[string]string, providers config.Providers, trust config.Trust, declare func(*plugin.Options)) Reading {
	resolved, unresolved := providers.Resolve(raw, trust)
	o := plugin.NewOptions(resolved.Config)
	for _, f := range unresolved {
		o.Fault(f.Key, "%s", f.Message)
	}
	declare(o)
	faults, notices := o.Finish()
	secrets := config.NewSecrets(o.Definitions(), providers)
	redactor := secrets.Redactor(resolved)
	return Reading{o.Definitions(), redactor.Faults(faults), redactor.Faults(notices), secrets, redactor, len(unresolved) > 0}
}

// ReadWorker reads a standalone worker's config. declareMore declares the options that other parts of the program take from it.
func ReadWorker(raw map[string]string, catalog Catalog, declareMore func(*plugin.Options)) (*Worker, Reading) {
	return readWorker(raw, catalog, (*Worker).declareStandalone, declareMore)
}

// ReadDistributedWorker is [ReadWorker] for a worker of a cluster.
func ReadDistributedWorker(raw map[string]string, catalog Catalog, declareMore func(*plugin.Options)) (*Worker, Reading) {
	return readWorker(raw, catalog, func(w *Worker, o *plugin.Options) { w.Cluster = declareCluster(o.Group("Cluster")) }, declareMore)
}

func readWorker(raw map[string]string, catalog Catalog, declareMode func(*Worker, *plugin.Options), declareMore func(*plugin.Options)) (*Worker, Reading) {
	w := &Worker{Catalog: catalog, raw: raw, Providers: config.DeclareProviders(plugin.NewOptions(raw))}
	reading := read(raw, w.Providers, config.FromFile, func(o *plugin.Options) {
		w.declare(o.Group("Worker"))
		declareMode(w, o.Group("Worker"))
		declareMore(o)
		w.declareClients(o.Group("Kafka clients"))
	})
	// The admin client shares the worker's top level and ignores this option, which the worker itself has read.
	reading.Notices = slices.DeleteFunc(reading.Notices, func(n plugin.Fault) bool { return n.Key == "config.providers" })
	return w, reading
}

func (w *Worker) declare(o *plugin.Options) {
	for _, part := range converterParts {
		w.Catalog.declareConverter(o, part, part.workerDefault, part.workerTrait)
	}
	w.FlushInterval = o.Millis("offset.flush.interval.ms", time.Second, "How often positions and consumer offsets are stored. A crash repeats what came after.")
	w.DrainTimeout = o.Millis("task.shutdown.graceful.timeout.ms", 10*time.Second, "How long a stopping task may take to deliver what it has read.")
	w.CreateTopics = o.Bool("topic.creation.enable", true, "Whether sources may create topics with `topic.creation.*`.")
	w.TrackTopics = o.Bool("topic.tracking.enable", true, "Whether the REST API shows the topics that each connector uses.")
	w.AllowTopicsReset = o.Bool("topic.tracking.allow.reset", true, "Whether that list may be reset.")
	config.DeclareProviders(o)
	w.overrides = declareOverridePolicy(o)

	o.Ignore("plugins are built in", "plugin.path", "plugin.discovery", "key.converter.plugin.version", "value.converter.plugin.version", "header.converter.plugin.version")
	declareLicence(o)
	o.Ignore("storing a position is waited for, not timed out", "offset.flush.timeout.ms")
	o.Ignore("positions are always stored as Connect's JSON", "internal.key.converter", "internal.value.converter", "internal.key.converter.", "internal.value.converter.")
}

func (w *Worker) declareStandalone(o *plugin.Options) {
	w.OffsetFile = o.String("offset.storage.file.filename", "", "The file that holds source positions, in the format of Connect's standalone worker. "+
		"Connectors made over REST are kept beside it.", plugin.Required)
	o.Ignore("it is for distributed workers", "group.id", "config.storage.", "offset.storage.topic", "offset.storage.partitions",
		"offset.storage.replication.factor", "status.storage.")
	if declareSupport(o, "`preparing` and `enabled` are refused, which leaves `disabled`: as in Connect, a standalone worker delivers at least once.") != Disabled {
		o.Fault(WorkerSupportKey, "needs a distributed worker: remove it to deliver at least once")
	}
}

func (w *Worker) declareClients(o *plugin.Options) {
	before := len(o.Definitions())
	w.Admin = kafka.Declare(o, kafka.Admin)
	for _, d := range o.Definitions()[before:] {
		if _, given := w.raw[d.Key]; given && d.Support == plugin.Honoured {
			w.clientKeys = append(w.clientKeys, d.Key)
		}
	}
	for _, client := range clients {
		declareClient(o, client.role, client.prefix, client.usedBy)
	}
}

func declareClient(o *plugin.Options, role kafka.Role, prefix, usedBy string) {
	own := kafka.Layer{Prefix: prefix, Props: o.Prefixed(prefix, "Kafka client options for "+usedBy+".")}
	placeholder := kafka.Layer{Props: map[string]string{"bootstrap.servers": "localhost:9092"}}
	_, faults, notices := kafka.Parse(role, placeholder, own)
	report(o, prefix, faults, notices)
}

// report passes on the faults and notices of the keys that start with prefix.
func report(o *plugin.Options, prefix string, faults, notices plugin.Faults) {
	for _, f := range faults {
		if strings.HasPrefix(f.Key, prefix) {
			o.Fault(f.Key, "%s", f.Message)
		}
	}
	for _, n := range notices {
		if strings.HasPrefix(n.Key, prefix) {
			o.Notice(n.Key, "%s", n.Message)
		}
	}
}

// withPrefix returns the options that start with prefix, without it.
func withPrefix(props map[string]string, prefix string) map[string]string {
	family := map[string]string{}
	for key, value := range props {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			family[rest] = value
		}
	}
	return family
}
