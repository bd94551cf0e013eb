// Package jdbc is the JDBC sink connector: it writes records to the tables of any
// database that package sqldb has a dialect for.
//
// A write goes through three steps. A plan, compiled for each topic and pair of
// schemas, makes a row of each record and fits its values to their columns. The
// batch gathers the rows into as few sets as keep the order that matters. The
// dialect applies the sets in one transaction.
package jdbc

import (
	"context"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the plugin.
func Type() plugin.SinkType {
	return plugin.SinkType{
		Info: plugin.Info{
			Class:   "io.confluent.connect.jdbc.JdbcSinkConnector",
			Aliases: []string{"io.aiven.connect.jdbc.JdbcSinkConnector"},
			Doc:     "Inserts, updates and deletes the rows of PostgreSQL or SQLite tables, and can create and extend the tables.",
		},
		TaskClass: "io.confluent.connect.jdbc.sink.JdbcSinkTask",
		New:       func(o *plugin.Options) plugin.Sink { return declare(o) },
	}
}

// Open implements plugin.Sink.
func (c *config) Open(ctx context.Context, host plugin.Host) (plugin.SinkTask, error) {
	conn, err := c.db.Connect(ctx, sqldb.ForWriting)
	if err != nil {
		return nil, err
	}
	return &task{catalog: newCatalog(c, conn, host.Logger()), batch: newBatch(c.batchSize)}, nil
}
