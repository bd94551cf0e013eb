package mongodb

import (
	"context"
	"encoding/base64"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// The bounds of a collection's chunks travel in every offset, so they are few and small.
const (
	maxChunks      = 256
	maxBoundBytes  = 200
	samplesPerPick = 8
)

// bounds cut a collection into chunks by _id. They are in the server's order.
//
// A comparison matches only values of its own family of types. So chunk i > 0
// runs from bound i-1 to the next bound of the same family, or to the family's
// end; and chunk 0 is all that no other chunk matches. Every _id is thus in
// exactly one chunk, whatever its type and whatever the bounds are.
type bounds []bson.RawValue

// family returns the same type for values that compare with each other, and 0 for one that makes no good bound.
func family(v bson.RawValue) bson.Type {
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return bson.TypeDouble
	case bson.TypeDouble:
		if !math.IsNaN(v.Double()) {
			return bson.TypeDouble
		}
	case bson.TypeDecimal128:
		if !v.Decimal128().IsNaN() {
			return bson.TypeDouble
		}
	case bson.TypeString, bson.TypeEmbeddedDocument, bson.TypeBinary, bson.TypeObjectID, bson.TypeDateTime, bson.TypeTimestamp:
		return v.Type
	}
	return 0
}

// stages returns what selects a chunk at the head of a pipeline.
func (b bounds) stages(chunk int) []bson.D {
	if len(b) == 0 {
		return nil
	}
	if chunk > 0 {
		within := Stage("$gte", b[chunk-1])
		if chunk < len(b) && family(b[chunk]) == family(b[chunk-1]) {
			within = append(within, bson.E{Key: "$lt", Value: b[chunk]})
		}
		return []bson.D{Stage("$match", Stage("_id", within))}
	}
	var outside []bson.D
	for i, bound := range b {
		if i == 0 || family(bound) != family(b[i-1]) {
			outside = append(outside, Stage("_id", Stage("$not", Stage("$gte", bound))))
		}
	}
	return []bson.D{Stage("$match", Stage("$and", outside))}
}

// sampleBounds returns bounds for about the given number of chunks.
func (c *Client) sampleBounds(ctx context.Context, ns Namespace, chunks int) (bounds, error) {
	if chunks < 2 {
		return nil, nil
	}
	// The server sorts, since it knows the collection's collation.
	pipeline := []bson.D{Stage("$sample", Stage("size", chunks*samplesPerPick)), Stage("$project", Stage("_id", 1)), Stage("$sort", Stage("_id", 1))}
	var picked bounds
	seen := 0
	err := c.scan(ctx, ns, pipeline, options.Aggregate().SetAllowDiskUse(true), 0, func(docs []bson.Raw) error {
		for _, doc := range docs {
			if id := field(doc, "_id"); seen > 0 && seen%samplesPerPick == 0 && family(id) != 0 && len(id.Value) <= maxBoundBytes {
				picked = append(picked, id)
			}
			seen++
		}
		return nil
	})
	return picked, err
}

// progress is the state of a copy. Collections are copied in order, so those before Current are done.
type progress struct {
	// Selection is a digest of the [Copy.Selection] that this is the progress of.
	Selection []byte    `bson:"s"`
	Current   Namespace `bson:"n"`
	Bounds    bounds    `bson:"b"`
	// Done has a byte for each chunk of Current.
	Done []byte `bson:"d"`
}

func (p progress) encode() string {
	doc, _ := bson.Marshal(p) // Every field has a BSON form.
	return base64.StdEncoding.EncodeToString(doc)
}

// decodeProgress returns no progress for text that it cannot read, since copying again is safe.
func decodeProgress(text string) (p progress) {
	doc, err := base64.StdEncoding.DecodeString(text)
	if err != nil || bson.Unmarshal(doc, &p) != nil || len(p.Done) != len(p.Bounds)+1 {
		return progress{}
	}
	return p
}
