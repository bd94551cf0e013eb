package mongokafka

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// source is a configured connector.
type source struct {
	connection mongodb.Connection
	stream     mongodb.Stream
	batchSize  int
	// partitions are the names under which an offset may be stored, the current one first.
	partitions []string

	startAt      bson.Timestamp
	copies       bool
	copy         mongodb.Copy
	copyPipeline []bson.D
	copyPattern  *java.Regex

	documentsOnly, tombstones, keyedByDocument bool
	topics                                     topicMap
	output
	deadLetters

	heartbeatInterval time.Duration
	heartbeatTopic    string
}

func declare(o *plugin.Options) *source {
	s := &source{}
	s.declareConnection(o.Group("Connection"))
	s.declareStream(o.Group("Change stream"))
	s.topics = declareTopics(o.Group("Topic mapping"))
	s.output = declareOutput(o.Group("Schema"))
	s.declareStartup(o.Group("Startup"))
	s.deadLetters = declareDeadLetters(o.Group("Errors"))
	return s
}

func (s *source) declareConnection(o *plugin.Options) {
	const uriKey, trustKey, keysKey = "connection.uri", "connection.ssl.truststore", "connection.ssl.keystore"
	text := cmp.Or(o.Secret(uriKey, "The connection string, with the user and password. The default is localhost on ports 27017 to 27019.", plugin.Important, plugin.Destination).Reveal(),
		"mongodb://localhost:27017,localhost:27018,localhost:27019")
	uri := mongodb.ParseURI(o, uriKey, text)
	s.connection.URI = uri
	s.stream.Scope = mongodb.Namespace{
		Database:   o.String("database", "", "The database to watch. Empty means all.", plugin.Important),
		Collection: o.String("collection", "", "The collection to watch. Empty means all in the database.", plugin.Important),
	}
	if s.stream.Scope.Database == "" && s.stream.Scope.Collection != "" {
		o.Fault("collection", "needs database: name the database that holds it")
	}
	s.partitions = partitionNames(uri, text, s.stream.Scope, o.String("offset.partition.name", "",
		"The name under which the offset is stored. Empty means one made of the hosts, database and collection, which then cannot be edited."))

	trust := mongodb.Store{Key: trustKey, Path: o.String(trustKey, "", "A JKS or PKCS12 file of the authorities to trust, if the connection string asks for TLS."),
		Password: o.Secret(trustKey+"Password", "The trust store's password.")}
	keys := mongodb.Store{Key: keysKey, Path: o.String(keysKey, "", "A JKS or PKCS12 file with the client's certificate and key, if the connection string asks for TLS."),
		Password: o.Secret(keysKey+"Password", "The key store's password.")}
	if uri.TLS {
		s.connection.TLS = uri.LoadTLS(o, trust, keys, false)
	} else if trust.Path != "" || keys.Path != "" {
		o.Fault(uriKey, "does not ask for TLS, so the connection.ssl stores would go unused and the data unencrypted: add tls=true, or remove them")
	}

	version := o.Choice("server.api.version", "", []string{"1"}, "The version of MongoDB's Stable API to declare. Empty declares none.")
	api := options.ServerAPI(options.ServerAPIVersion(version)).
		SetDeprecationErrors(o.Bool("server.api.deprecation.errors", false, "Whether the server refuses what that version deprecates.")).
		SetStrict(o.Bool("server.api.strict", false, "Whether the server refuses what is not part of that version."))
	if version != "" {
		s.connection.Options = options.Client().SetServerAPIOptions(api)
	}
	if o.Bool("mongo.custom.auth.mechanism.enable", false, "Must be false: a Java class cannot supply the login.") {
		o.Fault("mongo.custom.auth.mechanism.enable", "needs a Java class: give the login in connection.uri, which may name a mechanism such as authMechanism=MONGODB-AWS")
	}
	o.Ignore("no Java class supplies the login", "mongo.custom.auth.mechanism.providerClass")
	o.Ignore("it only labels the Java driver", "provider")
}

func (s *source) declareStream(o *plugin.Options) {
	s.stream.Pipeline = declarePipeline(o, "pipeline", "[]", "Aggregation stages, as a JSON array, that filter or change the events, copied ones too. They must keep _id and ns.")
	s.documentsOnly = o.Bool("publish.full.document.only", false, "Whether the value is the document, and not the event. An update's document is then looked up.", plugin.Important)
	s.tombstones = o.Bool("publish.full.document.only.tombstone.on.delete", false,
		"Whether an event without a document, such as a delete, then gives a null value. Otherwise it gives no record.") && s.documentsOnly
	s.keyedByDocument = o.Bool("change.stream.document.key.as.key", true, "Whether a json or bson key is the event's documentKey. Otherwise it is the resume token.")
	s.stream.FullDocument = o.Choice("change.stream.full.document", "", []string{"default", "updateLookup", "whenAvailable", "required"},
		"Which document an update's event holds: none, the current one, or the post-image.")
	if s.documentsOnly {
		s.stream.FullDocument = "updateLookup"
	}
	s.stream.FullDocumentBeforeChange = o.Choice("change.stream.full.document.before.change", "", []string{"default", "off", "whenAvailable", "required"},
		"Whether events hold the document's pre-image, which the collection must be set to keep.")
	for _, image := range []*string{&s.stream.FullDocument, &s.stream.FullDocumentBeforeChange} {
		if *image == "default" {
			*image = ""
		}
	}
	s.stream.ShowExpandedEvents = o.Bool("change.stream.show.expanded.events", false, "Whether the stream also reports changes to collections and indexes. It needs MongoDB 6.0.")
	if text := o.String("collation", "", "The collation, as a JSON object, by which the stream's pipeline compares text."); text != "" {
		doc, err := bsonjson.ParseDocument(nil, []byte(text))
		if s.stream.Collation = new(options.Collation); err == nil {
			err = bson.Unmarshal(doc, s.stream.Collation)
		}
		if err != nil {
			o.Fault("collation", `is not a collation such as {"locale": "en", "strength": 2}: %v`, err)
		}
	}
	s.stream.FetchSize = o.Int("batch.size", 0, "The number of events in a reply from the server. 0 adapts it to their size.", plugin.AtLeast(0))
	s.batchSize = o.Int("poll.max.batch.size", 1000, "The most records in a batch.", plugin.AtLeast(1))
	s.stream.MaxAwait = min(time.Second, o.Millis("poll.await.time.ms", 5*time.Second,
		"How long the server waits before it reports that there is no event. It is cut to a second, so that the offset keeps moving.", plugin.AtLeast(1)))
	s.heartbeatInterval = o.Millis("heartbeat.interval.ms", 0, "The least time between heartbeats on a quiet stream; 0 sends none. The offset advances without them.")
	if s.heartbeatTopic = o.String("heartbeat.topic.name", "__mongodb_heartbeats", "The topic of the heartbeats."); s.heartbeatTopic == "" {
		o.Fault("heartbeat.topic.name", "cannot be empty: name a topic, or remove the option")
	}
}

