package mysql

import (
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/column"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	client "github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/plugin"
)

// source is the connector's config.
type source struct {
	*relational.Settings
	server            client.Server
	user              string
	initialStatements []string
	log               logOptions
	gtids             gtidOptions
	locks             lockOptions
	history           historyOptions
	columns           column.Options
	booleans          []booleanRule
	schemaChanges     bool
	includeQuery      bool
	heartbeatQuery    string
	// skipUnknown passes over the rows of a table whose definition cannot be found.
	skipUnknown bool
	// rebuildHistory allows a lost schema history to be made anew.
	rebuildHistory bool
}

// logOptions shape the connection that reads the log.
type logOptions struct {
	serverID                  uint32
	patience                  time.Duration
	writeSeconds, readSeconds int
}

type gtidOptions struct {
	sources debezium.Filter
	// filterRows leaves out the rows of other sources, and ignore resumes by file and position.
	filterRows, ignore bool
}

// wanted reports whether the GTID filters let a server's transactions pass.
func (g gtidOptions) wanted(server uuid.UUID) bool {
	allowed, err := g.sources.Allows(server.String())
	return allowed || err != nil // a pattern that takes too long loses nothing
}

type lockOptions struct {
	mode    string
	timeout time.Duration
}

type historyOptions struct {
	topic                                      plugin.OwnTopic
	onlyTables, onlyDatabases, skipUnparseable bool
	filter                                     debezium.Filter
}

// The places of MySQL's own fields in a source block.
const (
	atTable = debezium.SourceFields + iota
	atServerID
	atGTID
	atFile
	atPos
	atRow
	atThread
	atQuery
)

const recovery = "recovery"

func isBuiltin(database string) bool {
	return slices.Contains([]string{"mysql", "performance_schema", "sys", "information_schema"}, strings.ToLower(database))
}

func declare(o *plugin.Options) *source {
	s := &source{}
	s.declareConnection(o.Group("Connection"))
	s.Settings = relational.Declare(o, relational.Connector{
		Name: "mysql", Namespace: "database", TimeMode: relational.TimeAdaptiveMicros, OwnConverters: true,
		NamingStrategy: "io.debezium.schema.DefaultTopicNamingStrategy", SourceMaker: "io.debezium.connector.mysql.MySqlSourceInfoStructMaker",
		SourceName: "io.debezium.connector.mysql.Source",
		SourceFields: []data.Field{
			debezium.OptionalField("table", data.TypeString), debezium.Field("server_id", data.TypeInt64), debezium.OptionalField("gtid", data.TypeString),
			debezium.Field("file", data.TypeString), debezium.Field("pos", data.TypeInt64), debezium.Field("row", data.TypeInt32),
			debezium.OptionalField("thread", data.TypeInt64), debezium.OptionalField("query", data.TypeString),
		},
		Builtin:       func(id relational.TableID) bool { return isBuiltin(id.Namespace) },
		OffsetKeys:    []string{keySeconds, keyFile, keyPos, keyGTIDs, keyRow, keyServerID, keyEvent, keyServer, keyXA},
		SnapshotModes: map[string]string{recovery: "no_data", "schema_only_recovery": "no_data"},
	})
	if s.Snapshot.Mode == "schema_only_recovery" {
		s.Snapshot.Mode = recovery
	}
	s.declareLog(o.Group("Binary log"))
	s.declareSnapshot(o.Group("Snapshot"))
	s.declareHistory(o.Group("Schema history"))
	s.declareTypes(o.Group("Types"))
	s.declareDriver(o.Group("Connection"))
	return s
}

