package postgres

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/postgres/pgvalue"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	pgdialect "github.com/millrace-cdc/millrace/internal/sqldb/postgres"
	"github.com/millrace-cdc/millrace/plugin"
)

// The options that messages name.
const (
	hostKey        = "database.hostname"
	userKey        = "database.user"
	slotKey        = "slot.name"
	publicationKey = "publication.name"
	tablesKey      = "table.include.list"
	mismatchKey    = "offset.mismatch.strategy"
)

// source is a configured connector.
type source struct {
	*relational.Settings
	server            *pgdialect.Server
	database, user    string
	initialStatements []string
	queryTimeout      time.Duration
	values            pgvalue.Options

	slot                 string
	dropOnStop, failover bool
	// trustSlot goes on from a slot that is ahead of the offset, and confirms says that the slot is told of stored offsets.
	trustSlot, confirms bool
	pluginOptions       [][2]string

	publication, autocreate string
	// allTables says that the config itself asks for all_tables.
	allTables, viaRoot bool
	identities         []identityRule

	prefixes               debezium.Filter
	heartbeatQuery         string
	statusEvery, xminEvery time.Duration
	lockAll                bool
	lockTimeout            time.Duration
}

func declare(o *plugin.Options) *source {
	s := &source{}
	s.Settings = relational.Declare(o, relational.Connector{
		Name: "postgresql", Namespace: "schema", TimeMode: relational.TimeAdaptive, Builtin: isBuiltin, OffsetKeys: offsetKeys(), JavaReplays: true,
		NamingStrategy: "io.debezium.schema.SchemaTopicNamingStrategy", SourceMaker: "io.debezium.connector.postgresql.PostgresSourceInfoStructMaker",
		SnapshotModes: map[string]string{"exported": "initial"},
		SourceName:    "io.debezium.connector.postgresql.Source", SourceFields: []data.Field{
			debezium.Field("schema", data.TypeString), debezium.Field("table", data.TypeString), debezium.OptionalField("txId", data.TypeInt64),
			debezium.OptionalField("lsn", data.TypeInt64), debezium.OptionalField("xmin", data.TypeInt64),
			debezium.OptionalField("origin", data.TypeString), debezium.OptionalField("origin_lsn", data.TypeInt64),
		},
	})
	s.declareSlot(o.Group("Replication slot"))
	s.declarePublication(o.Group("Publication"))
	s.declareTypes(o.Group("Types"))
	s.prefixes = debezium.DeclareFilter(o.Group("Filters"), "message.prefix", "prefixes of the logical messages", false)
	s.heartbeatQuery = o.Group("Records").String("heartbeat.action.query", "", "A statement to run with each heartbeat. The slot advances without one.")

	snapshot := o.Group("Snapshot")
	s.lockAll = snapshot.Choice("snapshot.locking.mode", "none", []string{"none", "shared"},
		"With shared, no table's definition can change until the snapshot ends. With none, only that of a table being read cannot.") == "shared"
	s.lockTimeout = snapshot.Millis("snapshot.lock.timeout.ms", 10*time.Second, "How long to wait for a table's lock before trying again.")

	o.Ignore("every connection of a snapshot reads the same moment", "snapshot.isolation.mode")
	o.Ignore("PostgreSQL has no schema history; the log describes each table", "include.schema.changes", "schema.refresh.mode", "schema.history.internal", "schema.history.internal.",
		"snapshot.mode.configuration.based.snapshot.schema", "snapshot.mode.configuration.based.snapshot.on.schema.error")
	o.Ignore("rows are read as the server sends them", "query.fetch.size")
	o.Ignore("a connector reads the one database of database.dbname", "database.include.list", "database.exclude.list")
	s.declareConnection(o.Group("Connection"))
	return s
}

func isBuiltin(id relational.TableID) bool {
	return id.Namespace == "information_schema" || strings.HasPrefix(id.Namespace, "pg_") || id.Name == "spatial_ref_sys"
}

