// Package postgres is the PostgreSQL dialect, on pgx.
package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// Dialect returns the dialect of jdbc:postgresql: URLs.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{Name: "PostgreSQL", Subprotocol: "postgresql", JavaName: "PostgreSqlDatabaseDialect", Configure: configure}
}

type conn struct {
	sqldb.Settings
	pg *pgx.Conn
	// address is the server as messages name it.
	address  string
	database string
}

func configure(t *sqldb.Target) sqldb.ConnectFunc {
	config, address := translate(t)
	return func(ctx context.Context, access sqldb.Access) (sqldb.Conn, error) {
		config := config.Copy()
		if config.RuntimeParams["application_name"] == "" {
			config.RuntimeParams["application_name"] = [...]string{sqldb.ForReading: readerName, sqldb.ForWriting: "millrace sink"}[access]
		}
		pg, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return nil, connectError(address, err)
		}
		return &conn{Settings: t.Settings, pg: pg, address: address, database: config.Database}, nil
	}
}

// Close implements sqldb.Conn.
func (c *conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx) // the socket is closed even if the goodbye is not delivered
}
