package handler

import (
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Keyspace is a collection's name with its scope's.
type Keyspace struct{ Scope, Collection string }

// String returns scope.collection.
func (k Keyspace) String() string { return k.Scope + "." + k.Collection }

// ParseKeyspace reads scope.collection, where either name may stand in backticks.
func ParseKeyspace(text string) (k Keyspace, ok bool) {
	k.Scope, k.Collection, _ = strings.Cut(strings.ReplaceAll(text, "`", ""), ".")
	return k, k.Scope != "" && k.Collection != "" && !strings.Contains(k.Collection, ".")
}

// PerCollection is an option that a config may set for single collections, as key[scope.collection].
type PerCollection[T any] struct {
	Default   T
	Overrides map[Keyspace]T
}

// For returns the value for one collection.
func (p PerCollection[T]) For(k Keyspace) T {
	if value, ok := p.Overrides[k]; ok {
		return value
	}
	return p.Default
}

// DeclarePerCollection declares such an option, and parses each of its values.
func DeclarePerCollection[T any](o *plugin.Options, key, byDefault, doc string, parse func(string) (T, error), traits ...plugin.Trait) PerCollection[T] {
	read := func(key, text string) T {
		value, err := parse(text)
		if err != nil {
			o.Fault(key, "%v", err)
		}
		return value
	}
	p := PerCollection[T]{read(key, o.String(key, byDefault, doc, traits...)), map[Keyspace]T{}}
	for rest, text := range o.Prefixed(key+"[", "The same for one collection, written `"+key+"[scope.collection]`.") {
		name, closed := strings.CutSuffix(rest, "]")
		k, ok := ParseKeyspace(name)
		if !ok || !closed {
			o.Fault(key+"["+rest, "names no collection: write %s[scope.collection]", key)
		}
		p.Overrides[k] = read(key+"["+rest, text)
	}
	return p
}

// Name returns the connector's name.
func Name(o *plugin.Options) string {
	return o.String("name", "", "The connector's name.", plugin.NoDefault)
}