// declareConnection comes last, since the keys that are left under database. go to the driver.
func (s *source) declareConnection(o *plugin.Options) {
	host := o.String(hostKey, "", "The server's name or address.", plugin.Required, plugin.Destination)
	port := o.Int("database.port", 5432, "The server's port.", plugin.Important, plugin.Destination, plugin.AtLeast(1), plugin.AtMost(65535))
	s.user = o.String(userKey, "", "The role to log in as. It needs the REPLICATION attribute.", plugin.Required)
	password := o.Secret("database.password", "The role's password.", plugin.Important)
	s.database = o.String("database.dbname", "", "The database whose tables to capture.", plugin.Required)
	s.queryTimeout = o.Millis("database.query.timeout.ms", 10*time.Minute, "How long a statement may take, other than a snapshot's; 0 is no limit.")
	statements := o.String("database.initial.statements", "", "Statements for each new session but the stream's, with semicolons between them. Two stand for a semicolon itself.")
	for statement := range strings.SplitSeq(strings.ReplaceAll(statements, ";;", "\x00"), ";") {
		if statement = strings.TrimSpace(strings.ReplaceAll(statement, "\x00", ";")); statement != "" {
			s.initialStatements = append(s.initialStatements, statement)
		}
	}
	given := map[string]string{
		"sslmode": o.Choice("database.sslmode", "prefer", []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"},
			"Whether to use TLS, and to check the server's certificate and name.", plugin.Destination),
		"sslrootcert": o.String("database.sslrootcert", "", "The PEM file of authorities to trust. Without one, the system's are trusted.", plugin.Destination),
		"sslcert":     o.String("database.sslcert", "", "The PEM file of the client's certificate."),
		"sslkey":      o.String("database.sslkey", "", "The file of the client's key: PKCS-8, PEM or .p12."),
		"sslpassword": o.Secret("database.sslpassword", "The password of a .p12 file.").Reveal(),
	}
	if !o.Has("database.sslmode") {
		delete(given, "sslmode") // The property ssl may choose it.
	}
	target := sqldb.NewTarget(o, "driver.", o.Prefixed("driver.", "Properties of the JDBC driver, as in a URL of the JDBC connectors.", plugin.Destination))
	for name, value := range o.Prefixed("database.", "The same as driver.", plugin.Destination) {
		target.SetFromOption(name, value, "database."+name)
	}
	for name, value := range given {
		if value != "" {
			target.SetFromOption(name, value, "database."+name)
		}
	}
	target.User, target.Password = s.user, password

	var hosts, ports []string
	for name := range strings.SplitSeq(host, ",") {
		name, own := strings.TrimSpace(name), strconv.Itoa(port)
		if h, p, err := net.SplitHostPort(name); err == nil {
			name, own = h, p
		}
		hosts, ports = append(hosts, strings.Trim(name, "[]")), append(ports, own)
	}
	if host != "" && slices.ContainsFunc(hosts, func(name string) bool { return !hostName.MatchString(name) }) {
		o.Fault(hostKey, "must be a name or an address, such as db.example.com")
	}
	var err error
	if s.server, err = pgdialect.NewServer(target, hosts, ports, s.database, "database.dbname, database.user and database.password"); err != nil {
		o.Fault(hostKey, "%v", err)
	}
	target.ReportUnknown("PostgreSQL")
}

var (
	hostName = regexp.MustCompile(`^[\w.:-]+$`)
	slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)
)

