// Package dialects lists the databases that the JDBC connectors speak to.
package dialects

import (
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/mysql"
	"github.com/millrace-cdc/millrace/internal/sqldb/oracle"
	"github.com/millrace-cdc/millrace/internal/sqldb/postgres"
	"github.com/millrace-cdc/millrace/internal/sqldb/sqlite"
	"github.com/millrace-cdc/millrace/internal/sqldb/sqlserver"
)

// All returns every dialect.
func All() []sqldb.Dialect {
	return []sqldb.Dialect{postgres.Dialect(), mysql.Dialect(), sqlite.Dialect(), sqlserver.Dialect(), oracle.Dialect()}
}
