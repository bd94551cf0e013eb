package mongodb

import (
	"cmp"
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/millrace-cdc/millrace/plugin"
)

// Collection is a collection or a view.
type Collection struct {
	Namespace
	// IsView is set for views and time series, which have no index on _id and no change events.
	IsView bool
}

// Collections lists those within scope that the user may read and that selects
// accepts, in the order in which they are copied. MongoDB's own are left out.
func (c *Client) Collections(ctx context.Context, scope Namespace, selects func(Namespace) (bool, error)) ([]Collection, error) {
	databases := []string{scope.Database}
	if scope.Database == "" {
		var err error
		if databases, err = c.mongo.ListDatabaseNames(ctx, bson.D{}); err != nil {
			return nil, c.conn.explain(err, "listing the databases of", scope)
		}
	}
	var found []Collection
	for _, name := range databases {
		database := Namespace{Database: name}
		if database.IsInternal() {
			continue
		}
		listed, err := c.mongo.Database(name).ListCollectionSpecifications(ctx, bson.D{},
			options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
		if err != nil {
			return nil, c.conn.explain(err, "listing the collections of", database)
		}
		for _, spec := range listed {
			ns := Namespace{name, spec.Name}
			if !scope.Contains(ns) || ns.IsInternal() {
				continue
			}
			if selected, err := selects(ns); err != nil {
				return nil, plugin.Fatal(err)
			} else if selected {
				found = append(found, Collection{ns, spec.Type != "collection"})
			}
		}
	}
	slices.SortFunc(found, func(a, b Collection) int { return copyOrder(a.Namespace, b.Namespace) })
	return found, nil
}

// copyOrder is Debezium's.
func copyOrder(a, b Namespace) int {
	return cmp.Or(cmp.Compare(a.Collection, b.Collection), cmp.Compare(a.Database, b.Database))
}

// scan runs a pipeline on a collection to its end.
func (c *Client) scan(ctx context.Context, ns Namespace, pipeline []bson.D, settings *options.AggregateOptionsBuilder, fetchSize int, visit func([]bson.Raw) error) error {
	cursor, err := c.aggregate(ctx, ns, append([]bson.D{}, pipeline...), settings, fetchSize)
	if err != nil {
		return c.conn.explain(err, "reading", ns)
	}
	defer cursor.close(ctx)
	for {
		docs, err := cursor.next(ctx)
		if err != nil {
			return c.conn.explain(err, "reading", ns)
		}
		if err := visit(docs); err != nil || cursor.ended() {
			return err
		}
	}
}
