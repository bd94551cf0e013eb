// Package kafka makes franz-go clients from the properties of Kafka's Java
// clients, and says in plain words what is wrong when they cannot work.
//
// Producers take a record's Partition as explicit unless it is [AnyPartition].
package kafka

import (
	"crypto/tls"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

// Role is the kind of Java client whose properties are read.
type Role int

// The roles.
const (
	Producer Role = iota
	Consumer
	Admin
)

// Settings are one client's parsed properties. Any number of clients can be made from them.
type Settings struct {
	Brokers  []string
	ClientID string
	// GroupID and InstanceID are for the caller to apply, with the rest of its group options.
	GroupID, InstanceID string
	// MaxRequestSize bounds a producer's uncompressed batches, and so its records.
	MaxRequestSize int
	// BufferMemory bounds the bytes of a producer's unacknowledged records.
	BufferMemory int64
	// Idempotent producers can have transactions, which Kafka aborts after TransactionTimeout.
	Idempotent         bool
	TransactionTimeout time.Duration
	// MaxPollRecords is 0 unless the user gave it.
	MaxPollRecords int
	// ResetsOffsets says that the user lets a consumer go on when its offset is no longer in the log.
	ResetsOffsets bool

	options []kgo.Opt
	tls     *tls.Config
	// mechanism is the name of the SASL mechanism, if there is a login.
	mechanism string
	// fetch is nil unless fetch sizes adapt.
	fetch *fetchLimits
}

const (
	// metadataPause is the least time between two metadata requests, and so the
	// time that a client needs to find a new topic or leader.
	metadataPause = 250 * time.Millisecond
	// maxMessageBytes leaves room for headers below franz-go's limit of 1 GiB.
	maxMessageBytes = 1000 << 20
)

// Declare reads the properties of a Java client, without a prefix.
func Declare(o *plugin.Options, role Role) *Settings {
	s := &Settings{}
	s.declareConnection(o.Group("Connection"), role)
	s.declareSecurity(o.Group("Security"))
	switch role {
	case Producer:
		s.declareProducer(o.Group("Producer"))
	case Consumer:
		s.declareConsumer(o.Group("Consumer"))
	case Admin:
		o.Ignore("requests are retried until default.api.timeout.ms", "retries")
		o.Refuse("Millrace talks to brokers; set bootstrap.servers", "bootstrap.controllers")
	}
	return s
}

func (s *Settings) add(options ...kgo.Opt) { s.options = append(s.options, options...) }

func (s *Settings) declareConnection(o *plugin.Options, role Role) {
	s.Brokers = declareBrokers(o)
	s.ClientID = o.String("client.id", "millrace", "The name under which brokers log this client and apply quotas.")
	if len(s.ClientID) > 256 {
		o.Fault("client.id", "is too long: use at most 256 bytes")
	}
	// Java's range is wider than franz-go's for several of these; the nearest value serves.
	request := clamp(o.Millis("request.timeout.ms", 30*time.Second, "How long to wait for a broker's answer before trying again."), 100*time.Millisecond, 15*time.Minute)
	idle := o.Millis("connections.max.idle.ms", 9*time.Minute, "Close connections that are unused for this long, at most 15 minutes.", plugin.AtLeast(-1))
	if idle < 0 {
		idle = time.Hour
	}
	metadataAge := o.Millis("metadata.max.age.ms", 30*time.Second, "How often to look for new partitions and for topics that match a pattern.")
	s.add(
		kgo.SeedBrokers(s.Brokers...),
		kgo.ClientID(s.ClientID),
		kgo.DialTimeout(o.Millis("socket.connection.setup.timeout.ms", 10*time.Second, "How long to wait for a connection, with its TLS handshake.")),
		kgo.RequestTimeoutOverhead(request),
		kgo.ProduceRequestTimeout(request),
		kgo.ConnIdleTimeout(clamp(idle, time.Second, 15*time.Minute)),
		kgo.MetadataMinAge(metadataPause),
		kgo.MetadataMaxAge(clamp(metadataAge, metadataPause, time.Hour)),
		kgo.RetryBackoffFn(backoff(
			o.Millis("retry.backoff.ms", 100*time.Millisecond, "The pause before a failed request or connection is tried again. It doubles with each failure."),
			o.Millis("retry.backoff.max.ms", time.Second, "The longest pause between tries."))),
	)
	if role != Producer {
		s.add(kgo.RetryTimeout(o.Millis("default.api.timeout.ms", 30*time.Second, "How long a request, such as a commit, is retried before its failure is reported.")))
	}
	if role != Admin {
		s.add(kgo.Rack(o.String("client.rack", "", "This client's rack, for brokers that serve from the nearest replica.")))
		declareInterceptors(o)
	}
	if !o.Bool("enable.metrics.push", false, "Send client metrics to brokers that ask for them.") {
		s.add(kgo.DisableClientMetrics())
	}
	if o.Choice("client.dns.lookup", "use_all_dns_ips", []string{"use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"},
		"Every address of a host name is tried.") != "use_all_dns_ips" {
		o.Notice("client.dns.lookup", "has no effect: canonical names matter only to Kerberos")
	}
	o.Ignore("the operating system sizes socket buffers", "send.buffer.bytes", "receive.buffer.bytes")
	o.Ignore("retry.backoff.ms and retry.backoff.max.ms also pace reconnecting", "reconnect.backoff.ms", "reconnect.backoff.max.ms")
	o.Ignore("socket.connection.setup.timeout.ms applies to every try", "socket.connection.setup.timeout.max.ms")
	o.Ignore("the client always resolves bootstrap.servers again and returns to them when it loses the cluster",
		"metadata.recovery.strategy", "metadata.recovery.rebootstrap.trigger.ms", "bootstrap.resolve.timeout.ms")
	o.Ignore("the client always names the cluster that it expects", "metadata.cluster.check.enable")
	o.Ignore("metrics are served at /metrics", "metric.reporters", "auto.include.jmx.reporter", "metrics.num.samples", "metrics.recording.level", "metrics.sample.window.ms", "metrics.context.")
	o.Ignore("the worker's config providers apply", "config.providers", "config.providers.")
}

func declareBrokers(o *plugin.Options) []string {
	const key = "bootstrap.servers"
	brokers := o.List(key, "localhost:9092", "Brokers to ask for the rest of the cluster, as host:port.", plugin.Important, plugin.Destination)
	if len(brokers) == 0 {
		o.Fault(key, "is empty: name a broker, such as localhost:9092")
	}
	for i, broker := range brokers {
		// Java allows a listener's name in front, and ignores it.
		if _, address, ok := strings.Cut(broker, "://"); ok {
			brokers[i] = address
		}
		host, port, _ := net.SplitHostPort(brokers[i])
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, " @/") {
			o.Fault(key, "entry %d is not host:port: write a list such as kafka1:9092,kafka2:9092", i+1)
		}
	}
	return brokers
}

