// Package jdbc is the JDBC sink connector: it writes records to the tables of any
// database that package sqldb has a dialect for.
//
// A write goes through four steps. The reader makes an event of each record, whether
// it has schemas, is schemaless or is a Debezium envelope. A plan, compiled for each
// table and pair of schemas, makes a row of the event: it leaves out what the source
// marks as unavailable, converts what dialects do not know, and fits the values to
// their columns. The batch gathers the rows into as few sets as keep the order that
// matters. The dialect applies the sets in one transaction.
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
			Class: "io.confluent.connect.jdbc.JdbcSinkConnector",
			// The short names would otherwise be ambiguous, since Debezium's class has them too.
			Aliases: []string{"io.aiven.connect.jdbc.JdbcSinkConnector", "JdbcSinkConnector", "JdbcSink"},
			Doc:     "Inserts, updates and deletes the rows of database tables, and can create and extend the tables.",
		},
		TaskClass: "io.confluent.connect.jdbc.sink.JdbcSinkTask",
		New:       func(o *plugin.Options) plugin.Sink { return declare(o) },
	}
}

// DebeziumType returns the same sink under Debezium's names.
func DebeziumType() plugin.SinkType {
	return plugin.SinkType{
		Info: plugin.Info{
			Class: "io.debezium.connector.jdbc.JdbcSinkConnector",
			Doc:   "Applies Debezium's change events, or plain rows, to database tables, and can create and extend the tables.",
		},
		TaskClass: "io.debezium.connector.jdbc.JdbcSinkConnectorTask",
		New:       func(o *plugin.Options) plugin.Sink { return declareDebezium(o) },
	}
}

// Open implements plugin.Sink.
func (c *config) Open(ctx context.Context, host plugin.Host) (plugin.SinkTask, error) {
	conn, err := c.db.Connect(ctx, sqldb.ForWriting)
	if err != nil {
		return nil, err
	}
	t := &task{reader: newReader(c), rowMaker: rowMaker{catalog: newCatalog(c, conn, host.Logger()), batch: newBatch(c.batchSize, !c.everyWrite), host: host}}
	if t.ledger = newLedger(t.catalog, conn, host); c.offsetsMode == offsetsNever {
		return t, nil
	}
	return keepingTask{t}, nil
}
