package postgres

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-cdc/millrace/internal/sqldb"
)

const urlForm = "write it as jdbc:postgresql://host:port/database, with the login in connection.user and connection.password"

// translate reads a pgjdbc URL.
func translate(t *sqldb.Target) *Server {
	hosts, ports, database, ok := parseAddress(t.CutQuery())
	if !ok {
		t.BadURL("is not a PostgreSQL URL: " + urlForm)
	}
	if t.Text("user", t.User) == "" {
		t.BadURL("names no user: set connection.user")
	}
	server, err := NewServer(t, hosts, ports, database, "the database's name, connection.user and connection.password")
	if err != nil {
		t.BadURL(err.Error())
	}
	return server
}

// NewServer turns pgjdbc's properties into pgx's config. login names what to check when a login is refused.
func NewServer(t *sqldb.Target, hosts, ports []string, database, login string) (*Server, error) {
	user := t.Text("user", t.User)
	security := takeTLS(t)
	serverType := t.Choice("targetServerType", "any", "any", "primary", "master", "secondary", "slave", "preferSecondary", "preferSlave")

	// pgx fills each setting that is left out from PG* variables and files in the home folder, so none is left out.
	settings := map[string]string{
		"host": strings.Join(hosts, ","), "port": strings.Join(ports, ","), "database": cmp.Or(database, user),
		"user": user, "password": t.Text("password", t.Password.Reveal()), "passfile": "",
		"connect_timeout": strconv.Itoa(cmp.Or(t.Count("loginTimeout", 0), t.Count("connectTimeout", 10))),
		"sslmode":         security.mode, "sslrootcert": security.rootFile, "sslcert": "", "sslkey": "", "sslpassword": "",
		"sslcertmode": "allow", "sslsni": "1", "sslnegotiation": t.Choice("sslNegotiation", "postgres", "postgres", "direct"),
		"channel_binding": t.Choice("channelBinding", "prefer", "disable", "prefer", "require"), "require_auth": t.Text("requireAuth", ""),
		"min_protocol_version": "3.0", "max_protocol_version": "3.0", "target_session_attrs": sessionAttrs(serverType),
	}
	t.Choice("gssEncMode", "disable", "disable", "allow", "prefer") // only "require" promises encryption
	t.Take("tcpKeepAlive")                                          // always on
	unnamed := t.Text("prepareThreshold", "") == "0"                // for poolers that cannot keep named statements
	parameters := sessionParameters(t)
	config, err := pgx.ParseConfig(keywordString(settings))
	if err != nil { // its text repeats the settings
		return nil, errors.New("has connection properties that do not go together, or PGSERVICE names a service that does not exist")
	}
	config.RuntimeParams = parameters
	if unnamed {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	dialer := net.Dialer{
		Timeout:         config.ConnectTimeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 6},
	}
	config.DialFunc = dialer.DialContext
	security.addClientCertificate(&config.Config)

	servers := make([]string, len(hosts))
	for i := range hosts {
		servers[i] = net.JoinHostPort(hosts[i], ports[i])
	}
	return &Server{config: config, address: strings.Join(servers, ","), login: login}, nil
}

func sessionParameters(t *sqldb.Target) map[string]string {
	parameters := map[string]string{
		"client_encoding": "UTF8",
		"DateStyle":       "ISO",
		"TimeZone":        "UTC",
	}
	for property, parameter := range map[string]string{"ApplicationName": "application_name", "currentSchema": "search_path", "options": "options"} {
		if value, given := t.Take(property); given {
			parameters[parameter] = value
		}
	}
	return parameters
}

func sessionAttrs(serverType string) string {
	switch serverType {
	case "primary", "master":
		return "read-write"
	case "secondary", "slave":
		return "read-only"
	case "preferSecondary", "preferSlave":
		return "prefer-standby"
	default:
		return "any"
	}
}

func keywordString(settings map[string]string) string {
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	var text strings.Builder
	for key, value := range settings {
		text.WriteString(key + "='" + escape.Replace(value) + "' ")
	}
	return text.String()
}

var hostAndPort = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?::(\d+))?$`)

// parseAddress reads "//host:port,host:port/database", or a database on this machine.
func parseAddress(address string) (hosts, ports []string, database string, ok bool) {
	servers, path := "", address
	if rest, remote := strings.CutPrefix(address, "//"); remote {
		servers, path, _ = strings.Cut(rest, "/")
	}
	for server := range strings.SplitSeq(servers, ",") {
		parts := hostAndPort.FindStringSubmatch(server)
		if parts == nil {
			return nil, nil, "", false
		}
		port := cmp.Or(parts[3], "5432")
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, nil, "", false
		}
		hosts, ports = append(hosts, cmp.Or(parts[1], parts[2], "localhost")), append(ports, port)
	}
	// The server repeats a wrong database's name in its error, so properties after ; or & must not pass for one.
	database, err := url.QueryUnescape(path)
	return hosts, ports, database, err == nil && !strings.ContainsAny(path, "/=@")
}
