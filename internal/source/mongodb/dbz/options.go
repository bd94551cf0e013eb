package dbz

import (
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// source is a configured connector.
type source struct {
	*debezium.Settings
	connection *mongodb.Connection

	scope                  mongodb.Namespace
	databases, collections debezium.Filter
	fieldRules             []fieldRule

	// stream lacks its scope and pipeline, which depend on the collections that exist.
	stream        mongodb.Stream
	userPipeline  []bson.D
	pipelineOrder string
	skipAbove     int
	startTime     bson.Timestamp

	tuning          mongodb.Tuning
	snapshotFilters map[mongodb.Namespace]bson.Raw

	mergeShardOffsets bool
}

func declare(o *plugin.Options) *source {
	s := &source{connection: declareConnection(o.Group("Connection"))}
	s.Settings = debezium.Declare(o, debezium.Connector{
		Name: "mongodb", Version: "3.6.1.Final", FormerPrefixKey: "mongodb.name", NamingStrategy: "io.debezium.schema.DefaultTopicNamingStrategy",
	})
	debezium.RefuseSignals(o)
	s.declareFilters(o.Group("Filters"))
	s.declareStream(o.Group("Change stream"))
	s.declareSnapshot(o.Group("Snapshot"))
	debezium.Only(o, "sourceinfo.struct.maker", "io.debezium.connector.mongodb.MongoDbSourceInfoStructMaker", "The class that shapes the source block. Only the built-in one is available.")
	o.Ignore("it concerns columns, schemas or locks, and a document travels as JSON text", "binary.handling.mode", "field.name.adjustment.mode",
		"event.converting.failure.handling.mode", "skip.messages.without.change", "snapshot.query.mode", "snapshot.locking.mode.custom.name",
		"snapshot.mode.configuration.based.snapshot.schema", "snapshot.mode.configuration.based.snapshot.on.schema.error")
	return s
}

func declareConnection(o *plugin.Options) *mongodb.Connection {
	const uriKey, hostsKey, userKey = "mongodb.connection.string", "mongodb.hosts", "mongodb.user"
	text := o.String(uriKey, "", "The replica set or the cluster's routers, such as mongodb://host:27017/?replicaSet=rs0. Its options win over those below.", plugin.Important, plugin.Destination)
	hosts := o.String(hostsKey, "", "The servers as Debezium named them before 2.4, such as rs0/host:27017, in place of "+uriKey+".", plugin.Destination)
	key := uriKey
	switch set, members, named := strings.Cut(hosts, "/"); {
	case text != "":
	case named:
		key, text = hostsKey, "mongodb://"+members+"/?replicaSet="+set
	case hosts != "":
		key, text = hostsKey, "mongodb://"+hosts+"/"
	default:
		o.Fault(uriKey, "is required: name the replica set or the cluster's routers, as in mongodb://host:27017/?replicaSet=rs0")
	}
	c := &mongodb.Connection{URI: mongodb.ParseURI(o, key, text)}

	login := options.Credential{
		Username:    o.String(userKey, "", "The user to log in as, in place of any in the connection string.", plugin.Important),
		Password:    o.Secret("mongodb.password", "The user's password.", plugin.Important).Reveal(),
		AuthSource:  o.String("mongodb.authsource", "admin", "The database that holds the user."),
		PasswordSet: true,
	}
	if login.Username != "" {
		c.Login, c.LoginKey = &login, userKey
		if c.URI.AuthSource != "" && c.URI.AuthSource != login.AuthSource {
			o.Notice(key, "has authSource, which has no effect on %s: set mongodb.authsource", userKey)
		}
	} else if login.Password != "" {
		o.Fault(userKey, "is required with mongodb.password")
	}
	debezium.Only(o, "mongodb.authentication.class", "io.debezium.connector.mongodb.connection.DefaultMongoDbAuthProvider",
		"The class that logs in. Only the built-in one is available; for other ways, give the user and authMechanism in the connection string.")

	c.Options = options.Client().
		SetConnectTimeout(o.Millis("mongodb.connect.timeout.ms", 10*time.Second, "How long to wait for a new connection.")).
		SetServerSelectionTimeout(o.Millis("mongodb.server.selection.timeout.ms", 30*time.Second, "How long to wait for a suitable server before reporting an outage.")).
		SetHeartbeatInterval(o.Millis("mongodb.heartbeat.frequency.ms", 10*time.Second, "How often the driver checks on each server.", plugin.AtLeast(500)))

	useTLS := o.Bool("mongodb.ssl.enabled", false, "Whether to connect with TLS. tls=true in the connection string does the same.", plugin.Destination)
	anyHostName := o.Bool("mongodb.ssl.invalid.hostname.allowed", false, "Whether a trusted certificate may name another host than the server's.", plugin.Destination)
	store := func(key, doc string) mongodb.Store {
		return mongodb.Store{
			Key: key, Path: o.String(key, "", doc, plugin.Destination), Password: o.Secret(key+".password", "That file's password."),
			Type: o.Choice(key+".type", "PKCS12", []string{"PKCS12", "JKS", "PEM"}, "That file's format."),
		}
	}
	trust := store("mongodb.ssl.truststore", "The file of authorities to trust. Without one, the system's are trusted.")
	keys := store("mongodb.ssl.keystore", "The file with the client's key and certificate.")
	if useTLS || c.URI.TLS {
		c.TLS = c.URI.LoadTLS(o, trust, keys, anyHostName)
	} else if trust.Path != "" || keys.Path != "" {
		o.Fault("mongodb.ssl.enabled", "is false, so the mongodb.ssl stores would go unused and the data unencrypted: set it to true, or remove them")
	}

	o.Ignore("a sharded cluster is always read through its routers", "mongodb.connection.mode", "mongodb.connection.string.shard.params", "mongodb.poll.interval.ms")
	o.Ignore("members are discovered unless the connection string has directConnection=true", "mongodb.members.auto.discover")
	o.Ignore("a read is cut off when its server fails the driver's heartbeat", "mongodb.socket.timeout.ms")
	o.Ignore("there is one task", "mongodb.task.id")
	return c
}

func (s *source) declareFilters(o *plugin.Options) {
	literal := o.Choice("filters.match.mode", "regex", []string{"regex", "literal"}, "Whether the database and collection lists hold patterns or plain names.") == "literal"
	s.databases = debezium.DeclareFilter(o, "database", "names of the databases", literal)
	s.collections = debezium.DeclareFilter(o, "collection", "database.collection names of the collections", literal)
	s.fieldRules = declareFieldRules(o)

	const targetKey = "capture.target"
	scope := o.Choice("capture.scope", "deployment", []string{"deployment", "database", "collection"},
		"The widest scope to watch. A narrower one is watched if the include lists name one database or collection.")
	target := mongodb.ParseNamespace(o.String(targetKey, "", "The database, or the database.collection, that capture.scope means."))
	switch {
	case scope == "deployment":
		if target.Database != "" {
			o.Notice(targetKey, "has no effect unless capture.scope is database or collection")
		}
	case target.Database == "" || (target.Collection == "") != (scope == "database"):
		o.Fault(targetKey, "must name one %s, since capture.scope is %s: write sales for a database, or sales.orders for a collection", scope, scope)
	default:
		s.scope = target
	}
}

func (s *source) declareStream(o *plugin.Options) {
	mode := o.Choice("capture.mode", "change_streams_update_full",
		[]string{"change_streams", "change_streams_update_full", "change_streams_with_pre_image", "change_streams_update_full_with_pre_image"},
		"What an update carries besides its changed fields: update_full adds the whole document as after, and with_pre_image the earlier one as before.", plugin.Important)
	postImage := o.Choice("capture.mode.full.update.type", "lookup", []string{"lookup", "post_image"},
		"Where an update's whole document comes from: lookup reads it as it is now, and post_image as the update left it. Images need MongoDB 6.0 and changeStreamPreAndPostImages on the collection.") == "post_image"
	switch full := strings.Contains(mode, "update_full"); {
	case full && postImage:
		s.stream.FullDocument = "whenAvailable"
	case full:
		s.stream.FullDocument = "updateLookup"
	}
	if strings.HasSuffix(mode, "with_pre_image") {
		s.stream.FullDocumentBeforeChange = "whenAvailable"
	}
	if start := o.Long("capture.start.op.time", -1, "The BSON timestamp, as one number, at which to start if there is neither an offset nor a snapshot; -1 is now.", plugin.AtLeast(-1)); start > 0 {
		s.startTime = bson.Timestamp{T: uint32(start >> 32), I: uint32(start)}
	}
	s.stream.MaxAwait = o.Millis("cursor.max.await.time.ms", 0, "How long the server waits for a change before it reports none; 0 is a second. A change is delivered at once.")
	s.stream.FetchSize = o.Int("query.fetch.size", 0, "How many changes to fetch at once; 0 adapts it to their size.", plugin.AtLeast(0))

	const pipelineKey, thresholdKey = "cursor.pipeline", "cursor.oversize.skip.threshold"
	s.userPipeline = mongodb.ParsePipeline(o, pipelineKey, o.String(pipelineKey, "", "Aggregation stages for the server to run on the change events, as a JSON array."))
	s.pipelineOrder = o.Choice("cursor.pipeline.order", "internal_first", []string{"internal_first", "user_first", "user_only"},
		"Whether those stages run after the connector's own filter, before it, or alone.")
	oversize := o.Choice("cursor.oversize.handling.mode", "fail", []string{"fail", "skip", "split"},
		"With skip, changes of documents over "+thresholdKey+" are dropped. Otherwise a change over 16 MB is fetched in parts, which needs MongoDB 6.0.9.")
	threshold := o.Int(thresholdKey, 0, "The size in bytes above which skip drops a document's change.", plugin.AtLeast(0))
	if oversize == "skip" {
		if s.skipAbove = threshold; threshold == 0 {
			o.Fault(thresholdKey, "must be above 0, since cursor.oversize.handling.mode is skip")
		}
	} else if threshold > 0 {
		o.Notice(thresholdKey, "has no effect unless cursor.oversize.handling.mode is skip")
	}
	s.mergeShardOffsets = o.Bool(mergeKey, false, "Whether to resume from the oldest of the offsets that Debezium kept for each shard before 2.6. Later changes may repeat.",
		plugin.Formerly("mongodb.allow.offset.invalidation"))
}

const mergeKey = "internal.mongodb.allow.offset.invalidation"

func (s *source) declareSnapshot(o *plugin.Options) {
	const key = "snapshot.collection.filter.overrides"
	names := o.List(key, "", "The database.collection names of the collections that a snapshot copies only in part.")
	filters := o.Prefixed(key+".", "For each of those names, the query that selects the documents to copy.")
	s.snapshotFilters = map[mongodb.Namespace]bson.Raw{}
	for _, name := range names {
		filter, err := bsonjson.ParseDocument(nil, []byte(filters[name]))
		if err != nil {
			o.Fault(key+"."+name, `must be a query such as {"status": "active"}: %v`, err)
		}
		s.snapshotFilters[mongodb.ParseNamespace(name)] = filter
		delete(filters, name)
	}
	for name := range filters {
		o.Fault(key+"."+name, "would have no effect: add %s to %s", name, key)
	}
	s.tuning = mongodb.DeclareTuning(o)
}
