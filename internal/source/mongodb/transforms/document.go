package transforms

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

type member struct {
	name  string
	value bson.RawValue
}

// document is one that is being edited.
type document []member

// appendMembers adds those of doc, which it shares. A nil doc has none.
func (d document) appendMembers(doc bson.Raw) document {
	for m := bsonjson.Members(doc); m.Next(); {
		d = append(d, member{data.StringOf(m.Name).Text(), m.Value})
	}
	return d
}

func (d document) index(name string) int {
	return slices.IndexFunc(d, func(m member) bool { return m.name == name })
}

// encode returns the document as BSON, carved from slab.
func (d document) encode(slab *data.Slab) bson.Raw {
	size := emptyLength
	for _, m := range d {
		size += 2 + len(m.name) + len(m.value.Value)
	}
	doc := bsoncore.AppendInt32(slab.Bytes(size)[:0], int32(size))
	for _, m := range d {
		doc = append(bsoncore.AppendHeader(doc, bsoncore.Type(m.value.Type), m.name), m.value.Value...)
	}
	return append(doc, 0)
}
