package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// ShardKeys returns the dotted paths of the shard key of each sharded collection within scope.
func (c *Client) ShardKeys(ctx context.Context, scope Namespace) (map[Namespace][]string, error) {
	keys := map[Namespace][]string{}
	if c.ReplicaSet != "" {
		return keys, nil
	}
	return keys, c.scan(ctx, Namespace{"config", "collections"}, nil, options.Aggregate(), 0, func(docs []bson.Raw) error {
		for _, doc := range docs {
			if ns := ParseNamespace(string(text(field(doc, "_id")))); scope.Contains(ns) {
				for m := bsonjson.Members(field(doc, "key").Value); m.Next(); {
					keys[ns] = append(keys[ns], string(m.Name))
				}
			}
		}
		return nil
	})
}
