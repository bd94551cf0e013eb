package mongodb

import (
	"cmp"
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
)

// A reply may hold 16 MB. Asking for about pageBytes keeps memory low and the
// pipeline busy, and still makes the round trips cheap.
const (
	pageBytes     = 1 << 20
	firstPageSize = 100
)

// cursor reads the results of an aggregation a reply at a time.
type cursor struct {
	owner *mongo.Cursor
	pages *driver.BatchCursor
	// fixedSize, unless 0, is the number of documents to ask for.
	fixedSize int
}

func (c *Client) aggregate(ctx context.Context, scope Namespace, pipeline []bson.D, settings *options.AggregateOptionsBuilder, fixedSize int) (*cursor, error) {
	db := c.mongo.Database(cmp.Or(scope.Database, "admin"))
	aggregate := db.Aggregate
	if scope.Collection != "" {
		aggregate = db.Collection(scope.Collection).Aggregate
	}
	owner, err := aggregate(ctx, pipeline, settings)
	if err != nil {
		return nil, err
	}
	pages := mongo.BatchCursorFromCursor(owner) //nolint:staticcheck // The stable cursor allocates for each document, and hides the post-batch token.
	pages.SetBatchSize(int32(cmp.Or(fixedSize, firstPageSize)))
	return &cursor{owner, pages, fixedSize}, nil
}

// next returns the documents of one reply, which may be none. They stay valid.
func (c *cursor) next(ctx context.Context) ([]bson.Raw, error) {
	if !c.pages.Next(ctx) {
		return nil, c.pages.Err()
	}
	page := c.pages.Batch()
	docs := make([]bson.Raw, 0, page.Count())
	members := bsonjson.Members(page.List)
	for members.Next() {
		docs = append(docs, members.Value.Value)
	}
	if c.fixedSize == 0 {
		c.pages.SetBatchSize(int32(max(1, pageBytes*len(docs)/len(page.List))))
	}
	return docs, members.Err()
}

// ended reports whether the server has closed the cursor.
func (c *cursor) ended() bool { return c.pages.ID() == 0 }

func (c *cursor) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = c.owner.Close(ctx) // The server times out what is left.
}
