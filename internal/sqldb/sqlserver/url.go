package sqlserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

const (
	jtds        = "jtds"
	defaultPort = 1433
	// packetSize is the largest that a server accepts under TLS.
	packetSize = 16383
)

// place is where a server listens. Without a port, the browser service is asked for the instance's.
type place struct {
	host, instance string
	port           int
}

func (p place) String() string {
	if p.port == 0 && p.instance != "" {
		return p.host + `\` + p.instance
	}
	return net.JoinHostPort(p.host, strconv.Itoa(cmp.Or(p.port, defaultPort)))
}

var placeShape = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]*))(?:\\([\pL\d_$#-]+))?(?::(\d{1,5}))?$`)

func parsePlace(text string) (p place, ok bool) {
	parts := placeShape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return p, false
	}
	p.host, p.instance = parts[1]+parts[2], parts[3]
	p.port, _ = strconv.Atoi(parts[4])
	return p, p.port <= 0xffff && (p.port > 0 || parts[4] == "")
}

// translate turns a URL of Microsoft's driver or of jTDS into the servers to try.
func translate(t *sqldb.Target) []stddb.Server {
	principal, database := cutURL(t)
	principal.host = cmp.Or(t.Text("serverName", t.Text("server", principal.host)), "localhost")
	principal.instance = t.Text("instanceName", t.Text("instance", principal.instance))
	if principal.port = t.Count("portNumber", t.Count("port", principal.port)); principal.port > 0xffff {
		t.BadURL("has a port above 65535")
	}
	places := []place{principal}
	if text, given := t.Take("failoverPartner"); given {
		partner, ok := parsePlace(text)
		if !ok || partner.host == "" {
			t.BadProperty("failoverPartner", `must be host, host:port or host\instance`)
		}
		places = append(places, partner)
	}

	template := msdsn.Config{
		Database:            t.Text("databaseName", t.Text("database", database)),
		AppName:             t.Text("applicationName", t.Text("appName", "millrace")),
		Workstation:         t.Text("workstationID", t.Text("wsid", "")),
		ReadOnlyIntent:      t.Choice("applicationIntent", "ReadWrite", "ReadWrite", "ReadOnly") == "ReadOnly",
		MultiSubnetFailover: t.Bool("multiSubnetFailover", true),
		Protocols:           []string{"tcp"}, PacketSize: packetSize, DialTimeout: -1, DisableRetry: true, NoTraceID: true,
	}
	template.User, template.Password = takeLogin(t)
	t.Choice("columnEncryptionSetting", "Disabled", "Disabled")
	timeout := time.Duration(cmp.Or(t.Count("loginTimeout", 0), 30)) * time.Second
	var security stddb.TLS
	template.Encryption, security = takeTLS(t)
	template.HostInCertificateProvided = security.Host != ""

	servers := make([]stddb.Server, len(places))
	for i, p := range places {
		config, security := template, security
		config.Host, config.Instance, config.Port = p.host, p.instance, uint64(p.port)
		security.Host = cmp.Or(security.Host, p.host)
		servers[i] = stddb.Server{Address: p.String(), TLS: &security, Timeout: timeout, Login: login(config)}
	}
	return servers
}

func login(config msdsn.Config) func(context.Context, stddb.Dialer, *tls.Config) (driver.Conn, error) {
	return func(ctx context.Context, dialer stddb.Dialer, security *tls.Config) (driver.Conn, error) {
		config := config
		config.TLSConfig = security
		security.DynamicRecordSizingDisabled = true // the server wants each packet in one record
		connector := mssql.NewConnectorConfig(config)
		connector.Dialer = dialer
		return connector.Connect(ctx)
	}
}

// cutURL reads the address, and gives the properties after it to the target.
func cutURL(t *sqldb.Target) (p place, database string) {
	address, properties, _ := strings.Cut(t.URL, ";")
	known := true
	if t.Subprotocol == jtds {
		const kind = "sqlserver:"
		if known = len(address) >= len(kind) && strings.EqualFold(address[:len(kind)], kind); known {
			address = address[len(kind):]
		}
	}
	address, slashes := strings.CutPrefix(address, "//")
	if t.Subprotocol == jtds {
		address, database, _ = strings.Cut(address, "/")
	}
	p, ok := parsePlace(address)
	// The server repeats a wrong database's name in its error, so properties after ? must not pass for one.
	if !known || !slashes || !ok || strings.ContainsAny(database, "=@") {
		t.BadURL("is not a SQL Server URL: write it as jdbc:sqlserver://host:port;databaseName=name, with the login in connection.user and connection.password")
	}
	for properties != "" {
		parts := propertyShape.FindStringSubmatch(properties)
		if parts == nil || parts[1] != "" && !t.SetFromURL(parts[1], strings.ReplaceAll(parts[2], "}}", "}")+strings.TrimSpace(parts[3])) {
			// Such a piece is often the tail of a password, so it is not shown.
			t.BadURL("has a property that is not name=value: put a value with ; in braces, as in password={a;b}, and write } there as }}")
			break
		}
		properties = properties[len(parts[0]):]
	}
	return p, database
}

var propertyShape = regexp.MustCompile(`^\s*(?:([^=;\s]+)\s*=\s*(?:\{((?:[^}]|\}\})*)\}\s*|([^{;\s][^{;]*)?))?(?:;|$)`)

// takeLogin gives the driver a user with a domain just when the URL asks for NTLM, since that is how it tells.
func takeLogin(t *sqldb.Target) (user, password string) {
	user, password = t.Text("user", t.Text("userName", t.User)), t.Text("password", t.Password.Reveal())
	if user == "" {
		t.BadURL("names no user: set connection.user")
	}
	t.Choice("authentication", "NotSpecified", "NotSpecified", "SqlPassword")
	t.Choice("useNTLMv2", "true", "true") // the only version that the driver is asked for
	scheme := t.Choice("authenticationScheme", "NativeAuthentication", "NativeAuthentication", "JavaKerberos", "NTLM")
	integrated, domain := t.Bool("integratedSecurity", false), t.Text("domain", t.Text("domainName", ""))
	switch {
	case integrated && scheme != "NTLM":
		t.BadProperty("integratedSecurity", "is supported only with authenticationScheme=NTLM: add that with domain, or use a SQL Server login")
	case (integrated || t.Subprotocol == jtds && domain != "") && !strings.Contains(user, `\`):
		user = domain + `\` + user
	}
	return user, password
}
