package couchbase

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/source/couchbase/handler"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/couchbase"
)

const (
	scopeKey       = "couchbase.scope"
	collectionsKey = "couchbase.collections"
	topicKey       = "couchbase.topic"
	pathKey        = "couchbase.jsonpath.filter"
	pollingKey     = "couchbase.persistence.polling.interval"
	gapKey         = "millrace.on.gap"
)

// The values of gapKey.
const (
	gapStop   = "stop"
	gapReplay = "replay"
	gapSkip   = "skip"
)

type source struct {
	name    string
	cluster *cluster

	scope       string
	collections []handler.Keyspace
	// resume is whether stored positions count, and fromNow where a vBucket without one starts.
	resume, fromNow bool
	nameInOffsets   bool
	onGap           string

	topics    handler.PerCollection[string]
	paths     handler.PerCollection[*handler.Path]
	filter    couchbase.Filter
	handler   couchbase.Handler
	headers   []header
	batchSize int

	noValue, xattrs, compress bool
	// polling is 0 to publish without waiting for persistence.
	polling time.Duration
	window  int
}

func declare(o *plugin.Options, plugins []plugin.Plugin) *source {
	s := &source{cluster: declareCluster(o)}
	behaviour := o.Group("Source Behavior")
	s.declareSelection(behaviour)
	s.declareRecords(behaviour, plugins)
	handler.DeclareSchemaOptions(o)
	s.declareStream(o.Group("Database Change Protocol"))
	s.name = handler.Name(behaviour)

	o.Ignore("positions are stored without records", "couchbase.black.hole.topic", "couchbase.initial.offset.topic")
	o.Ignore("the connector logs no document IDs or contents",
		"couchbase.log.redaction", "couchbase.log.document.lifecycle", "couchbase.enable.dcp.trace", "couchbase.dcp.trace.document.id.regex")
	o.Ignore("metrics are served at /metrics", "couchbase.metrics.interval")
	return s
}

func (s *source) declareSelection(o *plugin.Options) {
	from := o.Choice("couchbase.stream.from", "SAVED_OFFSET_OR_BEGINNING", []string{"SAVED_OFFSET_OR_BEGINNING", "SAVED_OFFSET_OR_NOW", "BEGINNING", "NOW"},
		"Where a task starts. BEGINNING and NOW disregard the stored positions at each start, though not after an outage.", plugin.Important)
	s.resume, s.fromNow = strings.HasPrefix(from, "SAVED"), strings.HasSuffix(from, "NOW")
	s.scope = o.String(scopeKey, "", "The one scope to read. With neither this nor `"+collectionsKey+"`, the whole bucket is read.")
	for _, name := range o.List(collectionsKey, "", "The collections to read, each as scope.collection.") {
		k, ok := handler.ParseKeyspace(name)
		if !ok {
			o.Fault(collectionsKey, "%q is not of the form scope.collection", name)
		}
		s.collections = append(s.collections, k)
	}
	if s.scope != "" && len(s.collections) > 0 {
		o.Fault(scopeKey, "cannot be combined with %s: remove one of them", collectionsKey)
	}
	s.nameInOffsets = o.Bool("couchbase.connector.name.in.offsets", false, "Whether the keys of positions hold the connector's name, as old releases could be set to.")
	s.onGap = o.Choice(gapKey, gapStop, []string{gapStop, gapReplay, gapSkip},
		"What a task does when the server has purged deletions that it has not published, or has lost its history. "+
			"`replay` publishes the vBucket again; `skip` goes on from the position where the server can, as Java does. Neither brings the deletions back.")
}

