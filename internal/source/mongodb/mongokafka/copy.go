package mongokafka

import (
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/internal/source/mongodb"
)

func (t *task) describeCopy() *mongodb.Copy {
	c := t.copy
	c.Selects = func(ns mongodb.Namespace) (bool, error) { return t.copyPattern.Matches(ns.String()) }
	c.Pipeline = func(ns mongodb.Namespace) []bson.D {
		if len(t.stream.Pipeline) == 0 {
			return t.copyPipeline
		}
		return slices.Concat(t.copyPipeline, []bson.D{insertStage(ns, t.keyPaths(ns))}, t.stream.Pipeline, []bson.D{
			// Java's copy leaves ns last. $addFields would put it back in its old place.
			mongodb.Stage("$addFields", bson.M{"__": "$ns"}), mongodb.Stage("$unset", "ns"),
			mongodb.Stage("$replaceWith", bson.M{"$mergeObjects": bson.A{"$$ROOT", bson.M{"ns": "$__"}}}), mongodb.Stage("$unset", "__"),
		})
	}
	return &c
}

// keyPaths returns the members of a collection's documentKey. Java's copy leaves
// out the shard key, so a document's later changes have another key than its copy.
func (t *task) keyPaths(ns mongodb.Namespace) []string {
	paths := t.shardKeys[ns]
	if slices.Contains(paths, "_id") {
		return paths
	}
	return append(slices.Clip(paths), "_id")
}

// insertStage makes the server turn a document into the event of its insertion, for the user's stages to work on.
func insertStage(ns mongodb.Namespace, keyPaths []string) bson.D {
	var members bson.A
	for _, path := range keyPaths {
		members = append(members, bson.M{"k": path, "v": "$" + path})
	}
	present := bson.M{"input": members, "cond": bson.M{"$ne": bson.A{bson.M{"$type": "$$this.v"}, "missing"}}}
	return mongodb.Stage("$replaceWith", bson.D{
		{Key: "_id", Value: bson.D{{Key: "_id", Value: "$_id"}, {Key: "copyingData", Value: true}}},
		{Key: "operationType", Value: "insert"},
		{Key: "ns", Value: bson.M{"$literal": bson.D{{Key: "db", Value: ns.Database}, {Key: "coll", Value: ns.Collection}}}},
		{Key: "documentKey", Value: bson.M{"$arrayToObject": bson.M{"$filter": present}}},
		{Key: "fullDocument", Value: "$$ROOT"},
	})
}

// insertEvents does the same here. Without user's stages that spares the server most of a copy's work.
func insertEvents(ns mongodb.Namespace, keyPaths []string, docs []bson.Raw) []bson.Raw {
	names := bsoncore.NewDocumentBuilder().AppendString("db", ns.Database).AppendString("coll", ns.Collection).Build()
	const wrapping = 144 // with an ObjectId
	size := 0
	for _, doc := range docs {
		size += len(doc) + len(names) + wrapping
	}
	steps := make([][]string, len(keyPaths))
	for i, path := range keyPaths {
		steps[i] = strings.Split(path, ".")
	}
	events, buf := make([]bson.Raw, len(docs)), make([]byte, 0, size)
	for i, doc := range docs {
		var event, inner int32
		event, buf = bsoncore.AppendDocumentStart(buf)
		inner, buf = bsoncore.AppendDocumentElementStart(buf, "_id")
		buf = endDocument(bsoncore.AppendBooleanElement(appendFound(buf, "_id", doc, "_id"), "copyingData", true), inner)
		inner, buf = bsoncore.AppendDocumentElementStart(bsoncore.AppendStringElement(buf, "operationType", "insert"), "documentKey")
		for j, path := range keyPaths {
			buf = appendFound(buf, path, doc, steps[j]...)
		}
		buf = bsoncore.AppendDocumentElement(endDocument(buf, inner), "fullDocument", doc)
		buf = endDocument(bsoncore.AppendDocumentElement(buf, "ns", names), event)
		events[i] = buf[event:]
	}
	return events
}

// appendFound appends the value at a path of doc as a member, if there is one.
func appendFound(dst []byte, name string, doc bson.Raw, path ...string) []byte {
	if v, err := bsoncore.Document(doc).LookupErr(path...); err == nil {
		return bsoncore.AppendValueElement(dst, name, v)
	}
	return dst
}

func endDocument(dst []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(dst, 0), start, int32(len(dst))+1-start)
}