func (s *source) declareStartup(o *plugin.Options) {
	const prefix, timeKey = "startup.mode.", "startup.mode.timestamp.start.at.operation.time"
	mode := o.Choice("startup.mode", "", []string{"latest", "timestamp", "copy_existing"},
		"Where to start if no offset is stored: now, which is the default, at a time, or with a copy of the existing documents.", plugin.Important)
	s.copies = o.Bool("copy.existing", false, "The older way to say startup.mode=copy_existing.") && mode == "" || mode == "copy_existing"
	if text := o.String(timeKey, "", `The time for startup.mode=timestamp: seconds since 1970, 2026-01-01T00:00:00Z or {"$timestamp": {"t": 30, "i": 0}}.`); text != "" {
		at, ok := parseTime(text)
		switch {
		case !ok:
			o.Fault(timeKey, `is not a time: write seconds since 1970, 2026-01-01T00:00:00Z or {"$timestamp": {"t": 30, "i": 0}}`)
		case mode != "timestamp":
			o.Notice(timeKey, "has no effect unless startup.mode is timestamp")
		case at.IsZero():
			s.startAt.I = 1 // zero would mean now
		default:
			s.startAt = at
		}
	}

	const threads, pipeline, regex, disk = "copy.existing.max.threads", "copy.existing.pipeline", "copy.existing.namespace.regex", "copy.existing.allow.disk.use"
	s.copy = mongodb.Copy{
		Scope: s.stream.Scope, AfterRename: true,
		Readers: o.Int(prefix+threads, 0, "How many chunks are copied at once. The default depends on the number of cores.",
			plugin.AtLeast(1), plugin.NoDefault, plugin.Formerly(threads)),
		AllowDiskUse: o.Bool(prefix+disk, true, "Whether the copy's pipeline may use the server's disk.", plugin.Formerly(disk)),
		Tuning:       mongodb.DeclareTuning(o),
	}
	s.copyPipeline = declarePipeline(o, prefix+pipeline, "", "Aggregation stages, as a JSON array, that filter or change the documents to copy. They can use indexes.", plugin.Formerly(pipeline))
	pattern := o.String(prefix+regex, "", "A Java regular expression that part of database.collection must match for the collection to be copied.", plugin.Formerly(regex))
	_, err := java.CompileRegex(pattern)
	if err == nil {
		s.copyPattern, err = java.CompileRegex("(?s:.*?)(?:" + pattern + ")(?s:.*)")
	}
	if err != nil {
		o.Fault(prefix+regex, "%v", err)
	}
	s.copy.Selection = fmt.Sprintf("%q", []any{s.stream.Scope, pattern, s.copyPipeline, s.stream.Pipeline})
	o.Ignore("queues are bounded in bytes", prefix+"copy.existing.queue.size", "copy.existing.queue.size")
}

func parseTime(text string) (at bson.Timestamp, ok bool) {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if instant, notInstant := time.Parse(time.RFC3339, text); notInstant == nil {
		seconds, err = instant.Unix(), nil
	}
	if err == nil {
		return bson.Timestamp{T: uint32(seconds)}, seconds >= 0 && seconds <= math.MaxUint32
	}
	if v, err := bsonjson.Parse(nil, []byte(text)); err == nil {
		at.T, at.I, ok = v.TimestampOK()
	}
	return at, ok
}

func declarePipeline(o *plugin.Options, key, byDefault, doc string, traits ...plugin.Trait) []bson.D {
	return slices.DeleteFunc(mongodb.ParsePipeline(o, key, mendEscapes(o.String(key, byDefault, doc, traits...))), func(stage bson.D) bool {
		splits := stage[0].Key == "$changeStreamSplitLargeEvent"
		if splits {
			o.Notice(key, "need not split large events: they are split where necessary, and published whole")
		}
		return splits
	})
}

// mendEscapes takes the backslashes of invalid JSON literally, as Java does: patterns get written that way.
func mendEscapes(text string) string {
	if _, err := bsonjson.Parse(nil, []byte(text)); err != nil {
		return strings.ReplaceAll(text, `\`, `\\`)
	}
	return text
}