func (s *source) declareConnection(o *plugin.Options) {
	s.server.Address = net.JoinHostPort(strings.Trim(o.String("database.hostname", "", "The server's host name or address.", plugin.Required, plugin.Destination), "[]"),
		strconv.Itoa(o.Int("database.port", 3306, "The server's port.", plugin.AtLeast(1), plugin.AtMost(math.MaxUint16), plugin.Important, plugin.Destination)))
	s.user = o.String("database.user", "", "The user. It needs SELECT, RELOAD, REPLICATION SLAVE and REPLICATION CLIENT.", plugin.Required)
	// Two semicolons stand for one.
	statements := strings.ReplaceAll(o.String("database.initial.statements", "", "Statements to run on each connection but the log's, with semicolons between them."), ";;", "\x00")
	for statement := range strings.SplitSeq(statements, ";") {
		if statement = strings.TrimSpace(statement); statement != "" {
			s.initialStatements = append(s.initialStatements, strings.ReplaceAll(statement, "\x00", ";"))
		}
	}
	s.heartbeatQuery = o.String("heartbeat.action.query", "", "A statement to run with each heartbeat. Offsets advance without it.")
}

// declareDriver comes last, since any other database.* option is a property of the driver.
func (s *source) declareDriver(o *plugin.Options) {
	const storeDoc = " A JKS, PKCS #12 or PEM file."
	password := o.Secret("database.password", "The user's password.", plugin.Important)
	properties := []struct{ name, key, value string }{
		{"sslMode", "database.ssl.mode", o.Choice("database.ssl.mode", "preferred", []string{"disabled", "preferred", "required", "verify_ca", "verify_identity"},
			"Whether to use TLS, and what to check of the server's certificate.", plugin.Destination)},
		{"trustCertificateKeyStoreUrl", "database.ssl.truststore", o.String("database.ssl.truststore", "", "The authorities to trust."+storeDoc, plugin.Destination)},
		{"trustCertificateKeyStorePassword", "database.ssl.truststore.password", o.Secret("database.ssl.truststore.password", "The trust store's password.").Reveal()},
		{"clientCertificateKeyStoreUrl", "database.ssl.keystore", o.String("database.ssl.keystore", "", "The client's key and certificate."+storeDoc)},
		{"clientCertificateKeyStorePassword", "database.ssl.keystore.password", o.Secret("database.ssl.keystore.password", "The key store's password.").Reveal()},
		{"connectTimeout", "connect.timeout.ms", strconv.Itoa(o.Int("connect.timeout.ms", 30_000, "How long to wait for a connection.", plugin.AtLeast(0)))},
	}
	debezium.Only(o, "database.jdbc.driver", "com.mysql.cj.jdbc.Driver", "The JDBC driver. Millrace has its own client.")
	debezium.Only(o, "database.protocol", "jdbc:mysql", "The start of the JDBC URL.")
	o.Ignore("times are read in UTC, whatever the server's zone", "database.connectionTimeZone", "database.serverTimezone", "driver.connectionTimeZone")
	o.Ignore("rows are streamed as fast as they are taken", "min.row.count.to.stream.results", "query.fetch.size", "database.query.timeout.ms")

	const propertiesDoc = "Properties of MySQL Connector/J, such as allowPublicKeyRetrieval."
	target := sqldb.NewTarget(o, "driver.", o.Prefixed("driver.", propertiesDoc, plugin.Destination))
	for name, value := range o.Prefixed("database.", propertiesDoc, plugin.Destination) {
		target.SetFromOption(name, value, "database."+name)
	}
	for _, p := range properties {
		if o.Has(p.key) && p.value != "" {
			target.SetFromOption(p.name, p.value, p.key)
		}
	}
	target.User, target.Password = s.user, password
	s.server = client.NewServer(target, s.server.Address)
	target.ReportUnknown("MySQL")
}

