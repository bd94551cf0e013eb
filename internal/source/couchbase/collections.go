package couchbase

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/internal/source/couchbase/handler"
)

// streamFilter returns what the node is to send of a bucket, and nil for all of it.
func (s *source) streamFilter(b *bucket) (*gocbcore.OpenStreamFilterOptions, error) {
	scopes, collections := map[string]uint32{}, map[string]uint32{}
	for _, scope := range b.manifest.Scopes {
		scopes[scope.Name] = scope.UID
		for _, c := range scope.Collections {
			collections[scope.Name+"."+c.Name] = c.UID
		}
	}
	find := func(key, what, name string, ids map[string]uint32) (uint32, error) {
		if id, ok := ids[name]; ok {
			return id, nil
		}
		return 0, faultf(key, "bucket %s has no %s %s%s", s.cluster.bucket, what, name, suggest(name, slices.Sorted(maps.Keys(ids))))
	}
	var filter gocbcore.OpenStreamFilterOptions
	var err error
	if s.scope != "" {
		filter.ScopeID, err = find(scopeKey, "scope", s.scope, scopes)
	}
	for _, k := range s.collections {
		id, err := find(collectionsKey, "collection", k.String(), collections)
		if err != nil {
			return nil, err
		}
		filter.CollectionIDs = append(filter.CollectionIDs, id)
	}
	if err != nil || s.scope == "" && len(s.collections) == 0 || !b.can("collections") {
		return nil, err
	}
	return &filter, nil
}

// collection is what the config says about one collection's documents.
type collection struct {
	handler.Keyspace
	topic   string
	path    *handler.Path
	dropped bool
}

// catalog names the collections that events give by ID. An ID is never used twice, so nothing is forgotten.
type catalog struct {
	task   *task
	scopes map[uint32]string
	// collections has nil for one that was dropped before the task could learn its name.
	collections map[uint32]*collection
}

func newCatalog(t *task) *catalog {
	c := &catalog{task: t, scopes: map[uint32]string{}, collections: map[uint32]*collection{}}
	c.read(t.bucket.manifest)
	warnOfAbsent(c, topicKey, t.topics)
	warnOfAbsent(c, pathKey, t.paths)
	return c
}

// warnOfAbsent shows a misspelt collection, which is no fault since it may yet be made.
func warnOfAbsent[T any](c *catalog, key string, option handler.PerCollection[T]) {
	absent := maps.Clone(option.Overrides)
	for _, known := range c.collections {
		delete(absent, known.Keyspace)
	}
	for k := range absent {
		c.task.host.Logger().Warn(fmt.Sprintf("%s[%s] has no effect until bucket %s has that collection", key, k, c.task.cluster.bucket))
	}
}

func (c *catalog) read(manifest gocbcore.Manifest) {
	for _, scope := range manifest.Scopes {
		c.scopes[scope.UID] = scope.Name
		for _, member := range scope.Collections {
			c.add(scope.UID, member.UID, member.Name)
		}
	}
}

func (c *catalog) add(scopeID, id uint32, name string) {
	scope, known := c.scopes[scopeID]
	if !known || c.collections[id] != nil {
		return
	}
	k := handler.Keyspace{Scope: scope, Collection: name}
	topic := c.task.topics.For(k)
	if strings.Contains(topic, "${") {
		topic = strings.NewReplacer("${bucket}", c.task.cluster.bucket, "${scope}", scope, "${collection}", name).Replace(topic)
		topic = strings.ReplaceAll(topic, "%", "_") // Couchbase allows it in names, and Kafka does not
	}
	c.collections[id] = &collection{Keyspace: k, topic: topic, path: c.task.paths.For(k)}
}

// follow takes in a system event.
func (c *catalog) follow(e *event) error {
	switch e.kind {
	case scopeCreated:
		c.scopes[e.scope] = string(e.key)
	case collectionCreated:
		c.add(e.scope, e.collection, string(e.key))
	case collectionDropped:
		if known := c.collections[e.collection]; known != nil && !known.dropped {
			known.dropped = true
			c.task.host.Logger().Warn(fmt.Sprintf("collection %s was dropped. The server reports no deletions for that, so its documents stay in topic %s", known, known.topic))
		}
		// One made again has a new ID, which the streams leave out: going on would move the positions past its documents.
		if selection := c.task.selection; selection != nil && slices.Contains(selection.CollectionIDs, e.collection) {
			return fmt.Errorf("collection %s has been dropped: make it again or take it out of %s, and restart the task", c.collections[e.collection], collectionsKey)
		}
	}
	return nil
}

// find asks the cluster about an ID that it has not met, as a stream may start after the event that names it.
func (c *catalog) find(id uint32) (*collection, error) {
	found, met := c.collections[id]
	if met {
		return found, nil
	}
	b, err := c.task.cluster.describe(c.task.ctx, c.task.agents.nodes())
	if err != nil {
		return nil, err
	}
	c.collections[id] = nil
	c.read(b.manifest)
	return c.collections[id], nil
}
