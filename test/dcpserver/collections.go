package dcpserver

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	eventCreateCollection = 0
	eventDropCollection   = 1
	eventCreateScope      = 3
	eventDropScope        = 4
)

// systemEvent is a change to the manifest, which takes a seqno in every vBucket.
type systemEvent struct {
	kind                  uint32
	manifestUID           uint64
	scopeID, collectionID uint32
	name                  string
}

func (e *systemEvent) aboutCollection() bool { return e.kind <= eventDropCollection }

type collection struct {
	id, scopeID uint32
	// name is "scope.collection".
	name string
}

type manifest struct {
	uid         uint64
	scopes      map[string]uint32
	collections map[string]collection
	// byID remembers dropped collections too.
	byID   map[uint32]collection
	nextID uint32
}

func newManifest() manifest {
	first := collection{name: DefaultCollection}
	return manifest{
		scopes:      map[string]uint32{"_default": 0},
		collections: map[string]collection{first.name: first},
		byID:        map[uint32]collection{0: first},
		// The server starts at 8. From here IDs read differently in decimal
		// and hex, and soon need two bytes in a key.
		nextID: 0x7e,
	}
}

func (m *manifest) mustFind(name string) collection {
	found, ok := m.collections[cmp.Or(name, DefaultCollection)]
	if !ok {
		panic("dcpserver: no collection " + name)
	}
	return found
}

func (m *manifest) exists(id uint32) bool {
	found, ok := m.collections[m.byID[id].name]
	return ok && found.id == id
}

func (m *manifest) encode() []byte {
	type entry struct {
		Name        string  `json:"name"`
		UID         string  `json:"uid"`
		Collections []entry `json:"collections,omitzero"`
	}
	var scopes []entry
	for _, name := range slices.Sorted(maps.Keys(m.scopes)) {
		scope := entry{name, hex(uint64(m.scopes[name])), []entry{}}
		for _, member := range m.inScope(name) {
			scope.Collections = append(scope.Collections, entry{Name: member.name[len(name)+1:], UID: hex(uint64(member.id))})
		}
		scopes = append(scopes, scope)
	}
	return mustJSON(object{"uid": hex(m.uid), "scopes": scopes})
}

func (m *manifest) inScope(scope string) []collection {
	var members []collection
	for _, name := range slices.Sorted(maps.Keys(m.collections)) {
		if strings.HasPrefix(name, scope+".") {
			members = append(members, m.collections[name])
		}
	}
	return members
}

// CreateCollection creates "scope.collection", and its scope if need be. It
// returns the collection's ID.
func (c *Cluster) CreateCollection(name string) uint32 {
	defer c.lock()()
	m := &c.manifest
	scope, short, qualified := strings.Cut(name, ".")
	if _, exists := m.collections[name]; exists || !qualified {
		panic("dcpserver: cannot create collection " + name)
	}
	c.ensureScope(scope)
	created := collection{id: m.nextID, scopeID: m.scopes[scope], name: name}
	m.nextID++
	m.collections[name], m.byID[created.id] = created, created
	c.announce(systemEvent{kind: eventCreateCollection, scopeID: created.scopeID, collectionID: created.id, name: short})
	return created.id
}

func (c *Cluster) ensureScope(name string) {
	m := &c.manifest
	if _, exists := m.scopes[name]; !exists {
		m.scopes[name] = m.nextID
		m.nextID++
		c.announce(systemEvent{kind: eventCreateScope, scopeID: m.scopes[name], name: name})
	}
}

// DropCollection drops "scope.collection". Its documents leave no tombstones.
func (c *Cluster) DropCollection(name string) {
	defer c.lock()()
	c.dropCollection(c.manifest.mustFind(name))
}

// DropScope drops a scope with its collections.
func (c *Cluster) DropScope(name string) {
	defer c.lock()()
	id := c.manifest.scopes[name]
	if id == 0 {
		panic("dcpserver: cannot drop scope " + name)
	}
	for _, member := range c.manifest.inScope(name) {
		c.dropCollection(member)
	}
	delete(c.manifest.scopes, name)
	c.announce(systemEvent{kind: eventDropScope, scopeID: id})
}

func (c *Cluster) dropCollection(dropped collection) {
	delete(c.manifest.collections, dropped.name)
	c.announce(systemEvent{kind: eventDropCollection, scopeID: dropped.scopeID, collectionID: dropped.id})
}

func (c *Cluster) announce(event systemEvent) {
	c.manifest.uid++
	event.manifestUID = c.manifest.uid
	for _, v := range c.vbuckets {
		v.append(&item{event: &event})
		v.settle(c.held)
	}
	c.publishMap()
}

// filter is the part of a bucket that a stream carries. The zero value is all.
type filter struct {
	// collections loses a member when the stream sends its drop.
	collections map[uint32]bool
	// scopes holds the one scope of a filter by scope.
	scopes map[uint32]bool
}

// parseFilter reads the value of a stream request.
func (m *manifest) parseFilter(value []byte) (filter, Status) {
	var request struct {
		UID         string
		Scope       *string
		Collections []string
		SID         *int
	}
	if len(value) > 0 && json.Unmarshal(value, &request) != nil ||
		request.SID != nil || request.Scope != nil && request.Collections != nil {
		return filter{}, StatusInvalid
	}
	if request.Scope != nil {
		id, err := strconv.ParseUint(*request.Scope, 16, 32)
		if err != nil {
			return filter{}, StatusInvalid
		}
		if !slices.Contains(slices.Collect(maps.Values(m.scopes)), uint32(id)) {
			return filter{}, StatusUnknownScope
		}
		return filter{scopes: map[uint32]bool{uint32(id): true}}, StatusOK
	}
	var f filter
	if request.Collections != nil {
		f.collections = map[uint32]bool{}
	}
	for _, text := range request.Collections {
		id, err := strconv.ParseUint(text, 16, 32)
		if err != nil {
			return filter{}, StatusInvalid
		}
		if !m.exists(uint32(id)) {
			return filter{}, StatusUnknownCollection
		}
		f.collections[uint32(id)] = true
	}
	return f, StatusOK
}

func (f filter) passes(it *item, m *manifest) bool {
	switch {
	case f.scopes != nil && it.event != nil:
		return f.scopes[it.event.scopeID]
	case f.scopes != nil:
		return f.scopes[m.byID[it.collectionID].scopeID]
	case f.collections != nil && it.event != nil:
		return it.event.aboutCollection() && f.collections[it.event.collectionID]
	case f.collections != nil:
		return f.collections[it.collectionID]
	}
	return true
}

// emptiedBy takes what an event drops out of the filter, and reports whether
// nothing is left.
func (f filter) emptiedBy(event *systemEvent) bool {
	if event.kind == eventDropCollection && f.collections != nil {
		delete(f.collections, event.collectionID)
		return len(f.collections) == 0
	}
	return event.kind == eventDropScope && f.scopes != nil
}

func hex(n uint64) string { return strconv.FormatUint(n, 16) }

type object = map[string]any

func mustJSON(value any) []byte {
	b, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return b
}
