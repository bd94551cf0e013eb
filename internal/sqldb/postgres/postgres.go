// Package postgres is the PostgreSQL dialect, on pgx.
package postgres

import (
	"cmp"
	"context"
	"maps"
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
	server := translate(t)
	return func(ctx context.Context, access sqldb.Access) (sqldb.Conn, error) {
		pg, err := server.Connect(ctx, [...]string{sqldb.ForReading: readerName, sqldb.ForWriting: "millrace sink"}[access], nil)
		if err != nil {
			return nil, err
		}
		return &conn{Settings: t.Settings, pg: pg, address: server.address, database: server.config.Database}, nil
	}
}

// Server is a database and the way to log in to it.
type Server struct {
	config *pgx.ConnConfig
	// address is the server as messages name it.
	address, login string
}

// Connect opens a session with more run-time parameters. It shows as application, unless the config names another.
func (s *Server) Connect(ctx context.Context, application string, parameters map[string]string) (*pgx.Conn, error) {
	config := s.config.Copy()
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], application)
	maps.Copy(config.RuntimeParams, parameters)
	pg, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.connectError(err)
	}
	return pg, nil
}

// Close implements sqldb.Conn.
func (c *conn) Close() { Close(c.pg) }

// Close ends a session.
func Close(pg *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = pg.Close(ctx) // the socket is closed even if the goodbye is not delivered
}