func (s *source) declareLog(o *plugin.Options) {
	s.log = logOptions{
		serverID:     uint32(o.Long("database.server.id", 0, "The connector's server id as a replica.", plugin.Required, plugin.AtLeast(1), plugin.AtMost(math.MaxUint32))),
		patience:     o.Millis("connect.keep.alive.interval.ms", time.Minute, "How long the server may be silent before the connection counts as lost.", plugin.AtLeast(1000)),
		writeSeconds: o.Int("binlog.net.write.timeout", 0, "The seconds for which the server waits to write to the log's connection; 0 leaves its net_write_timeout.", plugin.AtLeast(0)),
		readSeconds:  o.Int("binlog.net.read.timeout", 0, "The seconds for which the server waits to read from it; 0 leaves its net_read_timeout.", plugin.AtLeast(0)),
	}
	if !o.Bool("connect.keep.alive", true, "Whether a silent connection counts as lost.") {
		s.log.patience = 0
	}
	s.includeQuery = o.Bool("include.query", false, "Whether source.query holds the statement that made a change, where binlog_rows_query_log_events logs it. It shows masked and excluded columns too.")

	const includes, excludes = "gtid.source.includes", "gtid.source.excludes"
	s.gtids = gtidOptions{
		sources:    debezium.DeclareList(o, includes, "Patterns for the UUIDs of the servers whose transactions count.", false),
		filterRows: o.Bool("gtid.source.filter.dml.events", true, "Whether the rows of transactions that do not count are left out."),
		ignore:     o.Bool("gtid.ignore.on.recovery", false, "Whether to resume by file and position even if the offset has GTIDs."),
	}
	if excluded := debezium.DeclareList(o, excludes, "Patterns for the UUIDs of the servers whose transactions do not count.", false); len(excluded.Patterns) > 0 {
		if len(s.gtids.sources.Patterns) > 0 {
			o.Fault(excludes, "cannot be used with %s: remove one of them", includes)
		}
		s.gtids.sources, s.gtids.sources.Excludes = excluded, true
	}
	s.skipUnknown = o.Choice("inconsistent.schema.handling.mode", "fail", []string{"fail", "warn", "skip"},
		"What becomes of the rows of a captured table whose definition cannot be found. With warn or skip they are logged as skipped, and lost.") != "fail"
	debezium.Only(o, "event.deserialization.failure.handling.mode", "fail", "A damaged event always stops the task.")
	o.Ignore("rows that were rolled back are never published, whatever the transaction's size", "binlog.buffer.size")
	o.Ignore("it tunes a part of the Java connector", "database.server.id.offset", "use.nongraceful.disconnect", "ddl.parser.type")
	o.Ignore("the definition of an unknown table is always asked of the server", "resolve.create.table.like.schema")
}

func (s *source) declareSnapshot(o *plugin.Options) {
	s.locks = lockOptions{
		mode: o.Choice("snapshot.locking.mode", "minimal", []string{"minimal", "extended", "minimal_percona", "minimal_percona_no_table_locks", "none"},
			"How a first snapshot holds off writers: minimal (while it notes the position), extended (until it ends), Percona's backup lock, or none. "+
				"Without a lock the copy is not of one moment, and the stream repeats the changes made meanwhile."),
		timeout: o.Millis("snapshot.lock.timeout.ms", 10*time.Second, "How long to wait for a lock before trying again later."),
	}
	based := o.Sub("snapshot.mode.configuration.based.")
	based.Ignore("the definitions are always read when there is no offset", "snapshot.schema")
	onError := based.Bool("snapshot.on.schema.error", false, "With configuration_based, whether a lost schema history is made anew.")
	s.rebuildHistory = s.Snapshot.Mode == recovery || onError && s.Snapshot.Mode == "configuration_based"
}

