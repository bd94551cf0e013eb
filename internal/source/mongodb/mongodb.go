// Package mongodb is what the MongoDB source connectors share: the connection and
// its checks, the change stream and the copy of existing documents.
//
// A connector describes its work as a [Capture], and supplies a [Consumer] that
// turns raw BSON into records and a [Position] into its own form of offset.
package mongodb

import (
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// Namespace names a collection. As a scope it may name a database alone, or nothing for the whole deployment.
type Namespace struct{ Database, Collection string }

// ParseNamespace splits "database.collection" at its first dot.
func ParseNamespace(text string) Namespace {
	database, collection, _ := strings.Cut(text, ".")
	return Namespace{database, collection}
}

// NamespaceOf reads an event's ns or to field.
func NamespaceOf(v bson.RawValue) (ns Namespace) {
	if doc, ok := v.DocumentOK(); ok {
		ns.Database, _ = doc.Lookup("db").StringValueOK()
		ns.Collection, _ = doc.Lookup("coll").StringValueOK()
	}
	return ns
}

// String returns the dotted name.
func (n Namespace) String() string {
	if n.Collection == "" {
		return n.Database
	}
	return n.Database + "." + n.Collection
}

// Contains reports whether other lies within the scope n.
func (n Namespace) Contains(other Namespace) bool {
	return n.Database == "" || n.Database == other.Database && (n.Collection == "" || n.Collection == other.Collection)
}

// IsInternal reports whether n is one of MongoDB's own, whose changes no stream reports.
func (n Namespace) IsInternal() bool {
	return n.Database == "admin" || n.Database == "config" || n.Database == "local" || strings.HasPrefix(n.Collection, "system.")
}

func (n Namespace) label() string {
	switch {
	case n.Database == "":
		return "the whole deployment"
	case n.Collection == "":
		return "database " + n.Database
	default:
		return "collection " + n.String()
	}
}

// text returns the bytes of a string without copying them, and nil for another type.
func text(v bson.RawValue) []byte {
	if v.Type != bson.TypeString {
		return nil
	}
	return bsonjson.Text(v)
}

// field is a quick look-up of one top-level field.
func field(doc bson.Raw, name string) bson.RawValue {
	for m := bsonjson.Members(doc); m.Next(); {
		if string(m.Name) == name {
			return m.Value
		}
	}
	return bson.RawValue{}
}

// Stage returns a pipeline stage, or any other document of one field.
func Stage(name string, value any) bson.D { return bson.D{{Key: name, Value: value}} }

// ParsePipeline reads the aggregation pipeline that option key holds. Empty text is no stage.
func ParsePipeline(o *plugin.Options, key, json string) (stages []bson.D) {
	if json == "" {
		return nil
	}
	const form = `write a JSON array of stages, such as [{"$match": {"operationType": "insert"}}]`
	array, err := bsonjson.Parse(nil, []byte(json))
	if err != nil {
		o.Fault(key, "%v: %s", err, form)
		return nil
	}
	valid := array.Type == bson.TypeArray
	for m := bsonjson.Members(array.Value); valid && m.Next(); {
		stage := bsonjson.Members(m.Value.Value)
		if valid = m.Value.Type == bson.TypeEmbeddedDocument && stage.Next(); valid {
			stages = append(stages, Stage(string(stage.Name), stage.Value))
			valid = !stage.Next()
		}
	}
	if !valid {
		o.Fault(key, "is not a pipeline: %s", form)
	}
	return stages
}
