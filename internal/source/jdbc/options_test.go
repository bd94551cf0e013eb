package jdbc_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/source/jdbc"
	. "github.com/millrace-cdc/millrace/internal/source/jdbc/jdbctest" //nolint:revive // these tests continue that package's
	"github.com/millrace-cdc/millrace/plugin"
)

func TestWrongConfigs(t *testing.T) {
	url := func(url string) Config { return Config{"connection.url": url} }
	for _, c := range []struct {
		config Config
		fault  string
	}{
		{Config{"mode": ""}, "mode: is required"},
		{Config{"mode": "timestamp"}, "timestamp.column.name: is required"},
		{Config{"query": "SELECT 1"}, "topic.prefix: is required"},
		{Config{"topic.prefix": "a b"}, "topic.prefix: is no topic name"},
		{Config{"query": "SELECT 1", "topic.prefix": "q", "table.whitelist": "t"}, "query: cannot go with table.whitelist"},
		{Config{"query": "SELECT 1", "query.masked": "SELECT hunter2", "topic.prefix": "q"}, "query.masked: cannot go with query"},
		{Config{"table.whitelist": "a", "table.blacklist": "b"}, "table.blacklist: cannot go with table.whitelist"},
		{Config{"table.whitelist": "a", "table.exclude.list": "b"}, "table.exclude.list: cannot go with table.whitelist"},
		{Config{"table.include.list": "("}, "table.include.list: \"(\" is not a regular expression"},
		{Config{"timestamp.columns.mapping": "t:[a|]"}, "is not of the form regex:[column|column]"},
		{Config{"incrementing.column.mapping": "t:id", "incrementing.column.name": "id"}, "cannot go with incrementing.column.name"},
		{Config{"db.timezone": "Mars/Olympus"}, "db.timezone: "},
		{Config{"dialect.name": "SqliteDatabaseDialect"}, "dialect.name: does not fit"},
		{Config{"jdbc.credentials.provider.class": "com.example.Vault"}, "cannot be loaded"},
		{Config{"connection.sslhostnameverifier": "hunter2"}, "connection.sslhostnameverifier: property sslhostnameverifier is not supported"},
		{Config{"connection.user": ""}, "set connection.user"},
		{url("postgres://u:hunter2@localhost/db"), "is not a JDBC URL"},
		{url("jdbc:db2://localhost;password=hunter2"), "jdbc:db2: databases are not supported"},
		{url("jdbc:postgresql://u:hunter2@localhost/db"), "is not a PostgreSQL URL"},
		{url("jdbc:postgresql://localhost/db;password=hunter2"), "is not a PostgreSQL URL"},
		{url("jdbc:postgresql://localhost:70000/db"), "is not a PostgreSQL URL"},
		{url("jdbc:postgresql://localhost/db?password=a&hunter2"), "write & in a value as %26"},
		{url("jdbc:postgresql://localhost/db?password=hunter2%"), "% as %25"},
		{url("jdbc:postgresql://localhost/db?sslmode=hunter2"), "property sslmode must be one of"},
		{url("jdbc:postgresql://localhost/db?gssEncMode=require"), "property gssEncMode must be one of"},
		{url("jdbc:postgresql://localhost/db?socketFactory=hunter2"), "property socketFactory is not supported"},
		{url("jdbc:postgresql://localhost/db?ssl=true&sslrootcert=none.pem"), "property sslrootcert must name"},
		{url("jdbc:mysql:loadbalance://u:hunter2@a,b/db"), "is not a URL of one server or a list of them"},
		{url("jdbc:mysql://(host=a,password=hunter2)/db"), "is not a URL of one server or a list of them"},
		{url("jdbc:mariadb://localhost/db;password=hunter2"), "write it as jdbc:mariadb://host:port/database"},
		{url("jdbc:mysql://localhost/db?sslMode=hunter2"), "property sslMode must be one of"},
		{url("jdbc:mysql://localhost/db?tlsVersions=TLSv1.1"), "must list TLSv1.2 or TLSv1.3"},
		{url("jdbc:mysql://localhost/db?tlsCiphersuites=TLS_RSA_WITH_RC4_128_MD5"), "names no available suite"},
		{url("jdbc:mysql://localhost/db?sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:none.jks"), "property trustCertificateKeyStoreUrl must name"},
		{url("jdbc:mysql://localhost/db?sslMode=VERIFY_CA&fallbackToSystemTrustStore=false"), "leaves no authority"},
		{url("jdbc:mysql://localhost/db?serverRSAPublicKeyFile=none.pem"), "must name a readable PEM file"},
		{url("jdbc:mysql://localhost/db?authenticationPlugins=hunter2"), "property authenticationPlugins is not supported"},
		{url("jdbc:mysql://localhost/db?sessionVariables=a=(SELECT hunter2)"), "must be a list of name=constant"},
		{url("jdbc:sqlite::memory:"), "names no file"},
		{url("jdbc:sqlite:a.db?journal_mode=WAL);hunter2"), "property journal_mode must be one of"},
		{url("jdbc:sqlite:a.db?password=hunter2"), "property password is not supported"},
	} {
		if faults, _ := read(c.config); len(faults) != 1 || !strings.Contains(faults.Error(), c.fault) || strings.Contains(faults.Error(), "hunter2") {
			t.Errorf("%v: got %q, want %q", c.config, faults, c.fault)
		}
	}
}

func TestOptionsWithoutMeaningGetANotice(t *testing.T) {
	config := Config{
		"connection.attempts": "3", "connection.backoff.ms": "1", "connection.reWriteBatchedInserts": "true", "max.buffer.size": "1", "poll.linger.ms": "1",
		"query.retry.attempts": "1", "table.monitoring.startup.polling.limit.ms": "1", "transaction.isolation.mode": "SERIALIZABLE",
	}
	if faults, notices := read(config); len(faults) > 0 || len(notices) != len(config) || strings.Contains(notices.Error(), "not a known option") {
		t.Errorf("got faults %q and notices %q", faults, notices)
	}
}

func read(changes Config) (faults, notices plugin.Faults) {
	config := Config{"connection.url": "jdbc:postgresql://localhost/db", "connection.user": "u", "mode": "bulk"}
	maps.Copy(config, changes)
	o := plugin.NewOptions(config)
	jdbc.Type().Declare(o)
	return o.Finish()
}