func (s *source) declareRecords(o *plugin.Options, plugins []plugin.Plugin) {
	s.topics = handler.DeclarePerCollection(o, topicKey, "${bucket}.${scope}.${collection}",
		"The topic of a document, with ${bucket}, ${scope} and ${collection} filled in.", func(template string) (string, error) {
			if template == "" {
				return "", errors.New("is empty: name a topic")
			}
			return template, nil
		}, plugin.Important)
	const listKey = "couchbase.collection.to.topic"
	for _, entry := range o.List(listKey, "", "Topics of single collections, each as scope.collection=topic. The form with brackets wins.") {
		name, topic, _ := strings.Cut(entry, "=")
		k, ok := handler.ParseKeyspace(name)
		if !ok || topic == "" || strings.Contains(topic, "=") {
			o.Fault(listKey, "%q is not of the form scope.collection=topic", entry)
		}
		if _, set := s.topics.Overrides[k]; !set {
			s.topics.Overrides[k] = topic
		}
	}
	if t, ok := declareClass[couchbase.HandlerType](o, plugins, "couchbase.source.handler", "", "The handler, which makes records of changes.", plugin.Required); ok {
		s.handler = t.New(o)
	}
	if t, ok := declareClass[couchbase.FilterType](o, plugins, "couchbase.event.filter", handler.DefaultFilter, "The filter, which chooses the changes to publish."); ok {
		s.filter = t.New(o)
	}
	s.paths = handler.DeclarePerCollection(o, pathKey, "",
		"A JSONPath that must select something in a JSON document. Deletions and other documents pass.", handler.ParsePath)
	s.headers = declareHeaders(o)
	s.batchSize = min(plugin.BatchRecords, o.Int("couchbase.batch.size.max", 2000, "The most changes in a batch. The worker has a lower limit of its own.", plugin.AtLeast(1)))
	s.noValue = o.Bool("couchbase.no.value", false, "Read metadata only, without the documents' bodies.")
}

func (s *source) declareStream(o *plugin.Options) {
	s.compress = o.Choice("couchbase.compression", "ENABLED", []string{"DISABLED", "ENABLED", "FORCED"},
		"Whether the server may send documents compressed. FORCED is the same as ENABLED.") != "DISABLED"
	s.polling = declareDuration(o, pollingKey, "100ms",
		"How often to ask whether changes are persisted on every copy, or in an ephemeral bucket replicated. With 0 they are published at once, even those that a failover then loses.")
	const windowKey = "couchbase.flow.control.buffer"
	s.window = int(declareAmount(o, windowKey, "4m", "How much each node may send to a task ahead of it. A task holds up to half as much again while it waits for persistence.",
		"b, k, m or g", map[string]int64{"b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}))
	if s.window < 1<<10 || s.window > 1<<30 {
		o.Fault(windowKey, "must be from 1k to 1g")
	}
	s.xattrs = o.Bool("couchbase.xattrs", false, "Whether filters and handlers see extended attributes. No bundled one uses them.")
}

// declareClass declares an option that names a plugin of type T, by its class with or without the package.
func declareClass[T plugin.Plugin](o *plugin.Options, plugins []plugin.Plugin, key, byDefault, doc string, traits ...plugin.Trait) (found T, ok bool) {
	byName := map[string]T{}
	var classes []string
	for _, p := range slices.Backward(plugins) { // so that the first of a name wins
		if t, ok := p.(T); ok {
			info := t.Describe()
			for _, name := range append([]string{info.Class, info.Class[strings.LastIndex(info.Class, ".")+1:]}, info.Aliases...) {
				byName[name] = t
			}
			classes = append(classes, info.Class)
		}
	}
	slices.Sort(classes)
	name := o.String(key, byDefault, doc, append(traits, plugin.ShownAs(plugin.TypeClass), plugin.Offering(classes...))...)
	if found, ok = byName[name]; !ok {
		o.Fault(key, "%q is not in this build, which loads no Java classes%s", name, suggest(name, classes))
	}
	return found, ok
}

func declareDuration(o *plugin.Options, key, byDefault, doc string) time.Duration {
	return time.Duration(declareAmount(o, key, byDefault, doc, "ms, s, m, h or d", map[string]int64{
		"ms": int64(time.Millisecond), "s": int64(time.Second), "m": int64(time.Minute), "h": int64(time.Hour), "d": int64(24 * time.Hour),
	}))
}

var amount = regexp.MustCompile(`^(\d+)\s*([a-z]+)$`)

// declareAmount declares a whole number with a unit, which only 0 may lack.
func declareAmount(o *plugin.Options, key, byDefault, doc, unitNames string, units map[string]int64) int64 {
	text := o.String(key, byDefault, doc)
	if text == "0" {
		return 0
	}
	if parts := amount.FindStringSubmatch(strings.ToLower(text)); parts != nil {
		const limit = math.MaxInt64 >> 6 // leaves room for multiples
		if n, err := strconv.ParseInt(parts[1], 10, 64); err == nil && units[parts[2]] != 0 && n <= limit/units[parts[2]] {
			return n * units[parts[2]]
		}
	}
	o.Fault(key, "%q is not allowed: write a whole number and %s, such as %s", text, unitNames, byDefault)
	return 0
}
