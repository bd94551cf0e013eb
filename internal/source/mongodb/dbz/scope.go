package dbz

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/source/mongodb"
)

// captures applies the scope and the include and exclude lists.
func (s *source) captures(ns mongodb.Namespace) (bool, error) {
	if ns.IsInternal() || !s.scope.Contains(ns) {
		return false, nil
	}
	if allowed, err := s.databases.Allows(ns.Database); !allowed || err != nil {
		return false, err
	}
	return s.collections.Allows(ns.String())
}

func (s *source) copy() *mongodb.Copy {
	return &mongodb.Copy{
		Tuning: s.tuning, Scope: s.scope, Readers: s.Snapshot.Threads, FetchSize: s.Snapshot.FetchSize, AfterRename: s.Snapshot.Initially,
		Selects: func(ns mongodb.Namespace) (bool, error) {
			if captured, err := s.captures(ns); !captured || err != nil {
				return false, err
			}
			return s.Snapshot.Include.Allows(ns.String())
		},
		Pipeline: func(ns mongodb.Namespace) []bson.D {
			if filter, ok := s.snapshotFilters[ns]; ok {
				return []bson.D{mongodb.Stage("$match", filter)}
			}
			return nil
		},
		Selection: fmt.Sprint(s.scope, s.databases.Patterns, s.databases.Excludes, s.collections.Patterns, s.collections.Excludes, s.Snapshot.Include.Patterns, s.snapshotFilters),
	}
}

// streamOf returns the stream to open, given the captured collections that exist.
func (s *source) streamOf(found []mongodb.Collection) mongodb.Stream {
	scope := s.narrowest(found)
	stream := s.streamOn(scope, s.serverFilter(scope))
	if len(s.userPipeline) == 0 { // A user's stage must not be shown what the lists leave out.
		stream.Wider = s.unfiltered(scope)
	}
	return stream
}

// unfiltered returns ever wider streams from scope on. They find the token of an event that an edit of the config has left out.
func (s *source) unfiltered(scope mongodb.Namespace) *mongodb.Stream {
	stream := s.streamOn(scope, nil)
	switch {
	case scope == s.scope:
	case scope.Collection != "":
		stream.Wider = s.unfiltered(mongodb.Namespace{Database: scope.Database})
	default:
		stream.Wider = s.unfiltered(s.scope)
	}
	return &stream
}

func (s *source) streamOn(scope mongodb.Namespace, filter bson.D) mongodb.Stream {
	stream := s.stream
	stream.Scope = scope
	var own []bson.D
	if filter != nil {
		own = []bson.D{mongodb.Stage("$match", filter)}
	}
	if s.skipAbove > 0 {
		for _, image := range []string{"$fullDocument", "$fullDocumentBeforeChange"} {
			fits := mongodb.Stage("$lte", bson.A{mongodb.Stage("$bsonSize", image), s.skipAbove})
			stream.Pipeline = append(stream.Pipeline, mongodb.Stage("$match", mongodb.Stage("$expr", fits)))
		}
	}
	switch s.pipelineOrder {
	case "internal_first":
		stream.Pipeline = slices.Concat(stream.Pipeline, own, s.userPipeline)
	case "user_first":
		stream.Pipeline = slices.Concat(stream.Pipeline, s.userPipeline, own)
	default:
		stream.Pipeline = slices.Concat(stream.Pipeline, s.userPipeline)
	}
	return stream
}

// Patterns that can match, letter case aside, only one name, one namespace, or the
// namespaces of one database. A lone bare dot must match the dot that every namespace has.
var (
	oneName      = regexp.MustCompile(`^[\w-]+$`)
	oneNamespace = regexp.MustCompile(`^([\w-]+)(?:\\?\.[\w-]+|(?:\\\.[\w-]+)+)$`)
	oneDatabase  = regexp.MustCompile(`^([\w-]+)\\\.[^|?*{][^|]*$`)
)

// narrowest returns the smallest scope that holds all that the lists can select.
// The lists ignore letter case and a scope does not, so it takes its spelling from what exists.
func (s *source) narrowest(found []mongodb.Collection) mongodb.Namespace {
	if len(found) == 0 || len(s.userPipeline) > 0 || s.scope.Collection != "" { // A user's stage may change ns.
		return s.scope
	}
	databases, collections := included(s.databases), included(s.collections)
	database := found[0].Database
	if len(found) == 1 && !found[0].IsView && len(collections) == 1 && oneNamespace.MatchString(collections[0]) {
		return found[0].Namespace
	}
	mayLeave := func(pattern string) bool {
		parts := oneNamespace.FindStringSubmatch(pattern)
		if parts == nil {
			parts = oneDatabase.FindStringSubmatch(pattern)
		}
		return parts == nil || !strings.EqualFold(parts[1], database)
	}
	// MongoDB allows no two databases whose names differ only in case.
	if len(databases) == 1 && oneName.MatchString(databases[0]) || len(collections) > 0 && !slices.ContainsFunc(collections, mayLeave) {
		return mongodb.Namespace{Database: database}
	}
	return s.scope
}

func included(f debezium.Filter) []string {
	if f.Excludes {
		return nil
	}
	return f.Patterns
}

// serverFilter spares the server looking up and sending changes that would be dropped here. It is nil if there are none.
func (s *source) serverFilter(scope mongodb.Namespace) bson.D {
	var wanted bson.D
	var skipped []string
	for _, name := range []string{"insert", "update", "replace", "delete"} {
		if s.Skips(operationOf([]byte(name))) {
			skipped = append(skipped, name)
		}
	}
	if len(skipped) > 0 {
		wanted = mongodb.Stage("operationType", mongodb.Stage("$nin", skipped))
	}
	var names bson.A
	add := func(f debezium.Filter, input any) {
		if len(f.Patterns) == 0 {
			return
		}
		regex := bson.Regex{Pattern: "^(?:" + strings.Join(f.Patterns, "|") + ")$", Options: "i"}
		matches := mongodb.Stage("$regexMatch", bson.D{{Key: "input", Value: input}, {Key: "regex", Value: regex}})
		names = append(names, mongodb.Stage("$ne", bson.A{matches, f.Excludes}))
	}
	if scope.Database == "" {
		add(s.databases, "$ns.db")
	}
	if scope.Collection == "" {
		add(s.collections, mongodb.Stage("$concat", bson.A{"$ns.db", ".", "$ns.coll"}))
	}
	if len(names) > 0 {
		wanted = append(wanted, bson.E{Key: "$expr", Value: mongodb.Stage("$and", names)})
	}
	if wanted == nil {
		return nil
	}
	return mongodb.Stage("$or", bson.A{wanted, mongodb.Stage("operationType", mongodb.Stage("$in", bson.A{"drop", "rename"}))})
}
