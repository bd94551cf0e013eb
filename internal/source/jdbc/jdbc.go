// Package jdbc is the JDBC source connector: it polls tables or a query.
//
// A poll that simply read above its offset would lose a row whose transaction
// commits after one with a higher key. So a poll has three steps. It notes the
// highest key that is visible, the ceiling. It then waits at a barrier for the
// transactions that are open, since only they can still commit a lower key. And
// it reads up to the ceiling in a new snapshot.
package jdbc

import (
	"errors"
	"fmt"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// Type returns the connector's plugin.
func Type() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{
			Class:   "io.confluent.connect.jdbc.JdbcSourceConnector",
			Aliases: []string{"io.aiven.connect.jdbc.JdbcSourceConnector"},
			Doc:     "Polls the tables of a SQL database, or a query, for new and changed rows. It misses no row that commits late.",
		},
		TaskClass: "io.confluent.connect.jdbc.source.JdbcSourceTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o) },
	}
}

// problem is an error that changing an option mends.
type problem struct{ key, message string }

func (p *problem) Error() string { return p.message }

func problemf(key, format string, args ...any) error {
	return &problem{key, fmt.Sprintf(format, args...)}
}

func isOutage(err error) bool { return plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage }

// label names a relation in logs and errors.
func label(r sqldb.Relation) string {
	if r.Query != "" {
		return "the query"
	}
	return "table " + r.Table.String()
}

// explain adds the relation to an error, and keeps a masked query out of it.
func (s *source) explain(r sqldb.Relation, err error) error {
	_, ours := errors.AsType[*problem](err)
	_, ofValue := errors.AsType[*sqldb.ValueError](err)
	switch {
	case isOutage(err):
		return err
	case s.queryKey == maskedQueryKey && !ours && !ofValue:
		err = errors.New("the database rejected it, with a message that may quote it: give it as query to see the message")
	}
	return plugin.Fatal(fmt.Errorf("%s: %w", label(r), err))
}
