package engine

import (
	"cmp"
	"math"
	"regexp"
	"runtime"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/format"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// ServiceKey is the option that switches the SQL server on.
	ServiceKey = "ksql.service.id"

	clientPrefix   = "ksql.streams."
	sizeKey        = clientPrefix + "producer.max.request.size"
	maxOpenKey     = "ksql.max.push.queries"
	maxQueriesKey  = "ksql.query.persistent.active.limit"
	failOnReadKey  = "ksql.fail.on.deserialization.error"
	failOnWriteKey = "ksql.fail.on.production.error"
	logPrefix      = "ksql.logging.processing."

	// ownPrefix starts the names of our topics and groups. ksqlDB's start with _confluent-ksql-, so neither touches the other's.
	ownPrefix = "_millrace-sql-"
)

// Settings are the SQL server's options of a worker's config.
type Settings struct {
	service  string
	registry *format.Registry
	// defaults has a value for each session property that has an effect.
	defaults map[string]string
	// given has the options that the config sets, of those that SHOW PROPERTIES lists.
	given map[string]bool

	threads, maxOpen, maxQueries      int
	failOnRead, failOnWrite           bool
	catalogReplicas, catalogInSync    int
	assertTopicWait, assertSchemaWait time.Duration
	log                               logSettings
}

type logSettings struct {
	topic string
	// create is nil if making the topic is left to others.
	create *spec.NewTopic
	// stream is empty unless one is to be declared over the topic.
	stream      string
	includeRows bool
}