func (s *Settings) declareSecurity(o *plugin.Options) {
	protocol := o.Choice("security.protocol", "PLAINTEXT", []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"},
		"Whether connections use TLS, a SASL login, or both. It must match the broker's listener.", plugin.Important, plugin.Destination)
	encrypted := strings.HasSuffix(protocol, "SSL")
	if settings := tlsconf.DeclareIf(o, encrypted); encrypted {
		s.tls = settings.Client()
		s.add(kgo.DialTLSConfig(s.tls))
	} else {
		noticeUnused(o, "SSL or SASL_SSL", "ssl.truststore.location", "ssl.truststore.certificates", "ssl.keystore.location", "ssl.keystore.key")
	}
	login := declareLogin(o)
	if !strings.HasPrefix(protocol, "SASL") {
		noticeUnused(o, "SASL_SSL or SASL_PLAINTEXT", jaasKey)
	} else if mechanism := login.mechanism(o); mechanism != nil {
		s.mechanism = mechanism.Name()
		s.add(kgo.SASL(markedMechanism{mechanism}))
	}
	o.Ignore("it configures the JVM", "security.providers")
}

func noticeUnused(o *plugin.Options, protocols string, keys ...string) {
	for _, key := range keys {
		if o.Has(key) {
			o.Notice(key, "has no effect unless security.protocol is %s", protocols)
		}
	}
}

func clamp(d, least, most time.Duration) time.Duration { return min(max(d, least), most) }

// backoff doubles from first to most, with Java's jitter of a fifth.
func backoff(first, most time.Duration) func(failures int) time.Duration {
	return func(failures int) time.Duration {
		pause := float64(first) * float64(int(1)<<min(max(failures-1, 0), 20))
		return time.Duration(min(pause*(0.8+0.4*rand.Float64()), float64(most)))
	}
}

// declareInterceptors lets only Confluent's monitoring pass: another interceptor may change or encrypt records.
func declareInterceptors(o *plugin.Options) {
	const key, why = "interceptor.classes", "Control Center is not reported to; use /metrics"
	for _, class := range o.List(key, "", "Confluent's monitoring interceptors are accepted and have no effect. Any other is refused.") {
		if strings.HasPrefix(class, "io.confluent.monitoring.clients.interceptor.") {
			o.Notice(key, "has no effect: %s", why)
		} else {
			o.Fault(key, "is not supported: Java classes cannot be loaded; remove it, and use a transform to change records or /metrics to watch them")
		}
	}
	o.Ignore(why, "confluent.monitoring.interceptor.")
}