func (s *source) declareSlot(o *plugin.Options) {
	const pluginKey, paramsKey = "plugin.name", "slot.stream.params"
	if name := o.String(pluginKey, "pgoutput", "The plugin that decodes the log. Only pgoutput, which PostgreSQL has built in, is available.", plugin.Offering("pgoutput")); name != "" && !strings.EqualFold(name, "pgoutput") {
		o.Fault(pluginKey, "%q is not supported: use pgoutput. If a slot of that plugin exists: %s", name, movingSteps)
	}
	if s.slot = o.String(slotKey, "debezium", "The replication slot, which keeps the log until it is read. Each connector needs its own.", plugin.Important); !slotName.MatchString(s.slot) {
		o.Fault(slotKey, "must be 1 to 63 lower-case letters, digits and underscores")
	}
	s.dropOnStop = o.Bool("slot.drop.on.stop", false, "Whether to drop the slot when the task stops or pauses, which loses the changes until it runs again. It is for tests.")
	s.failover = o.Bool("slot.failover", false, "Whether a new slot is one that standbys keep a copy of. It needs PostgreSQL 17.")
	s.trustSlot = o.Choice(mismatchKey, "trust_offset", []string{"trust_offset", "trust_slot", "trust_greater_lsn", "no_validation"},
		"With trust_offset, a slot that is ahead of the stored offset stops the task. The others go on from the slot.") != "trust_offset"
	byDefault := "connector"
	if !o.Bool("flush.lsn.source", true, "With false, lsn.flush.mode is manual unless it is given.") {
		byDefault = "manual"
	}
	s.confirms = o.Choice("lsn.flush.mode", byDefault, []string{"connector", "connector_and_driver", "manual"}, "With manual, the slot is never advanced, and holds the log until you advance it.") != "manual"
	s.statusEvery = o.Millis("status.update.interval.ms", 10*time.Second,
		"How often to look for new tables and at the slot. The server hears from the connector this often, and at least twice a second.", plugin.AtLeast(1))
	s.xminEvery = o.Millis("xmin.fetch.interval.ms", 0, "How often to read the slot's catalog_xmin for source.xmin; 0 is never.")
	for pair := range strings.SplitSeq(o.String(paramsKey, "", "More options for pgoutput, as in origin=none, with semicolons between them."), ";") {
		name, value, _ := strings.Cut(pair, "=")
		switch name = strings.ToLower(strings.TrimSpace(name)); name {
		case "":
		case "origin":
			s.pluginOptions = append(s.pluginOptions, [2]string{name, strings.TrimSpace(value)})
		default:
			o.Fault(paramsKey, "has %q, and origin is the only option of pgoutput that can be set: remove it", name)
		}
	}
	o.Ignore("an outage is retried for ever, with backoff", "slot.max.retries", "slot.retry.delay.ms", "internal.create.slot.command.timeout")
	o.Ignore("the stream always starts at the stored offset", "internal.slot.seek.to.known.offset.on.start")
	o.Ignore("nothing waits for the slot to be told of an offset", "lsn.flush.timeout.ms", "lsn.flush.timeout.action")
}

func (s *source) declarePublication(o *plugin.Options) {
	const longestName = 63
	if s.publication = o.String(publicationKey, "dbz_publication", "The publication, which says whose changes the server sends.", plugin.Important); s.publication == "" || len(s.publication) > longestName {
		o.Fault(publicationKey, "must have 1 to %d bytes", longestName)
	}
	mode := o.Choice("publication.autocreate.mode", "", []string{"all_tables", "filtered", "no_tables", "disabled"},
		"How to create a missing publication: for all tables, for the captured ones, empty, or not at all. Unless this is given, it lists the captured tables, and new ones join it.", plugin.NoDefault)
	s.autocreate, s.allTables = cmp.Or(mode, "all_tables"), mode == "all_tables"
	s.viaRoot = o.Bool("publish.via.partition.root", false, "Whether a new publication sends a partition's changes as those of its partitioned table.")
	s.identities = declareIdentities(o)
}

func (s *source) declareTypes(o *plugin.Options) {
	const unknownKey = "include.unknown.datatypes"
	s.values = pgvalue.Options{
		Modes: s.Modes, Placeholder: s.Placeholder,
		HstoreAsMap:    o.Choice("hstore.handling.mode", "json", []string{"json", "map"}, "The form of hstore values.") == "map",
		IntervalAsText: o.Choice("interval.handling.mode", "numeric", []string{"numeric", "string"}, "The form of intervals: microseconds, with a month of 30.4375 days, or ISO 8601 text.") == "string",
		MoneyDigits:    o.Int("money.fraction.digits", 2, "The scale of money as a Decimal.", plugin.AtLeast(0), plugin.AtMost(100)),
	}
	switch include := o.Bool(unknownKey, true, "Whether a column of a type without a form arrives as its text, in a binary value. Unless this is given, its field is optional."); {
	case !include:
		s.values.Unknown = pgvalue.UnknownOmitted
	case o.Has(unknownKey):
		s.values.Unknown = pgvalue.UnknownIncluded
	}
}