var validService = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,150}$`)

// Declare reads the SQL server's options. It returns nil if the config asks for no SQL server.
func Declare(o *plugin.Options) *Settings {
	o = o.Group("SQL server")
	s := &Settings{defaults: map[string]string{}, given: map[string]bool{ServiceKey: true}}
	s.service = o.String(ServiceKey, "", "Starts the SQL server. Workers with the same id share their streams and queries. In `dev` it is `default_`.", plugin.NoDefault, plugin.Important)
	if o.Has(ServiceKey) && !validService.MatchString(s.service) {
		o.Fault(ServiceKey, "must be 1 to 150 letters, digits, dots, underscores and hyphens, since topics are named after it")
	}
	s.registry = format.DeclareRegistry(o)
	s.declareSessionDefaults(o)
	s.threads = o.Int(clientPrefix+"num.stream.threads", runtime.GOMAXPROCS(0),
		"How many cores one persistent query may use, whatever its partitions. By default all.", plugin.NoDefault, plugin.AtLeast(1), plugin.AtMost(1024))
	s.maxOpen = o.Int(maxOpenKey, 100, "The most push queries, pull queries and PRINTs that may be open at once; apart from them, as many insert streams.", plugin.AtLeast(0))
	s.maxQueries = o.Int(maxQueriesKey, math.MaxInt32, "The most persistent queries. By default there is no limit.", plugin.NoDefault, plugin.AtLeast(0))
	s.failOnRead = o.Bool(failOnReadKey, false, "Whether a record that cannot be read stops a persistent query. Otherwise it goes to the processing log.")
	s.failOnWrite = o.Bool(failOnWriteKey, true, "Whether a record that the sink topic would refuse stops a persistent query. Otherwise it goes to the processing log.")
	s.catalogReplicas = o.Int("ksql.internal.topic.replicas", -1, "The replication factor of the catalog's topic; -1 is the broker's default.", plugin.AtLeast(-1), plugin.AtMost(math.MaxInt16))
	s.catalogInSync = o.Int("ksql.internal.topic.min.insync.replicas", -1, "That topic's `min.insync.replicas`; -1 is the broker's default.", plugin.AtLeast(-1))
	s.assertTopicWait = o.Millis("ksql.assert.topic.default.timeout.ms", time.Second, "How long ASSERT TOPIC waits without a TIMEOUT.")
	s.assertSchemaWait = o.Millis("ksql.assert.schema.default.timeout.ms", time.Second, "How long ASSERT SCHEMA waits without a TIMEOUT.")
	s.declareLog(o.Sub(logPrefix))
	declareUnsupported(o)
	spec.DeclareClientsUnder(o, clientPrefix, "SQL, added to the worker's own connection")
	for _, key := range []string{maxOpenKey, maxQueriesKey, failOnReadKey, failOnWriteKey, logPrefix + "topic.name"} {
		s.given[key] = o.Has(key)
	}
	if s.service == "" {
		return nil
	}
	return s
}

func (s *Settings) declareSessionDefaults(o *plugin.Options) {
	declare := func(key, name, byDefault, doc string, oldKeys ...string) {
		s.defaults[name] = cmp.Or(o.String(key, byDefault, doc, func(d *plugin.Definition) { d.OldKeys = oldKeys }), byDefault)
		s.given[name] = o.Has(key)
		if err := checkValue(name, s.defaults[name]); err != nil {
			o.Fault(key, "%v", err)
		}
	}
	declare(clientPrefix+resetProperty, resetProperty, latest, "Where a new query starts: `latest` or `earliest`.", clientPrefix+"consumer."+resetProperty)
	declare(clientPrefix+guaranteeProperty, guaranteeProperty, atLeastOnce, "`at_least_once`, or `exactly_once_v2` to have persistent queries write in Kafka transactions.", guaranteeProperty)
	for _, property := range plan.Properties() {
		declare(property.Name, property.Name, property.Default, property.Doc)
	}
}

func (s *Settings) declareLog(o *plugin.Options) {
	s.log.topic = cmp.Or(o.String("topic.name", "", "The processing log's topic. Empty means the service id followed by `ksql_processing_log`."), s.service+"ksql_processing_log")
	if err := spec.CheckTopic(s.log.topic); err != nil && o.Has("topic.name") {
		o.Fault("topic.name", "%v", err)
	}
	create := spec.NewTopic{
		Partitions:        o.Int("topic.partitions", 1, "The partitions with which it is created.", plugin.AtLeast(1)),
		ReplicationFactor: o.Int("topic.replication.factor", -1, "The replication factor with which it is created; -1 is the broker's default.", plugin.AtLeast(-1), plugin.AtMost(math.MaxInt16)),
	}
	if o.Bool("topic.auto.create", true, "Whether the server creates it. Without it, a query waits at its first bad record.") {
		s.log.create = &create
	}
	stream := o.String("stream.name", "KSQL_PROCESSING_LOG", "The name of the stream over that topic.")
	if o.Bool("stream.auto.create", false, "Whether the server declares that stream when it starts.") {
		s.log.stream = stream
	}
	s.log.includeRows = o.Bool("rows.include", false, "Whether an entry holds the bytes of the record, in base64.")
}

func declareUnsupported(o *plugin.Options) {
	o.Ignore("queries keep no state", clientPrefix+"state.dir", clientPrefix+"cache.max.bytes.buffering", clientPrefix+"statestore.cache.max.bytes",
		clientPrefix+"replication.factor", clientPrefix+"num.standby.replicas", "ksql.query.pull.", "ksql.heartbeat.", "ksql.lag.reporting.")
	o.Ignore("offset.flush.interval.ms says how often positions are stored", clientPrefix+"commit.interval.ms")
	o.Ignore("connectors run in this worker", "ksql.connect.")
	o.Ignore("servers share work through Kafka alone", "ksql.advertised.listener", "ksql.internal.listener")
	o.Ignore("Java functions cannot be loaded", "ksql.extension.dir", "ksql.udfs.enabled")
	o.Refuse("name the .sql file on the command line", "ksql.queries.file")
	if o.Has(ServiceKey) { // other servers use this name too
		o.Refuse("use millrace.auth", "authentication.method")
	}
	o.Refuse("use millrace.auth", "ksql.authentication.plugin.class", "ksql.security.extension.class")
	o.Refuse("SQL uses the worker's own bootstrap.servers", clientPrefix+"bootstrap.servers",
		clientPrefix+"producer.bootstrap.servers", clientPrefix+"consumer.bootstrap.servers", clientPrefix+"admin.bootstrap.servers")
	o.Refuse("each query has a group of its own: remove it", clientPrefix+"consumer.group.id", clientPrefix+"consumer.group.instance.id")
}

func (s *Settings) catalogTopic() string { return ownPrefix + s.service + "-catalog" }