func (s *source) declareHistory(root *plugin.Options) {
	s.schemaChanges = root.Bool("include.schema.changes", true, "Whether DDL statements are written to the topic that is named as topic.prefix.")
	debezium.Only(root, "schema.history.internal", "io.debezium.storage.kafka.history.KafkaSchemaHistory", "Where the schema history is kept. Only Kafka is available.")
	const prefix, oldPrefix = "schema.history.internal.", "database.history."
	formerly := func(key string) plugin.Trait { return plugin.Formerly(oldPrefix + key) }
	flag := func(key, doc string) bool { return root.Bool(prefix+key, false, doc, formerly(key)) }
	s.history = historyOptions{
		topic: plugin.OwnTopic{
			Permanent: true, BrokersKey: prefix + "kafka.bootstrap.servers",
			Name: root.String(prefix+"kafka.topic", "", "The topic that holds the tables' definitions at each position. Give each connector its own.", plugin.Required, formerly("kafka.topic")),
			Brokers: root.String(prefix+"kafka.bootstrap.servers", "", "The brokers that hold it; by default the worker's.",
				plugin.Destination, formerly("kafka.bootstrap.servers")),
			Producer: plugin.DeclareClientOptions(root, prefix+"producer.", "Kafka client options for writing the schema history."),
			Consumer: plugin.DeclareClientOptions(root, prefix+"consumer.", "Kafka client options for reading it."),
		},
		onlyTables:      flag("store.only.captured.tables.ddl", "Whether to record the definitions of captured tables alone."),
		onlyDatabases:   flag("store.only.captured.databases.ddl", "Whether to record the definitions in captured databases alone."),
		skipUnparseable: flag("skip.unparseable.ddl", "Whether to go on after a statement about a captured table that cannot be followed. The table's definition is then asked of the server."),
	}
	const filterKey = prefix + "ddl.filter"
	patterns := root.String(filterKey, "", "Patterns for more statements to keep out of the schema-change topic. Those about accounts, views and stored programs always are.",
		plugin.Formerly("internal."+filterKey), plugin.ShownAs(plugin.TypeList))
	if patterns != "" {
		s.history.filter = debezium.ParseList(root, filterKey, patterns, false)
	}
	o := root.Sub(prefix)
	o.Ignore("the history is read to its end, and outages are retried", "kafka.recovery.poll.interval.ms", "kafka.recovery.attempts", "kafka.query.timeout.ms", "kafka.create.timeout.ms")
	o.Ignore("it tunes a part of the Java connector", "name", "kafka.buffer.batch.size", "memory.optimization", "prefer.ddl")
}

func (s *source) declareTypes(o *plugin.Options) {
	if s.TimeMode == relational.TimeAdaptive {
		o.Fault("time.precision.mode", "adaptive cannot hold MySQL's TIME: use adaptive_time_microseconds")
	}
	s.columns = column.Options{
		Modes:       s.Modes,
		AdjustYears: o.Bool("enable.time.adjuster", true, "Whether dates in the years 1 to 99 are read as 1970 to 2069."),
		Unsigned: map[string]column.Unsigned{"long": column.UnsignedWrapped, "precise": column.UnsignedPrecise}[o.Choice("bigint.unsigned.handling.mode", "", []string{"long", "precise"},
			"The form of BIGINT UNSIGNED: an int64, which turns negative from 2^63 on, or Connect's Decimal. By default it is an int64, and a value that would turn negative is a bad record.", plugin.NoDefault)],
	}
	for _, name := range o.List("converters", "", "Names for converters of column types. Each needs NAME.type, and only TinyIntOneToBooleanConverter is available.") {
		own := o.Sub(name + ".")
		class := own.String("type", "", "The converter's class.", plugin.Required)
		if !strings.HasPrefix(class, "io.debezium.connector.") || !strings.HasSuffix(class, ".converters.TinyIntOneToBooleanConverter") {
			own.Fault("type", "is not supported: only io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter is built in; use a transform")
		}
		s.booleans = append(s.booleans, booleanRule{
			columns: debezium.DeclareList(own, "selector", "Patterns for the columns to convert; empty means all.", false),
			onlyOne: own.Bool("length.checker", true, "Whether to convert TINYINT(1) alone."),
		})
	}
}

// booleanRule makes booleans of TINYINT columns.
type booleanRule struct {
	columns debezium.Filter
	onlyOne bool
}
