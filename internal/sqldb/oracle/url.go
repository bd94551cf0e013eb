package oracle

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/magiconair/properties"
	goora "github.com/sijms/go-ora/v2"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

const (
	urlForm = "write it as jdbc:oracle:thin:@//host:port/service, jdbc:oracle:thin:@host:port:SID or jdbc:oracle:thin:@(DESCRIPTION=…), " +
		"with the login in connection.user and connection.password"
	// defaultPrefetch is the rows of a fetch, which the driver holds whole, with their LOBs.
	defaultPrefetch = 256
	// guessedPrefetch makes the driver choose by itself, and count a LOB as two bytes.
	guessedPrefetch = 25
)

var (
	urlShape  = regexp.MustCompile(`(?s)^(?i:thin|oci8?):(?:([^/@]*)/(?:"([^"]*)"|([^@"]*)))?@\s*(.*)$`)
	aliasForm = regexp.MustCompile(`^[\w.$-]+$`)
	// plainValue is what can stand in a descriptor without changing its structure.
	plainValue = regexp.MustCompile(`^[\w$#.:-]*$`)
)

// translate turns a URL of Oracle's thin driver into the servers to try, and what must be checked after the login.
func translate(t *sqldb.Target) (servers []stddb.Server, services []nativeService) {
	parts := urlShape.FindStringSubmatch(t.URL)
	if parts == nil {
		t.BadURL("is not an Oracle URL: " + urlForm)
		parts = make([]string, urlShape.NumSubexp()+1)
	}
	t.URL = parts[4]
	descriptor := resolve(t, strings.TrimSpace(t.CutQuery()))
	if descriptor == nil {
		descriptor = branch("DESCRIPTION_LIST")
	}
	login := login{user: cmp.Or(parts[1], t.Text("user", t.User)), password: cmp.Or(parts[2]+parts[3], t.Text("password", t.Password.Reveal()))}
	if login.user == "" || login.password == "" { // the driver would try the operating system's login
		t.BadURL("names no login: set connection.user and connection.password")
	}
	services = takeNativeServices(t)
	login.options = map[string]string{
		"PROGRAM": "millrace", "ENCRYPTION": services[0].level, "DATA INTEGRITY": services[1].level,
		"PREFETCH_ROWS":   strconv.Itoa(takePrefetch(t)),
		"DBA PRIVILEGE":   t.Choice("internal_logon", "NONE", "SYSDBA", "SYSOPER"),
		"SERVER LOCATION": "UTC", // in any other, the driver moves the wall times that it skips
	}
	t.Take("oracle.net.keepAlive") // always on
	timeout := time.Duration(cmp.Or(t.Count("oracle.net.CONNECT_TIMEOUT", 0), 30_000)) * time.Millisecond
	security := takeTLS(t, descriptor)

	for _, description := range descriptor.all("DESCRIPTION") {
		target := connectData(t, description)
		for _, address := range description.all("ADDRESS") {
			protocol, host, port := checkAddress(t, address)
			login.descriptor = branch("DESCRIPTION", branch("ADDRESS", leaf("PROTOCOL", protocol), leaf("HOST", host), leaf("PORT", port)), target).String()
			server := stddb.Server{Address: net.JoinHostPort(host, port), Timeout: timeout, Login: login.open}
			if protocol == "tcps" {
				server.TLS = security(description, host)
			}
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 && descriptor.children != nil {
		t.BadURL("has a descriptor without an ADDRESS: " + urlForm)
	}
	return servers, services
}

func takePrefetch(t *sqldb.Target) int {
	rows := cmp.Or(t.Count("defaultRowPrefetch", t.Count("oracle.jdbc.defaultRowPrefetch", 0)), defaultPrefetch)
	if rows == guessedPrefetch {
		rows++
	}
	return min(rows, 1<<15-1)
}

// resolve reports a fault if it returns nil.
func resolve(t *sqldb.Target, address string) *node {
	folder := t.Text("TNS_ADMIN", t.Text("oracle.net.tns_admin", os.Getenv("TNS_ADMIN")))
	if folder != "" {
		takeAdminProperties(t, folder)
	}
	if aliasForm.MatchString(address) {
		// An address that is not found is not shown: it may be the tail of a password with @ in it.
		if folder == "" {
			t.BadURL("names no service, and an alias needs TNS_ADMIN, the folder of tnsnames.ora: add ?TNS_ADMIN=/folder, or " + urlForm)
			return nil
		}
		names, err := readAdminFile(folder, "tnsnames.ora")
		found := lookUp(names, address)
		if err != nil {
			t.BadURL("names an alias, and " + err.Error())
		} else if found == nil {
			t.BadURL("names an alias for which tnsnames.ora has no descriptor: correct it, or " + urlForm)
		}
		return found
	}
	found, rest := parseNode(address, 0)
	if !strings.HasPrefix(address, "(") {
		found = parseShort(address)
	}
	if found == nil || strings.TrimSpace(rest) != "" || !strings.HasPrefix(found.name, "DESCRIPTION") || found.children == nil {
		t.BadURL("is not an Oracle URL: " + urlForm)
		return nil
	}
	return found
}

// takeAdminProperties reads ojdbc.properties as Java does, since it may ask for encryption. The config wins over it.
func takeAdminProperties(t *sqldb.Target, folder string) {
	text, err := readAdminFile(folder, "ojdbc.properties")
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	file, unreadable := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil || unreadable != nil {
		t.BadURL("has a TNS_ADMIN folder whose ojdbc.properties cannot be read")
		return
	}
	for name, value := range file.Map() {
		own, given := t.Take(name)
		if !given {
			own = strings.ReplaceAll(value, "${TNS_ADMIN}", folder)
		}
		t.SetFromURL(name, own) // again, since taking it has marked it as known
	}
}

func connectData(t *sqldb.Target, description *node) *node {
	target := branch("CONNECT_DATA")
	for _, data := range description.all("CONNECT_DATA") {
		for _, child := range data.children {
			if !plainValue.MatchString(child.value) {
				t.BadURL("has a " + child.name + " with characters that it cannot have")
			}
			if child.children == nil { // the others are about failing over within a session, where a task starts again
				target.children = append(target.children, child)
			}
		}
	}
	if target.get("SERVICE_NAME") == "" && target.get("SID") == "" {
		t.BadURL("names neither a SERVICE_NAME nor a SID: " + urlForm)
	}
	return target
}

func checkAddress(t *sqldb.Target, address *node) (protocol, host, port string) {
	protocol, host, port = strings.ToLower(cmp.Or(address.get("PROTOCOL"), "tcp")), strings.Trim(address.get("HOST"), "[]"), cmp.Or(address.get("PORT"), "1521")
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case protocol != "tcp" && protocol != "tcps":
		t.BadURL("has an address whose protocol is neither tcp nor tcps")
	case host == "" || !plainValue.MatchString(host) || err != nil || number == 0:
		t.BadURL("has an address without a valid host and port")
	case address.get("HTTPS_PROXY") != "":
		t.BadURL("has an address with HTTPS_PROXY, which is not supported: connect directly")
	}
	return protocol, host, port
}

type login struct {
	user, password, descriptor string
	options                    map[string]string
}

func (l login) open(ctx context.Context, dialer stddb.Dialer, security *tls.Config) (driver.Conn, error) {
	// The login is set apart from the URL, which the driver's errors may repeat.
	config, err := goora.ParseConfig(goora.BuildUrl("unused", 1, "unused", "unused", "unused", l.options))
	if err == nil {
		config.ServiceName = ""
		err = config.UpdateDatabaseInfo(l.descriptor)
	}
	if err != nil {
		return nil, err
	}
	config.UserID, config.Password, config.Dialer, config.TLSConfig = l.user, l.password, dialer, security
	conn, err := goora.NewConnection("", config)
	if err != nil {
		return nil, err
	}
	return conn, conn.OpenWithContext(ctx)
}
