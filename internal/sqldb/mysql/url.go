package mysql

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// config is what a URL and its properties say.
type config struct {
	sqldb.Settings
	server    Server
	addresses []string
	// variables is the assignments of a SET statement.
	variables string
	types     typeRules
	// ownDatabaseOnly keeps the list of tables to the URL's database, unless a pattern names others.
	ownDatabaseOnly bool
	// bySchemaPattern says that schema.pattern picks databases, and not catalog.pattern.
	bySchemaPattern bool
}

func translate(t *sqldb.Target) *config {
	addresses, database, ok := parseAddress(t, t.CutQuery())
	if !ok {
		t.BadURL("is not a URL of one server or a list of them: write it as jdbc:" + t.Subprotocol +
			"://host:port/database?name=value, with the login in connection.user and connection.password")
	}
	c := &config{Settings: t.Settings, server: NewServer(t, ""), addresses: addresses, variables: takeVariables(t), types: takeTypeRules(t)}
	if c.server.Database = database; c.server.user == "" {
		t.BadURL("names no user: set connection.user")
	}
	c.ownDatabaseOnly = t.Bool("nullDatabaseMeansCurrent", t.Bool("nullCatalogMeansCurrent", false)) && database != ""
	c.bySchemaPattern = t.Choice("databaseTerm", "CATALOG", "CATALOG", "SCHEMA") == "SCHEMA"
	for _, always := range []string{"tcpKeepAlive", "useUnicode", "characterEncoding", "rewriteBatchedStatements", "useCursorFetch", "autoReconnect"} {
		t.Take(always)
	}
	return c
}

var hostAndPort = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::(\d+))?$`)

// parseAddress reads "//user:password@host:port,host:port/database".
func parseAddress(t *sqldb.Target, address string) (addresses []string, database string, ok bool) {
	rest, ok := strings.CutPrefix(address, "//")
	servers, path, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(servers, '@'); at >= 0 {
		login, err := url.Parse("//" + servers[:at] + "@host")
		if err != nil || login.User == nil {
			return nil, "", false
		}
		t.SetFromURL("user", login.User.Username())
		if password, given := login.User.Password(); given {
			t.SetFromURL("password", password)
		}
		servers = servers[at+1:]
	}
	for server := range strings.SplitSeq(servers, ",") {
		parts := hostAndPort.FindStringSubmatch(server)
		if parts == nil {
			return nil, "", false
		}
		port := cmp.Or(parts[3], "3306")
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, "", false
		}
		addresses = append(addresses, net.JoinHostPort(cmp.Or(parts[1], parts[2], "localhost"), port))
	}
	// The server repeats a wrong database's name in its error, so properties after ; or & must not pass for one.
	database, err := url.PathUnescape(path)
	return addresses, database, ok && err == nil && !strings.ContainsAny(path, "/=@")
}

var assignment = regexp.MustCompile(`^\s*(\w+\s*=\s*(?:[\w.-]+|'[^'\\]*'))\s*(?:[,;]|$)`)

// takeVariables passes on only constants, and only for the session.
func takeVariables(t *sqldb.Target) string {
	var assignments []string
	for rest := t.Text("sessionVariables", ""); rest != ""; {
		parts := assignment.FindStringSubmatch(rest)
		if parts == nil {
			t.BadProperty("sessionVariables", "must be a list of name=constant, such as foreign_key_checks=0,time_zone='-05:00'")
			break
		}
		assignments, rest = append(assignments, parts[1]), rest[len(parts[0]):]
	}
	return strings.Join(assignments, ", ")
}
